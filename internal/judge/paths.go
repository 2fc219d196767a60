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
	slot   int
	index  int  // in its parent if that is an array, else -1
	byPath bool // its members are found by a path, not by the names of fields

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

// newNode returns a node with a slot of its own.
func (j *Judge) newNode() *node {
	j.values = append(j.values, value{})
	return &node{slot: len(j.values) - 1, index: -1, byPath: true}
}

// child returns the node that a step leads to, and makes it if need be.
func (j *Judge) child(n *node, s step) *node {
	if s.index >= 0 {
		if n.element(s.index) == nil {
			e := j.newNode()
			e.index, n.elements = s.index, append(n.elements, e)
		}
		return n.element(s.index)
	}
	if n.members == nil {
		n.members = map[string]*node{}
	}
	if n.members[s.key] == nil {
		n.members[s.key] = j.newNode()
	}
	if s.key == anyMember && n.byPath {
		n.first = n.members[s.key]
	}
	return n.members[s.key]
}

// The first slots of Judge.values in a job of JSON or Avro.
const (
	missingSlot = iota // never filled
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
	j.values = make([]value, fixedSlots)
	j.row = j.newNode()
	j.row.byPath = len(paths) > 0
	for i := range j.fields {
		f := &j.fields[i]
		switch {
		case f.role == unused, j.row.byPath && i >= len(paths):
			f.slot = missingSlot
			continue
		case !j.row.byPath:
			f.slot = j.child(j.row, step{f.name, -1}).slot
			continue
		}
		steps, plain, err := parsePath(paths[i])
		if err != nil {
			return fmt.Errorf("read the job's jsonpaths: %w", err)
		}
		if !plain {
			f.slot, f.path = missingSlot, []*node{} // which pathEnd takes for unknown
			continue
		}
		f.path = []*node{j.row}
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
