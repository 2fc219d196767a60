package recovery

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// decision is the search for the rejected rows of one window, under one schema of its table.
type decision struct {
	*Recoverer
	*window
	table    starrocks.Table
	sample   *sample
	left     Budget
	progress func(bytes int64)

	clues map[judge.Key]int // the sample's letters by their content
	owed  map[int]bool      // those with source text that no row has been seen to have
	wide  bool              // look for logged rows also among those that the judge lets pass
	tally
}

// tally is what one pass over a window counted.
type tally struct {
	rowCount, truncated, runOn, unclear, unsure int64
	kinds                                       map[kind]int64 // of the accused rows
	seen                                        map[int]bool   // the sample's letters that look like some row
}

type kind struct {
	code   deadletter.Code
	column string
}

// decide leaves in w.findings exactly the rows that StarRocks rejected or dropped, or says why it cannot.
func (b *batch) decide(ctx context.Context, w *window, s *sample, left Budget, progress func(int64)) error {
	if err := b.admit(w, s, left); err != nil {
		return err
	}
	topic, err := b.Kafka.Topic(w.def.Source)
	if err != nil {
		return err
	}
	w.verdicts = &verdicts{topic: topic, keepRoom: &b.keepRoom, findings: make([]finding, 0, min(w.RejectedRows, 1<<22))}
	w.record.ReadBytes, w.record.TrialBytes = 0, 0
	var tried []starrocks.Table
	var first error
	for _, schema := range b.schemas(ctx, w) {
		table, err := schema()
		if err != nil {
			return err
		}
		if table == nil || slices.ContainsFunc(tried, func(t starrocks.Table) bool { return reflect.DeepEqual(t, *table) }) {
			continue
		}
		tried = append(tried, *table)
		d := decision{Recoverer: b.Recoverer, window: w, table: *table, sample: s, left: left, progress: progress}
		if err = d.run(ctx); err == nil {
			w.job.lastTable = table
			return d.checkLetters()
		}
		w.forget()
		if state := stateOf(err); state != deadletter.RecoveryUnexplained && state != deadletter.RecoveryNeedsTrial {
			return err
		}
		if first == nil {
			first = err
		}
	}
	if first == nil {
		first = obstaclef(deadletter.RecoveryUnsupported, "the schema of table %s was not recorded, and cannot be read now", w.Table)
	}
	return first
}

// admit turns a window away before anything is read.
func (b *batch) admit(w *window, s *sample, left Budget) error {
	switch {
	case w.Overlaps, s.letters < w.Held && b.client.Now().Sub(w.EndedAt) < publishWithin:
		return errNotYet
	case s.letters < w.Held:
		return obstaclef(deadletter.RecoveryLettersRemoved, "retention has removed letters of the window, which must not come back")
	case s.erased && w.Missing > 0 && !w.record.Requested:
		return obstaclef(deadletter.RecoveryErased, "nothing tells which of the window's rows has been erased, so it would come back")
	case w.ReceivedBytes > left.ReadBytes:
		return obstaclef(deadletter.RecoveryOverBudget, "reading %d bytes would exceed kafka.budget.read", w.ReceivedBytes)
	case w.Missing > 0 && w.Missing > left.Letters:
		return obstaclef(deadletter.RecoveryOverBudget, "%d more letters would exceed kafka.budget.letters", w.Missing)
	}
	return nil
}

// checkLetters counts the letters to come against the budget, now that the dropped rows are known too.
func (d *decision) checkLetters() error {
	drops := d.count(dropped)
	d.record.DroppedRows = drops
	if d.RejectedRows == 0 {
		d.noteProbe(int(drops))
	}
	if drops > 0 && drops+d.Missing > d.left.Letters {
		return obstaclef(deadletter.RecoveryOverBudget, "%d more letters would exceed kafka.budget.letters", drops+d.Missing)
	}
	d.record.NewLetters = drops + max(d.Missing, 0)
	return nil
}

func (d *decision) run(ctx context.Context) (err error) {
	if d.judge, err = d.newJudge(d.def, d.table); err != nil {
		return err
	}
	d.clues, d.owed = d.sample.clues(d.judge)
	if err := d.survey(ctx); err != nil {
		return err
	}
	// Likeness to a logged row decides only if no other row has it, and one that the judge lets pass may.
	byLikeness := d.sample.letters == d.RejectedRows && d.count(confirmed) < d.RejectedRows && len(d.clues) > 0
	if byLikeness || d.suspects() < d.RejectedRows && len(d.clues) > len(d.seen) {
		d.wide = true
		if err := d.scan(ctx); err != nil {
			return err
		}
	}
	if err := d.squareRows(); err != nil {
		return err
	}
	if d.RejectedRows > 0 && !d.logsAgree() {
		if err := d.askStarRocks(ctx); err != nil {
			return err
		}
	}
	if d.RejectedRows == 0 {
		d.keep(dropped)
	}
	d.keep(confirmed | dropped)
	return nil
}

func (d *decision) suspects() int64 { return int64(len(d.findings)) - d.count(dropped) }

