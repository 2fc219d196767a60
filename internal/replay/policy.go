package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
)

func (p Policy) compares() bool { return p.IfNewer != "" || p.IfAbsent }

func keyed(t starrocks.Table) bool {
	return t.Model == starrocks.PrimaryKey || t.Model == starrocks.UniqueKey
}

// check refuses a policy that does not suit a table, and notes what one that does cannot promise.
func (p Policy) check(name string, t starrocks.Table, result *Result) error {
	replaces := slices.ContainsFunc(t.Columns, func(c starrocks.Column) bool { return strings.HasPrefix(strings.ToUpper(c.Extra), "REPLACE") })
	switch {
	case t.Model == "":
		return fmt.Errorf("the key model of %s cannot be read, so it is not known what a row would replace", name)
	case !keyed(t) && p.compares():
		return fmt.Errorf("--if-newer and --if-absent are for Primary Key and Unique Key tables, and %s is neither", name)
	case !keyed(t) && !replaces:
	case p.Overwrite:
		result.note("--overwrite: each row replaces what has its key now, even a newer row, and brings back a key that was deleted. A delete removes a newer row.")
	case !keyed(t):
		return fmt.Errorf("%s has REPLACE columns, where %w: accept that with --overwrite", name, ErrNeedsPolicy)
	case !p.compares():
		return fmt.Errorf("%s keeps one row for each key, so %w. Pick a policy: --if-newer COLUMN replaces only older rows, "+
			"--if-absent adds only missing keys, the two go together, and --overwrite loads all", name, ErrNeedsPolicy)
	}
	if p.IfNewer != "" {
		result.note("--if-newer: a row replaces only one with a lower %s. %s", p.IfNewer, map[bool]string{
			true:  "StarRocks checks that again as it loads, but not for a delete, nor against a key that is deleted at that moment.",
			false: "A row that the job writes between the check and the load can still be overwritten: pause the job to rule that out.",
		}[t.Model == starrocks.PrimaryKey])
	}
	if p.IfAbsent {
		result.note("--if-absent: a key that was deleted looks like one that never arrived, and comes back. " +
			"A key that the job adds between the check and the load can be overwritten: pause the job to rule that out.")
	}
	return nil
}

// guard holds back the rows that the policy does not let in. It reads a row's values in a trial, so they are those
// that StarRocks would store: the keys, then the version if there is one, then the operation if there is one.
type guard struct {
	Policy
	client         *starrocks.Client
	table          starrocks.Raw
	keys           []starrocks.Column
	columns        []string // the keys and the version
	hasOp          bool
	mergeCondition string
}

var ordered = regexp.MustCompile(`^(tinyint|smallint|int|bigint|largeint|decimal\w*|date|datetime)\b`)

// newGuard also sets a trial's options to read what the guard needs.
func newGuard(client *starrocks.Client, job starrocks.Job, p Policy, o *trial.Options) (*guard, error) {
	g := &guard{Policy: p, client: client, table: starrocks.Name(job.Database, job.Table)}
	for _, c := range o.Table.Columns {
		if !c.Key {
			continue
		}
		if (c.AutoIncrement || c.DefaultIsCall) && !fromRow(o.Clauses, c.Name) {
			return nil, fmt.Errorf("StarRocks makes up key column %s, so a row cannot be compared with another: use --overwrite", c.Name)
		}
		g.keys, g.columns = append(g.keys, c), append(g.columns, c.Name)
	}
	if p.IfNewer != "" {
		if err := g.setVersion(o); err != nil {
			return nil, err
		}
	}
	o.Read = slices.Clone(g.columns)
	if o.Table.Model == starrocks.PrimaryKey {
		g.readOp(o)
	}
	return g, nil
}

func (g *guard) setVersion(o *trial.Options) error {
	i := slices.IndexFunc(o.Table.Columns, func(c starrocks.Column) bool { return strings.EqualFold(c.Name, g.IfNewer) })
	if i < 0 {
		return fmt.Errorf("--if-newer: the table has no column %s", g.IfNewer)
	}
	switch c, own := o.Table.Columns[i], o.Settings.MergeCondition; {
	case c.Key:
		return fmt.Errorf("--if-newer: %s is part of the key, so it is the same in every version of a row", c.Name)
	case !ordered.MatchString(c.Type):
		return fmt.Errorf("--if-newer: %s is %s, must be an integer, a decimal, a date or a datetime", c.Name, c.Type)
	case !fromRow(o.Clauses, c.Name):
		return fmt.Errorf("--if-newer: the job does not take %s from the row, so it says nothing of a row's age", c.Name)
	case own != "" && !strings.EqualFold(own, c.Name):
		return fmt.Errorf("--if-newer: the job ranks rows by %s, its merge_condition: name that column", own)
	default:
		if g.columns = append(g.columns, c.Name); o.Table.Model == starrocks.PrimaryKey {
			g.mergeCondition = c.Name
		}
		return nil
	}
}

func fromRow(c clauses.Clauses, column string) bool {
	item, found := source(c, column)
	return found && (item.Expr == "" || len(item.Refs()) > 0)
}

// source returns the item that fills a column. An expression wins over a field of the same name.
func source(c clauses.Clauses, column string) (item clauses.Item, found bool) {
	for _, it := range c.Columns {
		if strings.EqualFold(it.Name, column) && item.Expr == "" {
			item, found = it, true
		}
	}
	return item, found
}

