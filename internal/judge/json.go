package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

type jsonReader struct {
	top           *node   // an object at the top of a message
	root          *node   // what json_root names in it, or nil
	bare, wrapped *change // the two places of a Debezium event, or nil

	rootPath  string
	strip     bool
	sawObject bool // at the start of a message
}

// change is where the parts of a Debezium event are.
type change struct{ event, op, before, after *node }

func (j *Judge) newChange(event *node) *change {
	return &change{event, j.child(event, step{"op", -1}), j.child(event, step{"before", -1}), j.child(event, step{"after", -1})}
}

func (j *Judge) setUpJSON(s starrocks.Settings) error {
	if err := j.bindPaths(s.JSONPaths); err != nil {
		return err
	}
	r := &j.json
	r.top, r.rootPath, r.strip = j.row, s.JSONRoot, s.StripOuterArray
	switch {
	case strings.EqualFold(s.Envelope, "debezium"):
		r.top = j.newNode()
		r.bare, r.wrapped = j.newChange(r.top), j.newChange(j.child(r.top, step{"payload", -1}))
	case s.Envelope != "" && !strings.EqualFold(s.Envelope, "none"):
		return fmt.Errorf("the job's envelope is %q, must be debezium", s.Envelope)
	case s.JSONRoot != "":
		steps, plain, err := parsePath(s.JSONRoot)
		if err != nil || !plain || len(steps) == 0 {
			return fmt.Errorf("the job's json_root is %q, must be a path such as $.data", s.JSONRoot)
		}
		r.top = j.newNode()
		r.root = r.top
		for _, s := range steps {
			r.root = j.child(r.root, s)
		}
		if !r.strip { // the root is the row, so that one pass reads both
			index := r.root.index
			*r.root = *j.row
			r.root.index, j.row = index, r.root
		}
	}
	return nil
}

// scan reads the value at b[start] into the slots of n, and returns where the next token starts.
func (j *Judge) scan(b []byte, start int, n *node) int {
	clear(j.values)
	s := scanner{b: b, values: j.values}
	return s.value(start, n, 0)
}

// readObject reads b[start:end] into j.values, and reports whether it is a valid object.
func (j *Judge) readObject(b []byte, start, end int) bool {
	valid := start < end && b[start] == '{' && j.scan(b, start, j.row) >= end
	j.values[j.row.slot].form = wholeRow
	return valid
}

func (j *Judge) jsonRows(message []byte, each func(Row)) Result {
	r, start := &j.json, skipSpace(message, 0)
	// Most messages hold one row, which one pass both cuts and reads.
	if v := &j.values[j.row.slot]; !r.strip && r.bare == nil && start < len(message) && message[start] == '{' &&
		j.scan(message, start, r.top) == len(message) && v.form == object && utf8.Valid(message) {
		r.sawObject, v.form = true, wholeRow
		row := Row{Text: slices.Clip(v.text), Whole: true}
		j.decide(&row)
		each(row)
		return Result{Rows: 1}
	}

	j.spans = j.spans[:0]
	result := j.cutJSON(message, start)
	if result.Fate == Fatal {
		return result
	}
	result.Rows = len(j.spans)
	for i, s := range j.spans {
		row := Row{Index: i, Text: message[s.start:s.end:s.end], Whole: result.Rows == 1 && result.Fate == Read, Delete: s.delete}
		if j.readObject(message, s.start, s.end) {
			j.decide(&row)
		} else {
			// simdjson parses only what is read, so the damage may go unnoticed.
			row.Verdict, row.Malformed, row.Code, row.Message = Unsure, true, deadletter.MalformedJSON, "The row is not valid JSON"
		}
		each(row)
	}
	return result
}

func fatal(code deadletter.Code, format string, args ...any) Result {
	return Result{Fate: Fatal, Code: code, Message: fmt.Sprintf(format, args...)}
}

func unclear(rest []byte, code deadletter.Code, why string) Result {
	return Result{Fate: Unclear, Rest: rest, Code: code, Message: why}
}

