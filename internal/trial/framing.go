package trial

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

const (
	jsonSpace = " \t\r\n"
	maxDigits = 19 // of a row's number
)

// framing puts a number into each row, and rows into the body of a load.
type framing struct {
	settings             starrocks.Settings // with the number's path
	key                  string             // the number's name
	csv, quoted          bool
	separator, delimiter string
	wholeLimits          []int // the lengths of the columns that take a whole JSON object
}

func newFraming(o Options, l *layout) (f framing, err error) {
	f = framing{settings: o.Settings, key: l.prefix + "n", csv: o.Settings.Format == "csv", delimiter: "\n"}
	f.settings.Strict = f.settings.Strict || o.Strict
	if f.csv {
		f.separator, f.delimiter = clauses.Delimiters(o.Settings)
		f.quoted = o.Settings.Enclose != 0 || o.Settings.Escape != 0
		if strings.ContainsAny(string([]byte{f.separator[0], f.delimiter[0], o.Settings.Enclose, o.Settings.Escape}), "0123456789") {
			return f, errors.New("a separator or quote of the job is a digit, so its rows cannot be numbered")
		}
		return f, nil
	}
	var paths []string
	if o.Settings.JSONPaths != "" {
		if err := json.Unmarshal([]byte(o.Settings.JSONPaths), &paths); err != nil {
			return f, fmt.Errorf("read the job's jsonpaths: %w", err)
		}
	}
	if len(paths) > 0 {
		f.settings.JSONPaths = strings.Replace(o.Settings.JSONPaths, "[", `["$.`+f.key+`",`, 1)
	}
	fields := clauses.Clauses{Columns: l.items}.Fields()
	for i, path := range paths[:min(len(paths), len(fields))] {
		if c := l.column(fields[i]); path == "$" && c != nil {
			length, _, _ := c.size()
			f.wholeLimits = append(f.wholeLimits, length)
		}
	}
	return f, nil
}

// headers returns those of a load that reads numbered rows, and tolerates any share of bad ones.
func (f *framing) headers(items []clauses.Item, where starrocks.Raw) (map[string]string, error) {
	h, err := clauses.Headers(f.settings, clauses.Clauses{Columns: slices.Concat([]clauses.Item{{Name: f.key}}, items), Where: string(where)})
	if err == nil {
		h["max_filter_ratio"] = "1"
	}
	return h, err
}

// untriable says why a text cannot be given a number without changing what becomes of it, if it cannot.
func (f *framing) untriable(text []byte) string {
	if f.csv {
		switch {
		case len(text) == 0:
			return "the row is blank, and StarRocks passes over it"
		case !f.oneRecord(text):
			return "the text is not one row: it holds the job's row delimiter, or a quote that is not closed"
		}
		return ""
	}
	object := bytes.Trim(text, jsonSpace)
	if !bytes.HasPrefix(object, []byte("{")) || severalValues(object) {
		return "the text is not one JSON object"
	}
	for _, limit := range f.wholeLimits {
		if len(object) <= limit && len(text)+len(`"":,`+f.key+f.delimiter)+maxDigits > limit {
			return "the whole object only just fits its column, and would not with the number that a trial adds"
		}
	}
	return ""
}

// body returns the rows, numbered from first.
func (f *framing) body(rows []*attempt, first int64) []byte {
	size := 0
	for _, row := range rows {
		size += len(row.Text) + len(f.key) + maxDigits
	}
	body := make([]byte, 0, size)
	for i, row := range rows {
		rest := row.Text
		if f.csv {
			body = append(strconv.AppendInt(body, first+int64(i), 10), f.separator...)
		} else {
			rest = bytes.TrimLeft(rest, jsonSpace)[1:]
			body = strconv.AppendInt(append(body, `{"`+f.key+`":`...), first+int64(i), 10)
			if !bytes.HasPrefix(bytes.TrimLeft(rest, jsonSpace), []byte("}")) {
				body = append(body, ',')
			}
		}
		body = append(append(body, rest...), f.delimiter...)
	}
	return body
}

// loggedNumber starts a row in a log: a CSV record, a JSON object, or StarRocks' rendering of either.
var loggedNumber = regexp.MustCompile(`^(?:\[|\{"srdlq_x*n":)?(\d+)`)

// shifted are the figures of a message that count the number as a field.
var shifted = []*regexp.Regexp{
	regexp.MustCompile(`^Target column count: (\d+) doesn't match source value column count: (\d+)`),
	regexp.MustCompile(`^Value count does not match column count\. Expect (\d+), but got (\d+)`),
	regexp.MustCompile(`^The field \(name = .*?, pos = (\d+)\)`),
	regexp.MustCompile(`^The field (\d+) is out of range`),
}

// unshift returns a message as it would be for the row without its number.
func unshift(message string) string {
	for _, pattern := range shifted {
		m := pattern.FindStringSubmatchIndex(message)
		for i := len(m) - 2; i > 0; i -= 2 {
			n, _ := strconv.Atoi(message[m[i]:m[i+1]]) // the pattern admits only digits
			message = message[:m[i]] + strconv.Itoa(n-1) + message[m[i+1]:]
		}
	}
	return message
}
