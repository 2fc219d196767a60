package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/release"
)

func versionCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		GroupID: groupSetup,
		Short:   "Print the version and commit",
		Args:    cobra.NoArgs,
		RunE: s.action(func(context.Context, []string) error {
			if s.json {
				return jsonLines(s, release.Current())
			}
			s.linef("srdlq %v", release.Current())
			return nil
		}),
	}
	s.addJSONFlag(cmd)
	return cmd
}
