package warehouse

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// alterTable takes effect at once, where StarRocks may run a schema change in the background.
func (a *analyzer) alterTable(stmt *sqlparse.AlterTable) {
	old := a.table(stmt.Table, "ALTER")
	t, db := new(*old), a.w.databases[old.DB]
	t.defs = slices.Clone(t.defs)
	a.w.storage.atomically(func() {
		for _, c := range stmt.Clauses {
			a.alter(db, t, c)
		}
	})
	delete(db.objects, old.Name)
	a.w.publish(t)
	if stmt.Clauses[0].Action <= sqlparse.ModifyColumn {
		now, id := a.now.In(a.settings.zone).Format(time.DateTime), strconv.FormatInt(t.ID, 10)
		db.schemaChanges = append(db.schemaChanges, texts(strconv.FormatInt(a.w.newID(), 10), t.Name, now, now, t.Name,
			id, id, strconv.Itoa(len(db.schemaChanges)+1)+":0", "-1", "FINISHED", "", "100%", "86400"))
	}
}

func (a *analyzer) alter(db *database, t *Table, c sqlparse.AlterClause) {
	switch c.Action {
	case sqlparse.AddColumn:
		a.addColumn(t, c)
	case sqlparse.DropColumn:
		a.dropColumn(t, c.Name)
	case sqlparse.ModifyColumn:
		a.modifyColumn(t, c)
	case sqlparse.AddPartition:
		a.addPartition(&t.partitioning, c.Partition)
	case sqlparse.DropPartition:
		a.dropPartition(t, c)
	case sqlparse.SetProperties:
		a.setProperties(t, c.Properties)
		if _, ok := c.Properties.Get("replication_num"); ok {
			a.checkReplicas(t)
		}
	case sqlparse.RenameTable:
		checkName("table", c.Name)
		if _, taken := db.objects[c.Name]; taken {
			panic(failure("Table name[%s] is already used", c.Name))
		}
		if t.Name = c.Name; t.partitioning.kind == "" {
			t.partitioning.parts = []partition{{id: t.partitioning.parts[0].id, name: c.Name}}
		}
	}
}

// place puts a column where the clause says, or else at the given position.
func (a *analyzer) place(t *Table, d columnDef, c sqlparse.AlterClause, position int) int {
	if c.First {
		position = 0
	} else if c.After != "" {
		position = slices.IndexFunc(t.defs, func(d columnDef) bool { return strings.EqualFold(d.Name, c.After) }) + 1
		if position == 0 {
			panic(failure("Column[%s] does not found", c.After))
		}
	}
	t.defs = slices.Insert(t.defs, position, d)
	a.deriveColumns(t)
	return position
}

func (a *analyzer) addColumn(t *Table, c sqlparse.AlterClause) {
	d := columnDef{c.Column, "c" + strconv.FormatInt(a.w.newID(), 10)}
	switch {
	case t.ColumnIndex(d.Name) >= 0:
		panic(failure("Can not add column which already exists in base table: %s", d.Name))
	case d.AutoIncrement:
		panic(semantic("Column '%s' can not be AUTO_INCREMENT when ADD COLUMN", d.Name))
	case d.NotNull && d.Default == nil:
		panic(semantic("Field '%s' doesn't have a default value", d.Name))
	case d.Key && t.KeyKind == sqlparse.PrimaryKey:
		panic(failure("Can not add key column: %s for primary key table", d.Name))
	case d.Key:
		panic(unsupported("adding a key column"))
	}
	position := slices.IndexFunc(t.defs, func(d columnDef) bool { return d.Generated != nil })
	if position < 0 || d.Generated != nil {
		position = len(t.defs)
	}
	i := a.place(t, d, c, position)
	a.w.storage.exec("ALTER TABLE "+t.stored()+" ADD COLUMN "+d.stored, nil)
	if t.HasDefault(i) {
		a.rewrite(t, i, a.fallback(t, i, &scope{analyzer: a, fields: t.fields(t.Name, t.stored())}))
	}
}

