package simcluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

func (c *Cluster) showTasks(s *warehouse.Session, stmt *sqlparse.ShowRoutineLoadTask) (*warehouse.Result, error) {
	name, ok := equalTo(stmt.Where, "JobName")
	if !ok {
		return nil, refuse(`show routine load job only support one equal expr which is sames like JobName="ILoveStarRocks"`)
	}
	d, err := c.showDatabase(s, stmt.DB)
	if err != nil {
		return nil, err
	}
	j := d.liveJob(name)
	if j == nil {
		return nil, refuse("The job named %sdoes not exists or job state is stopped or cancelled", name)
	}
	var rows []Row
	if c.maySee(s.User(), j) {
		rows = mapSlice(j.slots, func(t *slot) Row { return j.slotRow(t, s.Location()) })
	}
	return resultOf(`TaskId TxnId TxnStatus JobId CreateTime LastScheduledTime ExecuteStartTime Timeout BeId
		DataSourceProperties Message `+when(c.showsWarehouse(), "Warehouse"), rows), nil
}

// slotRow has the text NULL for what is unset, and gives the first offset to be read as the task's progress.
func (j *job) slotRow(s *slot, zone *time.Location) Row {
	own := func(p int32, offset int64) string { return when(slices.Contains(s.partitions, p), itoa(offset)) }
	row := Row{
		"TaskId": s.id.String(), "TxnId": "-1", "TxnStatus": "UNKNOWN", "JobId": itoa(j.id), "LastScheduledTime": "NULL",
		"ExecuteStartTime": "NULL", "Timeout": itoa(j.props.timeoutSeconds), "BeId": "-1",
		"Message": cmp.Or(s.message, "NULL"), "Warehouse": defaultWarehouse,
		"DataSourceProperties": "Progress:" + byPartition(j.next, own) +
			",LatestOffset:" + cmp.Or(when(s.scheduled.IsZero(), "null"), byPartition(j.latest, own)),
	}
	row.setTime("CreateTime", s.created, zone)
	row.setTime("LastScheduledTime", s.scheduled, zone)
	if l := s.load; l != nil {
		row["TxnId"], row["BeId"], row["Message"] = itoa(l.txnID), itoa(l.be.ID), "task submitted to execute"
		row.setText("TxnStatus", when(l.status == txnCommitted, string(l.status)))
		row.setTime("ExecuteStartTime", l.begun, zone)
	}
	return row
}
