package warehouse

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const keyed = `CREATE TABLE t (k VARCHAR(200) NOT NULL, v INT DEFAULT "5", s VARCHAR(3), twice BIGINT AS v * 2) PRIMARY KEY (k) DISTRIBUTED BY HASH (k)`

func TestEachDataModelMergesRowsItsOwnWay(t *testing.T) {
	t.Parallel()
	for definition, want := range map[string]string{
		"(k INT, a INT, b INT) DUPLICATE KEY (k)":                         "NULL|1|1; NULL|2|2; 1|3|3; 1|4|NULL",
		"(k INT, a INT, b INT) UNIQUE KEY (k)":                            "NULL|2|2; 1|4|NULL",
		"(k INT, a INT SUM, b INT REPLACE_IF_NOT_NULL) AGGREGATE KEY (k)": "NULL|3|2; 1|7|3",
		"(k INT, a INT MIN, b DECIMAL(4,1) SUM) AGGREGATE KEY (k)":        "NULL|1|3.0; 1|3|3.0",
		"(k INT, a INT, b INT) PRIMARY KEY (k)":                           "1|4|NULL",
	} {
		open(t, Options{}, "CREATE TABLE t "+definition+" DISTRIBUTED BY HASH (k)", "SET enable_insert_strict = false",
			"INSERT INTO t VALUES (NULL, 1, 1), (NULL, 2, 2), (1, 3, 3)", "INSERT INTO t VALUES (1, 4, NULL)").
			want("SELECT * FROM t ORDER BY k, a", want)
	}
}

func TestOneFilteredRowFailsAStrictInsert(t *testing.T) {
	t.Parallel()
	for _, version := range schema.Versions() {
		c := open(t, Options{Version: version}, `CREATE TABLE t (k INT NOT NULL, s VARCHAR(3), p DECIMAL(3,1))
			PARTITION BY RANGE (k) (PARTITION p1 VALUES LESS THAN ("10"))`)
		for _, bad := range []string{"(NULL, '', 0)", "('x', '', 0)", "(1, 'éé', 0)", "(1, '', 100)", "(10, '', 0)"} {
			c.refuses("INSERT INTO t VALUES (1, 'abc', 99.9), "+bad, "Insert has filtered data")
		}
		c.want("SELECT count(*) FROM t", "0")
		lax := "INSERT /*+ SET_VAR(enable_insert_strict=false) */ INTO t VALUES (1, 'a', 'bad'), (2, 'long', 0)"
		if version >= schema.V35 {
			c.refuses(lax, "Insert has filtered data")
			lax = strings.Replace(lax, "VALUES", `PROPERTIES ("max_filter_ratio" = "0.5") VALUES`, 1)
		}
		if r := c.run(lax); r.Affected != 1 || r.Warnings != 1 {
			t.Errorf("%v: %d rows and %d warnings, want one of each", version, r.Affected, r.Warnings)
		}
		c.want("SELECT * FROM t", "1|a|NULL")
	}
}

func TestNamingSomeColumnsIsAPartialUpdateAfter31(t *testing.T) {
	t.Parallel()
	for version, want := range map[schema.Version]string{schema.V31: "a|5|y|10", schema.V33: "a|1|y|2"} {
		open(t, Options{Version: version}, keyed, "INSERT INTO t VALUES ('a', 1, 'x')", "INSERT INTO t (s, k) VALUES ('y', 'a')").
			want("SELECT * FROM t", want)
	}
}

func TestWritesThatStarRocksRefusesAreRefused(t *testing.T) {
	t.Parallel()
	c := open(t, Options{}, keyed, "CREATE TABLE dup (k INT, v INT)", "INSERT INTO dup VALUES (1, 1), (2, 2)",
		"INSERT INTO t (k) VALUES (repeat('k', 128))")
	for _, test := range [][2]string{
		{"INSERT INTO t (k) VALUES ('a'), (repeat('k', 129))", "primary key size exceed the limit."},
		{"INSERT INTO t (v) VALUES (1)", "'k' must be explicitly mentioned"},
		{"INSERT INTO t (k, K) VALUES (1, 1)", "specified twice"},
		{"INSERT INTO t (k, twice) VALUES (1, 1)", "generated column"},
		{"INSERT INTO t (nope) VALUES (1)", "Unknown column"},
		{"INSERT INTO t VALUES (1)", "column count"},
		{"INSERT INTO t SELECT 1", "column count"},
		{"INSERT INTO t WITH LABEL `a b` (k) VALUES (1)", "Label format error"},
		{"UPDATE t SET v = 1", "must specify where"},
		{"UPDATE t SET k = 1 WHERE true", "primary key column cannot be updated"},
		{"UPDATE t SET s = 'long' WHERE true", "filtered data"},
		{"UPDATE dup SET v = 1 WHERE k = 1", "does not support update"},
		{"DELETE FROM t", "must specify where"},
		{"DELETE FROM dup WHERE k = 1 OR k = 2", "should be AND"},
		{"DELETE FROM dup WHERE k IN (SELECT 1)", "only supports"},
		{"DELETE FROM dup WHERE k = v", "should be value"},
	} {
		c.refuses(test[0], test[1])
	}
	c.run("DELETE FROM dup WHERE v >= 2 AND k IN (2, 3)")
	c.want("SELECT k, (SELECT count(*) FROM t) FROM dup", "1|1")
}

