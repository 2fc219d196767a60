package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
)

const (
	rejectingOneIn = 20 // jobs
	badPerTask     = 3
	// A minute of cycles has one of each thing that the agent does once a minute.
	measuredCycles = int(time.Minute / interval)
)

// size is a cluster's. Each job has a table of its own.
type size struct{ jobs, databases int }

// cost is what the agent spends on a cluster. Figures for a cycle are means.
type cost struct {
	size
	queries, loads, logs float64 // in a cycle
	cycle, slowest, cpu  time.Duration
	memory               int64 // at its peak since the start, in bytes
}

func measureScale(ctx context.Context, b *bench) error {
	sizes := []size{{1000, 20}, {10000, 20}, {1000, 40}}
	costs := make([]cost, len(sizes))
	t := newTable(0, "Jobs", "Databases", "Queries", "Stream Loads", "Logs fetched", "Cycle", "Slowest cycle", "CPU time", "Peak RSS")
	for i, s := range sizes {
		fmt.Fprintf(b.log, "bench: %s jobs in %d databases\n", count(s.jobs), s.databases)
		c, err := b.costOf(ctx, s)
		if err != nil {
			return fmt.Errorf("%d jobs in %d databases: %w", s.jobs, s.databases, err)
		}
		costs[i] = c
		t.add(count(c.jobs), count(c.databases), fmt.Sprintf("%.1f", c.queries), fmt.Sprintf("%.1f", c.loads), fmt.Sprintf("%.0f", c.logs),
			millis(c.cycle), millis(c.slowest), millis(c.cpu), fmt.Sprintf("%.0f MB", megabytes(c.memory)))
	}
	t.print(b.out, "Cost of a cycle")

	t = newTable(1, "Target", "At most", "Measured", "Met")
	for _, target := range scaleTargets(costs[0], costs[1]) {
		met := "yes"
		if !target.met() {
			met = "NO"
			b.missf("%s is %.2f, and should be at most %g", target.name, target.measured, target.limit)
		}
		t.add(target.name, fmt.Sprint(target.limit), fmt.Sprintf("%.2f", target.measured), met)
	}
	t.print(b.out, "Targets at scale")
	return nil
}

type target struct {
	name            string
	limit, measured float64
}

func (t target) met() bool { return t.measured <= t.limit }

func scaleTargets(base, tenfold cost) []target {
	at := count(base.jobs) + " jobs: "
	return []target{
		{at + "slowest cycle, s", 1, base.slowest.Seconds()},
		{at + "peak RSS, MB", 100, megabytes(base.memory)},
		{"Ten times the jobs: queries, ratio", 1.25, tenfold.queries / base.queries},
		{"Ten times the jobs: cycle time, ratio", 12, float64(tenfold.cycle) / float64(base.cycle)},
		{"Ten times the jobs: CPU time, ratio", 12, float64(tenfold.cpu) / float64(base.cpu)},
		{"Ten times the jobs: peak RSS, ratio", 12, float64(tenfold.memory) / float64(base.memory)},
	}
}

func millis(d time.Duration) string { return count(int(d.Milliseconds())) + " ms" }

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

// populate creates the jobs. They share two topics, as only StarRocks reads those.
func populate(cluster *simcluster.Cluster, s size) error {
	var statements []string
	for i := range s.databases {
		statements = append(statements, fmt.Sprintf("CREATE DATABASE db%d", i))
	}
	for i := range s.jobs {
		database, table, topic := fmt.Sprintf("db%d", i*s.databases/s.jobs), fmt.Sprintf("t%d", i), "clean"
		if i%rejectingOneIn == 0 {
			topic = "dirty"
		}
		statements = append(statements, createTable(database+"."+table), createJob(cluster, database, table, topic, 1))
	}
	return cluster.Exec(statements...)
}

func (b *bench) costOf(ctx context.Context, s size) (_ cost, err error) {
	dir, err := os.MkdirTemp(b.dir, "scale-")
	if err != nil {
		return cost{}, err
	}
	cluster, err := simcluster.Start(simcluster.Options{Partitions: 1, ForgetTasks: true})
	if err != nil {
		return cost{}, err
	}
	defer cluster.Close()
	if err := populate(cluster, s); err != nil {
		return cost{}, err
	}
	cluster.Round()
	a, err := b.startAgent(ctx, cluster, dir, "")
	if err != nil {
		return cost{}, err
	}
	defer func() { err = errors.Join(err, a.stop()) }()
	if err := a.cycle(); err != nil { // creates the store, and meets every job
		return cost{}, err
	}
	c, err := measureCycles(a, s)
	if err != nil {
		return c, err
	}

	// Figures mean nothing unless the work was done.
	letters, err := number(cluster, "SELECT count(*) FROM dlq.letters WHERE status = 'open'")
	rejected := 0
	for _, job := range cluster.Jobs() {
		rejected += int(job.Counts.Filtered)
	}
	if err == nil && (letters != rejected || rejected == 0) {
		b.missf("%d jobs in %d databases rejected %d rows, and there are %d letters", s.jobs, s.databases, rejected, letters)
	}
	return c, err
}

// measureCycles has every job run a task in each interval. The simulator runs them while the agent is held.
func measureCycles(a *agent, s size) (c cost, err error) {
	var m messages
	var took []time.Duration
	pid, before := a.cmd.Process.Pid, a.cluster.Traffic()
	for range measuredCycles {
		if err := errors.Join(a.cluster.Produce("clean", 0, m.next(1, 0)...), a.cluster.Produce("dirty", 0, m.next(1, badPerTask)...)); err != nil {
			return c, err
		}
		a.cluster.Round()
		runtime.GC() // of the simulator's garbage, which would otherwise be collected in the agent's time
		cpuBefore, errBefore := cpuTime(pid)
		began := time.Now()
		cycleErr := a.cycle()
		took = append(took, time.Since(began))
		cpuAfter, errAfter := cpuTime(pid)
		if err := cmp.Or(cycleErr, errBefore, errAfter); err != nil {
			return c, err
		}
		c.cycle += took[len(took)-1] / time.Duration(measuredCycles)
		c.cpu += (cpuAfter - cpuBefore) / time.Duration(measuredCycles)
	}
	after := a.cluster.Traffic()
	mean := func(total int) float64 { return float64(total) / float64(measuredCycles) }
	c.size, c.slowest = s, slices.Max(took)
	c.queries, c.loads, c.logs = mean(after.Statements-before.Statements), mean(after.StreamLoads-before.StreamLoads), mean(after.LogRequests-before.LogRequests)
	c.memory, err = peakMemory(pid)
	return c, err
}
