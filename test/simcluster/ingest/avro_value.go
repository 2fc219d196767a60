package ingest

import (
	"strconv"

	"github.com/hamba/avro/v2"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const avroColumnFile = "formats/avro/nullable_column.cpp"

// avroReadType is as for JSON, but every release reads a BOOLEAN as a number, and none an array of them.
func avroReadType(t schema.Type) schema.Type {
	if t.Kind == schema.Boolean {
		return t
	}
	return jsonReadType(t, schema.V31)
}

// convertField reads a value for a field. Unless the load is strict, what does not convert becomes NULL.
func (s *avroScanner) convertField(d datum, f *field) (v schema.Value, st *status) {
	switch instead, ok := s.plan.Rules.apply(f, d.scalar()); {
	case d.kind == avro.Null:
	case !ok:
		v, st = refused(f, d.scalar())
	case instead != d.scalar():
		v = castOrNull(schema.Text(instead), f.read)
	default:
		v, st = s.convert(d, f.read, f.name)
	}
	if !s.plan.Strict {
		return v, nil
	}
	return v, st
}

// scalar is a value as a text column gets it. A float has six decimals, whatever it loses by that.
func (d datum) scalar() string {
	if d.kind == avro.Float || d.kind == avro.Double {
		return strconv.FormatFloat(d.float, 'f', 6, 64)
	}
	return d.text
}

func (s *avroScanner) convert(d datum, to schema.Type, column string) (v schema.Value, st *status) {
	const arguments = "(data_column.get(), type_desc, name, value)"
	tagged := s.plan.Version < schema.V35
	switch {
	case d.kind == avro.Null:
		return v, nil
	case to.Kind == schema.Array:
		return s.toArray(d, *to.Elem, column)
	case to.Kind == schema.JSON:
		if document, ok := schema.CanonicalJSON(d.json(tagged)); ok {
			return schema.Text(document), nil
		}
		st = newStatus(internalError, TypeMismatch, "parse json failed. column=%s, err=Invalid JSON", column)
		return v, st.via(avroColumnFile, 114, "add_native_json_column"+arguments)
	case !to.Kind.IsString():
		v, st = avroToNumber(d, to, column)
		return v, st.via(avroColumnFile, 35, "add_numeric_column<T>"+arguments)
	}
	// The length of a container, an enum or a boolean is left to the sink.
	switch d.kind {
	case avro.Record, avro.Map, avro.Array, avro.Union:
		return schema.Text(d.json(tagged)), nil
	case avro.Enum, avro.Boolean:
		return schema.Text(d.text), nil
	}
	if len(d.scalar()) > to.Length {
		v, st = invalid(TooLong, "Value length is beyond the capacity. column=%s, capacity=%d", column, to.Length)
		return v, st.via(avroColumnFile, 83, "add_binary_column"+arguments)
	}
	return schema.Text(d.scalar()), nil
}

// toArray does not look into an element that is a union, so that one is no number.
func (s *avroScanner) toArray(d datum, elem schema.Type, column string) (schema.Value, *status) {
	if d.kind != avro.Array {
		return invalid(TypeMismatch, "Failed to parse value as array, column=%s", column)
	}
	elements := make([]schema.Value, len(d.items))
	for i, item := range d.items {
		var st *status
		if elements[i], st = s.convert(item, elem, column); st != nil {
			return schema.Value{}, st.via(avroColumnFile, 232, "add_nullable_column(elems_column.get(), type_desc.children[0], name, element)")
		}
	}
	return schema.ArrayOf(elements, elem), nil
}

func avroToNumber(d datum, to schema.Type, column string) (schema.Value, *status) {
	if to.Kind == schema.Boolean { // an unsigned byte
		v, st := avroToNumber(d, schema.Type{Kind: schema.BigInt}, column)
		if _, err := strconv.ParseUint(v.Text, 10, 8); st == nil && err != nil {
			return overflow(column, v.Text)
		} else if st != nil {
			return v, st
		}
		return boolean(v.Text != "0"), nil
	}
	switch d.kind {
	case avro.String:
		return stringToNumber(d.text, to, column)
	case avro.Float, avro.Double:
		return narrow(d.float, to, column)
	case avro.Int, avro.Long, avro.Boolean:
		if v, ok := schema.Cast(d.text, to); ok {
			return v, nil
		}
		return overflow(column, d.text)
	}
	return invalid(TypeMismatch, "Unsupported value type. Numeric type is required. column=%s", column)
}
