package collector

import (
	"context"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// followRewind notes the range that w shows the job to be reading again. Offsets moved during an earlier rewind cut
// that one short.
func (p *pass) followRewind(ctx context.Context, j *job, w store.Window) error {
	earlier := j.status.Rewind
	if w.Kind != store.WindowRewound && w.Kind != store.WindowSkipped || earlier != nil && earlier.Seq == w.Seq {
		return nil
	}
	if earlier != nil {
		reread := store.Rewind{Seq: earlier.Seq, From: earlier.From, To: starrocks.Offsets{}}
		for partition, to := range earlier.To {
			reread.To[partition] = min(to, w.From[partition])
		}
		if err := p.store.ClearReread(ctx, j.ID, reread); err != nil {
			return err
		}
	}
	if j.status.Rewind = nil; w.Kind == store.WindowSkipped {
		return nil
	}
	rewind := &store.Rewind{Seq: w.Seq, From: starrocks.Offsets{}, To: starrocks.Offsets{}}
	for partition, offset := range w.To {
		if reached, ok := w.From[partition]; ok && offset < reached {
			if earlier != nil {
				reached = max(reached, earlier.To[partition])
			}
			rewind.From[partition], rewind.To[partition] = offset, reached
		}
	}
	j.status.Rewind = rewind
	return nil
}

// finishRewind clears the letters of a rewound range once the job has read all of it again.
func (p *pass) finishRewind(ctx context.Context, j *job, tasks []*task) error {
	rewind := j.status.Rewind
	if rewind == nil || j.last == nil || j.ledger.head == nil || j.ledger.head.Seq < rewind.Seq || j.eventful() {
		return nil
	}
	for partition, to := range rewind.To {
		if j.last.Offsets[partition] < to {
			return nil
		}
	}
	for _, t := range tasks {
		if t.WindowSeq != 0 && t.WindowSeq < rewind.Seq {
			return nil // more letters of the first reading may come
		}
	}
	if err := p.store.ClearReread(ctx, j.ID, *rewind); err != nil {
		return err
	}
	j.status.Rewind = nil
	return nil
}
