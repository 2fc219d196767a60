package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/triage"
)

func groupsCommand(s *session) *cobra.Command {
	var filters filterFlags
	var hide redactFlag
	cmd := &cobra.Command{
		Use:     "groups",
		GroupID: groupRead,
		Short:   "Group letters by job, code and column, new causes first",
		Example: "  srdlq groups --since 12h\n  srdlq groups --job 'shop.*' --status open --json",
		Args:    cobra.NoArgs,
	}
	limit := s.addLimit(cmd, "groups")
	cmd.RunE = s.action(func(ctx context.Context, _ []string) error {
		selected, err := s.selectLetters(ctx, &filters, nil)
		if err != nil {
			return err
		}
		groups, total, err := triage.Groups(ctx, s.store, triage.GroupOptions{Filter: selected, Limit: limit(), Redact: hide.reader(s)})
		if err != nil {
			return err
		}
		if s.json {
			return jsonLines(s, groups...)
		}
		s.groupsTable(groups)
		if total == 0 {
			s.notef("No letter matches.")
		} else if total > len(groups) {
			s.notef("These are %d of %d groups: add a filter, or --limit 0 for all.", len(groups), total)
		}
		return nil
	})
	filters.addAll(cmd)
	hide.add(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) groupsTable(groups []triage.Group) {
	table := display.NewTable(s.out, display.Column{Title: "GROUP"}, display.Column{Title: "JOB", Width: 40}, display.Column{Title: "CODE"},
		display.Column{Title: "COLUMN", Width: 24}, display.Column{Title: "LETTERS", Right: true}, display.Column{Title: "OPEN", Right: true},
		display.Column{Title: "FIRST"}, display.Column{Title: "LAST"}, display.Column{Title: "TREND"},
		display.Column{Title: "PARTITIONS", Width: 20}, display.Column{Title: "EXAMPLE", Width: 50})
	defer table.Flush()
	now := s.store.Client().Now()
	for _, g := range groups {
		trend, example := string(g.Trend), ""
		if g.New {
			trend = "NEW"
		}
		if e := g.Example; e != nil {
			if example = e.Payload; example == "" || e.PayloadEncoding != "utf8" {
				example = e.Message
			}
		}
		table.Row(g.ID, g.Database+"."+g.JobName, string(g.Code), orText(g.Column, ""), display.Count(g.Letters), display.Count(g.Open),
			display.Age(now.Sub(g.FirstSeen))+" ago", display.Age(now.Sub(g.LastSeen))+" ago", sparkline(g.Counts)+" "+trend,
			partitionRanges(g.Partitions, g.Unplaced > 0), example)
	}
}

func sparkline(counts []int64) string {
	bars := []rune("_▁▂▃▄▅▆▇█")
	var most int64 = 1
	for _, n := range counts {
		most = max(most, n)
	}
	line := make([]rune, len(counts))
	for i, n := range counts {
		line[i] = bars[(n*int64(len(bars)-1)+most-1)/most] // rounded up, so that one letter shows
	}
	return string(line)
}

// partitionRanges writes sorted numbers as 0-2,5 and adds a question mark if some are not known.
func partitionRanges(partitions []int32, unknown bool) string {
	var ranges []string
	for start, end := 0, 1; start < len(partitions); start, end = end, end+1 {
		for end < len(partitions) && partitions[end] == partitions[end-1]+1 {
			end++
		}
		if ranges = append(ranges, fmt.Sprint(partitions[start])); end-start > 1 {
			ranges[len(ranges)-1] += fmt.Sprint("-", partitions[end-1])
		}
	}
	if unknown {
		ranges = append(ranges, "?")
	}
	return strings.Join(ranges, ",")
}
