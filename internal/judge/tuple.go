package judge

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// spelling is how StarRocks renders an item of a tuple, if that is not NULL.
type spelling uint8

const (
	bare   spelling = iota // holds no comma
	quoted                 // between apostrophes, with no escapes
	free                   // anything
)

// item is one place in a rendered tuple.
type item struct {
	spelling spelling
	field    *field // nil if the judge cannot work the item out
	asText   bool   // it shows the field before its cast
	plain    bool   // an integer or a string, which leaves no room for rounding
}

// layout is what the items of a rendered tuple are. Bare items may follow: __op, and hidden columns.
type layout struct {
	source bool
	items  []item
}

func typedItem(t columnType, f *field) item {
	switch t.kind {
	case stringKind:
		return item{spelling: quoted, field: f, plain: true}
	case intKind, floatKind, boolKind, decimalKind, dateKind, datetimeKind:
		return item{spelling: bare, field: f, plain: t.kind == intKind}
	}
	return item{spelling: free}
}

// targetLayout is the tuple that the sink logs: the table's columns.
func (j *Judge) targetLayout(table starrocks.Table, partial bool, c clauses.Clauses) layout {
	var l layout
	for _, column := range table.Columns {
		f := j.fieldOf(column.Name)
		named := slices.ContainsFunc(c.Columns, func(it clauses.Item) bool { return strings.EqualFold(it.Name, column.Name) })
		if partial && f == nil && !named && !column.AutoIncrement && column.Generated == "" {
			continue
		}
		if column.AutoIncrement {
			f = nil // its NULL may be shown as 0
		}
		t, err := parseType(column.Type)
		if err != nil {
			t = columnType{}
		}
		l.items = append(l.items, typedItem(t, f))
	}
	return l
}

// sourceLayout is the tuple that a strict cast logs: the fields that are used, as the scanner read them.
func (j *Judge) sourceLayout() layout {
	l := layout{source: true}
	for i := range j.fields {
		switch f := &j.fields[i]; {
		case f.role == unused || f.implied:
		case f.role == operation:
			l.items = append(l.items, item{spelling: bare})
		case !f.loaded(), f.typ.kind == boolKind && f.role == direct: // which 3.1 reads as text
			l.items = append(l.items, item{spelling: free})
		case j.castsLater(f):
			l.items = append(l.items, item{spelling: quoted, field: f, asText: true, plain: true})
		default:
			l.items = append(l.items, typedItem(f.typ, f))
		}
	}
	return l
}

// tupleSums gathers the items of one tuple for its two keys.
type tupleSums struct{ all, plain uint64 }

func (s tupleSums) with(it item, text []byte) tupleSums {
	if it.field == nil {
		return s
	}
	if it.spelling == quoted && len(text) > 1 && text[0] == '\'' {
		text = bytes.TrimRight(text[:len(text)-1], "\x00") // a CHAR may be padded
	}
	sum := xxhash.Sum64(text)
	s.all = chain(s.all, sum)
	if it.plain {
		s.plain = chain(s.plain, sum)
	}
	return s
}

func chain(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxhash.Sum64(both[:])
}

// keys adds those of a tuple's keys that hold an item and are new.
func (l *layout) keys(keys []Key, s tupleSums) []Key {
	for _, key := range [...]Key{{ByValues, s.all}, {ByPlainValues, s.plain}} {
		if key.sum == 0 {
			continue
		}
		if l.source {
			key.sum++
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

var nullItem = []byte("NULL")

// tupleKeys adds the keys of the tuple that StarRocks would log for the row in j.values. A value in doubt is either
// NULL or what it seems to be, so the first three of those each double the readings.
func (j *Judge) tupleKeys(keys []Key, l *layout) []Key {
	readings := make([]tupleSums, 1, 8)
	for _, it := range l.items {
		if it.field == nil {
			continue
		}
		f, v := it.field, j.valueOf(it.field)
		s, text, known := j.convert(f, v), nullItem, len(readings)
		switch {
		case s == isNull, v.form == unknown:
		case s == wrongShape, s.fails() && j.refuses(f) && !it.asText:
			return keys // the row does not get that far
		case it.asText:
			j.hashed = appendQuoted(j.hashed[:0], j.text(v))
			text = j.hashed
		case !s.fails():
			j.hashed = j.render(j.hashed[:0], &f.typ, v)
			text = j.hashed
			for i := 0; s.inDoubt() && i < known && len(readings) < cap(readings); i++ {
				readings = append(readings, readings[i].with(it, nullItem))
			}
		}
		for i := range known {
			readings[i] = readings[i].with(it, text)
		}
	}
	for _, sums := range readings {
		keys = l.keys(keys, sums)
	}
	return keys
}

// Strings are not escaped, so a tuple can have any number of readings. These bound the search.
const (
	maxTupleKeys  = 32
	maxTupleSteps = 4096
)

// tupleReader finds the ways to split a tuple into a layout's items.
type tupleReader struct {
	*layout
	separator []byte
	found     []Key
	steps     int
}

// letterKeys reads a log's "[1, 'a']", or else the "1,'a'" of StarRocks' own table.
func (l *layout) letterKeys(tuple []byte) []Key {
	r := tupleReader{layout: l, separator: []byte(", ")}
	if len(tuple) > 1 && tuple[0] == '[' && tuple[len(tuple)-1] == ']' {
		r.read(tuple[1:len(tuple)-1], l.items, tupleSums{})
	}
	if len(r.found) == 0 {
		r = tupleReader{layout: l, separator: []byte(",")}
		r.read(tuple, l.items, tupleSums{})
	}
	slices.SortStableFunc(r.found, func(a, b Key) int { return int(a.Strength) - int(b.Strength) })
	return r.found
}

// read tries each end for the first of items.
func (r *tupleReader) read(b []byte, items []item, sums tupleSums) {
	if len(items) == 0 {
		if bytes.IndexByte(b, '\'') < 0 {
			r.found = r.keys(r.found, sums)
		}
		return
	}
	it := items[0]
	for end, next := 0, 0; end < len(b) && len(r.found) < maxTupleKeys && r.steps < maxTupleSteps; r.steps++ {
		if at := bytes.Index(b[next:], r.separator); at >= 0 {
			end, next = next+at, next+at+len(r.separator)
		} else {
			end, next = len(b), len(b)
		}
		text := b[:end]
		isNull := string(text) == "NULL"
		if isNull || it.spelling.fits(text) {
			r.read(b[next:], items[1:], sums.with(it, it.normal(text)))
		}
		if isNull || it.spelling == bare || it.spelling == quoted && b[0] != '\'' {
			return
		}
	}
}

func (s spelling) fits(text []byte) bool {
	switch s {
	case bare:
		return len(text) > 0 && !bytes.ContainsAny(text, `'"[]{}`)
	case quoted:
		return len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\''
	}
	return len(text) > 0
}

// normal returns a logged item as [Judge.render] writes it.
func (it item) normal(text []byte) []byte {
	if it.field != nil && it.spelling == bare && it.field.typ.kind == floatKind {
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return appendFloat(nil, f)
		}
	}
	return text
}
