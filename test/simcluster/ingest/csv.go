package ingest

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func scanCSV(l *load, messages []Message) *Abort {
	options := l.plan.CSV
	options.Separator, options.RowDelimiter = cmp.Or(options.Separator, "\t"), cmp.Or(options.RowDelimiter, "\n")
	var stream strings.Builder
	ends := make([]int, len(messages))
	for i, m := range messages {
		stream.Write(m.Value)
		ends[i] = stream.Len()
		if l.plan.Routine {
			// Only the delimiter's first byte follows a message, so with a longer delimiter messages run together.
			stream.WriteByte(options.RowDelimiter[0])
		}
	}
	reader := csvReader{CSVOptions: options, text: stream.String()}
	for range options.SkipHeader {
		reader.line()
	}
	for message, index := 0, 0; !reader.done(); {
		record := reader.next()
		if record.fields == nil {
			continue
		}
		for message < len(messages)-1 && record.start >= ends[message] {
			message, index = message+1, 0
		}
		l.readRecord(record, messages[message].origin(index, record.text), options)
		index++
		if len(l.chunk) < l.chunkSize {
			continue
		}
		if abort := l.flush(); abort != nil {
			return abort
		}
	}
	return nil
}

func (l *load) readRecord(record csvRecord, origin Origin, options CSVOptions) {
	reject := func(kind Kind, column, message string) {
		l.rejectScanned(Rejection{Origin: origin, Kind: kind, Column: column, Message: message, RowText: record.raw})
		l.record(origin, message, record.raw)
	}
	if len(record.fields) != len(l.fields) {
		reject(ColumnCount, "", columnCountMessage(l.plan.Version, len(l.fields), len(record.fields), options))
		return
	}
	if !utf8.ValidString(record.raw) {
		reject(InvalidUTF8, "", "Invalid UTF-8 row")
		return
	}
	source := make([]schema.Value, len(l.fields))
	for i, text := range record.fields {
		f := &l.fields[i]
		if !f.used || text == `\N` {
			continue
		}
		instead, allowed := l.plan.Rules.apply(f, text)
		if v, ok := convertCSV(instead, f.typ); ok && allowed {
			source[i] = v
		} else if l.plan.Strict {
			reject(failureKind(text, f.typ), f.name, badFieldMessage(l.plan.Version, f, i, text))
			return
		}
	}
	l.chunk = append(l.chunk, row{origin: origin, source: source})
}

func columnCountMessage(version schema.Version, want, got int, options CSVOptions) string {
	counts := fmt.Sprintf("Target column count: %d doesn't match source value column count: %d.", want, got)
	if version < schema.V33 {
		return fmt.Sprintf("%sColumn delimiter: %s,Row delimiter: %s.", counts, byteCodes(options.Separator), byteCodes(options.RowDelimiter))
	}
	return fmt.Sprintf("%s Column separator: '%s', Row delimiter: '%s'", counts, printable(options.Separator), printable(options.RowDelimiter))
}

func byteCodes(delimiter string) string {
	return strings.Trim(fmt.Sprintf("%d", []byte(delimiter)), "[]")
}

func printable(delimiter string) string {
	var out []byte
	for _, c := range []byte(delimiter) {
		switch {
		case c == '\n':
			out = append(out, `\n`...)
		case c == '\t':
			out = append(out, `\t`...)
		case ' ' <= c && c <= '~':
			out = append(out, c)
		default:
			out = fmt.Appendf(out, "0x%x", c)
		}
	}
	return string(out)
}

func badFieldMessage(version schema.Version, f *field, position int, text string) string {
	if version < schema.V33 {
		return fmt.Sprintf("The field %d is out of range. Value is %s.The type of '%s' is %s", position, text, f.name, f.typ)
	}
	return fmt.Sprintf("The field (name = %s, pos = %d) is out of range. Type: %s, Value length: %d, Value: %s",
		f.name, position, f.typ, len(text), text)
}

// convertCSV reads a field. It takes more forms of number than CAST does, and checks lengths and precision at once.
func convertCSV(text string, to schema.Type) (schema.Value, bool) {
	switch to.Kind {
	case schema.Float, schema.Double:
		f, ok := schema.ParseFloat(text)
		return schema.Text(schema.FormatFloat(f, to.Kind)), ok
	case schema.Array:
		return convertCSVArray(text, *to.Elem)
	}
	if v, ok := schema.Cast(text, to); ok {
		return v, schema.Fits(v, to)
	}
	f, isNumber := schema.ParseFloat(text)
	switch {
	case isNumber && to.Kind == schema.Boolean:
		return boolean(f != 0), true
	case isNumber && (to.Kind == schema.BigInt || to.Kind == schema.LargeInt):
		// These go through a decimal, since a double would lose digits.
		decimal, _ := schema.Cast(text, schema.Type{Kind: schema.Decimal, Precision: 27, Scale: 9})
		whole, _, _ := strings.Cut(decimal.Text, ".")
		return schema.Cast(whole, to)
	case isNumber && to.Kind.IsInteger():
		return truncate(f, to)
	default:
		return schema.Value{}, false
	}
}

// convertCSVArray wants double quotes around strings and times. One bad element fails the whole field.
func convertCSVArray(text string, elem schema.Type) (schema.Value, bool) {
	items, ok := schema.SplitArray(text)
	elements := make([]schema.Value, len(items))
	for i := 0; ok && i < len(items); i++ {
		item := items[i]
		if item == "null" {
			continue
		}
		if elem.Kind > schema.Decimal && elem.Kind != schema.Array {
			if len(item) < 2 || item[0] != '"' || item[len(item)-1] != '"' {
				return schema.Value{}, false
			}
			item = strings.ReplaceAll(item[1:len(item)-1], `""`, `"`)
		}
		elements[i], ok = convertCSV(item, elem)
	}
	return schema.ArrayOf(elements, elem), ok
}

// truncate cuts f toward zero, and reports whether that fits the integer type.
func truncate(f float64, to schema.Type) (schema.Value, bool) {
	return schema.Cast(strconv.FormatFloat(math.Trunc(f), 'f', 0, 64), to)
}

func boolean(b bool) schema.Value {
	if b {
		return schema.Text("1")
	}
	return schema.Text("0")
}
