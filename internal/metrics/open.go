package metrics

import (
	"context"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

func openLetters() source {
	open := jobMetric("rows_open", "Letters that nobody has replayed or discarded.")
	return source{name: "open", metrics: []*metric{open}, read: func(ctx context.Context, s *scrape) error {
		type row struct {
			Database string `json:"db_name"`
			Job      string `json:"job_name"`
			Letters  int64  `json:"letters"`
		}
		rows, err := starrocks.Select[row](ctx, s.store.Client(),
			"SELECT db_name, job_name, count(*) AS letters FROM ? WHERE ? AND `status` = ? GROUP BY db_name, job_name",
			s.store.Table("letters"), s.config.Jobs.Filter().Condition(), deadletter.StatusOpen)
		s.zero(open)
		for _, r := range rows {
			s.add(open, float64(r.Letters), r.Database, r.Job)
		}
		return err
	}}
}
