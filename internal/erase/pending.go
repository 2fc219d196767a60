package erase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Pending is evidence from which more of the person's data could still reach the store.
type Pending struct {
	Kind  PendingKind `json:"kind"`
	Name  string      `json:"name,omitempty"` // of the job, table, directory or run
	Count int64       `json:"count"`
}

// PendingKind says what is counted.
type PendingKind string

// The kinds.
const (
	PendingSpool       PendingKind = "spool"
	PendingHiddenSpool PendingKind = "spool_unreadable"
	PendingUncollected PendingKind = "uncollected"
	PendingHiddenJobs  PendingKind = "jobs_unreadable"
	PendingLogs        PendingKind = "logs"
	PendingRecovery    PendingKind = "recovery"
	PendingBlocking    PendingKind = "blocking"
	PendingStaged      PendingKind = "staged"
	PendingParts       PendingKind = "parts"
	PendingReplay      PendingKind = "replaying"
	PendingRun         PendingKind = "run"
)

// Meaning says what is counted and how it ends.
func (k PendingKind) Meaning() string {
	return map[PendingKind]string{
		PendingSpool:       "error logs in the spool, which go when an agent has stored them",
		PendingHiddenSpool: "a spool that this user cannot read: erase as the agent's user",
		PendingUncollected: "rejected rows that no agent has accounted for: run `srdlq collect`",
		PendingHiddenJobs:  "a database whose jobs cannot be listed: see `srdlq status`",
		PendingLogs:        "error logs that have not been read yet",
		PendingRecovery:    "rejected rows that may yet be read from Kafka: see `srdlq coverage`",
		PendingBlocking:    "messages that hold up the job, and are stored whole when it gets past them",
		PendingStaged:      "staged rows, which promotion will load or make letters of",
		PendingParts:       "large payloads that are being written: wait ten minutes",
		PendingReplay:      "notes on letters that are being replayed",
		PendingRun:         "a run that may write its note or filter again: erase once more when it has ended",
	}[k]
}

func (e *erasure) addPending(kind PendingKind, name string, count int64) {
	if i := slices.IndexFunc(e.Pending, func(p Pending) bool { return p.Kind == kind && p.Name == name }); i >= 0 {
		e.Pending[i].Count += count
	} else if count > 0 {
		e.Pending = append(e.Pending, Pending{kind, name, count})
	}
}

// searchSpool sees only the state directory of this config. What another machine's holds shows as uncollected or unread.
func (e *erasure) searchSpool(ctx context.Context) error {
	dir, unknown := e.Config.StateDirectory()
	if unknown != nil {
		return nil //nolint:nilerr // then no agent can have run with this config
	}
	n, err := e.spooled(dir)
	if err == nil && n > 0 && e.Run != nil && e.EmptySpool != nil {
		e.EmptySpool(ctx)
		n, err = e.spooled(dir)
	}
	if errors.Is(err, fs.ErrPermission) {
		e.addPending(PendingHiddenSpool, dir, 1)
	} else if err != nil {
		return fmt.Errorf("search the spool: %w", err)
	}
	e.addPending(PendingSpool, dir, n)
	return nil
}

func (e *erasure) spooled(dir string) (n int64, err error) {
	paths, err := collector.SpooledLogs(dir)
	for _, path := range paths {
		log, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist): // it has just been stored
		case err != nil:
			return n, err
		case !e.Identifiers.given() || e.Identifiers.in(string(log)):
			n++
		}
	}
	return n, err
}

// agentLag is how far behind its job a live agent may be. A busy job is always a poll ahead.
const agentLag = 2 * time.Minute

