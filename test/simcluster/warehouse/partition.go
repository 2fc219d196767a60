package warehouse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

type partitioning struct {
	kind    sqlparse.PartitionKind // empty for a table that is one partition
	columns []schema.Column
	unit    string // of PARTITION BY date_trunc
	parts   []partition
}

// partition has either a range or a list of tuples.
type partition struct {
	id           int64
	name         string
	lower, upper []bound
	tuples       [][]bound
}

type bound struct {
	schema.Value // NULL is below every value
	max          bool
}

const maxBatchPartitions = 4096

var partitionNameLayouts = map[string]string{"hour": "2006010215", "day": "20060102", "week": "20060102", "month": "200601", "year": "2006"}

// Partitions names the table's partitions. A table without PARTITION BY has one, named as the table.
func (t *Table) Partitions() []string {
	return mapped(t.partitioning.parts, func(p partition) string { return p.name })
}

// partitionColumns returns the positions of the columns that decide a row's partition.
func (t *Table) partitionColumns() []int {
	return mapped(columnNames(t.partitioning.columns), t.ColumnIndex)
}

// PartitionOf names the partition of a row that has one value per column. With expression partitioning ok is
// always true, as the partition is created on demand.
func (t *Table) PartitionOf(row []schema.Value) (name string, ok bool) {
	p, ok := t.partitioning.find(t.partitionKey(row))
	return p.name, ok
}

func (t *Table) partitionKey(row []schema.Value) []bound {
	return mapped(t.partitionColumns(), func(i int) bound { return bound{Value: row[i]} })
}

// find returns the partition of a key. One that has yet to be created has no id.
func (p *partitioning) find(key []bound) (partition, bool) {
	for _, part := range p.parts {
		if p.kind == "" || p.contains(part, key) {
			return part, true
		}
	}
	switch {
	case p.kind != sqlparse.ExpressionPartitions:
		return partition{}, false
	case p.unit == "":
		name := strings.Join(mapped(key, func(b bound) string { return b.Text }), "_")
		return partition{name: "p" + strings.NewReplacer("-", "", ":", "", " ", "").Replace(name), tuples: [][]bound{key}}, true
	}
	start := truncateTime(clock(cmp.Or(key[0].Text, "0000-01-01")), p.unit)
	part := p.period("p", start, add(start, 1, p.unit), p.unit)
	if start.Year() == 0 {
		part.lower = []bound{{}}
	}
	return part, true
}

func (p *partitioning) period(prefix string, from, to time.Time, unit string) partition {
	edge := func(t time.Time) []bound {
		v, ok := schema.Cast(t.Format(time.DateTime), p.columns[0].Type)
		return []bound{{Value: v, max: !ok}}
	}
	return partition{name: prefix + from.Format(partitionNameLayouts[unit]), lower: edge(from), upper: edge(to)}
}

func (p *partitioning) contains(part partition, key []bound) bool {
	if part.tuples != nil {
		return slices.ContainsFunc(part.tuples, func(tuple []bound) bool { return slices.Equal(tuple, key) })
	}
	return p.compare(part.lower, key) <= 0 && p.compare(key, part.upper) < 0
}

func (p *partitioning) compare(a, b []bound) int {
	for i, c := range p.columns {
		if o := cmp.Or(order(boolean(a[i].max), boolean(b[i].max)), schema.Compare(a[i].Value, b[i].Value, c.Type)); o != 0 {
			return o
		}
	}
	return 0
}

func (p *partitioning) listed() bool {
	return p.kind == sqlparse.ListPartitions || p.kind == sqlparse.ExpressionPartitions && p.unit == ""
}

func (p *partitioning) index(name string) int {
	return slices.IndexFunc(p.parts, func(part partition) bool { return strings.EqualFold(part.name, name) })
}

// insert keeps ranges in order, and leaves the old list as it is for the tables that share it.
func (p *partitioning) insert(id int64, part partition) {
	part.id = id
	p.parts = append(slices.Clone(p.parts), part)
	if part.tuples == nil {
		slices.SortFunc(p.parts, func(a, b partition) int { return p.compare(a.lower, b.lower) })
	}
}

