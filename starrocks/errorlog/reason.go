package errorlog

import (
	"regexp"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
)

// parseError is how 3.3.12 and later flag a message that stops the JSON parser.
const parseError = "parse error. "

// reason is a classified message.
type reason struct {
	fields
	message    string
	code       deadletter.Code
	stage      stage
	known      bool
	isStatus   bool
	hasContext bool
}

func classify(message string) reason {
	r := reason{message: message, code: deadletter.Unknown}
	if _, r.isStatus = cutStatus(message); r.isStatus {
		r.message = trimContext(message)
	}
	bare, _ := cutStatus(r.message)
	bare, stopsParser := strings.CutPrefix(bare, parseError)
	// Whole messages go first: "Not found: " turns the wording of a row's fault into that of a fatal one.
	if !r.lookUp(r.message) && !r.lookUp(bare) {
		r.message = trimContext(message)
	}
	if stopsParser && r.stage != jsonCut {
		r.stage = jsonFatal
	}
	r.hasContext = len(r.message) < len(message)
	return r
}

func (r *reason) lookUp(text string) bool {
	for i := range wordings {
		w := &wordings[i]
		if text == "" || text[0] != w.head[0] {
			continue
		}
		if f, ok := w.match(text); ok {
			r.fields, r.code, r.stage, r.known = f, w.codeFor(f), w.stage, true
			return true
		}
	}
	return false
}

func cutStatus(message string) (string, bool) {
	for _, prefix := range statusPrefixes {
		if rest, ok := strings.CutPrefix(message, prefix); ok {
			return rest, true
		}
	}
	return message, false
}

var contextLine = regexp.MustCompile(`^[^\s:]+\.(?:cpp|cc|hpp|h):\d+(?: |$)`)

// trimContext drops the "file:line expression" lines that a Status gains in each layer it passes.
func trimContext(message string) string {
	for {
		i := strings.LastIndexByte(message, '\n')
		if i < 0 || !contextLine.MatchString(message[i+1:]) {
			return message
		}
		message = message[:i]
	}
}

var (
	numericType = regexp.MustCompile(`^(?:(?:TINY|SMALL|BIG|LARGE)?INT|DECIMAL|FLOAT|DOUBLE)`)
	number      = regexp.MustCompile(`^'?\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\s*'?$`)
	integer     = regexp.MustCompile(`^'?\s*[+-]?\d+\s*'?$`)
	stringType  = regexp.MustCompile(`^(?:VAR)?(?:CHAR|BINARY)`)
)

func (w *wording) codeFor(f fields) deadletter.Code {
	for _, fault := range simdjsonFaults {
		if strings.Contains(f.fault, fault.text) {
			return fault.code
		}
	}
	switch {
	case w.stage == jsonFatal && strings.Contains(f.fault, "does not have the requested type"):
		return deadletter.JSONShape
	case w.code != byType:
		return w.code
	case stringType.MatchString(f.columnType):
		return deadletter.TooLong
	case w.stage == tuple && strings.HasPrefix(f.columnType, "LARGEINT") && !integer.MatchString(f.value):
		return deadletter.TypeMismatch // this cast takes no fraction, however small the number
	case numericType.MatchString(f.columnType) && number.MatchString(f.value):
		return deadletter.OutOfRange
	}
	return deadletter.TypeMismatch
}

// Reason classifies a task's abort reason or a job's OtherMsg. fatal is true when the JSON or Avro reader
// gave up on a message in Kafka, so that every retry will abort too. Any other reason is UNKNOWN and not fatal.
func Reason(abortReason string) (code deadletter.Code, fatal bool) {
	if abortReason == "" { // as for most jobs, in every cycle
		return deadletter.Unknown, false
	}
	// The frontend wraps the backend's words in its own, and row data may follow them: the earliest wording counts.
	code, first := deadletter.Unknown, len(abortReason)
	for i := range wordings {
		w := &wordings[i]
		if w.stage != jsonFatal && w.stage != avroFatal && w.stage != jsonOrAvro {
			continue
		}
		// An abort reason lacks the Status prefix.
		bare := *w
		bare.head, _ = cutStatus(w.head)
		at := strings.Index(abortReason, bare.head)
		if at < 0 || at >= first {
			continue
		}
		if f, ok := bare.match(abortReason[at:]); ok {
			code, fatal, first = w.codeFor(f), true, at
		}
	}
	return code, fatal || strings.Contains(abortReason, parseError)
}
