package staging

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// The separators that keep a line, and a JSON message, in one piece. They have no backslash for an ALTER to lose.
const (
	noSeparator = "0x011f02"
	noDelimiter = "0x1e"
)

// tolerated is high so that the few rows that a staging job rejects become letters, and do not pause it.
const tolerated = 1_000_000

// shape works out the staging table, its job and the config's entry from the job that loads the target directly.
func (p *Plan) shape(direct routineLoad, table starrocks.Table, line bool) error {
	s, c, e := direct.settings, direct.clauses, &p.Entry
	if err := refuseNames(c); err != nil {
		return err
	}
	e.Target, e.Where, e.Partitions, e.Line = direct.table, c.Where, s.Partitions, nil
	e.OrderBy, e.TimeZone, e.Columns = cmp.Or(e.OrderBy, s.MergeCondition), cmp.Or(s.TimeZone, e.TimeZone), columnsText(c.Columns, line)

	p.job = direct
	p.job.name, p.job.table, p.job.clauses = e.Job, e.Job.Name, clauses.Clauses{}
	staged := &p.job.settings
	staged.Partitions, staged.MergeCondition, staged.TimeZone = nil, "", ""
	staged.Strict, staged.MaxFilterRatio, staged.MaxErrorNumber = true, 1, max(s.MaxErrorNumber, tolerated)
	shape := p.shapeColumns
	if line {
		shape = p.shapeLine
	}
	if err := shape(s, c, table); err != nil {
		return err
	}
	for _, column := range p.layout {
		p.job.clauses.Columns = append(p.job.clauses.Columns, clauses.Item{Name: column.Name})
	}
	p.job.clauses.Columns = append(p.job.clauses.Columns, clauses.Item{Name: "srdlq_staged_at", Expr: "utc_timestamp()"})
	return nil
}

func (p *Plan) shapeColumns(s starrocks.Settings, c clauses.Clauses, table starrocks.Table) error {
	names := c.Explicit(table).Fields()
	for _, name := range names {
		column := starrocks.Column{Name: name, Type: textType}
		target, _ := find(table.Columns, func(c starrocks.Column) bool { return strings.EqualFold(c.Name, name) })
		if s.Format == "json" && (target.Type == "json" || parseType(parseType(target.Type).element).isText()) {
			column.Type = "json" // text would lose the difference between 1 and "1"
		}
		p.layout = append(p.layout, column)
	}
	if s.Format != "json" {
		return nil
	}
	// With jsonpaths, a key __op cannot make the staging table delete.
	paths, err := pathsOf(names, s.JSONPaths)
	if obeysOp(table, s.JSONPaths) {
		p.layout, paths = append(p.layout, starrocks.Column{Name: opName, Type: textType}), append(paths, "$."+opKey)
	}
	list, _ := json.Marshal(paths) // strings always encode
	p.job.settings.JSONPaths = string(list)
	return err
}

func (p *Plan) shapeLine(s starrocks.Settings, c clauses.Clauses, table starrocks.Table) error {
	switch {
	case s.StripOuterArray:
		return errors.New("with strip_outer_array a message holds many rows, and a staged line is one: use the shape columns")
	case s.Enclose != 0 || s.Escape != 0:
		return errors.New("SQL cannot split a line that uses enclose or escape: use the shape columns")
	}
	p.layout = layout{{Name: lineName, Type: textType}}
	staged := &p.job.settings
	staged.Format, staged.ColumnSeparator, staged.JSONPaths, staged.JSONRoot, staged.TrimSpace = "csv", noSeparator, "", "", false
	if s.Format == "json" {
		staged.RowDelimiter = noDelimiter
		p.Entry.Line = &config.StagedLine{Format: "json", JSONPaths: s.JSONPaths, JSONRoot: s.JSONRoot}
	} else {
		p.Entry.Line = &config.StagedLine{Format: "csv", Separator: s.ColumnSeparator, TrimSpace: s.TrimSpace}
	}
	if len(c.Fields()) == 0 && (s.Format == "csv" || s.JSONPaths != "") { // fields that go by position must not shift with the table
		p.Entry.Columns = columnsText(c.Explicit(table).Columns, true)
	}
	return nil
}
