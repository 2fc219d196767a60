package trial

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

const (
	opColumn     = "__op"
	hiddenPrefix = "__generated_partition_column_" // a name that only StarRocks may give
	maxVarchar   = 1 << 20
)

// layout is how a job fills its table, as the FE works it out.
type layout struct {
	prefix    string         // starts the names of our own columns, and none of the user's
	items     []clauses.Item // COLUMNS, with what StarRocks implies spelt out
	columns   []column       // those that the job writes
	where     starrocks.Raw
	partition starrocks.Raw
}

// column is a column of the job's table.
type column struct {
	starrocks.Column
	item   clauses.Item // what fills it; zero for a default
	direct bool         // the reader parses a field as the column's type; any other value is cast to it
	lossy  bool         // it is generated, and its expression may have lost parentheses
	// wide is a type that converts as the column's does, and also holds the values that StarRocks turns down only
	// after WHERE. It is empty if there are no such values.
	wide string
}

func newLayout(o Options) (*layout, error) {
	l := &layout{items: implied(o), where: starrocks.Raw(o.Clauses.Where)}
	for _, c := range o.Table.Columns {
		col := column{Column: c, item: l.source(c.Name)}
		if c.Generated != "" {
			item, trusted, err := clauses.Generated(o.Table, c)
			if err != nil {
				return nil, err
			}
			col.item, col.lossy = item, !trusted
		}
		if col.item.Name != "" || !o.Settings.PartialUpdate {
			l.columns = append(l.columns, col)
		}
	}
	var args []string
	for _, c := range l.columns {
		args = append(args, c.item.Refs()...)
	}
	args = append(args, l.source(opColumn).Refs()...)
	for i := range l.columns {
		c := &l.columns[i]
		c.direct = c.item.Name != "" && c.item.Expr == "" && !slices.ContainsFunc(args, named(c.Name))
		if c.item.Name != "" {
			c.wide = c.widen(o.Settings.Format == "csv")
		}
	}
	l.prefix = freePrefix(o.Table, l.items)
	var err error
	if l.partition, err = clauses.InPartition(o.Table, o.Settings.Partitions); err != nil {
		return nil, err
	}
	return l, l.checkReferences()
}

// implied returns the job's COLUMNS in full. Putting the row's number first stops StarRocks from implying anything.
func implied(o Options) []clauses.Item {
	items := o.Clauses.Explicit(o.Table).Columns
	if o.Table.Model == starrocks.PrimaryKey && o.Settings.Format == "json" &&
		!slices.ContainsFunc(items, func(it clauses.Item) bool { return it.Name == opColumn }) {
		items = append(items, clauses.Item{Name: opColumn})
	}
	return items
}

func named(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

// source returns the item that fills a column. An expression wins over a field of the same name.
func (l *layout) source(name string) (found clauses.Item) {
	for _, it := range l.items {
		if strings.EqualFold(it.Name, name) && found.Expr == "" {
			found = it
		}
	}
	return found
}

func freePrefix(table starrocks.Table, items []clauses.Item) string {
	var names []string
	for _, c := range table.Columns {
		names = append(names, strings.ToLower(c.Name))
	}
	for _, it := range items {
		names = append(names, strings.ToLower(it.Name))
	}
	prefix := "srdlq_"
	for slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
		prefix += "x"
	}
	return prefix
}

// checkReferences refuses a job whose verdicts rest on a value that a scratch table would get wrong.
func (l *layout) checkReferences() error {
	fields := clauses.Clauses{Columns: l.items}.Fields()
	for _, it := range l.items {
		for _, name := range it.Refs() {
			if !slices.ContainsFunc(fields, named(name)) {
				return fmt.Errorf("%s is computed from %s, which is not in the row but in Kafka's metadata", it.Name, name)
			}
		}
		if it.Expr != "" && it.Name != opColumn && l.column(it.Name) == nil {
			return fmt.Errorf("the job computes %s, which is no column of its table", it.Name)
		}
	}
	for _, name := range slices.Concat(clauses.Item{Expr: string(l.where)}.Refs(), clauses.Item{Expr: string(l.partition)}.Refs()) {
		switch c := l.column(name); {
		case c == nil || c.AutoIncrement && c.item.Name == "":
			return fmt.Errorf("WHERE or the partition depends on %s, which is not a column that the job loads", name)
		case c.lossy:
			return fmt.Errorf("WHERE or the partition depends on generated column %s, and %w", name, clauses.ErrUntrusted)
		}
	}
	return nil
}

func (l *layout) column(name string) *column {
	if i := slices.IndexFunc(l.columns, func(c column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return &l.columns[i]
	}
	return nil
}

var sizedType = regexp.MustCompile(`^(?:(?:var)?char\((\d+)\)|decimal\w*\((\d+), ?(\d+)\))$`)

// size returns the length of a string column, or the precision and scale of a decimal one.
func (c *column) size() (length, precision, scale int) {
	if m := sizedType.FindStringSubmatch(c.Type); m != nil {
		length, _ = strconv.Atoi(m[1])
		precision, _ = strconv.Atoi(m[2])
		scale, _ = strconv.Atoi(m[3])
	}
	return length, precision, scale
}

// storedDigits is the precision at which a decimal is cast, whatever the column's own.
func storedDigits(precision int) int {
	if precision <= 18 {
		return 18
	}
	return 38
}

func (c *column) widen(csv bool) string {
	switch length, precision, scale := c.size(); {
	case length > 0 && length < maxVarchar && !c.direct:
		return fmt.Sprintf("varchar(%d)", maxVarchar)
	case precision > 0 && precision < storedDigits(precision) && (!c.direct || !csv): // JSON's decimals are cast from text
		return fmt.Sprintf("decimal(%d,%d)", storedDigits(precision), scale)
	}
	return ""
}

func (l *layout) name(c column) starrocks.Raw {
	if strings.HasPrefix(c.Name, hiddenPrefix) {
		return starrocks.Name(l.prefix + c.Name)
	}
	return starrocks.Name(c.Name)
}

// definitions returns the columns of a scratch table: all nullable, so that a NULL arrives and WHERE can see it.
// Generated columns stay, because a field that one of them reads is parsed as text.
func (l *layout) definitions(wide bool) []starrocks.Raw {
	definitions := make([]starrocks.Raw, len(l.columns))
	for i, c := range l.columns {
		typ := starrocks.Raw(c.Type)
		if c.wide != "" && (wide || c.lossy) { // a value that may be wrong must not get its row rejected
			typ = starrocks.Raw(c.wide)
		}
		definitions[i] = l.name(c) + " " + typ + " NULL"
		_, precision, _ := c.size()
		switch {
		case c.Generated != "" && (c.lossy || wide && precision > 0): // StarRocks insists that the types match
			definitions[i] += starrocks.SQL(" AS CAST(? AS ?)", starrocks.Raw(c.item.Expr), typ)
		case c.Generated != "":
			definitions[i] += starrocks.Raw(" AS " + c.item.Expr)
		case c.Default == nil:
		case !c.DefaultIsCall:
			definitions[i] += starrocks.SQL(" DEFAULT ?", *c.Default)
		case c.Type == "datetime":
			definitions[i] += " DEFAULT CURRENT_TIMESTAMP"
		default:
			definitions[i] += starrocks.Raw(" DEFAULT (" + *c.Default + ")")
		}
	}
	return definitions
}
