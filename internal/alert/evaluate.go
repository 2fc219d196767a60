package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options say what to evaluate.
type Options struct {
	Config *config.Config
	Store  *store.Store
	Jobs   []starrocks.JobPattern // default: all that the config selects
}

// Check evaluates each rule once, without hold times, and returns what fires, muted or not, worst first. It needs no
// agent and changes nothing. With an error come the alerts of the rules that could be evaluated.
func Check(ctx context.Context, opts Options) ([]Alert, error) {
	s := &scope{config: opts.Config, store: opts.Store}
	result := s.evaluate(ctx, needsStore)
	var alerts []Alert
	for _, c := range result.conditions {
		if len(opts.Jobs) == 0 || c.Job != "" && (starrocks.JobFilter{Include: opts.Jobs}).Match(c.Database, c.Job) {
			c.State = Firing
			alerts = append(alerts, c.Alert)
		}
	}
	slices.SortFunc(alerts, worstFirst)
	if result.err != nil {
		return alerts, result.err
	}
	return alerts, s.findJobs(ctx, opts.Jobs)
}

// findJobs catches a mistyped name, for which a crontab would stay silent for ever.
func (s *scope) findJobs(ctx context.Context, patterns []starrocks.JobPattern) error {
	for _, pattern := range patterns {
		wanted := starrocks.JobFilter{Include: []starrocks.JobPattern{pattern}}
		if slices.ContainsFunc(s.jobs, func(j status.Job) bool { return wanted.Match(j.Database, j.Name) }) {
			continue
		}
		seen, err := hasSeen(ctx, s.store, pattern)
		if err != nil {
			return fmt.Errorf("look for job %s: %w", pattern, err)
		}
		if !seen {
			return fmt.Errorf("no job matches %s, so nothing was checked for it: `srdlq status` lists them", pattern)
		}
	}
	return nil
}

// condition is a finding as the alert that it may become.
type condition struct {
	Alert
	hold     time.Duration
	noReason bool
}

// evaluation is what the rules found.
type evaluation struct {
	conditions []condition
	undecided  map[string]bool // rules that could not be evaluated in full
	// listed is nil unless some jobs could not be listed. Then it holds those that could.
	listed map[jobName]bool
	err    error
}

// settles reports whether an alert that is not among the conditions is known to be over.
func (e evaluation) settles(a Alert) bool {
	return !e.undecided[a.Rule] && (e.listed == nil || a.Job == "" || e.listed[a.job()])
}

// errUndecided is a rule's way to leave its alerts as they are when nothing has failed.
var errUndecided = errors.New("the rule cannot be decided")

// evaluate runs the rules that need no more than reach, or than turns out to be in reach.
func (s *scope) evaluate(ctx context.Context, reach need) evaluation {
	e := evaluation{undecided: map[string]bool{}}
	if reach != needsAgent {
		reach, e.listed, e.err = s.read(ctx, reach)
	}
	s.now = s.store.Client().Now().Truncate(time.Second)
	for _, r := range rules() {
		if r.needs == needsAgent && s.report == nil || r.isOff(s.config.Alerts) {
			continue
		}
		if r.needs < reach {
			e.undecided[r.name] = true
			continue
		}
		s.rule, s.failed = r, s.failed || e.err != nil
		found, err := r.find(ctx, s)
		if e.undecided[r.name] = err != nil; err != nil && !errors.Is(err, errUndecided) {
			e.err = errors.Join(e.err, fmt.Errorf("evaluate rule %s: %w", r.name, err))
		}
		if errors.Is(err, starrocks.ErrUnreachable) {
			reach = max(reach, needsCluster) // each further query would wait as long
		}
		for _, f := range found {
			if c, ok := s.condition(f); ok {
				e.conditions = append(e.conditions, c)
			}
		}
	}
	if reach == needsStore {
		e.err = errors.Join(e.err, s.addReasons(ctx, e.conditions))
	}
	return e
}

