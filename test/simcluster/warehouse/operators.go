package warehouse

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

func (s *scope) binary(e *sqlparse.Binary) node {
	switch e.Op {
	case "AND", "OR":
		return logical(e.Op, s.condition(e.Left), s.condition(e.Right))
	case "=", "!=", "<", "<=", ">", ">=", "<=>":
		return s.compare(e.Op, s.expr(e.Left), s.expr(e.Right))
	case "LIKE", "REGEXP":
		operands := []node{s.expr(e.Left), s.expr(e.Right)}
		for i, side := range []string{"left", "right"} {
			if k := operands[i].typ.Kind; k != 0 && !k.IsString() {
				panic(semantic("%s operand of %s must be of type STRING: %s", side, e.Op, sqlparse.ColumnName(e)))
			}
		}
		return s.function(strings.ToLower(e.Op), operands...)
	case "->":
		left := s.expr(e.Left)
		if left.typ.Kind != schema.JSON {
			panic(semantic("-> operator could only be used for json column, but got %s", left.typ))
		}
		return s.function("json_query", left, s.expr(e.Right))
	}
	if interval, ok := e.Right.(*sqlparse.Interval); ok && (e.Op == "+" || e.Op == "-") {
		return s.shift(e.Left, interval, e.Op == "-")
	}
	if interval, ok := e.Left.(*sqlparse.Interval); ok && e.Op == "+" {
		return s.shift(e.Right, interval, false)
	}
	return s.arithmetic(e.Op, s.expr(e.Left), s.expr(e.Right))
}

func logical(op string, l, r node) node {
	decisive := boolean(op == "OR")
	return native(booleanType, "("+l.sql()+" "+op+" "+r.sql()+")", func(x []datum) datum {
		switch {
		case slices.Contains(x, decisive):
			return decisive
		case slices.Contains(x, nil):
			return nil
		}
		return x[0]
	}, l, r)
}

func not(n node) node {
	return native(booleanType, "(NOT "+n.sql()+")", strict(func(x []datum) datum { return boolean(isFalse(x[0])) }), n)
}

func negatedIf(negated bool, n node) node {
	if negated {
		return not(n)
	}
	return n
}

func isNull(n node, negated bool) node {
	return negatedIf(negated, native(booleanType, "("+n.sql()+" IS NULL)", func(x []datum) datum { return boolean(x[0] == nil) }, n))
}

func (a *analyzer) compare(op string, l, r node) node {
	t := a.comparisonType([]node{l, r}, op == "=" || op == "!=" || op == "<=>")
	l, r = a.cast(l, t), a.cast(r, t)
	if op == "<=>" {
		return native(booleanType, "("+l.sql()+" IS "+r.sql()+")", func(x []datum) datum { return boolean(x[0] == x[1]) }, l, r)
	}
	holds := [3]bool{op[0] == '<' || op == "!=", op != "!=" && strings.HasSuffix(op, "="), op[0] == '>' || op == "!="}
	if t.Kind == schema.JSON {
		return a.apply(op, booleanType, strict(func(x []datum) datum { return boolean(holds[orderJSON(x[0].(string), x[1].(string))+1]) }), l, r)
	}
	return native(booleanType, "("+l.sql()+" "+op+" "+r.sql()+")",
		strict(func(x []datum) datum { return boolean(holds[order(x[0], x[1])+1]) }), l, r)
}

// inList tests the first operand against the others.
func (a *analyzer) inList(operands []node) node {
	t := a.comparisonType(operands, true)
	if t.Kind == schema.JSON {
		panic(semantic("InPredicate of JSON is not supported"))
	}
	operands = a.castAll(operands, t)
	return native(booleanType, "("+operands[0].sql()+" IN ("+joinSQL(operands[1:])+"))", func(x []datum) datum {
		found := x[0] != nil && slices.Contains(x[1:], x[0])
		if !found && slices.Contains(x, nil) {
			return nil
		}
		return boolean(found)
	}, operands...)
}

// numericType is the type in which a value takes part in arithmetic.
func numericType(t schema.Type) schema.Type {
	switch {
	case t.Kind <= schema.Boolean:
		return schema.Type{Kind: schema.TinyInt}
	case isTime(t):
		return bigintType
	case isFloat(t), !isNumeric(t):
		return doubleType
	}
	return t
}

func arithmeticType(op string, l, r schema.Type) schema.Type {
	t := commonType(l, r)
	switch {
	case op == "DIV" || op == "&" || op == "|" || op == "^":
		if t.Kind.IsInteger() {
			return t
		}
		return bigintType
	case t.Kind == schema.Decimal && op == "*":
		return decimalType(wholeDigits(l)+wholeDigits(r), l.Scale+r.Scale)
	case t.Kind == schema.Decimal && op == "/":
		return decimalType(maxPrecision, max(l.Scale, min(l.Scale+6, 12)))
	case t.Kind == schema.Decimal:
		return decimalType(wholeDigits(t)+1, t.Scale)
	case op == "/":
		return doubleType
	case t.Kind < schema.BigInt && op != "%":
		t.Kind++
	}
	return t
}

func (a *analyzer) arithmetic(op string, l, r node) node {
	l, r = a.cast(l, numericType(l.typ)), a.cast(r, numericType(r.typ))
	t := arithmeticType(op, l.typ, r.typ)
	if t.Kind != schema.Decimal {
		l, r = a.cast(l, t), a.cast(r, t)
	}
	return a.apply(op, t, strict(func(x []datum) datum {
		switch left := x[0].(type) {
		case int64:
			if isInt64(t) {
				return intArithmetic(op, left, x[1].(int64))
			}
		case float64:
			return floatArithmetic(op, left, x[1].(float64))
		}
		return exactArithmetic(op, toRat(x[0], l.typ), toRat(x[1], r.typ), t)
	}), l, r)
}

func intArithmetic(op string, x, y int64) datum {
	switch {
	case op == "+":
		return x + y
	case op == "-":
		return x - y
	case op == "*":
		return x * y
	case op == "&":
		return x & y
	case op == "|":
		return x | y
	case op == "^":
		return x ^ y
	case y == 0:
		return nil
	case op == "%":
		return x % y
	}
	return x / y
}

func floatArithmetic(op string, x, y float64) datum {
	switch op {
	case "+":
		return finite(x + y)
	case "-":
		return finite(x - y)
	case "*":
		return finite(x * y)
	case "%":
		return finite(math.Mod(x, y))
	}
	return finite(x / y)
}

func exactArithmetic(op string, x, y *big.Rat, t schema.Type) datum {
	z := new(big.Rat)
	switch {
	case op == "+":
		z.Add(x, y)
	case op == "-":
		z.Sub(x, y)
	case op == "*":
		z.Mul(x, y)
	case op == "&":
		z.SetInt(new(big.Int).And(x.Num(), y.Num()))
	case op == "|":
		z.SetInt(new(big.Int).Or(x.Num(), y.Num()))
	case op == "^":
		z.SetInt(new(big.Int).Xor(x.Num(), y.Num()))
	case y.Sign() == 0:
		return nil
	case op == "/":
		z.Quo(x, y)
	case op == "DIV":
		z = truncateRat(z.Quo(x, y))
	default:
		z.Sub(x, z.Mul(truncateRat(z.Quo(x, y)), y))
	}
	return fromRat(z, t)
}
