package simcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// refuse returns an error in StarRocks' words, with the code that most of its errors have.
func refuse(format string, args ...any) error {
	return &warehouse.Error{Code: 1064, State: "HY000", Message: fmt.Sprintf(format, args...)}
}

// columns reads a list of names. One that is not a VARCHAR ends in :int, :time or :json.
func columns(list string) []schema.Column {
	return mapSlice(strings.Fields(list), func(item string) schema.Column {
		name, kind, _ := strings.Cut(item, ":")
		t := schema.Type{Kind: schema.Varchar, Length: 1048576}
		switch kind {
		case "int":
			t = schema.Type{Kind: schema.BigInt}
		case "time":
			t = schema.Type{Kind: schema.DateTime}
		case "json":
			t = schema.Type{Kind: schema.JSON}
		}
		return schema.Column{Name: name, Type: t, Nullable: true}
	})
}

// values picks from each row the columns that a release has.
func values(cols []schema.Column, rows []Row) [][]schema.Value {
	return mapSlice(rows, func(row Row) []schema.Value {
		return mapSlice(cols, func(c schema.Column) schema.Value {
			text, ok := row[c.Name]
			if ok && c.Type.Kind == schema.JSON {
				text, ok = schema.CanonicalJSON(text)
			}
			return schema.Value{Text: text, Valid: ok}
		})
	})
}

func resultOf(list string, rows []Row) *warehouse.Result {
	cols := columns(list)
	return &warehouse.Result{Columns: cols, Rows: values(cols, rows)}
}

// setTime leaves the column NULL for the zero time.
func (r Row) setTime(column string, t time.Time, zone *time.Location) {
	if !t.IsZero() {
		r[column] = t.In(zone).Format(time.DateTime)
	}
}

// setText leaves the column NULL for an empty text.
func (r Row) setText(column, text string) {
	if text != "" {
		r[column] = text
	}
}

func itoa[T ~int | ~int32 | ~int64 | ~uint8](n T) string { return strconv.FormatInt(int64(n), 10) }

// when returns text if the condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// toJSON prints as the FE does, on one line and without escaping HTML.
func toJSON(v any) string {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // only strings and numbers are passed
	}
	return strings.TrimSuffix(b.String(), "\n")
}
