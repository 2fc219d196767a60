package judge

import "bytes"

// Split returns the fields of a CSV record, with nil for NULL. ok is false unless the text is exactly one record.
func (j *Judge) Split(text []byte) (fields []*string, ok bool) {
	values := make([]value, bytes.Count(text, j.csv.separator)+1)
	rec := j.csv.next(text, values)
	if rec.open || rec.end != len(text) || rec.fields == 0 {
		return nil, false
	}
	fields = make([]*string, rec.fields)
	for i := range fields {
		if values[i].form != null {
			fields[i] = new(string(values[i].text))
		}
	}
	return fields, true
}
