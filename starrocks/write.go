package starrocks

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// WriteMethod is how [Write] gets rows into a table.
type WriteMethod string

// The methods.
const (
	// WriteAuto uses Stream Load, but INSERT while HTTP cannot be reached, and always when SQL uses TLS:
	// a BE takes loads only over plain HTTP, which would give away the password and the rows.
	WriteAuto       WriteMethod = "auto"
	WriteStreamLoad WriteMethod = "stream_load"
	WriteInsert     WriteMethod = "insert"
)

// LabelPrefix starts the label of every load that srdlq makes.
const LabelPrefix = "srdlq_"

// A batch stays far below the 100 MB of a JSON load, the 32 MiB of a statement and the 10,000 rows of a VALUES list.
const (
	batchBytes = 8 << 20
	batchRows  = 8000
)

// Write stores rows, of a struct type as described at [Select], in a Primary Key table: a row may be sent twice.
// Rows go in order, in as few loads as their size allows. They are safe when it returns, but after a publish timeout
// may take a while to be readable.
func Write[T any](ctx context.Context, c *Client, database, table string, rows []T) error {
	for len(rows) > 0 {
		b, err := newBatch(database, table, LabelPrefix+rand.Text(), rows)
		if err != nil {
			return err
		}
		if err := c.write(ctx, b); err != nil {
			return fmt.Errorf("write to %s.%s: %w", database, table, err)
		}
		rows = rows[len(b.rows):]
	}
	return nil
}

// WriteOnce stores rows in one load, under a label, which StarRocks accepts only once while it remembers it. If the error
// is [ErrLabelUsed], another load has the label, or this one committed and its answer was lost.
func WriteOnce[T any](ctx context.Context, c *Client, database, table, label string, rows ...T) error {
	if len(rows) == 0 {
		return nil
	}
	b, err := newBatch(database, table, label, rows)
	if err != nil {
		return err
	}
	if len(b.rows) < len(rows) {
		return fmt.Errorf("write to %s.%s: only %d of %d rows fit in one load", database, table, len(b.rows), len(rows))
	}
	if err := c.write(ctx, b); err != nil {
		return fmt.Errorf("write to %s.%s: %w", database, table, err)
	}
	return nil
}

type batch struct {
	database, table, label string
	columns                []column
	rows                   [][]any
}

// newBatch takes rows from the front until the batch is full.
func newBatch[T any](database, table, label string, rows []T) (batch, error) {
	b := batch{database: database, table: table, label: label, columns: columnsOf(reflect.TypeFor[T]())}
	for size := 0; len(b.rows) < min(len(rows), batchRows) && size < batchBytes; {
		row := reflect.ValueOf(&rows[len(b.rows)]).Elem()
		cells := make([]any, len(b.columns))
		for i, col := range b.columns {
			var err error
			if cells[i], err = encodeCell(col, row.FieldByIndex(col.index)); err != nil {
				return batch{}, err
			}
			text, _ := cells[i].(string)
			size += len(col.name) + len(text) + 8
		}
		b.rows = append(b.rows, cells)
	}
	return b, nil
}

// WriteMethod returns the method that the next write will try first.
func (c *Client) WriteMethod() WriteMethod {
	switch {
	case c.opts.WriteBy != WriteAuto:
		return c.opts.WriteBy
	case c.opts.TLS != nil || c.absent.has("stream load"):
		return WriteInsert
	}
	return WriteStreamLoad
}

func (c *Client) write(ctx context.Context, b batch) error {
	if c.WriteMethod() == WriteInsert {
		return c.insert(ctx, b)
	}
	err := c.load(ctx, b)
	if c.opts.WriteBy != WriteAuto || !errors.Is(err, errNoStreamLoad) || ctx.Err() != nil {
		return err
	}
	if err = c.insert(ctx, b); err == nil {
		c.absent.add("stream load")
	}
	return err
}

func (b batch) names() []Raw {
	names := make([]Raw, len(b.columns))
	for i, col := range b.columns {
		names[i] = Name(col.name)
	}
	return names
}

func (c *Client) insert(ctx context.Context, b batch) error {
	var values strings.Builder
	for i, row := range b.rows {
		separator := "("
		if i > 0 {
			separator = "), ("
		}
		for _, cell := range row {
			values.WriteString(separator)
			writeLiteral(&values, reflect.ValueOf(cell))
			separator = ", "
		}
	}
	loaded, err := c.Exec(ctx, "INSERT INTO ? WITH LABEL ? (?) VALUES ?)", Name(b.database, b.table), Name(b.label), b.names(), Raw(values.String()))
	if err != nil {
		return err
	}
	return b.checkLoaded(loaded)
}

// checkLoaded catches the rows that a cluster's global settings, such as enable_insert_strict, let a load drop.
func (b batch) checkLoaded(rows int64) error {
	if rows != int64(len(b.rows)) {
		return fmt.Errorf("StarRocks loaded %d of %d rows", rows, len(b.rows))
	}
	return nil
}

func (c *Client) load(ctx context.Context, b batch) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	for _, row := range b.rows {
		separator := "{"
		for i, cell := range row {
			body.WriteString(separator + `"` + b.columns[i].name + `":`)
			if err := encoder.Encode(cell); err != nil {
				return fmt.Errorf("encode column %s: %w", b.columns[i].name, err)
			}
			body.Truncate(body.Len() - 1) // the encoder's newline
			separator = ","
		}
		body.WriteString("}\n")
	}
	result, err := c.StreamLoad(ctx, Load{
		Database: b.database, Table: b.table, Label: b.label, Body: body.Bytes(),
		// Without strict mode a value that does not fit would become NULL, and the load would succeed.
		Headers: map[string]string{"format": "json", "strict_mode": "true", "columns": string(Join(b.names(), ","))},
	})
	switch {
	case err != nil:
		return err
	case result.Status == "Label Already Exists":
		return kindError{ErrLabelUsed, fmt.Sprintf("label %s is in use by a load that is %s", b.label, strings.ToLower(result.ExistingStatus))}
	case !result.Committed():
		return c.classify(result.Message)
	}
	return b.checkLoaded(result.LoadedRows)
}
