package errorlog

import (
	"strconv"
	"strings"
)

// certainty is how sure it is that a row ends at some place.
type certainty int

const (
	open   certainty = iota // the row is unfinished, so a later end is better
	unsure                  // the text says nothing
	likely
	sure // what follows cannot be part of the row
)

// rowReader judges ever longer starts of one row, each up to the start of a line. It reads each byte once.
type rowReader func(tail string) certainty

func (p *splitter) rowReader(s span, firstEnd int) rowReader {
	row := strings.TrimRight(p.text[s.rowStart:firstEnd], "\n")
	switch s.reason.stageIn(row, p.opts) {
	case csvRow, unknownStage:
		return csvReader(s.reason, p.opts)
	case jsonRow, jsonOrAvro:
		return jsonReader()
	case tuple, chunkTuple, autoIncrement:
		return tupleReader()
	case jsonFatal, jsonCut:
		return snippetReader
	}
	return func(string) certainty { return likely }
}

func csvReader(r reason, opts Options) rowReader {
	delimiter := r.rowDelimiter(opts)
	plain := opts.Format == formatCSV && !opts.Quoted
	switch {
	case plain && delimiter == "\n":
		return func(string) certainty { return sure }
	case plain:
		return fieldCounter(r)
	}
	var q quotes
	wasInside := false
	return func(tail string) certainty {
		q.scan(tail)
		delimited := strings.HasSuffix(tail, delimiter+"\n") || strings.HasSuffix(tail, delimiter+"\n\n")
		switch {
		case q.inside:
			wasInside = true
			return open
		case delimited && (!wasInside || !q.broken):
			return likely
		case opts.Quoted || wasInside:
			return open
		}
		return unsure
	}
}

// fieldCounter reads a record in which a line feed is data, by the number of fields that the message reports.
func fieldCounter(r reason) rowReader {
	want, err := strconv.Atoi(r.count)
	separator := decodeDelimiter(r.separator)
	read, fields := 0, 1
	return func(tail string) certainty {
		if err != nil || separator == "" {
			return unsure
		}
		fields += strings.Count(tail[read:], separator)
		read = len(tail)
		if fields == want {
			return likely
		}
		return open
	}
}

// quotes follows the enclosed fields of a CSV record. Only double quotes count: an apostrophe proves too little.
type quotes struct {
	read   int
	inside bool
	broken bool // a field went on after its closing quote, so the quotes are likely plain data
}

func (q *quotes) scan(text string) {
	for ; q.read < len(text); q.read++ {
		i := q.read
		switch c := text[i]; {
		case !q.inside:
			q.inside = c == '"' && (i == 0 || !isWordByte(text[i-1]))
		case (c == '"' || c == '\\') && strings.HasPrefix(text[i+1:], `"`), c == '\\' && strings.HasPrefix(text[i+1:], `\`):
			q.read++
		case c == '"':
			q.inside = false
			q.broken = q.broken || i+1 < len(text) && isWordByte(text[i+1])
		}
	}
}

func isWordByte(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' }

func isLetter(c byte) bool { return c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z' }

// braces follows the nesting of JSON that need not be valid.
type braces struct {
	read, depth int
	inString    bool
}

func (b *braces) balanced(text string) bool {
	for ; b.read < len(text); b.read++ {
		switch c := text[b.read]; {
		case c == '"':
			b.inString = !b.inString
		case b.inString && c == '\\':
			b.read++
		case b.inString:
		case c == '{':
			b.depth++
		case c == '}':
			b.depth--
		}
	}
	return b.depth == 0 && !b.inString
}

func wholeJSON(row string) bool { return new(braces).balanced(row) }

func jsonReader() rowReader {
	var b braces
	first, cut := true, false
	return func(tail string) certainty {
		if b.balanced(tail) && !cut {
			return sure
		}
		if first && endsWithMeta(tail) {
			return likely
		}
		// A string holds no raw line feed: the object was cut, and no later brace is its own.
		first, cut = false, cut || b.inString
		return open
	}
}

func endsWithMeta(tail string) bool {
	_, ok := new(Entry).cutMeta(strings.TrimRight(tail, "\n"))
	return ok
}

func snippetReader(tail string) certainty {
	if endsWithMeta(tail) || strings.TrimRight(tail, "\n") == "" {
		return sure
	}
	return unsure
}

// tupleReader reads "[1, 'text']". Its strings are not escaped, so only the closing bracket is a must.
func tupleReader() rowReader {
	read, inString, wasOpen := 0, false, false
	return func(tail string) certainty {
		row := strings.TrimRight(tail, "\n")
		if i := strings.LastIndexByte(row[read:], '\''); i >= 0 {
			after := row[read+i+1:]
			inString = after == "" || !strings.ContainsAny(after[:1], ",]}")
		}
		read = len(row)
		switch {
		case row == "":
			return sure
		case !strings.HasSuffix(row, "]"):
			wasOpen = true
			return open
		case inString && !wasOpen:
			return unsure // or an apostrophe in a JSON column
		}
		return likely
	}
}
