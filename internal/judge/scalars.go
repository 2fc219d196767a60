package judge

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// status is what comes of converting one value.
type status uint8

const (
	fine   status = iota
	isNull        // NULL in the source

	// These are failures to convert: the row is rejected in strict mode, and otherwise the value becomes NULL.
	mismatch
	overflow
	tooLong
	doubtful // converts, or fails as those do

	sinkOverflow // converts, but the sink refuses it
	sinkTooLong
	someOverflow // overflow or sinkOverflow, by a storage width that the type's name does not show
	sinkDoubtful // anything may happen, in either mode
	wrongShape   // the scanner refuses it in either mode
)

func (s status) fails() bool { return s >= mismatch && s <= tooLong }

func (s status) inDoubt() bool { return s == doubtful || s == someOverflow || s == sinkDoubtful }

func isDigit(c byte) bool { return c-'0' <= 9 }

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func trimSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func skipDigits(b []byte, i int) int {
	for i < len(b) && isDigit(b[i]) {
		i++
	}
	return i
}

func allDigits(b []byte) bool { return skipDigits(b, 0) == len(b) }

// numeral is how a text spells a number.
type numeral uint8

const (
	junk       numeral = iota // which none of StarRocks' parsers takes
	odd                       // which some of them may take
	infinite                  // anything that starts with inf or nan
	whole                     // digits
	pointed                   // digits and a point
	scientific                // with an exponent
)

type number struct {
	numeral         numeral
	negative        bool
	exponent        int
	whole, fraction []byte // whole has no leading zeros
}

// parse reads a number that has no white space around it.
func (n *number) parse(b []byte) {
	if len(b) > 0 && (b[0] == '-' || b[0] == '+') {
		n.negative, b = b[0] == '-', b[1:]
	}
	start := 0
	for start < len(b) && b[start] == '0' {
		start++
	}
	i := skipDigits(b, start)
	n.numeral, n.whole = whole, b[start:i]
	digits := i
	if i < len(b) && b[i] == '.' {
		end := skipDigits(b, i+1)
		n.numeral, n.fraction = pointed, b[i+1:end]
		digits, i = digits+len(n.fraction), end
	}
	if i < len(b) || digits == 0 {
		n.parseRest(b[i:], digits > 0)
	}
}

func (n *number) parseRest(rest []byte, hasDigits bool) {
	hasPoint := n.numeral == pointed
	n.numeral = junk
	switch {
	case len(rest) == 0:
		if hasPoint {
			n.numeral = odd
		}
	case rest[0]|0x20 == 'e':
		if exponent, err := strconv.Atoi(string(rest[1:])); err == nil && hasDigits && len(rest) <= len("e-300") {
			n.numeral, n.exponent = scientific, exponent
		} else if len(rest) > 1 && (isDigit(rest[1]) || rest[1] == '-' || rest[1] == '+') {
			n.numeral = odd
		}
	case !hasDigits && !hasPoint && len(rest) >= 3:
		if bytes.EqualFold(rest[:3], []byte("inf")) || bytes.EqualFold(rest[:3], []byte("nan")) {
			n.numeral = infinite
		}
	}
}

// fits reports whether a whole number is within an integer type.
func (n *number) fits(t *columnType) bool {
	last := len(t.largest) - 1
	if len(n.whole) != len(t.largest) {
		return len(n.whole) < len(t.largest)
	}
	// Every largest value ends in 7, and the smallest in 8.
	return string(n.whole) <= t.largest || n.negative && string(n.whole[:last]) == t.largest[:last] && n.whole[last] == '8'
}

// parseFloat returns the value of a number's text, or infinity if it has none.
func parseFloat(b []byte) float64 {
	f, err := strconv.ParseFloat(string(b), 64)
	if err != nil {
		return math.Inf(1)
	}
	return f
}

// parser is the part of StarRocks that reads a value. Each has its own rules at the edges.
type parser uint8

const (
	csvParser    parser = iota
	numberParser        // of a JSON or Avro number
	stringParser        // of a JSON or Avro string
	castParser          // from VARCHAR
)

