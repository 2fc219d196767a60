package collector

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// task is a task and the work left on it. The exported fields are kept in the spool.
type task struct {
	store.Task
	// Queued is true if the task was in its job's ErrorLogUrls, so ended while it was still the job's.
	Queued bool `json:"queued,omitempty"`
	// TxnID is its transaction, if a list has given it.
	TxnID int64 `json:"txn_id,omitempty"`
	// Guess is true if nothing says that the task has a log or rejected a row. It is stored only if a log turns up.
	Guess bool `json:"guess,omitempty"`
	// Loaded is the number of good rows, for a load that is not Routine Load.
	Loaded int64 `json:"loaded,omitempty"`

	stored    *store.Task // its row, if it has one
	checked   bool        // the store has been asked for that row
	sighted   int         // the last cycle in which StarRocks listed it
	native    int64       // its rows in _statistics_.rejected_records
	recount   bool        // it has letters that its row does not count
	suspected bool        // it is a guess, and its job has rows that it could explain
	asked     bool        // the FE has been asked for its fate

	// What the last attempt at its log came to.
	failure  deadletter.GapCause
	hopeless bool
	probed   map[string]bool // the nodes that do not have it
}

func (c *Collector) queueFull() bool {
	n := len(c.queue)
	for _, j := range c.jobs {
		n += max(len(j.Snapshots)-1, 0)
	}
	return n >= c.bounds.queued
}

func (j *job) newTask(id string, seenAt time.Time) *task {
	return &task{Task: store.Task{
		ID: id, JobID: j.ID, Database: j.Database, JobName: j.Name,
		Label:   starrocks.Label{JobName: j.Name, JobID: j.ID, TaskID: id}.String(),
		Outcome: store.TaskUnknown, FetchState: store.FetchPending, SeenAt: seenAt,
	}}
}

func (j *job) listedTask(listed starrocks.Task, seenAt time.Time) *task {
	t := j.newTask(listed.Label.TaskID, seenAt)
	t.Fate, t.Rejected, t.LoadID, t.TxnID, t.EndedAt = listed.Fate, listed.Rejected, listed.LoadID, listed.TxnID, listed.EndedAt
	if listed.Log.File != "" {
		t.LogURL = listed.Log.String()
	}
	t.Guess = t.LogURL == "" && t.Rejected == nil
	return t
}

// time is the best that is known of when the task ended.
func (t *task) time() time.Time {
	if t.EndedAt.IsZero() {
		return t.SeenAt
	}
	return t.EndedAt
}

// sight adds what one route says of a task to what is known of it, and reports whether that gave new work.
func (c *Collector) sight(seen *task) bool {
	seen.sighted = c.cycle
	if t := c.queue[seen.ID]; t != nil {
		t.learn(seen)
		return false
	}
	if t := c.recent[seen.ID]; t != nil {
		if !t.learn(seen) {
			return false
		}
		delete(c.recent, t.ID)
		c.queue[t.ID] = t
		return true
	}
	// A rolled-back task lost no row, so its log is worth reading but not worth a search.
	if seen.Fate == starrocks.RolledBack && seen.LogURL == "" && seen.native == 0 && seen.JobID > 0 {
		return false
	}
	// Retention may have removed the row of so old a task, and its letters must not come back.
	if c.client.Now().Sub(seen.time()) > c.opts.History-24*time.Hour || len(c.queue) >= c.bounds.queued {
		return false
	}
	c.queue[seen.ID] = seen
	return true
}

// learn merges another sighting into t, and reports whether t must be settled again.
func (t *task) learn(seen *task) bool {
	again := false
	if t.Fate == starrocks.FateUnknown && seen.Fate != starrocks.FateUnknown {
		t.Fate, again = seen.Fate, true
	}
	if t.Rejected == nil && seen.Rejected != nil {
		t.Rejected, again = seen.Rejected, true
	}
	if t.LogURL == "" && seen.LogURL != "" {
		t.LogURL = seen.LogURL
		if t.FetchState != store.FetchDone {
			t.FetchState, t.hopeless, again = store.FetchPending, false, true
		}
	}
	if seen.native > t.NativeRows {
		t.native, again = seen.native, true
	}
	if seen.recount {
		t.Outcome, t.recount, again = store.TaskCounted, true, true
	}
	if t.Guess && !seen.Guess {
		t.Guess, t.FetchState, t.hopeless, again = false, store.FetchPending, false, true
	}
	if t.EndedAt.IsZero() {
		t.EndedAt = seen.EndedAt
	}
	t.LoadID, t.TxnID = cmp.Or(t.LoadID, seen.LoadID), cmp.Or(t.TxnID, seen.TxnID)
	t.Queued = t.Queued || seen.Queued
	t.sighted = max(t.sighted, seen.sighted)
	return again
}

// lookUpTasks merges the store's rows into the tasks that have not been checked against it, and drops those it has done.
func (c *Collector) lookUpTasks(ctx context.Context) error {
	var ids []string
	for id, t := range c.queue {
		if !t.checked {
			ids = append(ids, id)
		}
	}
	rows, err := c.store.Tasks(ctx, ids)
	if err != nil {
		return fmt.Errorf("read stored tasks: %w", err)
	}
	stored := make(map[string]*store.Task, len(rows))
	for i := range rows {
		stored[rows[i].ID] = &rows[i]
	}
	for _, id := range ids {
		t, row := c.queue[id], stored[id]
		held := c.jobs[t.JobID].ledger != nil
		t.checked, t.stored = held, row
		if row == nil {
			t.WindowSeq, t.Accounted, t.Captured, t.Replayable = 0, 0, 0, 0
			continue
		}
		seen := *t
		t.Task, t.Guess = *row, false
		if again := t.learn(&seen); !again && row.FetchState != store.FetchPending || !held && !c.spool.has(id) {
			c.finish(t)
		}
	}
	return nil
}

// finish takes a task off the queue.
func (c *Collector) finish(t *task) {
	delete(c.queue, t.ID)
	c.spool.drop(t.ID)
	t.probed, t.recount = nil, false
	if t.checked {
		c.recent[t.ID] = t
	}
}
