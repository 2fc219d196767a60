package warehouse

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func jsonFunctions() map[string]function {
	return map[string]function{
		"parse_json":      pure("s", jsonType, func(x arguments) datum { return parse(x.str(0), jsonType) }),
		"json_string":     pure("j", varcharType, func(x arguments) datum { return x[0] }),
		"json_query":      atPath("js", jsonType, func(document string) datum { return document }),
		"get_json_string": atPath("js", varcharType, func(document string) datum { return fromJSON(document, varcharType) }),
		"get_json_double": atPath("js", doubleType, func(document string) datum { return fromJSON(document, doubleType) }),
		"get_json_int": {"js", func(a *analyzer, _ string, args []node) node {
			if a.w.opts.Version == schema.V31 {
				return a.cast(a.function("json_query", args...), intType)
			}
			return a.cast(a.function("json_query", args...), bigintType)
		}},
		"json_exists": pure("js", booleanType, func(x arguments) datum { return boolean(extract(x.str(0), x.str(1)) != "") }),
		"json_length": pure("j|s", intType, jsonLength),
		"json_keys": atPath("j|s", jsonType, func(document string) datum {
			if document[0] != '{' {
				return nil
			}
			keys := slices.Sorted(maps.Keys(members(document)))
			return jsonArray(mapped(keys, func(key string) string { return toJSON(key, varcharType) }))
		}),
		"json_array":  constructor(func(items []string) datum { return jsonArray(items) }),
		"json_object": constructor(jsonObject),
	}
}

// atPath defines a function of what a path finds in a document. It is NULL when that is nothing.
func atPath(params string, t schema.Type, f func(document string) datum) function {
	return pure(params, t, func(x arguments) datum {
		if found := extract(x.str(0), x.strOr(1, "$")); found != "" {
			return f(found)
		}
		return nil
	})
}

// constructor defines a function of its arguments as JSON values.
func constructor(f func(items []string) datum) function {
	return function{"|a*", func(a *analyzer, name string, args []node) node {
		items := mapped(args, func(n node) node {
			return a.apply("to_json "+n.typ.String(), jsonType, func(x []datum) datum { return toJSON(x[0], n.typ) }, n)
		})
		return a.strictCall(name, jsonType, func(x arguments) datum {
			return f(mapped(x, func(d datum) string { return d.(string) }))
		}, items...)
	}}
}

func jsonArray(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func jsonObject(items []string) datum {
	var pairs []string
	for pair := range slices.Chunk(items, 2) {
		pairs = append(pairs, pair[0]+":"+append(pair, "null")[1])
	}
	return parse("{"+strings.Join(pairs, ",")+"}", jsonType)
}

func jsonLength(x arguments) datum {
	switch document := extract(x.str(0), x.strOr(1, "$")); {
	case document == "":
		return int64(0)
	case document[0] == '{':
		return int64(len(members(document)))
	case document[0] == '[':
		return int64(len(elements(document)))
	}
	return int64(1)
}

// members returns nil unless document is an object. A part of a canonical document is canonical too.
func members(document string) (m map[string]json.RawMessage) {
	if json.Unmarshal([]byte(document), &m) != nil {
		return nil
	}
	return m
}

// elements returns nil unless document is an array.
func elements(document string) []string {
	var items []json.RawMessage
	if json.Unmarshal([]byte(document), &items) != nil {
		return nil
	}
	return mapped(items, func(item json.RawMessage) string { return string(item) })
}

var pathStep = regexp.MustCompile(`^(?:\.?"((?:[^"\\]|\\.)*)"|\.?\[(\d+|\*)\]|\.?([^."\[\]]+))`)

// extract returns the part of a document that a path names, or "".
func extract(document, path string) string {
	for path = strings.TrimPrefix(path, "$"); path != "" && document != ""; {
		step := pathStep.FindStringSubmatch(path)
		if step == nil {
			return ""
		}
		path = path[len(step[0]):]
		if step[2] == "" {
			document = string(members(document)[strings.ReplaceAll(step[1], `\"`, `"`)+step[3]])
			continue
		}
		items := elements(document)
		if step[2] == "*" && document[0] == '[' {
			found := mapped(items, func(item string) string { return extract(item, path) })
			return jsonArray(slices.DeleteFunc(found, func(item string) bool { return item == "" }))
		}
		i, err := strconv.Atoi(step[2])
		if err != nil || i >= len(items) {
			return ""
		}
		document = items[i]
	}
	return document
}

// orderJSON compares two numbers by value, and anything else by its text.
func orderJSON(a, b string) int {
	if x, y := parse(a, doubleType), parse(b, doubleType); x != nil && y != nil {
		return order(x, y)
	}
	return strings.Compare(a, b)
}
