package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	opColumn   = "__op"
	maxVarchar = 1 << 20
	none       = -1
)

func anyText() schema.Type { return schema.Type{Kind: schema.Varchar, Length: maxVarchar} }

// layout is what the frontend works out from a plan: what to read, and how each column gets its value.
type layout struct {
	fields  []field
	targets []target // the loaded columns in table order, then __op for a Primary Key table
	columns []int    // the index in the table of each target but __op
	where   *boundExpr
}

// field is a column of the source.
type field struct {
	name     string      // as COLUMNS spells it, which is how a JSON key must
	typ      schema.Type // the type that the frontend plans for it
	read     schema.Type // the type that the scanner reads it as, to be cast to typ
	used     bool        // an unused field is not parsed
	metadata string      // the key, for an item of INCLUDE METADATA
}

// target is a column of the destination. With neither a field nor an expression it gets its default.
type target struct {
	schema.Column
	field     int
	cast      bool // the field is read as another type
	expr      *boundExpr
	generated bool // expr reads targets rather than fields
}

// boundExpr is an expression with the index of each column it reads.
type boundExpr struct {
	*Expr
	inputs []int
}

// refusal is an error in the frontend's words.
type refusal string

func (r refusal) Error() string { return string(r) }

func newLayout(plan Plan) (layout, error) {
	var l layout
	if err := cmp.Or(checkOptions(plan), checkMappings(plan)); err != nil {
		return l, err
	}
	mappings := completeMappings(plan)
	for _, m := range mappings {
		if m.Expr == nil {
			l.fields = append(l.fields, newField(plan, m.Name, mappings))
		}
	}
	if err := l.addMetadata(plan); err != nil {
		return l, err
	}
	if err := l.addTargets(plan, mappings); err != nil {
		return l, err
	}
	return l, l.bindToTargets(plan)
}

func checkOptions(plan Plan) error {
	debezium := plan.JSON.Debezium
	switch {
	case plan.PartialUpdate && !plan.PrimaryKey:
		return refusal("Only primary key table support partial update")
	case (debezium || len(plan.Metadata) > 0) && plan.Version < schema.V42:
		return fmt.Errorf("StarRocks %s has neither envelopes nor metadata columns", plan.Version)
	case debezium && (plan.Format != JSON || !plan.PrimaryKey || plan.JSON.Root != "" || plan.JSON.StripOuterArray):
		return refusal("envelope=debezium needs JSON and a Primary Key table, and excludes json_root and strip_outer_array")
	case len(plan.Metadata) > 0 && plan.Format == CSV:
		return refusal("INCLUDE METADATA requires the data format to be JSON or Avro")
	}
	return nil
}

func checkMappings(plan Plan) error {
	for i, m := range plan.Columns {
		switch earlier := plan.Columns[:i]; {
		case findExpr(plan.Generated, m.Name) != nil:
			return refusal("generated column: " + m.Name + " can not be specified")
		case m.Expr == nil && namesField(earlier, m.Name):
			return refusal("Duplicate column: " + m.Name)
		case m.Expr != nil && findExpr(earlier, m.Name) != nil:
			return refusal("Duplicate column mapping: " + m.Name)
		case m.Expr != nil && m.Name != opColumn && findColumn(plan.Table, m.Name) == none:
			return refusal("Mapping column is not in table. column: " + m.Name)
		}
	}
	return nil
}

// completeMappings adds what COLUMNS implies: the table's columns if it has no plain name, and __op for JSON.
func completeMappings(plan Plan) []Mapping {
	mappings := slices.Clone(plan.Columns)
	if !slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Expr == nil }) {
		for _, c := range plan.Table {
			if !c.AutoIncrement && findExpr(plan.Generated, c.Name) == nil {
				mappings = append(mappings, Mapping{Name: c.Name})
			}
		}
	}
	if plan.PrimaryKey && plan.Format == JSON && !namesField(mappings, opColumn) && findExpr(mappings, opColumn) == nil {
		mappings = append(mappings, Mapping{Name: opColumn})
	}
	return mappings
}

// newField decides the type of a source column. A table's column that an expression also reads becomes text,
// since the two may want different types.
func newField(plan Plan, name string, mappings []Mapping) field {
	f := field{name: name, typ: anyText()}
	for _, m := range slices.Concat(mappings, plan.Generated) {
		if m.Expr == nil {
			continue
		}
		if i := slices.IndexFunc(m.Expr.Refs, sameName(name)); i != none {
			f.used = true
			if t, ok := m.Expr.ReadAs[m.Expr.Refs[i]]; ok && !t.Kind.IsString() {
				f.typ = t
			}
		}
	}
	switch i := findColumn(plan.Table, name); {
	case i != none && f.used:
		f.typ = anyText()
	case i != none:
		f.typ, f.used = plan.Table[i].Type, true
	case name == opColumn:
		f.typ, f.used = schema.Type{Kind: schema.TinyInt}, true
	}
	switch f.read = f.typ; plan.Format {
	case JSON:
		f.read = jsonReadType(f.typ, plan.Version)
	case Avro:
		f.read = avroReadType(f.typ)
	}
	return f
}

