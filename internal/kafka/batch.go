package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// decompressor is safe for concurrent use, and costly to make.
var decompressor = kgo.DefaultDecompressor()

// cutBatch returns the first batch of a response, or nil. A broker may cut the last one short.
func cutBatch(data []byte) (batch, rest []byte) {
	const lengthAt, lengthEnd, magicAt = 8, 12, 16
	if len(data) <= magicAt {
		return nil, nil
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthAt:]))
	if size <= magicAt || size > int64(len(data)) {
		return nil, nil
	}
	return data[:size], data[size:]
}

// unpack passes on the records of a response that are in a range, and returns the offset to go on from. It decodes
// one batch at a time, since a response can be a hundred times its size once decompressed.
func (r *reader) unpack(ctx context.Context, want Range, fetched *kmsg.FetchResponseTopicPartition) (int64, error) {
	aborts := newAborts(fetched.AbortedTransactions)
	opts := kgo.ProcessFetchPartitionOpts{Topic: r.topic.name, Partition: want.Partition, KeepControlRecords: true}
	next, used := want.From, 0
	for batch, rest := cutBatch(fetched.RecordBatches); batch != nil && next < want.To; batch, rest = cutBatch(rest) {
		opts.Offset = next
		decoded, after := kgo.ProcessFetchPartition(opts, &kmsg.FetchResponseTopicPartition{Partition: want.Partition, RecordBatches: batch}, decompressor, nil)
		if decoded.Err != nil {
			return 0, fmt.Errorf("decode offset %d of topic %s, partition %d: %w", next, r.topic.name, want.Partition, decoded.Err)
		}
		after = min(after, want.To)
		// Compaction keeps a batch's last offset, so a batch with no records left still moves on.
		r.pending.skipped.Holes += after - next
		for _, record := range decoded.Records {
			if record.Offset < want.To {
				r.take(record, aborts)
			}
		}
		if next, used = after, used+len(batch); r.pending.size >= chunkBytes {
			if r.flush(); ctx.Err() != nil {
				return 0, ctx.Err()
			}
		}
	}
	if next == want.From {
		return 0, fail(ErrStalled, "Kafka sent no whole batch for offset %d of topic %s, partition %d", next, r.topic.name, want.Partition)
	}
	r.bytesPerOffset = min(int64(used)/(next-want.From)*5/4+1, maxFetchBytes)
	return next, nil
}

func (r *reader) take(record *Record, aborts *aborts) {
	const overhead = 200 // of a Record
	c := &r.pending
	c.skipped.Holes--
	aborted := r.topic.committed && record.Attrs.IsTransactional() && aborts.covers(record)
	switch {
	case record.Attrs.IsControl():
		c.skipped.Markers++
	case aborted:
		c.skipped.Aborted++
	default:
		c.records = append(c.records, record)
	}
	c.size += overhead + len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		c.size += len(h.Key) + len(h.Value)
	}
}

// aborts follows the aborted transactions of one response, as its records pass in order.
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	open  map[int64]bool // by producer
}

func newAborts(list []kmsg.FetchResponseTopicPartitionAbortedTransaction) *aborts {
	slices.SortFunc(list, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &aborts{ahead: list, open: map[int64]bool{}}
}

func (a *aborts) covers(record *Record) bool {
	for ; len(a.ahead) > 0 && a.ahead[0].FirstOffset <= record.Offset; a.ahead = a.ahead[1:] {
		a.open[a.ahead[0].ProducerID] = true
	}
	// A marker's key is a version and a type, of which 0 is abort.
	if record.Attrs.IsControl() && len(record.Key) >= 4 && binary.BigEndian.Uint16(record.Key[2:]) == 0 {
		delete(a.open, record.ProducerID)
	}
	return a.open[record.ProducerID]
}
