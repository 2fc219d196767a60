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

func rowsMissing() rule {
	return rule{
		name: "rows_missing", title: "Rejected rows have no letters",
		defaults: settings{Severity: config.Critical, For: 15 * time.Minute, Period: 24 * time.Hour, Threshold: 1},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			type row struct {
				jobName
				Cause   deadletter.GapCause `json:"cause"`
				Missing int64               `json:"missing_rows"`
				Oldest  time.Time           `json:"oldest"`
			}
			rows, err := starrocks.Select[row](ctx, s.store.Client(),
				"SELECT db_name, job_name, `cause`, sum(missing) AS missing_rows, min(ended_at) AS oldest FROM ?"+
					" WHERE ? AND ended_at >= ? AND kind NOT IN (?) AND `cause` <> ? GROUP BY db_name, job_name, `cause`",
				s.store.Table("gaps"), s.watched(), s.periodStart(), []store.WindowKind{store.WindowEarlier, store.WindowArchive}, deadletter.GapPending)
			for _, r := range rows {
				// The hold time runs for each gap, so that a stream of gaps which are all soon filled never fires.
				if set := s.settings(r.jobName); r.Missing >= set.Threshold && (s.report == nil || s.now.Sub(r.Oldest) >= set.For) {
					found = append(found, finding{
						job: r.jobName, cause: string(r.Cause), since: r.Oldest,
						summary: fmt.Sprintf("no letter for %s of the last %s (%s): %s", count(r.Missing, "rejected row"), span(set.Period), r.Cause, status.GapMeaning(r.Cause)),
						next:    next("See their times and offsets:", r.jobName, "coverage", "--since "+span(set.Period)),
					})
				}
			}
			return found, err
		},
	}
}

func logExpiring() rule {
	return rule{
		name: "log_expiring", title: "An error log will be deleted before it is collected",
		defaults: settings{Severity: config.Critical, For: 10 * time.Minute, Period: 12 * time.Hour},
		find: func(ctx context.Context, s *scope) (found []finding, _ error) {
			type row struct {
				jobName
				Logs   int64     `json:"logs"`
				Oldest time.Time `json:"oldest"`
				Seen   time.Time `json:"first_seen"`
			}
			kept := s.config.Collect.LogRetention.Std()
			rows, err := starrocks.Select[row](ctx, s.store.Client(),
				"SELECT db_name, job_name, count(*) AS logs, min(written_at) AS oldest, min(seen_at) AS first_seen FROM ("+
					"SELECT t.db_name, t.job_name, t.seen_at, coalesce(t.ended_at, t.seen_at) AS written_at FROM ? t"+
					" LEFT JOIN ? w ON w.job_id = t.job_id AND w.seq = t.window_seq"+
					" WHERE t.fetch_state = ? AND t.outcome <> ? AND coalesce(w.kind, '') <> ? AND coalesce(w.missing, 1) > 0"+
					") u WHERE ? AND written_at > ? AND written_at <= ? GROUP BY db_name, job_name",
				s.store.Table("load_tasks"), s.store.Table("window_coverage"), store.FetchPending, store.TaskRolledBack, store.WindowEarlier,
				s.watched(), s.now.Add(-kept), s.cutoff(func(lead time.Duration) time.Time { return s.now.Add(lead - kept) }))
			for _, r := range rows {
				found = append(found, finding{
					job: r.jobName, since: r.Seen, noReason: true,
					summary: fmt.Sprintf("%s could not be read, and the BEs delete the first at about %s UTC.",
						count(r.Logs, "error log"), r.Oldest.Add(kept).Format(time.DateTime)),
					next: next("See which BE is out of reach:", r.jobName, "doctor", ""),
				})
			}
			return found, err
		},
	}
}
