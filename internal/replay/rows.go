package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
)

// row is a CSV record without its delimiter, or a JSON object.
type row struct {
	text   []byte
	delete bool
	values trial.Values // those that the policy reads
}

// reader turns the letters of one job into the rows that a Stream Load takes.
type reader struct {
	job     starrocks.Job
	table   starrocks.Table
	judge   *judge.Judge
	fields  []string
	edits   *Edits
	jq      *program
	between string // rows
}

func (r Replayer) newReader(job starrocks.Job, table starrocks.Table, repair Repair) (*reader, error) {
	printed, err := clauses.Parse(job.Settings.Columns, "")
	if err != nil {
		return nil, err
	}
	rd := &reader{job: job, table: table, fields: printed.Explicit(table).Fields(), edits: repair.Edits, between: "\n"}
	if rd.csv() {
		_, rd.between = clauses.Delimiters(job.Settings)
	}
	if rd.jq, err = compileJQ(repair.JQ); err == nil {
		rd.judge, err = loads.NewJudge(r.Kafka, job, table)
	}
	return rd, err
}

func (rd *reader) csv() bool { return rd.job.Settings.Format == "csv" }

// bare reports whether a row is also a message that the job reads.
func (rd *reader) bare() bool {
	s := rd.job.Settings
	return s.Format != "avro" && s.JSONRoot == "" && !s.StripOuterArray && s.Envelope == "" && len(rd.between) == 1
}

// read gives an item its rows, repaired, or ends it. Its errors are not the letter's fault.
func (rd *reader) read(ctx context.Context, it *item) error {
	payload, kind := rd.edits.payload(it)
	if it.fate != Loads {
		return nil
	}
	if kind == deadletter.PayloadRow && rd.job.Settings.Envelope != "" {
		it.end(NoSource, "", "", "The row lacks its Debezium envelope, which alone says whether it is a delete. `srdlq recover` reads that from Kafka")
		return nil
	}
	if err := rd.cut(ctx, it, payload, kind); err != nil || rd.jq == nil {
		return err
	}
	if it.fate == Fails && rd.job.Settings.Format != "avro" { // jq gets what cannot be read as a string
		text, ok := rd.jq.onText(ctx, it, payload)
		if !ok {
			return ctx.Err()
		}
		it.end(Loads, "", "", "")
		return rd.cut(ctx, it, text, kind)
	}
	rd.repairRows(ctx, it)
	return ctx.Err()
}

func (rd *reader) cut(ctx context.Context, it *item, payload []byte, kind deadletter.PayloadKind) (err error) {
	if it.rows, it.message = nil, nil; kind == deadletter.PayloadMessage {
		it.message = payload
	}
	switch {
	case rd.csv():
		rd.cutCSV(it, payload)
	case rd.job.Settings.Format == "avro" && !bytes.HasPrefix(bytes.TrimSpace(payload), []byte("{")):
		err = rd.transcode(ctx, it, payload)
	case rd.job.Settings.Format == "avro" || kind == deadletter.PayloadRow: // Avro that was edited is JSON
		it.rows, it.message = []row{{text: bytes.TrimSpace(payload)}}, nil
	default:
		err = rd.cutJSON(ctx, it, payload)
	}
	switch {
	case err != nil || it.fate != Loads:
	case len(it.rows) == 0:
		it.end(Fails, deadletter.JSONShape, "", "The payload holds no row")
	case len(it.rows) > 1 && it.Outcome == deadletter.OutcomeRejected:
		it.end(Fails, deadletter.JSONShape, "", "The payload holds several rows, and only one was rejected")
	case !rd.csv() && slices.ContainsFunc(it.rows, func(r row) bool { return !isObject(r.text) }):
		it.end(Fails, deadletter.MalformedJSON, "", "The row is not one JSON object: repair it with --jq or --from")
	case !rd.csv() && slices.ContainsFunc(it.rows, func(r row) bool { return !utf8.Valid(r.text) }):
		it.end(Fails, deadletter.InvalidUTF8, "", "The row is not valid UTF-8: repair it with --jq or --from")
	}
	return err
}

func isObject(text []byte) bool { return json.Valid(text) && bytes.TrimSpace(text)[0] == '{' }

func (rd *reader) cutCSV(it *item, payload []byte) {
	for delimiter := []byte(rd.between); bytes.HasPrefix(payload, delimiter) || bytes.HasSuffix(payload, delimiter); {
		payload = bytes.TrimSuffix(bytes.TrimPrefix(payload, delimiter), delimiter)
	}
	if _, ok := rd.judge.Split(payload); !ok {
		it.end(Fails, deadletter.ColumnCount, "", "The text is not one row: it is blank, holds the row delimiter, or has a quote that is not closed")
	}
	it.rows = []row{{text: payload}}
}

