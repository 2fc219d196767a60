package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

func lettersExpiring() rule {
	return rule{
		name: "letters_expiring", title: "Open letters are about to be deleted",
		defaults: settings{Severity: config.Warning, Period: 3 * 24 * time.Hour, Threshold: 1},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			kept := s.config.Retention.Open.Std()
			if kept == 0 {
				return nil, nil
			}
			type row struct {
				jobName
				Letters int64 `json:"letters"`
			}
			// Retention counts from a letter's last change, and spares it for as long as its evidence could bring it back.
			due := func(kept time.Duration) starrocks.Raw {
				return s.cutoff(func(lead time.Duration) time.Time { return s.now.Add(lead - kept) })
			}
			rows, err := starrocks.Select[row](ctx, s.store.Client(),
				"SELECT db_name, job_name, count(*) AS letters FROM ? l WHERE `status` IN (?) AND earlier = 0 AND ?"+
					" AND coalesce(updated_at, collected_at) < ? AND collected_at < ? GROUP BY db_name, job_name",
				s.letters("letters", "d.`status`", "d.updated_at"), []deadletter.Status{deadletter.StatusOpen, deadletter.StatusParked},
				s.notMuted(), due(kept), due(s.config.Evidence()))
			for _, r := range rows {
				if set := s.settings(r.jobName); r.Letters >= set.Threshold {
					found = append(found, finding{
						job:     r.jobName,
						summary: fmt.Sprintf("%s will be deleted within %s, since retention.open is %s.", count(r.Letters, "open or parked letter"), span(set.Period), span(kept)),
						next: append(next("Replay, export or discard them:", r.jobName, "list", "--status open,parked"),
							next("See which would load now:", r.jobName, "replay", "")...),
					})
				}
			}
			return found, err
		},
	}
}
