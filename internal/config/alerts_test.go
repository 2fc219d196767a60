package config

import (
	"strings"
	"testing"
)

func TestEachMistakeInAlertsAndMetricsNamesItsFix(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"alerts: {rules: {x: {ratio: 5}}}":                       "such as 0.05 or 5%",
		"alerts: {rules: {x: {ratio: '0,05'}}}":                  "such as 0.05 or 5%",
		"alerts: {rules: {x: {threshold: 0}}}":                   "alerts.rules.x.threshold is 0, must be at least 1",
		"alerts: {rules: {x: {severity: page}}}":                 "one of warning, critical",
		"alerts: {rules: {x: off}}":                              "alerts.rules.x must hold keys",
		"alerts: {overrides: [{rules: {}}]}":                     "alerts.overrides[0].jobs is empty",
		"alerts: {labels: {severity: low}}":                      "srdlq sets itself",
		"alerts: {labels: {my-team: a}}":                         "no label name",
		"alerts: {receivers: {url: 'http://a'}}":                 "one of alertmanager, webhook, slack",
		"alerts: {receivers: {type: slack, url: hooks/hunter2}}": "alerts.receivers[0].url must be a URL",
		"alerts: {heartbeat: {url: 'hunter2:1'}}":                "alerts.heartbeat.url must be a URL",
		"metrics: {listen: 9764}":                                "must be host:port",
		"alerts: {receivers: [{name: a}, {name: a}]}":            "like another receiver's",
	} {
		if _, err := load(t, Sources{}, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestAlertsAndMetricsAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	c := mustLoad(t, Sources{}, "alerts: {rules: {a: {ratio: 2.5 %, severity: Critical}, b: {ratio: .025}}, receivers: {type: Slack, url_file: hook}}\nmetrics: {listen: OFF}",
		"hook", " https://example.com/x \n")
	rules, receiver := c.Alerts.Rules, c.Alerts.Receivers[0]
	if *rules["a"].Ratio != *rules["b"].Ratio || rules["a"].Severity != Critical || receiver.Name != "slack" ||
		receiver.URL.Reveal() != "https://example.com/x" || c.Metrics.Listen != "" {
		t.Errorf("got %+v, %+v", c.Alerts, c.Metrics)
	}
}
