package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/agent"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func recoverCommand(s *session) *cobra.Command {
	var filters filterFlags
	var selection recovery.Selection
	var execute bool
	cmd := &cobra.Command{
		Use:     "recover",
		GroupID: groupRepair,
		Short:   "Fill chosen gaps from Kafka, whatever the budgets",
		Long: "Reads the offsets of gaps from Kafka and stores their rejected rows. The agent does this by itself, within its budgets.\n" +
			"If an agent collects the job, it does the work and this command waits for it.",
		Example: "  srdlq recover --job shop.orders --since 6h\n  srdlq recover --job shop.orders --since 6h --execute",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			if len(filters.Jobs) == 0 && filters.Since == "" && filters.Until == "" {
				return usagef("say which gaps to fill with --job, --since or --until; --job '*.*' is all")
			}
			f, err := filters.resolve(ctx, s, s.connectStore)
			if err != nil {
				return err
			}
			selection.Jobs, selection.Since, selection.Until = starrocks.JobFilter{Include: f.Jobs}, f.Since, f.Until
			return s.recover(ctx, selection, execute)
		}),
	}
	filters.addJob(cmd)
	filters.addPeriod(cmd)
	cmd.Flags().BoolVar(&selection.Earlier, "earlier", false, "also the rows that were rejected before srdlq first saw the job")
	cmd.Flags().BoolVar(&selection.Drops, "drops", false, "also look for dropped messages wherever offsets and rows disagree")
	cmd.Flags().BoolVar(&execute, "execute", false, "recover; without this, only show the plan")
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) recover(ctx context.Context, selection recovery.Selection, execute bool) error {
	if execute && !s.config.Kafka.Recover {
		return usagef("kafka.recover is false, so srdlq may not read from Kafka")
	}
	windows, err := recovery.Plan(ctx, s.store, selection)
	if err != nil {
		return err
	}
	if len(windows) == 0 {
		s.notef("Nothing to recover for these jobs and times.")
		return nil
	}
	if execute {
		if windows, err = s.fill(ctx, windows); err != nil {
			return err
		}
	}
	if s.json {
		err = jsonLines(s, windows...)
	} else {
		s.printRecovery(windows)
	}
	if !execute {
		s.notef("Nothing was changed. Add --execute to read these from Kafka.")
	} else if err == nil && slices.ContainsFunc(windows, func(w recovery.Window) bool { return w.Recovery != deadletter.RecoveryDone || w.Missing > 0 }) {
		return exitStatus(3)
	}
	return err
}

func (s *session) fill(ctx context.Context, plan []recovery.Window) ([]recovery.Window, error) {
	host, _ := os.Hostname() // it only tells holders apart
	holder := fmt.Sprintf("%s:recover:%d", host, os.Getpid())
	pool, bar := s.config.OpenKafka(), s.byteBar("Recovering")
	defer pool.Close()
	defer bar.clear()
	parts := agent.Parts{
		Config: s.config, Store: s.store, Holder: holder, Progress: bar.set, Log: s.config.Log.Logger(s.Stderr, display.IsTerminal(s.Stderr)),
		Lease: s.store.Lease(store.LeaseOptions{Holder: holder, Purpose: store.CollectPurpose, TTL: s.config.Collect.Lease.Std()}),
	}
	return recovery.New(parts.RecoveryOptions(pool)).Fill(ctx, plan)
}

// printRecovery prints a line for each job and state.
func (s *session) printRecovery(windows []recovery.Window) {
	type line struct {
		recovery.Window
		windows int64
	}
	var lines []line
	states := map[deadletter.Recovery]bool{}
	for _, w := range windows {
		i := slices.IndexFunc(lines, func(l line) bool { return l.JobID == w.JobID && l.Recovery == w.Recovery })
		if states[w.Recovery] = true; i < 0 {
			lines = append(lines, line{w, 1})
			continue
		}
		l := &lines[i]
		l.EndedAt, l.windows, l.Rejected, l.Missing, l.Bytes = w.EndedAt, l.windows+1, l.Rejected+w.Rejected, l.Missing+w.Missing, l.Bytes+w.Bytes
	}
	table := display.NewTable(s.out, display.Column{Title: "JOB"}, display.Column{Title: "FROM (UTC)"}, display.Column{Title: "TO (UTC)"},
		number("WINDOWS"), number("BYTES"), number("REJECTED"), number("MISSING"), display.Column{Title: "RECOVERY"})
	for _, l := range lines {
		table.Row(l.Database+"."+l.JobName, display.Time(l.StartedAt), display.Time(l.EndedAt), display.Count(l.windows), display.Count(l.Bytes),
			display.Count(l.Rejected), display.Count(l.Missing), s.recoveryWord(l.Recovery))
	}
	table.Flush()
	s.explainRecovery(states)
}

// recoveryWord names the state of a window, also of one that recovery has not come to.
func (s *session) recoveryWord(state deadletter.Recovery) string {
	switch {
	case state != "":
		return string(state)
	case s.config.Kafka.Recover:
		return string(deadletter.RecoveryPending)
	}
	return "off"
}

func (s *session) explainRecovery(states map[deadletter.Recovery]bool) {
	for _, state := range slices.Sorted(maps.Keys(states)) {
		if meaning := status.RecoveryMeaning(state); meaning != "" {
			s.linef("%s: %s", state, meaning)
		} else if state == "" && !s.config.Kafka.Recover {
			s.linef("off: kafka.recover is false, so srdlq does not look for these rows in Kafka.")
		}
	}
}
