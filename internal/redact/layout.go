package redact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// layout is how a job has read its rows at some time.
type layout struct {
	settings starrocks.Settings
	table    starrocks.Table
}

// readLayouts returns the layouts that the store has recorded for a job, and today's. A letter does not say which was
// its own, so a field is hidden if any of them calls for it.
func readLayouts(ctx context.Context, s *store.Store, database string, jobID int64) ([]layout, error) {
	type row struct {
		Job   store.JobDefinition `json:"job"`
		Table starrocks.Table     `json:"target"`
	}
	var layouts []layout
	query := starrocks.SQL("SELECT j.`body` AS `job`, t.`body` AS `target` FROM (SELECT DISTINCT settings_id, table_schema_id FROM ? WHERE job_id = ?) w"+
		" JOIN ? j ON j.`id` = w.settings_id LEFT JOIN ? t ON t.`id` = w.table_schema_id",
		s.Table("job_windows"), jobID, s.Table("definitions"), s.Table("definitions"))
	err := starrocks.Scan(ctx, s.Client(), query, func(r row) error {
		layouts = append(layouts, layout{r.Job.Settings, starrocks.Table{Columns: r.Table.Columns}})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the settings of job %d: %w", jobID, err)
	}
	live, found, err := liveLayout(ctx, s.Client(), database, jobID)
	if errors.Is(err, starrocks.ErrUnreachable) || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	// Any other failure may last, as when the table has been dropped, and must not hold up the other jobs' letters.
	if found && err == nil {
		layouts = append(layouts, live)
	}
	return layouts, nil
}

func liveLayout(ctx context.Context, client *starrocks.Client, database string, jobID int64) (l layout, found bool, err error) {
	jobs, err := client.Jobs(ctx, database)
	i := slices.IndexFunc(jobs, func(j starrocks.Job) bool { return j.ID == jobID })
	if i < 0 {
		return layout{}, false, err
	}
	job, err := clauses.Complete(ctx, client, jobs[i])
	if err != nil {
		return layout{}, false, err
	}
	l.settings = job.Settings
	l.table, err = client.DescribeTable(ctx, database, job.Table)
	return l, true, err
}

// plan is a job's rule, worked out for its layouts.
type plan struct {
	Rule
	names map[string]bool // in lower case: Columns, and the fields that they are computed from
	paths []Path          // Paths, and the jsonpaths of the named fields
	json  bool            // some layout reads JSON
	csv   []csvLayout
}

func newPlan(rule Rule, layouts []layout) *plan {
	p := &plan{Rule: rule, names: map[string]bool{}, paths: slices.Clone(rule.Paths)}
	for _, name := range rule.Columns {
		p.names[strings.ToLower(name)] = true
	}
	for _, l := range layouts {
		p.add(l)
	}
	return p
}

// add leaves out a layout that it cannot follow. With none left, payloads are hidden whole.
func (p *plan) add(l layout) {
	c, err := clauses.Parse(l.settings.Columns, "")
	if err != nil {
		return
	}
	fields := c.Explicit(l.table).Fields()
	for _, column := range l.table.Columns {
		if column.Generated != "" {
			item, _, err := clauses.Generated(l.table, column)
			if err != nil && p.hides(column.Name) {
				return
			}
			c.Columns = append(c.Columns, item)
		}
	}
	// A staging table's columns are not the target's, and its letters need not look like its messages.
	staging := func(name string) bool { return strings.HasPrefix(name, "srdlq_") }
	if len(fields) == 0 || slices.ContainsFunc(fields, staging) || slices.ContainsFunc(l.table.Columns, func(c starrocks.Column) bool { return staging(c.Name) }) {
		return
	}
	p.addSources(c.Columns)
	if l.settings.Format == "csv" {
		p.addCSV(l.settings, fields)
	} else if paths, ok := p.jsonPaths(l.settings, fields); ok {
		p.paths, p.json = append(p.paths, paths...), true
	}
}

func (p *plan) hides(name string) bool { return p.names[strings.ToLower(name)] }

// addSources also hides the fields that a hidden column is computed from.
func (p *plan) addSources(items []clauses.Item) {
	for before := -1; before != len(p.names); {
		before = len(p.names)
		for _, item := range items {
			if p.hides(item.Name) {
				for _, ref := range item.Refs() {
					p.names[strings.ToLower(ref)] = true
				}
			}
		}
	}
}

func (p *plan) addCSV(settings starrocks.Settings, fields []string) {
	l := csvLayout{enclose: settings.Enclose, escape: settings.Escape, trim: settings.TrimSpace, hidden: make([]bool, len(fields))}
	l.separator, _ = clauses.Delimiters(settings)
	for i, field := range fields {
		l.hidden[i] = p.hides(field) || slices.ContainsFunc(p.Paths, func(path Path) bool { return path.reaches([]string{field}) })
	}
	p.csv = append(p.csv, l)
}

func (p *plan) jsonPaths(settings starrocks.Settings, fields []string) (paths []Path, ok bool) {
	var texts []string
	var root Path
	if settings.JSONPaths != "" && json.Unmarshal([]byte(settings.JSONPaths), &texts) != nil ||
		settings.JSONRoot != "" && root.UnmarshalText([]byte(settings.JSONRoot)) != nil {
		return nil, false
	}
	wanted := slices.Clone(p.Paths)
	for i, text := range texts[:min(len(texts), len(fields))] {
		var path Path
		if !p.hides(fields[i]) {
			continue
		}
		if path.UnmarshalText([]byte(text)) != nil {
			return nil, false
		}
		wanted = append(wanted, path)
	}
	for _, path := range wanted {
		path.deep = path.deep || settings.Envelope != "" // a change event holds the row twice, as before and after
		paths = append(paths, path.around(root)...)
	}
	return paths, true
}
