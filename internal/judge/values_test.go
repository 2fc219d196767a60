package judge_test

import (
	"strings"
	"testing"

	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

const (
	loads    = "loads"
	unsure   = "unsure"
	mismatch = "TYPE_MISMATCH v"
	overflow = "OUT_OF_RANGE v"
	tooLong  = "TOO_LONG v"
	nullV    = "NULL_VIOLATION v"
)

type conversion struct {
	typ, want string
	values    []string
}

func each(values ...string) []string { return values }

var csvConversions = []conversion{
	{"tinyint", loads, each("0", "-128", "127", "+5", " 12 ", "12\r", "000000127", "1.9", "1e2")},
	{"tinyint", overflow, each("128", "-129", "300.5", "1e3")},
	{"int", mismatch, each("", " ", "true", "0x1", "12abc", "1,5", "-", "null")},
	{"int", unsure, each("2147483647.5", "nan", "300e-2")},
	{"bigint", loads, each("9223372036854775807", "-9223372036854775808")},
	{"bigint", overflow, each("9223372036854775808", "-9223372036854775809")},
	{"bigint", mismatch, each("abc", "")},
	{"bigint", unsure, each("1.5", ".")},
	{"largeint", loads, each("-170141183460469231731687303715884105728")},
	{"largeint", overflow, each("170141183460469231731687303715884105728")},
	{"boolean", loads, each("true", "FALSE", "0", "-2", "1.5")},
	{"boolean", mismatch, each("yes", "t", "", "falſe")},
	{"float", loads, each("1.5", ".5", "-1e10", "inf", "NaN", "infinite")},
	{"float", unsure, each("1e39")},
	{"double", mismatch, each("", "1.2.3", "n/a", "1e")},
	{"decimal(5,2)", loads, each("999.99", "-0999", "12.345", " 1.5 ", "1e-5", "998.999")},
	{"decimal(5,2)", overflow, each("1000", "-12345678901234567890")},
	{"decimal(5,2)", mismatch, each("", "1,5", "NaN")},
	{"decimal(5,2)", unsure, each("999.995", "1e3")},
	{"date", loads, each("2024-02-29", "2024/01/31", "2024-01-31 10:15:00", "2024-01-31\r")},
	{"date", mismatch, each("", "yesterday", "2023-02-29", "2100-02-29", "2024-13-01", "0000-00-00")},
	{"date", unsure, each("20240131", "24-1-31", "31.01.2024", "2024-01-31 24:00:00")},
	{"datetime", loads, each("2024-01-31", "2024-01-31T10:15:00Z", "2024-01-31 10:15:00.123456789+08:00")},
	{"datetime", mismatch, each("2024-01-31 24:00:00", "2024-04-31 10:15:00")},
	{"datetime", unsure, each("1706696100")},
	{"varchar(3)", loads, each("", "abc", "€")},
	{"char(3)", tooLong, each("abcd", "éé", "abc\r")},
	{"json", loads, each(`{"a": [1]}`)},
	{"json", unsure, each(`{"a"`)},
	{"array<int>", loads, each("[]", "[1,2]")},
	{"array<int>", mismatch, each("1", "")},
	{"array<int>", unsure, each("[1,x]")},
	{"map<int,int>", unsure, each("{1:2}")},
}

var jsonConversions = []conversion{
	{"tinyint", loads, each("-128", "1.9", `"12"`, `" 1e2"`, `"\u0031"`)},
	{"tinyint", overflow, each("128", `"300"`, "1e3")},
	{"int", mismatch, each(`""`, `"abc"`, "true", "[1]", "{}")},
	{"bigint", overflow, each("9223372036854775808")},
	{"bigint", unsure, each("-9223372036854775808")},
	{"largeint", loads, each("170141183460469231731687303715884105727", "true")},
	{"largeint", mismatch, each("1.5", "1e3")},
	{"boolean", loads, each("true", "7", `"False"`, `"1"`)},
	{"boolean", mismatch, each(`"yes"`, "[]")},
	{"boolean", unsure, each("1.5")},
	{"float", overflow, each("1e40")},
	{"double", loads, each("1e300", `"1.5"`)},
	{"double", mismatch, each("false")},
	{"decimal(5,2)", mismatch, each(`"abc"`, "{}")},
	{"decimal(5,2)", overflow, each(strings.Repeat("9", 40))},
	{"date", mismatch, each(`"2024-02-30"`, `""`)},
	{"datetime", unsure, each("1706696100")},
	{"varchar(3)", loads, each(`"\u20ac"`, `"\n\t\""`, "123", "false", "[ 1 ]")},
	{"varchar(3)", tooLong, each(`"abcd"`, `"\ud83d\ude00"`, "1.50", "[1,2]")},
	{"varchar(3)", unsure, each("123 ")},
	{"json", loads, each(`"text"`, `{"a":[1,null]}`)},
	{"array<int>", loads, each("[1, null]")},
	{"array<int>", mismatch, each(`"[1]"`)},
	{"array<int>", unsure, each(`["x"]`)},
}

func TestAValueThatFailsRejectsItsRowInStrictModeAndOtherwiseBecomesNull(t *testing.T) {
	t.Parallel()
	for format, conversions := range map[string][]conversion{"csv": csvConversions, "json": jsonConversions} {
		for _, c := range conversions {
			strict := newJudge(t, starrocks.Settings{Format: format, Strict: true}, "id int", "v "+c.typ)
			required := newJudge(t, starrocks.Settings{Format: format}, "id int", "v "+c.typ+"!")
			optional := newJudge(t, starrocks.Settings{Format: format}, "id int", "v "+c.typ)
			asNull := nullV
			if c.want == loads || c.want == unsure {
				asNull = c.want
			}
			for _, v := range c.values {
				message := map[string]string{"csv": "1\t" + v, "json": `{"v":` + v + "}"}[format]
				got := [3]string{outcome(rowOf(t, strict, message)), outcome(rowOf(t, required, message)), outcome(rowOf(t, optional, message))}
				if want := [3]string{c.want, asNull, loads}; got != want {
					t.Errorf("%s %q into %s: strict, NOT NULL and nullable are %q, want %q", format, v, c.typ, got, want)
				}
			}
		}
	}
}

func TestTheOrderOfJudgementIsScannerWhereSink(t *testing.T) {
	t.Parallel()
	type s = starrocks.Settings
	for _, c := range []struct {
		name          string
		settings      s
		message, want string
	}{
		{"a missing key is NULL", s{}, `{"ID":1}`, "NULL_VIOLATION id"},
		{"NULL passes strict mode", s{Strict: true}, `{"id":1,"n":null}`, loads},
		{"the first of two keys wins", s{Strict: true}, `{"id":1,"id":"x"}`, loads},
		{"a key is unescaped", s{}, `{"\u0069d":1}`, loads},
		{"the scanner goes by the object", s{Strict: true}, `{"n":"x","id":"y"}`, "TYPE_MISMATCH n"},
		{"or by the paths", s{Strict: true, JSONPaths: `["$.id","$.day","$.n"]`}, `{"n":"x","id":"y"}`, "TYPE_MISMATCH id"},
		{"the cast comes after the scanner", s{Strict: true}, `{"day":"x","n":"x"}`, "TYPE_MISMATCH n"},
		{"and before the sink", s{Strict: true}, `{"day":"x"}`, "TYPE_MISMATCH day"},
		{"a sure fault outweighs a doubt", s{Strict: true}, `{"day":"20240131"}`, "NULL_VIOLATION id"},
		{"the sink checks a decimal in either mode", s{}, `{"id":1,"price":1000}`, "OUT_OF_RANGE price"},
		{"unless it may be beyond its storage", s{}, `{"id":1,"price":123456789012}`, unsure},
		{"WHERE comes after the scanner", s{Strict: true, Where: "n > 0"}, `{"id":"x"}`, "TYPE_MISMATCH id"},
		{"and before the sink", s{Where: "n > 0"}, `{"id":"x"}`, unsure},
		{"a computed column is not judged", s{Columns: "n,id=n + 1"}, `{}`, loads},
		{"nor a field that nothing uses", s{Strict: true, Columns: "id,other"}, `{"id":1,"n":"x","other":[]}`, loads},
		{"COLUMNS spells the keys", s{Columns: "ID"}, `{"id":1}`, "NULL_VIOLATION id"},
		{"CSV that an expression reads escapes strict mode", s{Format: "csv", Strict: true, Columns: "id,n,price=n + 1"}, "1\tx", loads},
		{"but JSON does not", s{Strict: true, Columns: "id,n,price=n + 1"}, `{"id":1,"n":"x"}`, "TYPE_MISMATCH n"},
		{"the count comes before UTF-8", s{Format: "csv", Columns: "id,n"}, "\xff", "COLUMN_COUNT"},
		{"and UTF-8 before the values", s{Format: "csv", Strict: true, Columns: "id,other"}, "x\t\xff", "INVALID_UTF8"},
		{"an operation is 0 or 1", s{Format: "csv", Columns: "id,__op"}, "1\t1", loads},
		{"or in doubt", s{Format: "csv", Columns: "id,__op"}, "1\tdelete", unsure},
		{"a path that leads nowhere is NULL", s{JSONPaths: `["$.a.b"]`}, `{"a":1}`, "NULL_VIOLATION id"},
		{"as is an index beyond its array", s{JSONPaths: `["$.id","$.a[2]"]`}, `{"id":1,"a":[]}`, loads},
		{"an index into no array is an error", s{JSONPaths: `["$.id","$.a[0]"]`}, `{"id":1,"a":"x"}`, "JSON_SHAPE day"},
		{"a path may quote a dot", s{JSONPaths: `["$.\"a.b\"[1].c"]`}, `{"a.b":[0,{"c":1}]}`, loads},
		{"and take any member", s{Strict: true, JSONPaths: `["$.a.*"]`}, `{"a":{"string":"x"}}`, "TYPE_MISMATCH id"},
		{"under paths a repeated key is in doubt", s{JSONPaths: `["$.a.b"]`}, `{"a":{"b":1},"a":{}}`, unsure},
		{"as is a path that StarRocks reads oddly", s{JSONPaths: `["id"]`}, `{"id":1}`, unsure},
		{"the whole row is no number", s{Strict: true, JSONPaths: `["$"]`}, `{"id":1}`, "TYPE_MISMATCH id"},
	} {
		if c.settings.Format == "" {
			c.settings.Format = "json"
		}
		j := newJudge(t, c.settings, "id int!", "day date", "n int", "price decimal(5, 2)")
		if got := outcome(rowOf(t, j, c.message)); got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.name, c.message, got, c.want)
		}
	}
}

