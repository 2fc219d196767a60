// Package resume resumes the jobs that an outage or max_error_number has paused, and no others. Start with [Jobs].
package resume

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options say which jobs to look at.
type Options struct {
	Watched starrocks.JobFilter
	Jobs    []starrocks.JobPattern // of those; none is all
	Execute bool
	Actor   string // default [runs.LocalActor]
}

// Paused is a paused job, and what was done about it.
type Paused struct {
	ID       int64        `json:"job_id"`
	Database string       `json:"db_name"`
	Name     string       `json:"job_name"`
	Health   store.Health `json:"health"`
	Since    time.Time    `json:"since"`
	// LeftAlone says why the job is not to be resumed. It is empty for one that is.
	LeftAlone string `json:"left_alone,omitempty"`
	Resumed   bool   `json:"resumed"`
}

// Jobs returns the paused jobs, and with Execute resumes those that may be. One that fails spares the others.
func Jobs(ctx context.Context, s *store.Store, o Options) ([]Paused, error) {
	databases, err := collector.Survey(ctx, s.Client(), o.Watched)
	var found []Paused
	for _, d := range databases {
		err = errors.Join(err, d.Err)
		for _, job := range d.Jobs {
			if job.State == starrocks.Paused && (starrocks.JobFilter{Include: o.Jobs}).Match(job.Database, job.Name) {
				p, failure := Job(ctx, s, job, o.Execute, o.Actor)
				found, err = append(found, p), errors.Join(err, failure)
			}
		}
	}
	return found, err
}

// Job is [Jobs] for one job that was seen paused.
func Job(ctx context.Context, s *store.Store, job starrocks.Job, execute bool, actor string) (Paused, error) {
	p, err := assess(ctx, s, job)
	if err != nil || p.LeftAlone != "" || !execute {
		return p, err
	}
	run, err := runs.Start(ctx, s, runs.Run{Kind: runs.Resume, Actor: actor, JobID: job.ID, Database: job.Database, JobName: job.Name, Note: string(p.Health)})
	if err != nil {
		return p, err
	}
	// Read last, since a person may have resumed it and paused it again.
	jobs, err := s.Client().Jobs(ctx, job.Database)
	if err == nil && !slices.ContainsFunc(jobs, func(j starrocks.Job) bool {
		return j.ID == job.ID && j.State == starrocks.Paused && j.PausedAt.Equal(job.PausedAt) && j.Reason == job.Reason
	}) {
		p.LeftAlone = "its state has just changed"
	} else if err == nil {
		if _, err = s.Client().Exec(ctx, "RESUME ROUTINE LOAD FOR ?", starrocks.Name(job.Database, job.Name)); err == nil {
			p.Resumed, run.Succeeded = true, 1
		}
	}
	if err := run.Finish(ctx, s, err); err != nil {
		return p, fmt.Errorf("resume job %s: %w", job.FullName(), err)
	}
	return p, nil
}

var outage = regexp.MustCompile(`(?i)^ErrorReason\{errCode = (3|4|103)\b|\b(kafka|brokers?|backends?|replicas?)\b`)

// IsOutage reports whether a pause's reason names a failure of Kafka or a node. [store.PausedByOutage] does not prove
// that: it stands for any reason that has no health of its own, also once a failover has lost the reason.
func IsOutage(reason string) bool { return outage.MatchString(reason) }

func assess(ctx context.Context, s *store.Store, job starrocks.Job) (Paused, error) {
	p := Paused{ID: job.ID, Database: job.Database, Name: job.Name, LeftAlone: "the store cannot be read"}
	stored, err := s.Jobs(ctx, []int64{job.ID})
	if err != nil {
		return p, err
	}
	open, err := runs.Unsticking(ctx, s)
	if err != nil {
		return p, err
	}
	now := collector.Assess(append(stored, store.Job{})[0], job, s.Client().Now())
	switch p.Health, p.Since = now.Health, now.Since; {
	case slices.ContainsFunc(open, func(r runs.Run) bool { return r.JobID == job.ID }):
		p.LeftAlone = "`srdlq unstick` has not finished with it"
	case p.Health == store.PausedByErrorNumber, p.Health == store.PausedByOutage && IsOutage(job.Reason):
		p.LeftAlone = ""
	case p.Health == store.PausedByPerson:
		p.LeftAlone = "a person paused it"
	case p.Health == store.PausedByBadMessage:
		p.LeftAlone = "it would meet the same message again: see `srdlq unstick`"
	case p.Health == store.PausedByFilterRatio, p.Health == store.PausedByOffset:
		p.LeftAlone = "it would pause again: see `srdlq status`"
	default:
		p.LeftAlone = "the reason is unknown"
	}
	return p, nil
}
