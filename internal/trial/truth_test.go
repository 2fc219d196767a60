package trial_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	orders = `id INT NOT NULL, name VARCHAR(5) NULL, amount DECIMAL(6,2) NULL, day DATE NOT NULL`
	months = `PARTITION BY RANGE (day) (PARTITION p1 VALUES LESS THAN ("2024-02-01"), PARTITION p2 VALUES LESS THAN ("2024-03-01"),
		PARTITION p4 VALUES [("2024-04-01"), ("2024-05-01")))`
)

var (
	csvOrders = []string{
		"1,ann,1.5,2024-01-01", "2,bob,1.5", "3,bob,1,2024-01-01,x", "x,cy,1,2024-01-01", "5,toolong,1,2024-01-01", "6,d,99999,2024-01-01",
		"7,e,1,someday", `8,\N,\N,2024-01-01`, "9,\xff,1,2024-01-01", `\N,f,1,2024-01-01`, "99999999999,g,1,2024-01-01",
	}
	jsonOrders = []string{
		`{"id":1,"name":"ann","amount":1.5,"day":"2024-01-01"}`, `{}`, " {\n\"id\": \"x\",\n \"day\": \"2024-01-01\" }\n",
		`{"id":4,"name":"toolong","day":"2024-01-01"}`, `{"id":5,"amount":99999,"day":"2024-01-01"}`, `{"id":6,"day":"someday"}`,
		`{"id":7,"amount":"much","day":"2024-01-01"}`, `{"amount":-99999,"day":"2024-01-01"}`, `{"id":9,,"day":"2024-01-01"}`,
		`{"srdlq_n":1,"id":10,"day":"2024-01-01"}`,
	}
)

