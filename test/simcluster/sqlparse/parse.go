package sqlparse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	childrenLimit = 10000     // the FE's expr_children_limit
	tokenLimit    = 3_500_000 // the session's parse_tokens_limit
	depthLimit    = 1000      // stands in for the JVM's stack
)

// Parse reads one statement as release v does. An error's text is StarRocks' own; its MySQL code is 1064.
func Parse(sql string, v schema.Version) (Statement, error) {
	return run(sql, v, func(p *parser) Statement {
		s := p.statement()
		for p.at(";") {
			p.advance()
		}
		return s
	})
}

// ParseColumns reads the columns header of a Stream Load.
func ParseColumns(header string, v schema.Version) ([]ImportColumn, error) {
	return run(header, v, func(p *parser) []ImportColumn { return list(p, p.importColumn) })
}

// ParseExpr reads one expression, such as the where header of a Stream Load.
func ParseExpr(text string, v schema.Version) (Expr, error) {
	return run(text, v, (*parser).expr)
}

// syntaxError is how the parser's methods give up: they panic with one, and run recovers it.
type syntaxError struct{ message string }

func (e syntaxError) Error() string { return e.message }

func run[T any](src string, v schema.Version, rule func(*parser) T) (result T, err error) {
	defer func() {
		if r := recover(); r != nil {
			e, ok := r.(syntaxError)
			if !ok {
				panic(r)
			}
			err = e
		}
	}()
	if !utf8.ValidString(src) {
		src = string([]rune(src)) // The FE decodes a statement as UTF-8, so each stray byte becomes U+FFFD.
	}
	p := &parser{lexer: lexer{src: src}, version: v}
	p.advance()
	parsed := rule(p)
	if p.tok.kind != tokEOF {
		p.unexpected("<EOF>", ";")
	}
	return parsed, nil
}

type parser struct {
	lexer
	version schema.Version
	tok     token
	prevEnd int
	tokens  int
	depth   int
}

func (p *parser) advance() token {
	t := p.tok
	p.prevEnd, p.tok = t.end, p.next()
	if p.tokens++; p.tokens > tokenLimit {
		p.fail("Statement exceeds maximum length limit, please consider modify 'parse_tokens_limit' variable")
	}
	return t
}

func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.next()
}

// at reports whether the next tokens are the given keywords and symbols.
func (p *parser) at(keys ...string) bool {
	if p.tok.key != keys[0] {
		return false
	}
	ahead := p.lexer
	for _, key := range keys[1:] {
		if ahead.next().key != key {
			return false
		}
	}
	return true
}

func (p *parser) accept(keys ...string) bool {
	if !p.at(keys...) {
		return false
	}
	for range keys {
		p.advance()
	}
	return true
}

// acceptAny takes the next token if it is one of keys, and returns it or "".
func (p *parser) acceptAny(keys ...string) string {
	if slices.Contains(keys, p.tok.key) {
		return p.advance().key
	}
	return ""
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		p.expectAny(key)
	}
}

func (p *parser) expectAny(keys ...string) string {
	key := p.acceptAny(keys...)
	if key == "" {
		p.unexpected(keys...)
	}
	return key
}

func (p *parser) fail(format string, args ...any) {
	before := p.src[:p.tok.start]
	line := strings.Count(before, "\n") + 1
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	panic(syntaxError{fmt.Sprintf("Getting syntax error at line %d, column %d. Detail message: %s.",
		line, column, fmt.Sprintf(format, args...))})
}

func (p *parser) unexpected(wanted ...string) {
	input := p.src[p.tok.start:p.tok.end]
	if p.tok.kind == tokEOF {
		input = "<EOF>"
	}
	if len(wanted) == 0 {
		p.fail("No viable statement for input '%s'", input)
	}
	shown := make([]string, len(wanted))
	for i, w := range wanted {
		if shown[i] = w; w != "<EOF>" && w != anIdentifier {
			shown[i] = "'" + w + "'"
		}
	}
	p.fail("Unexpected input '%s', the most similar input is {%s}", input, strings.Join(shown, ", "))
}

// unsupported refuses what StarRocks takes and the simulator does not, in words that cannot be taken for StarRocks'.
func (p *parser) unsupported(what string) {
	panic(syntaxError{"the simulator does not support " + what})
}

// nest guards the recursion of a rule. Use it as defer p.nest()().
func (p *parser) nest() func() {
	if p.depth++; p.depth > depthLimit {
		p.fail("Statement is nested too deeply")
	}
	return func() { p.depth-- }
}

const anIdentifier = "a legal identifier"

func (p *parser) atIdent() bool {
	return p.tok.kind == tokBackquoted || p.tok.kind == tokWord && !reserved(p.tok.key, p.version)
}

func (p *parser) ident() string {
	if !p.atIdent() {
		p.unexpected(anIdentifier)
	}
	return p.advance().text
}

func (p *parser) str() string {
	if p.tok.kind != tokString {
		p.unexpected("SINGLE_QUOTED_TEXT", "DOUBLE_QUOTED_TEXT")
	}
	return p.advance().text
}

func (p *parser) identOrString() string {
	if p.tok.kind == tokString {
		return p.advance().text
	}
	return p.ident()
}

func (p *parser) integer() int {
	if p.tok.kind != tokInt {
		p.unexpected("INTEGER_VALUE")
	}
	n, err := strconv.Atoi(p.tok.text)
	if err != nil {
		p.fail("Numeric overflow %s", p.tok.text)
	}
	p.advance()
	return n
}

// name reads [[catalog.]db.]name.
func (p *parser) name() Name {
	n := Name{Name: p.ident()}
	if p.accept(".") {
		n = Name{DB: n.Name, Name: p.ident()}
	}
	if n.DB == defaultCatalog && p.accept(".") {
		n = Name{DB: n.Name, Name: p.ident()}
	}
	return n
}

const defaultCatalog = "default_catalog"

func (p *parser) dbName() string {
	name := p.ident()
	if name == defaultCatalog && p.accept(".") {
		return p.ident()
	}
	return name
}

// list reads one or more items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// bracketed reads a list in round brackets.
func bracketed[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	if !p.accept(")") {
		p.unexpected(",", ")")
	}
	return items
}

func (p *parser) property() Property {
	key := p.str()
	p.expect("=")
	return Property{Key: strings.TrimSpace(key), Value: p.str()}
}

func (p *parser) properties() Properties {
	if !p.accept("PROPERTIES") {
		return nil
	}
	return bracketed(p, p.property)
}

func (p *parser) comment() string {
	if !p.accept("COMMENT") {
		return ""
	}
	return p.str()
}

// hints reads the SET_VAR hint, if any, before the current token.
func (p *parser) hints() Properties {
	if !strings.Contains(strings.ToUpper(p.tok.hint), "SET_VAR") {
		return nil
	}
	h := &parser{lexer: lexer{src: p.tok.hint}, version: p.version}
	h.advance()
	h.expect("SET_VAR")
	return bracketed(h, func() Property {
		key := strings.ToLower(h.identOrString())
		h.expect("=")
		return Property{Key: key, Value: h.advance().text}
	})
}
