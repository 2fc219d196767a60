package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Selection chooses windows to recover on request.
type Selection struct {
	Jobs         starrocks.JobFilter
	Since, Until time.Time // of a window's end; zero for no bound
	// Earlier includes what a job read before srdlq first saw it.
	Earlier bool
	// Drops includes the windows whose offsets and rows disagree, which can hide truncated messages.
	Drops bool
}

// Window is a window that lacks rows or their source text, or in which StarRocks may have dropped messages.
type Window struct {
	JobID      int64               `json:"job_id"`
	Seq        int64               `json:"seq"`
	Database   string              `json:"db_name"`
	JobName    string              `json:"job_name"`
	StartedAt  time.Time           `json:"started_at"`
	EndedAt    time.Time           `json:"ended_at"`
	Rejected   int64               `json:"rejected"`
	Replayable int64               `json:"replayable"`
	Missing    int64               `json:"missing"`
	Bytes      int64               `json:"received_bytes"`
	Recovery   deadletter.Recovery `json:"recovery"`
}

func selectWindows(ctx context.Context, s *store.Store, condition starrocks.Raw) ([]Window, error) {
	windows, err := starrocks.Select[Window](ctx, s.Client(), `SELECT * FROM (
  SELECT c.job_id, c.seq, c.db_name, c.job_name, c.kind, c.started_at, c.ended_at, c.rejected, c.replayable, c.missing, c.recovery, w.received_bytes,
    w.read_offsets, w.total_rows
  FROM ? c JOIN ? w ON w.job_id = c.job_id AND w.seq = c.seq
) x WHERE ? ORDER BY db_name, job_name, job_id, seq`, s.Table("window_coverage"), s.Table("job_windows"), condition)
	if err != nil {
		return nil, fmt.Errorf("read windows: %w", err)
	}
	return windows, nil
}

// Plan returns the windows that a selection names.
func Plan(ctx context.Context, s *store.Store, sel Selection) ([]Window, error) {
	conditions := []starrocks.Raw{"(" + sel.Jobs.Condition() + ")", starrocks.SQL(
		"job_id > 0 AND seq > 0 AND coalesce(recovery, '') <> ? AND (replayable < rejected OR recovery = ?"+
			" OR (? AND received_bytes > 0 AND (read_offsets <> total_rows OR total_rows = 0)))",
		deadletter.RecoveryDone, deadletter.RecoveryOverBudget, sel.Drops)}
	if !sel.Since.IsZero() {
		conditions = append(conditions, starrocks.SQL("ended_at >= ?", sel.Since))
	}
	if !sel.Until.IsZero() {
		conditions = append(conditions, starrocks.SQL("ended_at < ?", sel.Until))
	}
	if !sel.Earlier {
		conditions = append(conditions, starrocks.SQL("kind <> ?", store.WindowEarlier))
	}
	return selectWindows(ctx, s, starrocks.Join(conditions, " AND "))
}

// Fill recovers the windows of a plan whatever the budgets, and returns them as they then are. It does the work for the
// jobs whose lease is free, and waits for the agents that collect the others. The request outlasts an interruption.
func (r *Recoverer) Fill(ctx context.Context, plan []Window) ([]Window, error) {
	if err := request(ctx, r.Store, plan); err != nil {
		return nil, err
	}
	stop := r.Lease.Keep(ctx)
	defer func() {
		stop()
		_ = r.Lease.Release(context.WithoutCancel(ctx)) // or it ends by itself
	}()
	for range poll.Tries(ctx) {
		windows, err := refresh(ctx, r.Store, plan)
		if err != nil {
			return nil, err
		}
		waiting := r.showWaiting(windows)
		if len(waiting) == 0 {
			return windows, nil
		}
		if err := r.workOnFree(ctx, waiting); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// showWaiting reports progress, and returns the jobs that have windows which nobody has tried yet.
func (r *Recoverer) showWaiting(windows []Window) (jobIDs []int64) {
	var done, total int64
	for _, w := range windows {
		if total += w.Bytes; w.Recovery == deadletter.RecoveryRequested {
			jobIDs = append(jobIDs, w.JobID)
		} else {
			done += w.Bytes
		}
	}
	r.Progress(done, total)
	slices.Sort(jobIDs)
	return slices.Compact(jobIDs)
}

func (r *Recoverer) workOnFree(ctx context.Context, jobIDs []int64) error {
	resources := make([]string, len(jobIDs))
	for i, id := range jobIDs {
		resources[i] = store.JobResource(id)
	}
	if err := r.Lease.Claim(ctx, resources); err != nil {
		return err
	}
	held := slices.DeleteFunc(jobIDs, func(id int64) bool { return r.Lease.Term(store.JobResource(id)) == 0 })
	result, err := r.Work(ctx, Scope{Jobs: held})
	if result.Obstacle != nil {
		r.Log.Error().Err(result.Obstacle).Msg("cannot recover")
	}
	return err
}

// request asks whoever holds their jobs' lease to recover some windows.
func request(ctx context.Context, s *store.Store, plan []Window) error {
	for keys := range slices.Chunk(planKeys(plan), maxDue) {
		windows, err := openWindows(ctx, s, keys)
		if err != nil {
			return err
		}
		windows = slices.DeleteFunc(windows, func(w *window) bool { return w.State == deadletter.RecoveryDone })
		for _, w := range windows {
			w.record.State, w.record.Requested = deadletter.RecoveryRequested, true
		}
		if err := saveRecords(ctx, s, windows); err != nil {
			return err
		}
		if len(windows) > 0 {
			shown := starrocks.SQL("? AND updated_at >= ?", among("job_id", "seq", keysOf(windows[:1])), windows[0].record.UpdatedAt)
			if err := s.AwaitRows(ctx, "recoveries", shown); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh returns the windows of a plan as they are now.
func refresh(ctx context.Context, s *store.Store, plan []Window) (now []Window, err error) {
	for keys := range slices.Chunk(planKeys(plan), maxDue) {
		windows, err := selectWindows(ctx, s, among("job_id", "seq", keys))
		if err != nil {
			return nil, err
		}
		now = append(now, windows...)
	}
	return now, nil
}

func planKeys(plan []Window) []windowKey {
	keys := make([]windowKey, len(plan))
	for i, w := range plan {
		keys[i] = windowKey{w.JobID, w.Seq}
	}
	return keys
}
