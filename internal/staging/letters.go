package staging

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
)

// clear makes letters of a loaded batch's withheld rows, records its run, and deletes it.
func (s *stage) clear(ctx context.Context, at step, t tally) error {
	if s.cleared == at.Loaded {
		return waiting("the deletion of batch " + at.Loaded + " is not yet visible")
	}
	if t.Withheld > 0 {
		if err := s.withhold(ctx, at, t); err != nil {
			return fmt.Errorf("make letters of batch %s: %w", at.Loaded, err)
		}
	}
	if err := s.record(ctx, at, t); err != nil {
		return err
	}
	if _, err := s.write(ctx, func(hint raw) raw { return deletion(hint, s.stageTable(), at.Loaded) }); err != nil {
		return fmt.Errorf("delete batch %s: %w", at.Loaded, err)
	}
	s.cleared = at.Loaded
	return nil
}

func deletion(hint, stage raw, batch string) raw {
	return starrocks.SQL("DELETE ? FROM ? WHERE ?", hint, stage, inBatch(batch))
}

func ofBatch(batch string) raw { return starrocks.SQL("task_label = ?", label("promote", batch)) }

// record gives the run the batch's id, so that it can be written again.
func (s *stage) record(ctx context.Context, at step, t tally) error {
	run := runs.Run{
		ID: at.Loaded, Kind: runs.Promote, Actor: runs.LocalActor(), StartedAt: at.LoadedSince, StartedMicros: at.LoadedSince.UnixMicro() + at.Step%1e6,
		JobID: at.JobID, Database: at.Database, JobName: at.Job,
	}
	if t.Withheld > 0 {
		if err := run.Freeze(ctx, s.store, ofBatch(at.Loaded), 0); err != nil {
			return err
		}
	}
	run.Selected, run.Succeeded, run.Failed, run.Skipped = t.Rows(), t.Promoted, t.Withheld, t.Filtered
	if err := run.SetDetail(t.Counts); err != nil {
		return err
	}
	run.Outcome, run.EndedAt = runs.Done, new(s.client.Now())
	return run.Save(ctx, s.store)
}

// withheld describes the letters of one batch.
type withheld struct {
	at            step
	layout        layout
	stage, stored raw // the staging table, and dead_letters
	faults        []string
}

func (s *stage) withhold(ctx context.Context, at step, t tally) error {
	l, err := s.readLayout(ctx)
	if err != nil {
		return err
	}
	w := withheld{at: at, layout: l, stage: s.stageTable(), stored: s.store.Table("dead_letters"), faults: t.faults}
	throughAgent := raw("true") // only the store's own gate can redact
	if !s.store.Redacts(at.Database, at.Job) {
		throughAgent = "NOT (" + l.fits() + ")"
		if _, err := s.write(ctx, w.insert); err != nil && !errors.Is(err, starrocks.ErrLabelUsed) {
			return err
		}
	}
	if err := s.carry(ctx, w, throughAgent); err != nil {
		return err
	}
	n, err := s.count(ctx, starrocks.SQL("SELECT ? count(*) AS n FROM ? WHERE ?", s.hint(), w.stored, ofBatch(at.Loaded)))
	if err == nil && n < t.Withheld {
		return waiting("the letters are not yet visible")
	}
	return err
}

func (w withheld) id() raw {
	return starrocks.SQL("md5(concat(?, CAST(srdlq_id AS VARCHAR)))", w.at.Loaded+":")
}

// lacking returns FROM and WHERE for the rows that have no letter yet. One that has may since have been erased.
func (w withheld) lacking(where raw) raw {
	return starrocks.SQL("?\nWHERE ? AND srdlq_verdict NOT IN (?) AND ?\n  AND ? NOT IN (SELECT letter.`id` FROM ? AS letter WHERE letter.?)",
		w.stage, inBatch(w.at.Loaded), []string{verdictPass, verdictFiltered}, where, w.id(), w.stored, ofBatch(w.at.Loaded))
}

func (w withheld) insert(hint raw) raw {
	var groups, codes, columns []raw
	for _, verdict := range slices.Sorted(slices.Values(w.faults)) {
		code, column := splitVerdict(verdict)
		when := starrocks.SQL("WHEN ? THEN ", verdict)
		groups, codes = append(groups, when+starrocks.SQL("?", deadletter.GroupID(w.at.JobID, code, column))), append(codes, when+starrocks.SQL("?", code))
		columns = append(columns, when+starrocks.SQL("?", column))
	}
	return starrocks.SQL("INSERT ? INTO ? WITH LABEL ?\n"+
		"(`id`, group_id, error_code, error_column, error_message, payload, payload_bytes, payload_encoding, payload_parts, payload_kind,\n"+
		"  job_id, job_name, db_name, table_name, task_label, kafka_topic, rejected_at, collected_at, outcome, evidence,\n"+
		"  task_id, window_seq, cleared_at, kafka_partition, kafka_offset, row_index, kafka_timestamp, kafka_key, kafka_key_encoding, kafka_headers)\n"+
		"SELECT letter_id,\nCASE srdlq_verdict?END,\nCASE srdlq_verdict?END,\nnullif(CASE srdlq_verdict?END, ''),\n"+
		"srdlq_reason, payload, length(payload), ?, 0, ?,\n  ?, ?, ?, ?, ?, nullif(?, ''), ?, utc_timestamp(), ?, ?,\n"+
		"  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL\n"+
		"FROM (SELECT ? AS letter_id, srdlq_verdict, srdlq_reason, ? AS payload\nFROM ?) AS withheld",
		hint, w.stored, starrocks.Name(label("letters", w.at.Loaded)), lines(groups, ""), lines(codes, ""), lines(columns, ""),
		deadletter.UTF8, deadletter.PayloadRow, w.at.JobID, w.at.Job, w.at.Database, w.at.Job, label("promote", w.at.Loaded), w.at.Topic, w.at.At,
		deadletter.OutcomeWithheld, deadletter.EvidenceStaging, w.id(), w.layout.payload(), w.lacking(w.layout.fits()))
}

