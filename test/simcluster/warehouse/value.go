package warehouse

import (
	"cmp"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// A datum is a value in the form that SQLite holds: nil, an int64 for BOOLEAN to BIGINT, a float64 for FLOAT and
// DOUBLE, and a string for the rest. Two datums of one type order as their values do.
type datum = any

const (
	maxVarchar   = 1048576
	maxPrecision = 38
)

// The zero Type is that of the literal NULL.
var (
	booleanType  = schema.Type{Kind: schema.Boolean}
	intType      = schema.Type{Kind: schema.Int}
	bigintType   = schema.Type{Kind: schema.BigInt}
	largeintType = schema.Type{Kind: schema.LargeInt}
	doubleType   = schema.Type{Kind: schema.Double}
	dateType     = schema.Type{Kind: schema.Date}
	datetimeType = schema.Type{Kind: schema.DateTime}
	varcharType  = schema.Type{Kind: schema.Varchar, Length: maxVarchar}
	jsonType     = schema.Type{Kind: schema.JSON}
)

func isInt64(t schema.Type) bool   { return schema.Boolean <= t.Kind && t.Kind <= schema.BigInt }
func isFloat(t schema.Type) bool   { return t.Kind == schema.Float || t.Kind == schema.Double }
func isWide(t schema.Type) bool    { return t.Kind == schema.LargeInt || t.Kind == schema.Decimal }
func isNumeric(t schema.Type) bool { return schema.Boolean <= t.Kind && t.Kind <= schema.Decimal }
func isTime(t schema.Type) bool    { return t.Kind == schema.Date || t.Kind == schema.DateTime }

func decimalType(whole, scale int) schema.Type {
	scale = min(scale, maxPrecision)
	return schema.Type{Kind: schema.Decimal, Precision: min(max(whole+scale, 1), maxPrecision), Scale: scale}
}

func toDatum(v schema.Value, t schema.Type) datum {
	switch {
	case !v.Valid:
		return nil
	case isInt64(t):
		n, _ := strconv.ParseInt(v.Text, 10, 64)
		return n
	case isFloat(t):
		f, _ := schema.ParseFloat(v.Text)
		return f
	case isWide(t):
		return encodeWide(v.Text)
	}
	return v.Text
}

func toValue(d datum, t schema.Type) schema.Value {
	switch d := d.(type) {
	case int64:
		return schema.Text(strconv.FormatInt(d, 10))
	case float64:
		return schema.Text(schema.FormatFloat(d, t.Kind))
	case string:
		if isWide(t) {
			return schema.Text(decodeWide(d))
		}
		return schema.Text(d)
	}
	return schema.Value{}
}

func toDatums(row []schema.Value, columns []schema.Column) []datum {
	out := make([]datum, len(columns))
	for i := range columns {
		out[i] = toDatum(row[i], columns[i].Type)
	}
	return out
}

// parse is CAST(text AS t).
func parse(text string, t schema.Type) datum {
	v, _ := schema.Cast(text, t)
	return toDatum(v, t)
}

// encodeWide spells a LARGEINT or DECIMAL so that bytes order as numbers do: the sign, the length, then the digits,
// the last two mirrored when it is negative.
func encodeWide(text string) string {
	if digits, negative := strings.CutPrefix(text, "-"); negative {
		return "n" + string(rune('z'-len(digits))) + mirror(digits)
	}
	return "p" + string(rune('0'+len(text))) + text
}

func decodeWide(s string) string {
	if s[0] == 'n' {
		return "-" + mirror(s[2:])
	}
	return s[2:]
}

func mirror(digits string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' {
			return r
		}
		return '0' + '9' - r
	}, digits)
}

func toRat(d datum, t schema.Type) *big.Rat {
	r, _ := new(big.Rat).SetString(toValue(d, t).Text)
	return r
}

func fromRat(r *big.Rat, t schema.Type) datum { return parse(r.FloatString(t.Scale), t) }

func truncateRat(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
}

// finite makes NULL of what is not a number.
func finite(f float64) datum {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return nil
	}
	return f
}

func boolean(b bool) datum {
	if b {
		return int64(1)
	}
	return int64(0)
}

func isTrue(d datum) bool  { return d == int64(1) }
func isFalse(d datum) bool { return d == int64(0) }

// order compares two datums of one type. NULL sorts lowest.
func order(a, b datum) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(a, b.(float64))
	}
	return strings.Compare(a.(string), b.(string))
}

// sqliteLiteral spells a datum in SQLite's dialect.
func sqliteLiteral(d datum) string {
	switch d := d.(type) {
	case int64:
		return strconv.FormatInt(d, 10)
	case float64:
		return strconv.FormatFloat(d, 'e', -1, 64)
	case string:
		if strings.Contains(d, "\x00") || !utf8.ValidString(d) {
			return "(''||x'" + hex.EncodeToString([]byte(d)) + "')"
		}
		return "'" + strings.ReplaceAll(d, "'", "''") + "'"
	}
	return "NULL"
}

func texts(cells ...string) []schema.Value {
	return mapped(cells, schema.Text)
}

func textColumns(names ...string) []schema.Column {
	return mapped(names, func(name string) schema.Column {
		return schema.Column{Name: name, Type: varcharType, Nullable: true}
	})
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
