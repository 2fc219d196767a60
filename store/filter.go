package store

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Filter selects letters. A letter must match every field that is set, and any one item of a list.
type Filter struct {
	IDs      []string // whole ids or their beginnings
	Jobs     []starrocks.JobPattern
	Codes    []deadletter.Code
	Columns  []string // in any letter case, as StarRocks takes them
	Groups   []string // whole ids or their beginnings
	Statuses []deadletter.Status
	Owners   []string
	Runs     []string  // whole ids or their beginnings, of runs that selected the letter
	Since    time.Time // rejected then or later
	Until    time.Time // rejected before then
	Grep     string    // plain text in the message or the payload's first MiB; ASCII letters in any case
}

// IsEmpty reports whether the filter selects every letter, which no command that changes letters may accept.
func (f Filter) IsEmpty() bool { return f.String() == "" }

// String returns the filter as the flags that would make it.
func (f Filter) String() string {
	words := slices.Concat(flags("job", f.Jobs...), flags("code", f.Codes...), flags("column", f.Columns...), flags("group", f.Groups...),
		flags("status", f.Statuses...), flags("owner", f.Owners...), flags("run", f.Runs...))
	if !f.Since.IsZero() {
		words = append(words, flags("since", f.Since.UTC().Format(time.RFC3339))...)
	}
	if !f.Until.IsZero() {
		words = append(words, flags("until", f.Until.UTC().Format(time.RFC3339))...)
	}
	if f.Grep != "" {
		words = append(words, flags("grep", f.Grep)...)
	}
	for _, id := range f.IDs {
		words = append(words, shellWord(id))
	}
	return strings.Join(words, " ")
}

func flags[T any](name string, values ...T) (words []string) {
	for _, value := range values {
		words = append(words, "--"+name, shellWord(fmt.Sprint(value)))
	}
	return words
}

var plainWord = regexp.MustCompile(`^[\pL\pN_.:@-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Condition returns a filter as SQL on the view letters.
func (s *Store) Condition(f Filter) starrocks.Raw {
	var all []starrocks.Raw
	add := func(set bool, template string, args ...any) {
		if set {
			all = append(all, starrocks.SQL(template, args...))
		}
	}
	add(len(f.IDs) > 0, "(?)", startsWithAny("id", f.IDs))
	add(len(f.Jobs) > 0, "?", starrocks.JobFilter{Include: f.Jobs}.Condition())
	add(len(f.Codes) > 0, "error_code IN (?)", f.Codes)
	columns := make([]starrocks.Raw, len(f.Columns))
	for i, column := range f.Columns {
		columns[i] = starrocks.SQL("lower(error_column) = lower(?)", column)
	}
	add(len(columns) > 0, "(?)", starrocks.Join(columns, " OR "))
	add(len(f.Groups) > 0, "(?)", startsWithAny("group_id", f.Groups))
	add(len(f.Statuses) > 0, "`status` IN (?)", f.Statuses)
	add(len(f.Owners) > 0, "`owner` IN (?)", f.Owners)
	add(len(f.Runs) > 0, "`id` IN (SELECT letter_id FROM ? WHERE ?)", s.Table("run_letters"), startsWithAny("run_id", f.Runs))
	add(!f.Since.IsZero(), "rejected_at >= ?", f.Since)
	add(!f.Until.IsZero(), "rejected_at < ?", f.Until)
	add(f.Grep != "", "(instr(lower(error_message), lower(?)) > 0"+
		" OR instr(lower(CASE WHEN payload_encoding = ? THEN from_base64(payload) ELSE payload END), lower(?)) > 0)",
		f.Grep, deadletter.Base64, f.Grep)
	return allOf(all)
}

func allOf(conditions []starrocks.Raw) starrocks.Raw {
	if len(conditions) == 0 {
		return "true"
	}
	return starrocks.Join(conditions, " AND ")
}

// idLength is that of a whole id, which the primary key can find.
var idLength = len(deadletter.NewID())

func startsWithAny(column string, prefixes []string) starrocks.Raw {
	var whole []string
	var conditions []starrocks.Raw
	for _, prefix := range prefixes {
		if len(prefix) == idLength {
			whole = append(whole, prefix)
		} else {
			conditions = append(conditions, starrocks.SQL("? LIKE ?", starrocks.Name(column), starrocks.EscapeLike(prefix)+"%"))
		}
	}
	if len(whole) > 0 {
		conditions = append(conditions, starrocks.SQL("? IN (?)", starrocks.Name(column), whole))
	}
	return starrocks.Join(conditions, " OR ")
}
