package judge

import "github.com/srdlq/srdlq/deadletter"

// Verdict is what StarRocks does with a row.
type Verdict uint8

// The verdicts.
const (
	// Loads means that nothing the judge can see rejects the row. See [Judge.Blind] for what it cannot.
	Loads Verdict = iota
	// Rejected means that StarRocks counts the row in errorRows.
	Rejected
	// Unsure means that the row's own bytes are beyond safe prediction, or that it fails in the sink unless WHERE
	// drops it first.
	Unsure
)

func (v Verdict) String() string { return [...]string{"loads", "rejected", "unsure"}[v] }

// Row is one row of a message, as StarRocks counts them in totalRows.
type Row struct {
	Index int // among the rows of its message, from 0
	// Text is a part of the message: a CSV record without its delimiter, or a JSON object without what surrounds it.
	// A Stream Load with clauses.Headers reads it as the job did. For Avro it is the message: see [Judge.Transcode].
	Text []byte
	// Whole is true if the message holds this row and no other, nor a part of one.
	Whole bool
	// Delete is true for the old state in a Debezium delete event. Text alone would load as an upsert.
	Delete bool
	// Malformed is true if Text is not valid JSON. Such a row is Unsure, and must have a Stream Load to itself.
	Malformed bool

	Verdict Verdict
	// Code, Column and Message say why a row is Rejected. An Unsure row has them if it has a likely fault.
	// Of several faults they name the one that StarRocks meets first, as far as the judge can see.
	Code    deadletter.Code
	Column  string
	Message string // quotes the value
}

// Fate is what StarRocks does with a message as a whole.
type Fate uint8

// The fates.
const (
	// Read means that all of the message became rows, of which there may be none.
	Read Fate = iota
	// Empty is a tombstone or a value of no bytes, which StarRocks passes over.
	Empty
	// Truncated is JSON whose end StarRocks drops with no count and no log. The rows before that end are read.
	// Releases after 2025 may count the end as one rejected row.
	Truncated
	// Fatal means that the message aborts its task. No row of it is reported.
	Fatal
	// RunsOn is CSV whose last record is unfinished, so that StarRocks joins it to the next message of the task,
	// from whichever partition. The rows before that record are read; those of the next message are not to be trusted.
	RunsOn
	// Unclear is damage of which StarRocks' source does not tell the effect, or a message whose reading depends on
	// which came first in its task. The rows reported may be more or fewer than StarRocks counted, and the message may be fatal.
	Unclear
)

func (f Fate) String() string {
	return [...]string{"read", "empty", "truncated", "fatal", "runs on", "unclear"}[f]
}

// Result is what became of one message.
type Result struct {
	Fate Fate
	Rows int // how many were reported
	// Rest is the end of the message that became no row: what is dropped if it is Truncated, what is joined to the
	// next if it RunsOn, and what is in doubt, if anything, if it is Unclear.
	Rest []byte

	// Code, Column and Message are set for every fate but Read and Empty. Message may quote row data.
	Code    deadletter.Code
	Column  string
	Message string
}
