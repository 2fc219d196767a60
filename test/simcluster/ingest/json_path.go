package ingest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// jsonPath is a path of jsonpaths or json_root. Its first step stands for the object itself and is never looked up.
type jsonPath []pathStep

type pathStep struct {
	key   string
	index string // digits or *; empty for none
}

func parsePaths(list string) ([]jsonPath, error) {
	if list == "" {
		return nil, nil
	}
	var texts []string
	if json.Unmarshal([]byte(list), &texts) != nil {
		return nil, refusal("Invalid json path: " + list)
	}
	paths := make([]jsonPath, len(texts))
	for i, text := range texts {
		var err error
		if paths[i], err = parsePath(text); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func parsePath(text string) (jsonPath, error) {
	if text == "" {
		return nil, nil
	}
	var path jsonPath
	for _, step := range splitPath(text) {
		key, subscript, indexed := strings.Cut(step, "[")
		index, closed := strings.CutSuffix(subscript, "]")
		isIndex := closed && (index == "*" || index != "" && strings.Trim(index, "0123456789") == "")
		if strings.ContainsAny(key, `"]`) || indexed && !isIndex {
			return nil, refusal("Invalid json path: " + step)
		}
		path = append(path, pathStep{key: key, index: index})
	}
	return path, nil
}

// splitPath cuts at each dot that is neither in double quotes nor after a backslash.
func splitPath(text string) []string {
	var (
		steps  []string
		step   []byte
		quoted bool
	)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			step = append(step, text[i])
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			steps, step = append(steps, string(step)), nil
		default:
			step = append(step, c)
		}
	}
	return append(steps, string(step))
}

func (p jsonPath) String() string {
	out := []byte("$")
	for _, step := range p[1:] {
		if out = fmt.Appendf(out, ".%s", step.key); step.index != "" {
			out = fmt.Appendf(out, "[%s]", step.index)
		}
	}
	return string(out)
}

func (p jsonPath) isWholeObject() bool { return len(p) == 1 && p[0].key == "$" }

// extract follows the path into an object. What is missing or null is notFound.
func (p jsonPath) extract(object string, version schema.Version) (string, *status) {
	if len(p) <= 1 {
		return "", newStatus(invalidArgument, JSONShape, "empty json path")
	}
	if skipBlanks(object[1:])[0] == '}' {
		return "", p[:2].missing()
	}
	if p[1].key == "*" {
		return "", newStatus(invalidArgument, JSONShape, "extracting * from root-object is not supported, the json path: %s", p)
	}
	value := object
	for i := 1; i < len(p); i++ {
		var st *status
		if value, st = p.follow(i, value, version); st != nil {
			return "", st
		}
	}
	if isNull(value) {
		return "", p.missing()
	}
	return value, nil
}

func (p jsonPath) follow(i int, value string, version schema.Version) (string, *status) {
	step, sofar := p[i], p[:i+1]
	if value[0] != '{' {
		return "", sofar.missing()
	}
	value, err := findMember(value, step.key)
	switch {
	case err != "":
		return "", pathError(err, version, "unable to find key: %s", sofar)
	case step.index == "":
		return value, nil
	case isNull(value):
		return "", sofar.missing()
	case value[0] != '[':
		return "", pathError(errType, version, "failed to access field as array, field: %s, jsonpath: %s", step.key, p)
	}
	// StarRocks keeps * as the index -2, which no array has.
	index, convErr := strconv.Atoi(step.index)
	if convErr != nil {
		index = -2
	}
	if value, err = findElement(value, index); err != "" {
		return "", pathError(err, version, "failed to access array field: %s, index: %d, jsonpath: %s", step.key, index, p)
	}
	return value, nil
}

func (p jsonPath) missing() *status {
	return newStatus(notFound, JSONShape, "unable to find key: %s", p)
}

func pathError(err syntaxError, version schema.Version, format string, args ...any) *status {
	code, kind := dataQuality, err.kind()
	if err == errNoSuchField || err == errOutOfBounds {
		code, kind = notFound, JSONShape
	}
	return newStatus(code, kind, "err: %s, msg: %s", err.in(version), fmt.Sprintf(format, args...))
}

// findMember compares keys as they are written, escapes and all. The key * takes the first member.
func findMember(object, name string) (string, syntaxError) {
	for c := enter(object); ; {
		key, value, ok := c.member()
		switch {
		case c.broken:
			return "", errStructure
		case !ok:
			return "", errNoSuchField
		case name == "*" || key[1:len(key)-1] == name:
			return value, ""
		}
	}
}

func findElement(array string, index int) (string, syntaxError) {
	for c := enter(array); ; index-- {
		value, ok := c.element()
		switch {
		case c.broken:
			return "", errStructure
		case !ok:
			return "", errOutOfBounds
		case index == 0:
			return value, ""
		}
	}
}
