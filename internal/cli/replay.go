package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/replay"
)

// replayFlags are those that starting a replay and resuming one share.
type replayFlags struct {
	pace    replay.Pace
	from    string
	execute bool
}

func (f *replayFlags) add(s *session, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(nonEmpty{&f.from}, "from", "take the letters, and their payloads, from an edited export `FILE`")
	flags.Float64Var(&f.pace.Rate, "rate", 0, "replay at most `N` letters a second")
	flags.BoolVar(&f.pace.KeepGoing, "keep-going", false, "do not stop when most rows fail again")
	flags.BoolVar(&f.execute, "execute", false, "replay; without this, only show what would happen")
	s.addJSONFlag(cmd)
}

func (f *replayFlags) edits() (edits *replay.Edits, err error) {
	if f.from == "" {
		return edits, nil
	}
	file, err := os.Open(f.from)
	if err != nil {
		return nil, usageError{err}
	}
	defer file.Close()
	if edits, err = replay.ReadEdits(file); err != nil {
		return nil, fmt.Errorf("%s: %w", f.from, err)
	}
	return edits, nil
}

func replayCommand(s *session) *cobra.Command {
	var filters filterFlags
	var f replayFlags
	var o replay.Options
	cmd := &cobra.Command{
		Use:     "replay [ID...]",
		GroupID: groupRepair,
		Short:   "Load letters into their job's table, once",
		Long: "Loads the open letters of one job into its table, with the job's own settings.\n" +
			"Without --execute it tries them in a scratch table, and says how many would load and why the others would not.",
		Example: "  srdlq replay --group 5b1f\n  srdlq replay --group 5b1f --jq '.amount |= ltrimstr(\"$\")' --execute\n" +
			"  srdlq replay --job shop.customers --if-newer updated_at --execute",
	}
	cmd.RunE = s.action(func(ctx context.Context, ids []string) (err error) {
		if o.Edits, err = f.edits(); err != nil {
			return err
		}
		filters.IDs, o.Pace = ids, f.pace
		if o.Filter, err = filters.Parse(time.Now()); err == nil {
			err = o.Validate()
		}
		if err != nil {
			return usageError{err}
		}
		if o.Filter, err = s.selectLetters(ctx, &filters, ids); err != nil {
			return err
		}
		return s.replay(ctx, f.execute, func(r replay.Replayer, progress func(replay.Progress)) (replay.Result, error) {
			if o.Progress = progress; f.execute {
				return r.Execute(ctx, o)
			}
			return r.Trial(ctx, o)
		})
	})
	filters.addAll(cmd)
	f.add(s, cmd)
	flags := cmd.Flags()
	flags.Var(nonEmpty{&o.JQ}, "jq", "repair each row with a jq `EXPRESSION`")
	flags.Int64Var(&o.Limit, "limit", 0, "only the first `N` letters")
	flags.Var(nonEmpty{&o.IfNewer}, "if-newer", "in a keyed table, replace only rows whose `COLUMN` is lower")
	flags.BoolVar(&o.IfAbsent, "if-absent", false, "in a keyed table, add the keys that are missing, even those that were deleted")
	flags.BoolVar(&o.Overwrite, "overwrite", false, "in a keyed table, load every row, even over a newer one")
	flags.BoolVar(&o.AllowNulls, "allow-nulls", false, "for a job that is not strict, let a bad value load as NULL")
	flags.Var(nonEmpty{(*string)(&o.Settings)}, "settings", "for a job that was created again, use the `old|new` job's settings")
	flags.Var(nonEmpty{&o.Topic}, "to-topic", "send the rows to a `TOPIC` of the job's Kafka cluster instead")
	return cmd
}

