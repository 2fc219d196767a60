package store

import (
	"context"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// SealedWindow is a window whose letters come from Kafka, so that no log may add to them.
type SealedWindow struct {
	JobID     int64     `json:"job_id"`
	Seq       int64     `json:"seq"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at"`
	// Done is false until all its letters are stored. Recovery may yet fail, and leave the window to the logs again.
	Done bool `json:"done"`
}

// SealedWindows returns those of some jobs that ended since a time.
func (s *Store) SealedWindows(ctx context.Context, jobIDs []int64, since time.Time) ([]SealedWindow, error) {
	return selectByKeys[SealedWindow](ctx, s, jobIDs, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT w.job_id, w.seq, w.started_at, w.ended_at, r.state = ? AS done FROM ? w JOIN ? r ON r.job_id = w.job_id AND r.seq = w.seq"+
			" WHERE r.job_id IN (?) AND r.sealed AND r.rejected_rows > 0 AND w.ended_at >= ?",
			deadletter.RecoveryDone, s.Table("job_windows"), s.Table("recoveries"), ids, since)
	})
}
