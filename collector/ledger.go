package collector

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/store"
)

// ledger is the collector's copy of what the store holds for one job. It is good for as long as the lease's term.
type ledger struct {
	term     int64
	head     *store.Window      // the checkpoint; nil before the first window
	open     []*window          // oldest first
	queued   map[string]*window // the open windows by the tasks in their NewLogs
	blocking map[string]store.LetterRef
	status   store.Job // as last stored
}

// An audit reads every ledger again and mends what a crash, or a write that landed late, left undone. Those follow
// takeovers and failures, so audits start soon after one and then grow rare.
const (
	firstAuditAfter = 10 * time.Second
	longestAuditGap = time.Hour
)

// loadLedgers reads the ledgers of the jobs that this agent has just come to hold, and all of them when an audit is due.
func (c *Collector) loadLedgers(ctx context.Context) error {
	now := c.client.Now()
	audit := !now.Before(c.auditAt)
	fresh := map[int64]*ledger{}
	takeover := false
	for id, j := range c.jobs {
		term := c.lease.Term(store.JobResource(id))
		if j.ledger != nil && j.ledger.term != term {
			j.ledger = nil
		}
		if term != 0 && (j.ledger == nil || audit && !c.catchingUp(j.ledger)) {
			fresh[id] = &ledger{term: term, blocking: map[string]store.LetterRef{}}
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	unfinished, err := c.unfinishedTasks(ctx, slices.Sorted(maps.Keys(fresh)))
	if err != nil {
		return err
	}
	waiting := slices.AppendSeq(slices.Clone(unfinished), maps.Values(c.queue))
	if err := c.readLedgers(ctx, fresh, c.horizonFor(waiting)); err != nil {
		return err
	}
	if err := c.readBacklogs(ctx, fresh, waiting); err != nil {
		return err
	}
	for id, l := range fresh {
		j := c.jobs[id]
		takeover = takeover || j.ledger == nil && l.head != nil
		if j.ledger != nil && j.ledger.head != nil && (l.head == nil || l.head.Seq < j.ledger.head.Seq) {
			delete(fresh, id) // our own last writes are committed but not yet readable
			continue
		}
		c.adopt(j, l)
	}
	switch {
	case takeover || c.auditEvery == 0:
		c.auditEvery, c.auditAt = firstAuditAfter, now.Add(firstAuditAfter)
	case audit:
		c.auditEvery = min(c.auditEvery*4, longestAuditGap)
		c.auditAt = now.Add(c.auditEvery)
	}
	c.requeue(fresh, unfinished)
	return nil
}

// horizon is the time before which no more evidence can turn up for a window.
func (c *Collector) horizon() time.Time {
	return c.client.Now().Add(-max(c.opts.LogRetention, nativeDelay) - time.Hour)
}

// horizonFor moves the horizon back to the windows of tasks that an outage has kept waiting beyond it.
func (c *Collector) horizonFor(waiting []*task) time.Time {
	horizon := c.horizon()
	for _, t := range waiting {
		if needed := t.time().Add(-time.Hour); needed.Before(horizon) {
			horizon = needed
		}
	}
	return horizon
}

func (c *Collector) readLedgers(ctx context.Context, ledgers map[int64]*ledger, horizon time.Time) error {
	ids := slices.Sorted(maps.Keys(ledgers))
	repaired, err := c.store.RepairWindows(ctx, ids, horizon)
	if err != nil {
		return err
	}
	if len(repaired) > 0 {
		c.log.Warn().Ints64("job_ids", repaired).Msg("mended windows that a late write had overwritten")
	}
	heads, err := c.store.Checkpoints(ctx, ids)
	if err != nil {
		return err
	}
	for i, head := range heads {
		ledgers[head.JobID].head = &heads[i]
	}
	err = c.store.OpenWindows(ctx, ids, horizon, c.bounds.openWindows, func(w store.OpenWindow) { ledgers[w.JobID].add(storedWindow(w)) })
	if err != nil {
		return err
	}
	blocking, err := c.store.BlockingLetters(ctx, ids)
	if err != nil {
		return err
	}
	for _, letter := range blocking {
		ledgers[letter.JobID].blocking[letter.ID] = letter
	}
	statuses, err := c.store.Jobs(ctx, ids)
	for _, status := range statuses {
		ledgers[status.ID].status = status
	}
	return err
}

// adopt makes l the job's ledger.
func (c *Collector) adopt(j *job, l *ledger) {
	if j.ledger != nil {
		for _, w := range l.open {
			if old := j.ledger.window(w.Seq); old != nil {
				w.StartedAt, w.EndedAt = old.StartedAt, old.EndedAt // the store keeps whole seconds
				w.lastQueued, w.searchedAt = old.lastQueued, old.searchedAt
			}
		}
	}
	// What this process saw of the job's health is the better record, unless it has only just begun to look.
	if !j.informed && l.status.ID != 0 {
		if j.status = l.status; j.last != nil {
			j.status = Assess(l.status, j.live, j.last.At)
		}
	}
	j.status.Rewind, j.informed, j.ledger = l.status.Rewind, true, l
	if l.head != nil && j.schema.ID == "" {
		j.schema.ID = l.head.TableSchemaID
	}
}

// unfinishedTasks returns the tasks of some jobs that the store shows to have work left.
func (c *Collector) unfinishedTasks(ctx context.Context, ids []int64) ([]*task, error) {
	pending, err := c.store.PendingTasks(ctx, ids, c.bounds.queued/2)
	if err != nil {
		return nil, err
	}
	var tasks []*task
	for _, row := range pending {
		tasks = append(tasks, &task{Task: row})
	}
	untallied, err := c.store.UntalliedTasks(ctx, ids, c.client.Now().Add(24*time.Hour-c.opts.History))
	for _, found := range untallied {
		t := c.jobs[found.JobID].newTask(found.ID, c.client.Now())
		t.Label, t.EndedAt, t.Outcome, t.recount = found.Label, found.EndedAt, store.TaskCounted, true
		tasks = append(tasks, t)
	}
	return tasks, err
}

// requeue queues the unfinished tasks of the jobs whose ledgers are new, and has all their others looked up again.
func (c *Collector) requeue(ledgers map[int64]*ledger, unfinished []*task) {
	maps.DeleteFunc(c.recent, func(_ string, t *task) bool { return ledgers[t.JobID] != nil })
	for _, t := range c.queue {
		t.checked = t.checked && ledgers[t.JobID] == nil
	}
	for _, t := range unfinished {
		switch {
		case ledgers[t.JobID] == nil:
		case t.recount:
			c.sight(t)
		case c.queue[t.ID] == nil:
			c.queue[t.ID] = t
		}
	}
}
