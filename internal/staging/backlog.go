package staging

import (
	"context"
	"fmt"
	"strings"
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

// IsStagingJob reports whether a job is one that [Plan.Execute] creates.
func IsStagingJob(job starrocks.Job) bool {
	return job.Name == job.Table && strings.Contains(job.Settings.Columns, "srdlq_staged_at")
}

// Examine has StarRocks check a job's expressions and contracts against its tables as they are now.
// It names the columns of the target that no staged field feeds.
func Examine(ctx context.Context, client *starrocks.Client, settings config.Staging, job config.StagedJob) (unfed []string, err error) {
	s := newSession(client, settings, job)
	p, err := s.compile(ctx)
	if err != nil {
		return nil, err
	}
	for _, v := range p.values {
		if v.defaulted {
			unfed = append(unfed, v.Name)
		}
	}
	return unfed, s.try(ctx, p)
}

// try judges one row of NULLs.
func (s session) try(ctx context.Context, p *program) error {
	blank := starrocks.SQL("(0, ?)", make([]*string, len(p.layout)))
	if err := s.judge(ctx, p, []raw{blank}, make([]Verdict, 1)); err != nil {
		return fmt.Errorf("try its expressions and contracts: %w", err)
	}
	return nil
}
