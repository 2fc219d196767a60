package warehouse

import (
	"testing"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestTablesThatStarRocksRefusesAreRefused(t *testing.T) {
	t.Parallel()
	c := open(t, Options{Version: schema.V31, LiveBackends: func() int { return 1 }})
	const hashed = " DISTRIBUTED BY HASH (k)"
	for _, test := range [][2]string{
		{"(k INT)", "Table replication num should be less than"},
		{`(k INT) PROPERTIES ("replication_num" = "1", "bogus" = "1")`, "Unknown properties: {bogus=1}"},
		{`(k DATE) PARTITION BY date_trunc('day', k) PROPERTIES ("partition_ttl" = "1 DAY")`, "Unknown properties"},
		{"(v INT, k INT) PRIMARY KEY (k)" + hashed, "Key columns must be the first"},
		{"(k INT NULL) PRIMARY KEY (k)" + hashed, "can not be nullable"},
		{"(k DECIMAL(9,2)) PRIMARY KEY (k)" + hashed, "type not supported"},
		{"(k JSON) PRIMARY KEY (k)" + hashed, "Invalid data type of key"},
		{"(k INT) PRIMARY KEY (k)", "default distribution"},
		{"(k INT, v INT) PRIMARY KEY (k) DISTRIBUTED BY HASH (v)", "is not key column"},
		{"(k INT, v DATE) PRIMARY KEY (k) PARTITION BY date_trunc('day', v)" + hashed, "must be key column"},
		{"(k INT, v INT) AGGREGATE KEY (k)" + hashed, "should specify aggregate type"},
		{"(k INT, K INT)", "Duplicate column name"},
		{"(k INT, `a=b` INT)", "Incorrect column name"},
		{"(k VARCHAR(1048577))", "Varchar size"},
		{`(k INT DEFAULT "x")`, "Invalid default value"},
		{"(k INT NOT NULL AUTO_INCREMENT)", "must be BIGINT"},
		{"(k INT, g INT AS k, v INT)", "after ordinary columns"},
		{`(k INT) PARTITION BY RANGE (k) (PARTITION a VALUES [("1"), ("5")), PARTITION b VALUES [("4"), ("9")))`, "intersected"},
	} {
		c.refuses("CREATE TABLE t "+test[0], test[1])
	}
	c.want("SHOW TABLES", "")
	c.refuses("CREATE DATABASE `a-b`", "Incorrect database name")
	c.run(`CREATE TABLE t (k INT) PROPERTIES ("replication_num" = "1")`, "CREATE TABLE IF NOT EXISTS t (v INT)")
	c.refuses("CREATE TABLE t (k INT)", "already exists")
	open(t, Options{SharedData: true, LiveBackends: func() int { return 1 }}, "CREATE TABLE t (k INT)", "CREATE DATABASE `a-b`")
}

func TestAFailedAlterChangesNothing(t *testing.T) {
	t.Parallel()
	c := open(t, Options{}, keyed, "INSERT INTO t VALUES ('a', 1, '12')")
	for clause, cause := range map[string]string{
		"ADD COLUMN v INT":             "already exists",
		"ADD COLUMN n INT NOT NULL":    "default value",
		"DROP COLUMN k":                "key column",
		"DROP COLUMN v":                "cannot be resolved",
		"MODIFY COLUMN v TINYINT":      "Can not change",
		"MODIFY COLUMN v INT NOT NULL": "nullable",
	} {
		c.refuses("ALTER TABLE t MODIFY COLUMN s DOUBLE, "+clause, cause)
	}
	c.want("SELECT *, length(s) FROM t", "a|1|12|2|2")
	c.run(`ALTER TABLE t ADD COLUMN n INT NOT NULL DEFAULT "4" AFTER k, MODIFY COLUMN s DOUBLE, ADD COLUMN g INT AS v + n`, "ALTER TABLE t RENAME u")
	c.want("SELECT * FROM u WHERE s > 9", "a|4|1|12|2|5")
	c.want("SHOW TABLES", "u")
}

func TestPartitionsDecideWhichRowsATableHolds(t *testing.T) {
	t.Parallel()
	c := open(t, Options{},
		`CREATE TABLE r (day DATE) PARTITION BY RANGE (day) (START ("2024-01-01") END ("2024-03-01") EVERY (INTERVAL 1 MONTH))`,
		`CREATE TABLE l (city STRING NOT NULL) PARTITION BY LIST (city) (PARTITION p VALUES IN ("a", "b"))`,
		`CREATE TABLE e (at DATETIME) PARTITION BY date_trunc('day', at)`,
		`CREATE TABLE dyn (day DATE) PARTITION BY RANGE (day) () PROPERTIES ("dynamic_partition.time_unit" = "DAY", "dynamic_partition.end" = "1")`,
		"INSERT INTO r VALUES ('2024-01-31'), ('2024-02-01')", "INSERT INTO l VALUES ('b')", "INSERT INTO e VALUES ('2024-05-06 07:08:09')")
	c.refuses("INSERT INTO r VALUES ('2024-03-01')", "filtered data")
	c.refuses("INSERT INTO l VALUES ('c')", "filtered data")
	c.run("ALTER TABLE r ADD PARTITION rest VALUES LESS THAN MAXVALUE", "INSERT INTO r VALUES ('2024-03-01')", "ALTER TABLE r DROP PARTITION p202401")
	c.want("SELECT * FROM r ORDER BY day", "2024-02-01; 2024-03-01")
	for table, want := range map[string]string{
		"r":   "rest|[types: [DATE]; keys: [2024-03-01]; ..types: [DATE]; keys: [MAXVALUE]; )",
		"l":   "p|('a', 'b')",
		"e":   "p20240506|[types: [DATETIME]; keys: [2024-05-06 00:00:00]; ..types: [DATETIME]; keys: [2024-05-07 00:00:00]; )",
		"dyn": "p20240316|[types: [DATE]; keys: [2024-03-16]; ..types: [DATE]; keys: [2024-03-17]; )",
	} {
		row := c.run("SHOW PARTITIONS FROM " + table + " ORDER BY PartitionName DESC LIMIT 1").Rows[0]
		if got := row[1].Text + "|" + row[4].Text; got != want {
			t.Errorf("the last partition of %s is %s, want %s", table, got, want)
		}
	}
}

func TestTheCatalogDescribesItself(t *testing.T) {
	t.Parallel()
	c := open(t, Options{}, "CREATE TABLE t (id BIGINT NOT NULL AUTO_INCREMENT, `key` BOOLEAN DEFAULT '1' COMMENT 'a \"flag\"',"+
		` at DATETIME DEFAULT CURRENT_TIMESTAMP) PRIMARY KEY (id) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN MAXVALUE)
		DISTRIBUTED BY HASH (id) BUCKETS 2`, "CREATE VIEW v AS SELECT id FROM t", "INSERT INTO t (`key`) VALUES (false)")
	c.want("SHOW DATABASES LIKE 'd%'", "d")
	c.want("SHOW FULL TABLES", "t|BASE TABLE; v|VIEW")
	c.want("DESC v", "id|bigint|YES|false|NULL|")
	c.want("SHOW FULL COLUMNS FROM t WHERE Field = 'key'", `key|boolean||YES|NO|1|||a "flag"`)
	c.want("SELECT column_type, column_key FROM information_schema.columns WHERE table_schema = 'd' AND table_name = 't' ORDER BY ordinal_position",
		"bigint(20)|PRI; tinyint(1)|; datetime|")
	c.want("SELECT table_name, table_rows FROM information_schema.tables WHERE table_schema = database() ORDER BY 1", "t|1; v|NULL")
	c.want("SELECT at FROM t", "2024-03-15 12:00:00")
	ddl := c.run("SHOW CREATE TABLE t").Rows[0][1].Text
	c.run("DROP DATABASE d", "CREATE DATABASE d", ddl)
	c.want("SHOW CREATE TABLE t", "t|"+ddl)
	c.run("INSERT INTO t (`key`) VALUES (true)", "TRUNCATE TABLE t", "SYNC")
	c.want("SELECT count(*) FROM t", "0")
}

func TestVariablesHaveASessionAndAGlobalValue(t *testing.T) {
	t.Parallel()
	c := open(t, Options{})
	earlier := c.as("root")
	c.run("SET GLOBAL time_zone = 'Asia/Tokyo'", "SET NAMES utf8mb4", "SET time_zone = '-01:30', query_timeout = 5")
	c.want("SELECT @@time_zone, @@global.time_zone, now()", "-01:30|Asia/Tokyo|2024-03-15 10:30:00")
	c.want("SELECT /*+ SET_VAR(time_zone='+01:00') */ now()", "2024-03-15 13:00:00")
	earlier.want("SELECT @@time_zone", "Etc/UTC")
	c.as("root").want("SELECT now()", "2024-03-15 21:00:00")
	c.refuses("SET query_timeout = 9, time_zone = 'Mars/Olympus'", "Unknown or incorrect time zone")
	c.refuses("SET insert_timeout = 1", "Unknown system variable")
	c.refuses("SET query_timeout = 'soon'", "Incorrect argument type")
	c.refuses("SET NAMES latin1", "not supported")
	c.want("SHOW VARIABLES LIKE 'query_t%'", "query_timeout|5")
}

func TestEachStatementNeedsItsGrant(t *testing.T) {
	t.Parallel()
	for _, version := range []schema.Version{schema.V31, schema.V35} {
		root := open(t, Options{Version: version}, keyed, "CREATE VIEW v AS SELECT k FROM t", "CREATE USER u IDENTIFIED BY 'p'")
		u := root.as("u")
		u.want("SHOW DATABASES", "information_schema")
		u.want("SELECT count(*) FROM information_schema.columns WHERE table_schema = 'd'", "0")
		for _, test := range [][2]string{
			{"USE d", "CREATE FUNCTION ON DATABASE d"},
			{"SELECT * FROM d.v", "SELECT ON ALL VIEWS IN DATABASE d"},
			{"SELECT * FROM d.t", "SELECT ON TABLE d.t"},
			{"DESC d.t", "EXPORT ON d.t"},
			{"INSERT INTO d.t (k) VALUES (1)", "INSERT ON ALL TABLES IN DATABASE d"},
			{"UPDATE d.t SET v = 1 WHERE k = '1'", "UPDATE ON ALL TABLES IN ALL DATABASES"},
			{"TRUNCATE TABLE d.t", "DELETE ON TABLE d.t"},
			{"ALTER TABLE d.t ADD COLUMN x INT", "ALTER ON TABLE d.t"},
			{"CREATE TABLE d.x (k INT)", "CREATE TABLE ON DATABASE d"},
			{"DROP TABLE d.x", "DROP ON ALL TABLES IN DATABASE d"},
			{"CREATE VIEW d.w AS SELECT 1", "CREATE VIEW ON DATABASE d"},
			{"CREATE DATABASE e", "CREATE DATABASE ON CATALOG default_catalog"},
			{"SET GLOBAL query_timeout = 1", "OPERATE ON SYSTEM"},
		} {
			u.refuses(test[0], "Access denied")
			root.run("GRANT " + test[1] + " TO USER u")
			u.run(test[0])
			root.run("REVOKE " + test[1] + " FROM USER u")
		}
		u.refuses("GRANT SELECT ON d.t TO u", "Access denied")
		root.refuses("GRANT INSERT ON VIEW d.v TO u", "Cannot grant")
		root.run("GRANT SELECT, INSERT ON TABLE t TO u")
		u.want("SHOW GRANTS", "'u'@'%'|default_catalog|GRANT INSERT, SELECT ON TABLE d.t TO USER 'u'@'%'")
		must(t, root.w.CheckTable("u", "ANY", "d", "t"))
		root.run("DROP TABLE t", keyed)
		if root.w.CheckTable("u", "ANY", "d", "t") == nil {
			t.Error("a grant outlived its table")
		}
		if root.w.Authenticate("u", "p") != nil || root.w.Authenticate("u", "") == nil || root.w.Authenticate("nobody", "") == nil {
			t.Error("only u's own password should be accepted")
		}
	}
}
