package warehouse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// plan is a query in SQLite's dialect. Its columns are called column1, column2 and so on, as those of VALUES are.
type plan struct {
	sql     string
	columns []schema.Column
}

func outputName(i int) string { return "column" + strconv.Itoa(i+1) }

func (p plan) resultColumns() []schema.Column {
	return mapped(p.columns, func(c schema.Column) schema.Column {
		return schema.Column{Name: c.Name, Type: concrete(c.Type), Nullable: true}
	})
}

func selectList(nodes []node) string {
	items := make([]string, len(nodes))
	for i, n := range nodes {
		items[i] = n.sql() + " AS " + outputName(i)
	}
	return strings.Join(items, ",")
}

// query translates q. Like StarRocks, it drops the ORDER BY of an inner query that has no LIMIT.
func (a *analyzer) query(q *sqlparse.Query, outer *scope, outermost bool) plan {
	ctes := a.ctes
	a.ctes = slices.Concat(ctes, q.With)
	defer func() { a.ctes = ctes }()

	s := &scope{analyzer: a, outer: outer}
	block, ok := q.Body.(*sqlparse.Select)
	from := ""
	switch {
	case !ok:
		p := a.body(q.Body, outer, outermost)
		if q.OrderBy == nil && q.Limit == nil {
			return p
		}
		block = &sqlparse.Select{Items: []sqlparse.SelectItem{{}}}
		from, s.fields = a.bind(p, "", "")
	case block.From != nil:
		from, s.fields = s.relation(block.From, block.Where)
	}
	p, orderBy := s.block(block, from, q.OrderBy)
	if outermost || q.Limit != nil {
		p.sql += orderBy
	}
	if q.Limit != nil {
		p.sql += fmt.Sprintf(" LIMIT %d OFFSET %d", q.Limit.Count, q.Limit.Offset)
	}
	return p
}

func (a *analyzer) body(b sqlparse.QueryBody, outer *scope, outermost bool) plan {
	switch b := b.(type) {
	case *sqlparse.Union:
		return a.union(b, outer)
	case *sqlparse.Query:
		return a.query(b, outer, outermost)
	}
	return a.query(&sqlparse.Query{Body: b}, outer, outermost)
}

func (s *scope) block(b *sqlparse.Select, from string, order []sqlparse.OrderItem) (p plan, orderBy string) {
	outputs := s.expand(b.Items)
	tail := ""
	if from != "" {
		tail = " FROM " + from
	}
	if b.Where != nil {
		s.forbid("WHERE")
		tail += " WHERE " + s.condition(b.Where).sql()
	}
	tail += s.groupBy(b.GroupBy, outputs)

	s.aliases, s.ungrouped, s.noAggregates, s.noWindows = nil, nil, "", ""
	nodes := mapped(outputs, s.output)
	for i, n := range nodes {
		p.columns = append(p.columns, schema.Column{Name: outputs[i].name, Type: n.typ})
	}
	s.aliases, s.aliasesFirst = outputs, true
	keys := mapped(order, func(item sqlparse.OrderItem) node { return s.key("ORDER BY", item.Expr, outputs) })
	if b.Having != nil {
		s.aliasesFirst, s.noWindows = false, "HAVING clause cannot contain window function"
		having := s.condition(b.Having).sql()
		switch {
		case s.aggregated:
			tail += " HAVING " + having
		case b.Where != nil:
			tail += " AND " + having
		default:
			tail += " WHERE " + having
		}
	}
	if s.aggregated && len(s.ungrouped) > 0 {
		panic(semantic("'`%s`' must be an aggregate expression or appear in GROUP BY clause", s.ungrouped[0]))
	}
	if p.sql = "SELECT "; b.Distinct {
		checkDistinct(nodes, keys)
		p.sql += "DISTINCT "
	}
	p.sql += selectList(nodes) + tail
	return p, sortClause(order, keys)
}

func checkDistinct(nodes, sortKeys []node) {
	for _, n := range nodes {
		checkKey(n)
	}
	for _, key := range sortKeys {
		if !slices.ContainsFunc(nodes, func(n node) bool { return n.sql() == key.sql() }) {
			panic(semantic("for SELECT DISTINCT, ORDER BY expressions must appear in select list"))
		}
	}
}

