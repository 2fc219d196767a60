package judge

import (
	"fmt"
	"strconv"
	"strings"
)

type kind uint8

const (
	otherKind kind = iota // MAP, STRUCT, HLL and the like, of which the judge knows no rules
	intKind
	floatKind
	boolKind
	decimalKind
	dateKind
	datetimeKind
	stringKind
	binaryKind
	jsonKind
	arrayKind
)

// columnType is a type as SHOW FULL COLUMNS names it.
type columnType struct {
	name             string
	kind             kind
	bits             int    // of an integer or a float
	largest          string // integer, in digits
	length           int    // of a string, in bytes
	precision, scale int
	element          *columnType
}

var (
	intType = columnType{kind: intKind, bits: 32, largest: "2147483647"}

	plainTypes = map[string]columnType{
		"tinyint":  {kind: intKind, bits: 8, largest: "127"},
		"smallint": {kind: intKind, bits: 16, largest: "32767"},
		"int":      intType,
		"bigint":   {kind: intKind, bits: 64, largest: "9223372036854775807"},
		"largeint": {kind: intKind, bits: 128, largest: "170141183460469231731687303715884105727"},
		"float":    {kind: floatKind, bits: 32},
		"double":   {kind: floatKind, bits: 64},
		"boolean":  {kind: boolKind},
		"date":     {kind: dateKind},
		"datetime": {kind: datetimeKind},
		"json":     {kind: jsonKind},
		"string":   {kind: stringKind, length: 65533},
	}
)

// maxLength is the most bytes that a VARCHAR or VARBINARY can hold.
const maxLength = 1 << 20

func parseType(name string) (t columnType, err error) {
	if inner, ok := strings.CutPrefix(name, "array<"); ok {
		element, err := parseType(strings.TrimSuffix(inner, ">"))
		return columnType{name: name, kind: arrayKind, element: &element}, err
	}
	base, arguments, sized := strings.Cut(strings.TrimSuffix(name, ")"), "(")
	switch base {
	case "char", "varchar", "varbinary":
		t = columnType{kind: stringKind, length: maxLength}
		if base == "varbinary" {
			t.kind = binaryKind
		}
		if sized {
			t.length, err = strconv.Atoi(arguments)
		}
	case "decimal", "decimal32", "decimal64", "decimal128", "decimal256":
		t.kind = decimalKind
		_, err = fmt.Sscanf(arguments, "%d,%d", &t.precision, &t.scale)
	default:
		t = plainTypes[base]
	}
	if err != nil {
		return t, fmt.Errorf("%q has no readable size", name)
	}
	t.name = name
	return t, nil
}

// readAsText reports whether the JSON and Avro scanners read the type as VARCHAR, and cast it afterwards.
func (t *columnType) readAsText() bool {
	switch t.kind {
	case decimalKind, dateKind, datetimeKind, binaryKind:
		return true
	}
	return t.bits == 128
}

// short returns, for each form, a length below which every value without traits converts. That settles most values
// without a look at their bytes.
func (t *columnType) short() (below [formCount]int) {
	switch t.kind {
	case stringKind:
		below[csvText], below[str] = t.length+1, t.length+1
	case intKind:
		below[integer] = len(t.largest)
	case floatKind:
		if below[integer] = 18; t.bits == 64 {
			below[fraction] = 100 // an exponent of three digits is a trait
		}
	case decimalKind:
		below[integer] = t.precision - t.scale
	case boolKind:
		below[boolean] = len("false") + 1
	}
	return below
}

// form is the shape in which a value lies in the source.
type form uint8

const (
	missing form = iota
	null
	unknown // the judge cannot tell which bytes StarRocks takes
	badPath // a path that is an error, not a NULL
	csvText
	str
	integer
	fraction // a number with a point or an exponent
	boolean
	object
	array
	wholeRow // the path $
	formCount
)

// trait is something about a value that its form does not say.
type trait uint8

const (
	escaped    trait = 1 << iota // the text is a JSON string with its quotes, and has escapes
	wideNumber                   // it is or holds a number that JSON parsers disagree on
	avroFloat                    // it is or holds a float, which Avro's scanner prints with six decimals
	avroEnum
	avroBytes
	avroUnion  // it holds a union, which some releases print with its type
	unwritable // JSON cannot hold it: invalid UTF-8, NaN or infinity
)

// value is one field of a row. Its text is a string without quotes, or else JSON.
type value struct {
	text   []byte
	at     int32  // where it lies in the row
	pad    uint16 // white space after it, which simdjson counts as part of a number or a row
	form   form
	traits trait
}