// parse converts a text to a scalar type.
func (t *columnType) parse(b []byte, p parser) status {
	switch t.kind {
	case stringKind:
		switch {
		case len(b) <= t.length:
			return fine
		case p == castParser:
			return sinkTooLong
		}
		return tooLong
	case intKind:
		return t.parseInt(trimSpace(b), p)
	case floatKind:
		return t.parseFloat(trimSpace(b), p)
	case boolKind:
		return parseBool(trimSpace(b), p)
	case decimalKind:
		return t.parseDecimal(trimSpace(b), p)
	case dateKind, datetimeKind:
		return t.parseDate(trimSpace(b))
	case binaryKind:
		if len(b) > t.length {
			return sinkDoubtful
		}
	case jsonKind:
		if p == csvParser && plainJSON(b) {
			return fine
		}
	case arrayKind:
		if p == csvParser {
			return t.parseArray(b)
		}
	}
	return doubtful
}

// parseArray knows the CSV arrays of numbers or strings that are also JSON.
func (t *columnType) parseArray(b []byte) status {
	if bytes.IndexByte(b, '[') < 0 {
		return mismatch
	}
	if b[0] != '[' || b[len(b)-1] != ']' || bytes.IndexByte(b, '\\') >= 0 || !plainJSON(b) {
		return doubtful
	}
	numeric := t.element.kind == intKind || t.element.kind == floatKind
	for m := range members(b) {
		v := m.value
		matches := numeric && (v.form == integer || v.form == fraction) || t.element.kind == stringKind && v.form == str
		if !matches || v.pad > 0 || b[v.at-1] != '[' && b[v.at-1] != ',' || t.element.parse(v.text, csvParser) != fine {
			return doubtful
		}
	}
	return fine
}

func (t *columnType) parseInt(b []byte, p parser) status {
	if len(b) > 0 && len(b) < len(t.largest) && allDigits(b) {
		return fine
	}
	var n number
	n.parse(b)
	switch n.numeral {
	case junk:
		return mismatch
	case odd, infinite:
		return doubtful
	case whole:
		// Around the smallest BIGINT, JSON meets a bug in simdjson or the rounding of a double.
		edge := t.bits == 64 && n.negative && (p == numberParser || p == stringParser)
		switch {
		case edge && len(n.whole) == len(t.largest) && string(n.whole) > t.largest:
			return doubtful
		case n.fits(t):
			return fine
		}
		return overflow
	}
	switch {
	case p == castParser && t.bits == 128:
		return mismatch
	case p == castParser, p == csvParser && (t.bits > 32 || n.exponent < 0):
		return doubtful
	}
	switch f, limit := math.Abs(parseFloat(b)), math.Ldexp(1, t.bits-1); {
	case f < limit-1 && f < 1<<53 && n.exponent > -300:
		return fine
	case f > limit+1 && !math.IsInf(f, 0):
		return overflow
	}
	return doubtful
}

func (t *columnType) parseFloat(b []byte, p parser) status {
	var n number
	n.parse(b)
	switch {
	case n.numeral == junk:
		return mismatch
	case n.numeral == odd, n.numeral == infinite && p == castParser:
		return doubtful
	case n.numeral == whole && p == numberParser && len(n.whole) > 18:
		return doubtful // older simdjson has no integer that wide
	case n.exponent-len(n.fraction) < -300:
		return doubtful
	}
	switch magnitude := len(n.whole) + n.exponent; {
	case magnitude <= 38, t.bits == 64 && magnitude <= 308:
		return fine
	case t.bits == 32 && p == numberParser && magnitude >= 40 && magnitude <= 308 && len(n.whole) > 0:
		return overflow
	}
	return doubtful
}

