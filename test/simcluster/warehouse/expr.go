package warehouse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// node is a typed expression in two forms: text for SQLite, and a function for rows that are not in SQLite.
// Aggregates and subqueries have only the first.
type node struct {
	typ      schema.Type
	constant bool
	value    datum // of a constant
	text     string
	compute  func(row []datum) datum
}

func constant(d datum, t schema.Type) node { return node{typ: t, constant: true, value: d} }

func (n node) sql() string {
	if n.constant {
		return sqliteLiteral(n.value)
	}
	return n.text
}

func (n node) eval(row []datum) datum {
	if n.constant {
		return n.value
	}
	return n.compute(row)
}

func joinSQL(nodes []node) string { return strings.Join(mapped(nodes, node.sql), ",") }

func computed(t schema.Type, text string, f func([]datum) datum, args []node) node {
	return node{typ: t, text: text, compute: func(row []datum) datum {
		return f(mapped(args, func(n node) datum { return n.eval(row) }))
	}}
}

func folded(t schema.Type, f func([]datum) datum, args []node) (node, bool) {
	if slices.ContainsFunc(args, func(n node) bool { return !n.constant }) {
		return node{}, false
	}
	return constant(f(mapped(args, func(n node) datum { return n.value })), t), true
}

// native builds an operation that SQLite's text computes just as f does, so that SQLite can use its indexes.
func native(t schema.Type, text string, f func([]datum) datum, args ...node) node {
	if n, ok := folded(t, f, args); ok {
		return n
	}
	return computed(t, text, f, args)
}

// apply builds an operation for which SQLite calls f. The name and the arguments must determine f.
func (a *analyzer) apply(name string, t schema.Type, f func([]datum) datum, args ...node) node {
	if n, ok := folded(t, f, args); ok {
		return n
	}
	return a.callback("call", name, t, f, args)
}

func (a *analyzer) callback(via, name string, t schema.Type, f func([]datum) datum, args []node) node {
	tail := strings.TrimSuffix(","+joinSQL(args), ",")
	id := a.routineID(name+tail, len(a.routines.calls))
	if id == len(a.routines.calls) {
		a.routines.calls = append(a.routines.calls, f)
	}
	return computed(t, via+"("+strconv.Itoa(id)+tail+")", f, args)
}

func (a *analyzer) routineID(key string, next int) int {
	if id, ok := a.routineIDs[key]; ok {
		return id
	}
	if a.routineIDs == nil {
		a.routineIDs = map[string]int{}
	}
	a.routineIDs[key] = next
	return next
}

// strict makes f return NULL when any argument is NULL.
func strict(f func([]datum) datum) func([]datum) datum {
	return func(args []datum) datum {
		if slices.Contains(args, nil) {
			return nil
		}
		return f(args)
	}
}

func (a *analyzer) cast(n node, to schema.Type) node {
	from := n.typ
	switch {
	case sameDatums(from, to):
		n.typ = to
		return n
	case !castable(from, to):
		panic(semantic("Invalid type cast from %s to %s", from.SQL(), to.SQL()))
	case n.constant:
		return constant(convert(n.value, from, to), to)
	}
	return a.apply(from.String()+" to "+to.String(), to, func(x []datum) datum { return convert(x[0], from, to) }, n)
}

func (a *analyzer) castAll(nodes []node, to schema.Type) []node {
	return mapped(nodes, func(n node) node { return a.cast(n, to) })
}

func (s *scope) exprs(list []sqlparse.Expr) []node { return mapped(list, s.expr) }

func (s *scope) condition(e sqlparse.Expr) node { return s.cast(s.expr(e), booleanType) }

func (s *scope) expr(e sqlparse.Expr) node {
	mark := len(s.ungrouped)
	n := s.translate(e)
	if len(s.ungrouped) > mark && s.groups[n.text] {
		s.ungrouped = s.ungrouped[:mark]
	}
	return n
}

func (s *scope) translate(e sqlparse.Expr) node {
	switch e := e.(type) {
	case *sqlparse.Literal:
		return literal(e)
	case *sqlparse.ColumnRef:
		return s.column(e)
	case *sqlparse.Variable:
		if e.Global {
			return constant(s.w.globals.get(e.Name))
		}
		return constant(s.settings.get(e.Name))
	case *sqlparse.Unary:
		if e.Op == "NOT" {
			return not(s.condition(e.X))
		}
		return s.arithmetic("^", s.expr(e.X), constant(int64(-1), bigintType))
	case *sqlparse.Binary:
		return s.binary(e)
	case *sqlparse.IsNull:
		return isNull(s.expr(e.X), e.Not)
	case *sqlparse.Between:
		x := s.expr(e.X)
		return negatedIf(e.Not, logical("AND", s.compare(">=", x, s.expr(e.Low)), s.compare("<=", x, s.expr(e.High))))
	case *sqlparse.In:
		if e.Query != nil {
			return negatedIf(e.Not, s.inQuery(e))
		}
		return negatedIf(e.Not, s.inList(append([]node{s.expr(e.X)}, s.exprs(e.List)...)))
	case *sqlparse.Subquery:
		return s.subquery(e)
	case *sqlparse.Case:
		return s.caseExpr(e)
	case *sqlparse.Cast:
		return s.cast(s.expr(e.X), castTarget(e.Type))
	case *sqlparse.Array:
		return s.array(s.exprs(e.Items))
	case *sqlparse.Call:
		return s.call(e)
	}
	panic(semantic("Unsupported expression %s", sqlparse.ColumnName(e)))
}

