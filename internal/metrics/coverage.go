package metrics

import (
	"context"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// coverage has gauges, not counters: recovery lowers the missing rows, and a task that proves to have been rolled
// back lowers the captured ones.
func coverage() source {
	captured := jobMetric("rows_captured", "Rejected rows that got a letter, since srdlq first saw the job.")
	missing := jobMetric("rows_missing", "Rejected rows without a letter, since srdlq first saw the job. The cause pending is a log about to be read.", "cause")
	return source{name: "coverage", metrics: []*metric{captured, missing}, read: func(ctx context.Context, s *scrape) error {
		jobs, err := s.store.Coverage(ctx, store.Period{Jobs: s.config.Jobs.Filter()})
		if err != nil {
			return err
		}
		s.zero(captured)
		for _, c := range jobs {
			s.add(captured, float64(c.Captured), c.Database, c.JobName)
		}
		type row struct {
			Database string `json:"db_name"`
			Job      string `json:"job_name"`
			Cause    string `json:"cause"`
			Missing  int64  `json:"missing_rows"`
		}
		gaps, err := starrocks.Select[row](ctx, s.store.Client(),
			"SELECT db_name, job_name, `cause`, sum(missing) AS missing_rows FROM ? WHERE ? AND kind <> ? GROUP BY db_name, job_name, `cause`",
			s.store.Table("gaps"), s.config.Jobs.Filter().Condition(), store.WindowEarlier)
		s.zero(missing, string(deadletter.GapPending))
		s.zero(missing, string(deadletter.GapLogCapped))
		for _, g := range gaps {
			s.add(missing, float64(g.Missing), g.Database, g.Job, g.Cause)
		}
		return err
	}}
}
