package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// site is a cluster with the table shop.orders, and a webhook.
type site struct {
	*simcluster.Cluster
	t     *testing.T
	inbox *inbox
}

func newSite(t *testing.T, version schema.Version) *site {
	t.Helper()
	c, err := simcluster.Start(simcluster.Options{Version: version, Partitions: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	s := &site{c, t, newInbox(t)}
	s.must(c.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1"))
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// job creates a strict CSV job, unless properties say otherwise, on a topic of its name.
func (s *site) job(name string, properties ...string) {
	s.t.Helper()
	clause := `COLUMNS TERMINATED BY ","`
	if len(properties) == 0 {
		properties = []string{`"max_error_number" = "1000000"`}
	} else if strings.Contains(properties[0], "json") {
		clause = ""
	}
	s.must(s.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.%s ON orders %s PROPERTIES ("strict_mode" = "true", %s) FROM KAFKA ("kafka_broker_list" = %q,`+
		` "kafka_topic" = %[1]q, "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, name, clause, strings.Join(properties, ", "), s.KafkaAddr())))
	s.Round()
}

// load has a job read some good rows and some bad ones.
func (s *site) load(job string, good, bad int) {
	s.t.Helper()
	s.must(s.Produce(job, 0, slices.Concat(slices.Repeat([]string{"1,1"}, good), slices.Repeat([]string{"2,s3cret"}, bad))...))
	s.Round()
}

func loadConfig(t *testing.T, yaml string, src config.Sources) *config.Config {
	t.Helper()
	src.File = filepath.Join(t.TempDir(), "srdlq.yaml")
	if err := os.WriteFile(src.File, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(src)
	if err == nil {
		err = Validate(cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// stepper is an agent that a test moves one cycle at a time.
type stepper struct {
	*site
	cfg       *config.Config
	dir       string
	store     *store.Store
	collector *collector.Collector
	watcher   *Watcher
}

// agent takes further keys of the section alerts, and after them any other sections.
func (s *site) agent(yaml string) *stepper {
	s.t.Helper()
	a := &stepper{site: s, dir: s.t.TempDir(), cfg: loadConfig(s.t,
		fmt.Sprintf("kafka: {recover: false}\nalerts:\n  interval: 0s\n  group_wait: 0s\n  receivers: {type: webhook, url: %q}\n  %s", s.inbox.URL, yaml),
		config.Sources{StarRocks: s.SQLAddr(), StarRocksHTTP: s.HTTPAddr()})}
	a.start()
	s.t.Cleanup(a.stop)
	a.step()
	return a
}

func (a *stepper) start() {
	a.t.Helper()
	var err error
	a.store, err = a.cfg.OpenStore()
	a.must(err)
	a.collector, err = collector.Open(collector.Options{Store: a.store, StateDir: a.dir, Jobs: a.cfg.Jobs.Filter(), Duties: []string{Duty(a.cfg)}})
	a.must(err)
	a.watcher, err = NewWatcher(WatcherOptions{Config: a.cfg, Store: a.store, Lease: a.collector.Lease(), StateDir: a.dir, Log: zerolog.Nop()})
	a.must(err)
}

func (a *stepper) stop() {
	if a.collector != nil {
		_ = a.collector.Close(context.WithoutCancel(a.t.Context())) // the cluster may be down
		a.store.Client().Close()
		a.collector = nil
	}
}

func (a *stepper) restart() {
	a.t.Helper()
	a.stop()
	a.start()
}

// step runs a cycle and its follow-ups, evaluates and delivers.
func (a *stepper) step() collector.Report {
	a.t.Helper()
	ctx := a.t.Context()
	report := a.collector.Cycle(ctx)
	for i := 0; report.More && i < 10; i++ {
		report = a.collector.Cycle(ctx)
	}
	a.must(a.watcher.Observe(ctx, report))
	for _, c := range a.watcher.Couriers() {
		a.must(c.Deliver(ctx))
	}
	if report.Err() == nil {
		a.must(a.watcher.Save(ctx))
	}
	return report
}

// recover steps until a cycle succeeds, since the collector rests after a failure.
func (a *stepper) recover() {
	a.t.Helper()
	for deadline := time.Now().Add(time.Minute); a.step().Err() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			a.t.Fatal("no cycle succeeds")
		}
	}
}

// after moves the cluster's clock and steps.
func (a *stepper) after(d time.Duration) {
	a.t.Helper()
	a.Advance(d)
	a.step()
}

// wantCheck compares what fires, and is not muted, with items such as "job_paused orders".
func (a *stepper) wantCheck(want ...string) []Alert {
	a.t.Helper()
	alerts, err := Check(a.t.Context(), Options{Config: a.cfg, Store: a.store})
	a.must(err)
	var got []string
	for _, alert := range alerts {
		if !alert.Muted {
			got = append(got, alert.Rule+" "+alert.Job)
		}
		if text := fmt.Sprint(alert); strings.Contains(text, "s3cret") || annotations(alert)["command"] == "" {
			a.t.Errorf("it holds a row, or no command: %s", text)
		}
	}
	if !slices.Equal(got, want) {
		a.t.Fatalf("got %q, want %q\n%+v", got, want, alerts)
	}
	return alerts
}

// wantMessages compares the webhook's messages since the last call with items such as "+JobPaused a, -JobPaused b".
func (s *site) wantMessages(want ...string) {
	s.t.Helper()
	var got []string
	for _, body := range s.inbox.take() {
		var payload struct {
			Alerts []struct {
				Status string
				Labels map[string]string
			}
		}
		s.must(json.Unmarshal(body, &payload))
		var items []string
		for _, a := range payload.Alerts {
			sign := map[string]string{"firing": "+", "resolved": "-"}[a.Status]
			items = append(items, strings.TrimSpace(sign+strings.TrimPrefix(a.Labels["alertname"], "Srdlq")+" "+a.Labels["load_job"]))
		}
		got = append(got, strings.Join(items, ", "))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got messages %q, want %q", got, want)
	}
}

// inbox is a receiver that keeps the bodies it accepts.
type inbox struct {
	*httptest.Server
	refuse atomic.Int32 // so many requests get a 503

	mu     sync.Mutex
	bodies [][]byte
	last   *http.Request
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{}
	in.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || in.refuse.Add(-1) >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.bodies, in.last = append(in.bodies, body), r
	}))
	t.Cleanup(in.Close)
	return in
}

func (in *inbox) take() [][]byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	bodies := in.bodies
	in.bodies = nil
	return bodies
}
