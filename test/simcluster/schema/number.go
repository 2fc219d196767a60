package schema

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// The digits that the two decimal storage types hold. DECIMAL(p,s) never picks the 32-bit one.
const (
	decimal64Digits  = 18
	decimal128Digits = 38
)

func parseBoolean(text string) (string, bool) {
	if n, ok := parseInteger(text, Int); ok {
		if n == "0" {
			return "0", true
		}
		return "1", true
	}
	switch strings.ToLower(strings.Trim(text, blanks)) {
	case "true":
		return "1", true
	case "false":
		return "0", true
	}
	return "", false
}

func parseInteger(text string, kind Kind) (string, bool) {
	text = strings.Trim(text, blanks)
	if kind != LargeInt {
		n, err := strconv.ParseInt(text, 10, 8<<(kind-TinyInt))
		return strconv.FormatInt(n, 10), err == nil
	}
	n, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return "", false
	}
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	return n.String(), magnitude.BitLen() < 128
}

// scientific is a number in decimal or exponent form: digits times ten to the exponent.
type scientific struct {
	negative bool
	digits   string // without leading zeros, so empty for zero
	exponent int
}

func parseScientific(text string) (scientific, bool) {
	var n scientific
	text, n.negative = cutSign(text)
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(text[i+1:], 10, 32)
		if err != nil {
			return n, false
		}
		text, n.exponent = text[:i], int(exponent)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	n.digits = strings.TrimLeft(digits, "0")
	n.exponent -= len(fraction)
	return n, digits != "" && strings.TrimLeft(digits, "0123456789") == ""
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// ParseFloat reads text as a load does, which is laxer than CAST: whatever starts with inf or nan is accepted.
func ParseFloat(text string) (float64, bool) {
	text = strings.Trim(text, blanks)
	if _, ok := parseScientific(text); ok {
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil
	}
	word, negative := cutSign(text)
	switch word = strings.ToLower(word[:min(3, len(word))]); {
	case word == "inf" && negative:
		return math.Inf(-1), true
	case word == "inf":
		return math.Inf(1), true
	case word == "nan":
		return math.NaN(), true
	}
	return 0, false
}

// FormatFloat returns the canonical text of a Float or a Double: the fewest digits that read back the same.
func FormatFloat(f float64, kind Kind) string {
	bits := 64
	if kind == Float {
		bits, f = 32, float64(float32(f))
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, bits)
	default:
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
}

// parseDecimal rounds half away from zero.
func parseDecimal(text string, t Type) (string, bool) {
	limit := decimal64Digits
	if t.Precision > limit {
		limit = decimal128Digits
	}
	n, ok := parseScientific(strings.Trim(text, blanks))
	kept := len(n.digits) + n.exponent + t.Scale
	var unscaled string
	switch {
	case !ok:
		return "", false
	case n.digits == "" || kept < 0:
	case kept > limit:
		return "", false
	case kept >= len(n.digits):
		unscaled = n.digits + strings.Repeat("0", kept-len(n.digits))
	case n.digits[kept] >= '5':
		unscaled = increment(n.digits[:kept])
	default:
		unscaled = n.digits[:kept]
	}
	out := strings.Repeat("0", max(0, t.Scale+1-len(unscaled))) + unscaled
	if t.Scale > 0 {
		out = out[:len(out)-t.Scale] + "." + out[len(out)-t.Scale:]
	}
	if n.negative && unscaled != "" {
		out = "-" + out
	}
	return out, len(unscaled) <= limit
}

func increment(digits string) string {
	head := strings.TrimRight(digits, "9")
	zeros := strings.Repeat("0", len(digits)-len(head))
	if head == "" {
		return "1" + zeros
	}
	return head[:len(head)-1] + string(head[len(head)-1]+1) + zeros
}

// compareExact orders two canonical integers, or two canonical decimals of one scale.
func compareExact(a, b string) int {
	a, aNegative := cutSign(a)
	b, bNegative := cutSign(b)
	order := cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	switch {
	case aNegative && bNegative:
		return -order
	case aNegative:
		return -1
	case bNegative:
		return 1
	default:
		return order
	}
}
