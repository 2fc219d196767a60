package warehouse

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

func openLetters(t testing.TB) client {
	return open(t, Options{},
		`CREATE TABLE letters (id VARCHAR(8) NOT NULL, job STRING, n BIGINT, amount DECIMAL(10,2), at DATETIME, doc JSON)
		 PRIMARY KEY (id) DISTRIBUTED BY HASH (id)`,
		`CREATE TABLE triage (id VARCHAR(8) NOT NULL, status STRING) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)`,
		`INSERT INTO letters VALUES ('a', 'x', 1, 9.5, '2024-01-01 10:00:00', '{"k":1}'), ('b', 'x', 2, 10, '2024-01-01 11:30:00', '{"k":2}'),
		 ('c', 'y', 3, -20.25, '2024-01-02', NULL), ('d', NULL, NULL, NULL, NULL, NULL)`,
		`INSERT INTO triage VALUES ('b', 'replayed'), ('z', 'erased')`)
}

func TestQueriesGiveStarRocksAnswers(t *testing.T) {
	t.Parallel()
	c := openLetters(t)
	for _, test := range [][2]string{
		{"SELECT id FROM letters ORDER BY amount", "d; c; a; b"},
		{"SELECT id FROM letters ORDER BY amount DESC NULLS FIRST LIMIT 1, 2", "b; a"},
		{"SELECT id FROM letters WHERE n = '2' OR amount < -20 ORDER BY 1", "b; c"},
		{"SELECT ID FROM d.letters WHERE d.letters.at >= '2024-01-01 11:00' AND letters.at < DATE '2024-01-02'", "b"},
		{"SELECT id FROM letters WHERE CAST(doc->'k' AS INT) = 2", "b"},
		{"SELECT count(*), count(n), count(DISTINCT job), count(DISTINCT job, n), sum(n), avg(n), sum(amount), avg(amount), min(amount), max(at) FROM letters",
			"4|3|2|3|6|2|-0.75|-0.25000000|-20.25|2024-01-02 00:00:00"},
		{"SELECT count(*), sum(n), sum(amount), max_by(id, n), group_concat(id) FROM letters WHERE false", "0|NULL|NULL|NULL|NULL"},
		{"SELECT job, max_by(id, at), min_by(id, at), any_value(job) FROM letters WHERE job IS NOT NULL GROUP BY job ORDER BY job", "x|b|a|x; y|c|c|y"},
		{"SELECT group_concat(DISTINCT job ORDER BY job DESC SEPARATOR '+'), group_concat(id, n ORDER BY id) FROM letters", "y+x|a1,b2,c3"},
		{"SELECT length(group_concat(repeat(id, 500))) FROM letters", "1024"},
		{"SELECT date_trunc('day', at) AS day, count(*) c FROM letters GROUP BY day HAVING c > 1", "2024-01-01 00:00:00|2"},
		{"SELECT upper(job), sum(n > 1) FROM letters GROUP BY upper(job) ORDER BY count(*) DESC, 1 LIMIT 1", "X|1"},
		{"SELECT job, sum(n) AS n FROM letters GROUP BY 1 HAVING sum(n) > 0 ORDER BY sum(n), job", "x|3; y|3"},
		{"SELECT 7, count(*) FROM letters GROUP BY 1", "7|4"},
		{"SELECT DISTINCT job FROM letters ORDER BY job", "NULL; x; y"},
		{"SELECT l.id, coalesce(t.status, 'open') FROM letters l LEFT JOIN triage t ON t.id = l.id WHERE n < 3 ORDER BY id", "a|open; b|replayed"},
		{"SELECT id, status FROM letters JOIN triage USING (id)", "b|replayed"},
		{"SELECT count(*) FROM letters l FULL JOIN triage t ON t.id = l.id", "5"},
		{"SELECT t.* FROM triage t LEFT ANTI JOIN letters l ON t.id = l.id", "z|erased"},
		{"SELECT count(*) FROM letters, triage", "8"},
		{"SELECT id FROM letters l WHERE EXISTS (SELECT 1 FROM triage WHERE id = l.id)", "b"},
		{"SELECT id FROM letters WHERE n NOT IN (SELECT n FROM letters WHERE id > 'b')", ""},
		{"SELECT id FROM letters WHERE (id, n) IN (SELECT id, 2 FROM triage)", "b"},
		{"SELECT id FROM letters WHERE n = (SELECT max(n) FROM letters)", "c"},
		{"SELECT (SELECT status FROM triage t WHERE t.id = l.id) FROM letters l WHERE n < 3 ORDER BY id", "NULL; replayed"},
		{"SELECT n FROM letters WHERE n = 1 UNION ALL SELECT 2.5 UNION ALL (SELECT n FROM letters ORDER BY n DESC LIMIT 1) ORDER BY n DESC", "3.0; 2.5; 1.0"},
		{"SELECT id FROM triage EXCEPT SELECT id FROM letters", "z"},
		{"WITH r AS (SELECT id, row_number() OVER (PARTITION BY job ORDER BY n DESC) k FROM letters) SELECT id FROM r WHERE k = 1 ORDER BY id", "b; c; d"},
		{"SELECT sum(amount) OVER (ORDER BY id), lag(n) OVER (ORDER BY id) FROM letters ORDER BY id LIMIT 2", "9.50|NULL; 19.50|1"},
		{"SELECT sum(count(*)) OVER () FROM letters GROUP BY job LIMIT 1", "4"},
		{"SELECT sum(k) FROM (VALUES (1)" + strings.Repeat(", (1)", 599) + ") v (k)", "600"},
		{"SELECT count(DISTINCT uuid()) FROM letters", "4"},
	} {
		c.want(test[0], test[1])
	}
}

