package export

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/srdlq/srdlq/deadletter"
)

// Record is a letter as a file has it.
type Record struct {
	ID      string // whole, in lower case
	Payload []byte
	// Kind is the file's payload_kind, or empty. A redacted payload must not be loaded: it holds masks in place of values.
	Kind deadletter.PayloadKind
	Line int // where the record starts
}

// The columns that are read, as [columnKey] gives them. A file needs the first three.
const (
	keyID       = "id"
	keyPayload  = "payload"
	keyEncoding = "payloadencoding"
	keyKind     = "payloadkind"
	keyBytes    = "payloadbytes"
)

func columnKey(name string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "", "\u00a0", "", "\uFEFF", "").Replace(strings.ToLower(strings.TrimSpace(name)))
}

// headBytes is how far into a file its header may be.
const headBytes = 64 << 10

var jsonStart = regexp.MustCompile(`^\s*(?:\[\s*)?(?:\{\s*["}]|\]\s*$)`)

// Read calls each for the records of an export in CSV or JSON Lines, as an editor or a spreadsheet may have saved it,
// and stops at the first error. Its errors name the line and never quote a payload. A caller that acts on records
// should read the whole file first, since a mistake may come last.
func Read(r io.Reader, each func(Record) error) error {
	in := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), headBytes)
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read the file: %w", err)
	}
	c := &checker{each: each, lines: map[[16]byte]int32{}}
	switch text := string(head); {
	case strings.TrimSpace(text) == "":
		return errors.New("the file is empty")
	case strings.HasPrefix(text, "PK\x03\x04") || strings.HasPrefix(text, "\xd0\xcf\x11\xe0"):
		return errors.New("the file is a workbook or an archive: save it as CSV UTF-8")
	case strings.HasPrefix(text, "\x1f\x8b"):
		return errors.New("the file is compressed: gunzip it")
	case jsonStart.MatchString(text):
		return readJSON(in, c)
	default:
		return readCSV(in, text, c)
	}
}

// checker turns the cells of a row into a record, whatever the format.
type checker struct {
	each  func(Record) error
	lines map[[16]byte]int32 // of each id so far
}

func (c *checker) take(line int, id, payload, encoding, kind string) error {
	record := Record{Line: line, Kind: deadletter.PayloadKind(strings.ToLower(strings.TrimSpace(kind)))}
	var err error
	if record.ID, err = c.readID(line, id); err == nil {
		record.Payload, err = readPayload(payload, encoding)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return c.each(record)
}

var (
	hexID   = regexp.MustCompile(`^[0-9a-f]+$`)
	numeric = regexp.MustCompile(`^[\d.,]+(?:e[+-]?\d+)?$|^#(?:num!|#+)$`)
)

func (c *checker) readID(line int, text string) (string, error) {
	id := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(text), "'"))
	var key [16]byte
	switch whole := len(id) == hex.EncodedLen(len(key)); {
	case id == "":
		return "", errors.New("the id is empty: only rows that were exported can come back")
	case !whole && numeric.MatchString(id):
		return "", errors.New("the id is a number, as when a spreadsheet has converted it and lost digits: export again, and import the column id as text")
	case !hexID.MatchString(id):
		return "", errors.New("the id is not made of 0-9 and a-f: check for a line break or a separator outside quotes before it")
	case !whole:
		return "", fmt.Errorf("the id has %d characters and should have %d: take the whole id, as `srdlq export` writes it", len(id), hex.EncodedLen(len(key)))
	}
	_, _ = hex.Decode(key[:], []byte(id)) // checked above
	if first, repeated := c.lines[key]; repeated {
		return "", fmt.Errorf("letter %s is also on line %d: keep one", id, first)
	}
	c.lines[key] = int32(line)
	return id, nil
}

var errNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8 (in Excel, as CSV UTF-8)")

func readPayload(text, encoding string) ([]byte, error) {
	switch deadletter.Encoding(columnKey(encoding)) {
	case deadletter.UTF8:
		if !utf8.ValidString(text) {
			return nil, errNotUTF8
		}
		return []byte(text), nil
	case deadletter.Base64:
		payload, err := deadletter.Decode(strings.TrimSpace(text), deadletter.Base64)
		if err != nil {
			return nil, errors.New("the payload is not base64: if it is now plain text, set payload_encoding to utf8")
		}
		return payload, nil
	}
	return nil, errors.New("payload_encoding must be utf8 or base64: if it was, check for a separator outside quotes in the payload")
}
