package redact

import "strings"

// csvLayout is a CSV job's dialect, and which of its fields to hide.
type csvLayout struct {
	separator       string
	enclose, escape byte
	trim            bool
	hidden          []bool
}

// split returns a row's fields as they are written, or nothing unless it has as many as the job reads: with one
// separator too many or too few, any value may be in any place.
func (l csvLayout) split(row string) []string {
	var fields []string
	start, quoted := 0, false
	for i := 0; i < len(row); i++ {
		switch c := row[i]; {
		case c == l.escape && c != 0 && c != l.enclose:
			i++
		case c == l.enclose && c != 0 && quoted && i+1 < len(row) && row[i+1] == c:
			i++
		case c == l.enclose && c != 0:
			if !quoted && strings.TrimLeft(row[start:i], " ") != "" || !quoted && !l.trim && i > start {
				return nil // a quote inside a field, which releases read differently
			}
			quoted = !quoted
		case !quoted && strings.HasPrefix(row[i:], l.separator):
			fields = append(fields, row[start:i])
			start = i + len(l.separator)
			i = start - 1
		}
	}
	if fields = append(fields, row[start:]); quoted || len(fields) != len(l.hidden) {
		return nil
	}
	return fields
}

// csvRow hides the fields that any layout which fits the row hides.
func (w *pass) csvRow(row string) (string, bool) {
	var fields []string
	var first csvLayout
	for _, l := range w.csv {
		split := l.split(row)
		switch {
		case split == nil:
			continue
		case fields == nil:
			fields, first = split, l
		case l.separator != first.separator || l.enclose != first.enclose || l.escape != first.escape:
			return "", false
		}
		for i, value := range split {
			if l.hidden[i] {
				w.hide(strings.Trim(value, " "+string(rune(l.enclose))))
				fields[i] = Mask
			}
		}
	}
	for i, field := range fields {
		fields[i] = w.embedded(field, first.enclose)
	}
	return strings.Join(fields, first.separator), fields != nil
}

// embedded hides a field that holds JSON with something to hide. It is not rewritten, which would take the job's quoting.
func (w *pass) embedded(field string, enclose byte) string {
	text := strings.Trim(field, " ")
	if quote := string(rune(enclose)); enclose != 0 && strings.HasPrefix(text, quote) {
		text = strings.ReplaceAll(strings.TrimSuffix(text[1:], quote), quote+quote, quote)
	}
	if field == Mask || !looksLikeJSON(text) {
		return field
	}
	if after, ok := w.jsonText(text, 1); ok && after == text {
		return field
	}
	return Mask
}