func (e *erasure) findUncollected(ctx context.Context) error {
	live, err := e.watchedJobs(ctx)
	if err != nil {
		return err
	}
	ids := make([]int64, len(live))
	for i, job := range live {
		ids[i] = job.ID
	}
	checkpoints, err := e.store.Checkpoints(ctx, ids)
	if err != nil {
		return fmt.Errorf("read the jobs' checkpoints: %w", err)
	}
	holders, err := e.store.LeaseHolders(ctx, store.CollectPurpose)
	if err != nil {
		return err
	}
	e.watched = ids
	for _, job := range live {
		var last store.Window
		if i := slices.IndexFunc(checkpoints, func(w store.Window) bool { return w.JobID == job.ID }); i >= 0 {
			last = checkpoints[i]
		}
		if holders[store.JobResource(job.ID)] == "" || e.store.Client().Now().Sub(last.EndedAt) > agentLag {
			e.addPending(PendingUncollected, job.FullName(), job.Counters.ErrorRows-last.Counters.ErrorRows)
		}
	}
	return nil
}

func (e *erasure) watchedJobs(ctx context.Context) (watched []starrocks.Job, err error) {
	surveyed, err := collector.Survey(ctx, e.store.Client(), e.Config.Jobs.Filter())
	if err != nil {
		return nil, fmt.Errorf("list databases: %w", err)
	}
	for _, db := range surveyed {
		if ctx.Err() != nil || errors.Is(db.Err, starrocks.ErrUnreachable) {
			return nil, errors.Join(db.Err, ctx.Err())
		}
		// A database that cannot be listed must not keep the rest from being erased, nor pass for clean.
		if db.Err != nil && e.jobs().MatchDatabase(db.Database) {
			e.addPending(PendingHiddenJobs, db.Database, 1)
		}
		for _, job := range db.Jobs {
			if e.jobs().Match(db.Database, job.Name) {
				watched = append(watched, job)
			}
		}
	}
	return watched, nil
}

func (e *erasure) findUnread(ctx context.Context) error {
	return e.countPending(ctx, PendingLogs, "count(*)", "load_tasks", starrocks.SQL("fetch_state = ? AND (job_id IN (?) OR seen_at > ?)",
		store.FetchPending, e.watched, e.store.Client().Now().Add(-e.Config.Collect.LogRetention.Std())))
}

// findUnrecovered counts the rows of windows that recovery is still to read. It adds letters for the missing ones, and
// gives the others their whole message, key and headers.
func (e *erasure) findUnrecovered(ctx context.Context) error {
	open := starrocks.SQL("recovery = ?", deadletter.RecoveryRequested)
	if e.Config.Kafka.Recover {
		final := []deadletter.Recovery{
			deadletter.RecoveryDone, deadletter.RecoveryExpired, deadletter.RecoveryOffsetsUnknown, deadletter.RecoveryBytesDiffer,
			deadletter.RecoveryRowsMerged, deadletter.RecoveryUnexplained, deadletter.RecoveryUnsupported,
		}
		open = starrocks.SQL("(? OR job_id IN (?) AND seq > 0 AND (recovery NOT IN (?) OR recovery IS NULL AND `kind` <> ?))",
			open, e.watched, final, store.WindowEarlier)
	}
	return e.countPending(ctx, PendingRecovery, "sum(rejected)", "window_coverage",
		starrocks.SQL("? AND (expires_at IS NULL OR expires_at > ?)", open, e.store.Client().Now()))
}

func (e *erasure) countPending(ctx context.Context, kind PendingKind, measure starrocks.Raw, table string, where starrocks.Raw) error {
	type row struct {
		Database string `json:"db_name"`
		Job      string `json:"job_name"`
		Count    int64  `json:"n"`
	}
	query := starrocks.SQL("SELECT db_name, job_name, ? AS n FROM ? WHERE ? AND ? GROUP BY db_name, job_name ORDER BY db_name, job_name",
		measure, e.store.Table(table), where, e.jobs().Condition())
	err := starrocks.Scan(ctx, e.store.Client(), query, func(r row) error {
		e.addPending(kind, r.Database+"."+r.Job, r.Count)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", table, err)
	}
	return nil
}
