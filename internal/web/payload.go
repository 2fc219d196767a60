package web

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/redact"
)

const (
	shownBytes   = 128 << 10
	previewWidth = 200
	// deepestJSON bounds indentation, which grows with the square of the depth.
	deepestJSON = 32
	mostFields  = 2000
)

// payloadView is a payload as text with one part marked, and for CSV also as fields.
type payloadView struct {
	View                  string // formatted, raw or hex
	Before, Marked, After string
	Fields                []field
	Text                  bool  // it can be shown in other views than hex
	Cut                   int64 // bytes that are not shown
}

type field struct {
	Name   string
	Value  *string
	Marked bool
}

// preview is the start of a stored text, on one line.
func preview(text string, encoding deadletter.Encoding) string {
	text = text[:min(len(text), 4*previewWidth)] // whole groups of base64
	if encoding == deadletter.Base64 {
		if b, err := deadletter.Decode(text, encoding); err == nil {
			text = string(b)
		}
	}
	return strings.Clone(display.Clip(text, previewWidth))
}

func showPayload(l deadletter.Letter, job layout, view string) payloadView {
	shown := l.Payload[:min(len(l.Payload), shownBytes)]
	v := payloadView{View: "formatted", Before: string(shown), Text: display.IsText(string(l.Payload)), Cut: int64(len(l.Payload) - len(shown))}
	switch {
	case view == "hex" || !v.Text:
		v.View, v.Before = "hex", hex.Dump(shown)
	case view == "raw":
		v.View = view
	case v.Cut > 0 || l.PayloadKind == deadletter.PayloadRendered || l.PayloadKind == deadletter.PayloadFragment:
	case job.Job.Settings.Format == "csv":
		v.Fields = job.csvFields(l)
	default:
		v.formatJSON(shown, job.pointers(l.Column))
	}
	return v
}

// fields returns the names of the source's fields in order, and those that a column is made from.
func (l layout) fields(column string) (all, sources []string) {
	c, err := clauses.Parse(l.Job.Settings.Columns, "")
	if err != nil {
		return nil, []string{column}
	}
	all = c.Explicit(l.Table).Fields()
	for _, item := range c.Columns {
		if item.Expr != "" && strings.EqualFold(item.Name, column) {
			return all, item.Refs()
		}
	}
	return all, []string{column}
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// csvFields marks the fields that the letter's column is made from, or those that the job has no name for.
func (l layout) csvFields(letter deadletter.Letter) []field {
	j, err := judge.New(judge.Options{Settings: l.Job.Settings, Table: l.Table})
	if err != nil {
		return nil
	}
	values, ok := j.Split(letter.Payload)
	if !ok || len(values) > mostFields || string(letter.Payload) == redact.Mask {
		return nil
	}
	names, sources := l.fields(letter.Column)
	fields := make([]field, len(values))
	for i, value := range values {
		if i < len(names) {
			fields[i] = field{names[i], value, containsFold(sources, names[i])}
		} else {
			fields[i] = field{fmt.Sprint("field ", i+1), value, letter.Code == deadletter.ColumnCount}
		}
	}
	return fields
}

// pointers returns where in a JSON row a column's value comes from.
func (l layout) pointers(column string) (pointers []string) {
	pointer := strings.NewReplacer("$", "", ".", "/", "[", "/", "]", "", `"`, "").Replace
	var paths []string
	_ = json.Unmarshal([]byte(l.Job.Settings.JSONPaths), &paths) // without any, fields go by their names
	names, sources := l.fields(column)
	for _, source := range slices.DeleteFunc(sources, func(name string) bool { return name == "" }) {
		path := string(jsontext.Pointer("").AppendToken(source))
		if len(paths) > 0 {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, source) })
			if i < 0 || i >= len(paths) {
				continue
			}
			path = pointer(paths[i])
		}
		pointers = append(pointers, pointer(l.Job.Settings.JSONRoot)+path, path) // a row that was cut from an array has no root
	}
	return pointers
}

// formatJSON indents a payload without changing a token, and marks the first value at one of some pointers. It leaves
// other text as it is.
func (v *payloadView) formatJSON(payload []byte, pointers []string) {
	for tokens := newDecoder(payload); ; {
		if _, err := tokens.ReadToken(); err != nil {
			break
		}
		if tokens.StackDepth() > deepestJSON {
			return
		}
	}
	var indented bytes.Buffer
	if json.Indent(&indented, payload, "", "  ") != nil {
		return
	}
	text, tokens := indented.String(), newDecoder(indented.Bytes())
	v.Before = text
	for {
		if _, err := tokens.ReadToken(); err != nil {
			return
		}
		if !containsFold(pointers, string(tokens.StackPointer())) {
			continue
		}
		start := strings.LastIndexByte(text[:tokens.InputOffset()], '\n') + 1
		start = len(text) - len(strings.TrimLeft(text[start:], " "))
		if kind, n := tokens.StackIndex(tokens.StackDepth()); kind == '{' && n%2 == 1 { // that was a member's name
			_ = tokens.SkipValue() // Indent has found the text sound
		}
		end := int(tokens.InputOffset())
		v.Before, v.Marked, v.After = text[:start], text[start:end], text[end:]
		return
	}
}

func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
