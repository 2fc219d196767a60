package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/internal/status"
)

func replayStuck() rule {
	return rule{
		name: "replay_stuck", title: "A replay has stopped halfway",
		defaults: settings{Severity: config.Warning, Period: replay.Silence},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			unfinished, err := replay.Unfinished(ctx, s.store)
			for _, u := range unfinished {
				job := jobName{u.Database, u.JobName}
				if u.Stuck(s.now, s.settings(job).Period) && !slices.ContainsFunc(found, func(f finding) bool { return f.job == job }) {
					found = append(found, finding{
						job: job, noReason: true,
						next:    []status.Step{{Text: "See where it stands, then add --execute:", Commands: []string{"srdlq runs resume " + u.ID}}},
						summary: fmt.Sprintf("Replay %s has done nothing since %s UTC, and has not ended.", u.ID, u.UpdatedAt.UTC().Format(time.DateTime)),
					})
				}
			}
			return found, err
		},
	}
}
