package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/resume"
)

func resumeCommand(s *session) *cobra.Command {
	var filters filterFlags
	var o resume.Options
	cmd := &cobra.Command{
		Use:     "resume",
		GroupID: groupRepair,
		Short:   "Resume the jobs that an outage or max_error_number paused",
		Long:    "Lists the paused jobs, and with --execute resumes those that an outage or max_error_number paused.\nIt never resumes one that a person paused, or whose reason is unknown.",
		Example: "  srdlq resume\n  srdlq resume --job 'shop.*' --execute",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = s.action(func(ctx context.Context, _ []string) error {
		f, err := filters.resolve(ctx, s, s.connectStore)
		if err != nil {
			return err
		}
		o.Watched, o.Jobs = s.config.Jobs.Filter(), f.Jobs
		paused, err := resume.Jobs(ctx, s.store, o)
		switch {
		case s.json:
			return errors.Join(err, jsonLines(s, paused...))
		case len(paused) == 0:
			if err == nil {
				s.notef("No paused job matches.")
			}
			return err
		}
		table := display.NewTable(s.out, display.Column{Title: "JOB"}, display.Column{Title: "HEALTH"}, display.Column{Title: "ACTION"})
		for _, p := range paused {
			action := "would resume"
			switch {
			case p.LeftAlone != "":
				action = "left alone: " + p.LeftAlone
			case p.Resumed:
				action = "resumed"
			case o.Execute:
				action = "failed"
			}
			table.Row(p.Database+"."+p.Name, string(p.Health), action)
		}
		if table.Flush(); !o.Execute && slices.ContainsFunc(paused, func(p resume.Paused) bool { return p.LeftAlone == "" }) {
			s.notef("Nothing was changed. Add --execute to resume.")
		}
		return err
	})
	filters.addJob(cmd)
	cmd.Flags().BoolVar(&o.Execute, "execute", false, "resume; without this, only show which jobs would be")
	s.addJSONFlag(cmd)
	return cmd
}
