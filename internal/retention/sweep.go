package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options say what a sweep may touch.
type Options struct {
	Policy Policy
	// Held reports whether the caller holds a job's lease.
	Held func(jobID int64) bool
	// Gone reports whether a job of the caller's no longer exists, as far as that is sure.
	Gone func(starrocks.JobRef) bool

	batchRows int // about how many go in one write; default 50,000
}

// Result is what a sweep did.
type Result struct {
	Removed map[string]int64 // rows, by table
	More    bool             // it left some for the next sweep
}

const (
	// maxWrites bounds each step of a sweep, since the store's loads push tasks out of the FE's list.
	maxWrites = 20
	// jobsAtOnce keeps lists of jobs, and of three logs for each, under StarRocks' limit of 10,000 items.
	jobsAtOnce = 2000
)

type sweep struct {
	Options
	Result
	store *store.Store
	now   time.Time
	due   cutoffs
}

// Sweep removes what is due. It writes nothing if nothing is. A step that fails spares the others, unless StarRocks is
// out of reach.
func Sweep(ctx context.Context, st *store.Store, opts Options) (Result, error) {
	s := &sweep{Options: opts, Result: Result{Removed: map[string]int64{}}, store: st, now: st.Client().Now()}
	s.batchRows, s.due = cmp.Or(s.batchRows, 50_000), opts.Policy.at(s.now)
	jobs, err := s.ownJobs(ctx)
	if err != nil {
		return s.Result, fmt.Errorf("list the store's jobs: %w", err)
	}
	var steps []func() error
	for some := range slices.Chunk(jobs, jobsAtOnce) {
		for _, step := range []func(context.Context, []job) error{s.removeLetters, s.foldWindows, s.removeTasks, s.removeEndedJobs} {
			steps = append(steps, func() error { return step(ctx, some) })
		}
	}
	for _, r := range s.sharedRemovals(tables()) {
		steps = append(steps, func() error { return s.remove(ctx, r) })
	}
	var errs []error
	for _, step := range steps {
		err := step()
		if errs = append(errs, err); errors.Is(err, starrocks.ErrUnreachable) || ctx.Err() != nil {
			break
		}
	}
	return s.Result, errors.Join(errs...)
}

// removal is the rows of a table that meet a condition.
type removal struct {
	table string
	by    string // a column that is never NULL in those rows, by which they are cut into batches
	where starrocks.Raw
}

// remove deletes in batches. DELETE takes no LIMIT, so a query finds where each batch ends.
func (s *sweep) remove(ctx context.Context, r removal) error {
	_, err := s.removeAll(ctx, r)
	return err
}

// removeAll also reports whether no such row is left.
func (s *sweep) removeAll(ctx context.Context, r removal) (done bool, err error) {
	type batch struct {
		Rows int    `json:"batch_rows"`
		Last string `json:"batch_end"`
	}
	table, by := s.store.Table(r.table), starrocks.Name(r.by)
	var previous batch
	for range maxWrites {
		found, err := starrocks.Select[batch](ctx, s.store.Client(),
			"SELECT count(*) AS batch_rows, max(b.?) AS batch_end FROM (SELECT ? FROM ? WHERE ? ORDER BY ? LIMIT ?) b",
			by, by, table, r.where, by, s.batchRows)
		if err != nil {
			return false, fmt.Errorf("look for expired rows of %s: %w", r.table, err)
		}
		if found[0].Rows == 0 {
			return true, nil
		}
		if found[0] == previous {
			break // the last DELETE is committed but not yet visible
		}
		previous = found[0]
		n, err := s.store.Client().Exec(ctx, "DELETE FROM ? WHERE ? AND ? <= ?", table, r.where, by, previous.Last)
		if err != nil {
			return false, fmt.Errorf("remove expired rows of %s: %w", r.table, err)
		}
		s.Removed[r.table] += n
	}
	s.More = true
	return false, nil
}

// column names a column of the table that a statement is on. DELETE allows that table no alias.
func column(table, name string) starrocks.Raw { return starrocks.Name(table, name) }

// lacks is the condition that another table has no row that matches. That table is called o.
func (s *sweep) lacks(other, match string, args ...any) starrocks.Raw {
	return starrocks.SQL("NOT EXISTS (SELECT 1 FROM ? o WHERE ?)", s.store.Table(other), starrocks.SQL(match, args...))
}
