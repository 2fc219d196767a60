package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// errNoPoll marks a poll that got nothing at all, after which asking StarRocks for more would only waste time.
var errNoPoll = errors.New("no poll")

type noPollError struct{ error }

func (e noPollError) Unwrap() []error { return []error{e.error, errNoPoll} }

// poll reads the tasks and then the jobs. In that order, every task listed is already in the counters that follow.
func (c *Collector) poll(ctx context.Context) error {
	clockErr := c.client.SyncClock(ctx)
	// A window dated by this machine's clock would not be found by its tasks' times.
	if errors.Is(clockErr, starrocks.ErrUnreachable) || errors.Is(clockErr, starrocks.ErrLogin) || !c.client.ClockSynced() {
		return noPollError{clockErr}
	}
	c.noteClockSetBack()
	databases, err := matchingDatabases(ctx, c.client, c.opts.Jobs)
	if err != nil {
		return noPollError{err}
	}
	c.databases, c.listedAt = len(databases), c.client.Now()
	tasks, listErr := c.client.Tasks(ctx, c.worthListing(databases))
	seenAt := c.client.Now()
	surveyed := survey(ctx, c.client, c.opts.Jobs, databases)
	if clockErr == nil && slices.ContainsFunc(surveyed, c.hasNewRejections) {
		c.allowForClockJump(ctx, surveyed)
	}

	errs := []error{clockErr, listErr, c.observeJobs(surveyed)}
	c.hasList = c.hasList || len(tasks) > 0
	for _, listed := range tasks {
		if j := c.jobs[listed.Label.JobID]; j != nil && !c.standingBy(j.ID) {
			c.sight(j.listedTask(listed, seenAt))
		}
	}
	if c.opts.OtherLoads {
		errs = append(errs, c.observeLoads(ctx))
	}
	if c.firstPoll.IsZero() {
		c.firstPoll = c.listedAt
	}
	c.noteHiddenJobs(ctx, surveyed)
	return errors.Join(errs...)
}

func (c *Collector) hasNewRejections(db DatabaseJobs) bool {
	return slices.ContainsFunc(db.Jobs, func(live starrocks.Job) bool {
		j := c.jobs[live.ID]
		return j == nil || j.live.Counters.ErrorRows != live.Counters.ErrorRows
	})
}

// worthListing leaves out the databases that are known to have no job of ours.
func (c *Collector) worthListing(databases []string) []string {
	if c.firstPoll.IsZero() {
		return databases
	}
	used := map[string]bool{}
	for _, j := range c.jobs {
		used[j.Database] = used[j.Database] || !c.standingBy(j.ID)
	}
	return slices.DeleteFunc(slices.Clone(databases), func(name string) bool { return !used[name] })
}

func (c *Collector) observeJobs(surveyed []DatabaseJobs) error {
	var errs []error
	failed := map[string]bool{}
	for _, db := range surveyed {
		if failed[db.Database] = db.Err != nil; db.Err != nil && !slices.Contains(errs, db.Err) {
			errs = append(errs, db.Err)
		}
	}
	for _, j := range c.jobs {
		// A job from the spool has yet to be polled, and is not gone until its database has answered without it.
		j.listed = j.listed && j.isLoad() || (j.listed || j.live.ID == 0 && !j.isLoad()) && failed[j.Database]
	}
	full := c.queueFull()
	for _, db := range surveyed {
		for _, live := range db.Jobs {
			if !live.HasCounters() {
				errs = append(errs, fmt.Errorf("job %s: its Statistic cannot be read, so its rejected rows are not counted", live.FullName()))
			}
			c.observeJob(live, db.AskedAt, db.AnsweredAt, full)
		}
	}
	return errors.Join(errs...)
}

func (c *Collector) observeJob(live starrocks.Job, askedAt, now time.Time, full bool) {
	j := c.jobs[live.ID]
	if j == nil {
		j = &job{ID: live.ID}
		if !c.firstPoll.IsZero() && live.CreatedAt.After(c.firstPoll.Add(-clockSlack)) {
			j.BornAt = live.CreatedAt
		}
		c.jobs[live.ID] = j
	}
	j.listed, j.Database, j.Name, j.Table = true, live.Database, live.Name, live.Table
	if len(live.Unread) > 0 && !slices.Equal(live.Unread, j.live.Unread) {
		c.log.Warn().Str("job", live.FullName()).Strs("columns", live.Unread).Msg("SHOW ROUTINE LOAD has values that srdlq cannot read")
	}
	if c.standingBy(j.ID) {
		j.live, j.last, j.status, j.informed = live, nil, store.Job{}, false
		return
	}
	if live.HasCounters() {
		j.observe(live, cmp.Or(c.firstPoll, c.listedAt), askedAt, now, full)
	}
	if j.live = live; full {
		return // the poll may be merged with the next, and a task that no window queued would seem rolled back
	}
	for _, log := range live.Logs {
		t := j.newTask(log.TaskID(), askedAt)
		t.LogURL, t.Queued = log.String(), true
		c.sight(t)
	}
}

const hiddenJobsEvery = 5 * time.Minute

func (c *Collector) noteHiddenJobs(ctx context.Context, surveyed []DatabaseJobs) {
	// A grant shows at once; a new hidden job takes until the next look.
	c.hidden = slices.DeleteFunc(slices.Clone(c.hidden), func(ref starrocks.JobRef) bool { return c.jobs[ref.ID] != nil })
	if c.client.Now().Sub(c.hiddenAt) < hiddenJobsEvery {
		return
	}
	c.hiddenAt = c.client.Now()
	hidden, err := HiddenJobs(ctx, c.client, c.opts.Jobs, surveyed)
	if err != nil {
		c.log.Debug().Err(err).Msg("cannot look for hidden jobs")
		return
	}
	for _, ref := range hidden {
		if !slices.Contains(c.hidden, ref) {
			c.log.Warn().Str("job", ref.Database+"."+ref.Name).
				Str("fix", string(starrocks.SQL("GRANT SELECT ON TABLE ? TO USER ?", starrocks.Name(ref.Database, ref.Table), c.client.User()))).
				Msg("a missing grant hides this job, so its rejected rows are not collected")
		}
	}
	c.hidden = hidden
}
