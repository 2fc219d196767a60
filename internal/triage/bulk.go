package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Action is a decision about many letters.
type Action struct {
	Kind   runs.Kind // Assign, Discard or Reopen
	Filter store.Filter
	Owner  *string // for Assign; the empty string removes it
	Note   string  // replaces the letters' note, unless it is empty
	Actor  string  // default [runs.LocalActor]
	// Expect makes the action fail, with nothing changed, unless it selects exactly so many letters. 0 takes any number.
	Expect int64
}

// ErrNoFilter means that a command which changes letters was not told which.
var ErrNoFilter = errors.New("say which letters, by their ids or a filter such as --group; --job '*.*' means all")

func (a Action) change() Change {
	c := Change{Owner: a.Owner}
	if a.Note != "" {
		c.Note = &a.Note
	}
	switch a.Kind {
	case runs.Discard:
		c.Status = deadletter.StatusDiscarded
	case runs.Reopen:
		c.Status, c.ResetAttempts = deadletter.StatusOpen, true // or the next replay would park it at once
	}
	return c
}

// Validate finds the mistakes that take no cluster to find.
func (a Action) Validate() error {
	switch {
	case !slices.Contains([]runs.Kind{runs.Assign, runs.Discard, runs.Reopen}, a.Kind):
		return fmt.Errorf("%q is not a triage action", a.Kind)
	case a.Kind == runs.Assign && a.Owner == nil && a.Note == "":
		return errors.New("say what to set: --to NAME, --unassign or --note TEXT (--owner selects letters by their present owner)")
	case a.Filter.IsEmpty():
		return ErrNoFilter
	}
	return a.change().validate()
}

// changeable lists the statuses of the letters that the action changes.
func (a Action) changeable() []deadletter.Status {
	return slices.DeleteFunc(deadletter.Statuses(), func(status deadletter.Status) bool {
		return status == deadletter.StatusReplaying || !a.change().takes(status)
	})
}

// Tally is the number of letters of one job and status that an action's filter selects.
type Tally struct {
	JobID    int64             `json:"job_id"`
	Database string            `json:"db_name"`
	JobName  string            `json:"job_name"`
	Status   deadletter.Status `json:"status"`
	Letters  int64             `json:"letters"`
	Changes  bool              `json:"changes"  db:"-"` // false if the action leaves them as they are
}

// Plan is what an action would do now.
type Plan struct {
	Tallies []Tally `json:"tallies"`
	Change  int64   `json:"to_change"`
	Leave   int64   `json:"to_leave"`
}

// Preview changes nothing.
func Preview(ctx context.Context, s *store.Store, a Action) (Plan, error) {
	if err := a.Validate(); err != nil {
		return Plan{}, err
	}
	if err := CheckIDs(ctx, s, a.Filter); err != nil {
		return Plan{}, err
	}
	tallies, err := starrocks.Select[Tally](ctx, s.Client(), "SELECT job_id, db_name, job_name, `status`, count(*) AS letters FROM ? WHERE ?"+
		" GROUP BY job_id, db_name, job_name, `status` ORDER BY db_name, job_name, job_id, `status`", s.Table("letters"), s.Condition(a.Filter))
	if err != nil {
		return Plan{}, fmt.Errorf("count letters: %w", err)
	}
	plan := Plan{Tallies: make([]Tally, len(tallies))}
	for i, t := range tallies {
		if t.Changes = slices.Contains(a.changeable(), t.Status); t.Changes {
			plan.Change += t.Letters
		} else {
			plan.Leave += t.Letters
		}
		plan.Tallies[i] = t
	}
	return plan, nil
}

