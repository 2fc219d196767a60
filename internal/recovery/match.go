package recovery

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// match is the logged letter that a row has been given.
type match struct {
	id string
	// byContent is false if the letter could as well be of another row with the same fault.
	byContent bool
}

// claim is a logged letter that looks for its row in one window.
type claim struct {
	id   string
	keys []judge.Key
	tie  tie
}

// tie is how surely a letter's task is of a window, the surest first.
type tie int

const (
	pinnedHere tie = iota // no other window can have its row
	placedHere
	unplaced // its task has no window, or no row yet
	placedElsewhere
)

func (l loggedRow) tieTo(seq int64) tie {
	switch {
	case l.Home == 0:
		return unplaced
	case l.Home != seq:
		return placedElsewhere
	case l.Pinned:
		return pinnedHere
	}
	return placedHere
}

// matcher pairs the letters and the rows of one window.
type matcher struct {
	*window
	claims []claim
	rows   map[judge.Key][]int32 // the findings that have a key of some claim
}

// match gives logged letters their rows, as multisets. Among keys that are about as good, the surest tie goes first.
func (b *batch) match(ctx context.Context, windows []*window) error {
	matchers, err := b.readClaims(ctx, windows)
	if err != nil {
		return err
	}
	for _, m := range matchers {
		if m.matches = map[int32]match{}; len(m.claims) > 0 {
			m.err = m.indexRows(ctx)
			b.noteWindow(m.window)
		}
	}
	taken := map[string]bool{}
	for _, round := range []struct {
		from, to judge.Strength
		loosest  tie
	}{
		{judge.ByPlaceAndText, judge.ByPlace, placedElsewhere},
		{judge.ByText, judge.BySimilarText, placedElsewhere},
		{judge.ByValues, judge.ByValues, placedElsewhere},
		{judge.ByPlainValues, judge.ByQuotedValue, unplaced},
		{judge.ByKind, judge.ByNothing, unplaced},
	} {
		for tie := pinnedHere; tie <= round.loosest; tie++ {
			for strength := round.from; strength <= round.to; strength++ {
				for _, m := range matchers {
					m.pair(tie, strength, taken)
				}
			}
		}
	}
	return ctx.Err()
}

func (b *batch) readClaims(ctx context.Context, windows []*window) ([]*matcher, error) {
	var matchers []*matcher
	byJob := map[int64][]*matcher{}
	from, to := windows[0].StartedAt, windows[0].EndedAt
	for _, w := range windows {
		m := &matcher{window: w}
		matchers, byJob[w.JobID] = append(matchers, m), append(byJob[w.JobID], m)
		if w.StartedAt.Before(from) {
			from = w.StartedAt
		}
		if w.EndedAt.After(to) {
			to = w.EndedAt
		}
	}
	condition := starrocks.SQL("d.job_id IN (?) AND (? OR (d.rejected_at >= ? AND d.rejected_at <= ? AND (w.rejected_rows = 0 OR coalesce(locate(d.task_id, w.new_logs), 0) = 0)))",
		b.jobIDs(), among("t.job_id", "t.window_seq", keysOf(windows)), from.Add(-nearby), to.Add(nearby))
	return matchers, b.eachLogged(ctx, condition, math.MaxInt32, func(row loggedRow) error {
		letter, err := row.letter()
		for _, m := range byJob[row.JobID] {
			if err != nil || !row.mayLieIn(m.Window) {
				continue
			}
			c := claim{id: row.ID, keys: m.judge.LetterKeys(letter), tie: row.tieTo(m.Seq)}
			weakest := m.weakestKey(row)
			c.keys = slices.DeleteFunc(c.keys, func(k judge.Key) bool { return k.Strength > weakest })
			m.claims = append(m.claims, c)
		}
		return err
	})
}

// weakestKey returns the least that a letter must share with a row to be given it.
func (m *matcher) weakestKey(l loggedRow) judge.Strength {
	switch {
	case l.PayloadKind.Replayable() && l.PayloadParts == 0: // it may have been replayed, so must never stand for another row
		return judge.BySimilarText
	case l.PayloadKind.Replayable():
		return judge.ByStart
	case l.Home != m.Seq: // its kind alone does not show that it is of this window
		return judge.ByQuotedValue
	case l.PayloadKind == deadletter.PayloadErased && m.Missing > 0: // it would erase a row that was never logged
		return judge.ByPlace
	}
	return judge.ByNothing
}

func (m *matcher) indexRows(ctx context.Context) error {
	m.rows = map[judge.Key][]int32{}
	for _, c := range m.claims {
		for _, key := range c.keys {
			m.rows[key] = nil
		}
	}
	return m.revisit(ctx, func(i int, row judge.Row, message *kafka.Record) error {
		if m.findings[i].is(stored | dropped) {
			return nil
		}
		for _, key := range m.judge.RowKeys(row, message.Partition, message.Offset) {
			// However the others choose, a claim finds a free row among as many as there are claims.
			if rows, wanted := m.rows[key]; wanted && len(rows) < len(m.claims) {
				m.rows[key] = append(rows, int32(i))
			}
		}
		return nil
	})
}

// pair gives each claim that is still free the first free row with which it shares a key of some strength.
func (m *matcher) pair(t tie, strength judge.Strength, taken map[string]bool) {
	for _, c := range m.claims {
		for _, key := range c.keys {
			if m.err != nil || c.tie != t || key.Strength != strength || taken[c.id] {
				continue
			}
			rows := m.rows[key]
			for len(rows) > 0 && m.matches[rows[0]].id != "" {
				rows = rows[1:]
			}
			if m.rows[key] = rows; len(rows) > 0 {
				m.matches[rows[0]], taken[c.id] = match{c.id, key.Content()}, true
			}
		}
	}
}

// markStored finds the rows of a window that got their letters in an attempt that was cut short.
func (b *batch) markStored(ctx context.Context, w *window) error {
	type letter struct {
		Partition int32 `json:"kafka_partition"`
		Offset    int64 `json:"kafka_offset"`
		Index     int32 `json:"row_index"`
	}
	var within []starrocks.Raw
	for _, span := range w.spans() {
		within = append(within, starrocks.SQL("(kafka_partition = ? AND kafka_offset >= ? AND kafka_offset < ?)", span.Partition, span.From, span.To))
	}
	query := starrocks.SQL("SELECT ? FROM ? WHERE job_id = ? AND window_seq IN (SELECT seq FROM ? WHERE job_id = ? AND epoch = ?) AND (?)",
		starrocks.Columns[letter](), b.Store.Table("dead_letters"), w.JobID, b.Store.Table("job_windows"), w.JobID, w.Epoch, starrocks.Join(within, " OR "))
	err := starrocks.Scan(ctx, b.client, query, func(l letter) error {
		if i, ok := slices.BinarySearchFunc(w.findings, place{l.Offset, l.Partition, l.Index}, finding.compare); ok {
			w.findings[i].marks |= stored
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read recovered letters: %w", err)
	}
	return nil
}
