package warehouse

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// show returns nil unless stmt is one of the warehouse's SHOW statements.
func (a *analyzer) show(stmt sqlparse.Statement) *Result {
	switch stmt := stmt.(type) {
	case *sqlparse.ShowDatabases:
		r := &Result{Columns: textColumns("Database")}
		for _, db := range a.w.sortedDatabases() {
			if a.w.seesDatabase(a.user, db) {
				r.Rows = append(r.Rows, texts(db.Name))
			}
		}
		return a.filter(r, stmt.Filter)
	case *sqlparse.ShowTables:
		return a.filter(a.showTables(stmt), stmt.Filter)
	case *sqlparse.ShowColumns:
		return a.filter(a.showColumns(stmt), stmt.Filter)
	case *sqlparse.ShowCreateTable:
		return a.showCreate(stmt)
	case *sqlparse.ShowPartitions:
		return a.filter(showPartitions(a.table(stmt.Table, anyPrivilege), a.w.opts.Version), stmt.Filter)
	case *sqlparse.ShowAlterColumn:
		return a.filter(&Result{Rows: a.usableDatabase(stmt.DB).schemaChanges, Columns: textColumns("JobId", "TableName",
			"CreateTime", "FinishTime", "IndexName", "IndexId", "OriginIndexId", "SchemaVersion", "TransactionId", "State",
			"Msg", "Progress", "Timeout")}, stmt.Filter)
	case *sqlparse.ShowVariables:
		if stmt.Global {
			return a.filter(a.w.globals.show(), stmt.Filter)
		}
		return a.filter(a.settings.show(), stmt.Filter)
	case *sqlparse.ShowGrants:
		return a.showGrants(stmt)
	case *sqlparse.ShowWarnings: // StarRocks keeps none.
		return &Result{Columns: textColumns("Level", "Code", "Message")}
	}
	return nil
}

func (a *analyzer) showTables(stmt *sqlparse.ShowTables) *Result {
	db, width := a.database(stmt.DB), 1
	if stmt.Full {
		width = 2
	}
	return &Result{
		Columns: textColumns("Tables_in_"+db.Name, "Table_type")[:width],
		Rows: mapped(a.w.visibleObjects(a.user, db), func(name string) []schema.Value {
			return texts(name, db.objects[name].tableType())[:width]
		}),
	}
}

func yesNo(b bool) string {
	if b {
		return "YES"
	}
	return "NO"
}

// definition is empty for a column of a view or a system table.
func (o object) definition(i int) sqlparse.ColumnDef {
	if o.table == nil {
		return sqlparse.ColumnDef{}
	}
	return o.table.defs[i].ColumnDef
}

func defaultText(d sqlparse.ColumnDef) schema.Value {
	switch e := d.Default.(type) {
	case *sqlparse.Literal:
		return schema.Value{Text: e.Text, Valid: e.Kind != sqlparse.NullLiteral}
	case *sqlparse.Call:
		if e.Name == "current_timestamp" {
			return schema.Text("CURRENT_TIMESTAMP")
		}
		return schema.Text(e.Name + "()")
	}
	return schema.Value{}
}

func (a *analyzer) showColumns(stmt *sqlparse.ShowColumns) *Result {
	o := a.object(stmt.Table, anyPrivilege)
	r := &Result{Columns: textColumns("Field", "Type", "Null", "Key", "Default", "Extra")}
	if stmt.Full {
		r.Columns = textColumns("Field", "Type", "Collation", "Null", "Key", "Default", "Extra", "Privileges", "Comment")
	}
	for i, c := range o.columns() {
		d, key := o.definition(i), yesNo(c.Key)
		if stmt.Describe {
			key = strconv.FormatBool(c.Key)
		}
		row := append(texts(c.Name, c.Type.SQL(), yesNo(c.Nullable), key), defaultText(d), schema.Text(d.Aggregate))
		if stmt.Full {
			row = append(slices.Insert(row, 2, schema.Text("")), texts("", d.Comment)...)
		}
		r.Rows = append(r.Rows, row)
	}
	return r
}

// showPartitions leaves out the columns about versions and storage, which the simulator has nothing to put in.
func showPartitions(t *Table, v schema.Version) *Result {
	p, values := &t.partitioning, "Range"
	if p.listed() {
		values = "List"
	}
	replicas, _ := t.properties.Get("replication_num")
	return &Result{
		Columns: textColumns("PartitionId", "PartitionName", "State", "PartitionKey", values, "DistributionKey", "Buckets", "ReplicationNum"),
		Rows: mapped(p.parts, func(part partition) []schema.Value {
			return texts(strconv.FormatInt(part.id, 10), part.name, "NORMAL", strings.Join(columnNames(p.columns), ", "), p.show(part, v),
				cmp.Or(strings.Join(t.distribution.Columns, ", "), "ALL KEY"), strconv.Itoa(max(t.distribution.Buckets, 1)), replicas)
		}),
	}
}

// show words a partition's values for SHOW PARTITIONS, which from 3.5 gives a list as JSON.
func (p *partitioning) show(part partition, v schema.Version) string {
	if part.tuples == nil || v < schema.V35 {
		return p.describe(part)
	}
	text, _ := json.Marshal(mapped(part.tuples, p.keyTexts)) // it holds only strings
	return string(text)
}

