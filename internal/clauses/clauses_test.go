package clauses

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/starrocks"
)

func TestPrintedAndTypedClausesReadAlike(t *testing.T) {
	t.Parallel()
	want := Clauses{
		Columns: []Item{{"id", ""}, {"order", ""}, {"a-b", ""}, {"it's (x)", ""}, {"t", "concat(`order`, ',\\n)', `a-b`, `it's (x)`)"}},
		Where:   "`order` IN (1, 2)",
	}
	for _, c := range [][2]string{
		{"id,order,a-b,it's (x),t=concat(order, ',\n)', a-b, it's (x))", "order IN (1, 2)"},
		{"id,order,a-b,it's (x),t=concat(`order`, ',\n)', `a-b`, `it's (x)`)", "`order` IN (1, 2)"},
		{
			"columns (id, `order`,\r\n `a-b` , -- why, and\r\n`it's (x)`, `t` = concat(`order`,\r\n ',\\n)', /* , */ `a-b`, `it's (x)`))\r\n",
			"Where\r\n`order` IN (1, 2)\r\n",
		},
	} {
		got, err := Parse(c[0], c[1])
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", c, err, diff)
		}
	}
}

func TestBrokenClausesNameTheirFault(t *testing.T) {
	t.Parallel()
	for columns, want := range map[string]string{
		"a,,b": "entry 2 of COLUMNS: it has no name", "a,": "no name", "t = f(a": "( is not closed", "t = 'a": "quote is not closed",
		"t = a +": "operand is missing", "t = a b": "b is out of place", "t = a); DROP TABLE x": "';'", "t = a) + (b": ") is out of place",
		"`a` b": "must follow a", "`a": "backquote", objectName + "1b2c": ErrUnprinted.Error(),
	} {
		if _, err := Parse(columns, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", columns, err, want)
		}
	}
}

func TestRefsAreOnlyColumns(t *testing.T) {
	t.Parallel()
	for expression, want := range map[string]string{
		"a + A * `b c` + 'd' + 1e3 + 2x":                                   "a|b c|2x",
		"CAST(day AS DECIMAL64(10,2)) + convert(b, ARRAY<INT>)[i]":         "day|b|i",
		"date_add(date, INTERVAL n DAY) > DATE '2024-01-01'":               "date|n",
		"TIMESTAMPDIFF(DAY, a, now()) + extract(year from b)":              "a|b",
		"CASE WHEN end IS NOT NULL THEN interval - 1 ELSE TRUE END":        "end|interval",
		"concat(array_map((x, y) -> x + y + k, a, b), x, j->'f', s.field)": "k|a|b|x|j|s",
		"a NOT BETWEEN b AND current_timestamp OR db.udf(c) LIKE @v":       "a|b|c",
		"ARRAY<INT>[a, 1]": "a",
	} {
		if got := strings.Join(Item{Expr: expression}.Refs(), "|"); got != want {
			t.Errorf("%s: got %s, want %s", expression, got, want)
		}
	}
}

func TestOnlyExpressionsWithOneReadingAreTrusted(t *testing.T) {
	t.Parallel()
	for trusted, expressions := range map[bool][]string{
		true: {
			"a * 100", "-1 * a", "a > -1", "f(a + b, c * d) / 2", "((a > 0) AND (b IS NOT NULL)) OR (NOT (c NOT IN (1, 2)))",
			"a BETWEEN 1 AND 2", "CASE WHEN a > 0 THEN b + 1 ELSE c - 1 END", "CAST(a + b AS ARRAY<INT>)", "j->'a' = '1 + 2 * 3'",
		},
		false: {
			"a + b * 100", "-1 * a + b", "a - b - c", "a + b > 0", "f(a / b * c)", "a + b IS NULL", "a BETWEEN 1 AND b + c",
			"~ a & b", "(a) OR (b) IS NULL", "NOT (a) = b", "(a > 0) AND (b % 2 = 0)",
		},
	} {
		for _, e := range expressions {
			_, err := Resolve(starrocks.Settings{Where: e}, starrocks.Table{}, Override{})
			if trusted != (err == nil) || err != nil && (!errors.Is(err, ErrUntrusted) || !strings.Contains(err.Error(), e)) {
				t.Errorf("%s: %v", e, err)
			}
		}
	}
}

