package display

import (
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
)

// IsText allows the control characters that delimit CSV, which read better as escapes than in a dump.
func IsText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// PayloadMeaning says how much of its row a kind of payload is.
func PayloadMeaning(kind deadletter.PayloadKind) string {
	switch kind {
	case deadletter.PayloadMessage:
		return "the Kafka message, byte for byte"
	case deadletter.PayloadRow:
		return "the row's source text"
	case deadletter.PayloadRendered:
		return "the values as StarRocks converted them, not the source text"
	case deadletter.PayloadFragment:
		return "only a part of the message"
	case deadletter.PayloadRedacted:
		return "what redaction has left of the row, which cannot be replayed"
	case deadletter.PayloadErased:
		return "removed by `srdlq erase`"
	}
	return "StarRocks logged only the reason"
}
