package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func repeat(n int, message string) []string { return slices.Repeat([]string{message}, n) }

func entryNumbers(result Result) []int {
	var numbers []int
	for _, r := range result.Truth.Rejected {
		numbers = append(numbers, r.Entry)
	}
	return numbers
}

func TestCapsLimitEntriesButNotCounts(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		const badID, badDate, noID = `{"id":"x"}`, `{"id":1,"v":"x"}`, `{}`
		for name, tc := range map[string]struct {
			format    Format
			chunkSize int
			messages  []string
			entries   int
		}{
			"CSV scanner":                  {CSV, 0, repeat(60, "1"), 50},
			"JSON scanner":                 {JSON, 0, repeat(60, badID), 50},
			"strict cast":                  {JSON, 0, repeat(60, badDate), 50},
			"sink":                         {JSON, 0, repeat(60, noID), 51},
			"scanner and sink":             {JSON, 0, append(repeat(55, badID), repeat(5, noID)...), 51},
			"cast uses up the scanner cap": {JSON, 10, append(repeat(50, badDate), repeat(10, badID)...), 50},
		} {
			plan := job(version, tc.format, of(schema.Date))
			plan.ChunkSize, plan.RejectedRecordLimit = tc.chunkSize, 55
			result := consume(plan, tc.messages...)
			got := []int{strings.Count(string(result.ErrorLog), ". Row: "), int(result.Counts.Filtered), len(result.Records)}
			equal(t, name, got, []int{tc.entries, 60, 55})
		}
	})
}

func TestStrictCastShowsSourceAndSinkShowsDestination(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		plan := job(version, JSON, of(schema.Date))
		plan.PrimaryKey, plan.RejectedRecordLimit = true, -1
		plan.Table = append(plan.Table,
			schema.Column{Name: "f", Type: of(schema.Double), Nullable: true},
			schema.Column{Name: "tags", Type: arrayOf(varchar(9)), Nullable: true})
		result := consume(plan, `{"v":"2024-1-2","f":1234567.8,"tags":["it's",null],"__op":1}`, `{"id":2,"v":"soon"}`)
		equal(t, "log", string(result.ErrorLog),
			"Error: Value ''soon'' is out of range. The type of 'v' is DATE. Row: [2, 'soon', NULL, NULL, 0]\n"+
				"Error: NULL value in non-nullable column 'id'. Row: [NULL, 2024-01-02, 1.23457e+06, ['it's',NULL], 1]\n")
		equal(t, "records", []string{result.Records[0].Raw, result.Records[1].Raw},
			[]string{"2,'soon',NULL,NULL,0", "NULL,2024-01-02,1.23457e+06,['it's',NULL],1"})
	})
}

func TestALongExpressionResultHasARowOnlyIn42(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		plan, long := job(version, CSV, varchar(3)), strings.Repeat("x", 101)
		plan.Columns, plan.RejectedRecordLimit = []Mapping{{Name: "id"}, {Name: "tmp"}, {Name: "v", Expr: first("TMP")}}, -1
		result := consume(plan, "1,"+long)
		equal(t, "log", string(result.ErrorLog), "Error: String '"+long[:100]+"...'(length=101) is too long. The max length of 'v' is 3. Row: "+
			since(schema.V42, version, "[1, '"+long+"']", "")+"\n")
		equal(t, "record", result.Records[0].Message, "String (length=101) is too long. The max length of 'v' is 3")
	})
}

func TestOnlyTheLastRowOfAChunkIsLoggedAsOutOfPartition(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		plan := job(version, CSV, schema.Type{Kind: schema.Char, Length: 2})
		plan.ChunkSize, plan.RejectedRecordLimit = 3, -1
		plan.InPartition = func(row []schema.Value) bool { return row[0].Text == "3" }
		result := consume(plan, "1,a", "2,b", "3,c", "4,d")
		const entry = "Error: The row is out of partition ranges. Please add a new partition.. Row: "
		equal(t, "log", string(result.ErrorLog), entry+"[2, 'b\x00']\n"+entry+"[4, 'd\x00']\n")
		equal(t, "entries", entryNumbers(result), []int{0, 1, 2})
		equal(t, "records", len(result.Records), 3)
		equal(t, "loaded", loaded(result), []string{"3|c"})
	})
}