// text returns a column as text, which for JSON is its source.
func text(c starrocks.Column) raw {
	if c.Type == "json" {
		return "json_string(" + starrocks.Name(c.Name) + ")"
	}
	return starrocks.Name(c.Name)
}

// nullLine is the one line that a load makes NULL.
const nullLine = `\N`

// payload returns the SQL for a staged row: its line, or its fields as a JSON object of strings. json_object would
// parse each value, and lose one that only begins like JSON; the x keeps parse_json from doing so.
func (l layout) payload() raw {
	if l.isLine() {
		return starrocks.SQL("coalesce(srdlq_line, ?)", nullLine)
	}
	var parts []raw
	for i, c := range l {
		value := text(c)
		if c.Type != "json" {
			value = starrocks.SQL(`concat('"', substring(json_string(parse_json(concat('x', ?))), 3))`, value)
		}
		parts = append(parts, starrocks.SQL("?, coalesce(?, 'null')", memberLead(i, c), value))
	}
	return "concat(" + lines(append(parts, "'}'"), ",") + ")"
}

func memberLead(i int, c starrocks.Column) string {
	if i == 0 {
		return "{" + quoteJSON(keyOf(c)) + ":"
	}
	return "," + quoteJSON(keyOf(c)) + ":"
}

// fits is the condition that a payload is sure to fit its column. An escape takes at most six bytes for one.
func (l layout) fits() raw {
	if l.isLine() {
		return "true"
	}
	room, sizes := textWidth, make([]raw, len(l))
	for i, c := range l {
		room, sizes[i] = room-len(memberLead(i, c))-len("null}"), "coalesce(length("+text(c)+"), 0)"
	}
	return starrocks.SQL("? <= ?", sum(sizes), room/6)
}

// sum adds as a balanced tree, since an FE limits the depth of an expression.
func sum(terms []raw) raw {
	if len(terms) <= 8 {
		return starrocks.Join(terms, " + ")
	}
	return "(" + sum(terms[:len(terms)/2]) + ") + (" + sum(terms[len(terms)/2:]) + ")"
}

// carry stores by way of the agent the letters that SQL cannot make. Each value comes as a row of its own, since
// together they may be longer than any string.
func (s *stage) carry(ctx context.Context, w withheld, where raw) error {
	type piece struct {
		ID      string  `json:"letter_id"`
		Verdict string  `json:"srdlq_verdict"`
		Reason  string  `json:"reason"`
		N       int     `json:"n"`
		Text    *string `json:"piece"`
	}
	var letters []deadletter.Letter
	var values []*string
	size := 0
	err := starrocks.Scan(ctx, s.client, w.pieces(s.hint(), where), func(p piece) error {
		if values = append(values, p.Text); p.N < len(w.layout)-1 {
			return nil
		}
		letter := w.letter(p.ID, p.Verdict, p.Reason, values)
		letter.CollectedAt = s.client.Now()
		letters, values, size = append(letters, letter), nil, size+len(letter.Payload)+len(letter.Message)+512
		if size < 8<<20 {
			return nil
		}
		full := letters
		letters, size = nil, 0
		return s.store.SaveLetters(ctx, full)
	})
	if err != nil {
		return err
	}
	return s.store.SaveLetters(ctx, letters)
}

func (w withheld) pieces(hint, where raw) raw {
	var numbers, values []raw
	for i, c := range w.layout {
		numbers, values = append(numbers, starrocks.SQL("(?)", i)), append(values, starrocks.SQL("WHEN ? THEN ?", i, text(c)))
	}
	return starrocks.SQL("SELECT ? ? AS letter_id, srdlq_verdict, if(srdlq_n = ?, srdlq_reason, '') AS reason, srdlq_n AS n,\n"+
		"CASE srdlq_n?END AS piece\nFROM (VALUES ?) AS numbers (srdlq_n) CROSS JOIN ?\nORDER BY srdlq_id, srdlq_n",
		hint, w.id(), len(w.layout)-1, lines(values, ""), numbers, w.lacking(where))
}

func (w withheld) letter(id, verdict, reason string, values []*string) deadletter.Letter {
	code, column := splitVerdict(verdict)
	return deadletter.Letter{
		ID: id, GroupID: deadletter.GroupID(w.at.JobID, code, column), JobID: w.at.JobID, JobName: w.at.Job, Database: w.at.Database, Table: w.at.Job,
		TaskLabel: label("promote", w.at.Loaded), RejectedAt: w.at.At, Outcome: deadletter.OutcomeWithheld, Evidence: deadletter.EvidenceStaging,
		Code: code, Column: column, Message: reason, Payload: w.layout.encode(values), PayloadKind: deadletter.PayloadRow,
		Origin: deadletter.Origin{Topic: w.at.Topic},
	}
}

// encode is [layout.payload] in Go.
func (l layout) encode(values []*string) []byte {
	if l.isLine() {
		if values[0] == nil {
			return []byte(nullLine)
		}
		return []byte(*values[0])
	}
	var b strings.Builder
	for i, c := range l {
		switch b.WriteString(memberLead(i, c)); {
		case values[i] == nil:
			b.WriteString("null")
		case c.Type == "json":
			b.WriteString(*values[i])
		default:
			b.WriteString(quoteJSON(*values[i]))
		}
	}
	return []byte(b.String() + "}")
}
