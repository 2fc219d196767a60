package ingest

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const maxSnippet = 64

// jsonScanner finds the objects in each message. Whatever goes wrong at that level aborts the load.
type jsonScanner struct {
	*load
	lines   sourceLines
	root    jsonPath
	paths   []jsonPath
	byName  map[string]int // the used fields
	expands bool           // json_root with strip_outer_array: each document holds an array of rows
	scanned int            // rows in this chunk, rejected ones included
	// sawObject is set once a message starts with a brace. StarRocks never resets it,
	// so with json_root a later message that is an array is read as a stream of documents too.
	sawObject bool
	stopped   bool // the scanner took a message for the end of its input

	message   Message
	first     bool // no message came before this one
	text      string
	inArray   bool // the documents are the elements of an outer array
	documents int  // read so far from this message
	rows      int  // likewise
}

// stage is what the parser was doing when it failed, which decides what the entry shows.
type stage int

const (
	opening   stage = iota // no Row, and before 3.5 no entry for the first message
	advancing              // no Row
	reading                // a snippet
)

func scanJSON(l *load, messages []Message) *Abort {
	s, err := newJSONScanner(l)
	if err != nil {
		return loadError(err.Error(), Origin{})
	}
	messages = slices.DeleteFunc(slices.Clone(messages), func(m Message) bool { return len(m.Value) == 0 })
	if len(messages) == 0 && l.plan.Version >= schema.V35 {
		st := newStatus(endOfFile, "", "all data has been read").
			via(s.lines.scannerFile, s.lines.readPipe, fmt.Sprintf("value_or_err_L%d", s.lines.readPipe)).
			via(s.lines.scannerFile, s.lines.readMessage, "_read_file_stream()")
		l.writeEntry(st.String(), "")
	}
	for i, m := range messages {
		s.message, s.first, s.text, s.documents, s.rows = m, i == 0, string(m.Value), 0, 0
		if s.stopped {
			l.result.Truth.Dropped = append(l.result.Truth.Dropped, m.origin(0, s.text))
		} else if abort := s.scanMessage(); abort != nil {
			return abort
		}
	}
	return nil
}

func newJSONScanner(l *load) (s *jsonScanner, err error) {
	s = &jsonScanner{load: l, lines: sourceLinesOf(l.plan.Version), byName: map[string]int{}}
	for i, f := range l.fields {
		if f.used && f.metadata == "" {
			s.byName[f.name] = i
		}
	}
	if s.paths, err = parsePaths(l.plan.JSON.Paths); err != nil {
		return nil, err
	}
	s.root, err = parsePath(l.plan.JSON.Root)
	s.expands = s.root != nil && l.plan.JSON.StripOuterArray
	return s, err
}

func (s *jsonScanner) scanMessage() *Abort {
	body := skipBlanks(s.text)
	if body != "" && body[0] != '{' && body[0] != '[' {
		return s.fail(opening, "", s.illegalStart(body[:1]))
	}
	s.sawObject = s.sawObject || body != "" && body[0] == '{'
	if s.inArray = s.plan.JSON.StripOuterArray; s.root != nil {
		s.inArray = !s.sawObject
	}
	if s.inArray {
		return s.scanArray(body)
	}
	return s.scanStream(body)
}

func (s *jsonScanner) illegalStart(first string) *status {
	if s.plan.Version >= schema.V35 {
		first = "[" + first + "]"
	}
	st := s.parseError(MalformedJSON, "illegal json started with %s", first)
	if s.lines.checkStart != 0 {
		st.via(s.lines.scannerFile, s.lines.checkStart, "_check_ndjson()")
	}
	return st
}

// scanStream reads documents that follow one another.
func (s *jsonScanner) scanStream(rest string) *Abort {
	if control, _ := checkStrings(rest); control {
		return s.failDocument(s.text, s.streamError(errUnescaped))
	}
	for rest != "" {
		document, after, complete := cutValue(rest)
		switch {
		case !complete, after != "" && (after[0] == '}' || after[0] == ']'):
			s.dropTruncated(rest)
			return nil
		case s.documents == 0 && !utf8.ValidString(rest):
			return s.failDocument(s.text, s.streamError(errUTF8))
		case document[0] == '[':
			return s.failDocument(rest, s.parseError(JSONShape, "The value is array type in json document stream, "+stripHint))
		case !startsValue(document[0]):
			return s.failDocument(rest, s.streamError(errStructure))
		case document[0] != '{':
			return s.failDocument(rest, s.parseError(JSONShape, "The value should be object type in json document stream"))
		}
		if abort := s.scanDocument(document, rest); abort != nil {
			return abort
		}
		rest = after
	}
	return nil
}

const stripHint = "you can set strip_outer_array=true to parse each element of the array as individual rows"

