package republish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// pass is one call of Publish.
type pass struct {
	*Publisher
	report   collector.Report
	watched  []starrocks.Job
	live     map[int64]starrocks.Job
	problems map[string]error           // by their text
	routes   map[int64]starrocks.Source // of the jobs that are being sent
	failed   []int64                    // jobs that wait for the next pass
}

func (p *pass) note(err error) {
	const enough = 10
	if len(p.problems) < enough {
		p.problems[err.Error()] = err
	}
}

func (p *pass) giveUp(jobID int64, err error) {
	p.note(err)
	p.failed = append(p.failed, jobID)
	delete(p.routes, jobID)
}

// round sends up to roundLetters, and reports whether another would get further. Its error is the store's.
func (p *pass) round(ctx context.Context) (more bool, err error) {
	if err := p.saveReceipts(ctx); err != nil {
		return false, err
	}
	if err := p.plan(ctx); err != nil || len(p.routes) == 0 {
		return false, err
	}
	queue, err := p.readOwed(ctx, slices.Sorted(maps.Keys(p.routes)))
	if err != nil {
		return false, fmt.Errorf("list the letters to send: %w", err)
	}
	full, unseen := len(queue) == roundLetters || len(p.routes) == roundJobs, map[string]time.Time{}
	queue = slices.DeleteFunc(queue, func(o owed) bool {
		savedAt, ok := p.unseen[o.ID]
		if ok = ok && p.Store.Client().Now().Sub(savedAt) < resendAfter; ok {
			unseen[o.ID] = savedAt
		}
		return ok
	})
	p.unseen = unseen
	before := len(p.unseen) + len(p.failed)
	for len(queue) > 0 {
		rows, n, err := p.readPage(ctx, queue)
		if err != nil {
			return false, fmt.Errorf("read the letters to send: %w", err)
		}
		if err := errors.Join(p.sendPage(ctx, rows), p.saveReceipts(ctx)); err != nil {
			return false, err
		}
		queue = slices.DeleteFunc(queue[n:], func(o owed) bool { _, ok := p.routes[o.JobID]; return !ok })
	}
	return full && len(p.unseen)+len(p.failed) > before, nil
}

const shutdownGrace = 5 * time.Second

// saveReceipts follows the acknowledgement: a crash between the two repeats letters, and the other order would lose them.
func (p *Publisher) saveReceipts(ctx context.Context) error {
	if len(p.unsaved) == 0 {
		return nil
	}
	// Finishing this on the way out spares consumers a page of repeats.
	saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })()
	if err := store.Save(saving, p.Store, table, p.unsaved); err != nil {
		return fmt.Errorf("record what was sent: %w", err)
	}
	for _, r := range p.unsaved {
		p.unseen[r.ID] = p.Store.Client().Now()
	}
	p.unsaved = nil
	return nil
}

func (p *Publisher) holds(jobID int64) bool {
	return p.Collecting.Term(store.JobResource(jobID)) != 0 || p.Adopting.Term(store.JobResource(jobID)) != 0
}

// plan finds the jobs that have a backlog, are this agent's, and have a topic that is not resting.
func (p *pass) plan(ctx context.Context) error {
	began := time.Now()
	backlogs, err := Backlogs(ctx, p.Store, p.Target, p.Jobs)
	p.restUntil = began.Add(min(restFactor*time.Since(began), maxQuietTime))
	if err != nil {
		return err
	}
	if err := p.adopt(ctx, backlogs); err != nil {
		p.note(err)
	}
	backlogs = slices.DeleteFunc(backlogs, func(b Backlog) bool { return !p.holds(b.JobID) })
	if len(backlogs) == 0 {
		p.quietSince = time.Now()
		clear(p.unseen)
	}
	p.routes = map[int64]starrocks.Source{}
	for _, b := range backlogs {
		if len(p.routes) == roundJobs || slices.Contains(p.failed, b.JobID) {
			continue
		}
		if p.routes[b.JobID], err = p.route(ctx, b); err != nil {
			p.giveUp(b.JobID, err)
		}
	}
	return nil
}

// adopt leases the jobs that have left a backlog behind and that nobody collects any more.
func (p *pass) adopt(ctx context.Context, backlogs []Backlog) error {
	var orphans []string
	for _, b := range backlogs {
		_, listed := p.live[b.JobID]
		_, taken := p.Collecting.Rival(store.JobResource(b.JobID))
		if !listed && !taken && p.Collecting.Term(store.JobResource(b.JobID)) == 0 && p.report.PollErr == nil {
			orphans = append(orphans, store.JobResource(b.JobID))
		}
	}
	if len(orphans) == 0 && !p.adopted {
		return nil
	}
	p.adopted = len(orphans) > 0
	return p.Adopting.Claim(ctx, orphans)
}

func (p *pass) route(ctx context.Context, b Backlog) (starrocks.Source, error) {
	job, listed := p.live[b.JobID]
	if !listed {
		job = starrocks.Job{Database: b.Database, Name: b.Job, Table: b.Table}
		last, err := p.Store.Checkpoints(ctx, []int64{b.JobID})
		if err == nil && len(last) > 0 && last[0].SettingsID != "" {
			var definition store.JobDefinition
			definition, err = store.ReadDefinition[store.JobDefinition](ctx, p.Store, last[0].SettingsID)
			job.Source = definition.Source
		}
		if err != nil {
			return starrocks.Source{}, err
		}
	}
	to, ok := p.Target.For(job)
	if !ok {
		return to, fmt.Errorf("the topic and brokers of job %s are not known: set republish.brokers, and a republish.topic without {topic}", job.FullName())
	}
	return to, p.breakers.open(to)
}
