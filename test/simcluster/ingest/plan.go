// Package ingest is the load pipeline of a simulated backend: it scans CSV, JSON or Avro, converts and checks each row,
// and writes the error log, by the rules and in the words of one StarRocks release.
//
// It does no I/O and knows no SQL. Describe a load in a [Plan], call [Run], and commit what the [Result] holds.
package ingest

import (
	"github.com/hamba/avro/v2"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// Plan describes one Routine Load task or one Stream Load.
type Plan struct {
	Version schema.Version
	// Routine is true when the messages come from Kafka. A Stream Load passes its body as the only message.
	Routine bool
	Format  Format
	CSV     CSVOptions
	JSON    JSONOptions
	Strict  bool
	// Registry returns an Avro schema by its id, or an error in the words of Confluent's library.
	Registry func(id int) (avro.Schema, error)

	// Table holds every column of the destination, in schema order.
	Table []schema.Column
	// PrimaryKey is true for a Primary Key table, whose rows carry __op.
	PrimaryKey bool
	// PartialUpdate loads only the columns that Columns names.
	PartialUpdate bool
	// Columns is the COLUMNS list. If it has no plain name, the table's columns are implied,
	// less the generated and AUTO_INCREMENT ones.
	Columns []Mapping
	// Generated holds the table's generated columns, each with its expression.
	Generated []Mapping
	// Metadata holds the items of INCLUDE METADATA, which expressions can refer to.
	Metadata []Metadata

	// Default returns the value of a column that the load leaves out, already canonical, and false if the column
	// has no default. It is called for each row. It is also asked for the next id of an AUTO_INCREMENT column.
	// Nil means that no column has a default.
	Default func(column schema.Column) (schema.Value, bool)
	// Where selects rows, and sees them after conversion. A NULL or 0 drops the row. Nil selects all.
	Where *Expr
	// InPartition reports whether a partition takes the row, which has a value for each column of Table
	// (NULL for those a partial update leaves out). Nil takes all.
	InPartition func(row []schema.Value) bool

	// Rules are conversions that no release is known to have. It may be nil.
	Rules Rules

	// RejectedRecordLimit is log_rejected_record_num: 0 for no records, -1 for all.
	RejectedRecordLimit int
	// ChunkSize is the most rows a chunk holds. Zero means 4096.
	ChunkSize int
}

// Format is the encoding of the messages.
type Format int

// The formats.
const (
	CSV Format = iota
	JSON
	Avro // in Confluent's framing; of the JSON options it takes Paths
)

// CSVOptions are the properties of a CSV load. Delimiters are given as bytes, with \t and \x01 already decoded.
type CSVOptions struct {
	Separator    string // empty means TAB
	RowDelimiter string // empty means LF
	Enclose      byte   // zero means none
	Escape       byte   // zero means none
	TrimSpace    bool
	SkipHeader   int
}

// JSONOptions are the properties of a JSON load, as the user wrote them.
type JSONOptions struct {
	Paths           string // jsonpaths, a JSON array such as ["$.a", "$.b[0]"]
	Root            string // json_root
	StripOuterArray bool
	Debezium        bool // "envelope" = "debezium"
}

// Mapping is one item of a COLUMNS list: a plain name, or a name and the expression that computes it.
type Mapping struct {
	Name string
	Expr *Expr // nil for a plain name
}

// Expr is a SQL expression that the caller evaluates.
type Expr struct {
	// Refs names the columns that the expression reads, in any letter case.
	Refs []string
	// ReadAs holds, by an item of Refs, the type that the expression implicitly casts it to, such as BIGINT for the
	// argument of from_unixtime. A source field that is no column of the table is then parsed as that type,
	// so strict mode checks it. It may be nil.
	ReadAs map[string]schema.Type
	// Eval gets one argument for each of Refs. Its result is cast to the destination column as a string would be,
	// so Eval must itself convert what is not a string: 1.5 for an INT becomes NULL here. An error aborts the load.
	Eval func(args []Arg) (schema.Value, error)
}

// Arg is the value of a column that an expression refers to. A source field is a VARCHAR, but see ReadAs.
type Arg struct {
	Type  schema.Type
	Value schema.Value
}

// Metadata is one item of INCLUDE METADATA.
type Metadata struct {
	Key   string // TOPIC, PARTITION, OFFSET, TIMESTAMP_MS or KEY
	Alias string // empty means the key itself
}

// Message is one Kafka message, or the body of a Stream Load.
type Message struct {
	Topic       string
	Partition   int32
	Offset      int64
	Value       []byte
	Key         []byte // read only by Metadata
	TimestampMS int64  // read only by Metadata
}
