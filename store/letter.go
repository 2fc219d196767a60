package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// LetterRow is a row of dead_letters.
type LetterRow struct {
	ID              string                 `json:"id"`
	GroupID         string                 `json:"group_id"`
	JobID           int64                  `json:"job_id"`
	JobName         string                 `json:"job_name"`
	Database        string                 `json:"db_name"`
	Table           string                 `json:"table_name"`
	TaskID          *string                `json:"task_id"`
	TaskLabel       *string                `json:"task_label"`
	WindowSeq       *int64                 `json:"window_seq"`
	RejectedAt      time.Time              `json:"rejected_at"`
	CollectedAt     time.Time              `json:"collected_at"`
	ClearedAt       *time.Time             `json:"cleared_at"`
	Outcome         deadletter.Outcome     `json:"outcome"`
	Evidence        deadletter.Evidence    `json:"evidence"`
	Code            deadletter.Code        `json:"error_code"`
	Column          *string                `json:"error_column"`
	Message         string                 `json:"error_message"`
	Payload         string                 `json:"payload"`
	PayloadEncoding deadletter.Encoding    `json:"payload_encoding"`
	PayloadBytes    int64                  `json:"payload_bytes"`
	PayloadParts    int                    `json:"payload_parts"` // rows of payload_parts that continue Payload
	PayloadKind     deadletter.PayloadKind `json:"payload_kind"`
	Topic           *string                `json:"kafka_topic"`
	Partition       *int32                 `json:"kafka_partition"`
	Offset          *int64                 `json:"kafka_offset"`
	RowIndex        *int32                 `json:"row_index"`
	Timestamp       *time.Time             `json:"kafka_timestamp"`
	Key             *string                `json:"kafka_key"`
	KeyEncoding     *deadletter.Encoding   `json:"kafka_key_encoding"`
	Headers         []deadletter.Header    `json:"kafka_headers"      db:"null"`
}

// wholeLetterRow names every column, since an INSERT of fewer is a partial update from StarRocks 3.3 on.
type wholeLetterRow struct {
	LetterRow
	Reread *bool `json:"reread"`
}

type payloadPart struct {
	ID      string    `json:"id"`
	Part    int       `json:"part"`
	Payload string    `json:"payload"`
	SavedAt time.Time `json:"saved_at"` // tells a part whose letter is on its way from one whose letter has gone
}

// The widths of the columns that hold text from outside. That of a payload is a multiple of 4, so base64 splits cleanly.
const (
	payloadWidth = 1 << 20
	messageWidth = 65533
	columnWidth  = 4096
	topicWidth   = 1024
)

// SaveLetters stores letters, replacing any with the same id. It is the one gate for row data: it stores an erased
// letter without any, and redacts the letters of a job that [Store.Redacts].
func (s *Store) SaveLetters(ctx context.Context, letters []deadletter.Letter) error {
	letters, err := s.admit(ctx, letters)
	if err != nil {
		return err
	}
	rows := make([]wholeLetterRow, len(letters))
	var parts []payloadPart
	for i, letter := range letters {
		rows[i].LetterRow = newLetterRow(letter)
		var rest string
		for rows[i].Payload, rest = cut(rows[i].Payload, payloadWidth); rest != ""; {
			rows[i].PayloadParts++
			part := payloadPart{ID: letter.ID, Part: rows[i].PayloadParts, SavedAt: s.client.Now()}
			part.Payload, rest = cut(rest, payloadWidth)
			parts = append(parts, part)
		}
	}
	// Parts go first, so that no letter is ever seen without them.
	if err := Save(ctx, s, "payload_parts", parts); err != nil {
		return err
	}
	return Save(ctx, s, "dead_letters", rows)
}

func newLetterRow(l deadletter.Letter) LetterRow {
	row := LetterRow{
		ID: l.ID, GroupID: l.GroupID, JobID: l.JobID, JobName: l.JobName, Database: l.Database, Table: l.Table,
		TaskID: orNull(l.TaskID), TaskLabel: orNull(l.TaskLabel), WindowSeq: orNull(l.WindowSeq),
		RejectedAt: l.RejectedAt, CollectedAt: l.CollectedAt,
		Outcome: l.Outcome, Evidence: l.Evidence,
		Code: l.Code, Column: orNull(fit(l.Column, columnWidth)),
		Topic: orNull(fit(l.Origin.Topic, topicWidth)), Partition: l.Origin.Partition, Offset: l.Origin.Offset,
		RowIndex: l.Origin.RowIndex, Timestamp: orNull(l.Origin.Timestamp),
	}
	row.SetData(l)
	if l.Outcome == deadletter.OutcomeCleared {
		row.ClearedAt = &l.CollectedAt
	}
	return row
}

// SetData gives the row all that may be row data in a letter: its message, whole payload, key and headers.
// A key or headers too large for their column are left unknown, since they would fail the load of every letter.
func (r *LetterRow) SetData(l deadletter.Letter) {
	r.Message, r.Headers = fit(l.Message, messageWidth), l.Origin.Headers
	r.Payload, r.PayloadEncoding = deadletter.Encode(l.Payload)
	r.PayloadBytes, r.PayloadParts, r.PayloadKind = int64(len(l.Payload)), 0, l.PayloadKind
	if r.Key, r.KeyEncoding = nil, nil; l.Origin.Key != nil {
		if key, encoding := deadletter.Encode(l.Origin.Key); len(key) <= payloadWidth {
			r.Key, r.KeyEncoding = &key, &encoding
		}
	}
	if len(r.Headers) > 0 {
		if text, err := json.Marshal(r.Headers); err != nil || len(text) > payloadWidth {
			r.Headers = nil
		}
	}
}

