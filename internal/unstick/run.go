package unstick

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// record is a run's detail.
type record struct {
	Plan
	Counts   Counts    `json:"counts"`
	Open     bool      `json:"open"` // see [runs.Unsticking]
	User     string    `json:"user"` // as whom the run may have paused the job; empty if it has not
	PausedAt time.Time `json:"paused_at,omitzero"`

	Begun  bool   `json:"begun,omitempty"` // letters or rows may have been written
	Batch  *batch `json:"unsettled,omitempty"`
	Moving bool   `json:"moving,omitempty"` // the ALTER or the STOP may have been sent
	Moved  bool   `json:"moved,omitempty"`
	// Destination is where each partition of a job that is created again is to start.
	Destination starrocks.Offsets `json:"destination,omitempty"`
	// Doubts are what another's hand has made unknown. The run finishes, and then fails with them.
	Doubts []string `json:"doubts,omitempty"`
	Step   int64    `json:"step"` // rises with each write, so that a read can tell it from those before
}

var errLeaseLost = errors.New("the lease has run out, so another unstick may have taken over")

// Execute carries out the plan as it is now, or the rest of a run that was cut short.
func (u Unsticker) Execute(ctx context.Context, o Options) (Result, error) {
	w := &runner{Unsticker: u, Options: o}
	err := loads.Exclusively(ctx, u.Store, "unstick", w.name(), u.Config.Collect.Lease.Std(), ErrBusy, func(held func() bool) error {
		w.held = held
		switch err := w.plan(ctx); {
		case err != nil:
			return err
		case w.Refusal != "":
			return fmt.Errorf("%w %s: %s", ErrRefused, w.name(), w.Refusal)
		case w.Arrived != nil && w.Batch == nil:
			return errors.New("no batch is in doubt: leave out --batch")
		case w.run == nil && len(w.Moves) == 0:
			return nil
		}
		defer w.closeTrial(ctx)
		if err := w.start(ctx); err != nil {
			return err
		}
		return w.finish(ctx, w.work(ctx))
	})
	result := Result{Plan: w.record.Plan, Counts: w.Counts, Run: w.run}
	if w.Moved && !w.Open && err == nil {
		result.Progress, err = w.watch(ctx)
	}
	return result, err
}

func (w *runner) start(ctx context.Context) (err error) {
	if w.run != nil {
		w.run.Outcome, w.run.Error, w.run.EndedAt = runs.Running, "", nil
		return nil
	}
	if err := w.openTrial(ctx); err != nil { // a missing grant shows before the job is touched
		return err
	}
	w.Open, w.run = true, &runs.Run{Kind: runs.Unstick, Actor: w.Actor, JobID: w.JobID, Database: w.Database, JobName: w.job.Name}
	if err := w.describe(); err != nil {
		return err
	}
	if w.run, err = runs.Start(ctx, w.Store, *w.run); err != nil {
		return err
	}
	return w.awaitRecord(ctx)
}

func (w *runner) openTrial(ctx context.Context) (err error) {
	if w.session != nil {
		return nil
	}
	if err := w.prepareLoads(); err != nil || w.headers == nil {
		return err
	}
	w.session, err = trial.New(w.Store, "unstick "+rand.Text()[:8]+" of "+runs.LocalActor()).Open(ctx, w.trying)
	return err
}

func (w *runner) closeTrial(ctx context.Context) {
	if w.session != nil {
		_ = w.session.Close(ctx) // the agent sweeps what is left
	}
}

func (w *runner) work(ctx context.Context) error {
	if err := w.settleEarlier(ctx); err != nil {
		return err
	}
	if !w.Moved {
		if err := w.hold(ctx); err != nil {
			return err
		}
		for i := range w.Moves {
			if err := w.carry(ctx, &w.Moves[i]); err != nil {
				return err
			}
		}
		if err := w.move(ctx); err != nil {
			return err
		}
		w.Moved = true
		if err := w.save(ctx); err != nil {
			return err
		}
	}
	return w.release(ctx)
}

// finish closes a run that is done, or that failed before anything depended on it.
func (w *runner) finish(ctx context.Context, err error) error {
	if !w.held() {
		return errors.Join(err, errLeaseLost)
	}
	switch expired, _ := errors.AsType[*kafka.ExpiredError](err); {
	case err == nil, errors.Is(err, errEnded):
		if w.Open = false; len(w.Doubts) > 0 {
			err = errors.Join(err, errors.New(strings.Join(w.Doubts, "; ")))
		}
	case !w.Begun && !w.Moving && w.release(context.WithoutCancel(ctx)) == nil:
		w.Open = false
	case expired != nil: // running it again alone would fail for ever
		way := fmt.Sprintf("move partition %d to offset %d by hand, then run", expired.Partition, expired.Start)
		if w.Method == Recreate {
			way = "STOP the job, which an ALTER could damage. To learn where a new one must start, run"
		}
		err = fmt.Errorf("%w. Those messages are lost: %s `srdlq unstick --job %s --execute` again", err, way, w.name())
	default:
		err = fmt.Errorf("%w. Do not resume or move the job by hand, which could load rows twice: run `srdlq unstick --job %s --execute` again", err, w.name())
	}
	if w.Open {
		ctx = context.WithoutCancel(ctx) // it has failed, even if it was also interrupted
	}
	return w.run.Finish(ctx, w.Store, errors.Join(err, w.describe()))
}

func (w *runner) describe() error {
	w.Step++
	w.run.Succeeded, w.run.Failed, w.run.Skipped = w.Counts.Loaded, w.Counts.Rejected+w.Counts.Dropped, 0
	for _, m := range w.Moves {
		w.run.Skipped += int64(len(m.Poisons))
	}
	return w.run.SetDetail(w.record)
}

// save returns when the record is readable: the next run must not see an earlier step in it.
func (w *runner) save(ctx context.Context) error {
	if !w.held() {
		return errLeaseLost
	}
	if err := w.describe(); err != nil {
		return err
	}
	if err := w.run.Save(ctx, w.Store); err != nil {
		return err
	}
	return w.awaitRecord(ctx)
}

func (w *runner) awaitRecord(ctx context.Context) error {
	return w.Store.AwaitRows(ctx, "runs", starrocks.SQL("run_id = ? AND detail LIKE ?", w.run.ID, fmt.Sprintf(`%%"step":%d}`, w.Step)))
}

// watch waits for the job to read on in each partition that was moved.
func (w *runner) watch(ctx context.Context) (Progress, error) {
	deadline := time.Now().Add(w.Wait)
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		jobs, err := w.namesakes(ctx)
		i := slices.IndexFunc(jobs, func(j starrocks.Job) bool { return !j.State.Ended() })
		if err != nil || i < 0 {
			return Unconfirmed, err
		}
		job := jobs[i]
		_, fatal := errorlog.Reason(job.Note + job.Reason) // resuming has cleared both
		switch {
		case !w.Resume:
			return LeftPaused, nil
		case fatal:
			return StalledAgain, nil
		case job.State == starrocks.Paused:
			return LeftPaused, nil
		case job.State != starrocks.NeedSchedule && !slices.ContainsFunc(w.Moves, func(m Move) bool { return m.Followed && job.Offsets[m.Partition] <= m.To }):
			return Moving, nil
		case !time.Now().Before(deadline):
			return Unconfirmed, nil
		}
		if err := poll.Pause(ctx, wait); err != nil {
			return Unconfirmed, err
		}
	}
}
