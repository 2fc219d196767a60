package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/doctor"
)

func doctorCommand(s *session) *cobra.Command {
	var filters filterFlags
	cmd := &cobra.Command{
		Use:     "doctor",
		GroupID: groupSetup,
		Short:   "Check the cluster, the grants and each job's settings, and print the fixes",
		Long:    "Checks what srdlq needs, and what puts each job's data at risk. It changes nothing,\nand exits with 3 if something has failed or is at risk.",
		Example: "  srdlq doctor\n  srdlq doctor --job shop.orders --json",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			f, err := filters.resolve(ctx, s, func(context.Context) error { return s.openForAlerts() })
			if err != nil {
				return err
			}
			findings := doctor.Examine(ctx, doctor.Options{Config: s.config, Store: s.store, Jobs: f.Jobs})
			if err := ctx.Err(); err != nil {
				return err
			}
			if !s.json {
				s.printFindings(findings)
			} else if err := jsonLines(s, findings...); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Failed || f.Level == doctor.Risk }) {
				return exitStatus(3)
			}
			return nil
		}),
	}
	filters.addJob(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) printFindings(findings []doctor.Finding) {
	const indent = "             "
	var last doctor.Finding
	levels := map[doctor.Level]int{}
	for _, f := range findings {
		if f.Database != last.Database || f.Job != last.Job {
			s.linef("")
			s.linef("Job %s.%s", f.Database, f.Job)
		}
		s.linef("%-12s %s: %s", f.Level, f.Check, f.Text)
		for _, line := range f.Fix {
			s.linef("%s  %s", indent, line)
		}
		if f.Warning != "" {
			s.linef("%sWarning: %s", indent, f.Warning)
		}
		last = f
		levels[f.Level]++
	}
	s.linef("")
	s.linef("%d failed, %d at risk, %d unavailable, %d ok. Nothing was changed.",
		levels[doctor.Failed], levels[doctor.Risk], levels[doctor.Unavailable], levels[doctor.OK])
}
