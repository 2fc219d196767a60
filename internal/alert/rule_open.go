package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/starrocks"
)

func openLetters() rule {
	return rule{
		name: "open_letters", title: "Open letters are piling up",
		defaults: settings{Severity: config.Warning, For: time.Hour, Threshold: 10_000},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			type row struct {
				jobName
				Letters int64 `json:"letters"`
			}
			rows, err := starrocks.Select[row](ctx, s.store.Client(),
				"SELECT db_name, job_name, count(*) AS letters FROM ? l WHERE `status` = ? AND earlier = 0 AND ? GROUP BY db_name, job_name",
				s.letters("letters", "d.`status`"), deadletter.StatusOpen, s.notMuted())
			for _, r := range rows {
				if limit := s.settings(r.jobName).Threshold; r.Letters >= limit {
					found = append(found, finding{
						job: r.jobName, summary: fmt.Sprintf("it has %s; the limit is %s.", count(r.Letters, "open letter"), display.Count(limit)),
						next: next("Replay or discard them. See which would load now:", r.jobName, "replay", ""),
					})
				}
			}
			return found, err
		},
	}
}