func TestQueriesThatStarRocksRefusesAreRefused(t *testing.T) {
	t.Parallel()
	c := openLetters(t)
	for _, test := range [][2]string{
		{"SELECT nope FROM letters", "Column 'nope' cannot be resolved"},
		{"SELECT rowid FROM letters", "cannot be resolved"},
		{"SELECT letters.id FROM letters l", "cannot be resolved"},
		{"SELECT n AS m FROM letters WHERE m > 1", "cannot be resolved"},
		{"SELECT id FROM letters l JOIN triage t ON l.id = t.id", "Column 'id' is ambiguous"},
		{"SELECT 1 FROM letters JOIN letters", "Not unique table/alias"},
		{"SELECT * FROM Letters", "Unknown table 'd.Letters'"},
		{"SELECT * FROM nope.letters", "Unknown database 'nope'"},
		{"SELECT id, count(*) FROM letters", "must be an aggregate expression"},
		{"SELECT job FROM letters GROUP BY job ORDER BY n", "must be an aggregate expression"},
		{"SELECT job FROM letters GROUP BY upper(job)", "must be an aggregate expression"},
		{"SELECT * FROM letters GROUP BY id", "must be an aggregate expression"},
		{"SELECT id FROM letters WHERE count(*) > 1", "WHERE clause cannot contain aggregations"},
		{"SELECT max(count(*)) FROM letters", "nest aggregation"},
		{"SELECT id FROM letters WHERE row_number() OVER () = 1", "window function"},
		{"SELECT DISTINCT job FROM letters ORDER BY n", "must appear in select list"},
		{"SELECT id FROM letters ORDER BY doc", "json not support"},
		{"SELECT id FROM letters ORDER BY 2", "position 2"},
		{"SELECT * FROM (SELECT 1)", "must have its own alias"},
		{"SELECT 1 UNION SELECT 1, 2", "unequal number"},
		{"SELECT (SELECT n FROM letters)", "Expected LE 1"},
		{"SELECT strftime('%Y', at) FROM letters", "No matching function with signature: strftime(varchar, datetime)"},
		{"SELECT json_extract(doc, '$.k') FROM letters", "No matching function"},
		{"SELECT length('a', 'b')", "No matching function"},
		{"SELECT id FROM letters WHERE n LIKE '1%'", "must be of type STRING"},
		{"SELECT id FROM letters WHERE id REGEXP concat('(', id)", "Invalid regex"},
		{"SELECT job->'k' FROM letters", "only be used for json"},
		{"SELECT @@nope", "Unknown system variable"},
		{"SELECT /*+ SET_VAR(nope=1) */ 1", "Unknown system variable"},
	} {
		c.refuses(test[0], test[1])
	}
	c.as("root").refuses("SELECT * FROM letters", "No database selected")
}

