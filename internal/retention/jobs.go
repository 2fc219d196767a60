package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// job is what the store holds of one job. A time is zero if there is nothing that it could be the time of.
type job struct {
	ID           int64     `json:"job_id"`
	Database     string    `json:"db_name"`
	Name         string    `json:"job_name"`
	LastActive   time.Time `json:"last_active"`
	Letters      int64     `json:"letter_count"`
	Windows      int64     `json:"window_count"` // that are not folded
	FirstWindow  time.Time `json:"first_window"`
	FirstPending time.Time `json:"first_pending"`

	gone bool
}

func ids(jobs []job) []int64 {
	list := make([]int64, len(jobs))
	for i, j := range jobs {
		list[i] = j.ID
	}
	return list
}

// ownJobs returns the jobs that the sweep may touch. It asks every table, so it also finds one that is half removed.
func (s *sweep) ownJobs(ctx context.Context) ([]job, error) {
	const (
		names  = "job_id, max(db_name) AS db_name, max(job_name) AS job_name"
		noTime = "CAST(NULL AS DATETIME)"
	)
	all, err := starrocks.Select[job](ctx, s.store.Client(), `SELECT `+names+`, max(last_active) AS last_active, sum(letter_count) AS letter_count,
  sum(window_count) AS window_count, min(first_window) AS first_window, min(first_pending) AS first_pending FROM (
  SELECT `+names+`, max(ended_at) AS last_active, 0 AS letter_count, count(CASE WHEN seq > 0 THEN 1 END) AS window_count,
    min(CASE WHEN seq > 0 THEN ended_at END) AS first_window, `+noTime+` AS first_pending FROM ? WHERE kind <> ? GROUP BY job_id
  UNION ALL SELECT `+names+`, `+noTime+`, 0, 0, `+noTime+`,
    min(CASE WHEN fetch_state = ? THEN least(seen_at, coalesce(ended_at, seen_at)) END) FROM ? GROUP BY job_id
  UNION ALL SELECT `+names+`, `+noTime+`, count(*), 0, `+noTime+`, `+noTime+` FROM ? GROUP BY job_id
  UNION ALL SELECT `+names+`, max(updated_at), 0, 0, `+noTime+`, `+noTime+` FROM ? GROUP BY job_id
) u GROUP BY job_id ORDER BY job_id`,
		s.store.Table("job_windows"), store.WindowFolded, store.FetchPending, s.store.Table("load_tasks"),
		s.store.Table("dead_letters"), s.store.Table("jobs"))
	var own []job
	for _, j := range all {
		if j.gone = s.Gone(starrocks.JobRef{ID: j.ID, Database: j.Database, Name: j.Name}); j.gone || s.Held(j.ID) {
			own = append(own, j)
		}
	}
	return own, err
}

// removeTasks removes the finished tasks whose rows no window counts any more.
func (s *sweep) removeTasks(ctx context.Context, jobs []job) error {
	checkpoints, err := s.store.Checkpoints(ctx, ids(jobs))
	if err != nil {
		return fmt.Errorf("read the jobs' checkpoints: %w", err)
	}
	// ErrorLogUrls names a task until newer ones push it out, and gives no time: without its row it would be news.
	listed := []string{""}
	for _, w := range checkpoints {
		listed = append(listed, w.Logs...)
	}
	return s.remove(ctx, removal{"load_tasks", "task_id", starrocks.SQL(
		"job_id IN (?) AND seen_at < ? AND coalesce(ended_at, seen_at) < ? AND fetch_state <> ? AND task_id NOT IN (?) AND ?",
		ids(jobs), s.due.history, s.due.history, store.FetchPending, listed,
		s.lacks("job_windows", "o.job_id = ? AND o.seq = ?", column("load_tasks", "job_id"), column("load_tasks", "window_seq")))})
}

// removeEndedJobs removes all trace of the jobs that are gone, have no letters, and have done nothing within the history.
func (s *sweep) removeEndedJobs(ctx context.Context, jobs []job) error {
	ended := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool {
		return !j.gone || j.Letters > 0 || !j.LastActive.Before(s.due.history)
	})
	if len(ended) == 0 {
		return nil
	}
	// Windows go before tasks, and each job's in one statement, so coverage never shows a part of a job.
	for _, name := range []string{"job_windows", "load_tasks", "jobs"} {
		if done, err := s.removeAll(ctx, removal{name, "job_id", starrocks.SQL("job_id IN (?)", ids(ended))}); !done {
			return err
		}
	}
	return nil
}
