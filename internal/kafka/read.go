package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Tally accounts for the offsets that a read passed: each is a record, a marker, aborted or a hole.
type Tally struct {
	Records int64 // given to the callback, tombstones included
	Bytes   int64 // of those records' values
	Markers int64 // the ends of transactions
	Aborted int64 // hidden by read_committed
	Holes   int64 // held nothing, as after compaction
}

func (t *Tally) add(other Tally) {
	t.Records += other.Records
	t.Bytes += other.Bytes
	t.Markers += other.Markers
	t.Aborted += other.Aborted
	t.Holes += other.Holes
}

const (
	minFetchBytes = 16 << 10
	maxFetchBytes = 1 << 20 // a broker exceeds it rather than send less than one batch
	chunkBytes    = 512 << 10
	chunksAhead   = 8
	// A broker waits only if it has nothing to send, or must get it from remote storage.
	fetchWait = 500 * time.Millisecond
)

// Read calls each with the records of the ranges, one range after another and in order of offset, on the caller's
// goroutine. It reads a few megabytes ahead. A record shares its memory with those around it, so copy what you keep.
//
// It stops at the first error, which is that of each, an [*ExpiredError], or of one of this package's kinds. Every
// record before the failure has then been passed on. The timeout applies to each fetch, and not to the time in each.
func (t *Topic) Read(ctx context.Context, ranges []Range, each func(*Record) error) (Tally, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks := make(chan chunk, chunksAhead)
	r := &reader{topic: t, chunks: chunks, bytesPerOffset: 1 << 10}
	var readErr error
	go func() {
		defer close(chunks)
		for _, want := range ranges {
			if readErr = r.read(ctx, want); readErr != nil {
				break
			}
		}
		r.flush()
	}()
	defer func() {
		cancel()
		for range chunks { //nolint:revive // waits for the goroutine
		}
	}()
	var tally Tally
	for c := range chunks {
		if err := ctx.Err(); err != nil {
			return tally, err
		}
		tally.add(c.skipped)
		for _, record := range c.records {
			tally.Records++
			tally.Bytes += int64(len(record.Value))
			if err := each(record); err != nil {
				return tally, err
			}
		}
	}
	return tally, readErr
}

// chunk is what passes between the goroutines at a time.
type chunk struct {
	records []*Record
	skipped Tally
	size    int
}

// reader sends its own Fetch requests. A consumer would need a client for each read, hides the offsets that it
// skips, and cannot tell the end of a range from a quiet partition.
type reader struct {
	topic   *Topic
	chunks  chan<- chunk
	pending chunk

	topicID        [16]byte // of the topic that the first records came from
	bytesPerOffset int64    // sizes a fetch, so that a small range does not pull in a megabyte
}

func (r *reader) flush() {
	r.chunks <- r.pending
	r.pending = chunk{records: make([]*Record, 0, len(r.pending.records))}
}

func (r *reader) read(ctx context.Context, rest Range) error {
	if rest.From < 0 || rest.To < rest.From {
		return fmt.Errorf("offsets %d to %d of partition %d are not a range", rest.From, rest.To, rest.Partition)
	}
	for rest.From < rest.To {
		var fetched *kmsg.FetchResponseTopicPartition
		empties := 0
		err := r.topic.persist(ctx, "Read", func(ctx context.Context, age time.Duration) (err error) {
			if fetched, err = r.fetch(ctx, rest, age); !errors.Is(err, errEmpty) {
				return err
			}
			empties++
			return r.whyEmpty(ctx, rest, fetched, empties)
		})
		if err != nil {
			return err
		}
		if len(fetched.RecordBatches) == 0 {
			r.pending.skipped.Holes += rest.To - rest.From
			return nil
		}
		if rest.From, err = r.unpack(ctx, rest, fetched); err != nil {
			return err
		}
		// Or a few records would pin a whole response, for each of many ranges.
		r.flush()
	}
	return nil
}

