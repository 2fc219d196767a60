package republish_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/srdlq/srdlq/internal/alert"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/doctor"
	"github.com/srdlq/srdlq/internal/metrics"
	"github.com/srdlq/srdlq/test/simcluster"
)

func (f *fixture) config(yaml string) *config.Config {
	file := filepath.Join(f.t.TempDir(), "srdlq.yaml")
	must(f.t, os.WriteFile(file, []byte(yaml), 0o600))
	cfg, err := config.Load(config.Sources{File: file, StarRocks: f.SQLAddr(), StarRocksHTTP: f.HTTPAddr()})
	must(f.t, err)
	return cfg
}

const republishing = "republish: {topic: '{topic}.dlq'}\n"

func TestAnOldBacklogRaisesOneAlertUntilItIsSent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	expect := func(yaml, want string) {
		t.Helper()
		alerts, err := alert.Check(t.Context(), alert.Options{Config: f.config(yaml), Store: f.store})
		must(t, err)
		alerts = slices.DeleteFunc(alerts, func(a alert.Alert) bool { return a.Rule != "republish_backlog" })
		if len(alerts) != min(len(want), 1) || want != "" && (alerts[0].Job != "a" || !strings.Contains(alerts[0].Summary, want)) {
			t.Errorf("got %+v, want %q", alerts, want)
		}
	}
	predecessor := f.letter("a0")
	predecessor.JobID = 1
	f.save(predecessor, f.letter("a1"))
	expect(republishing, "")
	f.Advance(16 * time.Minute)
	f.add("a2", "b1")
	expect(republishing, "3 letters still to be republished")
	expect("", "")
	must(t, f.Exec("DELETE FROM dlq.dead_letters WHERE id = 'a0'"))
	must(t, f.publish())
	expect(republishing, "")
}

func TestTheBacklogIsInTheMetrics(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	must(t, f.Kafka().CreateTopic("b.dlq", 1, map[string]string{"max.message.bytes": "80"}))
	f.add("b1")
	must(t, f.publish())
	f.add("a1", "a2")
	f.Advance(60_010 * time.Second)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	cfg := f.config(republishing + "metrics: {listen: '" + free.Addr().String() + "'}")
	must(t, f.store.Client().SyncClock(t.Context()))
	exporter := metrics.New(metrics.Options{Config: cfg, Store: f.store, Registry: prometheus.NewRegistry()})
	exporter.Observe(f.report(t))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	served := make(chan error)
	must(t, free.Close())
	go func() { served <- exporter.Serve(ctx) }()
	defer func() { stop(); must(t, <-served) }()

	var page []byte
	for ; !strings.Contains(string(page), "srdlq_republish_backlog_rows{") && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+free.Addr().String()+"/metrics", nil)
		must(t, err)
		if resp, err := http.DefaultClient.Do(req); err == nil {
			page, err = io.ReadAll(resp.Body)
			must(t, errors.Join(err, resp.Body.Close()))
		}
	}
	for _, want := range []string{
		`backlog_rows{db_name="shop",load_job="a"} 2` + "\n", `backlog_rows{db_name="shop",load_job="b"} 0`,
		`backlog_age_seconds{db_name="shop",load_job="a"} 60`, `backlog_age_seconds{db_name="shop",load_job="b"} 0`,
		`too_large_rows{db_name="shop",load_job="a"} 0`, `too_large_rows{db_name="shop",load_job="b"} 1`,
	} {
		if !strings.Contains(string(page), "srdlq_republish_"+want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestDoctorSaysWhyATopicWouldNotDo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	must(t, errors.Join(f.CreateTopic("good", 1), f.Kafka().CreateTopic("state", 1, map[string]string{"cleanup.policy": "compact"})))
	guarded, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "right"))
	must(t, err)
	defer guarded.Close()
	for keys, want := range map[string]string{
		"topic: good":                     "ok Its letters go to topic good",
		"topic: new":                      "ok Topic new will be created",
		"topic: new, create_topic: false": "failed Topic new does not exist",
		"topic: state":                    "risk Topic state is compacted",
		"topic: b":                        "failed Its letters cannot be republished: job shop.b consumes topic b",
		"topic: x, brokers: '" + guarded.ListenAddrs()[0] + "'": "add these brokers to kafka.clusters, with tls and sasl",
		"": "",
	} {
		var got []string
		for _, finding := range doctor.Examine(t.Context(), doctor.Options{Config: f.config("republish: {" + keys + "}"), Store: f.store}) {
			if finding.Check == "republish" {
				got = append(got, fmt.Sprint(finding.Level, " ", finding.Text))
			}
		}
		if len(got) != min(len(want), 2) || want != "" && (got[0] != got[1] || !strings.Contains(got[0], want)) {
			t.Errorf("%s gives %q", keys, got)
		}
	}
	if f.Kafka().TopicInfo("new") != nil {
		t.Error("doctor created a topic")
	}
}
