// Package trial lets StarRocks decide what a job does with rows, by loading them into scratch tables in the store's
// database. The job's own table is never touched. Start with [New] and [Runner.Open].
//
// A trial sees the schema and partitions that it is given, and today's now() and defaults. So its verdicts stand for a
// past window only if the rejected and unselected rows add up to the window's counts, which the caller must check.
package trial

import (
	"errors"
	"fmt"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// Options say what to try rows against.
type Options struct {
	Settings starrocks.Settings
	Table    starrocks.Table
	Clauses  clauses.Clauses // from [clauses.Resolve]
	// Strict forces strict mode, and also rejects a row in which a value becomes NULL where strict mode does not look.
	Strict bool
	// Read names the columns whose values are wanted of each row that loads.
	Read []string
}

// Row is one row, cut out of its message.
type Row struct {
	// Text is a CSV record without its row delimiter, or a JSON object. Avro must have been turned into JSON.
	Text []byte
	// Explained means that the caller has a reason for the row, should it be rejected, so its [Result] may lack one.
	// A batch of such rows takes at most three loads. Of the others that StarRocks' reader rejects, every 50 take one more.
	Explained bool
}

// Verdict is what becomes of a row.
type Verdict string

// The verdicts.
const (
	Loaded     Verdict = "loaded"
	Unselected Verdict = "unselected" // dropped by WHERE
	Rejected   Verdict = "rejected"
	Unknown    Verdict = "unknown"
)

// Result is the verdict on one row.
type Result struct {
	Verdict Verdict
	// Code, Column and Message are the reason of a rejection, in StarRocks' words; Message may quote row data.
	// All three can be empty for a row that is Explained. For Unknown, Message says why and quotes nothing.
	Code    deadletter.Code
	Column  string
	Message string
	// Nulled means that StarRocks would load the row with NULL in Column, and only [Options.Strict] rejects it.
	Nulled bool
	// Values are those of [Options.Read], for a row that is Loaded.
	Values Values
}

// ErrUnsupported means that no trial can stand in for this job or cluster, however often it is tried.
var ErrUnsupported = errors.New("cannot run a trial")

// GrantError means that the user lacks a grant on the store's database. It is a [starrocks.ErrDenied].
type GrantError struct {
	User  string
	Grant string // the statement that gives it
}

func (e *GrantError) Error() string {
	return fmt.Sprintf("user %s may not use scratch tables for a trial: run %s", e.User, e.Grant)
}

func (e *GrantError) Unwrap() error { return starrocks.ErrDenied }
