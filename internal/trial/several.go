package trial

import (
	"bytes"
	"slices"
)

// A load's count shows that a row swallowed the next, but only if nothing else in the load is read as a row too many.
// So the texts that could be are kept out.

// oneRecord reports whether StarRocks would end a CSV record at the delimiter after text, and no sooner.
func (f *framing) oneRecord(text []byte) bool {
	delimiter, separator, s := []byte(f.delimiter), []byte(f.separator), f.settings
	rest := slices.Concat(text, delimiter)
	if !f.quoted {
		return bytes.Index(rest, delimiter) == len(text)
	}
	skip := func(prefix ...byte) (found bool) {
		rest, found = bytes.CutPrefix(rest, prefix)
		return found
	}
	for enclosed, atStart := false, true; len(rest) > 0; {
		wasAtStart := atStart
		atStart = false
		switch {
		case skip(s.Escape): // before an ordinary byte, it ends the quoting
			enclosed = (skip(s.Enclose) || skip(s.Escape) || skip(delimiter...) || skip(separator...)) && enclosed
		case skip(s.Enclose):
			if enclosed {
				enclosed = skip(s.Enclose)
			} else if enclosed = wasAtStart; !enclosed {
				rest = rest[min(1, len(rest)):] // within a field, a quote acts as an escape
			}
		case !enclosed && skip(delimiter...):
			return len(rest) == 0
		case !enclosed && skip(separator...), wasAtStart && s.TrimSpace && skip(' '):
			atStart = true
		default:
			rest = rest[1:]
		}
	}
	return false
}

// severalValues reports whether anything follows the bracket that closes a JSON object, which need not be valid.
func severalValues(object []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(object); i++ {
		switch c := object[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i < len(object)-1
			}
		}
	}
	return false
}
