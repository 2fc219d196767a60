package store

import (
	"context"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// Skip is a row of skipped_ranges: offsets that srdlq moved a job past, from From up to but without To.
type Skip struct {
	JobID     int64     `json:"job_id"`
	Partition int32     `json:"kafka_partition"`
	From      int64     `json:"from_offset"`
	To        int64     `json:"to_offset"`
	At        time.Time `json:"skipped_at"`
}

// SaveSkips records that a job is about to be moved past some offsets. A move between two polls leaves a window whose
// offsets hold more than the job read, and which cannot be recovered without this.
func (s *Store) SaveSkips(ctx context.Context, skips []Skip) error {
	return Save(ctx, s, "skipped_ranges", skips)
}

// Skips returns those of a job, in the order of their offsets.
func (s *Store) Skips(ctx context.Context, jobID int64) ([]Skip, error) {
	return starrocks.Select[Skip](ctx, s.client, "SELECT ? FROM ? WHERE job_id = ? ORDER BY from_offset",
		starrocks.Columns[Skip](), s.Table("skipped_ranges"), jobID)
}
