package store

import (
	"context"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Task is a row of load_tasks.
type Task struct {
	ID       string         `json:"task_id"`
	JobID    int64          `json:"job_id"`
	Database string         `json:"db_name"`
	JobName  string         `json:"job_name"`
	Label    string         `json:"task_label"`
	Fate     starrocks.Fate `json:"fate"       db:"null"` // what StarRocks said of it
	Outcome  TaskOutcome    `json:"outcome"`              // what srdlq concluded
	EndedAt  time.Time      `json:"ended_at"`             // zero when unknown
	SeenAt   time.Time      `json:"seen_at"`

	LoadID     int64      `json:"load_id"     db:"null"`
	LogURL     string     `json:"log_url"     db:"null"`
	FetchState FetchState `json:"fetch_state"`
	LogEntries int64      `json:"log_entries"`
	NativeRows int64      `json:"native_rows"` // its rows in _statistics_.rejected_records, when last read

	WindowSeq  int64               `json:"window_seq"      db:"null"`
	Rejected   *int64              `json:"rejected_rows"`  // StarRocks' own count, where it gives one
	Accounted  int64               `json:"accounted_rows"` // how many of its window's rejected rows are this task's
	Captured   int64               `json:"captured_rows"`
	Replayable int64               `json:"replayable_rows"`
	GapCause   deadletter.GapCause `json:"gap_cause"       db:"null"`
}

// TaskOutcome says whether a task's rejected rows are gone for good.
type TaskOutcome string

// The outcomes of a task.
const (
	TaskCounted    TaskOutcome = "counted"     // its rejected rows are in the job's errorRows
	TaskRolledBack TaskOutcome = "rolled_back" // its rows will be read again
	TaskUnknown    TaskOutcome = "unknown"
)

// FetchState says whether there is more to do about a task's log.
type FetchState string

// The states of a log.
const (
	FetchPending FetchState = "pending"
	FetchDone    FetchState = "done"
	FetchFailed  FetchState = "failed" // for good
)

// SaveTasks stores tasks. Their letters and windows must have been stored.
func (s *Store) SaveTasks(ctx context.Context, tasks []Task) error {
	return Save(ctx, s, "load_tasks", tasks)
}

// MoveTask puts a stored task in another window of its job.
func (s *Store) MoveTask(ctx context.Context, id string, seq int64) error {
	_, err := s.client.Exec(ctx, "UPDATE ? SET window_seq = ? WHERE task_id = ?", s.Table("load_tasks"), seq, id)
	return err
}

// Tasks returns those of some tasks that are stored.
func (s *Store) Tasks(ctx context.Context, ids []string) ([]Task, error) {
	return selectByKeys[Task](ctx, s, ids, func(ids []string) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? WHERE `task_id` IN (?)", starrocks.Columns[Task](), s.Table("load_tasks"), ids)
	})
}

// PendingTasks returns the tasks of some jobs whose logs are still to be read, oldest first, up to a limit.
func (s *Store) PendingTasks(ctx context.Context, jobIDs []int64, limit int) ([]Task, error) {
	return selectByKeys[Task](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? WHERE `job_id` IN (?) AND `fetch_state` = ? ORDER BY `seen_at` LIMIT ?",
			starrocks.Columns[Task](), s.Table("load_tasks"), ids, FetchPending, limit)
	})
}

// UntalliedTask is a task with more letters than its row says, if it has a row. An agent stopped between the two writes.
type UntalliedTask struct {
	ID      string    `json:"task_id"`
	JobID   int64     `json:"job_id"`
	Label   string    `json:"task_label"`
	EndedAt time.Time `json:"ended_at"`
}

// UntalliedTasks finds them among the letters of some jobs that were rejected since a time.
func (s *Store) UntalliedTasks(ctx context.Context, jobIDs []int64, since time.Time) ([]UntalliedTask, error) {
	return selectByKeys[UntalliedTask](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL(`SELECT ? FROM (
  SELECT task_id, job_id, max(task_label) AS task_label, min(rejected_at) AS ended_at, count(*) AS letters
  FROM ? WHERE job_id IN (?) AND rejected_at >= ? AND outcome = ? AND evidence IN (?) AND window_seq IS NULL GROUP BY task_id, job_id
) d LEFT JOIN ? t ON t.task_id = d.task_id WHERE d.letters > coalesce(t.captured_rows, 0)`,
			starrocks.Columns[UntalliedTask]("d"), s.Table("dead_letters"), ids, since, deadletter.OutcomeRejected,
			[]deadletter.Evidence{deadletter.EvidenceLog, deadletter.EvidenceNative}, s.Table("load_tasks"))
	})
}

// NativeTask is a task with rows in _statistics_.rejected_records.
type NativeTask struct {
	Label string `json:"load_label"`
	TxnID int64  `json:"txn_id"`
	Rows  int64  `json:"records"`
	Known bool   `json:"known"` // it has a row in load_tasks
}

// UnreadNativeTasks finds the tasks of some jobs whose rejected records, written since a time, could yield letters that
// the store lacks. Records arrive late and out of order, so it compares counts and keeps no cursor.
func (s *Store) UnreadNativeTasks(ctx context.Context, jobIDs []int64, since time.Time, limit int) ([]NativeTask, error) {
	return selectByKeys[NativeTask](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL(`SELECT r.load_label, r.txn_id, r.records, t.task_id IS NOT NULL AS known FROM (
  SELECT load_label, max(txn_id) AS txn_id, count(*) AS records FROM _statistics_.rejected_records
  WHERE load_type = 'ROUTINE_LOAD' AND created_at >= ? GROUP BY load_label
) r LEFT JOIN ? t ON t.task_label = r.load_label
WHERE CAST(regexp_extract(r.load_label, '-([0-9]+)-[-0-9a-f]{36}$', 1) AS BIGINT) IN (?) AND (t.task_id IS NULL
  OR (t.outcome = ? AND r.records > t.native_rows AND (t.rejected_rows IS NULL OR t.rejected_rows > t.captured_rows)))
ORDER BY r.txn_id LIMIT ?`, since, s.Table("load_tasks"), ids, TaskCounted, limit)
	})
}