func resumeRunCommand(s *session) *cobra.Command {
	var f replayFlags
	var batch batchFlag
	cmd := &cobra.Command{
		Use:     "resume RUN",
		Short:   "Go on with a replay that was cut short",
		Example: "  srdlq runs resume 7c01d9 --execute",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = s.action(func(ctx context.Context, args []string) (err error) {
		o := replay.Resumption{Execute: f.execute, Pace: f.pace}
		if o.RunID, err = runID(args[0]); err != nil {
			return err
		}
		if o.Arrived, err = batch.arrived(); err != nil {
			return err
		}
		if err := o.Validate(); err != nil {
			return usageError{err}
		}
		if o.Edits, err = f.edits(); err != nil {
			return err
		}
		if err := s.connectStore(ctx); err != nil {
			return err
		}
		return s.replay(ctx, f.execute, func(r replay.Replayer, progress func(replay.Progress)) (replay.Result, error) {
			o.Progress = progress
			return r.Resume(ctx, o)
		})
	})
	f.add(s, cmd)
	batch.add(cmd)
	return cmd
}

func (s *session) replay(ctx context.Context, execute bool, do func(replay.Replayer, func(replay.Progress)) (replay.Result, error)) error {
	pool := s.config.OpenKafka()
	defer pool.Close()
	bar, announced := s.countBar("Replaying"), false
	result, err := do(replay.Replayer{Config: s.config, Store: s.store, Kafka: pool}, func(p replay.Progress) {
		if !announced && p.RunID != "" {
			s.notef("Run %s. Ctrl-C stops it after the batch that is under way.", p.RunID)
		}
		announced = true
		bar.set(p.Done, p.Total)
	})
	bar.clear()
	if err != nil && result.Run == nil {
		return err
	}
	if err := s.printReplay(result, execute); err != nil {
		return err
	}
	switch {
	case err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()), errors.Is(err, replay.ErrMostlyFailing):
		s.notef("To go on: `srdlq runs resume %s --execute`", result.Run.ID)
		return err
	case err != nil:
		return err
	case result.Selected == 0:
		s.notef("No open letter with source text matches.")
	case !execute && result.Run == nil && result.Loaded == 0 && result.Failed > 0:
		s.notef("Nothing was changed. Mend the cause, or repair the rows with --jq or --from, and try again.")
	case !execute:
		s.notef("Nothing was changed. Add --execute to replay.")
	}
	if execute && result.Failed+result.NoSource > 0 {
		return exitStatus(3)
	}
	return nil
}

func (s *session) printReplay(r replay.Result, execute bool) error {
	if s.json {
		return jsonLines(s, r)
	}
	if r.Job != "" {
		s.linef("Job %s, to %s", r.Job, r.Target)
	}
	loads, fails := "would load", "would fail again"
	if execute || r.Run != nil {
		loads, fails = "loaded", "failed again"
	}
	if r.ToTopic {
		loads = strings.NewReplacer("loaded", "sent", "load", "be sent").Replace(loads)
	}
	if r.Parked > 0 {
		fails += fmt.Sprintf(", %s of them for the last time (parked)", display.Count(r.Parked))
	}
	table := display.NewTable(s.out, display.Column{Right: true}, display.Column{})
	table.Row(display.Count(r.Loaded), loads)
	line := func(n int64, text string) {
		if n > 0 {
			table.Row(display.Count(n), text)
		}
	}
	line(r.Failed, fails)
	line(r.Stale, "held back by the policy")
	line(r.Filtered, "filtered out")
	line(r.NoSource, "cannot be replayed: no usable source text")
	line(r.Untried, "not tried yet")
	for _, status := range slices.Sorted(maps.Keys(r.NotOpen)) {
		line(r.NotOpen[status], "left alone: "+string(status))
	}
	table.Flush()
	if len(r.Reasons) > 0 {
		s.linef("")
		table = display.NewTable(s.out, number("LETTERS"), display.Column{Title: "FATE"}, display.Column{Title: "CODE"},
			display.Column{Title: "COLUMN", Width: 30}, display.Column{Title: "EXAMPLE"}, display.Column{Title: "WHY", Width: 140})
		for _, reason := range r.Reasons {
			table.Row(display.Count(reason.Letters), string(reason.Fate), string(reason.Code), reason.Column, shortID(reason.ExampleID), reason.Message)
		}
		table.Flush()
	}
	for _, note := range r.Notes {
		s.notef("%s", note)
	}
	return nil
}
