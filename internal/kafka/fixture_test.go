package kafka_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// broker is a cluster with the topic orders, of two partitions.
type broker struct {
	*kfake.Cluster
	t testing.TB
}

func start(t testing.TB, opts ...kfake.Opt) broker {
	t.Helper()
	c, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(2), kfake.SeedTopics(2, "orders")}, opts...)...)
	must(t, err)
	t.Cleanup(c.Close)
	return broker{c, t}
}

func (b broker) source(topic string) starrocks.Source {
	return starrocks.Source{Type: "KAFKA", Topic: topic, Brokers: b.ListenAddrs()}
}

func open(t testing.TB, source starrocks.Source, opts kafka.Options) *kafka.Topic {
	t.Helper()
	pool := kafka.NewPool(opts)
	t.Cleanup(pool.Close)
	topic, err := pool.Topic(source)
	must(t, err)
	return topic
}

func (b broker) topic(name string) *kafka.Topic { return open(b.t, b.source(name), kafka.Options{}) }

// impatient is for tests that wait for the timeout.
func (b broker) impatient() *kafka.Topic {
	return open(b.t, b.source("orders"), kafka.Options{Timeout: 2 * time.Second})
}

func (b broker) client(opts ...kgo.Opt) *kgo.Client {
	c, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("orders"),
		kgo.ProducerLinger(0), kgo.DisableClientMetrics(),
	}, opts...)...)
	must(b.t, err)
	b.t.Cleanup(c.Close)
	return c
}

// fill appends n records whose values are their partition and a count, padded to a size.
func (b broker) fill(partition int32, n, size int, opts ...kgo.Opt) {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, "%-*s", size, fmt.Sprint(partition, "/", i))}
	}
	must(b.t, b.client(opts...).ProduceSync(context.Background(), records...).FirstErr())
}

func values(ctx context.Context, topic *kafka.Topic, ranges ...kafka.Range) (got []string, tally kafka.Tally, err error) {
	tally, err = topic.Read(ctx, ranges, func(r *kafka.Record) error {
		got = append(got, string(r.Value))
		return nil
	})
	return got, tally, err
}

func span(partition int32, from, to int64) kafka.Range {
	return kafka.Range{Partition: partition, From: from, To: to}
}
