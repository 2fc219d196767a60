package export

import (
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/store"
)

// The encoding follows the payload, so that an edit which splits the payload's cell cannot go unnoticed.
var csvColumns = []string{
	"id", "payload", "payload_encoding", "payload_kind", "payload_bytes",
	"db_name", "job_name", "job_id", "table_name", "group_id", "rejected_at", "outcome", "evidence",
	"error_code", "error_column", "error_message",
	"kafka_topic", "kafka_partition", "kafka_offset", "row_index", "kafka_timestamp", "kafka_key", "kafka_key_encoding", "kafka_headers",
	"status", "owner", "note", "attempts",
}

// excelCell is the most UTF-16 units that Excel keeps of a cell.
const excelCell = 32767

func (e *exporter) beginCSV() (func(store.TriagedLetter) error, error) {
	if e.BOM {
		_, _ = e.out.WriteString("\uFEFF")
	}
	w := csv.NewWriter(e.out) // shares the buffer
	return func(l store.TriagedLetter) error {
		row := csvRow(l)
		if payload := row[1]; len(payload) > excelCell && utf16Length(payload) > excelCell {
			e.LongCells++
		}
		return w.Write(row)
	}, w.Write(csvColumns)
}

func csvRow(l store.TriagedLetter) []string {
	payload, encoding := exact(l.Payload, l.PayloadEncoding)
	var key, headers string
	var keyEncoding deadletter.Encoding
	if l.Key != nil && l.KeyEncoding != nil {
		key, keyEncoding = exact(*l.Key, *l.KeyEncoding)
	}
	if len(l.Headers) > 0 {
		encoded, _ := json.Marshal(l.Headers) // strings and bytes
		headers = string(encoded)
	}
	return []string{
		guard(l.ID), payload, string(encoding), string(l.PayloadKind), number(&l.PayloadBytes),
		text(&l.Database), text(&l.JobName), number(&l.JobID), text(&l.Table), guard(l.GroupID), clock(&l.RejectedAt), string(l.Outcome), string(l.Evidence),
		string(l.Code), text(l.Column), text(&l.Message),
		text(l.Topic), number(l.Partition), number(l.Offset), number(l.RowIndex), clock(l.Timestamp), key, string(keyEncoding), text(&headers),
		string(l.Status), text(l.Owner), text(l.Note), number(&l.Attempts),
	}
}

// fragile is true of what editors change or terminals act on. A CR is among it: nobody can tell one from a line end.
func fragile(r rune) bool {
	return r != '\n' && r != '\t' && unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// exact returns a cell from which the very bytes can be had again.
func exact(value string, encoding deadletter.Encoding) (string, deadletter.Encoding) {
	if encoding == deadletter.UTF8 && strings.ContainsFunc(value, fragile) {
		value, encoding = base64.StdEncoding.EncodeToString([]byte(value)), deadletter.Base64
	}
	return guard(value), encoding
}

// text returns a cell that is only for reading.
func text(value *string) string {
	switch {
	case value == nil:
		return ""
	case strings.ContainsFunc(*value, fragile):
		return guard(display.Safe(*value))
	}
	return guard(*value)
}

func number[T int | int32 | int64](n *T) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

func clock(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

var (
	formulaStart = regexp.MustCompile(`^[\s\p{Zs}]*[=+\-@＝＋－＠]|^[\t\n]`)
	// converted matches text that a spreadsheet would read as a number, a date, a time or a truth value, and save otherwise.
	converted = regexp.MustCompile(`(?i)^ *(?:[$€£(]?(?:\d+(?:[., ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?[%)]?` +
		`|\d+[-/:.]\d+(?:[-/:.]\d+)?(?:[ t]\d+:[\d:.]+)?(?: ?[ap]m)?|true|false) *$`)
)

// needsGuard looks past leading apostrophes, which keeps the guard reversible: =a becomes '=a, and '=a becomes ”=a.
func needsGuard(cell string) bool {
	cell = strings.TrimLeft(cell, "'")
	const longestConverted = 400
	return formulaStart.MatchString(cell) || len(cell) <= longestConverted && converted.MatchString(cell)
}

// guard puts an apostrophe before text that a spreadsheet would not leave as text.
func guard(cell string) string {
	if needsGuard(cell) {
		return "'" + cell
	}
	return cell
}

// unguard reverses guard. It leaves alone a cell whose apostrophe a spreadsheet has already taken.
func unguard(cell string) string {
	if needsGuard(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

func utf16Length(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}
