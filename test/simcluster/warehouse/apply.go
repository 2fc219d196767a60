package warehouse

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// apply writes a batch in one transaction. It takes the lock.
func (w *Warehouse) apply(b *batch) error {
	return w.locked(func() {
		t, exists := w.tables[b.table.ID]
		if !exists || len(b.rows) == 0 {
			return
		}
		a := w.internalAnalyzer(b.planned)
		rows := a.reshape(b.rows, b.table, t)
		t = w.withPartitionsFor(t, rows)
		w.storage.atomically(func() {
			out := a.newWriter(t, b)
			defer out.close()
			for i, row := range rows {
				// A partition may have been dropped since the load began.
				if _, ok := t.PartitionOf(row); ok {
					out.write(row, b.deletes != nil && b.deletes[i])
				}
			}
		})
		w.publish(t)
	})
}

// reshape fits rows to a table that may have been altered since they were made.
func (a *analyzer) reshape(rows [][]schema.Value, from, to *Table) [][]schema.Value {
	if slices.Equal(from.Columns, to.Columns) {
		return rows
	}
	var sources, targets []int
	for i, d := range to.defs {
		if j := slices.Index(storedNames(from.defs), d.stored); j >= 0 {
			sources, targets = append(sources, j), append(targets, i)
		}
	}
	fill := a.filler(to, targets)
	return mapped(rows, func(row []schema.Value) []schema.Value {
		kept := make([]schema.Value, len(sources))
		for k, j := range sources {
			kept[k] = convertValue(row[j], from.Columns[j].Type, to.Columns[targets[k]].Type)
		}
		return fill(kept)
	})
}

func (w *Warehouse) withPartitionsFor(t *Table, rows [][]schema.Value) *Table {
	if t.partitioning.kind != sqlparse.ExpressionPartitions {
		return t
	}
	for _, row := range rows {
		if part, _ := t.partitioning.find(t.partitionKey(row)); part.id == 0 {
			t = new(*t)
			t.partitioning.insert(w.newID(), part)
		}
	}
	return t
}

// writer merges rows into a table by the rules of its data model.
type writer struct {
	table             *Table
	keys              int
	updated           []int // nil unless the update is partial
	condition         int   // a column, or -1
	regenerate        func([]schema.Value) []schema.Value
	put, get, discard prepared
}

func (a *analyzer) newWriter(t *Table, b *batch) *writer {
	w := &writer{table: t, keys: t.keys(), condition: t.ColumnIndex(b.condition)}
	if b.updated != nil {
		w.updated, w.regenerate = mapped(b.updated, t.ColumnIndex), a.filler(t, t.plainColumns())
	}
	s, columns := a.w.storage, strings.Join(storedNames(t.defs), ",")
	byKey := " FROM " + t.stored() + " WHERE " + strings.Join(storedNames(t.defs[:w.keys]), " IS ? AND ") + " IS ?"
	w.put = s.prepare("INSERT OR REPLACE INTO " + t.stored() + "(" + columns + ") VALUES (?" + strings.Repeat(",?", len(t.defs)-1) + ")")
	w.get, w.discard = s.prepare("SELECT "+columns+byKey), s.prepare("DELETE"+byKey)
	return w
}

func (w *writer) close() {
	w.put.close()
	w.get.close()
	w.discard.close()
}

func (w *writer) write(values []schema.Value, deleted bool) {
	t := w.table
	row := toDatums(values, t.Columns)
	key := row[:w.keys]
	if deleted {
		w.discard.exec(key)
		return
	}
	if w.updated != nil || w.condition >= 0 || t.KeyKind == sqlparse.AggregateKey {
		var old []datum
		w.get.each(context.Background(), key, func(found []driver.Value) { old = datums(found) })
		switch {
		case old != nil && w.condition >= 0 && order(row[w.condition], old[w.condition]) < 0:
			return
		case w.updated != nil:
			row = w.overlay(old, row)
		case old != nil:
			for i, d := range t.defs {
				row[i] = aggregated(d.Aggregate, old[i], row[i], t.Columns[i].Type)
			}
		}
	}
	if t.KeyKind != sqlparse.DuplicateKey && slices.Contains(key, nil) { // SQLite's UNIQUE tells NULLs apart.
		w.discard.exec(key)
	}
	w.put.exec(row)
}

// overlay completes a partial update from the old row. Without one, a required column gets its type's zero.
func (w *writer) overlay(old, row []datum) []datum {
	values := make([]schema.Value, len(row))
	for i, c := range w.table.Columns {
		switch {
		case old != nil && !slices.Contains(w.updated, i):
			values[i] = toValue(old[i], c.Type)
		case row[i] == nil && !c.Nullable:
			values[i] = zeroValue(c.Type)
		default:
			values[i] = toValue(row[i], c.Type)
		}
	}
	return toDatums(w.regenerate(values), w.table.Columns)
}

func zeroValue(t schema.Type) schema.Value {
	text := ""
	switch {
	case isNumeric(t):
		text = "0"
	case isTime(t):
		text = "1970-01-01"
	case t.Kind == schema.Array:
		text = "[]"
	}
	v, _ := schema.Cast(text, t)
	return v
}

func aggregated(function string, old, next datum, t schema.Type) datum {
	switch {
	case function == "" || function == "REPLACE" || old == nil:
		return next
	case next == nil, function == "MIN" && order(old, next) < 0, function == "MAX" && order(old, next) > 0:
		return old
	case function != "SUM":
		return next
	case isInt64(t):
		return old.(int64) + next.(int64)
	case isFloat(t):
		return old.(float64) + next.(float64)
	}
	return exactArithmetic("+", toRat(old, t), toRat(next, t), t)
}
