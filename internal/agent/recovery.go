package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
)

// recoverer reads from Kafka what the cycles leave missing.
type recoverer struct {
	*recovery.Recoverer
	pool      *kafka.Pool
	obstacles *Trouble
	cycles    []time.Time // when the last few began that left nothing to follow up
}

// A window waits for its logs through so many cycles, and no longer than so much.
const (
	patientCycles = 3
	maxPatience   = 30 * time.Second
)

func newRecoverer(p Parts) (Worker, error) {
	if !p.Config.Kafka.Recover {
		return nil, nil
	}
	pool := p.Config.OpenKafka()
	return &recoverer{Recoverer: recovery.New(p.RecoveryOptions(pool)), pool: pool, obstacles: newTrouble(p.Log, "kafka")}, nil
}

// RecoveryOptions sets recovery up as the config says.
func (p Parts) RecoveryOptions(pool *kafka.Pool) recovery.Options {
	budget := p.Config.Kafka.Budget
	return recovery.Options{
		Store: p.Store, Lease: p.Lease, Kafka: pool, Trials: trial.New(p.Store, p.Holder),
		Budget:        recovery.Budget{Letters: budget.Letters, ReadBytes: int64(budget.Read), TrialBytes: int64(budget.Trial)},
		MaxEntryBytes: int64(p.Config.Limits.EntrySize), Clauses: p.Config.Statements.Clauses,
		Between: p.Between, Progress: p.Progress, Log: p.Log,
	}
}

func (r *recoverer) Run(ctx context.Context, feed *Feed) error {
	defer r.pool.Close()
	return AfterEachCycle(r.Log, "recovery", func(ctx context.Context, report collector.Report) error {
		return r.work(ctx, report, r.patience(report))
	}).Run(ctx, feed)
}

func (r *recoverer) Once(ctx context.Context, report collector.Report) error {
	defer r.pool.Close()
	return r.work(ctx, report, 0)
}

// patience returns how long ago the collector had not yet had its cycles for a window.
func (r *recoverer) patience(report collector.Report) time.Duration {
	if !report.More {
		r.cycles = append(r.cycles, report.StartedAt)
		r.cycles = r.cycles[max(len(r.cycles)-patientCycles, 0):]
	}
	if len(r.cycles) < patientCycles {
		return maxPatience
	}
	return min(time.Since(r.cycles[0])+time.Second, maxPatience) // the store keeps whole seconds
}

func (r *recoverer) work(ctx context.Context, report collector.Report, patience time.Duration) error {
	if report.StoreErr != nil || errors.Is(report.PollErr, starrocks.ErrUnreachable) || errors.Is(report.PollErr, starrocks.ErrLogin) {
		return nil //nolint:nilerr // the collector has said so
	}
	scope := recovery.Scope{Jobs: report.Held, Patience: patience}
	for _, j := range report.Jobs {
		if _, held := slices.BinarySearch(report.Held, j.Job.ID); !held || j.Job.Source.Type != "KAFKA" {
			continue
		}
		if j.Job.Settings.Format == "json" {
			scope.JSON = append(scope.JSON, j.Job.ID)
		}
		if j.Status.Fault != "" {
			scope.Stalled = append(scope.Stalled, recovery.Stall{Job: j.Job, Partitions: slices.Sorted(maps.Keys(j.Status.Waiting))})
		}
	}
	result, err := r.Work(ctx, scope)
	if err == nil {
		r.obstacles.Set(result.Obstacle)
	}
	return err
}
