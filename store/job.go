package store

import (
	"context"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// Job is a row of jobs: what must be remembered of a job to judge its health at the next poll. It holds no reason in
// StarRocks' words, since those can quote rows.
type Job struct {
	ID       int64              `json:"job_id"`
	Database string             `json:"db_name"`
	Name     string             `json:"job_name"`
	Table    string             `json:"table_name"`
	State    starrocks.JobState `json:"state"`

	Health   Health          `json:"health"`
	Since    time.Time       `json:"since"`
	Fault    deadletter.Code `json:"fault"     db:"null"` // what aborts its tasks, if a message does
	PausedAt time.Time       `json:"paused_at"`
	ActiveAt time.Time       `json:"active_at"` // when it was last seen to have read rows

	Counters  starrocks.Counters `json:"counters"`
	Waiting   map[int32]Wait     `json:"waiting"    db:"null"` // the partitions with messages still to read
	Rewind    *Rewind            `json:"rewind"`
	UpdatedAt time.Time          `json:"updated_at"`
}

// Wait is how long a partition has stood at one offset with messages to read.
type Wait struct {
	Offset       int64     `json:"offset"`
	Since        time.Time `json:"since"`
	AbortsBefore int64     `json:"aborts_before"` // the job's aborted tasks when the wait began
}

// Health is a job's condition.
type Health string

// The conditions.
const (
	Stalled             Health = "stalled"             // RUNNING, yet a partition does not move
	PausedByFilterRatio Health = "paused_filter_ratio" // the batch was rolled back
	PausedByBadMessage  Health = "paused_bad_message"  // by pause_on_fatal_parse_error, or a row that fails its whole task
	PausedByErrorNumber Health = "paused_error_number" // the bad rows were skipped
	PausedByOffset      Health = "paused_offset"       // its offset is not in the topic
	PausedByOutage      Health = "paused_infrastructure"
	PausedUnknown       Health = "paused_unknown" // the reason was lost in an FE restart or failover
	Cancelled           Health = "cancelled"
	PausedByPerson      Health = "paused_by_person"
	Healthy             Health = "healthy"
	Idle                Health = "idle"
	Stopped             Health = "stopped"
)

// Healths lists every condition, worst first.
func Healths() []Health {
	return []Health{
		Stalled, PausedByFilterRatio, PausedByBadMessage, PausedByErrorNumber, PausedByOffset, PausedByOutage,
		PausedUnknown, Cancelled, PausedByPerson, Healthy, Idle, Stopped,
	}
}

// SaveJobs stores jobs.
func (s *Store) SaveJobs(ctx context.Context, jobs []Job) error { return Save(ctx, s, "jobs", jobs) }

// Jobs returns those of some jobs that are stored.
func (s *Store) Jobs(ctx context.Context, ids []int64) ([]Job, error) {
	return selectByKeys[Job](ctx, s, ids, func(ids []int64) starrocks.Raw {
		return starrocks.SQL("SELECT ? FROM ? WHERE `job_id` IN (?)", starrocks.Columns[Job](), s.Table("jobs"), ids)
	})
}
