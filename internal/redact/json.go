package redact

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	quotedMask = `"` + Mask + `"`
	// maxNesting bounds how far JSON inside a JSON string is followed. What lies deeper is hidden.
	maxNesting = 4
)

func looksLikeJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n\uFEFF")
	return text != "" && text != Mask && (text[0] == '{' || text[0] == '[')
}

// document is one walk through a JSON text, which copies every byte that it does not hide.
type document struct {
	*pass
	text    string
	in      *jsontext.Decoder
	out     strings.Builder
	copied  int
	nesting int
}

// jsonText redacts one or more JSON values, and reports whether text was that.
func (w *pass) jsonText(text string, nesting int) (string, bool) {
	d := &document{pass: w, text: text, nesting: nesting, in: jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))}
	for {
		if err := d.value(nil); errors.Is(err, io.EOF) {
			return d.out.String() + text[d.copied:], true
		} else if err != nil {
			return "", false
		}
	}
}

// value walks the value that some names lead to.
func (d *document) value(names []string) error {
	kind := d.in.PeekKind()
	if len(names) > 0 && d.hides(names[len(names)-1]) || slices.ContainsFunc(d.paths, func(p Path) bool { return p.reaches(names) }) {
		raw, err := d.in.ReadValue()
		if err == nil && kind != 'n' { // a null hides nothing, and is often why the row was rejected
			d.hideAll(string(raw))
			d.replace(len(raw), quotedMask)
		}
		return err
	}
	if kind != '{' && kind != '[' {
		_, err := d.scalar()
		return err
	}
	_, err := d.in.ReadToken()
	for err == nil && d.in.PeekKind() != '}' && d.in.PeekKind() != ']' {
		inner := names
		if kind == '{' {
			var name string
			if name, err = d.scalar(); err != nil {
				return err
			}
			inner = append(names, name) //nolint:gocritic // a stack, whose top each member overwrites
		}
		err = d.value(inner)
	}
	if err == nil {
		_, err = d.in.ReadToken()
	}
	return err
}

// scalar applies the patterns to a string as it is without its escapes, or to a number, and returns it as it was.
func (d *document) scalar() (string, error) {
	raw, err := d.in.ReadValue()
	if err != nil || raw.Kind() != '"' && raw.Kind() != '0' {
		return "", err
	}
	size, before := len(raw), string(raw)
	if raw.Kind() == '"' {
		plain, _ := jsontext.AppendUnquote(nil, raw) // the decoder has checked it
		before = string(plain)
	}
	after := before
	if looksLikeJSON(before) && d.nesting == maxNesting {
		after = Mask
	} else if looksLikeJSON(before) {
		if inner, ok := d.jsonText(before, d.nesting+1); ok {
			after = inner
		} else if d.mentionsName(before) {
			after = Mask
		}
	}
	if after = mask(after, d.Patterns); after != before {
		quoted, _ := jsontext.AppendQuote(nil, after) // valid UTF-8, as patterns match whole characters
		d.replace(size, string(quoted))
	}
	return before, nil
}

// mentionsName reports whether broken JSON may hold a member that is to be hidden.
func (p *plan) mentionsName(text string) bool {
	text = strings.ToLower(text)
	for name := range p.names {
		if strings.Contains(text, name) {
			return true
		}
	}
	return len(p.paths) > 0 && strings.Contains(text, `":`)
}

// replace puts text in place of the last size bytes that were read.
func (d *document) replace(size int, text string) {
	end := int(d.in.InputOffset())
	d.out.WriteString(d.text[d.copied:end-size] + text)
	d.copied = end
}

// hideAll notes each string and number in a value.
func (d *document) hideAll(value string) {
	in := jsontext.NewDecoder(strings.NewReader(value), jsontext.AllowDuplicateNames(true))
	for token, err := in.ReadToken(); err == nil; token, err = in.ReadToken() {
		parent, count := in.StackIndex(in.StackDepth())
		if isName := parent == '{' && count%2 == 1; !isName && (token.Kind() == '"' || token.Kind() == '0') {
			d.hide(token.String())
		}
	}
}
