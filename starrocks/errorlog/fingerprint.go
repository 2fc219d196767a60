package errorlog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
)

// Fingerprint is a short digest that is equal for the log entry and the native record of one rejected row.
// It leaves out what the two write differently, so rows that differ only in trailing whitespace, in which
// invalid bytes they hold or in where they lay in Kafka share it: compare fingerprints as multisets.
func (e Entry) Fingerprint() string {
	row := strings.TrimRightFunc(string(e.Payload), func(r rune) bool { return r <= ' ' })
	if e.PayloadKind == deadletter.PayloadRendered || e.Code == deadletter.Unknown {
		row = canonicalTuple(row)
	}
	parts := []string{string(e.Code), e.Column, row}
	if row == "" || e.Code == deadletter.ColumnCount { // the count shows trailing separators that the trim hides
		parts = append(parts, e.Message)
	}
	if e.Fatal && e.Partition != nil && e.Offset != nil { // has no native record
		parts = append(parts, fmt.Sprint(*e.Partition, *e.Offset))
	}
	h := sha256.New()
	for _, part := range parts {
		part = replacements.ReplaceAllLiteralString(part, "\uFFFD")
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}

// replacements matches a run of invalid bytes, and the U+FFFDs that a native record, being JSON, has in their place.
var replacements = regexp.MustCompile(`\x{FFFD}+`)

// canonicalTuple gives one text for the log's "[1, 'a']" and the native "1,'a'".
// Strings are not escaped, so it drops the spaces after every comma that could separate two items.
func canonicalTuple(row string) string {
	row = strings.TrimRight(strings.TrimLeft(row, "["), "] ")
	var out strings.Builder
	inString := false
	for piece := range strings.SplitAfterSeq(row, ",") {
		item := strings.TrimLeft(piece, " ")
		if inString && startsWithWord(item) {
			item = piece
		}
		out.WriteString(item)
		inString = inString != (strings.Count(piece, "'")%2 == 1)
	}
	return out.String()
}

// startsWithWord reports whether text begins with letters that no rendered item begins with.
func startsWithWord(text string) bool {
	for _, item := range []string{"NULL", "null", "true", "false", "inf", "nan", "hash set", "cardinality"} {
		if strings.HasPrefix(text, item) {
			return false
		}
	}
	return text != "" && isLetter(text[0])
}