func castTarget(t schema.Type) schema.Type {
	if t.Kind.IsString() && t.Length < 0 {
		return varcharType
	}
	checkType(t)
	return t
}

func literal(l *sqlparse.Literal) node {
	t := varcharType
	switch l.Kind {
	case sqlparse.NullLiteral:
		return constant(nil, schema.Type{})
	case sqlparse.BinaryLiteral:
		panic(unsupported("the type VARBINARY"))
	case sqlparse.BoolLiteral:
		t = booleanType
	case sqlparse.IntLiteral:
		for t = (schema.Type{Kind: schema.TinyInt}); t.Kind < schema.LargeInt; t.Kind++ {
			if n, err := strconv.ParseInt(l.Text, 10, 8<<(t.Kind-schema.TinyInt)); err == nil {
				return constant(n, t)
			}
		}
	case sqlparse.DecimalLiteral:
		whole, fraction, _ := strings.Cut(strings.TrimLeft(l.Text, "-0"), ".")
		if t = decimalType(len(whole), len(fraction)); len(whole)+len(fraction) > maxPrecision {
			t = doubleType
		}
	case sqlparse.DoubleLiteral:
		t = doubleType
	case sqlparse.DateLiteral:
		t = dateType
	case sqlparse.DateTimeLiteral:
		t = datetimeType
	}
	d := parse(l.Text, t)
	if d == nil {
		panic(semantic("Numeric overflow %s", l.Text))
	}
	return constant(d, t)
}

// constantOf computes an expression that names no column.
func (a *analyzer) constantOf(e sqlparse.Expr) node {
	if l, ok := e.(*sqlparse.Literal); ok {
		return literal(l)
	}
	n := a.rowScope(nil).expr(e)
	return constant(n.eval(nil), n.typ)
}

func (s *scope) caseExpr(e *sqlparse.Case) node {
	var conditions, results []node
	for _, w := range e.Whens {
		if e.Operand != nil {
			conditions = append(conditions, s.compare("=", s.expr(e.Operand), s.expr(w.Cond)))
		} else {
			conditions = append(conditions, s.condition(w.Cond))
		}
		results = append(results, s.expr(w.Then))
	}
	otherwise := constant(nil, schema.Type{})
	if e.Else != nil {
		otherwise = s.expr(e.Else)
	}
	return s.choose(conditions, append(results, otherwise))
}

// choose picks the result of the first condition that holds, or else the last result.
func (a *analyzer) choose(conditions, results []node) node {
	t, n := commonTypeOf(results), len(conditions)
	results = a.castAll(results, t)
	var text strings.Builder
	for i, c := range conditions {
		fmt.Fprintf(&text, " WHEN %s THEN %s", c.sql(), results[i].sql())
	}
	return native(t, "CASE"+text.String()+" ELSE "+results[n].sql()+" END", func(x []datum) datum {
		if i := slices.IndexFunc(x[:n], isTrue); i >= 0 {
			return x[n+i]
		}
		return x[2*n]
	}, slices.Concat(conditions, results)...)
}

func (a *analyzer) array(items []node) node {
	elem := concrete(commonTypeOf(items))
	return a.apply("array", schema.Type{Kind: schema.Array, Elem: &elem}, func(x []datum) datum {
		return schema.ArrayOf(mapped(x, func(d datum) schema.Value { return toValue(d, elem) }), elem).Text
	}, a.castAll(items, elem)...)
}

// concrete gives the literal NULL the type that StarRocks gives it.
func concrete(t schema.Type) schema.Type {
	if t.Kind == 0 {
		return booleanType
	}
	return t
}

func (s *scope) nested(q *sqlparse.Query, columns int) plan {
	if s.rowOnly {
		panic(semantic("Subquery is not supported here"))
	}
	p := s.query(q, s, false)
	if columns > 0 && len(p.columns) != columns {
		panic(semantic("Subquery must return %d column(s), and returns %d", columns, len(p.columns)))
	}
	return p
}

func (s *scope) subquery(e *sqlparse.Subquery) node {
	if e.Exists {
		return node{typ: booleanType, text: "EXISTS(" + s.nested(e.Query, 0).sql + ")"}
	}
	// SQLite would take the first of several rows.
	p := s.nested(e.Query, 1)
	t := p.columns[0].Type
	only := s.apply("only", t, func(x []datum) datum {
		if x[0].(int64) > 1 {
			panic(failure("Expected LE 1 to be returned by expression"))
		}
		return x[1]
	}, node{text: "count(*)"}, node{text: "min(column1)"})
	return node{typ: t, text: "(SELECT " + only.text + " FROM (" + p.sql + "))"}
}

func (s *scope) inQuery(e *sqlparse.In) node {
	items := []sqlparse.Expr{e.X}
	if tuple, ok := e.X.(*sqlparse.Tuple); ok {
		items = tuple.Items
	}
	left := s.exprs(items)
	from, fields := s.bind(s.nested(e.Query, len(left)), "", "")
	right := mapped(fields, func(f field) node { return f.node })
	for i := range left {
		t := s.comparisonType([]node{left[i], right[i]}, true)
		left[i], right[i] = s.cast(left[i], t), s.cast(right[i], t)
	}
	return node{typ: booleanType, text: "((" + joinSQL(left) + ") IN (SELECT " + joinSQL(right) + " FROM " + from + "))"}
}
