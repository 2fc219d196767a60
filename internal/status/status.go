// Package status says how each job is doing and what to do next. Start with [Read].
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Overview is every job at one moment.
type Overview struct {
	At   time.Time
	Jobs []Job // worst first
	// StoreErr is why the jobs have no figures, letters or agents. It may be [store.ErrNoSchema].
	StoreErr error
	// Unlisted has an error for each part of the cluster whose jobs may be missing from Jobs.
	Unlisted []error
}

// Hidden is the health of a job that a missing grant keeps out of SHOW ROUTINE LOAD.
const Hidden store.Health = "hidden"

// Job is one job. What is not known is nil.
type Job struct {
	ID       int64              `json:"job_id"`
	Database string             `json:"db_name"`
	Name     string             `json:"job_name"`
	Table    string             `json:"table_name"`
	State    starrocks.JobState `json:"state"`
	Health   store.Health       `json:"health"`
	Since    *time.Time         `json:"since"`
	Fault    deadletter.Code    `json:"fault,omitempty"`
	Reason   string             `json:"reason,omitempty"` // StarRocks' own; may quote row data
	Lag      *int64             `json:"lag"`              // offsets still to read, in all partitions

	LastDay     *Figures        `json:"last_day"`
	OpenLetters *int64          `json:"open_letters"`
	Stuck       []Stuck         `json:"stuck"`
	Blocking    []store.Blocker `json:"blocking"`
	Agent       *string         `json:"agent"` // who holds its lease
	Next        []Step          `json:"next"`

	Staging *staging.Backlog `json:"staging,omitempty"` // see [Overview.AddBacklogs]

	Live starrocks.Job `json:"-"` // zero for a hidden job
}

// Figures are a job's rows in a period.
type Figures struct {
	Loaded   int64 `json:"loaded_rows"`
	Rejected int64 `json:"rejected"`
	Captured int64 `json:"captured"`
	Missing  int64 `json:"missing"`
}

// Stuck is a partition that does not move.
type Stuck struct {
	Partition    int32     `json:"kafka_partition"`
	Offset       int64     `json:"kafka_offset"` // the next to read, which need not be the message at fault
	Since        time.Time `json:"since"`
	AbortedTasks int64     `json:"aborted_tasks"`
}

// FullName returns "database.job".
func (j Job) FullName() string { return j.Database + "." + j.Name }

// Read returns the jobs that watched selects and, if there are any patterns, one of only matches. It changes nothing.
func Read(ctx context.Context, st *store.Store, watched starrocks.JobFilter, only []starrocks.JobPattern) (Overview, error) {
	client, wanted := st.Client(), starrocks.JobFilter{Include: only, Exclude: watched.Exclude}
	if len(only) == 0 {
		wanted = watched
	}
	// 3.1 needs a live BE to tell the time, and none to list the jobs.
	if err := client.SyncClock(ctx); errors.Is(err, starrocks.ErrUnreachable) {
		return Overview{}, err
	}
	surveyed, err := collector.Survey(ctx, client, wanted)
	if err != nil {
		return Overview{}, err
	}
	o := Overview{At: client.Now().Truncate(time.Second)}
	var live []starrocks.Job
	for _, db := range surveyed {
		if db.Err != nil && watched.MatchDatabase(db.Database) {
			o.Unlisted = append(o.Unlisted, db.Err)
		}
		live = append(live, db.Jobs...)
	}
	live = slices.DeleteFunc(live, func(j starrocks.Job) bool { return !watched.Match(j.Database, j.Name) })
	var kept *records
	kept, o.StoreErr = readRecords(ctx, st, wanted, live, o.At)
	for _, job := range live {
		j := describe(job, kept, o.At)
		if slices.Contains(mayAlter, j.Health) {
			job, _ = clauses.Complete(ctx, client, job) // clauses that stay unreadable count as a risk of any ALTER
		}
		j.Next = nextSteps(j, job)
		o.Jobs = append(o.Jobs, j)
	}
	hidden, err := collector.HiddenJobs(ctx, client, wanted, surveyed)
	if err != nil {
		o.Unlisted = append(o.Unlisted, fmt.Errorf("look for jobs that a missing grant hides: %w", err))
	}
	for _, ref := range hidden {
		if watched.Match(ref.Database, ref.Name) {
			o.Jobs = append(o.Jobs, describeHidden(ref, client.User()))
		}
	}
	sortWorstFirst(o.Jobs)
	return o, ctx.Err()
}

