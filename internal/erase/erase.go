// Package erase removes one person's data from the store for good. Start with [Run].
//
// An erased letter keeps its row, without payload, message, key, headers or note, so that the counts stay right and
// its evidence does not pass for new. Its status in triage is the tombstone, which [Reapply] enforces.
package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options configure [Run].
type Options struct {
	Config *config.Config
	// A letter is erased if Filter selects it and, where there are Identifiers, it holds one. Filter.Grep must be empty.
	Filter      store.Filter
	Identifiers Identifiers
	Note, Actor string
	Execute     bool // without it nothing changes

	// EmptySpool, if set, is called first when the spool holds something to erase. It should have the spool's logs stored,
	// which deletes them: they also hold other people's rows, which deleting them outright would lose.
	EmptySpool func(context.Context)
}

// Validate finds the mistakes that take no cluster to find.
func (o Options) Validate() error {
	switch {
	case o.Filter.Grep != "":
		return errors.New("an identifier must not be part of the filter, which is sent to StarRocks and recorded")
	case o.Filter.IsEmpty() && !o.Identifiers.given():
		return errors.New("say whose data, with --grep or --grep-file, or which letters, by their ids or a filter")
	case o.Identifiers.in(o.Note):
		return errors.New("the note holds an identifier, and would be kept: refer to a ticket instead")
	}
	return nil
}

// Report is what an erasure removed, or without Execute would remove. It holds no row data and no identifier.
type Report struct {
	Letters   int64     `json:"letters"`
	Jobs      []Job     `json:"jobs"`
	Sample    []string  `json:"sample_ids"` // of the first few letters
	Rows      []Rows    `json:"other_rows"`
	Elsewhere []Copy    `json:"elsewhere"`
	Pending   []Pending `json:"pending"`
	Run       *runs.Run `json:"run"` // nil without Execute
}

// Job counts the letters of one job.
type Job struct {
	Name    string `json:"job"` // with its database
	Letters int64  `json:"letters"`
}

// Rows counts those of a table, other than letters, that held an identifier.
type Rows struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
}

type erasure struct {
	Options
	Report
	store *store.Store

	batch, noted []string // the ids of letters to erase, and of those whose note alone holds an identifier
	notes        int64
	watched      []int64 // the jobs in question that an agent would collect
}

// detail is that of an erasure's run.
type detail struct {
	Identifiers int       `json:"identifiers"`
	Rows        []Rows    `json:"other_rows,omitempty"`
	Pending     []Pending `json:"pending,omitempty"`
}

const (
	batchLetters  = 5000
	sampleLetters = 10
)

// Run erases, or plans to. It reads every letter that the filter selects, one page at a time. It is safe to repeat,
// and must be repeated until it reports nothing as pending.
func Run(ctx context.Context, s *store.Store, opts Options) (Report, error) {
	e := &erasure{Options: opts, store: s, Report: Report{Jobs: []Job{}, Sample: []string{}, Rows: []Rows{}, Elsewhere: []Copy{}, Pending: []Pending{}}}
	if err := opts.Validate(); err != nil {
		return Report{}, err
	}
	if err := triage.CheckIDs(ctx, s, opts.Filter); err != nil {
		return Report{}, err
	}
	if !opts.Execute {
		err := e.work(ctx)
		return e.Report, err
	}
	filter := opts.Filter.String()
	if opts.Identifiers.in(filter) {
		filter = blank
	}
	var err error
	if e.Run, err = runs.Start(ctx, s, runs.Run{Kind: runs.Erase, Actor: opts.Actor, Filter: filter, Note: opts.Note}); err != nil {
		return Report{}, err
	}
	err = e.work(ctx)
	err = errors.Join(err, e.Run.SetDetail(detail{opts.Identifiers.count, e.Rows, e.Pending}))
	err = e.Run.Finish(ctx, s, err)
	return e.Report, err
}

func (e *erasure) jobs() starrocks.JobFilter { return starrocks.JobFilter{Include: e.Filter.Jobs} }

// work follows rows downstream, so that one which moves on meanwhile is met again and not missed.
func (e *erasure) work(ctx context.Context) error {
	var steps []func(context.Context) error
	if len(e.Filter.IDs) == 0 { // letters that are named have no more to come
		steps = append(steps, e.searchSpool, e.findUncollected, e.findUnread, e.findUnrecovered)
	}
	if e.Identifiers.given() {
		steps = append(steps, e.findRunning, e.searchTables, e.searchStrayParts)
	}
	for _, step := range append(steps, e.searchLetters) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if e.notes > 0 {
		e.Rows = append(e.Rows, Rows{"triage", e.notes})
	}
	slices.SortFunc(e.Jobs, func(a, b Job) int { return cmp.Compare(a.Name, b.Name) })
	e.addLastingCopies()
	if e.Run == nil {
		return nil
	}
	if _, err := Reapply(ctx, e.store, e.Config); err != nil {
		return fmt.Errorf("%w: the letters are marked as erased, and the agent will remove their data", err)
	}
	return nil
}

func (e *erasure) searchLetters(ctx context.Context) error {
	err := e.store.EachLetter(ctx, e.Filter, 0, func(row store.TriagedLetter) error {
		l, err := row.Letter()
		if err != nil {
			return err
		}
		erased := row.Status == deadletter.StatusErased
		found := !erased && (!e.Identifiers.given() || e.Identifiers.inLetter(l))
		if l.Outcome == deadletter.OutcomeBlocking && (erased || found || l.PayloadKind != deadletter.PayloadMessage) && len(e.Filter.IDs) == 0 {
			e.addPending(PendingBlocking, l.Database+"."+l.JobName, 1)
		}
		switch {
		case found:
			e.count(l, row.Status)
		case row.Note != nil && e.Identifiers.in(*row.Note):
			e.noted = append(e.noted, l.ID)
		}
		if len(e.batch)+len(e.noted) < batchLetters {
			return nil
		}
		return e.flush(ctx)
	})
	if err != nil {
		return err
	}
	return e.flush(ctx)
}

func (e *erasure) count(l deadletter.Letter, status deadletter.Status) {
	name := l.Database + "." + l.JobName
	i := slices.IndexFunc(e.Jobs, func(j Job) bool { return j.Name == name })
	if i < 0 {
		i, e.Jobs = len(e.Jobs), append(e.Jobs, Job{Name: name})
	}
	e.Jobs[i].Letters++
	if e.Letters++; e.Letters <= sampleLetters {
		e.Sample = append(e.Sample, l.ID)
	}
	e.batch = append(e.batch, l.ID)
	e.addCopiesOf(l, status)
}

// flush leaves a tombstone for each letter of the batch.
func (e *erasure) flush(ctx context.Context) error {
	batch, noted := e.batch, e.noted
	e.batch, e.noted, e.notes = nil, nil, e.notes+int64(len(noted))
	if err := e.findRepublished(ctx, batch); err != nil || e.Run == nil {
		return err
	}
	if err := e.Run.Add(ctx, e.store, batch); err != nil {
		return err
	}
	n, err := triage.ApplyTo(ctx, e.store, e.Run, batch, triage.Change{Status: deadletter.StatusErased})
	if e.Run.Succeeded += n; err != nil {
		return err
	}
	e.Run.Skipped += int64(len(batch)) - n
	if n, err = triage.ApplyTo(ctx, e.store, e.Run, noted, triage.Change{Note: new("")}); err == nil && n < int64(len(noted)) {
		e.notes -= int64(len(noted)) - n
		e.addPending(PendingReplay, "", int64(len(noted))-n)
	}
	return err
}
