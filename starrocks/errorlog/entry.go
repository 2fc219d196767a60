package errorlog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
)

const (
	snippetMark = "parser current location: "
	metaMark    = " [meta: "
	jsonSpace   = " \t\r\n"
)

// newEntry builds an entry from its message and all the text up to the next entry.
func newEntry(r reason, tail string, opts Options) Entry {
	e := Entry{Code: r.code, Column: r.column, Message: r.message}
	row, hasMeta := strings.TrimRight(tail, "\n"), false
	if r.mayCarryMeta(opts) {
		row, hasMeta = e.cutMeta(row)
	}

	e.PayloadKind = deadletter.PayloadRow
	switch r.stageIn(row, opts) {
	case csvRow:
		row = r.trimRecord(tail, opts)
	case jsonRow, jsonOrAvro:
		row = strings.TrimRight(row, jsonSpace)
		if !wholeJSON(row) {
			e.PayloadKind = deadletter.PayloadFragment
		}
	case jsonFatal:
		e.Fatal = true
		fallthrough
	case jsonCut:
		row, e.PayloadKind = strings.TrimPrefix(row, snippetMark), deadletter.PayloadFragment
	case tuple, chunkTuple, autoIncrement:
		e.PayloadKind = deadletter.PayloadRendered
		e.Sampled = r.stage == chunkTuple || r.stage == autoIncrement && row == ""
	case columnar:
		e.PayloadKind = deadletter.PayloadFragment
		if _, rest, ok := strings.Cut(row, ", column = "); ok {
			e.Column, _, _ = strings.Cut(rest, ", raw data = ")
		}
	case avroFatal:
		e.Fatal = true
	}

	if row == "" {
		e.PayloadKind = deadletter.PayloadNone
		// A JSON value that could be read has an object around it, so without one the format was Avro.
		e.Fatal = e.Fatal || opts.Format == formatAvro && r.isStatus ||
			opts.Format == "" && r.stage == jsonOrAvro && !hasMeta
	} else {
		e.Payload = []byte(row)
	}
	e.Fatal = e.Fatal && !opts.Committed
	return e
}

// stageIn is the message's stage, or for an unknown wording the stage that its row points to.
func (r reason) stageIn(row string, opts Options) stage {
	switch {
	case r.stage != unknownStage:
		return r.stage
	case strings.HasPrefix(row, snippetMark):
		return jsonFatal
	case strings.HasPrefix(row, "[") && strings.HasSuffix(row, "]"):
		return tuple // taking a tuple for source text would let it be replayed
	case opts.Format == formatCSV:
		return csvRow
	case opts.Format != "" || r.isStatus && strings.HasPrefix(row, "{"):
		return jsonRow
	}
	return unknownStage
}

// mayCarryMeta is false where a Kafka position at the end of the row can only be the row's own text.
func (r reason) mayCarryMeta(opts Options) bool {
	switch r.stage {
	case csvRow, tuple, chunkTuple, autoIncrement, columnar:
		return false
	}
	return opts.Format != formatCSV
}

var meta = regexp.MustCompile(`^(?:kafka (?:topic: ([^,\s]*), )?partition: (-?\d+), offset: (-?\d+)|pulsar topic: ([^\n]*), partition: (-?\d+), message_id: [^\n]*)\]$`)

// cutMeta moves the position that ends a row into e.
func (e *Entry) cutMeta(row string) (string, bool) {
	if !strings.HasSuffix(row, "]") {
		return row, false
	}
	from := strings.LastIndexByte(row, '\n') + 1
	at := strings.LastIndex(row[from:], metaMark)
	if at < 0 {
		return row, false
	}
	m := meta.FindStringSubmatch(row[from+at+len(metaMark):])
	if m == nil {
		return row, false
	}
	e.Topic = m[1] + m[4]
	if p, err := strconv.ParseInt(m[2]+m[5], 10, 32); err == nil && p >= 0 {
		e.Partition = new(int32(p))
	}
	if o, err := strconv.ParseInt(m[3], 10, 64); err == nil && o >= 0 {
		e.Offset = &o
	}
	return row[:from+at], true
}

// trimRecord takes off a CSV record the entry's line feed, the blank line between logs,
// and the row delimiter that StarRocks leaves on when the job sets enclose or escape.
func (r reason) trimRecord(tail string, opts Options) string {
	delimiter := r.rowDelimiter(opts)
	record, trimmed := strings.TrimSuffix(tail, "\n"), strings.TrimRight(tail, "\n")
	if last, ok := strings.CutSuffix(delimiter, "\n"); ok {
		if record == trimmed {
			return record
		}
		return strings.TrimSuffix(trimmed, last)
	}
	if record, ok := strings.CutSuffix(trimmed, delimiter); ok {
		return record
	}
	return record // under another delimiter a line feed is data
}

func (r reason) rowDelimiter(opts Options) string {
	switch {
	case opts.RowDelimiter != "":
		return opts.RowDelimiter
	case r.delimiter != "":
		return decodeDelimiter(r.delimiter)
	}
	return "\n"
}

var printedByte = regexp.MustCompile(`\\[nt]|0x(?:1[0-9a-f]|7f|[0-9a-f])`)

// decodeDelimiter reverses the way a message prints unprintable bytes.
func decodeDelimiter(printed string) string {
	return printedByte.ReplaceAllStringFunc(printed, func(s string) string {
		switch s {
		case `\n`:
			return "\n"
		case `\t`:
			return "\t"
		}
		b, _ := strconv.ParseUint(s[2:], 16, 8) // the pattern admits only hex
		return string(rune(b))
	})
}