var errEmpty = errors.New("the broker sent no records")

func (r *reader) fetch(ctx context.Context, want Range, age time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	t := r.topic
	topicID, leader, err := r.locate(ctx, want.Partition, age)
	if err != nil {
		return nil, err
	}
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset = want.Partition, want.From
	p.PartitionMaxBytes = int32(min(minFetchBytes+min(want.To-want.From, maxFetchBytes)*r.bytesPerOffset, maxFetchBytes))
	req := kmsg.NewPtrFetchRequest()
	req.MinBytes, req.MaxWaitMillis = 1, int32(min(fetchWait, t.client.timeout/5).Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: topicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	if t.committed {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, t.client.Broker(int(leader)))
	if err != nil {
		return nil, transient{err} // if the whole cluster is down, the next try fails for good at the metadata
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 { // as when a quota is used up
		return nil, transient{fail(ErrStalled, "Kafka at %s sends nothing of topic %s: check srdlq's quota", t.client.seeds, t.name)}
	}
	fetched := &resp.Topics[0].Partitions[0]
	err = kerr.ErrorForCode(fetched.ErrorCode)
	if errors.Is(err, kerr.OffsetOutOfRange) || err == nil && fetched.HighWatermark < want.To {
		return nil, r.whyOutOfRange(ctx, want)
	}
	if err != nil {
		return nil, err
	}
	if r.topicID = topicID; len(fetched.RecordBatches) == 0 {
		return fetched, errEmpty
	}
	return fetched, nil
}

func (r *reader) locate(ctx context.Context, partition int32, age time.Duration) (topicID [16]byte, leader int32, err error) {
	topic, err := r.topic.metadata(ctx, age)
	if err != nil {
		return topicID, 0, err
	}
	i := slices.IndexFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == partition })
	switch {
	case r.topicID != [16]byte{} && topic.TopicID != r.topicID:
		err = fail(ErrGone, "topic %s was deleted and created again while it was being read", r.topic.name)
	case i < 0 && age != freshly:
		return r.locate(ctx, partition, freshly)
	case i < 0:
		err = fail(ErrGone, "topic %s has no partition %d: it may have been deleted and created again", r.topic.name, partition)
	case topic.Partitions[i].Leader < 0:
		err = kerr.LeaderNotAvailable
	default:
		leader = topic.Partitions[i].Leader
	}
	return topic.TopicID, leader, err
}

// whyOutOfRange does not trust a fetch's own offsets: a new leader's may lag, and ListOffsets waits until they do not.
func (r *reader) whyOutOfRange(ctx context.Context, want Range) error {
	held, err := r.topic.held(ctx, false, want.Partition)
	switch {
	case err != nil:
		return err
	case want.To > held[0].To:
		return fail(ErrBeyondEnd, "partition %d of topic %s ends at offset %d, before %d: it was truncated or created again, or this is another cluster",
			want.Partition, r.topic.name, held[0].To, want.To)
	case want.From < held[0].From:
		return &ExpiredError{r.topic.name, want.Partition, want.From, held[0].From}
	}
	return kerr.OffsetNotAvailable
}

// whyEmpty returns nil if compaction has left nothing between an offset and the end of the partition.
func (r *reader) whyEmpty(ctx context.Context, want Range, fetched *kmsg.FetchResponseTopicPartition, times int) error {
	t := r.topic
	if stable := fetched.LastStableOffset; t.committed && stable >= 0 && stable < want.To {
		return transient{fail(ErrStalled, "a transaction is still open at offset %d of topic %s, partition %d", stable, t.name, want.Partition)}
	}
	if times > 1 {
		if policy, err := t.Policy(ctx); err == nil && policy.Compacted {
			return nil
		}
	}
	return transient{fail(ErrStalled, "Kafka at %s sends nothing for offset %d of topic %s, partition %d", t.client.seeds, want.From, t.name, want.Partition)}
}
