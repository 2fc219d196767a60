// Package release says which build of srdlq this is.
package release

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/srdlq/srdlq/store"
)

// version is set by the linker: -X github.com/srdlq/srdlq/internal/release.version=0.1.0.
var version string

// Build describes the running program.
type Build struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Schema  int    `json:"schema_version"`
	Go      string `json:"go"`
}

func (b Build) String() string {
	return fmt.Sprintf("%s (commit %s, store schema %d, %s)", b.Version, b.Commit, b.Schema, b.Go)
}

// Current returns this build.
func Current() Build {
	b := Build{Version: version, Commit: "unknown", Schema: store.SchemaVersion, Go: runtime.Version()}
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