func (a *analyzer) partitionTable(t *Table, def *sqlparse.Partitioning) {
	p := &t.partitioning
	if def == nil {
		p.parts = []partition{{id: a.w.newID(), name: t.Name}}
		return
	}
	p.kind = def.Kind
	names := def.Columns
	if def.Func != nil {
		names, p.unit = truncatedColumn(def)
	}
	for _, name := range names {
		i := t.ColumnIndex(name)
		if i < 0 {
			panic(semantic("Partition column[%s] does not exist in column list", name))
		}
		c := t.Columns[i]
		ranged := p.kind == sqlparse.RangePartitions
		switch {
		case !c.Key && t.KeyKind != sqlparse.DuplicateKey:
			panic(semantic("The partition column could not be aggregated column and unique table's partition column must be key column"))
		case !isTime(c.Type) && (p.unit != "" || !c.Type.Kind.IsInteger() && (ranged || !c.Type.Kind.IsString())):
			panic(semantic("Invalid partition column '%s': invalid data type %s", name, c.Type))
		case c.Nullable && !ranged && p.unit == "" && a.w.opts.Version == schema.V31:
			panic(semantic("The list partition column does not support allow null currently, column:[%s] should be set not null", name))
		}
		p.columns = append(p.columns, c)
	}
	for _, d := range def.Partitions {
		a.addPartition(p, d)
	}
}

func truncatedColumn(def *sqlparse.Partitioning) (names []string, unit string) {
	if f := def.Func; f.Name == "date_trunc" && len(f.Args) == 2 && def.Kind == sqlparse.ExpressionPartitions {
		l, isLiteral := f.Args[0].(*sqlparse.Literal)
		ref, isRef := f.Args[1].(*sqlparse.ColumnRef)
		if !isLiteral || !isRef || !slices.Contains([]string{"hour", "day", "month", "year"}, strings.ToLower(l.Text)) {
			panic(semantic("Unsupported partition expression %s", sqlparse.ColumnName(f)))
		}
		return []string{ref.Name}, strings.ToLower(l.Text)
	}
	panic(unsupported("partition expressions other than date_trunc"))
}

func (a *analyzer) addPartition(p *partitioning, d sqlparse.PartitionDef) {
	listed := p.listed()
	switch {
	case p.kind == "":
		panic(semantic("Only support adding partition to range/list partitioned table"))
	case listed != (d.In != nil):
		panic(semantic("The partition's values do not suit %s partitioning", p.kind))
	case d.IfNotExists && p.index(d.Name) >= 0:
	case listed:
		a.checkAndInsert(p, partition{name: d.Name, tuples: mapped(d.In, func(tuple []string) []bound {
			return p.bounds(mapped(tuple, func(text string) sqlparse.Bound { return sqlparse.Bound{Text: text} }))
		})})
	case d.Every > 0:
		for _, part := range p.batch(d) {
			a.checkAndInsert(p, part)
		}
	default:
		part := partition{name: d.Name, lower: p.bounds(d.Lower), upper: p.bounds(d.Upper)}
		for _, earlier := range p.parts {
			if d.Lower == nil && p.compare(earlier.upper, part.upper) <= 0 {
				part.lower = earlier.upper
			}
		}
		a.checkAndInsert(p, part)
	}
}

func (a *analyzer) checkAndInsert(p *partitioning, part partition) {
	if p.index(part.name) >= 0 {
		panic(semantic("Duplicate partition name %s", part.name))
	}
	if part.tuples == nil && p.compare(part.lower, part.upper) >= 0 {
		panic(semantic("The lower values must smaller than upper values"))
	}
	for _, other := range p.parts {
		if slices.ContainsFunc(part.tuples, func(tuple []bound) bool { return p.contains(other, tuple) }) {
			panic(semantic("Duplicate values in partitions %s and %s", other.name, part.name))
		}
		if part.tuples == nil && p.compare(part.lower, other.upper) < 0 && p.compare(other.lower, part.upper) < 0 {
			panic(semantic("Range %s is intersected with range: %s", p.describe(part), p.describe(other)))
		}
	}
	p.insert(a.w.newID(), part)
}

