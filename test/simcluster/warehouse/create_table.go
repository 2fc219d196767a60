package warehouse

import (
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// tableProperties gives the first release that takes each property.
var tableProperties = map[string]schema.Version{
	"replication_num": schema.V31, "replicated_storage": schema.V31, "compression": schema.V31, "in_memory": schema.V31,
	"storage_format": schema.V31, "storage_medium": schema.V31, "storage_cooldown_time": schema.V31, "storage_volume": schema.V31,
	"enable_persistent_index": schema.V31, "persistent_index_type": schema.V31, "bloom_filter_columns": schema.V31,
	"colocate_with": schema.V31, "write_quorum": schema.V31, "partition_live_number": schema.V31,
	"datacache.enable": schema.V31, "datacache.partition_duration": schema.V31, "enable_async_write_back": schema.V31,
	"dynamic_partition.enable": schema.V31, "dynamic_partition.time_unit": schema.V31, "dynamic_partition.start": schema.V31,
	"dynamic_partition.end": schema.V31, "dynamic_partition.prefix": schema.V31, "dynamic_partition.buckets": schema.V31,
	"dynamic_partition.history_partition_num": schema.V31,

	"partition_ttl": schema.V33, "fast_schema_evolution": schema.V33, "bucket_size": schema.V33,
	"partition_retention_condition": schema.V35,
}

func (a *analyzer) createTable(stmt *sqlparse.CreateTable) {
	db, name := a.database(stmt.Table.DB), stmt.Table.Name
	checkName("table", name)
	a.w.require(a.user, databaseTarget(db), db.Name, "CREATE TABLE")
	if _, exists := db.objects[name]; exists {
		if stmt.IfNotExists {
			return
		}
		panic(tableExists(name))
	}
	if stmt.Engine != "" && !strings.EqualFold(stmt.Engine, "olap") {
		panic(unsupported("ENGINE = " + stmt.Engine))
	}
	kind, keys := keyClause(stmt)
	t := &Table{
		ID: a.w.newID(), DBID: db.ID, DB: db.Name, Name: name, KeyKind: kind,
		orderBy: stmt.OrderBy, comment: stmt.Comment, created: a.now, ids: &idBlocks{},
	}
	if len(keys) > len(stmt.Columns) {
		panic(semantic("The number of key columns should be less than the number of columns"))
	}
	for i, def := range stmt.Columns {
		if def.Key = i < len(keys); def.Key && !strings.EqualFold(keys[i], def.Name) {
			panic(semantic("Key columns must be the first few columns of the schema and the order of the key columns must be consistent with the order of the schema"))
		}
		t.defs = append(t.defs, columnDef{def, "c" + strconv.Itoa(i)})
	}
	a.deriveColumns(t)
	a.partitionTable(t, stmt.Partitioning)
	a.distribute(t, stmt.Distribution)
	replicas := defaultReplicas
	if a.w.opts.SharedData {
		replicas = 1
	}
	t.properties = sqlparse.Properties{{Key: "replication_num", Value: strconv.Itoa(replicas)}}
	a.setProperties(t, stmt.Properties)
	a.checkReplicas(t)
	a.addDynamicPartitions(t)

	// Columns have no SQLite type, so that it never converts a datum.
	columns := strings.Join(storedNames(t.defs), ",")
	if kind != sqlparse.DuplicateKey {
		columns += ",UNIQUE(" + strings.Join(storedNames(t.defs[:len(keys)]), ",") + ")"
	}
	a.w.storage.exec("CREATE TABLE "+t.stored()+"("+columns+")", nil)
	a.w.publish(t)
}

// keyClause supplies the key of a table that was given none.
func keyClause(stmt *sqlparse.CreateTable) (kind sqlparse.KeyKind, keys []string) {
	if stmt.KeyKind != "" {
		return stmt.KeyKind, stmt.Keys
	}
	if n := slices.IndexFunc(stmt.Columns, func(c sqlparse.ColumnDef) bool { return c.Aggregate != "" }); n > 0 {
		return sqlparse.AggregateKey, mapped(stmt.Columns[:n], func(c sqlparse.ColumnDef) string { return c.Name })
	}
	for _, c := range stmt.Columns[:min(3, len(stmt.Columns))] {
		if isFloat(c.Type) || c.Type.Kind >= schema.JSON || c.Generated != nil {
			break
		}
		if keys = append(keys, c.Name); c.Type.Kind == schema.Varchar {
			break
		}
	}
	if keys == nil {
		panic(semantic("Data type of first column cannot be %s", stmt.Columns[0].Type))
	}
	return sqlparse.DuplicateKey, keys
}

// deriveColumns checks a table's definitions and sets its Columns from them.
func (a *analyzer) deriveColumns(t *Table) {
	t.Columns = mapped(t.defs, func(d columnDef) schema.Column {
		if d.Type.Kind.IsString() && d.Type.Length < 0 {
			d.Type.Length = 1
		}
		a.checkColumn(d.ColumnDef, t.KeyKind)
		required := d.NotNull || d.AutoIncrement || d.Key && t.KeyKind == sqlparse.PrimaryKey
		return schema.Column{Name: d.Name, Type: d.Type, Nullable: !required, Key: d.Key, AutoIncrement: d.AutoIncrement}
	})
	checkDistinctNames(t.Columns)
	if slices.ContainsFunc(t.Columns[t.keys():], func(c schema.Column) bool { return c.Key }) {
		panic(semantic("Invalid column order. value should be after key"))
	}
	plain, counters := 0, 0
	for i, d := range t.defs {
		if d.AutoIncrement {
			counters++
		}
		switch {
		case counters > 1:
			panic(semantic("More than one AUTO_INCREMENT column defined in CREATE TABLE Statement"))
		case d.Generated != nil:
			a.cast(a.rowScope(t.Columns[:plain]).expr(d.Generated), t.Columns[i].Type)
		case plain < i:
			panic(semantic("All generated columns must be defined after ordinary columns"))
		default:
			plain++
		}
	}
}

func checkDistinctNames(columns []schema.Column) {
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[strings.ToLower(c.Name)] {
			panic(coded(1060, "42S21", "%s", semantic("Duplicate column name '%s'", c.Name)))
		}
		seen[strings.ToLower(c.Name)] = true
	}
}

