package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// decoder fills a Config from YAML's nodes. The library's own strict mode names Go types in place of keys, and quotes
// values, which may be secrets.
type decoder struct {
	file      string
	lookupEnv func(string) (string, bool)
	lines     map[string]int // of each key that the file sets
	problems  Problems
}

func (d *decoder) report(line int, format string, args ...any) {
	place := ""
	if line > 0 {
		place = fmt.Sprintf("%s, line %d: ", d.file, line)
	}
	d.problems = append(d.problems, place+fmt.Sprintf(format, args...))
}

func (d *decoder) document(text []byte, into reflect.Value) {
	var documents []yaml.Node
	if err := yaml.Load(text, &documents, yaml.WithAllDocuments()); err != nil {
		d.syntax(err, string(text))
		return
	}
	found := false
	for _, document := range documents {
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if found {
			d.report(document.Content[0].Line, "a second YAML document starts here: remove the --- before it")
			return
		}
		found = true
		d.value(document.Content[0], into, "")
	}
}

func (d *decoder) syntax(err error, text string) {
	hint := "check the indentation, and put quotes around a value that starts with *, @ or {"
	switch {
	case strings.Contains("\n"+text, "\n```"):
		hint = "remove the ``` lines"
	case strings.Contains(text, "\u00a0"):
		hint = "replace each no-break space, as copied from a web page, with a plain one"
	case strings.Contains(text, "\t"):
		hint = "indent with spaces, not tabs"
	}
	load, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		d.report(0, "%s is not YAML: %v", d.file, err)
	case load.Stage == yaml.ReaderStage:
		d.report(0, "%s is not YAML (%s): save it as UTF-8", d.file, load.Message)
	case strings.Contains(load.Message, "unknown anchor"): // its name could be a password
		d.report(load.Mark.Line, "a value that starts with * needs quotes")
	default:
		d.report(load.Mark.Line, "not YAML (%s): %s", load.Message, hint)
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) value(n *yaml.Node, v reflect.Value, key string) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		d.report(n.Line, "%s starts with !, and so needs quotes", key)
		return
	}
	if isNull(n) { // as left by commenting out all of a section
		return
	}
	d.lines[key] = n.Line
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := v.Kind(); {
	case isText || v.Type() == secretType:
		d.scalar(n, v, key)
	case kind == reflect.Pointer:
		v.Set(fresh(v.Type().Elem()).Addr())
		d.value(n, v.Elem(), key)
	case kind == reflect.Struct:
		d.section(n, v, key)
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		d.eachEntry(n, key, func(name, value *yaml.Node) {
			item := fresh(v.Type().Elem())
			d.value(value, item, join(key, name.Value))
			v.SetMapIndex(reflect.ValueOf(name.Value).Convert(v.Type().Key()), item)
		})
	case kind == reflect.Slice:
		d.list(n, v, key)
	default:
		d.scalar(n, v, key)
	}
}

// list takes a single item as a list of one.
func (d *decoder) list(n *yaml.Node, v reflect.Value, key string) {
	nodes := n.Content
	if n.Kind != yaml.SequenceNode {
		nodes = []*yaml.Node{n}
	}
	v.SetZero()
	for _, node := range slices.DeleteFunc(slices.Clone(nodes), isNull) {
		item := fresh(v.Type().Elem())
		d.value(node, item, fmt.Sprintf("%s[%d]", key, v.Len()))
		v.Set(reflect.Append(v, item))
	}
}

func (d *decoder) eachEntry(n *yaml.Node, key string, each func(name, value *yaml.Node)) {
	if n.Kind != yaml.MappingNode {
		if key == "" {
			key = "the file"
		}
		d.report(n.Line, "%s must hold keys, each followed by a colon, a space and its value", key)
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name := pair[0]
		if first, ok := seen[name.Value]; ok {
			d.report(name.Line, "%s is also set on line %d: keep one", join(key, name.Value), first)
			continue
		}
		seen[name.Value] = name.Line
		each(name, pair[1])
	}
}

func (d *decoder) section(n *yaml.Node, v reflect.Value, key string) {
	fields := keysOf(v.Type())
	secrets := map[string]bool{}
	d.eachEntry(n, key, func(name, value *yaml.Node) {
		field, ok := fields[name.Value]
		if !ok {
			// "password:x" in braces is one key, and what follows its colon must not be printed.
			typed, _, _ := strings.Cut(strings.ReplaceAll(name.Value, "=", ":"), ":")
			d.report(name.Line, "unknown key %s: %s", join(key, typed), suggest(key, typed, slices.Sorted(maps.Keys(fields))))
			return
		}
		target, own := v.FieldByIndex(field.Index), field.Tag.Get("yaml")
		if field.Type == secretType && !isNull(value) {
			if secrets[own] {
				d.report(name.Line, "%s and %[1]s_file are both set: keep one", join(key, own))
				return
			}
			secrets[own] = true
		}
		if name.Value == own {
			d.value(value, target, join(key, own))
		} else {
			d.secretFile(value, target, join(key, name.Value))
		}
	})
}

// keysOf gives each Secret a second key, for the name of a file.
func keysOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("yaml"); name != "" {
			fields[name] = field
			if field.Type == secretType {
				fields[name+"_file"] = field
			}
		}
	}
	return fields
}

func (d *decoder) secretFile(n *yaml.Node, v reflect.Value, key string) {
	var path Path
	if d.value(n, reflect.ValueOf(&path).Elem(), key); path == "" {
		return
	}
	text, err := os.ReadFile(string(path))
	if err != nil {
		d.report(n.Line, "%s: %v", key, err)
		return
	}
	v.Set(reflect.ValueOf(NewSecret(strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n"))))
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, key string) {
	if n.Kind != yaml.ScalarNode {
		d.report(n.Line, "%s must be a single value: put it in quotes if it holds brackets, braces or a colon", key)
		return
	}
	if err := d.set(v, n.Value); err != nil {
		d.report(n.Line, "%s: %v", key, err)
	}
}

func (d *decoder) set(v reflect.Value, text string) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *Secret:
		text, err = expand(text, d.lookupEnv)
		*target = NewSecret(text)
	case *Path:
		if text, err = expand(text, d.lookupEnv); strings.HasPrefix(text, "~") {
			return errors.New("~ is not expanded: write ${HOME}")
		}
		if text != "" && !filepath.IsAbs(text) {
			text = filepath.Join(filepath.Dir(d.file), text)
		}
		*target = Path(text)
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(strings.TrimSpace(text)))
	default:
		return setPlain(v, strings.TrimSpace(text))
	}
	return err
}

func setPlain(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.Bool:
		word := strings.ToLower(text)
		v.SetBool(word == "true" || word == "yes" || word == "on")
		if !v.Bool() && word != "false" && word != "no" && word != "off" {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		v.SetInt(n)
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("%q is not a number such as 0.5", text)
		}
		v.SetFloat(f)
	default:
		v.SetString(text)
	}
	return nil
}

func join(section, key string) string { return strings.Trim(section+"."+key, ".") }
