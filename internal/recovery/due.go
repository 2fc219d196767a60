package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// record is a row of recoveries.
type record struct {
	JobID         int64     `json:"job_id"`
	Seq           int64     `json:"seq"`
	EndedAt       time.Time `json:"ended_at"`
	RejectedRows  int64     `json:"rejected_rows"`
	RejectedTotal int64     `json:"rejected_total"`

	State  deadletter.Recovery `json:"state"`
	Sealed bool                `json:"sealed"`
	// Requested frees the window from the budgets, until it is done or cannot be.
	Requested bool `json:"requested"`

	NewLetters   int64 `json:"new_letters"`
	DroppedRows  int64 `json:"dropped_rows"`
	OversizeRows int64 `json:"oversize_rows"`
	Unreplayable int64 `json:"unreplayable_rows"`
	// MovedRows counts the letters of the window's tasks whose rows turned up in another window.
	MovedRows int64 `json:"moved_rows"`
	// ReturnedRows undoes borrowed_rows between a recovered window and one that is not. It sums to zero over a job.
	ReturnedRows int64 `json:"returned_rows"`
	ReadBytes    int64 `json:"read_bytes"`
	TrialBytes   int64 `json:"trial_bytes"`

	// QuietUntil ends the time in which the job's windows are not read merely because offsets and rows disagree.
	QuietUntil time.Time `json:"quiet_until"`
	ExpiresAt  time.Time `json:"expires_at"`
	UpdatedAt  time.Time `json:"updated_at"`
}

type windowKey struct{ job, seq int64 }

// window is a window on its way through recovery.
type window struct {
	dueRow
	job    *job
	def    store.JobDefinition
	record record
	err    error // what keeps it from being recovered

	*verdicts // once it is decided
}

type dueRow struct {
	store.Window
	State   deadletter.Recovery `json:"recovery"`
	Missing int64               `json:"missing"`
	Held    int64               `json:"held"` // the letters that its tasks count
	// Overlaps is true while a write that landed late makes it share rows with a neighbour, until the collector mends that.
	Overlaps  bool `json:"overlaps_neighbour"`
	Unsettled bool `json:"unsettled"`
}

func (w *window) name() string   { return w.Database + "." + w.JobName }
func (w *window) key() windowKey { return windowKey{w.JobID, w.Seq} }

const maxDue = 2000

// due returns the windows to work on, those that Kafka deletes first at the front, and whether there may be more.
func (r *Recoverer) due(ctx context.Context, scope Scope) (windows []*window, full bool, err error) {
	rows, err := r.dueRows(ctx, scope)
	if err != nil {
		return nil, false, fmt.Errorf("find windows to recover: %w", err)
	}
	now := r.client.Now()
	for _, row := range rows {
		if age := now.Sub(row.EndedAt); row.Unsettled && age >= 0 && age < scope.Patience {
			continue
		}
		windows = append(windows, &window{dueRow: row, job: r.jobs[row.JobID]})
	}
	if err := readRecords(ctx, r.Store, windows); err != nil {
		return nil, false, err
	}
	for _, w := range windows {
		if w.def, w.err = r.definition(ctx, w); errors.Is(w.err, starrocks.ErrUnreachable) {
			return nil, false, w.err
		}
		w.record.ExpiresAt = r.expiry(ctx, w)
	}
	slices.SortStableFunc(windows, func(a, b *window) int { return a.record.ExpiresAt.Compare(b.record.ExpiresAt) })
	return windows, len(rows) == maxDue, nil
}

// sameSpan joins a window w to its record r, unless a repair has since changed what the window covers.
const sameSpan = "r.job_id = w.job_id AND r.seq = w.seq AND r.rejected_rows = w.rejected_rows AND r.rejected_total = w.rejected_total"