func (s *jsonScanner) streamError(err syntaxError) *status {
	return s.libraryError("Failed to iterate document stream as object", err)
}

// dropTruncated disposes of a last document whose brackets do not pair up. Before 4.2 nothing shows that it existed.
func (s *jsonScanner) dropTruncated(rest string) {
	origin := s.message.origin(s.rows, rest)
	if s.plan.Version < schema.V42 {
		s.result.Truth.Dropped = append(s.result.Truth.Dropped, origin)
		s.stopped = s.expands && s.documents == 0
		return
	}
	st := s.parseError(MalformedJSON, "Incomplete or malformed json document at the end of the input (%d bytes)", len(rest))
	s.rejectScanned(Rejection{
		Origin: origin, Kind: st.kind, Message: st.String(), RowText: cut(rest, maxSnippet), Meta: s.plan.metaSuffix(s.message),
	})
}

// scanArray reads the elements of an outer array as documents. It ignores whatever follows the array.
func (s *jsonScanner) scanArray(body string) *Abort {
	if err := checkArray(body); err != "" {
		return s.fail(opening, "", s.libraryError("Failed to parse json as array", err))
	}
	if body[0] != '[' {
		object, _, _ := cutValue(body)
		st := s.parseError(JSONShape, "the value should be array type with strip_outer_array=true, value: %s", excerpt(object))
		return s.fail(opening, "", st)
	}
	for c := enter(body); ; {
		element, ok := c.element()
		at := body[len(body)-len(c.rest)-len(element):]
		switch {
		case c.broken:
			return s.failDocument(at, s.libraryError("Failed to iterate json array as object", errStructure))
		case !ok:
			if after := skipBlanks(c.rest[1:]); after != "" {
				s.result.Truth.Dropped = append(s.result.Truth.Dropped, s.message.origin(s.rows, after))
			}
			return nil
		case element[0] != '{':
			return s.failDocument(at, s.libraryError("Failed to iterate json array as object", errType))
		}
		if _, _, complete := cutValue(element); !complete {
			return s.fail(advancing, "", s.libraryError("Failed to iterate json as array", errStructure))
		}
		if abort := s.scanDocument(element, at); abort != nil {
			return abort
		}
	}
}

// checkArray makes the checks that come before the first element is read.
func checkArray(body string) syntaxError {
	control, open := checkStrings(body)
	switch body = trimBlanks(body); {
	case body == "":
		return errEmpty
	case open:
		return errOpenString
	case control:
		return errUnescaped
	case !utf8.ValidString(body):
		return errUTF8
	case body[0] == '[' && body[len(body)-1] != ']', body[0] == '{' && body[len(body)-1] != '}':
		return errEndedTooSoon
	default:
		return ""
	}
}

// scanDocument reads the rows of one top-level object. The message goes on from at, which starts with the object.
func (s *jsonScanner) scanDocument(document, at string) *Abort {
	defer func() { s.documents++ }()
	switch {
	case s.plan.JSON.Debezium:
		return s.scanEnvelope(document, at)
	case s.root != nil:
		return s.scanRoot(document, at)
	default:
		return s.scanRow(document, "")
	}
}

// failDocument aborts on a document that cannot be read. A parser that expands documents reads them ahead of their rows.
func (s *jsonScanner) failDocument(at string, st *status) *Abort {
	switch {
	case !s.expands:
		return s.fail(reading, at, st)
	case s.documents == 0:
		return s.fail(opening, at, st)
	default:
		return s.fail(advancing, at, st)
	}
}

func (s *jsonScanner) fail(during stage, at string, st *status) *Abort {
	cause := Rejection{Origin: s.message.origin(s.rows, s.text), Kind: st.kind, Message: st.String(), Meta: s.plan.metaSuffix(s.message)}
	if during == reading {
		cause.RowText = s.snippet(at)
	}
	if during != opening || !s.first || s.plan.Version >= schema.V35 {
		cause.Entry = s.writeEntry(cause.Message, cause.RowText+cause.Meta)
	}
	return &Abort{Reason: st.text, Cause: cause}
}

func (s *jsonScanner) snippet(at string) string {
	const prefix = "parser current location: "
	switch s.plan.Version {
	case schema.V31:
		return prefix + at
	case schema.V33:
		return prefix + cut(at, maxSnippet)
	default:
		return cut(at, maxSnippet)
	}
}

// excerpt is a value as a message quotes it.
func excerpt(value string) string { return cut(trimBlanks(value), maxSnippet) }

func (s *jsonScanner) parseError(kind Kind, format string, args ...any) *status {
	if s.plan.Version >= schema.V33 {
		format = "parse error. " + format
	}
	return newStatus(dataQuality, kind, format, args...)
}

func (s *jsonScanner) libraryError(action string, err syntaxError) *status {
	return s.parseError(err.kind(), "%s. error: %s", action, err.in(s.plan.Version))
}
