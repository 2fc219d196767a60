package starrocks

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Task is an ended Routine Load task, as one of the cluster's lists shows it.
type Task struct {
	Label    Label
	Database string
	Fate     Fate
	Rejected *int64    // nil until, or unless, the FE records the BE's result
	Log      LogURL    // zero when the list has none
	LoadID   int64     // for [Client.TrackedLog]; 0 when the FE no longer knows the task
	TxnID    int64     // 0 when the list has none
	EndedAt  time.Time // zero when unknown
}

// Fate is what became of a task's transaction.
type Fate string

// The fates.
const (
	FateUnknown Fate = ""
	// Committed: the good rows were loaded and the rejected ones counted.
	Committed Fate = "committed"
	// NothingLoaded: aborted because no row was good. The offsets still advance and the rows are counted,
	// unless the job was paused while the task ran.
	NothingLoaded Fate = "nothing_loaded"
	// RolledBack: nothing was counted, and the same messages will be read again.
	RolledBack Fate = "rolled_back"
)

// fateOf reads the state of a task, a load or a transaction.
func fateOf(state, reason string) Fate {
	switch state {
	case "FINISHED", "VISIBLE", "COMMITTED", "COMMITED": //nolint:misspell // tasks are printed with one T
		return Committed
	case "CANCELLED", "ABORTED":
		if LoadedNothing(reason) {
			return NothingLoaded
		}
		return RolledBack
	}
	return FateUnknown
}

// LoadedNothing reports whether a load was aborted only because none of its rows was good.
func LoadedNothing(abortReason string) bool {
	for _, text := range []string{
		"No partitions have data available for loading", "No rows were imported from upstream", "all partitions have no load data",
	} {
		if strings.Contains(abortReason, text) {
			return true
		}
	}
	return false
}

// taskRow is a row of stream_loads or of SHOW STREAM LOAD, whose columns differ only in spelling.
type taskRow struct {
	Label     string `json:"label"`
	ID        int64  `json:"id"`
	TxnID     int64  `json:"txn_id"`
	Database  string `json:"db_name"`
	State     string `json:"state"`
	Reason    string `json:"error_msg"`
	URL       string `json:"tracking_url"`
	Rejected  *int64 `json:"num_rows_ab_normal"`
	CreatedAt string `json:"create_time_ms"`
	EndedAt   string `json:"end_time_ms"`
}

// task reports false for a row that is no ended Routine Load task, or one that is known to have logged nothing.
func (r taskRow) task() (Task, bool) {
	label, ok := ParseLabel(r.Label)
	t := Task{Label: label, Database: withoutCluster(r.Database), Fate: fateOf(r.State, r.Reason), LoadID: r.ID, TxnID: r.TxnID}
	if r.Rejected != nil && *r.Rejected >= 0 {
		t.Rejected = r.Rejected
	}
	t.Log, _ = ParseLogURL(r.URL)
	// The task that pauses its job never gets an end time.
	if t.EndedAt = showTime(r.EndedAt); t.EndedAt.Unix() <= 0 {
		t.EndedAt = showTime(r.CreatedAt)
	}
	clean := t.Rejected != nil && *t.Rejected == 0 && t.Log == LogURL{}
	return t, ok && t.Fate != FateUnknown && !clean
}

// taskRoutes are the system tables that list tasks, the better first: loads has no URLs.
var taskRoutes = []struct {
	table string
	query Raw
}{
	{"stream_loads", "SELECT label, id, txn_id, db_name, state, error_msg, tracking_url, num_rows_ab_normal, create_time_ms, end_time_ms" +
		" FROM information_schema.stream_loads WHERE num_rows_ab_normal <> 0 OR tracking_url <> ''"},
	{"loads", "SELECT label, id, 0 AS txn_id, db_name, state, error_msg, '' AS tracking_url, filtered_rows AS num_rows_ab_normal," +
		" create_time AS create_time_ms, load_finish_time AS end_time_ms" +
		" FROM information_schema.loads WHERE `type` = 'ROUTINE_LOAD' AND filtered_rows <> 0"},
}

// Tasks lists the ended tasks that the FE remembers, less those known to have logged nothing. It asks
// information_schema once, or else SHOW STREAM LOAD in each of databases. The FE forgets all its tasks at
// a time, and 3.1 keeps none unless enable_load_profile is on. With an error come the tasks that could be read.
func (c *Client) Tasks(ctx context.Context, databases []string) ([]Task, error) {
	var tasks []Task
	keep := func(zoned func(time.Time) time.Time) func(taskRow) error {
		return func(row taskRow) error {
			if t, ok := row.task(); ok {
				if t.EndedAt = zoned(t.EndedAt); t.Log.Host != "" {
					c.backends.add(t.Log.Host)
				}
				tasks = append(tasks, t)
			}
			return nil
		}
	}
	var available bool
	for _, route := range taskRoutes {
		var err error
		available, err = c.optional(route.table, func() error { return Scan(ctx, c, route.query, keep(c.fromGlobalZone)) })
		if available && (err == nil || errors.Is(err, ErrUnreachable)) {
			return tasks, err
		}
		if available {
			break
		}
	}
	// A SELECT needs a live BE, and SHOW does not.
	tasks = nil
	var errs []error
	for _, database := range databases {
		query := SQL("SHOW ALL STREAM LOAD FROM ?", Name(database))
		if !available {
			query += SQL(" WHERE CreateTimeMs >= ?", c.Now().Add(-profiledTasksSpan))
		}
		if err := Scan(ctx, c, query, keep(time.Time.UTC)); errors.Is(err, ErrUnreachable) {
			return tasks, err
		} else if err != nil && !Unavailable(err) {
			errs = append(errs, fmt.Errorf("list the tasks of database %s: %w", database, err))
		}
	}
	return tasks, errors.Join(errs...)
}

// profiledTasksSpan bounds the list of 3.1, which has no cap, to the tasks whose logs can still exist.
const profiledTasksSpan = 49 * time.Hour
