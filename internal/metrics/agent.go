package metrics

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/release"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// cycles is what the agent knows of itself. It needs no query, and so is there during an outage.
type cycles struct {
	took *prometheus.HistogramVec

	mu          sync.Mutex
	latest      *collector.Report
	storeUp     bool
	lastSuccess time.Time
}

func newCycles() *cycles {
	c := &cycles{took: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "srdlq_cycle_duration_seconds", Help: "How long cycles took.", Buckets: []float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120},
	}, []string{"outcome"})}
	c.took.WithLabelValues("ok")
	c.took.WithLabelValues("failed")
	return c
}

func answered(r collector.Report) bool {
	return !errors.Is(r.PollErr, starrocks.ErrUnreachable) && !errors.Is(r.PollErr, starrocks.ErrLogin)
}

func (c *cycles) observe(r collector.Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest, c.storeUp = &r, answered(r) && r.StoreErr == nil
	outcome := "failed"
	if r.Err() == nil {
		outcome, c.lastSuccess = "ok", r.StartedAt.Add(r.Took)
	}
	c.took.WithLabelValues(outcome).Observe(r.Took.Seconds())
}

// report returns the latest, if there is one, and whether it found the store in working order.
func (c *cycles) report() (latest *collector.Report, storeUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.storeUp
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (c *cycles) source() source {
	var (
		up          = newMetric("starrocks_up", "1 if the last cycle could read every job and task.")
		storeUp     = newMetric("store_up", "1 if the last cycle could read and write the store.")
		lastSuccess = newMetric("last_success_timestamp_seconds", "When a cycle last ended without an error, or 0.")
		jobs        = newMetric("jobs", "Jobs that this agent collects, leaves to another, or lacks the grant to see.", "role")
		pending     = newMetric("tasks_pending", "Tasks with work left.")
		spool       = newMetric("spool_bytes", "The size of the spool.")
		spoolFull   = newMetric("spool_full", "1 while the spool turns evidence away.")
	)
	return source{name: "agent", metrics: []*metric{up, storeUp, lastSuccess, jobs, pending, spool, spoolFull}, read: func(_ context.Context, s *scrape) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.add(up, truth(s.report.PollErr == nil))
		s.add(storeUp, truth(c.storeUp))
		s.add(lastSuccess, float64(max(c.lastSuccess.UnixMilli(), 0))/1000)
		s.add(jobs, float64(len(s.report.Hidden)), "hidden")
		for _, j := range s.report.Jobs {
			s.add(jobs, truth(j.Standby == ""), "collecting")
			s.add(jobs, truth(j.Standby != ""), "standby")
		}
		s.add(jobs, 0, "collecting")
		s.add(jobs, 0, "standby")
		s.add(pending, float64(s.report.Pending))
		s.add(spool, float64(s.report.SpoolBytes))
		s.add(spoolFull, truth(s.report.SpoolFull))
		return nil
	}}
}

// polledJobs is what the last poll said of each job.
func polledJobs() source {
	var (
		read     = jobMetric("rows_read_total", "Rows that the job has read, by StarRocks' counter: loaded, rejected, or left out by its WHERE.")
		loaded   = jobMetric("rows_loaded_total", "Rows that the job has loaded, by StarRocks' counter.")
		rejected = jobMetric("rows_rejected_total", "Rows that the job has rejected, by StarRocks' counter.")
		aborted  = jobMetric("tasks_aborted_total", "Tasks that StarRocks has aborted.")
		health   = jobMetric("job_health", "1 for the job's present health, and 0 for each other.", "health")
		lag      = jobMetric("job_lag_offsets", "Offsets still to read, in the partitions of which the FE says so.")
		unread   = jobMetric("logs_unread", "Error logs that could not be fetched yet.")
		expiry   = jobMetric("log_expiry_timestamp_seconds", "When the oldest unread log is deleted by its BE.")
	)
	metrics := []*metric{read, loaded, rejected, aborted, health, lag, unread, expiry}
	return source{name: "jobs", metrics: metrics, read: func(_ context.Context, s *scrape) error {
		for _, j := range newest(s.report.Jobs) {
			db, name := j.Job.Database, j.Job.Name
			if counters := j.Job.Counters; j.Job.HasCounters() { // a 0 would read as a reset, and the next value as a burst
				s.add(read, float64(counters.TotalRows), db, name)
				s.add(loaded, float64(counters.LoadedRows), db, name)
				s.add(rejected, float64(counters.ErrorRows), db, name)
				s.add(aborted, float64(counters.AbortedTasks), db, name)
			}
			for _, h := range store.Healths() {
				s.add(health, truth(h == j.Status.Health), db, name, string(h))
			}
			for partition := range j.Job.Offsets {
				if n, known := j.Job.Lag(partition); known && !j.Job.State.Ended() {
					s.add(lag, float64(n), db, name)
				}
			}
			if s.add(unread, float64(j.UnreadLogs), db, name); j.UnreadLogs > 0 {
				s.add(expiry, float64(j.LogExpiresAt.Unix()), db, name)
			}
		}
		return nil
	}}
}

// newest keeps the last job of each name. To Prometheus, one that is created again is a counter that was reset.
func newest(jobs []collector.JobStatus) map[[2]string]collector.JobStatus {
	byName := map[[2]string]collector.JobStatus{}
	for _, j := range jobs {
		if name := [2]string{j.Job.Database, j.Job.Name}; j.Job.ID > byName[name].Job.ID {
			byName[name] = j
		}
	}
	return byName
}

func buildInfo() prometheus.Collector {
	b := release.Current()
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "srdlq_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": b.Version, "revision": b.Commit, "goversion": b.Go},
	}, func() float64 { return 1 })
}
