package collector

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// quietFor is how long a job reads nothing before it is idle or, if it has messages to read, stalled.
const quietFor = 5 * time.Minute

// Assess judges a job's health from how it is now and what was recorded of it before, which is zero at first sight.
func Assess(prev store.Job, job starrocks.Job, now time.Time) store.Job {
	next := store.Job{
		ID: job.ID, Database: job.Database, Name: job.Name, Table: job.Table, State: job.State, PausedAt: job.PausedAt,
		ActiveAt: prev.ActiveAt, Counters: job.Counters, Rewind: prev.Rewind, UpdatedAt: now,
	}
	first := prev.ID == 0
	if first {
		next.ActiveAt = job.LastMessageAt
	} else if job.Counters.TotalRows != prev.Counters.TotalRows {
		next.ActiveAt = now
	}
	code, fatal := errorlog.Reason(job.Note + job.Reason)
	next.Waiting = waiting(prev, job, fatal, now)
	if blocked(next) {
		next.Fault = prev.Fault
		if fatal && (first || job.Counters.AbortedTasks > prev.Counters.AbortedTasks) {
			next.Fault = code
		}
	}
	next.Health, next.Since = condition(prev, next, job, now)
	if next.Health == prev.Health && next.Health != store.Stalled && job.State != starrocks.Paused {
		next.Since = prev.Since
	}
	return next
}

// waiting returns the partitions that have messages to read, each with how long it has stood still.
func waiting(prev store.Job, job starrocks.Job, fatal bool, now time.Time) map[int32]store.Wait {
	if job.State.Ended() {
		return nil
	}
	abortsBefore := prev.Counters.AbortedTasks
	switch {
	case prev.ID == 0 && fatal:
		abortsBefore = 0
	case prev.ID == 0: // the last abort may have been just now
		abortsBefore = max(job.Counters.AbortedTasks-1, 0)
	}
	aborted := job.Counters.AbortedTasks > abortsBefore
	var waits map[int32]store.Wait
	for partition, offset := range job.Offsets {
		wait, was := prev.Waiting[partition]
		was = was && wait.Offset == offset
		lag, known := job.Lag(partition)
		// Where the FE does not say how much is left, a partition waits from an abort until the job commits without one.
		if known && lag == 0 || !known && !aborted && (!was || job.Counters.CommittedTasks > prev.Counters.CommittedTasks) {
			continue
		}
		if !was {
			wait = store.Wait{Offset: offset, Since: now, AbortsBefore: abortsBefore}
		} else if prev.State == starrocks.Paused {
			wait.Since = now // standing still while paused is no stall
		}
		if waits == nil {
			waits = map[int32]store.Wait{}
		}
		waits[partition] = wait
	}
	return waits
}

// blocked reports whether some partition has not moved since a task was aborted.
func blocked(status store.Job) bool {
	for _, wait := range status.Waiting {
		if status.Counters.AbortedTasks > wait.AbortsBefore {
			return true
		}
	}
	return false
}

// Stuck returns the partitions that hold up a job, in order. status must come from [Assess] of job.
func Stuck(status store.Job, job starrocks.Job) []int32 {
	cycle := job.Settings.TaskCycle()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(status.Waiting)), func(partition int32) bool {
		wait := status.Waiting[partition]
		aborts, age := status.Counters.AbortedTasks-wait.AbortsBefore, status.UpdatedAt.Sub(wait.Since)
		lag, _ := job.Lag(partition)
		switch {
		case job.State == starrocks.Paused:
			return aborts < 1
		case status.Fault != "" && aborts >= 2:
		case aborts >= 3 && age >= cycle: // tasks with only bad rows abort too, so aborts alone prove nothing
		case lag > 1 && age >= max(quietFor, 3*cycle): // a lag of 1 can be a transaction marker
		default:
			return true
		}
		return false
	})
}

func condition(prev, next store.Job, job starrocks.Job, now time.Time) (store.Health, time.Time) {
	switch job.State {
	case starrocks.Stopped:
		return store.Stopped, now
	case starrocks.Cancelled:
		return store.Cancelled, now
	case starrocks.Paused:
		if job.PausedAt.IsZero() {
			return pauseCause(prev, job), now
		}
		return pauseCause(prev, job), job.PausedAt
	}
	if stuck := Stuck(next, job); len(stuck) > 0 {
		since := now
		for _, partition := range stuck {
			if began := next.Waiting[partition].Since; began.Before(since) {
				since = began
			}
		}
		return store.Stalled, since
	}
	if len(next.Waiting) == 0 && now.Sub(next.ActiveAt) >= quietFor {
		return store.Idle, now
	}
	return store.Healthy, now
}

// pauseReasons are tried in order. Code 102 stands for two opposite things, so the words decide.
var pauseReasons = []struct {
	text   *regexp.Regexp
	health store.Health
}{
	{regexp.MustCompile(`^ErrorReason\{errCode = 100\b`), store.PausedByPerson},
	{regexp.MustCompile(`^ErrorReason\{errCode = 102\b.*too many filtered rows`), store.PausedByFilterRatio},
	{regexp.MustCompile(`^ErrorReason\{errCode = 102\b`), store.PausedByErrorNumber},
	{regexp.MustCompile(`^ErrorReason\{errCode = 5611\b|parse error|non-retryable reason`), store.PausedByBadMessage},
	{regexp.MustCompile(`(?i)offset out of range|is greater than the latest offset`), store.PausedByOffset},
}

func pauseCause(prev store.Job, job starrocks.Job) store.Health {
	if strings.TrimSpace(job.Reason) == "" {
		// A failover forgets the reason. What was recorded holds only if this is still the same pause.
		if prev.State == starrocks.Paused && prev.PausedAt.Sub(job.PausedAt).Abs() <= time.Second &&
			prev.Counters.TotalRows == job.Counters.TotalRows {
			return prev.Health
		}
		return store.PausedUnknown
	}
	for _, reason := range pauseReasons {
		if reason.text.MatchString(job.Reason) {
			return reason.health
		}
	}
	return store.PausedByOutage
}
