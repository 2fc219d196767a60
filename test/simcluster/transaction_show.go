package simcluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const transactionColumns = `TransactionId Label Coordinator TransactionStatus LoadJobSourceType PrepareTime CommitTime
	PublishTime FinishTime Reason ErrorReplicasCount ListenerId TimeoutMs ErrMsg`

func (c *Cluster) showProc(s *warehouse.Session, stmt *sqlparse.ShowProc) (*warehouse.Result, error) {
	if err := c.wh.CheckSystem(s.User(), "OPERATE"); err != nil {
		return nil, err
	}
	unknown := refuse("Proc path '%s' doesn't exist", stmt.Path)
	path := strings.Split(strings.Trim(stmt.Path, "/"), "/")
	dbs := c.wh.Databases()
	switch {
	case len(path) == 1 && slices.Contains([]string{"backends", "compute_nodes", "frontends"}, path[0]):
		return c.showNodes(s, &sqlparse.ShowNodes{Kind: strings.ToUpper(strings.ReplaceAll(path[0], "_", " "))})
	case path[0] != "transactions" || len(path) > 3:
		return nil, unknown
	case len(path) == 1:
		return resultOf("DbId DbName", mapSlice(dbs, func(d warehouse.Database) Row { return Row{"DbId": itoa(d.ID), "DbName": d.Name} })), nil
	}
	i := slices.IndexFunc(dbs, func(d warehouse.Database) bool { return itoa(d.ID) == path[1] || d.Name == path[1] })
	if i < 0 {
		return nil, unknown
	}
	d, err := c.database(dbs[i].Name)
	if err != nil {
		return nil, err
	}
	byState := map[string][]*load{"running": nil, "finished": nil}
	for _, l := range slices.Backward(d.loads) {
		state := cmp.Or(when(l.finished.IsZero(), "running"), "finished")
		byState[state] = append(byState[state], l)
	}
	if len(path) == 2 {
		return resultOf("State Number", mapSlice([]string{"running", "finished"}, func(state string) Row {
			return Row{"State": state, "Number": itoa(len(byState[state]))}
		})), nil
	}
	loads, ok := byState[path[2]]
	if !ok {
		return nil, unknown
	}
	loads = loads[:min(len(loads), cmp.Or(c.setting("max_show_proc_transactions_entry"), 2000))]
	return resultOf(transactionColumns, mapSlice(loads, func(l *load) Row { return l.transactionRow(s.Location()) })), nil
}

func (c *Cluster) showTransaction(s *warehouse.Session, stmt *sqlparse.ShowTransaction) (*warehouse.Result, error) {
	id, ok := equalTo(stmt.Where, "id")
	if !ok {
		return nil, refuse("Where clause should looks like: id = 123")
	}
	d, err := c.sessionDatabase(s, stmt.DB)
	if err != nil {
		return nil, err
	}
	for _, l := range d.loads {
		if itoa(l.txnID) == id {
			return resultOf(transactionColumns, []Row{l.transactionRow(s.Location())}), nil
		}
	}
	return nil, refuse("transaction with id %s does not exist", id)
}

func (l *load) transactionRow(zone *time.Location) Row {
	row := Row{
		"TransactionId": itoa(l.txnID), "Label": l.label, "Coordinator": "FE: " + loopback, "TransactionStatus": string(l.status),
		"Reason": l.reason, "ErrorReplicasCount": "0", "ListenerId": itoa(l.id), "TimeoutMs": itoa(l.timeout * 1000), "ErrMsg": "",
	}
	switch l.typ {
	case routineLoad:
		row["LoadJobSourceType"], row["ListenerId"] = "ROUTINE_LOAD_TASK", itoa(l.job.id)
	case streamLoad:
		host, _ := splitAddr(l.be.Advertised)
		row["LoadJobSourceType"], row["Coordinator"] = "BACKEND_STREAMING", "BE: "+host
	case insertLoad:
		row["LoadJobSourceType"] = "INSERT_STREAMING"
	}
	row.setTime("PrepareTime", l.begun, zone)
	row.setTime("CommitTime", l.committed, zone)
	row.setTime("PublishTime", l.committed, zone)
	row.setTime("FinishTime", l.finished, zone)
	return row
}
