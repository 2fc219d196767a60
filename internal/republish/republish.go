// Package republish copies letters to Kafka, at least once, with the store as its outbox. Start with [New].
// [Format] turns a letter into a record for anyone.
package republish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options configure a [Publisher].
type Options struct {
	Store  *store.Store
	Kafka  *kafka.Pool
	Target Target
	Format Format
	Jobs   starrocks.JobFilter
	// Ready is an SQL condition on the view letters, as l. A letter waits in the backlog until it holds. The default
	// is true. It is one term of a WHERE clause, in which the alias r is taken.
	Ready starrocks.Raw
	// Collecting is the collector's lease. Adopting is the publisher's own, on jobs that StarRocks no longer lists.
	Collecting, Adopting *store.Lease
	RetryAfter           time.Duration // how long a breaker stays open
	Log                  zerolog.Logger
}

// Publisher sends the letters of the jobs that its agent holds. It is for one goroutine.
type Publisher struct {
	Options
	breakers breakers
	adopted  bool

	unsaved []receipt            // of letters that Kafka has, and the store has not been told of
	unseen  map[string]time.Time // when the receipts were saved that may not be visible yet

	quietCycles int
	quietSince  time.Time // zero unless the last look found no backlog
	restUntil   time.Time
	err         error // of the last pass
}

// New does not connect.
func New(opts Options) *Publisher {
	opts.Ready = cmp.Or(opts.Ready, "true")
	return &Publisher{Options: opts, breakers: breakers{opts.RetryAfter, map[string]*breaker{}}, unseen: map[string]time.Time{}}
}

// Looking for a backlog reads every letter's id, so without news it is done only after some cycles or some time. It
// must be done, since recovery, staging and unstick store letters that no report counts.
const (
	maxQuietCycles = 6
	maxQuietTime   = time.Minute
	restFactor     = 10 // times as long as a look took, which spares a cluster that finds it hard
)

// resendAfter is how long a saved receipt may stay invisible before it is taken to be lost.
const resendAfter = 10 * time.Minute

// Publish sends all that is ready after a cycle. A topic that fails spares the others, and is in the error. A call
// that is not due does nothing and repeats the last error; the first is always due.
func (p *Publisher) Publish(ctx context.Context, report collector.Report) error {
	if p.quietCycles++; report.Letters > 0 {
		p.quietSince = time.Time{}
	}
	quiet := p.quietCycles < maxQuietCycles && time.Since(p.quietSince) < maxQuietTime
	blind := report.StoreErr != nil || report.PollErr != nil && len(report.Held) == 0
	if !quiet && !blind && !time.Now().Before(p.restUntil) {
		p.quietCycles, p.quietSince = 0, time.Time{}
		p.err = p.publish(ctx, report)
	}
	return p.err
}

func (p *Publisher) publish(ctx context.Context, report collector.Report) error {
	pass := &pass{Publisher: p, report: report, live: map[int64]starrocks.Job{}, problems: map[string]error{}}
	for _, j := range report.Jobs {
		pass.live[j.Job.ID], pass.watched = j.Job, append(pass.watched, j.Job)
	}
	more, err := true, error(nil)
	for more && err == nil {
		more, err = pass.round(ctx)
	}
	// In a steady order, so that the same trouble reads the same.
	errs := []error{err}
	for _, text := range slices.Sorted(maps.Keys(pass.problems)) {
		errs = append(errs, pass.problems[text])
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("republish: %w", err)
	}
	return nil
}
