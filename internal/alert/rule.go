// Package alert decides what needs a person, and tells them. [Check] evaluates the rules once.
//
// A rule is a file rule_NAME.go with a function that returns a [rule], a line in [rules], and a row in
// docs/alerts.md; rule_open.go is a short one. The config, per-job overrides, hold times, mutes, delivery and
// `srdlq check` then apply to it.
package alert

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
)

func rules() []rule {
	return []rule{
		rejectionRatio(),
		rejectedRows(),
		newErrorGroup(),
		jobStalled(),
		jobPaused(),
		jobCancelled(),
		jobUnwatched(),
		rowsMissing(),
		logExpiring(),
		gapExpiring(),
		openLetters(),
		lettersExpiring(),
		republishBacklog(),
		stagingBacklog(),
		stagingStuck(),
		replayStuck(),
		unstickUnfinished(),
		repairCapped(),
		starrocksUnreachable(),
		storeUnwritable(),
		spoolFull(),
		rulesFailing(), // last, since it is about the others
	}
}

// ruleNames lists the rules as the config names them.
func ruleNames() []string {
	var names []string
	for _, r := range rules() {
		names = append(names, r.name)
	}
	return names
}

// rule is one thing that can go wrong.
type rule struct {
	name  string // in the config; its alertname is this in camel case after Srdlq
	title string // heads a message about several jobs
	// defaults also says which keys the rule takes: those of Period, Ratio, MinRows and Threshold that are not zero.
	defaults settings
	needs    need
	// find reads only the cluster, the store and the config, since it also runs outside the agent, and makes the same
	// few queries however many jobs there are. With an error, its findings count but no alert of the rule resolves.
	find func(ctx context.Context, s *scope) ([]finding, error)
}

// need is what must be in reach for a rule to be evaluated. Without it, the rule's alerts stay as they are.
type need int

const (
	needsStore need = iota
	needsCluster
	needsAgent
)

// settings are a rule's for one job.
type settings struct {
	Disabled  bool
	Severity  config.Severity
	For       time.Duration // the hold time
	Period    time.Duration // how far to look back or ahead, or how old is too old
	Ratio     float64
	MinRows   int64
	Threshold int64
}

// jobName is how alerts know a job, so that one which is created again keeps its alerts and mutes. As an embedded
// field it reads the columns db_name and job_name.
type jobName struct {
	Database string `json:"db_name"`
	Job      string `json:"job_name"`
}

func (j jobName) String() string { return j.Database + "." + j.Job }

func nameOf(j status.Job) jobName { return jobName{j.Database, j.Name} }

// finding is a rule's condition holding now. It must hold no row data, and so none of StarRocks' messages.
type finding struct {
	// job, group and cause tell a rule's alerts apart, and are what a mute matches. Each may be zero.
	job   jobName
	group string // an error group's id
	cause string // from a fixed set, such as a gap's cause

	summary string        // with the figures; the job's name is put before it
	reason  string        // default: the job's commonest error of late
	next    []status.Step // at least one command
	since   time.Time     // when the condition began, if the rule knows; the hold time runs from then

	noReason bool // the job's rejected rows have nothing to do with it
}

// next returns a step with one srdlq command for a job, such as next("See why:", job, "coverage", "--since 24h").
func next(text string, job jobName, command, flags string) []status.Step {
	return []status.Step{{Text: text, Commands: []string{jobCommand(job, command, flags)}}}
}

// resolve applies the config's rules, and then each override that matches the job.
func (r rule) resolve(cfg config.Alerts, job jobName) settings {
	s := r.defaults.with(cfg.Rules[r.name])
	for _, o := range cfg.Overrides {
		if job != (jobName{}) && (starrocks.JobFilter{Include: o.Jobs}).Match(job.Database, job.Job) {
			s = s.with(o.Rules[r.name])
		}
	}
	return s
}

func (s settings) with(c config.AlertRule) settings {
	s.Disabled = !*cmp.Or(c.Enabled, new(!s.Disabled))
	s.Severity = cmp.Or(c.Severity, s.Severity)
	s.For = cmp.Or(c.For, new(config.Duration(s.For))).Std()
	s.Period = cmp.Or(c.Period, new(config.Duration(s.Period))).Std()
	s.Ratio = float64(*cmp.Or(c.Ratio, new(config.Ratio(s.Ratio))))
	s.MinRows = *cmp.Or(c.MinRows, &s.MinRows)
	s.Threshold = *cmp.Or(c.Threshold, &s.Threshold)
	return s
}

// keys lists the config keys that the rule takes beyond those that all do.
func (r rule) keys() []string {
	var keys []string
	for key, taken := range map[string]bool{
		"period": r.defaults.Period != 0, "ratio": r.defaults.Ratio != 0, "min_rows": r.defaults.MinRows != 0, "threshold": r.defaults.Threshold != 0,
	} {
		if taken {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Validate returns [config.Problems] if the config names a rule, or a key of one, that does not exist.
func Validate(cfg *config.Config) error {
	known := map[string][]string{}
	for _, r := range rules() {
		known[r.name] = r.keys()
	}
	return cfg.Alerts.CheckRules(known)
}
