package recovery_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// fixture is a cluster with the job shop.orders, a collector and a recoverer.
type fixture struct {
	*simcluster.Cluster
	t      *testing.T
	format string
	next   int // the id of the next row

	store     *store.Store
	collector *collector.Collector
	opts      recovery.Options
	recoverer *recovery.Recoverer
	schemaID  int
}

// spec is what a test changes of the table and the job.
type spec struct {
	cluster    simcluster.Options
	format     string // default json
	columns    string // beyond id, amount and note
	partitions string
	clauses    string
	properties string
	source     string // default: from the beginning
	lenient    bool
	redactor   store.Redactor
	unwatched  bool // the collector has not seen the job
}

func newFixture(t *testing.T, s spec) *fixture {
	t.Helper()
	cluster, err := simcluster.Start(s.cluster)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	f := &fixture{Cluster: cluster, t: t, format: cmp.Or(s.format, "json")}
	f.must(f.CreateTopic("orders", 2))
	f.must(f.Exec("CREATE DATABASE shop", `CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NOT NULL, note VARCHAR(8) NULL`+s.columns+
		`) DUPLICATE KEY (id) `+s.partitions+` DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")`))
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{f.SQLAddr()}, HTTPAddresses: []string{f.HTTPAddr()}, User: "root"})
	f.must(err)
	log := zerolog.New(zerolog.NewTestWriter(t))
	f.store = store.New(client, store.Options{Redactor: s.redactor})
	f.collector, err = collector.Open(collector.Options{Store: f.store, StateDir: t.TempDir(), Logger: log})
	f.must(err)
	pool := kafka.NewPool(kafka.Options{Timeout: 20 * time.Second})
	t.Cleanup(func() {
		pool.Close()
		_ = f.collector.Close(context.WithoutCancel(t.Context())) // the test may have left the cluster broken
		_ = client.Close()
	})
	f.opts = recovery.Options{
		Store: f.store, Lease: f.collector.Lease(), Kafka: pool, Trials: trial.New(f.store, "test"), Between: f.collector.Between, Log: log,
		Budget: recovery.Budget{Letters: 1 << 30, ReadBytes: 1 << 40, TrialBytes: 1 << 40},
	}
	f.createJob(s)
	if !s.unwatched {
		f.Round()
		f.collect()
	}
	return f
}

const avroSchema = `{"type":"record","name":"order","fields":[{"name":"id","type":"long"},{"name":"amount","type":["null","int"]},{"name":"note","type":"string"}]}`

