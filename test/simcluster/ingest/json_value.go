package ingest

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// The arguments that every converter's context line shows.
const converterArguments = "(data_column.get(), type_desc, name, value)"

const maxQuotedJSON = 1024

// jsonReadType returns the type that the JSON reader builds for t. What it cannot build it reads as text, to be cast.
func jsonReadType(t schema.Type, version schema.Version) schema.Type {
	switch t.Kind {
	case schema.Array:
		elem := jsonReadType(*t.Elem, version)
		return schema.Type{Kind: schema.Array, Elem: &elem}
	case schema.LargeInt, schema.Decimal, schema.Date, schema.DateTime:
		return anyText()
	case schema.Boolean:
		if version < schema.V33 {
			return anyText()
		}
	}
	return t
}

// convert reads a value for a column. If lenient, what does not convert becomes NULL.
func (s *jsonScanner) convert(value string, to schema.Type, column string, lenient bool) (v schema.Value, st *status) {
	if value[0] == 'n' {
		if !isNull(value) {
			st = newStatus(dataQuality, MalformedJSON, "Failed to parse value, column=%s, error=%s", column, errType.in(s.plan.Version))
		}
		return v, st
	}
	var (
		line      int
		converter string
	)
	switch to.Kind {
	case schema.Char, schema.Varchar:
		v, st = s.toText(value, to, column)
		line, converter = s.lines.text, "add_binary_column"
	case schema.Boolean:
		v, st = s.toBoolean(value, column)
		line, converter = s.lines.boolean, "add_boolean_column"
	case schema.JSON:
		v, st = s.toJSON(value)
		line, converter = s.lines.json, "add_native_json_column"
	case schema.Array:
		v, st = s.toArray(value, *to.Elem, column)
	default:
		v, st = s.toNumber(value, to, column)
		line, converter = s.lines.number, "add_numeric_column<T>"
	}
	switch {
	case st == nil:
		return v, nil
	case lenient:
		return schema.Value{}, nil
	case converter != "":
		st.via(columnFile, line, converter+converterArguments)
	}
	return schema.Value{}, st
}

// convertObject reads the path $, the whole object. Its errors filter the row in either mode.
func (s *jsonScanner) convertObject(object string, f *field) (schema.Value, *status) {
	switch {
	case f.typ.Kind == schema.JSON:
		v, st := s.toJSON(object)
		return v, st.via(columnFile, s.lines.objectAsJSON, "add_native_json_column"+converterArguments)
	case !f.typ.Kind.IsString():
		return schema.Value{}, newStatus(notSupported, TypeMismatch, "json object could only load into JSON/VARCHAR column")
	case len(object) > f.typ.Length:
		st := newStatus(invalidArgument, TooLong, "Value length %d exceed the column length %s(%d)", len(object), f.name, f.typ.Length)
		return schema.Value{}, st.via(columnFile, s.lines.objectAsText, "add_binary_column_from_json_object"+converterArguments)
	default:
		return schema.Text(object), nil
	}
}

func (s *jsonScanner) unreadable(as, column string, err syntaxError) (schema.Value, *status) {
	return schema.Value{}, newStatus(dataQuality, MalformedJSON, "Failed to parse value as %s, column=%s, error=%s", as, column, err.in(s.plan.Version))
}

func invalid(kind Kind, format string, args ...any) (schema.Value, *status) {
	return schema.Value{}, newStatus(invalidArgument, kind, format, args...)
}

func (s *jsonScanner) toText(value string, to schema.Type, column string) (schema.Value, *status) {
	text := value
	switch value[0] {
	case '"':
		var ok bool
		if text, ok = unquote(value); !ok {
			return s.unreadable("string", column, errString)
		}
	case '{', '[':
		text = minify(value)
	case 't', 'f':
		return s.readLiteral(value, "string", column)
	default:
		// A number is taken unchecked, with the blanks after it.
		if !startsValue(value[0]) {
			return s.unreadable("string", column, errStructure)
		}
	}
	if len(text) > to.Length {
		return invalid(TooLong, "Value length is beyond the capacity. column=%s, capacity=%d", column, to.Length)
	}
	return schema.Text(text), nil
}

func (s *jsonScanner) readLiteral(value, as, column string) (schema.Value, *status) {
	word := trimBlanks(value)
	if word != "true" && word != "false" {
		return s.unreadable(as, column, errType)
	}
	return boolean(word == "true"), nil
}

func (s *jsonScanner) toBoolean(value, column string) (schema.Value, *status) {
	switch value[0] {
	case 't', 'f':
		return s.readLiteral(value, "boolean", column)
	case '{':
		return invalid(TypeMismatch, "Unsupported value type to boolean. column=%s, type=object", column)
	case '[':
		return invalid(TypeMismatch, "Unsupported value type to boolean. column=%s, type=array", column)
	case '"':
		text, ok := unquote(value)
		if !ok {
			return s.unreadable("boolean", column, errString)
		}
		if v, ok := schema.Cast(text, schema.Type{Kind: schema.Boolean}); ok {
			return v, nil
		}
		return invalid(TypeMismatch, "Failed to parse string value as boolean. column=%s, value=%s", column, text)
	}
	f, _, st := s.readNumber(value, "boolean", column)
	return boolean(f != 0), st
}

