package sqlparse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// Print writes e as release v prints a job's WHERE: arithmetic loses its parentheses.
func Print(e Expr, v schema.Version) string {
	return printer{backquotes: v > schema.V31}.expr(e)
}

// PrintFaithfully writes e as the FE's SQL builder does: each operand that has operands itself is in parentheses.
func PrintFaithfully(e Expr) string { return printer{backquotes: true, faithful: true}.expr(e) }

// ColumnName returns the heading of a select item that has no alias.
func ColumnName(e Expr) string {
	if ref, ok := e.(*ColumnRef); ok {
		return ref.Name
	}
	return printer{}.expr(e)
}

// PrintColumns writes the items of a job's COLUMNS as release v does, plain names first.
func PrintColumns(columns []ImportColumn, v schema.Version, backquoteNames bool) []string {
	var plain, computed []string
	for _, c := range columns {
		name := c.Name
		if backquoteNames {
			name = "`" + name + "`"
		}
		if c.Expr == nil {
			plain = append(plain, name)
		} else {
			computed = append(computed, name+"="+Print(c.Expr, v))
		}
	}
	return slices.Concat(plain, computed)
}

type printer struct{ backquotes, faithful bool }

func (p printer) operand(e Expr) string {
	switch e.(type) {
	case *Literal, *ColumnRef:
	default:
		if p.faithful {
			return "(" + p.expr(e) + ")"
		}
	}
	return p.expr(e)
}

func (p printer) expr(e Expr) string {
	switch e := e.(type) {
	case *Literal:
		return printLiteral(e)
	case *ColumnRef:
		name := e.Name
		if e.Backquoted && p.backquotes || p.faithful {
			name = "`" + name + "`"
		}
		return strings.Join(append(slices.Clone(e.Qualifier), name), ".")
	case *Variable:
		if e.Global {
			return "@@GLOBAL." + e.Name
		}
		return "@@" + e.Name
	case *Unary:
		if e.Op == "NOT" {
			return "NOT (" + p.expr(e.X) + ")"
		}
		return e.Op + " " + p.operand(e.X)
	case *Binary:
		return p.binary(e)
	case *IsNull:
		return p.operand(e.X) + " IS " + not(e.Not) + "NULL"
	case *Between:
		return p.operand(e.X) + " " + not(e.Not) + "BETWEEN " + p.expr(e.Low) + " AND " + p.expr(e.High)
	case *In:
		return p.operand(e.X) + " " + not(e.Not) + "IN (" + p.list(e.List) + ")"
	case *Tuple:
		return "(" + p.list(e.Items) + ")"
	case *Case:
		return p.caseExpr(e)
	case *Cast:
		return "CAST(" + p.expr(e.X) + " AS " + printType(e.Type) + ")"
	case *Interval:
		return "INTERVAL " + p.expr(e.N) + " " + e.Unit
	case *Array:
		return "[" + p.list(e.Items) + "]"
	case *Call:
		return p.call(e)
	}
	return "(SELECT ...)"
}

func not(negated bool) string {
	if negated {
		return "NOT "
	}
	return ""
}

func (p printer) binary(e *Binary) string {
	switch e.Op {
	case "AND", "OR":
		return "(" + p.expr(e.Left) + ") " + e.Op + " (" + p.expr(e.Right) + ")"
	case "->":
		return p.expr(e.Left) + e.Op + p.expr(e.Right)
	}
	return p.operand(e.Left) + " " + e.Op + " " + p.operand(e.Right)
}

func (p printer) list(items []Expr) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = p.expr(item)
	}
	return strings.Join(texts, ", ")
}

func (p printer) caseExpr(e *Case) string {
	words := []string{"CASE"}
	if e.Operand != nil {
		words = append(words, p.expr(e.Operand))
	}
	for _, w := range e.Whens {
		words = append(words, "WHEN", p.expr(w.Cond), "THEN", p.expr(w.Then))
	}
	if e.Else != nil {
		words = append(words, "ELSE", p.expr(e.Else))
	}
	return strings.Join(words, " ") + " END"
}

func (p printer) call(e *Call) string {
	switch {
	case e.Star:
		return e.Name + "(*)"
	case e.Distinct:
		return e.Name + "(DISTINCT " + p.list(e.Args) + ")"
	case e.Name == "timestampadd" || e.Name == "timestampdiff":
		return strings.ToUpper(e.Name) + "(" + e.Args[0].(*Literal).Text + ", " + p.list(e.Args[1:]) + ")"
	}
	return e.Name + "(" + p.list(e.Args) + ")"
}

func printLiteral(l *Literal) string {
	switch l.Kind {
	case NullLiteral:
		return "NULL"
	case BoolLiteral:
		if l.Text == "1" {
			return "TRUE"
		}
		return "FALSE"
	case StringLiteral, DateLiteral, DateTimeLiteral:
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(l.Text) + "'"
	case BinaryLiteral:
		return fmt.Sprintf("'%X'", l.Text)
	}
	return l.Text
}

func printType(t schema.Type) string {
	switch {
	case t.Kind.IsString() && t.Length < 0:
		return t.Kind.String()
	case t.Kind == schema.Decimal:
		return strings.ReplaceAll(t.String(), " ", "")
	}
	return t.String()
}