func (l *layout) addMetadata(plan Plan) error {
	for _, m := range plan.Metadata {
		name, key := cmp.Or(m.Alias, m.Key), strings.ToUpper(m.Key)
		t, known := metadataType(key)
		if !known {
			return fmt.Errorf("the simulator does not know the metadata key %s", m.Key)
		}
		if l.findField(name) != none || findColumn(plan.Table, name) != none || name == opColumn {
			return fmt.Errorf("INCLUDE METADATA alias %s is already the name of a column", name)
		}
		l.fields = append(l.fields, field{name: name, typ: t, read: t, used: true, metadata: key})
	}
	return nil
}

func (l *layout) addTargets(plan Plan, mappings []Mapping) error {
	for i, column := range plan.Table {
		t, err := l.newTarget(column, mappings)
		if err != nil {
			return err
		}
		t.generated = findExpr(plan.Generated, column.Name) != nil
		switch omitted := t.field == none && t.expr == nil && !t.generated; {
		case omitted && plan.PartialUpdate && column.Key:
			return refusal("key column " + column.Name + " not in partial update columns")
		case omitted && plan.PartialUpdate:
			continue
		case omitted && !column.Nullable && !column.AutoIncrement && !plan.defaultOf(column).Valid:
			return refusal("Column has no default value. column: " + column.Name)
		}
		l.targets, l.columns = append(l.targets, t), append(l.columns, i)
	}
	if !plan.PrimaryKey {
		return nil
	}
	op, err := l.newTarget(schema.Column{Name: opColumn, Type: schema.Type{Kind: schema.TinyInt}}, mappings)
	l.targets = append(l.targets, op)
	return err
}

func (l *layout) newTarget(column schema.Column, mappings []Mapping) (target, error) {
	t := target{Column: column, field: none}
	if expr := findExpr(mappings, column.Name); expr != nil {
		var unknown string
		if t.expr, unknown = bind(expr, l.findField); t.expr == nil {
			return t, refusal("unknown reference column, column=" + column.Name + ", reference=" + unknown)
		}
	} else if t.field = l.findField(column.Name); t.field != none {
		t.cast = l.fields[t.field].read.String() != column.Type.String()
	}
	return t, nil
}

// bindToTargets binds the expressions that see converted values: generated columns and WHERE.
func (l *layout) bindToTargets(plan Plan) error {
	var unknown string
	for i := range l.targets {
		if t := &l.targets[i]; t.generated {
			if t.expr, unknown = bind(findExpr(plan.Generated, t.Name), l.findTarget); t.expr == nil {
				return refusal("column " + unknown + " needs to be used for expression evaluation for generated column " + t.Name)
			}
		}
	}
	if plan.Where != nil {
		if l.where, unknown = bind(plan.Where, l.findTarget); l.where == nil {
			return refusal("unknown column in where statement. the column '" + unknown + "' in where clause must be in the target table.")
		}
	}
	return nil
}

// bind resolves the names that expr reads, or returns nil and the first that find does not know.
func bind(expr *Expr, find func(name string) int) (bound *boundExpr, unknown string) {
	bound = &boundExpr{Expr: expr}
	for _, name := range expr.Refs {
		i := find(name)
		if i == none {
			return nil, name
		}
		bound.inputs = append(bound.inputs, i)
	}
	return bound, ""
}

func (p Plan) defaultOf(column schema.Column) schema.Value {
	if p.Default != nil {
		if v, ok := p.Default(column); ok {
			return v
		}
	}
	return schema.Value{}
}

func sameName(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

func (l *layout) findField(name string) int {
	return slices.IndexFunc(l.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

func (l *layout) findTarget(name string) int {
	return slices.IndexFunc(l.targets, func(t target) bool { return strings.EqualFold(t.Name, name) })
}

func findColumn(table []schema.Column, name string) int {
	return slices.IndexFunc(table, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

func findExpr(mappings []Mapping, name string) *Expr {
	for _, m := range mappings {
		if m.Expr != nil && strings.EqualFold(m.Name, name) {
			return m.Expr
		}
	}
	return nil
}

func namesField(mappings []Mapping, name string) bool {
	return slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Expr == nil && strings.EqualFold(m.Name, name) })
}
