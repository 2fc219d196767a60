package collector

import (
	"cmp"
	"slices"
	"time"
)

// A task leaves ErrorLogUrls when later ones push it out, so it belongs to the first window that queued a later one.
// That order needs no clock of the agent's, and tells apart windows that end in the same second.

// rank is a task's place among those of its job. It is zero if StarRocks has not given it.
type rank struct {
	txnID   int64
	endedAt time.Time
}

func (t *task) rank() rank {
	if t.TxnID == 0 || t.EndedAt.IsZero() {
		return rank{}
	}
	return rank{t.TxnID, t.EndedAt}
}

// precedes needs both to agree: transactions are numbered as they begin, and a commit may be dated when it is published.
func (r rank) precedes(other rank) bool {
	return r.txnID != 0 && r.txnID < other.txnID && !r.endedAt.After(other.endedAt)
}

// rankWindows notes the last task that each of a job's open windows queued.
func (p *pass) rankWindows(j *job) {
	for _, w := range j.ledger.open {
		for _, id := range w.NewLogs {
			if t := cmp.Or(p.queue[id], p.recent[id]); t != nil {
				w.rankBy(t)
			}
		}
	}
}

// rankBy takes t as the last task that w queued, if it is the latest known.
func (w *window) rankBy(t *task) {
	if t.rank().txnID > w.lastQueued.txnID && slices.Contains(w.NewLogs, t.ID) {
		w.lastQueued = t.rank()
	}
}

// outOfOrder reports whether t is unlikely to be in w: it would still have been queued when w ended, or it had ended
// before an earlier window did.
func (l *ledger) outOfOrder(w *window, t *task) bool {
	return w.lastQueued.precedes(t.rank()) || slices.ContainsFunc(l.open, func(earlier *window) bool {
		return earlier.Seq < w.Seq && t.rank().precedes(earlier.lastQueued)
	})
}
