package ingest

import (
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestCSVErrorsAreWordedByRelease(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		result := consume(job(version, CSV, varchar(3)), "1,a", "2,b,c", "", "3,\xff\n\n4,long")
		equal(t, "log", string(result.ErrorLog), since(schema.V33, version,
			"Error: Target column count: 2 doesn't match source value column count: 3. Column separator: ',', Row delimiter: '\\n'. Row: 2,b,c\n"+
				"Error: Invalid UTF-8 row. Row: 3,\xff\n"+
				"Error: The field (name = v, pos = 1) is out of range. Type: VARCHAR(3), Value length: 4, Value: long. Row: 4,long\n",
			"Error: Target column count: 2 doesn't match source value column count: 3.Column delimiter: 44,Row delimiter: 10.. Row: 2,b,c\n"+
				"Error: Invalid UTF-8 row. Row: 3,\xff\n"+
				"Error: The field 1 is out of range. Value is long.The type of 'v' is VARCHAR(3). Row: 4,long\n"))
		equal(t, "counts", result.Counts, Counts{Total: 4, Loaded: 1, Filtered: 3, ReceivedBytes: 19})
		last := result.Truth.Rejected[2]
		last.Message = ""
		equal(t, "truth", last, Rejection{
			Origin: Origin{Topic: "orders", Partition: 2, Offset: 13, Index: 1, Source: "4,long"},
			Kind:   TooLong, Column: "v", RowText: "4,long", Entry: 3,
		})
	})
}

func TestUnprintableSeparatorsAreSpelledOut(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		plan := job(version, CSV, varchar(3))
		plan.CSV.Separator = "\x01\t|"
		_, got, _ := strings.Cut(verdict(consume(plan, "1")), "count: 1.")
		equal(t, "delimiters", got, since(schema.V33, version,
			` Column separator: '0x1\t|', Row delimiter: '\n'`, "Column delimiter: 1 9 124,Row delimiter: 10."))
	})
}

func TestCSVFieldsConvertOrFailByMode(t *testing.T) {
	t.Parallel()
	const fails = "fails"
	for _, tc := range []struct {
		to    schema.Type
		cases map[string]string
	}{
		{of(schema.TinyInt), map[string]string{"\v7\r": "7", "1.9": "1", "-0.5": "0", "1e2": "100", `\N`: "NULL", "128": fails, "": fails, "true": fails, "nan": fails}},
		{of(schema.BigInt), map[string]string{"9007199254740993.5": "9007199254740993", "9223372036854775808": fails}},
		{of(schema.Boolean), map[string]string{"False": "0", "0.5": "1", "yes": fails}},
		{of(schema.Float), map[string]string{"1e39": "inf", "Infinity": "inf", "": fails}},
		{decimal(4, 2), map[string]string{"12.345": "12.35", "123": fails}},
		{of(schema.Date), map[string]string{"2024-01-31T10:00:00Z": "2024-01-31", "2024-02-30": fails}},
		{varchar(3), map[string]string{"": "", "a\r": "a\r", "中a": fails}},
		{of(schema.JSON), map[string]string{`{"a":1}`: `{"a": 1}`, "plain": `"plain"`, `{"a":`: fails}},
		{arrayOf(of(schema.Int)), map[string]string{"[1, null]": "[1,null]", "[1,x]": fails}},
		{arrayOf(varchar(3)), map[string]string{`["a,b"]`: `["a,b"]`, "[a]": fails}},
	} {
		for text, want := range tc.cases {
			plan := job(schema.V35, CSV, tc.to)
			plan.CSV.Separator = ""
			got := verdict(consume(plan, "1\t"+text))
			if strings.Contains(got, "The field (name = v, pos = 1) is out of range") {
				got, plan.Strict = fails, false
				equal(t, text+" when not strict", verdict(consume(plan, "1\t"+text)), "NULL")
			}
			equal(t, text+" as "+tc.to.String(), got, want)
		}
	}
}

func TestEncloseAndEscapeProtectDelimiters(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, CSV, varchar(20))
	plan.CSV = CSVOptions{Separator: ",", Enclose: '"', Escape: '\\', TrimSpace: true}
	for record, want := range map[string]string{
		"1,\"a,b\nc\"": "a,b\nc",
		`"1","a""b"`:   `a"b`,
		`1,"a\"b\\"`:   `a"b\`,
		`1,a\,b`:       "a,b",
		`1,""`:         "",
		`1,`:           "",
		`1,"a"b`:       `a"`,
	} {
		equal(t, record, loaded(consume(plan, record, "", "2,x")), []string{"1|" + want, "2|x"})
	}
	equal(t, "spaces around quotes", verdict(consume(plan, ` "1" ,  "a "  `)), "a ")
	equal(t, "row with its delimiter", consume(plan, `1,"a",b`).Truth.Rejected[0].RowText, "1,\"a\",b\n")
}

func TestAnOpenQuoteSwallowsLaterMessages(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, CSV, varchar(20))
	plan.CSV.Enclose = '"'
	result := consume(plan, "1,a", `"2,b`, "3,c")
	equal(t, "counts", result.Counts, Counts{Total: 2, Loaded: 1, Filtered: 1, ReceivedBytes: 10})
	equal(t, "origin", result.Truth.Rejected[0].Origin, Origin{Topic: "orders", Partition: 2, Offset: 11, Source: "\"2,b\n3,c"})
}

func TestMessagesRunTogetherUnderALongDelimiter(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, CSV, varchar(20))
	plan.CSV.RowDelimiter = "\r\n"
	result := consume(plan, "1,a", "2,b")
	equal(t, "loaded", loaded(result), nil)
	equal(t, "row", result.Truth.Rejected[0].RowText, "1,a\r2,b\r")
}

func TestStreamLoadSkipsHeaderAndTrims(t *testing.T) {
	t.Parallel()
	plan := job(schema.V31, CSV, varchar(1))
	plan.Routine, plan.CSV = false, CSVOptions{Separator: "||", RowDelimiter: "\r\n", SkipHeader: 1, TrimSpace: true}
	equal(t, "loaded", loaded(consume(plan, "id||v\r\n1|| a \r\n\r\n2||b")), []string{"1|a", "2|b"})
}
