package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/alert"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/internal/runs"
)

func muteCommand(s *session) *cobra.Command {
	var m alert.Mute
	var until, lift string
	cmd := &cobra.Command{
		Use:     "mute",
		GroupID: groupTriage,
		Short:   "Silence the alerts of a job, group or gap until a date, or list what is muted",
		Example: "  srdlq mute --job shop.orders --until 2h --note 'planned migration'\n  srdlq mute --group 3f2a --until 7d\n" +
			"  srdlq mute --job shop.orders --gap log_capped --until 2030-01-31\n  srdlq mute\n  srdlq mute --lift 9c41",
		Args: cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			if m != (alert.Mute{}) || until != "" {
				return s.mute(ctx, m, until)
			}
			if err := s.connectStore(ctx); err != nil {
				return err
			}
			if lift != "" {
				lifted, err := alert.Lift(ctx, s.store, strings.ToLower(lift))
				if err == nil {
					s.notef("Lifted mute %s.", lifted.ID)
				}
				return err
			}
			mutes, err := alert.Mutes(ctx, s.store)
			if err != nil {
				return err
			}
			if len(mutes) == 0 {
				s.notef("Nothing is muted.")
			}
			return s.printMutes(mutes...)
		}),
	}
	flags := cmd.Flags()
	flags.Var(once{nonEmpty{&m.Jobs}}, "job", "jobs that match `db.name`, where * is any text")
	flags.Var(once{nonEmpty{&m.Group}}, "group", "an error `GROUP`, until its rate jumps")
	flags.Var(once{nonEmpty{(*string)(&m.Gap)}}, "gap", "only the job's gaps with this `CAUSE`")
	flags.Var(once{nonEmpty{&m.Rule}}, "rule", "only this `RULE`")
	flags.Var(nonEmpty{&until}, "until", "up to `TIME`: 12h or 7d from now, 2026-01-31 (UTC), or RFC 3339")
	flags.StringVar(&m.Note, "note", "", "why, as `TEXT`")
	flags.Var(once{nonEmpty{&lift}}, "lift", "end the mute with this `ID`")
	for _, other := range []string{"job", "group", "gap", "rule", "until", "note"} {
		cmd.MarkFlagsMutuallyExclusive("lift", other)
	}
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) mute(ctx context.Context, m alert.Mute, until string) (err error) {
	if m.Group != "" {
		if m.Group, err = filter.ID(m.Group); err != nil {
			return usageError{err}
		}
	}
	if _, err := muteEnd(until, time.Now()); err != nil {
		return usagef("every mute ends: give --until as 12h or 7d from now, or as a date such as 2030-01-31 (UTC)")
	}
	if err := s.connectStore(ctx); err != nil {
		return err
	}
	m.Until, _ = muteEnd(until, s.store.Client().Now())
	m.Actor = runs.LocalActor()
	if m, err = alert.Silence(ctx, s.store, m); errors.Is(err, alert.ErrBadMute) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	return s.printMutes(m)
}

// muteEnd is [filter.Time] with lengths of time counted forward.
func muteEnd(text string, now time.Time) (time.Time, error) {
	if d, err := config.ParseDuration(text); err == nil {
		return now.Add(d), nil
	}
	return filter.Time(text, now)
}

func (s *session) printMutes(mutes ...alert.Mute) error {
	if s.json {
		return jsonLines(s, mutes...)
	}
	table := display.NewTable(s.out, display.Column{Title: "ID"}, display.Column{Title: "JOB"}, display.Column{Title: "GROUP"}, display.Column{Title: "GAP"},
		display.Column{Title: "RULE"}, display.Column{Title: "UNTIL"}, display.Column{Title: "BY"}, display.Column{Title: "NOTE", Width: 60})
	for _, m := range mutes {
		table.Row(m.ID, m.Jobs, m.Group, string(m.Gap), m.Rule, display.Time(m.Until), m.Actor, m.Note)
	}
	table.Flush()
	return nil
}
