package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/alert"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	topRows   = 6
	shownGaps = 10
)

type overviewView struct {
	Job, Period string
	Periods     []string
	Problem     error // why some of the page is missing
	Jobs        []jobRow
	Alerts      []alert.Alert
	Total       store.Coverage
	Counted     bool // or the figures are left out, since a zero would pass for good news
	Read, Open  int64

	Rate, Depth       chart
	Codes, Partitions []share
}

// Troubled counts the jobs that are not loading, or have a critical alert.
func (v *overviewView) Troubled() (n int) {
	for _, j := range v.Jobs {
		if t := tone(j.Health); t == "bad" || t == "warn" || j.Critical {
			n++
		}
	}
	return n
}

type jobRow struct {
	status.Job
	Period   store.Coverage
	Alerts   int
	Critical bool        // one of them is
	Gaps     []store.Gap // the newest, on a job's own page
}

// Read returns the rows that the job loaded or rejected in the period.
func (j jobRow) Read() int64 { return j.Period.LoadedRows + j.Period.Rejected }

// IsStuck reports whether a message may be what holds the job up.
func (j jobRow) IsStuck() bool {
	return j.Health == store.Stalled || j.Health == store.PausedByBadMessage || len(j.Blocking) > 0 && j.Health != store.PausedByFilterRatio
}

// share is the letters of one code, or of one partition of a job.
type share struct {
	Code      deadletter.Code `json:"error_code"      db:"optional"`
	Database  string          `json:"db_name"         db:"optional"`
	JobName   string          `json:"job_name"        db:"optional"`
	Partition *int32          `json:"kafka_partition" db:"optional"`
	Letters   int64           `json:"letters"`
}

func (s *Server) overview(w http.ResponseWriter, r *http.Request) error {
	ctx, form := r.Context(), r.URL.Query()
	v := &overviewView{Job: form.Get("job"), Period: cmp.Or(form.Get("period"), "24h"), Periods: []string{"1h", "6h", "24h", "7d"}}
	length, err := config.ParseDuration(v.Period)
	if err != nil || !slices.Contains(v.Periods, v.Period) {
		return badRequest(fmt.Errorf("the period is %q, must be one of %s", v.Period, strings.Join(v.Periods, ", ")))
	}
	f, err := s.parse(ctx, query{}.With("job", v.Job))
	if err != nil {
		return err
	}
	o, err := status.Read(ctx, s.store, s.config.Jobs.Filter(), f.Jobs)
	if err != nil {
		return err
	}
	// The parts are whole minutes, as in rejection_rates, and the last holds the present one.
	period := span{start: s.store.Client().Now().Truncate(time.Minute).Add(time.Minute - length), step: length / chartParts}
	jobs := s.config.Jobs.Filter()
	if len(f.Jobs) > 0 {
		jobs = starrocks.JobFilter{Include: f.Jobs}
	}
	for _, j := range o.Jobs {
		if s.rules.Cover(j.Database, j.Name) {
			j.Reason = ""
		}
		v.Jobs = append(v.Jobs, jobRow{Job: j})
	}
	if v.Problem = errors.Join(append(o.Unlisted, o.StoreErr)...); o.StoreErr == nil {
		err := errors.Join(s.addCoverage(ctx, v, store.Period{Jobs: jobs, Since: period.start}), s.addRate(ctx, v, jobs, period), s.addDepth(ctx, v, jobs, period))
		v.Counted, v.Problem = err == nil, errors.Join(v.Problem, err, s.addAlerts(ctx, v, jobs), s.addShares(ctx, v, jobs, period))
	}
	return s.render(w, r, http.StatusOK, "overview", cmp.Or(v.Job, "Overview"), v)
}

func (s *Server) addAlerts(ctx context.Context, v *overviewView, jobs starrocks.JobFilter) error {
	alerts, err := alert.Current(ctx, s.config, s.store)
	v.Alerts = slices.DeleteFunc(alerts, func(a alert.Alert) bool { return v.Job != "" && a.Job != "" && !jobs.Match(a.Database, a.Job) })
	firing := map[[2]string][]config.Severity{}
	for _, a := range v.Alerts {
		job := [2]string{a.Database, a.Job}
		firing[job] = append(firing[job], a.Severity)
	}
	for i, j := range v.Jobs {
		own := firing[[2]string{j.Database, j.Name}]
		v.Jobs[i].Alerts, v.Jobs[i].Critical = len(own), slices.Contains(own, config.Critical)
	}
	return err
}

