package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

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
