package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/store"
)

// release is set by the linker: -X github.com/srdlq/srdlq/internal/cli.release=0.1.0.
var release string

type buildInfo struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Schema  int    `json:"schema_version"`
	Go      string `json:"go"`
}

func (b buildInfo) String() string {
	return fmt.Sprintf("%s (commit %s, store schema %d, %s)", b.Version, b.Commit, b.Schema, b.Go)
}

func version() buildInfo {
	b := buildInfo{Version: release, Commit: "unknown", Schema: store.SchemaVersion, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = fmt.Sprintf("%.12s", setting.Value)
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

func versionCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		GroupID: groupSetup,
		Short:   "Print the version and commit",
		Args:    cobra.NoArgs,
		RunE: s.action(func(context.Context, []string) error {
			if s.json {
				return jsonLines(s, version())
			}
			s.linef("srdlq %v", version())
			return nil
		}),
	}
	s.addJSONFlag(cmd)
	return cmd
}
