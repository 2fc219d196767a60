package errorlog

import (
	"strings"

	"github.com/srdlq/srdlq/deadletter"
)

// wording is a message template. Matching uses plain searches: row data reaches it, and must not make it slow.
type wording struct {
	stage stage
	code  deadletter.Code
	head  string
	holes []hole
}

// hole is a variable and the literal text after it. The last may have none, and then takes all that is left.
type hole struct{ name, until string }

// fields is what a message says in its holes.
type fields struct {
	column, value, length, columnType, fault string
	count, separator, delimiter              string
	quotesValue                              bool
}

func word(s stage, code deadletter.Code, template string) wording {
	parts := strings.Split(template, "{")
	w := wording{stage: s, code: code, head: parts[0]}
	for _, part := range parts[1:] {
		name, until, _ := strings.Cut(part, "}")
		w.holes = append(w.holes, hole{name, until})
	}
	return w
}

func (w *wording) match(message string) (f fields, ok bool) {
	rest, ok := strings.CutPrefix(message, w.head)
	if !ok {
		return f, false
	}
	for _, h := range w.holes {
		end := h.end(rest)
		if end < 0 {
			return fields{}, false
		}
		f.set(h.name, rest[:end])
		rest = rest[end+len(h.until):]
	}
	return f, true
}

// end returns the length of the hole at the start of text, or -1.
func (h hole) end(text string) int {
	switch {
	case h.until == "":
		return len(text)
	case h.name == "value": // it may hold the very text that follows it
		return strings.LastIndex(text, h.until)
	}
	return strings.Index(text, h.until)
}

func (f *fields) set(name, text string) {
	switch name {
	case "column":
		f.column = text
	case "value":
		f.value, f.quotesValue = text, true
	case "length":
		f.length = text
	case "type":
		f.columnType = text
	case "error":
		f.fault = text
	case "count":
		f.count = text
	case "separator":
		f.separator = text
	case "delimiter":
		f.delimiter = text
	}
}

// mayQuoteValue reports whether text begins like a message that has row data inside it.
func mayQuoteValue(text string) bool {
	text, _ = cutStatus(text)
	text = strings.TrimPrefix(text, parseError)
	for i := range wordings {
		if !strings.HasPrefix(text, wordings[i].head) {
			continue
		}
		for _, h := range wordings[i].holes {
			if h.name == "value" {
				return true
			}
		}
	}
	return false
}
