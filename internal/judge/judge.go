// Package judge predicts, from a job's settings and its table, which rows of a Kafka message StarRocks rejects.
// Start with [New] and [Judge.Rows].
//
// It says Rejected only where every release agrees and StarRocks' source leaves no doubt. The settings and the table
// are today's, so believe its verdicts on the past only when they add up to StarRocks' own counts.
package judge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// Options describe a job.
type Options struct {
	Settings starrocks.Settings // after clauses.Complete
	Table    starrocks.Table
	Schemas  *Registry // for Avro
}

type format uint8

const (
	csvFormat format = iota
	jsonFormat
	avroFormat
)

// Judge judges the messages of one job. It reuses its buffers, so it is for one goroutine.
type Judge struct {
	format               format
	strict, where, blind bool
	fields               []field  // in the source's order
	checked              []*field // those that can get a row rejected
	target, source       layout

	row  *node // for JSON and Avro
	csv  csvReader
	json jsonReader
	avro avroReader

	values  []value // of the row that was read last
	spans   []span  // the rows of the message that was cut last
	scratch []byte  // holds the result of [Judge.text]
	hashed  []byte
}

// span is where a row lies in its message.
type span struct {
	start, end        int
	delete, malformed bool
}

// New returns a judge, or says which setting it cannot follow.
func New(opts Options) (*Judge, error) {
	s, table := opts.Settings, opts.Table
	if len(table.Columns) == 0 {
		return nil, errors.New("the job's table has no columns")
	}
	c, err := clauses.Parse(s.Columns, s.Where)
	if err != nil {
		return nil, fmt.Errorf("read the job's COLUMNS and WHERE: %w", err)
	}
	j := &Judge{
		format: format(slices.Index([]string{"csv", "json", "avro"}, s.Format)),
		strict: s.Strict,
		where:  c.Where != "",
	}
	if err := j.bindFields(s, table, c); err != nil {
		return nil, err
	}
	switch j.format {
	case csvFormat:
		j.setUpCSV(s)
	case jsonFormat:
		err = j.setUpJSON(s)
	case avroFormat:
		err = j.setUpAvro(s, opts.Schemas)
	default:
		err = fmt.Errorf("the job's format is %q, must be csv, json or avro", s.Format)
	}
	if err != nil {
		return nil, err
	}
	for i := range j.fields {
		if f := &j.fields[i]; j.matters(f) {
			j.checked = append(j.checked, f)
		}
	}
	j.target, j.source = j.targetLayout(table, s.PartialUpdate, c), j.sourceLayout()
	return j, nil
}

// Blind reports whether StarRocks may reject, or WHERE drop, a row that the judge says Loads. That is so with
// expressions, a WHERE, generated columns, partitions that a row can miss, a loaded AUTO_INCREMENT column (one NULL
// in it can take the whole chunk along) and a row delimiter of several bytes.
func (j *Judge) Blind() bool { return j.blind }

// Rows cuts the value of a Kafka message into rows as Routine Load does, and calls each with every one in order.
// each may call any method but Rows. The only errors are those of the schema registry, and come before any row.
func (j *Judge) Rows(ctx context.Context, value []byte, each func(Row)) (Result, error) {
	switch {
	case len(value) == 0 && len(j.csv.delimiter) < 2: // a longer delimiter leaves a byte even after nothing
		return Result{Fate: Empty}, nil
	case j.format == csvFormat:
		return j.csvRows(value, each), nil
	case j.format == jsonFormat:
		return j.jsonRows(value, each), nil
	}
	return j.avroRows(ctx, value, each)
}

// reread fills j.values from a row's text, and reports whether each field has its value.
func (j *Judge) reread(text []byte) bool {
	switch j.format {
	case csvFormat:
		return j.csv.split(text, j.values).fields == len(j.values)
	case jsonFormat:
		return j.readObject(text, 0, len(text))
	}
	return j.rereadAvro(text)
}
