package judge

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

type csvReader struct {
	separator, delimiter []byte
	enclose, escape      byte
	trim                 bool
	special              [256]bool // the bytes that end a run of plain text
	unescaped            []byte    // the fields of one record that had escapes
}

// record is what splitting a record has shown.
type record struct {
	fields    int
	end       int  // where its delimiter starts, or the text ends
	open      bool // the text ends inside quotes or an escape
	irregular bool // it uses quotes in a way that StarRocks reads unlike anyone else
}

func (j *Judge) setUpCSV(s starrocks.Settings) {
	separator, delimiter := clauses.Delimiters(s)
	j.csv = csvReader{separator: []byte(separator), delimiter: []byte(delimiter), enclose: s.Enclose, escape: s.Escape, trim: s.TrimSpace}
	for _, c := range []byte{separator[0], delimiter[0], s.Enclose, s.Escape} {
		j.csv.special[c] = true
	}
	j.values = make([]value, len(j.fields))
	j.blind = j.blind || len(delimiter) > 1
}

func (r *csvReader) quoted() bool { return r.enclose|r.escape != 0 }

func (j *Judge) csvRows(message []byte, each func(Row)) Result {
	r := &j.csv
	var result Result
	var last record
	j.spans = j.spans[:0]
	for start := 0; start < len(message); start += last.end + len(r.delimiter) {
		if last = r.next(message[start:], j.values); last.open || len(r.delimiter) > 1 && start+last.end == len(message) {
			result = runsOn(message[start:], last.open)
			break
		}
		if last.fields > 0 {
			j.spans = append(j.spans, span{start: start, end: start + last.end})
		}
	}
	if len(r.delimiter) > 1 && result.Fate == Read {
		result = runsOn(nil, false)
	}

	result.Rows = len(j.spans)
	alone := result.Rows == 1 && len(result.Rest) == 0
	for i, s := range j.spans {
		row := Row{Index: i, Text: message[s.start:s.end:s.end], Whole: alone}
		if !alone || last.fields == 0 {
			last = r.split(row.Text, j.values)
		}
		j.decideRecord(&row, last)
		// Under a delimiter of several bytes, the first record begins with whatever the last message left.
		if last.irregular || s.start == 0 && len(r.delimiter) > 1 {
			row.Verdict = Unsure
		}
		each(row)
	}
	return result
}

func runsOn(rest []byte, open bool) Result {
	why := "Routine Load ends each message with only the first byte of the row delimiter, which joins it to the next"
	if open {
		why = "The message ends inside quotes or an escape, which joins it to the next"
	}
	return Result{Fate: RunsOn, Rest: rest, Code: deadletter.ColumnCount, Message: why}
}

func (j *Judge) decideRecord(row *Row, rec record) {
	switch {
	case rec.fields != len(j.values):
		row.Verdict, row.Code = Rejected, deadletter.ColumnCount
		row.Message = fmt.Sprintf("The job expects %d fields, but the row has %d when split at %q", len(j.values), rec.fields, j.csv.separator)
	case !utf8.Valid(row.Text):
		row.Verdict, row.Code, row.Message = Rejected, deadletter.InvalidUTF8, invalidUTF8("row", row.Text)
	default:
		j.decide(row)
	}
}