// records is what the store holds of some jobs, by job id.
type records struct {
	jobs     map[int64]store.Job
	lastDay  map[int64]Figures
	open     map[int64]int64
	blockers map[int64][]store.Blocker
	holders  map[string]string
}

func readRecords(ctx context.Context, st *store.Store, filter starrocks.JobFilter, live []starrocks.Job, now time.Time) (*records, error) {
	if err := st.Check(ctx); err != nil {
		return nil, err
	}
	ids := make([]int64, len(live))
	for i, job := range live {
		ids[i] = job.ID
	}
	r := &records{jobs: map[int64]store.Job{}, lastDay: map[int64]Figures{}, blockers: map[int64][]store.Blocker{}}
	jobs, err := st.Jobs(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the stored jobs: %w", err)
	}
	for _, job := range jobs {
		r.jobs[job.ID] = job
	}
	coverage, err := st.Coverage(ctx, store.Period{Jobs: filter, Since: now.Add(-24 * time.Hour)})
	if err != nil {
		return nil, err
	}
	for _, c := range coverage {
		r.lastDay[c.JobID] = Figures{Loaded: c.LoadedRows, Rejected: c.Rejected, Captured: c.Captured, Missing: c.Missing}
	}
	blockers, err := st.Blockers(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read blocking letters: %w", err)
	}
	for _, b := range blockers {
		r.blockers[b.JobID] = append(r.blockers[b.JobID], b)
	}
	if r.open, err = st.OpenLetters(ctx, filter); err != nil {
		return nil, err
	}
	if r.holders, err = st.LeaseHolders(ctx, store.CollectPurpose); err != nil {
		return nil, err
	}
	return r, nil
}

// describe takes nil for a store that could not be read.
func describe(live starrocks.Job, kept *records, now time.Time) Job {
	j := Job{ID: live.ID, Database: live.Database, Name: live.Name, Table: live.Table, State: live.State, Stuck: []Stuck{}, Blocking: []store.Blocker{}}
	j.Live = live
	var prev store.Job
	if kept != nil {
		prev = kept.jobs[live.ID]
		j.OpenLetters, j.Blocking = new(kept.open[live.ID]), append(j.Blocking, kept.blockers[live.ID]...)
		if figures, ok := kept.lastDay[live.ID]; ok || prev.ID != 0 {
			j.LastDay = &figures
		}
		if holder, ok := kept.holders[store.JobResource(live.ID)]; ok {
			j.Agent = &holder
		}
	}
	assessed := collector.Assess(prev, live, now)
	j.Health, j.Fault, j.Reason = assessed.Health, assessed.Fault, live.Reason
	if assessed.Since.Before(now) || assessed.Health == prev.Health || live.State == starrocks.Paused { // else it is only when we looked
		j.Since = &assessed.Since
	}
	if j.Health == store.Stalled {
		j.Reason = cmp.Or(live.Note, live.Reason)
	}
	if slices.Contains([]store.Health{store.Stalled, store.PausedByBadMessage, store.PausedByFilterRatio}, j.Health) {
		for _, partition := range collector.Stuck(assessed, live) {
			wait := assessed.Waiting[partition]
			j.Stuck = append(j.Stuck, Stuck{partition, wait.Offset, wait.Since, assessed.Counters.AbortedTasks - wait.AbortsBefore})
		}
	}
	for partition := range live.Offsets {
		if lag, known := live.Lag(partition); known && !live.State.Ended() {
			j.Lag = cmp.Or(j.Lag, new(int64))
			*j.Lag += lag
		}
	}
	return j
}

func sortWorstFirst(jobs []Job) {
	order := store.Healths()
	order = slices.Insert(order, slices.Index(order, store.PausedByPerson), Hidden)
	figures := func(j Job) Figures { return *cmp.Or(j.LastDay, &Figures{}) }
	slices.SortFunc(jobs, func(a, b Job) int {
		return cmp.Or(slices.Index(order, a.Health)-slices.Index(order, b.Health),
			cmp.Compare(figures(b).Missing, figures(a).Missing), cmp.Compare(figures(b).Rejected, figures(a).Rejected),
			cmp.Compare(a.FullName(), b.FullName()), cmp.Compare(b.ID, a.ID))
	})
}

// Err returns what makes the overview incomplete. That there is no store yet does not.
func (o Overview) Err() error {
	if errors.Is(o.StoreErr, store.ErrNoSchema) {
		return errors.Join(o.Unlisted...)
	}
	return errors.Join(o.StoreErr, errors.Join(o.Unlisted...))
}
