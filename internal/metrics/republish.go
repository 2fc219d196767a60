package metrics

import (
	"context"
	"errors"

	"github.com/srdlq/srdlq/internal/republish"
)

func republishing() source {
	backlog := jobMetric("republish_backlog_rows", "Letters that are still to be republished.")
	age := jobMetric("republish_backlog_age_seconds", "How long the oldest of them has waited, or 0.")
	large := jobMetric("republish_too_large_rows", "Letters in the store whose payloads did not fit their topic.")
	return source{name: "republish", metrics: []*metric{backlog, age, large}, read: func(ctx context.Context, s *scrape) error {
		if !s.config.Republish.Enabled() {
			return nil
		}
		s.zero(backlog)
		s.zero(age)
		s.zero(large)
		backlogs, err := republish.Backlogs(ctx, s.store, s.config.Republish.Target(), s.config.Jobs.Filter())
		aged := map[[2]string]bool{}
		for _, b := range backlogs {
			s.add(backlog, float64(b.Letters), b.Database, b.Job)
			if name := [2]string{b.Database, b.Job}; !aged[name] {
				aged[name] = true
				s.add(age, s.store.Client().Now().Sub(b.Oldest).Seconds(), b.Database, b.Job)
			}
		}
		oversized, countErr := republish.CountOversized(ctx, s.store, s.config.Jobs.Filter())
		for _, o := range oversized {
			s.add(large, float64(o.Letters), o.Database, o.Job)
		}
		return errors.Join(err, countErr)
	}}
}