func (a *analyzer) showCreate(stmt *sqlparse.ShowCreateTable) *Result {
	o, name := a.object(stmt.Table, anyPrivilege), stmt.Table.Name
	switch {
	case o.view != nil:
		text := fmt.Sprintf("CREATE VIEW `%s` (%s) AS %s;", name, backquoted(columnNames(o.view.columns)), o.view.QueryText)
		return &Result{
			Columns: textColumns("View", "Create View", "character_set_client", "collation_connection"),
			Rows:    [][]schema.Value{texts(name, text, "utf8", "utf8_general_ci")},
		}
	case stmt.View:
		panic(coded(1347, "HY000", "'%s'.'%s' is not 'VIEW'", a.dbName(stmt.Table.DB), name))
	case o.table == nil:
		panic(unsupported("SHOW CREATE TABLE of a system table"))
	}
	return &Result{Columns: textColumns("Table", "Create Table"), Rows: [][]schema.Value{texts(name, o.table.ddl(a.w.opts.Version))}}
}

func backquoted(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func quoted(s string) string { return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s) + `"` }

func (t *Table) ddl(v schema.Version) string {
	columns := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = columnDDL(c, t.defs[i].ColumnDef, t.printGenerated(i, v))
	}
	text := fmt.Sprintf("CREATE TABLE `%s` (\n  %s\n) ENGINE=OLAP \n%s KEY(%s)\n",
		t.Name, strings.Join(columns, ",\n  "), t.KeyKind, backquoted(columnNames(t.Columns[:t.keys()])))
	if t.comment != "" {
		text += "COMMENT " + quoted(t.comment) + "\n"
	}
	if text += t.partitioning.ddl(); t.distribution.Columns == nil {
		text += "DISTRIBUTED BY RANDOM"
	} else {
		text += "DISTRIBUTED BY HASH(" + backquoted(t.distribution.Columns) + ")"
	}
	if t.distribution.Buckets > 0 {
		text += fmt.Sprintf(" BUCKETS %d ", t.distribution.Buckets)
	}
	if t.orderBy != nil {
		text += "\nORDER BY(" + backquoted(t.orderBy) + ")"
	}
	properties := mapped(t.properties, func(p sqlparse.Property) string { return quoted(p.Key) + " = " + quoted(p.Value) })
	return text + "\nPROPERTIES (\n" + strings.Join(properties, ",\n") + "\n);"
}

// printGenerated keeps an expression's parentheses on 3.3, and later only for a table without a primary key.
func (t *Table) printGenerated(i int, v schema.Version) string {
	switch e := t.Generated(i); {
	case e == nil:
		return ""
	case v == schema.V33, v > schema.V33 && t.KeyKind != sqlparse.PrimaryKey:
		return sqlparse.PrintFaithfully(e)
	default:
		return sqlparse.Print(e, v)
	}
}

func columnDDL(c schema.Column, d sqlparse.ColumnDef, generated string) string {
	typ := c.Type.SQL()
	if c.Type.Kind.IsInteger() && c.Type.Kind != schema.LargeInt {
		typ = c.Type.ColumnType()
	}
	text := strings.TrimSpace("`" + c.Name + "` " + typ + " " + d.Aggregate)
	if !c.Nullable {
		text += " NOT"
	}
	text += " NULL"
	_, isCall := d.Default.(*sqlparse.Call)
	switch value := defaultText(d); {
	case d.AutoIncrement:
		text += " AUTO_INCREMENT"
	case d.Generated != nil:
		text += " AS " + generated
	case isCall && strings.HasSuffix(value.Text, ")"):
		text += " DEFAULT (" + value.Text + ")"
	case isCall:
		text += " DEFAULT " + value.Text
	case value.Valid:
		text += " DEFAULT " + quoted(value.Text)
	}
	return text + " COMMENT " + quoted(d.Comment)
}

func (p *partitioning) ddl() string {
	columns := backquoted(columnNames(p.columns))
	switch {
	case p.kind == "":
		return ""
	case p.unit != "":
		return fmt.Sprintf("PARTITION BY date_trunc('%s', %s)\n", p.unit, columns)
	case p.kind == sqlparse.ExpressionPartitions:
		return "PARTITION BY (" + strings.ReplaceAll(columns, "`, `", "`,`") + ")\n"
	}
	edge := func(key []bound) string {
		return "(" + strings.ReplaceAll(strings.Join(mapped(p.keyTexts(key), quoted), ", "), `"MAXVALUE"`, "MAXVALUE") + ")"
	}
	parts := mapped(p.parts, func(part partition) string {
		if p.listed() {
			return "  PARTITION " + part.name + " VALUES IN " + p.describe(part)
		}
		return "PARTITION " + part.name + " VALUES [" + edge(part.lower) + ", " + edge(part.upper) + ")"
	})
	if p.listed() {
		return fmt.Sprintf("PARTITION BY LIST(%s)(\n%s\n)\n", strings.ReplaceAll(columns, "`, `", "`,`"), strings.Join(parts, ",\n"))
	}
	return fmt.Sprintf("PARTITION BY RANGE(%s)\n(%s)\n", columns, strings.Join(parts, ",\n"))
}
