package alert

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// scope is what a rule looks at. Findings about a job that is not watched, or for which the rule is off, are dropped.
type scope struct {
	config *config.Config
	store  *store.Store
	now    time.Time         // the cluster's
	jobs   []status.Job      // every watched job that StarRocks lists
	report *collector.Report // nil outside the agent

	storeErr error // why the jobs have nothing from the store; only a rule with needsCluster can meet one
	mutes    []Mute
	failed   bool // something that an earlier rule needed could not be read
	rule     rule // the one being evaluated
}

// settings returns the rule's settings for a job, or for the zero job those before any override.
func (s *scope) settings(job jobName) settings { return s.rule.resolve(s.config.Alerts, job) }

// watched is the SQL condition, on db_name and job_name, for the jobs that the config selects.
func (s *scope) watched() starrocks.Raw { return s.config.Jobs.Filter().Condition() }

// cutoff is the SQL, on db_name and job_name, for a time that depends on each job's period, so that one query serves
// all jobs. at is given each period in use.
func (s *scope) cutoff(at func(period time.Duration) time.Time) starrocks.Raw {
	var cases []starrocks.Raw
	for _, o := range slices.Backward(s.config.Alerts.Overrides) {
		if period := o.Rules[s.rule.name].Period; period != nil {
			cases = append(cases, starrocks.SQL("WHEN ? THEN CAST(? AS DATETIME)", starrocks.JobFilter{Include: o.Jobs}.Condition(), at(period.Std())))
		}
	}
	usual := at(s.settings(jobName{}).Period)
	if len(cases) == 0 {
		return starrocks.SQL("?", usual)
	}
	return starrocks.SQL("(CASE ? ELSE CAST(? AS DATETIME) END)", starrocks.Join(cases, " "), usual)
}

// periodStart is the cutoff one period ago.
func (s *scope) periodStart() starrocks.Raw {
	return s.cutoff(func(period time.Duration) time.Time { return s.now.Add(-period) })
}

func jobCommand(job jobName, command, flags string) string {
	return strings.TrimSpace("srdlq " + command + " --job " + display.ShellWord(job.String()) + " " + flags)
}

// count writes a number and its noun.
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return display.Count(n) + " " + noun
}

// span writes a period as flags and the config take it.
func span(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(config.Duration(d).String())
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
