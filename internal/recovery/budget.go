package recovery

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// Budget is what recovery may spend on the windows of one job that end within an hour of each other.
type Budget struct {
	Letters    int64
	ReadBytes  int64
	TrialBytes int64
}

// spending is the records of some jobs that count against their budgets.
type spending map[int64][]*record

func (b *batch) readSpending(ctx context.Context) (spending, error) {
	first := slices.MinFunc(b.windows, func(x, y *window) int { return x.EndedAt.Compare(y.EndedAt) }).EndedAt
	last := slices.MaxFunc(b.windows, func(x, y *window) int { return x.EndedAt.Compare(y.EndedAt) }).EndedAt
	spent, inHand := spending{}, map[windowKey]bool{}
	for _, w := range b.windows {
		spent[w.JobID], inHand[w.key()] = append(spent[w.JobID], &w.record), true
	}
	query := starrocks.SQL("SELECT ? FROM ? WHERE job_id IN (?) AND ended_at > ? AND ended_at <= ? AND read_bytes > 0",
		starrocks.Columns[record](), b.Store.Table("recoveries"), b.jobIDs(), first.Add(-time.Hour), last)
	err := starrocks.Scan(ctx, b.client, query, func(rec record) error {
		if !inHand[windowKey{rec.JobID, rec.Seq}] {
			spent[rec.JobID] = append(spent[rec.JobID], &rec)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read what recovery has spent: %w", err)
	}
	return spent, nil
}

// left returns what a window may spend. One that spans an outage has the budget of each of its hours. One that lacks no
// row has half, which keeps the rest for those that do.
func (s spending) left(hourly Budget, w *window) Budget {
	if w.record.Requested {
		return Budget{math.MaxInt64, math.MaxInt64, math.MaxInt64}
	}
	share := max(w.EndedAt.Sub(w.StartedAt).Hours(), 1)
	if w.Missing <= 0 {
		share /= 2
	}
	scale := func(n int64) int64 { return int64(min(float64(n)*share, math.MaxInt64/2)) }
	left := Budget{scale(hourly.Letters), scale(hourly.ReadBytes), scale(hourly.TrialBytes)}
	for _, rec := range s[w.JobID] {
		if age := w.EndedAt.Sub(rec.EndedAt); rec.Seq != w.Seq && age >= 0 && age < time.Hour {
			left.Letters -= rec.NewLetters
			left.ReadBytes -= rec.ReadBytes
			left.TrialBytes -= rec.TrialBytes
		}
	}
	return left
}
