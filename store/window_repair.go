package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// RepairWindows mends the windows of those of some jobs whose rejected rows do not add up to their checkpoint's total,
// and returns those jobs. That happens when a write which was given up for lost lands after the one that replaced it.
func (s *Store) RepairWindows(ctx context.Context, jobIDs []int64, since time.Time) ([]int64, error) {
	type link struct {
		JobID int64 `json:"job_id"`
	}
	broken, err := selectByKeys[link](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT job_id FROM ? WHERE job_id IN (?) AND job_id > 0 AND ended_at >= ? AND seq > 0 GROUP BY job_id"+
			" HAVING sum(rejected_rows) <> max(rejected_total) - min(rejected_total - rejected_rows)",
			s.Table("job_windows"), ids, since)
	})
	if err != nil {
		return nil, err
	}
	var repaired []int64
	for _, job := range broken {
		if err := s.repairWindows(ctx, job.JobID, since); err != nil {
			return nil, err
		}
		repaired = append(repaired, job.JobID)
	}
	// Such a write can also undo one side of a loan. A loan across the time or into the archive upsets only one of these sums.
	unbalanced, err := selectByKeys[link](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT job_id FROM ? WHERE job_id IN (?) AND seq > 0 AND kind <> ? AND borrowed_rows <> 0 GROUP BY job_id"+
			" HAVING sum(borrowed_rows) <> 0 AND sum(borrowed_rows) = sum(CASE WHEN ended_at >= ? THEN borrowed_rows ELSE 0 END)",
			s.Table("job_windows"), ids, WindowFolded, since)
	})
	for _, job := range unbalanced {
		if err == nil { // the collector borrows anew what tasks need
			_, err = s.client.Exec(ctx, "UPDATE ? SET borrowed_rows = 0 WHERE job_id = ? AND ended_at >= ? AND borrowed_rows <> 0", s.Table("job_windows"), job.JobID, since)
			repaired = append(repaired, job.JobID)
		}
	}
	return repaired, err
}

// repairWindows makes each window start where the furthest of those before it ended.
func (s *Store) repairWindows(ctx context.Context, jobID int64, since time.Time) error {
	var mended []Window
	var reached Window
	queuedIn := map[string]int64{} // by task, the first window to name it
	query := starrocks.SQL("SELECT ? FROM ? WHERE job_id = ? AND ended_at >= ? AND seq > 0 ORDER BY seq",
		starrocks.Columns[Window](), s.Table("job_windows"), jobID, since)
	err := starrocks.Scan(ctx, s.client, query, func(w Window) error {
		if reached.Seq != 0 && w.RejectedTotal-w.RejectedRows != reached.RejectedTotal {
			if w.RejectedTotal < reached.RejectedTotal { // it lies wholly behind, so becomes empty
				w.RejectedTotal, w.Counters, w.To, w.Logs = reached.RejectedTotal, reached.Counters, reached.To, reached.Logs
				w.AskedAt, w.EndedAt = reached.AskedAt, reached.EndedAt
			}
			w.Span(reached)
			mended = append(mended, w)
		}
		for _, id := range w.NewLogs {
			queuedIn[id] = cmp.Or(queuedIn[id], w.Seq)
		}
		reached = w
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.followWindows(ctx, queuedIn); err != nil { // first, since a mended job is not repaired again
		return err
	}
	return s.SaveWindows(ctx, mended)
}

// followWindows moves tasks to the windows that queued them, from the later ones that those have overtaken.
func (s *Store) followWindows(ctx context.Context, queuedIn map[string]int64) error {
	tasks, err := s.Tasks(ctx, slices.Sorted(maps.Keys(queuedIn)))
	for _, t := range tasks {
		if seq := queuedIn[t.ID]; err == nil && t.WindowSeq > seq {
			err = s.MoveTask(ctx, t.ID, seq)
		}
	}
	return err
}
