package agent

import (
	"context"
	"os"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/republish"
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
	host, _ := os.Hostname() // it only tells holders apart
	pool := p.Config.OpenKafka()
	adopting := p.Store.Lease(store.LeaseOptions{Holder: host + ":" + p.StateDir, Purpose: "republish", TTL: p.Config.Collect.Lease.Std()})
	publisher := republish.New(republish.Options{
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
