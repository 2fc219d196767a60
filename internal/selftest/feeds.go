package selftest

import (
	"fmt"
	"slices"
	"strings"

	dl "github.com/srdlq/srdlq/deadletter"
)

// feed is a topic, a table and a job of one name, and the messages that they get.
type feed struct {
	name, format string
	messages     []message
}

// message holds one row. It is good if it has no code.
type message struct {
	value  string
	kind   string // names its check
	code   dl.Code
	column string
}

// tableColumns has a column for each way to be wrong, so that a log's entry tells which message it is about.
const tableColumns = "(id INT NOT NULL, amount INT NULL, small TINYINT NULL, note VARCHAR(8) NULL, needed INT NOT NULL)" +
	` DUPLICATE KEY (id) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN ("1000"))`

const (
	goodJSON  = `{"id":1,"amount":1,"small":1,"note":"ok","needed":1}`
	burstRows = 200
)

func feeds() []feed {
	return append(countedFeeds(), truncatedFeed(), stalledFeed(), stagedFeed())
}

// countedFeeds are those whose bad rows StarRocks counts.
func countedFeeds() []feed { return []feed{csvFeed(), jsonFeed(), burstFeed(), allBadFeed()} }

func csvFeed() feed {
	return feed{"csv", "csv", []message{
		{value: "1,1,1,ok,1"},
		{"2,1", "column_count", dl.ColumnCount, ""},
		{"3,1,1,\xff\xfe,1", "invalid_utf8", dl.InvalidUTF8, ""},
		{"4,abc,1,ok,1", "type_mismatch", dl.TypeMismatch, "amount"},
		{"5,1,999,ok,1", "out_of_range", dl.OutOfRange, "small"},
		{"6,1,1,far too long,1", "too_long", dl.TooLong, "note"},
		{`7,1,1,ok,\N`, "null_violation", dl.NullViolation, "needed"},
		{"8000,1,1,ok,1", "no_partition", dl.NoPartition, ""},
		{value: "9,1,1,é,1"},
	}}
}

func jsonFeed() feed {
	return feed{"json", "json", []message{
		{value: goodJSON},
		{`{"id":2,"amount":"def","needed":1}`, "type_mismatch", dl.TypeMismatch, "amount"},
		{`{"id":3,"small":999,"needed":1}`, "out_of_range", dl.OutOfRange, "small"},
		{`{"id":4,"note":"far too long","needed":1}`, "too_long", dl.TooLong, "note"},
		{`{"id":5,"needed":null}`, "null_violation", dl.NullViolation, "needed"},
	}}
}

// burstFeed has more bad rows than a log holds. Each is good without its dollar sign.
func burstFeed() feed {
	f := feed{"burst", "json", []message{{value: goodJSON}}}
	for i := range burstRows {
		f.messages = append(f.messages, message{value: fmt.Sprintf(`{"id":%d,"amount":"$5","needed":1}`, i+2), code: dl.TypeMismatch, column: "amount"})
	}
	return f
}

func allBadFeed() feed {
	return feed{"all_bad", "csv", []message{{value: "1", code: dl.ColumnCount}, {value: "2", code: dl.ColumnCount}}}
}

func truncatedFeed() feed {
	return feed{"truncated", "json", []message{{value: `{"id":2,"needed":1`, code: dl.MalformedJSON}, {value: goodJSON}}}
}

func stalledFeed() feed {
	return feed{"stalled", "json", []message{{value: "not json", code: dl.MalformedJSON}, {value: goodJSON}}}
}

// stagedFeed has its job made by a staging plan.
func stagedFeed() feed {
	return feed{"staged", "json", []message{{value: goodJSON}, {value: `{"id":2,"amount":"ghi","needed":1}`, code: dl.TypeMismatch, column: "amount"}}}
}

func (f feed) bad() []message {
	return slices.DeleteFunc(slices.Clone(f.messages), func(m message) bool { return m.code == "" })
}

func reason(code dl.Code, column string) string {
	return strings.TrimSuffix(string(code)+" in "+column, " in ")
}
