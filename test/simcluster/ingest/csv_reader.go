package ingest

import "strings"

// csvReader cuts a byte stream into records. It knows nothing of the messages that the stream was joined from.
type csvReader struct {
	CSVOptions
	text string
	pos  int
}

type csvRecord struct {
	start  int
	text   string   // without its delimiter
	raw    string   // as the error log shows it
	fields []string // nil for a blank line
}

func (r *csvReader) done() bool { return r.pos >= len(r.text) }

func (r *csvReader) next() csvRecord {
	if r.Enclose != 0 || r.Escape != 0 {
		return r.nextQuoted()
	}
	record := csvRecord{start: r.pos}
	if record.text = r.line(); record.text == "" {
		return record
	}
	record.raw, record.fields = record.text, strings.Split(record.text, r.Separator)
	if r.TrimSpace {
		for i, f := range record.fields {
			record.fields[i] = strings.Trim(f, " ")
		}
	}
	return record
}

// line reads up to the next row delimiter, whatever the quotes.
func (r *csvReader) line() string {
	line, rest, _ := strings.Cut(r.text[r.pos:], r.RowDelimiter)
	r.pos = len(r.text) - len(rest)
	return line
}

// nextQuoted is the reader that enclose or escape switches on. Its records keep their delimiter in the log.
func (r *csvReader) nextQuoted() csvRecord {
	record := csvRecord{start: r.pos}
	r.skipSpaces()
	if r.done() || r.skip(r.RowDelimiter) {
		return record
	}
	for more := true; more; more = r.skip(r.Separator) {
		r.skipSpaces()
		record.fields = append(record.fields, r.field())
		if r.at(r.RowDelimiter) {
			break
		}
	}
	// At the end of the input the reader supplies a delimiter, even if an open quote has swallowed the real one.
	record.raw = r.text[record.start:r.pos] + r.RowDelimiter
	record.text = strings.TrimSuffix(r.text[record.start:r.pos], r.RowDelimiter)
	r.skip(r.RowDelimiter)
	return record
}

// field reads up to the next separator or delimiter that is neither quoted nor escaped.
//
// StarRocks removes the closing quote by cutting the field's last byte, so "a"b gives a". An escape before
// an ordinary byte ends the quoting, and outside quotes a quote acts as an escape.
func (r *csvReader) field() string {
	var value []byte
	enclosed := !r.done() && r.text[r.pos] == r.Enclose
	if enclosed {
		r.pos++
		value = r.quotedPart()
	}
	padded, length := enclosed && r.TrimSpace && r.at(" "), len(value)
	for !r.done() && !r.at(r.RowDelimiter) && !r.at(r.Separator) {
		switch c := r.take(1); c[0] {
		case r.Escape:
			value = append(value, r.escaped()...)
		case r.Enclose:
			value = append(value, r.take(1)...)
		default:
			value = append(value, c...)
		}
	}
	if padded {
		value = value[:length]
	}
	if enclosed && len(value) > 0 {
		value = value[:len(value)-1]
	}
	return string(value)
}

// quotedPart reads through the closing quote, which it leaves in the result.
func (r *csvReader) quotedPart() []byte {
	var value []byte
	for !r.done() {
		switch c := r.take(1); c[0] {
		case r.Enclose:
			if value = append(value, c...); !r.skip(c) {
				return value
			}
		case r.Escape:
			literal := r.escaped()
			if value = append(value, literal...); literal == "" {
				return value
			}
		default:
			value = append(value, c...)
		}
	}
	return value
}

// escaped reads what follows an escape, if that is something with a meaning to take away.
func (r *csvReader) escaped() string {
	for _, special := range []string{string([]byte{r.Enclose}), string([]byte{r.Escape}), r.RowDelimiter, r.Separator} {
		if r.skip(special) {
			return special
		}
	}
	return ""
}

func (r *csvReader) at(s string) bool { return strings.HasPrefix(r.text[r.pos:], s) }

func (r *csvReader) skip(s string) bool { return r.at(s) && r.take(len(s)) != "" }

func (r *csvReader) take(n int) string {
	start := r.pos
	r.pos = min(r.pos+n, len(r.text))
	return r.text[start:r.pos]
}

func (r *csvReader) skipSpaces() {
	for r.TrimSpace && r.at(" ") {
		r.pos++
	}
}
