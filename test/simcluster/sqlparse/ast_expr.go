package sqlparse

import "github.com/srdlq/srdlq/test/simcluster/schema"

// Expr is an expression: a pointer to one of the structs below.
type Expr interface{ expression() }

type expr struct{}

func (expr) expression() {}

// LiteralKind is the lexical class of a literal.
type LiteralKind int

// The kinds of literal.
const (
	NullLiteral LiteralKind = iota + 1
	BoolLiteral
	IntLiteral
	DecimalLiteral
	DoubleLiteral
	StringLiteral
	BinaryLiteral
	DateLiteral
	DateTimeLiteral
)

// Literal is a constant. Text is a string's value without escapes, a number with its sign, or 1 or 0 for a boolean.
type Literal struct {
	expr
	Kind LiteralKind
	Text string
}

// ColumnRef names a column.
type ColumnRef struct {
	expr
	Qualifier  []string // [table] or [db, table]
	Name       string
	Backquoted bool
}

// Variable is @@name.
type Variable struct {
	expr
	Name   string // lower case
	Global bool
}

// Unary applies NOT or ~. A minus sign is read as a multiplication by -1, as StarRocks reads it.
type Unary struct {
	expr
	Op string
	X  Expr
}

// Binary applies one of: AND OR = != < <= > >= <=> LIKE REGEXP + - * / % DIV & | ^ ->.
// NOT LIKE is a Unary around a Binary.
type Binary struct {
	expr
	Op          string
	Left, Right Expr
}

// IsNull is IS [NOT] NULL.
type IsNull struct {
	expr
	X   Expr
	Not bool
}

// Between is [NOT] BETWEEN.
type Between struct {
	expr
	X, Low, High Expr
	Not          bool
}

// In is [NOT] IN, with either List or Query.
type In struct {
	expr
	X     Expr
	List  []Expr
	Query *Query
	Not   bool
}

// Tuple is (a, b), which the grammar takes only before IN and a subquery.
type Tuple struct {
	expr
	Items []Expr
}

// Subquery is a scalar subquery, or EXISTS.
type Subquery struct {
	expr
	Query  *Query
	Exists bool
}

// Case is CASE. Operand is nil in the searched form.
type Case struct {
	expr
	Operand Expr
	Whens   []When
	Else    Expr
}

// When is one branch of a Case.
type When struct{ Cond, Then Expr }

// Cast is CAST(X AS Type).
type Cast struct {
	expr
	X    Expr
	Type schema.Type
}

// Interval is INTERVAL N Unit.
type Interval struct {
	expr
	N    Expr
	Unit string // upper case
}

// Array is [a, b].
type Array struct {
	expr
	Items []Expr
}

// Call calls a function. The unit of timestampdiff and timestampadd is a string literal in Args[0].
type Call struct {
	expr
	Name      string // lower case
	Args      []Expr
	Star      bool
	Distinct  bool
	OrderBy   []OrderItem // of group_concat
	Separator Expr        // of group_concat
	Over      *Window
}

// Window is an OVER clause.
type Window struct {
	PartitionBy []Expr
	OrderBy     []OrderItem
	Frame       string // normalised, such as "ROWS BETWEEN 1 PRECEDING AND CURRENT ROW"
}

// Walk calls visit for e and, while visit returns true, for what e holds. It does not enter subqueries.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, child := range children(e) {
		Walk(child, visit)
	}
}

func children(e Expr) []Expr {
	switch e := e.(type) {
	case *Unary:
		return []Expr{e.X}
	case *Binary:
		return []Expr{e.Left, e.Right}
	case *IsNull:
		return []Expr{e.X}
	case *Between:
		return []Expr{e.X, e.Low, e.High}
	case *In:
		return append([]Expr{e.X}, e.List...)
	case *Tuple:
		return e.Items
	case *Case:
		all := []Expr{e.Operand}
		for _, w := range e.Whens {
			all = append(all, w.Cond, w.Then)
		}
		return append(all, e.Else)
	case *Cast:
		return []Expr{e.X}
	case *Interval:
		return []Expr{e.N}
	case *Array:
		return e.Items
	case *Call:
		return e.Args
	}
	return nil
}