func TestANullAutoIncrementValueDropsItsChunkBefore42(t *testing.T) {
	eachVersion(t, func(t *testing.T, version schema.Version) {
		plan := job(version, CSV, varchar(1))
		plan.Table[0].AutoIncrement, plan.ChunkSize, plan.Columns = true, 2, []Mapping{{Name: "id"}, {Name: "v"}}
		result := consume(plan, "1,a", `\N,b`, "3,c")
		equal(t, "log", string(result.ErrorLog), "Error: NULL value in auto increment column 'id'. Row: "+since(schema.V42, version, "[NULL, 'b']", "")+"\n")
		equal(t, "loaded", loaded(result), since(schema.V42, version, []string{"1|a", "3|c"}, []string{"3|c"}))
		equal(t, "kind", result.Truth.Rejected[0].Kind, since(schema.V42, version, NullViolation, ChunkDropped))
	})
}

func TestWhereComesAfterTheScannerAndBeforeTheSink(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, CSV, of(schema.Boolean))
	plan.Where = first("v")
	result := consume(plan, "1,true", `\N,false`, `3,\N`, "x,false")
	equal(t, "counts", result.Counts, Counts{Total: 4, Loaded: 1, Filtered: 1, Unselected: 2, ReceivedBytes: 25})
	equal(t, "offsets", []int64{result.Truth.Unselected[0].Offset, result.Truth.Rejected[0].Offset}, []int64{11, 13})
}

func TestAFieldThatAnExpressionReadsEscapesStrictModeInCSV(t *testing.T) {
	t.Parallel()
	for format, tc := range map[Format]struct{ message, want string }{
		CSV:  {"1,x", "NULL|NULL"},
		JSON: {`{"id":1,"v":"x"}`, "type mismatch: Value ''x'' is out of range. The type of 'v' is INT"},
	} {
		plan := job(schema.V35, format, of(schema.Int))
		plan.Table = append(plan.Table, schema.Column{Name: "copy", Type: of(schema.Int), Nullable: true})
		plan.Generated = []Mapping{{Name: "copy", Expr: first("v")}}
		equal(t, tc.message, verdict(consume(plan, tc.message)), tc.want)
	}
}

func TestAFieldIsParsedAsItsExpressionImplies(t *testing.T) {
	t.Parallel()
	plan, expr := job(schema.V35, CSV, varchar(9)), first("ts")
	expr.ReadAs = map[string]schema.Type{"ts": of(schema.BigInt)}
	plan.Columns = []Mapping{{Name: "id"}, {Name: "unused"}, {Name: "ts"}, {Name: "v", Expr: expr}}
	equal(t, "good", verdict(consume(plan, "1,?,007")), "7")
	equal(t, "bad", verdict(consume(plan, "1,?,x")), "type mismatch: The field (name = ts, pos = 2) is out of range. Type: BIGINT, Value length: 1, Value: x")
}

func TestDefaultsApplyOnlyToColumnsLeftOut(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, JSON, varchar(9))
	plan.PrimaryKey = true
	plan.Default = func(schema.Column) (schema.Value, bool) { return schema.Text("default"), true }
	equal(t, "missing key", loaded(consume(plan, `{"id":1}`)), []string{"1|NULL"})
	plan.Columns = []Mapping{{Name: "id"}}
	equal(t, "left out", loaded(consume(plan, `{"id":1,"v":"x"}`)), []string{"1|default"})
	plan.PartialUpdate = true
	result := consume(plan, `{"id":1,"v":"x"}`, `{"id":2,"__op":1}`)
	equal(t, "partial update", loaded(result), []string{"1", "2|deleted"})
	equal(t, "columns", result.Columns, []int{0})
}

