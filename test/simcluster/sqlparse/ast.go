// Package sqlparse reads StarRocks' SQL dialect, and refuses what StarRocks' grammar refuses.
//
// Parse turns one statement into a Statement, which is always a pointer to one of this package's structs.
// ParseColumns and ParseExpr read the columns and where headers of Stream Load. Print writes an expression
// as StarRocks does in a job's properties.
package sqlparse

import "github.com/srdlq/srdlq/test/simcluster/schema"

// Statement is one parsed statement.
type Statement interface{ statement() }

type stmt struct{}

func (stmt) statement() {}

// Name is the name of a table, view or job. DB is empty when the statement gave none.
type Name struct{ DB, Name string }

// Property is one "key" = "value" pair.
type Property struct{ Key, Value string }

// Properties is a list of pairs in the order typed.
type Properties []Property

// Get returns the last value given for key.
func (ps Properties) Get(key string) (value string, ok bool) {
	for _, p := range ps {
		if p.Key == key {
			value, ok = p.Value, true
		}
	}
	return value, ok
}

// Query is a SELECT or a union of them.
type Query struct {
	stmt
	With    []CTE
	Body    QueryBody
	OrderBy []OrderItem
	Limit   *Limit
}

// QueryBody is a *Select, a *Union or a parenthesised *Query.
type QueryBody interface{ queryBody() }

func (*Query) queryBody()  {}
func (*Select) queryBody() {}
func (*Union) queryBody()  {}

// CTE is one item of a WITH clause.
type CTE struct {
	Name    string
	Columns []string
	Query   *Query
}

// Union is a set operation.
type Union struct {
	Op          string // UNION, UNION ALL, EXCEPT or INTERSECT
	Left, Right QueryBody
}

// Select is one query block.
type Select struct {
	Hints    Properties // from /*+ SET_VAR(...) */
	Distinct bool
	Items    []SelectItem
	From     Relation // nil without FROM
	Where    Expr
	GroupBy  []Expr
	Having   Expr
}

// SelectItem is an expression, or a star when Expr is nil.
type SelectItem struct {
	Expr   Expr
	Alias  string
	StarOf []string // the qualifier of a star
}

// OrderItem is one sort key.
type OrderItem struct {
	Expr       Expr
	Desc       bool
	NullsFirst bool
}

// Limit is a LIMIT clause.
type Limit struct{ Count, Offset int64 }

// Relation is a *TableRef, a *Derived or a *Join.
type Relation interface{ relation() }

func (*TableRef) relation() {}
func (*Derived) relation()  {}
func (*Join) relation()     {}

// TableRef names a table, a view or a CTE.
type TableRef struct {
	Name  Name
	Alias string
}

// Derived is a subquery in FROM.
type Derived struct {
	Query   *Query
	Alias   string
	Columns []string
}

// Join joins two relations.
type Join struct {
	Kind        string // INNER, CROSS, LEFT, RIGHT, FULL, LEFT SEMI, LEFT ANTI, RIGHT SEMI or RIGHT ANTI
	Left, Right Relation
	On          Expr
	Using       []string
}

// Insert is INSERT INTO. It has either Rows or Query.
type Insert struct {
	stmt
	Hints      Properties
	Table      Name
	Label      string
	Columns    []string
	Properties Properties
	Rows       [][]Expr // a nil Expr is the keyword DEFAULT
	Query      *Query
}

// Update is UPDATE.
type Update struct {
	stmt
	Hints Properties
	With  []CTE
	Table Name
	Set   []Assignment
	From  Relation
	Where Expr
}

// Assignment is one item of UPDATE's SET. A nil Value is the keyword DEFAULT.
type Assignment struct {
	Column string
	Value  Expr
}

// Delete is DELETE.
type Delete struct {
	stmt
	Hints Properties
	With  []CTE
	Table Name
	Using Relation
	Where Expr
}

// Truncate is TRUNCATE TABLE.
type Truncate struct {
	stmt
	Table Name
}

// CreateDatabase is CREATE DATABASE.
type CreateDatabase struct {
	stmt
	Name        string
	IfNotExists bool
	Properties  Properties
}

// DropDatabase is DROP DATABASE.
type DropDatabase struct {
	stmt
	Name     string
	IfExists bool
}

// KeyKind is a table's data model.
type KeyKind string

// The data models.
const (
	DuplicateKey KeyKind = "DUPLICATE"
	PrimaryKey   KeyKind = "PRIMARY"
	UniqueKey    KeyKind = "UNIQUE"
	AggregateKey KeyKind = "AGGREGATE"
)