func TestBatchesAreClaimedPromotedAndDeleted(t *testing.T) {
	t.Parallel()
	c := open(t, Options{Version: schema.V31}, keyed,
		"CREATE TABLE stg (sid BIGINT NOT NULL AUTO_INCREMENT, batch BIGINT, v STRING) PRIMARY KEY (sid) DISTRIBUTED BY HASH (sid)",
		"INSERT INTO stg (v) VALUES ('1'), ('x'), ('3')", "INSERT INTO stg VALUES (DEFAULT, NULL, '4')")
	c.want("SELECT sid FROM stg ORDER BY sid", "1; 2; 3; 100001")
	for _, step := range []struct {
		sql      string
		affected int64
	}{
		{"UPDATE stg SET batch = 7 WHERE sid IN (SELECT sid FROM stg WHERE batch IS NULL ORDER BY sid LIMIT 3)", 3},
		{"INSERT INTO t WITH LABEL l_7 (k, v) SELECT sid, CAST(v AS INT) FROM stg WHERE batch = 7 AND CAST(v AS INT) IS NOT NULL", 2},
		{"UPDATE t SET v = t.v + stg.batch FROM stg WHERE stg.sid = t.k AND stg.v = '3'", 1},
		{"DELETE FROM stg USING t WHERE stg.sid = t.k", 2},
		{"DELETE FROM stg WHERE batch = 7", 1},
	} {
		if got := c.run(step.sql).Affected; got != step.affected {
			t.Errorf("%s affected %d rows, want %d", step.sql, got, step.affected)
		}
	}
	c.want("SELECT * FROM t ORDER BY k", "1|1|NULL|2; 3|10|NULL|20")
	c.want("SELECT v FROM stg", "4")
}

func TestALateUpdateRevivesADeletedRow(t *testing.T) {
	t.Parallel()
	var held *Write
	c := open(t, Options{OnWrite: func(_ context.Context, w *Write) error {
		if w.Verb != "UPDATE" {
			return w.Apply()
		}
		held, w.Status, w.TxnID, w.Label = w, "COMMITTED", 9, "l"
		return nil
	}}, keyed, "INSERT INTO t VALUES ('a', 1, 'x')")
	if got, want := c.run("UPDATE t SET v = 2 WHERE k = 'a'").Info, "{'label':'l', 'status':'COMMITTED', 'txnId':'9'}"; got != want {
		t.Errorf("info is %s, want %s", got, want)
	}
	c.want("SELECT v FROM t", "1")
	c.run("DELETE FROM t WHERE k = 'a'")
	must(t, held.Apply())
	c.want("SELECT * FROM t", "a|2|x|4")
}

func TestLoadsObeyTheirSettings(t *testing.T) {
	t.Parallel()
	c := open(t, Options{}, keyed, "INSERT INTO t VALUES ('a', 2, 'x'), ('b', 2, 'x'), ('c', 2, 'x')")
	table, columns := c.table("t"), []string{"k", "v"}
	must(t, c.w.Load(Load{Table: table, Columns: columns, Partial: true, MergeCondition: "v",
		Rows: [][]schema.Value{texts("a", "1"), texts("b", "3"), texts("d", "0")}}))
	must(t, c.w.Load(Load{Table: table, Columns: columns[:1], Deletes: []bool{true, false}, Rows: [][]schema.Value{texts("c"), texts("e\x00")}}))
	c.want("SELECT * FROM t ORDER BY k", "a|2|x|4; b|3|x|6; d|0|NULL|0; e\x00|5|NULL|10")
	for cause, l := range map[string]Load{
		"invalid type":          {MergeCondition: "s"},
		"should not be primary": {MergeCondition: "k"},
		"key column k not in":   {Columns: columns[1:], Partial: true},
		"key size exceed":       {Columns: columns[:1], Rows: [][]schema.Value{texts(strings.Repeat("k", 129))}},
	} {
		l.Table = table
		if err := c.w.Load(l); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestAPreparedLoadOutlivesChangesToItsTable(t *testing.T) {
	t.Parallel()
	c := open(t, Options{}, "CREATE TABLE t (k INT, a INT, b INT) DUPLICATE KEY (k)")
	apply, err := c.w.Prepare(Load{Table: c.table("t"), Rows: [][]schema.Value{texts("1", "2", "3")}})
	must(t, err)
	c.run(`ALTER TABLE t DROP COLUMN a, ADD COLUMN a STRING DEFAULT "new", MODIFY COLUMN b DECIMAL(20,1)`)
	must(t, apply())
	c.want("SELECT * FROM t", "1|3.0|new")
	c.run("DROP TABLE t FORCE", "CREATE TABLE t (k INT)")
	must(t, apply())
	c.want("SELECT count(*) FROM t", "0")
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	t.Parallel()
	c := open(t, Options{}, keyed)
	var wg sync.WaitGroup
	for writer := range 8 {
		wg.Go(func() {
			s := c.as("root")
			for i := range 20 {
				s.want(fmt.Sprintf("INSERT INTO d.t (k) VALUES ('%d-%d')", writer, i), "")
				s.want(fmt.Sprintf("SELECT twice FROM d.t WHERE k = '%d-%d'", writer, i), "10")
			}
		})
	}
	wg.Wait()
	c.want("SELECT count(*) FROM t", "160")
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		w, err := Open(Options{Version: schema.V33})
		must(b, err)
		must(b, w.Close())
	}
}

func BenchmarkLookupByTableSize(b *testing.B) {
	for _, size := range []int{1000, 1000000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			c, rows := open(b, Options{}, keyed), make([][]schema.Value, size)
			for i := range rows {
				rows[i] = texts(strconv.Itoa(i), "1", "abc", "2")
			}
			must(b, c.w.Load(Load{Table: c.table("t"), Rows: rows}))
			for b.Loop() {
				c.want("SELECT count(v) FROM t WHERE k IN ('1', '500', '999')", "3")
			}
		})
	}
}
