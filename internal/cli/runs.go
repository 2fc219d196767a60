package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/internal/runs"
)

type runsFlags struct {
	filters         filterFlags
	kinds, outcomes []string
	letter          string
	limit           func() int
}

func runsCommand(s *session) *cobra.Command {
	var f runsFlags
	cmd := &cobra.Command{
		Use:     "runs [RUN]",
		GroupID: groupRead,
		Short:   "List who did what to letters, or show one run",
		Example: "  srdlq runs --since 7d --kind discard\n  srdlq runs 7c01d9\n  srdlq list --run 7c01d9",
		Args:    cobra.MaximumNArgs(1),
	}
	cmd.RunE = s.action(func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			if slices.ContainsFunc([]string{"job", "since", "until", "kind", "outcome", "letter", "limit"}, cmd.Flags().Changed) {
				return usagef("a run's id does not go with filters")
			}
			return s.showRun(ctx, args[0])
		}
		return s.listRuns(ctx, &f)
	})
	cmd.AddCommand(resumeRunCommand(s))
	f.filters.addJob(cmd)
	f.filters.addPeriod(cmd)
	s.addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.kinds, "kind", nil, "only runs of this `KIND`; repeatable")
	flags.StringArrayVar(&f.outcomes, "outcome", nil, "only runs with this `OUTCOME`; repeatable")
	flags.Var(nonEmpty{&f.letter}, "letter", "only runs that selected the letter with this `ID`")
	f.limit = s.addLimit(cmd, "runs")
	return cmd
}

func (f *runsFlags) query(ctx context.Context, s *session) (q runs.Query, err error) {
	if q.Kinds, err = filter.Words("kind", f.kinds, runs.Kinds()); err == nil {
		q.Outcomes, err = filter.Words("outcome", f.outcomes, runs.Outcomes())
	}
	if err == nil && f.letter != "" {
		q.Letter, err = filter.ID(f.letter)
	}
	if err != nil {
		return q, usageError{err}
	}
	selected, err := s.selectLetters(ctx, &f.filters, nil)
	q.Jobs, q.Since, q.Until, q.Limit = selected.Jobs, selected.Since, selected.Until, f.limit()
	if err != nil || q.Letter == "" {
		return q, err
	}
	letter, err := s.store.FindLetter(ctx, q.Letter)
	q.Letter = letter.ID
	return q, err
}

func (s *session) listRuns(ctx context.Context, f *runsFlags) error {
	q, err := f.query(ctx, s)
	if err != nil {
		return err
	}
	found, err := runs.List(ctx, s.store, q)
	if err != nil {
		return err
	}
	if s.json {
		return jsonLines(s, found...)
	}
	s.runsTable(found)
	if len(found) == 0 {
		s.notef("No run matches.")
	} else if len(found) == q.Limit {
		s.notef("These are the newest %d. For more, add a filter, or --limit 0 for all.", q.Limit)
	}
	return nil
}

func (s *session) runsTable(found []runs.Run) {
	table := display.NewTable(s.out, display.Column{Title: "RUN"}, display.Column{Title: "STARTED (UTC)"}, display.Column{Title: "KIND"},
		display.Column{Title: "BY", Width: 30}, display.Column{Title: "JOB", Width: 40}, display.Column{Title: "SELECTED", Right: true},
		display.Column{Title: "SUCCEEDED", Right: true}, display.Column{Title: "OUTCOME"}, display.Column{Title: "NOTE", Width: 50})
	for _, r := range found {
		table.Row(r.ID, display.Time(r.StartedAt), string(r.Kind), r.Actor, strings.Trim(r.Database+"."+r.JobName, "."),
			display.Count(r.Selected), display.Count(r.Succeeded), string(r.Outcome), r.Note)
	}
	table.Flush()
}

// showHistory prints the latest runs that selected a letter. Their notes are left out if row data is to be hidden.
func (s *session) showHistory(ctx context.Context, id string, notes bool) error {
	found, err := runs.List(ctx, s.store, runs.Query{Letter: id, Limit: screenful})
	if len(found) > 0 {
		for i := range found {
			if !notes {
				found[i].Note = ""
			}
		}
		s.linef("")
		s.linef("History:")
		s.runsTable(found)
	}
	return err
}

func runID(typed string) (string, error) {
	prefix, err := filter.ID(typed)
	if err != nil {
		return "", usagef("%q is not the id of a run: `srdlq runs` shows them", typed)
	}
	return prefix, nil
}

func (s *session) showRun(ctx context.Context, typed string) error {
	prefix, err := runID(typed)
	if err != nil {
		return err
	}
	if err := s.connectStore(ctx); err != nil {
		return err
	}
	r, err := runs.Find(ctx, s.store, prefix)
	if err != nil {
		return err
	}
	if s.json {
		return jsonLines(s, r)
	}
	table := display.NewTable(s.out, display.Column{}, display.Column{})
	last := [2]string{"Last step", display.Time(r.UpdatedAt) + " UTC"}
	if r.EndedAt != nil {
		last = [2]string{"Ended", display.Time(*r.EndedAt) + " UTC"}
	}
	for _, field := range [][2]string{
		{"Run", r.ID}, {"Kind", string(r.Kind)}, {"Outcome", string(r.Outcome)}, {"Error", r.Error}, {"By", r.Actor},
		{"Started", display.Time(r.StartedAt) + " UTC"}, last, {"Job", strings.Trim(r.Database+"."+r.JobName, ".")},
		{"Filter", r.Filter}, {"Note", r.Note}, {"Selected", display.Count(r.Selected)}, {"Succeeded", display.Count(r.Succeeded)},
		{"Failed", display.Count(r.Failed)}, {"Skipped", display.Count(r.Skipped)},
	} {
		if field[1] != "" {
			table.Row(field[:]...)
		}
	}
	table.Flush()
	var detail bytes.Buffer
	if json.Indent(&detail, r.Detail, "", "  ") == nil {
		s.linef("")
		s.linef("Detail:")
		s.showLines(detail.String())
	}
	if r.Kind == runs.Replay && r.Outcome != runs.Done {
		s.notef("`srdlq runs resume %s` shows what is left of it.", r.ID)
	}
	if r.Selected > 0 {
		s.notef("`srdlq list --run %s` lists its letters.", r.ID)
	}
	return nil
}
