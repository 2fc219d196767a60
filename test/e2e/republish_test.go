package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

func needKcat(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// kcatLines returns each record of a topic in one of kcat's formats.
func kcatLines(t *testing.T, broker, topic, format string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "kcat", "-C", "-b", broker, "-t", topic, "-e", "-q", "-X", "fetch.wait.max.ms=10", "-f", format+"<end>").Output()
	if err != nil {
		t.Fatalf("kcat: %v", err)
	}
	lines := strings.Split(string(out), "<end>")
	return lines[:len(lines)-1]
}

func jobToRepublish(c *harness.Cluster) *harness.Job {
	return c.CreateJob(harness.JobSpec{
		Name: "orders", Columns: "id BIGINT, qty INT", Properties: `"format" = "json", "strict_mode" = "true", "max_error_number" = "100000"`,
	})
}

func awaitRowCount(c *harness.Cluster, table string, want int) {
	c.Eventually(func() error {
		rows, err := c.TryQuery("SELECT id FROM {store}." + table)
		if err == nil && len(rows) != want {
			err = fmt.Errorf("%s has %d rows, want %d", table, len(rows), want)
		}
		return err
	})
}

func TestKcatReadsRepublishedLettersInEachStyle(t *testing.T) {
	t.Parallel()
	needKcat(t)
	for style, want := range map[string][]string{
		"connect": {"__connect.errors.topic=shop_orders", "__connect.errors.partition=0", "__connect.errors.offset=1", "__connect.errors.exception.class.name=TYPE_MISMATCH", "__connect.errors.exception.message=MESSAGE"},
		"streams": {"__streams.errors.topic=shop_orders", "__streams.errors.partition=0", "__streams.errors.offset=1", "__streams.errors.exception=TYPE_MISMATCH", "__streams.errors.message=MESSAGE"},
		"spring":  {"kafka_dlt-original-topic=shop_orders", "kafka_dlt-exception-fqcn=TYPE_MISMATCH", "kafka_dlt-exception-message=MESSAGE"},
	} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			c := harness.Simulate(t, simcluster.Options{})
			job, agent := jobToRepublish(c), c.Agent(harness.Settings{"republish.topic": `"{topic}.dlq"`, "republish.headers": style})
			agent.Do("collect")
			job.Produce(0, `{"id": 1, "qty": 1}`, `{"id": 2, "qty": "many"}`)
			c.Sim.Drain()
			agent.Do("collect")
			letters, err := c.Letters("true")
			c.Must(err)
			got := kcatLines(t, c.KafkaAddrs[0], "shop_orders.dlq", "%s|,%h,")
			if len(got) != 1 || len(letters) != 1 || !strings.HasPrefix(got[0], letters[0]["payload"]+"|") {
				t.Fatalf("kcat read %q, and the letters are %v", got, letters)
			}
			for _, h := range append(want, "srdlq.id="+letters[0]["id"], "srdlq.job=shop.orders", "srdlq.column=qty") {
				if h = strings.Replace(h, "MESSAGE", letters[0]["error_message"], 1); !strings.Contains(got[0], ","+h+",") {
					t.Errorf("%q lacks %q", got[0], h)
				}
			}
			if style != "spring" {
				return
			}
			// Its plain format ends a value at the first zero byte.
			out, err := exec.CommandContext(t.Context(), "kcat", "-C", "-b", c.KafkaAddrs[0], "-t", "shop_orders.dlq", "-c", "1", "-q", "-J").Output()
			c.Must(err)
			for _, h := range []string{`"kafka_dlt-original-partition","` + strings.Repeat(`\u0000`, 4) + `"`, `"kafka_dlt-original-offset","` + strings.Repeat(`\u0000`, 7) + `\u0001"`} {
				if !strings.Contains(string(out), h) {
					t.Errorf("%s lacks %s", out, h)
				}
			}
		})
	}
}

func TestAKilledAgentAndABrokerOutageLoseNoRepublishedLetter(t *testing.T) {
	t.Parallel()
	needKcat(t)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	var down, hung atomic.Bool
	var unanswered atomic.Int64
	broker.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		switch broker.KeepControl(); {
		case down.Load():
			return nil, errors.New("down"), true
		case hung.Load() && req.Key() == kmsg.Produce.Int16():
			unanswered.Add(1)
			return nil, nil, true
		}
		return nil, nil, false
	})
	c := harness.Simulate(t, simcluster.Options{})
	job := jobToRepublish(c)
	agent := c.Agent(harness.Settings{
		"republish.topic": "dlq", "republish.brokers": broker.ListenAddrs()[0], "republish.retry_after": "50ms", "kafka.timeout": "10m",
	})
	agent.Start()
	c.AwaitWatched(job)
	rejected := 0
	reject := func() {
		for range 10 {
			rejected++
			job.Produce(0, fmt.Sprintf(`{"id": %d, "qty": "many"}`, rejected))
		}
		c.Sim.Drain()
		awaitRowCount(c, "letters", rejected)
	}
	await := func(what string, done func() bool) {
		c.Eventually(func() error {
			if !done() {
				return errors.New("waiting for " + what)
			}
			return nil
		})
	}

	down.Store(true)
	reject()
	await("the outage to be logged", func() bool { return agent.Failing("republish") })
	reject()
	down.Store(false)
	awaitRowCount(c, "republished", rejected)
	await("the outage to end", func() bool { return !agent.Failing("republish") })

	// Killed before Kafka has the records. Collection goes on while the broker hangs.
	hung.Store(true)
	reject()
	await("a request to hang", func() bool { return unanswered.Load() > 0 })
	reject()
	agent.Kill()
	hung.Store(false)
	agent.Start()
	awaitRowCount(c, "republished", rejected)

	// Killed after Kafka has them, and before the store knows.
	var recording atomic.Bool
	killed := make(chan struct{})
	c.Sim.SetHook(func(e simcluster.Event) {
		if !e.Done && e.Request != nil && strings.Contains(e.Request.URL.Path, "/republished/") && !recording.Swap(true) {
			<-killed
		}
	})
	reject()
	await("receipts to be on their way", recording.Load)
	agent.Kill()
	close(killed)
	agent.Start()
	awaitRowCount(c, "republished", rejected)

	var got, want []string
	for _, headers := range kcatLines(t, broker.ListenAddrs()[0], "dlq", "%h") {
		_, rest, _ := strings.Cut(headers, "srdlq.id=")
		id, _, _ := strings.Cut(rest, ",")
		got = append(got, id)
	}
	for _, row := range c.Query("SELECT id FROM {store}.letters ORDER BY id") {
		want = append(want, row["id"])
	}
	slices.Sort(got)
	if sent := len(got); !slices.Equal(slices.Compact(got), want) || sent <= rejected || sent > rejected+10 {
		t.Errorf("kcat read %d records for %d letters, of which only the last ten may be repeated", sent, rejected)
	}
}
