package sqlparse

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func (p *parser) exprAfter(keyword string) Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

func (p *parser) exprs() []Expr {
	items := list(p, p.expr)
	if len(items) > childrenLimit {
		p.fail("The number of exprs are %d exceeded the maximum limit %d, please consider modify 'expr_children_limit' in FE conf",
			len(items), childrenLimit)
	}
	return items
}

func (p *parser) expr() Expr {
	e := p.conjunction()
	for p.acceptAny("OR", "||") != "" {
		e = &Binary{Op: "OR", Left: e, Right: p.conjunction()}
	}
	return e
}

func (p *parser) conjunction() Expr {
	e := p.negation()
	for p.acceptAny("AND", "&&") != "" {
		e = &Binary{Op: "AND", Left: e, Right: p.negation()}
	}
	return e
}

func (p *parser) negation() Expr {
	if !p.accept("NOT") {
		return p.comparison()
	}
	defer p.nest()()
	return &Unary{Op: "NOT", X: p.negation()}
}

func (p *parser) comparison() Expr {
	e := p.predicate()
	for {
		switch op := p.acceptAny("IS", "=", "!=", "<>", "<", "<=", ">", ">=", "<=>"); op {
		case "":
			return e
		case "IS":
			e = &IsNull{X: e, Not: p.accept("NOT")}
			p.expect("NULL")
		case "<>":
			e = &Binary{Op: "!=", Left: e, Right: p.predicate()}
		default:
			e = &Binary{Op: op, Left: e, Right: p.predicate()}
		}
	}
}

func (p *parser) predicate() Expr {
	e := p.arithmetic(1)
	not := p.accept("NOT")
	switch op := p.acceptAny("IN", "BETWEEN", "LIKE", "REGEXP", "RLIKE"); op {
	case "":
		if not {
			p.unexpected("IN", "BETWEEN", "LIKE", "REGEXP")
		}
		return e
	case "IN":
		if p.atSubquery() {
			return &In{X: e, Not: not, Query: p.subquery()}
		}
		defer p.nest()()
		p.expect("(")
		e = &In{X: e, Not: not, List: p.exprs()}
		p.expect(")")
		return e
	case "BETWEEN":
		defer p.nest()()
		low := p.arithmetic(1)
		p.expect("AND")
		return &Between{X: e, Not: not, Low: low, High: p.predicate()}
	default:
		e = &Binary{Op: strings.Replace(op, "RLIKE", "REGEXP", 1), Left: e, Right: p.arithmetic(1)}
		if not {
			return &Unary{Op: "NOT", X: e}
		}
		return e
	}
}

func precedence(op string) int {
	switch op {
	case "|":
		return 1
	case "&":
		return 2
	case "+", "-":
		return 3
	case "*", "/", "%", "DIV", "MOD":
		return 4
	case "^":
		return 5
	}
	return 0
}

func (p *parser) arithmetic(lowest int) Expr {
	e := p.unary()
	for level := precedence(p.tok.key); level >= lowest; level = precedence(p.tok.key) {
		op := strings.Replace(p.advance().key, "MOD", "%", 1)
		e = &Binary{Op: op, Left: e, Right: p.arithmetic(level + 1)}
	}
	return e
}

func (p *parser) unary() Expr {
	defer p.nest()()
	switch p.acceptAny("-", "+", "~", "!") {
	case "-":
		return negate(p.unary())
	case "+":
		return p.unary()
	case "~":
		return &Unary{Op: "~", X: p.unary()}
	case "!":
		return &Unary{Op: "NOT", X: p.unary()}
	}
	e := p.primary()
	for p.accept("->") {
		e = &Binary{Op: "->", Left: e, Right: &Literal{Kind: StringLiteral, Text: p.str()}}
	}
	return e
}

