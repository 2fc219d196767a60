package redact

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// pass is the redaction of one letter.
type pass struct {
	*plan
	values []string // those hidden in the payload, which the key and the headers may repeat
	whole  bool     // the payload could not be taken apart, so its values are not known
}

func (w *pass) hide(value string) {
	if value != "" && value != Mask {
		w.values = append(w.values, value)
	}
}

// apply redacts a letter. It leaves the payload's kind alone unless the payload changes.
func (p *plan) apply(l *deadletter.Letter) {
	w := &pass{plan: p}
	before := string(l.Payload)
	after := w.payload(before, l)
	if after != before {
		l.Payload, l.PayloadKind = []byte(after), deadletter.PayloadRedacted
	}
	l.Message = errorlog.ReplaceValues(l.Message, func(value string) string {
		// A message may quote only the start of a value, which no pattern would know. So it says no more than the payload.
		harmless := !p.All && !p.namesFields() && after == before
		if value == "" || harmless || !p.hides(l.Column) && !slices.Contains(w.values, value) && strings.Contains(after, strings.Trim(value, "'")) {
			return value
		}
		return Mask
	})
	l.Message = mask(l.Message, p.Patterns)
	if p.All {
		l.Origin.Key, l.Origin.Headers = nil, nil
		return
	}
	l.Origin.Key, l.Origin.Headers = w.beside(l.Origin.Key), slices.Clone(l.Origin.Headers)
	for i, h := range l.Origin.Headers {
		l.Origin.Headers[i] = deadletter.Header{Key: mask(h.Key, p.Patterns), Value: w.beside(h.Value)}
		if p.hides(h.Key) && len(h.Value) > 0 {
			l.Origin.Headers[i].Value = []byte(Mask)
		}
	}
}

func (w *pass) payload(text string, l *deadletter.Letter) string {
	if w.All || text == "" {
		w.whole = true
		return ""
	}
	if after, ok := w.parts(text, l); ok {
		return mask(after, w.Patterns) // for a pattern that spans a name and its value
	}
	w.whole = true
	return Mask
}

// parts hides the parts of a payload, and reports whether it could tell them.
func (w *pass) parts(text string, l *deadletter.Letter) (string, bool) {
	switch kind := l.PayloadKind; {
	case text == Mask || !isText(text) || kind == deadletter.PayloadFragment: // a fragment may cut a value short of its pattern
		return "", false
	case kind == deadletter.PayloadRendered: // StarRocks does not escape the strings of a tuple
		return text, !w.namesFields()
	case w.namesFields() && l.Code == deadletter.ColumnCount:
		return "", false
	case w.namesFields() && len(w.csv) > 0:
		return w.csvRow(text)
	case w.namesFields() && (!w.json || !looksLikeJSON(text)):
		return "", false
	case looksLikeJSON(text):
		return w.jsonText(text, 0)
	}
	return text, true
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// shortestPart is the length below which a value inside a key is more likely chance than a copy.
const shortestPart = 4

// beside redacts a key or a header's value.
func (w *pass) beside(value []byte) []byte {
	text := string(value)
	if text == "" {
		return value
	}
	ok := isText(text) && (!w.whole || !w.namesFields())
	if ok && looksLikeJSON(text) {
		text, ok = w.jsonText(text, 0)
	}
	repeats := func(hidden string) bool {
		return hidden == strings.Trim(text, `"`) || len(hidden) >= shortestPart && strings.Contains(strings.ToLower(text), strings.ToLower(hidden))
	}
	if !ok || slices.ContainsFunc(w.values, repeats) {
		return []byte(Mask)
	}
	return []byte(mask(text, w.Patterns))
}