func parseBool(b []byte, p parser) status {
	// The lengths rule out the letters beyond ASCII that fold to these.
	if len(b) == 4 && bytes.EqualFold(b, []byte("true")) || len(b) == 5 && bytes.EqualFold(b, []byte("false")) {
		return fine
	}
	var n number
	n.parse(b)
	switch {
	case n.numeral == junk:
		return mismatch
	case n.numeral == whole && n.fits(&intType), n.numeral == pointed && p == csvParser && len(b) < 300:
		return fine
	}
	return doubtful
}

func (t *columnType) parseDecimal(b []byte, p parser) status {
	var n number
	n.parse(b)
	room := t.precision - t.scale
	edge := sinkDoubtful
	if p == csvParser {
		edge = doubtful
	}
	switch {
	case n.numeral == junk || n.numeral == infinite:
		return mismatch
	case n.numeral == odd:
		return edge
	case n.numeral == scientific:
		if len(n.whole) <= room && len(n.whole)+n.exponent < room && n.exponent >= -30 {
			return fine
		}
		return edge
	case len(n.whole) < room:
		return fine
	case len(n.fraction) > t.scale && allNines(n.whole) && allNines(n.fraction[:t.scale]):
		return sinkDoubtful // rounding may add a digit
	case len(n.whole) == room:
		return fine
	case p == csvParser:
		return overflow
	}
	// A cast parses at the width of the storage, and leaves the declared precision to the sink.
	switch digits := len(n.whole) + t.scale; {
	case digits <= storageDigits(t.precision):
		return sinkOverflow
	case digits <= max(storageDigits(t.precision), 38):
		return someOverflow
	}
	return overflow
}

func allNines(b []byte) bool { return len(bytes.TrimLeft(b, "9")) == 0 }

// storageDigits is the precision of the narrowest storage for a decimal.
func storageDigits(precision int) int {
	for _, digits := range [...]int{9, 18, 38} {
		if precision <= digits {
			return digits
		}
	}
	return 76
}

const (
	dateLength     = len("2006-01-02")
	datetimeLength = len("2006-01-02 15:04:05")
)

// twoDigits returns the number at b[i:i+2], or -1.
func twoDigits(b []byte, i int) int {
	if tens, ones := b[i]-'0', b[i+1]-'0'; tens <= 9 && ones <= 9 {
		return int(tens)*10 + int(ones)
	}
	return -1
}

// parseDate knows ISO 8601 and the like. StarRocks takes many more forms, but none that lacks a first digit.
func (t *columnType) parseDate(b []byte) status {
	if len(b) == 0 || !isDigit(b[0]) {
		return mismatch
	}
	if len(b) < dateLength || b[4] != '-' && b[4] != '/' || b[7] != b[4] {
		return doubtful
	}
	century, year, month, day := twoDigits(b, 0), twoDigits(b, 2), twoDigits(b, 5), twoDigits(b, 8)
	if century|year|month|day < 0 {
		return doubtful
	}
	year += century * 100
	clock := fine
	if len(b) > dateLength {
		clock = parseClock(b[dateLength:])
	}
	switch {
	case clock == doubtful:
		return doubtful
	case month < 1 || month > 12 || day < 1, day > 28 && day > daysIn(year, month):
		return mismatch
	case year == 0, clock == mismatch && t.kind == dateKind:
		return doubtful
	}
	return clock
}

func daysIn(year, month int) int {
	return time.Date(year, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// parseClock reads what follows a date. A zone after the time is ignored.
func parseClock(b []byte) status {
	const length = datetimeLength - dateLength
	if len(b) < length || b[0] != ' ' && b[0] != 'T' || b[3] != ':' || b[6] != ':' {
		return doubtful
	}
	hour, minute, second := twoDigits(b, 1), twoDigits(b, 4), twoDigits(b, 7)
	zone := b[length:]
	if len(zone) > 1 && zone[0] == '.' && isDigit(zone[1]) {
		zone = zone[skipDigits(zone, 1):]
	}
	switch {
	case hour|minute|second < 0, len(zone) > 0 && zone[0] != 'Z' && zone[0] != '+' && zone[0] != '-':
		return doubtful
	case hour > 23 || minute > 59 || second > 59:
		return mismatch
	}
	return fine
}
