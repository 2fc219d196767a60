package agent

import (
	"context"
	"iter"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
)

// builders lists the workers, each of which has a file here. A builder returns nil if its worker is turned off.
// Collect runs them in this order.
func builders() []func(Parts) (Worker, error) {
	return []func(Parts) (Worker, error){
		newEraser,
		newRecoverer,
		newRepairer,
		newRepublisher,
		newPromotion,
		newRetention,
		newAlerts,
		newHeartbeat,
		newMetrics,
		newWeb,
	}
}

// Parts is what a worker is built from.
type Parts struct {
	Config   *config.Config
	Store    *store.Store
	Lease    *store.Lease // the collector's
	StateDir string       // locked by the agent
	Holder   string       // names this process, and no other that runs at the same time
	Log      zerolog.Logger

	// Between is [collector.Collector.Between].
	Between func(change func() error, jobIDs ...int64) error
	// Progress, if set, is told how far recovery has come.
	Progress func(done, total int64)
	Metrics  *prometheus.Registry // for what a worker counts itself; figures in the store are sources of package metrics
}

// Worker is work that goes on beside collection and never delays it. Most are made by [AfterEachCycle].
type Worker interface {
	// Run works until ctx ends, and then returns nil. An error, such as a port in use, stops the agent.
	Run(ctx context.Context, feed *Feed) error
	// Once does the work that is due and returns, for `srdlq collect`.
	Once(ctx context.Context, report collector.Report) error
}

// AfterEachCycle returns a worker that calls work with each report, or with the latest if it falls behind.
// In a running agent its errors are logged as by [Trouble], and the next cycle is the retry.
func AfterEachCycle(log zerolog.Logger, name string, work func(context.Context, collector.Report) error) Worker {
	return follower{newTrouble(log, name), work}
}

type follower struct {
	trouble *Trouble
	work    func(context.Context, collector.Report) error
}

func (f follower) Run(ctx context.Context, feed *Feed) error {
	for report := range feed.Reports(ctx) {
		if err := f.work(ctx, report); ctx.Err() == nil {
			f.trouble.Set(err)
		}
	}
	return nil
}

func (f follower) Once(ctx context.Context, report collector.Report) error {
	return f.work(ctx, report)
}

// Feed carries the collector's reports to the workers, which share them and must not change them.
type Feed struct {
	mu     sync.Mutex
	latest *collector.Report
	next   chan struct{} // closed by the next report
}

func newFeed() *Feed { return &Feed{next: make(chan struct{})} }

func (f *Feed) publish(report collector.Report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.next)
	f.latest, f.next = &report, make(chan struct{})
}

func (f *Feed) state() (latest *collector.Report, next <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest, f.next
}

// Reports yields the latest report, and again after each cycle, until ctx ends. A slow reader skips to the newest.
func (f *Feed) Reports(ctx context.Context) iter.Seq[collector.Report] {
	return func(yield func(collector.Report) bool) {
		for ctx.Err() == nil {
			latest, next := f.state()
			if latest != nil && !yield(*latest) {
				return
			}
			select {
			case <-next:
			case <-ctx.Done():
			}
		}
	}
}
