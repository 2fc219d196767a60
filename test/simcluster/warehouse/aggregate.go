package warehouse

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// aggregation is one call of an aggregate or window function, with its parts translated.
type aggregation struct {
	*analyzer
	name      string
	args      []node
	distinct  bool
	orderBy   string
	separator string
	over      string
}

type aggregate struct {
	minArgs, maxArgs int
	windowOnly       bool
	build            func(aggregation) node
}

var aggregates = map[string]aggregate{
	"count":                 {0, anyNumber, false, aggregation.count},
	"multi_distinct_count":  {1, 1, false, aggregation.countDistinct},
	"approx_count_distinct": {1, 1, false, aggregation.countDistinct},
	"sum":                   {1, 1, false, aggregation.sum},
	"avg":                   {1, 1, false, aggregation.avg},
	"min":                   {1, 1, false, aggregation.extreme},
	"max":                   {1, 1, false, aggregation.extreme},
	"any_value":             {1, 1, false, aggregation.anyValue},
	"min_by":                {2, 2, false, aggregation.extremeBy},
	"max_by":                {2, 2, false, aggregation.extremeBy},
	"group_concat":          {1, anyNumber, false, aggregation.groupConcat},
	"row_number":            {0, 0, true, aggregation.ranking},
	"rank":                  {0, 0, true, aggregation.ranking},
	"dense_rank":            {0, 0, true, aggregation.ranking},
	"ntile":                 {1, 1, true, aggregation.ranking},
	"lag":                   {1, 3, true, aggregation.neighbour},
	"lead":                  {1, 3, true, aggregation.neighbour},
	"first_value":           {1, 1, true, aggregation.neighbour},
	"last_value":            {1, 1, true, aggregation.neighbour},
}

func (s *scope) aggregate(e *sqlparse.Call, f aggregate) node {
	noAggregates, noWindows, mark := s.noAggregates, s.noWindows, len(s.ungrouped)
	aliasesFirst := s.aliasesFirst
	defer func() { s.noAggregates, s.noWindows, s.aliasesFirst = noAggregates, noWindows, aliasesFirst }()
	s.noWindows, s.aliasesFirst = "Unsupported nest window function inside aggregation", false
	g := aggregation{analyzer: s.analyzer, name: e.Name, distinct: e.Distinct, separator: ","}
	switch {
	case e.Over != nil && noWindows != "":
		panic(semantic("%s", noWindows))
	case e.Over != nil && e.Distinct:
		panic(semantic("DISTINCT not allowed in analytic function: %s", sqlparse.ColumnName(e)))
	case e.Over != nil:
		g.over = s.window(e.Over)
	case f.windowOnly:
		panic(semantic("%s requires an OVER clause", e.Name))
	case noAggregates != "":
		panic(semantic("%s", noAggregates))
	default:
		s.noAggregates, s.aggregated = "Unsupported nest aggregation function inside aggregation", true
	}
	if g.args = s.exprs(e.Args); len(g.args) < f.minArgs || len(g.args) > f.maxArgs {
		panic(noSuchFunction(e.Name, g.args))
	}
	g.orderBy = s.sortBy(e.OrderBy)
	if e.Separator != nil {
		g.separator, _ = s.cast(s.constantOf(e.Separator), varcharType).value.(string)
	}
	if e.Over == nil {
		s.ungrouped = s.ungrouped[:mark]
	}
	return f.build(g)
}

func (s *scope) sortBy(items []sqlparse.OrderItem) string {
	return sortClause(items, mapped(items, func(item sqlparse.OrderItem) node { return checkKey(s.expr(item.Expr)) }))
}

func (s *scope) window(w *sqlparse.Window) string {
	text := ""
	if w.PartitionBy != nil {
		text = "PARTITION BY " + joinSQL(mapped(s.exprs(w.PartitionBy), checkKey))
	}
	return " OVER (" + text + s.sortBy(w.OrderBy) + " " + w.Frame + ")"
}

// builtin calls one of SQLite's own aggregates.
func (g aggregation) builtin(name string, t schema.Type, args ...node) node {
	if name += "("; g.distinct {
		name += "DISTINCT "
	}
	return node{typ: t, text: name + joinSQL(args) + ")" + g.over}
}

