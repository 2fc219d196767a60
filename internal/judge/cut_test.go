package judge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

// cut prints a message's fate, then each row between bars with what is special about it, then what is left.
func cut(t *testing.T, j *judge.Judge, message string) string {
	t.Helper()
	result, rows := rowsOf(t, j, message)
	var text strings.Builder
	note := func(when bool, what string) {
		if when {
			text.WriteString(what)
		}
	}
	text.WriteString(result.Fate.String())
	note(result.Fate == judge.Fatal, " "+string(result.Code))
	for _, r := range rows {
		fmt.Fprintf(&text, " |%s|", r.Text)
		note(r.Verdict != judge.Loads, outcome(r))
		note(r.Malformed, " malformed")
		note(r.Delete, "delete")
	}
	note(len(result.Rest) > 0, " rest "+string(result.Rest))
	return text.String()
}

type cutCase struct {
	settings starrocks.Settings
	want     map[string]string // by message
}

func checkCuts(t *testing.T, format string, cases []cutCase) {
	t.Helper()
	for _, c := range cases {
		c.settings.Format, c.settings.Strict = format, true
		for message, want := range c.want {
			if got := cut(t, newJudge(t, c.settings, "a int!", "b varchar(3)"), message); got != want {
				t.Errorf("%q is %q, want %q", message, got, want)
			}
		}
	}
}

