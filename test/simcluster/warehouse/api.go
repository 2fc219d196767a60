// Package warehouse is the simulator's SQL engine: a catalog of databases, tables, views and users, rows kept in
// SQLite, and statements executed by StarRocks' rules.
//
// A Warehouse is safe for concurrent use; a Session belongs to one goroutine. No callback (Options' functions,
// SystemTable.Rows) is ever called with the warehouse's lock held, so a callback may take locks of its own and
// call back into the warehouse.
package warehouse

import (
	"context"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Options configure a Warehouse. Only Version is required.
type Options struct {
	Version      schema.Version
	Release      string           // what current_version() returns; the default suits Version
	SharedData   bool             // replication_num defaults to 1 and is not checked
	TimeZone     string           // the first global time_zone; default Etc/UTC
	Now          func() time.Time // default time.Now
	LiveBackends func() int       // default 3; with 0, queries that need a BE fail
	// OnWrite sees every INSERT, UPDATE and DELETE that got as far as a transaction. It either returns an error,
	// which becomes the statement's, or sees to it that Write.Apply is called, now or later. The default applies at once.
	OnWrite func(context.Context, *Write) error
}

// Write is one INSERT, UPDATE or DELETE on its way into a table.
type Write struct {
	Verb     string // INSERT, UPDATE or DELETE
	User     string
	Table    *Table
	Label    string // from WITH LABEL; the hook may fill it in
	TxnID    int64  // for the hook to fill in
	Status   string // VISIBLE; the hook may change it to COMMITTED
	Rows     int
	Filtered []FilteredRow
	// Err is not nil when the statement is bound to fail, as with filtered rows in strict mode. Apply is nil then:
	// the hook aborts the transaction, and returns either nil or an error to take Err's place.
	Err error
	// Apply makes the rows visible. Call it at most once, in commit order.
	Apply func() error
}

// FilteredRow is a row of an INSERT that the sink turned away.
type FilteredRow struct {
	Row    []schema.Value // one value per column of the table
	Reason string         // as in the error log
}

// Error is an error as a MySQL client receives it.
type Error struct {
	Code    uint16
	State   string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Result is what a statement returns. Columns is nil when there is no result set.
type Result struct {
	Columns  []schema.Column
	Rows     [][]schema.Value
	Affected int64
	Warnings int
	Info     string
}

// Warehouse is one cluster's catalog and data.
type Warehouse struct{}

// Open returns an empty warehouse with the user root, who has no password and every privilege.
func Open(opts Options) (*Warehouse, error) { return &Warehouse{}, nil }

// Close frees the warehouse's memory.
func (w *Warehouse) Close() error { return nil }

// Database describes a database.
type Database struct {
	ID   int64
	Name string
}

// Databases lists the databases by name, the built-in ones included.
func (w *Warehouse) Databases() []Database { return nil }

// Database finds a database by name.
func (w *Warehouse) Database(name string) (Database, bool) { return Database{}, false }

// Table describes a table as it was at one moment. It never changes: ALTER TABLE makes a new one with the same ID.
type Table struct {
	ID, DBID int64
	DB, Name string
	KeyKind  sqlparse.KeyKind
	Columns  []schema.Column
}

// Table finds a table by name. Views and system tables are not tables.
func (w *Warehouse) Table(db, name string) (*Table, bool) { return nil, false }

// TableByID finds a table's present description.
func (w *Warehouse) TableByID(id int64) (*Table, bool) { return nil, false }

// ColumnIndex returns the position of a column, whatever the case of name, or -1.
func (t *Table) ColumnIndex(name string) int { return -1 }

// HasDefault reports whether a load may leave column i out: it has a default, is AUTO_INCREMENT or is generated.
func (t *Table) HasDefault(i int) bool { return false }

// Generated returns the expression of column i, or nil if it is not a generated column.
func (t *Table) Generated(i int) sqlparse.Expr { return nil }

// Partitions names the table's partitions. A table without PARTITION BY has one, named as the table.
func (t *Table) Partitions() []string { return nil }

// PartitionColumns returns the positions of the columns that decide a row's partition.
func (t *Table) PartitionColumns() []int { return nil }

// PartitionOf names the partition of a row that has one value per column. With expression partitioning ok is
// always true, as the partition is created on demand.
func (t *Table) PartitionOf(row []schema.Value) (name string, ok bool) { return "", false }

// Filler returns a function that widens a row holding the named columns to one value per column of t. It supplies
// defaults (the time is fixed now), AUTO_INCREMENT values and generated columns, and NULL for the rest.
func (w *Warehouse) Filler(t *Table, columns []string) (func(row []schema.Value) []schema.Value, error) {
	return nil, nil
}

// Load is a batch of rows that have been converted to their columns' types and have passed the sink's checks.
type Load struct {
	Table   *Table
	Columns []string // the columns that Rows hold; nil means all, in order. The others are filled as by Filler.
	Rows    [][]schema.Value
	Deletes []bool // __op of each row, for a Primary Key table; nil means all upserts
	// Partial leaves the other columns of an existing row as they are.
	Partial        bool
	MergeCondition string
}

// Prepare checks a load, and returns a function that makes all its rows visible at once. Its errors are StarRocks',
// such as "primary key size exceed the limit."; a Load without rows checks just the settings. Columns added or
// dropped before apply is called are allowed for, and apply does nothing if the table has been dropped.
func (w *Warehouse) Prepare(l Load) (apply func() error, err error) { return nil, nil }

// Load prepares and applies a load.
func (w *Warehouse) Load(l Load) error { return nil }

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	Type schema.Type
}

// Compile compiles an expression over named inputs, as for a load's COLUMNS and WHERE. An empty zone is the global one.
// now() is the time of compiling.
func (w *Warehouse) Compile(e sqlparse.Expr, inputs []schema.Column, zone string) (*Program, error) {
	return nil, nil
}

// Eval computes the expression for a row with one value per input.
func (p *Program) Eval(row []schema.Value) (schema.Value, error) { return schema.Value{}, nil }

// Holds reports whether the expression is true for a row: neither NULL nor false.
func (p *Program) Holds(row []schema.Value) (bool, error) { return false, nil }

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
func (w *Warehouse) Register(t SystemTable) {}

// Account is how a user logs in.
type Account struct {
	Password string
	LDAP     bool // the client must send the password in clear, and Password is the directory's
}

// Account finds a user by name.
func (w *Warehouse) Account(user string) (Account, bool) { return Account{}, false }

// SetPassword changes a user's password. For an LDAP user it stands in for the directory.
func (w *Warehouse) SetPassword(user, password string) error { return nil }

// Authenticate checks a password sent in clear.
func (w *Warehouse) Authenticate(user, password string) error { return nil }

// CheckTable returns StarRocks' "Access denied" error unless user holds privilege, such as "INSERT", on a table.
// The privilege "ANY" is met by any.
func (w *Warehouse) CheckTable(user, privilege, db, table string) error { return nil }

// CheckSystem does the same for a privilege on SYSTEM, such as "OPERATE". One of those named is enough.
func (w *Warehouse) CheckSystem(user string, privileges ...string) error { return nil }

// Location returns the global time_zone.
func (w *Warehouse) Location() *time.Location { return time.UTC }

// ParseZone reads a time zone as StarRocks does: a name, or an offset such as +08:00.
func ParseZone(name string) (*time.Location, error) { return nil, nil }

// Session is one client connection.
type Session struct{}

// Session opens a session for a user who has been authenticated.
func (w *Warehouse) Session(user string) *Session { return &Session{} }

// User returns the session's user name.
func (s *Session) User() string { return "" }

// Database returns the current database, or "".
func (s *Session) Database() string { return "" }

// Location returns the session's time_zone.
func (s *Session) Location() *time.Location { return time.UTC }

// Use selects a database, as USE or a name in the DSN does.
func (s *Session) Use(db string) error { return nil }

// Exec executes a statement. It refuses those about loads, transactions' states, nodes and FE configuration, which
// are the cluster's. Errors are of type *Error, except those that a callback returned.
func (s *Session) Exec(ctx context.Context, stmt sqlparse.Statement) (*Result, error) { return nil, nil }

// Filter applies a SHOW statement's WHERE, ORDER BY and LIMIT to its result, and its LIKE to the first column.
func (s *Session) Filter(r *Result, f sqlparse.Filter) (*Result, error) { return r, nil }
