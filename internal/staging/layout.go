package staging

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

type raw = starrocks.Raw

// The columns of a staging table that are srdlq's own.
const (
	ownPrefix = "srdlq_"
	lineName  = ownPrefix + "line" // the whole line
	opName    = ownPrefix + "op"   // the key __op of a message, which StarRocks obeys in a Primary Key table
	opKey     = "__op"

	textWidth = 1 << 20
	textType  = "varchar(1048576)"
)

// layout is the columns of a staging table that hold what was staged.
type layout []starrocks.Column

func layoutOf(name config.QualifiedName, table starrocks.Table) (layout, error) {
	if !slices.ContainsFunc(table.Columns, func(c starrocks.Column) bool { return c.Name == "srdlq_verdict" }) {
		return nil, fmt.Errorf("table %s is not a staging table: `srdlq staging plan` creates one", name)
	}
	return slices.DeleteFunc(slices.Clone(table.Columns), func(c starrocks.Column) bool {
		return strings.HasPrefix(c.Name, ownPrefix) && c.Name != lineName && c.Name != opName
	}), nil
}

func (l layout) isLine() bool { return len(l) == 1 && l[0].Name == lineName }

func (l layout) names() []raw {
	names := make([]raw, len(l))
	for i, c := range l {
		names[i] = starrocks.Name(c.Name)
	}
	return names
}

// keyOf returns the name that a column has in a payload.
func keyOf(c starrocks.Column) string {
	if c.Name == opName {
		return opKey
	}
	return c.Name
}

// field is one value of a staged row.
type field struct {
	name string
	text raw
	json raw // set if the value is JSON, which tells 1 from "1"
}

// textOf reads a JSON value as a load reads it into a VARCHAR. A bare cast would turn null into text on 3.1.
func textOf(value raw) raw {
	return starrocks.SQL("CASE json_string(?) WHEN 'null' THEN NULL WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE CAST(? AS VARCHAR) END", value, value)
}

// readFields finds the fields of a row, and checks that it has the shape to hold them.
func (p *program) readFields(c clauses.Clauses) error {
	line := p.job.Line
	switch {
	case p.layout.isLine() && line == nil:
		return errors.New("its staging table holds whole lines: set line.format")
	case !p.layout.isLine() && line != nil:
		return errors.New("its staging table has a column for each field: remove line")
	case line == nil:
		p.readColumns()
		return nil
	case line.Format == "csv":
		p.readCSV(c.Explicit(p.table).Fields())
		return nil
	}
	return p.readJSON(c.Explicit(p.table).Fields())
}

func (p *program) readColumns() {
	for _, c := range p.layout {
		switch name := starrocks.Name(c.Name); {
		case c.Name == opName:
			p.refuseDeletes(name)
		case c.Type == "json":
			p.fields = append(p.fields, field{c.Name, textOf(name), name})
		default:
			p.fields = append(p.fields, field{name: c.Name, text: name})
		}
	}
}

func (p *program) refuseDeletes(op raw) {
	p.add(check{
		code: deadletter.JSONShape, column: opKey, fails: op + " <> '0'",
		text: "The message is not an upsert, and promotion cannot delete", shows: []field{{name: opKey, text: op}},
	})
}

func (p *program) readCSV(names []string) {
	separator, _ := clauses.Delimiters(starrocks.Settings{ColumnSeparator: p.job.Line.Separator})
	p.add(check{
		code: deadletter.ColumnCount, text: fmt.Sprintf("The line does not have %d fields", len(names)),
		fails: starrocks.SQL("coalesce(length(srdlq_line) - length(replace(srdlq_line, ?, '')), 0) <> ?", separator, (len(names)-1)*len(separator)),
	})
	var layer []raw
	for i, name := range names {
		text := raw(lineName)
		if len(names) > 1 { // split_part finds nothing in a line without the separator
			text = starrocks.SQL("split_part(srdlq_line, ?, ?)", separator, i+1)
		}
		if p.job.Line.TrimSpace {
			text = "trim(" + text + ")"
		}
		layer = append(layer, starrocks.SQL("nullif(?, ?) AS ?", text, `\N`, starrocks.Name(name)))
		p.fields = append(p.fields, field{name: name, text: starrocks.Name(name)})
	}
	p.layers = append(p.layers, layer)
}

func (p *program) readJSON(names []string) error {
	line := p.job.Line
	paths, err := pathsOf(names, line.JSONPaths)
	if err != nil {
		return err
	}
	object, shape := raw("parse_json(srdlq_line)"), "The message is not a JSON object"
	if cmp.Or(line.JSONRoot, "$") != "$" {
		object, shape = starrocks.SQL("json_query(?, ?)", object, line.JSONRoot), "The message has no object at "+line.JSONRoot
	}
	// parse_json takes what does not begin like JSON for a string.
	p.add(check{
		code: deadletter.MalformedJSON, text: "The message is not one valid JSON document",
		fails: starrocks.SQL("parse_json(srdlq_line) IS NULL OR NOT (srdlq_line REGEXP ?)", `^\s*[\[{]`),
	})
	p.add(check{code: deadletter.JSONShape, text: shape, fails: "json_keys(srdlq_object) IS NULL"})
	var layer []raw
	for i, name := range names {
		value := starrocks.SQL("json_query(srdlq_object, ?)", paths[i])
		layer = append(layer, textOf(value)+" AS "+starrocks.Name(name))
		p.fields = append(p.fields, field{name, starrocks.Name(name), starrocks.SQL("if(? IS NULL, NULL, ?)", starrocks.Name(name), value)})
	}
	if obeysOp(p.table, line.JSONPaths) {
		p.refuseDeletes(textOf("json_query(srdlq_object, '$.__op')"))
	}
	p.layers = append(p.layers, []raw{object + " AS srdlq_object"}, layer)
	return nil
}

// obeysOp reports whether a JSON job on a table would take the key __op of a message for an order.
func obeysOp(table starrocks.Table, jsonPaths string) bool {
	return table.Model == starrocks.PrimaryKey && jsonPaths == ""
}

// pathsOf returns a JSON path for each field.
func pathsOf(names []string, jsonPaths string) (paths []string, err error) {
	if jsonPaths != "" {
		if err := json.Unmarshal([]byte(jsonPaths), &paths); err != nil {
			return nil, fmt.Errorf(`jsonpaths must be a list such as ["$.id", "$.amount"]: %w`, err)
		}
		if len(paths) < len(names) {
			return nil, fmt.Errorf("jsonpaths has %d paths for the %d fields (%s): list the fields that it reads in COLUMNS",
				len(paths), len(names), strings.Join(names, ", "))
		}
		return paths[:len(names)], nil
	}
	for _, name := range names {
		switch {
		case strings.ContainsAny(name, `"[]\`) || name == "$" || name == "*":
			return nil, fmt.Errorf("no JSON path can name the key %s", name)
		case strings.Contains(name, "."):
			name = `"` + name + `"`
		}
		paths = append(paths, "$."+name)
	}
	return paths, nil
}
