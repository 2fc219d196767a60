package judge

import (
	"bytes"
	"math/big"
	"strconv"
)

// render writes a value as StarRocks shows it in a tuple. For a value in doubt that is a guess.
func (j *Judge) render(dst []byte, t *columnType, v *value) []byte {
	if t.kind == stringKind {
		return appendQuoted(dst, j.text(v))
	}
	text := v.text
	if v.form != fraction || t.kind == decimalKind {
		text = trimSpace(j.text(v))
	}
	switch t.kind {
	case intKind:
		var n number
		if n.parse(text); n.numeral != whole {
			return strconv.AppendInt(dst, int64(parseFloat(text)), 10)
		}
		return appendDecimal(dst, text, 0)
	case floatKind:
		f := parseFloat(text)
		if t.bits == 32 {
			f = float64(float32(f))
		}
		return appendFloat(dst, f)
	case boolKind:
		if bytes.EqualFold(text, []byte("false")) || !bytes.EqualFold(text, []byte("true")) && parseFloat(text) == 0 {
			return append(dst, '0')
		}
		return append(dst, '1')
	case decimalKind:
		return appendDecimal(dst, text, t.scale)
	}
	if t.parseDate(text) != fine {
		return append(dst, text...)
	}
	return appendDate(dst, text, t.kind)
}

func appendQuoted(dst, text []byte) []byte { return append(append(append(dst, '\''), text...), '\'') }

// appendFloat keeps the six digits that StarRocks prints.
func appendFloat(dst []byte, f float64) []byte { return strconv.AppendFloat(dst, f, 'e', 5, 64) }

// appendDecimal writes a number with exactly scale decimals, rounding halves away from zero.
func appendDecimal(dst, text []byte, scale int) []byte {
	var n number
	if n.parse(text); n.numeral == scientific || len(n.fraction) > scale {
		exact, ok := new(big.Rat).SetString(string(text))
		if !ok {
			return dst
		}
		n = number{}
		n.parse([]byte(exact.FloatString(scale)))
	}
	if n.negative && (len(n.whole) > 0 || len(bytes.TrimLeft(n.fraction, "0")) > 0) {
		dst = append(dst, '-')
	}
	if dst = append(dst, n.whole...); len(n.whole) == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(append(dst, '.'), n.fraction...)
		for range scale - len(n.fraction) {
			dst = append(dst, '0')
		}
	}
	return dst
}

// appendDate writes a text that [columnType.parseDate] has passed.
func appendDate(dst, text []byte, k kind) []byte {
	start := len(dst)
	dst = append(dst, text[:dateLength]...)
	dst[start+4], dst[start+7] = '-', '-'
	switch {
	case k == dateKind:
		return dst
	case len(text) == dateLength:
		return append(dst, " 00:00:00"...)
	}
	dst = append(append(dst, ' '), text[dateLength+1:datetimeLength]...)
	if rest := text[datetimeLength:]; len(rest) > 0 && rest[0] == '.' {
		micros := [...]byte{'.', '0', '0', '0', '0', '0', '0'}
		if copy(micros[:], rest[:skipDigits(rest, 1)]); string(micros[:]) != ".000000" {
			dst = append(dst, micros[:]...)
		}
	}
	return dst
}
