package judge

import (
	"strconv"

	"github.com/srdlq/srdlq/deadletter"
)

// stage is where in a load a row fails. WHERE comes just before the sink.
type stage uint8

const (
	nowhere stage = iota
	scanStage
	castStage
	sinkStage
)

// fault is a field that gets its row rejected.
type fault struct {
	field  *field
	status status
	stage  stage
	order  int // within the stage
}

// decide gives the row in j.values its verdict, and returns the stage at which it fails.
func (j *Judge) decide(row *Row) stage {
	var first fault
	for _, f := range j.checked {
		if v := &j.values[f.slot]; len(v.text)+int(v.pad) < f.short[v.form] && v.traits == 0 {
			continue
		}
		v := j.valueOf(f)
		s := j.convert(f, v)
		if s == fine {
			continue
		}
		at, sure := j.weigh(f, s)
		switch {
		case at == nowhere:
		case !sure:
			row.Verdict = Unsure
		default:
			next := fault{f, s, at, f.order}
			if at == scanStage {
				next.order = j.scanOrder(f, v)
			}
			if first.stage == nowhere || at < first.stage || at == first.stage && next.order < first.order {
				first = next
			}
		}
	}
	if first.stage == nowhere {
		return nowhere
	}
	// In strict mode a doubtful Avro value could abort the task instead, but then nothing is counted.
	row.Verdict = Rejected
	if first.stage == sinkStage && j.where {
		row.Verdict = Unsure
	}
	row.Column = first.field.column
	row.Code, row.Message = j.describe(first)
	return first.stage
}

// weigh says where a status would get a row rejected, and whether it surely does.
func (j *Judge) weigh(f *field, s status) (at stage, sure bool) {
	switch {
	case s == wrongShape:
		return scanStage, true
	case s == sinkDoubtful:
		return sinkStage, false
	case f.role == replaced && j.strict && s != isNull:
		return scanStage, false // whether such a field is parsed at all is not certain
	case !f.loaded():
		return nowhere, true
	case s == sinkOverflow || s == sinkTooLong:
		return sinkStage, true
	case s == someOverflow:
		return sinkStage, f.required || j.refuses(f)
	case s != isNull && j.refuses(f) && j.castsLater(f):
		return castStage, s != doubtful
	case s != isNull && j.refuses(f):
		return scanStage, s != doubtful
	case f.required:
		return sinkStage, s != doubtful
	}
	return nowhere, true
}

// refuses reports whether a value that fails to convert rejects its row, rather than becoming NULL.
func (j *Judge) refuses(f *field) bool {
	return j.strict && (f.role != viaText || j.format != csvFormat)
}

// scanOrder ranks fields as the scanner meets them: by name it follows the row, and otherwise COLUMNS.
func (j *Judge) scanOrder(f *field, v *value) int {
	if j.format != csvFormat && !j.row.byPath {
		return int(v.at)
	}
	for i := range j.fields {
		if f == &j.fields[i] {
			return i
		}
	}
	return len(j.fields)
}

func (j *Judge) describe(ft fault) (deadletter.Code, string) {
	f, v := ft.field, j.valueOf(ft.field)
	s := ft.status
	if s == someOverflow && (j.refuses(f) || !j.fitsUsualStorage(f, v)) {
		s = overflow
	}
	if s == isNull || s.fails() && !j.refuses(f) {
		return deadletter.NullViolation, j.nullMessage(f, v, s)
	}
	code := deadletter.TypeMismatch
	switch s {
	case wrongShape:
		return deadletter.JSONShape, "The path of field '" + f.name + "' does not fit the value " + j.quote(v)
	case overflow, sinkOverflow, someOverflow:
		code = deadletter.OutOfRange
	case tooLong, sinkTooLong:
		code = deadletter.TooLong
	}
	return code, "Bad value in column '" + f.column + "': " + j.complaint(f, v, s)
}

// fitsUsualStorage reports whether a decimal fits what plain DECIMAL is stored in, which is never DECIMAL32.
func (j *Judge) fitsUsualStorage(f *field, v *value) bool {
	var n number
	n.parse(trimSpace(j.text(v)))
	return len(n.whole)+f.typ.scale <= max(storageDigits(f.typ.precision), 18)
}

func nullIn(column string) string { return "NULL value in non-nullable column '" + column + "'" }

func (j *Judge) nullMessage(f *field, v *value, s status) string {
	switch v.form {
	case missing:
		return nullIn(f.column) + ": the field is missing"
	case null:
		return nullIn(f.column) + ": the field is null"
	case unknown, badPath:
		return nullIn(f.column)
	}
	return nullIn(f.column) + ": " + j.complaint(f, v, s)
}

func (j *Judge) complaint(f *field, v *value, s status) string {
	switch s {
	case overflow, sinkOverflow, someOverflow:
		return j.quote(v) + " is out of range for " + f.typ.name
	case tooLong, sinkTooLong:
		return j.quote(v) + " has " + strconv.Itoa(len(j.text(v))) + " bytes, too many for " + f.typ.name
	}
	return j.quote(v) + " does not convert to " + f.typ.name
}

// quotedBytes is how much of a value a message holds, as in StarRocks' own.
const quotedBytes = 100

// quote prints the start of a value as valid UTF-8 on one line.
func (j *Judge) quote(v *value) string {
	text, more := v.text, ""
	if v.form == str {
		text = j.text(v)
	}
	if len(text) > quotedBytes {
		text, more = text[:quotedBytes], "..."
	}
	if v.form == integer || v.form == fraction || v.form == boolean {
		return string(text) + more
	}
	return strconv.Quote(string(text)) + more
}

// ExplainNull returns the message for a row that was rejected for a NULL in column. It names the value that failed to
// convert, if there is one. Of the row it needs only Text; an Avro message must have been through [Judge.Rows].
func (j *Judge) ExplainNull(row Row, column string) string {
	f := j.fieldOf(column)
	if f == nil || !j.reread(row.Text) {
		return nullIn(column)
	}
	v := j.valueOf(f)
	return j.nullMessage(f, v, j.convert(f, v))
}
