package collector_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// fixture is a cluster with the table shop.orders, and a collector that watches it.
type fixture struct {
	*simcluster.Cluster
	t         *testing.T
	opts      collector.Options
	client    starrocks.Options
	collector *collector.Collector
	next      int // the id of the next message

	maxQueued, maxOpen int // in place of the collector's fixed limits, if not 0
}

func newFixture(t *testing.T, opts simcluster.Options) *fixture {
	t.Helper()
	cluster, err := simcluster.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	f := &fixture{Cluster: cluster, t: t}
	f.opts = collector.Options{StateDir: t.TempDir(), Logger: zerolog.New(zerolog.NewTestWriter(t))}
	f.client = starrocks.Options{Addresses: []string{cluster.SQLAddr()}, HTTPAddresses: []string{cluster.HTTPAddr()}, User: "root"}
	f.exec("CREATE DATABASE shop",
		"CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)"+
			` PROPERTIES ("replication_num" = "1")`)
	return f
}

func onEveryVersion(t *testing.T, test func(*testing.T, schema.Version)) {
	t.Parallel()
	for _, version := range schema.Versions() {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) exec(statements ...string) {
	f.t.Helper()
	f.must(f.Exec(statements...))
}

const tolerant = `"max_error_number" = "1000000"`

// createJob creates shop.orders, which reads the topic orders in strict mode.
func (f *fixture) createJob(partitions int, properties string) {
	f.t.Helper()
	f.must(f.CreateTopic("orders", partitions))
	f.addJob("orders", properties)
	f.Round()
}

// addJob creates a job that reads the topic orders from its beginning.
func (f *fixture) addJob(name, properties string) {
	f.t.Helper()
	f.exec(`CREATE ROUTINE LOAD shop.` + name + ` ON orders PROPERTIES ("format" = "json", "strict_mode" = "true", ` + properties + `)
		FROM KAFKA ("kafka_broker_list" = "` + f.KafkaAddr() + `", "kafka_topic" = "orders", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`)
}

// watch creates the job and has the collector see it before any message.
func (f *fixture) watch(partitions int, properties string) {
	f.t.Helper()
	f.createJob(partitions, properties)
	f.collect()
}

// send produces good and then bad messages, all different.
func (f *fixture) send(partition int32, good, bad int) {
	f.t.Helper()
	var values []string
	for i := range good + bad {
		amount := "1"
		if i >= good {
			amount = `"many"`
		}
		f.next++
		values = append(values, fmt.Sprintf(`{"id":%d,"amount":%s}`, f.next, amount))
	}
	f.must(f.Produce("orders", partition, values...))
}

// round has each of the first partitions get messages, and runs their tasks.
func (f *fixture) round(partitions int32, good, bad int) {
	f.t.Helper()
	for partition := range partitions {
		f.send(partition, good, bad)
	}
	f.Round()
}

func (f *fixture) open(opts collector.Options) *collector.Collector {
	f.t.Helper()
	client, err := starrocks.Open(f.client)
	f.must(err)
	opts.Store = store.New(client, store.Options{})
	c, err := collector.Open(opts)
	f.must(err)
	c.SetBounds(f.maxQueued, f.maxOpen)
	f.t.Cleanup(func() {
		_ = c.Close(context.WithoutCancel(f.t.Context())) // the test may have left the cluster broken
		_ = client.Close()
	})
	return c
}

// restart replaces the collector by a new one on the same state directory.
func (f *fixture) restart() {
	if f.collector != nil {
		_ = f.collector.Close(f.t.Context()) // it cannot release its lease while the store is down
	}
	f.collector = f.open(f.opts)
}

func (f *fixture) cycle() collector.Report {
	if f.collector == nil {
		f.restart()
	}
	return f.collector.Cycle(f.t.Context())
}

// collect runs cycles until there is no more to do.
func (f *fixture) collect() collector.Report {
	f.t.Helper()
	for range 10 {
		r := f.cycle()
		if f.must(r.Err()); !r.More {
			return r
		}
	}
	f.t.Fatal("ten cycles on, the collector still has more to do")
	return collector.Report{}
}

func (f *fixture) column(query string) []string {
	f.t.Helper()
	rows, err := f.Query(query)
	f.must(err)
	var values []string
	for _, row := range rows {
		values = slices.AppendSeq(values, maps.Values(row))
	}
	return values
}

func (f *fixture) number(query string) int {
	f.t.Helper()
	n, err := strconv.Atoi(f.column(query)[0])
	f.must(err)
	return n
}

func (f *fixture) want(query string, want ...string) {
	f.t.Helper()
	order := cmpopts.SortSlices(func(a, b string) bool { return a < b })
	if diff := cmp.Diff(want, f.column(query), order, cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

// wantLetters checks that the open letters are exactly some rows.
func (f *fixture) wantLetters(rows []simcluster.Rejection) {
	f.t.Helper()
	var sources []string
	for _, row := range rows {
		sources = append(sources, row.Source)
	}
	f.want("SELECT payload FROM dlq.letters WHERE status = 'open'", sources...)
}

func (f *fixture) truth() simcluster.Job { return f.Job("shop", "orders") }

// wantCoverage checks the totals, and the gaps as "cause=rows".
func (f *fixture) wantCoverage(rejected, captured int, gaps ...string) {
	f.t.Helper()
	f.want("SELECT concat_ws(' ', sum(rejected), sum(captured), sum(missing)) FROM dlq.coverage",
		fmt.Sprint(rejected, captured, rejected-captured))
	f.want("SELECT concat(cause, '=', sum(missing)) FROM dlq.gaps WHERE kind <> 'earlier' GROUP BY cause", gaps...)
}

func (f *fixture) wantHealth(want store.Health) {
	f.t.Helper()
	if got := f.collect().Jobs[0].Status.Health; got != want {
		f.t.Errorf("health is %s, want %s", got, want)
	}
	f.want("SELECT health FROM dlq.jobs", string(want))
}

func (f *fixture) moveOffset(partition, offset int) {
	f.t.Helper()
	f.exec("PAUSE ROUTINE LOAD FOR shop.orders",
		fmt.Sprintf(`ALTER ROUTINE LOAD FOR shop.orders FROM KAFKA ("kafka_partitions" = "%d", "kafka_offsets" = "%d")`, partition, offset))
	f.collect()
	f.exec("RESUME ROUTINE LOAD FOR shop.orders")
}
