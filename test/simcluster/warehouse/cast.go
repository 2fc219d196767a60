package warehouse

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// sameDatums reports whether every datum of type from is already one of type to.
func sameDatums(from, to schema.Type) bool {
	switch {
	case from.Kind == 0, from.Kind.IsString() && to.Kind.IsString():
		return true
	case isInt64(from) && isInt64(to):
		return from.Kind <= to.Kind
	case from.Kind != to.Kind:
		return false
	case from.Kind == schema.Array:
		return sameDatums(*from.Elem, *to.Elem)
	}
	return from.Scale == to.Scale && from.Precision <= to.Precision
}

func castable(from, to schema.Type) bool {
	switch {
	case from.Kind == 0, from.Kind.IsString():
		return true
	case from.Kind == schema.Array:
		return to.Kind == schema.Array || to.Kind == schema.JSON
	case to.Kind == schema.Array:
		return from.Kind == schema.JSON
	}
	return from.Kind != schema.JSON || !isTime(to)
}

// convert is CAST. What does not convert becomes NULL.
func convert(d datum, from, to schema.Type) datum {
	if d == nil || sameDatums(from, to) {
		return d
	}
	text := toValue(d, from).Text
	switch {
	case from.Kind == schema.JSON:
		return fromJSON(text, to)
	case to.Kind == schema.JSON && !from.Kind.IsString():
		return toJSON(d, from)
	case isTime(from) && isNumeric(to):
		text, _, _ = strings.Cut(strings.NewReplacer("-", "", " ", "", ":", "").Replace(text), ".")
	case isNumeric(from) && to.Kind == schema.Boolean:
		return boolean(strings.Trim(text, "-0.") != "")
	case isFloat(from) && to.Kind.IsInteger():
		text = strconv.FormatFloat(math.Trunc(d.(float64)), 'f', 0, 64)
	case from.Kind == schema.Decimal && to.Kind.IsInteger():
		text, _, _ = strings.Cut(text, ".")
	}
	return parse(text, to)
}

func convertValue(v schema.Value, from, to schema.Type) schema.Value {
	if sameDatums(from, to) {
		return v
	}
	return toValue(convert(toDatum(v, from), from, to), to)
}

func fromJSON(document string, to schema.Type) datum {
	switch c := document[0]; {
	case c == 'n':
		return nil
	case c == '"':
		var s string
		if json.Unmarshal([]byte(document), &s) != nil {
			return nil
		}
		return parse(s, to)
	case to.Kind.IsString(), c == '{', c == '[':
		return parse(document, to)
	case c == 't', c == 'f':
		return convert(boolean(c == 't'), booleanType, to)
	case strings.ContainsAny(document, ".e"):
		return convert(parse(document, doubleType), doubleType, to)
	}
	return convert(parse(document, largeintType), largeintType, to)
}

// toJSON returns the JSON value that stands for a datum. A string becomes a JSON string, whatever it holds.
func toJSON(d datum, t schema.Type) string {
	text := toValue(d, t).Text
	switch {
	case d == nil:
		return "null"
	case t.Kind == schema.JSON:
		return text
	case t.Kind == schema.Boolean:
		return strconv.FormatBool(isTrue(d))
	case t.Kind.IsString(), isTime(t):
		quoted, _ := json.Marshal(text) // a string always marshals
		text = string(quoted)
	}
	if canonical, ok := schema.CanonicalJSON(text); ok {
		return canonical
	}
	return "null"
}

// commonType is the type that the branches of a CASE or a UNION share.
func commonType(a, b schema.Type) schema.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == 0:
		return b
	case a.Kind == schema.Array:
		return schema.Type{Kind: schema.Array, Elem: new(commonType(*a.Elem, *b.Elem))}
	case b.Kind == schema.Array:
		panic(semantic("Incompatible types '%s' and '%s'", a.SQL(), b.SQL()))
	case a.Kind.IsString() && b.Kind.IsString():
		return schema.Type{Kind: schema.Varchar, Length: max(a.Length, b.Length)}
	case b.Kind.IsString():
		return varcharType
	case isNumeric(a) && isTime(b):
		return commonType(a, bigintType)
	case isFloat(a) && a.Kind != b.Kind, isFloat(b) && a.Kind != b.Kind:
		return doubleType
	case b.Kind == schema.Decimal:
		return decimalType(max(wholeDigits(a), wholeDigits(b)), max(a.Scale, b.Scale))
	}
	return b
}

func commonTypeOf(nodes []node) schema.Type {
	var t schema.Type
	for _, n := range nodes {
		t = commonType(t, n.typ)
	}
	return t
}

func wholeDigits(t schema.Type) int {
	if t.Kind == schema.Decimal {
		return t.Precision - t.Scale
	}
	return [...]int{schema.Boolean: 1, schema.TinyInt: 3, schema.SmallInt: 5, schema.Int: 10, schema.BigInt: 19, schema.LargeInt: 38}[t.Kind]
}

// comparisonType is the type in which operands are compared. Unlike MySQL, StarRocks tests a string and an exact
// number for equality as text (3.1) or as decimals.
func (a *analyzer) comparisonType(operands []node, equality bool) schema.Type {
	var other schema.Type
	var strs []node
	for _, n := range operands {
		if n.typ.Kind.IsString() {
			strs = append(strs, n)
		} else {
			other = commonType(other, n.typ)
		}
	}
	switch {
	case len(strs) == 0, other.Kind >= schema.JSON:
		return other
	case other.Kind == 0:
		return varcharType
	case isTime(other):
		return datetimeType
	case allSpell(strs, other):
		return other
	case !equality || isFloat(other):
		return doubleType
	case a.w.opts.Version == schema.V31:
		return varcharType
	case other.Kind == schema.Decimal:
		return other
	}
	return decimalType(maxPrecision, 9)
}

// allSpell reports whether each string is a constant that loses nothing as a t.
func allSpell(strs []node, t schema.Type) bool {
	for _, n := range strs {
		s, ok := n.value.(string)
		if !ok || parse(s, t) == nil || t.Kind != schema.Boolean && convert(parse(s, t), t, doubleType) != parse(s, doubleType) {
			return false
		}
	}
	return true
}
