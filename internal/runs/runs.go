// Package runs records each bulk action, replay, unstick and promotion, and the letters that it is about.
//
// An operation calls [Start], selects its letters with [Run.Freeze] or [Run.Add], works through them with
// [Run.EachPage], records its steps with [Run.SetDetail] and [Run.Save], and ends with [Run.Finish].
package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Kind is what a run does.
type Kind string

// The kinds.
const (
	Assign  Kind = "assign"
	Discard Kind = "discard"
	Reopen  Kind = "reopen"
	Erase   Kind = "erase"
	Replay  Kind = "replay"
	Unstick Kind = "unstick"
	Resume  Kind = "resume"
	Promote Kind = "promote"
)

// Kinds lists every kind.
func Kinds() []Kind { return []Kind{Assign, Discard, Reopen, Erase, Replay, Unstick, Resume, Promote} }

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Running     Outcome = "running" // also a run whose process was killed
	Done        Outcome = "done"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome { return []Outcome{Running, Done, Failed, Interrupted} }

// Run is a row of runs. Nothing in it may hold row data: erasure looks only at its filter, note and error.
type Run struct {
	ID        string    `json:"run_id"`
	Kind      Kind      `json:"kind"`
	Actor     string    `json:"actor"`
	StartedAt time.Time `json:"started_at"`
	// StartedMicros orders runs. It is above those of earlier runs, although processes agree on the time only to a second or two.
	StartedMicros int64      `json:"started_us"`
	UpdatedAt     time.Time  `json:"updated_at"`
	EndedAt       *time.Time `json:"ended_at"`

	// The job is left out of a run that is not about exactly one.
	JobID    int64  `json:"job_id,omitempty"   db:"null"`
	Database string `json:"db_name,omitempty"  db:"null"`
	JobName  string `json:"job_name,omitempty" db:"null"`
	Filter   string `json:"filter,omitempty"   db:"null"` // for people, as from [store.Filter.String]
	Note     string `json:"note,omitempty"     db:"null"`

	// Freeze and Add keep Selected. The other counts are the owner's to set.
	Selected  int64 `json:"selected"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Skipped   int64 `json:"skipped"`

	Outcome Outcome         `json:"outcome"`
	Error   string          `json:"error,omitempty"  db:"null"`
	Detail  json.RawMessage `json:"detail,omitempty" db:"null"` // see [Run.SetDetail] and [Detail]
}

// The widths of columns, in bytes.
const (
	idLength    = 12
	nameWidth   = 1024
	textWidth   = 65533
	detailWidth = 1 << 20
)

// finishWithin is how long an interrupted run may take to record that it was.
const finishWithin = 10 * time.Second

// LocalActor names who runs this process, as user@host.
func LocalActor() string {
	name := "unknown"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname()
	return name + "@" + cmp.Or(host, "unknown")
}

// CheckText refuses what a person typed, such as a note, if a column of some width could not hold it unchanged.
func CheckText(what, text string, width int) error {
	switch {
	case !utf8.ValidString(text):
		return fmt.Errorf("the %s is not valid UTF-8", what)
	case len(text) > width:
		return fmt.Errorf("the %s has %d bytes, and the limit is %d", what, len(text), width)
	}
	return nil
}

// Start records a new run, of which the caller gives the kind and what it knows of the job, filter, note and detail.
// The default actor is [LocalActor].
func Start(ctx context.Context, s *store.Store, run Run) (*Run, error) {
	now := s.Client().Now()
	run.ID = deadletter.NewID(rand.Text())[:idLength]
	run.Actor = cmp.Or(run.Actor, LocalActor())
	run.StartedAt, run.StartedMicros, run.Outcome = now.Truncate(time.Second), now.UnixMicro(), Running
	if err := errors.Join(CheckText("actor", run.Actor, nameWidth), CheckText("note", run.Note, textWidth)); err != nil {
		return nil, err
	}
	type latest struct {
		Micros int64 `json:"started_us"`
	}
	before, err := starrocks.Select[latest](ctx, s.Client(), "SELECT max(started_us) AS started_us FROM ?", s.Table("runs"))
	if err != nil {
		return nil, fmt.Errorf("read runs: %w", err)
	}
	run.StartedMicros = max(run.StartedMicros, before[0].Micros+1)
	if err := run.Save(ctx, s); err != nil {
		return nil, err
	}
	return &run, nil
}

// Save stores the run as it stands. It is durable when Save returns, and may take a moment to be readable.
func (r *Run) Save(ctx context.Context, s *store.Store) error {
	r.UpdatedAt = s.Client().Now().Truncate(time.Second)
	// One value that is too long or not UTF-8 would fail the load.
	r.Filter, r.Error = display.Fit(r.Filter, textWidth), display.Fit(r.Error, textWidth)
	if err := store.Save(ctx, s, "runs", []Run{*r}); err != nil {
		return fmt.Errorf("record run %s: %w", r.ID, err)
	}
	return nil
}

// Finish records that the run ended with err, even if ctx has ended, and returns err along with any error of its own.
func (r *Run) Finish(ctx context.Context, s *store.Store, err error) error {
	switch {
	case err == nil:
		r.Outcome, r.Error = Done, ""
	case ctx.Err() != nil:
		r.Outcome, r.Error = Interrupted, ""
	default:
		r.Outcome, r.Error = Failed, err.Error()
	}
	r.EndedAt = new(s.Client().Now().Truncate(time.Second))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishWithin)
	defer cancel()
	return errors.Join(err, r.Save(ctx, s))
}

// SetDetail keeps the owner's own record of the run, such as its steps, for the next [Run.Save].
func (r *Run) SetDetail(detail any) error {
	text, err := json.Marshal(detail)
	if err == nil {
		err = CheckText("detail", string(text), detailWidth)
	}
	if err != nil {
		return fmt.Errorf("record run %s: %w", r.ID, err)
	}
	r.Detail = text
	return nil
}

// Detail returns what [Run.SetDetail] was given, or the zero value if it never was.
func Detail[T any](r *Run) (detail T, err error) {
	if len(r.Detail) > 0 {
		if err := json.Unmarshal(r.Detail, &detail); err != nil {
			return detail, fmt.Errorf("read the detail of run %s: %w", r.ID, err)
		}
	}
	return detail, nil
}

// Query selects runs. A run must match every field that is set, and any one item of a list.
type Query struct {
	Kinds        []Kind
	Outcomes     []Outcome
	JobIDs       []int64
	Jobs         []starrocks.JobPattern // the run's job, or that of any of its letters
	Letter       string                 // the whole id of a letter, for its history
	Since, Until time.Time              // of the start
	Limit        int                    // 0 for none
}

// List returns the runs that a query selects, newest first.
func List(ctx context.Context, s *store.Store, q Query) ([]Run, error) {
	where := []starrocks.Raw{"true"}
	add := func(set bool, template string, args ...any) {
		if set {
			where = append(where, starrocks.SQL(template, args...))
		}
	}
	jobs, selection := starrocks.JobFilter{Include: q.Jobs}.Condition(), s.Table("run_letters")
	add(len(q.Kinds) > 0, "`kind` IN (?)", q.Kinds)
	add(len(q.Outcomes) > 0, "`outcome` IN (?)", q.Outcomes)
	add(len(q.JobIDs) > 0, "job_id IN (?)", q.JobIDs)
	add(len(q.Jobs) > 0, "run_id IN (SELECT run_id FROM (SELECT run_id FROM ? WHERE ? UNION SELECT run_id FROM ? JOIN ? ON `id` = letter_id WHERE ?) u)",
		s.Table("runs"), jobs, selection, s.Table("dead_letters"), jobs)
	add(q.Letter != "", "run_id IN (SELECT run_id FROM ? WHERE letter_id = ?)", selection, q.Letter)
	add(!q.Since.IsZero(), "started_at >= ?", q.Since)
	add(!q.Until.IsZero(), "started_at < ?", q.Until)
	return list(ctx, s, starrocks.Join(where, " AND "), q.Limit)
}

func list(ctx context.Context, s *store.Store, where starrocks.Raw, limit int) ([]Run, error) {
	query := starrocks.SQL("SELECT ? FROM ? WHERE ? ORDER BY started_us DESC, run_id", starrocks.Columns[Run](), s.Table("runs"), where)
	if limit > 0 {
		query += starrocks.SQL(" LIMIT ?", limit)
	}
	found, err := starrocks.Select[Run](ctx, s.Client(), string(query))
	if err != nil {
		return nil, fmt.Errorf("read runs: %w", err)
	}
	return found, nil
}

// The ways in which the beginning of an id can fail to name a run.
var (
	ErrNoRun       = errors.New("no run has an id that starts with")
	ErrAmbiguousID = errors.New("several runs have an id that starts with")
)

// Find returns the one run whose id starts with prefix.
func Find(ctx context.Context, s *store.Store, prefix string) (*Run, error) {
	found, err := list(ctx, s, starrocks.SQL("run_id LIKE ?", starrocks.EscapeLike(prefix)+"%"), 2)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%w %q: `srdlq runs` shows the ids", ErrNoRun, prefix)
	case len(found) > 1:
		return nil, fmt.Errorf("%w %q, such as %s and %s: give more of it", ErrAmbiguousID, prefix, found[0].ID, found[1].ID)
	}
	return &found[0], nil
}
