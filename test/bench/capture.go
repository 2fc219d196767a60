package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// tasksPerRound is the most that StarRocks gives a job by default. It takes as many partitions and BEs.
const tasksPerRound = 5

// scenario is the traffic of one job, interval by interval. None destroys evidence.
type scenario struct {
	name      string
	intervals int
	// bad is the number of bad messages that a partition gets, beside twenty good ones.
	bad func(interval, partition int) int
	// poisonAt is the interval in which a message that is not JSON stalls the first partition for good; 0 is none.
	poisonAt int
	// From downFrom and until downTo, neither srdlq nor the script runs.
	downFrom, downTo int
}

func scenarios() []scenario {
	trickle := func(interval, partition int) int {
		if interval%tasksPerRound == partition {
			return 2
		}
		return 0
	}
	return []scenario{
		{name: "trickle", intervals: 30, bad: trickle},
		{name: "burst", intervals: 3, bad: func(int, int) int { return 200 }},
		{name: "poison message", intervals: 30, bad: trickle, poisonAt: 10},
		{name: "outage", intervals: 40, bad: trickle, downFrom: 6, downTo: 36},
	}
}

// outcome is what srdlq and the script made of one scenario.
type outcome struct {
	srdlq, script score
	missing       int // as srdlq reports it
}

func measureCapture(ctx context.Context, b *bench) error {
	t := newTable(2, "Scenario", "StarRocks", "Rejected", "Logged", "srdlq: captured", "duplicates", "garbled",
		"Without Kafka: captured", "reported missing", "Script: captured", "duplicates", "garbled")
	for _, s := range scenarios() {
		for _, version := range schema.Versions() {
			whole, wholeErr := b.play(ctx, s, version, "")
			o, err := b.play(ctx, s, version, logsOnly)
			if err := errors.Join(wholeErr, err); err != nil {
				return fmt.Errorf("%s on %s: %w", s.name, version, err)
			}
			faults := whole.srdlq.faults(whole.missing, true)
			if whole.missing > 0 {
				faults = append(faults, fmt.Sprintf("%d rows were not recovered", whole.missing))
			}
			// 3.1 lists no tasks, so it has no route to a log but the job's last three URLs.
			for _, fault := range append(faults, o.srdlq.faults(o.missing, version >= schema.V33)...) {
				b.missf("%s on %s: %s", s.name, version, fault)
			}
			captured := func(s score) string { return fmt.Sprintf("%s (%s)", count(s.captured), share(s.captured, s.rejected)) }
			t.add(s.name, version.String(), count(o.srdlq.rejected), count(o.srdlq.logged),
				captured(whole.srdlq), count(whole.srdlq.duplicates), count(whole.srdlq.garbled), captured(o.srdlq), count(o.missing),
				captured(o.script), count(o.script.duplicates), count(o.script.garbled))
		}
	}
	t.print(b.out, "Rows captured")
	return nil
}

// contest is srdlq and the script on one cluster.
type contest struct {
	*bench
	cluster  *simcluster.Cluster
	dir      string
	settings string
	script   *script
	agent    *agent // nil while it is down
	messages messages
}

func (b *bench) play(ctx context.Context, s scenario, version schema.Version, settings string) (_ outcome, err error) {
	c := &contest{bench: b, settings: settings}
	if c.dir, err = os.MkdirTemp(b.dir, "capture-"); err != nil {
		return outcome{}, err
	}
	if c.cluster, err = simcluster.Start(simcluster.Options{Version: version, BEs: tasksPerRound, Partitions: tasksPerRound}); err != nil {
		return outcome{}, err
	}
	defer c.cluster.Close()
	if err := c.cluster.Exec("CREATE DATABASE shop", createTable("shop.orders"), createJob(c.cluster, "shop", "orders", "orders", tasksPerRound)); err != nil {
		return outcome{}, err
	}
	if c.script, err = openScript(c.cluster, "shop"); err != nil {
		return outcome{}, err
	}
	defer c.script.db.Close()
	defer func() { err = errors.Join(err, c.stopAgent()) }()

	// Both see the job before its first message, and have a quiet while after its last.
	const quietIntervals = 3
	for i := 0; i <= s.intervals+quietIntervals; i++ {
		if err := c.step(ctx, s, i); err != nil {
			return outcome{}, err
		}
	}
	if settings != logsOnly {
		err = c.awaitRecovery()
	}
	if err != nil {
		return outcome{}, err
	}
	return c.judge()
}

// awaitRecovery allows further cycles, since recovery runs beside them and not in step.
func (c *contest) awaitRecovery() error {
	for range 300 {
		open, err := number(c.cluster, "SELECT count(*) FROM dlq.window_coverage WHERE rejected > 0 AND coalesce(recovery, 'pending') = 'pending'")
		if err != nil || open == 0 {
			return err
		}
		time.Sleep(50 * time.Millisecond)
		if err := c.agent.cycle(); err != nil {
			return err
		}
	}
	return nil
}

// step plays one interval: messages, a round of tasks, and one poll each.
func (c *contest) step(ctx context.Context, s scenario, i int) (err error) {
	down := s.downFrom <= i && i < s.downTo
	if down {
		err = c.stopAgent()
		c.cluster.Advance(interval)
	} else if c.agent == nil {
		c.agent, err = c.startAgent(ctx, c.cluster, c.dir, c.settings)
	}
	if err != nil {
		return err
	}
	for partition := 0; partition < tasksPerRound && 0 < i && i <= s.intervals; partition++ {
		values := c.messages.next(20, s.bad(i, partition))
		if i == s.poisonAt && partition == 0 {
			values = append(values, "<html>502 Bad Gateway</html>")
		}
		if err := c.cluster.Produce("orders", int32(partition), values...); err != nil {
			return err
		}
	}
	if c.cluster.Round(); down {
		return nil
	}
	return errors.Join(c.script.poll(ctx), c.agent.cycle())
}

func (c *contest) stopAgent() error {
	a := c.agent
	if c.agent = nil; a == nil {
		return nil
	}
	return a.stop()
}

func (c *contest) judge() (o outcome, err error) {
	// The payload must hold the row: the message stands in only where StarRocks logged none.
	letters, err := column(c.cluster, "SELECT CASE WHEN payload = '' THEN error_message ELSE payload END FROM dlq.dead_letters")
	if err != nil {
		return o, err
	}
	lines, err := column(c.cluster, "SELECT line FROM script.errors")
	if err != nil {
		return o, err
	}
	rows := badRows(c.cluster.Job("shop", "orders"))
	o.srdlq, o.script = judge(rows, letters), judge(rows, lines)
	o.missing, err = number(c.cluster, "SELECT sum(missing) FROM dlq.coverage")
	return o, err
}

// column returns the values of a query that has one column.
func column(cluster *simcluster.Cluster, query string) (values []string, err error) {
	rows, err := cluster.Query(query)
	for _, row := range rows {
		for _, value := range row {
			values = append(values, value)
		}
	}
	return values, err
}

func number(cluster *simcluster.Cluster, query string) (int, error) {
	values, err := column(cluster, query)
	if err != nil {
		return 0, err
	}
	if len(values) != 1 {
		return 0, fmt.Errorf("%s: got %d values, want one", query, len(values))
	}
	return strconv.Atoi(values[0])
}
