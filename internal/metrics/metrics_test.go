package metrics

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exporter returns one for a cluster, or for nil one that must make no query.
func exporter(t *testing.T, c *simcluster.Cluster) *Exporter {
	t.Helper()
	opts := Options{Config: config.Default(), Registry: prometheus.NewRegistry(), Log: zerolog.Nop()}
	if c != nil {
		var err error
		opts.Config.StarRocks.Addresses, opts.Config.StarRocks.HTTPAddresses = []string{c.SQLAddr()}, []string{c.HTTPAddr()}
		opts.Store, err = opts.Config.OpenStore()
		must(t, err)
		t.Cleanup(func() { opts.Store.Client().Close() })
	}
	return New(opts)
}

func get(t *testing.T, e *Exporter, path string) (int, string) {
	w := httptest.NewRecorder()
	e.handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return w.Code, w.Body.String()
}

func background(t *testing.T, run func(context.Context)) {
	var done sync.WaitGroup
	done.Go(func() { run(t.Context()) })
	t.Cleanup(done.Wait)
}

// wantLines scrapes until every line is there, as a scrape waits only so long for the store.
func wantLines(t *testing.T, e *Exporter, lines ...string) (text string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for _, line := range lines {
		for !strings.Contains(text, "\n"+line+"\n") {
			if time.Now().After(deadline) {
				t.Fatalf("no %s in:\n%s", line, text)
			}
			_, text = get(t, e, "/metrics")
		}
	}
	return text
}

