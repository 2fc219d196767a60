package judge_test

import (
	"encoding/binary"
	"errors"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

func registryAt(t testing.TB, url string) *judge.Registry {
	client, err := sr.NewClient(sr.URLs(url))
	must(t, err)
	return judge.NewRegistry(client)
}

// avroJob returns a judge whose registry has the schema under the id 1.
func avroJob(t testing.TB, s starrocks.Settings, schema string, columns ...string) (*judge.Judge, *srfake.Registry) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	fake.SeedSchema("rows", 1, 1, sr.Schema{Schema: schema})
	s.Format = "avro"
	j, err := judge.New(judge.Options{Settings: s, Table: tableOf(columns...), Schemas: registryAt(t, fake.URL())})
	must(t, err)
	return j, fake
}

func recordOf(fieldType string) string {
	return `{"type":"record","name":"r","fields":[{"name":"v","type":` + fieldType + `}]}`
}

func framed(id int, body []byte) string {
	return string(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...))
}

func encode(t testing.TB, id int, schema string, record any) string {
	parsed, err := avro.ParseWithCache(schema, "", &avro.SchemaCache{})
	must(t, err)
	body, err := avro.Marshal(parsed, record)
	must(t, err)
	return framed(id, body)
}

func TestAvroValuesAndWhetherTheySurviveAsJSON(t *testing.T) {
	t.Parallel()
	const (
		enum     = `{"type":"enum","name":"e","symbols":["PAID"]}`
		optional = `{"type":"record","name":"o","fields":[{"name":"x","type":["null","int"]}]}`
		fatal    = "fatal "
	)
	for _, c := range []struct {
		schema                string
		value                 any
		column                string
		strict, lenient, json string
		faithful              bool
	}{
		{`"long"`, int64(-5), "int", loads, loads, "-5", true},
		{`"long"`, int64(300), "tinyint", fatal + overflow, nullV, "300", true},
		{`["null","int"]`, nil, "int", nullV, nullV, "null", true},
		{`["null","string"]`, `a"b`, "varchar(3)", loads, loads, `"a\"b"`, true},
		{`"string"`, "abcd", "varchar(3)", fatal + tooLong, nullV, `"abcd"`, true},
		{`"string"`, "2024-02-30", "date", mismatch, nullV, `"2024-02-30"`, true},
		{`"string"`, "true", "boolean", unsure, unsure, `"true"`, false},
		{`"boolean"`, true, "int", loads, loads, "true", false},
		{`"double"`, 2.0, "double", loads, loads, "2.0", true},
		{`"double"`, 1000.5, "decimal(5,2)", overflow, overflow, "1000.5", true},
		{`"double"`, 0.1249999, "decimal(5,2)", loads, loads, "0.1249999", false},
		{`"double"`, 1.5, "varchar(3)", fatal + tooLong, nullV, "1.5", false},
		{`"double"`, math.NaN(), "double", unsure, unsure, "null", false},
		{`"bytes"`, []byte{0xff}, "varchar(3)", loads, loads, "\"\ufffd\"", false},
		{`"bytes"`, []byte("1"), "int", fatal + mismatch, nullV, `"1"`, false},
		{`{"type":"int","logicalType":"date"}`, 19753, "date", unsure, unsure, "19753", true},
		{enum, "PAID", "varchar(4)", loads, loads, `"PAID"`, true},
		{enum, "PAID", "varchar(3)", tooLong, tooLong, `"PAID"`, false},
		{`{"type":"array","items":"int"}`, []int{1, 2}, "array<int>", loads, loads, "[1,2]", true},
		{`{"type":"map","values":"int"}`, map[string]int{"k": 1}, "json", loads, loads, `{"k":1}`, true},
		{optional, map[string]any{"x": 1}, "json", loads, loads, `{"x":1}`, false},
		{optional, map[string]any{"x": 1}, "varchar(9)", unsure, unsure, `{"x":1}`, false},
	} {
		message := encode(t, 1, recordOf(c.schema), map[string]any{"v": c.value})
		for strict, want := range map[bool]string{true: c.strict, false: c.lenient} {
			j, _ := avroJob(t, starrocks.Settings{Strict: strict}, recordOf(c.schema), "v "+c.column+"!")
			result, rows := rowsOf(t, j, message)
			got := fatal + string(result.Code) + " " + result.Column
			if result.Fate == judge.Read && string(rows[0].Text) == message {
				got = outcome(rows[0])
			}
			if got != want {
				t.Errorf("%s %v into %s, strict %v: %s, want %s", c.schema, c.value, c.column, strict, got, want)
			}
			object, faithful, err := j.Transcode(t.Context(), []byte(message))
			if string(object) != `{"v":`+c.json+"}" || faithful != c.faithful || err != nil {
				t.Errorf("%s %v into %s: as JSON %s, faithful %v, error %v", c.schema, c.value, c.column, object, faithful, err)
			}
		}
	}
}

