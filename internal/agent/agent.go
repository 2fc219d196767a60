// Package agent runs the collector on a schedule, with workers beside it. Start with [Open].
package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/robfig/cron/v3"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/alert"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	// Together these fit in the 30 seconds that Kubernetes allows between SIGTERM and SIGKILL.
	drainTimeout   = 20 * time.Second
	releaseTimeout = 5 * time.Second

	// maxFollowUps bounds the cycles that run back to back to work off a backlog.
	maxFollowUps = 100
)

// cycler is the part of the collector that the agent drives.
type cycler interface {
	Cycle(ctx context.Context) collector.Report
	Close(ctx context.Context) error
}

// Agent is a collector and its workers. Call either Run or Collect, once; each releases all that the agent holds.
type Agent struct {
	collector cycler
	keepLease func(context.Context) (stop func())
	schedule  cron.Schedule
	workers   []Worker
	log       zerolog.Logger
}

// Open locks the state directory and sets up the workers. It does not connect.
// progress, if not nil, is told how far recovery has come.
func Open(cfg *config.Config, st *store.Store, log zerolog.Logger, progress func(done, total int64)) (*Agent, error) {
	return open(cfg, st, log, progress, builders())
}

func open(cfg *config.Config, st *store.Store, log zerolog.Logger, progress func(done, total int64), workers []func(Parts) (Worker, error)) (*Agent, error) {
	stateDir, err := cfg.StateDirectory()
	if err != nil {
		return nil, err
	}
	c, err := collector.Open(collector.Options{
		Store: st, StateDir: stateDir, Jobs: cfg.Jobs.Filter(), OtherLoads: cfg.Collect.OtherLoads,
		LogRetention: cfg.Collect.LogRetention.Std(), History: cfg.History(), LeaseTTL: cfg.Collect.Lease.Std(),
		Concurrency: cfg.Collect.Concurrency, MaxEntryBytes: int64(cfg.Limits.EntrySize), MaxSpoolBytes: int64(cfg.Limits.SpoolSize),
		Duties: []string{alert.Duty(cfg)}, Logger: log,
	})
	if err != nil {
		return nil, err
	}
	a := &Agent{collector: c, keepLease: c.Lease().Keep, schedule: cfg.Schedule, log: log}
	registry := prometheus.NewRegistry()
	host, _ := os.Hostname() // it only tells holders apart
	parts := Parts{
		Config: cfg, Store: st, Lease: c.Lease(), StateDir: stateDir, Holder: host + ":" + stateDir, Log: log,
		Metrics: registry, Between: c.Between, Progress: progress,
	}
	for _, build := range workers {
		worker, err := build(parts)
		if err != nil {
			a.release(context.Background())
			return nil, err
		}
		if worker != nil {
			a.workers = append(a.workers, worker)
		}
	}
	log.Debug().Str("state_dir", stateDir).Msg("state directory locked")
	return a, nil
}

// Run collects at once and then on schedule, until ctx ends. It rides out outages. Its error is a worker's, or one
// that waiting cannot cure and that the first answer of the cluster shows.
func (a *Agent) Run(ctx context.Context) error {
	work, finish := a.begin(ctx)
	defer finish()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	feed, errs := newFeed(), make([]error, len(a.workers)+1)
	var workers sync.WaitGroup
	for i, worker := range a.workers {
		workers.Go(func() {
			if errs[i+1] = worker.Run(ctx, feed); errs[i+1] != nil {
				stop()
			}
		})
	}
	errs[0] = a.loop(ctx, work, feed)
	stop()
	workers.Wait()
	return errors.Join(errs...)
}

func (a *Agent) loop(ctx, work context.Context, feed *Feed) error {
	due := make(chan struct{})
	clock := cron.New(cron.WithLogger(cron.DiscardLogger))
	clock.Schedule(a.schedule, cron.FuncJob(func() {
		select {
		case due <- struct{}{}:
		default: // a cycle is running, and a slow cluster is not helped by another straight after it
		}
	}))
	clock.Start()
	defer func() { <-clock.Stop().Done() }()

	polling, storing := newTrouble(a.log, "poll"), newTrouble(a.log, "store")
	for answered, followUps := false, 0; ctx.Err() == nil; {
		report := a.collector.Cycle(work)
		err := report.Err()
		if !answered && (errors.Is(err, starrocks.ErrLogin) || errors.Is(err, store.ErrIncompatible)) {
			return err
		}
		answered = answered || !errors.Is(err, starrocks.ErrUnreachable)
		if work.Err() == nil {
			polling.Set(report.PollErr)
			storing.Set(report.StoreErr)
			feed.publish(report)
		}
		if followUps++; report.More && report.StoreErr == nil && followUps <= maxFollowUps {
			continue
		}
		followUps = 0
		select {
		case <-due:
		case <-ctx.Done():
		}
	}
	return nil
}

// Collect runs one cycle, those that its backlog calls for, and each worker once. The report is that of the last
// cycle, with the letters of all.
func (a *Agent) Collect(ctx context.Context) (collector.Report, error) {
	work, finish := a.begin(ctx)
	defer finish()
	report := a.collector.Cycle(work)
	for i := 0; i < maxFollowUps && report.More && report.StoreErr == nil && ctx.Err() == nil; i++ {
		letters := report.Letters
		report = a.collector.Cycle(work)
		report.Letters += letters
	}
	errs := []error{report.Err()}
	for _, worker := range a.workers {
		if ctx.Err() == nil {
			errs = append(errs, worker.Once(ctx, report))
		}
	}
	return report, errors.Join(append(errs, ctx.Err())...)
}

// begin keeps the lease, and returns a context for cycles that outlasts ctx by drainTimeout.
func (a *Agent) begin(ctx context.Context) (work context.Context, finish func()) {
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	stopKeeping := a.keepLease(work)
	var drain sync.WaitGroup
	drain.Go(func() {
		select {
		case <-work.Done():
			return
		case <-ctx.Done():
		}
		select {
		case <-work.Done():
		case <-time.After(drainTimeout):
			a.log.Warn().Msg(fmt.Sprintf("the cycle did not finish within %v; the next start continues from the spool", drainTimeout))
			abandon()
		}
	})
	return work, func() {
		abandon()
		stopKeeping()
		drain.Wait()
		a.release(ctx)
	}
}

// release only logs a failure: the lease then ends by itself, and nothing is lost.
func (a *Agent) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	if err := a.collector.Close(ctx); err != nil {
		a.log.Warn().Err(err).Msg("a standby agent must wait for the lease to expire")
	}
}