// cutJSON fills j.spans, as whichever of StarRocks' parsers the job's settings and the first byte choose.
func (j *Judge) cutJSON(b []byte, start int) Result {
	r := &j.json
	switch {
	case start == len(b) && (r.strip || r.root != nil):
		return unclear(nil, deadletter.MalformedJSON, "The message is only white space")
	case start == len(b):
		return Result{}
	case b[start] != '{' && b[start] != '[':
		return fatal(deadletter.MalformedJSON, "The message starts with %q, not with { or [", b[start:start+1])
	}

	var result Result
	switch {
	case b[start] == '[' && (r.strip || r.root != nil):
		// With json_root, a task that has met an object at the start of a message refuses an array there from then on.
		if result = j.cutArray(b, start); result.Fate == Read && r.root != nil && r.sawObject {
			result = unclear(nil, deadletter.JSONShape, "The message is an array, which is fatal after a message that is an object")
		}
	case r.strip && r.root == nil:
		result = fatal(deadletter.JSONShape, "The message is an object, but the job sets strip_outer_array")
	default:
		r.sawObject, result = true, j.cutStream(b, start)
	}
	// simdjson may give up on a broken stream before it checks the UTF-8, and may leave an unfinished character out.
	if !utf8.Valid(b) {
		switch {
		case b[start] == '[' || result.Fate == Read || result.Fate == Fatal:
			return fatal(deadletter.InvalidUTF8, "%s", invalidUTF8("message", b))
		case result.Fate != Truncated || !endsInsideRune(b):
			j.spans = j.spans[:0]
			return unclear(b, deadletter.InvalidUTF8, invalidUTF8("message", b))
		case len(result.Rest) < len(b)-start:
			return unclear(result.Rest, deadletter.InvalidUTF8, "The message ends in the middle of a character")
		}
	}
	// Valid JSON holds no such character, so only damage is worth the search.
	if result.Fate != Read || len(j.spans) > 0 && j.spans[len(j.spans)-1].malformed {
		if at := controlInString(b); at >= 0 {
			return fatal(deadletter.MalformedJSON, "A string holds the unescaped control character 0x%02x at position %d", b[at], at)
		}
	}
	return result
}

func endsInsideRune(b []byte) bool {
	for i := len(b) - 1; i >= 0 && i > len(b)-utf8.UTFMax; i-- {
		if utf8.RuneStart(b[i]) {
			return !utf8.FullRune(b[i:]) && utf8.Valid(b[:i])
		}
	}
	return false
}

func controlInString(b []byte) int {
	for i := 0; i < len(b); i++ {
		if b[i] != '"' {
			continue
		}
		end := skipLooseString(b, i)
		if at := slices.IndexFunc(b[i:end], func(c byte) bool { return c < ' ' }); at >= 0 {
			return i + at
		}
		i = end - 1
	}
	return -1
}