func (a *analyzer) rewrite(t *Table, column int, n node) {
	a.w.storage.exec("UPDATE "+t.stored()+" SET "+t.defs[column].stored+" = "+n.sql(), &a.routines)
}

func (t *Table) laysOutBy(column int) bool {
	return slices.Contains(mapped(slices.Concat(t.distribution.Columns, columnNames(t.partitioning.columns), t.orderBy), t.ColumnIndex), column)
}

func (a *analyzer) dropColumn(t *Table, name string) {
	i := t.ColumnIndex(name)
	switch {
	case i < 0:
		panic(failure("Column does not exists: %s", name))
	case t.Columns[i].Key && t.KeyKind != sqlparse.DuplicateKey:
		panic(failure("Can not drop key column in %s data model table", strings.ToLower(string(t.KeyKind))))
	case t.laysOutBy(i):
		panic(failure("Partition, distribution or sort column[%s] cannot be dropped", name))
	case i == 0 && t.keys() == 1:
		panic(failure("No key column left. index[%s]", t.Name))
	}
	// SQLite keeps the column, which nothing names again.
	t.defs = slices.Delete(t.defs, i, i+1)
	a.deriveColumns(t)
}

func (a *analyzer) modifyColumn(t *Table, c sqlparse.AlterClause) {
	i := t.ColumnIndex(c.Column.Name)
	if i < 0 {
		panic(failure("Column[%s] does not exists", c.Column.Name))
	}
	old, before := t.Columns[i], t.fields(t.Name, t.stored())[i].node
	d := columnDef{c.Column, t.defs[i].stored}
	d.Key = old.Key
	t.defs = slices.Delete(t.defs, i, i+1)
	i = a.place(t, d, c, i)
	switch from, to := old.Type, t.Columns[i].Type; {
	case old.Key && t.KeyKind == sqlparse.PrimaryKey:
		panic(failure("Can not modify key column: %s for primary key table", old.Name))
	case old.Nullable && !t.Columns[i].Nullable:
		panic(failure("Can not change from nullable to non-nullable"))
	case from.Kind.IsString() && to.Kind.IsString() && to.Length < from.Length:
		panic(failure("Cannot shorten string length"))
	case !castable(from, to), isNumeric(from) && to.Kind < from.Kind && !isFloat(to),
		from.Kind == schema.Decimal && to.Kind == schema.Decimal && wholeDigits(to) < wholeDigits(from):
		panic(failure("Can not change %s to %s", from.Kind, to.Kind))
	case t.laysOutBy(i) && from.String() != to.String():
		panic(failure("Can not modify partition, distribution or sort column[%s]", old.Name))
	case !sameDatums(from, to):
		a.rewrite(t, i, a.cast(before, to))
	}
}

func (a *analyzer) dropPartition(t *Table, c sqlparse.AlterClause) {
	p := &t.partitioning
	i := p.index(c.Name)
	switch {
	case p.kind == "":
		panic(failure("Alter table [%s] failed. Not a partitioned table", t.Name))
	case i < 0 && c.IfExists:
		return
	case i < 0:
		panic(coded(1507, "HY000", "Error in list of partitions to %s", c.Name))
	}
	part, fields := p.parts[i], t.fields(t.Name, t.stored())
	inside := a.apply("in "+c.Name, booleanType, func(x []datum) datum {
		key := make([]bound, len(x))
		for j, d := range x {
			key[j].Value = toValue(d, p.columns[j].Type)
		}
		return boolean(p.contains(part, key))
	}, mapped(t.partitionColumns(), func(column int) node { return fields[column].node })...)
	a.w.storage.exec("DELETE FROM "+t.stored()+" WHERE "+inside.sql(), &a.routines)
	p.parts = slices.Delete(slices.Clone(p.parts), i, i+1)
}
