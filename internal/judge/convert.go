package judge

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// convert says what becomes of a field's value.
func (j *Judge) convert(f *field, v *value) status {
	switch v.form {
	case missing:
		if f.role == operation && j.format == avroFormat { // only JSON's scanner fills in an upsert
			return sinkDoubtful
		}
		return isNull
	case unknown:
		return sinkDoubtful
	case badPath:
		return wrongShape
	}
	switch {
	case f.role == operation:
		if string(v.text) == "0" || string(v.text) == "1" {
			return fine
		}
		return sinkDoubtful
	case v.form == null:
		return isNull
	case f.role == argument:
		return fine
	case f.role == viaText:
		return j.cast(&f.typ, v)
	case v.form == csvText:
		return f.typ.parse(v.text, csvParser)
	case j.format == avroFormat:
		return j.fromAvro(&f.typ, v)
	}
	return j.fromJSON(&f.typ, v)
}

// castsLater reports whether a field is read as text and converted after the row has been scanned.
func (j *Judge) castsLater(f *field) bool {
	return f.role == viaText || j.format != csvFormat && f.typ.readAsText()
}

// cast converts a value that the scanner has read as VARCHAR.
func (j *Judge) cast(t *columnType, v *value) status {
	if len(v.text) > maxLength || v.traits&unwritable != 0 && v.form != str || v.form >= object && j.format == avroFormat {
		return sinkDoubtful
	}
	return t.parse(j.text(v), castParser)
}

func (j *Judge) fromJSON(t *columnType, v *value) status {
	switch {
	case v.form == wholeRow && t.kind != stringKind && t.kind != jsonKind:
		return mismatch
	case t.readAsText():
		return j.cast(t, v)
	}
	switch t.kind {
	case stringKind:
		return j.toString(t, v)
	case jsonKind:
		if v.traits&wideNumber != 0 {
			return doubtful
		}
		return fine
	case arrayKind:
		return j.toArray(t, v)
	case otherKind:
		return doubtful
	}
	switch {
	case v.form == str:
		return t.parse(j.text(v), stringParser)
	case v.form == integer || v.form == fraction:
		return t.parse(v.text, numberParser)
	case v.form == boolean && t.kind == boolKind:
		return fine
	}
	return mismatch
}

func (j *Judge) toString(t *columnType, v *value) status {
	if len(v.text)+int(v.pad) <= t.length {
		return fine
	}
	length := len(v.text)
	if v.pad == 0 || v.form == str || v.form == boolean || v.form == object || v.form == array {
		length = len(j.text(v))
		if length <= t.length {
			return fine
		}
	}
	if length <= t.length {
		return doubtful // too long only with the white space after it
	}
	return tooLong
}

// toArray is sure only if every element converts: releases differ on one that does not.
func (j *Judge) toArray(t *columnType, v *value) status {
	if v.form != array {
		return mismatch
	}
	for element := range members(v.text) {
		if element.value.form != null && j.fromJSON(t.element, &element.value) != fine {
			return doubtful
		}
	}
	return fine
}

// fromAvro has the rules in which Avro's scanner differs from JSON's.
func (j *Judge) fromAvro(t *columnType, v *value) status {
	numeric := !t.readAsText() && (t.kind == intKind || t.kind == floatKind || t.kind == boolKind)
	switch {
	case v.form >= object && t.kind == stringKind:
		// The scanner prints it, on some releases with the name of each union's type, and only the sink checks its length.
		if 8*len(v.text) <= t.length && v.traits&unwritable == 0 {
			return fine
		}
		return sinkDoubtful
	case v.traits&unwritable != 0 && (v.form != str || t.kind == jsonKind):
		return sinkDoubtful
	case t.kind == jsonKind && v.traits&avroBytes != 0, t.kind == arrayKind && v.form == array && !plainElements(t, v):
		return doubtful
	case numeric && v.traits&(avroEnum|avroBytes) != 0:
		return mismatch
	case numeric && v.form == boolean:
		return fine
	case t.kind == boolKind && v.form < boolean && string(v.text) != "0" && string(v.text) != "1":
		return doubtful
	case t.kind == stringKind && v.traits&avroEnum != 0:
		return t.parse(v.text, castParser)
	case t.kind == stringKind && v.form == fraction:
		return t.parse(j.text(v), stringParser)
	}
	return j.fromJSON(t, v)
}

// plainElements reports whether the elements of an Avro array convert as they would from JSON.
func plainElements(t *columnType, v *value) bool {
	traits := v.traits
	if t.element.kind == floatKind {
		traits &^= avroFloat
	}
	return traits == 0 && t.element.kind != boolKind && t.element.kind != arrayKind
}

// text returns a value as StarRocks reads it into a VARCHAR. The result is valid until the next call.
func (j *Judge) text(v *value) []byte {
	switch {
	case v.form == str && v.traits&escaped != 0:
		j.scratch, _ = jsontext.AppendUnquote(j.scratch[:0], v.text) // the scanner has checked it
	case v.form == boolean:
		j.scratch = append(j.scratch[:0], '0')
		if v.text[0] == 't' {
			j.scratch[0] = '1'
		}
	case v.form == fraction && v.traits&avroFloat != 0:
		j.scratch = strconv.AppendFloat(j.scratch[:0], parseFloat(v.text), 'f', 6, 64)
	case v.form == integer || v.form == fraction:
		return v.text[:min(len(v.text)+int(v.pad), cap(v.text))]
	case (v.form == object || v.form == array) && bytes.ContainsAny(v.text, jsonSpace):
		j.scratch = appendMinified(j.scratch[:0], v.text)
	default:
		return v.text
	}
	return j.scratch
}