// skipBalanced steps over the brackets that open at b[i], whatever lies between. It returns -1 if they do not match.
func skipBalanced(b []byte, i int) int {
	var open []byte
	for ; i < len(b); i++ {
		switch c := b[i]; c {
		case '"':
			i = skipLooseString(b, i) - 1
		case '{', '[':
			open = append(open, c+2) // which is the one that closes it
		case '}', ']':
			if open[len(open)-1] != c {
				return -1
			}
			if open = open[:len(open)-1]; len(open) == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// cutStream reads objects that follow one another.
func (j *Judge) cutStream(b []byte, i int) Result {
	var result Result
	for i < len(b) {
		next := j.scan(b, i, j.json.top)
		v := j.values[j.json.top.slot]
		switch {
		case next >= 0 && v.form == array:
			return fatal(deadletter.JSONShape, "The message holds an array where the job expects an object: see strip_outer_array")
		case next >= 0 && v.form != object:
			return fatal(deadletter.JSONShape, "The message holds %s after its objects", j.quote(&v))
		case b[i] != '{':
			return unclear(b[i:], deadletter.MalformedJSON, "The message holds broken JSON that is not an object")
		case next == cutShort, next > 0 && next < len(b) && len(bytes.TrimLeft(b[next:], "}"+jsonSpace)) == 0:
			return j.truncated(b[i:], result)
		case next == broken:
			end := skipBalanced(b, i)
			if end < 0 || j.json.top != j.row {
				return unclear(b[i:], deadletter.MalformedJSON, "The message is not valid JSON")
			}
			j.spans = append(j.spans, span{start: i, end: end, malformed: true})
			if next = skipSpace(b, end); next < len(b) {
				result = unclear(nil, deadletter.MalformedJSON, "An object is not valid JSON, and those after it may be lost")
			}
		default:
			if r := j.addRows(next < len(b)); r.Fate == Fatal {
				return r
			} else if r.Fate != Read {
				result = r
			}
		}
		i = next
	}
	return result
}

func (j *Judge) truncated(rest []byte, before Result) Result {
	if j.json.strip || before.Fate != Read { // with json_root, StarRocks takes that for the end of the task's input
		return unclear(rest, deadletter.MalformedJSON, "The JSON is cut short or its braces do not match")
	}
	return Result{
		Fate: Truncated, Rest: rest, Code: deadletter.MalformedJSON,
		Message: "The JSON is cut short or its braces do not match, and StarRocks drops that without an error",
	}
}

// cutArray reads a message that is one array.
func (j *Judge) cutArray(b []byte, start int) Result {
	var result Result
	i := skipSpace(b, start+1)
	for more := i == len(b) || b[i] != ']'; more; {
		next := j.scan(b, i, j.json.top)
		switch v := &j.values[j.json.top.slot]; {
		case next == cutShort || next == len(b):
			return fatal(deadletter.MalformedJSON, "The array is cut short")
		case next == broken || b[next] != ',' && b[next] != ']':
			if j.json.root == nil {
				j.cutDamagedArray(b, i)
			}
			return unclear(nil, deadletter.MalformedJSON, "The array is not valid JSON")
		case v.form != object:
			return fatal(deadletter.JSONShape, "The array holds %s where the job expects an object", j.quote(v))
		}
		if i, more = next, b[next] == ','; more {
			i = skipSpace(b, next+1)
		}
		if r := j.addRows(more); r.Fate == Fatal {
			return r
		} else if r.Fate != Read {
			result = r
		}
	}
	if next := skipSpace(b, i+1); next < len(b) {
		return unclear(b[next:], deadletter.MalformedJSON, "The message goes on after its array")
	}
	return result
}

// cutDamagedArray takes the objects from b[i] on, as far as their braces match and commas part them.
func (j *Judge) cutDamagedArray(b []byte, i int) {
	for i < len(b) && b[i] == '{' {
		end := skipBalanced(b, i)
		if end < 0 {
			return
		}
		j.spans = append(j.spans, span{start: i, end: end})
		if i = skipSpace(b, end); i == len(b) || b[i] != ',' {
			return
		}
		i = skipSpace(b, i+1)
	}
}

func spanOf(v value) span { return span{start: int(v.at), end: int(v.at) + len(v.text)} }

// addRows adds the rows of the object at the top of a message that was scanned last. more says whether others follow.
func (j *Judge) addRows(more bool) Result {
	r := &j.json
	if r.bare != nil {
		return j.addChange()
	}
	v := j.values[cmp.Or(r.root, r.top).slot]
	expand := r.strip && r.root != nil
	switch {
	case v.form == unknown:
		return unclear(nil, deadletter.JSONShape, "A key on the way to json_root is repeated or escaped")
	case v.form == missing || v.form == null:
		return fatal(deadletter.JSONShape, "The message has nothing at json_root %s", r.rootPath)
	case expand && v.form != array:
		return fatal(deadletter.JSONShape, "The value at json_root %s is not an array, but the job sets strip_outer_array", r.rootPath)
	case !expand && v.form != object:
		return fatal(deadletter.JSONShape, "The value at json_root %s is not an object", r.rootPath)
	case !expand:
		j.spans = append(j.spans, spanOf(v))
		return Result{}
	}
	for m := range members(v.text) {
		if m.value.at += v.at; m.value.form != object {
			return fatal(deadletter.JSONShape, "The array at json_root %s holds %s, not an object", r.rootPath, j.quote(&m.value))
		}
		j.spans = append(j.spans, spanOf(m.value))
	}
	if len(j.spans) == 0 && more {
		return unclear(nil, deadletter.JSONShape, "The first array at json_root is empty, which may end the message for StarRocks")
	}
	return Result{}
}

// addChange adds the row of a Debezium event: the state before a delete, and otherwise the state after.
func (j *Judge) addChange() Result {
	c := j.json.wrapped
	switch j.values[c.event.slot].form {
	case missing:
		c = j.json.bare
	case null:
		return Result{} // a tombstone
	case object, unknown:
	default:
		return fatal(deadletter.JSONShape, "The payload of the Debezium event is not an object")
	}
	op, key, state := j.values[c.op.slot], "after", j.values[c.after.slot]
	deletes := string(op.text) == "d"
	if deletes {
		key, state = "before", j.values[c.before.slot]
	}
	known := op.form == str && len(op.text) == 1 && bytes.ContainsAny(op.text, "crud")
	switch {
	case op.form != str && op.form != missing && op.form != unknown:
		return fatal(deadletter.JSONShape, "The op of the Debezium event is not a string")
	case known && state.form == missing:
		return fatal(deadletter.JSONShape, "The Debezium event lacks %q", key)
	case !known || state.form != object:
		return unclear(nil, deadletter.JSONShape, "The Debezium event is not a create, read, update or delete of one row")
	}
	s := spanOf(state)
	s.delete = deletes
	j.spans = append(j.spans, s)
	return Result{}
}