// Each case pins its verdicts too, so that it cannot pass by missing what it is about.
var cases = []struct {
	name string
	spec
	rows []string
	want string
}{
	{"CSV", spec{columns: orders, clauses: commas, properties: asCSV}, csvOrders, "LRRRLLRLRRR"},
	{"strict CSV", spec{columns: orders, clauses: commas, properties: asCSV + strict}, csvOrders, "LRRRRRRLRRR"},
	{"JSON", spec{columns: orders, properties: asJSON}, jsonOrders, "LRRLRRLRRL"},
	{"strict JSON", spec{columns: orders, properties: asJSON + strict}, jsonOrders, "LRRRRRRRRL"},
	{
		"enclose and escape",
		spec{columns: orders, clauses: commas, properties: asCSV + strict + `, "enclose" = "'", "escape" = "\\", "trim_space" = "true"`},
		[]string{"'1','a,b',1,2024-01-01", "2,'a\nb',1,2024-01-01", "3,'a\nlong one',1,2024-01-01", `4,a\,b,1,2024-01-01`, " 5 , 'ab' ,1,2024-01-01", "6,'a,b'"},
		"LLRLLR",
	},
	{
		"other delimiters",
		spec{columns: orders, clauses: `COLUMNS TERMINATED BY "\\x01", ROWS TERMINATED BY "|"`, properties: asCSV + strict},
		[]string{"1\x01a\nb\x011\x012024-01-01", "2,a,1,2024-01-01", "x\x01a\x011\x012024-01-01"},
		"LRR",
	},
	{
		"jsonpaths",
		spec{columns: orders, clauses: "COLUMNS (id, day, name)", properties: asJSON + strict + `, "jsonpaths" = "[ \"$.k.id\",\n\"$.days[0]\", \"$.n\"]"`},
		[]string{`{"k":{"id":1},"days":["2024-01-01"]}`, `{"id":2,"days":["2024-01-01"]}`, `{"k":{"id":3},"days":["2024-01-01"],"n":"toolong"}`, `{"k":{"id":4},"days":7}`},
		"LRRR",
	},
	{
		"NOT NULL by an expression, in the job's zone",
		spec{
			columns: orders, layout: months, clauses: "COLUMNS (id, ts, first, last, day = from_unixtime(ts), name = concat(first, last))",
			properties: asJSON + `, "timezone" = "Asia/Tokyo"`,
		},
		[]string{`{"id":1,"ts":1704067200}`, `{"id":2,"ts":"soon"}`, `{"id":3,"ts":1709222400}`, `{"id":4,"ts":1704067200,"first":"abc","last":"def"}`,
			`{"ts":1704067200,"first":"abc","last":"def"}`, `{"id":6,"ts":1704067200,"first":"` + strings.Repeat("é", 80) + `","last":"x"}`},
		"LRRRRR",
	},
	{
		"WHERE before the sink and after the reader",
		spec{columns: orders, clauses: "WHERE id > 10", properties: asJSON + strict},
		[]string{
			`{"id":11,"day":"2024-01-01"}`, `{"id":1,"day":"2024-01-01"}`, `{"id":2}`, `{"id":12}`, `{"day":"2024-01-01"}`,
			`{"id":3,"amount":99999,"day":"2024-01-01"}`, `{"id":13,"amount":99999,"day":"2024-01-01"}`, `{"id":4,"name":"toolong"}`,
		},
		"LUURUURR",
	},
	{
		"WHERE with parentheses, a default and a time zone",
		spec{
			columns: `id INT NOT NULL, n INT NOT NULL DEFAULT "2", at DATETIME NULL, made DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP, u VARCHAR(36) NOT NULL DEFAULT (uuid())`,
			clauses: commas + ", COLUMNS (id, at), WHERE (id + n) * 2 > 9 AND unix_timestamp(at) < 1704067200", properties: asCSV + `, "timezone" = "+09:00"`,
			typed: clauses.Override{Where: "(id + n) * 2 > 9 AND unix_timestamp(at) < 1704067200"},
		},
		[]string{"3,2024-01-01 08:00:00", "2,2024-01-01 08:00:00", "3,2024-01-01 09:00:00"},
		"LUU",
	},
	{
		"ranges with a hole",
		spec{columns: "id INT NOT NULL, day DATE NULL", layout: months, clauses: commas, properties: asCSV},
		[]string{"1,1999-01-01", "2,2024-02-29", "3,2024-03-01", "4,2024-04-01", "5,2024-05-01", `6,\N`},
		"LLRLRL",
	},
	{
		"only some partitions",
		spec{columns: "id INT NOT NULL, day DATE NULL", layout: months, clauses: commas + ", PARTITION (p2)", properties: asCSV},
		[]string{"1,2024-01-31", "2,2024-02-01", `3,\N`},
		"RLR",
	},
	{
		"ranges of two columns",
		spec{columns: "id INT NOT NULL, n BIGINT NULL", clauses: commas, properties: asCSV, layout: `PARTITION BY RANGE (id, n)
			(PARTITION a VALUES [("1", "5"), ("3", "2")), PARTITION b VALUES [("10", "0"), (MAXVALUE, MAXVALUE)))`},
		[]string{"1,4", "1,5", "2,-9", "3,1", "3,2", `10,\N`, "2147483647,0"},
		"RLLLRRL",
	},
	{
		"a list",
		spec{columns: "id INT NOT NULL, city VARCHAR(20) NOT NULL", properties: asJSON,
			layout: `PARTITION BY LIST (city) (PARTITION a VALUES IN ("Oslo", "L'Aquila"), PARTITION b VALUES IN ("a, <b>?"))`},
		[]string{`{"id":1,"city":"Oslo"}`, `{"id":2,"city":"oslo"}`, `{"id":3,"city":"L'Aquila"}`, `{"id":4,"city":"a, <b>?"}`, `{"id":5}`},
		"LRLLR",
	},
	{
		"a list of pairs",
		spec{columns: "id INT NOT NULL, day DATE NOT NULL", clauses: commas, properties: asCSV,
			layout: `PARTITION BY LIST (id, day) (PARTITION a VALUES IN (("1", "2024-01-01"), ("2", "2024-01-02")), PARTITION b VALUES IN (("3", "2024-01-01")))`},
		[]string{"1,20240101", "1,2024-01-02", "2,2024-01-02", "3,2024-01-01"},
		"LRLL",
	},
	{
		"automatic partitions",
		spec{columns: "id INT NOT NULL, day DATE NOT NULL", layout: "PARTITION BY date_trunc('day', day)", clauses: commas, properties: asCSV},
		[]string{"1,2031-01-01", "2,never"},
		"LR",
	},
	{
		"generated columns, whose fields escape strict mode",
		spec{
			columns: "id INT NOT NULL, n INT NULL, name VARCHAR(5) NULL, twice BIGINT NULL AS n * 2, tag VARCHAR(6) NULL AS concat(name, '!!')",
			clauses: commas + ", WHERE twice IS NULL OR twice > 2", properties: asCSV + strict,
			typed: clauses.Override{Where: "twice IS NULL OR twice > 2"},
		},
		[]string{"1,2,a", "2,1,a", "3,many,a", "4,2,abcde", "5,1,abcde", "6,2,abcdef", "x,1,a"},
		"LULRURR",
	},
	{
		"a generated column that may have lost parentheses",
		spec{columns: "id INT NOT NULL, n INT NULL, small DECIMAL(3,0) NULL AS (n - n) * 100", layout: "PRIMARY KEY (id)", clauses: commas, properties: asCSV},
		[]string{"1,500", "x,1"},
		"LR",
	},
	{
		"a primary key with __op in the row",
		spec{columns: "id INT NOT NULL, name VARCHAR(5) NOT NULL", layout: "PRIMARY KEY (id)", properties: asJSON + strict},
		[]string{`{"id":1,"name":"a"}`, `{"id":1,"name":"a","__op":1}`, `{"id":1,"__op":1}`, `{"id":1,"name":"a","__op":"remove"}`},
		"LLRR",
	},
	{
		"a primary key with __op computed",
		spec{
			columns: "id INT NOT NULL, name VARCHAR(5) NOT NULL", layout: "PRIMARY KEY (id)", properties: asCSV,
			clauses: commas + ", COLUMNS (op, id, name, __op = if(op = 'd', 1, 0))",
		},
		[]string{"u,1,a", "d,1,a", `d,1,\N`},
		"LLR",
	},
	{
		"a partial update",
		spec{columns: orders, layout: "PRIMARY KEY (id)", clauses: "COLUMNS (id, name)", properties: asJSON + `, "partial_update" = "true"`},
		[]string{`{"id":1,"name":"a"}`, `{"name":"a"}`},
		"LR",
	},
	{
		"AUTO_INCREMENT",
		spec{columns: "id BIGINT NOT NULL AUTO_INCREMENT, n INT NOT NULL", layout: "PRIMARY KEY (id)", clauses: commas, properties: asCSV},
		[]string{"1", "x", "1,2"},
		"LRR",
	},
	{
		"an aggregate table",
		spec{columns: "id INT NOT NULL, n BIGINT SUM NOT NULL, tags ARRAY<INT> REPLACE NULL", layout: "AGGREGATE KEY (id)", properties: asJSON + strict},
		[]string{`{"id":1,"n":1,"tags":[1]}`, `{"id":1,"n":1}`, `{"id":1}`, `{"id":1,"n":1,"tags":1}`},
		"LLRR",
	},
	{
		"odd names",
		spec{
			columns: "id INT NOT NULL, `order` INT NOT NULL, `unit price?` INT NULL, `größe` VARCHAR(2) NULL, srdlq_n INT NOT NULL, n INT NULL, failed INT NULL",
			clauses: "COLUMNS (id, `order`, `unit price?`, `größe`, srdlq_n), WHERE `unit price?` > `order`", properties: asJSON + strict,
		},
		[]string{
			`{"id":1,"order":1,"unit price?":2,"srdlq_n":1}`, `{"id":2,"order":3,"unit price?":2,"srdlq_n":1}`,
			`{"id":3,"order":1,"unit price?":2}`, `{"id":4,"größe":"XXL"}`,
		},
		"LURR",
	},
}

