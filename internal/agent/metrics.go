package agent

import (
	"context"
	"sync"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/metrics"
)

type metricsServer struct{ exporter *metrics.Exporter }

func newMetrics(p Parts) (Worker, error) {
	if p.Config.Metrics.Listen == "" {
		return nil, nil
	}
	return metricsServer{metrics.New(metrics.Options{Config: p.Config, Store: p.Store, Registry: p.Metrics, Log: p.Log})}, nil
}

func (m metricsServer) Run(ctx context.Context, feed *Feed) error {
	var observer sync.WaitGroup
	defer observer.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	observer.Go(func() {
		for report := range feed.Reports(ctx) {
			m.exporter.Observe(report)
		}
	})
	return m.exporter.Serve(ctx)
}

// Once serves nothing: no scrape could find a process that exits after one cycle.
func (metricsServer) Once(context.Context, collector.Report) error { return nil }
