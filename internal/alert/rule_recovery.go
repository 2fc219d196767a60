package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
)

func gapExpiring() rule {
	// In these states a person can still get the rows.
	open := []deadletter.Recovery{
		deadletter.RecoveryOverBudget, deadletter.RecoveryNeedsTrial, deadletter.RecoveryKafkaUnreachable, deadletter.RecoveryKafkaDenied,
		deadletter.RecoveryRegistryUnreachable, deadletter.RecoveryFailing, deadletter.RecoveryErased,
	}
	return rule{
		name: "gap_expiring", title: "Kafka will delete rejected rows that have no letters",
		defaults: settings{Severity: config.Critical, For: 10 * time.Minute, Period: 3 * 24 * time.Hour},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			type row struct {
				jobName
				Recovery deadletter.Recovery `json:"recovery"`
				Rows     int64               `json:"lacking"`
				First    time.Time           `json:"first_expiry"`
			}
			rows, err := starrocks.Select[row](ctx, s.store.Client(),
				"SELECT db_name, job_name, recovery, sum(unfilled) AS lacking, min(expires_at) AS first_expiry FROM ("+
					"SELECT w.db_name, w.job_name, w.recovery, w.expires_at, w.missing + r.dropped_rows AS unfilled FROM ? w"+
					" JOIN ? r ON r.job_id = w.job_id AND r.seq = w.seq WHERE r.state IN (?)"+
					") g WHERE ? AND recovery IS NOT NULL AND unfilled > 0 AND expires_at > ? AND expires_at <= ? GROUP BY db_name, job_name, recovery",
				s.store.Table("window_coverage"), s.store.Table("recoveries"), open, s.watched(), s.now, s.cutoff(s.now.Add))
			for _, r := range rows {
				found = append(found, finding{
					job: r.jobName, cause: string(r.Recovery),
					summary: fmt.Sprintf("no letter for %s that Kafka deletes from about %s UTC on (%s): %s",
						count(r.Rows, "row"), r.First.Format(time.DateTime), r.Recovery, status.RecoveryMeaning(r.Recovery)),
					next: next("See what recovering them would read:", r.jobName, "recover", ""),
				})
			}
			return found, err
		},
	}
}
