// Package recovery reads from Kafka the rows that StarRocks rejected and did not log. Start with [New] and
// [Recoverer.Work].
//
// A window goes through four steps, and is done again from the first if the agent stops before the last:
//
//  1. Decide: read its offsets, check the bytes, and find exactly as many rejected rows as StarRocks counted.
//  2. Seal: record that its letters come from Kafka, after which the collector makes none of a late log.
//  3. Write: give each logged letter its row, and each remaining row a new letter.
//  4. Mark it done.
package recovery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options configure a Recoverer. Those after Budget are optional.
type Options struct {
	Store  *store.Store
	Lease  *store.Lease // for [store.CollectPurpose]
	Kafka  *kafka.Pool
	Trials *trial.Runner
	Budget Budget

	MaxEntryBytes int64 // the largest payload to store; 0 for no limit
	// Clauses returns a job's COLUMNS and WHERE as its owner typed them.
	Clauses func(database, job string) clauses.Override
	// Between is that of the collector which shares Lease, if there is one.
	Between func(change func() error, jobIDs ...int64) error
	// Progress is told how many bytes of the windows in hand are dealt with.
	Progress func(done, total int64)
	Log      zerolog.Logger
}

// Recoverer recovers the windows of the jobs under a lease. It is for one goroutine.
type Recoverer struct {
	Options
	client *starrocks.Client

	jobs        map[int64]*job
	outages     map[string]*outage
	definitions map[string]store.JobDefinition
	tables      map[string]starrocks.Table
	registries  map[string]*judge.Registry
	strays      backoff
	scratch     backoff
}

// New does not connect.
func New(opts Options) *Recoverer {
	if opts.Between == nil {
		opts.Between = func(change func() error, _ ...int64) error { return change() }
	}
	if opts.Clauses == nil {
		opts.Clauses = func(string, string) clauses.Override { return clauses.Override{} }
	}
	if opts.Progress == nil {
		opts.Progress = func(int64, int64) {}
	}
	return &Recoverer{
		Options: opts, client: opts.Store.Client(), jobs: map[int64]*job{}, outages: map[string]*outage{},
		definitions: map[string]store.JobDefinition{}, tables: map[string]starrocks.Table{}, registries: map[string]*judge.Registry{},
	}
}

// Scope is what to work on.
type Scope struct {
	Jobs []int64
	// JSON lists those of Jobs that can drop a message without a count.
	JSON []int64
	// Stalled lists those of Jobs that a message holds up.
	Stalled []Stall
	// Patience leaves a younger window alone while its logs may still come, since they give StarRocks' own words.
	Patience time.Duration
}

// Result is what one call of [Recoverer.Work] did.
type Result struct {
	Windows int   // recovered
	Letters int64 // new
	// Obstacle is what keeps some windows waiting, such as a broker that is down. Their gaps say so too.
	Obstacle error
}

var errLeaseLost = errors.New("the lease on a job ran out during its recovery: nothing is lost, and its holder starts again")

// Work recovers every window that is due. Its error is the store's, or the context's.
func (r *Recoverer) Work(ctx context.Context, scope Scope) (Result, error) {
	r.track(scope.Jobs)
	if len(scope.Jobs) == 0 {
		return Result{}, nil
	}
	r.sweepScratch(ctx)
	var result Result
	if err := r.findBlockers(ctx, scope.Stalled); err != nil {
		return result, err
	}
	for more := true; more; {
		windows, full, err := r.due(ctx, scope)
		if err != nil {
			return result, err
		}
		settled, err := r.round(ctx, windows, &result)
		if err != nil {
			return result, err
		}
		more = full && settled > 0
	}
	result.Obstacle = r.obstacles()
	return result, r.sweepStrays(ctx, scope.Jobs)
}

// round works through windows in order, and returns how many it has moved on.
func (r *Recoverer) round(ctx context.Context, windows []*window, result *Result) (settled int, err error) {
	var done, total int64
	for _, w := range windows {
		total += w.ReceivedBytes
	}
	for len(windows) > 0 {
		b := r.newBatch(windows, func(bytes int64) { r.Progress(done+bytes, total) })
		windows = windows[len(b.windows):]
		if err := b.run(ctx); err != nil {
			return settled, err
		}
		for _, w := range b.windows {
			done += w.ReceivedBytes
			if w.record.State != w.State {
				settled++
			}
			if w.record.State == deadletter.RecoveryDone {
				result.Windows++
				result.Letters += w.record.NewLetters
				r.strays = backoff{}
			}
		}
		r.Progress(done, total)
	}
	return settled, nil
}

// track keeps what is remembered of jobs to those in hand, and notes the term under which each is held.
func (r *Recoverer) track(ids []int64) {
	known := r.jobs
	r.jobs = make(map[int64]*job, len(ids))
	for _, id := range ids {
		term := r.Lease.Term(store.JobResource(id))
		if r.jobs[id] = known[id]; known[id] == nil || known[id].term != term {
			r.jobs[id], r.strays = &job{id: id, term: term, failing: map[int64]*outage{}}, backoff{}
		}
	}
}

// holds fails if another agent may by now be writing for a job.
func (r *Recoverer) holds(j *job) error {
	if j.term == 0 || r.Lease.Term(store.JobResource(j.id)) != j.term {
		return errLeaseLost
	}
	return nil
}

func (r *Recoverer) obstacles() error {
	var errs []error
	for _, j := range r.jobs {
		if o := r.outages[j.outage]; o != nil && !slices.Contains(errs, o.err) {
			errs = append(errs, o.err)
		}
		if len(j.failing) > 0 {
			errs = append(errs, j.failing[slices.Min(slices.Collect(maps.Keys(j.failing)))].err)
		}
	}
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}

// sweepScratch drops the tables of trials that a crash cut short.
func (r *Recoverer) sweepScratch(ctx context.Context) {
	if !r.scratch.due() {
		return
	}
	r.scratch.rest(10*time.Second, time.Hour)
	dropped, err := r.Trials.Sweep(ctx)
	if err != nil && !errors.Is(err, starrocks.ErrDenied) {
		r.scratch = backoff{}
		r.Log.Debug().Err(err).Msg("cannot look for scratch tables")
	}
	if len(dropped) > 0 {
		r.Log.Info().Msgf("dropped %d scratch tables that a crash had left", len(dropped))
	}
}
