package collector

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/srdlq/srdlq/starrocks"
)

// DatabaseJobs is the jobs of one database, or why they could not be listed.
type DatabaseJobs struct {
	Database string
	Jobs     []starrocks.Job
	Err      error
	// The jobs were read between these two times, by the cluster's clock.
	AskedAt, AnsweredAt time.Time
}

// surveyWidth is the number of databases asked at a time.
const surveyWidth = 4

// Survey lists the jobs that a filter selects, with one query for each database. One that fails spares the others.
func Survey(ctx context.Context, client *starrocks.Client, filter starrocks.JobFilter) ([]DatabaseJobs, error) {
	databases, err := matchingDatabases(ctx, client, filter)
	if err != nil {
		return nil, err
	}
	return survey(ctx, client, filter, databases), nil
}

func matchingDatabases(ctx context.Context, client *starrocks.Client, filter starrocks.JobFilter) ([]string, error) {
	databases, err := client.Databases(ctx)
	return slices.DeleteFunc(databases, func(name string) bool { return !filter.MatchDatabase(name) }), err
}

func survey(ctx context.Context, client *starrocks.Client, filter starrocks.JobFilter, databases []string) []DatabaseJobs {
	results := make([]DatabaseJobs, len(databases))
	// When several databases in a row do not answer, it is the FE, and waiting for each of the rest would take minutes.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var silent atomic.Int32
	var group errgroup.Group
	group.SetLimit(surveyWidth)
	for i, database := range databases {
		group.Go(func() error {
			askedAt := client.Now()
			jobs, err := client.Jobs(ctx, database)
			switch {
			case err == nil:
				silent.Store(0)
			case ctx.Err() != nil:
				err = context.Cause(ctx)
			case errors.Is(err, starrocks.ErrNotFound):
				err = nil // dropped since it was listed
			case errors.Is(err, starrocks.ErrUnreachable) && silent.Add(1) >= surveyWidth:
				giveUp(err)
			}
			jobs = slices.DeleteFunc(jobs, func(j starrocks.Job) bool { return !filter.Match(database, j.Name) })
			results[i] = DatabaseJobs{Database: database, Jobs: jobs, Err: err, AskedAt: askedAt, AnsweredAt: client.Now()}
			return nil
		})
	}
	_ = group.Wait() // each error is in its result
	return results
}

// HiddenJobs returns the live jobs that a filter selects and a survey left out, because the user has no grant on their
// tables. StarRocks 3.1 gives no way to know of them.
func HiddenJobs(ctx context.Context, client *starrocks.Client, filter starrocks.JobFilter, surveyed []DatabaseJobs) ([]starrocks.JobRef, error) {
	all, err := client.LiveJobs(ctx)
	if err != nil {
		return nil, err
	}
	visible, failed, newest := map[int64]bool{}, map[string]bool{}, int64(0)
	for _, db := range surveyed {
		failed[db.Database] = db.Err != nil
		for _, job := range db.Jobs {
			visible[job.ID], newest = true, max(newest, job.ID)
		}
	}
	hidden := slices.DeleteFunc(all, func(j starrocks.JobRef) bool {
		return visible[j.ID] || failed[j.Database] || !filter.Match(j.Database, j.Name)
	})
	// A job newer than all those surveyed may just have been created since.
	again := map[string]bool{}
	for _, j := range hidden {
		if j.ID <= newest || again[j.Database] {
			continue
		}
		again[j.Database] = true
		jobs, _ := client.Jobs(ctx, j.Database) // a database that refuses to be listed hides its jobs
		for _, job := range jobs {
			visible[job.ID] = true
		}
	}
	return slices.DeleteFunc(hidden, func(j starrocks.JobRef) bool { return visible[j.ID] }), nil
}
