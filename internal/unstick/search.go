package unstick

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/store"
)

// How far past its position a partition is searched: first a little, and if that finds nothing, as far as a task reads.
const (
	nearBytes = 256 << 20
	farBytes  = 4 << 30
)

var (
	errEnough     = errors.New("enough has been read")
	errUnfaithful = errors.New("the Avro schema has a type that JSON cannot carry, so a Stream Load would not load the good messages as the job does")
)

// search finds the moves from the job's position.
func (w *runner) search(ctx context.Context) error {
	held, err := w.topic.Offsets(ctx)
	if err != nil {
		return err
	}
	w.Moves = []Move{}
	// A message that is only damaged is suspected last, and never by the agent.
	var suspects []Move
	for _, reach := range []int64{nearBytes, farBytes} {
		left, cut := cmp.Or(w.Limit, DefaultLimit), false
		suspects = nil
		for _, span := range held {
			from, placed := w.job.Offsets[span.Partition]
			if !placed || from >= span.To || left <= 0 {
				continue
			}
			s := scan{seen: Move{Partition: span.Partition, From: from, Done: from}}
			if err := w.scan(ctx, &s, span.To, reach, left); err != nil {
				return fmt.Errorf("search partition %d: %w", span.Partition, err)
			}
			if cut = cut || s.cut; len(s.sure.Poisons) > 0 {
				w.Moves, left = append(w.Moves, s.sure), left-len(s.sure.Poisons)
			} else if len(s.suspect.Poisons) > 0 {
				suspects = append(suspects, s.suspect)
			}
		}
		if left <= 0 {
			w.note("A run skips at most %d messages. If more follow, the job stalls again.", cmp.Or(w.Limit, DefaultLimit))
		}
		if len(w.Moves) > 0 || !cut {
			break
		}
	}
	if len(w.Moves) == 0 && w.Actor != runs.Agent {
		w.Moves = append(w.Moves, suspects[:min(len(suspects), cmp.Or(w.Limit, DefaultLimit))]...)
	}
	if len(w.Moves) == 0 {
		w.note("No message after the job's position is known to abort a task. `srdlq status` shows how to ask the tasks why they fail.")
	}
	return nil
}

// scan is the search of one partition.
type scan struct {
	seen    Move // all that has been read
	sure    Move // up to the last message that aborts a task
	suspect Move // up to the first that may
	cut     bool // it ended for its size
}

func (w *runner) scan(ctx context.Context, s *scan, end, reach int64, limit int) error {
	unfaithful := end
	_, err := w.topic.Read(ctx, []kafka.Range{{Partition: s.seen.Partition, From: s.seen.From, To: end}}, func(m *kafka.Record) error {
		s.sure.Followed, s.suspect.Followed = true, true
		if s.cut = reach <= 0; s.cut || len(s.seen.Poisons) >= limit {
			return errEnough
		}
		reach -= int64(len(m.Value))
		result, err := w.judge.Rows(ctx, m.Value, func(judge.Row) {})
		switch {
		case err != nil, result.Fate == judge.Empty:
			return err
		case !skips(result):
			if s.seen.Good++; w.job.Settings.Format == "avro" && m.Offset < unfaithful {
				var faithful bool
				if _, faithful, err = w.judge.Transcode(ctx, m.Value); !faithful {
					unfaithful = m.Offset
				}
			}
			return err
		}
		sure := result.Fate == judge.Fatal || slices.ContainsFunc(w.blockers, func(b store.Blocker) bool { return blocks(b, m) })
		s.seen.Poisons, s.seen.To = append(s.seen.Poisons, Poison{m.Offset, result.Code, len(m.Value), !sure}), m.Offset+1
		if sure {
			s.sure = s.seen
		} else if len(s.suspect.Poisons) == 0 {
			s.suspect = s.seen
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	if unfaithful < cmp.Or(s.sure.To, s.suspect.To) {
		return errUnfaithful
	}
	return nil
}

// skips reports whether a message becomes a letter as a whole.
func skips(r judge.Result) bool { return r.Fate == judge.Fatal || r.Fate == judge.Unclear }

func blocks(b store.Blocker, m *kafka.Record) bool {
	return b.Partition != nil && b.Offset != nil && *b.Partition == m.Partition && *b.Offset == m.Offset
}
