package metrics

import (
	"context"
	"slices"

	"github.com/srdlq/srdlq/internal/alert"
)

func alerts() source {
	firing := newMetric("alerts_firing", "The alerts of srdlq's own rules that fire and are not muted. A standby reports the same.",
		"rule", "severity", "db_name", "load_job", "cause")
	muted := jobMetric("job_muted", "1 while a mute covers all of the job's alerts.")
	return source{name: "alerts", metrics: []*metric{firing, muted}, read: func(ctx context.Context, s *scrape) error {
		current, err := alert.Current(ctx, s.config, s.store)
		if err != nil {
			return err
		}
		for _, a := range current {
			if !a.Muted {
				s.add(firing, 1, a.Rule, string(a.Severity), a.Database, a.Job, a.Cause)
			}
		}
		mutes, err := alert.Mutes(ctx, s.store)
		for name := range newest(s.report.Jobs) {
			s.add(muted, truth(slices.ContainsFunc(mutes, func(m alert.Mute) bool { return m.Covers(name[0], name[1]) })), name[0], name[1])
		}
		return err
	}}
}
