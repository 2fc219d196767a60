package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Selection chooses windows to recover on request.
type Selection struct {
	Jobs         starrocks.JobFilter
	Since, Until time.Time // of a window's end; zero for no bound
	// Earlier includes what a job read before srdlq first saw it.
	Earlier bool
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
  SELECT c.job_id, c.seq, c.db_name, c.job_name, c.kind, c.started_at, c.ended_at, c.rejected, c.replayable, c.missing, c.recovery, w.received_bytes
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
		"job_id > 0 AND seq > 0 AND coalesce(recovery, '') <> ? AND (replayable < rejected OR recovery = ?)",
		deadletter.RecoveryDone, deadletter.RecoveryOverBudget)}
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

// Request asks whoever holds their jobs' lease to recover some windows, whatever the budgets.
func Request(ctx context.Context, s *store.Store, plan []Window) error {
	for keys := range slices.Chunk(planKeys(plan), maxDue) {
		windows, err := openWindows(ctx, s, keys)
		if err != nil {
			return err
		}
		windows = slices.DeleteFunc(windows, func(w *window) bool { return w.State == deadletter.RecoveryDone })
		for _, w := range windows {
			w.record.State = deadletter.RecoveryRequested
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

// Refresh returns the windows of a plan as they are now.
func Refresh(ctx context.Context, s *store.Store, plan []Window) (now []Window, err error) {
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
