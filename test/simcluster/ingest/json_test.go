package ingest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func meta(version schema.Version, offset int) string {
	return since(schema.V35, version, fmt.Sprintf(" [meta: kafka partition: 2, offset: %d]", offset), "")
}

func TestJSONRowErrorCarriesContextLinesAndOffset(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		lines := map[schema.Version][3]string{
			schema.V31: {"38", "exec/json_scanner.cpp:597", "column.get()"},
			schema.V33: {"41", "exec/json_scanner.cpp:574", "column.get()"},
			schema.V35: {"41", "exec/json_scanner.cpp:595", "column.get()"},
			schema.V42: {"41", "connector/file/scanner/json_scanner.cpp:551", "column"},
		}[version]
		result := consume(job(version, JSON, of(schema.TinyInt)), "", `{"id":1} {"id":2,`+"\n"+`"v":300} {"id":3}`)
		equal(t, "log", string(result.ErrorLog), "Error: Invalid argument: Value is overflow. column=v, value=300\n"+
			"be/src/formats/json/nullable_column.cpp:"+lines[0]+" add_numeric_column<T>(data_column.get(), type_desc, name, value)\n"+
			"be/src/"+lines[1]+" _construct_column(val, "+lines[2]+", _prev_parsed_position[key_index].type, _prev_parsed_position[key_index].key)"+
			". Row: {\"id\":2,\n\"v\":300} "+meta(version, 11)+"\n")
		equal(t, "loaded", loaded(result), []string{"1|NULL", "3|NULL"})
		equal(t, "origin", result.Truth.Rejected[0].Origin, Origin{Topic: "orders", Partition: 2, Offset: 11, Index: 1, Source: "{\"id\":2,\n\"v\":300}"})
	})
}

func TestJSONValuesConvertByRelease(t *testing.T) {
	const (
		mismatch = "type mismatch: Invalid argument: "
		overflow = "out of range: Invalid argument: Value is overflow. column=v, value="
		broken   = "malformed JSON: Data quality error: "
		wrong    = "The JSON element does not have the requested type."
	)
	huge := strings.Repeat("9", 40)
	eachVersion(t, func(t *testing.T, version schema.Version) {
		newer := func(newer, older string) string { return since(schema.V33, version, newer, older) }
		bigIn31 := "out of range: Data quality error: Failed to parse value as number, column=v, error=" + wrong
		for _, tc := range []struct {
			to          schema.Type
			value, want string
		}{
			{of(schema.TinyInt), `-1.9`, "-1"},
			{of(schema.TinyInt), `" 1e2"`, "100"},
			{of(schema.TinyInt), `127.5`, overflow + "127.5"},
			{of(schema.TinyInt), `"300"`, overflow + "300"},
			{of(schema.TinyInt), `""`, mismatch + "Unable to cast string value to BIGINT. value=, column=v"},
			{of(schema.TinyInt), `true`, mismatch + "Unsupported value type. Numeric type is required. column=v"},
			{of(schema.TinyInt), `01`, broken + "Failed to parse value as number, column=v, error=" + newer("NUMBER_ERROR: ", "") + "Problem while parsing a number"},
			{of(schema.BigInt), `9223372036854775807`, "9223372036854775807"},
			{of(schema.BigInt), `9223372036854775808`, overflow + "9223372036854775808"},
			{of(schema.BigInt), `18446744073709551616`, newer(overflow+"18446744073709551616", bigIn31)},
			{of(schema.BigInt), huge, newer("out of range: Invalid argument: Fail to convert big integer. column=v, value="+huge, bigIn31)},
			{of(schema.LargeInt), `18446744073709551617`, "18446744073709551617"},
			{of(schema.LargeInt), `1e3`, "type mismatch: Value ''1e3'' is out of range. The type of 'v' is LARGEINT"},
			{of(schema.Float), `1e39`, overflow + "1e+39"},
			{of(schema.Boolean), `1.5`, newer("1", "type mismatch: Value ''1.5'' is out of range. The type of 'v' is BOOLEAN")},
			{of(schema.Boolean), `"yes"`, newer(mismatch+"Failed to parse string value as boolean. column=v, value=yes",
				"type mismatch: Value ''yes'' is out of range. The type of 'v' is BOOLEAN")},
			{of(schema.Boolean), `[]`, newer(mismatch+"Unsupported value type to boolean. column=v, type=array",
				"type mismatch: Value ''[]'' is out of range. The type of 'v' is BOOLEAN")},
			{decimal(4, 2), `123.4`, "out of range: Decimal '123.40' is out of range. The type of 'v' is DECIMAL64(4, 2)'"},
			{decimal(4, 2), `1e20`, "out of range: Value ''1e20'' is out of range. The type of 'v' is DECIMAL64(4, 2)"},
			{of(schema.Date), `20240131`, "2024-01-31"},
			{varchar(9), `"\u0000\ud83d\ude00\/\n"`, "\x00😀/\n"},
			{varchar(9), `{ "a" : " " }`, `{"a":" "}`},
			{varchar(9), `false`, "0"},
			{varchar(9), `1.50`, "1.50"},
			{varchar(2), `"\u4e2d"`, "too long: Invalid argument: Value length is beyond the capacity. column=v, capacity=2"},
			{varchar(9), `"\ud83d"`, broken + "Failed to parse value as string, column=v, error=" + newer("STRING_ERROR: ", "") + "Problem while parsing a string"},
			{of(schema.JSON), `"{}"`, `"{}"`},
			{arrayOf(of(schema.Int)), `"[1]"`, mismatch + "Failed to parse value as array, column=v"},
			{arrayOf(of(schema.Int)), `[1,"x"]`, newer("[1,null]", mismatch+"Unable to cast string value to BIGINT. value=x, column=v")},
			{arrayOf(of(schema.Date)), `["2024-1-2",null]`, `["2024-01-02",null]`},
		} {
			plan, message := job(version, JSON, tc.to), `{"id":1,"v":`+tc.value+`}`
			result := consume(plan, message)
			equal(t, message, verdict(result), tc.want)
			if plan.Strict = false; len(result.Rows) == 0 && !strings.Contains(tc.want, "Decimal '") {
				equal(t, message+" when not strict", verdict(consume(plan, message)), "NULL")
			}
		}
	})
}

