package starrocks

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
)

// Select runs a query, formatted as by [SQL], and returns its rows.
//
// T is a struct whose json tags name the columns, in any letter case and with or without underscores. Other columns
// are ignored, and NULL leaves a field zero. A map, slice or struct is a column of JSON text. A db tag holds options:
// "optional" for a column that a result may lack, "null" to write the zero value as NULL, "-" for no column at all.
func Select[T any](ctx context.Context, c *Client, query string, args ...any) ([]T, error) {
	var rows []T
	err := Scan(ctx, c, SQL(query, args...), func(row T) error {
		rows = append(rows, row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// Scan is [Select] for results too large to hold: it calls each for one row at a time, and stops at its first error.
func Scan[T any](ctx context.Context, c *Client, query Raw, each func(T) error) error {
	return c.onFrontend(ctx, func(ctx context.Context, conn *sql.Conn) (bool, error) {
		rows, err := conn.QueryContext(ctx, string(query))
		if err != nil {
			return true, err
		}
		defer rows.Close()
		names, err := rows.Columns()
		if err != nil {
			return true, err
		}
		reader, err := newRowReader(reflect.TypeFor[T](), names)
		if err != nil {
			return false, err
		}
		untouched := true
		for ; rows.Next(); untouched = false {
			var row T
			if err := reader.read(rows, reflect.ValueOf(&row).Elem()); err != nil {
				return untouched, err
			}
			if err := each(row); err != nil {
				return false, callerError{err}
			}
		}
		return untouched, rows.Err()
	})
}

type rowReader struct {
	columns   []column
	positions []int // of each column in the result, or -1
	cells     []sql.RawBytes
	targets   []any
}

func newRowReader(t reflect.Type, names []string) (*rowReader, error) {
	r := &rowReader{columns: columnsOf(t), cells: make([]sql.RawBytes, len(names))}
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = columnKey(name)
		r.targets = append(r.targets, &r.cells[i])
	}
	for _, col := range r.columns {
		position := slices.Index(keys, columnKey(col.name))
		if position < 0 && !col.optional {
			return nil, kindError{ErrNotFound, "the result has no column " + col.name}
		}
		r.positions = append(r.positions, position)
	}
	return r, nil
}

func (r *rowReader) read(rows *sql.Rows, into reflect.Value) error {
	if err := rows.Scan(r.targets...); err != nil {
		return err
	}
	for i, col := range r.columns {
		if r.positions[i] < 0 || r.cells[r.positions[i]] == nil {
			continue
		}
		if err := decodeCell(into.FieldByIndex(col.index), r.cells[r.positions[i]]); err != nil {
			return fmt.Errorf("read column %s: %w", col.name, err)
		}
	}
	return nil
}
