package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// maxNewGroups bounds the alerts that a change to a very wide table can cause.
const maxNewGroups = 200

func newErrorGroup() rule {
	return rule{
		name: "new_error_group", title: "A new kind of error has appeared",
		defaults: settings{Severity: config.Warning, For: time.Minute, Period: time.Hour, Threshold: 1},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			type row struct {
				jobName
				errorKind
				Group   string    `json:"group_id"`
				Letters int64     `json:"letters"`
				First   time.Time `json:"first_collected"`
			}
			rows, err := starrocks.Select[row](ctx, s.store.Client(),
				"SELECT db_name, job_name, group_id, error_code, max(error_column) AS error_column, count(*) AS letters, min(collected_at) AS first_collected"+
					" FROM ? l WHERE outcome NOT IN (?) GROUP BY db_name, job_name, group_id, error_code"+
					" HAVING max(earlier) = 0 AND min(collected_at) >= ? ORDER BY first_collected, group_id LIMIT ?",
				s.letters("dead_letters"), []deadletter.Outcome{deadletter.OutcomeBlocking, deadletter.OutcomeCleared}, s.periodStart(), maxNewGroups)
			for _, r := range rows {
				if r.Letters >= s.settings(r.jobName).Threshold {
					found = append(found, finding{
						job: r.jobName, group: r.Group, since: r.First, reason: r.describe(),
						summary: fmt.Sprintf("%s of a kind not seen before, in group %s.", count(r.Letters, "letter"), r.Group),
						next:    []status.Step{{Text: "See the rows:", Commands: []string{"srdlq list --group " + r.Group}}},
					})
				}
			}
			return found, err
		},
	}
}

// letters is a subquery over dead_letters or the view letters, for the watched jobs. It has no payloads, and adds the
// column earlier: 1 for a row that was rejected before srdlq first saw its job, which must alert nobody.
func (s *scope) letters(table string, moreColumns ...starrocks.Raw) starrocks.Raw {
	columns := append([]starrocks.Raw{
		"d.db_name", "d.job_name", "d.group_id", "d.error_code", "d.error_column", "d.outcome", "d.rejected_at", "d.collected_at",
	}, moreColumns...)
	// A letter's time can be a second or two off, so it decides only where no window is on record.
	return starrocks.SQL("(SELECT ?, CASE WHEN coalesce(t.task_seq, d.window_seq) = e.first_seq THEN 1"+
		" WHEN coalesce(t.task_seq, d.window_seq) IS NULL AND d.rejected_at <= e.first_poll THEN 1 ELSE 0 END AS earlier FROM ? d"+
		" LEFT JOIN (SELECT task_id, window_seq AS task_seq FROM ?) t ON t.task_id = d.task_id"+
		" LEFT JOIN (SELECT job_id, max(seq) AS first_seq, max(ended_at) AS first_poll FROM ? WHERE kind = ? GROUP BY job_id) e ON e.job_id = d.job_id"+
		" WHERE ?)",
		columns, s.store.Table(table), s.store.Table("load_tasks"), s.store.Table("job_windows"), store.WindowEarlier, s.watched())
}
