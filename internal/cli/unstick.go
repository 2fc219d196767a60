package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/unstick"
)

func unstickCommand(s *session) *cobra.Command {
	var o unstick.Options
	var job string
	var batch batchFlag
	var execute bool
	cmd := &cobra.Command{
		Use:     "unstick --job DB.JOB",
		GroupID: groupRepair,
		Short:   "Get a job past a message that aborts its tasks, losing nothing",
		Long: "Pauses the job, stores each poison message as a letter, loads the good messages before it, moves the job past them and resumes it.\n" +
			"Without --execute it shows the plan. If it was cut short, the same command finishes it.",
		Example: "  srdlq unstick --job shop.orders\n  srdlq unstick --job shop.orders --execute",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = s.action(func(ctx context.Context, _ []string) (err error) {
		switch o.Database, o.Job, _ = strings.Cut(job, "."); {
		case o.Database == "" || o.Job == "":
			return usagef("name one job, as --job database.job")
		case o.Limit < 1 || o.Limit > maxUnstickLimit:
			return usagef("--limit must be from 1 to %d", maxUnstickLimit)
		}
		if o.Arrived, err = batch.arrived(); err != nil {
			return err
		}
		if err := s.connectStore(ctx); err != nil {
			return err
		}
		u := unstick.Unsticker{Config: s.config, Store: s.store, Kafka: s.config.OpenKafka()}
		defer u.Kafka.Close()
		var result unstick.Result
		if execute {
			result, err = u.Execute(ctx, o)
		} else if result.Plan, err = u.Plan(ctx, o); err == nil && result.Refusal != "" {
			err = fmt.Errorf("%w %s: %s", unstick.ErrRefused, result.Job, result.Refusal)
		}
		if err != nil && result.Run == nil && result.Refusal == "" {
			return err
		}
		if s.json {
			err = errors.Join(err, jsonLines(s, result))
		} else {
			s.printUnstick(result)
		}
		switch {
		case err != nil:
			return err
		case !execute && (len(result.Moves) > 0 || result.Continues != ""):
			s.notef("Nothing was changed. Add --execute to do this.")
		case result.Progress == unstick.StalledAgain, result.Progress == unstick.Unconfirmed && o.Wait > 0, result.Progress == unstick.LeftPaused:
			return exitStatus(3)
		}
		return nil
	})
	flags := cmd.Flags()
	flags.Var(nonEmpty{&job}, "job", "the job, as `DB.JOB`")
	flags.BoolVar(&execute, "execute", false, "do it; without this, only show the plan")
	flags.IntVar(&o.Limit, "limit", unstick.DefaultLimit, "skip at most `N` messages")
	flags.DurationVar(&o.Wait, "wait", 2*time.Minute, "watch the job for progress for this `DURATION`")
	batch.add(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

// maxUnstickLimit keeps a plan within what a run can record.
const maxUnstickLimit = 10_000

func (s *session) printUnstick(r unstick.Result) {
	s.linef("Job %s, from topic %s to %s", r.Job, r.Topic, r.Target)
	if r.Continues != "" {
		s.linef("Run %s was cut short. This is the rest of it.", r.Continues)
	}
	for _, m := range r.Moves {
		s.linef("Partition %d goes to offset %d:", m.Partition, m.To)
		s.linef("  load the good messages before that: %s", display.Count(m.Good))
		const shown = 10
		for _, p := range m.Poisons[:min(len(m.Poisons), shown)] {
			s.linef("  store as a letter and skip offset %d: %s, %s bytes%s", p.Offset, p.Code, display.Count(int64(p.Bytes)),
				map[bool]string{true: " (damaged, but not known to abort a task)"}[p.Unsure])
		}
		if more := len(m.Poisons) - shown; more > 0 {
			s.linef("  and %d more", more)
		}
	}
	switch {
	case r.Run != nil:
		s.linef("Run %s. Messages skipped: %d, cut short: %d. Rows loaded: %s, rejected: %s, dropped by WHERE: %s.",
			r.Run.ID, r.Skipped, r.Dropped, display.Count(r.Loaded), display.Count(r.Rejected), display.Count(r.Filtered))
		s.linef("Its letters: srdlq list --run %s", r.Run.ID)
	case r.Refusal != "":
		s.linef("srdlq will do nothing. By hand:")
	case len(r.Moves) == 0:
		s.linef("There is nothing to do.")
	case r.Method == unstick.Recreate:
		s.linef("The job is paused meanwhile, then stopped and created again from the config's statement.")
	default:
		s.linef("The job is paused meanwhile, and moved by ALTER ROUTINE LOAD. No other partition is touched.")
	}
	for _, step := range r.ByHand {
		s.linef("  %s", step.Text)
		for _, command := range step.Commands {
			s.linef("    %s", command)
		}
	}
	if r.Progress != "" {
		s.linef("%s", map[unstick.Progress]string{
			unstick.Moving:       "The job is running again.",
			unstick.StalledAgain: "Another message now aborts the job's tasks. Run this again.",
			unstick.LeftPaused:   "The job is moved, and is paused for another reason: see `srdlq status`.",
			unstick.Unconfirmed:  "The job is resumed, and has not been seen to read on yet: see `srdlq status`.",
		}[r.Progress])
	}
	for _, note := range r.Notes {
		s.notef("%s", note)
	}
}