func TestCSVIsCutAsRoutineLoadDoes(t *testing.T) {
	t.Parallel()
	checkCuts(t, "csv", []cutCase{
		{starrocks.Settings{}, map[string]string{
			"":                 "empty",
			"\n\n":             "read",
			" ":                "read | |COLUMN_COUNT",
			"\n1\ta\n\n2\tb\n": "read |1\ta| |2\tb|",
			"1\ta\t":           "read |1\ta\t|COLUMN_COUNT",
			"\\N\ta":           "read |\\N\ta|NULL_VIOLATION a",
			"1\t\"a\nb\"":      "read |1\t\"a| |b\"|COLUMN_COUNT",
		}},
		{starrocks.Settings{ColumnSeparator: "::", RowDelimiter: `\x7e`, TrimSpace: true}, map[string]string{
			"1::  abc  ~2::a\nb": "read |1::  abc  | |2::a\nb|",
			"1:a":                "read |1:a|COLUMN_COUNT",
		}},
		{starrocks.Settings{ColumnSeparator: ",", RowDelimiter: `\x0d0a`}, map[string]string{
			"":               "runs on",
			"1,a":            "runs on rest 1,a",
			"1,a\r\n2,b\r\n": "runs on |1,a|unsure |2,b|",
		}},
		{starrocks.Settings{ColumnSeparator: ",", Enclose: '"'}, map[string]string{
			"\"1\",\"a\n,\"\n\n2,\"\"": "read |\"1\",\"a\n,\"| |2,\"\"|",
			`1,"a""b"`:                 `read |1,"a""b"|`,
			`1,"a""bc"`:                `read |1,"a""bc"|TOO_LONG b`,
			`"\N",a`:                   `read |"\N",a|NULL_VIOLATION a`,
			`1,"a"b`:                   `read |1,"a"b|unsure`,
			`1,a"b`:                    `read |1,a"b|unsure`,
			"1,a\n2,\"b":               "runs on |1,a| rest 2,\"b",
			`1,5"`:                     `runs on rest 1,5"`,
		}},
		{starrocks.Settings{ColumnSeparator: ",", Enclose: '"', Escape: '\\', TrimSpace: true}, map[string]string{
			`1,a\,b`:      `read |1,a\,b|`,
			`1, "\"\\b"`:  `read |1, "\"\\b"|`,
			"1,a\\\nb\n ": "read |1,a\\\nb|",
			`1,\N`:        `read |1,\N|unsure`,
			`1,abc `:      `read |1,abc |unsure`,
			`1,a\`:        `runs on rest 1,a\`,
		}},
	})
}

func TestJSONIsCutAsRoutineLoadDoes(t *testing.T) {
	t.Parallel()
	const malformed, shape = "fatal MALFORMED_JSON", "fatal JSON_SHAPE"
	deep := `{"a":1,"c":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"
	checkCuts(t, "json", []cutCase{
		{starrocks.Settings{}, map[string]string{
			"":                           "empty",
			" \n":                        "read",
			" {\"a\":1}\n{\"a\":2}{} ":   `read |{"a":1}| |{"a":2}| |{}|NULL_VIOLATION a`,
			"hello":                      malformed,
			"null":                       malformed,
			"\ufeff{}":                   malformed,
			"{\"a\":1,\"b\":\"\n\"}":     malformed,
			"{\"a\":1,\"c\":\"\xff\"}":   "fatal INVALID_UTF8",
			`[{"a":1}]`:                  shape,
			`{"a":1} 2`:                  shape,
			`{"a":1`:                     `truncated rest {"a":1`,
			`{"a":1}}`:                   `truncated rest {"a":1}}`,
			`{"a":1} {"a":2} {"b":"\u00`: `truncated |{"a":1}| |{"a":2}| rest {"b":"\u00`,
			"{\"b\":\"\xe2\x82":          "truncated rest {\"b\":\"\xe2\x82",
			"{\"b\":\"\xffx":             "unclear rest {\"b\":\"\xffx",
			"{\"a\":1}{\"b\":\"\xe2":     "unclear |{\"a\":1}| rest {\"b\":\"\xe2",
			`{"a":1,}`:                   `read |{"a":1,}|unsure malformed`,
			`{"a":1,"b":"\ud800"}`:       `read |{"a":1,"b":"\ud800"}|unsure malformed`,
			`{"a":tru} {"a":2}`:          `unclear |{"a":tru}|unsure malformed |{"a":2}|`,
			`{"a":1},{"a":2}`:            `unclear |{"a":1}| rest ,{"a":2}`,
			`{"a":1 {"a":2}`:             `unclear rest {"a":1 {"a":2}`,
			deep:                         "read |" + deep + "|unsure malformed",
		}},
		{starrocks.Settings{StripOuterArray: true}, map[string]string{
			"[]":                   "read",
			`[ {"a":1} ,{"a":2} ]`: `read |{"a":1}| |{"a":2}|`,
			`{"a":1}`:              shape,
			`[{"a":1},2]`:          shape,
			`[{"a":1}`:             malformed,
			`[{"a":},{"a":2}]`:     `unclear |{"a":}|unsure malformed |{"a":2}|`,
			`[{"a":1}][{"a":2}]`:   `unclear |{"a":1}| rest [{"a":2}]`,
		}},
		{starrocks.Settings{JSONRoot: "$.x[1].y"}, map[string]string{
			`{"x":[0,{"y":{"a":1}}]}`:   `read |{"a":1}|`,
			`[{"x":[0,{"y":{"a":1}}]}]`: `read |{"a":1}|`,
			`{"x":[0,{"y":null}]}`:      shape,
			`{"x":[0,{"y":[]}]}`:        shape,
			`{"x":1}`:                   shape,
			`{"x":[`:                    `truncated rest {"x":[`,
		}},
		{starrocks.Settings{JSONRoot: "$.r", StripOuterArray: true}, map[string]string{
			`{"r":[{"a":1}]} {"r":[]} {"r":[{"a":2}]}`: `read |{"a":1}| |{"a":2}|`,
			`{"r":[]} {"r":[{"a":2}]}`:                 `unclear |{"a":2}|`,
			`{"r":{"a":1}}`:                            shape,
			`{"r":[1]}`:                                shape,
			`{"r":[`:                                   `unclear rest {"r":[`,
		}},
		{starrocks.Settings{Envelope: "debezium"}, map[string]string{
			`{"before":{"a":1},"after":{"a":2},"op":"u"}`:          `read |{"a":2}|`,
			`{"payload":{"before":{"a":1},"after":null,"op":"d"}}`: `read |{"a":1}|delete`,
			`{"payload":null}`:        "read",
			`{"payload":"x"}`:         shape,
			`{"after":{},"op":1}`:     shape,
			`{"after":null,"op":"d"}`: shape,
			`{"op":"t"}`:              "unclear",
		}},
	})
}

func TestAnArrayAfterAnObjectIsUnclearUnderJSONRoot(t *testing.T) {
	t.Parallel()
	j := newJudge(t, starrocks.Settings{Format: "json", JSONRoot: "$.r"}, "a int")
	rowOf(t, j, `{"r":{}}`)
	if got := cut(t, j, `[{"r":{}}]`); got != "unclear |{}|" {
		t.Errorf("the array is %s", got)
	}
}

func TestWholeMeansThatTheMessageHoldsNothingElse(t *testing.T) {
	t.Parallel()
	csv, json := starrocks.Settings{Format: "csv", Enclose: '"'}, starrocks.Settings{Format: "json"}
	for _, c := range []struct {
		settings starrocks.Settings
		message  string
		whole    bool
	}{
		{csv, "\n1\n\n", true},
		{csv, "1\n2", false},
		{csv, "1\n\"2", false},
		{json, " {} ", true},
		{json, "{}{}", false},
		{json, "{}{", false},
		{starrocks.Settings{Format: "json", StripOuterArray: true}, "[{}]", true},
	} {
		if _, rows := rowsOf(t, newJudge(t, c.settings, "a int"), c.message); rows[0].Whole != c.whole || rows[0].Verdict != judge.Loads {
			t.Errorf("the first row of %q is %+v", c.message, rows[0])
		}
	}
}
