// Package staging is the mode in which a job loads text into a staging table, and srdlq moves the valid rows to the
// target and the others to dead_letters, all inside StarRocks. Start with [NewPlan] and [NewPromoter]; [Check], [Hold]
// and [Load] serve a replay.
//
// A batch is claimed with its verdicts, loaded, made letters, and deleted. Each of these is one statement that either
// has a label or can be repeated, and a row of staging_steps says which is due. The lease only saves work.
package staging

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
)

// ErrWaiting means that StarRocks has yet to finish or show a write. The next promotion goes on from there.
var ErrWaiting = errors.New("promotion must wait")

func waiting(reason string) error { return fmt.Errorf("%w: %s", ErrWaiting, reason) }

// Options configure a [Promoter].
type Options struct {
	Store   *store.Store
	Staging config.Staging
	// Holder and LeaseTTL are as for [store.LeaseOptions].
	Holder   string
	LeaseTTL time.Duration
}

// Promoter promotes staged rows. It is for one goroutine, and must be closed.
type Promoter struct {
	store    *store.Store
	lease    *store.Lease
	stages   []*stage
	patience time.Duration
	stop     func()
}

// NewPromoter does not connect.
func NewPromoter(opts Options) *Promoter {
	p := &Promoter{
		store: opts.Store, patience: min(5*time.Second, opts.Staging.Timeout.Std()),
		lease: opts.Store.Lease(store.LeaseOptions{Holder: opts.Holder, Purpose: "promote", TTL: opts.LeaseTTL}),
	}
	for _, job := range opts.Staging.Jobs {
		p.stages = append(p.stages, &stage{session: newSession(opts.Store.Client(), opts.Staging, job), store: opts.Store, batchRows: opts.Staging.BatchRows})
	}
	p.stop = p.lease.Keep(context.Background())
	return p
}

// Close releases the lease, even if ctx has ended.
func (p *Promoter) Close(ctx context.Context) error {
	p.stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	return p.lease.Release(ctx)
}

// Result is what one promotion did for a job.
type Result struct {
	Database string `json:"db_name"`
	Job      string `json:"job_name"`
	Batches  int    `json:"batches"`
	Counts
	// HeldBy names the other process that promotes the job, if there is one.
	HeldBy string `json:"held_by,omitempty"`
	// Err is why promotion stopped early, such as [ErrWaiting] or a [*StuckError]. It holds no row data.
	Err error `json:"-"`
}

// Promote works off each job's backlog, taking their batches in turn. A job's own failure is in its result.
func (p *Promoter) Promote(ctx context.Context) ([]Result, error) {
	results, names := make([]Result, len(p.stages)), make([]string, len(p.stages))
	var busy []int
	for i, s := range p.stages {
		results[i], names[i] = Result{Database: s.job.Job.Database, Job: s.job.Job.Name}, s.job.Job.String()
		s.last, s.cleared = "", ""
		busy = append(busy, i)
	}
	if err := p.store.Client().SyncClock(ctx); err != nil {
		return nil, err
	}
	if err := p.lease.Claim(ctx, names); err != nil {
		return nil, err
	}
	for len(busy) > 0 {
		busy = slices.DeleteFunc(busy, func(i int) bool { return !p.promoteBatch(ctx, p.stages[i], &results[i]) })
	}
	return results, ctx.Err()
}

// promoteBatch reports whether it finished a batch.
func (p *Promoter) promoteBatch(ctx context.Context, s *stage, r *Result) bool {
	name := s.job.Job.String()
	for waited, pause := time.Duration(0), 10*time.Millisecond; ; {
		if p.lease.Term(name) == 0 {
			if r.HeldBy, _ = p.lease.Rival(name); r.HeldBy == "" {
				r.Err = fmt.Errorf("promote %s: %w", name, waiting("the lease is not held"))
			}
			return false
		}
		finished, err := s.advance(ctx)
		switch {
		case finished != nil:
			r.Batches, r.Counts = r.Batches+1, r.plus(*finished)
			return true
		case err == nil:
			waited, pause = 0, 10*time.Millisecond
		case errors.Is(err, errIdle):
			return false
		case errors.Is(err, ErrWaiting) && waited < p.patience: // a follower FE shows a write a moment late
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			waited, pause = waited+pause, 2*pause
		default:
			r.Err = fmt.Errorf("promote %s: %w", name, err)
			return false
		}
	}
}
