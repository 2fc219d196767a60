package ingest

import "github.com/srdlq/srdlq/test/simcluster/schema"

// rowError is why an object did not become a row. It filters that row, and the load goes on.
type rowError struct {
	*status
	column string
	shown  string // the object, cut short if the parser gave up inside it
}

// scanRow reads one object. An envelope passes the op that it implies.
func (s *jsonScanner) scanRow(object, op string) *Abort {
	r := row{origin: s.message.origin(s.rows, trimBlanks(object)), source: make([]schema.Value, len(s.fields))}
	s.rows++
	opField, hasOp := s.byName[opColumn]
	if hasOp {
		r.source[opField] = schema.Text(opUpsert)
	}
	read := s.readByKey
	if len(s.paths) > 0 {
		read = s.readByPath
	}
	if err := read(object, r.source); err != nil {
		message := err.String()
		s.rejectScanned(Rejection{
			Origin: r.origin, Kind: err.kind, Column: err.column, Message: message, RowText: err.shown, Meta: s.plan.metaSuffix(s.message),
		})
		s.record(r.origin, message, err.shown)
	} else {
		if hasOp && op != "" {
			r.source[opField] = schema.Text(op)
		}
		for i := len(s.fields) - len(s.plan.Metadata); i < len(s.fields); i++ {
			r.source[i] = s.message.metadata(s.fields[i].metadata)
		}
		s.chunk = append(s.chunk, r)
	}
	if s.scanned++; s.scanned < s.chunkSize {
		return nil
	}
	s.scanned = 0
	return s.flush()
}

// readByKey goes through the members in their order. Keys match case-sensitively, and the first of two wins.
func (s *jsonScanner) readByKey(object string, source []schema.Value) *rowError {
	seen := make([]bool, len(source))
	c := enter(object)
	for key, value, ok := c.member(); ok; key, value, ok = c.member() {
		name, ok := unquote(key)
		if !ok {
			return s.brokenObject(object, errString)
		}
		i, wanted := s.byName[name]
		if !wanted || seen[i] {
			continue
		}
		var st *status
		if source[i], st = s.convertField(value, &s.fields[i]); st != nil {
			column := "column.get()"
			if s.plan.Version >= schema.V42 {
				column = "column"
			}
			st.via(s.lines.scannerFile, s.lines.byKey,
				"_construct_column(val, "+column+", _prev_parsed_position[key_index].type, _prev_parsed_position[key_index].key)")
			return &rowError{status: st, column: name, shown: object}
		}
		seen[i] = true
	}
	if c.broken {
		return s.brokenObject(object[:len(object)-len(afterToken(c.rest))], errStructure)
	}
	return nil
}

func (s *jsonScanner) brokenObject(shown string, err syntaxError) *rowError {
	st := newStatus(dataQuality, MalformedJSON, "construct row in object order failed, error: %s", err.in(s.plan.Version))
	return &rowError{status: st, shown: shown}
}

// afterToken skips one string, number, word or punctuation mark.
func afterToken(text string) string {
	if text == "" {
		return ""
	}
	switch text[0] {
	case '{', '}', '[', ']', ',', ':':
		return skipBlanks(text[1:])
	}
	_, rest, _ := cutValue(text)
	return rest
}

// readByPath binds paths to fields by position. A field without a path, or whose path finds nothing, stays as it is.
func (s *jsonScanner) readByPath(object string, source []schema.Value) *rowError {
	for i, path := range s.paths[:min(len(s.paths), len(s.fields))] {
		f := &s.fields[i]
		if !f.used || f.metadata != "" {
			continue
		}
		v, st := s.readPath(object, path, f)
		switch {
		case st == nil:
			source[i] = v
		case st.code != notFound:
			return &rowError{status: st, column: f.name, shown: object}
		}
	}
	return nil
}

func (s *jsonScanner) readPath(object string, path jsonPath, f *field) (schema.Value, *status) {
	const arguments = "_slot_descs[i]->type(), _slot_descs[i]->col_name()"
	if path.isWholeObject() {
		v, st := s.convertObject(trimBlanks(object), f)
		return v, st.via(s.lines.scannerFile, s.lines.wholeObject,
			"add_adaptive_nullable_column_by_json_object( column, "+arguments+", row, !_strict_mode)")
	}
	value, st := path.extract(object, s.plan.Version)
	if st != nil {
		return schema.Value{}, st
	}
	v, st := s.convertField(value, f)
	return v, st.via(s.lines.scannerFile, s.lines.byPath, "_construct_column(val, column, "+arguments+")")
}
