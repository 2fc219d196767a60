package republish_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/republish"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a cluster with the jobs shop.a and shop.b, which read the topics a and b, and an agent that holds both.
type fixture struct {
	*simcluster.Cluster
	*agent
	t     testing.TB
	store *store.Store
	pool  *kafka.Pool
}

type agent struct {
	collector *collector.Collector
	publisher *republish.Publisher
}

func newFixture(t testing.TB, sim simcluster.Options, adjust func(*republish.Options)) *fixture {
	t.Helper()
	cluster, err := simcluster.Start(sim)
	must(t, err)
	t.Cleanup(cluster.Close)
	client, err := starrocks.Open(starrocks.Options{
		Addresses: []string{cluster.SQLAddr()}, HTTPAddresses: []string{cluster.HTTPAddr()}, User: "root", Timeout: 2 * time.Minute,
	})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	f := &fixture{Cluster: cluster, t: t, store: store.New(client, store.Options{}), pool: kafka.NewPool(kafka.Options{})}
	t.Cleanup(f.pool.Close)
	must(t, f.Exec("CREATE DATABASE shop", "CREATE TABLE shop.sales (id BIGINT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)"))
	f.createJob("a", "a")
	f.createJob("b", "b")
	f.Round()
	f.agent = f.newAgent("first", adjust)
	return f
}

func (f *fixture) createJob(name, topic string) {
	must(f.t, f.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.%s ON sales FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %q)`, name, f.KafkaAddr(), topic)))
}

func (f *fixture) newAgent(name string, adjust func(*republish.Options)) *agent {
	c, err := collector.Open(collector.Options{Store: f.store, StateDir: f.t.TempDir(), LeaseTTL: 24 * time.Hour})
	must(f.t, err)
	must(f.t, c.Cycle(f.t.Context()).Err())
	opts := republish.Options{
		Store: f.store, Kafka: f.pool, Target: republish.Target{Topic: "{topic}.dlq", Create: true}, Format: republish.Format{Headers: republish.Connect},
		Collecting: c.Lease(), Adopting: f.store.Lease(store.LeaseOptions{Holder: name, Purpose: "republish", TTL: 24 * time.Hour}), RetryAfter: time.Nanosecond,
	}
	if adjust != nil {
		adjust(&opts)
	}
	return &agent{c, republish.New(opts)}
}

// letter returns a letter of job a or b, by the first character of its id.
func (f *fixture) letter(id string) deadletter.Letter {
	job := id[:1]
	return deadletter.Letter{
		ID: id, JobID: f.Job("shop", job).ID, Database: "shop", JobName: job, Table: "sales", RejectedAt: f.Now(), CollectedAt: f.Now(),
		Outcome: deadletter.OutcomeRejected, Code: deadletter.TypeMismatch, Payload: []byte(id), PayloadKind: deadletter.PayloadRow,
		Origin: deadletter.Origin{Topic: job},
	}
}

func (f *fixture) save(letters ...deadletter.Letter) {
	f.t.Helper()
	must(f.t, f.store.SaveLetters(f.t.Context(), letters))
}

func (f *fixture) add(ids ...string) {
	f.t.Helper()
	var letters []deadletter.Letter
	for _, id := range ids {
		letters = append(letters, f.letter(id))
	}
	f.save(letters...)
}

// report runs a cycle, and makes it one that calls for a look.
func (a *agent) report(t testing.TB) collector.Report {
	report := a.collector.Cycle(t.Context())
	report.Letters = 1
	return report
}

func (a *agent) publishAfter(t testing.TB, report collector.Report) error {
	a.publisher.Hurry()
	return a.publisher.Publish(t.Context(), report)
}

func (f *fixture) publish() error { return f.publishAfter(f.t, f.report(f.t)) }

func (f *fixture) mustFail(part string) {
	f.t.Helper()
	if err := f.publish(); err == nil || !strings.Contains(err.Error(), part) {
		f.t.Fatalf("got %v, want %q", err, part)
	}
}

func (f *fixture) records(broker *kfake.Cluster, name string) (records []*kafka.Record) {
	f.t.Helper()
	if broker.TopicInfo(name) == nil {
		return nil
	}
	topic, err := f.pool.Topic(starrocks.Source{Type: "KAFKA", Topic: name, Brokers: broker.ListenAddrs()})
	must(f.t, err)
	held, err := topic.Offsets(f.t.Context())
	must(f.t, err)
	_, err = topic.Read(f.t.Context(), held, func(r *kafka.Record) error { records = append(records, r); return nil })
	must(f.t, err)
	return records
}

func ids(records []*kafka.Record) string {
	var ids []string
	for _, r := range records {
		ids = append(ids, header(r, "srdlq.id"))
	}
	return strings.Join(slices.Sorted(slices.Values(ids)), " ")
}

// expect checks the ids in a topic, repeats included.
func (f *fixture) expect(topic, want string) {
	f.t.Helper()
	if got := ids(f.records(f.Kafka(), topic)); got != want {
		f.t.Fatalf("topic %s holds %q, want %q", topic, got, want)
	}
}

func (f *fixture) backlog() (letters int64) {
	backlogs, err := republish.Backlogs(f.t.Context(), f.store, f.publisher.Target, starrocks.JobFilter{})
	must(f.t, err)
	for _, b := range backlogs {
		letters += b.Letters
	}
	return letters
}

func otherBroker(t testing.TB) *kfake.Cluster {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ClusterID("other"))
	must(t, err)
	t.Cleanup(broker.Close)
	return broker
}