func TestVerdictsAndReasonsAreTheJobs(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				name, o := f.create(t, c.spec)
				want, s := f.truth(t, name, c.rows), f.open(t, o)
				if initials(want) != c.want {
					t.Errorf("the job's verdicts are %s, want %s", initials(want), c.want)
				}
				if diff := cmp.Diff(want, try(t, s, false, c.rows...)); diff != "" {
					t.Errorf("results (-job +trial):\n%s", diff)
				}
				if got := initials(try(t, s, true, c.rows...)); got != c.want {
					t.Errorf("in bulk the verdicts are %s, want %s", got, c.want)
				}
			})
		}
		if left := f.scratchTables(); len(left) > 0 {
			t.Errorf("tables are left: %v", left)
		}
	})
}

func randomOrders(seed uint64, n int) []string {
	rng := rand.New(rand.NewPCG(seed, 0))
	pick := func(values ...string) string { return values[rng.IntN(len(values))] }
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"id":%s,"word":%s,"amount":%s,"day":%s}`, pick("1", "20", "30", `"x"`, "null", "13", `"seven"`),
			pick(`"a"`, `"b"`, `"toolong"`, "null"), pick("1", "2.5", "99999", `"much"`), pick(`"2024-01-01"`, `"2024-02-01"`, `"2024-03-01"`, `"no"`))
	}
	return rows
}

var mixed = spec{columns: orders, layout: months, clauses: "COLUMNS (id, word, amount, day, name = upper(word)), WHERE id > 5", properties: asJSON + strict}

func TestRandomRowsWithConversionsThatNoReleaseHas(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		f.AcceptValue("id", "seven", "7")
		f.RejectValue("id", "13")
		rows := randomOrders(uint64(f.Version()), 400)
		name, o := f.create(t, mixed)
		if diff := cmp.Diff(f.truth(t, name, rows), try(t, f.open(t, o), false, rows...)); diff != "" {
			t.Errorf("results (-job +trial):\n%s", diff)
		}
	})
}

func TestExplainedRowsTakeThreeLoadsHoweverMany(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		rows := randomOrders(1, 5000)
		name, o := f.create(t, mixed)
		want, s := f.truth(t, name, rows), f.open(t, o)
		if got := try(t, s, true, rows...); initials(got) != initials(want) {
			t.Errorf("verdicts are\n%s, want\n%s", initials(got), initials(want))
		}
		if traffic := f.Traffic(); traffic.StreamLoads != 3 || traffic.LogRequests != 0 {
			t.Errorf("traffic is %+v, want 3 loads and no logs", traffic)
		}
		if size := int64(len(strings.Join(rows, ""))); s.Bytes() < size || s.Bytes() > 4*size {
			t.Errorf("%d bytes were loaded for rows of %d", s.Bytes(), size)
		}
	})
}

func TestStrictFindsValuesThatBecomeNull(t *testing.T) {
	const columns = "id INT NOT NULL, n INT NULL, m INT NULL, twice BIGINT NULL, day DATE NULL, note VARCHAR(9) NULL"
	const list = "COLUMNS (id, n, m, ts, raw, twice = m * 2, day = to_date(ts), note = nullif(raw, '-'))"
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		for _, c := range []struct {
			spec
			rows []string
		}{
			{spec{columns: columns, clauses: commas + ", " + list, properties: asCSV}, []string{
				"1,1,1,2024-01-01,a", `2,\N,\N,\N,-`, "3,x,1,2024-01-01,a", "4,1,x,2024-01-01,a", "5,1,1,never,a",
			}},
			{spec{columns: columns, clauses: list, properties: asJSON}, []string{
				`{"id":1,"n":1,"m":1,"ts":"2024-01-01"}`, `{"id":2,"m":null,"raw":"-"}`, `{"id":3,"n":"x"}`, `{"id":4,"m":"x"}`, `{"id":5,"ts":"never"}`,
			}},
		} {
			name, o := f.create(t, c.spec)
			if got := initials(f.truth(t, name, c.rows)) + initials(try(t, f.open(t, o), false, c.rows...)); got != "LLLLLLLLLL" {
				t.Errorf("without Strict, job and trial say %s", got)
			}
			o.Strict = true
			var got []string
			for _, r := range try(t, f.open(t, o), false, c.rows...) {
				got = append(got, strings.TrimSpace(fmt.Sprint(r.Verdict, " ", r.Column, " ", r.Code, " ", r.Nulled)))
			}
			want := []string{"loaded   false", "loaded   false", "rejected n TYPE_MISMATCH false", "rejected m TYPE_MISMATCH true", "rejected ts TYPE_MISMATCH false"}
			if o.Settings.Format == "json" {
				want[3], want[4] = "rejected m TYPE_MISMATCH false", "rejected day TYPE_MISMATCH true"
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-want +got):\n%s", o.Settings.Format, diff)
			}
		}
	})
}

func TestTextThatIsNotOneRowIsUnknownAndSparesTheOthers(t *testing.T) {
	const good, goodJSON = "1,a,1,2024-01-01", `{"id":1,"day":"2024-01-01"}`
	quoted := spec{columns: orders, clauses: commas, properties: asCSV + `, "enclose" = "'"`}
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		for _, c := range []struct {
			spec
			rows []string
			want string
		}{
			{spec{columns: orders, clauses: commas, properties: asCSV}, []string{good, "", good + "\n" + good, "x"}, "L??R"},
			{quoted, []string{good, "2,'open,1,2024-01-01", good, "x", good + "\n" + good, good, "3,a,1,'2024-01-01"}, "L?LR?L?"},
			{
				spec{columns: orders, properties: asJSON},
				[]string{goodJSON, "[1]", "", "{\"id\":2,\"name\":\"\xff\"}", `{"id":3,,}`, goodJSON + goodJSON, "{}", goodJSON + " 5"}, "L???R?R?",
			},
			{
				spec{columns: "id INT NULL, raw VARCHAR(100) NULL", properties: asJSON + `, "jsonpaths" = "[\"$.id\", \"$\"]"`},
				[]string{"{}", `{"a":"` + strings.Repeat("a", 90) + `"}`, `{"a":"` + strings.Repeat("a", 100) + `"}`}, "L?R",
			},
		} {
			_, o := f.create(t, c.spec)
			results := try(t, f.open(t, o), false, c.rows...)
			if initials(results) != c.want {
				t.Errorf("%q: verdicts are %s, want %s", c.rows, initials(results), c.want)
			}
			for _, r := range results {
				if r.Verdict == trial.Unknown && r.Message == "" {
					t.Errorf("%q: an Unknown has no reason", c.rows)
				}
			}
		}
	})
}

var rounds = flag.Int("rounds", 15, "batches of damaged texts for each format")

// Whatever stands beside a text, it gets the verdict that it would alone, which is Unknown unless it is one row.
func TestDamagedTextsDoNotAffectEachOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35)
	rng := rand.New(rand.NewPCG(1, 0))
	for _, c := range []struct {
		properties, first string
		pieces            []string
	}{
		{asCSV + `, "enclose" = "'", "escape" = "\\", "trim_space" = "true"`, "1,", []string{"'", "'", "\n", ",", `\`, " ", "a", "'a\nb'"}},
		{asJSON, `{"id":1`, []string{"}", "}", "{", ",", `"`, `,"s":"}"`, "[", "]", `\`}},
	} {
		_, o := f.create(t, spec{columns: "id INT NOT NULL, s STRING NULL", clauses: commas, properties: c.properties})
		s, seen := f.open(t, o), ""
		for range *rounds {
			texts, alone := make([]string, 6), ""
			for i := range texts {
				texts[i] = c.first
				for range rng.IntN(5) {
					texts[i] += c.pieces[rng.IntN(len(c.pieces))]
				}
				alone += initials(try(t, s, true, texts[i]))
			}
			if got := initials(try(t, s, true, texts...)); got != alone {
				t.Errorf("%q: together %s, alone %s", texts, got, alone)
			}
			seen += alone
		}
		if !strings.Contains(seen, "L") || !strings.Contains(seen, "R") || !strings.Contains(seen, "?") {
			t.Errorf("the texts lack a verdict: %s", seen)
		}
	}
}

