package clauses

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// expr is an expression whose tokens are classified. It needs no tree: StarRocks evaluates it, not we.
type expr []token

var (
	constants = wordSet("null true false current_date current_time current_timestamp localtime localtimestamp current_user current_role")
	units     = wordSet("year quarter month week day hour minute second millisecond microsecond")
	infixes   = wordSet(`and or in like rlike regexp between div mod bitshiftleft bitshiftright bitshiftrightlogical
		+ - * / % ^ & | && || = != <> < <= > >= <=>`)
	closers = map[string]string{"(": ")", "[": "]", "{": "}", "case": "end"}
)

// classifier goes by position, so that a column may be named like a keyword, as it is when 3.1 prints it.
type classifier struct {
	tokens  []token
	at      int
	operand bool     // an operand comes next
	open    []int    // the brackets that are not yet closed
	params  []string // of lambdas
	scopes  []int    // for each of params, the number of open brackets around it
}

func classify(tokens []token) (expr, error) {
	c := classifier{tokens: tokens, operand: true}
	for ; c.at < len(tokens); c.at++ {
		read := c.afterOperand
		if c.operand {
			read = c.beforeOperand
		}
		if t := tokens[c.at]; !read() {
			return nil, fmt.Errorf("%s is out of place", t.text)
		}
	}
	switch {
	case len(c.open) > 0:
		return nil, fmt.Errorf("%s is not closed", tokens[c.open[0]].text)
	case c.operand:
		return nil, errors.New("an operand is missing at the end")
	}
	return tokens, nil
}

func (c *classifier) peek(n int) token {
	if i := c.at + n; i >= 0 && i < len(c.tokens) {
		return c.tokens[i]
	}
	return token{kind: symbol}
}

// mark classifies the current token, and says whether an operand follows.
func (c *classifier) mark(k kind, operand bool) bool {
	c.tokens[c.at].kind, c.operand = k, operand
	if k == opener {
		c.open = append(c.open, c.at)
	}
	if k == closer || k == separator && c.peek(0).is(",") {
		for n := len(c.scopes); n > 0 && c.scopes[n-1] >= len(c.open); n-- {
			c.params, c.scopes = c.params[:n-1], c.scopes[:n-1]
		}
	}
	return true
}

func (c *classifier) closeBracket() bool {
	last := len(c.open) - 1
	if last < 0 || !c.peek(0).is(closers[strings.ToLower(c.tokens[c.open[last]].text)]) {
		return false
	}
	c.mark(closer, false)
	c.open = c.open[:last]
	return true
}

// within reports whether the innermost bracket is that of a call to one of the functions.
func (c *classifier) within(functions ...string) bool {
	return len(c.open) > 0 && c.peek(c.open[len(c.open)-1]-c.at-1).is(functions...)
}

func (c *classifier) beforeOperand() bool {
	t, before, after := c.peek(0), c.peek(-1), c.peek(1)
	startsOperand := after.is("(") || after.is("-") && !c.peek(2).spaced ||
		after.kind != symbol && !infixes[strings.ToLower(after.text)] && !after.is("is", "not", "as", "then", "else", "when", "end")
	switch {
	case t.kind == text || t.kind == numeral:
		return c.mark(t.kind, false)
	case c.lambda():
		return true
	case t.is("(", "[", "{"), t.is("case") && (startsOperand || after.is("when")):
		return c.mark(opener, true)
	case t.is(")", "]", "}"):
		return before.kind == opener && (!t.is(")") || c.peek(-2).kind == function) && c.closeBracket()
	case t.is("-", "+"):
		return c.mark(sign, true)
	case t.is("~", "!", "not"):
		return c.mark(operator, true)
	case t.kind == symbol:
		return false
	case t.is("when") && before.kind == opener && before.is("case"):
		return c.mark(separator, true)
	case t.is("interval", "binary") && startsOperand, t.is("date", "datetime", "x") && after.kind == text, t.is("map") && after.is("{"):
		return c.mark(other, true)
	case t.is("array", "map") && after.is("<") && !after.spaced:
		return c.skipType("[", "{") && c.mark(typeName, true)
	case after.is("("):
		return c.mark(function, true)
	case constants[strings.ToLower(t.text)], t.text[0] == '@', after.is(".") && c.peek(3).is("("),
		before.is("(") && c.within("timestampadd", "timestampdiff", "extract"),
		t.is("floor", "ceil") && c.within("time_slice", "date_slice"),
		containsFold(c.params, t.name):
		return c.mark(other, false)
	}
	return c.mark(ref, false)
}