func TestSomeFailuresAbortWithoutAnEntry(t *testing.T) {
	t.Parallel()
	plan := job(schema.V35, CSV, varchar(200))
	plan.PrimaryKey, plan.Table[1].Key = true, true
	equal(t, "longest key", consume(plan, "1,"+strings.Repeat("k", 124)).Counts.Loaded, 1)
	result := consume(plan, "1,"+strings.Repeat("k", 125))
	equal(t, "long key", verdict(result)+string(result.ErrorLog), "abort: primary key size exceed the limit.")

	plan.Where = &Expr{Eval: func([]Arg) (schema.Value, error) { return schema.Value{}, errors.New("no such zone") }}
	equal(t, "expression", verdict(consume(plan, "1,a")), "abort: no such zone")
}

func TestCheckRefusesWhatTheFrontendDoes(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Plan){
		"Duplicate column: ID":                            func(p *Plan) { p.Columns = []Mapping{{Name: "id"}, {Name: "ID"}} },
		"Column has no default value. column: id":         func(p *Plan) { p.Columns = []Mapping{{Name: "v"}} },
		"Mapping column is not in table. column: w":       func(p *Plan) { p.Columns = []Mapping{{Name: "w", Expr: first("id")}} },
		"unknown reference column, column=v, reference=w": func(p *Plan) { p.Columns = []Mapping{{Name: "v", Expr: first("w")}} },
		"Only primary key table support partial update":   func(p *Plan) { p.PartialUpdate = true },
		"key column id not in partial update columns":     func(p *Plan) { p.PrimaryKey, p.PartialUpdate, p.Columns = true, true, []Mapping{{Name: "v"}} },
	} {
		plan := job(schema.V35, CSV, of(schema.Int))
		change(&plan)
		equal(t, "Check", fmt.Sprint(Check(plan)), want)
		equal(t, "Run", verdict(consume(plan, "1,2")), "abort: "+want)
	}
}

// FuzzTheLogIsExactlyWhatTheTruthSays also shows that no input makes a scanner panic.
func FuzzTheLogIsExactlyWhatTheTruthSays(f *testing.F) {
	for options := range 256 {
		f.Add(uint8(options), `{"id":"x","v":[1,"\u00e9"],"d":[{"id":1}]}`, `[{"d":{"v":[{}]}}]`)
		f.Add(uint8(options), "1,\"[\"\"a\"\"]\"\n\\N,[]", `2,"\x`)
	}
	f.Fuzz(func(t *testing.T, options uint8, a, b string) {
		plan := job(schema.Versions()[options&3], Format(options>>2&1), arrayOf(varchar(3)))
		plan.Strict, plan.JSON.StripOuterArray, plan.CSV.TrimSpace = options&8 != 0, options&16 != 0, options&16 != 0
		if options&32 != 0 {
			plan.JSON.Root, plan.CSV.Enclose = "$.d", '"'
		}
		if options&64 != 0 {
			plan.JSON.Paths, plan.CSV.Escape = `["$.d[0].id", "$.v"]`, '\\'
		}
		if options&128 != 0 {
			plan.Table[1].Type, plan.CSV.RowDelimiter = of(schema.DateTime), "\r\n"
		}
		result := consume(plan, a, b+" ")
		rejections := result.Truth.Rejected
		if result.Abort != nil {
			rejections = append(rejections, result.Abort.Cause)
		}
		var log strings.Builder
		for _, r := range rejections {
			if r.Logged() {
				fmt.Fprintf(&log, "Error: %s. Row: %s%s\n", r.Message, r.RowText, r.Meta)
			}
		}
		equal(t, "log", string(result.ErrorLog), log.String())
	})
}
