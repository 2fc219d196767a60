package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/store"
)

// pass is one attempt to move the queue into the store. It works on copies of the tasks, so that a failure leaves the
// queue as it was. The ledgers it changes in place, and a failure has them read again.
type pass struct {
	*Collector
	now  time.Time
	held []*job

	drafts    map[int64][]*task // by job, oldest first
	snapshots map[int64][]snapshot
	have      map[string]letterSet           // by task, for those with new evidence
	sealed    map[int64][]store.SealedWindow // by job, those that the drafts may lie in

	letters     []deadletter.Letter
	letterBytes int
	written     map[string]bool // blocking letters
	cleared     []string
	windows     []*window
	touched     map[*window]bool
	definitions map[string]store.Definition

	captured    int
	more        bool
	nativeSpent time.Duration
}

// flushBytes is how much of the letters is held before it is written.
const flushBytes = 8 << 20

var errLeaseLost = errors.New("the lease on the jobs ran out during a cycle: nothing is lost, and the cycle's work is done again")

// settle stores what the queue holds for the jobs under this agent's lease.
func (c *Collector) settle(ctx context.Context, r *Report) error {
	p := c.newPass()
	c.describeTables(ctx, p.held)
	if err := p.readLetters(ctx); err != nil {
		return err
	}
	if err := p.readSeals(ctx); err != nil {
		return err
	}
	for _, j := range p.held {
		if err := p.settleJob(ctx, j); err != nil {
			return fmt.Errorf("job %s.%s: %w", j.Database, j.Name, err)
		}
	}
	if err := p.write(ctx); err != nil {
		return err
	}
	p.commit()
	r.Letters, r.More = p.captured, r.More || p.more
	return nil
}

func (c *Collector) newPass() *pass {
	p := &pass{
		Collector: c, now: c.client.Now(), drafts: map[int64][]*task{}, snapshots: map[int64][]snapshot{},
		have: map[string]letterSet{}, written: map[string]bool{}, touched: map[*window]bool{}, definitions: map[string]store.Definition{},
	}
	for _, id := range slices.Sorted(maps.Keys(c.jobs)) {
		if c.jobs[id].ledger != nil {
			p.held = append(p.held, c.jobs[id])
		}
	}
	for _, t := range c.queue {
		if c.jobs[t.JobID].ledger != nil && t.checked {
			p.drafts[t.JobID] = append(p.drafts[t.JobID], new(*t))
		}
	}
	for id, tasks := range p.drafts {
		logs := c.jobs[id].queueOrder()
		slices.SortFunc(tasks, func(a, b *task) int {
			return cmp.Or(a.time().Compare(b.time()), logs[a.ID]-logs[b.ID], cmp.Compare(a.LoadID, b.LoadID),
				cmp.Compare(a.TxnID, b.TxnID), cmp.Compare(a.ID, b.ID))
		})
	}
	return p
}

// queueOrder ranks tasks as ErrorLogUrls did, for those that one poll saw together.
func (j *job) queueOrder() map[string]int {
	order := map[string]int{}
	for _, w := range j.ledger.open {
		for _, id := range w.NewLogs {
			order[id] = cmp.Or(order[id], len(order)+1)
		}
	}
	for _, s := range j.Snapshots {
		for _, id := range s.Logs {
			order[id] = cmp.Or(order[id], len(order)+1)
		}
	}
	return order
}

// readLetters finds which letters exist for the tasks that have new evidence, or a new fate.
func (p *pass) readLetters(ctx context.Context) error {
	var ids []string
	for _, tasks := range p.drafts {
		for _, t := range tasks {
			outcome, stated := statedOutcome(t)
			undone := stated && outcome != store.TaskCounted && t.Outcome == store.TaskCounted
			if undone || t.recount || outcome != store.TaskRolledBack && (p.spool.has(t.ID) || t.native > t.NativeRows) {
				ids = append(ids, t.ID)
				p.have[t.ID] = letterSet{}
			}
		}
	}
	letters, err := p.store.RejectedLetters(ctx, ids)
	if err != nil {
		return fmt.Errorf("read stored letters: %w", err)
	}
	for _, letter := range letters {
		p.have[letter.TaskID][letter.ID] = letter.PayloadKind
	}
	return nil
}

