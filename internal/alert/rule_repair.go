package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/store"
)

func repairCapped() rule {
	return rule{
		name: "repair_capped", title: "The agent has stopped repairing a job",
		defaults: settings{Severity: config.Critical},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			for _, c := range []struct {
				config.Automatic
				kind    runs.Kind
				healths [2]store.Health
				did     string
				noun    string
			}{
				{s.config.Repair.Unstick, runs.Unstick, [2]store.Health{store.Stalled, store.PausedByBadMessage}, "skipped", "message"},
				{s.config.Repair.Resume, runs.Resume, [2]store.Health{store.PausedByOutage, store.PausedByErrorNumber}, "resumed it", "time"},
			} {
				if len(c.Jobs) == 0 {
					continue
				}
				used, err := runs.Repairs(ctx, s.store, c.kind)
				if err != nil {
					return found, err
				}
				for _, j := range s.jobs {
					if n := used[j.FullName()]; n >= c.PerHour && c.Covers(j.Database, j.Name) && (j.Health == c.healths[0] || j.Health == c.healths[1]) {
						found = append(found, aboutHealth(j, string(c.kind),
							fmt.Sprintf("%s again, and within an hour the agent has %s %s, which is its cap.", j.Health, c.did, count(n, c.noun))))
					}
				}
			}
			return found, nil
		},
	}
}

// unstickUnfinished is needed because the job looks paused by a person, which pages nobody.
func unstickUnfinished() rule {
	return rule{
		name: "unstick_unfinished", title: "An unstick has stopped halfway",
		defaults: settings{Severity: config.Critical, Period: 5 * time.Minute},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			open, err := runs.Unsticking(ctx, s.store)
			for _, r := range open {
				if job := (jobName{r.Database, r.JobName}); r.Outcome != runs.Running || s.now.Sub(r.UpdatedAt) >= s.settings(job).Period {
					found = append(found, finding{
						job: job, noReason: true, next: next("Do not resume the job by hand. See what is left, then add --execute:", job, "unstick", ""),
						summary: fmt.Sprintf("Unstick %s has not finished, so the job may be paused or stopped.", r.ID),
					})
				}
			}
			return found, err
		},
	}
}