func (f *fixture) createJob(s spec) {
	source := cmp.Or(s.source, `, "property.kafka_default_offsets" = "OFFSET_BEGINNING"`)
	switch f.format {
	case "csv":
		s.clauses = strings.TrimSuffix(`COLUMNS TERMINATED BY ",", `+s.clauses, ", ")
	case "avro":
		var err error
		f.schemaID, err = f.RegisterSchema("orders-value", avroSchema)
		f.must(err)
		source += fmt.Sprintf(`, "confluent.schema.registry.url" = %q`, f.RegistryURL())
	}
	f.must(f.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.orders ON orders %s PROPERTIES ("format" = %q, "strict_mode" = "%t", "max_error_number" = "10000000"%s)
		FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "orders"%s)`, s.clauses, f.format, !s.lenient, s.properties, f.KafkaAddr(), source)))
}

// everywhere runs a test on each version and in each of some formats.
func everywhere(t *testing.T, formats []string, test func(*testing.T, spec)) {
	t.Parallel()
	for _, version := range schema.Versions() {
		for _, format := range formats {
			t.Run(fmt.Sprint(version, "/", format), func(t *testing.T) {
				t.Parallel()
				test(t, spec{cluster: simcluster.Options{Version: version}, format: format})
			})
		}
	}
}

var allFormats = []string{"json", "csv", "avro"}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// row returns a message with one row. An amount of "" is NULL.
func (f *fixture) row(id int, amount string) string {
	switch f.format {
	case "csv":
		return fmt.Sprintf("%d,%s,n%d", id, cmp.Or(amount, `\N`), id%1000)
	case "avro":
		record := struct {
			ID     int64  `avro:"id"`
			Amount *int   `avro:"amount"`
			Note   string `avro:"note"`
		}{ID: int64(id), Note: fmt.Sprint("n", id%1000)}
		if n, err := strconv.Atoi(amount); err == nil {
			record.Amount = &n
		}
		message, err := f.EncodeAvro(f.schemaID, record)
		f.must(err)
		return message
	}
	if _, err := strconv.Atoi(amount); err != nil && amount != "" {
		amount = strconv.Quote(amount)
	}
	return fmt.Sprintf(`{"id":%d, "amount":%s, "note":"n%d"}`, id, cmp.Or(amount, "null"), id%1000)
}

// rows returns messages with new ids, one for each amount.
func (f *fixture) rows(amounts ...string) []string {
	messages := make([]string, len(amounts))
	for i, amount := range amounts {
		f.next++
		messages[i] = f.row(f.next, amount)
	}
	return messages
}

// mixed returns good messages among bad ones, whose faults differ where the format allows.
func (f *fixture) mixed(bad int) []string {
	var amounts []string
	for i := range bad {
		if i%10 == 0 {
			amounts = append(amounts, "7")
		}
		if amounts = append(amounts, ""); i%2 == 1 && f.format != "avro" {
			amounts[len(amounts)-1] = fmt.Sprint("x", i)
		}
	}
	return f.rows(amounts...)
}

func (f *fixture) send(partition int32, messages ...string) {
	f.t.Helper()
	f.must(f.Produce("orders", partition, messages...))
}

// collect runs cycles until there is no more to do.
func (f *fixture) collect() collector.Report {
	f.t.Helper()
	for range 10 {
		r := f.collector.Cycle(f.t.Context())
		if f.must(r.Err()); !r.More {
			return r
		}
	}
	f.t.Fatal("ten cycles on, the collector still has more to do")
	return collector.Report{}
}

func (f *fixture) work(ctx context.Context) (recovery.Result, error) {
	r := f.collect()
	if f.recoverer == nil {
		f.recoverer = recovery.New(f.opts)
	}
	scope := recovery.Scope{Jobs: r.Held}
	if f.format == "json" {
		scope.JSON = r.Held
	}
	for _, j := range r.Jobs {
		if j.Status.Fault != "" {
			scope.Stalled = append(scope.Stalled, recovery.Stall{Job: j.Job, Partitions: slices.Sorted(maps.Keys(j.Status.Waiting))})
		}
	}
	return f.recoverer.Work(ctx, scope)
}

// recover collects and then recovers, as an agent that has just started.
func (f *fixture) recover() recovery.Result {
	f.t.Helper()
	f.recoverer = nil
	result, err := f.work(f.t.Context())
	f.must(err)
	return result
}

func (f *fixture) query(query string) []simcluster.Row {
	f.t.Helper()
	rows, err := f.Query(query)
	f.must(err)
	return rows
}

func (f *fixture) column(query string) (values []string) {
	f.t.Helper()
	for _, row := range f.query(query) {
		values = slices.AppendSeq(values, maps.Values(row))
	}
	return values
}

func (f *fixture) same(what string, want, got []string) {
	f.t.Helper()
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(want, got) {
		f.t.Errorf("%s: %d, want %d (-want +got):\n%.2000s", what, len(got), len(want), gocmp.Diff(want[:min(len(want), 500)], got[:min(len(got), 500)], cmpopts.EquateEmpty()))
	}
}

func (f *fixture) want(query string, want ...string) {
	f.t.Helper()
	f.same(query, want, f.column(query))
}

// wantRows checks that the letters of an outcome are exactly some rows, with their offsets and bytes.
func (f *fixture) wantRows(outcome deadletter.Outcome, rows []ingest.Origin) {
	f.t.Helper()
	var want, got []string
	for _, row := range rows {
		want = append(want, fmt.Sprintf("%d@%d.%d %q", row.Partition, row.Offset, row.Index, row.Source))
	}
	for _, l := range f.query(fmt.Sprintf("SELECT kafka_partition, kafka_offset, row_index, payload, payload_encoding FROM dlq.dead_letters WHERE outcome = '%s'", outcome)) {
		payload, err := deadletter.Decode(l["payload"], deadletter.Encoding(l["payload_encoding"]))
		f.must(err)
		got = append(got, fmt.Sprintf("%s@%s.%s %q", l["kafka_partition"], l["kafka_offset"], l["row_index"], payload))
	}
	f.same(string(outcome)+" letters", want, got)
}

// wantAll checks that the letters are the job's so many rejected rows, that coverage agrees, and that no scratch table is left.
func (f *fixture) wantAll(rejected int) {
	f.t.Helper()
	var rows []ingest.Origin
	for _, r := range f.Job("shop", "orders").Rejected() {
		rows = append(rows, r.Origin)
	}
	if len(rows) != rejected {
		f.t.Fatalf("the job rejected %d rows, and the test means it to reject %d", len(rows), rejected)
	}
	f.wantRows(deadletter.OutcomeRejected, rows)
	f.want("SELECT concat_ws(' ', sum(rejected), sum(captured), sum(replayable), sum(missing)) FROM dlq.coverage", fmt.Sprint(rejected, rejected, rejected, 0))
	f.wantGaps()
	f.want("SHOW TABLES FROM dlq LIKE 'trial%'")
}

// wantGaps takes each as "recovery=rows".
func (f *fixture) wantGaps(gaps ...string) {
	f.t.Helper()
	f.want("SELECT concat(coalesce(recovery, ''), '=', sum(missing)) FROM dlq.gaps WHERE kind <> 'earlier' GROUP BY recovery", gaps...)
}

func (f *fixture) trialBytes() int {
	n, _ := strconv.Atoi(f.column("SELECT coalesce(sum(trial_bytes), 0) FROM dlq.recoveries")[0])
	return n
}

// seek moves the first partition.
func (f *fixture) seek(offset int) {
	f.t.Helper()
	f.must(f.Exec("PAUSE ROUTINE LOAD FOR shop.orders",
		fmt.Sprintf(`ALTER ROUTINE LOAD FOR shop.orders FROM KAFKA ("kafka_partitions" = "0", "kafka_offsets" = "%d")`, offset),
		"RESUME ROUTINE LOAD FOR shop.orders"))
}

// eventually collects until a query gives one value, which the collector's pacing can put off.
func (f *fixture) eventually(query, want string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if f.collect(); slices.Equal(f.column(query), []string{want}) {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("%s gives %q, want %s", query, f.column(query), want)
		}
	}
}
