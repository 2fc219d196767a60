package alert

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func rejectionRatio() rule {
	return rule{
		name: "rejection_ratio", title: "A high share of rows is being rejected",
		defaults: settings{Severity: config.Critical, For: 5 * time.Minute, Period: 15 * time.Minute, Ratio: 0.05, MinRows: 100},
		find: overRates(func(r rate, set settings) (string, bool) {
			ratio := float64(r.rejected) / float64(max(r.total, 1))
			return fmt.Sprintf("%s of rows were rejected in the last %s (%s of %s); the limit is %s.", percent(ratio),
					span(set.Period), display.Count(r.rejected), display.Count(r.total), percent(set.Ratio)),
				r.total >= set.MinRows && float64(r.rejected-r.excused)/float64(r.total) >= set.Ratio
		}),
	}
}

func rejectedRows() rule {
	return rule{
		name: "rejected_rows", title: "Many rows are being rejected",
		defaults: settings{Severity: config.Warning, For: 5 * time.Minute, Period: time.Hour, Threshold: 1000},
		find: overRates(func(r rate, set settings) (string, bool) {
			return fmt.Sprintf("%s of %s were rejected in the last %s; the limit is %s.",
					display.Count(r.rejected), count(r.total, "row"), span(set.Period), display.Count(set.Threshold)),
				r.rejected-r.excused >= set.Threshold
		}),
	}
}

func percent(ratio float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", 100*ratio), 64) // what %g prints, it can read
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// rate is a job's rows in a period, by StarRocks' counters.
type rate struct {
	total, rejected int64
	excused         int64 // of rejected, those of muted groups
}

func overRates(judge func(rate, settings) (summary string, fires bool)) func(context.Context, *scope) ([]finding, error) {
	return func(ctx context.Context, s *scope) ([]finding, error) {
		rates, err := s.rates(ctx)
		if err == nil {
			err = s.excuseMutedGroups(ctx, rates)
		}
		if err != nil {
			return nil, err
		}
		var found []finding
		for job, r := range rates {
			set := s.settings(job)
			if summary, fires := judge(r, set); fires {
				found = append(found, finding{job: job, summary: summary, next: next("See the rows:", job, "list", "--since "+span(set.Period))})
			}
		}
		return found, nil
	}
}

// checkpoint is a job's rows in the windows of a period, and where its last window ended.
type checkpoint struct {
	jobName
	JobID    int64              `json:"job_id"`
	Total    int64              `json:"period_rows"`
	Rejected int64              `json:"period_rejected"`
	EndedAt  time.Time          `json:"ended_at"`
	Counters starrocks.Counters `json:"counters"`
}

// checkpoints reads both in one statement, so that no window is in neither or in both.
func (s *scope) checkpoints(ctx context.Context) ([]checkpoint, error) {
	recent := starrocks.SQL("ended_at >= ? AND kind NOT IN (?)", s.periodStart(),
		[]store.WindowKind{store.WindowEarlier, store.WindowArchive, store.WindowFolded})
	return starrocks.Select[checkpoint](ctx, s.store.Client(),
		"SELECT w.db_name, w.job_name, w.job_id, w.ended_at, w.counters, p.period_rows, p.period_rejected FROM ? w JOIN ("+
			"SELECT job_id, max(seq) AS last_seq, sum(CASE WHEN ? THEN total_rows ELSE 0 END) AS period_rows,"+
			" sum(CASE WHEN ? THEN rejected_rows ELSE 0 END) AS period_rejected FROM ? WHERE job_id > 0 AND ? GROUP BY job_id"+
			") p ON p.job_id = w.job_id AND p.last_seq = w.seq",
		s.store.Table("job_windows"), recent, recent, s.store.Table("job_windows"), s.watched())
}

// rates adds to the period's windows what each job has read since its last, as the next window will. So the figures
// are current also while no agent runs, or none can write. A job without a window has only rows from before srdlq.
func (s *scope) rates(ctx context.Context) (map[jobName]rate, error) {
	checkpoints, err := s.checkpoints(ctx)
	live := map[int64]starrocks.Counters{}
	for _, j := range s.jobs {
		live[j.ID] = j.Live.Counters
	}
	rates := map[jobName]rate{}
	for _, c := range checkpoints {
		r := rates[c.jobName]
		r.total += c.Total + max(live[c.JobID].TotalRows-c.Counters.TotalRows, 0)
		r.rejected += c.Rejected + max(live[c.JobID].ErrorRows-c.Counters.ErrorRows, 0)
		rates[c.jobName] = r
	}
	return rates, err
}

// excuseMutedGroups sets aside a muted group's letters, up to twice the rate of its worst minute before it was muted.
// So known noise stays quiet, and a jump in it does not.
func (s *scope) excuseMutedGroups(ctx context.Context, rates map[jobName]rate) error {
	peaks := s.mutedGroups()
	if len(peaks) == 0 {
		return nil
	}
	type row struct {
		jobName
		Group   string `json:"group_id"`
		Letters int64  `json:"letters"`
	}
	rows, err := starrocks.Select[row](ctx, s.store.Client(),
		"SELECT db_name, job_name, group_id, count(*) AS letters FROM ? WHERE group_id IN (?) AND outcome = ? AND rejected_at >= ?"+
			" GROUP BY db_name, job_name, group_id",
		s.store.Table("dead_letters"), sortedKeys(peaks), deadletter.OutcomeRejected, s.periodStart())
	for _, g := range rows {
		if r, ok := rates[g.jobName]; ok {
			r.excused += min(g.Letters, 2*peaks[g.Group]*int64(math.Ceil(s.settings(g.jobName).Period.Minutes())))
			rates[g.jobName] = r
		}
	}
	return err
}
