package collector

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// Between runs change while no cycle does. It is for a writer of letters beside the collector: every cycle before it
// has stored its letters, and the next one reads again what the store holds for the jobs named.
func (c *Collector) Between(change func() error, jobIDs ...int64) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	for _, id := range jobIDs {
		if j := c.jobs[id]; j != nil {
			j.ledger = nil
		}
	}
	return change()
}

// sealReach is how long before a task's time its window is taken to end at the earliest. Letters that a task further
// astray adds to a recovered window are removed by recovery.
const sealReach = 10 * time.Minute

// readSeals finds the recovered windows that the queued tasks may lie in.
func (p *pass) readSeals(ctx context.Context) error {
	var ids []int64
	since := p.now
	for id, tasks := range p.drafts {
		ids = append(ids, id)
		for _, t := range tasks {
			since = slices.MinFunc([]time.Time{since, t.time()}, time.Time.Compare)
		}
	}
	windows, err := p.store.SealedWindows(ctx, ids, since.Add(-sealReach))
	if err != nil {
		return fmt.Errorf("read recovered windows: %w", err)
	}
	p.sealed = map[int64][]store.SealedWindow{}
	for _, w := range windows {
		p.sealed[w.JobID] = append(p.sealed[w.JobID], w)
	}
	return nil
}

// sealOf reports whether the rows of a counted task get their letters from Kafka, and whether they have them all.
func (p *pass) sealOf(j *job, t *task) (sealed, done bool) {
	seq, rows := t.WindowSeq, t.Captured
	if t.Rejected != nil {
		rows = *t.Rejected
	}
	if w := j.ledger.home(t, rows); w != nil {
		seq = w.Seq
	}
	i := slices.IndexFunc(p.sealed[j.ID], func(s store.SealedWindow) bool {
		w := window{Window: store.Window{StartedAt: s.StartedAt, EndedAt: s.EndedAt}}
		return s.Seq == seq || seq == 0 && w.distance(t.time()) == 0
	})
	return i >= 0, i >= 0 && p.sealed[j.ID][i].Done
}

// noteLateEvidence closes a task whose log and records could only repeat letters.
func (p *pass) noteLateEvidence(j *job, t *task) {
	if entries, read := p.entries(j, t); read {
		t.LogEntries = int64(len(entries))
	}
	if have := p.have[t.ID]; int64(len(have)) > t.Captured {
		t.Captured, t.Replayable = int64(len(have)), have.replayable()
	}
	t.FetchState, t.NativeRows = store.FetchDone, max(t.NativeRows, t.native)
}

// foundInKafka reports whether the message that a fatal entry is about has a blocking letter that no log gave.
func (l *ledger) foundInKafka(e errorlog.Entry) bool {
	for _, letter := range l.blocking {
		if e.Fatal && letter.Evidence == deadletter.EvidenceCount && letter.Partition != nil && letter.Offset != nil &&
			(e.Partition == nil || e.Offset == nil || *e.Partition == *letter.Partition && *e.Offset == *letter.Offset) {
			return true
		}
	}
	return false
}
