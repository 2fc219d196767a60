package ingest

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A backend parses JSON lazily: one pass finds the strings, and a value is checked only when something reads it.
// So here a value is just its text, with the blanks that trail it, and its first byte tells its type.

const jsonBlanks = " \t\r\n"

// checkStrings is the first pass. It reports a raw control character in a string, and whether the last string is open.
func checkStrings(text string) (control, open bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			open = !open
		case !open:
		case c == '\\':
			i++
		case c < ' ':
			control = true
		}
	}
	return control, open
}

// cutValue splits off the value that text starts with. It only counts brackets, and reports whether they pair up.
func cutValue(text string) (value, rest string, complete bool) {
	var end int
	switch text[0] {
	case '"':
		end, complete = stringEnd(text, 0)
	case '{', '[':
		end, complete = containerEnd(text)
	default:
		end, complete = len(text), true
		if i := strings.IndexAny(text[1:], `,:[]{}"`+jsonBlanks); i >= 0 {
			end = i + 1
		}
	}
	rest = skipBlanks(text[end:])
	return text[:len(text)-len(rest)], rest, complete
}

func stringEnd(text string, start int) (end int, closed bool) {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1, true
		}
	}
	return len(text), false
}

func containerEnd(text string) (end int, balanced bool) {
	braces, brackets := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end, _ = stringEnd(text, i)
			i = end - 1
		case '{':
			braces++
		case '}':
			braces--
		case '[':
			brackets++
		case ']':
			brackets--
		}
		if braces+brackets == 0 {
			return i + 1, braces == 0
		}
	}
	return len(text), false
}

func skipBlanks(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}

func trimBlanks(value string) string { return strings.TrimRight(value, jsonBlanks) }

func isNull(value string) bool { return value[0] == 'n' && trimBlanks(value) == "null" }

func startsValue(c byte) bool { return strings.IndexByte(`{["tfn-0123456789`, c) >= 0 }

// cursor walks the members of an object or the elements of an array.
type cursor struct {
	rest    string
	started bool
	broken  bool // the walk met something out of place, which rest starts with
}

func enter(container string) cursor { return cursor{rest: skipBlanks(container[1:])} }

// member returns the next key, as written and in its quotes, and its value.
func (c *cursor) member() (key, value string, ok bool) {
	if !c.more('}') || !c.expect(c.rest[0] == '"') {
		return "", "", false
	}
	key, c.rest, _ = cutValue(c.rest)
	if !c.skip(':') {
		return "", "", false
	}
	value, ok = c.value()
	return trimBlanks(key), value, ok
}

func (c *cursor) element() (value string, ok bool) {
	if !c.more(']') {
		return "", false
	}
	return c.value()
}

// more steps over the comma, and reports whether an item follows.
func (c *cursor) more(closer byte) bool {
	if !c.expect(c.rest != "") || c.rest[0] == closer {
		return false
	}
	first := !c.started
	c.started = true
	return first || c.skip(',') && c.expect(c.rest != "")
}

func (c *cursor) value() (value string, ok bool) {
	if !c.expect(c.rest != "" && strings.IndexByte(",:]}", c.rest[0]) < 0) {
		return "", false
	}
	value, c.rest, _ = cutValue(c.rest)
	return value, true
}

func (c *cursor) skip(punctuation byte) bool {
	if c.expect(c.rest != "" && c.rest[0] == punctuation) {
		c.rest = skipBlanks(c.rest[1:])
	}
	return !c.broken
}

func (c *cursor) expect(ok bool) bool {
	c.broken = c.broken || !ok
	return !c.broken
}

// unquote returns the bytes that a closed JSON string stands for. A bad escape or half a surrogate pair fails it.
func unquote(value string) (string, bool) {
	value = trimBlanks(value)
	body := strings.TrimSuffix(value[1:], `"`)
	if !strings.Contains(body, `\`) {
		return body, true
	}
	out := make([]byte, 0, len(body))
	for {
		plain, rest, found := strings.Cut(body, `\`)
		if out = append(out, plain...); !found {
			return string(out), true
		}
		r, size := decodeEscape(rest)
		if size == 0 {
			return "", false
		}
		out, body = utf8.AppendRune(out, r), rest[size:]
	}
}

// decodeEscape reads what follows a backslash, and returns its length, or zero if it is no escape.
func decodeEscape(text string) (r rune, size int) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if i := strings.IndexAny(letters, cut(text, 1)); i >= 0 {
		return rune(meanings[i]), 1
	}
	r, ok := codeUnit(text, "u")
	switch {
	case !ok:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, len("u0000")
	}
	low, _ := codeUnit(text[len("u0000"):], `\u`)
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, 0
	}
	return r, len(`u0000\u0000`)
}

func codeUnit(text, prefix string) (rune, bool) {
	digits, ok := strings.CutPrefix(text, prefix)
	unit, err := strconv.ParseUint(cut(digits, 4), 16, 16)
	return rune(unit), ok && err == nil && len(digits) >= 4
}

// minify drops the blanks outside strings, and checks nothing.
func minify(value string) string {
	out := make([]byte, 0, len(value))
	for value = skipBlanks(value); value != ""; value = skipBlanks(value) {
		end := 1
		if value[0] == '"' {
			end, _ = stringEnd(value, 0)
		}
		out, value = append(out, value[:end]...), value[end:]
	}
	return string(out)
}
