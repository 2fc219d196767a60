package metrics

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
)

// scrapeWait is how long a scrape waits for the store before it takes the last values. Prometheus gives up after 10 s.
const scrapeWait = 4 * time.Second

// Options configure an Exporter. All are required.
type Options struct {
	Config *config.Config
	Store  *store.Store
	// Registry may hold metrics that other workers count themselves.
	Registry *prometheus.Registry
	Log      zerolog.Logger
}

// Exporter serves the metrics of one agent.
type Exporter struct {
	opts         Options
	cycles       *cycles
	live, stored []source
	freshness    *metric

	wanted chan chan struct{} // a scrape's request for fresh values, which is closed when they are there

	mu       sync.Mutex
	readings map[string]reading // by stored source
}

type reading struct {
	values map[series]float64
	at     time.Time
}

// New registers the metrics. It neither connects nor listens.
func New(opts Options) *Exporter {
	e := &Exporter{
		opts: opts, cycles: newCycles(), stored: sources(), wanted: make(chan chan struct{}), readings: map[string]reading{},
		freshness: newMetric("source_success_timestamp_seconds", "When each set of metrics that comes from the store was last read, or 0.", "source"),
	}
	e.live = []source{e.cycles.source(), polledJobs()}
	opts.Registry.MustRegister(e, e.cycles.took, buildInfo(),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return e
}

// Observe takes the report of a cycle.
func (e *Exporter) Observe(report collector.Report) { e.cycles.observe(report) }

// Describe is for [prometheus.Collector].
func (e *Exporter) Describe(descs chan<- *prometheus.Desc) {
	descs <- e.freshness.desc
	for _, sources := range [][]source{e.live, e.stored} {
		for _, src := range sources {
			for _, m := range src.metrics {
				descs <- m.desc
			}
		}
	}
}

// Collect is for [prometheus.Collector]. It makes no query.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	report, _ := e.cycles.report()
	if report == nil {
		return
	}
	s := e.newScrape(*report)
	for _, src := range e.live {
		_ = src.read(context.Background(), s) // these only read the report
	}
	e.mu.Lock()
	for _, src := range e.stored {
		r := e.readings[src.name]
		s.add(e.freshness, float64(max(r.at.Unix(), 0)), src.name)
		maps.Copy(s.values, r.values)
	}
	e.mu.Unlock()

	// A job that StarRocks no longer lists keeps its series while it has letters, on any agent that is no standby.
	own, collecting := map[[2]string]bool{}, len(report.Jobs) == 0
	for name, j := range newest(report.Jobs) {
		own[name] = j.Standby == ""
		collecting = collecting || own[name]
	}
	for key, value := range s.values {
		labels := strings.Split(key.labels, separator)[1:]
		if key.metric.perJob {
			if mine, listed := own[[2]string(labels[:2])]; listed && !mine || !listed && !collecting {
				continue
			}
		}
		m, err := prometheus.NewConstMetric(key.metric.desc, key.metric.kind, value, labels...)
		if err != nil {
			m = prometheus.NewInvalidMetric(key.metric.desc, err)
		}
		out <- m
	}
}

func (e *Exporter) newScrape(report collector.Report) *scrape {
	return &scrape{config: e.opts.Config, store: e.opts.Store, report: report, values: map[series]float64{}}
}

// awaitFresh has the stored sources read if that is due, and waits a short while for them.
func (e *Exporter) awaitFresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, scrapeWait)
	defer cancel()
	done := make(chan struct{})
	select {
	case e.wanted <- done:
		select {
		case <-done:
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
}

// refresh serves the scrapes' requests until ctx ends. So an agent that nobody scrapes makes no query for metrics,
// and one that many do makes no more than for one.
func (e *Exporter) refresh(ctx context.Context) {
	var triedAt time.Time
	failing := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return
		case done := <-e.wanted:
			// Scrapes that are as far apart as the limit must not miss it by a hair.
			if report, storeUp := e.cycles.report(); storeUp && time.Since(triedAt) >= e.opts.Config.Metrics.Refresh.Std()*9/10 {
				triedAt = time.Now()
				for _, src := range e.stored {
					err := e.read(ctx, src, *report)
					if err != nil && !failing[src.name] && ctx.Err() == nil {
						e.opts.Log.Warn().Err(err).Str("source", src.name).Msg("cannot read some metrics; they keep their last values")
					}
					failing[src.name] = err != nil
				}
			}
			close(done)
		}
	}
}

func (e *Exporter) read(ctx context.Context, src source, report collector.Report) error {
	s := e.newScrape(report)
	if err := src.read(ctx, s); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.readings[src.name] = reading{s.values, time.Now()}
	return nil
}
