package recovery

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// sweepStrays mends what follows when the collector has put a task in a neighbour of its window, or when a write landed
// late. That happens around a window's recovery, so sweeps start right after one and then grow rare.
func (r *Recoverer) sweepStrays(ctx context.Context, jobIDs []int64) error {
	if !r.strays.due() {
		return nil
	}
	if err := r.settleUnmatched(ctx, jobIDs); err != nil {
		return fmt.Errorf("settle logged letters that found no row: %w", err)
	}
	if err := r.countMoved(ctx, jobIDs); err != nil {
		return fmt.Errorf("count letters found in other windows: %w", err)
	}
	if err := r.returnBorrowed(ctx, jobIDs); err != nil {
		return fmt.Errorf("return borrowed rows: %w", err)
	}
	r.strays.rest(250*time.Millisecond, 30*time.Minute)
	return nil
}

// countMoved keeps a window that is not recovered from counting the letters that proved to be of another.
func (r *Recoverer) countMoved(ctx context.Context, jobIDs []int64) error {
	type count struct {
		JobID int64 `json:"job_id"`
		Seq   int64 `json:"seq"`
		Moved int64 `json:"moved"`
	}
	counts, err := starrocks.Select[count](ctx, r.client, `SELECT m.job_id, m.seq, m.moved FROM (
  SELECT t.job_id, t.window_seq AS seq, count(*) AS moved FROM ? d JOIN ? t ON t.task_id = d.task_id
  WHERE d.job_id IN (?) AND d.window_seq <> t.window_seq GROUP BY t.job_id, t.window_seq
) m LEFT JOIN ? r ON r.job_id = m.job_id AND r.seq = m.seq
WHERE m.moved > coalesce(r.moved_rows, 0) AND coalesce(r.state, '') <> ? LIMIT ?`,
		r.Store.Table("dead_letters"), r.Store.Table("load_tasks"), jobIDs, r.Store.Table("recoveries"), deadletter.RecoveryDone, maxDue)
	if len(counts) == 0 {
		return err
	}
	var keys []windowKey
	moved := map[windowKey]int64{}
	for _, c := range counts {
		keys, moved[windowKey{c.JobID, c.Seq}] = append(keys, windowKey{c.JobID, c.Seq}), c.Moved
	}
	_, err = r.amend(ctx, keys, func(w *window) { w.record.MovedRows = moved[w.key()] })
	return err
}

// amend changes the records of some windows, and returns those windows.
func (r *Recoverer) amend(ctx context.Context, keys []windowKey, change func(*window)) ([]*window, error) {
	windows, err := openWindows(ctx, r.Store, keys)
	if err != nil {
		return nil, err
	}
	for _, w := range windows {
		change(w)
	}
	return windows, r.save(ctx, windows)
}

// openWindows reads some windows with their records.
func openWindows(ctx context.Context, s *store.Store, keys []windowKey) ([]*window, error) {
	rows, err := readWindows(ctx, s, keys)
	if err != nil {
		return nil, err
	}
	windows := make([]*window, len(rows))
	for i, row := range rows {
		windows[i] = &window{dueRow: row}
	}
	return windows, readRecords(ctx, s, windows)
}
