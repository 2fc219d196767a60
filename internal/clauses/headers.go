package clauses

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/starrocks"
)

// ErrNoHeader means that a job has a setting which no Stream Load can be given.
var ErrNoHeader = errors.New("a Stream Load cannot take this job's settings")

// Headers returns the Stream Load headers that read rows as the job does, into any table with the target's columns.
// The rows must be cut out of their messages, and Avro turned into JSON. max_filter_ratio is left to the caller.
func Headers(s starrocks.Settings, c Clauses) (map[string]string, error) {
	h := map[string]string{
		"format": "json", "strict_mode": strconv.FormatBool(s.Strict), "timezone": s.TimeZone,
		"columns": c.columnsHeader(), "where": c.Where,
	}
	if s.Format == "csv" {
		h["format"], h["trim_space"] = "csv", strconv.FormatBool(s.TrimSpace)
		h["column_separator"], h["row_delimiter"] = delimiterHeader(s.ColumnSeparator), delimiterHeader(s.RowDelimiter)
		for name, b := range map[string]byte{"enclose": s.Enclose, "escape": s.Escape} {
			if b != 0 {
				h[name] = string([]byte{b}) // the BE takes the first byte, and knows no hex
			}
		}
	} else if s.JSONPaths != "" {
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(s.JSONPaths)); err != nil {
			return nil, fmt.Errorf("%w: jsonpaths is not JSON: %w", ErrNoHeader, err)
		}
		h["jsonpaths"] = compact.String()
		if s.Format == "avro" {
			h["jsonpaths"] = strings.ReplaceAll(h["jsonpaths"], ".*", "") // which steps into a union, and JSON has none
		}
	}
	return sendable(h)
}

// TargetHeaders returns [Headers] and those that only the job's own table takes.
func TargetHeaders(s starrocks.Settings, c Clauses) (map[string]string, error) {
	// A JSON load into a Primary Key table obeys a field __op unasked, which an Avro job does not.
	if s.Format == "avro" && !slices.ContainsFunc(c.Columns, func(it Item) bool { return it.Name == "__op" }) {
		c.Columns = append(slices.Clone(c.Columns), Item{"__op", "0"})
	}
	h, err := Headers(s, c)
	if err != nil {
		return nil, err
	}
	h["partitions"], h["merge_condition"] = strings.Join(s.Partitions, ","), s.MergeCondition
	if s.PartialUpdate {
		h["partial_update"] = "true" // in row mode, as Routine Load always is
	}
	return sendable(h)
}

// sendable drops the empty headers, and refuses those that HTTP would change.
func sendable(h map[string]string) (map[string]string, error) {
	maps.DeleteFunc(h, func(_, value string) bool { return value == "" })
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if value := h[name]; strings.Trim(value, " \t") != value || strings.ContainsFunc(value, isControl) {
			return nil, fmt.Errorf("%w: %s holds a control character, or a space at one end, which an HTTP header cannot", ErrNoHeader, name)
		}
	}
	return h, nil
}

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

func (c Clauses) columnsHeader() string {
	entries := make([]string, len(c.Columns))
	for i, it := range c.Columns {
		if entries[i] = string(starrocks.Name(it.Name)); it.Expr != "" {
			entries[i] += "=" + it.Expr
		}
	}
	return strings.Join(entries, ",")
}

// delimiterHeader uses hex, which survives HTTP, but only for ASCII: StarRocks mangles it above 7f.
func delimiterHeader(typed string) string {
	decoded := starrocks.DecodeDelimiter(typed)
	if typed == "" || strings.ContainsFunc(decoded, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return typed
	}
	return `\x` + hex.EncodeToString([]byte(decoded))
}

// Delimiters returns the bytes that separate a CSV job's fields and its rows.
func Delimiters(s starrocks.Settings) (column, row string) {
	return cmp.Or(starrocks.DecodeDelimiter(s.ColumnSeparator), "\t"), cmp.Or(starrocks.DecodeDelimiter(s.RowDelimiter), "\n")
}