// lambda reads "x ->" or "(x, y) ->". An arrow before a string reads a JSON field instead.
func (c *classifier) lambda() bool {
	n, names := 1, []string{c.peek(0).name}
	if c.peek(0).is("(") {
		for names = nil; c.peek(n).name != "" && c.peek(n+1).is(",", ")"); n += 2 {
			names = append(names, c.peek(n).name)
		}
	}
	if len(names) == 0 || names[0] == "" || !c.peek(n).is("->") || c.peek(n+1).kind == text || n > 1 && !c.peek(n-1).is(")") {
		return false
	}
	for _, name := range names {
		c.params, c.scopes = append(c.params, name), append(c.scopes, len(c.open))
	}
	for range n {
		c.tokens[c.at].kind = other
		c.at++
	}
	return c.mark(separator, true)
}

// skipType marks the tokens after the current one as a type, up to one of ends.
func (c *classifier) skipType(ends ...string) bool {
	for depth := 0; depth > 0 || !c.peek(1).is(ends...); c.at++ {
		switch t := c.peek(1); {
		case t.text == "" || t.is("[", "]", "{", "}") || t.is(")") && depth == 0:
			return false
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
		c.tokens[c.at].kind = typeName
	}
	return true
}

func (c *classifier) afterOperand() bool {
	t, after := c.peek(0), c.peek(1)
	switch {
	case t.is(")", "]", "}", "end"):
		return c.closeBracket()
	case t.is("["):
		return c.mark(opener, true)
	case t.is("as") && c.within("cast"), t.is(",") && c.within("convert"):
		return c.skipType(")") && c.mark(typeName, false)
	case t.is(",", ":", "when", "then", "else", "from"):
		return len(c.open) > 0 && c.mark(separator, true)
	case t.is("is"):
		c.mark(operator, false)
		if c.at++; after.is("not") {
			c.mark(other, false)
			c.at++
		}
		return c.peek(0).is("null") && c.mark(other, false)
	case t.is("not"):
		return after.is("in", "like", "rlike", "regexp", "between") && c.mark(other, false)
	case t.is(".") && after.name != "":
		c.mark(other, false)
		c.at++
		if c.peek(1).is("(") {
			return c.mark(function, true)
		}
		return c.mark(other, false)
	case t.is("->"):
		return after.kind == text && c.mark(other, true)
	case infixes[strings.ToLower(t.text)]:
		return c.mark(operator, true)
	}
	return units[strings.ToLower(t.text)] && c.mark(other, false)
}

func parseExpr(src string, odd []string) (expr, error) {
	tokens, rest, err := lex(src, odd)
	if err != nil {
		return nil, err
	}
	if rest != "" {
		return nil, errors.New("a comma stands outside brackets")
	}
	return classify(tokens)
}

// render writes the expression on one line, as a header needs it, with each column as the function has it.
func (e expr) render(column func(token) string) string {
	var b strings.Builder
	for _, t := range e {
		if t.spaced {
			b.WriteByte(' ')
		}
		switch {
		case t.kind == ref:
			b.WriteString(column(t))
		case t.kind == text && strings.ContainsAny(t.text, "\r\n\x00\x1a"):
			b.WriteString(string(starrocks.SQL("?", unquoteText(t.text))))
		case t.bare && t.text[0] != '@' && !isWord(t.name):
			b.WriteString(string(starrocks.Name(t.name)))
		default:
			b.WriteString(t.text)
		}
	}
	return b.String()
}

// String returns the expression with the backquotes that it needs.
func (e expr) String() string {
	return e.render(func(t token) string {
		if t.lacksQuotes() {
			return string(starrocks.Name(t.name))
		}
		return t.text
	})
}

func (t token) lacksQuotes() bool { return t.kind == ref && t.bare && needsQuotes(t.name) }

func (e expr) refs() []string {
	var names []string
	for _, t := range e {
		if t.kind == ref && !containsFold(names, t.name) {
			names = append(names, t.name)
		}
	}
	return names
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// Refs names the columns that the item's expression reads, each once and as first spelt. StarRocks ignores their case.
// An item without an expression has none, as has one that [Parse] would refuse.
func (i Item) Refs() []string {
	e, _ := parseExpr(i.Expr, nil)
	return e.refs()
}

// Substitute returns an expression with each column replaced by the SQL that with returns for it, in parentheses.
// A column for which with returns "" stays.
func Substitute(expression string, with func(column string) starrocks.Raw) (starrocks.Raw, error) {
	e, err := parseExpr(expression, nil)
	if err != nil {
		return "", fmt.Errorf("read the expression %s: %w", expression, err)
	}
	return starrocks.Raw(e.render(func(t token) string {
		if sql := with(t.name); sql != "" {
			return "(" + string(sql) + ")"
		}
		return string(starrocks.Name(t.name))
	})), nil
}

// WritesNull reports whether the item's expression asks for NULL in so many words, as nullif(a, 0) does.
func (i Item) WritesNull() bool {
	e, _ := parseExpr(i.Expr, nil)
	for k, t := range e {
		if t.kind == function && t.is("nullif") || t.kind == other && t.is("null") && (k == 0 || !e[k-1].is("is", "not")) {
			return true
		}
	}
	return false
}
