package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxRecordBytes = 64 << 20  // below it, the broker decides what is too large
	groupBytes     = 900 << 10 // fits a batch of Kafka's default max.message.bytes
)

// Produce writes the records' keys, values and headers, and waits for all in-sync replicas. A key picks the partition
// as in Java's client. It returns one error for each record: nil if Kafka has it, and then its Partition and Offset
// are set. A record that is [ErrTooLarge] does not affect the others. After any other failure the remaining records
// get the same error, and those that were under way may still arrive.
func (t *Topic) Produce(ctx context.Context, records []*Record) []error {
	errs := make([]error, len(records))
	stop := t.prepare(ctx)
	var group []int
	size := 0
	for i, record := range records {
		group, size = append(group, i), size+sizeOf(record)
		if i+1 == len(records) || size+sizeOf(records[i+1]) > groupBytes {
			stop = t.produce(ctx, records, errs, group, stop)
			group, size = nil, 0
		}
	}
	return errs
}

// Writable returns [ErrGone] or [ErrDenied] if the broker says that Produce would fail so. It writes nothing.
func (t *Topic) Writable(ctx context.Context) error {
	return t.persist(ctx, "Write", func(ctx context.Context, _ time.Duration) error {
		if _, err := t.metadata(ctx, freshly); err != nil {
			return err
		}
		req := kmsg.NewPtrMetadataRequest()
		req.Topics, req.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &t.name}}, true
		resp, err := req.RequestWith(ctx, t.client)
		if err != nil || len(resp.Topics) == 0 {
			return err
		}
		// A broker that does not tell sends no bits, or only the sign.
		if allowed := resp.Topics[0].AuthorizedOperations; allowed > 0 && allowed&(1<<kmsg.ACLOperationWrite) == 0 {
			return kerr.TopicAuthorizationFailed
		}
		return nil
	})
}

// prepare reports at once an outage or a bad login, which the producer would retry until the deadline.
func (t *Topic) prepare(ctx context.Context) error {
	return t.persist(ctx, "Write", func(ctx context.Context, _ time.Duration) error {
		topic, err := t.metadata(ctx, freshly)
		if err != nil {
			return err
		}
		// The client holds on to a topic that was deleted, and would fail for ever on its successor.
		if before, ok := t.client.topicIDs.Swap(t.name, topic.TopicID); ok && before != topic.TopicID {
			t.client.PurgeTopicsFromProducing(t.name)
		}
		return nil
	})
}

func sizeOf(r *Record) int {
	const framing = 16
	size := framing + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += framing + len(h.Key) + len(h.Value)
	}
	return size
}

// produce sends a group of the records, unless there is a reason to stop, and returns the reason to stop now.
func (t *Topic) produce(ctx context.Context, records []*Record, errs []error, group []int, stop error) error {
	if stop != nil || len(group) == 0 {
		for _, i := range group {
			errs[i] = stop
		}
		return stop
	}
	limited, cancel := context.WithTimeout(ctx, t.client.timeout)
	defer cancel()
	copies, index := make([]*Record, len(group)), make(map[*Record]int, len(group))
	for n, i := range group {
		copies[n] = &Record{Topic: t.name, Key: records[i].Key, Value: records[i].Value, Headers: records[i].Headers}
		index[copies[n]] = i
	}
	for _, result := range t.client.ProduceSync(limited, copies...) {
		i := index[result.Record]
		if errs[i] = t.explainProduce(ctx, result.Err); result.Err == nil {
			records[i].Partition, records[i].Offset = result.Record.Partition, result.Record.Offset
		}
	}
	var refused []int
	for _, i := range group {
		if errors.Is(errs[i], ErrTooLarge) {
			refused = append(refused, i)
		} else if errs[i] != nil {
			stop = errs[i]
		}
	}
	if len(group) == 1 {
		return stop
	}
	// A broker refuses a whole batch, so halve it until the record at fault is alone.
	stop = t.produce(ctx, records, errs, refused[:len(refused)/2], stop)
	return t.produce(ctx, records, errs, refused[len(refused)/2:], stop)
}

func (t *Topic) explainProduce(ctx context.Context, err error) error {
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case is(err, context.DeadlineExceeded, kgo.ErrRecordTimeout, kerr.NotEnoughReplicas):
		return fail(ErrStalled, "Kafka at %s did not acknowledge records for topic %s in %v: check that its partitions have leaders and enough in-sync replicas",
			t.client.seeds, t.name, t.client.timeout.Round(time.Millisecond))
	}
	return t.explain(err, "Write")
}
