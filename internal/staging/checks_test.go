package staging

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	wideTable = `(id BIGINT NOT NULL, day DATE NOT NULL, small TINYINT NULL, price DECIMAL(5,2) NULL, note VARCHAR(6) NULL,
		paid BOOLEAN NULL, ratio FLOAT NULL, kind VARCHAR(8) NULL, cents INT NULL, origin VARCHAR(8) NOT NULL DEFAULT "web")
		DUPLICATE KEY (id) PARTITION BY RANGE (day) (PARTITION p1 VALUES [("2026-01-01"), ("2026-02-01")))
		DISTRIBUTED BY HASH (id)`
	wideColumns = "id, day, small, price, note, paid, ratio, kind, euros, cents = (euros + 1) * 100"
	wideClauses = "COLUMNS (" + wideColumns + "), WHERE kind <> 'test' "
	contracts   = `contracts:
  - {name: no refunds, check: "price >= 0"}
  - {name: cheap, check: "price < 500", action: warn}
  - {name: noted, check: "note IS NOT NULL", action: warn}
`
)

// wideCases give a field and its value in an otherwise valid row, and what becomes of that row.
var wideCases = []struct{ field, value, want string }{
	{"id", "", "pass"},
	{"small", "-128", "pass"},
	{"small", "5.0", "pass"},
	{"small", " 7 ", "pass"},
	{"price", "999.99", "pass"},
	{"price", `\N`, "pass"}, // a contract that is NULL is kept
	{"note", "日本", "pass"},
	{"note", `\N`, "pass"},
	{"euros", `\N`, "pass"},
	{"small", "128", "OUT_OF_RANGE small"},
	{"small", "99999999999999999999999", "OUT_OF_RANGE small"},
	{"small", "1.5", "TYPE_MISMATCH small"},
	{"small", "ten", "TYPE_MISMATCH small"},
	{"small", "", "TYPE_MISMATCH small"},
	{"price", "1000", "OUT_OF_RANGE price"},
	{"price", "-1000", "OUT_OF_RANGE price"},
	{"price", "999.995", "OUT_OF_RANGE price"},
	{"price", "1e30", "OUT_OF_RANGE price"},
	{"price", "9,5", "TYPE_MISMATCH price"},
	{"note", "日本語", "TOO_LONG note"},
	{"paid", "yes", "TYPE_MISMATCH paid"},
	{"ratio", "1e39", "OUT_OF_RANGE ratio"},
	{"ratio", "nan", "TYPE_MISMATCH ratio"},
	{"day", "2026-02-30", "TYPE_MISMATCH day"},
	{"day", `\N`, "NULL_VIOLATION day"},
	{"day", "2026-02-01", "NO_PARTITION day"},
	{"day", "2025-12-31", "NO_PARTITION day"},
	{"euros", "many", "TYPE_MISMATCH cents"},
	{"euros", "30000000", "OUT_OF_RANGE cents"},
	{"price", "-0.01", "CONTRACT_VIOLATION price"},
	{"kind", "test", "filtered"},
	{"kind", `\N`, "filtered"},
}

func wideMessage(format string, id int, field, value string) string {
	row := map[string]string{"day": "2026-01-31", "small": "1", "price": "2.5", "note": "ok", "paid": "true", "ratio": "0.5", "kind": "sale", "euros": "2"}
	row[field] = value
	row["id"] = fmt.Sprint(id)
	if format == "json" {
		maps.DeleteFunc(row, func(_, value string) bool { return value == `\N` })
		text, _ := json.Marshal(row)
		return string(text)
	}
	var cells []string
	for name := range strings.FieldsSeq("id day small price note paid ratio kind euros") {
		cells = append(cells, row[name])
	}
	return strings.Join(cells, "|")
}

func TestEachRowEndsWhereItsValuesSay(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		for format, job := range map[string]string{"json": wideClauses + asJSON, "csv": `COLUMNS TERMINATED BY "|", ` + wideClauses} {
			for _, line := range share(v, false, true) {
				t.Run(fmt.Sprint(format, " line ", line), func(t *testing.T) {
					s := newShop(t, v, wideTable, job)
					s.stage(PlanOptions{Line: line, Columns: "cents = (euros + 1) * 100"}, contracts)
					checkWideCases(s, format)
				})
			}
		}
	})
}

