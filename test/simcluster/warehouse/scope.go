package warehouse

import (
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// field is a column that an expression may name.
type field struct {
	db, table, name string
	hidden          bool // the second of a USING pair, which needs its qualifier
	node
}

func (f field) under(qualifier []string) bool {
	switch n := len(qualifier); n {
	case 0:
		return !f.hidden
	case 1:
		return qualifier[0] == f.table
	default:
		return qualifier[n-1] == f.table && qualifier[n-2] == f.db
	}
}

// output is an item of a select list whose stars have been expanded. It has either expr or field.
type output struct {
	name  string
	expr  sqlparse.Expr
	field *field
}

// scope resolves the names in one query block.
type scope struct {
	*analyzer
	outer   *scope
	fields  []field
	rowOnly bool // for computing in Go

	aliases      []output // that the present clause may use
	aliasesFirst bool

	noAggregates, noWindows string // the error for one in the present clause, if any
	aggregated              bool
	groups                  map[string]bool // the text of each GROUP BY key
	ungrouped               []string        // columns used outside those and outside aggregates
}

// rowScope is the scope of an expression over one row of the given columns.
func (a *analyzer) rowScope(columns []schema.Column) *scope {
	s := &scope{analyzer: a, rowOnly: true}
	s.forbid("This")
	for i, c := range columns {
		s.fields = append(s.fields, field{name: c.Name,
			node: node{typ: c.Type, text: outputName(i), compute: func(row []datum) datum { return row[i] }}})
	}
	return s
}

func (s *scope) forbid(clause string) {
	s.noAggregates, s.noWindows = clause+" clause cannot contain aggregations", clause+" clause cannot contain window function"
}

func (s *scope) column(ref *sqlparse.ColumnRef) node {
	if s.aliasesFirst || findField(s.fields, ref) == nil {
		if n, ok := s.alias(ref); ok {
			return n
		}
	}
	if f := findField(s.fields, ref); f != nil {
		return s.output(output{field: f})
	}
	if s.outer != nil { // StarRocks looks only one level up.
		if f := findField(s.outer.fields, ref); f != nil {
			return f.node
		}
	}
	name := ref.Name
	if ref.Qualifier != nil {
		name = "`" + strings.Join(append(slices.Clone(ref.Qualifier), name), "`.`") + "`"
	}
	panic(semantic("Column '%s' cannot be resolved", name))
}

func findField(fields []field, ref *sqlparse.ColumnRef) (found *field) {
	for i := range fields {
		if f := &fields[i]; strings.EqualFold(f.name, ref.Name) && f.under(ref.Qualifier) {
			if found != nil {
				panic(semantic("Column '%s' is ambiguous", ref.Name))
			}
			found = f
		}
	}
	return found
}

func (s *scope) alias(ref *sqlparse.ColumnRef) (found node, ok bool) {
	aliases := s.aliases
	s.aliases = nil
	defer func() { s.aliases = aliases }()
	for _, o := range aliases {
		if ref.Qualifier == nil && strings.EqualFold(o.name, ref.Name) {
			n := s.output(o)
			if ok && n.sql() != found.sql() {
				panic(semantic("Column '%s' is ambiguous", ref.Name))
			}
			found, ok = n, true
		}
	}
	return found, ok
}

func (s *scope) output(o output) node {
	if o.field == nil {
		return s.expr(o.expr)
	}
	if !s.groups[o.field.text] {
		s.ungrouped = append(s.ungrouped, o.field.name)
	}
	return o.field.node
}

func (s *scope) expand(items []sqlparse.SelectItem) (outputs []output) {
	for _, item := range items {
		if item.Expr != nil {
			if item.Alias == "" {
				item.Alias = sqlparse.ColumnName(item.Expr)
			}
			outputs = append(outputs, output{name: item.Alias, expr: item.Expr})
			continue
		}
		before := len(outputs)
		for i, f := range s.fields {
			if f.under(item.StarOf) {
				outputs = append(outputs, output{name: f.name, field: &s.fields[i]})
			}
		}
		switch {
		case len(outputs) > before:
		case item.StarOf != nil:
			panic(semantic("Unknown table '%s'", strings.Join(item.StarOf, ".")))
		default:
			panic(semantic("SELECT * not allowed in queries without FROM clause"))
		}
	}
	return outputs
}