func (rd *reader) cutJSON(ctx context.Context, it *item, payload []byte) error {
	result, err := rd.judge.Rows(ctx, payload, func(r judge.Row) {
		it.rows = append(it.rows, row{text: bytes.Clone(bytes.TrimSpace(r.Text)), delete: r.Delete})
	})
	if err == nil && result.Fate != judge.Read && result.Fate != judge.Empty {
		it.end(Fails, result.Code, result.Column, result.Message)
	}
	return err
}

func (rd *reader) transcode(ctx context.Context, it *item, payload []byte) error {
	object, faithful, err := rd.judge.Transcode(ctx, payload)
	switch {
	case errors.Is(err, judge.ErrUndecodable):
		it.end(Fails, deadletter.AvroDecode, "", err.Error())
	case err != nil:
		return fmt.Errorf("read the schema of letter %s: %w", it.ID, err)
	case !faithful:
		it.end(NoSource, "", "", "Stream Load takes no Avro, and this message would load other values as JSON. --to-topic sends it as it is")
	}
	it.rows = []row{{text: bytes.Clone(object)}}
	return nil
}

func (rd *reader) repairRows(ctx context.Context, it *item) {
	var kept []row
	for _, r := range it.rows {
		if it.fate != Loads {
			return
		}
		text, ok := rd.repairRow(ctx, it, r.text)
		if !bytes.Equal(text, r.text) {
			it.message = nil
		}
		if r.text = text; ok {
			kept = append(kept, r)
		}
	}
	if it.rows = kept; len(kept) == 0 && it.fate == Loads {
		it.end(Filtered, "", "", droppedByJQ)
	}
}

func (rd *reader) repairRow(ctx context.Context, it *item, text []byte) ([]byte, bool) {
	if !rd.csv() {
		return rd.jq.onObject(ctx, it, text)
	}
	before := rd.csvObject(text)
	out, ok := rd.jq.run(ctx, it, before)
	if !ok {
		return nil, false
	}
	if same(out, before) {
		return text, true
	}
	record, err := rd.csvRecord(out)
	if err != nil {
		it.end(Fails, deadletter.Unknown, "", "--jq: "+err.Error())
	}
	return record, err == nil
}

// extraKey holds the fields of a CSV record beyond those that the job names.
const extraKey = "_extra"

func (rd *reader) csvObject(text []byte) map[string]any {
	fields, _ := rd.judge.Split(text) // cut has seen that it is one record
	object := map[string]any{}
	var extra []any
	for i, field := range fields {
		var value any
		if field != nil {
			value = *field
		}
		if i < len(rd.fields) {
			object[rd.fields[i]] = value
		} else {
			extra = append(extra, value)
		}
	}
	if extra != nil {
		object[extraKey] = extra
	}
	return object
}

// csvRecord writes an object as a record, and makes sure that StarRocks reads the same fields from it.
func (rd *reader) csvRecord(value any) ([]byte, error) {
	object, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("the result is not an object")
	}
	for key := range object {
		if !slices.Contains(rd.fields, key) {
			return nil, fmt.Errorf("the result has the key %q, and the job's fields are %s", key, strings.Join(rd.fields, ", "))
		}
	}
	separator, _ := clauses.Delimiters(rd.job.Settings)
	want, written := make([]*string, len(rd.fields)), make([]string, len(rd.fields))
	for i, name := range rd.fields {
		field, ok := object[name]
		if !ok {
			return nil, fmt.Errorf("the result lacks the field %s: give it a value, or null", name)
		}
		if written[i] = `\N`; field != nil {
			want[i] = new(textOf(field))
			written[i] = rd.quote(*want[i], separator)
		} else if rd.job.Settings.Escape == '\\' {
			written[i] = `\\N`
		}
	}
	record := []byte(strings.Join(written, separator))
	got, _ := rd.judge.Split(record)
	if !slices.EqualFunc(got, want, func(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }) {
		return nil, errors.New("a value holds a separator or other text that the job's CSV settings cannot express")
	}
	return record, nil
}

func (rd *reader) quote(text, separator string) string {
	s := rd.job.Settings
	enclose, escape := string([]byte{s.Enclose}), string([]byte{s.Escape})
	if s.Escape != 0 && s.Escape != s.Enclose {
		text = strings.ReplaceAll(text, escape, escape+escape)
	}
	switch {
	case s.Enclose != 0 && (strings.ContainsAny(text, separator+rd.between+enclose) || strings.Trim(text, " ") != text):
		return enclose + strings.ReplaceAll(text, enclose, enclose+enclose) + enclose
	case s.Enclose == 0 && s.Escape != 0:
		return strings.NewReplacer(separator, escape+separator, rd.between, escape+rd.between).Replace(text)
	}
	return text
}