func (s *jsonScanner) toNumber(value string, to schema.Type, column string) (schema.Value, *status) {
	switch value[0] {
	case '{', '[', 't', 'f':
		return invalid(TypeMismatch, "Unsupported value type. Numeric type is required. column=%s", column)
	case '"':
		text, ok := unquote(value)
		if !ok {
			return s.unreadable("number", column, errString)
		}
		return stringToNumber(text, to, column)
	}
	f, integer, st := s.readNumber(value, "number", column)
	switch {
	case st != nil:
		return schema.Value{}, st
	case integer == "" || !to.Kind.IsInteger():
		return narrow(f, to, column)
	}
	if v, ok := schema.Cast(integer, to); ok {
		return v, nil
	}
	return overflow(column, integer)
}

// readNumber checks a number token. It also returns the digits of one that is written as an integer.
func (s *jsonScanner) readNumber(value, as, column string) (f float64, integer string, st *status) {
	token := trimBlanks(value)
	f, err := strconv.ParseFloat(token, 64)
	switch {
	case !startsValue(token[0]):
		_, st = s.unreadable(as, column, errStructure)
	case !json.Valid([]byte(token)), err != nil && strings.ContainsAny(token, ".eE"):
		_, st = s.unreadable(as, column, errNumber)
	case strings.ContainsAny(token, ".eE"):
	case fits64Bits(token):
		integer = token
	case s.plan.Version < schema.V33:
		_, st = s.unreadable(as, column, errType)
		st.kind = OutOfRange
	default:
		v, ok := schema.Cast(token, schema.Type{Kind: schema.LargeInt})
		if integer = v.Text; !ok {
			_, st = invalid(OutOfRange, "Fail to convert big integer. column=%s, value=%s", column, value)
		}
	}
	return f, integer, st
}

func fits64Bits(integer string) bool {
	var err error
	if integer[0] == '-' {
		_, err = strconv.ParseInt(integer, 10, 64)
	} else {
		_, err = strconv.ParseUint(integer, 10, 64)
	}
	return err == nil
}

func stringToNumber(text string, to schema.Type, column string) (schema.Value, *status) {
	if v, ok := schema.Cast(text, to); ok {
		return v, nil
	}
	f, ok := schema.ParseFloat(text)
	switch {
	case !ok:
		return invalid(TypeMismatch, "Unable to cast string value to BIGINT. value=%s, column=%s", text, column)
	case to.Kind.IsInteger():
		return narrow(f, to, column)
	default:
		return schema.Text(schema.FormatFloat(f, to.Kind)), nil
	}
}

// narrow converts a double. The range is checked before the fraction is cut, so 127.5 overflows a TINYINT.
func narrow(f float64, to schema.Type, column string) (schema.Value, *status) {
	if to.Kind.IsInteger() {
		if _, ok := truncate(math.Copysign(math.Ceil(math.Abs(f)), f), to); ok {
			v, _ := truncate(f, to)
			return v, nil
		}
	} else if to.Kind == schema.Double || math.Abs(f) <= math.MaxFloat32 {
		return schema.Text(schema.FormatFloat(f, to.Kind)), nil
	}
	return overflow(column, formatDouble(f))
}

func overflow(column, value string) (schema.Value, *status) {
	return invalid(OutOfRange, "Value is overflow. column=%s, value=%s", column, value)
}

// formatDouble prints 15 digits, or 17 if that is what it takes to read back the same.
func formatDouble(f float64) string {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return schema.FormatFloat(f, schema.Double)
	}
	short := strconv.FormatFloat(f, 'g', 15, 64)
	if back, _ := strconv.ParseFloat(short, 64); back == f {
		return short
	}
	return strconv.FormatFloat(f, 'g', 17, 64)
}

func (s *jsonScanner) toJSON(value string) (schema.Value, *status) {
	if document, ok := schema.CanonicalJSON(value); ok {
		return schema.Text(document), nil
	}
	if value = trimBlanks(value); len(value) > maxQuotedJSON {
		value = value[:maxQuotedJSON] + " <truncated>"
	}
	const format = "Failed to convert simdjson value, json=%s, error=%s"
	return schema.Value{}, newStatus(dataQuality, MalformedJSON, format, value, errStructure.in(s.plan.Version))
}

// toArray fails on a bad element in 3.1. Later releases make it NULL, even in strict mode.
func (s *jsonScanner) toArray(value string, elem schema.Type, column string) (schema.Value, *status) {
	if value[0] != '[' {
		return invalid(TypeMismatch, "Failed to parse value as array, column=%s", column)
	}
	var elements []schema.Value
	c := enter(value)
	for item, ok := c.element(); ok; item, ok = c.element() {
		v, st := s.convert(item, elem, column, s.plan.Version >= schema.V33)
		if st != nil {
			return v, st.via(columnFile, s.lines.element, "add_nullable_column(elems_column.get(), type_desc.children[0], name, &value)")
		}
		elements = append(elements, v)
	}
	if c.broken {
		return s.unreadable("array", column, errStructure)
	}
	return schema.ArrayOf(elements, elem), nil
}
