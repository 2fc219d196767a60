package schema

import (
	"fmt"
	"strings"
)

// Versions lists the release lines, oldest first.
func Versions() []Version { return []Version{V31, V33, V35, V42} }

// ParseVersion reads a release line such as "3.1".
func ParseVersion(s string) (Version, error) {
	for _, v := range Versions() {
		if v.String() == s {
			return v, nil
		}
	}
	return 0, fmt.Errorf("StarRocks version is %q, must be one of %v", s, Versions())
}

// String returns the release line, such as "3.1".
func (v Version) String() string { return fmt.Sprintf("%d.%d", v/10, v%10) }

// String returns the kind's SQL keyword, such as BIGINT.
func (k Kind) String() string {
	names := [...]string{
		Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INT", BigInt: "BIGINT", LargeInt: "LARGEINT",
		Float: "FLOAT", Double: "DOUBLE", Decimal: "DECIMAL", Date: "DATE", DateTime: "DATETIME",
		Char: "CHAR", Varchar: "VARCHAR", JSON: "JSON", Array: "ARRAY",
	}
	if k < Boolean || int(k) >= len(names) {
		return "UNKNOWN"
	}
	return names[k]
}

// String returns the type as a backend words it in an error log: INT, VARCHAR(10), DECIMAL64(10, 2), ARRAY<INT>.
func (t Type) String() string {
	switch t.Kind {
	case Char, Varchar:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	case Decimal:
		bits := 64
		if t.Precision > decimal64Digits {
			bits = 128
		}
		return fmt.Sprintf("DECIMAL%d(%d, %d)", bits, t.Precision, t.Scale)
	case Array:
		return "ARRAY<" + t.Elem.String() + ">"
	default:
		return t.Kind.String()
	}
}

// SQL returns the type as SHOW COLUMNS prints it: int, varchar(10), decimal(10,2), array<int>.
func (t Type) SQL() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Array:
		return "array<" + t.Elem.SQL() + ">"
	default:
		return strings.ToLower(t.String())
	}
}

// DataType returns DATA_TYPE of information_schema.columns, which uses MySQL's names: a BOOLEAN is a tinyint.
func (t Type) DataType() string {
	switch t.Kind {
	case Boolean:
		return "tinyint"
	case LargeInt:
		return "bigint unsigned"
	default:
		return strings.ToLower(t.Kind.String())
	}
}

// ColumnType returns COLUMN_TYPE of information_schema.columns: tinyint(1), int(11), bigint(20) unsigned.
func (t Type) ColumnType() string {
	switch t.Kind {
	case Boolean:
		return "tinyint(1)"
	case TinyInt:
		return "tinyint(4)"
	case SmallInt:
		return "smallint(6)"
	case Int:
		return "int(11)"
	case BigInt:
		return "bigint(20)"
	case LargeInt:
		return "bigint(20) unsigned"
	case Array:
		return "array<" + t.Elem.ColumnType() + ">"
	default:
		return t.SQL()
	}
}
