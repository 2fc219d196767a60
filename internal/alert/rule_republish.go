package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/republish"
)

func republishBacklog() rule {
	return rule{
		name: "republish_backlog", title: "Letters are not reaching Kafka",
		// The hold time lets a backlog of old letters, as when republishing is turned on, drain in peace.
		defaults: settings{Severity: config.Warning, For: 5 * time.Minute, Period: 15 * time.Minute},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			if !s.config.Republish.Enabled() {
				return nil, nil
			}
			backlogs, err := republish.Backlogs(ctx, s.store, s.config.Republish.Target(), s.config.Jobs.Filter())
			letters := map[jobName]int64{} // a job that was created again has a backlog under each id
			for _, b := range backlogs {
				letters[jobName{b.Database, b.Job}] += b.Letters
			}
			for _, b := range backlogs {
				job := jobName{b.Database, b.Job}
				if letters[job] > 0 && s.now.Sub(b.Oldest) >= s.settings(job).Period {
					found = append(found, finding{
						job: job, noReason: true,
						summary: fmt.Sprintf("%s still to be republished, the oldest since %s UTC.", count(letters[job], "letter"), b.Oldest.Format(time.DateTime)),
						next:    next("See whether its topic can be reached:", job, "doctor", ""),
					})
				}
				delete(letters, job)
			}
			return found, err
		},
	}
}
