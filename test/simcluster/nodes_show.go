package simcluster

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// showNodes has each release's columns, but leaves those about disks, memory and load empty.
func (c *Cluster) showNodes(s *warehouse.Session, stmt *sqlparse.ShowNodes) (*warehouse.Result, error) {
	if err := c.wh.CheckSystem(s.User(), "OPERATE", "NODE"); err != nil {
		return nil, err
	}
	const common = " IP HeartbeatPort BePort HttpPort BrpcPort LastStartTime LastHeartbeat Alive SystemDecommissioned ClusterDecommissioned "
	newer := c.since(schema.V33)
	usage := " CpuCores " + when(newer, "MemLimit") + " NumRunningQueries MemUsedPct CpuUsedPct " + when(newer, "DataCacheMetrics ")
	shared := when(c.opts.SharedData, " StarletPort WorkerId ") + when(c.showsWarehouse(), "WarehouseName ")
	var list string
	var rows []Row
	switch stmt.Kind {
	case "FRONTENDS":
		list = when(c.since(schema.V35), "Id") + ` Name IP EditLogPort HttpPort QueryPort RpcPort Role ClusterId Join Alive
			ReplayedJournalId LastHeartbeat IsHelper ErrMsg StartTime Version`
		rows = mapSlice(c.fes, c.frontendRow)
	case "BACKENDS":
		list = "BackendId" + common + `TabletNum DataUsedCapacity AvailCapacity TotalCapacity UsedPct MaxDiskUsedPct ErrMsg
			Version Status DataTotalCapacity DataUsedPct` + usage + when(newer, "Location") + shared
	default:
		list = "ComputeNodeId" + common + "ErrMsg Version" + usage + "HasStoragePath" + shared + when(c.opts.SharedData, "TabletNum")
	}
	if stmt.Kind != "FRONTENDS" && c.opts.SharedData == (stmt.Kind == "COMPUTE NODES") {
		rows = mapSlice(c.bes, c.backendRow)
	}
	for _, row := range rows {
		for _, column := range []string{"StartTime", "LastStartTime"} {
			row.setTime(column, c.started, s.Location())
		}
		row.setTime("LastHeartbeat", c.Now(), s.Location())
		row["Version"] = c.release()
		for column := range strings.FieldsSeq(list) {
			row[column] += ""
		}
	}
	return resultOf(list, rows), nil
}

func (c *Cluster) frontendRow(fe *frontend) Row {
	_, queryPort := splitAddr(fe.SQL)
	_, httpPort := splitAddr(fe.HTTP)
	return Row{
		"Id": itoa(fe.index + 1), "Name": loopback + "_9010_" + itoa(c.started.UnixMilli()+int64(fe.index)), "IP": loopback,
		"EditLogPort": "9010", "RpcPort": "9020", "HttpPort": httpPort, "QueryPort": queryPort, "Join": "true", "IsHelper": "true",
		"Role": cmp.Or(when(fe.index == c.leader, "LEADER"), "FOLLOWER"), "Alive": strconv.FormatBool(!fe.sql.isShut()),
	}
}

func (c *Cluster) backendRow(be *backend) Row {
	host, port := splitAddr(be.Advertised)
	return Row{
		"BackendId": itoa(be.ID), "ComputeNodeId": itoa(be.ID), "IP": host, "HeartbeatPort": "9050", "BePort": "9060",
		"HttpPort": port, "BrpcPort": "8060", "Alive": strconv.FormatBool(!be.down.Load()), "SystemDecommissioned": "false",
		"ClusterDecommissioned": "false", "HasStoragePath": "true", "WarehouseName": defaultWarehouse,
		"ErrMsg": when(be.down.Load(), "java.net.ConnectException: Connection refused"),
	}
}