// readOp gives the trial's table a column for the operation, which a scratch table would ignore.
func (g *guard) readOp(o *trial.Options) {
	const column = "replay__op"
	op, named := source(o.Clauses, loads.OpField)
	if g.hasOp = named || o.Settings.Format == "json"; !g.hasOp {
		return
	}
	o.Table.Columns = append(slices.Clone(o.Table.Columns), starrocks.Column{Name: column, Type: "varchar(64)", Nullable: true})
	o.Clauses.Columns = append(slices.Clone(o.Clauses.Columns), clauses.Item{Name: column, Expr: cmp.Or(op.Expr, string(starrocks.Name(loads.OpField)))})
	o.Read = append(o.Read, column)
}

// version is a row of the target, or one that could become that.
type version struct {
	keys   []*string
	rank   *string
	delete bool
}

func (g *guard) read(values trial.Values) (key string, v version) {
	texts := values.Texts()
	if v.keys = texts[:len(g.keys)]; g.IfNewer != "" {
		v.rank = texts[len(g.keys)]
	}
	if op := texts[len(texts)-1]; len(texts) > len(g.columns) && op != nil {
		v.delete = strings.EqualFold(*op, "delete") || compareRanks(op, new("1")) == 0
	}
	return strings.Join(strings.Split(string(values), ",")[:len(g.keys)], ","), v
}

// compareRanks orders numbers by value, and dates and times by their text. NULL is lowest.
func compareRanks(a, b *string) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	x, xOK := new(big.Rat).SetString(*a)
	y, yOK := new(big.Rat).SetString(*b)
	if xOK && yOK {
		return x.Cmp(y)
	}
	return strings.Compare(*a, *b)
}

// contender is the row of a batch that is taken for the latest of its key.
type contender struct {
	version
	row *row
}

// apply leaves each key at most one row, and only if the policy lets it in.
func (g *guard) apply(ctx context.Context, items []*item) error {
	latest := map[string]contender{}
	for _, it := range items {
		for i := range it.rows {
			key, v := g.read(it.rows[i].values)
			it.rows[i].delete = v.delete
			// Of two rows that nothing ranks the later wins, but not over a delete: a letter's place is not always known.
			other, seen := latest[key]
			if order := compareRanks(v.rank, other.rank); !seen || order > 0 || order == 0 && (v.delete || !other.delete) {
				latest[key] = contender{v, &it.rows[i]}
			}
		}
	}
	stored, err := g.lookUp(ctx, latest)
	if err != nil {
		return err
	}
	for _, it := range items {
		var kept []row
		why := ""
		for i, r := range it.rows {
			key, v := g.read(r.values)
			if why = g.objection(v, stored[key]); latest[key].row != &it.rows[i] {
				why = "Another letter has a later row with its key"
			}
			if why == "" {
				kept = append(kept, r)
			}
		}
		if it.rows = kept; len(kept) == 0 {
			it.end(Stale, "", "", why)
		}
	}
	return nil
}

// objection says why a row must not be loaded over the stored one, which is nil if its key is absent.
func (g *guard) objection(v version, stored *version) string {
	switch {
	case stored == nil && v.delete:
		return "It deletes a key that the table does not have"
	case stored == nil && g.IfAbsent:
		return ""
	case stored == nil:
		return "Its key is not in the table, and may have been deleted. Add --if-absent to load it"
	case g.IfNewer == "":
		return "The table has a row with its key"
	case v.rank == nil || stored.rank == nil:
		return "Its " + g.IfNewer + " or that of the table's row is NULL, so neither is known to be newer"
	}
	// A delete carries the version of the row that it removed.
	if order := compareRanks(v.rank, stored.rank); order > 0 || order == 0 && v.delete {
		return ""
	}
	return "The table's row with its key is as new, or newer"
}

// lookUp reads the stored rows with some keys. A list for each column lets StarRocks use its index.
func (g *guard) lookUp(ctx context.Context, wanted map[string]contender) (map[string]*version, error) {
	type found struct {
		Values trial.Values `json:"texts"`
	}
	stored := map[string]*version{}
	for some := range slices.Chunk(slices.Collect(maps.Values(wanted)), batchLetters) {
		conditions := make([]starrocks.Raw, len(g.keys))
		for i, c := range g.keys {
			conditions[i] = keyCondition(c, i, some)
		}
		query := starrocks.SQL("SELECT ? AS `texts` FROM ? WHERE ?", trial.SelectValues(g.columns), g.table, starrocks.Join(conditions, " AND "))
		err := starrocks.Scan(ctx, g.client, query, func(f found) error {
			if key, v := g.read(f.Values); wanted[key].row != nil {
				stored[key] = &v
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("compare the rows with %s, which takes the grant SELECT: %w", g.table, err)
		}
	}
	return stored, nil
}

func keyCondition(c starrocks.Column, i int, rows []contender) starrocks.Raw {
	name, either := starrocks.Name(c.Name), []starrocks.Raw{}
	values, null := map[starrocks.Raw]bool{}, false
	for _, r := range rows {
		switch text := r.keys[i]; {
		case text == nil:
			null = true
		case strings.Contains(c.Type, "char"):
			values[starrocks.SQL("?", *text)] = true
		default:
			values[starrocks.SQL("CAST(? AS ?)", *text, starrocks.Raw(c.Type))] = true
		}
	}
	if len(values) > 0 {
		either = append(either, starrocks.SQL("? IN (?)", name, slices.Sorted(maps.Keys(values))))
	}
	if null {
		either = append(either, name+" IS NULL")
	}
	return "(" + starrocks.Join(either, " OR ") + ")"
}
