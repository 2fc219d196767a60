package judge_test

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

const fuzzSchema = `{"type":"record","name":"r","fields":[{"name":"a","type":["null","long","string"]},{"name":"b","type":["bytes","double"]},
	{"name":"c","type":["null","float","string"]},{"name":"d","type":["null","boolean","string",{"type":"enum","name":"e","symbols":["X"]}]},
	{"name":"e","type":["null",{"type":"array","items":"int"},{"type":"map","values":"r"}]}]}`

var fuzzColumns = []string{"a int!", "b varchar(3)", "c decimal(5,2)", "d datetime", "e array<int>"}

// FuzzRows gives any bytes to jobs of every kind, as a message and as a logged tuple.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{
		"1,abc,1.5,2024-01-31 10:15:00.5,[1]\n\"2\",\"a\"\"\",\\N,x\\,,[]\r\n",
		`{"a":1,"b":"\ud83d\ude00","c":1e2,"d":"2024-01-31","e":[1,null]} {"a":{"b":[true]}}`,
		`[{"r":[{"a":"1"}]}]`, `{"payload":{"op":"d","before":{"a":1}}}`, `[NULL, 'a', 1.50, NULL, [1,2]]`,
		framed(1, []byte{2, 2, 0, 2, 'x', 4, 2, '1', 6, 0, 2, 2, 2, 0}),
	} {
		f.Add([]byte(seed))
	}
	type job struct {
		*judge.Judge
		settings starrocks.Settings
	}
	var jobs []job
	for _, s := range []starrocks.Settings{
		{Format: "csv", ColumnSeparator: ",", TrimSpace: true},
		{Format: "csv", ColumnSeparator: ",", Enclose: '"', Escape: '\\', Strict: true},
		{Format: "csv", ColumnSeparator: ",,", RowDelimiter: `\x0d0a`, Enclose: '"', Escape: '"', TrimSpace: true},
		{Format: "json"},
		{Format: "json", Strict: true, JSONPaths: `["$.a.*","$","$.a.b[0]","$.d","$.e"]`},
		{Format: "json", Strict: true, StripOuterArray: true, Columns: "a,b,c,d=concat(a, b, c)"},
		{Format: "json", StripOuterArray: true, JSONRoot: "$.r"},
		{Format: "json", Envelope: "debezium"},
	} {
		jobs = append(jobs, job{newJudge(f, s, fuzzColumns...), s})
	}
	fromAvro, _ := avroJob(f, starrocks.Settings{}, fuzzSchema, fuzzColumns...)
	jobs = append(jobs, job{fromAvro, starrocks.Settings{Format: "avro"}})

	f.Fuzz(func(t *testing.T, message []byte) {
		for _, j := range jobs {
			if j.Judge == fromAvro && !bytes.HasPrefix(message, []byte(framed(1, nil))) {
				continue // any other id would cost a request
			}
			result, rows := rowsOf(t, j.Judge, string(message))
			if result.Fate == judge.Fatal && len(rows) > 0 || !utf8.ValidString(result.Message) {
				t.Errorf("%+v: result is %+v", j.settings, result)
			}
			for _, row := range rows {
				checkRow(t, j.Judge, j.settings, message, row)
			}
			j.LetterKeys(deadletter.Letter{PayloadKind: deadletter.PayloadRendered, Payload: message, Message: string(message)})
		}
	})
}

func checkRow(t *testing.T, j *judge.Judge, s starrocks.Settings, message []byte, row judge.Row) {
	if !bytes.Contains(message, row.Text) || row.Verdict == judge.Rejected && (row.Code == "" || row.Message == "") || !utf8.ValidString(row.Message) {
		t.Errorf("%+v: row is %+v", s, row)
	}
	logged := j.LetterKeys(deadletter.Letter{PayloadKind: deadletter.PayloadRow, Payload: row.Text})
	if !slices.Contains(j.RowKeys(row, 0, 0), logged[0]) {
		t.Errorf("%+v: %q does not match its own text", s, row.Text)
	}
	j.ExplainNull(row, "c")

	valid := func(b []byte) bool { return jsontext.Value(b).IsValid(jsontext.AllowDuplicateNames(true)) }
	switch {
	case s.Format == "avro":
		if object, _, err := j.Transcode(t.Context(), message); err != nil || !valid(object) {
			t.Errorf("as JSON it is %q, error %v", object, err)
		}
	case s.Format == "json":
		if row.Malformed == valid(row.Text) && len(row.Text) < 1000 { // a longer one may be too deep
			t.Errorf("%+v: Malformed is %v for %q", s, row.Malformed, row.Text)
		}
	case s.RowDelimiter == "":
		if alone := rowOf(t, j, string(row.Text)); alone.Verdict != row.Verdict || alone.Message != row.Message {
			t.Errorf("%+v: alone the row is %+v, in its message %+v", s, alone, row)
		}
	}
}
