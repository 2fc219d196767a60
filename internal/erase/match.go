package erase

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/srdlq/srdlq/deadletter"
)

// Identifiers find a person's data. They are matched in this process, since StarRocks writes each statement to its
// audit log, and they cannot be printed. The zero value matches nothing.
type Identifiers struct {
	count int
	forms []string
	words bool
}

// Format keeps the identifiers out of whatever is logged.
func (ids Identifiers) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%d identifiers", ids.count) }

// shortest keeps a slip of the finger from erasing most of a table. It is in bytes, so one CJK character will do.
const shortest = 3

// NewIdentifiers takes texts such as an email address or a customer's number. With wholeWords, 1234 is not found in 12345.
func NewIdentifiers(texts []string, wholeWords bool) (Identifiers, error) {
	ids := Identifiers{count: len(texts), words: wholeWords}
	for i, text := range texts {
		switch text = strings.TrimSpace(text); {
		case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			return Identifiers{}, fmt.Errorf("identifier %d is not one line of UTF-8 text", i+1)
		case text == "" || len(text) < shortest && !wholeWords:
			return Identifiers{}, fmt.Errorf("identifier %d is so short that it would match other people's rows: give more of it, or add --word", i+1)
		}
		for _, form := range []string{
			text, url.QueryEscape(text), strings.ReplaceAll(url.QueryEscape(text), "+", "%20"),
			strings.ReplaceAll(text, `"`, `""`), strings.ReplaceAll(text, "'", "''"),
		} {
			if form = fold(form); !slices.Contains(ids.forms, form) {
				ids.forms = append(ids.forms, form)
			}
		}
	}
	return ids, nil
}

const fileBytes = 1 << 20

// ReadIdentifiers returns the lines of a file that are not blank. It refuses a table, whose rows would match nothing.
func ReadIdentifiers(r io.Reader) ([]string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)), fileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > fileBytes {
		return nil, errors.New("it is larger than 1 MiB: it should hold one identifier a line")
	}
	var texts []string
	for n, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		line = strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;\uFEFF\u200B\x1a", r) })
		if len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' && !strings.Contains(strings.ReplaceAll(line[1:len(line)-1], `""`, ""), `"`) {
			line = strings.ReplaceAll(line[1:len(line)-1], `""`, `"`)
		} else if strings.ContainsAny(line, ",;\t") {
			return nil, fmt.Errorf("line %d has several cells: give one identifier a line, in double quotes if it holds a comma, semicolon or tab", n+1)
		}
		if line != "" {
			texts = append(texts, line)
		}
	}
	if len(texts) == 0 {
		return nil, errors.New("it holds no identifier")
	}
	return texts, nil
}

func (ids Identifiers) given() bool { return ids.count > 0 }

func fold(text string) string {
	return strings.ToLower(norm.NFC.String(strings.ToValidUTF8(text, "\uFFFD")))
}

// in reports whether text holds an identifier, in any letter case, also behind the escapes of JSON and CSV.
func (ids Identifiers) in(text string) bool {
	if !ids.given() {
		return false
	}
	// In binary data the byte before a string is its length, which may well be that of a letter.
	words := ids.words && utf8.ValidString(text) && !strings.Contains(text, "\x00")
	const layers = 3 // as it is, JSON, and JSON inside a string
	for range layers {
		folded := fold(text)
		if slices.ContainsFunc(ids.forms, func(form string) bool { return holds(folded, form, words) }) {
			return true
		}
		if !strings.Contains(text, `\`) {
			break
		}
		text = escape.ReplaceAllStringFunc(text, unescape)
	}
	return false
}

func (ids Identifiers) inLetter(l deadletter.Letter) bool {
	return ids.in(string(l.Payload)) || ids.in(l.Message) || ids.in(string(l.Origin.Key)) ||
		slices.ContainsFunc(l.Origin.Headers, func(h deadletter.Header) bool { return ids.in(h.Key) || ids.in(string(h.Value)) })
}

func holds(text, form string, words bool) bool {
	for from := 0; ; from++ {
		i := strings.Index(text[from:], form)
		if i < 0 {
			return false
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(form):])
		if !words || !joins(before) && !joins(after) {
			return true
		}
	}
}

// joins is false of scripts that are written without spaces, in which a word may have any neighbour.
func joins(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) || unicode.IsLower(r) }

var escape = regexp.MustCompile(`(?s)(?:\\u[0-9a-fA-F]{4})+|\\.`)

func unescape(escaped string) string {
	if len(escaped) < len(`\u0000`) {
		if strings.ContainsAny(escaped[1:], "bfnrt") {
			return " "
		}
		return escaped[1:]
	}
	var units []uint16
	for digits := range strings.SplitSeq(escaped[2:], `\u`) {
		unit, _ := strconv.ParseUint(digits, 16, 16) // four hex digits
		units = append(units, uint16(unit))
	}
	return string(utf16.Decode(units))
}