func TestMessagesNameTheValue(t *testing.T) {
	t.Parallel()
	columns := []string{"n tinyint!", "s varchar(3)!"}
	lenient := newJudge(t, starrocks.Settings{Format: "json"}, columns...)
	strict := newJudge(t, starrocks.Settings{Format: "csv", Strict: true}, columns...)
	const null = "NULL value in non-nullable column "
	for _, c := range []struct {
		judge         *judge.Judge
		message, want string
	}{
		{lenient, `{"n":"a\nb","s":""}`, null + `'n': "a\nb" does not convert to tinyint`},
		{lenient, `{"n":300,"s":""}`, null + `'n': 300 is out of range for tinyint`},
		{lenient, `{"n":null}`, null + `'n': the field is null`},
		{lenient, `{"n":1}`, null + `'s': the field is missing`},
		{lenient, `{"n":1,"s":"x` + strings.Repeat("é", 60) + `"}`, null + `'s': "x` + strings.Repeat("é", 49) + `\xc3"... has 121 bytes, too many for varchar(3)`},
		{strict, "1\tabcd", `Bad value in column 's': "abcd" has 4 bytes, too many for varchar(3)`},
		{strict, "1,a", `The job expects 2 fields, but the row has 1 when split at "\t"`},
		{strict, "1\té\xff", "Invalid UTF-8 row: byte 0xff at position 4"},
	} {
		if got := rowOf(t, c.judge, c.message).Message; got != c.want {
			t.Errorf("%q has the message\n%s\nwant\n%s", c.message, got, c.want)
		}
	}
}

