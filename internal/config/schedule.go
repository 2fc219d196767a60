package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is "@every 10s", a bare length of time, or a cron expression with or without seconds. It is a [cron.Schedule].
type Schedule struct {
	text  string
	every time.Duration // cron.Every would round it to whole seconds
	cron  cron.Schedule
}

const shortestInterval = 10 * time.Millisecond

// Every returns the schedule of a fixed interval.
func Every(d time.Duration) Schedule { return Schedule{text: "@every " + d.String(), every: d} }

func (s *Schedule) defaults() { *s = Every(10 * time.Second) }

// UnmarshalText reads a schedule.
func (s *Schedule) UnmarshalText(raw []byte) error {
	text := strings.Join(strings.Fields(string(raw)), " ")
	if strings.HasPrefix(text, "@") {
		text = strings.ToLower(text)
	}
	interval, isEvery := strings.CutPrefix(text, "@every")
	d, err := ParseDuration(interval)
	switch {
	case err == nil && d < shortestInterval:
		return fmt.Errorf("%q is too often: the shortest interval is %v", text, shortestInterval)
	case err == nil:
		*s = Every(d)
		return nil
	case isEvery:
		return err
	case strings.Contains(text, "TZ=") && !strings.Contains(text, " "): // the library would panic
		return fmt.Errorf("%q has a time zone but no cron expression", text)
	}
	const fields = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor
	parsed, err := cron.NewParser(fields).Parse(text)
	if err != nil {
		return fmt.Errorf("%q is neither an interval such as \"@every 10s\" nor a cron expression (%w)", text, err)
	}
	if parsed.Next(time.Now()).IsZero() {
		return fmt.Errorf("%q names a date that never comes", text)
	}
	*s = Schedule{text: text, cron: parsed}
	return nil
}

// Next returns the first time after t that is due.
func (s Schedule) Next(t time.Time) time.Time {
	if s.cron != nil {
		return s.cron.Next(t)
	}
	return t.Add(s.every)
}

func (s Schedule) String() string { return s.text }
