package recovery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// pendingLetter is the letter of a row, and the logged one that it is to be merged into, if any.
type pendingLetter struct {
	deadletter.Letter
	match match
	job   *job
	// namesValue is true if the message says what a log would not: which value became NULL.
	namesValue bool
}

// flushBytes is how much of the letters is held before it is written.
const flushBytes = 6 << 20

// storeError is a failure of the store, as against one to read the messages.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (b *batch) writeLetters(ctx context.Context, windows []*window) error {
	rereads, err := b.readRereads(ctx, windows)
	if err != nil {
		return err
	}
	for _, w := range windows {
		if w.err != nil {
			continue
		}
		w.err = b.writeWindow(ctx, w, rereads[w.JobID])
		if _, failed := errors.AsType[storeError](w.err); failed || ctx.Err() != nil {
			return cmp.Or(w.err, ctx.Err())
		}
		b.noteWindow(w)
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	return b.clearRereads(ctx, windows)
}

func (b *batch) writeWindow(ctx context.Context, w *window, rereads []store.Rewind) error {
	rec := &w.record
	rec.NewLetters, rec.OversizeRows, rec.Unreplayable = 0, 0, 0
	redacted := b.Store.Redacts(w.Database, w.JobName)
	return w.revisit(ctx, func(i int, row judge.Row, m *kafka.Record) error {
		f := w.findings[i]
		letter := pendingLetter{Letter: b.newLetter(w, f, row, m), match: w.matches[int32(i)], job: w.job}
		if row.Code == deadletter.NullViolation && !w.def.Settings.Strict {
			explained := w.judge.ExplainNull(row, row.Column)
			letter.Message, letter.namesValue = explained, len(explained) > len(row.Message) || f.reason == 0
		}
		if slices.ContainsFunc(rereads, func(r store.Rewind) bool { return reread(r, w.Seq, f.place) }) && letter.match.id == "" {
			letter.Outcome = deadletter.OutcomeCleared
		}
		if b.oversize(letter.Payload) {
			if letter.Payload, letter.PayloadKind = nil, deadletter.PayloadNone; letter.match.id == "" && !f.is(dropped) {
				rec.OversizeRows++
				rec.Unreplayable++
				return nil
			}
		}
		if !f.is(dropped) && (redacted || !letter.PayloadKind.Replayable()) {
			rec.Unreplayable++
		}
		if letter.match.id == "" {
			rec.NewLetters++
		}
		if f.is(stored) {
			return nil
		}
		b.letters = append(b.letters, letter)
		if b.letterBytes += sizeOf(m) - len(m.Value) + len(letter.Payload) + len(letter.Message) + 1024; b.letterBytes < flushBytes {
			return nil
		}
		if err := b.flush(ctx); err != nil {
			return storeError{err}
		}
		return nil
	})
}

func (b *batch) oversize(payload []byte) bool {
	return b.MaxEntryBytes > 0 && int64(len(payload)) > b.MaxEntryBytes
}

func (b *batch) newLetter(w *window, f finding, row judge.Row, m *kafka.Record) deadletter.Letter {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	code := cmp.Or(row.Code, deadletter.Unknown)
	letter := deadletter.Letter{
		ID:      deadletter.NewID(number(w.JobID), number(int64(w.Epoch)), number(int64(f.partition)), number(f.offset), number(int64(f.index))),
		GroupID: deadletter.GroupID(w.JobID, code, row.Column),
		JobID:   w.JobID, JobName: w.JobName, Database: w.Database, Table: w.Table, WindowSeq: w.Seq,
		RejectedAt: w.EndedAt, CollectedAt: b.client.Now(), Outcome: deadletter.OutcomeRejected, Evidence: deadletter.EvidenceCount,
		Code: code, Column: row.Column, Message: row.Message,
		Payload: bytes.Clone(row.Text), PayloadKind: deadletter.PayloadRow, Origin: kafka.Origin(w.def.Source.Topic, m, f.index),
	}
	if row.Whole && !b.oversize(m.Value) { // a row under a json_root can be far smaller than its message
		letter.Payload, letter.PayloadKind = bytes.Clone(m.Value), deadletter.PayloadMessage
	}
	if f.is(dropped) {
		letter.Outcome = deadletter.OutcomeDropped
	}
	if f.is(tried) {
		letter.Evidence, letter.Message = deadletter.EvidenceTrial, cmp.Or(row.Message, unworded)
	}
	return letter
}

func (b *batch) flush(ctx context.Context) error {
	pending := b.letters
	b.letters, b.letterBytes = nil, 0
	var ids []string
	for _, p := range pending {
		if p.match.id != "" {
			ids = append(ids, p.match.id)
		}
	}
	logged, err := b.readFacts(ctx, ids)
	if err != nil {
		return err
	}
	letters := make([]deadletter.Letter, len(pending))
	for i, p := range pending {
		if letters[i] = p.Letter; p.match.id != "" {
			was, ok := logged[p.match.id]
			if !ok {
				return fmt.Errorf("letter %s was removed while its window was being recovered", p.match.id)
			}
			letters[i] = p.mergedInto(was)
		}
		if i == 0 || p.job != pending[i-1].job {
			if err := b.holds(p.job); err != nil {
				return err
			}
		}
	}
	if err := b.Store.SaveLetters(ctx, letters); err != nil || len(letters) == 0 {
		return err
	}
	// Until it shows, a logged letter would look as though it had found no row.
	return b.Store.AwaitRows(ctx, "dead_letters", starrocks.SQL("id = ? AND window_seq IS NOT NULL", letters[len(letters)-1].ID))
}

// mergedInto returns a logged letter with its row's source and position. It keeps its id, and so its triage.
func (p pendingLetter) mergedInto(was facts) deadletter.Letter {
	l := p.Letter
	l.ID, l.TaskID, l.TaskLabel, l.RejectedAt, l.CollectedAt, l.Evidence = was.ID, was.TaskID, was.TaskLabel, was.RejectedAt, was.CollectedAt, was.Evidence
	if was.Reread {
		l.Outcome = deadletter.OutcomeCleared
	}
	sameFault := was.Code == l.Code && was.Column == l.Column
	if p.match.byContent && (!p.namesValue || !sameFault) || l.Message == "" || l.Message == unworded {
		l.GroupID, l.Code, l.Column, l.Message = was.GroupID, was.Code, was.Column, was.Message
	}
	return l
}

// facts are what a logged letter keeps when it gets its row.
type facts struct {
	ID          string              `json:"id"`
	GroupID     string              `json:"group_id"`
	TaskID      string              `json:"task_id"`
	TaskLabel   string              `json:"task_label"`
	RejectedAt  time.Time           `json:"rejected_at"`
	CollectedAt time.Time           `json:"collected_at"`
	Evidence    deadletter.Evidence `json:"evidence"`
	Code        deadletter.Code     `json:"error_code"`
	Column      string              `json:"error_column"`
	Message     string              `json:"error_message"`
	Reread      bool                `json:"reread"`
}

func (r *Recoverer) readFacts(ctx context.Context, ids []string) (map[string]facts, error) {
	byID := make(map[string]facts, len(ids))
	for some := range slices.Chunk(ids, starrocks.MaxListItems) {
		query := starrocks.SQL("SELECT ? FROM ? WHERE id IN (?)", starrocks.Columns[facts](), r.Store.Table("dead_letters"), some)
		if err := starrocks.Scan(ctx, r.client, query, func(f facts) error { byID[f.ID] = f; return nil }); err != nil {
			return nil, fmt.Errorf("read logged letters: %w", err)
		}
	}
	return byID, nil
}