// CheckIDs makes sure that each beginning of an id in a filter names exactly one letter, group or run. A reader can
// bear more; a change to whatever else starts the same way is an accident.
func CheckIDs(ctx context.Context, s *store.Store, f store.Filter) error {
	for _, prefix := range f.Runs {
		if _, err := runs.Find(ctx, s, prefix); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(f.IDs, 1000) {
		if err := checkLetterIDs(ctx, s, some); err != nil {
			return err
		}
	}
	type group struct {
		ID string `json:"group_id"`
	}
	for _, prefix := range f.Groups {
		found, err := starrocks.Select[group](ctx, s.Client(), "SELECT DISTINCT group_id FROM ? WHERE ? ORDER BY group_id LIMIT 2",
			s.Table("dead_letters"), s.Condition(store.Filter{Groups: []string{prefix}}))
		switch {
		case err != nil:
			return fmt.Errorf("read groups: %w", err)
		case len(found) == 0:
			return fmt.Errorf("no group has an id that starts with %q: `srdlq groups` shows the ids", prefix)
		case len(found) > 1:
			return fmt.Errorf("several groups have an id that starts with %q, such as %s and %s: give more of it", prefix, found[0].ID, found[1].ID)
		}
	}
	return nil
}

// checkLetterIDs asks about all the ids at once, and then only about those that this leaves in doubt.
func checkLetterIDs(ctx context.Context, s *store.Store, prefixes []string) error {
	type letter struct {
		ID string `json:"id"`
	}
	found, err := starrocks.Select[letter](ctx, s.Client(), "SELECT `id` FROM ? WHERE ? LIMIT ?",
		s.Table("dead_letters"), s.Condition(store.Filter{IDs: prefixes}), len(prefixes)+1)
	if err != nil {
		return fmt.Errorf("read letters: %w", err)
	}
	for _, prefix := range prefixes {
		n := 0
		for _, l := range found {
			if strings.HasPrefix(l.ID, prefix) {
				n++
			}
		}
		if n != 1 {
			if _, err := s.FindLetter(ctx, prefix); err != nil {
				return err
			}
		}
	}
	return nil
}

// Result is what an action did.
type Result struct {
	Plan
	Run *runs.Run `json:"run"` // nil if there was nothing to change
}

// bulkDetail is the detail of an action's run.
type bulkDetail struct {
	Owner *string `json:"owner,omitempty"`
}

// Execute freezes the action's letters as a run and changes them. Letters that arrive meanwhile are left alone.
func Execute(ctx context.Context, s *store.Store, a Action) (Result, error) {
	plan, err := Preview(ctx, s, a)
	result := Result{Plan: plan}
	if err = cmp.Or(err, a.expect(plan.Change)); err != nil || plan.Change == 0 {
		return result, err
	}
	draft := runs.Run{Kind: a.Kind, Actor: a.Actor, Filter: a.Filter.String(), Note: a.Note}
	changed := slices.DeleteFunc(slices.Clone(plan.Tallies), func(t Tally) bool { return !t.Changes })
	if t := changed[0]; t.JobID == changed[len(changed)-1].JobID {
		draft.JobID, draft.Database, draft.JobName = t.JobID, t.Database, t.JobName
	}
	if a.Owner != nil {
		if err := draft.SetDetail(bulkDetail{a.Owner}); err != nil {
			return result, err
		}
	}
	if result.Run, err = runs.Start(ctx, s, draft); err != nil {
		return result, err
	}
	return result, result.Run.Finish(ctx, s, a.carryOut(ctx, s, result.Run))
}

func (a Action) carryOut(ctx context.Context, s *store.Store, run *runs.Run) error {
	err := run.Freeze(ctx, s, starrocks.SQL("? AND `status` IN (?)", s.Condition(a.Filter), a.changeable()), 0)
	if err = cmp.Or(err, a.expect(run.Selected)); err != nil {
		return err
	}
	if run.Succeeded, err = Apply(ctx, s, run, a.change()); err == nil {
		run.Skipped = run.Selected - run.Succeeded
	}
	return err
}

func (a Action) expect(selected int64) error {
	if a.Expect == 0 || selected == a.Expect {
		return nil
	}
	return fmt.Errorf("the filter now selects %d letters and not the %d expected, so none was changed: look again, or leave out new ones with --until",
		selected, a.Expect)
}
