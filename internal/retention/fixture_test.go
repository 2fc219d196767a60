package retention

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// fixture is a cluster with a store, all of whose jobs are held.
type fixture struct {
	*simcluster.Cluster
	t         *testing.T
	store     *store.Store
	opts      Options
	collector *collector.Collector
	sent      int
}

func newFixture(t *testing.T, version schema.Version, method starrocks.WriteMethod) *fixture {
	t.Helper()
	f := &fixture{t: t, opts: Options{
		Policy: Policy{Settled: 7 * day, History: 30 * day, Evidence: 3 * day},
		Held:   func(int64) bool { return true },
		Gone:   func(starrocks.JobRef) bool { return false },
	}}
	var err error
	f.Cluster, err = simcluster.Start(simcluster.Options{Version: version})
	f.must(err)
	t.Cleanup(f.Close)
	client, err := starrocks.Open(starrocks.Options{
		Addresses: []string{f.SQLAddr()}, HTTPAddresses: []string{f.HTTPAddr()}, User: "root", WriteBy: method, Timeout: 2 * time.Minute,
	})
	f.must(err)
	t.Cleanup(func() { client.Close() })
	f.store = store.New(client, store.Options{})
	_, err = f.store.Migrate(t.Context())
	f.must(err)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) exec(template string, args ...any) {
	f.t.Helper()
	f.must(f.Exec(string(starrocks.SQL(template, args...))))
}

func (f *fixture) ago(days int) time.Time { return f.Now().Add(-time.Duration(days) * day) }

func (f *fixture) advance(d time.Duration) {
	f.t.Helper()
	f.Advance(d)
	f.must(f.store.Client().SyncClock(f.t.Context()))
}

func (f *fixture) sweep() Result {
	f.t.Helper()
	result, err := Sweep(f.t.Context(), f.store, f.opts)
	f.must(err)
	return result
}

// rows returns each row of a query as its values in the order of their columns' names, sorted.
func (f *fixture) rows(query string) []string {
	rows, err := f.Query(query)
	if err != nil {
		f.t.Errorf("%s: %v", query, err) // hooks call this too, on other goroutines
	}
	var lines []string
	for _, row := range rows {
		var values []string
		for _, name := range slices.Sorted(maps.Keys(row)) {
			values = append(values, row[name])
		}
		lines = append(lines, strings.Join(values, " "))
	}
	slices.Sort(lines)
	return lines
}

func (f *fixture) want(query string, want ...string) {
	f.t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), f.rows(query), cmpopts.EquateEmpty()); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func (f *fixture) writes() int { return f.Traffic().Writes + f.Traffic().StreamLoads }

// addLetter stores a letter of job 1 that was collected so many days ago.
func (f *fixture) addLetter(id string, outcome deadletter.Outcome, days int, edits ...func(*deadletter.Letter)) {
	f.t.Helper()
	letter := deadletter.Letter{ID: id, JobID: 1, Outcome: outcome, RejectedAt: f.ago(days), CollectedAt: f.ago(days)}
	for _, edit := range edits {
		edit(&letter)
	}
	f.must(f.store.SaveLetters(f.t.Context(), []deadletter.Letter{letter}))
}

func (f *fixture) decide(id string, status deadletter.Status, days int) {
	f.t.Helper()
	f.exec("INSERT INTO dlq.triage (id, status, attempts, updated_at) VALUES (?, ?, 0, ?)", id, status, f.ago(days))
}

// addWindows stores a job's windows, each with one rejected row that is missing, that ended so many days ago.
func (f *fixture) addWindows(job int64, days ...int) {
	f.t.Helper()
	var windows []store.Window
	for i, ago := range days {
		windows = append(windows, store.Window{
			JobID: job, Seq: int64(i + 1), Kind: store.WindowNormal, StartedAt: f.ago(ago), EndedAt: f.ago(ago),
			RejectedRows: 1, RejectedTotal: int64(i + 1), GapCause: deadletter.GapNeverSeen, SettingsID: fmt.Sprintf("settings%d", i+1),
		})
	}
	f.must(f.store.SaveWindows(f.t.Context(), windows))
}

func (f *fixture) addTask(id string, job, window int64, state store.FetchState, days int) {
	f.t.Helper()
	f.must(f.store.SaveTasks(f.t.Context(), []store.Task{{ID: id, JobID: job, WindowSeq: window, FetchState: state, SeenAt: f.ago(days)}}))
}

func (f *fixture) createJob() {
	f.t.Helper()
	f.must(f.CreateTopic("orders", 1))
	f.must(f.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)",
		`CREATE ROUTINE LOAD shop.orders ON orders PROPERTIES ("format" = "json", "strict_mode" = "true", "max_error_number" = "1000000")
		FROM KAFKA ("kafka_broker_list" = "`+f.KafkaAddr()+`", "kafka_topic" = "orders", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`))
	f.Round()
}

// reject has the job load one row and reject some.
func (f *fixture) reject(n int) {
	f.t.Helper()
	values := []string{`{"id":0,"amount":1}`}
	for range n {
		f.sent++
		values = append(values, fmt.Sprintf(`{"id":%d,"amount":"many"}`, f.sent))
	}
	f.must(f.Produce("orders", 0, values...))
	f.Round()
}

// restart replaces the collector by one with an empty state directory.
func (f *fixture) restart() {
	f.t.Helper()
	if f.collector != nil {
		f.must(f.collector.Close(f.t.Context()))
	}
	c, err := collector.Open(collector.Options{Store: f.store, StateDir: f.t.TempDir()})
	f.must(err)
	f.t.Cleanup(func() { _ = c.Close(context.WithoutCancel(f.t.Context())) }) // it may have been closed
	f.collector = c
}

func (f *fixture) collect() {
	f.t.Helper()
	if f.collector == nil {
		f.restart()
	}
	for range 10 {
		r := f.collector.Cycle(f.t.Context())
		if f.must(r.Err()); !r.More {
			return
		}
	}
	f.t.Fatal("ten cycles on, the collector still has more to do")
}

// accounts returns all that coverage says of the jobs' whole lives.
func (f *fixture) accounts() []string {
	return slices.Concat(f.rows("SELECT * FROM dlq.coverage"),
		f.rows("SELECT job_id, kind = 'earlier' AS earlier, cause, sum(missing) AS missing FROM dlq.gaps GROUP BY job_id, kind = 'earlier', cause"),
		f.rows("SELECT job_id, sum(total_rows) AS a, sum(loaded_rows) AS b, min(started_at) AS c, max(ended_at) AS d FROM dlq.window_coverage GROUP BY job_id"))
}
