package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// neighbouring is how far apart two gaps of one cause may lie and still read as one incident.
const neighbouring = 5 * time.Minute

func coverageCommand(s *session) *cobra.Command {
	var filters filterFlags
	cmd := &cobra.Command{
		Use:     "coverage",
		GroupID: groupRead,
		Short:   "Account for every rejected row: captured, or missing and why",
		Long: "Shows for each job that REJECTED, as StarRocks counts it, is CAPTURED as letters plus MISSING, and the cause of each gap.\n" +
			"REPLAYABLE are the captured rows whose source text is known. `srdlq recover` fills gaps from Kafka.",
		Example: "  srdlq coverage --job shop.payments --since 24h",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			f, err := filters.resolve(ctx, s, s.connectStore)
			if err != nil {
				return err
			}
			return s.coverage(ctx, store.Period{Jobs: starrocks.JobFilter{Include: f.Jobs}, Since: f.Since, Until: f.Until})
		}),
	}
	filters.addJob(cmd)
	filters.addPeriod(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

type jobCoverage struct {
	store.Coverage
	Gaps []store.Gap `json:"gaps"`
}

func (s *session) coverage(ctx context.Context, period store.Period) error {
	totals, err := s.store.Coverage(ctx, period)
	if err != nil {
		return err
	}
	mergeWithin := neighbouring
	if s.json {
		mergeWithin = 0
	}
	gaps, err := s.store.Gaps(ctx, period, mergeWithin)
	if err != nil {
		return err
	}
	jobs := make([]jobCoverage, len(totals))
	for i, total := range totals {
		jobs[i] = jobCoverage{total, append([]store.Gap{}, gaps[total.JobID]...)}
	}
	if len(jobs) == 0 {
		s.notef("Nothing is recorded for these jobs and times. `srdlq status` shows the jobs, and whether an agent is collecting.")
	}
	if s.json {
		return jsonLines(s, jobs...)
	}
	name := jobNamer(jobs, func(j jobCoverage) (string, int64) { return j.Database + "." + j.JobName, j.JobID })
	s.printTotals(jobs, name)
	s.printGaps(jobs, name)
	s.printApart(jobs, name)
	return nil
}

// jobNamer adds its id to the name of a job that was recreated.
func jobNamer[T any](jobs []T, identify func(T) (name string, id int64)) func(T) string {
	uses := map[string]int{}
	for _, job := range jobs {
		name, _ := identify(job)
		uses[name]++
	}
	return func(job T) string {
		name, id := identify(job)
		if uses[name] > 1 {
			return fmt.Sprintf("%s (id %d)", name, id)
		}
		return name
	}
}

func number(title string) display.Column { return display.Column{Title: title, Right: true} }

func (s *session) printTotals(jobs []jobCoverage, name func(jobCoverage) string) {
	table := display.NewTable(s.out, display.Column{Title: "JOB"}, number("REJECTED"), number("CAPTURED"), number("REPLAYABLE"), number("MISSING"))
	for _, j := range jobs {
		table.Row(name(j), display.Count(j.Rejected), display.Count(j.Captured), display.Count(j.Replayable), display.Count(j.Missing))
	}
	table.Flush()
}

func (s *session) printGaps(jobs []jobCoverage, name func(jobCoverage) string) {
	causes, states := map[deadletter.GapCause]bool{}, map[deadletter.Recovery]bool{}
	for _, j := range jobs {
		if len(j.Gaps) == 0 {
			continue
		}
		s.linef("")
		s.linef("Gaps of %s:", name(j))
		table := display.NewTable(s.out, display.Column{Title: "FROM (UTC)"}, display.Column{Title: "TO (UTC)"}, number("MISSING"),
			display.Column{Title: "CAUSE"}, display.Column{Title: "RECOVERY"}, display.Column{Title: "PARTITION:OFFSETS"})
		for _, g := range j.Gaps {
			causes[g.Cause], states[g.Recovery] = true, true
			table.Row(display.Time(g.StartedAt), display.Time(g.EndedAt), display.Count(g.Missing), string(g.Cause), s.recoveryWord(g.Recovery),
				offsetRanges(g.From, g.To))
		}
		table.Flush()
	}
	if len(causes) > 0 {
		s.linef("")
	}
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		if meaning := status.GapMeaning(cause); meaning != "" {
			s.linef("%s: %s", cause, meaning)
		}
	}
	s.explainRecovery(states)
}

// printApart prints the figures that are in no total.
func (s *session) printApart(jobs []jobCoverage, name func(jobCoverage) string) {
	var lines []string
	for _, j := range jobs {
		if j.EarlierRejected > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s rejected before srdlq first saw the job, %s of them captured",
				name(j), display.Count(j.EarlierRejected), display.Count(j.EarlierCaptured)))
		}
		if j.SkippedOffsets > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s skipped by moving offsets forward, and never read", name(j), display.Count(j.SkippedOffsets)))
		}
	}
	if len(lines) > 0 {
		s.linef("")
		s.linef("Not counted above:")
	}
	for _, line := range lines {
		s.linef("  %s", line)
	}
}

// offsetRanges writes the first and last offset of each partition that moved.
func offsetRanges(from, to starrocks.Offsets) string {
	var ranges []string
	for _, partition := range slices.Sorted(maps.Keys(to)) {
		if first, known := from[partition]; first < to[partition] && known {
			ranges = append(ranges, fmt.Sprintf("%d:%d-%d", partition, first, to[partition]-1))
		} else if first < to[partition] {
			ranges = append(ranges, fmt.Sprintf("%d:?-%d", partition, to[partition]-1))
		}
	}
	return strings.Join(ranges, " ")
}
