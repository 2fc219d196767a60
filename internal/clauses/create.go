package clauses

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Create is a CREATE ROUTINE LOAD as it was typed. It may hold secrets, which none of its errors quotes.
type Create struct {
	Override
	job, table string
	body       string // from ON up to FROM KAFKA
	separators map[string]string
	partitions []string
	properties map[string]string
	kafka      map[string]string
}

var piece = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"|` + "`(?:[^`]|``)*`" + `|[\p{L}\p{N}_$]+|[^\s\x{FEFF}]`)

// statement is the pieces of a text, less its comments.
type statement struct {
	text  string
	spans [][]int
}

func (s statement) at(i int) string {
	if i >= len(s.spans) {
		return ""
	}
	return s.text[s.spans[i][0]:s.spans[i][1]]
}

func (s statement) has(i int, words ...string) bool {
	for n, word := range words {
		if !strings.EqualFold(s.at(i+n), word) {
			return false
		}
	}
	return true
}

func (s statement) value(i int) string {
	switch text := s.at(i); {
	case len(text) < 2:
		return text
	case text[0] == '`':
		return unquoteName(text)
	case text[0] == '\'' || text[0] == '"':
		return unquoteText(text)
	default:
		return text
	}
}

// until returns the first piece from i on that is outside brackets and at which stop holds, or the end.
func (s statement) until(i int, stop func(int) bool) int {
	for depth := 0; i < len(s.spans) && (depth > 0 || !stop(i)); i++ {
		switch s.at(i) {
		case "(", "[":
			depth++
		case ")", "]":
			depth--
		}
	}
	return i
}

func (s statement) between(from, to int) string {
	if from >= to {
		return ""
	}
	return s.text[s.spans[from][0]:s.spans[to-1][1]]
}

// pairs reads ("key" = "value", ...), and returns the piece after it.
func (s statement) pairs(i int) (map[string]string, int, bool) {
	pairs := map[string]string{}
	for opener := "("; s.has(i, opener) && s.has(i+2, "="); i, opener = i+4, "," {
		pairs[s.value(i+1)] = s.value(i + 3)
	}
	return pairs, i + 1, s.has(i, ")")
}

// ParseCreate reads one CREATE ROUTINE LOAD from Kafka.
func ParseCreate(text string) (Create, error) {
	s := statement{text, slices.DeleteFunc(piece.FindAllStringIndex(text, -1), func(span []int) bool {
		return strings.HasPrefix(text[span[0]:], "--") || strings.HasPrefix(text[span[0]:], "/*")
	})}
	c, i := Create{separators: map[string]string{}}, 3
	if s.has(i+1, ".") {
		i += 2
	}
	if !s.has(0, "create", "routine", "load") || !s.has(i+1, "on") {
		return c, errors.New("it must start with CREATE ROUTINE LOAD name ON table")
	}
	c.job, c.table = s.value(i), s.value(i+2)
	on, ok := i+1, true
	for i += 3; ok && i < len(s.spans) && !s.has(i, "from", "kafka"); {
		end := s.until(i+1, func(n int) bool { return s.has(n, ",") || s.has(n, "properties", "(") || s.has(n, "from", "kafka") })
		switch {
		case s.has(i, ","):
			end = i + 1
		case s.has(i+1, "terminated", "by"):
			c.separators[strings.ToLower(s.at(i))] = s.value(i + 3)
		case s.has(i, "columns", "("):
			c.Columns = s.between(i, end)
		case s.has(i, "where"):
			c.Where = s.between(i, end)
		case s.has(i, "properties"):
			c.properties, end, ok = s.pairs(i + 1)
		case s.has(i, "partition"), s.has(i, "partitions"):
			for n := i + 1; n < end; n++ {
				if !slices.Contains([]string{"(", ",", ")"}, s.at(n)) {
					c.partitions = append(c.partitions, s.value(n))
				}
			}
		default:
			return c, fmt.Errorf("line %d has a clause that srdlq cannot follow", 1+strings.Count(text[:s.spans[i][0]], "\n"))
		}
		i = end
	}
	if !ok || i >= len(s.spans) {
		return c, errors.New(`it must end with PROPERTIES ("key" = "value", ...), if any, and FROM KAFKA (...)`)
	}
	c.body = s.between(on, i)
	if c.kafka, i, ok = s.pairs(i + 2); s.has(i, ";") {
		i++
	}
	if !ok || i < len(s.spans) {
		return c, errors.New(`it must be one statement, which ends with FROM KAFKA ("key" = "value", ...)`)
	}
	_, err := Parse(c.Columns, c.Where)
	return c, err
}

