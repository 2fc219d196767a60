package collector

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/store"
)

// window is a window with rejected rows that tasks may yet explain.
type window struct {
	store.Window
	room       int64 // the rows that no task accounts for
	elastic    bool  // it has a capped log of unknown size, which explains whatever the other tasks leave
	reserved   bool  // in this pass, a task that is not yet booked may need its room
	held       int64 // in this pass, the rows that undecided tasks are likely to need
	cycle      int   // that made it, or 0 if it was read from the store
	lastQueued rank  // of the tasks in NewLogs
	lastBefore rank  // of those that earlier windows queued
	searchedAt time.Time
}

func storedWindow(w store.OpenWindow) *window {
	return &window{Window: w.Window, room: w.Unexplained, elastic: w.Capped}
}

func (l *ledger) find(seq int64) (int, bool) {
	return slices.BinarySearchFunc(l.open, seq, func(w *window, seq int64) int { return cmp.Compare(w.Seq, seq) })
}

// window returns an open window, or nil.
func (l *ledger) window(seq int64) *window {
	if i, found := l.find(seq); found {
		return l.open[i]
	}
	return nil
}

func (l *ledger) add(w *window) {
	i, _ := l.find(w.Seq)
	l.open = slices.Insert(l.open, i, w)
	if l.queued == nil {
		l.queued = map[string]*window{}
	}
	for _, id := range w.NewLogs {
		l.queued[id] = cmp.Or(l.queued[id], w)
	}
}

// keep drops the open windows that are not wanted. The newest has age 0.
func (l *ledger) keep(wanted func(w *window, age int) bool) {
	age := len(l.open)
	l.open = slices.DeleteFunc(l.open, func(w *window) bool {
		age--
		return !wanted(w, age)
	})
	maps.DeleteFunc(l.queued, func(_ string, w *window) bool { return l.window(w.Seq) == nil })
}

// near returns a copy of the open windows or, of a long backlog, those around a time.
func (l *ledger) near(t time.Time) []*window {
	const reach = 256
	i, _ := slices.BinarySearchFunc(l.open, t, func(w *window, t time.Time) int { return w.EndedAt.Compare(t) })
	return slices.Clone(l.open[max(i-reach, 0):min(i+reach, len(l.open))])
}

// prune drops the windows that can take no more tasks, and all but the newest of those that nothing waits for. One that
// waiting tasks were put in stays even when full, since their counts may grow.
func (p *pass) prune(l *ledger, waiting []*task) {
	horizon, inUse := p.horizonFor(waiting), l.inUse(waiting)
	l.keep(func(w *window, _ int) bool { return !w.EndedAt.Before(horizon) && (w.room != 0 || inUse[w]) })
	l.keep(func(w *window, age int) bool { return age < p.bounds.openWindows || inUse[w] || p.justMade(w) })
}

// inUse returns the windows that waiting tasks are in, or may yet be put in.
func (l *ledger) inUse(waiting []*task) map[*window]bool {
	used := map[*window]bool{}
	for _, t := range waiting {
		used[l.window(t.WindowSeq)], used[l.queuedIn(t)] = true, true
		if t.WindowSeq == 0 {
			for _, w := range l.candidates(t) {
				used[w] = true
			}
		}
	}
	return used
}

// justMade reports whether the search for w's lost tasks may be still to come. The end of a store outage makes many at once.
func (c *Collector) justMade(w *window) bool { return w.cycle != 0 && c.cycle-w.cycle < keepRecentFor }

// catchingUp reports whether l has more new windows than reading it again would bring back.
func (c *Collector) catchingUp(l *ledger) bool {
	over := len(l.open) - c.bounds.openWindows
	return over > 0 && c.justMade(l.open[over-1])
}

// readBacklogs adds the older windows that waiting tasks need, after an outage, to the ledgers that hold all they may.
func (c *Collector) readBacklogs(ctx context.Context, ledgers map[int64]*ledger, waiting []*task) error {
	backlogs, oldest := map[int64][]*task{}, c.client.Now()
	for _, t := range waiting {
		if l := ledgers[t.JobID]; l != nil && len(l.open) == c.bounds.openWindows && t.time().Add(-clockSlack).Before(l.open[0].EndedAt) {
			backlogs[t.JobID] = append(backlogs[t.JobID], t)
			if t.time().Before(oldest) {
				oldest = t.time()
			}
		}
	}
	var reading int64 // each job's ledger is trimmed before the next one's grows
	trim := func() {
		if l := ledgers[reading]; l != nil {
			inUse := l.inUse(backlogs[reading])
			l.keep(func(w *window, age int) bool { return age < c.bounds.openWindows || inUse[w] })
		}
	}
	defer trim()
	return c.store.OpenWindows(ctx, slices.Sorted(maps.Keys(backlogs)), oldest.Add(-time.Hour), c.bounds.queued, func(w store.OpenWindow) {
		if w.JobID != reading {
			trim()
			reading = w.JobID
		}
		if l := ledgers[w.JobID]; l.window(w.Seq) == nil {
			l.add(storedWindow(w))
		}
	})
}
