// Package triage records what people and replays decide about letters, and groups letters by their cause.
//
// [Apply] and [ApplyTo] make every decision. Recovery only copies one to the letter that replaces a double.
package triage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Change says what to set. Whatever it leaves out, a letter keeps.
//
// A letter is passed over if it is erased, if its status cannot become Status, or if it is replaying for another run.
// Only erasure takes a letter from another run; it also drops the note, which may quote the row.
type Change struct {
	Status deadletter.Status
	From   []deadletter.Status // if set, only letters that have one of these statuses
	Owner  *string             // the empty string removes it
	Note   *string             // likewise
	// AddAttempt counts an attempt, and needs a Status, so that a change that is repeated does not count twice.
	AddAttempt    bool
	ResetAttempts bool
}

// The widths of columns, in bytes.
const (
	ownerWidth = 1024
	noteWidth  = 65533
)

func (c Change) validate() error {
	var errs []error
	if c.Owner != nil {
		errs = append(errs, runs.CheckText("owner", *c.Owner, ownerWidth))
	}
	if c.Note != nil {
		errs = append(errs, runs.CheckText("note", *c.Note, noteWidth))
	}
	if c.Status == deadletter.StatusBlocking || c.Status == deadletter.StatusCleared {
		errs = append(errs, fmt.Errorf("the status %s follows from a letter's outcome, and cannot be set", c.Status))
	}
	if c.AddAttempt && c.Status == "" {
		errs = append(errs, errors.New("an attempt can be counted only with a change of status"))
	}
	return errors.Join(errs...)
}

// takes reports whether the change applies to a letter with some status.
func (c Change) takes(status deadletter.Status) bool {
	return status != deadletter.StatusErased && (c.Status == "" || status.CanBecome(c.Status)) &&
		(len(c.From) == 0 || slices.Contains(c.From, status))
}

// Apply makes a change to the letters of a run, and returns how many it changed, also after an error. The change is
// readable when Apply returns nil. After any error it is safe to apply it again.
func Apply(ctx context.Context, s *store.Store, run *runs.Run, c Change) (int64, error) {
	const batch = 100_000 // keeps each statement well within its deadline
	var batches []starrocks.Raw
	for after := int64(0); after < run.Selected; after += batch {
		batches = append(batches, run.Members(s, after, after+batch))
	}
	return apply(ctx, s, run.ID, batches, c)
}

// ApplyTo is [Apply] for the letters with some whole ids, on behalf of a run.
func ApplyTo(ctx context.Context, s *store.Store, run *runs.Run, ids []string, c Change) (int64, error) {
	var batches []starrocks.Raw
	for some := range slices.Chunk(ids, starrocks.MaxListItems) {
		batches = append(batches, starrocks.SQL("?", some))
	}
	return apply(ctx, s, run.ID, batches, c)
}

func apply(ctx context.Context, s *store.Store, runID string, batches []starrocks.Raw, c Change) (changed int64, err error) {
	if err := c.validate(); err != nil {
		return 0, err
	}
	for _, ids := range batches {
		err := exclusively(ctx, s, runID, func() error {
			n, err := write(ctx, s, runID, ids, c)
			changed += n
			return err
		})
		if err != nil {
			return changed, fmt.Errorf("record the decision: %w", err)
		}
	}
	return changed, nil
}

// write names every column, since an INSERT that leaves some out means one thing on 3.1 and another later.
func write(ctx context.Context, s *store.Store, runID string, ids starrocks.Raw, c Change) (int64, error) {
	status, attempts := starrocks.Raw("coalesce(t.`status`, 'open')"), starrocks.Raw("l.attempts")
	note, mine := orKept(c.Note, "l.`note`"), starrocks.SQL("(l.`status` <> ? OR t.run_id = ?)", deadletter.StatusReplaying, runID)
	if c.Status != "" {
		status = starrocks.SQL("?", c.Status)
	}
	if c.Status == deadletter.StatusErased {
		note, mine = "NULL", "true"
	}
	if c.ResetAttempts {
		attempts = "0"
	}
	if c.AddAttempt {
		attempts += " + 1"
	}
	from := slices.DeleteFunc(deadletter.Statuses(), func(status deadletter.Status) bool { return !c.takes(status) })
	writeID := rand.Text()
	n, err := s.Client().Exec(ctx, "INSERT INTO ? (`id`, `status`, `owner`, `note`, attempts, updated_at, run_id, write_id)"+
		" SELECT l.`id`, ?, ?, ?, ?, ?, ?, ? FROM ? l LEFT JOIN ? t ON t.`id` = l.`id` WHERE l.`id` IN (?) AND l.`status` IN (?) AND ?",
		s.Table("triage"), status, orKept(c.Owner, "l.`owner`"), note, attempts, s.Client().Now(), runID, writeID,
		s.Table("letters"), s.Table("triage"), ids, from, mine)
	if err != nil || n == 0 {
		return 0, err
	}
	return n, s.AwaitRows(ctx, "triage", starrocks.SQL("write_id = ?", writeID))
}

func orKept(text *string, kept starrocks.Raw) starrocks.Raw {
	switch {
	case text == nil:
		return kept
	case *text == "":
		return "NULL"
	}
	return starrocks.SQL("?", *text)
}

const (
	leasePurpose  = "triage"
	leaseResource = "triage"
	leasePatience = 3 * time.Minute // outlasts the lease of a process that was killed
	releaseWithin = 10 * time.Second
)

// exclusively lets one write at a time read and replace rows of triage. StarRocks checks for no conflict, so without
// it an assign could put back the open that it read, over a replay's claim or an erasure's tombstone.
func exclusively(ctx context.Context, s *store.Store, runID string, write func() error) error {
	lease := s.Lease(store.LeaseOptions{Holder: "run " + runID, Purpose: leasePurpose})
	err := acquire(ctx, lease)
	if err == nil {
		stop := lease.Keep(ctx)
		err = write()
		stop()
		if errors.Is(err, store.ErrNotVisible) {
			return err // the next writer must not read around it, so the lease is left to expire
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseWithin)
	defer cancel()
	_ = lease.Release(ctx) // at worst the next writer waits for it to expire
	return err
}

func acquire(ctx context.Context, lease *store.Lease) error {
	for waited := range poll.Tries(ctx) {
		err := lease.Claim(ctx, []string{leaseResource})
		if lease.Term(leaseResource) != 0 {
			return nil
		}
		holder, taken := lease.Rival(leaseResource)
		switch {
		case err != nil && !taken:
			return err
		case waited > leasePatience:
			return fmt.Errorf("%s has been changing letters for %s: try again when `srdlq runs` shows that it has ended", holder, leasePatience)
		}
	}
	return ctx.Err()
}
