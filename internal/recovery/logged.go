package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	// nearby is how far a task's time can lie outside the window that counted it.
	nearby = time.Minute
	// publishWithin is how long a committed letter can take to become visible.
	publishWithin = time.Hour
)

// loggedRow is a letter from a log or from StarRocks' own table whose row has not been found yet. A rewind may
// have cleared it.
type loggedRow struct {
	store.LetterRow
	// Home is the window in which the collector put its task, or 0. Tasks carry no offsets, so unless the task is Pinned
	// by its job's ErrorLogUrls, that may be a neighbour of the right one.
	Home   int64 `json:"home"`
	Pinned bool  `json:"pinned"`
}

// mayLieIn reports whether the letter's row can be among those of a window.
func (l loggedRow) mayLieIn(w store.Window) bool {
	near := !l.RejectedAt.Before(w.StartedAt.Add(-nearby)) && !l.RejectedAt.After(w.EndedAt.Add(nearby))
	return l.JobID == w.JobID && (l.Home == w.Seq || !l.Pinned && near)
}

// eachLogged calls each with the logged letters that meet a condition on d, their task t and its window w.
func (r *Recoverer) eachLogged(ctx context.Context, condition starrocks.Raw, limit int64, each func(loggedRow) error) error {
	query := starrocks.SQL(`SELECT ?, t.window_seq AS home, (w.rejected_rows > 0 AND locate(d.task_id, w.new_logs) > 0) AS pinned
FROM ? d LEFT JOIN ? t ON t.task_id = d.task_id LEFT JOIN ? w ON w.job_id = t.job_id AND w.seq = t.window_seq
WHERE (d.outcome = ? OR d.reread) AND d.window_seq IS NULL AND ? ORDER BY d.id LIMIT ?`,
		starrocks.Columns[store.LetterRow]("d"), r.Store.Table("dead_letters"), r.Store.Table("load_tasks"), r.Store.Table("job_windows"),
		deadletter.OutcomeRejected, condition, limit)
	if err := starrocks.Scan(ctx, r.client, query, each); err != nil {
		return fmt.Errorf("read logged letters: %w", err)
	}
	return nil
}

// letter returns the row's letter. Of a payload that continues in parts it has the beginning.
func (l loggedRow) letter() (deadletter.Letter, error) {
	row := l.LetterRow
	if row.PayloadParts > 0 {
		start, err := deadletter.Decode(row.Payload, row.PayloadEncoding)
		if err != nil {
			return deadletter.Letter{}, fmt.Errorf("read letter %s: %w", row.ID, err)
		}
		row.PayloadKind, row.PayloadBytes = deadletter.PayloadFragment, int64(len(start))
	}
	return row.Letter()
}

// sample is what the logs say of a window's rejected rows.
type sample struct {
	letters int64 // of its tasks, whatever has become of them
	kinds   map[kind]int64
	some    []deadletter.Letter
	erased  bool // one of them, whose offset is not known
}

// Samples hold at most so much of a batch's letters.
const (
	sampleRows  = batchRows
	sampleBytes = 16 << 20
)

func (b *batch) readSamples(ctx context.Context) (map[windowKey]*sample, error) {
	samples := map[windowKey]*sample{}
	for _, w := range b.windows {
		samples[w.key()] = &sample{kinds: map[kind]int64{}}
	}
	if !slices.ContainsFunc(b.windows, func(w *window) bool { return w.Held > 0 }) {
		return samples, nil
	}
	type count struct {
		JobID   int64           `json:"job_id"`
		Seq     int64           `json:"seq"`
		Code    deadletter.Code `json:"error_code"`
		Column  string          `json:"error_column"`
		Letters int64           `json:"letters"`
		Here    int64           `json:"here"`
	}
	home := among("t.job_id", "t.window_seq", keysOf(b.windows))
	counts, err := starrocks.Select[count](ctx, b.client, `SELECT t.job_id, t.window_seq AS seq, d.error_code, d.error_column, count(*) AS letters,
  sum(CASE WHEN (d.outcome = ? OR d.reread) AND coalesce(d.window_seq, t.window_seq) = t.window_seq THEN 1 ELSE 0 END) AS here
FROM ? d JOIN ? t ON t.task_id = d.task_id WHERE ? GROUP BY t.job_id, t.window_seq, d.error_code, d.error_column`,
		deadletter.OutcomeRejected, b.Store.Table("dead_letters"), b.Store.Table("load_tasks"), home)
	if err != nil {
		return nil, fmt.Errorf("count logged letters: %w", err)
	}
	for _, c := range counts {
		s := samples[windowKey{c.JobID, c.Seq}]
		s.letters += c.Letters
		s.kinds[kind{c.Code, c.Column}] += c.Here
	}
	size := 0
	return samples, b.eachLogged(ctx, home, sampleRows, func(row loggedRow) error {
		s := samples[windowKey{row.JobID, row.Home}]
		s.erased = s.erased || row.PayloadKind == deadletter.PayloadErased && row.Offset == nil
		if size += len(row.Payload) + len(row.Message); size > sampleBytes {
			return nil
		}
		letter, err := row.letter()
		s.some = append(s.some, letter)
		return err
	})
}

// clues returns the index of a letter for each key that tells its row from others, and the letters with source text.
// Of several with the same text, one stands for all.
func (s *sample) clues(j *judge.Judge) (clues map[judge.Key]int, texts map[int]bool) {
	clues, texts = map[judge.Key]int{}, map[int]bool{}
	for i, letter := range s.some {
		for _, key := range j.LetterKeys(letter) {
			if _, taken := clues[key]; key.Content() && !taken {
				clues[key] = i
				if letter.PayloadKind.Replayable() && (key.Strength == judge.BySimilarText || key.Strength == judge.ByPlace) {
					texts[i] = true
				}
			}
		}
	}
	return clues, texts
}
