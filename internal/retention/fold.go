package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	// foldRows is the most windows in a fold, which must fit in one load together with the archive.
	foldRows = 5000
	// pendingReach is how far before a pending task the collector may still use windows.
	pendingReach = 2 * day
)

// foldWindows adds old windows to their jobs' archives and removes them, those of the job that is furthest behind first.
func (s *sweep) foldWindows(ctx context.Context, jobs []job) error {
	due := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.Windows < 2 || !j.FirstWindow.Before(s.foldBefore(j)) })
	slices.SortStableFunc(due, func(a, b job) int { return a.FirstWindow.Compare(b.FirstWindow) })
	for writes := 0; len(due) > 0; {
		if writes == maxWrites {
			s.More = true
			break
		}
		folded, err := s.fold(ctx, due[0])
		switch {
		case errors.Is(err, starrocks.ErrLabelUsed): // another fold came first, and may not be visible yet
			s.More = true
		case err != nil:
			return fmt.Errorf("archive the windows of job %s.%s: %w", due[0].Database, due[0].Name, err)
		case folded > 0:
			writes++
		}
		if folded < min(s.batchRows, foldRows) {
			due = due[1:]
		}
	}
	return s.remove(ctx, removal{"job_windows", "job_id", starrocks.SQL("kind = ?", store.WindowFolded)})
}

func (s *sweep) foldBefore(j job) time.Time {
	if reach := j.FirstPending.Add(-pendingReach); !j.gone && !j.FirstPending.IsZero() && reach.Before(s.due.history) {
		return reach
	}
	return s.due.history
}

// account is a row of the view window_coverage.
type account struct {
	Seq       int64            `json:"seq"`
	Table     string           `json:"table_name"`
	Kind      store.WindowKind `json:"kind"`
	StartedAt time.Time        `json:"started_at"`
	EndedAt   time.Time        `json:"ended_at"`

	Total      int64 `json:"total_rows"`
	Loaded     int64 `json:"loaded_rows"`
	Unselected int64 `json:"unselected_rows"`
	Skipped    int64 `json:"skipped_offsets"`
	Rejected   int64 `json:"rejected"`
	Captured   int64 `json:"captured"`
	Replayable int64 `json:"replayable"`
}

// gap is a row of the view gaps.
type gap struct {
	Seq     int64               `json:"seq"`
	Cause   deadletter.GapCause `json:"cause"`
	Missing int64               `json:"missing"`
}

// fold archives one batch of a job's oldest windows, never its checkpoint, and returns how many.
//
// One load writes the new sums and marks the windows as folded, which the views skip, so coverage is the same before and
// after it. Its label counts the job's folds, so StarRocks refuses one that arrives late or rests on a stale read.
func (s *sweep) fold(ctx context.Context, j job) (int, error) {
	client, windows := s.store.Client(), s.store.Table("job_windows")
	sums, err := starrocks.Select[store.Window](ctx, client, "SELECT ? FROM ? WHERE job_id = ? AND seq < 0 ORDER BY seq DESC",
		starrocks.Columns[store.Window](), windows, j.ID)
	if err != nil {
		return 0, err
	}
	before := s.foldBefore(j)
	accounts, err := starrocks.Select[account](ctx, client,
		"SELECT ? FROM ? WHERE job_id = ? AND seq > 0 AND ended_at < ? AND seq < (SELECT max(seq) FROM ? WHERE job_id = ?) ORDER BY seq LIMIT ?",
		starrocks.Columns[account](), s.store.Table("window_coverage"), j.ID, before, windows, j.ID, min(s.batchRows, foldRows))
	if err != nil || len(accounts) == 0 {
		return 0, err
	}
	gaps := map[int64][]gap{}
	query := starrocks.SQL("SELECT ? FROM ? WHERE job_id = ? AND seq BETWEEN ? AND ? AND ended_at < ? ORDER BY seq, `cause`",
		starrocks.Columns[gap](), s.store.Table("gaps"), j.ID, accounts[0].Seq, accounts[len(accounts)-1].Seq, before)
	if err := starrocks.Scan(ctx, client, query, func(g gap) error {
		gaps[g.Seq] = append(gaps[g.Seq], g)
		return nil
	}); err != nil {
		return 0, err
	}

	a := archive{job: j, sums: sums}
	var emptied []store.Window
	for _, w := range accounts {
		a.add(w, gaps[w.Seq])
		// Dated before any period that the collector reads.
		emptied = append(emptied, store.Window{JobID: j.ID, Seq: w.Seq, Kind: store.WindowFolded, StartedAt: time.Unix(0, 0), EndedAt: time.Unix(0, 0)})
	}
	folds := a.sums[0].Epoch + 1
	for i := range a.sums {
		a.sums[i].Epoch = folds
	}
	if !j.gone && !s.Held(j.ID) {
		return 0, nil
	}
	label := fmt.Sprintf("%sfold_%d_%d", starrocks.LabelPrefix, j.ID, folds)
	if err := starrocks.WriteOnce(ctx, client, s.store.Database(), "job_windows", label, append(a.sums, emptied...)...); err != nil {
		return 0, err
	}
	return len(accounts), nil
}

// archive is the sums of a job's folded windows: one for the rows that are missing for each cause, and one, without a
// cause, for all else. What the job did before srdlq first saw it has sums of its own.
type archive struct {
	job  job
	sums []store.Window // seq -1, -2 and so on
}

func (a *archive) add(w account, gaps []gap) {
	rest := w.Rejected
	for _, g := range gaps {
		a.sum(w, g.Cause).RejectedRows += g.Missing
		rest -= g.Missing
	}
	sum := a.sum(w, "")
	sum.RejectedRows += rest
	sum.Captured += w.Captured
	sum.Replayable += w.Replayable
	sum.TotalRows += w.Total
	sum.LoadedRows += w.Loaded
	sum.UnselectedRows += w.Unselected
	sum.SkippedOffsets += w.Skipped
}

// sum returns the row for a window and a cause, stretched over that window's time.
func (a *archive) sum(w account, cause deadletter.GapCause) *store.Window {
	kind := store.WindowArchive
	if w.Kind == store.WindowEarlier {
		kind = w.Kind
	}
	i := slices.IndexFunc(a.sums, func(sum store.Window) bool { return sum.Kind == kind && sum.GapCause == cause })
	if i < 0 {
		i = len(a.sums)
		a.sums = append(a.sums, store.Window{
			JobID: a.job.ID, Seq: int64(-1 - i), Database: a.job.Database, JobName: a.job.Name, Table: w.Table,
			Kind: kind, GapCause: cause, StartedAt: w.StartedAt, EndedAt: w.EndedAt,
		})
	}
	sum := &a.sums[i]
	if w.StartedAt.Before(sum.StartedAt) {
		sum.StartedAt = w.StartedAt
	}
	if w.EndedAt.After(sum.EndedAt) {
		sum.EndedAt = w.EndedAt
	}
	return sum
}
