// Package errorlog reads the error logs that StarRocks writes for a load. Start with [Parse].
//
// An entry is "Error: {message}. Row: {row}" and a line feed. Nothing is escaped, so a row can look like
// more entries. The parser goes by what a row's text proves, and by what [Options] says of the job.
package errorlog

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
)

// Entry is one rejection.
type Entry struct {
	Code    deadletter.Code
	Column  string // empty when the message names none
	Message string // StarRocks' own, without C++ context lines; may quote row data

	Payload     []byte // without its row delimiter, or the whitespace after a JSON object
	PayloadKind deadletter.PayloadKind

	Topic     string
	Partition *int32
	Offset    *int64

	Fatal   bool // the entry aborted its task
	Sampled bool // the entry stands for possibly many rows
}

// Options is what is known of the job and the task that wrote a log. The zero value suits a saved file.
type Options struct {
	Format       string // "csv", "json", "avro", or empty when unknown
	RowDelimiter string // decoded; empty when unknown
	Quoted       bool   // the job sets enclose or escape
	Committed    bool   // the task is known to have been counted, so no entry is fatal

	// MaxEntries is StarRocks' own count of rejected rows, or 0 when unknown. A payload can forge entries:
	// beyond this many, the least plausible ones become part of the payload before them.
	MaxEntries int
}

const (
	formatCSV  = "csv"
	formatJSON = "json"
	formatAvro = "avro"

	entryMark = "Error: "
	rowMark   = ". Row:" // then a space, which editors strip from an empty row
	bom       = "\uFEFF"
)

// Parse returns the rejections in a log, or in several logs joined by blank lines.
//
// It takes a log as an editor saves it: with a BOM, CRLF line ends or no final newline. So it cannot tell
// that a download was cut short; [Check] does. A log of CSV rows that all end in CR is the same bytes as one
// saved with CRLF: those CRs are kept as data unless opts is the zero value.
//
// Text that is no log gives the errors of [Check]. Where some of the joined logs could not be fetched,
// Parse returns the entries of the others together with [ErrMissing] or [ErrUnreachable].
func Parse(log []byte, opts Options) ([]Entry, error) {
	text := trimStart(string(log))
	if err := checkStart(text); err != nil {
		return nil, err
	}
	if savedWithCRLF(string(log), opts) {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	spans, err := split(text, opts)
	var entries []Entry
	for _, s := range limit(spans, opts.MaxEntries) {
		entries = append(entries, newEntry(s.reason, text[s.rowStart:s.end], opts))
	}
	return entries, err
}

// Record classifies one row of _statistics_.rejected_records, given its error_message and the text under _raw.
// In a job that sets enclose or escape, raw ends with the row delimiter: trim any but LF first.
func Record(message string, raw []byte) Entry {
	r := classify(message)
	if !r.known && !bytes.HasPrefix(raw, []byte("{")) && renderedItem.Match(raw) {
		r.stage = tuple // a native tuple has no brackets, and must not pass for a CSV record
	}
	e := newEntry(r, string(raw)+"\n", Options{Committed: true})
	e.Sampled = false // the table has a record for every row
	if e.PayloadKind.Replayable() && bytes.Contains(raw, []byte("\uFFFD")) {
		e.PayloadKind = deadletter.PayloadFragment // that may stand for invalid bytes, which JSON cannot hold
	}
	return e
}

var renderedItem = regexp.MustCompile(`(?:^|,)(?:'|NULL(?:,|$))`)

func trimStart(text string) string {
	return strings.TrimLeft(strings.TrimPrefix(text, bom), " \t\r\n")
}

// savedWithCRLF tells the CRs that an editor added from those that end rows.
func savedWithCRLF(text string, opts Options) bool {
	if lines := strings.Count(text, "\n"); lines == 0 || lines != strings.Count(text, "\r\n") {
		return false
	}
	if strings.HasPrefix(text, bom) || strings.Contains(text, "\r\n\r\n") {
		return true
	}
	// Only a CSV record ends in a CR of its own. Any other entry gives the answer away.
	spans, _ := split(strings.ReplaceAll(trimStart(text), "\r\n", "\n"), opts)
	valueHasCR := false
	for _, s := range spans {
		if s.reason.known && s.reason.stage != csvRow {
			return true
		}
		valueHasCR = valueHasCR || strings.HasSuffix(s.reason.value, "\r")
	}
	return opts == Options{} && (!valueHasCR || strings.Contains(text, "\r\r\n"))
}
