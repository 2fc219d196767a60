package ingest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hamba/avro/v2"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	internalError = "Internal error"
	serdesFailed  = "serdes deserialize avro failed"
	framingBytes  = 5
)

// avroScanner reads one row from each message. Whatever goes wrong in it aborts the load.
type avroScanner struct {
	*load
	paths []jsonPath
	// names are the fields of the task's first record. Without jsonpaths, later records are read by position under
	// these names, whatever their own schema says.
	names []string
}

func scanAvro(l *load, messages []Message) *Abort {
	if l.plan.RejectedRecordLimit != 0 {
		return loadError("only support csv/json format to log rejected record", Origin{})
	}
	paths, err := parsePaths(strings.ReplaceAll(l.plan.JSON.Paths, ".*", ""))
	if err != nil {
		return loadError(err.Error(), Origin{})
	}
	s := &avroScanner{load: l, paths: paths}
	for _, m := range messages {
		if len(m.Value) == 0 {
			continue
		}
		abort := s.scanMessage(m)
		if abort == nil && len(l.chunk) == l.chunkSize {
			abort = l.flush()
		}
		if abort != nil {
			return abort
		}
	}
	return nil
}

func (s *avroScanner) scanMessage(m Message) *Abort {
	r := row{origin: m.origin(0, string(m.Value)), source: make([]schema.Value, len(s.fields))}
	d, problem := s.decode(m.Value)
	if problem != "" {
		cause := Rejection{Origin: r.origin, Kind: AvroDecode, Message: serdesFailed + ": " + problem}
		cause.Entry = s.writeEntry(cause.Message, "")
		return &Abort{Reason: serdesFailed, Cause: cause}
	}
	read := s.readByPath
	if len(s.paths) == 0 {
		if d.kind != avro.Record && d.kind != avro.Map {
			return loadError("Cannot get record size: Invalid argument", r.origin)
		}
		read = s.readByPosition
	}
	if column, st := read(d, r.source); st != nil {
		cause := Rejection{Origin: r.origin, Kind: st.kind, Column: column, Message: st.String()}
		if s.scannerFiltered < maxScannerEntries {
			cause.Entry = s.writeEntry(cause.Message, "")
		}
		return &Abort{Reason: st.text, Cause: cause}
	}
	for i := len(s.fields) - len(s.plan.Metadata); i < len(s.fields); i++ {
		r.source[i] = m.metadata(s.fields[i].metadata)
	}
	s.chunk = append(s.chunk, r)
	return nil
}

// decode says what is wrong in the words of Confluent's library. It ignores bytes after the value.
func (s *avroScanner) decode(value []byte) (d datum, problem string) {
	switch {
	case len(value) < framingBytes:
		return d, fmt.Sprintf("Payload is smaller (%d) than framing (%d)", len(value), framingBytes)
	case value[0] != 0:
		return d, fmt.Sprintf("Invalid CP1 magic byte %d, expected 0", value[0])
	}
	writer, err := s.plan.Registry(int(binary.BigEndian.Uint32(value[1:])))
	if err != nil {
		return d, err.Error()
	}
	config := avro.Config{MaxByteSliceSize: len(value)}.Freeze()
	r := avro.NewReader(nil, 0, avro.WithReaderConfig(config)).Reset(value[framingBytes:])
	if d = readDatum(r, writer, 0); r.Error != nil {
		return d, "Failed to read avro value: " + errShortAvro.Error()
	}
	return d, ""
}

func (s *avroScanner) readByPosition(record datum, source []schema.Value) (column string, st *status) {
	if s.names == nil {
		s.names = record.names
	}
	for at, name := range s.names {
		if at == len(record.items) {
			return "", newStatus(internalError, AvroDecode, "Cannot get value by index: Field index %d out of range", at)
		}
		if i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name && f.used && f.metadata == "" }); i != none {
			if source[i], st = s.convertField(record.items[at].branch(), &s.fields[i]); st != nil {
				return name, s.viaScanner(st, 374, "*cur_value, column.get(), slot_info.type, slot_info.key")
			}
		}
	}
	return "", nil
}

func (s *avroScanner) readByPath(root datum, source []schema.Value) (column string, st *status) {
	for i, path := range s.paths[:min(len(s.paths), len(s.fields))] {
		f := &s.fields[i]
		if !f.used || f.metadata != "" {
			continue
		}
		d, st := s.extract(root, path)
		if st != nil {
			return f.name, st
		}
		if source[i], st = s.convertField(d, f); st != nil {
			return f.name, s.viaScanner(st, 221, "output_value, column, _src_slot_descriptors[i]->type(), _src_slot_descriptors[i]->col_name()")
		}
	}
	return "", nil
}

func (s *avroScanner) viaScanner(st *status, line int, arguments string) *status {
	if s.plan.Version >= schema.V42 {
		return st.via("connector/file/scanner/avro_scanner.cpp", line-7, "_construct_column("+arguments+")")
	}
	return st.via("exec/avro_scanner.cpp", line, "_construct_column("+arguments+")")
}

// extract follows a path. A field that is missing is null, but a wrong type or index is an error, strict or not.
func (s *avroScanner) extract(d datum, path jsonPath) (_ datum, st *status) {
	const advice = " type was found during avro parsing. Please check the path you specified"
	if len(path) == 0 || path.isWholeObject() && path[0].index == "" {
		return d.branch(), nil
	}
	if d.kind == avro.Array {
		if path[0].index == "" {
			return d, newStatus(internalError, AvroDecode, "The avro root type is an array, and you should select a specific array element.")
		}
		d, st = d.element(path[0].index)
	}
	for i := 1; i < len(path) && st == nil; i++ {
		hasFields := func(d datum) bool { return d.kind == avro.Record || d.kind == avro.Map && s.plan.Version > schema.V31 }
		switch d = d.branch(); {
		case d.kind == avro.Null, !hasFields(d) && i == len(path)-1: // a last key is ignored, which gives the scalar itself
			return d, nil
		case !hasFields(d) && s.plan.Version == schema.V31:
			return d, newStatus(internalError, AvroDecode, "A non-record"+advice)
		case !hasFields(d):
			return d, newStatus(internalError, AvroDecode, "A non-record/map"+advice)
		}
		at := slices.Index(d.names, path[i].key)
		if at == none {
			return datum{kind: avro.Null}, nil
		}
		switch d = d.items[at].branch(); {
		case path[i].index == "", d.kind == avro.Null:
		case d.kind != avro.Array:
			return d, newStatus(internalError, AvroDecode, "A non-array"+advice)
		case s.plan.Version == schema.V31: // which takes the index of the path's first step by mistake
			d, st = d.element(path[0].index)
		default:
			d, st = d.element(path[i].index)
		}
	}
	return d.branch(), st
}

func (d datum) element(index string) (datum, *status) {
	if i, err := strconv.Atoi(index); err == nil && i < len(d.items) {
		return d.items[i], nil
	}
	return datum{}, newStatus(internalError, AvroDecode, "array idx greater than the avro array max size")
}
