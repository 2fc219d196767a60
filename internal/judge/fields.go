package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

const opField = "__op"

// role is what a load does with a field of the source.
type role uint8

const (
	unused    role = iota
	direct         // parsed as the type of its column
	viaText        // also read by an expression, so parsed as VARCHAR and cast to its column later
	replaced       // parsed as the type of its column, which an expression then fills
	argument       // only read by an expression, as a type inferred from that
	operation      // says whether a row is an upsert or a delete
)

// field is a field of the source.
type field struct {
	name    string
	role    role
	implied bool // an operation that COLUMNS does not name

	column   string // empty unless the table has one of this name
	order    int    // of the column in the table
	typ      columnType
	required bool
	short    [formCount]int // see [columnType.short]

	slot int     // its place in Judge.values
	path []*node // under jsonpaths, the steps that lead there
}

// loaded reports whether the field's value goes into its column.
func (f *field) loaded() bool { return f.role == direct || f.role == viaText }

// bindFields works out the source's fields as the FE does when it plans a load.
func (j *Judge) bindFields(s starrocks.Settings, table starrocks.Table, c clauses.Clauses) error {
	j.blind = j.where || len(s.Partitions) > 0 || table.PartitionBy != "" && !table.AutoPartition
	read, computed := map[string]bool{}, map[string]bool{}
	for _, item := range expressions(table, c) {
		j.blind, computed[strings.ToLower(item.Name)] = true, true
		for _, name := range item.Refs() {
			read[strings.ToLower(name)] = true
		}
	}

	for i, name := range c.Explicit(table).Fields() {
		f, key := field{name: name, slot: i}, strings.ToLower(name)
		f.order = columnIndex(table, name)
		switch {
		case name == opField && !computed[key]:
			f.role = operation
		case read[key] && (f.order < 0 || computed[key]):
			f.role = argument
		case f.order < 0:
		case computed[key]:
			f.role = replaced
		case read[key]:
			f.role = viaText
		default:
			f.role = direct
		}
		if f.order >= 0 {
			column := table.Columns[f.order]
			var err error
			if f.typ, err = parseType(column.Type); err != nil {
				return fmt.Errorf("read the type of column %s: %w", column.Name, err)
			}
			f.column, f.required = column.Name, !column.Nullable || column.AutoIncrement
			j.blind = j.blind || column.AutoIncrement
			if f.role == direct {
				f.short = f.typ.short()
			}
		}
		j.fields = append(j.fields, f)
	}

	named := slices.ContainsFunc(c.Columns, func(item clauses.Item) bool { return item.Name == opField })
	if j.format == jsonFormat && table.Model == starrocks.PrimaryKey && !named && s.Envelope == "" {
		j.fields = append(j.fields, field{name: opField, role: operation, implied: true, order: -1})
	}
	return nil
}

// expressions lists the columns that the job or the table computes.
func expressions(table starrocks.Table, c clauses.Clauses) []clauses.Item {
	items := slices.Clone(c.Columns)
	for _, column := range table.Columns {
		items = append(items, clauses.Item{Name: column.Name, Expr: column.Generated})
	}
	return slices.DeleteFunc(items, func(item clauses.Item) bool { return item.Expr == "" })
}

func columnIndex(table starrocks.Table, name string) int {
	return slices.IndexFunc(table.Columns, func(c starrocks.Column) bool { return strings.EqualFold(c.Name, name) })
}

// matters reports whether any value of a field can get a row rejected. Outside strict mode most just become NULL.
func (j *Judge) matters(f *field) bool {
	switch {
	case f.role == unused:
		return false
	case j.strict || f.required || f.role == viaText || f.role == operation || f.path != nil:
		return true
	case j.format == csvFormat:
		return f.typ.kind == binaryKind
	}
	return f.typ.kind == decimalKind || f.typ.kind == binaryKind || j.format == avroFormat
}

// fieldOf returns the field that is loaded into a column, or nil.
func (j *Judge) fieldOf(column string) *field {
	for i := range j.fields {
		if f := &j.fields[i]; f.loaded() && strings.EqualFold(f.column, column) {
			return f
		}
	}
	return nil
}
