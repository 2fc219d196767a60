package loads

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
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

// ImpliedFields names the fields of a job whose COLUMNS name none.
func ImpliedFields(table starrocks.Table) (fields []string) {
	for _, c := range table.Columns {
		if c.Generated == "" && !c.AutoIncrement {
			fields = append(fields, c.Name)
		}
	}
	return fields
}

// Prepare changes the options of a trial so that it reads rows from [Text], and returns the headers that load the same
// rows into the job's table, all or none.
func Prepare(o *trial.Options) (map[string]string, error) {
	if len(o.Clauses.Fields()) == 0 {
		var fields []clauses.Item
		for _, name := range ImpliedFields(o.Table) {
			fields = append(fields, clauses.Item{Name: name})
		}
		o.Clauses.Columns = append(fields, o.Clauses.Columns...)
	}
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

// Answer is what came of sending a batch.
type Answer struct {
	Arrived bool
	// Ended means that the other side has finished with the batch, so that it cannot arrive later.
	Ended bool
	// RowFault is why the batch was refused, if some row is to blame. It may quote row data.
	RowFault string
	Err      error // stops the run, once the batch is settled
}

var (
	quotedText  = regexp.MustCompile(`(?s)['"].*['"]`)
	unseenFault = regexp.MustCompile(`(?i)primary key size exceed|automatic.* partition|create partition`)
)

// Unquoted returns StarRocks' reason for failing a load without the row data that it may quote.
func Unquoted(reason string) string {
	return strings.TrimSpace(quotedText.ReplaceAllString(reason, "..."))
}

// UnseenFault reports whether a load failed for something that a row can do to a load and not to a trial.
func UnseenFault(reason string) bool { return unseenFault.MatchString(reason) }

// Send sends, once, a load of so many rows that have passed a trial.
func Send(ctx context.Context, client *starrocks.Client, load starrocks.Load, rows int64) Answer {
	got, err := client.StreamLoad(ctx, load)
	_, fatal := errorlog.Reason(got.Message)
	switch {
	case err != nil:
		return Answer{Ended: errors.Is(err, starrocks.ErrDenied), Err: err}
	case got.Committed() && got.LoadedRows != rows:
		return Answer{Arrived: true, Err: fmt.Errorf("load %s committed %d of its %d rows, and WHERE dropped %d, though all had passed a trial: "+
			"they count as loaded, so compare them with the table", load.Label, got.LoadedRows, rows, got.UnselectedRows)}
	case got.Committed():
		return Answer{Arrived: true}
	case got.FilteredRows > 0 || fatal || starrocks.LoadedNothing(got.Message) || UnseenFault(got.Message):
		return Answer{Ended: true, RowFault: got.Message}
	}
	return Answer{Ended: true, Err: fmt.Errorf("load into %s.%s: %s", load.Database, load.Table, Unquoted(got.Message))}
}
