package warehouse

import (
	"cmp"
	"context"
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

func (a *analyzer) targetTable(name sqlparse.Name, privilege string) *Table {
	t := a.table(name, privilege)
	a.target = t.ID
	return t
}

func (t *Table) pick(positions []int) []schema.Column {
	return mapped(positions, func(i int) schema.Column { return t.Columns[i] })
}

func (a *analyzer) insert(ctx context.Context, stmt *sqlparse.Insert) change {
	t := a.targetTable(stmt.Table, "INSERT")
	c := change{verb: "INSERT", label: stmt.Label, batch: batch{table: t}}
	if stmt.Label != "" && !labelName.MatchString(stmt.Label) {
		panic(semantic("Label format error. regex: ^[-\\w]{1,128}$, label: %s", stmt.Label))
	}
	if len(t.partitioning.parts) == 0 && t.partitioning.kind != sqlparse.ExpressionPartitions {
		panic(semantic("data cannot be inserted into table with empty partition.Use `SHOW PARTITIONS FROM %s` to see the currently partitions of this table", t.Name))
	}
	given := t.insertColumns(stmt.Columns)
	if t.KeyKind == sqlparse.PrimaryKey && a.w.opts.Version >= schema.V33 && len(given) < len(t.plainColumns()) {
		c.updated = columnNames(t.pick(given))
	}
	for i, column := range t.Columns {
		if !slices.Contains(given, i) && !column.Nullable && !t.HasDefault(i) && (c.updated == nil || column.Key) {
			panic(semantic("'%s' must be explicitly mentioned in column permutation", column.Name))
		}
	}
	a.insertProperties(&c, stmt.Properties)
	if stmt.Query == nil {
		c.rows = a.values(t, given, stmt.Rows)
	} else {
		p := a.query(stmt.Query, nil, true)
		checkWidth(len(given), len(p.columns))
		c.rows = a.run(ctx, a.castPlan(p, t.pick(given))).Rows
	}
	c.rows = mapped(c.rows, a.filler(t, given))
	return c
}

func checkWidth(columns, values int) {
	if columns != values {
		panic(semantic("Inserted target column count: %d doesn't match select/value column count: %d", columns, values))
	}
}

func (t *Table) insertColumns(names []string) []int {
	if names == nil {
		return t.plainColumns()
	}
	given := mapped(names, t.mustColumn)
	for j, i := range given {
		if t.Generated(i) != nil {
			panic(semantic("generated column '%s' can not be specified", names[j]))
		}
		if slices.Contains(given[:j], i) {
			panic(semantic("Column '%s' specified twice", names[j]))
		}
	}
	return given
}

func (a *analyzer) insertProperties(c *change, properties sqlparse.Properties) {
	if a.w.opts.Version >= schema.V35 {
		ratio, _ := a.settings.get("insert_max_filter_ratio")
		c.tolerance = ratio.(float64)
	} else if a.settings.integer("enable_insert_strict") == 0 {
		c.tolerance = 1
	}
	for _, p := range properties {
		switch {
		case p.Key == "max_filter_ratio":
			ratio, ok := parse(p.Value, doubleType).(float64)
			if !ok || ratio < 0 || ratio > 1 {
				panic(semantic("max_filter_ratio must between 0.0 and 1.0"))
			}
			c.tolerance = ratio
		case p.Key == "merge_condition" && a.w.opts.Version >= schema.V42:
			c.condition = p.Value
			a.w.checkSettings(&c.batch)
		case p.Key != "strict_mode" && p.Key != "timeout":
			panic(semantic("%s is invalid property", p.Key))
		}
	}
}

func (a *analyzer) values(t *Table, given []int, rows [][]sqlparse.Expr) [][]schema.Value {
	s := a.rowScope(nil)
	defaults := mapped(given, func(i int) node { return a.fallback(t, i, s) })
	return mapped(rows, func(exprs []sqlparse.Expr) []schema.Value {
		checkWidth(len(given), len(exprs))
		row := make([]schema.Value, len(exprs))
		for j, e := range exprs {
			n, c := defaults[j], &t.Columns[given[j]]
			if e != nil {
				n = a.cast(s.expr(e), c.Type)
			} else if !t.HasDefault(given[j]) && !c.Nullable {
				panic(semantic("Column has no default value, column=%s", c.Name))
			}
			row[j] = toValue(n.eval(nil), c.Type)
		}
		return row
	})
}

// matching selects expressions for the rows that an UPDATE or DELETE touches, as values of the table's first columns.
func (a *analyzer) matching(ctx context.Context, t *Table, q *sqlparse.Query, exprs []sqlparse.Expr) [][]schema.Value {
	block := q.Body.(*sqlparse.Select)
	var from sqlparse.Relation = &sqlparse.TableRef{Name: sqlparse.Name{DB: t.DB, Name: t.Name}}
	if block.From != nil {
		from = &sqlparse.Join{Kind: "CROSS", Left: from, Right: block.From}
	}
	block.From = from
	block.Items = mapped(exprs, func(e sqlparse.Expr) sqlparse.SelectItem { return sqlparse.SelectItem{Expr: e} })
	return a.run(ctx, a.castPlan(a.query(q, nil, false), t.Columns[:len(exprs)])).Rows
}

func (t *Table) references(n int) []sqlparse.Expr {
	return mapped(t.Columns[:n], func(c schema.Column) sqlparse.Expr {
		return &sqlparse.ColumnRef{Qualifier: []string{t.DB, t.Name}, Name: c.Name}
	})
}

func (a *analyzer) update(ctx context.Context, stmt *sqlparse.Update) change {
	t := a.targetTable(stmt.Table, "UPDATE")
	if t.KeyKind != sqlparse.PrimaryKey {
		panic(semantic("table %s does not support update", t.Name))
	}
	if stmt.Where == nil {
		panic(semantic("must specify where clause to prevent full table update"))
	}
	plain := t.plainColumns()
	exprs := t.references(len(plain))
	for _, set := range stmt.Set {
		switch i := t.ColumnIndex(set.Column); {
		case i < 0:
			panic(semantic("table '%s' do not existing column '%s'", t.Name, set.Column))
		case t.Columns[i].Key:
			panic(semantic("primary key column cannot be updated: %s", set.Column))
		case t.Generated(i) != nil:
			panic(semantic("generated column cannot be updated: %s", set.Column))
		default:
			exprs[i] = cmp.Or[sqlparse.Expr](set.Value, t.defs[i].Default, &sqlparse.Literal{Kind: sqlparse.NullLiteral})
		}
	}
	rows := a.matching(ctx, t, &sqlparse.Query{With: stmt.With, Body: &sqlparse.Select{From: stmt.From, Where: stmt.Where}}, exprs)
	c := change{verb: "UPDATE", batch: batch{table: t, rows: mapped(rows, a.filler(t, plain))}}
	a.insertProperties(&c, nil)
	return c
}

func (a *analyzer) delete(ctx context.Context, stmt *sqlparse.Delete) change {
	t := a.targetTable(stmt.Table, "DELETE")
	c := change{verb: "DELETE", batch: batch{table: t}}
	switch {
	case t.KeyKind != sqlparse.PrimaryKey:
		c.byPredicate = a.deleteByPredicate(t, stmt)
		return c
	case stmt.Where == nil:
		panic(semantic("Delete must specify where clause to prevent full table delete"))
	}
	q := &sqlparse.Query{With: stmt.With, Body: &sqlparse.Select{From: stmt.Using, Where: stmt.Where}}
	c.rows = mapped(a.matching(ctx, t, q, t.references(t.keys())), func(key []schema.Value) []schema.Value {
		return append(key, make([]schema.Value, len(t.Columns)-len(key))...)
	})
	c.deletes = slices.Repeat([]bool{true}, len(c.rows))
	return c
}

// deleteByPredicate is DELETE on the other data models, which store the condition and so count no rows.
func (a *analyzer) deleteByPredicate(t *Table, stmt *sqlparse.Delete) func() error {
	switch {
	case stmt.Using != nil:
		panic(semantic("Do not support `using` clause in non-primary table"))
	case stmt.With != nil:
		panic(semantic("Do not support `with` clause in non-primary table"))
	case stmt.Where == nil:
		panic(semantic("Where clause is not set"))
	}
	t.checkDeletePredicate(stmt.Where)
	where := (&scope{analyzer: a, fields: t.fields(t.Name, t.stored())}).condition(stmt.Where)
	return func() error {
		return a.w.locked(func() {
			if a.w.tables[t.ID] != nil {
				a.w.storage.exec("DELETE FROM "+t.stored()+" WHERE "+where.sql(), &a.routines)
			}
		})
	}
}

func (t *Table) checkDeletePredicate(e sqlparse.Expr) {
	var left sqlparse.Expr
	var values []sqlparse.Expr
	switch e := e.(type) {
	case *sqlparse.Binary:
		switch e.Op {
		case "AND":
			t.checkDeletePredicate(e.Left)
			t.checkDeletePredicate(e.Right)
			return
		case "OR":
			panic(semantic("Compound predicate's op should be AND"))
		case "=", "!=", "<", "<=", ">", ">=":
			left, values = e.Left, []sqlparse.Expr{e.Right}
		}
	case *sqlparse.IsNull:
		left = e.X
	case *sqlparse.In:
		if e.Query == nil {
			left, values = e.X, e.List
		}
	}
	ref, ok := left.(*sqlparse.ColumnRef)
	switch {
	case left == nil:
		panic(semantic("Where clause only supports compound predicate, binary predicate, is_null predicate and in predicate"))
	case !ok:
		panic(semantic("Left expr of binary predicate should be column name"))
	case !t.Columns[t.mustColumn(ref.Name)].Key && t.KeyKind != sqlparse.DuplicateKey:
		panic(failure("Column[%s] is not key column or storage model is not duplicate or column type is float or double.", ref.Name))
	}
	for _, v := range values {
		if _, ok := v.(*sqlparse.Literal); !ok {
			panic(semantic("Right expr of binary predicate should be value"))
		}
	}
}
