package errorlog_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	dl "github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

const (
	ia      = "Invalid argument: "
	dq      = "Data quality error: "
	context = "\nbe/src/formats/json/nullable_column.cpp:41 add(column, value)\n/build/be/src/exec/json_scanner.cpp:595 build(&row)"

	tapeError = "TAPE_ERROR: The JSON document has an improper structure: missing or superfluous commas, braces, missing keys, etc."
	typeError = "The JSON element does not have the requested type."

	badUTF8     = "Invalid UTF-8 row"
	overflow    = ia + "Value is overflow. column=c, value=300"
	notNull     = "NULL value in non-nullable column 'c'"
	noPartition = "The row is out of partition ranges. Please add a new partition."
	notJSON     = dq + "parse error. illegal json started with [H]"
)

func entry(message, row string) string { return "Error: " + message + ". Row: " + row + "\n" }

type sample struct {
	code            dl.Code
	column, message string
}

func expectOne(t *testing.T, log string, opts errorlog.Options, want errorlog.Entry) {
	t.Helper()
	if diff := cmp.Diff([]errorlog.Entry{want}, parse(t, log, opts)); diff != "" {
		t.Errorf("%q (-want +got):\n%s", log, diff)
	}
}

func TestEveryWordingOfARejectedRow(t *testing.T) {
	t.Parallel()
	for _, group := range []struct {
		row     string
		kind    dl.PayloadKind
		samples []sample
	}{
		{"1,x", dl.PayloadRow, []sample{
			{dl.ColumnCount, "", "Target column count: 3 doesn't match source value column count: 2. Column separator: '0x1', Row delimiter: '0xd\\n'"},
			{dl.ColumnCount, "", "Target column count: 3 doesn't match source value column count: 2.Column delimiter: 44,Row delimiter: 10."},
			{dl.InvalidUTF8, "", badUTF8},
			{dl.OutOfRange, "c", "The field (name = c, pos = 1) is out of range. Type: DECIMAL64(10, 2), Value length: 4, Value: 1e20"},
			{dl.TypeMismatch, "数量", "The field (name = 数量, pos = 1) is out of range. Type: INT, Value length: 0, Value: "},
			{dl.TypeMismatch, "c", "The field (name = c, pos = 1) is out of range. Type: ARRAY<VARCHAR(3)>, Value length: 1, Value: 1"},
			{dl.TooLong, "c", "The field 1 is out of range. Value is 12345.The type of 'c' is CHAR(3)"},
			{dl.Unknown, "", "Words of a later release"},
		}},
		{`{"c":1}`, dl.PayloadRow, []sample{
			{dl.OutOfRange, "c", overflow},
			{dl.TypeMismatch, "c", ia + "Unable to cast string value to BIGINT. value=a, column=b, column=c"},
			{dl.TypeMismatch, "c", ia + "Unsupported value type. Numeric type is required. column=c"},
			{dl.TooLong, "c", ia + "Value length is beyond the capacity. column=c, capacity=4"},
			{dl.TypeMismatch, "c", ia + "Failed to parse value as array, column=c"},
			{dl.OutOfRange, "c", ia + "Fail to convert big integer. column=c, value=1"},
			{dl.TypeMismatch, "c", ia + "Failed to parse string value as boolean. column=c, value=yes"},
			{dl.TypeMismatch, "c", ia + "Unsupported value type to boolean. column=c, type=array"},
			{dl.TypeMismatch, "c", ia + "Unsupported number type. column=c, type=x"},
			{dl.TypeMismatch, "c", dq + "Failed to parse value as array, column=c, error=" + typeError},
			{dl.MalformedJSON, "c", dq + "Failed to parse value as number, column=c, error=NUMBER_ERROR: Problem while parsing a number"},
			{dl.MalformedJSON, "c", dq + "Failed to minify array/object as string. column=c, error=x"},
			{dl.TypeMismatch, "c", dq + "Unsupported value type. Binary type is required. column=c"},
			{dl.TypeMismatch, "", dq + "Expected value type [object], got [string]"},
			{dl.TypeMismatch, "c", dq + "Failed to parse value, field=c.f, error=" + typeError},
			{dl.MalformedJSON, "", dq + "Failed to convert simdjson value, json={ <truncated>, error=" + tapeError},
			{dl.OutOfRange, "c", ia + "Fail to convert big integer to double. field_name=c, value=1"},
			{dl.MalformedJSON, "", dq + "construct row in object order failed, error: " + tapeError},
			{dl.MalformedJSON, "c", dq + "Failed to parse value, column=c, error=" + tapeError},
			{dl.MalformedJSON, "", dq + "err: " + tapeError + ", msg: unable to find key: $.a"},
			{dl.JSONShape, "", dq + "err: " + typeError + ", msg: failed to access field as array, field: a, jsonpath: $.a[0]"},
			{dl.JSONShape, "", ia + "empty json path"},
			{dl.JSONShape, "", ia + "invalid json path: $.."},
			{dl.JSONShape, "", ia + "extracting * from root-object is not supported, the json path: $.*"},
			{dl.TooLong, "c", ia + "Value length 9 exceed the column length c(4)"},
			{dl.TypeMismatch, "", "Not supported: json object could only load into JSON/VARCHAR column"},
			{dl.OutOfRange, "c", "Value is overflow. value: 300, column: c"},
			{dl.TooLong, "c", "Value length is beyond the capacity. column: c, capacity: 5"},
			{dl.Unknown, "", dq + "Words of a later release"},
		}},
		{`{"c":`, dl.PayloadFragment, []sample{
			{dl.MalformedJSON, "", dq + "parse error. Incomplete or malformed json document at the end of the input (5 bytes)"},
			{dl.MalformedJSON, "", dq + "construct row in object order failed, error: " + tapeError},
		}},
		{"[1, 'x']", dl.PayloadRendered, []sample{
			{dl.TypeMismatch, "c", "Value ''20261399'' is out of range. The type of 'c' is DATE"},
			{dl.TypeMismatch, "c", "Value ''1.5'' is out of range. The type of 'c' is LARGEINT"},
			{dl.OutOfRange, "c", "Value ''1e40'' is out of range. The type of 'c' is DECIMAL128(38, 2)"},
			{dl.OutOfRange, "c", "Value '300' is out of range. The type of 'c' is TINYINT'"},
			{dl.NullViolation, "c", notNull},
			{dl.NullViolation, "c", "NULL value in auto increment column 'c'"},
			{dl.TooLong, "c", "String 'abc'(length=3) is too long. The max length of 'c' is 2"},
			{dl.TooLong, "c", "String 'abc' is too long. The type of 'c' is VARCHAR(2)'"},
			{dl.OutOfRange, "c", "Decimal '123.5' is out of range. The type of 'c' is DECIMAL32(3, 1)'"},
			{dl.Unknown, "", "Words of a later release"},
		}},
		{"file = f.parquet, column = c, raw data = abc", dl.PayloadFragment, []sample{
			{dl.NullViolation, "c", "column type is not null but data is null"},
			{dl.TooLong, "c", "string length 3 exceeds max length 2"},
			{dl.TooLong, "c", "type length 3 exceeds max length 2"},
		}},
	} {
		for _, s := range group.samples {
			want := errorlog.Entry{Code: s.code, Column: s.column, Message: s.message, Payload: []byte(group.row), PayloadKind: group.kind}
			expectOne(t, entry(s.message, group.row), errorlog.Options{}, want)
			if strings.HasPrefix(s.message, ia) || strings.HasPrefix(s.message, dq) {
				expectOne(t, entry(s.message+context, group.row), errorlog.Options{}, want)
			}
		}
	}
}