func (g aggregation) fold(t schema.Type, start func() accumulator, args ...node) node {
	id := g.routineID(fmt.Sprint("fold ", g.name, g.distinct, g.separator, joinSQL(args)), len(g.routines.folds))
	if id == len(g.routines.folds) {
		g.routines.folds = append(g.routines.folds, start)
	}
	return node{typ: t, text: "fold(" + strconv.Itoa(id) + "," + joinSQL(args) + g.orderBy + ")" + g.over}
}

// admitter returns a function that reports whether a group takes a value: not NULL and, under DISTINCT, new.
func (g aggregation) admitter() func(datum) bool {
	seen := map[datum]bool{nil: true}
	return func(d datum) bool {
		admitted := !seen[d]
		if g.distinct {
			seen[d] = true
		}
		return admitted
	}
}

func (g aggregation) count() node {
	if g.distinct {
		mapped(g.args, checkKey)
	}
	switch {
	case len(g.args) <= 1:
		return g.builtin("count", bigintType, g.args...)
	case !g.distinct:
		panic(semantic("COUNT must have DISTINCT for multiple arguments"))
	}
	return g.builtin("count", bigintType, g.apply("tuple", varcharType, strict(func(x []datum) datum {
		return strings.Join(mapped(x, sqliteLiteral), ",")
	}), g.args...))
}

func (g aggregation) countDistinct() node {
	g.distinct = true
	return g.count()
}

func (g aggregation) sum() node {
	from := g.args[0].typ
	if from.Kind != 0 && !isNumeric(from) && !from.Kind.IsString() {
		panic(semantic("%s requires a numeric parameter", g.name))
	}
	x := g.cast(g.args[0], numericType(from))
	t := x.typ
	switch {
	case isInt64(t):
		return g.builtin("sum", bigintType, x)
	case isFloat(t):
		return g.builtin("sum", t, x)
	case t.Kind == schema.Decimal:
		t = decimalType(maxPrecision, t.Scale)
	}
	return g.fold(t, func() accumulator {
		total, admit, empty := new(big.Rat), g.admitter(), true
		return accumulator{
			add: func(x []datum) {
				if admit(x[0]) {
					total, empty = total.Add(total, toRat(x[0], t)), false
				}
			},
			result: func() datum {
				if empty {
					return nil
				}
				return fromRat(total, t)
			},
		}
	}, x)
}

func (g aggregation) avg() node { return g.arithmetic("/", g.sum(), g.count()) }

func (g aggregation) extreme() node { return g.builtin(g.name, g.args[0].typ, checkKey(g.args[0])) }

func (g aggregation) anyValue() node { return g.builtin("min", g.args[0].typ, g.args[0]) }

func (g aggregation) extremeBy() node {
	better := 1
	if g.name == "min_by" {
		better = -1
	}
	return g.fold(g.args[0].typ, func() accumulator {
		var value, key datum
		return accumulator{
			add: func(x []datum) {
				if x[1] != nil && (key == nil || order(x[1], key) == better) {
					value, key = x[0], x[1]
				}
			},
			result: func() datum { return value },
		}
	}, g.args[0], checkKey(g.args[1]))
}

// groupConcat silently cuts its result to group_concat_max_len, as StarRocks does.
func (g aggregation) groupConcat() node {
	limit := int(max(g.settings.integer("group_concat_max_len"), 4))
	return g.fold(varcharType, func() accumulator {
		var items []string
		admit := g.admitter()
		return accumulator{
			add: func(x []datum) {
				if len(items) <= limit && admit(x[0]) {
					items = append(items, x[0].(string))
				}
			},
			result: func() datum {
				if items == nil {
					return nil
				}
				text := strings.Join(items, g.separator)
				return text[:min(len(text), limit)]
			},
		}
	}, g.concat(g.args))
}

func (g aggregation) ranking() node {
	return g.builtin(g.name, bigintType, g.castAll(g.args, bigintType)...)
}

func (g aggregation) neighbour() node {
	if len(g.args) == 3 {
		g.args[2] = g.cast(g.args[2], concrete(g.args[0].typ))
	}
	return g.builtin(g.name, concrete(g.args[0].typ), g.args...)
}
