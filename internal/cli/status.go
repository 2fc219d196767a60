package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/store"
)

func statusCommand(s *session) *cobra.Command {
	var filters filterFlags
	cmd := &cobra.Command{
		Use:     "status",
		GroupID: groupRead,
		Short:   "Show each job's health, worst first, and what to do next",
		Example: "  srdlq status\n  srdlq status --job shop.orders --json",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			f, err := filters.resolve(ctx, s, func(context.Context) error { return s.open() })
			if err != nil {
				return err
			}
			o, err := status.Read(ctx, s.store, s.config.Jobs.Filter(), f.Jobs)
			if err != nil {
				return err
			}
			o.AddBacklogs(ctx, s.store, s.config.Staging)
			if len(o.Jobs) == 0 && len(o.Unlisted) == 0 {
				s.notef("No Routine Load job was found. Check --job, the config's jobs, and that user %s has a grant on the jobs' tables.", s.store.Client().User())
			}
			if s.json {
				return errors.Join(jsonLines(s, o.Jobs...), o.Err())
			}
			s.printStatus(o)
			return o.Err()
		}),
	}
	filters.addJob(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) printStatus(o status.Overview) {
	if len(o.Jobs) == 0 {
		return
	}
	name := jobNamer(o.Jobs, func(j status.Job) (string, int64) { return j.FullName(), j.ID })
	table := display.NewTable(s.out, display.Column{Title: "JOB"}, display.Column{Title: "HEALTH"}, number("FOR"), number("LAG"),
		number("LOADED 24H"), number("REJECTED 24H"), number("MISSING 24H"), number("OPEN"))
	for _, j := range o.Jobs {
		var age string
		var day [3]string
		if j.Since != nil {
			age = display.Age(o.At.Sub(*j.Since))
		}
		if d := j.LastDay; d != nil {
			day = [3]string{display.Count(d.Loaded), display.Count(d.Rejected), display.Count(d.Missing)}
		}
		table.Row(name(j), string(j.Health), age, countIfKnown(j.Lag), day[0], day[1], day[2], countIfKnown(j.OpenLetters))
	}
	table.Flush()
	s.linef("")
	s.printBacklogs(o)
	s.printAgents(o)
	for _, j := range o.Jobs {
		if len(j.Next) > 0 {
			s.linef("")
			s.linef("%s: %s", name(j), j.Health)
			s.printAdvice(j, o.At)
		}
	}
	if slices.ContainsFunc(o.Jobs, func(j status.Job) bool { return j.OpenLetters != nil && *j.OpenLetters > 0 }) {
		s.notef("To see what the open letters have in common: `srdlq groups --status open`")
	}
}

func countIfKnown(n *int64) string {
	if n == nil {
		return ""
	}
	return display.Count(*n)
}

func (s *session) printAgents(o status.Overview) {
	held, unheld := map[string]int{}, 0
	for _, j := range o.Jobs {
		if j.Agent != nil {
			held[*j.Agent]++
		} else if !j.State.Ended() && j.Health != status.Hidden {
			unheld++
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(held)) {
		s.linef("Agent %s holds the lease on %d of these jobs.", agent, held[agent])
	}
	switch {
	case errors.Is(o.StoreErr, store.ErrNoSchema):
		s.linef("No agent is running, and database %s holds no store yet. Start one with `srdlq run`.", s.store.Database())
	case o.StoreErr != nil:
		s.linef("The store cannot be read, so figures, letters and agents are not shown.")
	case len(held) == 0:
		s.linef("No agent is running for these jobs, so the figures end at the last `srdlq collect` or `srdlq run`.")
	case unheld > 0:
		s.linef("No agent is running for %d of these jobs.", unheld)
	}
}

func (s *session) printAdvice(j status.Job, now time.Time) {
	for _, p := range j.Stuck {
		s.linef("  Partition %d has stood at offset %d for %s or more; aborted tasks: %d.", p.Partition, p.Offset, display.Age(now.Sub(p.Since)), p.AbortedTasks)
	}
	const shown = 3
	for _, b := range j.Blocking[:min(len(j.Blocking), shown)] {
		where := ""
		if b.Offset != nil {
			where = " at partition:offset " + position(b.Partition, b.Offset)
		}
		s.linef("  Blocking letter %s: %s%s", shortID(b.ID), b.Code, where)
	}
	if more := len(j.Blocking) - shown; more > 0 {
		s.linef("  ... and %d more.", more)
	}
	if j.Reason != "" {
		s.linef("  StarRocks says: %s", display.Clip(j.Reason, 200))
	}
	for _, step := range j.Next {
		s.linef("  %s", step.Text)
		for _, command := range step.Commands {
			s.linef("      %s", command)
		}
	}
}

func (s *session) printBacklogs(o status.Overview) {
	if !slices.ContainsFunc(o.Jobs, func(j status.Job) bool { return j.Staging != nil }) {
		return
	}
	table := display.NewTable(s.out, display.Column{Title: "STAGING"}, number("WAITING"), number("OLDEST"),
		number("PROMOTED"), number("WITHHELD"), number("FILTERED"), display.Column{Title: "WARNINGS"})
	for _, j := range o.Jobs {
		if b := j.Staging; b != nil {
			age := ""
			if b.Oldest != nil {
				age = display.Age(b.Age(o.At))
			}
			table.Row(j.FullName(), display.Count(b.Rows), age, display.Count(b.Promoted), display.Count(b.Withheld), display.Count(b.Filtered), warned(b.Counts))
		}
	}
	table.Flush()
	s.linef("")
}
