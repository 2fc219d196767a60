package judge

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hamba/avro/v2"
)

var (
	errTooLarge = errors.New("too large")
	errEnds     = errors.New("it ends too early")
	errIndex    = errors.New("a length, a union's branch or an enum's symbol is out of range")
)

// decoder writes Avro as JSON and picks out the values that nodes ask for, in one pass. Like StarRocks it ignores
// logical types, which a library's decoder would apply.
type decoder struct {
	in, out []byte
	values  []value
	limit   int   // of out, since an array of nulls takes no input
	traits  trait // of what has been decoded since it was last cleared
	err     error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err, d.in = err, nil
	}
}

func (d *decoder) long() int64 {
	n, size := binary.Varint(d.in)
	if size <= 0 {
		d.fail(errEnds)
		return 0
	}
	d.in = d.in[size:]
	return n
}

func (d *decoder) take(n int64) []byte {
	switch {
	case n < 0:
		d.fail(errIndex)
		return nil
	case n > int64(len(d.in)):
		d.fail(errEnds)
		return nil
	}
	b := d.in[:n]
	d.in = d.in[n:]
	return b
}

// index reads a choice among n, or returns -1.
func (d *decoder) index(n int) int {
	i := d.long()
	if d.err != nil || i < 0 || i >= int64(n) {
		d.fail(errIndex)
		return -1
	}
	return int(i)
}

// value decodes one value, and puts it into the node's slot if n is not nil.
func (d *decoder) value(schema avro.Schema, n *node, depth int) {
	if depth >= maxDepth || len(d.out) > d.limit {
		d.fail(errTooLarge)
		return
	}
	outer, start := d.traits, len(d.out)
	if union, ok := schema.(*avro.UnionSchema); ok {
		i := d.index(len(union.Types()))
		if i < 0 {
			return
		}
		if schema = union.Types()[i]; schema.Type() != avro.Null {
			outer |= avroUnion
		}
	}
	if ref, ok := schema.(*avro.RefSchema); ok {
		schema = ref.Schema()
	}
	d.traits = 0
	f, text := d.body(schema, n, depth+1)
	if n != nil && d.err == nil {
		if f != str {
			text = d.out[start:]
		}
		d.values[n.slot] = value{text: text, at: int32(start), form: f, traits: d.traits}
	}
	d.traits |= outer
}

// body decodes a value that is no union. It returns the text of a string.
func (d *decoder) body(schema avro.Schema, n *node, depth int) (form, []byte) {
	switch s := schema.(type) {
	case *avro.RecordSchema:
		d.out = append(d.out, '{')
		for _, f := range s.Fields() {
			d.out = append(append(append(d.out, '"'), f.Name()...), `":`...) // a name needs no escapes
			if d.value(f.Type(), n.member(f.Name()), depth); d.err != nil {
				break
			}
			d.out = append(d.out, ',')
		}
		d.close('}')
		return object, nil
	case *avro.MapSchema:
		d.out = append(d.out, '{')
		d.blocks(func(int) {
			key := d.quote(d.take(d.long()))
			d.out = append(d.out, ':')
			d.value(s.Values(), n.member(string(key)), depth)
		})
		d.close('}')
		return object, nil
	case *avro.ArraySchema:
		d.out = append(d.out, '[')
		d.blocks(func(i int) { d.value(s.Items(), n.element(i), depth) })
		d.close(']')
		return array, nil
	case *avro.EnumSchema:
		d.traits |= avroEnum
		symbol, _ := s.Symbol(d.index(len(s.Symbols())))
		start := len(d.out) + 1
		d.out = append(append(append(d.out, '"'), symbol...), '"')
		return str, d.out[start : start+len(symbol)]
	case *avro.FixedSchema:
		d.traits |= avroBytes
		return str, d.quote(d.take(int64(s.Size())))
	}
	return d.primitive(schema.Type())
}

func (d *decoder) primitive(t avro.Type) (form, []byte) {
	switch t {
	case avro.Bytes:
		d.traits |= avroBytes
		fallthrough
	case avro.String:
		return str, d.quote(d.take(d.long()))
	case avro.Int:
		d.out = strconv.AppendInt(d.out, int64(int32(d.long())), 10)
		return integer, nil
	case avro.Long:
		d.out = strconv.AppendInt(d.out, d.long(), 10)
		return integer, nil
	case avro.Float:
		if b := d.take(4); len(b) == 4 {
			d.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
		}
		return fraction, nil
	case avro.Double:
		if b := d.take(8); len(b) == 8 {
			d.float(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
		return fraction, nil
	case avro.Boolean:
		b := d.take(1)
		d.out = strconv.AppendBool(d.out, len(b) == 1 && b[0] != 0)
		return boolean, nil
	}
	d.out = append(d.out, "null"...)
	return null, nil
}

func (d *decoder) float(f float64) {
	d.traits |= avroFloat
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		d.traits |= unwritable
		d.out = append(d.out, "null"...)
	case size >= 1e18 || size < 1e-6 && size != 0:
		d.out = strconv.AppendFloat(d.out, f, 'e', -1, 64)
	case f == math.Trunc(f):
		d.out = strconv.AppendFloat(d.out, f, 'f', 1, 64) // so that it stays a float
	default:
		d.out = strconv.AppendFloat(d.out, f, 'f', -1, 64)
	}
}

// quote writes b as a JSON string, and returns b.
func (d *decoder) quote(b []byte) []byte {
	var err error
	if d.out, err = jsontext.AppendQuote(d.out, b); err != nil { // it has written U+FFFD for what is not UTF-8
		d.traits |= unwritable
	}
	return b
}

// blocks calls item for each item of an array or a map, and writes a comma after it.
func (d *decoder) blocks(item func(int)) {
	for i := 0; d.err == nil; {
		count := d.long()
		if count == 0 {
			return
		}
		if count < 0 {
			count = -count
			d.long() // the block's size in bytes
		}
		for ; count > 0 && d.err == nil; count, i = count-1, i+1 {
			item(i)
			d.out = append(d.out, ',')
		}
	}
}

func (d *decoder) close(bracket byte) {
	if last := len(d.out) - 1; d.out[last] == ',' {
		d.out = d.out[:last]
	}
	d.out = append(d.out, bracket)
}
