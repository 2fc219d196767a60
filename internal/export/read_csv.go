package export

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// header is a CSV file's row of column names.
type header struct {
	keys      []string
	separator rune
	offset    int // of the row in the file
	above     int // lines
}

// findHeader takes the first line that names a payload and an id, with any of the usual separators.
func findHeader(head string) (header, error) {
	var h header
	for line := range strings.Lines(head) {
		for _, h.separator = range ",;\t|" {
			r := csv.NewReader(strings.NewReader(line))
			r.Comma, r.TrimLeadingSpace = h.separator, h.separator != '\t'
			names, _ := r.Read() // a title need not be CSV
			if h.keys = columnKeys(names); slices.Contains(h.keys, keyID) && slices.Contains(h.keys, keyPayload) {
				return h, h.check()
			}
		}
		h.offset, h.above = h.offset+len(line), h.above+1
	}
	if strings.Contains(head, "\x00") {
		return header{}, errNotUTF8
	}
	return header{}, errors.New("the file is not JSON Lines, and no line of it names the columns id, payload and payload_encoding: start from `srdlq export`")
}

// oldLineEnds reads a file whose lines end in CR alone, as in Excel's Macintosh CSV. No exported cell holds a CR.
type oldLineEnds struct{ io.Reader }

func (o oldLineEnds) Read(p []byte) (int, error) {
	n, err := o.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

func columnKeys(names []string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = columnKey(name)
	}
	return keys
}

func (h header) check() error {
	if !slices.Contains(h.keys, keyEncoding) {
		return fmt.Errorf("line %d: there is no column payload_encoding, without which base64 cannot be told from text", h.above+1)
	}
	for _, key := range []string{keyID, keyPayload, keyEncoding, keyKind} {
		if i := slices.Index(h.keys, key); i >= 0 && slices.Contains(h.keys[i+1:], key) {
			return fmt.Errorf("line %d: column %d has the same name as a later one: keep one", h.above+1, i+1)
		}
	}
	return nil
}

func (h header) cell(row []string, key string) string {
	if i := slices.Index(h.keys, key); i >= 0 && i < len(row) {
		return row[i]
	}
	return ""
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func readCSV(in *bufio.Reader, head string, c *checker) error {
	var lines io.Reader = in
	if strings.Contains(strings.TrimSuffix(head, "\r"), "\r") && !strings.Contains(head, "\r\n") {
		lines, head = oldLineEnds{in}, strings.ReplaceAll(head, "\r", "\n")
	}
	h, err := findHeader(head)
	if err != nil {
		return err
	}
	_, _ = in.Discard(h.offset) // it has been peeked at
	r := csv.NewReader(lines)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = h.separator, -1, true
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w: a cell that holds quotes must be in quotes, with each of its own doubled and no space around it",
				h.above+bad.StartLine, bad.Err)
		} else if err != nil {
			return fmt.Errorf("read the file: %w", err)
		}
		if blank(row) || columnKey(h.cell(row, keyID)) == keyID { // the header, also of a second file appended
			if !blank(row) && !slices.Equal(columnKeys(row), h.keys) {
				return fmt.Errorf("line %d: a second header names other columns than the first", h.lineOf(r))
			}
			continue
		}
		if err := h.checkRow(row); err != nil {
			return fmt.Errorf("line %d: %w", h.lineOf(r), err)
		}
		if err := c.take(h.lineOf(r), h.cell(row, keyID), unguard(h.cell(row, keyPayload)), h.cell(row, keyEncoding), h.cell(row, keyKind)); err != nil {
			return err
		}
	}
}

func (h header) lineOf(r *csv.Reader) int {
	line, _ := r.FieldPos(0)
	return h.above + line
}

// spreadsheetErrors are what is left of a cell that was run as a formula.
var spreadsheetErrors = []string{"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#N/A", "#NULL!", "#ERROR!"}

func (h header) checkRow(row []string) error {
	payload := h.cell(row, keyPayload)
	size, _ := strconv.Atoi(strings.TrimSpace(h.cell(row, keyBytes)))
	switch {
	case len(row) > len(h.keys) && !blank(row[len(h.keys):]):
		return fmt.Errorf("the row has %d cells and the header %d: put quotes around a cell that holds %q", len(row), len(h.keys), h.separator)
	case len(row) <= slices.Index(h.keys, keyPayload) || len(row) <= slices.Index(h.keys, keyEncoding):
		return fmt.Errorf("the row has %d cells and the header %d: remove it if it is no letter, or put quotes around a cell that holds a line break", len(row), len(h.keys))
	case len(payload) >= excelCell && utf16Length(payload) == excelCell && size > len(unguard(payload)):
		return fmt.Errorf("the payload has been cut at %d characters, as Excel does: edit an export in JSON Lines instead", excelCell)
	case slices.Contains(spreadsheetErrors, payload) && size != len(payload):
		return fmt.Errorf("the payload is %s, as when a spreadsheet has run it as a formula: put an apostrophe before it", payload)
	}
	return nil
}
