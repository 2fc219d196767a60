package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
)

// tableRoute loads rows into the job's table, once a trial has shown that they fit.
type tableRoute struct {
	*reader
	client  *starrocks.Client
	session *trial.Session
	headers map[string]string
	guard   *guard // nil unless the policy compares rows
}

func (r Replayer) openTable(ctx context.Context, rd *reader, m Method, trials *trial.Runner, result *Result) (*tableRoute, error) {
	job := rd.job
	resolved, err := clauses.Resolve(job.Settings, rd.table, r.Config.Statements.Clauses(job.Database, job.Name))
	if err != nil {
		return nil, fmt.Errorf("job %s: %w", job.FullName(), err)
	}
	opts := trial.Options{Settings: job.Settings, Table: rd.table, Clauses: resolved, Strict: job.Settings.Strict || !m.AllowNulls}
	opts.Settings.Strict = opts.Strict
	t := &tableRoute{reader: rd, client: r.client()}
	if t.headers, err = loads.Prepare(&opts); err != nil {
		return nil, fmt.Errorf("job %s: %w", job.FullName(), err)
	}
	if staged, ok := r.Config.Staging.Find(config.QualifiedName{Database: job.Database, Name: job.Name}); ok {
		err = r.checkStagedPolicy(ctx, staged, m.Policy, result) // the rows go on from the staging table
	} else if err = m.check(job.Database+"."+job.Table, rd.table, result); err == nil && m.compares() {
		t.guard, err = newGuard(r.client(), job, m.Policy, &opts)
	}
	if err != nil {
		return nil, err
	}
	if t.session, err = trials.Open(ctx, opts); err != nil {
		return nil, fmt.Errorf("job %s: %w", job.FullName(), err)
	}
	return t, nil
}

func (t *tableRoute) text(r row) []byte { return loads.Text(t.job.Settings, r.text, r.delete) }

func (t *tableRoute) decide(ctx context.Context, items []*item) error {
	for _, it := range items {
		if err := t.read(ctx, it); err != nil {
			return err
		}
	}
	if err := t.try(ctx, with(items, Loads)); err != nil || t.guard == nil {
		return err
	}
	return t.guard.apply(ctx, with(items, Loads))
}

// try ends the items with a row that would be rejected, and takes out the rows that WHERE drops.
func (t *tableRoute) try(ctx context.Context, items []*item) error {
	var rows []trial.Row
	for _, it := range items {
		for _, r := range it.rows {
			rows = append(rows, trial.Row{Text: t.text(r)})
		}
	}
	results, err := t.session.Try(ctx, rows)
	if err != nil {
		return err
	}
	for _, it := range items {
		var kept []row
		for i, r := range it.rows {
			switch result := results[i]; result.Verdict {
			case trial.Loaded:
				r.values = result.Values
				kept = append(kept, r)
			case trial.Rejected, trial.Unknown:
				it.end(Fails, cmp.Or(result.Code, deadletter.Unknown), result.Column, result.Message)
			}
		}
		if results, it.rows = results[len(it.rows):], kept; len(kept) == 0 && it.fate == Loads {
			it.end(Filtered, "", "", "The job's WHERE drops it")
		}
	}
	return nil
}

func deletes(it *item) bool {
	return slices.ContainsFunc(it.rows, func(r row) bool { return r.delete })
}

// batches puts deletes apart where a merge condition is wanted, since they fail a load that has one. The guard has left
// one row for each key, so their order does not matter.
func (t *tableRoute) batches(items []*item) [][]*item {
	if t.guard == nil || t.guard.mergeCondition == "" {
		return [][]*item{items}
	}
	return [][]*item{
		slices.DeleteFunc(slices.Clone(items), deletes),
		slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !deletes(it) }),
	}
}

func (t *tableRoute) send(ctx context.Context, label string, items []*item) loads.Answer {
	load := starrocks.Load{Database: t.job.Database, Table: t.job.Table, Label: label, Headers: maps.Clone(t.headers)}
	if t.guard != nil && t.guard.mergeCondition != "" && !slices.ContainsFunc(items, deletes) {
		load.Headers["merge_condition"] = t.guard.mergeCondition
	}
	var rows int64
	for _, it := range items {
		for _, r := range it.rows {
			load.Body, rows = append(append(load.Body, t.text(r)...), t.between...), rows+1
		}
	}
	return loads.Send(ctx, t.client, load, rows)
}

func (t *tableRoute) close(ctx context.Context) error { return t.session.Close(ctx) }
