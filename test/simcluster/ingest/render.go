package ingest

import (
	"math"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// render prints a value as a backend does for debugging: strings unescaped, floats at six digits.
func render(v schema.Value, t schema.Type) string {
	switch {
	case !v.Valid:
		return "NULL"
	case t.Kind.IsString():
		return "'" + v.Text + "'"
	case t.Kind == schema.Float || t.Kind == schema.Double:
		f, _ := schema.ParseFloat(v.Text)
		if math.IsInf(f, 0) || math.IsNaN(f) {
			return v.Text
		}
		return strconv.FormatFloat(f, 'g', 6, 64)
	case t.Kind == schema.Array:
		elements, _ := schema.Elements(v.Text)
		items := make([]string, len(elements))
		for i, e := range elements {
			items[i] = render(e, *t.Elem)
		}
		return "[" + strings.Join(items, ",") + "]"
	default:
		return v.Text
	}
}

func (l *load) renderSource(r *row) []string {
	var items []string
	for i, f := range l.fields {
		if f.used {
			items = append(items, render(r.source[i], f.read))
		}
	}
	return items
}

// renderTargets prints the destination values. Once the sink has padded the chunk, a CHAR shows its NUL bytes.
func (l *load) renderTargets(r *row, padded bool) []string {
	items := make([]string, len(l.targets))
	for i, t := range l.targets {
		v := r.values[i]
		if padded && t.Type.Kind == schema.Char {
			v.Text += strings.Repeat("\x00", t.Type.Length-len(v.Text))
		}
		items[i] = render(v, t.Type)
	}
	return items
}

// debugRow joins items for the error log.
func debugRow(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// recordRow joins items for a rejected record.
func recordRow(items []string) string { return strings.Join(items, ",") }
