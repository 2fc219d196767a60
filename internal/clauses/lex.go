package clauses

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type kind int

// The lexer tells the first five apart; classify then gives each word and symbol its part in the expression.
const (
	word kind = iota
	quoted
	symbol
	text
	numeral

	ref      // a column
	function // the name in a call
	operator
	sign      // a minus or plus before an operand
	opener    // a bracket, or CASE
	closer    // a bracket, or END
	separator // a comma, WHEN and the like, which end one operand list entry
	typeName  // any token of a type
	other     // NULL, a unit, a field, a lambda's parameter
)

type token struct {
	kind   kind
	text   string // as written
	name   string // of a word or quoted name
	spaced bool   // white space comes before it
	bare   bool   // a name that was written without backquotes
}

func (t token) is(texts ...string) bool {
	for _, s := range texts {
		if strings.EqualFold(t.text, s) {
			return true
		}
	}
	return false
}

var (
	blank      = regexp.MustCompile(`^(?:[ \t\r\n\x{3000}]+|--[^\r\n]*|/\*(?s:.*?)\*/)+`)
	number     = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)
	letters    = regexp.MustCompile(`^@{0,2}[\w$\x{80}-\x{2fff}\x{3001}-\x{ffff}]+`)
	backquoted = regexp.MustCompile("^`(?:[^`]|``)*`")
	literal    = regexp.MustCompile(`(?s)^(?:'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*")`)
	symbols    = regexp.MustCompile(`^(?:<=>|<=|>=|<>|!=|->|&&|\|\||[-+*/%^&|~!=<>()\[\]{},.:])`)
)

// lex reads one expression from the front of src, up to a comma outside brackets, and returns what follows it.
// odd are names that 3.1 prints without the backquotes they need, longest first.
func lex(src string, odd []string) (tokens []token, rest string, err error) {
	for depth := 0; ; {
		space := blank.FindString(src)
		if src = src[len(space):]; src == "" || depth == 0 && src[0] == ',' {
			return tokens, src, nil
		}
		t, err := next(src, odd)
		if err != nil {
			return nil, "", err
		}
		src, t.spaced = src[len(t.text):], space != "" && len(tokens) > 0
		if t.is("(", "[", "{") {
			depth++
		} else if t.is(")", "]", "}") {
			depth--
		}
		tokens = append(tokens, t)
	}
}

func next(src string, odd []string) (token, error) {
	for _, name := range odd {
		if n := len(name); len(src) >= n && strings.EqualFold(src[:n], name) && letters.FindString(src[n:]) == "" {
			return token{kind: quoted, text: src[:n], name: src[:n], bare: true}, nil
		}
	}
	if s := backquoted.FindString(src); s != "" {
		return token{kind: quoted, text: s, name: unquoteName(s)}, nil
	}
	if s := literal.FindString(src); s != "" {
		return token{kind: text, text: s}, nil
	}
	digits, name := number.FindString(src), letters.FindString(src)
	switch s := symbols.FindString(src); {
	case digits != "" && len(digits) >= len(name):
		return token{kind: numeral, text: digits}, nil
	case name != "":
		return token{kind: word, text: name, name: name, bare: true}, nil
	case s != "":
		return token{kind: symbol, text: s}, nil
	case strings.ContainsAny(src[:1], "'\"`"):
		return token{}, errors.New("a quote is not closed")
	}
	return token{}, fmt.Errorf("%q cannot stand outside quotes", []rune(src)[0])
}

func unquoteName(s string) string { return strings.ReplaceAll(s[1:len(s)-1], "``", "`") }

var escapes = map[byte]string{'n': "\n", 't': "\t", 'r': "\r", 'b': "\b", '0': "\x00", 'Z': "\x1a", '_': `\_`, '%': `\%`}

// unquoteText returns the value of a string literal.
func unquoteText(s string) string {
	var b strings.Builder
	for i := 1; i < len(s)-1; i++ {
		escaped := s[i] == '\\'
		if escaped || s[i] == s[0] {
			i++
		}
		if decoded, ok := escapes[s[i]]; ok && escaped {
			b.WriteString(decoded)
		} else {
			b.WriteByte(s[i])
		}
	}
	return b.String()
}
