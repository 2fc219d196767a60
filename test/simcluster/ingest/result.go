package ingest

import "github.com/srdlq/srdlq/test/simcluster/schema"

// Result is the outcome of a load on the backend. What the frontend then decides is the caller's part:
// max_filter_ratio, a load without rows, the commit.
type Result struct {
	// Columns holds the index in Plan.Table of each value of a row: all of them, unless the update is partial.
	Columns []int
	// Rows are the rows to write, in the order they were read. An aborted load has none.
	Rows []Row
	// Counts are as StarRocks reports them, so an aborted load has only ReceivedBytes.
	Counts Counts
	// Abort is nil unless the load failed.
	Abort *Abort
	// ErrorLog is the content of the error log. If it is empty there is no file and no URL.
	ErrorLog []byte
	// Records are the rejected records that log_rejected_record_num asks for, written even if the load aborts.
	Records []Record
	// Truth is what really happened. Only tests may look.
	Truth Truth
}

// Row is a row to write.
type Row struct {
	Values []schema.Value // canonical, one for each of Result.Columns
	Delete bool           // __op is 1
	Origin Origin
}

// Counts are the counters of a load. Total is the sum of Loaded, Filtered and Unselected.
type Counts struct {
	Total, Loaded, Filtered, Unselected int64
	ReceivedBytes                       int64
}

// Abort says why a load failed.
type Abort struct {
	// Reason is the Message of a Stream Load's reply, and the reason a task's transaction is aborted with.
	// It holds "parse error" where pause_on_fatal_parse_error applies.
	Reason string
	// Cause is the truth about the message or row that did it.
	Cause Rejection
}

// Record is one rejected record. On 4.2 it becomes a row of _statistics_.rejected_records.
type Record struct {
	Message string // error_message
	Raw     string // the text under "_raw" in raw_record
	Origin  Origin // the truth; StarRocks does not record it
}

// Truth accounts for the rows that are not in Result.Rows. After an abort it covers the rows judged until then.
type Truth struct {
	// Rejected has one item for each filtered row, logged or not, in the order they were rejected.
	Rejected []Rejection
	// Unselected lists the rows that WHERE dropped.
	Unselected []Origin
	// Dropped lists input that was lost with no entry and no count, such as a truncated JSON object.
	Dropped []Origin
}

// Origin says where a row came from.
type Origin struct {
	Topic     string
	Partition int32
	Offset    int64  // for a CSV record that runs over several messages, that of the first
	Index     int    // the row's number within its message, from 0
	Source    string // the CSV record without its delimiter, or the JSON object; the whole message if no row was read
}

// Rejection is the truth about one rejected row.
type Rejection struct {
	Origin
	Kind    Kind
	Column  string // empty if no one column is at fault
	Message string // the text between "Error: " and ". Row: ", with its context lines
	RowText string // the text after ". Row: ", without the Kafka suffix
	Meta    string // the Kafka suffix, with its leading space, if the entry has one
	Entry   int    // the entry's number in the error log, from 1; 0 if it was not logged
}

// Logged reports whether the error log has an entry for the row.
func (r Rejection) Logged() bool { return r.Entry > 0 }

// Kind is the reason for a rejection, as far as StarRocks can tell it. In non-strict mode a bad value becomes
// NULL first, so its row is a NullViolation.
type Kind string

// The reasons.
const (
	ColumnCount   Kind = "column count"
	InvalidUTF8   Kind = "invalid UTF-8"
	TypeMismatch  Kind = "type mismatch"
	OutOfRange    Kind = "out of range"
	TooLong       Kind = "too long"
	NullViolation Kind = "null violation"
	NoPartition   Kind = "no partition"
	// ChunkDropped is a row lost only because another row of its chunk had a NULL AUTO_INCREMENT value.
	ChunkDropped  Kind = "chunk dropped"
	MalformedJSON Kind = "malformed JSON"
	JSONShape     Kind = "JSON shape"
	// AvroDecode is a message that cannot be decoded, or in which a field is not where the job looks for it.
	AvroDecode Kind = "Avro decode"
	// LoadError is a failure that leaves no entry: an expression's error, an over-long primary key.
	LoadError Kind = "load error"
)