func negate(e Expr) Expr {
	l, ok := e.(*Literal)
	if !ok || l.Kind != IntLiteral && l.Kind != DecimalLiteral && l.Kind != DoubleLiteral {
		return &Binary{Op: "*", Left: &Literal{Kind: IntLiteral, Text: "-1"}, Right: e}
	}
	return &Literal{Kind: l.Kind, Text: strings.TrimPrefix("-"+l.Text, "--")}
}

func (p *parser) primary() Expr {
	if l := p.literal(); l != nil {
		return l
	}
	switch p.tok.key {
	case "(":
		return p.parenthesised()
	case "@":
		return p.variable()
	case "[":
		return p.array()
	case "CASE":
		return p.caseExpr()
	case "EXISTS":
		p.advance()
		return &Subquery{Exists: true, Query: p.subquery()}
	case "INTERVAL":
		if next := p.peek(); next.kind != tokEOF && (next.kind != tokSymbol || next.key == "-" || next.key == "(") && !reserved(next.key, p.version) {
			p.advance()
			return &Interval{N: p.expr(), Unit: p.unit()}
		}
	case "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP", "CURRENT_USER", "CURRENT_ROLE":
		call := &Call{Name: strings.ToLower(p.advance().text)}
		p.accept("(", ")")
		return call
	}
	if p.tok.kind == tokWord && p.peek().key == "(" {
		return p.function()
	}
	return p.columnRef()
}

// literal reads a constant, or returns nil.
func (p *parser) literal() *Literal {
	switch p.tok.kind {
	case tokString:
		return &Literal{Kind: StringLiteral, Text: p.advance().text}
	case tokInt:
		return &Literal{Kind: IntLiteral, Text: p.advance().text}
	case tokDecimal:
		return &Literal{Kind: DecimalLiteral, Text: p.advance().text}
	case tokDouble:
		return &Literal{Kind: DoubleLiteral, Text: p.advance().text}
	case tokBinary:
		raw, err := hex.DecodeString(p.tok.text)
		if err != nil {
			p.fail("Binary literal can only contain hexadecimal digits and an even number of digits")
		}
		p.advance()
		return &Literal{Kind: BinaryLiteral, Text: string(raw)}
	}
	switch {
	case p.accept("NULL"):
		return &Literal{Kind: NullLiteral}
	case p.accept("TRUE"):
		return &Literal{Kind: BoolLiteral, Text: "1"}
	case p.accept("FALSE"):
		return &Literal{Kind: BoolLiteral, Text: "0"}
	case p.at("DATE") && p.peek().kind == tokString:
		return p.timeLiteral(DateLiteral, schema.Date)
	case p.at("DATETIME") && p.peek().kind == tokString:
		return p.timeLiteral(DateTimeLiteral, schema.DateTime)
	}
	return nil
}

func (p *parser) timeLiteral(kind LiteralKind, of schema.Kind) *Literal {
	p.advance()
	v, ok := schema.Cast(p.tok.text, schema.Type{Kind: of})
	if !ok {
		p.fail("Invalid date literal %s", p.tok.text)
	}
	p.advance()
	return &Literal{Kind: kind, Text: v.Text}
}

func (p *parser) parenthesised() Expr {
	if p.atSubquery() {
		return &Subquery{Query: p.subquery()}
	}
	items := bracketed(p, p.expr)
	if len(items) == 1 {
		return items[0]
	}
	if !p.at("IN", "(", "SELECT") && !p.at("NOT", "IN", "(", "SELECT") {
		p.unexpected()
	}
	return &Tuple{Items: items}
}

func (p *parser) variable() *Variable {
	if p.expect("@"); !p.accept("@") {
		p.unsupported("user variables")
	}
	v := &Variable{Global: p.accept("GLOBAL", ".")}
	if !v.Global && !p.accept("SESSION", ".") {
		p.accept("LOCAL", ".")
	}
	v.Name = strings.ToLower(p.ident())
	return v
}

func (p *parser) array() *Array {
	a := &Array{}
	if p.expect("["); !p.at("]") {
		a.Items = p.exprs()
	}
	p.expect("]")
	return a
}

