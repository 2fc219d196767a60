package recovery

import (
	"context"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// balance is the rows by which coverage makes a window larger than its own count, to fit the tasks put in it.
type balance struct {
	JobID int64 `json:"job_id"`
	Seq   int64 `json:"seq"`
	Rows  int64 `json:"surplus"`
	Done  bool  `json:"done"`
	Moved int64 `json:"moved"` // the letters of its tasks that are another window's, less the rows given up for them
}

// returnBorrowed keeps a recovered window from claiming the rows that it borrowed from one which is not recovered.
func (r *Recoverer) returnBorrowed(ctx context.Context, jobIDs []int64) error {
	balances, err := starrocks.Select[balance](ctx, r.client,
		"SELECT w.job_id, w.seq, w.borrowed_rows + coalesce(r.returned_rows, 0) AS surplus, r.state = ? AS done, r.moved_rows + r.returned_rows AS moved"+
			" FROM ? w LEFT JOIN ? r ON "+sameSpan+
			" WHERE w.job_id IN (?) AND w.seq > 0 AND w.kind <> ? AND w.borrowed_rows + coalesce(r.returned_rows, 0) <> 0 ORDER BY w.job_id, w.seq DESC",
		deadletter.RecoveryDone, r.Store.Table("job_windows"), r.Store.Table("recoveries"), jobIDs, store.WindowFolded)
	keys, returned := settleBalances(balances)
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return r.returnTasks(ctx, balances)
	}
	windows, err := r.amend(ctx, keys, func(w *window) { w.record.ReturnedRows += returned[w.key()] })
	if err != nil || len(windows) == 0 {
		return err
	}
	return r.Store.AwaitRows(ctx, "recoveries", starrocks.SQL("? AND returned_rows = ?", among("job_id", "seq", keysOf(windows[:1])), windows[0].record.ReturnedRows))
}

// returnTasks moves tasks without letters out of a window that is not recovered, and into the recovered one from which it
// borrowed their rows. The collector then undoes the loan.
func (r *Recoverer) returnTasks(ctx context.Context, balances []balance) error {
	for _, from := range balances {
		i := slices.IndexFunc(balances, func(to balance) bool { return to.JobID == from.JobID && to.Done && to.Rows < 0 })
		if from.Done || from.Rows <= 0 || i < 0 {
			continue
		}
		tasks, err := starrocks.Select[store.Task](ctx, r.client, "SELECT ? FROM ? t JOIN ? w ON w.job_id = t.job_id AND w.seq = t.window_seq"+
			" WHERE t.job_id = ? AND t.window_seq = ? AND t.captured_rows = 0 AND t.accounted_rows > 0 AND t.fetch_state = ?"+
			" AND coalesce(locate(t.task_id, w.new_logs), 0) = 0 ORDER BY t.accounted_rows DESC",
			starrocks.Columns[store.Task]("t"), r.Store.Table("load_tasks"), r.Store.Table("job_windows"), from.JobID, from.Seq, store.FetchFailed)
		for _, t := range tasks {
			if to := &balances[i]; err == nil && t.Accounted <= min(from.Rows, -to.Rows) {
				from.Rows, to.Rows = from.Rows-t.Accounted, to.Rows+t.Accounted
				err = r.putTask(ctx, t.ID, windowKey{to.JobID, to.Seq})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// putTask corrects the window in which the collector put a task.
func (r *Recoverer) putTask(ctx context.Context, id string, in windowKey) error {
	if err := r.holds(r.jobs[in.job]); err != nil {
		return err
	}
	return r.Between(func() error { return r.Store.MoveTask(ctx, id, in.seq) }, in.job)
}

// settleBalances evens out what a job's recovered windows together have too much or too little with its other windows.
// One of those gives up rows only as far as their letters have turned up elsewhere.
func settleBalances(balances []balance) (keys []windowKey, returned map[windowKey]int64) {
	excess, returned := map[int64]int64{}, map[windowKey]int64{}
	for _, b := range balances {
		if b.Done {
			excess[b.JobID] += b.Rows
		}
	}
	for i := range balances {
		for j := 0; balances[i].Done && j < len(balances) && len(keys) < maxDue; j++ {
			from, to := &balances[i], &balances[j]
			over := excess[from.JobID]
			rows := max(min(from.Rows, -to.Rows, over), 0) - max(min(-from.Rows, to.Rows, -over, to.Moved), 0)
			if to.Done || to.JobID != from.JobID || rows == 0 {
				continue
			}
			from.Rows, to.Rows, to.Moved, excess[from.JobID] = from.Rows-rows, to.Rows+rows, to.Moved+rows, over-rows
			keys = append(keys, windowKey{from.JobID, from.Seq}, windowKey{to.JobID, to.Seq})
			returned[windowKey{from.JobID, from.Seq}] -= rows
			returned[windowKey{to.JobID, to.Seq}] += rows
		}
	}
	return keys, returned
}
