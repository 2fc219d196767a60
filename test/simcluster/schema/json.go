package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// CanonicalJSON returns a JSON document as StarRocks prints it: keys sorted, a space after each colon and comma.
// It reports false if text is not one valid document.
func CanonicalJSON(text string) (string, bool) {
	if !json.Valid([]byte(text)) {
		return "", false
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return "", false
	}
	return string(appendJSON(nil, document)), true
}

// parseJSONOrString takes text that does not open like an object, array or string for a JSON string.
func parseJSONOrString(text string) (string, bool) {
	if body := strings.TrimLeft(text, blanks); body == "" || !strings.ContainsAny(body[:1], `{["`) {
		return quoteJSON(text), true
	}
	return CanonicalJSON(text)
}

func appendJSON(out []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		out = append(out, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			out = append(append(out, quoteJSON(key)...), ": "...)
			out = append(appendJSON(out, v[key]), ", "...)
		}
		return append(bytes.TrimSuffix(out, []byte(", ")), '}')
	case []any:
		out = append(out, '[')
		for _, element := range v {
			out = append(appendJSON(out, element), ", "...)
		}
		return append(bytes.TrimSuffix(out, []byte(", ")), ']')
	case string:
		return append(out, quoteJSON(v)...)
	case json.Number:
		return append(out, canonicalNumber(v.String())...)
	case bool:
		return strconv.AppendBool(out, v)
	default:
		return append(out, "null"...)
	}
}

// canonicalNumber keeps an integer of 64 bits, signed or not, and makes a double of anything else.
func canonicalNumber(text string) string {
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return text
	}
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		return text
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	return FormatFloat(f, Double)
}

// quoteJSON escapes only what JSON requires. Unlike encoding/json it leaves every other byte as it is.
func quoteJSON(s string) string {
	const short, letters, hex = "\"\\\b\f\n\r\t", `"\bfnrt`, "0123456789ABCDEF"
	out := append(make([]byte, 0, len(s)+2), '"')
	for _, c := range []byte(s) {
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if i := strings.IndexByte(short, c); i >= 0 {
			out = append(out, '\\', letters[i])
		} else {
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return string(append(out, '"'))
}