func invalidUTF8(what string, b []byte) string {
	at := 0
	for at < len(b) {
		r, size := utf8.DecodeRune(b[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Sprintf("Invalid UTF-8 %s: byte 0x%02x at position %d", what, b[at], at)
		}
		at += size
	}
	return "Invalid UTF-8 " + what
}

// next splits the first record of b. A blank one has no fields.
func (r *csvReader) next(b []byte, values []value) record {
	if !r.quoted() {
		if end := bytes.Index(b, r.delimiter); end >= 0 {
			b = b[:end]
		}
	}
	return r.split(b, values)
}

// split puts a record's fields into values, as far as there is room.
func (r *csvReader) split(b []byte, values []value) record {
	switch {
	case r.quoted():
		return r.splitQuoted(b, values)
	case len(b) == 0:
		return record{}
	}
	rec := record{end: len(b)}
	first, single := r.separator[0], len(r.separator) == 1
	for {
		var end int
		if single {
			end = bytes.IndexByte(b, first)
		} else {
			end = bytes.Index(b, r.separator)
		}
		text := b
		if end >= 0 {
			text = b[:end]
		}
		if r.trim {
			text = bytes.Trim(text, " ")
		}
		rec.add(text, values)
		if end < 0 {
			return rec
		}
		b = b[end+len(r.separator):]
	}
}

func (rec *record) add(text []byte, values []value) {
	if rec.fields < len(values) {
		v := &values[rec.fields]
		v.text, v.form = text, csvText
		if string(text) == `\N` {
			v.form = null
		}
	}
	rec.fields++
}

// splitQuoted follows the reader that StarRocks uses once a job sets enclose or escape.
func (r *csvReader) splitQuoted(b []byte, values []value) record {
	var rec record
	r.unescaped = r.unescaped[:0]
	for i := 0; ; i += len(r.separator) {
		for r.trim && i < len(b) && b[i] == ' ' {
			i++
		}
		if rec.fields == 0 && r.endsRecord(b, i) {
			return record{end: i}
		}
		var text []byte
		text, i = r.quotedField(b, i, &rec)
		rec.add(text, values)
		if rec.open || r.endsRecord(b, i) {
			rec.end = i
			return rec
		}
	}
}

func hasPrefixAt(b []byte, i int, prefix []byte) bool {
	return i < len(b) && b[i] == prefix[0] && (len(prefix) == 1 || bytes.HasPrefix(b[i:], prefix))
}

func (r *csvReader) endsRecord(b []byte, i int) bool {
	return i == len(b) || hasPrefixAt(b, i, r.delimiter)
}

func (r *csvReader) endsField(b []byte, i int) bool {
	return r.endsRecord(b, i) || hasPrefixAt(b, i, r.separator)
}

// quotedField reads the field at b[i], and returns it with where it ends.
func (r *csvReader) quotedField(b []byte, i int, rec *record) ([]byte, int) {
	inside := !r.endsField(b, i) && b[i] == r.enclose && b[i] != r.escape
	if inside {
		i++
	}
	first, from := len(r.unescaped), i // b[from:i] is yet to be added to what is unescaped from first
	for {
		for i < len(b) && !r.special[b[i]] {
			i++
		}
		closes := inside && i < len(b) && b[i] == r.enclose && (i+1 == len(b) || b[i+1] != r.enclose)
		switch {
		case closes && r.endsField(b, i+1):
			return r.join(first, b[from:i]), i + 1
		case closes:
			inside, rec.irregular = false, true
			i++
		case i == len(b), !inside && r.endsField(b, i):
			rec.open = rec.open || inside
			// Only a job without enclose and escape trims both ends.
			rec.irregular = rec.irregular || r.trim && i > from && b[i-1] == ' '
			return r.join(first, b[from:i]), i
		case b[i] == r.enclose || b[i] == r.escape:
			r.unescaped, from = append(r.unescaped, b[from:i]...), i+1
			i, inside = r.skipEscaped(b, i, inside, rec)
		default:
			i++
		}
	}
}

func (r *csvReader) join(first int, rest []byte) []byte {
	if len(r.unescaped) == first {
		return rest
	}
	r.unescaped = append(r.unescaped, rest...)
	return r.unescaped[first:]
}

// skipEscaped steps over the quote or escape at b[i] and what it protects, and says whether quotes are still open.
func (r *csvReader) skipEscaped(b []byte, i int, inside bool, rec *record) (int, bool) {
	isQuote := b[i] == r.enclose && (inside || b[i] != r.escape)
	i++
	switch {
	case i == len(b):
		rec.open = true
		return i, inside
	case isQuote:
		rec.irregular = rec.irregular || !inside // where it protects any byte
		return i + 1, inside
	case b[i] == r.enclose || b[i] == r.escape:
		return i + 1, inside
	case hasPrefixAt(b, i, r.delimiter):
		return i + len(r.delimiter), inside
	case hasPrefixAt(b, i, r.separator):
		return i + len(r.separator), inside
	}
	// Before any other byte, an escape also ends the quotes.
	rec.irregular = true
	return i + 1, false
}

// Split returns the fields of a CSV record, with nil for NULL. ok is false unless the text is exactly one record.
func (j *Judge) Split(text []byte) (fields []*string, ok bool) {
	values := make([]value, bytes.Count(text, j.csv.separator)+1)
	rec := j.csv.next(text, values)
	if rec.open || rec.end != len(text) || rec.fields == 0 {
		return nil, false
	}
	fields = make([]*string, rec.fields)
	for i := range fields {
		if values[i].form != null {
			fields[i] = new(string(values[i].text))
		}
	}
	return fields, true
}
