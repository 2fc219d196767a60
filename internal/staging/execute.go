package staging

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// Execute runs the plan's setup. If it is interrupted, a new plan for the same job takes up where it stopped.
func (p *Plan) Execute(ctx context.Context) error {
	name := p.Entry.Job
	if _, err := p.client.Exec(ctx, string(p.createTable)); err != nil {
		return fmt.Errorf("create table %s: %w", name, err)
	}
	l, err := session{job: p.Entry, client: p.client}.readLayout(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(l.names(), p.layout.names()) {
		return fmt.Errorf("table %s exists with other columns than this plan's: promote its rows and drop it, or give another --name", name)
	}
	staged, err := liveJob(ctx, p.client, name)
	switch {
	case err != nil:
		return err
	case staged != nil && (staged.Table != name.Name || staged.Source.Topic != p.job.source.Topic):
		return fmt.Errorf("job %s exists, and does not load topic %s into its staging table: give another --name", name, p.job.source.Topic)
	case staged != nil && p.old == nil:
		return nil
	case staged != nil && (p.old.State != starrocks.Paused || p.old.PausedAt.After(staged.CreatedAt)):
		return fmt.Errorf("job %s has run beside %s, so both have read some messages: stop one of them by hand", p.old.FullName(), name)
	case p.old == nil:
		return p.create(ctx, position{})
	}
	// Each statement has its own deadline, and stopping between two would leave nothing loading.
	ctx = context.WithoutCancel(ctx)
	if staged == nil {
		if err := p.takeOver(ctx); err != nil {
			return err
		}
	}
	return p.stopOld(ctx)
}

func (p *Plan) create(ctx context.Context, from position) error {
	_, err := p.client.Exec(ctx, string(p.job.statement(from, true)))
	if err != nil && !errors.Is(err, starrocks.ErrUnreachable) {
		err = errors.New(p.job.scrub(err.Error()))
	}
	if err != nil {
		return fmt.Errorf("create job %s: %w", p.Entry.Job, err)
	}
	return nil
}

// takeOver reads the offsets after the pause, from when on StarRocks commits no task of the job.
func (p *Plan) takeOver(ctx context.Context) error {
	running := p.old.State != starrocks.Paused
	if running {
		if _, err := p.client.Exec(ctx, string(p.control("PAUSE"))); err != nil {
			return fmt.Errorf("pause job %s: %w", p.old.FullName(), err)
		}
	}
	err := p.createAtPause(ctx)
	if err == nil || !running {
		return err
	}
	// An answer that was lost is no refusal, and both jobs must never run.
	if staged, unknown := liveJob(ctx, p.client, p.Entry.Job); staged != nil {
		return nil
	} else if unknown != nil || errors.Is(err, starrocks.ErrUnreachable) {
		return fmt.Errorf("%w; job %s is paused: run this command again", err, p.old.FullName())
	}
	if _, failed := p.client.Exec(ctx, string(p.control("RESUME"))); failed != nil {
		return fmt.Errorf("%w; job %s is paused, and resuming it gave: %w", err, p.old.FullName(), failed)
	}
	return fmt.Errorf("%w; job %s has been resumed", err, p.old.FullName())
}

func (p *Plan) createAtPause(ctx context.Context) error {
	paused, err := liveJob(ctx, p.client, config.QualifiedName{Database: p.old.Database, Name: p.old.Name})
	if err != nil {
		return err
	}
	if paused == nil || paused.ID != p.old.ID || paused.State != starrocks.Paused {
		return fmt.Errorf("someone else has resumed or replaced job %s", p.old.FullName())
	}
	detail, err := readDetail(ctx, p.client, *paused)
	if err != nil {
		return err
	}
	from, err := positionOf(*paused, detail)
	if err != nil {
		return err
	}
	p.old = paused
	return p.create(ctx, from)
}

func (p *Plan) stopOld(ctx context.Context) error {
	if _, err := p.client.Exec(ctx, string(p.control("STOP"))); err != nil {
		return fmt.Errorf("%s has taken over, but job %s must still be stopped, and never resumed: %w", p.Entry.Job, p.old.FullName(), err)
	}
	jobs, err := p.client.Jobs(ctx, p.old.Database)
	if stopped, ok := find(jobs, func(j starrocks.Job) bool { return j.ID == p.old.ID }); ok && !maps.Equal(stopped.Offsets, p.old.Offsets) {
		return fmt.Errorf("%s has taken over at the offsets %v, but someone resumed job %s, which read on to %v: those messages will be loaded twice",
			p.Entry.Job, p.old.Offsets, p.old.FullName(), stopped.Offsets)
	}
	return err
}