func TestAvroIsTriedAsJSON(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		id, err := f.RegisterSchema("orders", `{"type":"record","name":"order","fields":[{"name":"day","type":"string"},
			{"name":"key","type":["null",{"type":"record","name":"key","fields":[{"name":"id","type":"long"}]}]}]}`)
		must(t, err)
		var messages, objects []string
		for _, row := range []struct {
			id  int64
			day string
		}{{11, "2024-01-01"}, {1, "2024-01-01"}, {12, "someday"}, {13, "2024-03-01"}} {
			message, err := f.EncodeAvro(id, map[string]any{"day": row.day, "key": map[string]any{"key": map[string]any{"id": row.id}}})
			must(t, err)
			messages, objects = append(messages, message), append(objects, fmt.Sprintf(`{"day":%q,"key":{"id":%d}}`, row.day, row.id))
		}
		name, o := f.create(t, spec{
			columns: orders, layout: months, clauses: "COLUMNS (id, day), WHERE id > 10",
			properties: `"format" = "avro", "jsonpaths" = "[\"$.key.*.id\", \"$.day\"]"` + strict,
		})
		got := try(t, f.open(t, o), false, objects...)
		if diff := cmp.Diff(f.truth(t, name, messages), got); diff != "" || initials(got) != "LURR" {
			t.Errorf("verdicts are %s, and results (-job +trial):\n%s", initials(got), diff)
		}
	})
}

func TestAPastTableDecides(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		name, past := f.create(t, spec{columns: orders, layout: months, clauses: commas, properties: asCSV + strict})
		must(t, f.Exec("ALTER TABLE shop."+name+` ADD PARTITION p3 VALUES [("2024-03-01"), ("2024-04-01"))`,
			"ALTER TABLE shop."+name+" MODIFY COLUMN name VARCHAR(50) NULL"))
		today := past
		var err error
		today.Table, err = f.client.DescribeTable(t.Context(), "shop", name)
		must(t, err)
		rows := []string{"1,a,1,2024-03-05", "2,toolong,1,2024-01-01"}
		if got := initials(try(t, f.open(t, past), false, rows...)) + initials(try(t, f.open(t, today), false, rows...)); got != "RRLL" {
			t.Errorf("verdicts then and now are %s, want RRLL", got)
		}
		if target, err := f.Query("SELECT id FROM shop." + name); err != nil || len(target) > 0 {
			t.Errorf("the job's table holds %v, error %v", target, err)
		}
	})
}
