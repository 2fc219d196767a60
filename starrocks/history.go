package starrocks

import (
	"context"
	"time"
)

// TaskHistory lists the tasks with rejected rows that _statistics_.loads_history holds for a period. That table
// outlives the FE's own list, but is a minute or two behind it and has no URLs. Without it or its grant, there are none.
func (c *Client) TaskHistory(ctx context.Context, from, to time.Time) ([]Task, error) {
	type row struct {
		Label    string    `json:"label"`
		Database string    `json:"db_name"`
		State    string    `json:"state"`
		Reason   string    `json:"error_msg"`
		Rejected int64     `json:"filtered_rows"`
		EndedAt  time.Time `json:"load_finish_time"`
	}
	var tasks []Task
	_, err := c.optional("loads_history", func() error {
		query := SQL("SELECT ? FROM _statistics_.loads_history WHERE `type` = 'ROUTINE_LOAD' AND filtered_rows > 0"+
			" AND load_finish_time BETWEEN ? AND ? ORDER BY load_finish_time DESC LIMIT ?",
			Columns[row](), c.inGlobalZone(from), c.inGlobalZone(to), maxHistoryRows)
		return Scan(ctx, c, query, func(r row) error {
			if label, ok := ParseLabel(r.Label); ok {
				tasks = append(tasks, Task{
					Label: label, Database: r.Database, Fate: fateOf(r.State, r.Reason),
					Rejected: &r.Rejected, EndedAt: c.fromGlobalZone(r.EndedAt),
				})
			}
			return nil
		})
	})
	return tasks, err
}

const maxHistoryRows = 50_000

type transactionRow struct {
	ID         int64  `json:"TransactionId"`
	Label      string `json:"Label"`
	Status     string `json:"TransactionStatus"`
	Reason     string `json:"Reason"`
	CommitTime string `json:"CommitTime"`
	FinishTime string `json:"FinishTime"`
}

func (r transactionRow) task(database string) (Task, bool) {
	label, ok := ParseLabel(r.Label)
	t := Task{Label: label, Database: database, Fate: fateOf(r.Status, r.Reason), TxnID: r.ID, EndedAt: showTime(r.CommitTime)}
	if t.EndedAt.Unix() <= 0 {
		t.EndedAt = showTime(r.FinishTime)
	}
	return t, ok && t.Fate != FateUnknown
}

// Transactions lists the newest ended tasks of some databases, clean ones too, without counts or URLs. The list
// survives a failover. It needs OPERATE on SYSTEM, without which there are none.
func (c *Client) Transactions(ctx context.Context, databases map[string]bool) ([]Task, error) {
	type databaseRow struct {
		ID   string `json:"DbId"`
		Name string `json:"DbName"`
	}
	var all []databaseRow
	if _, err := c.optional("transactions", func() (err error) {
		all, err = Select[databaseRow](ctx, c, "SHOW PROC '/transactions'")
		return err
	}); err != nil {
		return nil, err
	}
	var tasks []Task
	for _, db := range all {
		name := withoutCluster(db.Name)
		if !databases[name] {
			continue
		}
		if err := Scan(ctx, c, SQL("SHOW PROC ?", "/transactions/"+db.ID+"/finished"), func(r transactionRow) error {
			if t, ok := r.task(name); ok {
				tasks = append(tasks, t)
			}
			return nil
		}); err != nil {
			return tasks, err
		}
	}
	return tasks, nil
}

// Transaction returns the task of one transaction. Its Fate is unknown while it runs, and it is zero once
// StarRocks has forgotten it.
func (c *Client) Transaction(ctx context.Context, database string, id int64) (Task, error) {
	rows, err := Select[transactionRow](ctx, c, "SHOW TRANSACTION FROM ? WHERE ID = ?", Name(database), id)
	if err != nil && forgottenText.MatchString(err.Error()) || err == nil && len(rows) == 0 {
		return Task{}, nil
	}
	if err != nil {
		return Task{}, err
	}
	t, _ := rows[0].task(database)
	return t, nil
}
