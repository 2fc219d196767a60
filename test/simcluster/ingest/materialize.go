package ingest

import (
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	opUpsert = "0"
	opDelete = "1"
)

// materialize gives each row its destination values. It goes column by column, which orders the entries.
func (l *load) materialize(rows []row) *Abort {
	width := len(l.targets)
	values := make([]schema.Value, len(rows)*width)
	for i := range rows {
		rows[i].values = values[i*width : (i+1)*width]
	}
	for _, generated := range []bool{false, true} {
		for t := range l.targets {
			if l.targets[t].generated != generated {
				continue
			}
			if abort := l.fillColumn(rows, t); abort != nil {
				return abort
			}
		}
	}
	return nil
}

func (l *load) fillColumn(rows []row, index int) *Abort {
	t := &l.targets[index]
	for i := range rows {
		r := &rows[i]
		var err error
		switch {
		case t.expr != nil:
			r.values[index], err = l.compute(t, r)
		case t.field != none:
			r.values[index] = l.castField(t, r)
		case t.Name == opColumn:
			r.values[index] = schema.Text(opUpsert)
		default:
			r.values[index] = l.plan.defaultOf(t.Column)
		}
		if err != nil {
			return loadError(err.Error(), r.origin)
		}
	}
	return nil
}

// compute evaluates a column's expression. Strict mode never checks the result.
func (l *load) compute(t *target, r *row) (schema.Value, error) {
	var args []Arg
	if t.generated {
		args = l.targetArgs(t.expr, r)
	} else {
		args = l.fieldArgs(t.expr, r)
	}
	v, err := t.expr.Eval(args)
	switch {
	case t.Name == opColumn && strings.EqualFold(v.Text, "upsert"):
		return schema.Text(opUpsert), err
	case t.Name == opColumn && strings.EqualFold(v.Text, "delete"):
		return schema.Text(opDelete), err
	default:
		return castOrNull(v, t.Type), err
	}
}

func (l *load) fieldArgs(expr *boundExpr, r *row) []Arg {
	args := make([]Arg, len(expr.inputs))
	for i, input := range expr.inputs {
		f := &l.fields[input]
		args[i] = Arg{Type: f.typ, Value: r.source[input]}
		if f.read != f.typ {
			args[i].Value = castOrNull(r.source[input], f.typ)
		}
	}
	return args
}

func (l *load) targetArgs(expr *boundExpr, r *row) []Arg {
	args := make([]Arg, len(expr.inputs))
	for i, input := range expr.inputs {
		args[i] = Arg{Type: l.targets[input].Type, Value: r.values[input]}
	}
	return args
}

func castOrNull(v schema.Value, to schema.Type) schema.Value {
	if v.Valid {
		v, _ = schema.Cast(v.Text, to)
	}
	return v
}

// castField converts a field that was read as another type. Strict mode checks this cast, but not for CSV.
func (l *load) castField(t *target, r *row) schema.Value {
	source := r.source[t.field]
	if !t.cast {
		return source
	}
	v := l.plan.Rules.cast(source, t.Column)
	if v.Valid || !source.Valid || r.rejected || !l.plan.Strict || l.plan.Format == CSV {
		return v
	}
	r.rejected = true
	l.scannerFiltered++
	l.castFiltered++
	items := l.renderSource(r)
	message := fmt.Sprintf("Value '%s' is out of range. The type of '%s' is %s", render(source, l.fields[t.field].read), t.Name, t.Type)
	rejection := Rejection{Origin: r.origin, Kind: failureKind(source.Text, t.Type), Column: t.Name, Message: message, RowText: debugRow(items)}
	l.reject(rejection, l.castFiltered <= maxScannerEntries)
	l.record(r.origin, message, recordRow(items))
	return v
}

// failureKind tells why text did not convert, which StarRocks' own messages often do not.
func failureKind(text string, to schema.Type) Kind {
	_, isNumber := schema.ParseFloat(text)
	switch {
	case to.Kind.IsString():
		return TooLong
	case isNumber && to.Kind == schema.LargeInt && strings.ContainsAny(text, ".eE"):
		return TypeMismatch
	case isNumber && (to.Kind.IsInteger() || to.Kind == schema.Decimal):
		return OutOfRange
	default:
		return TypeMismatch
	}
}

// selectRows returns, in the same array, the rows that are not rejected and that WHERE keeps.
func (l *load) selectRows(rows []row) ([]row, *Abort) {
	kept := rows[:0]
	for _, r := range rows {
		if r.rejected {
			continue
		}
		if l.where != nil {
			v, err := l.where.Eval(l.targetArgs(l.where, &r))
			if err != nil {
				return nil, loadError(err.Error(), r.origin)
			}
			if !v.Valid || v.Text == "0" {
				l.result.Truth.Unselected = append(l.result.Truth.Unselected, r.origin)
				continue
			}
		}
		kept = append(kept, r)
	}
	return kept, nil
}
