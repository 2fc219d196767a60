// Package doctor finds what would keep srdlq from working, and what puts a job's data at risk. It changes nothing.
// Start with [Examine].
//
// A new check is a file with a function that returns a [check], a line in [checks], and a row in docs/doctor.md;
// store.go is a short one.
package doctor

import (
	"context"
	"fmt"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// checks run in this order, once the cluster has answered.
func checks() []check {
	return []check{
		storeCheck(),
	}
}

// check looks at one thing. It changes nothing, and what it cannot find out is a finding too.
type check struct {
	name string
	run  func(ctx context.Context, s *scope) []Finding
}

// scope is what a check looks at.
type scope struct {
	config *config.Config
	store  *store.Store
	client *starrocks.Client
	jobs   []starrocks.Job // those asked about that have not ended

	storeErr error // nil if the store's tables can be read
}

// Level is how much a finding matters.
type Level string

// The levels. Only Risk and Failed make `srdlq doctor` exit with 3.
const (
	OK          Level = "ok"
	Unavailable Level = "unavailable" // a feature that srdlq can do without
	Risk        Level = "risk"        // data can be lost, or a job held up
	Failed      Level = "failed"      // srdlq cannot do its work
)

// Finding is the result of a check. It holds no row data and no secret.
type Finding struct {
	Check    string   `json:"check"` // set by Examine
	Level    Level    `json:"level"`
	Database string   `json:"db_name,omitempty"`
	Job      string   `json:"job_name,omitempty"`
	Text     string   `json:"text"`
	Fix      []string `json:"fix,omitempty"`     // SQL, commands or settings, one to a line
	Warning  string   `json:"warning,omitempty"` // what to know before applying Fix
}

func found(level Level, text string, fix ...string) Finding {
	return Finding{Level: level, Text: text, Fix: fix}
}

// about makes a finding one job's.
func (f Finding) about(job starrocks.Job) Finding {
	f.Database, f.Job = job.Database, job.Name
	return f
}

// Options say what to examine.
type Options struct {
	Config *config.Config
	Store  *store.Store
	Jobs   []starrocks.JobPattern // default: all that the config selects
}

// Examine runs every check.
func Examine(ctx context.Context, opts Options) []Finding {
	s := &scope{config: opts.Config, store: opts.Store, client: opts.Store.Client()}
	surveyed, err := collector.Survey(ctx, s.client, opts.Config.Jobs.Filter())
	if err != nil {
		return []Finding{{Check: "connection", Level: Failed, Text: fmt.Sprint(err)}}
	}
	for _, db := range surveyed {
		s.jobs = append(s.jobs, db.Jobs...)
	}
	s.storeErr = s.store.Check(ctx)
	var all []Finding
	for _, c := range checks() {
		for _, f := range c.run(ctx, s) {
			f.Check = c.name
			all = append(all, f)
		}
	}
	return all
}