func (p *parser) caseExpr() *Case {
	c := &Case{}
	if p.expect("CASE"); !p.at("WHEN") {
		c.Operand = p.expr()
	}
	for len(c.Whens) == 0 || p.at("WHEN") {
		p.expect("WHEN")
		cond := p.expr()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{Cond: cond, Then: p.expr()})
	}
	c.Else = p.exprAfter("ELSE")
	p.expect("END")
	return c
}

func (p *parser) unit() string {
	return p.expectAny("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND")
}

func (p *parser) columnRef() *ColumnRef {
	ref := &ColumnRef{Backquoted: p.tok.kind == tokBackquoted}
	ref.Name = p.ident()
	for p.accept(".") {
		ref.Qualifier = append(ref.Qualifier, ref.Name)
		ref.Name = p.ident()
	}
	return ref
}

// function reads a call, with the special forms that the grammar gives some names.
func (p *parser) function() Expr {
	switch word := p.tok.key; word {
	case "CAST", "CONVERT":
		p.expect(word, "(")
		c := &Cast{X: p.expr()}
		p.expect(map[string]string{"CAST": "AS", "CONVERT": ","}[word])
		c.Type = p.dataType()
		p.expect(")")
		return c
	case "EXTRACT":
		p.expect(word, "(")
		field := strings.ToLower(p.ident())
		p.expect("FROM")
		call := &Call{Name: field, Args: []Expr{p.arithmetic(1)}}
		p.expect(")")
		return call
	case "TIMESTAMPADD", "TIMESTAMPDIFF":
		p.expect(word, "(")
		call := &Call{Name: strings.ToLower(word), Args: []Expr{&Literal{Kind: StringLiteral, Text: p.unit()}}}
		p.expect(",")
		call.Args = append(call.Args, p.exprs()...)
		p.expect(")")
		return call
	case "CHAR", "IF", "LEFT", "RIGHT", "LIKE", "REGEXP", "RLIKE", "MOD", "REPLACE", "DATABASE", "SCHEMA",
		"ROW_NUMBER", "DENSE_RANK", "NTILE", "LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE":
		return p.call(p.advance().text)
	}
	return p.call(p.ident())
}

// call reads what follows a function's name.
func (p *parser) call(name string) *Call {
	c := &Call{Name: strings.ToLower(name)}
	p.expect("(")
	switch c.Name {
	case "avg", "count", "max", "min", "sum", "array_agg", "group_concat":
		c.Distinct = p.acceptAny("DISTINCT", "ALL") == "DISTINCT"
	}
	c.Star = c.Name == "count" && !c.Distinct && (p.accept("*") || p.at(")"))
	if !c.Star && !p.at(")") {
		c.Args = p.exprs()
	}
	if c.Name == "group_concat" {
		c.OrderBy, c.Separator = p.orderBy(), p.exprAfter("SEPARATOR")
	}
	p.expect(")")
	if p.accept("OVER") {
		c.Over = p.window()
	}
	return c
}

func (p *parser) window() *Window {
	w := &Window{}
	if p.expect("("); p.accept("PARTITION", "BY") {
		w.PartitionBy = p.exprs()
	}
	w.OrderBy = p.orderBy()
	if unit := p.acceptAny("ROWS", "RANGE"); unit != "" {
		between := p.accept("BETWEEN")
		from, to := p.frameBound(), "CURRENT ROW"
		if between {
			p.expect("AND")
			to = p.frameBound()
		}
		w.Frame = unit + " BETWEEN " + from + " AND " + to
	}
	p.expect(")")
	return w
}

func (p *parser) frameBound() string {
	if p.accept("CURRENT", "ROW") {
		return "CURRENT ROW"
	}
	distance := p.acceptAny("UNBOUNDED")
	if distance == "" {
		distance = strconv.Itoa(p.integer())
	}
	return distance + " " + p.expectAny("PRECEDING", "FOLLOWING")
}