func checkType(t schema.Type) {
	switch {
	case t.Kind == schema.Array && !t.Elem.Kind.IsString():
		checkType(*t.Elem)
	case t.Kind.IsString() && t.Length < 1:
		panic(semantic("%s size must be > 0: %d", t.Kind, t.Length))
	case t.Kind == schema.Varchar && t.Length > maxVarchar:
		panic(semantic("Varchar size must be <= %d: %d", maxVarchar, t.Length))
	case t.Kind == schema.Char && t.Length > 255:
		panic(semantic("Char size must be <= 255: %d", t.Length))
	case t.Kind == schema.Decimal && (t.Precision < 1 || t.Precision > maxPrecision || t.Scale > t.Precision):
		panic(semantic("Illegal precision and scale of decimal: (%d, %d)", t.Precision, t.Scale))
	}
}

func (a *analyzer) checkColumn(d sqlparse.ColumnDef, kind sqlparse.KeyKind) {
	checkName("column", d.Name)
	checkType(d.Type)
	primary, k := d.Key && kind == sqlparse.PrimaryKey, d.Type.Kind
	switch {
	case strings.EqualFold(d.Name, "__op"), strings.EqualFold(d.Name, "__row"):
		panic(semantic("Column name [%s] is a system reserved name", d.Name))
	case strings.ContainsAny(d.Name, "=<>!*") && (!a.w.opts.SharedData || a.w.opts.Version == schema.V31):
		panic(semantic("Incorrect column name '%s'", d.Name))
	case d.Key && (isFloat(d.Type) || k >= schema.JSON):
		panic(semantic("Invalid data type of key column '%s': '%s'", d.Name, d.Type))
	case primary && (k == schema.Char || k == schema.Decimal):
		panic(semantic("primary key column[%s] type not supported: %s", d.Name, d.Type.SQL()))
	case primary && d.Null:
		panic(semantic("primary key column[%s] can not be nullable", d.Name))
	case d.Aggregate != "" && (d.Key || kind != sqlparse.AggregateKey):
		panic(semantic("Cannot specify aggregate function '%s' for column '%s' of %s KEY", d.Aggregate, d.Name, kind))
	case d.Aggregate == "" && !d.Key && kind == sqlparse.AggregateKey:
		panic(semantic("AGG_KEYS table should specify aggregate type for non-key column[%s]", d.Name))
	case d.Aggregate == "SUM" && !isNumeric(d.Type):
		panic(semantic("Invalid aggregate function 'SUM' for '%s'", d.Name))
	case d.AutoIncrement && (k != schema.BigInt || d.Null):
		panic(semantic("The AUTO_INCREMENT column must be BIGINT and NOT NULL"))
	case d.Generated != nil && (d.Key || d.NotNull):
		panic(semantic("Generated column '%s' can be neither a key nor NOT NULL", d.Name))
	case !a.validDefault(d):
		panic(semantic("Invalid default value for '%s'", d.Name))
	}
}

