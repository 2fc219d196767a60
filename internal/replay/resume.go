package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Resumption says how to go on with a run.
type Resumption struct {
	RunID   string // or its beginning
	Execute bool   // without it nothing changes, and the result's notes say what would
	Edits   *Edits // those that the run began with, if any
	// Arrived is a person's word on a batch that gave an [*UnknownError]. It is refused if StarRocks knows better.
	Arrived *bool
	Pace
}

// Resume settles the batch that a run left in doubt, if any, and replays the rest of its letters in the same way.
func (r Replayer) Resume(ctx context.Context, o Resumption) (Result, error) {
	result := newResult()
	w := &runner{Replayer: r, Pace: o.Pace, result: &result}
	if err := errors.Join(o.Validate(), w.load(ctx, o.RunID)); err != nil {
		return result, err
	}
	if !o.Execute {
		w.summarize()
		_, _, err := w.learn(ctx, o.Arrived)
		return result, err
	}
	err := w.exclusively(ctx, w.scope, func() error {
		if err := w.load(ctx, w.run.ID); err != nil { // it may have moved on until the lease was ours
			return err
		}
		held, arrived, err := w.learn(ctx, o.Arrived)
		if _, unknown := errors.AsType[*UnknownError](err); err != nil && !unknown {
			return err
		}
		w.run.Outcome, w.run.Error, w.run.EndedAt = runs.Running, "", nil
		if err == nil {
			err = w.goOn(ctx, held, arrived, o.Edits)
		}
		return w.finish(ctx, err)
	})
	return result, err
}

func (w *runner) load(ctx context.Context, id string) (err error) {
	if w.run, err = runs.Find(ctx, w.Store, id); err != nil {
		return err
	}
	if w.run.Kind != runs.Replay {
		return fmt.Errorf("run %s is of the kind %s, and only a replay is resumed: run that command again", w.run.ID, w.run.Kind)
	}
	w.record, err = runs.Detail[record](w.run)
	switch {
	case err != nil:
		return err
	case w.run.Outcome == runs.Done:
		return fmt.Errorf("run %s is done: to try its open letters again, run `srdlq replay --run %[1]s`", w.run.ID)
	case !w.Frozen:
		return fmt.Errorf("run %s has not selected its letters, and has loaded nothing: run `srdlq replay` again", w.run.ID)
	}
	return nil
}

func (w *runner) goOn(ctx context.Context, held []string, arrived bool, edits *Edits) (err error) {
	if b := w.Batch; b != nil {
		if err := w.settle(ctx, held, arrived); err != nil {
			return err
		}
		if arrived {
			if err := w.follow(ctx, b.Label); err != nil {
				return err
			}
		}
	}
	if err := w.closeEarlier(ctx, w.scope); err != nil {
		return err
	}
	repair := Repair{JQ: w.run.Note, Edits: edits}
	if repair.digest() != w.Repair {
		if w.FromFile || edits != nil {
			return fmt.Errorf("run %s goes on only with the edits that it began with, if any: give the same file with --from, or start a new replay", w.run.ID)
		}
		return fmt.Errorf("the jq expression of run %s has been erased: start a new replay", w.run.ID)
	}
	routes, err := w.openRoutes(ctx, w.scope, w.Method, repair, w.result)
	if err != nil {
		return err
	}
	return errors.Join(w.work(ctx, routes), routes.close(ctx))
}

// learn finds out whether the unsettled batch arrived, and returns its letters that are still replaying.
func (w *runner) learn(ctx context.Context, word *bool) (held []string, arrived bool, err error) {
	b := w.Batch
	if b == nil {
		if word != nil {
			err = fmt.Errorf("run %s has no batch in doubt: leave out --batch", w.run.ID)
		}
		return nil, false, err
	}
	if held, err = w.held(ctx); err != nil {
		return nil, false, err
	}
	known, arrived, err := w.lookUp(ctx, b)
	switch {
	case err != nil:
		return nil, false, err
	case known && word != nil && *word != arrived:
		return nil, false, errors.New("StarRocks knows what became of the batch, and it is not what --batch says: leave that out")
	case known, len(held) == 0:
	case word == nil:
		return nil, false, &UnknownError{RunID: w.run.ID, Target: w.Target, Label: b.Label, Letters: int64(len(held)), At: b.At}
	default:
		arrived = *word
	}
	if len(held) > 0 {
		w.result.note("%d letters were left replaying. %s", len(held), map[bool]string{
			true: "Their batch arrived, so they are not sent again.", false: "Their batch did not arrive, so they are tried again.",
		}[arrived])
	}
	return held, arrived, nil
}

func (w *runner) lookUp(ctx context.Context, b *batch) (known, arrived bool, err error) {
	if b.Label == "" {
		return b.Letters == 0, false, nil
	}
	return w.tracker().LookUp(ctx, b.Flight, w.timeout())
}

// UnfinishedRun is a replay that is at work, was killed, or has stopped with a batch in doubt.
type UnfinishedRun struct {
	runs.Run
	Unsettled bool `json:"unsettled"` // letters may be replaying
}

// Silence is longer than a run that is at work takes from one step to the next.
const Silence = 15 * time.Minute

// Stuck reports whether the run waits for a person, given how long one that is at work may be silent.
func (u UnfinishedRun) Stuck(now time.Time, silence time.Duration) bool {
	return u.Outcome != runs.Running || now.Sub(u.UpdatedAt) >= silence
}

// Unfinished returns such runs, oldest first.
func Unfinished(ctx context.Context, s *store.Store) ([]UnfinishedRun, error) {
	const unsettled = `detail LIKE '%"unsettled":%'`
	found, err := starrocks.Select[UnfinishedRun](ctx, s.Client(),
		"SELECT ?, "+unsettled+" AS unsettled FROM ? WHERE `kind` = ? AND (`outcome` = ? OR "+unsettled+") ORDER BY started_us",
		starrocks.Columns[runs.Run](), s.Table("runs"), runs.Replay, runs.Running)
	if err != nil {
		return nil, fmt.Errorf("read runs: %w", err)
	}
	return found, nil
}
