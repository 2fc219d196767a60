package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/hamba/avro/v2"
)

// datum is an Avro value as StarRocks' library holds it, which knows no logical types.
type datum struct {
	kind  avro.Type
	text  string  // of a string, bytes, fixed or enum; the digits of an integer or boolean
	float float64 // of a float or double
	items []datum // of a record, map or array; the one branch of a union
	names []string
}

const maxAvroDepth = 1000

var errShortAvro = errors.New("Cannot read from memory buffer") //nolint:staticcheck // the library's wording

func readDatum(r *avro.Reader, s avro.Schema, depth int) datum {
	if ref, ok := s.(*avro.RefSchema); ok {
		s = ref.Schema()
	}
	d := datum{kind: s.Type()}
	if depth > maxAvroDepth && r.Error == nil {
		r.Error = errShortAvro
	}
	if r.Error != nil {
		return d
	}
	add := func(name string, of avro.Schema) {
		d.names, d.items = append(d.names, name), append(d.items, readDatum(r, of, depth+1))
	}
	switch s := s.(type) {
	case *avro.RecordSchema:
		for _, f := range s.Fields() {
			add(f.Name(), f.Type())
		}
	case *avro.ArraySchema:
		readBlocks(r, func() { add("", s.Items()) })
	case *avro.MapSchema:
		readBlocks(r, func() { add(r.ReadString(), s.Values()) })
	case *avro.UnionSchema:
		if i, ok := readIndex(r, len(s.Types()), "union discriminant"); ok {
			add(branchName(s.Types()[i]), s.Types()[i])
		}
	case *avro.EnumSchema:
		if i, ok := readIndex(r, len(s.Symbols()), "enum value"); ok {
			d.text = s.Symbols()[i]
		}
	case *avro.FixedSchema:
		fixed := make([]byte, s.Size())
		r.Read(fixed)
		d.text = string(fixed)
	default:
		d.readPrimitive(r)
	}
	return d
}

func (d *datum) readPrimitive(r *avro.Reader) {
	switch d.kind {
	case avro.Boolean:
		d.text = boolean(r.ReadBool()).Text
	case avro.Int:
		d.text = strconv.Itoa(int(r.ReadInt()))
	case avro.Long:
		d.text = strconv.FormatInt(r.ReadLong(), 10)
	case avro.Float:
		d.float = float64(r.ReadFloat())
	case avro.Double:
		d.float = r.ReadDouble()
	case avro.String, avro.Bytes:
		d.text = r.ReadString()
	}
}

func readBlocks(r *avro.Reader, item func()) {
	for n, _ := r.ReadBlockHeader(); n > 0 && r.Error == nil; n, _ = r.ReadBlockHeader() {
		if n > maxVarchar {
			r.Error = errShortAvro
		}
		for ; n > 0 && r.Error == nil; n-- {
			item()
		}
	}
}

func readIndex(r *avro.Reader, count int, what string) (int64, bool) {
	i := r.ReadLong()
	if r.Error == nil && (i < 0 || i >= int64(count)) {
		r.Error = fmt.Errorf("%w: invalid %s %d", errShortAvro, what, i)
	}
	return i, r.Error == nil
}

func branchName(s avro.Schema) string {
	if ref, ok := s.(*avro.RefSchema); ok {
		s = ref.Schema()
	}
	if named, ok := s.(avro.NamedSchema); ok {
		return named.Name()
	}
	return string(s.Type())
}

func (d datum) branch() datum {
	if d.kind == avro.Union {
		return d.items[0]
	}
	return d
}

// json writes d as StarRocks does for a text or JSON column. Tagged, as before 3.5, a union is an object that names
// its branch, there are spaces, and all is ASCII.
func (d datum) json(tagged bool) string {
	comma, colon := ",", ":"
	if tagged {
		comma, colon = ", ", ": "
	}
	items := make([]string, len(d.items))
	for i, item := range d.items {
		if items[i] = item.json(tagged); d.kind == avro.Union && (!tagged || item.kind == avro.Null) {
			return items[i]
		} else if d.kind != avro.Array {
			items[i] = quoteAvro(d.names[i], tagged) + colon + items[i]
		}
	}
	switch d.kind {
	case avro.Null:
		return "null"
	case avro.Boolean:
		return strconv.FormatBool(d.text == "1")
	case avro.Int, avro.Long:
		return d.text
	case avro.Float, avro.Double:
		if text := formatDouble(d.float); strings.ContainsAny(text, ".en") {
			return text
		}
		return formatDouble(d.float) + ".0"
	case avro.Array:
		return "[" + strings.Join(items, comma) + "]"
	case avro.Record, avro.Map, avro.Union:
		return "{" + strings.Join(items, comma) + "}"
	}
	return quoteAvro(d.text, tagged)
}

func quoteAvro(text string, ascii bool) string {
	var quoted, out strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	for _, r := range strings.TrimSuffix(quoted.String(), "\n") {
		if r < 0x80 || !ascii {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04X`, unit)
		}
	}
	return out.String()
}
