package collector

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Report is what one cycle did, and the state in which it left things. Later cycles do not change it.
type Report struct {
	StartedAt time.Time // by the local clock
	Took      time.Duration

	Jobs   []JobStatus        // every job that StarRocks lists and the filter selects, by name
	Hidden []starrocks.JobRef // jobs that the filter selects and a missing grant hides
	Held   []int64            // the jobs that this agent may write for

	Letters int // rejected rows stored by this cycle
	Pending int // tasks with work left
	// More is true if another cycle, run at once, would get further.
	More bool

	SpoolBytes int64
	SpoolFull  bool // evidence is being turned away, or is held only in memory

	PollErr  error // reading jobs or tasks failed, in whole or in part
	StoreErr error // the store could not be read or written; the evidence stays in the spool
}

// JobStatus is one job as a cycle left it.
type JobStatus struct {
	Job    starrocks.Job
	Status store.Job // zero while another agent collects the job
	// Standby names the agent that collects the job, if it is not this one.
	Standby string
	// UnreadLogs counts the logs that could not be fetched yet. The oldest is deleted by its BE at LogExpiresAt.
	UnreadLogs   int
	LogExpiresAt time.Time
}

// Err returns all that went wrong, or nil.
func (r Report) Err() error { return errors.Join(r.PollErr, r.StoreErr) }

func (c *Collector) describeState(r *Report) {
	unread := map[int64][]time.Time{}
	for _, t := range c.queue {
		if c.standingBy(t.JobID) {
			continue
		}
		r.Pending++
		if c.needsLog(t) && !t.Guess && t.Fate != starrocks.RolledBack {
			unread[t.JobID] = append(unread[t.JobID], t.time().Add(c.opts.LogRetention))
		}
	}
	r.Jobs = make([]JobStatus, 0, len(c.jobs))
	for _, j := range slices.SortedFunc(maps.Values(c.jobs), func(a, b *job) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	}) {
		id := j.ID
		if c.lease.Term(store.JobResource(id)) != 0 {
			r.Held = append(r.Held, id)
		}
		if !j.listed || j.live.ID == 0 {
			continue
		}
		s := JobStatus{Job: j.live, Status: j.status, UnreadLogs: len(unread[id])}
		if c.standingBy(id) {
			s.Standby, _ = c.lease.Rival(store.JobResource(id))
		}
		if s.UnreadLogs > 0 {
			s.LogExpiresAt = slices.MinFunc(unread[id], time.Time.Compare)
		}
		r.Jobs = append(r.Jobs, s)
	}
	slices.Sort(r.Held)
	r.Hidden = c.hidden
	r.SpoolBytes, r.SpoolFull = c.spool.usage()
	r.SpoolFull = r.SpoolFull || c.queueFull()
	r.More = r.More && r.StoreErr == nil && !errors.Is(r.PollErr, errNoPoll)
	r.Took = time.Since(r.StartedAt)
}