func (p *partitioning) bounds(given []sqlparse.Bound) []bound {
	if len(given) > len(p.columns) {
		panic(semantic("Partition values number is more than partition column number"))
	}
	out := make([]bound, len(p.columns))
	for i, b := range given {
		if out[i].max = b.Max; b.Max {
			continue
		}
		if out[i].Value, _ = schema.Cast(b.Text, p.columns[i].Type); !out[i].Valid {
			panic(semantic("Invalid partition value '%s' for column %s", b.Text, p.columns[i].Name))
		}
	}
	return out
}

func (p *partitioning) batch(d sqlparse.PartitionDef) (parts []partition) {
	from, end, unit := p.bounds(d.Lower), p.bounds(d.Upper), strings.ToLower(d.EveryUnit)
	if len(p.columns) != 1 || isTime(p.columns[0].Type) != (partitionNameLayouts[unit] != "") {
		panic(semantic("Batch build partition does not suit the partition columns"))
	}
	for p.compare(from, end) < 0 {
		if len(parts) == maxBatchPartitions {
			panic(semantic("The number of batch partitions should not exceed:%d", maxBatchPartitions))
		}
		var part partition
		if unit != "" {
			start := clock(from[0].Text)
			part = p.period("p", start, add(start, int64(d.Every), unit), unit)
		} else {
			n, _ := strconv.Atoi(from[0].Text)
			part = partition{name: "p" + from[0].Text, lower: from, upper: []bound{{Value: schema.Text(strconv.Itoa(n + d.Every))}}}
		}
		if p.compare(part.upper, end) > 0 {
			part.upper = end
		}
		parts, from = append(parts, part), part.upper
	}
	return parts
}

// addDynamicPartitions makes the partitions that dynamic partitioning starts with. Time does not move them on.
func (a *analyzer) addDynamicPartitions(t *Table) {
	get := func(key string) string {
		value, _ := t.properties.Get("dynamic_partition." + key)
		return value
	}
	unit, p := strings.ToLower(get("time_unit")), &t.partitioning
	if unit == "" || strings.EqualFold(get("enable"), "false") {
		return
	}
	end, err := strconv.ParseInt(get("end"), 10, 16)
	if err != nil || partitionNameLayouts[unit] == "" || p.kind != sqlparse.RangePartitions || len(p.columns) != 1 || !isTime(p.columns[0].Type) {
		panic(semantic("Dynamic partition needs a time_unit, an end and a single-column range partition"))
	}
	history, _ := strconv.ParseInt(get("history_partition_num"), 10, 16)
	today := truncateTime(inZone(a.now.In(a.w.globals.zone), time.UTC), unit)
	for i := -history; i <= end; i++ {
		part := p.period(cmp.Or(get("prefix"), "p"), add(today, i, unit), add(today, i+1, unit), unit)
		if _, taken := p.find(part.lower); !taken {
			a.checkAndInsert(p, part)
		}
	}
}

var lowestKeys = map[schema.Kind]string{
	schema.TinyInt: "-128", schema.SmallInt: "-32768", schema.Int: "-2147483648", schema.BigInt: "-9223372036854775808",
	schema.LargeInt: "-170141183460469231731687303715884105728", schema.Date: "0000-01-01", schema.DateTime: "0000-01-01 00:00:00",
}

func (p *partitioning) keyTexts(key []bound) []string {
	out := make([]string, len(key))
	for i, b := range key {
		switch {
		case b.max:
			out[i] = "MAXVALUE"
		case b.Valid:
			out[i] = b.Text
		default:
			out[i] = lowestKeys[p.columns[i].Type.Kind]
		}
	}
	return out
}

// describe words a partition's values as SHOW PARTITIONS does.
func (p *partitioning) describe(part partition) string {
	if p.kind == "" {
		return ""
	}
	if part.tuples != nil {
		return "(" + strings.Join(mapped(part.tuples, func(tuple []bound) string {
			text := "'" + strings.Join(p.keyTexts(tuple), "', '") + "'"
			if len(tuple) > 1 {
				return "(" + text + ")"
			}
			return text
		}), ", ") + ")"
	}
	types := strings.Join(mapped(p.columns, func(c schema.Column) string { return c.Type.Kind.String() }), ", ")
	return fmt.Sprintf("[types: [%s]; keys: [%s]; ..types: [%[1]s]; keys: [%[3]s]; )",
		types, strings.Join(p.keyTexts(part.lower), ", "), strings.Join(p.keyTexts(part.upper), ", "))
}
