package ingest

import (
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// InsertLog returns the error log of an INSERT whose sink turned rows away. Each has a value for every column of
// the table. One that its columns can store is taken to have had no partition.
func InsertLog(v schema.Version, table []schema.Column, primaryKey bool, filtered [][]schema.Value) []byte {
	l := &load{plan: Plan{Version: v, Table: table, InPartition: func([]schema.Value) bool { return false }}}
	for i, column := range table {
		l.targets, l.columns = append(l.targets, target{Column: column}), append(l.columns, i)
	}
	if primaryKey {
		l.targets = append(l.targets, target{Column: schema.Column{Name: opColumn, Type: schema.Type{Kind: schema.TinyInt}}})
	}
	for chunk := range slices.Chunk(filtered, defaultChunkSize) {
		rows := make([]row, len(chunk))
		for i, values := range chunk {
			rows[i].values = append(slices.Clone(values), schema.Text(opUpsert))
		}
		l.sink(rows)
	}
	return l.result.ErrorLog
}
