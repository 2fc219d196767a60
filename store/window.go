package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Window is a row of job_windows: what a job consumed between two polls.
type Window struct {
	JobID     int64      `json:"job_id"`
	Seq       int64      `json:"seq"` // from 1; negative for the sums that retention leaves
	Database  string     `json:"db_name"`
	JobName   string     `json:"job_name"`
	Table     string     `json:"table_name"`
	Kind      WindowKind `json:"kind"`
	Epoch     int32      `json:"epoch"` // rises with each rewind
	StartedAt time.Time  `json:"started_at"`
	EndedAt   time.Time  `json:"ended_at"`
	// AskedAt is when the poll that ended the window was sent, and EndedAt when it was answered. StarRocks read the
	// counters somewhere between, so the next window starts at AskedAt.
	AskedAt time.Time `json:"asked_at"`

	// From is inclusive and To is not. A partition that From lacks started at an offset that no poll saw.
	From starrocks.Offsets `json:"from_offsets" db:"null"`
	To   starrocks.Offsets `json:"to_offsets"   db:"null"`

	TotalRows      int64 `json:"total_rows"`
	LoadedRows     int64 `json:"loaded_rows"`
	UnselectedRows int64 `json:"unselected_rows"`
	RejectedRows   int64 `json:"rejected_rows"`
	ReceivedBytes  int64 `json:"received_bytes"`
	ReadOffsets    int64 `json:"read_offsets"` // between From and To
	CommittedTasks int64 `json:"committed_tasks"`
	AbortedTasks   int64 `json:"aborted_tasks"`
	SkippedOffsets int64 `json:"skipped_offsets"`

	// Borrowed is added to RejectedRows for coverage, and sums to zero over a job. Tasks carry no offsets, so one that
	// ended close to a poll may be put in the neighbouring window; its rows then move there with it.
	Borrowed int64 `json:"borrowed_rows"`
	// Captured and Replayable count the letters that no row of load_tasks counts.
	Captured   int64 `json:"captured_rows"`
	Replayable int64 `json:"replayable_rows"`
	// GapCause is that of the rows which no task explains.
	GapCause deadletter.GapCause `json:"gap_cause"`

	Rollback RollbackSign `json:"rollback_sign" db:"null"`
	NewLogs  []string     `json:"new_logs"      db:"null"` // the tasks that joined the job's ErrorLogUrls, oldest first

	// The checkpoint: the job at the window's end.
	Logs          []string           `json:"logs"           db:"null"`
	Counters      starrocks.Counters `json:"counters"`
	RejectedTotal int64              `json:"rejected_total"` // of this window and all before it

	SettingsID    string `json:"settings_id"     db:"null"` // a [JobDefinition] in definitions
	TableSchemaID string `json:"table_schema_id" db:"null"` // a [starrocks.Table] there
}

// WindowKind says how far a window's offsets and counters go together.
type WindowKind string

// The kinds of window.
const (
	WindowNormal  WindowKind = "normal"
	WindowEarlier WindowKind = "earlier" // all that the job did before srdlq first saw it
	WindowSkipped WindowKind = "skipped" // offsets were moved forward by hand
	WindowRewound WindowKind = "rewound" // offsets were moved back by hand
	WindowReset   WindowKind = "reset"   // the counters went down, as after a restore of the FE's metadata
	WindowLoad    WindowKind = "load"    // one Stream Load, Broker Load or INSERT
	WindowArchive WindowKind = "archive" // the sums of windows that retention removed
	WindowFolded  WindowKind = "folded"  // emptied into the archive, and about to be deleted
)

// RollbackSign is what a job showed of tasks being rolled back during a window.
type RollbackSign string

// The signs.
const (
	RollbackRatio  RollbackSign = "ratio"  // it was paused by max_filter_ratio
	RollbackFatal  RollbackSign = "fatal"  // a message that cannot be parsed aborted a task
	RollbackPaused RollbackSign = "paused" // it was paused or ended, which rolls back the tasks that are running
	RollbackOther  RollbackSign = "other"  // a task was aborted for a reason that its log does not show
)

// SaveWindows stores windows. Each job's must be in order.
func (s *Store) SaveWindows(ctx context.Context, windows []Window) error {
	return Save(ctx, s, "job_windows", windows)
}

// Checkpoints returns the last window of each of some jobs.
func (s *Store) Checkpoints(ctx context.Context, jobIDs []int64) ([]Window, error) {
	return selectByKeys[Window](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? w JOIN (SELECT job_id, max(seq) AS seq FROM ? WHERE job_id IN (?) GROUP BY job_id) h"+
			" ON h.job_id = w.job_id AND h.seq = w.seq", starrocks.Columns[Window]("w"), s.Table("job_windows"), s.Table("job_windows"), ids)
	})
}

// OpenWindow is a window whose tasks do not add up to its rejected rows.
type OpenWindow struct {
	Window
	Unexplained int64 `json:"unexplained"` // negative if its tasks claim too many
	Capped      bool  `json:"capped"`      // a full log of unknown size may explain them
}

// OpenWindows visits, by job and in order, the newest perJob open windows of each of some jobs that ended since a time.
func (s *Store) OpenWindows(ctx context.Context, jobIDs []int64, since time.Time, perJob int, visit func(OpenWindow)) error {
	for ids := range slices.Chunk(jobIDs, starrocks.MaxListItems) {
		query := starrocks.SQL(`SELECT ?, c.unexplained, c.capped FROM ? w JOIN (
  SELECT job_id, seq, unexplained, capped, row_number() OVER (PARTITION BY job_id ORDER BY seq DESC) AS age
  FROM ? WHERE job_id IN (?) AND ended_at >= ? AND seq > 0 AND unexplained <> 0
) c ON c.job_id = w.job_id AND c.seq = w.seq WHERE c.age <= ? ORDER BY w.job_id, w.seq`,
			starrocks.Columns[Window]("w"), s.Table("job_windows"), s.Table("window_coverage"), ids, since, perJob)
		if err := starrocks.Scan(ctx, s.client, query, func(w OpenWindow) error { visit(w); return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Span makes w cover all from the end of prev to its own end, as given by To, Counters and RejectedTotal.
func (w *Window) Span(prev Window) {
	w.StartedAt, w.From = cmp.Or(prev.AskedAt, prev.EndedAt), prev.To
	w.RejectedRows = w.RejectedTotal - prev.RejectedTotal
	w.TotalRows = max(w.Counters.TotalRows-prev.Counters.TotalRows, 0)
	w.LoadedRows = max(w.Counters.LoadedRows-prev.Counters.LoadedRows, 0)
	w.UnselectedRows = max(w.Counters.UnselectedRows-prev.Counters.UnselectedRows, 0)
	w.ReceivedBytes = max(w.Counters.ReceivedBytes-prev.Counters.ReceivedBytes, 0)
	w.ReadOffsets = w.From.Until(w.To)
	w.CommittedTasks = max(w.Counters.CommittedTasks-prev.Counters.CommittedTasks, 0)
	w.AbortedTasks = max(w.Counters.AbortedTasks-prev.Counters.AbortedTasks, 0)
}
