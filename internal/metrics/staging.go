package metrics

import (
	"context"
	"errors"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/staging"
)

func promotion() source {
	backlog := jobMetric("staging_backlog_rows", "Rows in the staging table.")
	age := jobMetric("staging_backlog_age_seconds", "How long the oldest of them has waited, or 0.")
	stuck := jobMetric("staging_stuck", "1 if promotion waits for a person to say whether a batch was loaded.")
	rows := jobMetric("staging_rows_total", "Staged rows, by what became of them.", "outcome")
	warnings := jobMetric("staging_contract_warnings_total", "Promoted rows that broke a contract whose action is warn.", "contract")
	return source{name: "staging", metrics: []*metric{backlog, age, stuck, rows, warnings}, read: func(ctx context.Context, s *scrape) (errs error) {
		for _, staged := range s.config.Staging.Jobs {
			b, err := staging.ReadBacklog(ctx, s.store, staged)
			if errs = errors.Join(errs, err); err != nil {
				continue
			}
			database, job := staged.Job.Database, staged.Job.Name
			s.add(backlog, float64(b.Rows), database, job)
			s.add(age, b.Age(s.store.Client().Now()).Seconds(), database, job)
			if s.add(stuck, 0, database, job); b.Stuck != nil {
				s.add(stuck, 1, database, job)
			}
			s.add(rows, float64(b.Promoted), database, job, "promoted")
			s.add(rows, float64(b.Withheld), database, job, "withheld")
			s.add(rows, float64(b.Filtered), database, job, "filtered")
			for _, c := range staged.Contracts {
				if c.Action == config.Warn {
					s.add(warnings, float64(b.Warnings[c.Name]), database, job, c.Name)
				}
			}
		}
		return errs
	}}
}
