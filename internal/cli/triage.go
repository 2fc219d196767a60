package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/triage"
)

// bulk is a command that makes one decision about many letters.
type bulk struct {
	*session
	triage.Action
	filters filterFlags
	execute bool
	past    string // what it will have done, such as Discarded
}

func (b *bulk) command(cmd *cobra.Command) *cobra.Command {
	cmd.GroupID, cmd.RunE = groupTriage, b.action(b.run)
	b.filters.addAll(cmd)
	b.addJSONFlag(cmd)
	cmd.Flags().Var(nonEmpty{&b.Note}, "note", "say why, in `TEXT` that replaces the letters' note")
	return cmd
}

func assignCommand(s *session) *cobra.Command {
	b := &bulk{session: s, Action: triage.Action{Kind: runs.Assign}, execute: true, past: "Updated"}
	cmd := b.command(&cobra.Command{
		Use:     "assign [ID...]",
		Short:   "Give letters an owner, a note, or both",
		Example: "  srdlq assign --group 5be1c2 --to payments --note JIRA-12\n  srdlq assign --owner payments --unassign",
	})
	var owner string
	var unassign bool
	cmd.Flags().Var(nonEmpty{&owner}, "to", "make `NAME` the owner")
	cmd.Flags().BoolVar(&unassign, "unassign", false, "remove the owner")
	cmd.MarkFlagsMutuallyExclusive("to", "unassign")
	cmd.PreRun = func(*cobra.Command, []string) {
		if owner != "" || unassign {
			b.Owner = &owner
		}
	}
	return cmd
}

func discardCommand(s *session) *cobra.Command {
	b := &bulk{session: s, Action: triage.Action{Kind: runs.Discard}, past: "Discarded"}
	cmd := b.command(&cobra.Command{
		Use:     "discard [ID...]",
		Short:   "Mark letters as never to be replayed; reopen undoes it",
		Example: "  srdlq discard --group 5be1c2\n  srdlq discard --group 5be1c2 --note 'test traffic' --execute --expect 120",
	})
	cmd.Flags().BoolVar(&b.execute, "execute", false, "discard the letters; without it, only print the plan")
	cmd.Flags().Int64Var(&b.Expect, "expect", 0, "change nothing unless exactly `N` letters are selected, as in the plan")
	return cmd
}

func reopenCommand(s *session) *cobra.Command {
	b := &bulk{session: s, Action: triage.Action{Kind: runs.Reopen}, execute: true, past: "Reopened"}
	return b.command(&cobra.Command{
		Use:     "reopen [ID...]",
		Short:   "Make discarded, parked or sent letters open again",
		Example: "  srdlq reopen --run 7c01d9 --note 'discarded by mistake'",
	})
}

func (b *bulk) run(ctx context.Context, ids []string) (err error) {
	b.filters.IDs = ids
	if b.Filter, err = b.filters.Parse(time.Now()); err == nil {
		err = b.Validate()
	}
	if err != nil {
		return usageError{err}
	}
	if b.Filter, err = b.selectLetters(ctx, &b.filters, ids); err != nil {
		return err
	}
	var result triage.Result
	if b.execute {
		result, err = triage.Execute(ctx, b.store, b.Action)
	} else {
		result.Plan, err = triage.Preview(ctx, b.store, b.Action)
	}
	switch {
	case err != nil && result.Run != nil:
		b.notef("Run %s stopped after %s. The command is safe to repeat.", result.Run.ID, letterCount(result.Run.Succeeded))
		return err
	case err != nil:
		return err
	case b.json:
		return jsonLines(b.session, result)
	}
	b.report(result)
	return nil
}

func (b *bulk) report(r triage.Result) {
	table := display.NewTable(b.out, display.Column{Title: "JOB", Width: 60}, display.Column{Title: "STATUS"},
		display.Column{Title: "LETTERS", Right: true}, display.Column{Title: "ACTION"})
	for _, t := range r.Tallies {
		action := string(b.Kind)
		if !t.Changes {
			action = "leave"
		}
		table.Row(t.Database+"."+t.JobName, string(t.Status), display.Count(t.Letters), action)
	}
	table.Flush()
	switch {
	case len(r.Tallies) == 0:
		b.notef("No letter matches.")
	case r.Change == 0:
		b.notef("None of these has a status that %s changes.", b.Kind)
	case r.Run == nil:
		b.notef("Nothing has changed. To %s %s, add --execute --expect %d.", b.Kind, letterCount(r.Change), r.Change)
	default:
		b.linef("%s %s in run %s.", b.past, letterCount(r.Run.Succeeded), r.Run.ID)
		if r.Run.Skipped > 0 {
			b.linef("Left %s whose status changed meanwhile.", letterCount(r.Run.Skipped))
		}
	}
}

func letterCount(n int64) string {
	if n == 1 {
		return "1 letter"
	}
	return display.Count(n) + " letters"
}