func TestViewsFollowTheirTables(t *testing.T) {
	t.Parallel()
	c := openLetters(t)
	c.run("CREATE VIEW v AS SELECT t.*, l.n FROM triage t LEFT JOIN letters l ON l.id = t.id",
		"CREATE VIEW totals (total) AS SELECT sum(n) FROM v", "ALTER TABLE triage ADD COLUMN note STRING")
	c.want("SELECT * FROM v ORDER BY id", "b|replayed|2; z|erased|NULL")
	c.as("root").want("SELECT total FROM d.totals", "2")
	c.refuses("CREATE VIEW v AS SELECT 1", "already exists")
	c.refuses("CREATE VIEW w AS SELECT id, id FROM triage", "Duplicate column name")
	c.refuses("INSERT INTO v VALUES ('a', 'b', 1)", "not a OLAP table")
	c.refuses("DROP TABLE v", "is not 'TABLE'")
	c.run("CREATE OR REPLACE VIEW v AS SELECT n FROM letters")
	c.want("SELECT total FROM totals", "6")
	c.run("ALTER VIEW v AS SELECT total AS n FROM totals")
	c.refuses("SELECT * FROM v", "refers to itself")
}

func TestLookupsByKeyUseTheIndex(t *testing.T) {
	t.Parallel()
	c := openLetters(t)
	c.run("CREATE VIEW v AS SELECT l.id, l.n, coalesce(t.status, 'open') status FROM letters l LEFT JOIN triage t ON t.id = l.id",
		"CREATE TABLE numbered (k BIGINT NOT NULL, v INT) PRIMARY KEY (k) DISTRIBUTED BY HASH (k)")
	for _, sql := range []string{
		"SELECT * FROM letters WHERE id = 'a'",
		"SELECT * FROM v WHERE id IN ('a', 'b') AND status = 'open'",
		"SELECT * FROM v WHERE id > 'a' ORDER BY id LIMIT 10",
		"SELECT * FROM numbered WHERE k IN (1, '2', 70000)",
		"SELECT * FROM numbered WHERE k BETWEEN 1 AND 5",
	} {
		stmt, err := sqlparse.Parse(sql, schema.V33)
		must(t, err)
		a, steps := c.analyzer(), ""
		must(t, c.w.locked(func() {
			c.w.storage.query(t.Context(), "EXPLAIN QUERY PLAN "+a.query(stmt.(*sqlparse.Query), nil, true).sql, nil,
				func(row []driver.Value) { steps += fmt.Sprintln(row[3]) })
		}))
		if !strings.Contains(steps, "SEARCH") || strings.Contains(steps, "SCAN") || strings.Contains(steps, "B-TREE") {
			t.Errorf("%s is planned as\n%s", sql, steps)
		}
	}
}

func TestSystemTablesAreReadWithoutTheLock(t *testing.T) {
	t.Parallel()
	c := openLetters(t)
	refusal := errors.New("must specify label")
	c.w.Register(SystemTable{DB: "information_schema", Name: "loads", Columns: append(textColumns("LABEL"), schema.Column{Name: "ID", Type: bigintType}),
		Rows: func(_ context.Context, scan Scan) ([][]schema.Value, error) {
			if scan.Equal["label"] == "" {
				return nil, refusal
			}
			return [][]schema.Value{texts(scan.Equal["label"], "2"), texts(c.table("letters").Name, "3")}, nil
		}})
	c.want("SELECT s.label, l.id FROM INFORMATION_SCHEMA.LOADS s JOIN letters l ON l.n = s.id WHERE s.label = 'it''s'", "it's|b")
	c.run("INSERT INTO triage SELECT label, id FROM information_schema.loads WHERE label = 'q'")
	c.want("SELECT status FROM triage WHERE id = 'q'", "2")
	if _, err := c.exec("SELECT * FROM information_schema.loads WHERE label = 'a' OR id = 1"); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the callback's error", err)
	}
}

func TestACancelledQueryLeavesTheDataAsItWas(t *testing.T) {
	t.Parallel()
	c := openLetters(t)
	stmt, err := sqlparse.Parse("SELECT * FROM letters", schema.V33)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Exec(ctx, stmt); err == nil {
		t.Error("a cancelled query succeeded")
	}
	c.want("SELECT count(*) FROM letters", "4")
}

func TestWithoutBackendsOnlyTheFrontendAnswers(t *testing.T) {
	t.Parallel()
	live := 3
	c := open(t, Options{LiveBackends: func() int { return live }}, "CREATE TABLE t (k INT)")
	live = 0
	c.want("SELECT 1", "1")
	c.want("SHOW TABLES", "t")
	for _, sql := range []string{"SELECT * FROM t", "SELECT current_version()", "SELECT * FROM information_schema.tables", "INSERT INTO t VALUES (1)"} {
		c.refuses(sql, "Backend node not found")
	}
}
