package unstick

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// runner plans, and carries out, one run.
type runner struct {
	Unsticker
	Options
	record
	run  *runs.Run
	held func() bool

	job      starrocks.Job // as last read
	blockers []store.Blocker
	table    starrocks.Table
	topic    *kafka.Topic
	judge    *judge.Judge

	trying   trial.Options
	headers  map[string]string
	session  *trial.Session
	witness  string
	halvings int
}

// Plan reads the job and its topic, and changes nothing.
func (u Unsticker) Plan(ctx context.Context, o Options) (Plan, error) {
	w := &runner{Unsticker: u, Options: o}
	err := w.plan(ctx)
	return w.record.Plan, err
}

func (w *runner) name() string { return w.Database + "." + w.Job }

func (w *runner) plan(ctx context.Context) error {
	open, err := runs.Unsticking(ctx, w.Store)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(open, func(r runs.Run) bool { return r.Database == w.Database && r.JobName == w.Job }); i >= 0 {
		w.run = &open[i]
		w.record, err = runs.Detail[record](w.run)
		w.Continues = w.run.ID
		return err
	}
	w.record.Plan = Plan{Job: w.name(), Method: Alter, Moves: []Move{}}
	jobs, err := w.namesakes(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(jobs, func(j starrocks.Job) bool { return !j.State.Ended() })
	if i < 0 {
		return fmt.Errorf("no job %s is running or paused, or user %s has no grant on its table: see `srdlq status`", w.name(), w.client().User())
	}
	if w.job, err = clauses.Complete(ctx, w.client(), jobs[i]); err != nil {
		return err
	}
	w.JobID, w.Target, w.Topic = w.job.ID, w.Database+"."+w.job.Table, w.job.Source.Topic
	if aborting, err := w.assess(ctx); err != nil || !aborting {
		return err
	}
	if err := w.prepare(ctx); err != nil {
		if ctx.Err() != nil || errors.Is(err, starrocks.ErrUnreachable) {
			return err
		}
		w.refuse(err)
	}
	return nil
}

func (w *runner) namesakes(ctx context.Context) ([]starrocks.Job, error) {
	jobs, err := w.client().Jobs(ctx, w.Database)
	return slices.DeleteFunc(jobs, func(j starrocks.Job) bool { return j.Name != w.Job }), err
}

// assess reports whether StarRocks shows that the job's tasks fail, without which a prediction is not acted on.
func (w *runner) assess(ctx context.Context) (aborting bool, err error) {
	stored, err := w.Store.Jobs(ctx, []int64{w.JobID})
	if err != nil {
		return false, err
	}
	now := collector.Assess(append(stored, store.Job{})[0], w.job, w.client().Now())
	w.Resume = w.job.State != starrocks.Paused || now.Health == store.PausedByBadMessage
	_, fatal := errorlog.Reason(w.job.Note + w.job.Reason)
	if !fatal && now.Fault == "" && now.Health != store.Stalled && now.Health != store.PausedByBadMessage {
		w.note("StarRocks shows no task of the job that a message has aborted. Its health is %s.", now.Health)
		return false, nil
	}
	if !w.Resume {
		w.note("The job is %s, so it is left paused.", now.Health)
	}
	return true, nil
}

// prepare finds the moves, and makes every check that can refuse them.
func (w *runner) prepare(ctx context.Context) error {
	if err := w.openSource(ctx); err != nil {
		return err
	}
	if err := w.search(ctx); err != nil || len(w.Moves) == 0 {
		return err
	}
	if risks := clauses.AlterRisks(w.job); len(risks) > 0 {
		w.Method = Recreate
		if err := w.mayRecreate(ctx); err != nil {
			return fmt.Errorf("an ALTER could damage the job (%s), and it cannot be created again: %w", strings.Join(risks, "; "), err)
		}
		w.note("An ALTER could damage the job: %s.", strings.Join(risks, "; "))
		w.note("The new job has a new id, and names its partitions, so it will not read one that is added to the topic later. " +
			"To replay the old job's letters, add --settings new.")
	}
	return w.prepareLoads()
}

func (w *runner) openSource(ctx context.Context) (err error) {
	if w.judge != nil {
		return nil
	}
	if w.blockers, err = w.Store.Blockers(ctx, []int64{w.JobID}); err != nil {
		return err
	}
	if slices.Contains(w.job.Unread, "JobProperties") {
		return errors.New("the job's settings cannot be read")
	}
	if w.table, err = w.client().DescribeTable(ctx, w.Database, w.job.Table); err != nil {
		return err
	}
	if w.topic, err = w.Kafka.Topic(w.job.Source); err == nil {
		w.judge, err = loads.NewJudge(w.Kafka, w.job, w.table)
	}
	return err
}

// prepareLoads finds how to load the good messages, if there are any.
func (w *runner) prepareLoads() error {
	if !slices.ContainsFunc(w.Moves, func(m Move) bool { return m.Good > 0 }) {
		return nil
	}
	if w.Store.Redacts(w.Database, w.job.Name) {
		return errors.New("the config redacts the job's rows in storage, so the good messages cannot be tried in a scratch table")
	}
	resolved, err := clauses.Resolve(w.job.Settings, w.table, w.Config.Statements.Clauses(w.Database, w.job.Name))
	if err != nil {
		return err
	}
	w.trying = trial.Options{Settings: w.job.Settings, Table: w.table, Clauses: resolved}
	w.headers, err = loads.Prepare(&w.trying)
	return errors.Join(err, w.client().MayStreamLoad())
}

// refuse gives the SQL for the first message that is known to block each partition.
func (w *runner) refuse(why error) {
	w.Refusal = strings.ReplaceAll(why.Error(), "\n", "; ")
	var first []store.Blocker
	for _, m := range w.Moves {
		first = append(first, store.Blocker{Partition: &m.Partition, Offset: &m.Poisons[0].Offset})
	}
	for _, b := range w.blockers {
		if b.Partition != nil && b.Offset != nil && *b.Offset >= w.job.Offsets[*b.Partition] &&
			!slices.ContainsFunc(first, func(o store.Blocker) bool { return *o.Partition == *b.Partition }) {
			first = append(first, b)
		}
	}
	if len(first) == 0 {
		first = []store.Blocker{{}}
		for _, p := range slices.Sorted(maps.Keys(w.job.Offsets)) {
			if lag, known := w.job.Lag(p); lag > 0 || !known {
				w.ByHand = append(w.ByHand, status.Step{Text: fmt.Sprintf("Partition %d stands at offset %d. Moving it loses the messages from there on.", p, w.job.Offsets[p])})
			}
		}
	}
	job := status.Job{Database: w.Database, Name: w.job.Name, Table: w.job.Table, State: w.job.State}
	for _, b := range first {
		job.Blocking = []store.Blocker{b}
		w.ByHand = append(w.ByHand, status.SkipByHand(job, w.job)...)
		job.State = starrocks.Running // as those steps leave it
	}
}

func (p *Plan) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, text) {
		p.Notes = append(p.Notes, text)
	}
}
