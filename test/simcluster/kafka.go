package simcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
)

const (
	kafkaTimeout  = 10 * time.Second
	maxKafkaBytes = 64 << 20
)

func (c *Cluster) startKafka() (err error) {
	c.kafka, err = kfake.NewCluster(slices.Concat([]kfake.Opt{
		kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(c.opts.Partitions), kfake.ListenFn(c.listenAsBroker),
	}, c.opts.Kafka)...)
	if err != nil {
		return err
	}
	c.client, err = kgo.NewClient(append(c.clientOptions(), kgo.DisableIdempotentWrite())...)
	return err
}

func (c *Cluster) clientOptions() []kgo.Opt {
	access := c.opts.KafkaClient // TLS brings a dialer of its own
	if len(access) == 0 {
		access = []kgo.Opt{kgo.Dialer(c.dialBroker)}
	}
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.KafkaAddr()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.MaxBufferedRecords(1 << 20),
	}, access)
}

// KafkaAddr returns the broker's host:port. Jobs read from this broker whatever their kafka_broker_list says.
func (c *Cluster) KafkaAddr() string { return c.kafka.ListenAddrs()[0] }

// Kafka returns the broker, for its own faults and controls. Only the cluster may close it.
func (c *Cluster) Kafka() *kfake.Cluster { return c.kafka }

// CreateTopic creates a topic, or adds partitions to one that has fewer. A topic also appears, with
// [Options.Partitions] partitions, when it is first produced to or named by a job.
func (c *Cluster) CreateTopic(topic string, partitions int) error {
	err := c.kafka.CreateTopic(topic, int32(partitions), nil)
	if !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	switch have := len(c.kafka.PartitionInfos(topic)); {
	case have == partitions:
		return nil
	case have > partitions:
		return fmt.Errorf("topic %s already has %d partitions", topic, have)
	}
	ctx, cancel := context.WithTimeout(c.ctx, kafkaTimeout)
	defer cancel()
	responses, err := kadm.NewClient(c.client).UpdatePartitions(ctx, partitions, topic)
	if err != nil {
		return fmt.Errorf("add partitions to topic %s: %w", topic, err)
	}
	c.client.PurgeTopicsFromProducing(topic)
	return responses.Error()
}

func (c *Cluster) ensureTopic(topic string, partitions int) error {
	if c.kafka.TopicInfo(topic) != nil {
		return nil
	}
	err := c.kafka.CreateTopic(topic, int32(max(partitions, c.opts.Partitions)), nil)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

// Produce appends one message for each value to a partition, and returns when the broker has them.
func (c *Cluster) Produce(topic string, partition int32, values ...string) error {
	return c.ProduceRecords(mapSlice(values, func(value string) *kgo.Record {
		return &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
	})...)
}

// ProduceRecords is Produce for messages with keys, headers or timestamps, and for tombstones. Each record goes to
// its own Topic and Partition and gets its Offset. One without a Timestamp gets the cluster's time.
func (c *Cluster) ProduceRecords(records ...*kgo.Record) error { return c.produce(c.client, records) }

func (c *Cluster) produce(client *kgo.Client, records []*kgo.Record) error {
	now, partitions := c.Now(), map[string]int{}
	for _, r := range records {
		partitions[r.Topic] = max(partitions[r.Topic], int(r.Partition)+1)
		if r.Timestamp.IsZero() {
			r.Timestamp = now
		}
	}
	for topic, n := range partitions {
		if err := c.ensureTopic(topic, n); err != nil {
			return fmt.Errorf("create topic %s: %w", topic, err)
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, time.Minute)
	defer cancel()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	return nil
}

// source is where a task reads.
type source struct {
	topic       string
	uncommitted bool // isolation.level is read_uncommitted
}

// end returns the offset after the last message that the source may read.
func (s source) end(p *kfake.PartitionInfo) int64 {
	if s.uncommitted {
		return p.HighWatermark
	}
	return p.LastStableOffset
}

// consume reads at most limit messages of a range, and returns them with the offset to go on from.
// That offset passes over transaction markers and aborted messages.
func (c *Cluster) consume(s source, r Range, limit int) (messages []ingest.Message, next int64, err error) {
	for next = r.From; next < r.To; {
		records, after, err := c.fetch(s, r.Partition, next)
		if err != nil {
			return nil, 0, err
		}
		for _, m := range records {
			if m.Offset >= r.To {
				break
			}
			if len(messages) == limit {
				return messages, m.Offset, nil
			}
			messages = append(messages, ingest.Message{
				Topic: s.topic, Partition: r.Partition, Offset: m.Offset,
				Value: m.Value, Key: m.Key, TimestampMS: m.Timestamp.UnixMilli(),
			})
		}
		if after <= next {
			break
		}
		next = min(after, r.To)
	}
	return messages, next, nil
}

// fetch sends one Fetch request. A consumer for each task would cost far more than the tasks do.
func (c *Cluster) fetch(s source, partition int32, offset int64) ([]*kgo.Record, int64, error) {
	info := c.kafka.TopicInfo(s.topic)
	if info == nil {
		return nil, 0, kerr.UnknownTopicOrPartition
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = maxKafkaBytes
	req.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: info.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	opts := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: s.topic, Partition: partition}
	if !s.uncommitted {
		req.IsolationLevel, opts.IsolationLevel = 1, kgo.ReadCommitted()
	}
	ctx, cancel := context.WithTimeout(c.ctx, kafkaTimeout)
	defer cancel()
	resp, err := req.RequestWith(ctx, c.client.Broker(int(c.kafka.LeaderFor(s.topic, partition))))
	if err != nil {
		return nil, 0, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil, offset, err
	}
	fetched, next := kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}
