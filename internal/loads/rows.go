package loads

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
)

// OpField is the field of a row that tells a delete from an upsert.
const OpField = "__op"

// NewJudge returns a judge of a job's messages, with the job's schema registry if it needs one.
func NewJudge(pool *kafka.Pool, job starrocks.Job, table starrocks.Table) (*judge.Judge, error) {
	opts := judge.Options{Settings: job.Settings, Table: table}
	if job.Settings.Format == "avro" {
		client, err := pool.Registry(job.Source).Client()
		if err != nil {
			return nil, err
		}
		opts.Schemas = judge.NewRegistry(client)
	}
	return judge.New(opts)
}

// Prepare changes the options of a trial so that it reads rows from [Text], and returns the headers that load the same
// rows into the job's table, all or none.
func Prepare(o *trial.Options) (map[string]string, error) {
	o.Clauses = o.Clauses.Explicit(o.Table)
	if o.Settings.Envelope != "" {
		if err := readOpField(o); err != nil {
			return nil, err
		}
	}
	headers, err := clauses.TargetHeaders(o.Settings, o.Clauses)
	if err == nil {
		headers["max_filter_ratio"] = "0"
	}
	return headers, err
}

// readOpField has a load take deletes from a key of the row, since rows that were cut out have lost their envelope.
func readOpField(o *trial.Options) error {
	if slices.ContainsFunc(o.Clauses.Columns, func(it clauses.Item) bool { return it.Name == OpField }) {
		return errors.New("it has both an envelope and __op in COLUMNS, so a delete cannot be told from an upsert")
	}
	if o.Settings.JSONPaths != "" {
		var paths []string
		if json.Unmarshal([]byte(o.Settings.JSONPaths), &paths) != nil || len(paths) != len(o.Clauses.Fields()) {
			return errors.New("it has an envelope, and not one of its jsonpaths for each field, so deletes cannot be passed on")
		}
		text, _ := json.Marshal(append(paths, "$."+OpField)) // strings always encode
		o.Settings.JSONPaths = string(text)
	}
	o.Clauses.Columns = append(slices.Clone(o.Clauses.Columns), clauses.Item{Name: OpField})
	return nil
}

// Text returns a row that was cut out of its message as it is loaded.
func Text(s starrocks.Settings, row []byte, deletes bool) []byte {
	if s.Envelope == "" {
		return row
	}
	op, rest := `{"`+OpField+`":0`, bytes.TrimSpace(row[1:])
	if deletes {
		op = `{"` + OpField + `":1`
	}
	if rest[0] != '}' {
		op += ","
	}
	return append([]byte(op), rest...)
}
