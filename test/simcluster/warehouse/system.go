package warehouse

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// SystemTable is a table whose rows are supplied when it is queried.
// Everyone may read those in information_schema; others need SELECT.
type SystemTable struct {
	DB, Name string
	Columns  []schema.Column
	// Rows may return more rows than match, as the query's WHERE is still applied.
	Rows func(context.Context, Scan) ([][]schema.Value, error)
}

// Scan is one reading of a system table.
type Scan struct {
	User     string
	Location *time.Location    // the session's time_zone
	Equal    map[string]string // the WHERE's top-level `column = literal` terms, by lower-case column name
}

// Register adds or replaces a system table, and creates its database if need be.
func (w *Warehouse) Register(t SystemTable) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.databases[t.DB] == nil {
		w.addDatabase(t.DB)
	}
	objects := w.databases[t.DB].objects
	id := objects[t.Name].id
	if id == 0 {
		id = w.newID()
	}
	objects[t.Name] = object{id: id, system: &t}
}

type systemScan struct {
	table *SystemTable
	equal map[string]string
	rows  [][]schema.Value
	done  bool
}

func (a *analyzer) awaitsScans() bool {
	return slices.ContainsFunc(a.scans, func(s *systemScan) bool { return !s.done })
}

// withSystemTables runs f under the lock, which it takes. If f met system tables, it reads them without the lock
// and runs f again.
func (a *analyzer) withSystemTables(ctx context.Context, f func()) error {
	for {
		a.nextScan = 0
		if err := a.w.locked(f); err != nil || !a.awaitsScans() {
			return err
		}
		for _, s := range a.scans {
			rows, err := s.table.Rows(ctx, Scan{User: a.user, Location: a.settings.zone, Equal: s.equal})
			if err != nil {
				return err
			}
			s.rows, s.done = rows, true
		}
	}
}

// systemPlan spells out the rows of a system table, or none while they have not been read.
func (a *analyzer) systemPlan(t *SystemTable, alias string, where sqlparse.Expr) plan {
	if a.nextScan == len(a.scans) || a.scans[a.nextScan].table != t {
		scan := &systemScan{table: t, equal: map[string]string{}}
		equalTerms(where, alias, scan.equal)
		a.scans = append(a.scans[:a.nextScan], scan)
	}
	rows := a.scans[a.nextScan].rows
	a.nextScan++
	tail := ""
	if len(rows) == 0 {
		rows, tail = [][]schema.Value{make([]schema.Value, len(t.Columns))}, " WHERE 0"
	}
	tuples := mapped(rows, func(row []schema.Value) string {
		if len(row) != len(t.Columns) {
			panic(failure("the simulator's %s has %d columns and a row of %d", t.Name, len(t.Columns), len(row)))
		}
		return strings.Join(mapped(toDatums(row, t.Columns), sqliteLiteral), ",")
	})
	return plan{sql: "SELECT * FROM (VALUES (" + strings.Join(tuples, "),(") + "))" + tail, columns: t.Columns}
}

func equalTerms(e sqlparse.Expr, alias string, terms map[string]string) {
	note := func(x, y sqlparse.Expr) {
		ref, isRef := x.(*sqlparse.ColumnRef)
		l, isLiteral := y.(*sqlparse.Literal)
		if isRef && isLiteral && l.Kind != sqlparse.NullLiteral && (ref.Qualifier == nil || ref.Qualifier[len(ref.Qualifier)-1] == alias) {
			terms[strings.ToLower(ref.Name)] = l.Text
		}
	}
	switch e := e.(type) {
	case *sqlparse.In:
		if len(e.List) == 1 && !e.Not { // The optimizer makes an equality of it.
			note(e.X, e.List[0])
		}
	case *sqlparse.Binary:
		switch e.Op {
		case "AND":
			equalTerms(e.Left, alias, terms)
			equalTerms(e.Right, alias, terms)
		case "=":
			note(e.Left, e.Right)
			note(e.Right, e.Left)
		}
	}
}

