package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	retryPause  = 50 * time.Millisecond
	metadataAge = time.Minute
	freshly     = time.Nanosecond // as the age of metadata; zero would mean the client's default
)

// Topic is one topic of one cluster, which need not exist. It is safe for concurrent use.
type Topic struct {
	client    *client
	name      string
	committed bool // reads leave out aborted transactions, and stop at open ones
}

// Name returns the topic's name.
func (t *Topic) Name() string { return t.name }

// persist calls try until it succeeds, fails for good, or has failed for as long as the timeout. An error that is
// wrapped in [transient], or that Kafka calls retriable, is tried again, with metadata of the given age.
func (t *Topic) persist(ctx context.Context, operation string, try func(ctx context.Context, age time.Duration) error) error {
	limited, cancel := context.WithTimeout(ctx, t.client.timeout)
	defer cancel()
	var last error
	for age, pause := metadataAge, retryPause; limited.Err() == nil; age, pause = freshly, min(2*pause, time.Second) {
		err := try(limited, age)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case limited.Err() != nil && last != nil: // the earlier error says more than the deadline
			continue
		case !has[transient](err) && !kerr.IsRetriable(err):
			return t.explain(err, operation)
		}
		if last = err; age != metadataAge {
			select {
			case <-time.After(pause):
			case <-limited.Done():
			}
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case kerr.IsRetriable(last):
		return fail(ErrStalled, "topic %s at %s has not been available for %v: %v", t.name, t.client.seeds, t.client.timeout, last)
	case last == nil:
		last = limited.Err()
	}
	return t.explain(last, operation)
}

type transient struct{ error }

func (e transient) Unwrap() error { return e.error }

// metadata never creates the topic.
func (t *Topic) metadata(ctx context.Context, age time.Duration) (kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	resp, err := t.client.RequestCachedMetadata(ctx, req, age)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	if len(resp.Topics) != 1 {
		return kmsg.MetadataResponseTopic{}, fmt.Errorf("the broker described %d topics when asked for one", len(resp.Topics))
	}
	err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	switch {
	case err != nil && age != freshly:
		return t.metadata(ctx, freshly)
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		err = t.explain(err, "Describe") // Kafka calls it retriable
	}
	return resp.Topics[0], err
}

// ClusterID tells clusters apart, whatever addresses they are reached by. It is empty if the brokers have none.
func (t *Topic) ClusterID(ctx context.Context) (id string, err error) {
	err = t.persist(ctx, "Describe", func(ctx context.Context, _ time.Duration) error {
		m, err := kadm.NewClient(t.client.Client).BrokerMetadata(ctx)
		id = m.Cluster
		return err
	})
	return id, err
}

// Range is the offsets of a partition from From up to, but without, To.
type Range struct {
	Partition int32
	From, To  int64
}

// Offsets returns what each partition holds, in order of partition. To is where a reader at the topic's isolation
// level would stop.
func (t *Topic) Offsets(ctx context.Context) (held []Range, err error) {
	err = t.persist(ctx, "Describe", func(ctx context.Context, _ time.Duration) error {
		topic, err := t.metadata(ctx, freshly)
		if err != nil {
			return err
		}
		var partitions []int32
		for _, p := range topic.Partitions {
			partitions = append(partitions, p.Partition)
		}
		slices.Sort(partitions)
		held, err = t.held(ctx, t.committed, partitions...)
		return err
	})
	return held, err
}

func (t *Topic) held(ctx context.Context, committed bool, partitions ...int32) ([]Range, error) {
	const earliest, latest = -2, -1
	starts, err := t.listOffsets(ctx, earliest, false, partitions)
	if err != nil {
		return nil, err
	}
	ends, err := t.listOffsets(ctx, latest, committed, partitions)
	if err != nil {
		return nil, err
	}
	held := make([]Range, len(partitions))
	for i, p := range partitions {
		held[i] = Range{p, starts[p], ends[p]}
	}
	return held, nil
}

// listOffsets asks only about the given partitions, so that another one without a leader does no harm.
func (t *Topic) listOffsets(ctx context.Context, at int64, committed bool, partitions []int32) (map[int32]int64, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	if req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name}}; committed {
		req.IsolationLevel = 1
	}
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, at
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			offsets[p.Partition] = p.Offset
		}
	}
	if len(offsets) != len(partitions) {
		return nil, fmt.Errorf("the broker gave offsets for %d of %d partitions", len(offsets), len(partitions))
	}
	return offsets, nil
}

// Policy is how a topic sheds records.
type Policy struct {
	Compacted bool
	// Retention and RetentionBytes (of each partition) are negative if there is no limit, or the broker names none.
	Retention      time.Duration
	RetentionBytes int64
}

// Policy needs the ACL DescribeConfigs, which readers often lack: expect [ErrDenied].
func (t *Topic) Policy(ctx context.Context) (Policy, error) {
	settings := map[string]string{}
	err := t.persist(ctx, "DescribeConfigs", func(ctx context.Context, age time.Duration) error {
		if _, err := t.metadata(ctx, age); err != nil {
			return err
		}
		topics, err := kadm.NewClient(t.client.Client).DescribeTopicConfigs(ctx, t.name)
		if err != nil {
			return err
		}
		topic, err := topics.On(t.name, nil)
		for _, c := range topic.Configs {
			settings[c.Key] = c.MaybeValue()
		}
		return errors.Join(err, topic.Err)
	})
	if err != nil {
		return Policy{}, err
	}
	p := Policy{Compacted: strings.Contains(settings["cleanup.policy"], "compact"), Retention: -1, RetentionBytes: -1}
	if p.Compacted && !strings.Contains(settings["cleanup.policy"], "delete") {
		return p, nil
	}
	if d, err := time.ParseDuration(settings["retention.ms"] + "ms"); err == nil && d >= 0 { // centuries overflow
		p.Retention = d
	}
	if n, err := strconv.ParseInt(settings["retention.bytes"], 10, 64); err == nil {
		p.RetentionBytes = n
	}
	return p, nil
}

// Layout is how to create a topic. Zero means the broker's default.
type Layout struct {
	Partitions  int32
	Replication int16
	Retention   time.Duration
}

// Create makes a topic that is not compacted, and waits until the brokers know it. One that exists is left as it is.
func (t *Topic) Create(ctx context.Context, layout Layout) error {
	settings := map[string]*string{"cleanup.policy": new("delete")}
	if layout.Retention > 0 {
		settings["retention.ms"] = new(strconv.FormatInt(layout.Retention.Milliseconds(), 10))
	}
	if layout.Partitions == 0 {
		layout.Partitions = -1
	}
	if layout.Replication == 0 {
		layout.Replication = -1
	}
	return t.persist(ctx, "Create", func(ctx context.Context, _ time.Duration) error {
		resp, err := kadm.NewClient(t.client.Client).CreateTopic(ctx, layout.Partitions, layout.Replication, settings, t.name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("create it: %w %s", err, resp.ErrMessage)
		}
		if _, err = t.metadata(ctx, freshly); errors.Is(err, ErrGone) {
			return transient{err}
		}
		return err
	})
}

// Delete removes the topic and its records. One that does not exist is no error.
func (t *Topic) Delete(ctx context.Context) error {
	return t.persist(ctx, "Delete", func(ctx context.Context, _ time.Duration) error {
		resp, err := kadm.NewClient(t.client.Client).DeleteTopic(ctx, t.name)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("delete it: %w %s", err, resp.ErrMessage)
		}
		return nil
	})
}
