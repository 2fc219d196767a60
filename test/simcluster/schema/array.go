package schema

import (
	"slices"
	"strings"
)

// ArrayOf returns the array of the given canonical elements, as the MySQL protocol prints it: [1,null] or ["a","b"].
func ArrayOf(elements []Value, elem Type) Value {
	items := make([]string, len(elements))
	for i, e := range elements {
		switch {
		case !e.Valid:
			items[i] = "null"
		case elem.Kind <= Decimal || elem.Kind == Array:
			items[i] = e.Text
		default:
			items[i] = `"` + strings.ReplaceAll(strings.ReplaceAll(e.Text, `\`, `\\`), `"`, `\"`) + `"`
		}
	}
	return Text("[" + strings.Join(items, ",") + "]")
}

// Elements returns the elements of an array, with their quotes removed and not yet cast. It reverses [ArrayOf].
func Elements(text string) ([]Value, bool) {
	items, ok := SplitArray(text)
	elements := make([]Value, len(items))
	for i, item := range items {
		elements[i] = unquoteElement(item)
	}
	return elements, ok
}

// SplitArray returns the text of each element of an array, without the blanks around it.
// It reports false if text is not in brackets, or if a quote or a bracket stays open.
func SplitArray(text string) ([]string, bool) {
	body, opened := strings.CutPrefix(strings.Trim(text, blanks), "[")
	body, closed := strings.CutSuffix(body, "]")
	if !opened || !closed || strings.Trim(body, blanks) == "" {
		return nil, opened && closed
	}
	var (
		items        []string
		start, depth int
		quote        byte
	)
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '[':
			depth++
		case c == ']':
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, strings.Trim(body[start:i], blanks)), i+1
		}
	}
	return append(items, strings.Trim(body[start:], blanks)), quote == 0 && depth == 0
}

func unquoteElement(item string) Value {
	if strings.EqualFold(item, "null") {
		return Value{}
	}
	last := len(item) - 1
	if last < 1 || item[0] != item[last] || (item[0] != '"' && item[0] != '\'') {
		return Text(item)
	}
	var out strings.Builder
	for i := 1; i < last; i++ {
		if item[i] == '\\' {
			i++
		}
		out.WriteByte(item[i])
	}
	return Text(out.String())
}

// parseArray makes NULL of an element that cannot be cast.
func parseArray(text string, elem Type) (string, bool) {
	elements, ok := Elements(text)
	for i, e := range elements {
		if e.Valid {
			elements[i], _ = Cast(e.Text, elem)
		}
	}
	return ArrayOf(elements, elem).Text, ok
}

func compareArrays(a, b Value, elem Type) int {
	x, _ := Elements(a.Text)
	y, _ := Elements(b.Text)
	return slices.CompareFunc(x, y, func(a, b Value) int { return Compare(a, b, elem) })
}
