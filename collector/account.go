package collector

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// undecidedFor is how long a task that the counters do not decide waits for others to be listed or found.
const undecidedFor = time.Minute

// settleTasks makes letters of a job's queued tasks and books their rows in its windows. The surest go first, so that
// what they leave unexplained can decide the rest.
func (p *pass) settleTasks(ctx context.Context, j *job) error {
	var counted, undecided, others []*task
	p.rankWindows(j)
	for _, t := range p.drafts[j.ID] {
		if j.isLoad() {
			p.openLoadWindow(j, t)
		}
		t.Queued = t.Queued || j.ledger.queuedIn(t) != nil // its row in the store does not say
		p.restate(j, t)
		switch {
		case !p.ready(j, t):
			p.more = p.more || j.last != nil && !j.last.At.Before(p.listedAt)
		case t.Guess:
			p.weighGuess(j, t)
		case t.Outcome == store.TaskCounted:
			counted = append(counted, t)
		case t.Outcome == store.TaskUnknown && t.FetchState == store.FetchPending:
			undecided = append(undecided, t)
		default:
			others = append(others, t)
		}
	}
	p.reserve(j)
	if err := p.settleInOrder(ctx, j, counted, undecided); err != nil {
		return err
	}
	unsure := p.decideOutcomes(j, undecided)
	awaited := len(unsure) > 0 && slices.ContainsFunc(p.drafts[j.ID], func(t *task) bool {
		return p.needsLog(t) && t.Rejected == nil && t.Outcome != store.TaskRolledBack
	})
	for _, t := range append(undecided, others...) {
		var err error
		switch {
		case t.Outcome == store.TaskCounted:
			err = p.settleCounted(ctx, j, t)
		case unsure[t.ID] && p.spool.has(t.ID) && (awaited || t.worthAsking() || p.now.Sub(t.SeenAt) < undecidedFor): // it may yet be decided
			t.GapCause = deadletter.GapFateUnknown
		case t.hopeless && t.worthAsking(): // if it was counted, native records may yet supply its rows
			t.GapCause = t.failure
		default:
			err = p.settleUncounted(ctx, j, t, unsure[t.ID])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settleInOrder has the counted tasks fill the windows from the oldest. An undecided task holds its rows when its turn
// comes, or a later task would take them.
func (p *pass) settleInOrder(ctx context.Context, j *job, counted, undecided []*task) error {
	if len(counted) == 0 {
		return nil
	}
	l, tasks := j.ledger, slices.Concat(counted, undecided)
	slices.SortStableFunc(tasks, func(a, b *task) int {
		return cmp.Or(l.certainty(b)-l.certainty(a), a.time().Compare(b.time()), cmp.Compare(a.TxnID, b.TxnID))
	})
	for _, t := range tasks {
		if t.Outcome == store.TaskCounted {
			if err := p.settleCounted(ctx, j, t); err != nil {
				return err
			}
		} else if c, sized := p.claimOf(j, t); sized && t.Outcome == store.TaskUnknown {
			if w := l.home(t, c.rows); w != nil {
				w.held += c.rows
			}
		}
	}
	for _, w := range l.open {
		w.held = 0
	}
	return nil
}

// certainty ranks tasks by how well their window and their count are known.
func (l *ledger) certainty(t *task) int {
	rank := 0
	if t.WindowSeq != 0 || l.queuedIn(t) != nil {
		rank += 2
	}
	if t.Rejected != nil {
		rank++
	}
	return rank
}

// restate takes StarRocks' word for a task's outcome over what was concluded from the counters.
func (p *pass) restate(j *job, t *task) {
	outcome, stated := statedOutcome(t)
	if !stated || outcome == t.Outcome {
		return
	}
	if t.Outcome == store.TaskCounted {
		p.cleared = slices.AppendSeq(p.cleared, maps.Keys(p.have[t.ID]))
		p.account(j.ledger, t, 0)
		t.Accounted, t.Captured, t.Replayable = 0, 0, 0
	}
	if t.Outcome, t.WindowSeq, t.GapCause = outcome, 0, ""; outcome == store.TaskCounted {
		t.FetchState = store.FetchPending // its entries may have been read as blocking
	}
}

// ready reports whether the counters cover a task and, if they must decide its outcome, the task list has had its say.
func (p *pass) ready(j *job, t *task) bool {
	if j.isLoad() || !j.listed || !j.live.HasCounters() {
		return true
	}
	// Seen in an earlier cycle or run is as good as a later time, and holds when the cluster's clock is set back.
	earlier := t.SeenAt.Before(p.listedAt) || t.SeenAt.After(p.now)
	covered := j.last != nil && (!j.last.At.Before(p.listedAt) || !j.last.At.Before(t.seenBy()))
	return covered && (earlier || !p.hasList || t.Outcome != store.TaskUnknown && !t.Guess)
}

// weighGuess has a task's log looked for if its job has rows that it could explain, and otherwise drops the task.
func (p *pass) weighGuess(j *job, t *task) {
	possible := slices.ContainsFunc(j.ledger.during(t), func(w *window) bool { return w.room > 0 })
	if t.hopeless || !possible {
		t.FetchState = store.FetchFailed
		return
	}
	p.more = p.more || !t.suspected
	t.suspected = true
}

func (p *pass) settleCounted(ctx context.Context, j *job, t *task) error {
	// While a sealed window is unfinished its tasks wait, with their logs in the spool.
	sealed, done := p.sealOf(j, t)
	if done || sealed && p.now.Sub(t.time()) > p.opts.LogRetention {
		p.noteLateEvidence(j, t)
	} else if have, fresh := p.have[t.ID]; fresh && !sealed {
		if err := p.takeEvidence(ctx, j, t, have); err != nil {
			return err
		}
	}
	rows := t.Captured
	if t.Rejected != nil {
		rows = *t.Rejected
	}
	if t.FetchState == store.FetchPending && t.Rejected != nil && t.Captured >= rows {
		t.FetchState = store.FetchDone // the log could add nothing
	}
	t.noteUnread()
	switch {
	case t.Rejected != nil && t.Captured >= rows:
		t.GapCause = ""
	case t.Rejected != nil && t.GapCause == "", t.FetchState == store.FetchFailed && t.Captured >= logCap-1 && t.NativeRows == 0:
		t.GapCause = deadletter.GapLogCapped // in the second case, an agent stored a full log and died
	}
	p.account(j.ledger, t, rows)
	return nil
}

// takeEvidence makes letters of a counted task's log and native records.
func (p *pass) takeEvidence(ctx context.Context, j *job, t *task, have letterSet) error {
	if int64(len(have)) < t.Captured {
		// Either our last write is not yet readable, or retention has removed letters, which must not come back.
		if p.now.Sub(t.time()) > 24*time.Hour {
			t.FetchState, t.NativeRows = store.FetchDone, max(t.NativeRows, t.native)
		}
		return nil
	}
	if entries, read := p.entries(j, t); read {
		t.FetchState, t.LogEntries, t.GapCause = store.FetchDone, int64(len(entries)), ""
		if len(entries) >= logCap-1 || slices.ContainsFunc(entries, func(e errorlog.Entry) bool { return e.Sampled }) {
			t.GapCause = deadletter.GapLogCapped
		}
		if err := p.capture(ctx, j, t, entries, deadletter.EvidenceLog, have); err != nil {
			return err
		}
	}
	if err := p.captureNative(ctx, j, t, have); err != nil {
		return err
	}
	t.Captured, t.Replayable = int64(len(have)), have.replayable()
	return nil
}

// noteUnread records why a task's log has not been read, if it has not.
func (t *task) noteUnread() {
	if t.FetchState != store.FetchPending {
		return
	}
	if t.GapCause = cmp.Or(t.failure, t.GapCause, deadletter.GapPending); t.hopeless {
		t.FetchState = store.FetchFailed
	}
}

// settleUncounted handles a task that was rolled back, or whose outcome is unknown for now or, if unsure, for good.
func (p *pass) settleUncounted(ctx context.Context, j *job, t *task, unsure bool) error {
	t.native = 0 // if it turns out to be counted, a search finds its records again
	rolledBack := t.Outcome == store.TaskRolledBack
	if rolledBack && t.LogURL == "" && !j.isLoad() {
		t.hopeless = true
	}
	if entries, read := p.entries(j, t); read && t.FetchState == store.FetchPending {
		t.FetchState, t.LogEntries = store.FetchDone, int64(len(entries))
		if err := p.block(ctx, j, t, entries); err != nil {
			return err
		}
	}
	t.noteUnread()
	switch {
	case rolledBack:
		t.WindowSeq, t.GapCause = 0, ""
	case unsure:
		t.GapCause = deadletter.GapFateUnknown
	}
	return nil
}
