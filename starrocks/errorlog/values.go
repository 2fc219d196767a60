package errorlog

import (
	"regexp"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
)

var (
	// beforeValue matches the text that leads up to a hole which holds a number from the row.
	beforeValue = regexp.MustCompile(`(?:value=|value: |Decimal ')$`)
	// simdjsonText is the shape of simdjson's reasons, which are fixed sentences.
	simdjsonText = regexp.MustCompile(`^[A-Z][A-Z0-9_]*_[A-Z]+: [A-Za-z0-9 ,.:'()/-]*$|^[A-Za-z ,.:'()/-]*(?:UTF-8)?$`)
	// fixedTail is what StarRocks is known to put after a template.
	fixedTail = regexp.MustCompile(`^(?:[.']?|\. Please add a new partition\.|[a-z ]+, you can set strip_outer_array=[a-z_ =]+)$`)
)

// ReplaceValues returns a message with each part that is, or may be, row data replaced by what with returns for it.
// A message in an unknown wording is one such part.
func ReplaceValues(message string, with func(value string) string) string {
	bare, _ := cutStatus(message)
	for _, text := range []string{message, strings.TrimPrefix(bare, parseError)} {
		for i := range wordings {
			if _, ok := wordings[i].match(text); ok {
				return message[:len(message)-len(text)] + wordings[i].replaceValues(text, with)
			}
		}
	}
	return with(message)
}

// replaceValues walks a message that matches w.
func (w *wording) replaceValues(message string, with func(string) string) string {
	var out strings.Builder
	out.WriteString(w.head)
	rest, before := message[len(w.head):], w.head
	for _, h := range w.holes {
		text := rest[:h.end(rest)]
		rest = rest[len(text)+len(h.until):]
		if h.name == "value" || h.name == "" && beforeValue.MatchString(before) || h.name == "error" && !simdjsonText.MatchString(text) {
			text = with(text)
		}
		out.WriteString(text + h.until)
		before = h.until
	}
	if w.code != deadletter.ColumnCount && !fixedTail.MatchString(rest) {
		value := strings.TrimLeft(rest, ": ")
		rest = rest[:len(rest)-len(value)] + with(value)
	}
	return out.String() + rest
}