// dueRows takes two queries, so that an idle agent does not have the cluster compute coverage.
func (r *Recoverer) dueRows(ctx context.Context, scope Scope) ([]dueRow, error) {
	awake := []int64{0}
	for _, id := range scope.Jobs {
		if r.outages[r.jobs[id].outage].waitedOut() == nil {
			awake = append(awake, id)
		}
	}
	recoveries := r.Store.Table("recoveries")
	due := starrocks.SQL(`SELECT w.job_id, w.seq FROM ? w LEFT JOIN ? r ON `+sameSpan+`
LEFT JOIN (SELECT job_id, max(quiet_until) AS quiet_until FROM ? GROUP BY job_id) q ON q.job_id = w.job_id
WHERE w.job_id IN (?) AND w.job_id > 0 AND w.seq > 0 AND w.kind <> ?
AND (r.state IS NULL OR r.state IN (?) OR (r.state IN (?) AND w.job_id IN (?)))
AND (coalesce(r.requested, false) OR (w.kind <> ?
  AND (w.rejected_rows > 0 OR (w.job_id IN (?) AND w.kind = ? AND w.received_bytes > 0
    AND (w.read_offsets <> w.total_rows OR w.total_rows = 0) AND (q.quiet_until IS NULL OR w.ended_at > q.quiet_until)))))
ORDER BY w.started_at, w.seq LIMIT ?`,
		r.Store.Table("job_windows"), recoveries, recoveries, scope.Jobs, store.WindowFolded,
		[]deadletter.Recovery{deadletter.RecoveryPending, deadletter.RecoveryRequested}, passing, awake,
		store.WindowEarlier, append([]int64{0}, scope.JSON...), store.WindowNormal, maxDue)
	type key struct {
		JobID int64 `json:"job_id"`
		Seq   int64 `json:"seq"`
	}
	found, err := starrocks.Select[key](ctx, r.client, string(due))
	if len(found) == 0 {
		return nil, err
	}
	keys := make([]windowKey, len(found))
	for i, k := range found {
		keys[i] = windowKey{k.JobID, k.Seq}
	}
	return readWindows(ctx, r.Store, keys)
}

// readWindows returns some windows, oldest first.
func readWindows(ctx context.Context, s *store.Store, keys []windowKey) ([]dueRow, error) {
	return starrocks.Select[dueRow](ctx, s.Client(), `SELECT ?, c.recovery, c.missing, c.captured AS held,
  (c.unexplained > 0 OR (c.missing > 0 AND p.job_id IS NOT NULL)) AS unsettled,
  (b.rejected_total > w.rejected_total - w.rejected_rows OR a.rejected_total - a.rejected_rows < w.rejected_total) AS overlaps_neighbour
FROM ? w JOIN ? c ON c.job_id = w.job_id AND c.seq = w.seq
LEFT JOIN (SELECT DISTINCT job_id, window_seq FROM ? WHERE fetch_state = ?) p ON p.job_id = w.job_id AND p.window_seq = w.seq
LEFT JOIN ? b ON b.job_id = w.job_id AND b.seq + 1 = w.seq AND b.seq > 0 LEFT JOIN ? a ON a.job_id = w.job_id AND a.seq - 1 = w.seq
WHERE ? ORDER BY w.started_at, w.seq`,
		starrocks.Columns[store.Window]("w"), s.Table("job_windows"), s.Table("window_coverage"), s.Table("load_tasks"), store.FetchPending,
		s.Table("job_windows"), s.Table("job_windows"), among("w.job_id", "w.seq", keys))
}

// among returns the condition that two columns name one of some windows.
func among(jobColumn, seqColumn starrocks.Raw, keys []windowKey) starrocks.Raw {
	// Two lists, since a chain of ORs for thousands of windows is deeper than StarRocks parses.
	jobs, texts := make([]int64, len(keys)), make([]string, len(keys))
	for i, k := range keys {
		jobs[i], texts[i] = k.job, fmt.Sprintf("%d/%d", k.job, k.seq)
	}
	slices.Sort(jobs)
	jobs = slices.Compact(jobs)
	return starrocks.SQL("(? IN (?) AND concat(CAST(? AS VARCHAR), '/', CAST(? AS VARCHAR)) IN (?))", jobColumn, jobs, jobColumn, seqColumn, texts)
}

func keysOf(windows []*window) []windowKey {
	keys := make([]windowKey, len(windows))
	for i, w := range windows {
		keys[i] = w.key()
	}
	return keys
}

// readRecords gives each window its record, or a new one.
func readRecords(ctx context.Context, s *store.Store, windows []*window) error {
	if len(windows) == 0 {
		return nil
	}
	records, err := starrocks.Select[record](ctx, s.Client(), "SELECT ? FROM ? WHERE ?",
		starrocks.Columns[record](), s.Table("recoveries"), among("job_id", "seq", keysOf(windows)))
	if err != nil {
		return fmt.Errorf("read the state of recovery: %w", err)
	}
	stored := map[windowKey]record{}
	for _, rec := range records {
		stored[windowKey{rec.JobID, rec.Seq}] = rec
	}
	for _, w := range windows {
		rec := stored[w.key()]
		rec.JobID, rec.Seq, rec.EndedAt, rec.RejectedRows, rec.RejectedTotal = w.JobID, w.Seq, w.EndedAt, w.RejectedRows, w.RejectedTotal
		rec.State = cmp.Or(w.State, deadletter.RecoveryPending)
		w.record = rec
	}
	return nil
}

func saveRecords(ctx context.Context, s *store.Store, windows []*window) error {
	records := make([]record, len(windows))
	for i, w := range windows {
		w.record.UpdatedAt = s.Client().Now()
		records[i] = w.record
	}
	return store.Save(ctx, s, "recoveries", records)
}
