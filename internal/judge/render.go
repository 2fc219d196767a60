package judge

import (
	"bytes"
	"math/big"
	"strconv"
)

// render writes a value that has converted as StarRocks shows it in a tuple, and reports whether it can.
func (j *Judge) render(dst []byte, t *columnType, v *value) ([]byte, bool) {
	if t.kind == stringKind {
		return appendQuoted(dst, j.text(v)), j.format != avroFormat || v.form < object
	}
	text := v.text
	if v.form != fraction || t.kind == decimalKind {
		text = trimSpace(j.text(v))
	}
	switch t.kind {
	case intKind:
		var n number
		if n.parse(text); n.numeral != whole {
			return strconv.AppendInt(dst, int64(parseFloat(text)), 10), true
		}
		return appendDecimal(dst, text, 0)
	case floatKind:
		f, err := strconv.ParseFloat(string(text), 64)
		if t.bits == 32 {
			f = float64(float32(f))
		}
		return appendFloat(dst, f), err == nil
	case boolKind:
		if text[0]|0x20 == 'f' || text[0]|0x20 != 't' && parseFloat(text) == 0 {
			return append(dst, '0'), true
		}
		return append(dst, '1'), true
	case decimalKind:
		return appendDecimal(dst, text, t.scale)
	}
	return appendDate(dst, text, t.kind), true
}

func appendQuoted(dst, text []byte) []byte { return append(append(append(dst, '\''), text...), '\'') }

// appendFloat keeps the six digits that StarRocks prints.
func appendFloat(dst []byte, f float64) []byte { return strconv.AppendFloat(dst, f, 'e', 5, 64) }

// appendDecimal writes a number with exactly scale decimals, rounding halves away from zero.
func appendDecimal(dst, text []byte, scale int) ([]byte, bool) {
	var n number
	if n.parse(text); n.numeral == scientific || len(n.fraction) > scale {
		exact, ok := new(big.Rat).SetString(string(text))
		if !ok {
			return dst, false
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
	return dst, true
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
