// Package judge predicts, from a job's settings and its table, which rows of a Kafka message StarRocks rejects.
// Start with [New] and [Judge.Rows].
//
// It says Rejected only where every release agrees and StarRocks' source leaves no doubt. The settings and the table
// are today's, so believe its verdicts on the past only when they add up to StarRocks' own counts.
package judge

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Options describe a job.
type Options struct {
	Settings starrocks.Settings // after clauses.Complete
	Table    starrocks.Table
	Schemas  *Registry // for Avro
}

// Registry reads and keeps the schemas of a Confluent registry. Judges may share one.
type Registry struct{}

// NewRegistry returns a registry that asks through client.
func NewRegistry(*sr.Client) *Registry { return &Registry{} }

// Judge judges the messages of one job. It reuses its buffers, so it is for one goroutine.
type Judge struct{}

// New returns a judge, or says which setting it cannot follow.
func New(Options) (*Judge, error) { return nil, errors.ErrUnsupported }

// Blind reports whether StarRocks may reject, or WHERE drop, a row that the judge says Loads: the job has
// expressions or a WHERE, or the table has generated columns or partitions that a row can miss.
func (j *Judge) Blind() bool { return true }

// Rows cuts the value of a Kafka message into rows as Routine Load does, and calls each with every one in order.
// each may call any other method. The only errors are those of the schema registry, and come before any row.
func (j *Judge) Rows(ctx context.Context, value []byte, each func(Row)) (Result, error) {
	return Result{}, errors.ErrUnsupported
}

// ExplainNull returns the message for a row that was rejected for a NULL in column. It names the value that failed to
// convert, if there is one. Of the row it needs only Text; an Avro message must have been through [Judge.Rows].
func (j *Judge) ExplainNull(row Row, column string) string { return "" }

// Transcode returns an Avro message as a JSON object, for a Stream Load with clauses.Headers. faithful says whether
// that loads the values which the job would, and so gets the same verdict.
func (j *Judge) Transcode(ctx context.Context, value []byte) (object []byte, faithful bool, err error) {
	return nil, false, errors.ErrUnsupported
}

// Strength is what a [Key] is made from. The lower, the stronger.
type Strength uint8

// The strengths, in the order in which to match.
const (
	ByPlaceAndText Strength = iota // partition, offset and source text
	ByPlace                        // partition and offset
	ByText                         // the source text, byte for byte
	BySimilarText                  // the same, less white space and invalid UTF-8
	ByValues                       // every scalar of a rendered tuple that no expression computes
	ByPlainValues                  // of those, the integers and strings
	ByStart                        // the first bytes of the source text
	ByQuotedValue                  // the column, and the value that the message quotes
	ByKind                         // code and column
	ByNothing                      // every row has it
)

// Key is something that a letter has in common with the row it was logged for. Use it as a map's key.
type Key struct {
	Strength Strength
	sum      uint64
}

// Content reports whether the key comes from the row's place or content, and not just from its kind of fault.
func (k Key) Content() bool { return k.Strength < ByKind }

// LetterKeys returns the keys of a letter from a log or from StarRocks' own table, strongest first. It shares at
// least one with its row. A tuple that can be split in several ways has several keys of one strength. A letter with
// a partition and an offset has only keys that hold them.
func (j *Judge) LetterKeys(deadletter.Letter) []Key { return nil }

// RowKeys returns the keys of a row at a place in Kafka, strongest first. It reads Text, Code and Column: set the
// last two if a trial knows better. An Avro message must have been through [Judge.Rows].
func (j *Judge) RowKeys(row Row, partition int32, offset int64) []Key { return nil }
