package judge

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// anyMember is the step that takes the first member of an object.
const anyMember = "*"

// node is a place in a row that a field needs, or that leads to one. The readers put its value into its slot.
type node struct {
	slot  int
	index int // in its parent if that is an array, else -1

	members  map[string]*node
	first    *node // for anyMember
	elements []*node

	// expected holds the keys of the last object here, since the next mostly has the same.
	expected []expectedKey
}

type expectedKey struct {
	text []byte // from the opening quote to the colon
	node *node
}

// step is a key, or an index if that is not negative.
type step struct {
	key   string
	index int
}

func (n *node) element(index int) *node {
	if n != nil {
		for _, e := range n.elements {
			if e.index == index {
				return e
			}
		}
	}
	return nil
}

// child returns the node that a step leads to, and makes it if need be.
func (j *Judge) child(n *node, s step) *node {
	fresh := &node{slot: len(j.values), index: s.index}
	switch {
	case s.index >= 0:
		if e := n.element(s.index); e != nil {
			return e
		}
		n.elements = append(n.elements, fresh)
	case n.members[s.key] != nil:
		return n.members[s.key]
	case n.members == nil:
		n.members = map[string]*node{s.key: fresh}
	default:
		n.members[s.key] = fresh
	}
	if s.key == anyMember && j.json.byPath {
		n.first = fresh
	}
	j.values = append(j.values, value{})
	return fresh
}

// The first slots of Judge.values in a job of JSON or Avro.
const (
	rowSlot     = iota // the whole row
	missingSlot        // never filled
	spareSlot          // for a value that valueOf makes up
	fixedSlots
)

// bindPaths gives each field the node that holds its value: by position under jsonpaths, and otherwise by name.
func (j *Judge) bindPaths(jsonpaths string) error {
	var paths []string
	if jsonpaths != "" {
		if err := json.Unmarshal([]byte(jsonpaths), &paths); err != nil {
			return fmt.Errorf("the job's jsonpaths is not a list of strings: %w", err)
		}
	}
	j.json.row, j.json.byPath = &node{slot: rowSlot, index: -1}, len(paths) > 0
	j.values = make([]value, fixedSlots)
	for i := range j.fields {
		f := &j.fields[i]
		switch {
		case f.role == unused, j.json.byPath && i >= len(paths):
			f.slot = missingSlot
			continue
		case !j.json.byPath:
			f.slot = j.child(j.json.row, step{f.name, -1}).slot
			continue
		}
		steps, plain, err := parsePath(paths[i])
		if err != nil {
			return fmt.Errorf("read the job's jsonpaths: %w", err)
		}
		if !plain {
			f.slot, f.path = missingSlot, []*node{}
			continue
		}
		f.path = []*node{j.json.row}
		for _, s := range steps {
			f.path = append(f.path, j.child(f.path[len(f.path)-1], s))
		}
		f.slot = f.path[len(steps)].slot
	}
	return nil
}

var segment = regexp.MustCompile(`^([^"\[\]]*)(?:\[(\d{1,9}|\*)\])?$`)

// parsePath reads a path such as $."a.b"[1].c. plain is false for the forms that StarRocks takes but reads oddly.
func parsePath(path string) (steps []step, plain bool, err error) {
	segments := splitPath(path)
	plain = segments[0] == "$" && (len(segments) == 1 || !strings.HasPrefix(segments[1], anyMember))
	for _, text := range segments[1:] {
		m := segment.FindStringSubmatch(text)
		if m == nil {
			return nil, false, fmt.Errorf("%q is not a path", path)
		}
		steps = append(steps, step{m[1], -1})
		if index, err := strconv.Atoi(m[2]); err == nil {
			steps = append(steps, step{index: index})
		}
		plain = plain && m[2] != "*"
	}
	return steps, plain, nil
}

// splitPath cuts a path at the dots that are neither quoted nor escaped.
func splitPath(path string) []string {
	var segments []string
	var current []byte
	quoted := false
	for i := 0; i < len(path); i++ {
		switch c := path[i]; {
		case c == '\\' && i+1 < len(path):
			i++
			current = append(current, path[i])
		case c == '"':
			quoted = !quoted
		case c == '.' && !quoted:
			segments, current = append(segments, string(current)), nil
		default:
			current = append(current, c)
		}
	}
	return append(segments, string(current))
}

// valueOf returns a field's value in the row that was read last. It is valid until the next call.
func (j *Judge) valueOf(f *field) *value {
	v := &j.values[f.slot]
	if f.path == nil || v.form != missing {
		return v
	}
	return j.pathEnd(f)
}

// pathEnd says what a path that leads nowhere gives: mostly NULL, but for some shapes an error.
func (j *Judge) pathEnd(f *field) *value {
	v := &j.values[spareSlot]
	lost := slices.IndexFunc(f.path, func(n *node) bool { return j.values[n.slot].form == missing })
	if lost < 1 {
		*v = value{form: unknown}
		return v
	}
	*v = j.values[f.path[lost-1].slot]
	indexed, isObject := f.path[lost].index >= 0, v.form == object || v.form == wholeRow
	switch {
	case v.form == null:
	case v.form == unknown, isObject && f.path[lost-1].first == f.path[lost]:
		v.form = unknown
	case indexed && (v.form != array || j.format == avroFormat):
		v.form = badPath
	case !indexed && !isObject && j.format == avroFormat:
		v.form = unknown // Avro's scanner either fails or stops there
	default:
		v.form = missing
	}
	return v
}

func (n *node) member(key string) *node {
	if n == nil {
		return nil
	}
	return n.members[key]
}
