package warehouse

import (
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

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
