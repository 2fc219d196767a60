package sqlparse

import (
	"fmt"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var accepted = map[string]string{
	"SYNC;": "Sync",
	"select /*+ SET_VAR(query_timeout=5) */ `partition`, t.* from db.t t limit 1 offset 2 -- end": "Query",
	"WITH c AS (SELECT 1) (SELECT * FROM c) UNION ALL SELECT x'00ff' ORDER BY 1":                  "Query",
	"INSERT INTO t WITH LABEL `l` (a, b) VALUES (1, DEFAULT)":                                     "Insert",
	"UPDATE t SET a = 1 WHERE k IN (SELECT k FROM t LIMIT 5)":                                     "Update",
	"DELETE FROM t USING u WHERE t.k = u.k":                                                       "Delete",
	`CREATE TABLE t (d DATE NOT NULL, v INT DEFAULT "0") PRIMARY KEY (d) PARTITION BY date_trunc('day', d)
	 DISTRIBUTED BY HASH (d) BUCKETS 4 ORDER BY (v) PROPERTIES ("a" = "b")`: "CreateTable",
	`CREATE ROUTINE LOAD d.j ON t COLUMNS TERMINATED BY ",", COLUMNS (a, b = a + 1), WHERE a > 0
	 PROPERTIES ("format" = "csv") FROM KAFKA ("kafka_topic" = "x")`: "CreateRoutineLoad",
	`ALTER ROUTINE LOAD FOR d.j FROM KAFKA ("kafka_offsets" = "1")`:  "AlterRoutineLoad",
	"RESUME ROUTINE LOAD FOR d.j":                                    "ControlRoutineLoad",
	"SHOW ALL ROUTINE LOAD FROM d WHERE State = 'PAUSED'":            "ShowRoutineLoad",
	`SHOW ROUTINE LOAD TASK FROM d WHERE JobName = "j"`:              "ShowRoutineLoadTask",
	"SHOW CREATE ROUTINE LOAD d.j":                                   "ShowCreateRoutineLoad",
	"SHOW ALL STREAM LOAD FROM d":                                    "ShowStreamLoad",
	"SHOW PROC '/transactions'":                                      "ShowProc",
	"SHOW TRANSACTION FROM d WHERE ID = 1":                           "ShowTransaction",
	"SHOW COMPUTE NODES":                                             "ShowNodes",
	`ADMIN SET FRONTEND CONFIG ("a" = "1")`:                          "AdminSetConfig",
	"GRANT SELECT, ALTER ON ALL VIEWS IN DATABASE d TO USER 'u'@'%'": "Grant",
	"SET NAMES utf8mb4, @@session.time_zone = '+00:00'":              "Set",
}

func TestStarRocksStatementsAreAcceptedByEveryRelease(t *testing.T) {
	t.Parallel()
	for _, v := range schema.Versions() {
		for sql, want := range accepted {
			if s, err := Parse(sql, v); err != nil || fmt.Sprintf("%T", s) != "*sqlparse."+want {
				t.Errorf("%v: %s gives %T, %v; want %s", v, sql, s, err, want)
			}
		}
	}
}

func TestOtherDialectsAreRefused(t *testing.T) {
	t.Parallel()
	for _, sql := range []string{
		"INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 1", "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING",
		"REPLACE INTO t VALUES (1)", "INSERT IGNORE INTO t VALUES (1)", "INSERT INTO t VALUES (_binary'a')", "INSERT INTO t VALUES (?)",
		"CREATE TABLE t (a INT, PRIMARY KEY (a))", "CREATE TABLE t (partition INT)", "CREATE TABLE t (a INT DEFAULT 0)",
		"CREATE TABLE t (a DATE) DISTRIBUTED BY HASH (a) PARTITION BY date_trunc('day', a)",
		"DELETE FROM t WHERE a = 1 LIMIT 1", "SELECT * FROM t FOR UPDATE", "SELECT * FROM t WHERE (a, b) > (1, 2)",
		"SELECT a IS TRUE", "SELECT 'open", "SELECT 1; SELECT 2", "SHOW ROUTINE LOADS", "PRAGMA table_info(t)", "",
		"SELECT " + strings.Repeat("(", 2000) + "1" + strings.Repeat(")", 2000),
	} {
		if _, err := Parse(sql, schema.V35); err == nil || !strings.HasPrefix(err.Error(), "Getting syntax error") {
			t.Errorf("%.80s gives %v, want a syntax error", sql, err)
		}
	}
}

func TestReleasesDifferInTheirGrammar(t *testing.T) {
	t.Parallel()
	for sql, since := range map[string]schema.Version{
		"INSERT INTO t (a) WITH LABEL l VALUES (1)":             schema.V33,
		"SELECT running FROM t":                                 schema.V33,
		`INSERT INTO t PROPERTIES ("timeout" = "1") VALUES (1)`: schema.V35,
	} {
		for _, v := range schema.Versions() {
			if _, err := Parse(sql, v); (err == nil) != (v >= since) {
				t.Errorf("%v: %s gives %v; it is valid from %v", v, sql, err, since)
			}
		}
	}
}

func TestListsHoldTenThousandItems(t *testing.T) {
	t.Parallel()
	for _, extra := range []int{9999, 10000} {
		for _, sql := range []string{"INSERT INTO t VALUES (1)" + strings.Repeat(",(1)", extra), "SELECT a IN (1" + strings.Repeat(",1", extra) + ")"} {
			if _, err := Parse(sql, schema.V31); (err == nil) != (extra == 9999) {
				t.Errorf("%.20s with %d items gives %v", sql, extra+1, err)
			}
		}
	}
}

func TestStringsAreDecodedAsTheFrontendDoes(t *testing.T) {
	t.Parallel()
	for literal, want := range map[string]string{
		`'a''b\'c'`: "a'b'c", `"a""b"`: `a"b`, `'\n\t\r\b\0\Z\\'`: "\n\t\r\b\x00\x1a\\", `'\%\_\x'`: `\%\_x`, "'\xff値'": "\ufffd値", "''": "",
	} {
		e, err := ParseExpr(literal, schema.V33)
		if l, ok := e.(*Literal); !ok || l.Text != want {
			t.Errorf("%s gives %+v, %v; want %q", literal, e, err, want)
		}
	}
}

func TestPrintingLosesTheParenthesesOfArithmetic(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"(a + b) * -c":             "a + b * -1 * c",
		"a = 1 || b <> 2 && NOT c": "(a = 1) OR ((b != 2) AND (NOT (c)))",
		"`a` NOT IN ('x''y')":      "`a` NOT IN ('x\\'y')",
	} {
		e, err := ParseExpr(text, schema.V33)
		if got := Print(e, schema.V33); err != nil || got != want {
			t.Errorf("%s is printed as %s, %v; want %s", text, got, err, want)
		}
	}
}

func FuzzParseGivesAStatementOrAnError(f *testing.F) {
	for sql := range accepted {
		f.Add(sql)
		f.Add(sql[:len(sql)/2])
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if s, err := Parse(sql, schema.V33); (s == nil) == (err == nil) {
			t.Errorf("%q gives %v and %v", sql, s, err)
		}
	})
}
