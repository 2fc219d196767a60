package warehouse

import (
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	Type   schema.Type
	root   node
	inputs []schema.Column
}

// Compile compiles an expression over named inputs, as for a load's COLUMNS and WHERE. An empty zone is the global one.
// now() is the time of compiling.
func (w *Warehouse) Compile(e sqlparse.Expr, inputs []schema.Column, zone string) (p *Program, err error) {
	now := w.opts.Now()
	err = w.locked(func() {
		a := w.internalAnalyzer(now)
		if zone != "" {
			a.settings = a.settings.with("time_zone", zone)
		}
		root := a.rowScope(inputs).expr(e)
		p = &Program{Type: concrete(root.typ), root: root, inputs: slices.Clone(inputs)}
	})
	return p, err
}

// Eval computes the expression for a row with one value per input.
func (p *Program) Eval(row []schema.Value) (v schema.Value, err error) {
	defer catch(&err)
	return toValue(p.root.eval(toDatums(row, p.inputs)), p.Type), nil
}

// Holds reports whether the expression is true for a row: neither NULL nor false.
func (p *Program) Holds(row []schema.Value) (holds bool, err error) {
	defer catch(&err)
	return isTrue(convert(p.root.eval(toDatums(row, p.inputs)), p.Type, booleanType)), nil
}

// Filter applies a SHOW statement's WHERE, ORDER BY and LIMIT to its result, and its LIKE to the first column.
func (s *Session) Filter(r *Result, f sqlparse.Filter) (filtered *Result, err error) {
	a := s.analyzer()
	err = s.w.locked(func() { filtered = a.filter(r, f) })
	return filtered, err
}

func (a *analyzer) filter(r *Result, f sqlparse.Filter) *Result {
	out, s := *r, a.rowScope(r.Columns)
	out.Rows = slices.Clone(r.Rows)
	keep := func(n node) {
		out.Rows = slices.DeleteFunc(out.Rows, func(row []schema.Value) bool { return !isTrue(n.eval(toDatums(row, r.Columns))) })
	}
	if f.Like != nil {
		keep(a.function("like", s.fields[0].node, constant(*f.Like, varcharType)))
	}
	if f.Where != nil {
		keep(s.condition(f.Where))
	}
	for _, item := range slices.Backward(f.OrderBy) {
		key := s.expr(item.Expr)
		slices.SortStableFunc(out.Rows, func(x, y []schema.Value) int {
			if item.Desc {
				x, y = y, x
			}
			return order(key.eval(toDatums(x, r.Columns)), key.eval(toDatums(y, r.Columns)))
		})
	}
	if f.Limit != nil {
		out.Rows = out.Rows[min(f.Limit.Offset, int64(len(out.Rows))):]
		out.Rows = out.Rows[:min(f.Limit.Count, int64(len(out.Rows)))]
	}
	return &out
}
