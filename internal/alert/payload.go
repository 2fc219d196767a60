package alert

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/display"
)

// message is what one request tells a receiver.
type message struct {
	items    []item        // worst first; each fires, or has resolved since the receiver heard that it fires
	reminder bool          // some have been firing for alerts.repeat since the receiver heard of them
	grace    time.Duration // for which Alertmanager is to keep those that fire
}

type item struct {
	Alert
	news bool
}

func (m message) hasNews() bool {
	return slices.ContainsFunc(m.items, func(it item) bool { return it.news })
}

// alertName is the label alertname of a rule's alerts, and their name in the Prometheus rules.
func alertName(rule string) string {
	words := []string{"Srdlq"}
	for word := range strings.FieldsFuncSeq(rule, func(r rune) bool { return r == '_' }) {
		words = append(words, strings.ToUpper(word[:1])+word[1:])
	}
	return strings.Join(words, "")
}

// labels are an alert's identity, so they hold no figure.
func (s *sender) labels(a Alert) map[string]string {
	labels := map[string]string{
		"alertname": alertName(a.Rule), "severity": string(a.Severity), "db_name": a.Database, "load_job": a.Job, "group": a.Group, "cause": a.Cause,
	}
	maps.Copy(labels, s.config.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

func annotations(a Alert) map[string]string {
	notes := map[string]string{"summary": a.Summary, "description": strings.Join(a.Lines(), "\n")}
	if a.Reason != "" {
		notes["reason"] = a.Reason
	}
	for _, step := range a.Next {
		if len(step.Commands) > 0 {
			notes["command"] = display.Safe(step.Commands[0])
			break
		}
	}
	return notes
}

// Lines returns the whole alert as text.
func (a Alert) Lines() []string {
	lines := []string{a.Summary}
	if a.Reason != "" {
		lines = append(lines, "Top reason: "+a.Reason)
	}
	for _, step := range a.Next {
		lines = append(lines, display.Safe(step.Text))
		for _, command := range step.Commands {
			lines = append(lines, "    "+display.Safe(command))
		}
	}
	return lines
}

// postedAlert is an item of POST /api/v2/alerts.
type postedAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// forAlertmanager goes by the agent's clock, since Alertmanager compares endsAt with its own, and the cluster's may be off.
func (s *sender) forAlertmanager(m message, now time.Time) []postedAlert {
	now = now.UTC()
	posted := make([]postedAlert, len(m.items))
	for i, it := range m.items {
		posted[i] = postedAlert{Labels: s.labels(it.Alert), Annotations: annotations(it.Alert), StartsAt: it.FiredAt, EndsAt: now}
		if it.FiredAt.IsZero() || it.FiredAt.After(now) {
			posted[i].StartsAt = now
		}
		if it.State == Firing {
			posted[i].EndsAt = now.Add(m.grace)
		}
	}
	return posted
}

// webhookPayload is version 4 of what Alertmanager posts to a webhook.
type webhookPayload struct {
	Version           string            `json:"version"`
	GroupKey          string            `json:"groupKey"`
	TruncatedAlerts   int               `json:"truncatedAlerts"`
	Status            State             `json:"status"`
	Receiver          string            `json:"receiver"`
	GroupLabels       map[string]string `json:"groupLabels"`
	CommonLabels      map[string]string `json:"commonLabels"`
	CommonAnnotations map[string]string `json:"commonAnnotations"`
	ExternalURL       string            `json:"externalURL"`
	Alerts            []webhookAlert    `json:"alerts"`
}

type webhookAlert struct {
	Status State `json:"status"`
	postedAlert
	GeneratorURL string `json:"generatorURL"`
	Fingerprint  string `json:"fingerprint"`
}

func (s *sender) forWebhook(m message) webhookPayload {
	first := m.items[0]
	p := webhookPayload{
		Version: "4", Status: Resolved, Receiver: s.receiver.Name, GroupLabels: map[string]string{"severity": string(first.Severity)},
		CommonLabels: s.labels(first.Alert), CommonAnnotations: annotations(first.Alert),
	}
	maps.Copy(p.GroupLabels, s.config.Labels)
	var pairs []string
	for _, name := range sortedKeys(p.GroupLabels) {
		pairs = append(pairs, fmt.Sprintf("%s=%q", name, p.GroupLabels[name]))
	}
	p.GroupKey = "{}:{" + strings.Join(pairs, ", ") + "}"
	for _, it := range m.items {
		a := webhookAlert{Status: it.State, Fingerprint: fmt.Sprintf("%.16s", it.ID)}
		a.postedAlert = postedAlert{Labels: s.labels(it.Alert), Annotations: annotations(it.Alert), StartsAt: it.FiredAt, EndsAt: it.ResolvedAt}
		maps.DeleteFunc(p.CommonLabels, func(name, value string) bool { return a.Labels[name] != value })
		maps.DeleteFunc(p.CommonAnnotations, func(name, value string) bool { return a.Annotations[name] != value })
		if p.Alerts = append(p.Alerts, a); it.State == Firing {
			p.Status = Firing
		}
	}
	return p
}