func TestOverridesSupplyParenthesesAndNothingElse(t *testing.T) {
	t.Parallel()
	job := starrocks.Settings{Columns: "a,b,t=-1 * a + b * 100.0,u=CAST(a AS DECIMAL64(9,2))", Where: "(a % 2 != 0) AND (NOT (b LIKE 'x'))"}
	typed := Override{Columns: "T = -(`A` + b) * 100", Where: `(a MOD 2) <> 0 && b not like "x"`}
	got, err := Resolve(job, starrocks.Table{}, typed)
	want := Clauses{[]Item{{"a", ""}, {"b", ""}, {"t", "-(`A` + b) * 100"}, {"u", "CAST(a AS DECIMAL64(9,2))"}}, typed.Where}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, c := range []struct {
		s    starrocks.Settings
		o    Override
		want error
	}{
		{job, Override{Where: typed.Where}, ErrUntrusted},
		{job, Override{Columns: typed.Columns}, ErrUntrusted},
		{job, Override{"t = -(a + b) * 10", typed.Where}, ErrMismatch},
		{job, Override{"t = -(a - b) * 100", typed.Where}, ErrMismatch},
		{job, Override{"b, a, " + typed.Columns, typed.Where}, ErrMismatch},
		{job, Override{typed.Columns + ", v = 1", typed.Where}, ErrMismatch},
		{job, Override{typed.Columns, "a % 2 != 0 AND b LIKE 'x'"}, ErrMismatch},
		{starrocks.Settings{}, Override{Where: "a"}, ErrMismatch},
		{starrocks.Settings{Columns: "a,t=date_add(a, INTERVAL 1 DAY)"}, Override{Columns: "t = date_add(a, 1)"}, nil},
		{starrocks.Settings{Columns: "a,t=substr(a, 1)"}, Override{Columns: "t = substr(a, 2)"}, ErrMismatch},
		{starrocks.Settings{Columns: objectName + "1," + objectName + "2"}, Override{}, ErrUnprinted},
		{starrocks.Settings{Columns: objectName + "1," + objectName + "2"}, Override{Columns: "t = a"}, ErrUnprinted},
		{starrocks.Settings{Columns: objectName + "1," + objectName + "2"}, Override{Columns: "a, t = a"}, nil},
	} {
		if _, err := Resolve(c.s, starrocks.Table{}, c.o); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v, want %v", c.o, err, c.want)
		}
	}
}