// read fetches the jobs and the mutes, and returns how far that got.
func (s *scope) read(ctx context.Context, reach need) (_ need, listed map[jobName]bool, _ error) {
	o, err := status.Read(ctx, s.store, s.config.Jobs.Filter(), nil)
	if err != nil {
		return needsAgent, nil, err
	}
	s.jobs, s.storeErr = o.Jobs, o.StoreErr
	if len(o.Unlisted) > 0 {
		listed = map[jobName]bool{}
		for _, j := range o.Jobs {
			listed[nameOf(j)] = true
		}
	}
	if s.storeErr == nil {
		var mutes []Mute
		if mutes, s.storeErr = Mutes(ctx, s.store); s.storeErr == nil {
			s.mutes = mutes
		}
	}
	if s.storeErr != nil {
		reach = needsCluster
	}
	return reach, listed, errors.Join(s.storeErr, errors.Join(o.Unlisted...))
}

// isOff reports whether the rule is off for every job.
func (r rule) isOff(cfg config.Alerts) bool {
	return r.resolve(cfg, jobName{}).Disabled && !slices.ContainsFunc(cfg.Overrides, func(o config.AlertOverride) bool {
		return *cmp.Or(o.Rules[r.name].Enabled, new(false))
	})
}

func (s *scope) condition(f finding) (condition, bool) {
	set, owner := s.settings(f.job), ""
	switch {
	case set.Disabled:
		return condition{}, false
	case f.job == jobName{}:
		owner = Duty(s.config)
	case !s.config.Jobs.Filter().Match(f.job.Database, f.job.Job):
		return condition{}, false
	default:
		f.summary = f.job.String() + ": " + f.summary
	}
	a := Alert{
		ID: deadletter.NewID(s.rule.name, owner, f.job.Database, f.job.Job, f.group, f.cause), Rule: s.rule.name, Severity: set.Severity,
		Database: f.job.Database, Job: f.job.Job, Group: f.group, Cause: f.cause,
		Summary: display.Safe(f.summary), Reason: display.Safe(f.reason), Next: f.next, Since: s.now,
	}
	if !f.since.IsZero() && f.since.Before(s.now) {
		a.Since = f.since.UTC().Truncate(time.Second)
	}
	a.Muted = slices.ContainsFunc(s.mutes, func(m Mute) bool { return m.silences(a, s.now) })
	return condition{a, set.For, f.noReason}, true
}

// addReasons gives each job's alerts its commonest error of the last day, or better of the last hour.
func (s *scope) addReasons(ctx context.Context, conditions []condition) error {
	wants := func(c condition) bool { return c.Job != "" && c.Reason == "" && !c.noReason }
	if !slices.ContainsFunc(conditions, wants) {
		return nil
	}
	type row struct {
		jobName
		errorKind
		Hour int64 `json:"last_hour"`
		Day  int64 `json:"last_day"`
	}
	top := map[jobName]row{}
	query := starrocks.SQL("SELECT db_name, job_name, error_code, error_column, count(*) AS last_day,"+
		" sum(CASE WHEN rejected_at >= ? THEN 1 ELSE 0 END) AS last_hour FROM ? WHERE ? AND rejected_at >= ? AND outcome <> ?"+
		" GROUP BY db_name, job_name, error_code, error_column ORDER BY error_code, error_column",
		s.now.Add(-time.Hour), s.store.Table("dead_letters"), s.watched(), s.now.Add(-24*time.Hour), deadletter.OutcomeCleared)
	err := starrocks.Scan(ctx, s.store.Client(), query, func(r row) error {
		if best := top[r.jobName]; cmp.Or(cmp.Compare(r.Hour, best.Hour), cmp.Compare(r.Day, best.Day)) > 0 {
			top[r.jobName] = r
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the jobs' commonest errors: %w", err)
	}
	for i, c := range conditions {
		if r, ok := top[c.job()]; ok && wants(c) {
			conditions[i].Reason = display.Safe(r.describe())
		}
	}
	return nil
}

// errorKind reads the columns error_code and error_column.
type errorKind struct {
	Code   deadletter.Code `json:"error_code"`
	Column string          `json:"error_column"`
}

func (k errorKind) describe() string {
	if k.Column == "" {
		return string(k.Code)
	}
	return fmt.Sprintf("%s in column %s", k.Code, k.Column)
}

// ruleNamed returns a rule with only a name and a title for one that an alert has outlived.
func ruleNamed(name string) rule {
	for _, r := range rules() {
		if r.name == name {
			return r
		}
	}
	return rule{name: name, title: strings.ReplaceAll(name, "_", " ")}
}
