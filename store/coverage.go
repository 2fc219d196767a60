package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Period selects the windows of some jobs that ended at Since or later and before Until, so that periods add up.
type Period struct {
	Jobs         starrocks.JobFilter
	Since, Until time.Time // zero for no bound
}

func (p Period) condition() starrocks.Raw {
	conditions := []starrocks.Raw{p.Jobs.Condition()}
	if !p.Since.IsZero() {
		conditions = append(conditions, starrocks.SQL("ended_at >= ?", p.Since))
	}
	if !p.Until.IsZero() {
		conditions = append(conditions, starrocks.SQL("ended_at < ?", p.Until))
	}
	return allOf(conditions)
}

// Coverage is a job's account for a period: Rejected is Captured plus Missing.
type Coverage struct {
	JobID    int64  `json:"job_id"`
	Database string `json:"db_name"`
	JobName  string `json:"job_name"`

	LoadedRows int64 `json:"loaded_rows"`
	Rejected   int64 `json:"rejected"`
	Captured   int64 `json:"captured"`
	Replayable int64 `json:"replayable"`
	Missing    int64 `json:"missing"`

	// What the job rejected before srdlq first saw it is in none of the figures above.
	EarlierRejected int64 `json:"earlier_rejected"`
	EarlierCaptured int64 `json:"earlier_captured"`
	SkippedOffsets  int64 `json:"skipped_offsets"` // passed over by hand
}

// Coverage returns the account of each job that has a window in a period, those that miss most first.
func (s *Store) Coverage(ctx context.Context, p Period) ([]Coverage, error) {
	var sums []starrocks.Raw
	for _, column := range []starrocks.Raw{"loaded_rows", "rejected", "captured", "replayable", "missing", "skipped_offsets"} {
		sums = append(sums, starrocks.SQL("sum(CASE WHEN w.kind <> ? THEN w.? ELSE 0 END) AS ?", WindowEarlier, column, column))
	}
	for _, column := range []starrocks.Raw{"rejected", "captured"} {
		sums = append(sums, starrocks.SQL("sum(CASE WHEN w.kind = ? THEN w.? ELSE 0 END) AS earlier_?", WindowEarlier, column, column))
	}
	jobs, err := starrocks.Select[Coverage](ctx, s.client,
		"SELECT w.job_id, max(w.db_name) AS db_name, max(w.job_name) AS job_name, ? FROM ? w WHERE ? GROUP BY w.job_id",
		sums, s.Table("window_coverage"), p.condition())
	if err != nil {
		return nil, fmt.Errorf("read coverage: %w", err)
	}
	slices.SortFunc(jobs, func(a, b Coverage) int {
		return cmp.Or(cmp.Compare(b.Missing, a.Missing), cmp.Compare(b.Rejected, a.Rejected),
			cmp.Compare(a.Database, b.Database), cmp.Compare(a.JobName, b.JobName), cmp.Compare(a.JobID, b.JobID))
	})
	return jobs, nil
}

// Gap is rows that a job rejected within a range of time and offsets, and that have no letters for one cause.
type Gap struct {
	JobID     int64               `json:"job_id"`
	Seq       int64               `json:"seq"` // of its first window
	StartedAt time.Time           `json:"started_at"`
	EndedAt   time.Time           `json:"ended_at"`
	From      starrocks.Offsets   `json:"from_offsets"` // inclusive
	To        starrocks.Offsets   `json:"to_offsets"`   // exclusive
	Cause     deadletter.GapCause `json:"cause"`
	Missing   int64               `json:"missing"`
	// Recovery says why Kafka has not supplied the rows, and is empty if it has not been asked.
	Recovery deadletter.Recovery `json:"recovery"`
}

// Gaps returns the gaps of a period by job id, oldest first, without those from before srdlq first saw a job.
// If mergeWithin is positive, gaps of one cause that lie no further apart become one.
func (s *Store) Gaps(ctx context.Context, p Period, mergeWithin time.Duration) (map[int64][]Gap, error) {
	type key struct {
		job   int64
		cause deadletter.GapCause
	}
	gaps, latest := map[int64][]Gap{}, map[key]int{}
	query := starrocks.SQL("SELECT ? FROM ? WHERE ? AND kind <> ? ORDER BY job_id, seq, `cause`",
		starrocks.Columns[Gap](), s.Table("gaps"), p.condition(), WindowEarlier)
	err := starrocks.Scan(ctx, s.client, query, func(g Gap) error {
		if i, ok := latest[key{g.JobID, g.Cause}]; ok && mergeWithin > 0 && gaps[g.JobID][i].absorb(g, mergeWithin) {
			return nil
		}
		latest[key{g.JobID, g.Cause}] = len(gaps[g.JobID])
		gaps[g.JobID] = append(gaps[g.JobID], g)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read gaps: %w", err)
	}
	return gaps, nil
}

// absorb extends g over a later gap, unless one range of offsets could not hold both, as after a rewind.
func (g *Gap) absorb(next Gap, within time.Duration) bool {
	if next.StartedAt.Sub(g.EndedAt) > within || next.Recovery != g.Recovery || (len(g.To) == 0) != (len(next.To) == 0) {
		return false
	}
	for partition, end := range g.To {
		if start, ok := next.From[partition]; !ok || start < end || next.To[partition] < start {
			return false
		}
	}
	g.EndedAt, g.To, g.Missing = next.EndedAt, next.To, g.Missing+next.Missing
	return true
}
