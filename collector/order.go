package collector

import (
	"cmp"
	"time"
)

// A task leaves ErrorLogUrls when later ones push it out, so it belongs to the first window that queued a later one.
// That tells apart windows which its time alone suits equally.

// rank is a task's place among those of its job. It is zero if StarRocks has not given it. Its two parts must agree to
// mean anything: transactions are numbered as they begin, and a commit may be dated when it is published.
type rank struct {
	txnID   int64
	endedAt time.Time
}

func (t *task) rank() rank {
	if t.TxnID <= 0 || t.EndedAt.IsZero() {
		return rank{}
	}
	return rank{t.TxnID, t.EndedAt}
}

func (r rank) orLater(other rank) rank {
	if other.endedAt.After(r.endedAt) {
		r.endedAt = other.endedAt
	}
	r.txnID = max(r.txnID, other.txnID)
	return r
}

// rankWindows notes how far the tasks reach that each of a job's open windows queued.
func (c *Collector) rankWindows(j *job) {
	var reached rank
	for _, w := range j.ledger.open {
		for _, id := range w.NewLogs {
			if t := cmp.Or(c.queue[id], c.recent[id]); t != nil {
				w.lastQueued = w.lastQueued.orLater(t.rank())
			}
		}
		w.lastBefore, reached = reached, reached.orLater(w.lastQueued)
	}
}

// outOfOrder reports whether t is unlikely to be in w: it would still have been queued when w ended, or it had ended
// before w began. Tasks run side by side, so one that began after all that w queued may have ended before them.
func (w *window) outOfOrder(t *task) bool {
	r := t.rank()
	tooLate := w.lastQueued.txnID != 0 && r.txnID > w.lastQueued.txnID && r.endedAt.After(w.lastQueued.endedAt)
	tooEarly := r.txnID != 0 && r.txnID < w.lastBefore.txnID && !r.endedAt.After(w.lastBefore.endedAt)
	return tooLate || tooEarly
}

// queueLength is the number of URLs that ErrorLogUrls holds.
const queueLength = 3

// wouldHaveShown reports whether w's poll would have seen t, had t been in w. To miss the FE's list, a task must end just
// before the counters are read, and then it is queued unless a whole queue of others follows it.
func (w *window) wouldHaveShown(t *task) bool {
	return t.LoadID != 0 && w.EndedAt.Before(t.SeenAt) && len(w.NewLogs) < queueLength
}