func (a *analyzer) validDefault(d sqlparse.ColumnDef) bool {
	switch e := d.Default.(type) {
	case *sqlparse.Literal:
		if e.Kind == sqlparse.NullLiteral {
			return !d.NotNull
		}
		v, ok := schema.Cast(e.Text, d.Type)
		return ok && schema.Fits(v, d.Type) && (d.Type.Kind < schema.JSON || a.w.opts.Version >= schema.V42)
	case *sqlparse.Call:
		return e.Name == "current_timestamp" && d.Type.Kind == schema.DateTime ||
			e.Name == "uuid" && d.Type.Kind == schema.Varchar && d.Type.Length >= 36 ||
			e.Name == "uuid_numeric" && d.Type.Kind == schema.LargeInt
	}
	return true
}

func (a *analyzer) distribute(t *Table, d *sqlparse.Distribution) {
	if d != nil {
		t.distribution = *d
	}
	switch {
	case t.distribution.Columns != nil || t.KeyKind == sqlparse.DuplicateKey:
	case d != nil:
		panic(semantic("%s KEY must use hash distribution", t.KeyKind))
	case a.w.opts.Version == schema.V31:
		panic(semantic("Currently only support default distribution in DUP_KEYS"))
	case t.KeyKind != sqlparse.PrimaryKey:
		panic(semantic("Currently not support default distribution in %s_KEYS", t.KeyKind))
	default:
		t.distribution.Columns = columnNames(t.Columns[:t.keys()])
	}
	for _, name := range t.distribution.Columns {
		switch i := t.ColumnIndex(name); {
		case i < 0:
			panic(semantic("Distribution column(%s) doesn't exist", name))
		case !t.Columns[i].Key && t.KeyKind != sqlparse.DuplicateKey:
			panic(failure("Distribution column[%s] is not key column", name))
		case isFloat(t.Columns[i].Type) || t.Columns[i].Type.Kind >= schema.JSON:
			panic(failure("%s column can not be distribution column", t.Columns[i].Type))
		}
	}
	if t.orderBy != nil && t.KeyKind != sqlparse.PrimaryKey && a.w.opts.Version == schema.V31 {
		panic(semantic("only primary key support sort key"))
	}
	mapped(t.orderBy, t.mustColumn)
}

func (a *analyzer) setProperties(t *Table, given sqlparse.Properties) {
	for _, p := range given {
		if since, ok := tableProperties[p.Key]; !ok || a.w.opts.Version < since {
			panic(failure("Unknown properties: {%s=%s}", p.Key, p.Value))
		}
		if strings.HasPrefix(p.Key, "partition_") && t.partitioning.kind == "" {
			panic(failure("Unknown properties: {%s=%s}", p.Key, p.Value))
		}
		others := slices.DeleteFunc(slices.Clone(t.properties), func(old sqlparse.Property) bool { return old.Key == p.Key })
		t.properties = append(others, p) //nolint:gocritic // others is a copy
	}
}

func (a *analyzer) checkReplicas(t *Table) {
	text, _ := t.properties.Get("replication_num")
	switch n, err := strconv.Atoi(text); {
	case err != nil || n < 1:
		panic(failure("Replication num should larger than 0"))
	case n > a.backends && !a.w.opts.SharedData:
		panic(failure("Table replication num should be less than or equal to the number of available BE nodes. "+
			"You can change this default by setting the replication_num table properties. "+
			"Current alive backend number is %d, table=%s, replication_num=%d", a.backends, t.Name, n))
	}
	a.requireBackend()
}