func TestJSONIsParsedLazily(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, JSON, of(schema.Int))
	plan.Strict = false
	result := consume(plan, `{"id":1,"other":{oops},"V":5}`, `{"id":2,"v":3,"v":4}`, `{"id":3 "v":4,"w":5}`)
	equal(t, "loaded", loaded(result), []string{"1|NULL", "2|3"})
	equal(t, "log", string(result.ErrorLog), "Error: Data quality error: construct row in object order failed, error: "+
		string(errStructure)+`. Row: {"id":3 "v"`+meta(schema.V35, 12)+"\n")
}

func TestJSONPathsBindByPosition(t *testing.T) {
	t.Parallel()
	const shape = "JSON shape: "
	for _, tc := range []struct{ path, want string }{
		{`$.a.list[1]`, "y"},
		{`$.\"b.c\"`, "z"},
		{`$.a.list[2]`, "NULL"},
		{`$.n.x`, "NULL"},
		{`$.n[0]`, shape + "Data quality error: err: " + string(errType) + ", msg: failed to access field as array, field: n, jsonpath: $.n[0]"},
		{`n`, shape + "Invalid argument: empty json path"},
		{`$.*`, shape + "Invalid argument: extracting * from root-object is not supported, the json path: $.*"},
		{`$`, "too long: Invalid argument: Value length 40 exceed the column length v(9)"},
		{`$.a[x]`, "abort: Invalid json path: a[x]"},
	} {
		plan := job(schema.V35, JSON, varchar(9))
		plan.Strict, plan.JSON.Paths = false, `["$.n", "`+tc.path+`"]`
		equal(t, tc.path, verdict(consume(plan, `{"a":{"list":["x","y"]},"b.c":"z","n":1}`)), tc.want)
	}
}

func TestRowsAreFoundUnderArraysAndRoots(t *testing.T) {
	t.Parallel()
	for message, options := range map[string]JSONOptions{
		`[{"id":1}, {"id":2}]`:                     {StripOuterArray: true},
		`{"d":{"id":1}}{"d":{"id":2}}`:             {Root: "$.d"},
		`[{"d":{"id":1}},{"d":{"id":2}}]`:          {Root: "$.d"},
		`{"d":[{"id":1},{"id":2}]}`:                {Root: "$.d", StripOuterArray: true},
		`[{"d":[{"id":1}]},{"d":[ {"id":2} ]}]`:    {Root: "$.d", StripOuterArray: true},
		`{"d":[{"id":1}]}{"d":[]}{"d":[{"id":2}]}`: {Root: "$.d", StripOuterArray: true},
	} {
		plan := job(schema.V33, JSON, of(schema.Int))
		plan.JSON = options
		result := consume(plan, message)
		equal(t, message, loaded(result), []string{"1|NULL", "2|NULL"})
		equal(t, message, result.Rows[1].Origin, Origin{Topic: "orders", Partition: 2, Offset: 10, Index: 1, Source: `{"id":2}`})
	}
}