func TestFiguresAddUpSurviveAnOutageAndCostFewQueries(t *testing.T) {
	t.Parallel()
	c, err := simcluster.Start(simcluster.Options{Partitions: 1})
	must(t, err)
	t.Cleanup(c.Close)
	must(t, c.Exec("CREATE DATABASE shop", "CREATE TABLE shop.t (id BIGINT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1",
		fmt.Sprintf(`CREATE ROUTINE LOAD shop.orders ON t PROPERTIES ("max_error_number" = "999") FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "t",`+
			` "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, c.KafkaAddr())))
	e := exporter(t, c)
	background(t, e.refresh)
	agent, err := collector.Open(collector.Options{Store: e.opts.Store, StateDir: t.TempDir()})
	must(t, err)
	defer agent.Close(t.Context())
	for _, bad := range []int{100, 80} { // the first are from before srdlq
		must(t, c.Produce("t", 0, strings.Fields("1 2 3"+strings.Repeat(" x", bad))...))
		c.Drain()
		e.Observe(agent.Cycle(t.Context()))
	}
	logged := len(c.Job("shop", "orders").Logged()) / 2
	const job = `db_name="shop",load_job="orders"`
	figures := []string{
		"srdlq_rows_loaded_total{" + job + "} 6", "srdlq_rows_rejected_total{" + job + "} 180", "srdlq_rows_read_total{" + job + "} 186",
		fmt.Sprintf("srdlq_rows_captured{%s} %d", job, logged), fmt.Sprintf(`srdlq_rows_missing{cause="log_capped",%s} %d`, job, 80-logged),
		fmt.Sprintf("srdlq_rows_open{%s} %d", job, 2*logged), `srdlq_job_health{db_name="shop",health="healthy",load_job="orders"} 1`,
		"srdlq_job_muted{" + job + "} 0",
	}
	text := wantLines(t, e, append(figures, "srdlq_starrocks_up 1", "srdlq_store_up 1", `srdlq_cycle_duration_seconds_count{outcome="ok"} 2`)...)
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}

	e.awaitFresh(t.Context())
	e.opts.Config.Metrics.Refresh = config.Day
	before := c.Traffic().Statements
	if get(t, e, "/metrics"); c.Traffic().Statements != before {
		t.Error("a scrape within metrics.refresh made a query")
	}
	c.StopFE(0)
	e.Observe(agent.Cycle(t.Context()))
	wantLines(t, e, append(figures, "srdlq_starrocks_up 0", "srdlq_store_up 0")...)
}

func TestAJobIsReportedOnceAndOnlyByItsAgent(t *testing.T) {
	t.Parallel()
	e := exporter(t, nil)
	background(t, e.refresh)
	job := func(id int64, name, standby string) collector.JobStatus {
		return collector.JobStatus{Standby: standby, Job: starrocks.Job{ID: id, Database: "d", Name: name, Counters: starrocks.Counters{ErrorRows: id}}}
	}
	const odd = "a\"\\\n\xff"
	e.Observe(collector.Report{StoreErr: io.EOF, Jobs: []collector.JobStatus{job(1, odd, ""), job(7, odd, ""), job(3, "theirs", "other")}})
	text := wantLines(t, e, `srdlq_rows_rejected_total{db_name="d",load_job="a\"\\\n`+"\uFFFD"+`"} 7`, `srdlq_jobs{role="standby"} 1`)
	if strings.Contains(text, "theirs") {
		t.Error("a standby reports the job")
	}
}

func TestProbesPassThroughAnOutage(t *testing.T) {
	t.Parallel()
	e := exporter(t, nil)
	for _, want := range []string{"[200 200 503 503 404]", "[200 200 200 200 404]"} {
		var got []int
		for _, path := range []string{"/-/healthy", "/healthz", "/-/ready", "/readyz", "/debug/pprof/"} {
			code, _ := get(t, e, path)
			got = append(got, code)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
		e.Observe(collector.Report{PollErr: starrocks.ErrUnreachable})
	}
}

// lines is a log that hands each line to the test.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestATakenPortStopsTheAgentOnlyIfItWasChosen(t *testing.T) {
	t.Parallel()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	e, log := exporter(t, nil), make(lines, 10)
	e.opts.Log, e.opts.Config.Metrics = zerolog.New(log), config.Metrics{Listen: taken.Addr().String(), Chosen: true}
	if err := e.Serve(t.Context()); err == nil || !strings.Contains(err.Error(), "set metrics.listen") {
		t.Errorf("got %v", err)
	}
	e.opts.Config.Metrics.Chosen = false
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- e.Serve(ctx) }()
	line := <-log
	if stop(); !strings.Contains(line, "until the default port is free") || <-served != nil {
		t.Errorf("logged %s", line)
	}
}

func TestTheWebConfigAsksForAPassword(t *testing.T) {
	t.Parallel()
	e, log, file := exporter(t, nil), make(lines, 10), filepath.Join(t.TempDir(), "web.yml")
	e.opts.Log, e.opts.Config.Metrics = zerolog.New(log), config.Metrics{Listen: "127.0.0.1:0", WebConfig: config.Path(file)}
	if err := e.Serve(t.Context()); err == nil || !strings.Contains(err.Error(), "metrics.web_config") {
		t.Errorf("a missing file gives %v", err)
	}
	must(t, os.WriteFile(file, []byte("basic_auth_users: {ops: '$2a$04$EoBNEE81dVFhwnYO2YtFVeNcMZprqfrAlnI0AW9vB3uNgRAhc22Sy'}"), 0o600))
	background(t, func(ctx context.Context) {
		if err := e.Serve(ctx); err != nil {
			log <- err.Error()
		}
	})
	_, rest, _ := strings.Cut(<-log, `"address":"`)
	address, _, _ := strings.Cut(rest, `"`)
	for user, want := range map[string]int{"": http.StatusUnauthorized, "ops:wrong@": http.StatusUnauthorized, "ops:right@": http.StatusOK} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+user+address+"/metrics", nil)
		must(t, err)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		if resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("%q gets %d", user, resp.StatusCode)
		}
	}
}

func TestEveryMetricIsInTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	e := exporter(t, nil)
	for _, src := range append(e.live, e.stored...) {
		for _, m := range src.metrics {
			if !strings.Contains(string(manual), "| `"+m.name+"` |") {
				t.Errorf("docs/metrics.md has no row for %s", m.name)
			}
		}
	}
}
