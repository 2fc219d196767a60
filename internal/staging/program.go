package staging

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// program turns staged rows into rows of the target as it was at one moment.
type program struct {
	job    config.StagedJob
	layout layout
	table  starrocks.Table

	fields []field
	values []value
	layers [][]raw // each adds columns to a row, and may read those before it

	checks   []check // the first that a row fails decides
	warnings []raw   // each is the name of a contract that the row breaks, or NULL

	keys  []value // of a target in which a row replaces another
	order value
}

// value is a column of the target.
type value struct {
	starrocks.Column
	alias     raw
	reads     []field
	checks    []check // that its conversion lost nothing
	varies    bool    // from one evaluation to the next
	defaulted bool
}

// check is one way in which a row is not promoted. Without a code it is the job's WHERE.
type check struct {
	fails  raw
	code   deadletter.Code
	column string
	text   string
	shows  []field
}

func (p *program) add(checks ...check) { p.checks = append(p.checks, checks...) }

func compile(job config.StagedJob, l layout, table starrocks.Table) (*program, error) {
	p := &program{job: job, layout: l, table: table}
	c, err := clauses.Parse(job.Columns, job.Where)
	if err != nil {
		return nil, err
	}
	if err := refuseNames(c); err != nil {
		return nil, err
	}
	if err := p.readFields(c); err != nil {
		return nil, err
	}
	if err := p.computeValues(c); err != nil {
		return nil, err
	}
	if err := p.rank(); err != nil {
		return nil, err
	}
	if err := p.checkValues(c.Where); err != nil {
		return nil, err
	}
	return p, p.checkContracts()
}

func refuseNames(c clauses.Clauses) error {
	for _, item := range c.Columns {
		switch name := strings.ToLower(item.Name); {
		case name == opKey:
			return errors.New("its COLUMNS set __op, so its messages can delete rows, and promotion can only insert them")
		case strings.HasPrefix(name, ownPrefix):
			return fmt.Errorf("the name %s starts with %s, as only srdlq's own columns may", item.Name, ownPrefix)
		}
	}
	return nil
}

