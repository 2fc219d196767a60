package metrics

import (
	"context"

	"github.com/srdlq/srdlq/internal/replay"
)

func replays() source {
	stuck := jobMetric("replay_stuck", "1 if a replay of the job was killed, or has stopped with a batch in doubt.")
	return source{name: "replay", metrics: []*metric{stuck}, read: func(ctx context.Context, s *scrape) error {
		unfinished, err := replay.Unfinished(ctx, s.store)
		seen := map[[2]string]bool{}
		for _, u := range unfinished {
			if job := [2]string{u.Database, u.JobName}; !seen[job] && u.Stuck(s.store.Client().Now(), replay.Silence) {
				seen[job] = true
				s.add(stuck, 1, u.Database, u.JobName)
			}
		}
		return err
	}}
}