func (w *Warehouse) registerCatalogTables() {
	register := func(name string, columns []schema.Column, rows func(Scan, *database) [][]schema.Value) {
		w.Register(SystemTable{DB: informationSchema, Name: name, Columns: columns,
			Rows: func(_ context.Context, scan Scan) (all [][]schema.Value, err error) {
				err = w.locked(func() {
					for _, db := range w.sortedDatabases() {
						if scan.admits("table_schema", db.Name) && w.seesDatabase(scan.User, db) {
							all = append(all, rows(scan, db)...)
						}
					}
				})
				return all, err
			}})
	}
	register("schemata", textColumns("CATALOG_NAME", "SCHEMA_NAME", "DEFAULT_CHARACTER_SET_NAME", "DEFAULT_COLLATION_NAME", "SQL_PATH"),
		func(_ Scan, db *database) [][]schema.Value {
			return [][]schema.Value{append(texts("def", db.Name, "utf8", "utf8_general_ci"), schema.Value{})}
		})
	register("tables", slices.Concat(
		textColumns("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "TABLE_TYPE", "ENGINE"),
		[]schema.Column{{Name: "TABLE_ROWS", Type: bigintType}, {Name: "CREATE_TIME", Type: datetimeType}},
		textColumns("TABLE_COLLATION", "TABLE_COMMENT")), w.tablesRows)
	columns := textColumns("TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME", "ORDINAL_POSITION", "COLUMN_DEFAULT",
		"IS_NULLABLE", "DATA_TYPE", "CHARACTER_MAXIMUM_LENGTH", "NUMERIC_PRECISION", "NUMERIC_SCALE", "COLUMN_TYPE",
		"COLUMN_KEY", "EXTRA", "COLUMN_COMMENT", "GENERATION_EXPRESSION")
	for _, i := range []int{4, 8, 9, 10} {
		columns[i].Type = bigintType
	}
	register("columns", columns, w.columnsRows)
}

func (s Scan) admits(column, value string) bool {
	wanted, ok := s.Equal[column]
	return !ok || wanted == value
}

// visibleObjects names the tables and views of db on which user holds any privilege.
func (w *Warehouse) visibleObjects(user string, db *database) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(db.objects)), func(name string) bool {
		return !w.holds(user, objectTarget(db, db.objects[name]), anyPrivilege)
	})
}

func (o object) tableType() string {
	switch {
	case o.table != nil:
		return "BASE TABLE"
	case o.view != nil:
		return "VIEW"
	}
	return "SYSTEM VIEW"
}

func (w *Warehouse) tablesRows(scan Scan, db *database) (rows [][]schema.Value) {
	for _, name := range w.visibleObjects(scan.User, db) {
		if !scan.admits("table_name", name) {
			continue
		}
		o := db.objects[name]
		var engine, count, created schema.Value
		comment := ""
		if o.table != nil {
			engine, count, comment = schema.Text("StarRocks"), w.rowCount(o.table), o.table.comment
		}
		if !o.created.IsZero() {
			created = schema.Text(o.created.In(scan.Location).Format(time.DateTime))
		}
		rows = append(rows, append(texts("def", db.Name, name, o.tableType()),
			engine, count, created, schema.Text("utf8_general_ci"), schema.Text(comment)))
	}
	return rows
}

func (w *Warehouse) columnsRows(scan Scan, db *database) (rows [][]schema.Value) {
	when := func(known bool, text string) schema.Value {
		if !known {
			return schema.Value{}
		}
		return schema.Text(text)
	}
	for _, name := range w.visibleObjects(scan.User, db) {
		if !scan.admits("table_name", name) {
			continue
		}
		o := db.objects[name]
		for i, c := range o.columns() {
			def, t := o.definition(i), c.Type
			key, precision := "", 0
			if c.Key && o.table != nil {
				key = string(o.table.KeyKind[:3])
			}
			exact := t.Kind.IsInteger() || t.Kind == schema.Decimal
			if exact {
				precision = wholeDigits(t) + t.Scale
			}
			rows = append(rows, slices.Concat(
				texts("def", db.Name, name, c.Name, strconv.Itoa(i+1)), []schema.Value{defaultText(def)},
				texts(yesNo(c.Nullable), t.DataType()),
				[]schema.Value{when(t.Kind.IsString(), strconv.Itoa(t.Length)), when(exact, strconv.Itoa(precision)), when(exact, strconv.Itoa(t.Scale))},
				texts(t.ColumnType(), key, "", def.Comment),
				[]schema.Value{when(def.Generated != nil, sqlparse.Print(def.Generated, w.opts.Version))}))
		}
	}
	return rows
}