func checkWideCases(s *shop, format string) {
	var messages, passed, letters []string
	for i, c := range wideCases {
		switch messages = append(messages, wideMessage(format, 100+i, c.field, c.value)); c.want {
		case "pass":
			passed = append(passed, fmt.Sprint(100+i))
		case "filtered":
		default:
			letters = append(letters, fmt.Sprint(100+i, " ", c.want))
		}
	}
	s.send(messages...)
	r := s.promote()
	s.want("SELECT id AS a FROM shop.orders", passed...)
	s.want(`SELECT regexp_extract(payload, '(^|"id":")(1[0-9][0-9])', 2) AS a, error_code AS b, error_column AS c FROM dlq.letters`, letters...)
	want := Counts{int64(len(passed)), int64(len(letters)), 2, map[string]int64{"cheap": 1, "noted": 1}}
	if fmt.Sprint(r.Counts) != fmt.Sprint(want) || r.Rows() != s.Job("shop", "orders_staging").Counts.Loaded {
		s.t.Errorf("the counts are %v, want %v", r.Counts, want)
	}
	s.want("SELECT count(*) AS a FROM shop.orders_staging", "0")
	s.want("SELECT day AS a, small AS b, price AS c, note AS d, paid AS e, ratio AS f, cents AS g, origin AS h FROM shop.orders WHERE id IN (100, 102)",
		"2026-01-31 1 2.50 ok 1 0.5 300 web", "2026-01-31 5 2.50 ok 1 0.5 300 web")
	s.want("SELECT id AS a FROM shop.orders WHERE small IS NULL OR price IS NULL OR paid IS NULL OR ratio IS NULL OR cents IS NULL", "105", "108")
	s.want("SELECT error_message AS a FROM dlq.letters WHERE error_code IN ('TOO_LONG', 'CONTRACT_VIOLATION')",
		`Column note is longer than 6 bytes: note = "日本語"`, `The row breaks contract no refunds (price >= 0): price = "-0.01"`)

	jobID := s.Job("shop", "orders_staging").ID
	s.want("SELECT DISTINCT job_id AS a, job_name AS b, outcome AS c, evidence AS d, status AS e, payload_kind AS f, kafka_topic AS g, group_id AS h "+
		"FROM dlq.letters WHERE error_code = 'OUT_OF_RANGE' AND error_column = 'price' AND payload_bytes = length(payload)",
		fmt.Sprint(jobID, " orders_staging withheld staging open row orders ", deadletter.GroupID(jobID, deadletter.OutOfRange, "price")))
}

func TestWholeLinesCatchWhatWouldStallOrVanish(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		s := newShop(t, v, plainTable, `PROPERTIES ("format" = "json", "json_root" = "$.data")`)
		s.stage(PlanOptions{Line: true}, "")
		s.send("hello", `{"data":{"id":1`, `{"data":{"id":2}}}`, `\N`, `[1]`, `{"data":null}`,
			"{\n  \"data\": {\"id\": 3, \"mark\": \"null\", \"amount\": null}\n}\n", `{"data":{"id":4,"mark":"a\"\\b\u00e9","amount":true}}`)
		s.promote()
		s.want("SELECT id AS a, mark AS b, amount AS c FROM shop.orders", "3 null", `4 a"\bé 1`)
		s.want("SELECT error_code AS a, payload AS b FROM dlq.letters WHERE error_column IS NULL", "MALFORMED_JSON hello", `MALFORMED_JSON {"data":{"id":1`,
			`MALFORMED_JSON {"data":{"id":2}}}`, `MALFORMED_JSON \N`, "JSON_SHAPE [1]", `JSON_SHAPE {"data":null}`)

		s = newShop(t, v, plainTable, `PROPERTIES ("trim_space" = "true")`)
		s.stage(PlanOptions{Line: true}, "")
		s.send("1\t a \t2\n2\tb", "3\tc\t4\t5", "4\t\t\\N")
		s.promote()
		s.want("SELECT id AS a, mark AS b, amount AS c FROM shop.orders", "1 a 2", "4 ")
		s.want("SELECT error_code AS a, payload AS b FROM dlq.letters", "COLUMN_COUNT 2\tb", "COLUMN_COUNT 3\tc\t4\t5")
	})
}

func TestJSONAndArraysKeepTheirValues(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		for _, line := range share(v, false, true) {
			s := newShop(t, v, "(id INT NOT NULL, doc JSON NULL, tags ARRAY<VARCHAR(8)> NULL, sizes ARRAY<INT> NULL) DISTRIBUTED BY HASH (id)", asJSON)
			s.stage(PlanOptions{Line: line}, "")
			s.send(`{"id":1,"doc":12,"tags":["a,b"],"sizes":[1,null]}`, `{"id":2,"doc":"12"}`, `{"id":3,"doc":{"a":[true]},"tags":[]}`, `{"id":4,"doc":null}`,
				`{"id":5,"doc":7,"sizes":[1,"x"]}`, `{"id":6,"sizes":[null,"x"]}`, `{"id":7,"tags":5}`)
			s.promote()
			s.want("SELECT id AS a, doc AS b, tags AS c, sizes AS d FROM shop.orders", `1 12 ["a,b"] [1,null]`, `2 "12"`, `3 {"a": [true]} []`, "4")
			s.want("SELECT get_json_string(payload, '$.id') AS a, json_query(payload, '$.doc') AS b, error_code AS c, error_column AS d FROM dlq.letters WHERE payload LIKE '%7%x%'",
				"5 7 TYPE_MISMATCH sizes")
			s.want("SELECT error_column AS a FROM dlq.letters", "sizes", "sizes", "tags")
		}
	})
}

