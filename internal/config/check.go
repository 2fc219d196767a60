package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// fresh returns a value of a type with its defaults.
func fresh(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	applyDefaults(v)
	return v
}

func applyDefaults(v reflect.Value) {
	if v.Kind() == reflect.Struct {
		for _, field := range keysOf(v.Type()) {
			applyDefaults(v.FieldByIndex(field.Index))
		}
	}
	if section, ok := v.Addr().Interface().(interface{ defaults() }); ok {
		section.defaults()
	}
}

// validate calls the validate method of v and of all that it holds, innermost first. Those may also tidy their values.
func (d *decoder) validate(v reflect.Value, key string) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			d.validate(v.Elem(), key)
		}
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(v.Type()) {
			if name := field.Tag.Get("yaml"); name != "" {
				d.validate(v.FieldByIndex(field.Index), join(key, name))
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			d.validate(v.Index(i), fmt.Sprintf("%s[%d]", key, i))
		}
	case reflect.Map:
		for _, name := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
			item := reflect.New(v.Type().Elem()).Elem()
			item.Set(v.MapIndex(name))
			d.validate(item, join(key, name.String()))
			v.SetMapIndex(name, item)
		}
	}
	if section, ok := v.Addr().Interface().(interface{ validate(*checker) }); ok {
		section.validate(&checker{d, key})
	}
}

// checker gathers the problems of one section. Its keys are relative to that section.
type checker struct {
	d       *decoder
	section string
}

// fail reports a problem as a sentence that the key begins.
func (c *checker) fail(key, format string, args ...any) {
	key = join(c.section, key)
	c.d.report(cmp.Or(c.d.lines[key], c.d.lines[c.section]), "%s %s", key, fmt.Sprintf(format, args...))
}

// isSet reports whether the file sets a key.
func (c *checker) isSet(key string) bool { return c.d.lines[join(c.section, key)] > 0 }

func atLeast[T cmp.Ordered](c *checker, key string, value, least T) {
	if value < least {
		c.fail(key, "is %v, must be at least %v", value, least)
	}
}

// oneOf takes any letter case, and leaves the allowed spelling in value.
func oneOf[T ~string](c *checker, key string, value *T, allowed ...T) {
	names := make([]string, len(allowed))
	for i, a := range allowed {
		if names[i] = string(a); strings.EqualFold(string(*value), names[i]) {
			*value = a
			return
		}
	}
	c.fail(key, "is %q, must be one of %s", *value, strings.Join(names, ", "))
}

// Keys lists every key that takes a value. Those in the items of a list are given as if it were a section.
func Keys() []string { return leafKeys(reflect.TypeFor[Config](), "") }

func leafKeys(t reflect.Type, key string) []string {
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || len(keysOf(t)) == 0 {
		return []string{key}
	}
	var keys []string
	fields := keysOf(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		keys = append(keys, leafKeys(fields[name].Type, join(key, name))...)
	}
	return keys
}

// suggest looks for a misspelling among a key's siblings, and then for the same key in another section.
func suggest(section, typed string, siblings []string) string {
	plain := strings.ReplaceAll(strings.ToLower(typed), "-", "_")
	nearest := slices.MinFunc(siblings, func(a, b string) int { return distance(plain, a) - distance(plain, b) })
	switch {
	case nearest == typed:
		return "put a colon and a space between it and its value"
	case distance(plain, nearest) <= max(len(nearest)/3, 1):
		return "did you mean " + join(section, nearest) + "?"
	}
	shallowFirst := func(a, b string) int { return strings.Count(a, ".") - strings.Count(b, ".") }
	for _, key := range slices.SortedStableFunc(slices.Values(Keys()), shallowFirst) {
		if strings.HasSuffix("."+key, "."+plain) {
			return "did you mean " + key + "? Each part of that name is a level of indentation"
		}
	}
	return "the keys here are " + strings.Join(siblings, ", ")
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
