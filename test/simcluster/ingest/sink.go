package ingest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	maxQuotedString = 100
	maxPrimaryKey   = 128
)

// sink checks a chunk column by column, then against the partitions, and keeps the rows that pass.
func (l *load) sink(rows []row) *Abort {
	for index, t := range l.targets {
		if t.AutoIncrement && l.plan.Version < schema.V42 {
			l.dropChunkOnNull(rows, index)
		}
		for i := range rows {
			if !rows[i].rejected {
				l.checkValue(&rows[i], index)
			}
		}
	}
	l.checkPartitions(rows)
	width := len(l.columns)
	for _, r := range rows {
		if r.rejected {
			continue
		}
		if l.plan.PrimaryKey && l.keySize(r.values) > maxPrimaryKey {
			return loadError("primary key size exceed the limit.", r.origin)
		}
		deleted := l.plan.PrimaryKey && r.values[width].Text != opUpsert
		l.result.Rows = append(l.result.Rows, Row{Values: r.values[:width:width], Delete: deleted, Origin: r.origin})
	}
	return nil
}

func (l *load) checkValue(r *row, index int) {
	t, v := &l.targets[index], r.values[index]
	if v.Valid && schema.Fits(v, t.Type) || !v.Valid && t.Nullable {
		return
	}
	items := l.renderTargets(r, false)
	rejection := Rejection{Origin: r.origin, Column: t.Name}
	if !v.Valid || l.plan.Version >= schema.V42 {
		rejection.RowText = debugRow(items)
	}
	var recorded string
	rejection.Kind, rejection.Message, recorded = describeViolation(v, t.Column)
	r.rejected = true
	l.reject(rejection, true)
	l.record(r.origin, recorded, recordRow(items))
}

// describeViolation words why a column cannot store v, for the error log and for the rejected record.
func describeViolation(v schema.Value, c schema.Column) (kind Kind, logged, recorded string) {
	switch {
	case !v.Valid && c.AutoIncrement:
		kind, logged = NullViolation, fmt.Sprintf("NULL value in auto increment column '%s'", c.Name)
	case !v.Valid:
		kind, logged = NullViolation, fmt.Sprintf("NULL value in non-nullable column '%s'", c.Name)
	case c.Type.Kind == schema.Decimal:
		kind, logged = OutOfRange, fmt.Sprintf("Decimal '%s' is out of range. The type of '%s' is %s'", v.Text, c.Name, c.Type)
	default:
		quoted := v.Text
		if len(quoted) > maxQuotedString {
			quoted = quoted[:maxQuotedString] + "..."
		}
		tail := fmt.Sprintf("(length=%d) is too long. The max length of '%s' is %d", len(v.Text), c.Name, c.Type.Length)
		return TooLong, "String '" + quoted + "'" + tail, "String " + tail
	}
	return kind, logged, logged
}

// dropChunkOnNull rejects a whole chunk, with one entry, if any row has no value for the AUTO_INCREMENT column.
func (l *load) dropChunkOnNull(rows []row, index int) {
	if !slices.ContainsFunc(rows, func(r row) bool { return !r.values[index].Valid }) {
		return
	}
	column := l.targets[index].Column
	_, message, _ := describeViolation(schema.Value{}, column)
	entry := l.writeEntry(message, "")
	for i := range rows {
		r := &rows[i]
		rejection := Rejection{Origin: r.origin, Kind: ChunkDropped, Column: column.Name, Message: message}
		if !r.values[index].Valid {
			rejection.Kind, rejection.Entry, entry = NullViolation, entry, 0
			l.record(r.origin, message, recordRow(l.renderTargets(r, false)))
		}
		if !r.rejected {
			r.rejected = true
			l.reject(rejection, false)
		}
	}
}

// checkPartitions rejects the rows that no partition takes, and logs only the last of them.
func (l *load) checkPartitions(rows []row) {
	const message = "The row is out of partition ranges. Please add a new partition."
	if l.plan.InPartition == nil {
		return
	}
	var outside []*row
	for i := range rows {
		if r := &rows[i]; !r.rejected && !l.plan.InPartition(l.tableRow(r)) {
			outside = append(outside, r)
		}
	}
	for i, r := range outside {
		r.rejected = true
		items := l.renderTargets(r, true)
		l.reject(Rejection{Origin: r.origin, Kind: NoPartition, Message: message, RowText: debugRow(items)}, i == len(outside)-1)
		l.record(r.origin, message, recordRow(items))
	}
}

func (l *load) tableRow(r *row) []schema.Value {
	values := make([]schema.Value, len(l.plan.Table))
	for i, column := range l.columns {
		values[column] = r.values[i]
	}
	return values
}

// keySize returns the length of the encoded primary key, in which a string that is not last
// has its NUL bytes escaped and ends in two more.
func (l *load) keySize(values []schema.Value) int {
	size, terminator := 0, 0
	for i := range l.targets {
		t := &l.targets[i]
		if !t.Key {
			continue
		}
		size, terminator = size+terminator, 0
		switch t.Type.Kind {
		case schema.Boolean, schema.TinyInt:
			size++
		case schema.SmallInt:
			size += 2
		case schema.Int, schema.Date:
			size += 4
		case schema.BigInt, schema.DateTime:
			size += 8
		case schema.LargeInt:
			size += 16
		default:
			size += len(values[i].Text)
			terminator = strings.Count(values[i].Text, "\x00") + 2
		}
	}
	return size
}
