package judge

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hamba/avro/v2"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// A Confluent message starts with a zero byte and the id of its schema.
const avroHeader = 5

type avroReader struct {
	registry       *Registry
	decoder        decoder
	read, previous *writerSchema // of the message that was read last, and of the last that became a row
}

func (j *Judge) setUpAvro(s starrocks.Settings, registry *Registry) error {
	if registry == nil {
		return errors.New("an Avro job needs a schema registry")
	}
	j.avro.registry = registry
	return j.bindPaths(strings.ReplaceAll(s.JSONPaths, ".*", "")) // a step into a union, which needs none
}

func schemaID(message []byte) (uint32, bool) {
	if len(message) < avroHeader || message[0] != 0 {
		return 0, false
	}
	return binary.BigEndian.Uint32(message[1:]), true
}

// readAvro reads a message into j.values. Its fate is Read if that worked.
func (j *Judge) readAvro(ctx context.Context, message []byte) (Result, error) {
	id, ok := schemaID(message)
	if !ok {
		return fatal(deadletter.AvroDecode, "The message does not start with a zero byte and a schema id, as Confluent Avro does"), nil
	}
	schema, err := j.avro.registry.schema(ctx, id)
	if err != nil {
		return Result{}, err
	}
	if schema.record == nil {
		return schema.refusal, nil
	}
	switch err := j.decode(message, schema); {
	case errors.Is(err, errTooLarge):
		return unclear(nil, deadletter.AvroDecode, "The message is too deep or too large to decode"), nil
	case err != nil:
		return fatal(deadletter.AvroDecode, "The message does not decode with schema %d: %v", id, err), nil
	}
	return Result{}, nil
}

func (j *Judge) rereadAvro(message []byte) bool {
	id, ok := schemaID(message)
	if !ok {
		return false
	}
	schema := j.avro.registry.cached(id)
	return schema != nil && schema.record != nil && j.decode(message, schema) == nil
}

func (j *Judge) decode(message []byte, schema *writerSchema) error {
	clear(j.values)
	j.avro.read = schema
	d := &j.avro.decoder
	*d = decoder{in: message[avroHeader:], out: d.out[:0], values: j.values, limit: 16<<20 + 64*len(message)}
	d.value(schema.record, j.row, 0)
	j.values[j.row.slot].form = wholeRow
	return d.err
}

func (j *Judge) avroRows(ctx context.Context, message []byte, each func(Row)) (Result, error) {
	result, err := j.readAvro(ctx, message)
	if err != nil || result.Fate != Read {
		return result, err
	}
	row := Row{Text: message, Whole: true}
	if j.decide(&row) == scanStage { // where JSON's scanner would reject the row, Avro's gives up
		return Result{Fate: Fatal, Code: row.Code, Column: row.Column, Message: row.Message}, nil
	}
	if a := &j.avro; a.read != a.previous {
		if a.previous != nil && !j.row.byPath && j.moved(a.previous.record.Fields(), a.read.record.Fields()) {
			result = unclear(nil, deadletter.AvroDecode, "The schema has changed, and a task reads every message by the order of fields in its first")
		}
		a.previous = a.read
	}
	each(row)
	result.Rows = 1
	return result, nil
}

// moved reports whether a field that the job loads is in different places in two schemas.
func (j *Judge) moved(before, after []*avro.Field) bool {
	for name := range j.row.members {
		named := func(f *avro.Field) bool { return f.Name() == name }
		if slices.IndexFunc(before, named) != slices.IndexFunc(after, named) {
			return true
		}
	}
	return false
}

// ErrUndecodable means that a message is not Avro that can be read.
var ErrUndecodable = errors.New("the message cannot be decoded")

// Transcode returns an Avro message as a JSON object, for a Stream Load with clauses.Headers. faithful says whether
// that loads the values which the job would, and so gets the same verdict, except that in strict mode Avro aborts
// where JSON rejects. The error wraps [ErrUndecodable] unless it is the registry's.
func (j *Judge) Transcode(ctx context.Context, value []byte) (object []byte, faithful bool, err error) {
	if j.format != avroFormat {
		return nil, false, fmt.Errorf("%w: the job does not read Avro", ErrUndecodable)
	}
	result, err := j.readAvro(ctx, value)
	if err != nil {
		return nil, false, err
	}
	if result.Fate != Read {
		return nil, false, fmt.Errorf("%w: %s", ErrUndecodable, result.Message)
	}
	faithful = true
	for i := range j.fields {
		if f := &j.fields[i]; f.role != unused {
			faithful = faithful && j.survives(f, j.valueOf(f))
		}
	}
	// JSON into a Primary Key table reads __op unasked.
	named := slices.ContainsFunc(j.fields, func(f field) bool { return f.role == operation })
	out := j.avro.decoder.out
	return slices.Clone(out), faithful && (named || !hasMember(out, opField)), nil
}

func hasMember(b []byte, key string) bool {
	for m := range members(b) {
		if string(m.key) == key {
			return true
		}
	}
	return false
}

// survives reports whether JSON's scanner makes the same of a transcoded value as Avro's does of the original.
func (j *Judge) survives(f *field, v *value) bool {
	t := &f.typ
	if f.role != direct && f.role != replaced {
		t = &columnType{kind: stringKind, length: maxLength}
	}
	asText := t.kind == stringKind || t.readAsText()
	switch {
	case v.form == missing || v.form == null:
		return f.role != operation // which JSON alone takes for an upsert
	case v.form == unknown || v.form == badPath || v.traits&unwritable != 0 || t.kind == otherKind:
		return false
	case t.kind == arrayKind:
		return v.form != array || j.fromAvro(t, v) == fine
	case v.form >= object && asText:
		return false // each release prints it in its own way
	case t.kind == jsonKind:
		return v.traits&(avroUnion|avroBytes) == 0
	case v.form == fraction && asText:
		// Six decimals, which only a number makes up for.
		return f.typ.kind == decimalKind && parseFloat(j.text(v)) == parseFloat(v.text) && !bytes.ContainsRune(v.text, 'e')
	case asText:
		return v.traits&avroEnum == 0 || t.kind != stringKind || len(v.text) <= t.length
	}
	asJSON := *v
	asJSON.traits = 0
	s := j.fromAvro(t, v)
	return s == j.fromJSON(t, &asJSON) && (s != doubtful || t.kind != boolKind)
}