func TestAvroPathsStepThroughUnionsMapsAndArrays(t *testing.T) {
	t.Parallel()
	schema := recordOf(`["null",{"type":"map","values":{"type":"array","items":"string"}}]`)
	j, _ := avroJob(t, starrocks.Settings{JSONPaths: `["$.v.*.k[1]"]`}, schema, "v int!")
	for want, value := range map[string]any{
		loads:              map[string]any{"map": map[string][]string{"k": {"x", "1"}}},
		nullV:              nil,
		"fatal JSON_SHAPE": map[string]any{"map": map[string][]string{"k": {"1"}}},
	} {
		result, rows := rowsOf(t, j, encode(t, 1, schema, map[string]any{"v": value}))
		got := result.Fate.String() + " " + string(result.Code)
		if len(rows) == 1 {
			got = outcome(rows[0])
		}
		if got != want {
			t.Errorf("%v is %s, want %s", value, got, want)
		}
	}
}

func TestAvroThatCannotBeDecoded(t *testing.T) {
	t.Parallel()
	j, fake := avroJob(t, starrocks.Settings{}, recordOf(`["null","string",{"type":"array","items":"null"},"r"]`), "v int")
	fake.SeedSchema("other", 1, 2, sr.Schema{Schema: `syntax = "proto3";`, Type: sr.TypeProtobuf})
	fake.SeedSchema("plain", 1, 3, sr.Schema{Schema: `"string"`})
	for name, c := range map[string]struct {
		message string
		want    judge.Fate
	}{
		"JSON":           {`{"v":1}`, judge.Fatal},
		"no id":          {"\x00\x00", judge.Fatal},
		"unknown id":     {framed(9, []byte{0}), judge.Fatal},
		"not Avro":       {framed(2, []byte{0}), judge.Fatal},
		"no body":        {framed(1, nil), judge.Fatal},
		"short string":   {framed(1, []byte{2, 8, 'a'}), judge.Fatal},
		"no such branch": {framed(1, []byte{8}), judge.Fatal},
		"no record":      {framed(3, []byte{0}), judge.Unclear},
		"endless nulls":  {framed(1, binary.AppendVarint([]byte{4}, 1<<60)), judge.Unclear},
		"endless depth":  {framed(1, []byte(strings.Repeat("\x06", 100000))), judge.Unclear},
	} {
		if result, rows := rowsOf(t, j, c.message); result.Fate != c.want || result.Code != deadletter.AvroDecode || len(rows) > 0 {
			t.Errorf("%s: result is %+v, want %v", name, result, c.want)
		}
		if _, _, err := j.Transcode(t.Context(), []byte(c.message)); !errors.Is(err, judge.ErrUndecodable) {
			t.Errorf("%s: Transcode's error is %v", name, err)
		}
	}
}

func TestARegistryOutageIsAnErrorAndASchemaIsAskedForOnce(t *testing.T) {
	t.Parallel()
	// The default does not suit the union's first type, which registries let pass.
	j, fake := avroJob(t, starrocks.Settings{}, recordOf(`["null","string"],"default":"none"`), "v int!")
	var status, requests atomic.Int32
	fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		requests.Add(1)
		if status.Load() == 0 {
			return false
		}
		w.WriteHeader(int(status.Load()))
		_, _ = w.Write([]byte("{}"))
		return true
	})
	message := framed(1, []byte{2, 2, 'x'})
	for _, s := range []int32{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusNotFound, http.StatusOK} {
		status.Store(s)
		_, err := j.Rows(t.Context(), []byte(message), func(r judge.Row) { t.Errorf("status %d gives the row %+v", s, r) })
		if err == nil || errors.Is(err, judge.ErrUndecodable) || !strings.Contains(err.Error(), "read schema 1") {
			t.Errorf("with status %d the error is %v", s, err)
		}
	}

	status.Store(0)
	requests.Store(0)
	rowOf(t, j, message)
	want := `NULL value in non-nullable column 'v': "x" does not convert to int`
	if row := rowOf(t, j, message); row.Message != want || j.ExplainNull(row, "v") != want || requests.Load() != 1 {
		t.Errorf("after %d requests the message is %s", requests.Load(), row.Message)
	}
}

func TestASchemaThatMovesALoadedFieldIsUnclear(t *testing.T) {
	t.Parallel()
	j, fake := avroJob(t, starrocks.Settings{}, recordOf(`"int"`), "v int")
	fake.SeedSchema("rows", 2, 2, sr.Schema{Schema: recordOf(`"int"},{"name":"added","type":"int"`)})
	fake.SeedSchema("rows", 3, 3, sr.Schema{Schema: `{"type":"record","name":"r","fields":[{"name":"first","type":"int"},{"name":"v","type":"int"}]}`})
	for id, want := range []judge.Fate{judge.Read, judge.Read, judge.Unclear} {
		if result, rows := rowsOf(t, j, framed(id+1, []byte{2, 2})); result.Fate != want || len(rows) != 1 {
			t.Errorf("schema %d gives %+v, want %v and a row", id+1, result, want)
		}
	}
}
