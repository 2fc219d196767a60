package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// member is a row of run_letters.
type member struct {
	RunID    string `json:"run_id"`
	LetterID string `json:"letter_id"`
	Seq      int64  `json:"seq"`
}

// Order is that of a run's letters: Kafka's where that is known, so that of two rows of one partition the later is loaded later.
const Order = "job_id, kafka_partition, kafka_offset, row_index, rejected_at, `id`"

// Freeze adds to the run the letters that now meet a condition on the view letters, such as [store.Store.Condition]
// gives: at most limit of them, or all for 0. They are numbered by job, then by position in Kafka, then by time.
// The letters never leave StarRocks, and are readable when Freeze returns. It updates Selected but does not save it.
func (r *Run) Freeze(ctx context.Context, s *store.Store, where starrocks.Raw, limit int64) error {
	if err := r.recount(ctx, s); err != nil {
		return err
	}
	if r.Selected > 0 {
		where = starrocks.SQL("(?) AND `id` NOT IN (SELECT letter_id FROM ? WHERE run_id = ?)", where, s.Table("run_letters"), r.ID)
	}
	within := starrocks.Raw("true")
	if limit > 0 {
		within = starrocks.SQL("n <= ?", limit)
	}
	added, err := s.Client().Exec(ctx, "INSERT INTO ? (?) SELECT ?, `id`, n + ?"+
		" FROM (SELECT `id`, row_number() OVER (ORDER BY "+Order+") AS n FROM ? WHERE ?) numbered WHERE ?",
		s.Table("run_letters"), starrocks.Columns[member](), r.ID, r.Selected, s.Table("letters"), where, within)
	if err != nil {
		return fmt.Errorf("select the letters of run %s: %w", r.ID, err)
	}
	return r.grown(ctx, s, added)
}

// Add is [Run.Freeze] for whole ids, which it numbers in their order. Their letters need not be stored yet.
func (r *Run) Add(ctx context.Context, s *store.Store, ids []string) error {
	if err := r.recount(ctx, s); err != nil {
		return err
	}
	for batch := range slices.Chunk(ids, starrocks.MaxListItems) {
		present, err := starrocks.Select[member](ctx, s.Client(), "SELECT ? FROM ? WHERE run_id = ? AND letter_id IN (?)",
			starrocks.Columns[member](), s.Table("run_letters"), r.ID, batch)
		if err != nil {
			return fmt.Errorf("read the letters of run %s: %w", r.ID, err)
		}
		seen := map[string]bool{}
		for _, m := range present {
			seen[m.LetterID] = true
		}
		var rows []member
		for _, id := range batch {
			if !seen[id] {
				seen[id], rows = true, append(rows, member{r.ID, id, r.Selected + int64(len(rows)) + 1})
			}
		}
		if err := store.Save(ctx, s, "run_letters", rows); err != nil {
			return fmt.Errorf("select the letters of run %s: %w", r.ID, err)
		}
		if err := r.grown(ctx, s, int64(len(rows))); err != nil {
			return err
		}
	}
	return nil
}

// recount finds letters that were added by a process that died before it saved the run.
func (r *Run) recount(ctx context.Context, s *store.Store) error {
	n, err := s.Count(ctx, "run_letters", starrocks.SQL("run_id = ?", r.ID))
	if err == nil {
		r.Selected = n
	}
	return err
}

func (r *Run) grown(ctx context.Context, s *store.Store, added int64) error {
	if added == 0 {
		return nil
	}
	r.Selected += added
	return s.AwaitRows(ctx, "run_letters", starrocks.SQL("run_id = ? AND seq = ?", r.ID, r.Selected))
}

// Members returns a query for the ids of the run's letters whose numbers are above after and at most last.
func (r *Run) Members(s *store.Store, after, last int64) starrocks.Raw {
	return starrocks.SQL("SELECT letter_id FROM ? WHERE run_id = ? AND seq > ? AND seq <= ?", s.Table("run_letters"), r.ID, after, last)
}

// Letter is a letter of a run, as it is now.
type Letter struct {
	Seq int64 `json:"seq"` // its number in the run
	store.TriagedLetter
}

const pageBytes = 16 << 20

var errPageFull = errors.New("the page is full")

// EachPage calls each for the run's letters whose numbers are above after, in order and with whole payloads, until its
// first error. A page has at most size letters, fewer if they are large, and is never empty. Letters that retention
// has removed are left out. To resume, pass the last Seq that was dealt with.
func (r *Run) EachPage(ctx context.Context, s *store.Store, after int64, size int, each func([]Letter) error) error {
	for after < r.Selected {
		page, last, err := r.readPage(ctx, s, after, after+int64(max(size, 1)))
		if err != nil {
			return err
		}
		if after = last; len(page) > 0 {
			if err := each(page); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) readPage(ctx context.Context, s *store.Store, after, last int64) (page []Letter, reached int64, err error) {
	query := starrocks.SQL("SELECT ? FROM ? JOIN ? ON `id` = letter_id WHERE run_id = ? AND seq > ? AND seq <= ? ORDER BY seq",
		starrocks.Columns[Letter](), s.Table("letters"), s.Table("run_letters"), r.ID, after, last)
	var size int64
	err = starrocks.Scan(ctx, s.Client(), query, func(l Letter) error {
		page = append(page, l)
		if size += l.Size(); size >= pageBytes {
			last = l.Seq
			return errPageFull
		}
		return nil
	})
	if err != nil && size < pageBytes {
		return nil, 0, fmt.Errorf("read the letters of run %s: %w", r.ID, err)
	}
	for i := range page {
		if err := s.CompletePayload(ctx, &page[i].LetterRow); err != nil {
			return nil, 0, err
		}
	}
	return page, last, nil
}
