package collector

import (
	"cmp"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/store"
)

// distance is how far a time lies outside a window, beyond what the clocks can be off by.
func (w *window) distance(t time.Time) time.Duration {
	return max(w.StartedAt.Sub(t)-clockSlack, t.Sub(w.EndedAt)-clockSlack, 0)
}

// awaitsTask reports whether a task that is not yet booked may need w's room.
func (w *window) awaitsTask() bool { return w.reserved || w.held > 0 }

// reserve marks the windows that tasks not yet booked are known, or likely, to belong to.
func (p *pass) reserve(j *job) {
	l := j.ledger
	for _, w := range l.open {
		w.reserved = false
	}
	for _, t := range p.drafts[j.ID] {
		if w := l.queuedIn(t); w != nil && p.unsized(t) && t.LogEntries >= logCap-1 { // a full log, to be read again
			w.reserved = true
		}
		if _, stated := statedOutcome(t); stated || t.Outcome != store.TaskUnknown || t.rank().txnID != 0 && p.spool.has(t.ID) {
			continue
		}
		if windows := l.candidates(t); len(windows) == 1 {
			windows[0].reserved = true
		} else if w := l.home(t, 0); w != nil && t.LoadID != 0 {
			w.reserved = true
		}
	}
}

// borders reports whether one task's time could suit both windows.
func (w *window) borders(other *window) bool {
	return max(w.StartedAt.Sub(other.EndedAt), other.StartedAt.Sub(w.EndedAt)) <= 2*clockSlack
}

// startedAfter reports whether w cannot hold t, because t had been seen before w began.
func (w *window) startedAfter(t *task) bool { return !w.StartedAt.Before(t.seenBy()) }

// seenBy is the latest at which t was first seen.
func (t *task) seenBy() time.Time {
	if t.SeenAt.Nanosecond() == 0 { // read from the store, which keeps whole seconds
		return t.SeenAt.Add(time.Second)
	}
	return t.SeenAt
}

// queuedIn returns the open window during which t joined its job's ErrorLogUrls. That is the window that counted it.
func (l *ledger) queuedIn(t *task) *window { return l.queued[t.ID] }

// during returns the open windows in which t may have ended.
func (l *ledger) during(t *task) []*window {
	return slices.DeleteFunc(l.near(t.time()), func(w *window) bool { return w.startedAfter(t) || w.distance(t.time()) > 0 })
}

// home picks the window for a task with so many rejected rows, or nil if none has room. Tasks carry no offsets, so
// failing ErrorLogUrls it goes by time, and among windows that suit the time, by order and then by room.
func (l *ledger) home(t *task, rows int64) *window {
	if t.WindowSeq != 0 {
		return l.window(t.WindowSeq)
	}
	if w := l.queuedIn(t); w != nil {
		return w
	}
	roomy := slices.DeleteFunc(l.near(t.time()), func(w *window) bool { return w.room <= 0 || w.startedAfter(t) })
	if len(roomy) == 0 { // two agents' readings of the cluster's clock can differ by a second
		roomy = slices.DeleteFunc(l.near(t.time()), func(w *window) bool { return w.room <= 0 || w.distance(t.time()) > 0 })
	}
	if len(roomy) == 0 {
		return nil
	}
	best := slices.MinFunc(roomy, func(a, b *window) int {
		byTime := cmp.Or(cmp.Compare(a.distance(t.time()), b.distance(t.time())), last(a.outOfOrder(t), b.outOfOrder(t)))
		if t.rank().txnID != 0 { // the tasks before it have had their turn, so the first window that it fits is its own
			return cmp.Or(byTime, last(a.elastic, b.elastic), last(a.wouldHaveShown(t), b.wouldHaveShown(t)),
				last(a.room-a.held < rows, b.room-b.held < rows), last(a.reserved, b.reserved))
		}
		if t.LoadID != 0 { // from the FE's list, so most likely counted by the poll that first found it there
			return cmp.Or(byTime, last(a.elastic, b.elastic), last(a.EndedAt.Before(t.SeenAt), b.EndedAt.Before(t.SeenAt)),
				cmp.Compare(a.EndedAt.Sub(t.SeenAt).Abs(), b.EndedAt.Sub(t.SeenAt).Abs()))
		}
		return cmp.Or(byTime, last(a.elastic, b.elastic), last(a.reserved, b.reserved), last(a.room != rows, b.room != rows), last(a.room < rows, b.room < rows))
	})
	if best.StartedAt.Sub(t.time()) > maxStray {
		return nil
	}
	return best
}

// last orders that of which something is true after that of which it is not.
func last(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// maxStray is the furthest that a task's time can lie before its window: a wrong time zone is off by hours. A task
// further before every open window belongs to one that is no longer open.
const maxStray = 26 * time.Hour

// account books rows of a task in its window, and takes what that window lacks from its neighbours.
func (p *pass) account(l *ledger, t *task, rows int64) {
	if t.Accounted == 0 && rows > 0 {
		t.WindowSeq = 0 // chosen before its size was known
	}
	w := l.home(t, rows)
	if w == nil {
		return
	}
	t.WindowSeq = w.Seq
	if t.Rejected == nil && t.GapCause == deadletter.GapLogCapped {
		if w.elastic = true; !t.Queued {
			for _, other := range l.during(t) {
				p.shareCap(other)
			}
		}
	}
	more := rows - t.Accounted
	if more > w.room {
		p.borrow(l, w, more-w.room)
	}
	more = min(more, max(w.room, 0))
	w.room -= more
	t.Accounted += more
}

// shareCap puts a window's unexplained rows down to a capped task of its neighbour, since tasks may be in each other's.
func (p *pass) shareCap(w *window) {
	if w.GapCause == deadletter.GapNeverSeen && w.room > 0 {
		w.GapCause, w.elastic = deadletter.GapLogCapped, true
		p.touch(w)
	}
}

// borrow moves up to so many unexplained rows to w, from the nearest windows that have them.
func (p *pass) borrow(l *ledger, w *window, rows int64) {
	lenders := slices.Clone(l.open)
	slices.SortStableFunc(lenders, func(a, b *window) int {
		// A capped log only gets smaller by lending, but an undecided task that no longer fits would seem rolled back.
		return cmp.Or(last(!a.borders(w), !b.borders(w)), last(a.awaitsTask(), b.awaitsTask()), last(a.elastic, b.elastic),
			cmp.Compare(max(a.Seq-w.Seq, w.Seq-a.Seq), max(b.Seq-w.Seq, w.Seq-b.Seq)))
	})
	for _, lender := range lenders {
		n := min(rows, lender.room)
		if lender == w || n <= 0 {
			continue
		}
		lender.room, lender.Borrowed = lender.room-n, lender.Borrowed-n
		w.room, w.Borrowed = w.room+n, w.Borrowed+n
		if rows -= n; w.elastic {
			p.shareCap(lender)
		}
		p.touch(lender)
		p.touch(w)
	}
}

// rebalance finds rows for the windows whose tasks claim more than they hold, as a repair can leave them.
func (p *pass) rebalance(l *ledger) {
	for _, w := range l.open {
		if w.room < 0 {
			p.borrow(l, w, -w.room)
		}
	}
}
