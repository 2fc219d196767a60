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
}

// returnBorrowed keeps a recovered window from claiming the rows that it borrowed from one which is not recovered.
func (r *Recoverer) returnBorrowed(ctx context.Context, jobIDs []int64) error {
	balances, err := starrocks.Select[balance](ctx, r.client,
		"SELECT w.job_id, w.seq, w.borrowed_rows + coalesce(r.returned_rows, 0) AS surplus, r.state = ? AS done FROM ? w LEFT JOIN ? r ON "+sameSpan+
			" WHERE w.job_id IN (?) AND w.seq > 0 AND w.kind <> ? AND w.borrowed_rows + coalesce(r.returned_rows, 0) <> 0 ORDER BY w.job_id, w.seq DESC",
		deadletter.RecoveryDone, r.Store.Table("job_windows"), r.Store.Table("recoveries"), jobIDs, store.WindowFolded)
	keys, returned := settleBalances(balances)
	if err != nil || len(keys) == 0 {
		return err
	}
	windows, err := openWindows(ctx, r.Store, keys)
	for _, w := range windows {
		if w.record.ReturnedRows += returned[w.key()]; err == nil {
			err = r.holds(r.jobs[w.JobID])
		}
	}
	if err == nil {
		err = saveRecords(ctx, r.Store, windows)
	}
	if err != nil || len(windows) == 0 {
		return err
	}
	return r.Store.AwaitRows(ctx, "recoveries", starrocks.SQL("? AND returned_rows = ?", among("job_id", "seq", keysOf(windows[:1])), windows[0].record.ReturnedRows))
}

// settleBalances moves what a job's recovered windows together have too much to its other windows that lent rows.
func settleBalances(balances []balance) (keys []windowKey, returned map[windowKey]int64) {
	excess, returned := map[int64]int64{}, map[windowKey]int64{}
	for _, b := range balances {
		if b.Done {
			excess[b.JobID] += b.Rows
		}
	}
	for i := range balances {
		for from := &balances[i]; from.Done && from.Rows > 0 && excess[from.JobID] > 0 && len(keys) < maxDue; {
			j := slices.IndexFunc(balances, func(b balance) bool { return b.JobID == from.JobID && !b.Done && b.Rows < 0 })
			if j < 0 {
				break
			}
			to := &balances[j]
			rows := min(from.Rows, -to.Rows, excess[from.JobID])
			from.Rows, to.Rows, excess[from.JobID] = from.Rows-rows, to.Rows+rows, excess[from.JobID]-rows
			keys = append(keys, windowKey{from.JobID, from.Seq}, windowKey{to.JobID, to.Seq})
			returned[windowKey{from.JobID, from.Seq}] -= rows
			returned[windowKey{to.JobID, to.Seq}] += rows
		}
	}
	return keys, returned
}
