package judge_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// samples holds, by column type, texts that convert. Any column also gets hostile ones.
var samples = map[string][]string{
	"TINYINT":        {"0", "7", "-128", "127"},
	"SMALLINT":       {"300", "-32768", "32767"},
	"INT":            {"1", "42", "2147483647", "-2147483648"},
	"BIGINT":         {"5", "9223372036854775807", "-9223372036854775807"},
	"LARGEINT":       {"6", "170141183460469231731687303715884105727"},
	"BOOLEAN":        {"true", "false", "1", "0"},
	"FLOAT":          {"1.5", "-0.25", "1234567.8", "3"},
	"DOUBLE":         {"2.5", "1e10", "0.000012345678", "-7"},
	"DECIMAL(5,2)":   {"1.5", "999.99", "-0.004", "12.345", "100"},
	"DECIMAL(12,0)":  {"17", "999999999999", "2.5"},
	"DECIMAL(20,20)": {"0.5", "0", "-0.000001"},
	"DATE":           {"2024-01-31", "2024-02-29", "2024/01/02", "2024-01-03 10:00:00"},
	"DATETIME":       {"2024-01-31 10:15:00", "2024-01-31T23:59:59.120Z", "2024-01-02", "2024-01-05T01:02:03+08:00"},
	"VARCHAR(6)":     {"abc", "", "héllo", "a', 'b", "NULL", "x','y"},
	"CHAR(3)":        {"ab", "€", "'"},
	"STRING":         {"plain", "it's, really", "[1, 2]", strings.Repeat("long ", 30)},
	"JSON":           {`{"a": 1, "b": [true, "x"]}`, "3", `"s"`},
	"ARRAY<INT>":     {"[1,2]", "[]", "[null]"},
	"ARRAY<CHAR(2)>": {`["a","bc"]`},
}

var hostile = []string{
	"", " ", "abc", "n/a", "null", "yes", "TRUE", "t", "e5", "error", "inf", "NaN", "0x1", "1,5", "12abc", "1.2.3", ".", "-", "+", "+5", ".5", "5.",
	" 12 ", "007", "-0", "128", "-129", "32768", "2147483648", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
	"18446744073709551616", "170141183460469231731687303715884105728", strings.Repeat("9", 45), "1.9", "127.5", "-128.5", "300.5", "1e2", "1E-3",
	"300e-2", "1e39", "1e400", "1e-400", "1e", "999.994", "999.995", "1000", "12345678", "1234567890123", "12345678901234567890.5", "0.999999999999999999999",
	"2024-02-30", "2023-02-29", "2024-13-01", "0000-00-00", "0000-01-01", "2024-01-31 24:00:00", "2024-01-31 10:60:00", "2024-00-10 10:00:00", "20240131",
	"24-1-5", "2024-01-31 10:15", "2024-01-31x", "1706696100", "2024-03-01", "2024-01-31T10:15:00.1234567891", "toolong!", "ééééé", "tab\there", "😀",
	`say "hi"`, `back\slash`, "[1,\"x\"]", "[[1]]", `["abc"]`, `{"a": 12345678901234567890}`, `{ "k" : "v" }`, "{", strings.Repeat("é", 80),
}

type column struct {
	name, typ string
	required  bool
}

// scenario is a random table, a job on it, and a source of messages for that job.
type scenario struct {
	*rand.Rand
	name, format string
	columns      []column // after id
	fields       []column
	table        string // what follows the name in CREATE TABLE
	clauses      []string
	properties   []string

	separator, delimiter string
	enclose, escape      bool
	nested, root, strip  bool
	debezium             bool
	schemaID             int
	nextID               int
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (s *scenario) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *scenario) set(key string, value any) {
	s.properties = append(s.properties, fmt.Sprintf("%q = %q", key, fmt.Sprint(value)))
}

func newScenario(r *rand.Rand, name, format string, version schema.Version) *scenario {
	modern := version >= schema.V42
	s := &scenario{Rand: r, name: name, format: format}
	types := slices.Sorted(maps.Keys(samples))
	for i := range 2 + s.IntN(4) {
		s.columns = append(s.columns, column{"c" + strconv.Itoa(i), pick(r, types...), s.oneIn(2)})
	}
	s.fields = append([]column{{"id", "BIGINT", true}}, s.columns...)
	primary := s.oneIn(3)
	s.makeTable(primary)

	s.set("format", format)
	s.set("max_error_number", 1000000)
	s.set("strict_mode", s.oneIn(2))
	if modern && format != "avro" {
		s.set("log_rejected_record_num", -1)
	}
	switch format {
	case "csv":
		s.chooseCSV()
	case "json":
		s.chooseJSON(modern && primary)
	case "avro":
		if version > schema.V31 { // where any index in a path aborts the task
			s.choosePaths()
		}
	}
	return s
}

