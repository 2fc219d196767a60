package warehouse

import (
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Load is a batch of rows that have been converted to their columns' types and have passed the sink's checks.
type Load struct {
	Table   *Table
	Columns []string // the columns that Rows hold; nil means all, in order. The others are filled as by Filler.
	Rows    [][]schema.Value
	Deletes []bool // __op of each row, for a Primary Key table; nil means all upserts
	// Partial leaves the other columns of an existing row as they are.
	Partial        bool
	MergeCondition string
}

// batch is a load whose rows have one value per column of the table.
type batch struct {
	table     *Table
	rows      [][]schema.Value
	deletes   []bool
	updated   []string // the columns of a partial update
	condition string
	planned   time.Time
}

const maxPrimaryKey = 128

// fallback is the value of column i in a row that gives none. Generated columns find their inputs in s.
func (a *analyzer) fallback(t *Table, i int, s *scope) node {
	switch d, typ := t.defs[i], t.Columns[i].Type; {
	case d.AutoIncrement:
		return node{typ: typ, compute: t.ids.source()}
	case d.Generated != nil:
		return a.cast(s.expr(d.Generated), typ)
	case d.Default != nil:
		return a.cast(s.expr(d.Default), typ)
	default:
		return constant(nil, typ)
	}
}

// filler returns a function that widens a row holding the columns at the given positions.
func (a *analyzer) filler(t *Table, given []int) func([]schema.Value) []schema.Value {
	var missing []int
	for i := range t.Columns {
		if !slices.Contains(given, i) {
			missing = append(missing, i)
		}
	}
	if missing == nil && slices.IsSorted(given) {
		return func(row []schema.Value) []schema.Value { return slices.Clone(row[:len(given)]) }
	}
	s := a.rowScope(t.Columns)
	fallbacks := mapped(missing, func(i int) node { return a.fallback(t, i, s) })
	return func(row []schema.Value) []schema.Value {
		wide := make([]schema.Value, len(t.Columns))
		for j, i := range given {
			wide[i] = row[j]
		}
		for j, i := range missing {
			var inputs []datum
			if t.defs[i].Generated != nil {
				inputs = toDatums(wide, t.Columns)
			}
			wide[i] = toValue(evalOrNull(fallbacks[j], inputs), t.Columns[i].Type)
		}
		return wide
	}
}

// evalOrNull makes NULL of a generated column that fails for one row, as with a bad pattern: a filler cannot fail.
func evalOrNull(n node, row []datum) datum {
	var ignored error
	defer catch(&ignored)
	return n.eval(row)
}

// plainColumns returns the positions of the columns that are not generated, which come first.
func (t *Table) plainColumns() (positions []int) {
	for i, d := range t.defs {
		if d.Generated == nil {
			positions = append(positions, i)
		}
	}
	return positions
}

// Filler returns a function that widens a row holding the named columns to one value per column of t. It supplies
// defaults (the time is fixed now), AUTO_INCREMENT values and generated columns, and NULL for the rest.
func (w *Warehouse) Filler(t *Table, columns []string) (fill func(row []schema.Value) []schema.Value, err error) {
	now := w.opts.Now()
	err = w.locked(func() { fill = w.internalAnalyzer(now).filler(t, mapped(columns, t.mustColumn)) })
	return fill, err
}

// Prepare checks a load, and returns a function that makes all its rows visible at once. Its errors are StarRocks',
// such as "primary key size exceed the limit."; a Load without rows checks just the settings. Columns added or
// dropped before apply is called are allowed for, and apply does nothing if the table has been dropped.
func (w *Warehouse) Prepare(l Load) (apply func() error, err error) {
	defer catch(&err)
	if l.Columns == nil {
		l.Columns = columnNames(l.Table.Columns)
	}
	fill, err := w.Filler(l.Table, l.Columns)
	if err != nil {
		return nil, err
	}
	b := &batch{table: l.Table, deletes: l.Deletes, condition: l.MergeCondition, planned: w.opts.Now()}
	if l.Partial {
		b.updated = l.Columns
	}
	w.checkSettings(b)
	if l.Deletes != nil && len(l.Deletes) != len(l.Rows) || slices.ContainsFunc(l.Rows, func(row []schema.Value) bool { return len(row) != len(l.Columns) }) {
		return nil, failure("the simulator was given a load whose rows do not match its columns")
	}
	b.rows = mapped(l.Rows, fill)
	if err := b.checkKeys(); err != nil {
		return nil, err
	}
	return func() error { return w.apply(b) }, nil
}

// Load prepares and applies a load.
func (w *Warehouse) Load(l Load) error {
	apply, err := w.Prepare(l)
	if err != nil {
		return err
	}
	return apply()
}

func (w *Warehouse) checkSettings(b *batch) {
	t := b.table
	if b.updated != nil {
		if t.KeyKind != sqlparse.PrimaryKey {
			panic(failure("Only primary key table support partial update"))
		}
		updated := mapped(b.updated, t.ColumnIndex)
		for i, c := range t.Columns[:t.keys()] {
			if !slices.Contains(updated, i) && !c.AutoIncrement {
				panic(failure("key column %s not in partial update columns", c.Name))
			}
		}
	}
	if b.condition == "" {
		return
	}
	switch i := t.ColumnIndex(b.condition); {
	case t.KeyKind != sqlparse.PrimaryKey:
		panic(failure("Conditional update only support primary key table %s", t.Name))
	case i < 0:
		panic(failure("Merge condition column %s does not exist", b.condition))
	case t.Columns[i].Key:
		panic(failure("Merge condition column %s should not be primary key!", b.condition))
	case t.Columns[i].Type.Kind >= schema.Char:
		panic(failure("Merge condition column %s has invalid type %s", b.condition, t.Columns[i].Type.Kind))
	case slices.Contains(b.deletes, true):
		panic(failure("memtable of tablet %d delete with condition column %s", t.ID, b.condition))
	case b.updated != nil && w.opts.SharedData && w.opts.Version == schema.V31:
		panic(failure("partial update and condition update at the same time"))
	}
}

var keyWidths = [...]int{
	schema.Boolean: 1, schema.TinyInt: 1, schema.SmallInt: 2, schema.Int: 4, schema.BigInt: 8, schema.LargeInt: 16,
	schema.Date: 4, schema.DateTime: 8, schema.Varchar: 0,
}

// checkKeys measures encoded primary keys, in which a string that is not last has its NULs escaped and ends in two more.
func (b *batch) checkKeys() error {
	if b.table.KeyKind != sqlparse.PrimaryKey {
		return nil
	}
	keys := b.table.Columns[:b.table.keys()]
	for _, row := range b.rows {
		size := 0
		for i, c := range keys {
			if size += keyWidths[c.Type.Kind]; c.Type.Kind != schema.Varchar {
				continue
			}
			if size += len(row[i].Text); i < len(keys)-1 {
				size += strings.Count(row[i].Text, "\x00") + 2
			}
		}
		if size > maxPrimaryKey {
			return failure("primary key size exceed the limit.")
		}
	}
	return nil
}