func TestMalformedMessagesAbortTheTask(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		long := `[{"id":1,"v":"` + strings.Repeat("x", 80) + `"}]`
		strip, root, both := JSONOptions{StripOuterArray: true}, JSONOptions{Root: "$.d"}, JSONOptions{Root: "$.d", StripOuterArray: true}
		for _, tc := range []struct {
			options              JSONOptions
			message, reason, row string
		}{
			{JSONOptions{}, "Hello", "illegal json started with " + since(schema.V35, version, "[H]", "H"), ""},
			{JSONOptions{}, "{\"v\":\"\xff\"}", "Failed to iterate document stream as object. error: " + errUTF8.in(version), "{\"v\":\"\xff\"}"},
			{JSONOptions{}, "{\"v\":\"\t\"}", "Failed to iterate document stream as object. error: " + errUnescaped.in(version), "{\"v\":\"\t\"}"},
			{JSONOptions{}, long, "The value is array type in json document stream, " + stripHint, since(schema.V33, version, long[:64], long)},
			{JSONOptions{}, `{"id":1} 7`, "The value should be object type in json document stream", "7"},
			{strip, `{"id":1}`, `the value should be array type with strip_outer_array=true, value: {"id":1}`, ""},
			{strip, `[{"id":1}`, "Failed to parse json as array. error: " + errEndedTooSoon.in(version), ""},
			{strip, `[{"id":1},7]`, "Failed to iterate json array as object. error: " + errType.in(version), "7]"},
			{root, `{"d":7}`, "The value should be object type in json document stream with json root, value: 7", `{"d":7}`},
			{root, `{"d":[]}`, "The value is array type in json document stream with json root, " + stripHint + ", value: []", `{"d":[]}`},
			{both, `{"d":{}}`, "the value should be array type with strip_outer_array=true in json document stream with root, value: {}", ""},
			{both, `{"d":[7]}`, "the value should be object type in expanded json document stream with json root, value: 7", `{"d":[7]}`},
		} {
			plan := job(version, JSON, varchar(99))
			plan.JSON = tc.options
			result := consume(plan, tc.message)
			reason := since(schema.V33, version, "parse error. ", "") + tc.reason
			equal(t, tc.message, verdict(result), "abort: "+reason)
			equal(t, tc.message, result.Counts, Counts{ReceivedBytes: int64(len(tc.message))})
			equal(t, tc.message, loaded(result), nil)

			var entry string
			if cause := result.Abort.Cause; tc.row != "" || version >= schema.V35 {
				entry = "Error: Data quality error: " + reason + contextLines.FindString(cause.Message) +
					". Row: " + since(schema.V35, version, "", "parser current location: ") + tc.row + meta(version, 10) + "\n"
			}
			equal(t, tc.message, string(result.ErrorLog), entry)
		}
	})
}

func TestTheParsersErrorsHaveACodeFrom33(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		abort := consume(job(version, JSON, varchar(9)), "{\"v\":\"\xff\"}").Abort
		_, got, _ := strings.Cut(abort.Reason, "error: ")
		equal(t, "error", got, since(schema.V33, version, "UTF8_ERROR: ", "")+"The input is not valid UTF-8")
		equal(t, "kind", abort.Cause.Kind, InvalidUTF8)
	})
}

func TestAnAbortKeepsEarlierRowErrorsButNotTheSinks(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		result := consume(job(version, JSON, of(schema.Int)), `{"id":"x"}`, `{"v":1}`, "oops", `{"id":"y"}`)
		cause := result.Abort.Cause
		equal(t, "entries", []int{len(result.Truth.Rejected), result.Truth.Rejected[0].Entry, cause.Entry}, []int{1, 1, 2})
		equal(t, "cause", cause.Origin, Origin{Topic: "orders", Partition: 2, Offset: 12, Source: "oops"})
		if end := ". Row: " + meta(version, 12) + "\n"; !strings.HasSuffix(string(result.ErrorLog), end) {
			t.Errorf("the log is %q, want it to end in %q", result.ErrorLog, end)
		}
	})
}

func TestANullRootIsNoParseError(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, JSON, of(schema.Int))
	plan.JSON.Root = "$.after"
	equal(t, "log", string(consume(plan, `{"after":null}`).ErrorLog), "Error: Not found: unable to find key: $.after\n"+
		`be/src/exec/json_parser.cpp:272 JsonFunctions::extract_from_object(*row, _root_paths, &val). Row: {"after":null}`+meta(schema.V35, 10)+"\n")
	equal(t, "missing", verdict(consume(plan, `{"a":1}`)), "abort: err: "+string(errNoSuchField)+", msg: unable to find key: $.after")
}

