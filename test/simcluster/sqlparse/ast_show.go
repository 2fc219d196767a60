package sqlparse

// Filter is the tail that SHOW statements share. Each accepts only the parts its grammar has.
type Filter struct {
	Like    *string
	Where   Expr
	OrderBy []OrderItem
	Limit   *Limit
}

// ShowGrants is SHOW GRANTS. A nil User is the session's.
type ShowGrants struct {
	stmt
	User *User
}

// ShowDatabases is SHOW DATABASES.
type ShowDatabases struct {
	stmt
	Filter
}

// ShowTables is SHOW [FULL] TABLES.
type ShowTables struct {
	stmt
	Filter
	DB   string
	Full bool
}

// ShowColumns is SHOW [FULL] COLUMNS, or DESC when Describe is set.
type ShowColumns struct {
	stmt
	Filter
	Table    Name
	Full     bool
	Describe bool
}

// ShowCreateTable is SHOW CREATE TABLE or SHOW CREATE VIEW.
type ShowCreateTable struct {
	stmt
	Table Name
	View  bool
}

// ShowPartitions is SHOW PARTITIONS.
type ShowPartitions struct {
	stmt
	Filter
	Table Name
}

// ShowAlterColumn is SHOW ALTER TABLE COLUMN.
type ShowAlterColumn struct {
	stmt
	Filter
	DB string
}

// ShowVariables is SHOW [GLOBAL] VARIABLES.
type ShowVariables struct {
	stmt
	Filter
	Global bool
}

// ShowWarnings is SHOW WARNINGS or SHOW ERRORS.
type ShowWarnings struct{ stmt }

// ImportColumn is one item of a COLUMNS clause or a columns header. Expr is nil for a plain name.
type ImportColumn struct {
	Name string
	Expr Expr
}

// LoadClauses are the clauses of a Routine Load job between its name and PROPERTIES.
type LoadClauses struct {
	ColumnSeparator     *string // the literal's value, so "\\x01" is four characters
	RowDelimiter        *string
	Columns             []ImportColumn // in the order typed
	Where               Expr
	Partitions          []string
	TemporaryPartitions bool
}

// CreateRoutineLoad is CREATE ROUTINE LOAD.
type CreateRoutineLoad struct {
	stmt
	LoadClauses
	Job              Name
	Table            string
	Properties       Properties
	Source           string // upper case, such as KAFKA
	SourceProperties Properties
}

// AlterRoutineLoad is ALTER ROUTINE LOAD. Source is empty without a FROM clause.
type AlterRoutineLoad struct {
	stmt
	LoadClauses
	Job              Name
	Properties       Properties
	Source           string
	SourceProperties Properties
}

// ControlRoutineLoad is PAUSE, RESUME or STOP ROUTINE LOAD.
type ControlRoutineLoad struct {
	stmt
	Verb string // PAUSE, RESUME or STOP
	Job  Name
}

// ShowRoutineLoad is SHOW [ALL] ROUTINE LOAD. Job.DB comes from FOR or FROM; Job.Name is empty without FOR.
type ShowRoutineLoad struct {
	stmt
	Filter
	All bool
	Job Name
}

// ShowRoutineLoadTask is SHOW ROUTINE LOAD TASK.
type ShowRoutineLoadTask struct {
	stmt
	Filter
	DB string
}

// ShowCreateRoutineLoad is SHOW CREATE ROUTINE LOAD.
type ShowCreateRoutineLoad struct {
	stmt
	Job Name
}

// ShowStreamLoad is SHOW [ALL] STREAM LOAD. Label.DB comes from FOR or FROM; Label.Name is empty without FOR.
type ShowStreamLoad struct {
	stmt
	Filter
	All   bool
	Label Name
}

// ShowLoad is SHOW LOAD.
type ShowLoad struct {
	stmt
	Filter
	All bool
	DB  string
}

// ShowProc is SHOW PROC.
type ShowProc struct {
	stmt
	Path string
}

// ShowTransaction is SHOW TRANSACTION.
type ShowTransaction struct {
	stmt
	Filter
	DB string
}

// ShowNodes lists a cluster's nodes.
type ShowNodes struct {
	stmt
	Kind string // BACKENDS, COMPUTE NODES or FRONTENDS
}

// AdminSetConfig is ADMIN SET FRONTEND CONFIG.
type AdminSetConfig struct {
	stmt
	Property
}

// AdminShowConfig is ADMIN SHOW FRONTEND CONFIG.
type AdminShowConfig struct {
	stmt
	Filter
}
