package ingest

import "github.com/srdlq/srdlq/test/simcluster/schema"

// RuleKey names a text in a column: a CSV field, or a JSON or Avro scalar without its quotes.
type RuleKey struct{ Column, Text string }

// Rules replace what StarRocks is known to do when it converts a text to a column's type. Each gives the text
// to convert instead, or NULL if the conversion is to fail.
type Rules map[RuleKey]schema.Value

// apply returns the text that the reader converts for a field, and false if that must fail.
// A field that is read as plain text is left to castField.
func (r Rules) apply(f *field, text string) (string, bool) {
	if v, found := r[RuleKey{f.name, text}]; found && f.read != anyText() {
		return v.Text, v.Valid
	}
	return text, true
}

// cast converts a field that was read as text.
func (r Rules) cast(source schema.Value, to schema.Column) schema.Value {
	if v, found := r[RuleKey{to.Name, source.Text}]; found && source.Valid {
		source = v
	}
	return castOrNull(source, to.Type)
}

// refused is the status of a value that a rule does not let through.
func refused(f *field, text string) (schema.Value, *status) {
	if f.read.Kind.IsString() {
		return invalid(TooLong, "Value length is beyond the capacity. column=%s, capacity=%d", f.name, f.read.Length)
	}
	return invalid(TypeMismatch, "Unable to cast string value to BIGINT. value=%s, column=%s", text, f.name)
}

// convertField is convert for the value of a field, which a rule may name.
func (s *jsonScanner) convertField(value string, f *field) (schema.Value, *status) {
	if len(s.plan.Rules) > 0 {
		text := trimBlanks(value)
		if value[0] == '"' {
			text, _ = unquote(value)
		}
		switch instead, ok := s.plan.Rules.apply(f, text); {
		case !ok && s.plan.Strict:
			return refused(f, text)
		case !ok:
			return schema.Value{}, nil
		case instead != text:
			return castOrNull(schema.Text(instead), f.read), nil
		}
	}
	return s.convert(value, f.read, f.name, !s.plan.Strict)
}
