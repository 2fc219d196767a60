package judge

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

type jsonReader struct {
	row    *node
	byPath bool

	rootPath        string
	root            []step
	strip, debezium bool
	sawObject       bool // at the start of a message
}

func (j *Judge) setUpJSON(s starrocks.Settings) error {
	r := &j.json
	r.rootPath, r.strip, r.debezium = s.JSONRoot, s.StripOuterArray, strings.EqualFold(s.Envelope, "debezium")
	if s.Envelope != "" && !r.debezium && !strings.EqualFold(s.Envelope, "none") {
		return fmt.Errorf("the job's envelope is %q, must be debezium", s.Envelope)
	}
	if s.JSONRoot != "" {
		steps, plain, err := parsePath(s.JSONRoot)
		if err != nil || !plain || len(steps) == 0 {
			return fmt.Errorf("the job's json_root is %q, must be a path such as $.data", s.JSONRoot)
		}
		r.root = steps
	}
	return j.bindPaths(s.JSONPaths)
}

// scanRow reads the object at b[start] into j.values, and returns where the next token starts.
func (j *Judge) scanRow(b []byte, start int) int {
	clear(j.values)
	s := scanner{b: b, values: j.values, byPath: j.json.byPath}
	next := s.value(start, j.json.row, 0)
	j.values[rowSlot].form = wholeRow
	return next
}

// readObject reads b[start:end] into j.values, and reports whether it is a valid object.
func (j *Judge) readObject(b []byte, start, end int) bool {
	return start < end && b[start] == '{' && j.scanRow(b, start) >= end
}

func (j *Judge) jsonRows(message []byte, each func(Row)) Result {
	r, start := &j.json, skipSpace(message, 0)
	// Most messages are one object, which one pass both cuts and reads.
	if r.root == nil && !r.strip && !r.debezium && start < len(message) && message[start] == '{' &&
		j.scanRow(message, start) == len(message) && utf8.Valid(message) {
		row := Row{Text: slices.Clip(j.values[rowSlot].text), Whole: true}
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
	// simdjson leaves a stream's unfinished character out of its check, and may give up on a broken stream before it.
	if stream := b[start] == '{'; !utf8.Valid(b) && (result.Fate != Truncated || !endsInsideRune(b)) {
		if j.spans = j.spans[:0]; stream && result.Fate != Read && result.Fate != Fatal {
			return unclear(b, deadletter.InvalidUTF8, invalidUTF8("message", b))
		}
		return fatal(deadletter.InvalidUTF8, "%s", invalidUTF8("message", b))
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
		v, next := valueAt(b, i)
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
			if end < 0 || j.json.root != nil || j.json.debezium {
				return unclear(b[i:], deadletter.MalformedJSON, "The message is not valid JSON")
			}
			j.spans = append(j.spans, span{start: i, end: end, malformed: true})
			if next = skipSpace(b, end); next < len(b) {
				result = unclear(nil, deadletter.MalformedJSON, "An object is not valid JSON, and those after it may be lost")
			}
		default:
			if r := j.addRows(v, next < len(b)); r.Fate == Fatal {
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
	v, next := valueAt(b, start)
	switch {
	case next == cutShort:
		return fatal(deadletter.MalformedJSON, "The array is cut short")
	case next == broken && j.json.root == nil && skipBalanced(b, start) == len(bytes.TrimRight(b, jsonSpace)):
		j.cutDamagedArray(b, start)
		fallthrough
	case next == broken:
		return unclear(nil, deadletter.MalformedJSON, "The array is not valid JSON")
	}
	var result Result
	for m := range members(v.text) {
		if m.value.at += v.at; m.value.form != object {
			return fatal(deadletter.JSONShape, "The array holds %s where the job expects an object", j.quote(&m.value))
		}
		more := skipSpace(b, int(m.value.at)+len(m.value.text)) < start+len(v.text)-1
		if r := j.addRows(m.value, more); r.Fate == Fatal {
			return r
		} else if r.Fate != Read {
			result = r
		}
	}
	if next < len(b) {
		return unclear(b[next:], deadletter.MalformedJSON, "The message goes on after its array")
	}
	return result
}

// cutDamagedArray takes the objects of an array whose brackets match, as far as commas part them.
func (j *Judge) cutDamagedArray(b []byte, i int) {
	for b[i] == '[' || b[i] == ',' {
		if i = skipSpace(b, i+1); b[i] != '{' {
			return
		}
		end := skipBalanced(b, i)
		j.spans = append(j.spans, span{start: i, end: end})
		if i = skipSpace(b, end); b[i] == '[' {
			return
		}
	}
}

func spanOf(v value) span { return span{start: int(v.at), end: int(v.at) + len(v.text)} }

// addRows adds the rows of one valid object at the top of a message. more says whether others follow.
func (j *Judge) addRows(v value, more bool) Result {
	r := &j.json
	if r.debezium {
		return j.addChange(v)
	}
	for _, s := range r.root {
		if v = follow(v, s); v.form == missing || v.form == null {
			return fatal(deadletter.JSONShape, "The message has nothing at json_root %s", r.rootPath)
		}
	}
	expand := r.strip && r.root != nil
	switch {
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

// follow takes one step into a valid value. The result's position is counted from the same place as v's.
func follow(v value, s step) value {
	if v.form != object && s.index < 0 || v.form != array && s.index >= 0 {
		return value{}
	}
	index := 0
	for m := range members(v.text) {
		if index == s.index || s.index < 0 && (s.key == anyMember || s.key == string(m.key)) {
			m.value.at += v.at
			return m.value
		}
		index++
	}
	return value{}
}

// addChange adds the row of a Debezium event: the state before a delete, and otherwise the state after.
func (j *Judge) addChange(event value) Result {
	switch payload := follow(event, step{"payload", -1}); payload.form {
	case missing:
	case null:
		return Result{} // a tombstone
	case object:
		event = payload
	default:
		return fatal(deadletter.JSONShape, "The payload of the Debezium event is not an object")
	}
	op := follow(event, step{"op", -1})
	if op.form != str && op.form != missing {
		return fatal(deadletter.JSONShape, "The op of the Debezium event is not a string")
	}
	key, deletes := "after", string(op.text) == "d"
	if deletes {
		key = "before"
	}
	state := follow(event, step{key, -1})
	known := len(op.text) == 1 && bytes.ContainsAny(op.text, "crud")
	switch {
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