// scan goes through the window's messages and notes each row that the judge or a log speaks against.
func (d *decision) scan(ctx context.Context) error {
	d.forget()
	d.tally = tally{kinds: map[kind]int64{}, seen: map[int]bool{}}
	var m *kafka.Record
	note := func(row judge.Row, fate judge.Fate) {
		if row.Verdict != judge.Loads || d.wide {
			d.weigh(m, row, fate)
		}
	}
	return d.read(ctx, func(message *kafka.Record) error {
		m = message
		result, err := d.rows(ctx, m, note)
		d.rowCount += int64(result.Rows)
		switch result.Fate {
		case judge.Truncated:
			d.truncated++
		case judge.RunsOn:
			d.runOn++
		case judge.Unclear, judge.Fatal:
			d.unclear++
		}
		return err
	})
}

// read calls each with the window's messages, and checks them against the bytes that the job received.
func (d *decision) read(ctx context.Context, each func(*kafka.Record) error) error {
	var size, shown int64
	_, err := d.topic.Read(ctx, d.ranges, func(m *kafka.Record) error {
		if size += int64(len(m.Value)); size > d.ReceivedBytes {
			return errBytesDiffer
		}
		if size-shown > 1<<20 {
			shown = size
			d.progress(size)
		}
		return each(m)
	})
	if d.record.ReadBytes += size; err == nil && size != d.ReceivedBytes {
		err = errBytesDiffer
	}
	if errors.Is(err, errBytesDiffer) {
		return obstacle{deadletter.RecoveryBytesDiffer, errBytesDiffer}
	}
	return err
}

func (d *decision) weigh(m *kafka.Record, row judge.Row, fate judge.Fate) {
	f := finding{place: place{m.Offset, m.Partition, int32(row.Index)}}
	switch {
	case fate == judge.Truncated:
		f.marks = dropped
	case row.Verdict == judge.Rejected:
		f.marks = accused
		k := kind{row.Code, row.Column}
		if d.kinds[k]++; d.sample.kinds[k] > 0 {
			f.marks |= confirmed
		}
	}
	if len(d.owed) > 0 || !f.is(confirmed) && len(d.clues) > 0 {
		d.compareWithLog(&f, row)
	}
	if f.marks == 0 && row.Verdict == judge.Unsure {
		d.unsure++
	}
	if f.marks != 0 || row.Verdict == judge.Unsure && d.unsure <= maxUnsure {
		d.add(m, f)
	}
}

// maxUnsure bounds the doubtful rows that are noted. If the rejected ones are not among them, every row is tried.
const maxUnsure = 500_000

// compareWithLog marks a row that looks like a logged one. The same text always meets the same fate.
func (d *decision) compareWithLog(f *finding, row judge.Row) {
	for _, key := range d.judge.RowKeys(row, f.partition, f.offset) {
		i, ok := d.clues[key]
		if ok && key.Strength <= judge.BySimilarText {
			delete(d.owed, i)
		}
		if !ok || f.is(confirmed|logged) {
			continue
		}
		letter := d.sample.some[i]
		f.marks, f.reason, d.seen[i] = f.marks|logged, d.intern(reason{letter.Code, letter.Column, letter.Message}), true
		if key.Strength == judge.ByPlaceAndText || key.Strength == judge.ByText {
			f.marks |= confirmed
		}
	}
}

// squareRows compares the rows found with StarRocks' count, which tells what it did with unfinished messages.
func (d *decision) squareRows() error {
	switch counted := d.TotalRows - d.rowCount - d.runOn; {
	case counted == 0:
	case d.truncated > 0 && counted == d.truncated: // newer releases reject what older ones drop
		for i, f := range d.findings {
			if f.is(dropped) {
				d.findings[i].marks = f.marks&^dropped | accused | confirmed
			}
		}
	case d.unclear > 0 && d.runOn == 0:
		// The rejected rows must still add up, but nothing shows that a message was dropped.
		d.findings = slices.DeleteFunc(d.findings, func(f finding) bool { return f.is(dropped) })
	default:
		if d.RejectedRows == 0 {
			d.noteProbe(0)
		}
		return obstaclef(deadletter.RecoveryRowsMerged, "StarRocks counted %d rows in messages that hold %d", d.TotalRows, d.rowCount+d.runOn)
	}
	return nil
}

// logsAgree reports whether the window's logs alone bear out rows that add up to its count. An accused row is borne out
// if StarRocks logged its kind of fault, and any row if every rejected one was logged and it is one of them.
func (d *decision) logsAgree() bool {
	if d.count(confirmed) == d.RejectedRows && d.explainsSample() {
		return true
	}
	if d.sample.letters != d.RejectedRows || d.count(confirmed|logged) != d.RejectedRows || !d.explainsSample() {
		return false
	}
	d.confirm(logged)
	return true
}

// explainsSample reports whether each logged letter has a row: one with its source text if it has that, and otherwise
// one that it looks like or that is accused of its fault.
func (d *decision) explainsSample() bool {
	alike := map[kind]int64{}
	for _, f := range d.findings {
		if f.is(logged) {
			alike[kind{d.reasons[f.reason].code, d.reasons[f.reason].column}]++
		}
	}
	for k, letters := range d.sample.kinds {
		if d.kinds[k]+alike[k] < letters {
			return false
		}
	}
	return len(d.owed) == 0
}

func (d *decision) confirm(m mark) {
	for i, f := range d.findings {
		if f.is(m) && !f.is(dropped) {
			d.findings[i].marks |= confirmed
		}
	}
}
