package agent

import (
	"context"
	"errors"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/staging"
)

// promotion promotes staged rows on a schedule of its own.
type promotion struct{ Parts }

func newPromotion(p Parts) (Worker, error) {
	if len(p.Config.Staging.Jobs) == 0 {
		return nil, nil
	}
	return promotion{p}, nil
}

func (p promotion) open(ctx context.Context) (promoter *staging.Promoter, release func()) {
	promoter = staging.NewPromoter(staging.Options{Store: p.Store, Staging: p.Config.Staging, Holder: p.Holder, LeaseTTL: p.Config.Collect.Lease.Std()})
	return promoter, func() {
		if err := promoter.Close(ctx); err != nil {
			p.Log.Warn().Err(err).Msg("another promoter must wait for the lease to expire")
		}
	}
}

func (p promotion) Run(ctx context.Context, feed *Feed) error {
	for range feed.Reports(ctx) { // the first cycle creates the store
		break
	}
	promoter, release := p.open(ctx)
	defer release()
	trouble := newTrouble(p.Log, "promote")
	for ctx.Err() == nil {
		if err := p.promote(ctx, promoter); ctx.Err() == nil {
			trouble.Set(err)
		}
		select {
		case <-time.After(time.Until(p.Config.Staging.Schedule.Next(time.Now()))):
		case <-ctx.Done():
		}
	}
	return nil
}

func (p promotion) Once(ctx context.Context, report collector.Report) error {
	if report.StoreErr != nil {
		return nil // the agent reports it
	}
	promoter, release := p.open(ctx)
	defer release()
	return p.promote(ctx, promoter)
}

func (p promotion) promote(ctx context.Context, promoter *staging.Promoter) error {
	results, err := promoter.Promote(ctx)
	for _, r := range results {
		if r.Batches > 0 {
			p.Log.Info().Str("job", r.Database+"."+r.Job).Int("batches", r.Batches).
				Int64("promoted", r.Promoted).Int64("withheld", r.Withheld).Int64("filtered", r.Filtered).Msg("promoted staged rows")
		}
		err = errors.Join(err, r.Err)
	}
	return err
}