func TestExplainNullNamesTheValueThatATrialFoundBad(t *testing.T) {
	t.Parallel()
	j := newJudge(t, starrocks.Settings{Format: "csv", Columns: "day,x,made=x + 1"}, "day date!", "made int!")
	for _, c := range []struct{ text, column, want string }{
		{"31.01.2024\t1", "day", `'day': "31.01.2024" does not convert to date`},
		{"2024-01-31\tx", "made", `'made'`},
		{"31.01.2024", "day", `'day'`},
	} {
		if got := j.ExplainNull(judge.Row{Text: []byte(c.text)}, c.column); got != "NULL value in non-nullable column "+c.want {
			t.Errorf("%q is explained as %s, want %s", c.text, got, c.want)
		}
	}
}

func TestBlind(t *testing.T) {
	t.Parallel()
	type options = judge.Options
	for name, c := range map[string]struct {
		change func(*options)
		blind  bool
	}{
		"names alone":          {func(o *options) { o.Settings.Columns = "b,skipped,a" }, false},
		"an expression":        {func(o *options) { o.Settings.Columns = "a,b=a + 1" }, true},
		"WHERE":                {func(o *options) { o.Settings.Where = "a > 1" }, true},
		"a generated column":   {func(o *options) { o.Table.Columns[1].Generated = "a + 1" }, true},
		"ranges":               {func(o *options) { o.Table.PartitionBy = "a" }, true},
		"automatic partitions": {func(o *options) { o.Table.PartitionBy, o.Table.AutoPartition = "a", true }, false},
		"named partitions":     {func(o *options) { o.Settings.Partitions = []string{"p"} }, true},
		"AUTO_INCREMENT":       {func(o *options) { o.Table.Columns[0].AutoIncrement = true }, false},
		"that is loaded":       {func(o *options) { o.Table.Columns[0].AutoIncrement, o.Settings.Columns = true, "a,b" }, true},
		"CRLF":                 {func(o *options) { o.Settings.RowDelimiter = `\x0d0a` }, true},
	} {
		opts := options{Settings: starrocks.Settings{Format: "csv"}, Table: tableOf("a int", "b int")}
		c.change(&opts)
		j, err := judge.New(opts)
		must(t, err)
		if j.Blind() != c.blind {
			t.Errorf("%s: Blind is %v", name, j.Blind())
		}
	}
}

func TestNewNamesWhatItCannotFollow(t *testing.T) {
	t.Parallel()
	type s = starrocks.Settings
	table := tableOf("a int")
	for want, opts := range map[string]judge.Options{
		"no columns":            {Settings: s{Format: "csv"}},
		`format is "parquet"`:   {Settings: s{Format: "parquet"}, Table: table},
		"does not print":        {Settings: s{Format: "csv", Columns: "com.starrocks.sql.ast.ImportColumnDesc@1b2c3d"}, Table: table},
		"type of column a":      {Settings: s{Format: "csv"}, Table: tableOf("a varchar(x)")},
		"not a list of strings": {Settings: s{Format: "json", JSONPaths: "$.a"}, Table: table},
		`"$.a[" is not a path`:  {Settings: s{Format: "json", JSONPaths: `["$.a["]`}, Table: table},
		`json_root is "data"`:   {Settings: s{Format: "json", JSONRoot: "data"}, Table: table},
		`envelope is "canal"`:   {Settings: s{Format: "json", Envelope: "canal"}, Table: table},
		"schema registry":       {Settings: s{Format: "avro"}, Table: table},
	} {
		if _, err := judge.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want one with %q", err, want)
		}
	}
}