// CreateTable is CREATE TABLE.
type CreateTable struct {
	stmt
	Table        Name
	IfNotExists  bool
	Columns      []ColumnDef
	Engine       string
	KeyKind      KeyKind // empty without a key clause
	Keys         []string
	Comment      string
	Partitioning *Partitioning
	Distribution *Distribution
	OrderBy      []string
	Properties   Properties
}

// ColumnDef defines a column.
type ColumnDef struct {
	Name          string
	Type          schema.Type
	Key           bool
	Aggregate     string // SUM, REPLACE and the like
	Null, NotNull bool   // which of the two was typed, if any
	Default       Expr   // a string or NULL *Literal, or a *Call without arguments
	AutoIncrement bool
	Generated     Expr
	Comment       string
}

// Distribution is DISTRIBUTED BY. No Columns means RANDOM.
type Distribution struct {
	Columns []string
	Buckets int
}

// PartitionKind is how a table is partitioned.
type PartitionKind string

// The kinds of partitioning. Expression partitions are created on demand.
const (
	RangePartitions      PartitionKind = "RANGE"
	ListPartitions       PartitionKind = "LIST"
	ExpressionPartitions PartitionKind = "EXPRESSION"
)

// Partitioning is PARTITION BY. It has either Columns or Func.
type Partitioning struct {
	Kind       PartitionKind
	Columns    []string
	Func       *Call
	Partitions []PartitionDef
}

// PartitionDef is one partition, or a batch of them when Every is not zero.
type PartitionDef struct {
	Name        string
	IfNotExists bool
	Lower       []Bound    // nil for LESS THAN; START of a batch
	Upper       []Bound    // END of a batch
	In          [][]string // the tuples of a list partition
	Every       int
	EveryUnit   string // DAY and the like; empty for a numeric batch
}

// Bound is one column's end of a range.
type Bound struct {
	Text string
	Max  bool
}

// DropTable is DROP TABLE or DROP VIEW.
type DropTable struct {
	stmt
	Table    Name
	View     bool
	IfExists bool
	Force    bool
}

// CreateView is CREATE [OR REPLACE] VIEW, or ALTER VIEW when Alter is set.
type CreateView struct {
	stmt
	View        Name
	Alter       bool
	OrReplace   bool
	IfNotExists bool
	Columns     []string
	Comment     string
	Query       *Query
	QueryText   string
}

// AlterTable is ALTER TABLE.
type AlterTable struct {
	stmt
	Table   Name
	Clauses []AlterClause
}

// AlterAction says what an AlterClause does.
type AlterAction int

// The actions of ALTER TABLE.
const (
	AddColumn AlterAction = iota + 1
	DropColumn
	ModifyColumn
	AddPartition
	DropPartition
	SetProperties
	RenameTable
)

// AlterClause is one change to a table.
type AlterClause struct {
	Action     AlterAction
	Name       string // the dropped column or partition, or the table's new name
	IfExists   bool
	Column     ColumnDef
	First      bool
	After      string
	Partition  PartitionDef
	Properties Properties
}

// Use is USE.
type Use struct {
	stmt
	DB string
}

// Set is SET. SET NAMES is an item named "names".
type Set struct {
	stmt
	Items []SetItem
}

// SetItem assigns one variable. A nil Value is the keyword DEFAULT.
type SetItem struct {
	Name   string // lower case
	Global bool
	Value  Expr
}

// Transaction is BEGIN, COMMIT or ROLLBACK.
type Transaction struct {
	stmt
	Verb string // BEGIN (also for START TRANSACTION), COMMIT or ROLLBACK
}

// Sync is SYNC, which waits until the FE has caught up with the leader.
type Sync struct{ stmt }

// User is 'name'@'host'.
type User struct{ Name, Host string }

// CreateUser is CREATE USER, or ALTER USER when Alter is set.
type CreateUser struct {
	stmt
	User        User
	Alter       bool
	IfNotExists bool
	Plugin      string // lower case; empty for the default
	Password    string // IDENTIFIED ... BY
	AuthString  string // IDENTIFIED WITH ... AS
}

// DropUser is DROP USER.
type DropUser struct {
	stmt
	User     User
	IfExists bool
}

// Grant is GRANT or REVOKE, of privileges or of Roles.
type Grant struct {
	stmt
	Revoke     bool
	Privileges []string // upper case, such as "CREATE TABLE" and "ALL"
	Roles      []string
	ObjectType string // SYSTEM, CATALOG, DATABASE, TABLE, VIEW ...; singular
	Objects    []Name // "*" stands for ALL; a database or catalog is in Name
	User       User
	ToRole     string // set in place of User
}