func TestOddNamesAndTextStayText(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		for _, line := range share(v, false, true) {
			s := newShop(t, v, plainTable, "")
			s.exec("CREATE TABLE shop.`订单 order?` (`key` INT NOT NULL, `order` INT NULL, `unit price` INT NULL, `名前` VARCHAR(4) NULL, `a.b` INT NULL, `it's?` INT NULL) "+
				"PRIMARY KEY (`key`) DISTRIBUTED BY HASH (`key`)",
				fmt.Sprintf("CREATE ROUTINE LOAD shop.`select` ON `订单 order?` COLUMNS (`key`, `order`, `名前`, `a.b`, `it's?`, `数 量`, `unit price` = `数 量` * 2), WHERE `order` > 0 "+
					`%s FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "orders")`, asJSON, s.KafkaAddr()))
			s.Round()
			opts := PlanOptions{Line: line, OrderBy: "order"}
			opts.Job.Database, opts.Job.Name = "shop", "select"
			s.stage(opts, "contracts: [{name: \"it's 小?\", check: \"`unit price` < 10\"}]\n")
			const nasty = `{"bad\u0001 '); DROP \\ \n`
			s.send(`{"key":1,"order":1,"名前":"山","a.b":2,"it's?":3,"数 量":4}`, `{"key":2,"order":1,"数 量":5}`, `{"key":3,"order":0}`,
				`{"key":4,"order":1,"名前":"`+strings.ReplaceAll(nasty, `"`, `\"`)+`"}`)
			s.promote()
			s.want("SELECT `key` AS a, `名前` AS b, `a.b` AS c, `it's?` AS d, `unit price` AS e FROM shop.`订单 order?`", "1 山 2 3 8")
			s.want("SELECT error_code AS a, error_column AS b FROM dlq.letters", "CONTRACT_VIOLATION unit price", "TOO_LONG 名前")
			var payload struct {
				Name string `json:"名前"`
			}
			s.must(json.Unmarshal([]byte(s.column("SELECT payload AS a FROM dlq.letters WHERE error_code = 'TOO_LONG'")[0]), &payload))
			if want := "{\"bad\x01 '); DROP \\ \n"; payload.Name != want {
				t.Errorf("the payload holds %q, want %q", payload.Name, want)
			}
		}
	})
}

func TestTheNewestVersionOfAKeyWins(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		for _, model := range share(v, "PRIMARY", "UNIQUE") {
			s := newShop(t, v, `(id VARCHAR(200) NOT NULL, version INT NULL, mark VARCHAR(8) NULL, seen INT NULL DEFAULT "0") `+model+` KEY (id) DISTRIBUTED BY HASH (id)`,
				"COLUMNS (id, version, mark) "+asJSON)
			s.exec("INSERT INTO shop.orders VALUES ('newer', 9, 'held', 1), ('older', 1, 'held', 1), ('same', 5, 'held', 1), ('unranked', NULL, 'held', 1)")
			s.stage(PlanOptions{OrderBy: "version"}, "")
			row := func(id string, version any, mark string) string {
				return fmt.Sprintf(`{"id":%q,"version":%v,"mark":%q}`, id, version, mark)
			}
			s.send(row("newer", 5, "sent"), row("older", 5, "sent"), row("same", 5, "sent"), row("unranked", 5, "sent"),
				row("twice", 10, "ten"), row("twice", 9, "nine"), row("twice", 11, "too long to load"), row("none", "null", "sent"))
			r := s.promote()
			s.send(row("twice", 8, "late"))
			s.promote()
			s.want("SELECT id AS a, mark AS b, seen AS c FROM shop.orders", "newer held 1", "older sent 0", "same sent 0", "unranked sent 0", "twice ten 0")
			s.want("SELECT error_code AS a, error_column AS b FROM dlq.letters", "TOO_LONG mark", "NULL_VIOLATION version")
			if r.Promoted != 6 {
				t.Errorf("%d rows count as promoted, want 6", r.Promoted)
			}
		}
	})
}