// Letter returns the letter that a row holds. A row with PayloadParts needs [Store.CompletePayload] first.
func (r LetterRow) Letter() (deadletter.Letter, error) {
	l := deadletter.Letter{
		ID: r.ID, GroupID: r.GroupID, JobID: r.JobID, JobName: r.JobName, Database: r.Database, Table: r.Table,
		TaskID: orZero(r.TaskID), TaskLabel: orZero(r.TaskLabel), WindowSeq: orZero(r.WindowSeq),
		RejectedAt: r.RejectedAt, CollectedAt: r.CollectedAt,
		Outcome: r.Outcome, Evidence: r.Evidence, Code: r.Code, Column: orZero(r.Column), Message: r.Message,
		PayloadKind: r.PayloadKind,
		Origin: deadletter.Origin{
			Topic: orZero(r.Topic), Partition: r.Partition, Offset: r.Offset, RowIndex: r.RowIndex,
			Timestamp: orZero(r.Timestamp), Headers: r.Headers,
		},
	}
	var err error
	if l.Payload, err = deadletter.Decode(r.Payload, r.PayloadEncoding); err == nil && r.Key != nil {
		l.Origin.Key, err = deadletter.Decode(*r.Key, orZero(r.KeyEncoding))
	}
	if err == nil && int64(len(l.Payload)) != r.PayloadBytes {
		err = fmt.Errorf("its payload has %d bytes and should have %d", len(l.Payload), r.PayloadBytes)
	}
	if err != nil {
		return deadletter.Letter{}, fmt.Errorf("read letter %s: %w", r.ID, err)
	}
	return l, nil
}

// CompletePayload appends to a row's Payload what did not fit its column. It does nothing for most rows.
func (s *Store) CompletePayload(ctx context.Context, row *LetterRow) error {
	if row.PayloadParts == 0 {
		return nil
	}
	parts, err := starrocks.Select[payloadPart](ctx, s.client, "SELECT ? FROM ? WHERE `id` = ? AND `part` <= ? ORDER BY `part`",
		starrocks.Columns[payloadPart](), s.Table("payload_parts"), row.ID, row.PayloadParts)
	if err != nil {
		return fmt.Errorf("read the payload of letter %s: %w", row.ID, err)
	}
	if len(parts) != row.PayloadParts {
		return fmt.Errorf("read the payload of letter %s: %d of its %d parts are stored", row.ID, len(parts), row.PayloadParts)
	}
	pieces := []string{row.Payload}
	for _, part := range parts {
		pieces = append(pieces, part.Payload)
	}
	row.Payload, row.PayloadParts = strings.Join(pieces, ""), 0
	return nil
}

// LetterRef is what the collector needs to know of a stored letter.
type LetterRef struct {
	ID          string                 `json:"id"`
	JobID       int64                  `json:"job_id"`
	TaskID      string                 `json:"task_id"`
	Evidence    deadletter.Evidence    `json:"evidence"`
	PayloadKind deadletter.PayloadKind `json:"payload_kind"`
	Partition   *int32                 `json:"kafka_partition"`
	Offset      *int64                 `json:"kafka_offset"`
}

// RejectedLetters returns the letters of some tasks whose outcome is rejected.
func (s *Store) RejectedLetters(ctx context.Context, taskIDs []string) ([]LetterRef, error) {
	return selectByKeys[LetterRef](ctx, s, taskIDs, func(ids []string) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? WHERE `task_id` IN (?) AND `outcome` = ?",
			starrocks.Columns[LetterRef](), s.Table("dead_letters"), ids, deadletter.OutcomeRejected)
	})
}

// BlockingLetters returns the letters that hold up some jobs.
func (s *Store) BlockingLetters(ctx context.Context, jobIDs []int64) ([]LetterRef, error) {
	return selectByKeys[LetterRef](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? WHERE `job_id` IN (?) AND `outcome` = ?",
			starrocks.Columns[LetterRef](), s.Table("dead_letters"), ids, deadletter.OutcomeBlocking)
	})
}

// ClearLetters sets the outcome of letters to cleared, except those whose rows recovery has found among the rejected.
func (s *Store) ClearLetters(ctx context.Context, ids []string) error {
	for batch := range slices.Chunk(ids, starrocks.MaxListItems) {
		if err := s.clearWhere(ctx, false, starrocks.SQL("`id` IN (?) AND `window_seq` IS NULL", batch)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) clearWhere(ctx context.Context, reread bool, condition starrocks.Raw) error {
	_, err := s.client.Exec(ctx, "UPDATE ? SET `outcome` = ?, `cleared_at` = ?, `reread` = ? WHERE ?",
		s.Table("dead_letters"), deadletter.OutcomeCleared, s.client.Now(), reread, condition)
	if err != nil {
		return fmt.Errorf("clear letters: %w", err)
	}
	return nil
}

// cut splits valid UTF-8 at the last character that ends within width bytes.
func cut(text string, width int) (head, rest string) {
	if len(text) <= width {
		return text, ""
	}
	for !utf8.RuneStart(text[width]) {
		width--
	}
	return text[:width], text[width:]
}

// fit makes text safe for a column. One value that is too long or not UTF-8 would fail its whole load.
func fit(text string, width int) string {
	const ellipsis = "…"
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= width {
		return text
	}
	head, _ := cut(text, width-len(ellipsis))
	return head + ellipsis
}

func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
