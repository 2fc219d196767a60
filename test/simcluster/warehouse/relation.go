package warehouse

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

func (a *analyzer) newAlias() string {
	a.relations++
	return "r" + strconv.Itoa(a.relations)
}

// bind makes an item of FROM out of p, known to the statement as db.table.
func (a *analyzer) bind(p plan, db, table string) (from string, fields []field) {
	alias := a.newAlias()
	for i, c := range p.columns {
		fields = append(fields, field{db: db, table: table, name: c.Name, node: node{typ: c.Type, text: alias + "." + outputName(i)}})
	}
	return "(" + p.sql + ") AS " + alias, fields
}

func (t *Table) fields(name, sqliteName string) []field {
	fields := make([]field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = field{db: t.DB, table: name, name: c.Name, node: node{typ: c.Type, text: sqliteName + "." + t.defs[i].stored}}
	}
	return fields
}

// relation translates an item of FROM. The block's WHERE is only passed on to system tables.
func (s *scope) relation(r sqlparse.Relation, where sqlparse.Expr) (from string, fields []field) {
	switch r := r.(type) {
	case *sqlparse.TableRef:
		return s.tableRef(r, where)
	case *sqlparse.Derived:
		if r.Alias == "" {
			panic(semantic("Every derived table must have its own alias"))
		}
		return s.bind(renamed(s.query(r.Query, nil, false), r.Columns), "", r.Alias)
	}
	return s.join(r.(*sqlparse.Join), where)
}

func renamed(p plan, names []string) plan {
	if names != nil && len(names) != len(p.columns) {
		panic(semantic("The query has %d columns and its column list %d", len(p.columns), len(names)))
	}
	p.columns = slices.Clone(p.columns)
	for i, name := range names {
		p.columns[i].Name = name
	}
	return p
}

func (a *analyzer) tableRef(r *sqlparse.TableRef, where sqlparse.Expr) (from string, fields []field) {
	name := cmp.Or(r.Alias, r.Name.Name)
	ctes := a.ctes
	for i, cte := range slices.Backward(ctes) {
		if r.Name.DB == "" && cte.Name == r.Name.Name {
			a.ctes = ctes[:i]
			p := a.query(cte.Query, nil, false)
			a.ctes = ctes
			return a.bind(renamed(p, cte.Columns), "", name)
		}
	}
	o, db := a.object(r.Name, "SELECT"), a.dbName(r.Name.DB)
	if o.view != nil {
		return a.bind(a.viewPlan(o.view), db, name)
	}
	a.needsBackend = true
	if o.system != nil {
		return a.bind(a.systemPlan(o.system, name, where), db, name)
	}
	alias := a.newAlias()
	return o.table.stored() + " AS " + alias, o.table.fields(name, alias)
}

func (s *scope) join(j *sqlparse.Join, where sqlparse.Expr) (from string, fields []field) {
	left, leftFields := s.relation(j.Left, where)
	right, rightFields := s.relation(j.Right, where)
	if _, nested := j.Right.(*sqlparse.Join); nested {
		right = "(" + right + ")"
	}
	if r := rightFields[0]; slices.ContainsFunc(leftFields, func(l field) bool { return l.table == r.table && l.db == r.db }) {
		panic(semantic("Not unique table/alias: '%s'", r.table))
	}
	on := constant(boolean(true), booleanType)
	for _, name := range j.Using {
		ref := &sqlparse.ColumnRef{Name: name}
		l, r := findField(leftFields, ref), findField(rightFields, ref)
		if l == nil || r == nil {
			panic(semantic("Column '%s' cannot be resolved", name))
		}
		on = logical("AND", on, s.compare("=", l.node, r.node))
		l.hidden = strings.HasPrefix(j.Kind, "RIGHT")
		r.hidden = !l.hidden
	}
	fields = slices.Concat(leftFields, rightFields)
	if j.On != nil {
		both := &scope{analyzer: s.analyzer, outer: s.outer, fields: fields}
		both.forbid("JOIN")
		on = both.condition(j.On)
	}
	side, filter, _ := strings.Cut(j.Kind, " ")
	switch {
	case filter != "" && side == "LEFT":
		return s.semiJoin(left, leftFields, right, on, filter == "ANTI")
	case filter != "":
		return s.semiJoin(right, rightFields, left, on, filter == "ANTI")
	case side == "CROSS": // In SQLite that word fixes the order of the loops.
		side = "INNER"
	}
	return left + " " + side + " JOIN " + right + " ON " + on.sql(), fields
}

func (a *analyzer) semiJoin(kept string, fields []field, other string, on node, anti bool) (string, []field) {
	exists := negatedIf(anti, node{text: "EXISTS(SELECT 1 FROM " + other + " WHERE " + on.sql() + ")"})
	from, bound := a.bind(plan{
		sql:     "SELECT " + selectList(mapped(fields, func(f field) node { return f.node })) + " FROM " + kept + " WHERE " + exists.text,
		columns: mapped(fields, func(f field) schema.Column { return schema.Column{Type: f.typ} }),
	}, "", "")
	for i := range fields {
		fields[i].node = bound[i].node
	}
	return from, fields
}