func (s *Server) addCoverage(ctx context.Context, v *overviewView, p store.Period) error {
	accounts, err := s.store.Coverage(ctx, p)
	byJob := map[int64]store.Coverage{}
	for _, c := range accounts {
		byJob[c.JobID] = c
		v.Read += c.LoadedRows + c.Rejected
		v.Total.Rejected += c.Rejected
		v.Total.Captured += c.Captured
		v.Total.Missing += c.Missing
	}
	var gaps map[int64][]store.Gap
	if v.Job != "" && v.Total.Missing > 0 {
		gaps, err = s.store.Gaps(ctx, p, 10*time.Minute)
	}
	for i, j := range v.Jobs {
		own := gaps[j.ID]
		v.Jobs[i].Period, v.Jobs[i].Gaps = byJob[j.ID], own[max(len(own)-shownGaps, 0):]
	}
	return err
}

// partOf is SQL for the part in which a time lies: -1 before the first, and the last if a node's clock is ahead.
func (s span) partOf(column starrocks.Raw) starrocks.Raw {
	return starrocks.SQL("CASE WHEN ? < ? THEN -1 WHEN ? >= ? THEN ? ELSE floor(timestampdiff(SECOND, CAST(? AS DATETIME), ?) / ?) END",
		column, s.start, column, s.at(chartParts), chartParts-1, s.start, column, int64(s.step/time.Second))
}

func (s *Server) addRate(ctx context.Context, v *overviewView, jobs starrocks.JobFilter, period span) error {
	type cell struct {
		Part     int   `json:"part"`
		Loaded   int64 `json:"loaded"`
		Rejected int64 `json:"rejected"`
	}
	cells, err := starrocks.Select[cell](ctx, s.store.Client(), "SELECT part, sum(loaded_rows) AS loaded, sum(rejected) AS rejected"+
		" FROM (SELECT ? AS part, loaded_rows, rejected FROM ? WHERE minute_at >= ? AND ?) r GROUP BY part",
		period.partOf("minute_at"), s.store.Table("rejection_rates"), period.start, jobs.Condition())
	if err != nil {
		return fmt.Errorf("read rejection rates: %w", err)
	}
	parts, values := make([]cell, chartParts), make([]float64, chartParts)
	for _, c := range cells {
		parts[c.Part], values[c.Part] = c, 100*float64(max(c.Rejected, 0))/float64(max(c.Loaded+c.Rejected, 1))
	}
	v.Rate = newChart(period, values, 0.1, func(p float64) string { return fmt.Sprintf("%.3g%%", p) }, func(i int) string {
		read := parts[i].Loaded + parts[i].Rejected
		return fmt.Sprintf("%s of %s rows rejected (%s)", display.Count(parts[i].Rejected), display.Count(read), percent(parts[i].Rejected, read))
	})
	return nil
}

// addDepth takes a letter to be open from its rejection until the last decision about it, since no history is kept.
func (s *Server) addDepth(ctx context.Context, v *overviewView, jobs starrocks.JobFilter, period span) error {
	type cell struct {
		Opened  int   `json:"opened"`
		Closed  *int  `json:"closed"`
		Letters int64 `json:"letters"`
	}
	cells, err := starrocks.Select[cell](ctx, s.store.Client(), "SELECT opened, closed, count(*) AS letters FROM ("+
		"SELECT ? AS opened, CASE WHEN `status` <> ? THEN ? END AS closed FROM ? WHERE `status` NOT IN (?) AND ?) l GROUP BY opened, closed",
		period.partOf("rejected_at"), deadletter.StatusOpen, period.partOf("coalesce(updated_at, rejected_at)"), s.store.Table("letters"),
		[]deadletter.Status{deadletter.StatusBlocking, deadletter.StatusCleared}, jobs.Condition())
	if err != nil {
		return fmt.Errorf("read the number of open letters: %w", err)
	}
	values := make([]float64, chartParts)
	for _, c := range cells {
		for i := max(c.Opened, 0); i < chartParts && (c.Closed == nil || i < *c.Closed); i++ {
			values[i] += float64(c.Letters)
		}
	}
	count := func(n float64) string { return display.Count(int64(n)) }
	v.Open = int64(values[chartParts-1])
	v.Depth = newChart(period, values, 2, count, func(i int) string { return count(values[i]) + " open" })
	return nil
}

func (s *Server) addShares(ctx context.Context, v *overviewView, jobs starrocks.JobFilter, period span) (err error) {
	top := func(by starrocks.Raw) ([]share, error) {
		return starrocks.Select[share](ctx, s.store.Client(), "SELECT ?, count(*) AS letters FROM ? WHERE rejected_at >= ? AND outcome <> ? AND ?"+
			" GROUP BY ? ORDER BY letters DESC, ? LIMIT ?", by, s.store.Table("dead_letters"), period.start, deadletter.OutcomeCleared, jobs.Condition(), by, by, topRows)
	}
	if v.Codes, err = top("error_code"); err == nil {
		v.Partitions, err = top("db_name, job_name, kafka_partition")
	}
	if err != nil {
		return fmt.Errorf("read the commonest errors: %w", err)
	}
	return nil
}