func TestEveryFatalJSONWordingInALogAndAsAnAbortReason(t *testing.T) {
	t.Parallel()
	const hint = ", you can set strip_outer_array=true to parse each element of the array as individual rows"
	for message, code := range map[string]dl.Code{
		"illegal json started with H": dl.MalformedJSON,
		"Failed to iterate document stream as object. error: The input is not valid UTF-8":                                dl.InvalidUTF8,
		"Failed to iterate document stream as object. error: " + tapeError:                                                dl.MalformedJSON,
		"The value is array type in json document stream" + hint:                                                          dl.JSONShape,
		"The value should be object type in json document stream":                                                         dl.JSONShape,
		"the value should be array type with strip_outer_array=true, value: {}":                                           dl.JSONShape,
		"Failed to parse json as array. error: " + tapeError:                                                              dl.MalformedJSON,
		"Failed to iterate json as array. error: " + tapeError:                                                            dl.MalformedJSON,
		"Failed to iterate json array as object. error: " + typeError:                                                     dl.JSONShape,
		"The value is array type in json array with json root" + hint + ", value: []":                                     dl.JSONShape,
		"The value should be object type in json array with json root, value: 1":                                          dl.JSONShape,
		"the value under json root should be array type with strip_outer_array=true in json array, value: 1":              dl.JSONShape,
		"the value should be object type in expanded json array with json root, value: 1":                                 dl.JSONShape,
		"Failed to parse json as expanded json array with json root. error: x":                                            dl.MalformedJSON,
		"Failed to iterate expanded document stream as object with json root. error: " + tapeError:                        dl.MalformedJSON,
		"Failed to iterate document stream sub-array. error: " + typeError:                                                dl.JSONShape,
		"Failed to iterate json array sub-array. error: x":                                                                dl.MalformedJSON,
		"The input payload size is beyond parser limit. Please set strip_outer_array true if you want to load json array": dl.TooLong,
		"Unrecognized json format, error: x":                                                                              dl.MalformedJSON,
		"Not found: unable to find key: $.after":                                                                          dl.JSONShape,
		"Not found: err: The JSON field referenced does not exist in this object., msg: unable to find key: $.a":          dl.JSONShape,
	} {
		prefixes := []string{"", dq, dq + "parse error. "}
		if strings.HasPrefix(message, "Not found") {
			prefixes = prefixes[:1]
		}
		for _, prefix := range prefixes {
			want := errorlog.Entry{Code: code, Message: prefix + message, Payload: []byte(`{"a`), PayloadKind: dl.PayloadFragment, Fatal: true}
			log := entry(prefix+message, `parser current location: {"a`)
			expectOne(t, log, errorlog.Options{}, want)
			want.Fatal = false
			expectOne(t, log, errorlog.Options{Committed: true}, want)
		}
		if got, fatal := errorlog.Reason("previous task aborted because of " + strings.TrimPrefix(message, "Not found: ")); got != code || !fatal {
			t.Errorf("Reason(%q) = %s, %t", message, got, fatal)
		}
	}
}

