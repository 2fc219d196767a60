package sqlparse

import "github.com/srdlq/srdlq/test/simcluster/schema"

// reserved reports whether release v needs backquotes around a name, given in upper case.
func reserved(word string, v schema.Version) bool {
	switch word {
	case "QUERIES", "RUNNING":
		return v == schema.V31
	case "GIN", "OPTIMIZE", "PREPARE":
		return v >= schema.V33
	case "CURRENT_GROUP", "INVOKER":
		return v >= schema.V35
	case "ADD", "ALL", "ALTER", "ANALYZE", "AND", "ARRAY", "AS", "ASC", "BETWEEN", "BIGINT", "BITMAP", "BITSHIFTLEFT",
		"BITSHIFTRIGHT", "BITSHIFTRIGHTLOGICAL", "BOTH", "BY", "CASE", "CHAR", "CHARACTER", "CHECK", "COLLATE",
		"COLUMN", "COMPACTION", "CONVERT", "CREATE", "CROSS", "CUBE", "CURRENT_DATE", "CURRENT_ROLE", "CURRENT_TIME",
		"CURRENT_TIMESTAMP", "CURRENT_USER", "DATABASE", "DATABASES", "DECIMAL", "DECIMAL128", "DECIMAL32", "DECIMAL64",
		"DECIMALV2", "DEFAULT", "DEFERRED", "DELETE", "DENSE_RANK", "DESC", "DESCRIBE", "DISTINCT", "DIV", "DOUBLE",
		"DROP", "DUAL", "ELSE", "EXCEPT", "EXISTS", "EXPLAIN", "FALSE", "FILES", "FIRST_VALUE", "FLOAT", "FOR", "FORCE",
		"FROM", "FULL", "FUNCTION", "GRANT", "GROUP", "GROUPING", "GROUPING_ID", "GROUPS", "HAVING", "HLL", "IF",
		"IGNORE", "IMMEDIATE", "IN", "INDEX", "INFILE", "INNER", "INSERT", "INT", "INTEGER", "INTERSECT", "INTO", "IS",
		"JOIN", "JSON", "KEY", "KEYS", "KILL", "LAG", "LARGEINT", "LAST_VALUE", "LATERAL", "LEAD", "LEFT", "LIKE",
		"LIMIT", "LOAD", "LOCALTIME", "LOCALTIMESTAMP", "MAXVALUE", "MICROSECOND", "MILLISECOND", "MOD", "NOT", "NTILE",
		"NULL", "ON", "OR", "ORDER", "OUTER", "OUTFILE", "OVER", "PARTITION", "PERCENTILE", "PRIMARY", "PROCEDURE",
		"RANGE", "READ", "REGEXP", "RELEASE", "RENAME", "REPLACE", "REVOKE", "RIGHT", "RLIKE", "ROWS", "ROW_NUMBER",
		"SCHEMA", "SCHEMAS", "SELECT", "SET", "SET_VAR", "SHOW", "SMALLINT", "SYSTEM", "TABLE", "TERMINATED", "TEXT",
		"THEN", "TINYINT", "TO", "TRUE", "UNION", "UNIQUE", "UNSIGNED", "UPDATE", "USE", "USING", "VALUES", "VARCHAR",
		"WHEN", "WHERE", "WITH":
		return true
	}
	return false
}
