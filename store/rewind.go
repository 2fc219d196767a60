package store

import (
	"context"
	"slices"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Rewind is a range of offsets that a job is reading for the second time.
type Rewind struct {
	Seq  int64             `json:"seq"` // the window that saw it
	From starrocks.Offsets `json:"from"`
	To   starrocks.Offsets `json:"to"`
}

// covers reports whether all that a window read lies in the range.
func (r Rewind) covers(w Window) bool {
	for partition, to := range w.To {
		start, rewound := r.From[partition]
		if from := w.From[partition]; from != to && (!rewound || from < start || to > r.To[partition]) {
			return false
		}
	}
	return len(w.To) > 0 && w.Kind != WindowRewound && w.Kind != WindowReset
}

// ClearReread clears the open letters from before a rewind whose rows are known to lie in its range. Each such row has
// since been loaded or has a newer letter. A letter without an offset is known to only if its whole window does.
func (s *Store) ClearReread(ctx context.Context, jobID int64, r Rewind) error {
	var covered []int64
	query := starrocks.SQL("SELECT ? FROM ? WHERE job_id = ? AND seq > 0 AND seq < ? AND rejected_rows > 0",
		starrocks.Columns[Window](), s.Table("job_windows"), jobID, r.Seq)
	if err := starrocks.Scan(ctx, s.client, query, func(w Window) error {
		if r.covers(w) {
			covered = append(covered, w.Seq)
		}
		return nil
	}); err != nil {
		return err
	}
	var ranges []starrocks.Raw
	for partition, from := range r.From {
		ranges = append(ranges, starrocks.SQL("(l.kafka_partition = ? AND l.kafka_offset >= ? AND l.kafka_offset < ?)", partition, from, r.To[partition]))
	}
	conditions := []starrocks.Raw{starrocks.Join(ranges, " OR ")}
	for batch := range slices.Chunk(covered, starrocks.MaxListItems) {
		conditions = append(conditions, starrocks.SQL("(l.window_seq IS NULL AND t.window_seq IN (?))", batch))
	}
	return s.clearWhere(ctx, true, starrocks.SQL("`id` IN (SELECT l.id FROM ? l LEFT JOIN ? t ON t.task_id = l.task_id"+
		" WHERE l.job_id = ? AND l.outcome IN (?) AND l.`status` = ? AND coalesce(l.window_seq, t.window_seq) < ? AND (?))",
		s.Table("letters"), s.Table("load_tasks"), jobID,
		[]deadletter.Outcome{deadletter.OutcomeRejected, deadletter.OutcomeDropped}, deadletter.StatusOpen, r.Seq,
		starrocks.Join(conditions, " OR ")))
}