func TestTruncatedJSONVanishesBefore42(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		for _, tail := range []string{`{"id":2`, `{"id":2}}`, `{"id":"2`} {
			result := consume(job(version, JSON, of(schema.Int)), `{"id":1}`+tail, `{"id":3}`)
			equal(t, tail, loaded(result), []string{"1|NULL", "3|NULL"})
			equal(t, tail, result.Counts.Filtered, since[int64](schema.V42, version, 1, 0))
			equal(t, tail, result.Truth.Dropped, since(schema.V42, version, nil, []Origin{{Topic: "orders", Partition: 2, Offset: 10, Index: 1, Source: tail}}))
			equal(t, tail, string(result.ErrorLog), since(schema.V42, version, fmt.Sprintf("Error: Data quality error: parse error. "+
				"Incomplete or malformed json document at the end of the input (%d bytes). Row: %s%s\n", len(tail), tail, meta(version, 10)), ""))
		}
	})
}

func TestATaskWithoutMessagesLogsEndOfFileFrom35(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		result := consume(job(version, JSON, of(schema.Int)), "")
		firstLine, _, _ := strings.Cut(string(result.ErrorLog), "\n")
		equal(t, "log", firstLine, since(schema.V35, version, "Error: End of file: all data has been read", ""))
		equal(t, "counts", result.Counts, Counts{})
		equal(t, "abort", result.Abort, nil)
	})
}

func TestDebeziumEventsBecomeUpsertsAndDeletes(t *testing.T) {
	t.Parallel()
	plan := job(schema.V42, JSON, of(schema.Int))
	plan.PrimaryKey, plan.JSON.Debezium = true, true
	result := consume(plan, `{"payload":{"before":null,"after":{"id":1,"v":2},"op":"c"}}`, `{"payload":null}`,
		`{"before":{"id":1,"v":2},"after":null,"op":"d"}`, `{"after":{"id":"x"},"op":"u"}`)
	equal(t, "loaded", loaded(result), []string{"1|2", "1|2|deleted"})
	equal(t, "row", result.Truth.Rejected[0].RowText, `{"id":"x"}`)
}

func TestMetadataReachesExpressionsAndTheSuffix(t *testing.T) {
	t.Parallel()
	plan := job(schema.V42, JSON, of(schema.BigInt))
	plan.Metadata, plan.Columns = []Metadata{{Key: "OFFSET", Alias: "o"}}, []Mapping{{Name: "id"}, {Name: "v", Expr: first("o")}}
	result := consume(plan, `{"id":1,"o":5}`, `{"id":"x"}`)
	equal(t, "loaded", loaded(result), []string{"1|10"})
	equal(t, "suffix", result.Truth.Rejected[0].Meta, " [meta: kafka topic: orders, partition: 2, offset: 11]")
}

func TestStreamLoadKeepsEveryStringByteForByte(t *testing.T) {
	t.Parallel()
	plan := job(schema.V31, JSON, varchar(maxVarchar))
	plan.Routine = false
	check := func(text string) {
		quoted, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := verdict(consume(plan, `{"id":1,"v":`+string(quoted)+"}\n")); got != text {
			t.Fatalf("loaded %.80q, want %.80q", got, text)
		}
	}
	check(strings.Repeat("\x00\"\\中<\n", maxVarchar/8))
	for seed := range 200 {
		check(rapid.String().Example(seed))
	}
}

func BenchmarkStreamLoadOfJSONLines(b *testing.B) {
	const rows = 10000
	plan := Plan{Version: schema.V35, Format: JSON, Strict: true, PrimaryKey: true}
	var members []string
	for i := range 25 {
		t := []schema.Type{of(schema.BigInt), of(schema.DateTime), varchar(64), varchar(64), varchar(maxVarchar)}[i%5]
		value := []string{"1234567890123", `"2024-01-31 10:00:00"`, `"orders"`, "null", `"{\"id\":1,\"name\":\"some text\"}"`}[i%5]
		plan.Table = append(plan.Table, schema.Column{Name: fmt.Sprint("c", i), Type: t, Nullable: true})
		members = append(members, fmt.Sprintf(`"c%d":%s`, i, value))
	}
	body := []Message{{Value: []byte(strings.Repeat("{"+strings.Join(members, ",")+"}\n", rows))}}
	for b.Loop() {
		if got := Run(plan, body).Counts.Loaded; got != rows {
			b.Fatalf("loaded %d rows of %d", got, rows)
		}
	}
	b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
}
