package staging

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Backlog is the state of one staging table.
type Backlog struct {
	Rows   int64       `json:"waiting_rows"`
	Oldest *time.Time  `json:"oldest_staged_at"`
	Stuck  *StuckError `json:"stuck,omitempty"`
	Counts             // since promotion began
}

// Age returns how long the oldest row has waited.
func (b Backlog) Age(now time.Time) time.Duration {
	if b.Oldest == nil {
		return 0
	}
	return max(now.Sub(*b.Oldest), 0)
}

// ReadBacklog takes two small queries.
func ReadBacklog(ctx context.Context, st *store.Store, job config.StagedJob) (Backlog, error) {
	type row struct {
		Rows   int64      `json:"n"`
		Oldest *time.Time `json:"oldest"`
	}
	at, err := readStep(ctx, st, job.Job)
	b := Backlog{Counts: at.Counts}
	if at.State == stateStuck {
		b.Stuck = at.stuck(job)
	}
	if err == nil {
		query := starrocks.SQL("SELECT count(*) AS n, min(srdlq_staged_at) AS oldest FROM ?", starrocks.Name(job.Job.Database, job.Job.Name))
		err = starrocks.Scan(ctx, st.Client(), query, func(r row) error {
			b.Rows, b.Oldest = r.Rows, r.Oldest
			return nil
		})
	}
	if err != nil {
		return Backlog{}, fmt.Errorf("read the backlog of %s: %w", job.Job, err)
	}
	return b, nil
}
