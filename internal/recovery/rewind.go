package recovery

import (
	"context"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// readRereads returns, by job, the offsets that were read again after a rewind that came after one of some windows.
// A row there has since been loaded, or has a newer letter.
func (b *batch) readRereads(ctx context.Context, windows []*window) (map[int64][]store.Rewind, error) {
	first := slices.MinFunc(windows, func(x, y *window) int { return x.EndedAt.Compare(y.EndedAt) })
	moves, err := starrocks.Select[store.Window](ctx, b.client, "SELECT ? FROM ? WHERE job_id IN (?) AND ended_at >= ? AND kind IN (?) ORDER BY job_id, seq",
		starrocks.Columns[store.Window](), b.Store.Table("job_windows"), b.jobIDs(), first.StartedAt,
		[]store.WindowKind{store.WindowRewound, store.WindowSkipped})
	if err == nil && slices.ContainsFunc(moves, func(w store.Window) bool { return w.Kind == store.WindowRewound }) {
		var heads []store.Window
		heads, err = b.Store.Checkpoints(ctx, b.jobIDs())
		for _, head := range heads { // as though the job were moved now
			moves = append(moves, store.Window{JobID: head.JobID, From: head.To})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read rewinds: %w", err)
	}
	rereads := map[int64][]store.Rewind{}
	for i, move := range moves {
		next := slices.IndexFunc(moves[i+1:], func(w store.Window) bool { return w.JobID == move.JobID })
		if move.Kind != store.WindowRewound || next < 0 {
			continue
		}
		r := store.Rewind{Seq: move.Seq, From: starrocks.Offsets{}, To: starrocks.Offsets{}}
		for partition, from := range move.To {
			if reached := moves[i+1+next].From[partition]; from < reached {
				r.From[partition], r.To[partition] = from, reached
			}
		}
		if len(r.From) > 0 {
			rereads[move.JobID] = append(rereads[move.JobID], r)
		}
	}
	return rereads, nil
}

func reread(r store.Rewind, seq int64, p place) bool {
	from, ok := r.From[p.partition]
	return ok && seq < r.Seq && p.offset >= from && p.offset < r.To[p.partition]
}

// clearRereads clears the letters that have only now got an offset in such a range, or whose rewind ended meanwhile.
func (b *batch) clearRereads(ctx context.Context, windows []*window) error {
	rereads, err := b.readRereads(ctx, windows)
	for id, rewinds := range rereads {
		for _, r := range rewinds {
			if err == nil && slices.ContainsFunc(windows, func(w *window) bool { return w.JobID == id && w.Seq < r.Seq }) {
				err = b.Store.ClearReread(ctx, id, r)
			}
		}
	}
	return err
}
