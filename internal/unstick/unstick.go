// Package unstick gets a job past the messages that abort its tasks, and loses none of those before them. Start with
// [Unsticker.Plan], then [Unsticker.Execute], which also finishes a run that was cut short.
//
// A run stores each intent before it acts on it. While the job is paused, the offsets between its position and
// [Move.Done] are in the table or in letters, and a batch's label says where the next few are.
package unstick

import (
	"errors"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// DefaultLimit is how many messages one run skips at most, unless told otherwise.
const DefaultLimit = 100

// Unsticker unsticks jobs. It is safe for concurrent use.
type Unsticker struct {
	Config *config.Config
	Store  *store.Store
	Kafka  *kafka.Pool
}

// Options name a job. Only Database and Job are required.
type Options struct {
	Database, Job string
	Limit         int           // the most messages to skip; default [DefaultLimit]
	Wait          time.Duration // how long to watch the job for progress afterwards
	Actor         string        // default [runs.LocalActor]
	// Arrived is a person's word on a batch whose label StarRocks has forgotten. It is refused if StarRocks knows better.
	Arrived *bool
}

// Method is how a job's offsets are moved.
type Method string

// The methods.
const (
	Alter    Method = "alter"
	Recreate Method = "recreate" // STOP, and CREATE from the statement in the config
)

// Poison is a message that is stored as a letter and passed over.
type Poison struct {
	Offset int64           `json:"offset"`
	Code   deadletter.Code `json:"error_code"`
	Bytes  int             `json:"bytes"`
	// Unsure means that the message is damaged, but not known to abort a task.
	Unsure bool `json:"unsure,omitempty"`
}

// Move takes one partition from the offset From to the offset To, which is the next that the job reads.
type Move struct {
	Partition int32    `json:"partition"`
	From      int64    `json:"from"`
	To        int64    `json:"to"`
	Done      int64    `json:"done"` // the offsets from From up to this are in the table or in letters
	Poisons   []Poison `json:"poisons"`
	Good      int64    `json:"good_messages"`      // between From and To, which srdlq loads
	Followed  bool     `json:"followed,omitempty"` // by messages that the job is to read
}

// Plan is what Execute would do now. It holds no row data.
type Plan struct {
	Job    string `json:"job"` // database.name
	JobID  int64  `json:"job_id"`
	Target string `json:"target"` // database.table
	Topic  string `json:"topic"`
	Method Method `json:"method"`
	Moves  []Move `json:"moves"` // none, and no Refusal, if no message holds the job up
	// Resume is false for a job that is to stay paused, since something else paused it.
	Resume bool `json:"resume"`
	// Continues is the id of a run that was cut short, of which this plan is the rest.
	Continues string `json:"continues,omitempty"`
	// Refusal says why Execute would do nothing. ByHand is then what a person can do instead, and what that loses.
	Refusal string        `json:"refusal,omitempty"`
	ByHand  []status.Step `json:"by_hand,omitempty"`
	Notes   []string      `json:"notes,omitempty"`
}

// Progress is what a job did after it was moved.
type Progress string

// The kinds of progress.
const (
	Moving       Progress = "moving" // or running with nothing left to read
	StalledAgain Progress = "stalled_again"
	LeftPaused   Progress = "paused"
	Unconfirmed  Progress = "unconfirmed" // within [Options.Wait]
)

// Counts are what has become of the offsets that a run has dealt with.
type Counts struct {
	Skipped  int64 `json:"skipped_messages"`
	Loaded   int64 `json:"loaded_rows"`
	Rejected int64 `json:"rejected_rows"`    // now letters
	Dropped  int64 `json:"dropped_messages"` // cut short; their ends are now letters
	Filtered int64 `json:"filtered_rows"`    // by the job's WHERE
}

// Result is what a run has done, also one that ended with an error.
type Result struct {
	Plan
	Counts
	Progress Progress  `json:"progress,omitempty"`
	Run      *runs.Run `json:"run"` // nil if nothing was begun
}

// The ways in which Execute does nothing.
var (
	ErrRefused = errors.New("cannot unstick") // see [Plan.Refusal]
	ErrBusy    = errors.New("another unstick is at work")
)

func (u Unsticker) client() *starrocks.Client { return u.Store.Client() }