func (s *scope) groupBy(exprs []sqlparse.Expr, outputs []output) string {
	if exprs == nil {
		return ""
	}
	s.forbid("GROUP BY")
	s.aliases, s.aggregated = outputs, true
	groups := map[string]bool{}
	keys := mapped(exprs, func(e sqlparse.Expr) string {
		n := s.key("GROUP BY", e, outputs)
		if n.constant { // SQLite would take a number for a position.
			return "NULL"
		}
		groups[n.text] = true
		return n.text
	})
	s.groups = groups
	return " GROUP BY " + strings.Join(keys, ",")
}

// key translates an item of GROUP BY or ORDER BY, which may be a position in the select list.
func (s *scope) key(clause string, e sqlparse.Expr, outputs []output) node {
	l, ok := e.(*sqlparse.Literal)
	if !ok || l.Kind != sqlparse.IntLiteral {
		return checkKey(s.expr(e))
	}
	position, err := strconv.Atoi(l.Text)
	if err != nil || position < 1 || position > len(outputs) {
		panic(semantic("%s position %s is not in select list", clause, l.Text))
	}
	s.aliases = nil
	defer func() { s.aliases = outputs }()
	return checkKey(s.output(outputs[position-1]))
}

func checkKey(n node) node {
	if n.typ.Kind == schema.JSON {
		panic(semantic("Type (nested) percentile/hll/bitmap/json not support aggregation/group-by/order-by/union/join"))
	}
	return n
}

func sortClause(items []sqlparse.OrderItem, keys []node) string {
	var terms []string
	for i, item := range items {
		if keys[i].constant {
			continue
		}
		term := keys[i].text
		if item.Desc {
			term += " DESC"
		}
		if item.NullsFirst {
			term += " NULLS FIRST"
		} else {
			term += " NULLS LAST"
		}
		terms = append(terms, term)
	}
	if terms == nil {
		return ""
	}
	return " ORDER BY " + strings.Join(terms, ",")
}

func (a *analyzer) union(u *sqlparse.Union, outer *scope) plan {
	if u.Op == "EXCEPT ALL" {
		panic(semantic("EXCEPT does not support ALL qualifier"))
	}
	bodies := []sqlparse.QueryBody{u.Right, u.Left}
	for left, ok := u.Left.(*sqlparse.Union); ok && left.Op == u.Op && u.Op != "EXCEPT"; left, ok = left.Left.(*sqlparse.Union) {
		bodies = append(bodies[:len(bodies)-1], left.Right, left.Left)
	}
	slices.Reverse(bodies)
	plans := mapped(bodies, func(b sqlparse.QueryBody) plan { return a.body(b, outer, false) })
	columns := slices.Clone(plans[0].columns)
	for _, p := range plans[1:] {
		if len(p.columns) != len(columns) {
			panic(semantic("Operands have unequal number of columns"))
		}
		for i, c := range p.columns {
			if columns[i].Type = commonType(columns[i].Type, c.Type); u.Op != "UNION ALL" {
				checkKey(node{typ: c.Type})
			}
		}
	}
	parts := mapped(plans, func(p plan) string { return a.castPlan(p, columns).sql })
	const longestCompound = 250 // SQLite takes 500
	for len(parts) > longestCompound {
		parts = mapped(slices.Collect(slices.Chunk(parts, longestCompound)), func(chunk []string) string {
			return "SELECT * FROM (" + strings.Join(chunk, " "+u.Op+" ") + ")"
		})
	}
	return plan{sql: strings.Join(parts, " "+u.Op+" "), columns: columns}
}

// castPlan converts p's columns to the types of the given ones.
func (a *analyzer) castPlan(p plan, columns []schema.Column) plan {
	from, fields := a.bind(p, "", "")
	nodes := make([]node, len(fields))
	for i, f := range fields {
		nodes[i] = a.cast(f.node, columns[i].Type)
	}
	return plan{sql: "SELECT " + selectList(nodes) + " FROM " + from, columns: columns}
}