func TestAvroFaultsAbortTheirTask(t *testing.T) {
	t.Parallel()
	for _, s := range []sample{
		{dl.AvroDecode, "", "serdes deserialize avro failed: Invalid CP1 magic byte 123, expected 0"},
		{dl.OutOfRange, "c", overflow},
		{dl.TypeMismatch, "c", ia + "Unsupported value type. column=c"},
		{dl.AvroDecode, "", ia + "Unsupported avro type"},
		{dl.AvroDecode, "c", ia + "Get int64 value error. column=c"},
		{dl.AvroDecode, "", "Internal error: Get union value error bad branch"},
		{dl.AvroDecode, "c", ia + "Failed to get array size, column=c"},
	} {
		for _, format := range []string{"", "avro"} {
			want := errorlog.Entry{Code: s.code, Column: s.column, Message: s.message, PayloadKind: dl.PayloadNone, Fatal: true}
			expectOne(t, entry(s.message, ""), errorlog.Options{Format: format}, want)
		}
		if code, fatal := errorlog.Reason(s.message + context); code != s.code || !fatal {
			t.Errorf("Reason(%q) = %s, %t", s.message, code, fatal)
		}
	}
	if parse(t, entry(overflow, ""), errorlog.Options{Format: "json"})[0].Fatal {
		t.Error("a JSON row's fault is fatal")
	}
}

func TestOtherAbortReasonsBlameNoMessage(t *testing.T) {
	t.Parallel()
	for _, reason := range []string{
		"", "too many filtered rows", "No partitions have data available for loading", "No rows were imported from upstream",
		"timeout by txn manager", "rpc failed, err: 111, msg: connection refused", "End of file: all data has been read",
	} {
		if code, fatal := errorlog.Reason(reason); code != dl.Unknown || fatal {
			t.Errorf("Reason(%q) = %s, %t", reason, code, fatal)
		}
	}
	if code, fatal := errorlog.Reason("parse error. Words of a later release"); code != dl.Unknown || !fatal {
		t.Errorf("a new parse error gives %s, %t", code, fatal)
	}
}

func TestPositionsAreReadOnlyWhereStarRocksWritesThem(t *testing.T) {
	t.Parallel()
	for suffix, want := range map[string]errorlog.Entry{
		" [meta: kafka partition: 0, offset: 0]":                                 {Partition: new(int32(0)), Offset: new(int64(0))},
		" [meta: kafka topic: a.b, partition: 2, offset: 9]":                     {Topic: "a.b", Partition: new(int32(2)), Offset: new(int64(9))},
		" [meta: pulsar topic: persistent://a/b, partition: 2, message_id: 1:2]": {Topic: "persistent://a/b", Partition: new(int32(2))},
		" [meta: kafka partition: -1, offset: -1]":                               {},
	} {
		want.Code, want.Column, want.Message = dl.OutOfRange, "c", overflow
		want.Payload, want.PayloadKind = []byte("{}"), dl.PayloadRow
		expectOne(t, entry(overflow, "{}\n"+suffix), errorlog.Options{}, want)
		expectOne(t, entry(badUTF8, "1"+suffix), errorlog.Options{},
			errorlog.Entry{Code: dl.InvalidUTF8, Message: badUTF8, Payload: []byte("1" + suffix), PayloadKind: dl.PayloadRow})
	}
}

func TestEntriesWrittenOncePerChunkAreSampled(t *testing.T) {
	t.Parallel()
	const autoIncrement = "NULL value in auto increment column 'c'"
	var got []bool
	for _, e := range parse(t, entry(noPartition, "[1]")+entry(autoIncrement, "")+entry(autoIncrement, "[NULL]")+entry(notNull, "[NULL]"), errorlog.Options{}) {
		got = append(got, e.Sampled)
	}
	got = append(got, errorlog.Record(noPartition, []byte("1")).Sampled)
	if want := []bool{true, true, false, false, false}; !cmp.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEndOfInputIsNoRejection(t *testing.T) {
	t.Parallel()
	eof := entry("End of file: all data has been read"+context, "")
	if got := parse(t, eof, errorlog.Options{}); len(got) != 0 {
		t.Errorf("got %v", got)
	}
	if got := payloads(parse(t, entry(overflow, "{}")+eof, errorlog.Options{MaxEntries: 1})); !cmp.Equal(got, []string{"{}"}) {
		t.Errorf("got %q", got)
	}
}
