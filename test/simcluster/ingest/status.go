package ingest

import (
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// The codes that a status prints in front of its text.
const (
	invalidArgument = "Invalid argument"
	dataQuality     = "Data quality error"
	notFound        = "Not found"
	notSupported    = "Not supported"
	endOfFile       = "End of file"
)

const maxStatusText = 65535

// status is a backend's error value, which is how the JSON reader words its entries.
type status struct {
	code    string
	text    string
	context string // a line for each layer it was returned through
	kind    Kind
}

func newStatus(code string, kind Kind, format string, args ...any) *status {
	return &status{code: code, kind: kind, text: cut(fmt.Sprintf(format, args...), maxStatusText)}
}

func (s *status) String() string { return s.code + ": " + s.text + s.context }

// via adds the context line of a place in StarRocks' source. It leaves a nil status nil.
func (s *status) via(file string, line int, expression string) *status {
	if s != nil {
		s.context += fmt.Sprintf("\nbe/src/%s:%d %s", file, line, expression)
	}
	return s
}

// cut shortens text to n bytes, even in the middle of a character.
func cut(text string, n int) string { return text[:min(n, len(text))] }

// The files that context lines name, besides the scanner's, which moves.
const (
	columnFile = "formats/json/nullable_column.cpp"
	parserFile = "exec/json_parser.cpp"
)

// sourceLines holds the line numbers that a release's context lines show.
type sourceLines struct {
	scannerFile                            string
	byKey, wholeObject, byPath             int    // in the scanner
	readPipe, readMessage, checkStart      int    // in the scanner; zero where the release adds no line
	number, boolean, text, json, element   int    // in columnFile
	objectAsJSON, objectAsText             int    // in columnFile
	root, firstExpansion, anotherExpansion [2]int // in parserFile, for a stream of documents and for an array
}

func sourceLinesOf(version schema.Version) sourceLines {
	lines := sourceLines{
		scannerFile: "exec/json_scanner.cpp",
		number:      41, boolean: 193, text: 228, json: 262, element: 302, objectAsJSON: 473, objectAsText: 478,
		root: [2]int{276, 319}, firstExpansion: [2]int{356, 454}, anotherExpansion: [2]int{424, 522},
	}
	switch version {
	case schema.V31:
		lines.byKey, lines.wholeObject, lines.byPath = 597, 663, 669
		lines.number, lines.text, lines.json, lines.element, lines.objectAsJSON, lines.objectAsText = 38, 122, 170, 240, 336, 341
		lines.root, lines.firstExpansion, lines.anotherExpansion = [2]int{201, 244}, [2]int{281, 379}, [2]int{349, 447}
	case schema.V33:
		lines.byKey, lines.wholeObject, lines.byPath, lines.checkStart = 574, 640, 646, 789
	case schema.V35:
		lines.byKey, lines.wholeObject, lines.byPath = 595, 662, 668
		lines.readPipe, lines.readMessage, lines.checkStart = 705, 810, 818
		lines.root, lines.firstExpansion, lines.anotherExpansion = [2]int{272, 315}, [2]int{352, 450}, [2]int{420, 518}
	default:
		lines.scannerFile = "connector/file/scanner/json_scanner.cpp"
		lines.byKey, lines.wholeObject, lines.byPath = 551, 618, 624
		lines.readPipe, lines.readMessage, lines.checkStart = 661, 766, 774
	}
	return lines
}

// syntaxError is an error of simdjson, the library that backends parse JSON with.
type syntaxError string

const (
	errStructure    syntaxError = "TAPE_ERROR: The JSON document has an improper structure: missing or superfluous commas, braces, missing keys, etc."
	errString       syntaxError = "STRING_ERROR: Problem while parsing a string"
	errNumber       syntaxError = "NUMBER_ERROR: Problem while parsing a number"
	errUTF8         syntaxError = "UTF8_ERROR: The input is not valid UTF-8"
	errEmpty        syntaxError = "EMPTY: no JSON found"
	errUnescaped    syntaxError = "UNESCAPED_CHARS: Within strings, some characters must be escaped, we found unescaped characters"
	errOpenString   syntaxError = "UNCLOSED_STRING: A string is opened, but never closed."
	errType         syntaxError = "INCORRECT_TYPE: The JSON element does not have the requested type."
	errNoSuchField  syntaxError = "NO_SUCH_FIELD: The JSON field referenced does not exist in this object."
	errOutOfBounds  syntaxError = "INDEX_OUT_OF_BOUNDS: Attempted to access an element of a JSON array that is beyond its length."
	errEndedTooSoon syntaxError = "INCOMPLETE_ARRAY_OR_OBJECT: JSON document ended early in the middle of an object or array."
)

// in words the error for a release. The simdjson of 3.1 puts no code in front.
func (e syntaxError) in(version schema.Version) string {
	_, text, _ := strings.Cut(string(e), ": ")
	switch {
	case version >= schema.V33:
		return string(e)
	case e == errEmpty:
		return "Empty: " + text
	default:
		return text
	}
}

func (e syntaxError) kind() Kind {
	switch e {
	case errUTF8:
		return InvalidUTF8
	case errType:
		return JSONShape
	default:
		return MalformedJSON
	}
}
