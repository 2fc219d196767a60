package config

import (
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// Repair is what the agent does by itself about a job that has stopped moving.
type Repair struct {
	Unstick Automatic `yaml:"unstick"` // PerHour counts the messages skipped
	Resume  Automatic `yaml:"resume"`
	// After is how long a job stands still before the agent acts, and how long it waits after an attempt.
	After Duration `yaml:"after"`
}

// Automatic names the jobs that get one kind of repair, and caps it for each.
type Automatic struct {
	Jobs    []starrocks.JobPattern `yaml:"jobs"`
	PerHour int64                  `yaml:"per_hour"`
}

func (r *Repair) defaults()           { r.After = Duration(time.Minute) }
func (r *Repair) validate(c *checker) { atLeast(c, "after", r.After, 0) }

func (a *Automatic) defaults()           { a.PerHour = 5 }
func (a *Automatic) validate(c *checker) { atLeast(c, "per_hour", a.PerHour, 1) }

// Covers reports whether a job has opted in.
func (a Automatic) Covers(database, job string) bool {
	return len(a.Jobs) > 0 && starrocks.JobFilter{Include: a.Jobs}.Match(database, job)
}
