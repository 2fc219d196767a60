// Package metrics serves the agent's Prometheus metrics and its probes.
//
// A new metric is a file with a function that returns a [source], a line in [sources], and a row in docs/metrics.md;
// open.go is a short one.
package metrics

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
)

func sources() []source {
	return []source{
		coverage(),
		openLetters(),
		republishing(),
		promotion(),
		replays(),
		alerts(),
	}
}

// source is some metrics that are read from the store together. It is read only for a scrape, at most once in
// metrics.refresh, and makes the same few queries however many jobs there are. If it fails, its last values stay.
type source struct {
	name    string
	metrics []*metric
	read    func(ctx context.Context, s *scrape) error
}

// metric is one family. No label may take a value that grows with the data, such as an offset, a group or a message.
type metric struct {
	name   string
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	perJob bool
}

// newMetric puts srdlq_ before the name. A name that ends in _total is a counter, and any other a gauge.
func newMetric(name, help string, labels ...string) *metric {
	m := &metric{name: "srdlq_" + name, kind: prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		m.kind = prometheus.CounterValue
	}
	m.desc = prometheus.NewDesc(m.name, help, labels, nil)
	return m
}

// jobMetric is newMetric with the labels db_name and load_job first. Only the agent that collects a job reports it.
func jobMetric(name, help string, labels ...string) *metric {
	m := newMetric(name, help, append([]string{"db_name", "load_job"}, labels...)...)
	m.perJob = true
	return m
}

// scrape is what a source looks at, and where it puts its values.
type scrape struct {
	config *config.Config
	store  *store.Store
	report collector.Report

	values map[series]float64
}

type series struct {
	metric *metric
	labels string
}

// separator is in no valid UTF-8.
const separator = "\xff"

// add adds to a series, so that jobs of one name, such as one that was created again, are summed.
func (s *scrape) add(m *metric, value float64, labels ...string) {
	var joined strings.Builder
	for _, label := range labels {
		joined.WriteString(separator + strings.ToValidUTF8(label, "\uFFFD"))
	}
	s.values[series{m, joined.String()}] += value
}

// zero starts a job metric at 0 for every job, with any further labels given.
func (s *scrape) zero(m *metric, labels ...string) {
	for _, j := range s.report.Jobs {
		s.add(m, 0, append([]string{j.Job.Database, j.Job.Name}, labels...)...)
	}
}
