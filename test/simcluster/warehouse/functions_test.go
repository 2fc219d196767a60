package warehouse

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Each expression is computed twice: by SQLite over a stored row, and by a Program over the same row.
func TestExpressionsHaveStarRocksValues(t *testing.T) {
	t.Parallel()
	c := open(t, Options{TimeZone: "Asia/Shanghai"},
		"CREATE TABLE t (i INT, s STRING, z STRING, p DECIMAL(10,2), f DOUBLE, at DATETIME, j JSON)",
		`INSERT INTO t VALUES (7, 'Héllo_%', NULL, -12.35, 2.5, '2024-01-31 10:20:30', '{"b":[1,{"c":"x"}],"a":1.5,"n":null,"x.y":true}')`)
	row := c.run("SELECT * FROM t").Rows[0]
	for _, test := range [][2]string{
		{"i / 2", "3.5"}, {"i DIV 2", "3"}, {"-i % 4", "-3"}, {"i / 0", "NULL"}, {"i * 2147483647", "15032385529"},
		{"p * p", "152.5225"}, {"p + 0.005", "-12.345"}, {"p / 3", "-4.11666667"}, {"f + i", "9.5"}, {"i + '1.5'", "8.5"},
		{"i + 9223372036854775808", "9223372036854775815"}, {"~i & 12", "8"},
		{"i = 1 || i = 7", "1"}, {"z = 'a' OR i = 1", "NULL"}, {"z = 'a' AND i = 1", "0"}, {"NOT z IS NULL", "0"}, {"z <=> NULL", "1"},
		{"s = 'héllo_%'", "0"}, {"i != 7", "0"}, {"i <= 7.0", "1"}, {"p < -2", "1"}, {"i < '10'", "1"}, {"i = '7.5'", "0"},
		{"i IN (1, NULL)", "NULL"}, {"i IN (7, NULL)", "1"}, {"i NOT IN (1, 2)", "1"}, {"i BETWEEN 1 AND 7", "1"}, {"at > '2024-1-31'", "1"},
		{"s LIKE 'h%'", "0"}, {`s LIKE 'H_llo\_\%'`, "1"}, {`s LIKE 'H\_%'`, "0"}, {"s NOT LIKE '%.%'", "1"}, {"s REGEXP 'l+o'", "1"},
		{"CAST(s AS INT)", "NULL"}, {"CAST(concat(i, '.5') AS INT)", "NULL"}, {"CAST(p AS INT)", "-12"}, {"CAST(i * 100 AS TINYINT)", "NULL"},
		{"CAST(p AS DECIMAL(5,1))", "-12.4"}, {"CAST(s AS VARCHAR(2))", "Héllo_%"}, {"CAST(at AS DATE)", "2024-01-31"},
		{"CAST(at AS BIGINT)", "20240131102030"}, {"CAST(f AS BOOLEAN)", "1"}, {"[i, NULL]", "[7,null]"},
		{"array_length([i, NULL])", "2"}, {"array_remove([i, NULL, 1], NULL)", "[7,1]"}, {"array_remove([i, NULL, 1], 7)", "[null,1]"},
		{"CASE i WHEN 1 THEN 'a' WHEN 7 THEN i END", "7"}, {"CASE WHEN z = 'a' THEN 1 ELSE p END", "-12.35"}, {"if(z, 1, 2)", "2"},
		{"coalesce(z, s)", "Héllo_%"}, {"ifnull(nullif(i, 7), 0)", "0"}, {"greatest(i, p, 10)", "10.00"}, {"least(s, z)", "NULL"},
		{"length(s)", "8"}, {"char_length(s)", "7"}, {"upper(s)", "HéLLO_%"}, {"lower(s)", "héllo_%"}, {"trim(concat(' ', i, '\t'))", "7\t"},
		{"concat(s, z)", "NULL"}, {"concat_ws('-', i, z, p)", "7--12.35"}, {"substr(s, 2, 3)", "éll"}, {"substr(s, -2)", "_%"}, {"substr(s, 0)", ""},
		{"left(s, 2)", "Hé"}, {"right(s, 99)", "Héllo_%"}, {"instr(s, 'l')", "3"}, {"locate('l', s, 4)", "4"}, {"replace(s, 'l', '')", "Héo_%"},
		{"split_part(s, 'l', -1)", "o_%"}, {"split_part(s, 'l', 4)", "NULL"}, {"starts_with(s, 'H')", "1"}, {"ends_with(s, 'H')", "0"},
		{"lpad(i, 4, 'ab')", "aba7"}, {"regexp_extract(s, '(l+)(o)', 1)", "ll"}, {`regexp_replace(s, '(l+)', '$<\\1>')`, "Hé$<ll>o_%"},
		{"md5(left(s, 0))", "d41d8cd98f00b204e9800998ecf8427e"}, {"left(sha2(left(s, 0), 256), 8)", "e3b0c442"},
		{"hex(left(s, 2))", "48C3A9"}, {"hex(i + 8)", "F"}, {"unhex(concat('00ff', i, i))", "\x00\xffw"},
		{"concat(i, unhex('00ff'))", "7\x00\xff"}, {"to_base64(i)", "Nw=="}, {"from_base64(to_base64(s))", "Héllo_%"},
		{"round(f)", "3"}, {"round(p, 1)", "-12.4"}, {"round(i / 3, 2)", "2.33"}, {"abs(p)", "12.35"}, {"floor(p)", "-13"}, {"ceil(f)", "3"},
		{"now()", "2024-03-15 20:00:00"}, {"now(3)", "2024-03-15 20:00:00.123000"}, {"utc_timestamp()", "2024-03-15 12:00:00"},
		{"date_add(at, INTERVAL 1 MONTH)", "2024-02-29 10:20:30"}, {"date_sub(at, INTERVAL i HOUR)", "2024-01-31 03:20:30"},
		{"at - INTERVAL 1 DAY", "2024-01-30 10:20:30"}, {"date_trunc('week', at)", "2024-01-29 00:00:00"},
		{"date_trunc('month', date(at))", "2024-01-01"}, {"date_format(at, '%Y/%m/%d %H:%i:%s.%f %%')", "2024/01/31 10:20:30.000000 %"},
		{"unix_timestamp(at)", "1706667630"}, {"from_unixtime(i)", "1970-01-01 08:00:07"}, {"convert_tz(at, '+08:00', 'America/New_York')", "2024-01-30 21:20:30"},
		{"str_to_date(concat(i, '/Feb/24'), '%d/%b/%y')", "2024-02-07"}, {"str_to_date(s, '%Y')", "NULL"},
		{"str_to_date('2024-02-30 01:02:03', '%Y-%m-%d %T')", "NULL"}, {"timestampdiff(MINUTE, at, '2024-01-31 10:22:29')", "1"},
		{"timestampdiff(MONTH, at, '2024-03-30')", "1"}, {"datediff('2024-02-01', at)", "1"},
		{"j->'b[1]'", `{"c": "x"}`}, {"j->'$.b[1].c'", `"x"`}, {"CAST(j->'b[1].c' AS STRING)", "x"}, {`get_json_string(j, '$."x.y"')`, "true"},
		{"get_json_string(j, '$.n')", "NULL"}, {"get_json_int(CAST(j AS STRING), '$.b[0]')", "1"}, {"get_json_double(j, '$.a')", "1.5"},
		{"json_query(j, '$.b[*].c')", `["x"]`}, {"json_exists(j, '$.n')", "1"}, {"json_exists(j, '$.q')", "0"}, {"json_length(j, '$.b')", "2"},
		{"json_keys(j)", `["a", "b", "n", "x.y"]`}, {"parse_json(concat('{', s))", "NULL"}, {"j->'a' < 10", "1"},
		{"json_object('s', s, 'i', i, 'z', z, 't', i > 1)", `{"i": 7, "s": "Héllo_%", "t": true, "z": null}`},
		{"concat(current_user(), version(), @@time_zone)", "'root'@'%'5.1.0Asia/Shanghai"},
	} {
		c.want("SELECT "+test[0]+" FROM t", test[1])
		e, err := sqlparse.ParseExpr(test[0], schema.V33)
		must(t, err)
		p, err := c.w.Compile(e, c.table("t").Columns, "")
		must(t, err)
		v, err := p.Eval(row)
		if got := render([][]schema.Value{{v}}); err != nil || got != test[1] {
			t.Errorf("the program %s gives %q, %v; want %q", test[0], got, err, test[1])
		}
	}
}

