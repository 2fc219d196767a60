package starrocks

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Settings are a job's properties, as far as they decide how its rows are read and what a bad one does.
type Settings struct {
	Format string `json:"format"` // csv, json or avro
	// Columns and Where are as StarRocks prints them, which drops the parentheses of arithmetic. Empty means none.
	Columns    string   `json:"columns,omitempty"`
	Where      string   `json:"where,omitempty"`
	Partitions []string `json:"partitions,omitempty"`
	Strict     bool     `json:"strict_mode"`
	TimeZone   string   `json:"timezone"`

	// The delimiters are as the user typed them: see [DecodeDelimiter].
	ColumnSeparator string `json:"column_separator,omitempty"`
	RowDelimiter    string `json:"row_delimiter,omitempty"`
	Enclose         byte   `json:"enclose,omitempty"`
	Escape          byte   `json:"escape,omitempty"`
	TrimSpace       bool   `json:"trim_space,omitempty"`

	JSONPaths       string `json:"jsonpaths,omitempty"`
	JSONRoot        string `json:"json_root,omitempty"`
	StripOuterArray bool   `json:"strip_outer_array,omitempty"`
	Envelope        string `json:"envelope,omitempty"`

	PartialUpdate  bool   `json:"partial_update,omitempty"`
	MergeCondition string `json:"merge_condition,omitempty"`

	MaxErrorNumber     int64   `json:"max_error_number"`
	MaxFilterRatio     float64 `json:"max_filter_ratio"`
	LogRejectedRecords int64   `json:"log_rejected_record_num"`
	// PauseOnParseError is nil where StarRocks has no such property.
	PauseOnParseError *bool `json:"pause_on_fatal_parse_error,omitempty"`

	MaxBatchRows       int64 `json:"max_batch_rows"`
	BatchIntervalSecs  int64 `json:"max_batch_interval"`
	TaskConsumeSecs    int64 `json:"task_consume_second"`
	TaskTimeoutSecs    int64 `json:"task_timeout_second"`
	DesiredConcurrency int64 `json:"desired_concurrent_number"`
}

// TaskCycle returns the longest that a working job takes from the end of one task to the end of the next.
func (s Settings) TaskCycle() time.Duration {
	return time.Duration(cmp.Or(s.BatchIntervalSecs, 10)+cmp.Or(s.TaskTimeoutSecs, 60)) * time.Second
}

// properties reads JobProperties, in which every value is a string, and gathers what it cannot read.
type properties struct {
	values map[string]string
	errs   []error
}

func parseSettings(text string) (Settings, error) {
	var p properties
	if err := json.Unmarshal([]byte(text), &p.values); err != nil {
		return Settings{}, err
	}
	s := Settings{
		Format:          strings.ToLower(cmp.Or(p.values["format"], p.values["dataFormat"], "csv")),
		Columns:         p.clause("columnToColumnExpr"),
		Where:           p.clause("whereExpr"),
		Partitions:      splitList(strings.ReplaceAll(p.clause("partitions"), "`", "")), // backquoted from 2026
		Strict:          p.flag("strict_mode"),
		TimeZone:        p.values["timezone"],
		ColumnSeparator: unquoteDelimiter(p.values["columnSeparator"]),
		RowDelimiter:    unquoteDelimiter(p.values["rowDelimiter"]),
		Enclose:         byte(p.number("enclose")),
		Escape:          byte(p.number("escape")),
		TrimSpace:       p.flag("trim_space"),
		JSONPaths:       p.values["jsonpaths"],
		JSONRoot:        p.values["json_root"],
		StripOuterArray: p.flag("strip_outer_array"),
		Envelope:        p.values["envelope"],
		PartialUpdate:   p.flag("partial_update"),
		MergeCondition:  p.values["merge_condition"],

		MaxErrorNumber:     p.number("maxErrorNum"),
		LogRejectedRecords: p.number("log_rejected_record_num"),
		MaxBatchRows:       p.number("maxBatchRows"),
		BatchIntervalSecs:  p.number("maxBatchIntervalS"),
		TaskConsumeSecs:    p.number("taskConsumeSecond"),
		TaskTimeoutSecs:    p.number("taskTimeoutSecond"),
		DesiredConcurrency: p.number("desireTaskConcurrentNum"),
	}
	if ratio, err := strconv.ParseFloat(cmp.Or(p.values["maxFilterRatio"], "1"), 64); err == nil && ratio >= 0 && ratio <= 1 {
		s.MaxFilterRatio = ratio
	} else {
		p.errs = append(p.errs, errors.New("maxFilterRatio is not between 0 and 1"))
	}
	if _, ok := p.values["pause_on_fatal_parse_error"]; ok {
		s.PauseOnParseError = new(p.flag("pause_on_fatal_parse_error"))
	}
	return s, errors.Join(p.errs...)
}

func (p *properties) clause(key string) string {
	if p.values[key] == "*" {
		return ""
	}
	return p.values[key]
}

func (p *properties) flag(key string) bool { return strings.EqualFold(p.values[key], "true") }

func (p *properties) number(key string) int64 {
	n, err := strconv.ParseInt(cmp.Or(p.values[key], "0"), 10, 64)
	if err != nil {
		p.errs = append(p.errs, fmt.Errorf("read %s: %w", key, err))
	}
	return n
}

// unquoteDelimiter removes the quotes that releases before 3.1 print around a delimiter.
func unquoteDelimiter(text string) string {
	if len(text) >= 3 && text[0] == '\'' && text[len(text)-1] == '\'' {
		return text[1 : len(text)-1]
	}
	return text
}

// DecodeDelimiter returns the bytes that a column separator or row delimiter stands for. One that starts with \x or 0x
// is hex for its whole length; in any other, only \t and \n are escapes.
func DecodeDelimiter(typed string) string {
	if len(typed) > 2 && (strings.EqualFold(typed[:2], `\x`) || strings.EqualFold(typed[:2], "0x")) {
		if decoded, err := hex.DecodeString(typed[2:]); err == nil {
			return string(decoded)
		}
	}
	return strings.NewReplacer(`\t`, "\t", `\n`, "\n").Replace(typed)
}
