package unstick

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// A batch ends with the message that takes it past one of these.
const (
	batchRows  = 20_000
	batchBytes = 16 << 20
)

type fate int

const (
	loaded fate = iota
	filtered
	// These become letters.
	rejected
	dropped
	skipped
)

func (c *Counts) add(f fate) {
	*[]*int64{loaded: &c.Loaded, filtered: &c.Filtered, rejected: &c.Rejected, dropped: &c.Dropped, skipped: &c.Skipped}[f]++
}

// row is a row of a message, the end of one that is cut short, or the whole of one that is skipped.
type row struct {
	judge.Row
	message  *kafka.Record
	loadable []byte
	fate     fate
	tried    bool
	stored   bool // it has its letter
}

func (r *row) reject(code deadletter.Code, column, why string) {
	r.fate, r.Code, r.Column, r.Message = rejected, cmp.Or(code, deadletter.Unknown), column, why
}

// read returns the rows of a move's next batch, and the offset after it.
func (w *runner) read(ctx context.Context, move Move) (rows []*row, to int64, err error) {
	size, to := 0, move.To
	_, err = w.topic.Read(ctx, []kafka.Range{{Partition: move.Partition, From: move.Done, To: move.To}}, func(shared *kafka.Record) error {
		if size >= batchBytes || len(rows) >= batchRows {
			to = shared.Offset
			return errEnough
		}
		m := kafka.Clone(shared)
		for _, h := range m.Headers {
			size += len(h.Value)
		}
		cut, err := w.cut(ctx, m)
		rows, size = append(rows, cut...), size+len(m.Key)+len(m.Value)
		return err
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rows, to, err
}

func (w *runner) cut(ctx context.Context, m *kafka.Record) (rows []*row, err error) {
	result, err := w.judge.Rows(ctx, m.Value, func(r judge.Row) {
		r.Text = bytes.Clone(r.Text)
		rows = append(rows, &row{Row: r, message: m})
	})
	rest := &row{message: m, Row: judge.Row{Code: cmp.Or(result.Code, deadletter.Unknown), Column: result.Column, Message: result.Message}}
	if err != nil || skips(result) {
		rest.fate, rest.Whole = skipped, true
		return []*row{rest}, err
	}
	for _, r := range rows {
		switch s := w.job.Settings; {
		case s.Format == "csv":
			r.loadable = r.Text
		case s.Format == "avro":
			var faithful bool
			if r.loadable, faithful, err = w.judge.Transcode(ctx, m.Value); !faithful {
				return nil, cmp.Or(err, errUnfaithful)
			}
		case r.Malformed || !bytes.HasPrefix(bytes.TrimSpace(r.Text), []byte("{")): // it could swallow the rows after it
			r.reject(cmp.Or(r.Code, deadletter.MalformedJSON), r.Column, cmp.Or(r.Message, "The row is not one JSON object"))
		default:
			r.loadable = loads.Text(s, bytes.TrimSpace(r.Text), r.Delete)
		}
	}
	if result.Fate == judge.Truncated || result.Fate == judge.RunsOn {
		rest.fate, rest.Index, rest.Text, rest.Whole = dropped, result.Rows, bytes.Clone(result.Rest), result.Rows == 0
		rows = append(rows, rest)
	}
	return rows, nil
}

func (w *runner) letterID(m *kafka.Record, index int) string {
	return deadletter.NewID("unstick", fmt.Sprintf("%d/%d@%d/%d", w.JobID, m.Partition, m.Offset, index))
}

// wholeMessage stands in a letter's id for the index of a message that is skipped.
const wholeMessage = -1

func (w *runner) idOf(r *row) string {
	if r.fate == skipped {
		return w.letterID(r.message, wholeMessage)
	}
	return w.letterID(r.message, r.Index)
}

// try lets StarRocks judge the rows. One that got a letter in an earlier attempt keeps it, even if it would now load.
func (w *runner) try(ctx context.Context, m Move, to int64, rows []*row) error {
	stored := map[string]bool{}
	query := starrocks.SQL("SELECT ? FROM ? WHERE job_id = ? AND kafka_partition = ? AND kafka_offset >= ? AND kafka_offset < ?",
		starrocks.Columns[store.Blocker](), w.Store.Table("dead_letters"), w.JobID, m.Partition, m.Done, to)
	if err := starrocks.Scan(ctx, w.client(), query, func(l store.Blocker) error { stored[l.ID] = true; return nil }); err != nil {
		return fmt.Errorf("read letters: %w", err)
	}
	var open []*row
	var texts []trial.Row
	for _, r := range rows {
		r.stored = stored[w.idOf(r)] || stored[w.letterID(r.message, wholeMessage)]
		if r.stored && r.fate == loaded {
			r.fate = rejected
		} else if r.fate == loaded {
			open, texts = append(open, r), append(texts, trial.Row{Text: r.loadable})
		}
	}
	if len(open) == 0 {
		return nil
	}
	if w.session == nil {
		w.Moves[slices.IndexFunc(w.Moves, func(o Move) bool { return o.Partition == m.Partition })].Good++
		return errors.New("a message that was to be skipped can now be loaded, as after a change to the table")
	}
	results, err := w.session.Try(ctx, texts)
	for i, result := range results {
		switch open[i].tried = true; result.Verdict {
		case trial.Unselected:
			open[i].fate = filtered
		case trial.Rejected, trial.Unknown:
			open[i].reject(result.Code, result.Column, result.Message)
		}
	}
	return err
}

func (w *runner) letter(r *row) deadletter.Letter {
	m, now := r.message, w.client().Now()
	l := deadletter.Letter{
		ID: w.idOf(r), GroupID: deadletter.GroupID(w.JobID, r.Code, r.Column),
		JobID: w.JobID, JobName: w.job.Name, Database: w.Database, Table: w.job.Table, RejectedAt: now, CollectedAt: now,
		Outcome: deadletter.OutcomeSkipped, Evidence: deadletter.EvidenceCount, // the job has counted none of them as rejected
		Code: r.Code, Column: r.Column, Message: r.Message, Payload: r.Text, PayloadKind: deadletter.PayloadRow,
		Origin: kafka.Origin(w.Topic, m, int32(r.Index)),
	}
	if r.Whole {
		l.Payload, l.PayloadKind = m.Value, deadletter.PayloadMessage
	}
	if r.fate == dropped {
		l.Outcome = deadletter.OutcomeDropped
	}
	if r.tried {
		l.Evidence = deadletter.EvidenceTrial
	}
	return l
}

// storeLetters returns when they are readable, since another attempt must find them.
func (w *runner) storeLetters(ctx context.Context, rows []*row) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.fate < rejected || r.stored })
	if len(rows) == 0 {
		return nil
	}
	letters, ids := make([]deadletter.Letter, len(rows)), make([]string, len(rows))
	for i, r := range rows {
		letters[i], ids[i], r.stored = w.letter(r), w.idOf(r), true
	}
	if err := w.run.Add(ctx, w.Store, ids); err != nil {
		return err
	}
	if err := w.Store.SaveLetters(ctx, letters); err != nil {
		return err
	}
	if err := w.Store.AwaitRows(ctx, "dead_letters", starrocks.SQL("`id` = ?", ids[len(ids)-1])); err != nil {
		return err
	}
	for _, r := range rows {
		if i := slices.IndexFunc(w.blockers, func(b store.Blocker) bool { return blocks(b, r.message) }); i >= 0 && r.fate == skipped {
			if err := w.inherit(ctx, w.blockers[i].ID, w.idOf(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

// inherit gives a message's letter the owner and the note that it had while it was blocking.
func (w *runner) inherit(ctx context.Context, blocking, id string) error {
	was, err := w.Store.FindLetter(ctx, blocking)
	if err == nil && (was.Owner != nil || was.Note != nil) {
		_, err = triage.ApplyTo(ctx, w.Store, w.run, []string{id}, triage.Change{Owner: was.Owner, Note: was.Note})
	}
	if errors.Is(err, store.ErrNoLetter) {
		return nil
	}
	return err
}