func TestWhatAPrimaryKeyTableWouldFailOrDeleteIsALetter(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		for _, line := range share(v, false, true) {
			s := newShop(t, v, "(tenant VARCHAR(200) NOT NULL, id INT NOT NULL, version INT NULL) PRIMARY KEY (tenant, id) DISTRIBUTED BY HASH (id)", asJSON)
			s.stage(PlanOptions{Line: line, OrderBy: "version"}, "")
			s.send(`{"tenant":"`+strings.Repeat("x", 122)+`","id":1,"version":1}`, `{"tenant":"`+strings.Repeat("x", 123)+`","id":2,"version":1}`,
				`{"tenant":"a","id":3,"version":1,"__op":1}`, `{"tenant":"a","id":4,"version":1,"__op":0}`)
			s.promote()
			s.want("SELECT id AS a FROM shop.orders", "1", "4")
			s.want("SELECT get_json_string(payload, '$.id') AS a, error_code AS b, error_column AS c FROM dlq.letters", "2 TOO_LONG tenant", "3 JSON_SHAPE __op")
		}
	})
}

func TestExpressionsSeeTheJobsZoneAndGeneratedColumns(t *testing.T) {
	t.Parallel()
	s := newShop(t, schema.V33, `(id BIGINT NOT NULL AUTO_INCREMENT, at DATETIME NULL, n INT NULL, region VARCHAR(2) NULL, code VARCHAR(3) NULL AS concat(region, n))
		PRIMARY KEY (id) DISTRIBUTED BY HASH (id)`,
		`COLUMNS (ts, n, region, at = from_unixtime(ts), n = nullif(n, '')) PROPERTIES ("format" = "json", "timezone" = "Asia/Shanghai")`)
	s.stage(PlanOptions{}, "contracts: [{name: no test region, check: \"code NOT LIKE 'zz%'\"}]\n")
	s.send(`{"ts":0,"n":"","region":"eu"}`, `{"ts":60,"n":1,"region":"eu"}`, `{"ts":0,"n":10,"region":"eu"}`, `{"ts":0,"n":1,"region":"zz"}`,
		`{"ts":"noon","region":"eu"}`, `{"ts":0,"n":"x"}`)
	s.promote()
	s.want("SELECT at AS a, code AS b FROM shop.orders", "1970-01-01 08:00:00", "1970-01-01 08:01:00 eu1")
	s.want("SELECT error_code AS a, error_column AS b FROM dlq.letters", "TOO_LONG code", "CONTRACT_VIOLATION code", "TYPE_MISMATCH at", "TYPE_MISMATCH n")
}

func TestARowLargerThanAColumnIsStillALetter(t *testing.T) {
	t.Parallel()
	s := stagedShop(t, schema.V35)
	big := strings.Repeat("é", 300_000)
	message := fmt.Sprintf(`{"id":"1","mark":%q,"amount":%q}`, big, big)
	s.must(s.Exec(fmt.Sprintf("INSERT INTO shop.orders_staging (id, mark, amount) VALUES ('1', '%s', '%[1]s'), ('2', NULL, 'x')", big)))
	s.promote()
	s.want("SELECT payload_bytes AS a, payload_parts AS b, error_code AS c FROM dlq.letters", fmt.Sprint(len(message), " 1 TOO_LONG"), "35 0 TYPE_MISMATCH")
	s.want("SELECT count(DISTINCT task_label) AS a, count(DISTINCT job_id) AS b, min(length(id)) AS c FROM dlq.letters", "1 1 32")
	stored := s.column("SELECT payload AS a FROM dlq.letters WHERE payload_parts = 1")[0] + s.column("SELECT payload AS a FROM dlq.payload_parts")[0]
	if stored != message {
		t.Errorf("the payload of %d bytes is not the row", len(stored))
	}
}

func TestStorageRedactionHoldsForWithheldRows(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string]string{"columns: [mark]": "", `patterns: ['\w+@\w+']`: "1,[redacted],x"} {
		s := newShop(t, schema.V35, plainTable, `COLUMNS TERMINATED BY ","`)
		s.extra = "redact: [{jobs: [shop.orders], in_storage: true, " + rule + "}]\n"
		s.configure("")
		_, err := s.plan(PlanOptions{Line: true})
		wantError(t, err, "those of shop.orders_staging would not be")

		s.extra = strings.Replace(s.extra, "shop.orders", "shop.orders*", 1)
		s.configure("")
		s.stage(PlanOptions{Line: true}, "")
		s.send("1,ann@example,x", "2,bob@example.is.too.long,1", "3,eve@example,1")
		s.promote()
		s.want("SELECT mark AS a FROM shop.orders", "eve@example")
		s.want("SELECT payload AS a, payload_kind AS b FROM dlq.letters WHERE error_column = 'amount'", want+" redacted")
		s.want("SELECT count(*) AS a, sum(if(concat(payload, error_message) LIKE '%@example%', 1, 0)) AS b FROM dlq.letters", "2 0")
	}
}
