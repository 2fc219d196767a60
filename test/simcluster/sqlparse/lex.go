package sqlparse

import (
	"strings"
	"unicode/utf8"
)

type tokenKind int

const (
	tokEOF tokenKind = iota
	tokWord
	tokBackquoted
	tokString
	tokBinary
	tokInt
	tokDecimal
	tokDouble
	tokSymbol
	tokInvalid
)

type token struct {
	kind       tokenKind
	text       string // decoded for strings and backquoted names
	key        string // a word in upper case, or a symbol
	hint       string // the body of a /*+ */ comment just before the token
	start, end int
}

// lexer yields tokens on demand, so that a statement of many megabytes is never held as a list of them.
type lexer struct {
	src string
	pos int
}

const ideographicSpace = "\u3000"

func (l *lexer) next() token {
	hint := l.skipBlanks()
	t := token{start: l.pos, hint: hint}
	rest := l.src[l.pos:]
	n := 0
	switch {
	case rest == "":
	case rest[0] == '\'' || rest[0] == '"':
		t.kind = tokString
		t.text, n = scanString(rest)
	case rest[0] == '`':
		t.kind = tokBackquoted
		t.text, n = scanBackquoted(rest)
	case len(rest) > 1 && (rest[0] == 'x' || rest[0] == 'X') && (rest[1] == '\'' || rest[1] == '"'):
		t.kind = tokBinary
		if t.text, n = scanString(rest[1:]); n > 0 {
			n++
		}
	default:
		t.kind, n = scanBare(rest)
		t.text = rest[:n]
		if t.kind == tokWord || t.kind == tokSymbol {
			t.key = strings.ToUpper(t.text)
		}
	}
	if n == 0 && rest != "" {
		_, n = utf8.DecodeRuneInString(rest)
		t.kind = tokInvalid
	}
	l.pos += n
	t.end = l.pos
	return t
}

func (l *lexer) skipBlanks() (hint string) {
	for {
		rest := l.src[l.pos:]
		switch {
		case rest == "":
			return hint
		case rest[0] == ' ' || rest[0] == '\n' || rest[0] == '\t' || rest[0] == '\r':
			l.pos++
		case strings.HasPrefix(rest, ideographicSpace):
			l.pos += len(ideographicSpace)
		case strings.HasPrefix(rest, "--"):
			line, _, _ := strings.Cut(rest, "\n")
			l.pos += len(line)
		case strings.HasPrefix(rest, "/*"):
			body, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return hint
			}
			if text, ok := strings.CutPrefix(body, "+"); ok {
				hint = text
			}
			l.pos += len(body) + len("/**/")
		default:
			return hint
		}
	}
}

// scanString decodes the literal that s starts with. Its length is 0 if it is not closed.
func scanString(s string) (value string, length int) {
	quote := s[0]
	var b strings.Builder
	from := 1
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && i+1 < len(s):
			b.WriteString(s[from:i])
			i++
			b.WriteString(unescape(s[i : i+1]))
			from = i + 1
		case s[i] != quote:
		case i+1 < len(s) && s[i+1] == quote:
			i++
			b.WriteString(s[from:i])
			from = i + 1
		case from == 1:
			return s[1:i], i + 1
		default:
			b.WriteString(s[from:i])
			return b.String(), i + 1
		}
	}
	return "", 0
}

func unescape(c string) string {
	if i := strings.Index("ntrb0Z", c); i >= 0 {
		return "\n\t\r\b\x00\x1a"[i : i+1]
	}
	if c == "%" || c == "_" {
		return `\` + c
	}
	return c
}

// scanBackquoted drops every backquote, doubled ones included, as StarRocks does: no name can hold one.
func scanBackquoted(s string) (name string, length int) {
	for i := 1; i < len(s); i++ {
		if s[i] != '`' {
			continue
		}
		if !strings.HasPrefix(s[i+1:], "`") {
			return strings.ReplaceAll(s[1:i], "`", ""), i + 1
		}
		i++
	}
	return "", 0
}

// scanBare reads a word, a number or a symbol. The longest reading wins, so 1a is a word and 1e3 a number.
func scanBare(s string) (tokenKind, int) {
	kind, number := scanNumber(s)
	if word := wordLength(s); word > number {
		return tokWord, word
	}
	if number > 0 {
		return kind, number
	}
	for _, symbol := range [...]string{"<=>", "<=", ">=", "<>", "!=", "||", "&&", "->"} {
		if s[0] == symbol[0] && strings.HasPrefix(s, symbol) {
			return tokSymbol, len(symbol)
		}
	}
	if strings.IndexByte("(),.;=<>+-*/%!&|^~@[]{}:", s[0]) >= 0 {
		return tokSymbol, 1
	}
	return tokInvalid, 0
}

func wordLength(s string) int {
	for i, r := range s {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || r == '$' || 0x80 <= r && r <= 0xffff
		if !letter && (r < '0' || r > '9') {
			return i
		}
	}
	return len(s)
}

func scanNumber(s string) (tokenKind, int) {
	kind, n := tokInt, digits(s)
	if strings.HasPrefix(s[n:], ".") {
		if fraction := digits(s[n+1:]); n+fraction > 0 {
			kind, n = tokDecimal, n+1+fraction
		}
	}
	if n == 0 || n == len(s) || s[n] != 'e' && s[n] != 'E' {
		return kind, n
	}
	end := n + 1
	if end < len(s) && (s[end] == '+' || s[end] == '-') {
		end++
	}
	if exponent := digits(s[end:]); exponent > 0 {
		return tokDouble, end + exponent
	}
	return kind, n
}

func digits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
