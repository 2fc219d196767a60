package warehouse

import (
	"context"
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Table describes a table as it was at one moment. It never changes: ALTER TABLE makes a new one with the same ID,
// and so does a load that creates a partition.
type Table struct {
	ID, DBID int64
	DB, Name string
	KeyKind  sqlparse.KeyKind
	Columns  []schema.Column

	defs         []columnDef // one for each of Columns
	partitioning partitioning
	distribution sqlparse.Distribution
	orderBy      []string
	comment      string
	properties   sqlparse.Properties
	created      time.Time
	ids          *idBlocks
}

type columnDef struct {
	sqlparse.ColumnDef
	stored string // its name in SQLite
}

func (t *Table) stored() string { return "t" + strconv.FormatInt(t.ID, 10) }

func storedNames(defs []columnDef) []string {
	return mapped(defs, func(d columnDef) string { return d.stored })
}

// keys counts the key columns, which come first.
func (t *Table) keys() int {
	n := 0
	for n < len(t.Columns) && t.Columns[n].Key {
		n++
	}
	return n
}

// ColumnIndex returns the position of a column, whatever the case of name, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

func (t *Table) mustColumn(name string) int {
	i := t.ColumnIndex(name)
	if i < 0 {
		panic(semantic("Unknown column '%s' in '%s'", name, t.Name))
	}
	return i
}

// HasDefault reports whether a load may leave column i out: it has a default, is AUTO_INCREMENT or is generated.
func (t *Table) HasDefault(i int) bool {
	d := t.defs[i]
	return d.Default != nil || d.AutoIncrement || d.Generated != nil
}

// Generated returns the expression of column i, or nil if it is not a generated column.
func (t *Table) Generated(i int) sqlparse.Expr { return t.defs[i].Generated }

func columnNames(columns []schema.Column) []string {
	return mapped(columns, func(c schema.Column) string { return c.Name })
}

func (w *Warehouse) rowCount(t *Table) (count schema.Value) {
	w.storage.query(context.Background(), "SELECT count(*) FROM "+t.stored(), nil, func(row []driver.Value) {
		count = toValue(row[0], bigintType)
	})
	return count
}

// idBlocks hands out AUTO_INCREMENT values. Each BE takes a block for itself and loads go to the BEs in turn,
// so the values are unique but do not rise with time.
type idBlocks struct {
	mu     sync.Mutex
	loads  int
	blocks int64
	last   [defaultReplicas]int64
}

const idBlockSize = 100000

// source returns the function from which one load draws its values.
func (b *idBlocks) source() func([]datum) datum {
	var last *int64
	return func([]datum) datum {
		b.mu.Lock()
		defer b.mu.Unlock()
		if last == nil {
			last = &b.last[b.loads%len(b.last)]
			b.loads++
		}
		if *last%idBlockSize == 0 {
			*last = b.blocks * idBlockSize
			b.blocks++
		}
		*last++
		return *last
	}
}
