package ingest

// scanRoot reads the row or rows under json_root. A root that is missing or null aborts the load.
func (s *jsonScanner) scanRoot(document, at string) *Abort {
	value, st := s.root.extract(document, s.plan.Version)
	if st != nil {
		return s.failDocument(at, s.viaRoot(st))
	}
	switch {
	case s.expands && value[0] == '[':
		return s.expand(value, at)
	case s.expands:
		st = s.parseError(JSONShape, "%s, value: %s", s.notAnArray(), excerpt(value))
	case value[0] == '[':
		st = s.parseError(JSONShape, "The value is array type in %s with json root, %s, value: %s", s.framing(), stripHint, excerpt(value))
	case value[0] != '{':
		st = s.parseError(JSONShape, "The value should be object type in %s with json root, value: %s", s.framing(), excerpt(value))
	default:
		return s.scanRow(value, "")
	}
	return s.failDocument(at, st)
}

func (s *jsonScanner) expand(array, at string) *Abort {
	for c := enter(array); ; {
		element, ok := c.element()
		switch {
		case c.broken && s.inArray:
			return s.fail(reading, at, s.libraryError("Failed to iterate json array as object with json root", errStructure))
		case c.broken:
			return s.fail(reading, at, s.libraryError("Failed to iterate expanded document stream as object with json root", errStructure))
		case !ok:
			return nil
		case element[0] != '{':
			const format = "the value should be object type in expanded %s with json root, value: %s"
			return s.fail(reading, at, s.parseError(JSONShape, format, s.framing(), excerpt(element)))
		}
		if abort := s.scanRow(element, ""); abort != nil {
			return abort
		}
	}
}

func (s *jsonScanner) framing() string {
	if s.inArray {
		return "json array"
	}
	return "json document stream"
}

func (s *jsonScanner) notAnArray() string {
	switch {
	case s.inArray:
		return "the value under json root should be array type with strip_outer_array=true in json array"
	case s.documents > 0:
		return "the value under json root should be array type with strip_outer_array=true in json document stream with root"
	default:
		return "the value should be array type with strip_outer_array=true in json document stream with root"
	}
}

// viaRoot adds the context line of the parser that looked for the root.
func (s *jsonScanner) viaRoot(st *status) *status {
	lines, object := s.lines.anotherExpansion, "_curr_row"
	if !s.expands {
		lines, object = s.lines.root, "*row"
	} else if s.documents == 0 {
		lines = s.lines.firstExpansion
	}
	line := lines[0]
	if s.inArray {
		line = lines[1]
	}
	return st.via(parserFile, line, "JsonFunctions::extract_from_object("+object+", _root_paths, &val)")
}

// scanEnvelope reads a Debezium change event: the row before a delete, or after anything else that has one.
// The wording of its errors is the simulator's own.
func (s *jsonScanner) scanEnvelope(event, at string) *Abort {
	if payload, err := findMember(event, "payload"); err == "" {
		if isNull(payload) {
			return nil
		}
		if payload[0] == '{' {
			event = payload
		}
	}
	change, err := findMember(event, "op")
	if err != "" {
		return s.failDocument(at, s.parseError(JSONShape, "The debezium envelope has no op field"))
	}
	side, op := "after", opUpsert
	switch trimBlanks(change) {
	case `"c"`, `"u"`, `"r"`:
	case `"d"`:
		side, op = "before", opDelete
	default:
		s.result.Truth.Dropped = append(s.result.Truth.Dropped, s.message.origin(s.rows, trimBlanks(event)))
		return nil
	}
	image, err := findMember(event, side)
	if err != "" || image[0] != '{' {
		return s.failDocument(at, s.parseError(JSONShape, "The %s field of the debezium envelope should be object type", side))
	}
	return s.scanRow(image, op)
}