// Check returns an [ErrMismatch] unless the statement makes a job that reads the same topic in the same way into the
// same table. Call [Complete] first.
func (c Create) Check(job starrocks.Job, table starrocks.Table) error {
	s := job.Settings
	if _, err := Resolve(s, table, c.Override); err != nil {
		return err
	}
	typed, _ := Parse(c.Columns, c.Where) // as ParseCreate has
	printed, err := Parse(s.Columns, s.Where)
	if err != nil {
		return err
	}
	set := func(items []string) string {
		return strings.ToLower(strings.Join(slices.Sorted(slices.Values(items)), ","))
	}
	compact := func(text string) string { return strings.Join(strings.Fields(text), "") }
	flag := func(name string, is bool) bool { return strings.EqualFold(c.properties[name], "true") == is }
	character := func(name string, is byte) bool { return (c.properties[name] + "\x00")[0] == is }
	column, row := Delimiters(s)
	typedColumn, typedRow := Delimiters(starrocks.Settings{ColumnSeparator: c.separators["columns"], RowDelimiter: c.separators["rows"]})
	same := map[string]bool{
		"the job's name": c.job == job.Name, "the table": c.table == job.Table, "kafka_topic": c.kafka["kafka_topic"] == job.Source.Topic,
		"kafka_broker_list": set(strings.Split(compact(c.kafka["kafka_broker_list"]), ",")) == set(job.Source.Brokers),
		"COLUMNS":           len(typed.Columns) == len(printed.Columns) && slices.EqualFunc(typed.Fields(), printed.Fields(), strings.EqualFold),
		"WHERE":             (typed.Where == "") == (printed.Where == ""), "PARTITION": set(c.partitions) == set(s.Partitions),
		"the separators": s.Format != "csv" || column == typedColumn && row == typedRow,
		"format":         strings.EqualFold(cmp.Or(c.properties["format"], "csv"), s.Format),
		"jsonpaths":      compact(c.properties["jsonpaths"]) == compact(s.JSONPaths), "json_root": c.properties["json_root"] == s.JSONRoot,
		"envelope": strings.EqualFold(c.properties["envelope"], s.Envelope), "merge_condition": c.properties["merge_condition"] == s.MergeCondition,
		"strict_mode": flag("strict_mode", s.Strict), "strip_outer_array": flag("strip_outer_array", s.StripOuterArray),
		"partial_update": flag("partial_update", s.PartialUpdate), "trim_space": flag("trim_space", s.TrimSpace),
		"enclose": character("enclose", s.Enclose), "escape": character("escape", s.Escape),
		"timezone":         cmp.Or(c.properties["timezone"], s.TimeZone) == s.TimeZone,
		"max_error_number": cmp.Or(c.properties["max_error_number"], "0") == strconv.FormatInt(s.MaxErrorNumber, 10),
	}
	maps.DeleteFunc(same, func(_ string, same bool) bool { return same })
	if len(same) > 0 {
		return fmt.Errorf("%w: its statement differs in %s", ErrMismatch, strings.Join(slices.Sorted(maps.Keys(same)), ", "))
	}
	return nil
}

// Pinned reports whether the statement names the partitions to read.
func (c Create) Pinned() bool { return c.kafka["kafka_partitions"] != "" }

// Restate returns the statement that creates a job again at some offsets, with the secrets that it is given, and the
// values in it that no message may show.
func (c Create) Restate(job starrocks.Job, at starrocks.Offsets, secrets map[string]string) (sql starrocks.Raw, hidden []string, err error) {
	var partitions, offsets []string
	for _, p := range slices.Sorted(maps.Keys(at)) {
		partitions, offsets = append(partitions, fmt.Sprint(p)), append(offsets, fmt.Sprint(at[p]))
	}
	kafka := maps.Clone(c.kafka)
	maps.Copy(kafka, secrets)
	kafka["kafka_partitions"], kafka["kafka_offsets"] = strings.Join(partitions, ","), strings.Join(offsets, ",")
	var pairs []starrocks.Raw
	for _, key := range slices.Sorted(maps.Keys(kafka)) {
		if kafka[key] == "******" {
			return "", nil, fmt.Errorf("its statement has a mask in place of %s: write the value there, or in job_secrets", key)
		}
		if pairs = append(pairs, starrocks.SQL("? = ?", key, kafka[key])); !strings.HasPrefix(key, "kafka_") && kafka[key] != "" {
			hidden = append(hidden, kafka[key])
		}
	}
	body := c.body
	if zone := starrocks.SQL("'timezone' = ?", job.Settings.TimeZone); c.properties == nil { // the default is the session's
		body += " PROPERTIES (" + string(zone) + ")"
	} else if c.properties["timezone"] == "" {
		body = strings.TrimSuffix(body, ")") + ", " + string(zone) + ")"
	}
	return starrocks.SQL("CREATE ROUTINE LOAD ? ? FROM KAFKA (?)", starrocks.Name(job.Database, job.Name), starrocks.Raw(body), pairs), hidden, nil
}
