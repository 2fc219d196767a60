package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

const opField = "__op"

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
	if len(resolved.Fields()) == 0 {
		opts.Clauses.Columns = nil
		for _, name := range rd.fields {
			opts.Clauses.Columns = append(opts.Clauses.Columns, clauses.Item{Name: name})
		}
		opts.Clauses.Columns = append(opts.Clauses.Columns, resolved.Columns...)
	}
	if job.Settings.Envelope != "" {
		if err := readOpField(&opts); err != nil {
			return nil, fmt.Errorf("job %s: %w", job.FullName(), err)
		}
	}
	t := &tableRoute{reader: rd, client: r.client()}
	if t.headers, err = clauses.TargetHeaders(opts.Settings, opts.Clauses); err != nil {
		return nil, fmt.Errorf("job %s: %w", job.FullName(), err)
	}
	t.headers["max_filter_ratio"] = "0"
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

// readOpField has a load take deletes from a key of the row, since rows that were cut out have lost their envelope.
func readOpField(o *trial.Options) error {
	if slices.ContainsFunc(o.Clauses.Columns, func(it clauses.Item) bool { return it.Name == opField }) {
		return errors.New("it has both an envelope and __op in COLUMNS, so a delete cannot be told from an upsert")
	}
	if o.Settings.JSONPaths != "" {
		var paths []string
		if json.Unmarshal([]byte(o.Settings.JSONPaths), &paths) != nil || len(paths) != len(o.Clauses.Fields()) {
			return errors.New("it has an envelope, and not one of its jsonpaths for each field, so deletes cannot be passed on")
		}
		text, _ := json.Marshal(append(paths, "$."+opField)) // strings always encode
		o.Settings.JSONPaths = string(text)
	}
	o.Clauses.Columns = append(slices.Clone(o.Clauses.Columns), clauses.Item{Name: opField})
	return nil
}

// text returns a row as it is loaded.
func (t *tableRoute) text(r row) []byte {
	if t.job.Settings.Envelope == "" {
		return r.text
	}
	op, rest := `{"`+opField+`":0`, bytes.TrimSpace(r.text[1:])
	if r.delete {
		op = `{"` + opField + `":1`
	}
	if rest[0] != '}' {
		op += ","
	}
	return append([]byte(op), rest...)
}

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

var (
	// quotedText is where StarRocks' reason for failing a load may hold row data, which must not reach a run's error.
	quotedText = regexp.MustCompile(`(?s)['"].*['"]`)
	// unseenFault is what a row can do to a load and not to a trial.
	unseenFault = regexp.MustCompile(`(?i)primary key size exceed|automatic.* partition|create partition`)
)

func (t *tableRoute) send(ctx context.Context, label string, items []*item) answer {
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
	got, err := t.client.StreamLoad(ctx, load)
	_, fatal := errorlog.Reason(got.Message)
	switch {
	case err != nil:
		return answer{ended: errors.Is(err, starrocks.ErrDenied), err: err}
	case got.Committed() && got.LoadedRows != rows:
		return answer{arrived: true, err: fmt.Errorf("load %s committed %d of its %d rows, and WHERE dropped %d, though all had passed a trial: "+
			"its letters are marked replayed, so compare them with the table", label, got.LoadedRows, rows, got.UnselectedRows)}
	case got.Committed():
		return answer{arrived: true}
	case got.FilteredRows > 0 || fatal || starrocks.LoadedNothing(got.Message) || unseenFault.MatchString(got.Message):
		return answer{ended: true, rowFault: got.Message}
	}
	message := strings.TrimSpace(quotedText.ReplaceAllString(got.Message, "..."))
	return answer{ended: true, err: fmt.Errorf("load into %s.%s: %s", t.job.Database, t.job.Table, message)}
}

func (t *tableRoute) close(ctx context.Context) error { return t.session.Close(ctx) }
