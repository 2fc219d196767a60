package redact

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	dl "github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// rule reads "$..." as a path, "/..." as a pattern and anything else as a column.
func rule(t *testing.T, items ...string) (r Rule) {
	t.Helper()
	for _, item := range items {
		var err error
		switch item[0] {
		case '$':
			r.Paths = append(r.Paths, Path{})
			err = r.Paths[len(r.Paths)-1].UnmarshalText([]byte(item))
		case '/':
			r.Patterns = append(r.Patterns, Pattern{})
			err = r.Patterns[len(r.Patterns)-1].UnmarshalText([]byte(item[1:]))
		default:
			r.Columns = append(r.Columns, item)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return r
}

type settings = starrocks.Settings

func layouts(all ...settings) (list []layout) {
	for _, s := range all {
		list = append(list, layout{s, starrocks.Table{Columns: []starrocks.Column{{Name: "id"}, {Name: "email"}, {Name: "city"}}}})
	}
	return list
}

var (
	plainJSON = layouts(settings{Format: "json"})
	plainCSV  = layouts(settings{Format: "csv", ColumnSeparator: ","})
	quotedCSV = layouts(settings{Format: "csv", ColumnSeparator: ",", Enclose: '"', Escape: '\\'})
)

func TestPayloads(t *testing.T) {
	t.Parallel()
	rooted := layouts(settings{Format: "json", JSONRoot: "$.data"})
	computed := starrocks.Table{Columns: []starrocks.Column{{Name: "n", AutoIncrement: true}, {Name: "raw"}, {Name: "city"}, {Name: "email", Generated: "lower(raw)"}}}
	for _, c := range []struct {
		rule     string
		layouts  []layout
		kind     dl.PayloadKind
		in, want string // # is the mask
	}{
		{"email", plainJSON, "", `{ "id":1.0, "EMAIL" : {"a":[1]} ,"x":[{"email":7,"email":"b"}]}`, `{ "id":1.0, "EMAIL" : "#" ,"x":[{"email":"#","email":"#"}]}`},
		{"email", plainJSON, "", `{"em\u0061il":"a","b":{"email":null}}`, `{"em\u0061il":"#","b":{"email":null}}`},
		{"email", plainJSON, "", `{"in":"{\"email\":\"a\",\"n\":1}"}`, `{"in":"{\"email\":\"#\",\"n\":1}"}`},
		{"email", plainJSON, "", `{"in":"{\"email\":\"a","tag":"[x] y"}`, `{"in":"#","tag":"[x] y"}`},
		{"email", plainJSON, "", "{\"email\":1}\n{\"email\":2}", "{\"email\":\"#\"}\n{\"email\":\"#\"}"},
		{"email", plainJSON, "", `{"id":1,"email":"a"`, "#"},
		{"email", plainJSON, "", `{"id":1} alice`, "#"},
		{"email", plainJSON, "", `"alice"`, "#"},
		{"email", nil, "", `{"id":1}`, "#"},
		{"email", layouts(settings{Format: "avro"}), "", "\x00\x00\x00\x00\x01\nalice", "#"},
		{"email", plainJSON, dl.PayloadRendered, `[1, 2]`, "#"},
		{"email", layouts(settings{Format: "json", JSONPaths: `["$.id","$.u.m"]`}), "", `{"u":{"m":"a"},"m":"b"}`, `{"u":{"m":"#"},"m":"b"}`},
		{"email", layouts(settings{Format: "json", Columns: "id,raw,tmp=trim(raw),email=lower(tmp)"}), "", `{"id":1,"raw":"a"}`, `{"id":1,"raw":"#"}`},
		{"email", layouts(settings{Format: "json", Columns: "raw,email=get_json_string(raw, '$.m')", JSONPaths: `["$"]`}), "", `{"m":"a"}`, `"#"`},
		{"$.a[*].b", plainJSON, "", `[{"a":[{"b":1},{"b":2,"c":3}],"b":4}]`, `[{"a":[{"b":"#"},{"b":"#","c":3}],"b":4}]`},
		{`$["a.b"] $..c $.*.d`, plainJSON, "", `{"a.b":1,"a":{"b":2,"d":3,"x":{"c":4}},"d":5}`, `{"a.b":"#","a":{"b":2,"d":"#","x":{"c":"#"}},"d":5}`},
		{"$.data.m", rooted, "", `{"m":1,"n":2}`, `{"m":"#","n":2}`},
		{"$.m", rooted, "", `{"data":{"m":1,"n":2}}`, `{"data":{"m":"#","n":2}}`},
		{"$.m", layouts(settings{Format: "json", Envelope: "debezium"}), "", `{"before":{"m":1},"op":"u"}`, `{"before":{"m":"#"},"op":"u"}`},
		{`/\w+@\w+ /\d{4}`, nil, "", `{"a\u0040b":"to c\u0040d.","n":12345}`, `{"#":"to #.","n":"#5"}`},
		{`/"pin":"\w+" /red`, nil, "", `{"pin":"abc","c":"red"}`, `{#,"c":"#"}`},
		{`/ab /bcd`, nil, "", `1,abcde`, `1,#e`},
		{`/\w+@\w+\.org`, nil, dl.PayloadFragment, `alice@exa`, "#"},
		{`/alice`, nil, dl.PayloadRendered, `[1, 'alice']`, `[1, '#']`},
		{`/alice`, nil, "", "1,al\xffice", "#"},
		{"email", plainCSV, "", `1,a,"b`, `1,#,"b`},
		{"$.email", plainCSV, "", `1,a,b`, `1,#,b`},
		{"email", plainCSV, "", `1,x,a,b`, "#"},
		{"email", quotedCSV, "", `"1,""2","a\",b",c\,d`, `"1,""2",#,c\,d`},
		{"email", []layout{{settings{Format: "csv", ColumnSeparator: ","}, computed}}, "", `a,b`, `#,b`},
		{"email", layouts(settings{Format: "csv", ColumnSeparator: `\x01`, Columns: "srdlq_line"}), "", `1,a,b`, "#"},
		{"email", quotedCSV, "", `1,"a,b`, "#"},
		{"email", quotedCSV, "", `1,a,"{""email"":""b""}"`, `1,#,#`},
		{"email", layouts(settings{Format: "csv", ColumnSeparator: `\x01`}), "", "1\x01a,b\x01c", "1\x01#\x01c"},
		{"email", append(layouts(settings{Format: "csv", ColumnSeparator: ",", Columns: "email,id,city"}), plainCSV...), "", `1,a,b`, `#,#,b`},
	} {
		l := dl.Letter{Payload: []byte(c.in), PayloadKind: c.kind}
		p := newPlan(rule(t, strings.Fields(c.rule)...), c.layouts)
		p.apply(&l)
		if got := strings.ReplaceAll(string(l.Payload), Mask, "#"); got != c.want || l.PayloadKind != dl.PayloadRedacted {
			t.Errorf("%s on %q:\ngot  %q (%s)\nwant %q", c.rule, c.in, got, l.PayloadKind, c.want)
		}
	}
}

func TestKeysAndHeadersGiveNothingAway(t *testing.T) {
	t.Parallel()
	headers := []dl.Header{{Key: "Email", Value: []byte("x")}, {Key: "to", Value: []byte("<ALICE>")}, {Key: "trace", Value: []byte("t1")}, {Key: "nil"}}
	for _, c := range []struct{ payload, key, want string }{
		{`{"email":"alice"}`, "user-alice", "# Email=# to=# trace=t1 nil="},
		{`{"email":"alice"}`, `{"id":1,"email":"b"}`, `{"id":1,"email":"#"} Email=# to=# trace=t1 nil=`},
		{`{"email":7}`, "7", "# Email=# to=<ALICE> trace=t1 nil="},
		{`{"email":7}`, "70", "70 Email=# to=<ALICE> trace=t1 nil="},
		{`{"email":7}`, "\x00\x07", "# Email=# to=<ALICE> trace=t1 nil="},
		{`{"email":"alice`, "k", "# Email=# to=# trace=# nil="},
	} {
		l := dl.Letter{Payload: []byte(c.payload), Origin: dl.Origin{Key: []byte(c.key), Headers: headers}}
		newPlan(rule(t, "email"), plainJSON).apply(&l)
		got := string(l.Origin.Key)
		for _, h := range l.Origin.Headers {
			got += fmt.Sprintf(" %s=%s", h.Key, h.Value)
		}
		if got = strings.ReplaceAll(got, Mask, "#"); got != c.want {
			t.Errorf("%s with key %q gives %s, want %s", c.payload, c.key, got, c.want)
		}
	}
	if string(headers[0].Value) != "x" {
		t.Error("the caller's headers were changed")
	}
}

func TestAMessageSaysNoMoreThanThePayload(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ rule, column, payload, in, want string }{
		{"email", "id", "x,a,b", "The field (name = id, pos = 0) is out of range. Type: INT, Value length: 1, Value: x", "Value: x"},
		{"email", "email", "b,b,b", "The field (name = email, pos = 1) is out of range. Type: INT, Value length: 1, Value: b", "Value: #"},
		{"email", "city", "", "Decimal '12.5' is out of range. The type of 'city' is DECIMAL64(2, 1)'", "Decimal '#' is out of range. The type of 'city' is DECIMAL64(2, 1)'"},
		{"email", "", "", "Invalid argument: Value is overflow. column=qty, value=999", "column=qty, value=#"},
		{"email", "", "", "Data quality error: parse error. illegal json started with [H]", "started with #"},
		{"email", "", "", "Something new about alice", "#"},
		{"email", "", "1", "Value count does not match column count. Expect 3, but got 1", "Expect 3, but got 1"},
		{"email", "", "", "The row is out of partition ranges. Please add a new partition.", "Please add a new partition."},
		{"email", "", "", "Failed to iterate document stream as object. error: UTF8_ERROR: The input is not valid UTF-8", "not valid UTF-8"},
		{`/\w+@\w+\.org`, "city", "1,2,alice@example.org", "String 'alice@exa...'(length=17) is too long. The max length of 'city' is 8", "String '#'(length=17) is too long. The max length of 'city' is 8"},
		{`/\w+@\w+\.org`, "city", "", "Something new about alice@example.org", "Something new about #"},
	} {
		l := dl.Letter{Column: c.column, Payload: []byte(c.payload), Message: c.in}
		newPlan(rule(t, c.rule), plainCSV).apply(&l)
		if got := strings.ReplaceAll(l.Message, Mask, "#"); !strings.HasSuffix(got, c.want) || c.want == "#" && got != "#" {
			t.Errorf("%q\ngives %q\nwant it to end %q", c.in, got, c.want)
		}
	}
}

func TestAHiddenMemberNeverShowsHoweverTheTextIsCut(t *testing.T) {
	t.Parallel()
	p := newPlan(rule(t, "email"), plainJSON)
	rapid.Check(t, func(t *rapid.T) {
		var value any = map[string]any{"email": "SECRET" + rapid.String().Draw(t, "rest"), "n": rapid.Int().Draw(t, "n")}
		for range rapid.IntRange(0, 6).Draw(t, "depth") {
			text, _ := json.Marshal(value)
			value = rapid.SampledFrom([]any{[]any{1, value}, map[string]any{"k": value}, map[string]any{"k": string(text)}}).Draw(t, "wrap")
		}
		whole, _ := json.Marshal(value)
		text := whole[:len(whole)-rapid.IntRange(0, len(whole)-1).Draw(t, "cut")]
		l := dl.Letter{Payload: text}
		p.apply(&l)
		if strings.Contains(string(l.Payload), "SECRET") || len(text) == len(whole) && !json.Valid(l.Payload) {
			t.Fatalf("%s gives %s", text, l.Payload)
		}
	})
}
