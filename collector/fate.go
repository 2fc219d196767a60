package collector

import (
	"cmp"
	"slices"
	"sync"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// logCap is the most entries that a log can hold. With one fewer, the scanner alone has stopped logging.
const logCap = 51

// statedOutcome is the outcome that follows from what StarRocks said of a task, if one does.
func statedOutcome(t *task) (store.TaskOutcome, bool) {
	switch {
	case t.Fate == starrocks.Committed, t.Fate == starrocks.NothingLoaded && t.Queued:
		return store.TaskCounted, true
	case t.Fate == starrocks.RolledBack:
		return store.TaskRolledBack, true
	}
	return store.TaskUnknown, false
}

// decideOutcomes settles, from the counters, the tasks of which StarRocks does not say whether they counted: all on 3.1,
// and on any version those that loaded nothing. It returns the tasks for which the evidence is in and still does not tell.
func (p *pass) decideOutcomes(j *job, tasks []*task) (unsure map[string]bool) {
	unsure = map[string]bool{}
	contests := map[*window]*contest{}
	rolledBack := map[*window]int64{}
	for _, t := range tasks {
		windows := j.ledger.candidates(t)
		c, known := p.claimOf(j, t)
		switch {
		case t.Outcome == store.TaskRolledBack: // its log holds a fatal entry
		case len(windows) == 0 && (t.Queued || !t.EndedAt.IsZero()):
			t.Outcome = store.TaskRolledBack // errorRows did not rise
		case len(windows) == 0:
			unsure[t.ID] = true
		case windows[0].endedInRatioPause(t):
			t.Outcome = store.TaskRolledBack
		case known && j.ledger.queuedIn(t) != nil && windows[0].onlyCommitted(): // whatever room other tasks have left it
			t.Outcome, t.WindowSeq = store.TaskCounted, 0
			p.account(j.ledger, t, c.rows)
		default:
			t.WindowSeq = 0
			if t.WindowSeq = cmp.Or(j.ledger.home(t, c.rows), windows[0]).Seq; !known {
				continue
			}
			if contests[windows[0]] == nil {
				contests[windows[0]] = &contest{}
			}
			contests[windows[0]].add(c, windows)
		}
		if t.Outcome == store.TaskRolledBack && len(windows) > 0 {
			rolledBack[windows[0]]++
		}
	}
	unsized := sync.OnceValue(func() map[*window]bool { return p.unsizedWindows(j) })
	for _, w := range j.ledger.open {
		if c := contests[w]; c != nil {
			c.refit(j.ledger)
			c.doubt(rolledBack[w])
			c.decide(unsure, slices.ContainsFunc(c.windows, func(w *window) bool { return unsized()[w] }))
			p.bookClaims(j, c)
		}
	}
	return unsure
}

// unsizedWindows returns those that may have counted a task whose rows nothing has numbered, and which so takes no room.
func (p *pass) unsizedWindows(j *job) map[*window]bool {
	unsized, drafted := map[*window]bool{}, map[string]bool{}
	for _, t := range p.drafts[j.ID] {
		if drafted[t.ID] = true; p.unsized(t) {
			for _, w := range j.ledger.candidates(t) {
				unsized[w] = true
			}
		}
	}
	for _, w := range j.ledger.open {
		unsized[w] = unsized[w] || w.elastic || slices.ContainsFunc(w.NewLogs, func(id string) bool {
			return !drafted[id] && (p.recent[id] == nil || p.unsized(p.recent[id]))
		})
	}
	return unsized
}

func (p *pass) unsized(t *task) bool {
	clean := t.Guess && t.FetchState == store.FetchFailed // it has no log
	return t.Rejected == nil && t.Outcome != store.TaskRolledBack && t.FetchState != store.FetchDone && !p.spool.has(t.ID) && !clean
}

// bookClaims takes the winners' rows at once, since the next contest may share a window.
func (p *pass) bookClaims(j *job, c *contest) {
	for _, claim := range c.claims {
		if claim.task.Outcome != store.TaskUnknown {
			claim.task.WindowSeq = 0
		}
		if claim.task.Outcome == store.TaskCounted {
			p.account(j.ledger, claim.task, claim.rows)
		}
	}
}

// candidates returns the windows that may have counted t.
func (l *ledger) candidates(t *task) []*window {
	if w := l.queuedIn(t); w != nil {
		return []*window{w}
	}
	if t.Queued || t.EndedAt.IsZero() { // queued in a window without rejected rows, or of no known time
		return nil
	}
	return slices.DeleteFunc(l.during(t), func(w *window) bool { return w.room <= 0 })
}

// endedInRatioPause reports whether t is the task that max_filter_ratio paused its job for: none is queued after it.
func (w *window) endedInRatioPause(t *task) bool {
	return w.Rollback == store.RollbackRatio && w.AbortedTasks > 0 && len(w.NewLogs) > 0 && w.NewLogs[len(w.NewLogs)-1] == t.ID
}

// onlyCommitted reports whether the counters show that all the tasks which w queued have committed.
func (w *window) onlyCommitted() bool {
	return w.AbortedTasks == 0 && w.CommittedTasks >= int64(len(w.NewLogs))
}

// claimOf sizes a task by its count, its log or its native records, and reports whether it has any. It marks a fatal one rolled back.
func (p *pass) claimOf(j *job, t *task) (claim, bool) {
	entries, read := p.entries(j, t)
	if slices.ContainsFunc(entries, func(e errorlog.Entry) bool { return e.Fatal }) && t.Fate != starrocks.NothingLoaded {
		t.Outcome = store.TaskRolledBack
	}
	c := claim{task: t, rows: max(int64(len(entries)), t.native), prints: map[string]bool{}}
	for _, e := range entries {
		c.prints[e.Fingerprint()] = true
	}
	c.capped = t.Rejected == nil && len(entries) >= logCap-1
	if len(entries) > 0 {
		c.first = entries[0].Fingerprint()
	}
	if t.Rejected != nil {
		c.rows = *t.Rejected
	}
	return c, read || t.Rejected != nil || t.native > 0
}
