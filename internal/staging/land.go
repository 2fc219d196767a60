package staging

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// load is a row of SHOW LOAD, which lists every INSERT from before it runs, and outlasts a change of leader.
type load struct {
	State string    `json:"State"`
	Rows  string    `json:"SinkRows" db:"optional"`
	Error string    `json:"ErrorMsg"`
	Began time.Time `json:"CreateTime"`
}

const (
	loadFinished = "FINISHED"
	loadAborted  = "CANCELLED"
)

func (s session) loads(ctx context.Context, label string) ([]load, error) {
	loads, err := starrocks.Select[load](ctx, s.client, "SHOW LOAD FROM ? WHERE Label = ?", starrocks.Name(s.job.Job.Database), label)
	if err != nil {
		return nil, fmt.Errorf("look up load %s: %w", label, err)
	}
	return loads, nil
}

// fate is what became of the loads with one label.
type fate int

const (
	fateAbsent fate = iota // none is listed
	fateAborted
	fateOverdue // listed as running for longer than it can, as after a change of leader: only its label can tell
	fateRunning
	fateForgotten // the FE lost track of its transaction
	fateCommitted
)

// overdue reports whether a statement that began at some time has certainly committed or been aborted.
// The FE looks for transactions that have timed out only every half minute.
func (s session) overdue(began time.Time) bool {
	return s.client.Now().Sub(began) > 2*s.timeout+time.Minute
}

func (s session) fateOf(ctx context.Context, label string) (fate, error) {
	loads, err := s.loads(ctx, label)
	return s.weigh(loads), err
}

func (s session) weigh(loads []load) fate {
	fates := []fate{fateAbsent}
	for _, l := range loads {
		switch {
		case l.State == loadFinished:
			fates = append(fates, fateCommitted)
		case l.State == loadAborted && strings.Contains(l.Error, "status unknown"):
			fates = append(fates, fateForgotten)
		case l.State == loadAborted:
			fates = append(fates, fateAborted)
		case s.overdue(l.Began):
			fates = append(fates, fateOverdue)
		default:
			fates = append(fates, fateRunning)
		}
	}
	return slices.Max(fates)
}

// earlierFate tells a load that was never sent from one that has been forgotten. The FE forgets loads oldest first,
// so while it lists the claim it would list the load.
func (s *stage) earlierFate(ctx context.Context, at step) (fate, error) {
	if s.unsent == at.Nonce {
		return fateAbsent, nil
	}
	f, err := s.fateOf(ctx, at.LoadLabel)
	if f != fateAbsent || err != nil {
		return f, err
	}
	claims, err := s.loads(ctx, at.ClaimLabel)
	if len(claims) == 0 {
		f = fateForgotten
	}
	return f, err
}

// land gets a batch's valid rows into the target once.
func (s *stage) land(ctx context.Context, at step, t tally) error {
	p, err := s.compile(ctx)
	if err != nil {
		return err
	}
	f, err := s.earlierFate(ctx, at)
	switch {
	case err != nil:
		return err
	case f == fateCommitted:
		return s.landed(ctx, p, at, t)
	case f == fateRunning:
		return waiting("the load of batch " + at.Batch + " is still running")
	case f == fateForgotten && p.keys != nil:
		return s.take(ctx, at.reloaded())
	case f == fateForgotten:
		return s.take(ctx, at.in(stateStuck))
	case t.checks != p.fingerprint() && f != fateOverdue:
		return s.take(ctx, at.rejudged())
	}
	if err := s.giveWay(ctx); err != nil {
		return err
	}
	s.unsent = ""
	_, err = s.write(ctx, func(hint raw) raw { return p.load(hint, at.LoadLabel, p.source(passing(at.Batch))) })
	if err == nil {
		return s.landed(ctx, p, at, t)
	}
	return s.refused(ctx, p, at, t, err)
}

// refused handles a load that returned an error. None shows that it failed: a follower FE may have lost the leader's answer.
func (s *stage) refused(ctx context.Context, p *program, at step, t tally, refusal error) error {
	used := errors.Is(refusal, starrocks.ErrLabelUsed)
	refusal = fmt.Errorf("load batch %s into %s: %w", at.Batch, s.job.Target, refusal)
	if errors.Is(refusal, starrocks.ErrUnreachable) {
		return refusal
	}
	f, err := s.fateOf(ctx, at.LoadLabel)
	switch {
	case err != nil:
		return errors.Join(refusal, err)
	case f == fateCommitted, used && f != fateRunning && s.overdue(at.At): // only a running or committed load keeps its label
		return s.landed(ctx, p, at, t)
	case used, f == fateRunning:
		return waiting("the load of batch " + at.Batch + " is still running")
	}
	return errors.Join(refusal, s.take(ctx, at.in(stateReady)))
}

// landed waits until a target with keys shows the batch, since the next is compared with what it shows.
func (s *stage) landed(ctx context.Context, p *program, at step, t tally) error {
	if p.keys != nil {
		behind, err := s.count(ctx, p.behind(s.hint(), at.Batch))
		switch {
		case err != nil:
			return fmt.Errorf("compare batch %s with %s: %w", at.Batch, s.job.Target, err)
		case behind > 0 && s.overdue(at.At): // someone may have changed those rows since
			return s.take(ctx, at.reloaded())
		case behind > 0:
			return waiting("the load of batch " + at.Batch + " is not yet visible")
		}
	}
	return s.loaded(ctx, at, t)
}

// StuckError is a batch that may or may not be in the target. Promotion stops until [Resolve] is told which.
type StuckError struct {
	Target string    `json:"target"`
	Batch  string    `json:"batch"`
	Since  time.Time `json:"since"`
	// Rows is a query for some of the rows that its load would have added.
	Rows string `json:"rows_query"`
}

func (s step) stuck(job config.StagedJob) *StuckError {
	rows := starrocks.SQL("SELECT * FROM ? WHERE ? LIMIT 10", starrocks.Name(s.Database, s.Job), passing(s.Batch))
	return &StuckError{Target: job.Target, Batch: s.Batch, Since: s.At, Rows: string(rows)}
}

func (e *StuckError) Error() string {
	return fmt.Sprintf("StarRocks no longer knows whether batch %s was loaded into %s: `srdlq status` says how to go on", e.Batch, e.Target)
}

// Resolution is a person's word that the rows of a stuck batch are in the target, or are not.
type Resolution struct {
	Batch   string
	Loaded  bool
	Execute bool // without it nothing changes
}

// Resolve lets promotion go on past a stuck batch, whose counts it returns. It needs no lease.
func Resolve(ctx context.Context, st *store.Store, settings config.Staging, r Resolution) (Result, error) {
	for _, job := range settings.Jobs {
		at, err := readStep(ctx, st, job.Job)
		if err != nil {
			return Result{}, err
		}
		if at.State != stateStuck || at.Batch != r.Batch {
			continue
		}
		s := &stage{session: newSession(st.Client(), settings, job), store: st}
		tallies, err := s.tallies(ctx)
		switch {
		case err != nil || !r.Execute:
		case r.Loaded:
			err = s.loaded(ctx, at, tallies[at.Batch])
		default:
			err = s.take(ctx, at.reloaded())
		}
		return Result{Database: at.Database, Job: at.Job, Batches: 1, Counts: tallies[at.Batch].Counts}, err
	}
	return Result{}, fmt.Errorf("no batch %s is stuck: `srdlq status` names any that is", r.Batch)
}
