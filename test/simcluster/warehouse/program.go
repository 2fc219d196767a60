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