func TestAStringEqualsANumberByTheReleasesRule(t *testing.T) {
	t.Parallel()
	for version, want := range map[schema.Version]string{schema.V31: "0", schema.V33: "1"} {
		open(t, Options{Version: version}, "CREATE TABLE t (s STRING)", "INSERT INTO t VALUES ('07')").want("SELECT s = 7 FROM t", want)
	}
}

func TestWideNumbersOrderByValue(t *testing.T) {
	t.Parallel()
	random, typ := rand.New(rand.NewPCG(1, 2)), decimalType(30, 3)
	for range 2000 {
		x, y := big.NewRat(random.Int64()>>random.IntN(64)-500, 1000), big.NewRat(random.Int64()>>random.IntN(64)-500, -1000)
		a, b := fromRat(x, typ), fromRat(y, typ)
		if order(a, b) != x.Cmp(y) || toRat(a, typ).Cmp(x) != 0 {
			t.Fatalf("%v and %v are stored as %q and %q", x, y, a, b)
		}
	}
}

func TestProgramsRefuseWhatNeedsMoreThanARow(t *testing.T) {
	t.Parallel()
	c := open(t, Options{})
	for _, text := range []string{"count(a)", "b", "(SELECT 1)", "nope(a)", "row_number() OVER ()"} {
		e, err := sqlparse.ParseExpr(text, schema.V33)
		must(t, err)
		if _, err := c.w.Compile(e, textColumns("a"), ""); err == nil {
			t.Errorf("%s compiled", text)
		}
	}
}
