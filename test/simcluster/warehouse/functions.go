package warehouse

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// function is a scalar function that StarRocks 3.1 documents. To add one, add a line to the table of its family.
type function struct {
	// params has a letter for each parameter, naming the type that its argument is cast to: s VARCHAR, i BIGINT,
	// f DOUBLE, b BOOLEAN, t DATETIME, j JSON, or a for none. Those after | are optional, and * repeats the last.
	params string
	build  builder
}

type builder func(a *analyzer, name string, args []node) node

const anyNumber = math.MaxInt

var (
	functions  = map[string]function{}
	paramTypes = map[byte]schema.Type{'s': varcharType, 'i': bigintType, 'f': doubleType, 'b': booleanType, 't': datetimeType, 'j': jsonType}
)

// The table is filled here because some of its functions are built from others. A key may list several names.
func init() {
	for _, family := range []map[string]function{controlFunctions(), sessionFunctions(), stringFunctions(),
		patternFunctions(), codingFunctions(), mathFunctions(), timeFunctions(), jsonFunctions(), arrayFunctions()} {
		for names, f := range family {
			for name := range strings.FieldsSeq(names) {
				functions[name] = f
			}
		}
	}
}

// arguments are those of one call, by the types of the function's parameters.
type arguments []datum

func (x arguments) str(i int) string    { return x[i].(string) }
func (x arguments) int(i int) int64     { return x[i].(int64) }
func (x arguments) float(i int) float64 { return x[i].(float64) }

// pure defines a function that is NULL when any argument is.
func pure(params string, t schema.Type, f func(arguments) datum) function {
	return function{params, func(a *analyzer, name string, args []node) node { return a.strictCall(name, t, f, args...) }}
}

func (a *analyzer) strictCall(name string, t schema.Type, f func(arguments) datum, args ...node) node {
	return a.apply(name, t, strict(func(x []datum) datum { return f(x) }), args...)
}

// fixed defines a function without arguments that has one value throughout a statement.
func fixed(t schema.Type, f func(*analyzer) datum) function {
	return function{"", func(a *analyzer, _ string, _ []node) node { return constant(f(a), t) }}
}

// volatile defines a function without arguments that is computed anew for each row.
func volatile(t schema.Type, f func() datum) function {
	return function{"", func(a *analyzer, name string, _ []node) node {
		return a.callback("volatile", name, t, func([]datum) datum { return f() }, nil)
	}}
}

func noSuchFunction(name string, args []node) *Error {
	types := mapped(args, func(n node) string { return strings.ToLower(concrete(n.typ).Kind.String()) })
	return semantic("No matching function with signature: %s(%s)", name, strings.Join(types, ", "))
}

func (s *scope) call(e *sqlparse.Call) node {
	if f, ok := aggregates[e.Name]; ok {
		return s.aggregate(e, f)
	}
	if e.Over != nil {
		panic(semantic("Function '%s' not supported with OVER clause", e.Name))
	}
	if back, ok := dateShifts[e.Name]; ok && len(e.Args) == 2 {
		interval, ok := e.Args[1].(*sqlparse.Interval)
		if !ok {
			interval = &sqlparse.Interval{N: e.Args[1], Unit: "DAY"}
		}
		return s.shift(e.Args[0], interval, back)
	}
	return s.function(e.Name, s.exprs(e.Args)...)
}

func (a *analyzer) function(name string, args ...node) node {
	f, ok := functions[name]
	params, repeats := strings.CutSuffix(f.params, "*")
	required, optional, _ := strings.Cut(params, "|")
	params = required + optional
	if !ok || len(args) < len(required) || len(args) > len(params) && !repeats {
		panic(noSuchFunction(name, args))
	}
	converted := slices.Clone(args)
	for i, arg := range args {
		if t, ok := paramTypes[params[min(i, len(params)-1)]]; ok {
			if !castable(arg.typ, t) {
				panic(noSuchFunction(name, args))
			}
			converted[i] = a.cast(arg, t)
		}
	}
	return f.build(a, name, converted)
}

func controlFunctions() map[string]function {
	return map[string]function{
		"if":       {"baa", func(a *analyzer, _ string, x []node) node { return a.choose(x[:1], x[1:]) }},
		"ifnull":   {"aa", coalesce},
		"coalesce": {"a*", coalesce},
		"nullif": {"aa", func(a *analyzer, _ string, x []node) node {
			return a.choose([]node{a.compare("=", x[0], x[1])}, []node{constant(nil, schema.Type{}), x[0]})
		}},
		"isnull isnotnull": {"a", func(_ *analyzer, name string, x []node) node { return isNull(x[0], name != "isnull") }},
		"greatest least": {"a*", func(a *analyzer, name string, args []node) node {
			t, pick := commonTypeOf(args), slices.MaxFunc[arguments]
			if name == "least" {
				pick = slices.MinFunc[arguments]
			}
			return a.strictCall(name, t, func(x arguments) datum { return pick(x, order) }, a.castAll(args, t)...)
		}},
	}
}

func coalesce(a *analyzer, _ string, args []node) node {
	t := commonTypeOf(args)
	args = a.castAll(args, t)
	return native(t, "coalesce("+joinSQL(args)+",NULL)", func(x []datum) datum { return cmp.Or(x...) }, args...)
}

func sessionFunctions() map[string]function {
	return map[string]function{
		"database schema": fixed(varcharType, func(a *analyzer) datum { return a.db }),
		"catalog":         fixed(varcharType, func(*analyzer) datum { return defaultCatalog }),
		"connection_id":   fixed(bigintType, func(a *analyzer) datum { return a.session }),
		"current_user":    fixed(varcharType, func(a *analyzer) datum { return a.w.identity(a.user) }),
		"user":            fixed(varcharType, func(a *analyzer) datum { return "'" + a.user + "'@'127.0.0.1'" }),
		"current_role":    fixed(varcharType, func(a *analyzer) datum { return activeRole(a.user) }),
		"version":         fixed(varcharType, func(a *analyzer) datum { return a.settings.values["version"] }),
		"current_version": fixed(varcharType, func(a *analyzer) datum {
			a.needsBackend = true
			return a.w.opts.Release
		}),
		"uuid": volatile(varcharType, func() datum { return uuid.NewString() }),
		"uuid_numeric": volatile(largeintType, func() datum {
			id := uuid.New()
			return encodeWide(new(big.Int).SetBytes(id[1:]).String())
		}),
	}
}
