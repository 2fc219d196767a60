package agent

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/retention"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	sweepEvery = time.Hour
	// sweepAgainAfter follows a sweep that failed or left work.
	sweepAgainAfter = 5 * time.Minute
)

// sweeper runs retention when it is due.
type sweeper struct {
	Parts
	file string // holds next, so that `collect` does not sweep each time
	next time.Time
	err  error // of the last sweep
}

func newRetention(p Parts) (Worker, error) {
	s := &sweeper{Parts: p, file: filepath.Join(p.StateDir, "next-retention")}
	if text, err := os.ReadFile(s.file); err == nil {
		_ = s.next.UnmarshalText(text) // a damaged file means now
	}
	return AfterEachCycle(p.Log, "retention", s.work), nil
}

func (s *sweeper) work(ctx context.Context, r collector.Report) error {
	now := s.Store.Client().Now()
	early := now.Before(s.next) && s.next.Sub(now) <= sweepEvery // further off, the clock has been set back
	standby := len(r.Held) == 0 && len(r.Jobs) > 0
	blind := len(r.Held) == 0 && r.PollErr != nil
	if early || standby || blind || r.StoreErr != nil || errors.Is(r.PollErr, starrocks.ErrUnreachable) {
		return s.err
	}
	var result retention.Result
	result, s.err = s.sweep(ctx, r)
	if len(result.Removed) > 0 {
		line := s.Log.Info()
		for _, table := range slices.Sorted(maps.Keys(result.Removed)) {
			line.Int64(table, result.Removed[table])
		}
		line.Msg("retention removed rows")
	}
	if s.next = now.Add(sweepEvery); s.err != nil || result.More {
		s.next = now.Add(sweepAgainAfter)
	}
	if ctx.Err() == nil {
		_ = os.WriteFile(s.file, []byte(s.next.Format(time.RFC3339)), 0o600) // without it, the next start sweeps early
	}
	return s.err
}

func (s *sweeper) sweep(ctx context.Context, r collector.Report) (retention.Result, error) {
	leased, err := s.Store.LeaseHolders(ctx, store.CollectPurpose)
	if err != nil {
		return retention.Result{}, err
	}
	exists := map[int64]bool{}
	for _, j := range r.Jobs {
		exists[j.Job.ID] = true
	}
	for _, j := range r.Hidden {
		exists[j.ID] = true
	}
	keep := s.Config.Retention
	return retention.Sweep(ctx, s.Store, retention.Options{
		Policy: retention.Policy{Settled: keep.Settled.Std(), Open: keep.Open.Std(), History: s.Config.History(), Evidence: s.Config.Evidence()},
		Held:   func(id int64) bool { return s.Lease.Term(store.JobResource(id)) != 0 },
		Gone: func(j starrocks.JobRef) bool {
			return r.PollErr == nil && s.Config.Jobs.Filter().Match(j.Database, j.Name) && !exists[j.ID] && leased[store.JobResource(j.ID)] == ""
		},
	})
}