func (p *program) field(name string) (field, bool) {
	return find(p.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

func (p *program) value(name string) (value, bool) {
	return find(p.values, func(v value) bool { return strings.EqualFold(v.Name, name) })
}

func find[T any](items []T, match func(T) bool) (item T, ok bool) {
	i := slices.IndexFunc(items, match)
	if i < 0 {
		return item, false
	}
	return items[i], true
}

// bind makes an expression read the target's columns, or failing that the fields. It also returns the fields behind them.
func (p *program) bind(expression string) (sql raw, reads []field, err error) {
	var unknown error
	sql, err = clauses.Substitute(expression, func(name string) raw {
		if v, ok := p.value(name); ok {
			reads = with(reads, v.reads...)
			return v.alias
		}
		f, ok := p.field(name)
		if !ok {
			unknown = fmt.Errorf("%s is neither a staged field nor a column of %s whose value is known before the load", name, p.job.Target)
		}
		reads = with(reads, f)
		return f.text
	})
	return sql, reads, errors.Join(err, unknown)
}

func with(fields []field, more ...field) []field {
	for _, f := range more {
		if !slices.Contains(fields, f) {
			fields = append(fields, f)
		}
	}
	return fields
}

// checkValues follows the order of a load, so a row that WHERE drops is no letter. But a value that WHERE reads must convert.
func (p *program) checkValues(where string) error {
	selecting := clauses.Item{Expr: where}.Refs()
	selects := func(v value) bool {
		return slices.ContainsFunc(selecting, func(name string) bool { return strings.EqualFold(name, v.Name) })
	}
	for _, v := range p.values {
		if selects(v) {
			p.add(v.checks...)
		}
	}
	if where != "" {
		selected, _, err := p.bind(where)
		if err != nil {
			return fmt.Errorf("in its WHERE, %w", err)
		}
		p.add(check{fails: starrocks.SQL("NOT coalesce(CAST(? AS BOOLEAN), false)", selected)})
	}
	for _, v := range p.values {
		if !selects(v) {
			p.add(v.checks...)
		}
		p.add(v.limits(p.keys != nil && v.Name == p.order.Name)...)
	}
	p.checkKeySize()
	return p.checkPartition()
}

// maxKeyBytes is StarRocks' default primary_key_limit_size. One longer key would fail the whole batch.
const maxKeyBytes = 128

var keyWidths = map[string]int{"boolean": 1, "tinyint": 1, "smallint": 2, "int": 4, "bigint": 8, "largeint": 16, "date": 4, "datetime": 8}

func (p *program) checkKeySize() {
	if p.table.Model != starrocks.PrimaryKey {
		return
	}
	keys := slices.DeleteFunc(slices.Clone(p.table.Columns), func(c starrocks.Column) bool { return !c.Key })
	over, fixed := check{code: deadletter.TooLong, text: fmt.Sprintf("The primary key takes more than %d bytes", maxKeyBytes)}, 0
	var sizes []raw
	for i, key := range keys {
		v, _ := p.value(key.Name)
		t := parseType(key.Type)
		if fixed += keyWidths[t.name]; !t.isText() {
			continue
		}
		text := v.alias
		if i < len(keys)-1 { // encoded, a NUL takes two bytes, and two more end the text
			text, fixed = starrocks.SQL("replace(?, ?, '00')", text, "\x00"), fixed+2
		}
		over.column, over.shows, sizes = key.Name, with(over.shows, v.reads...), append(sizes, "length("+text+")")
	}
	if sizes != nil {
		over.fails = starrocks.SQL("? > ?", starrocks.Join(sizes, " + "), maxKeyBytes-fixed)
		p.add(over)
	}
}

func (p *program) checkPartition() error {
	condition, err := clauses.InPartition(p.table, p.job.Partitions)
	if err != nil || condition == "" {
		return err
	}
	inside, reads, err := p.bind(string(condition))
	if err != nil {
		return fmt.Errorf("in the partitioning of %s, %w", p.job.Target, err)
	}
	p.add(check{
		code: deadletter.NoPartition, column: p.firstColumn(string(condition)), fails: "NOT " + inside,
		text: "The row is in no partition", shows: reads,
	})
	return nil
}

// firstColumn names the first column or field that an expression reads.
func (p *program) firstColumn(expression string) string {
	refs := clauses.Item{Expr: expression}.Refs()
	if len(refs) == 0 {
		return ""
	}
	if v, ok := p.value(refs[0]); ok {
		return v.Name
	}
	return refs[0]
}

// checkContracts lets a row pass for which a condition is NULL, as a CHECK constraint does.
func (p *program) checkContracts() error {
	for _, c := range p.job.Contracts {
		holds, reads, err := p.bind(c.Check)
		if err != nil {
			return fmt.Errorf("in contract %s, %w", c.Name, err)
		}
		broken := "NOT (" + holds + ")"
		if c.Action == config.Warn {
			p.warnings = append(p.warnings, starrocks.SQL("if(?, ?, NULL)", broken, c.Name))
			continue
		}
		p.add(check{
			code: deadletter.ContractViolation, column: p.firstColumn(c.Check), fails: broken,
			text: fmt.Sprintf("The row breaks contract %s (%s)", c.Name, c.Check), shows: reads,
		})
	}
	return nil
}

// rank finds what decides between rows with one key. Staged rows have no order of their own.
func (p *program) rank() error {
	var keys []value
	replaces := p.table.Model == starrocks.PrimaryKey || p.table.Model == starrocks.UniqueKey
	for _, c := range p.table.Columns {
		v, known := p.value(c.Name)
		switch {
		case strings.HasPrefix(strings.ToUpper(c.Extra), "REPLACE") && p.table.Model == starrocks.AggregateKey:
			return fmt.Errorf("column %s of %s is %s, where the last row loaded wins, and staged rows have no order", c.Name, p.job.Target, c.Extra)
		case !c.Key:
		case !known && c.AutoIncrement, v.defaulted && c.DefaultIsCall && strings.Contains(*c.Default, "uuid"):
			replaces = false // every row has a key of its own
		default:
			keys = append(keys, v)
		}
	}
	order, known := p.value(p.job.OrderBy)
	switch unstable, ok := find(keys, func(v value) bool { return v.varies || v.alias == "" }); {
	case !replaces && p.job.OrderBy != "":
		return fmt.Errorf("no row of %s replaces another, so it needs no ordering column: remove %s", p.job.Target, p.job.OrderBy)
	case !replaces:
		return nil
	case ok:
		return fmt.Errorf("key column %s of %s must follow from the message alone", unstable.Name, p.job.Target)
	case p.job.OrderBy == "":
		return fmt.Errorf("a row of %s replaces another with its key, and staged rows have no order: "+
			"name the column that tells the newer, such as a version or a time of change, in order_by or --order-by", p.job.Target)
	case !known || order.Key || len(order.reads) == 0 || order.varies || !parseType(order.Type).isOrdered():
		return fmt.Errorf("%s cannot order the rows of %s: that takes a column outside the key, "+
			"which holds a number, a time or text that follows from the message alone", p.job.OrderBy, p.job.Target)
	}
	p.keys, p.order = keys, order
	return nil
}