func (s *scenario) makeTable(primary bool) {
	definitions := []string{"id BIGINT NOT NULL"}
	for _, c := range s.columns {
		definitions = append(definitions, c.name+" "+c.typ+map[bool]string{true: " NOT NULL", false: " NULL"}[c.required])
	}
	var computed, partitions string
	scalar := !strings.HasPrefix(s.columns[0].typ, "ARRAY") && s.columns[0].typ != "JSON"
	switch s.IntN(12) {
	case 0:
		definitions = append(definitions, `filled VARCHAR(9) NOT NULL DEFAULT "a, b"`)
		s.Shuffle(len(s.fields), func(a, b int) { s.fields[a], s.fields[b] = s.fields[b], s.fields[a] })
		s.fields = slices.Insert(s.fields, 1, column{"ignored", "STRING", false})
		computed = " "
	case 1:
		if scalar {
			definitions, computed = append(definitions, "made VARCHAR(12) NOT NULL"), ", made = concat(c0, 'x')"
		}
	case 2:
		definitions, computed = append(definitions, "made INT NOT NULL"), ", made = length(extra)"
		s.fields = append(s.fields, column{"extra", "STRING", false})
	case 3:
		s.clauses = append(s.clauses, "WHERE id > 40")
	case 4:
		partitions = `PARTITION BY RANGE (id) (PARTITION p VALUES [("0"), ("60")))`
	case 5:
		definitions = append(definitions, "twice BIGINT NULL AS id + id")
	case 6:
		if primary {
			definitions, computed = slices.Insert(definitions, 1, "other INT NULL"), " "
			s.set("partial_update", true)
		}
	}
	if computed != "" {
		var names []string
		for _, f := range s.fields {
			names = append(names, f.name)
		}
		s.clauses = append([]string{"COLUMNS (" + strings.Join(names, ", ") + computed + ")"}, s.clauses...)
	}
	s.table = fmt.Sprintf(`(%s) %s KEY (id) %s DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")`,
		strings.Join(definitions, ", "), map[bool]string{true: "PRIMARY", false: "DUPLICATE"}[primary], partitions)
}

