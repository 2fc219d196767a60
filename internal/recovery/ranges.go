package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// knownRanges returns what a window read of the partitions whose start a poll saw, and the ends of the others.
func knownRanges(w store.Window) (known []kafka.Range, open starrocks.Offsets) {
	open = starrocks.Offsets{}
	for _, partition := range slices.Sorted(maps.Keys(w.To)) {
		from, seen := w.From[partition]
		switch to := w.To[partition]; {
		case !seen && to > 0:
			open[partition] = to
		case seen && from < to:
			known = append(known, kafka.Range{Partition: partition, From: from, To: to})
		}
	}
	return known, open
}

// errBytesDiffer means that the offsets tried do not hold what the job received.
var errBytesDiffer = errors.New("the window's offsets do not hold the bytes that the job received")

// survey finds the offsets that a window read and goes through them. Only the window's bytes tell that they are right.
func (d *decision) survey(ctx context.Context) error {
	if d.Kind != store.WindowNormal && d.Kind != store.WindowEarlier {
		return obstaclef(deadletter.RecoveryOffsetsUnknown, "the job's offsets were moved back during the window")
	}
	if d.ranges != nil {
		return d.scan(ctx)
	}
	known, open := knownRanges(d.Window)
	guesses := []func() ([]kafka.Range, error){
		func() ([]kafka.Range, error) { return known, nil },
		func() ([]kafka.Range, error) { return d.lessSkips(ctx, known) },
	}
	if len(open) > 0 {
		guesses = []func() ([]kafka.Range, error){
			func() ([]kafka.Range, error) { return d.fromLogStart(ctx, known, open) },
			func() ([]kafka.Range, error) { return d.fromNewest(ctx, known, open) },
		}
	}
	for _, guess := range guesses {
		var err error
		if d.ranges, err = guess(); err == nil && len(d.ranges) == 0 {
			continue
		}
		if err == nil {
			slices.SortFunc(d.ranges, func(a, b kafka.Range) int {
				return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.From, b.From))
			})
			err = d.scan(ctx)
		}
		if !errors.Is(err, errBytesDiffer) {
			return err
		}
	}
	if len(open) > 0 {
		return obstaclef(deadletter.RecoveryOffsetsUnknown, "no poll saw where the job began to read, and what Kafka holds does not tell")
	}
	return obstacle{deadletter.RecoveryBytesDiffer, errBytesDiffer}
}

// lessSkips returns ranges without what the job was moved past, or nothing if that changes none.
func (d *decision) lessSkips(ctx context.Context, ranges []kafka.Range) ([]kafka.Range, error) {
	skips, err := d.Store.Skips(ctx, d.JobID)
	if err != nil {
		return nil, fmt.Errorf("read skipped offsets: %w", err)
	}
	skips = slices.DeleteFunc(skips, func(skip store.Skip) bool { return skip.At.After(d.EndedAt.Add(time.Minute)) })
	var rest []kafka.Range
	for _, r := range ranges {
		for _, skip := range skips {
			if skip.Partition == r.Partition && skip.From >= r.From && skip.To <= r.To {
				rest = append(rest, kafka.Range{Partition: r.Partition, From: r.From, To: skip.From})
				r.From = skip.To
			}
		}
		rest = append(rest, r)
	}
	if len(rest) == len(ranges) {
		return nil, nil
	}
	return slices.DeleteFunc(rest, func(r kafka.Range) bool { return r.From == r.To }), nil
}

// held returns what Kafka holds of the open partitions, up to their ends and no further back than so many offsets.
func (d *decision) held(ctx context.Context, open starrocks.Offsets, reach int64) ([]kafka.Range, error) {
	all, err := d.topic.Offsets(ctx)
	var ranges []kafka.Range
	for _, r := range all {
		if to, ok := open[r.Partition]; ok && r.From < to {
			ranges = append(ranges, kafka.Range{Partition: r.Partition, From: max(r.From, to-reach), To: to})
		}
	}
	return ranges, err
}

// fromLogStart supposes that the open partitions began at OFFSET_BEGINNING.
func (d *decision) fromLogStart(ctx context.Context, known []kafka.Range, open starrocks.Offsets) ([]kafka.Range, error) {
	ranges, err := d.held(ctx, open, 1<<62)
	return append(ranges, known...), err
}

// maxWalk bounds the messages whose sizes fromNewest holds.
const maxWalk = 2_000_000

// fromNewest supposes that the open partitions began at one moment, as with OFFSET_END. It takes their messages, newest
// first, until they make up the window's bytes.
func (d *decision) fromNewest(ctx context.Context, known []kafka.Range, open starrocks.Offsets) ([]kafka.Range, error) {
	reach := 2*d.TotalRows + 1000 // transaction markers take offsets too
	if reach*int64(len(open)) > maxWalk {
		return nil, nil
	}
	tally, err := d.topic.Read(ctx, known, func(*kafka.Record) error { return nil })
	if err != nil {
		return nil, err
	}
	candidates, err := d.held(ctx, open, reach)
	if err != nil {
		return nil, err
	}
	type message struct {
		at, offset      int64
		partition, size int32
	}
	var messages []message
	latest := map[int32]int64{}
	walked, err := d.topic.Read(ctx, candidates, func(m *kafka.Record) error {
		latest[m.Partition] = max(latest[m.Partition], m.Timestamp.UnixMilli()) // within a partition, offsets decide
		messages = append(messages, message{latest[m.Partition], m.Offset, m.Partition, int32(len(m.Value))})
		return nil
	})
	if d.record.ReadBytes += tally.Bytes + walked.Bytes; err != nil {
		return nil, err
	}
	slices.SortFunc(messages, func(a, b message) int { return cmp.Or(cmp.Compare(b.at, a.at), cmp.Compare(b.offset, a.offset)) })
	lacking, from := d.ReceivedBytes-tally.Bytes, starrocks.Offsets{}
	for _, m := range messages {
		if lacking <= 0 {
			break
		}
		lacking, from[m.partition] = lacking-int64(m.size), m.offset
	}
	if lacking != 0 {
		return nil, nil
	}
	ranges := slices.Clone(known)
	for partition, offset := range from {
		ranges = append(ranges, kafka.Range{Partition: partition, From: offset, To: open[partition]})
	}
	return ranges, nil
}
