package simcluster

import (
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

func (c *Cluster) planExpressions(p *plan, clauses sqlparse.LoadClauses) (err error) {
	for _, item := range clauses.Columns {
		m := ingest.Mapping{Name: item.Name}
		if item.Expr != nil {
			target := schema.Type{Kind: schema.TinyInt} // __op, the one target that is no column
			if i := p.table.ColumnIndex(item.Name); i >= 0 {
				target = p.table.Columns[i].Type
			}
			if m.Expr, err = c.expression(p, opCode(item), target, false); err != nil {
				return err
			}
		}
		p.Columns = append(p.Columns, m)
	}
	for i, column := range p.table.Columns {
		if e := p.table.Generated(i); e != nil {
			m := ingest.Mapping{Name: column.Name}
			if m.Expr, err = c.expression(p, e, column.Type, true); err != nil {
				return err
			}
			p.Generated = append(p.Generated, m)
		}
	}
	if clauses.Where != nil {
		p.Where, err = c.expression(p, clauses.Where, schema.Type{Kind: schema.Boolean}, true)
	}
	return err
}

// opCode returns an item's expression, with the words that __op may be set to turned into their numbers.
func opCode(item sqlparse.ImportColumn) sqlparse.Expr {
	if literal, ok := item.Expr.(*sqlparse.Literal); ok && item.Name == "__op" {
		if code := slices.Index([]string{"upsert", "delete"}, strings.ToLower(literal.Text)); code >= 0 {
			return &sqlparse.Literal{Kind: sqlparse.IntLiteral, Text: itoa(code)}
		}
	}
	return item.Expr
}

// expression readies e for the pipeline. It reads the table's columns if converted is set, else the source's fields.
// Only the pipeline knows the types of those, so e is checked now and compiled for good at the first row.
func (c *Cluster) expression(p *plan, e sqlparse.Expr, target schema.Type, converted bool) (*ingest.Expr, error) {
	out := &ingest.Expr{Refs: columnRefs(e)}
	inputs := columns(strings.Repeat("field ", len(out.Refs)))
	for k, name := range out.Refs {
		inputs[k].Name = name
		if i := p.table.ColumnIndex(name); converted && i >= 0 {
			inputs[k].Type = p.table.Columns[i].Type
		}
	}
	if !converted {
		out.ReadAs = implicitCasts(e, out.Refs)
	}
	checked, err := c.wh.Compile(e, inputs, p.settings.timeZone)
	if err != nil {
		return nil, err
	}
	if !checked.Type.Kind.IsString() {
		e = &sqlparse.Cast{X: e, Type: target}
	}
	var program *warehouse.Program
	out.Eval = func(args []ingest.Arg) (_ schema.Value, err error) {
		if program == nil {
			for k, arg := range args {
				inputs[k].Type = arg.Type
			}
			if program, err = c.wh.Compile(e, inputs, p.settings.timeZone); err != nil {
				return schema.Value{}, err
			}
		}
		return program.Eval(mapSlice(args, func(arg ingest.Arg) schema.Value { return arg.Value }))
	}
	return out, nil
}

// columnRefs names the columns that e reads, each once.
func columnRefs(e sqlparse.Expr) []string {
	var names []string
	sqlparse.Walk(e, func(e sqlparse.Expr) bool {
		if ref, ok := e.(*sqlparse.ColumnRef); ok && indexFold(names, ref.Name) < 0 {
			names = append(names, ref.Name)
		}
		return true
	})
	return names
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// implicitCasts returns the types that arithmetic and the common time functions cast a text field to.
func implicitCasts(e sqlparse.Expr, refs []string) map[string]schema.Type {
	casts := map[string]schema.Type{}
	cast := func(operand sqlparse.Expr, to schema.Kind) {
		if ref, ok := operand.(*sqlparse.ColumnRef); ok {
			casts[refs[indexFold(refs, ref.Name)]] = schema.Type{Kind: to}
		}
	}
	sqlparse.Walk(e, func(e sqlparse.Expr) bool {
		if b, ok := e.(*sqlparse.Binary); ok && slices.Contains([]string{"+", "-", "*", "/"}, b.Op) {
			cast(b.Left, schema.Double)
			cast(b.Right, schema.Double)
		}
		if call, ok := e.(*sqlparse.Call); ok && len(call.Args) > 0 {
			switch call.Name {
			case "from_unixtime":
				cast(call.Args[0], schema.BigInt)
			case "year", "month", "day", "hour", "minute", "second", "date", "to_date", "date_format":
				cast(call.Args[0], schema.DateTime)
			}
		}
		return true
	})
	return casts
}