func (s *scenario) chooseCSV() {
	s.separator, s.delimiter = pick(s.Rand, ",", "\t", "||", ";"), pick(s.Rand, "\n", "\n", "\n", "\n", "~", "\r\n")
	s.clauses = append([]string{fmt.Sprintf(`COLUMNS TERMINATED BY "\\x%x", ROWS TERMINATED BY "\\x%x"`, s.separator, s.delimiter)}, s.clauses...)
	if s.enclose = s.oneIn(2); s.enclose {
		s.set("enclose", `"`)
	}
	if s.escape = s.oneIn(4); s.escape {
		s.set("escape", `\`)
	}
	s.set("trim_space", s.oneIn(3))
}

func (s *scenario) chooseJSON(mayBeDebezium bool) {
	if s.debezium = mayBeDebezium && s.oneIn(2); s.debezium {
		s.set("envelope", "debezium")
		return
	}
	if s.root = s.oneIn(3); s.root {
		s.set("json_root", "$.data")
	}
	s.strip = s.oneIn(3)
	s.set("strip_outer_array", s.strip)
	s.choosePaths()
}

// choosePaths may put the second field into an object and the third into an array.
func (s *scenario) choosePaths() {
	if s.nested = s.oneIn(3); !s.nested {
		return
	}
	var paths []string
	for _, f := range s.fields {
		paths = append(paths, "$."+f.name)
	}
	paths[1] += ".inner"
	paths[2] += "[1]"
	text, _ := json.Marshal(paths)
	s.set("jsonpaths", string(text))
}

// text returns a value for a field, and whether it is NULL instead.
func (s *scenario) text(f column) (string, bool) {
	switch n := s.IntN(20); {
	case f.name == "id" && n > 0:
		s.nextID++
		return strconv.Itoa(s.nextID), false
	case n == 1:
		return "", true
	case n < 5:
		return pick(s.Rand, hostile...), false
	}
	return pick(s.Rand, samples[f.typ]...), false
}

func (s *scenario) message() string {
	if s.oneIn(50) {
		return pick(s.Rand, "", " ", "\n")
	}
	if s.format == "avro" {
		return s.avroMessage()
	}
	rows := make([]string, pick(s.Rand, 1, 1, 1, 2, 4))
	if s.format == "csv" {
		for i := range rows {
			rows[i] = s.record()
		}
		return s.damage(strings.Join(rows, s.delimiter+pick(s.Rand, "", "", s.delimiter)) + pick(s.Rand, "", s.delimiter))
	}
	for i := range rows {
		rows[i] = s.object()
	}
	return s.damage(s.wrap(rows) + pick(s.Rand, "", "", "\n"))
}

func (s *scenario) record() string {
	var texts []string
	for _, f := range s.fields {
		text, isNull := s.text(f)
		switch {
		case isNull:
			text = `\N`
		case s.escape && s.oneIn(2):
			text = strings.NewReplacer(`\`, `\\`, `"`, `\"`, s.separator, `\`+s.separator).Replace(text)
		case s.enclose && !s.oneIn(3):
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + pick(s.Rand, "", "", "", "", "", "", "", s.delimiter) + `"`
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, s.separator+pick(s.Rand, "", "", "", "", " "))
}

func (s *scenario) object() string {
	var members []string
	for i, f := range s.fields {
		text, isNull := s.text(f)
		if isNull && s.oneIn(2) {
			continue
		}
		if isNull {
			text = "null"
		} else if !json.Valid([]byte(text)) || text != strings.TrimSpace(text) || s.oneIn(4) {
			quoted, _ := json.Marshal(text)
			text = strings.ReplaceAll(string(quoted), "é", pick(s.Rand, "é", `\u00e9`))
		}
		if s.nested && i == 1 && !s.oneIn(20) {
			text = `{"inner":` + text + "}"
		} else if s.nested && i == 2 && !s.oneIn(20) {
			text = "[0," + text + "]"
		}
		members = append(members, `"`+f.name+`":`+pick(s.Rand, "", " ")+text)
	}
	if s.oneIn(8) {
		members = append(members, pick(s.Rand, `"c0":"again"`, `"C1":{"x":[1]}`, `"\u0063\u0031":5`, `"__op":0`, `"__op":1`))
		s.Shuffle(len(members), func(a, b int) { members[a], members[b] = members[b], members[a] })
	}
	if s.oneIn(8) {
		return "{\n  " + strings.Join(members, ",\n  ") + "\n}"
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (s *scenario) wrap(rows []string) string {
	for i, row := range rows {
		switch {
		case s.debezium:
			row = pick(s.Rand, `{"before":null,"after":`+row+`,"op":"c"}`, `{"op":"d","before":`+row+`,"after":null}`)
			rows[i] = pick(s.Rand, row, `{"schema":{},"payload":`+row+"}", row+` {"payload":null}`)
		case s.root && !s.strip:
			rows[i] = `{"v":1,"data":` + row + "}"
		}
	}
	switch array := "[" + strings.Join(rows, ", ") + "]"; {
	case s.root && s.strip:
		return `{"data": ` + array + "}"
	case s.strip:
		return array
	}
	return strings.Join(rows, pick(s.Rand, "", "\n"))
}

// damage spoils one message in twelve.
func (s *scenario) damage(message string) string {
	if !s.oneIn(12) || message == "" {
		return message
	}
	at := s.IntN(len(message))
	switch s.IntN(6) {
	case 0, 1:
		return message[:at]
	case 2:
		return message[:at] + message[at+1:]
	case 3:
		return message + pick(s.Rand, "}", "]", " 1", "[]", ",", `"`)
	case 4:
		return pick(s.Rand, "["+message+"]", `{"data":null}`, `{"data":3}`, "null", "\ufeff"+message)
	}
	return message[:at] + pick(s.Rand, "\xff", "\x01", `"`, `\`, ",", "{", "x") + message[at:]
}

// Each field is a union of all these, so that any column meets any type.
const avroBranches = `["null","string","long","double","float","boolean","bytes",{"type":"array","items":"long"},{"type":"map","values":"long"},
	{"type":"enum","name":"e%d","symbols":["A","TOO_LONG_FOR_MOST"]}]`

func (s *scenario) avroSchema() string {
	var fields []string
	for i, f := range s.fields {
		typ := fmt.Sprintf(avroBranches, i)
		if s.nested && i == 1 {
			typ = `{"type":"record","name":"outer","fields":[{"name":"inner","type":` + typ + "}]}"
		} else if s.nested && i == 2 {
			typ = `{"type":"array","items":` + typ + "}"
		}
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, f.name, typ))
	}
	return `{"type":"record","name":"row","fields":[` + strings.Join(fields, ",") + "]}"
}

func (s *scenario) avroMessage() string {
	var b []byte
	for i, f := range s.fields {
		if s.nested && i == 2 {
			b = append(s.appendAvro(append(b, 4, 0), f), 0) // a block of two, of which the first is null
		} else {
			b = s.appendAvro(b, f)
		}
	}
	message := framed(s.schemaID, b)
	if s.oneIn(30) {
		return message[:s.IntN(len(message))]
	}
	return message
}

func (s *scenario) appendAvro(b []byte, f column) []byte {
	longs := func(numbers ...int64) []byte {
		for _, n := range numbers {
			b = binary.AppendVarint(b, n)
		}
		return b
	}
	text, isNull := s.text(f)
	whole, notWhole := strconv.ParseInt(text, 10, 64)
	float, notFloat := strconv.ParseFloat(text, 64)
	switch n := s.IntN(40); {
	case isNull:
		return longs(0)
	case n == 0:
		return longs(9, s.Int64N(2))
	case n == 1:
		return append(longs(6, int64(len(text))), text...)
	case n == 2:
		return longs(8, 1, 0, 5, 0)
	case n < 10:
	case text == "true" || text == "false":
		return append(longs(5), byte(5-len(text)))
	case text == "[1,2]":
		return longs(7, 2, 1, 2, 0)
	case notWhole == nil:
		return longs(2, whole)
	case notFloat == nil && n < 20:
		return binary.LittleEndian.AppendUint32(longs(4), math.Float32bits(float32(float)))
	case notFloat == nil:
		return binary.LittleEndian.AppendUint64(longs(3), math.Float64bits(float))
	}
	return append(longs(1, int64(len(text))), text...)
}