func TestResolveRestoresNamesThatWerePrintedBare(t *testing.T) {
	t.Parallel()
	table := starrocks.Table{Columns: []starrocks.Column{{Name: "unit price"}}}
	got, err := Resolve(starrocks.Settings{Columns: "a,b,c", Where: "unit price > 0"}, table, Override{Columns: "`a,b`, c"})
	if diff := cmp.Diff(Clauses{[]Item{{"a,b", ""}, {"c", ""}}, "`unit price` > 0"}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestSubstituteLeavesTextAndFunctionsAlone(t *testing.T) {
	t.Parallel()
	got, err := Substitute("day(day) * `day` + length('day') + n", func(column string) starrocks.Raw {
		return map[string]starrocks.Raw{"day": "x + 1"}[column]
	})
	if want := starrocks.Raw("day((x + 1)) * (x + 1) + length('day') + `n`"); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAlterRisksNameEachDamage(t *testing.T) {
	t.Parallel()
	safe := starrocks.Job{Name: "订单_1", Table: "t", Settings: starrocks.Settings{
		Columns: "order,t=`order` + 1", Where: "(t > 0) AND (t < 9)", ColumnSeparator: `\t`, RowDelimiter: "0x0a",
	}}
	if risks := AlterRisks(safe); risks != nil {
		t.Errorf("a safe job has risks: %q", risks)
	}
	for want, change := range map[string]func(*starrocks.Job){
		"job name my-job":  func(j *starrocks.Job) { j.Name = "my-job" },
		"table name order": func(j *starrocks.Job) { j.Table = "order" },
		"would become x01": func(j *starrocks.Job) { j.Settings.ColumnSeparator = `\x01` },
		"row delimiter":    func(j *starrocks.Job) { j.Settings.RowDelimiter = "'" },
		"t = a + b * 2":    func(j *starrocks.Job) { j.Settings.Columns = "a,b,t=a + b * 2" },
		"the name a-b":     func(j *starrocks.Job) { j.Settings.Columns = "a-b,t=abs(a-b)" },
		"the name order":   func(j *starrocks.Job) { j.Settings.Where = "order > 0" },
		"cannot be read":   func(j *starrocks.Job) { j.Settings.Columns = objectName + "1" },
	} {
		job := safe
		change(&job)
		if risks := AlterRisks(job); len(risks) != 1 || !strings.Contains(risks[0], want) {
			t.Errorf("got %q, want %q", risks, want)
		}
	}
}

func TestHeadersEqualTheJobsSettings(t *testing.T) {
	t.Parallel()
	csv := starrocks.Settings{
		Format: "csv", TimeZone: "UTC", ColumnSeparator: "§", RowDelimiter: "\r\n", Enclose: '"', Strict: true,
		Partitions: []string{"p1", "p2"}, PartialUpdate: true, MergeCondition: "v",
	}
	got, err := TargetHeaders(csv, Clauses{[]Item{{"a b", ""}, {"v", "1"}}, "v > 0"})
	if diff := cmp.Diff(map[string]string{
		"format": "csv", "timezone": "UTC", "column_separator": "§", "row_delimiter": `\x0d0a`, "enclose": `"`, "strict_mode": "true",
		"trim_space": "false", "columns": "`a b`,`v`=1", "where": "v > 0", "partitions": "p1,p2", "partial_update": "true", "merge_condition": "v",
	}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	got, err = Headers(starrocks.Settings{Format: "avro", JSONPaths: "[\n\"$.a b\"\n]", JSONRoot: "$.x", PartialUpdate: true}, Clauses{})
	if diff := cmp.Diff(map[string]string{"format": "json", "strict_mode": "false", "jsonpaths": `["$.a b"]`}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	csv.Escape = ' '
	if _, err := Headers(csv, Clauses{}); !errors.Is(err, ErrNoHeader) {
		t.Errorf("a space as escape: %v", err)
	}
}

// Whatever parses is written back as SQL that parses to the same, and nothing panics.
func FuzzParse(f *testing.F) {
	f.Add("a-b,order,t=concat(a-b, 'x\n', order)", "(a > 0) AND (b IS NOT NULL)")
	f.Add("COLUMNS(`a``b`, t = array_map((x, y) -> x + y, a, b))", "CASE a WHEN 1 THEN CAST(b AS INT) END BETWEEN -1 AND 2")
	f.Fuzz(func(t *testing.T, columns, where string) {
		s := starrocks.Settings{Columns: columns, Where: where}
		AlterRisks(starrocks.Job{Settings: s})
		_, _ = Resolve(s, starrocks.Table{}, Override{columns, where})
		c, err := Parse(columns, where)
		if err != nil {
			return
		}
		for _, it := range append(c.Columns, Item{Expr: c.Where}) {
			if it.Expr == "" {
				continue
			}
			sql, err := Substitute(it.Expr, func(string) starrocks.Raw { return "" })
			if got := (Item{Expr: string(sql)}).Refs(); err != nil || !slices.Equal(got, it.Refs()) {
				t.Fatalf("%q became %q, which reads %q: %v", it.Expr, sql, got, err)
			}
		}
	})
}
