package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// Alerts is when to alert, and whom.
type Alerts struct {
	Interval  Duration             `yaml:"interval"`
	GroupWait Duration             `yaml:"group_wait"`
	Repeat    Duration             `yaml:"repeat"`
	Labels    map[string]string    `yaml:"labels"`
	Rules     map[string]AlertRule `yaml:"rules"`
	Overrides []AlertOverride      `yaml:"overrides"`
	Receivers []Receiver           `yaml:"receivers"`
	Heartbeat Heartbeat            `yaml:"heartbeat"`
}

func (a *Alerts) defaults() {
	a.Interval, a.GroupWait, a.Repeat = Duration(time.Minute), Duration(90*time.Second), Duration(4*time.Hour)
}

var labelName = regexp.MustCompile(`^[A-Za-z]\w*$`)

func (a *Alerts) validate(c *checker) {
	atLeast(c, "repeat", a.Repeat, Duration(time.Second))
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		switch {
		case !labelName.MatchString(name):
			c.fail("labels."+name, "is no label name: use letters, digits and _, and start with a letter")
		case slices.Contains([]string{"alertname", "severity", "db_name", "load_job", "group", "cause"}, name):
			c.fail("labels."+name, "is a label that srdlq sets itself: choose another name")
		}
	}
	taken := map[string]bool{}
	for i := range a.Receivers {
		r := &a.Receivers[i]
		if taken[r.Name] {
			c.fail(fmt.Sprintf("receivers[%d].name", i), "is %s, like another receiver's", r.Name)
		}
		for n := 1; r.Name == ""; n++ {
			if name := strings.TrimSuffix(fmt.Sprintf("%s-%d", r.Type, n), "-1"); !slices.ContainsFunc(a.Receivers, func(o Receiver) bool { return o.Name == name }) {
				r.Name = name
			}
		}
		taken[r.Name] = true
	}
}

// AlertOverride changes rules for some jobs. Of several that match a job, the later wins, key by key.
type AlertOverride struct {
	Jobs  []starrocks.JobPattern `yaml:"jobs"`
	Rules map[string]AlertRule   `yaml:"rules"`
}

func (o *AlertOverride) validate(c *checker) {
	if len(o.Jobs) == 0 {
		c.fail("jobs", "is empty: name the jobs that this override is for")
	}
}

// AlertRule is what the file says of one rule. What it leaves out is nil or empty.
type AlertRule struct {
	Enabled   *bool     `yaml:"enabled"`
	Severity  Severity  `yaml:"severity"`
	For       *Duration `yaml:"for"`
	Period    *Duration `yaml:"period"`
	Ratio     *Ratio    `yaml:"ratio"`
	MinRows   *int64    `yaml:"min_rows"`
	Threshold *int64    `yaml:"threshold"`

	at *checker // for [Alerts.CheckRules]
}

func (r *AlertRule) validate(c *checker) {
	r.at = c
	if r.Severity != "" {
		oneOf(c, "severity", &r.Severity, Warning, Critical)
	}
	if r.Period != nil {
		atLeast(c, "period", *r.Period, Duration(time.Second))
	}
	if r.MinRows != nil {
		atLeast(c, "min_rows", *r.MinRows, 1)
	}
	if r.Threshold != nil {
		atLeast(c, "threshold", *r.Threshold, 1)
	}
}

// CheckRules returns [Problems] if the file names a rule that is not in known, or gives one a key not listed there.
func (a Alerts) CheckRules(known map[string][]string) error {
	sets := []map[string]AlertRule{a.Rules}
	for _, o := range a.Overrides {
		sets = append(sets, o.Rules)
	}
	var problems Problems
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			problems = append(problems, set[name].check(name, known)...)
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

func (r AlertRule) check(name string, known map[string][]string) Problems {
	if r.at == nil { // not from a file
		return nil
	}
	c := &checker{&decoder{file: r.at.d.file, lines: r.at.d.lines}, r.at.section}
	keys, ok := known[name]
	if !ok {
		c.fail("", "is no rule: the rules are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	for _, key := range []string{"period", "ratio", "min_rows", "threshold"} {
		if ok && c.isSet(key) && !slices.Contains(keys, key) {
			c.fail(key, "means nothing to this rule, whose keys are %s", strings.Join(append([]string{"enabled", "severity", "for"}, keys...), ", "))
		}
	}
	return c.d.problems
}

// Severity is how soon an alert needs a person.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Ratio is a share of a whole, written as 0.05 or 5%.
type Ratio float64

// UnmarshalText refuses a bare number above 1, which is most likely a percentage.
func (r *Ratio) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(string(text), "%")
	f, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		f /= 100
	}
	if err != nil || math.IsNaN(f) || f <= 0 || f > 1 {
		return fmt.Errorf("%q is not a share above 0 and up to 1, such as 0.05 or 5%%", text)
	}
	*r = Ratio(f)
	return nil
}

// ReceiverType is the protocol of a receiver.
type ReceiverType string

// The types of receiver.
const (
	Alertmanager ReceiverType = "alertmanager"
	Webhook      ReceiverType = "webhook"
	Slack        ReceiverType = "slack"
)

// Receiver is somewhere to send alerts.
type Receiver struct {
	Type          ReceiverType `yaml:"type"`
	Name          string       `yaml:"name"` // unique; by default made from the type
	URL           Secret       `yaml:"url"`
	Authorization Secret       `yaml:"authorization"`
	MinSeverity   Severity     `yaml:"min_severity"`
	TLS           TLS          `yaml:"tls"`
}

func (r *Receiver) validate(c *checker) {
	r.MinSeverity = cmp.Or(r.MinSeverity, Warning)
	oneOf(c, "type", &r.Type, Alertmanager, Webhook, Slack)
	oneOf(c, "min_severity", &r.MinSeverity, Warning, Critical)
	checkURL(c, &r.URL)
}

// Heartbeat is a URL to request for as long as the agent works.
type Heartbeat struct {
	URL      Secret   `yaml:"url"`
	Interval Duration `yaml:"interval"`
}

func (h *Heartbeat) defaults() { h.Interval = Duration(time.Minute) }

func (h *Heartbeat) validate(c *checker) {
	if h.URL.Reveal() != "" {
		checkURL(c, &h.URL)
	}
}

func checkURL(c *checker, secret *Secret) {
	*secret = NewSecret(strings.TrimSpace(secret.Reveal()))
	if u, err := url.Parse(secret.Reveal()); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		c.fail("url", "must be a URL that starts with http:// or https://")
	}
}
