package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/alert"
)

// alerts evaluates the rules after cycles. Each receiver has a goroutine, so one that is down holds up nothing.
type alerts struct {
	watcher *alert.Watcher
	tick    time.Duration
	log     zerolog.Logger
}

func newAlerts(p Parts) (Worker, error) {
	w, err := alert.NewWatcher(alert.WatcherOptions{Config: p.Config, Store: p.Store, Lease: p.Lease, StateDir: p.StateDir, Log: p.Log})
	if err != nil {
		return nil, err
	}
	for _, c := range w.Couriers() {
		for outcome, count := range map[string]func() int64{"sent": c.Sent, "failed": c.Failed} {
			p.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
				Name: "srdlq_notifications_total", Help: "Messages to each receiver. One that failed is tried again.",
				ConstLabels: prometheus.Labels{"receiver": c.Name(), "outcome": outcome},
			}, func() float64 { return float64(count()) }))
		}
	}
	return alerts{w, min(max(p.Config.Alerts.Interval.Std(), 20*time.Millisecond), time.Second), p.Log}, nil
}

func (a alerts) Run(ctx context.Context, feed *Feed) error {
	var couriers sync.WaitGroup
	startCouriers := sync.OnceFunc(func() {
		for _, c := range a.watcher.Couriers() {
			couriers.Go(func() { a.deliver(ctx, c) })
		}
	})
	err := AfterEachCycle(a.log, "alerts", func(ctx context.Context, report collector.Report) error {
		defer startCouriers()
		return a.watcher.Observe(ctx, report)
	}).Run(ctx, feed)
	couriers.Wait()
	// So that a standby, or a start with another state directory, repeats none of the last messages.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := a.watcher.Save(ctx); err != nil {
		a.log.Warn().Err(err).Msg("the latest changes to alerts are only in the state directory")
	}
	return err
}

func (a alerts) deliver(ctx context.Context, c *alert.Courier) {
	trouble, ticker := newTrouble(a.log, "receiver "+c.Name()), time.NewTicker(a.tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := c.Deliver(ctx); ctx.Err() == nil {
				trouble.Set(err)
			}
		}
	}
}

func (a alerts) Once(ctx context.Context, report collector.Report) error {
	observed := a.watcher.Observe(ctx, report)
	errs := make([]error, len(a.watcher.Couriers()))
	var couriers sync.WaitGroup
	for i, c := range a.watcher.Couriers() {
		couriers.Go(func() { errs[i] = c.Flush(ctx) })
	}
	couriers.Wait()
	if observed == nil && report.StoreErr == nil {
		observed = a.watcher.Save(ctx)
	}
	return errors.Join(append(errs, observed)...)
}

func newHeartbeat(p Parts) (Worker, error) {
	h := alert.NewHeartbeat(p.Config.Alerts.Heartbeat)
	if h == nil {
		return nil, nil
	}
	return AfterEachCycle(p.Log, "heartbeat", h.Beat), nil
}
