package store

import (
	"context"
	"errors"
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

// TriagedLetter is a row of the view letters: the facts, and what was decided about them.
type TriagedLetter struct {
	LetterRow
	Status    deadletter.Status `json:"status"`
	Owner     *string           `json:"owner"`
	Note      *string           `json:"note"`
	Attempts  int               `json:"attempts"`
	UpdatedAt *time.Time        `json:"updated_at"`
}

// Size returns about how many bytes the letter takes in memory, with its whole payload.
func (l TriagedLetter) Size() int64 {
	size := max(int64(len(l.Payload)), l.PayloadBytes) + int64(len(l.Message)+len(orZero(l.Key))+len(orZero(l.Note)))
	for _, header := range l.Headers {
		size += int64(len(header.Key) + len(header.Value))
	}
	return size
}

// The ways in which the beginning of an id can fail to name a letter.
var (
	ErrNoLetter    = errors.New("no letter has an id that starts with")
	ErrAmbiguousID = errors.New("several letters have an id that starts with")
)

// FindLetter returns the one letter whose id starts with prefix.
func (s *Store) FindLetter(ctx context.Context, prefix string) (TriagedLetter, error) {
	var found []TriagedLetter
	err := s.EachLetter(ctx, Filter{IDs: []string{prefix}}, 2, func(l TriagedLetter) error {
		found = append(found, l)
		return nil
	})
	switch {
	case err != nil:
		return TriagedLetter{}, err
	case len(found) == 0:
		return TriagedLetter{}, fmt.Errorf("%w %q: `srdlq list` shows the ids", ErrNoLetter, prefix)
	case len(found) > 1:
		return TriagedLetter{}, fmt.Errorf("%w %q, such as %s and %s: give more of it", ErrAmbiguousID, prefix, found[0].ID, found[1].ID)
	}
	return found[0], nil
}

// OpenLetters returns how many letters of each job are open, by job id.
func (s *Store) OpenLetters(ctx context.Context, jobs starrocks.JobFilter) (map[int64]int64, error) {
	type row struct {
		JobID int64 `json:"job_id"`
		Count int64 `json:"open_letters"`
	}
	rows, err := starrocks.Select[row](ctx, s.client, "SELECT job_id, count(*) AS open_letters FROM ? WHERE ? AND `status` = ? GROUP BY job_id",
		s.Table("letters"), jobs.Condition(), deadletter.StatusOpen)
	if err != nil {
		return nil, fmt.Errorf("count open letters: %w", err)
	}
	counts := make(map[int64]int64, len(rows))
	for _, r := range rows {
		counts[r.JobID] = r.Count
	}
	return counts, nil
}

// Blocker is a blocking letter without its row data.
type Blocker struct {
	ID        string          `json:"id"`
	JobID     int64           `json:"job_id"`
	Code      deadletter.Code `json:"error_code"`
	Partition *int32          `json:"kafka_partition"`
	Offset    *int64          `json:"kafka_offset"`
}

// Blockers returns the letters that hold up some jobs, those with a position first.
func (s *Store) Blockers(ctx context.Context, jobIDs []int64) ([]Blocker, error) {
	return selectByKeys[Blocker](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? WHERE job_id IN (?) AND outcome = ?"+
			" ORDER BY CASE WHEN kafka_offset IS NULL THEN 1 ELSE 0 END, kafka_partition, kafka_offset, `id`",
			starrocks.Columns[Blocker](), s.Table("dead_letters"), ids, deadletter.OutcomeBlocking)
	})
}
