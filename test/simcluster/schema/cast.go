package schema

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// blanks is what StarRocks' number and date parsers skip.
const blanks = " \t\n\v\f\r"

// IsInteger reports whether the kind is one of TINYINT to LARGEINT.
func (k Kind) IsInteger() bool { return TinyInt <= k && k <= LargeInt }

// IsString reports whether the kind is CHAR or VARCHAR.
func (k Kind) IsString() bool { return k == Char || k == Varchar }

// Cast converts text as CAST(text AS to) does, and returns the value in its canonical form.
// Where SQL gives NULL it returns the zero Value and false.
//
// Like StarRocks, it neither cuts nor checks a string's length, and holds a decimal only to the digits of its
// storage (18 or 38). Those two limits are checked when a row is written: see [Fits].
func Cast(text string, to Type) (Value, bool) {
	out, ok := cast(text, to)
	if !ok {
		return Value{}, false
	}
	return Text(out), true
}

func cast(text string, to Type) (string, bool) {
	switch to.Kind {
	case Char, Varchar:
		return text, true
	case Boolean:
		return parseBoolean(text)
	case Float, Double:
		f, ok := ParseFloat(text)
		if to.Kind == Float {
			f = float64(float32(f))
		}
		return FormatFloat(f, to.Kind), ok && !math.IsInf(f, 0) && !math.IsNaN(f)
	case Decimal:
		return parseDecimal(text, to)
	case Date, DateTime:
		return parseTime(text, to.Kind)
	case JSON:
		return parseJSONOrString(text)
	case Array:
		return parseArray(text, *to.Elem)
	default:
		return parseInteger(text, to.Kind)
	}
}

// Fits reports whether a column of type t can store v, a value cast to t: a string within its length in bytes,
// a decimal within its precision. NULL fits every type.
func Fits(v Value, t Type) bool {
	switch {
	case t.Kind.IsString():
		return len(v.Text) <= t.Length
	case t.Kind == Decimal:
		whole, _, _ := strings.Cut(strings.TrimLeft(v.Text, "-0"), ".")
		return len(whole) <= t.Precision-t.Scale
	default:
		return true
	}
}

// Compare orders two canonical values of type t, and returns -1, 0 or 1. NULL sorts lowest; strings sort by their bytes.
func Compare(a, b Value, t Type) int {
	switch {
	case !a.Valid && !b.Valid:
		return 0
	case !a.Valid:
		return -1
	case !b.Valid:
		return 1
	case t.Kind.IsInteger(), t.Kind == Decimal:
		return compareExact(a.Text, b.Text)
	case t.Kind == Float, t.Kind == Double:
		x, _ := strconv.ParseFloat(a.Text, 64)
		y, _ := strconv.ParseFloat(b.Text, 64)
		return cmp.Compare(x, y)
	case t.Kind == Array:
		return compareArrays(a, b, *t.Elem)
	default:
		return strings.Compare(a.Text, b.Text)
	}
}