func (p *pass) settleJob(ctx context.Context, j *job) error {
	if err := p.finishRewind(ctx, j, p.drafts[j.ID]); err != nil {
		return err
	}
	kept, err := p.closeWindows(ctx, j)
	if err != nil {
		return err
	}
	p.snapshots[j.ID] = kept
	p.rebalance(j.ledger)
	if err := p.settleTasks(ctx, j); err != nil {
		return err
	}
	p.unblock(j)
	return nil
}

func (p *pass) touch(w *window) {
	if !p.touched[w] {
		p.touched[w] = true
		p.windows = append(p.windows, w)
	}
}

func (p *pass) addLetter(ctx context.Context, letter deadletter.Letter) error {
	p.letters = append(p.letters, letter)
	if p.letterBytes += len(letter.Payload) + len(letter.Message) + 1024; p.letterBytes < flushBytes {
		return nil
	}
	return p.flushLetters(ctx)
}

func (p *pass) flushLetters(ctx context.Context) error {
	letters := p.letters
	p.letters, p.letterBytes = nil, 0
	return p.underLease(len(letters), func() error { return p.store.SaveLetters(ctx, letters) })
}

// underLease makes a write of so many rows, unless another agent may by now be making its own.
func (p *pass) underLease(rows int, write func() error) error {
	if rows == 0 {
		return nil
	}
	for _, j := range p.held {
		if p.lease.Term(store.JobResource(j.ID)) != j.ledger.term {
			return errLeaseLost
		}
	}
	return write()
}

// write stores the pass. Each table goes after those its rows refer to: a task's row says that its letters are stored,
// and a window must not be the only record of a rewind.
func (p *pass) write(ctx context.Context) error {
	if err := p.flushLetters(ctx); err != nil {
		return err
	}
	definitions, statuses, tasks := slices.Collect(maps.Values(p.definitions)), p.changedStatuses(), p.changedTasks()
	windows := make([]store.Window, len(p.windows))
	for i, w := range p.windows {
		windows[i] = w.Window
	}
	for _, step := range []struct {
		rows  int
		write func() error
	}{
		{len(p.cleared), func() error { return p.store.ClearLetters(ctx, p.cleared) }},
		{len(definitions), func() error { return p.store.SaveDefinitions(ctx, definitions) }},
		{len(statuses), func() error { return p.store.SaveJobs(ctx, statuses) }},
		{len(windows), func() error { return p.store.SaveWindows(ctx, windows) }},
		{len(tasks), func() error { return p.store.SaveTasks(ctx, tasks) }},
	} {
		if err := p.underLease(step.rows, step.write); err != nil {
			return err
		}
	}
	return nil
}

// changedStatuses returns the jobs whose health has changed, and once a minute those that are merely busy.
func (p *pass) changedStatuses() []store.Job {
	var changed []store.Job
	for _, j := range p.held {
		now, was := j.status, j.ledger.status
		if now.ID == 0 {
			continue
		}
		busy := now.Counters != was.Counters || !maps.EqualFunc(now.Waiting, was.Waiting, func(a, b store.Wait) bool { return a.Offset == b.Offset })
		if now.Health != was.Health || now.Fault != was.Fault || !now.PausedAt.Equal(was.PausedAt) || now.Rewind != was.Rewind ||
			len(j.ledger.blocking) > 0 && !blocked(was) && blocked(now) || busy && now.UpdatedAt.Truncate(time.Minute).After(was.UpdatedAt) {
			changed = append(changed, now)
			j.ledger.status = now
		}
	}
	return changed
}

func (p *pass) changedTasks() []store.Task {
	var changed []store.Task
	for _, j := range p.held {
		for _, t := range p.drafts[j.ID] {
			if !t.Guess && (t.stored == nil || !reflect.DeepEqual(*t.stored, t.Task)) {
				changed = append(changed, t.Task)
				t.stored = new(t.Task)
			}
		}
	}
	return changed
}

// commit makes the queue agree with what has been stored.
func (p *pass) commit() {
	for _, j := range p.held {
		j.Snapshots = p.snapshots[j.ID]
		maps.DeleteFunc(j.Settings, func(id string, _ store.Definition) bool { return id != j.settingsID })
		var waiting []*task
		for _, t := range p.drafts[j.ID] {
			if t.FetchState == store.FetchPending || t.native > t.NativeRows {
				p.queue[t.ID], waiting = t, append(waiting, t)
			} else {
				p.finish(t)
			}
		}
		p.prune(j.ledger, waiting)
	}
}
