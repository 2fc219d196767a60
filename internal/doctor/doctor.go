// Package doctor finds what would keep srdlq from working, and what puts a job's data at risk. It changes nothing.
// Start with [Examine].
//
// A new check is a file with a function that returns a [check], a line in [checks], and a row in docs/doctor.md;
// store.go is a short one.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/grants"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// checks run in this order, once the cluster has answered.
func checks() []check {
	return []check{
		connection(),
		storeCheck(),
		agentCheck(),
		grantsCheck(),
		streamLoad(),
		backends(),
		taskList(),
		logsBySQL(),
		taskHistory(),
		transactions(),
		nativeRecords(),
		receivers(),
		recoveryCheck(),
		jobsCheck(),
		republishCheck(),
		stagingCheck(),
		eachJob("strict_mode", strictMode),
		eachJob("max_error_number", maxErrorNumber),
		eachJob("max_filter_ratio", maxFilterRatio),
		eachJob("parse_errors", parseErrors),
		eachJob("log_rejected_record_num", rejectedRecordSetting),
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

	hidden   []starrocks.JobRef // those that a missing grant hides
	unlisted []error            // why there may be more

	storeErr  error // nil if the store's tables can be read
	nativeErr error // nil if _statistics_.rejected_records can be
	tasks     []starrocks.Task
	tasksErr  error
	held      *grants.Held // nil if heldErr is not
	heldErr   error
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

// Examine runs every check. The findings about the cluster come first, and then each job's.
func Examine(ctx context.Context, opts Options) []Finding {
	s := &scope{config: opts.Config, store: opts.Store, client: opts.Store.Client()}
	if err := s.survey(ctx, opts.Jobs); err != nil {
		return []Finding{{Check: "connection", Level: Failed, Text: err.Error() + ". No other check could run."}}
	}
	var all []Finding
	for _, c := range checks() {
		for _, f := range c.run(ctx, s) {
			f.Check = c.name
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Job, b.Job)) })
	return all
}

// survey reads what several checks need.
func (s *scope) survey(ctx context.Context, only []starrocks.JobPattern) error {
	// 3.1 needs a live BE to tell the time. Without one the other checks still run, and the first says so.
	if err := s.client.SyncClock(ctx); errors.Is(err, starrocks.ErrUnreachable) {
		return err
	}
	watched, asked := s.config.Jobs.Filter(), starrocks.JobFilter{Include: only}
	surveyed, err := collector.Survey(ctx, s.client, watched)
	if err != nil {
		return err
	}
	var databases []string
	for _, db := range surveyed {
		if db.Err != nil && asked.MatchDatabase(db.Database) {
			s.unlisted = append(s.unlisted, db.Err)
		}
		for _, job := range db.Jobs {
			if !job.State.Ended() && asked.Match(job.Database, job.Name) {
				job, _ = clauses.Complete(ctx, s.client, job) // clauses that stay unreadable count as a risk of any ALTER
				s.jobs, databases = append(s.jobs, job), append(databases, job.Database)
			}
		}
	}
	if s.hidden, err = collector.HiddenJobs(ctx, s.client, watched, surveyed); err != nil {
		s.unlisted = append(s.unlisted, err)
	}
	s.hidden = slices.DeleteFunc(s.hidden, func(j starrocks.JobRef) bool { return !asked.Match(j.Database, j.Name) })
	s.tasks, s.tasksErr = s.client.Tasks(ctx, slices.Compact(databases))
	s.held, s.heldErr = grants.Read(ctx, s.client)
	s.storeErr, s.nativeErr = s.store.Check(ctx), s.probe(ctx, "SELECT 1 FROM _statistics_.rejected_records LIMIT 1")
	return nil
}

// probe runs a query for its error alone.
func (s *scope) probe(ctx context.Context, query starrocks.Raw) error {
	return starrocks.Scan(ctx, s.client, query, func(struct{}) error { return nil })
}

// grant returns the statement that gives the user something, such as "OPERATE ON SYSTEM".
func (s *scope) grant(what starrocks.Raw) string {
	if s.held == nil {
		return string(starrocks.SQL("GRANT ? TO USER ?;", what, s.client.User()))
	}
	return s.held.Grant(what)
}
