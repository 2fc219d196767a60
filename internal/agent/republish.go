package agent

import (
	"context"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/internal/republish"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// republisher closes what its publisher has opened.
type republisher struct {
	Worker
	close func(context.Context)
}

func newRepublisher(p Parts) (Worker, error) {
	cfg := p.Config.Republish
	if !cfg.Enabled() {
		return nil, nil
	}
	pool := p.Config.OpenKafka()
	adopting := p.Store.Lease(store.LeaseOptions{Holder: p.Holder, Purpose: "republish", TTL: p.Config.Collect.Lease.Std()})
	var ready starrocks.Raw
	if p.Config.Kafka.Recover {
		ready = recovery.HadChance(p.Store, len(cfg.Brokers) == 0)
	}
	publisher := republish.New(republish.Options{
		Ready: ready,
		Store: p.Store, Kafka: pool, Target: cfg.Target(), Format: cfg.Format(), Jobs: p.Config.Jobs.Filter(),
		Collecting: p.Lease, Adopting: adopting, RetryAfter: cfg.RetryAfter.Std(), Log: p.Log,
	})
	return republisher{AfterEachCycle(p.Log, "republish", publisher.Publish), func(ctx context.Context) {
		pool.Close()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		_ = adopting.Release(ctx) // or it ends by itself
	}}, nil
}

func (r republisher) Run(ctx context.Context, feed *Feed) error {
	defer r.close(ctx)
	return r.Worker.Run(ctx, feed)
}

func (r republisher) Once(ctx context.Context, report collector.Report) error {
	defer r.close(ctx)
	return r.Worker.Once(ctx, report)
}
