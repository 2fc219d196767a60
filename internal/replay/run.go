package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// record is a run's detail.
type record struct {
	scope
	Method
	Target   string `json:"target"`
	Repair   string `json:"repair"` // a digest; the jq expression is the run's note, where erasure finds it
	FromFile bool   `json:"from_file,omitempty"`
	Frozen   bool   `json:"frozen"`
	Done     int64  `json:"done"` // the number of the last letter that has been dealt with
	Counts   Counts `json:"counts"`
	Batch    *batch `json:"unsettled,omitempty"`
	Step     int64  `json:"step"` // rises with each write, so that a read can tell it from those before
}

// runner carries out one run, under the lease of its job.
type runner struct {
	Replayer
	Pace
	record
	run        *runs.Run
	holdsLease func() bool
	result     *Result

	witness  string // see [loads.Flight]
	halvings int    // left for this page
}

const (
	leasePurpose = "replay"
	// A run stops once it has tried firstLetters, and more than half of all that it has tried have failed.
	firstLetters = 100
)

// Execute replays the letters that the options select now. Letters that arrive meanwhile are left alone.
func (r Replayer) Execute(ctx context.Context, o Options) (result Result, err error) {
	result = newResult()
	s, where, err := r.survey(ctx, o, &result)
	if err != nil || result.Selected == 0 {
		return result, err
	}
	w := &runner{Replayer: r, Pace: o.Pace, result: &result}
	err = w.exclusively(ctx, s, func() (err error) {
		if err := w.closeEarlier(ctx, s); err != nil {
			return err
		}
		routes, err := r.openRoutes(ctx, s, o.Method, o.Repair, &result)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, routes.close(ctx)) }()
		w.record = record{scope: s, Method: o.Method, Target: result.Target, Repair: o.digest(), FromFile: o.Edits != nil, Counts: result.Counts}
		run := runs.Run{Kind: runs.Replay, Actor: o.Actor, Database: s.Database, JobName: s.Job, Filter: o.Filter.String(), Note: o.JQ}
		run.JobID = s.Origins[len(s.Origins)-1].JobID
		if err := run.SetDetail(w.record); err != nil {
			return err
		}
		if w.run, err = runs.Start(ctx, r.Store, run); err != nil {
			return err
		}
		err = w.run.Freeze(ctx, r.Store, where, o.Limit)
		if err == nil && o.Expect != 0 && w.run.Selected != o.Expect {
			err = fmt.Errorf("the filter now selects %d letters and not %d, so nothing was replayed", w.run.Selected, o.Expect)
		}
		if err == nil {
			w.Frozen = true
			err = w.work(ctx, routes)
		}
		return w.finish(ctx, err)
	})
	return result, err
}

// exclusively keeps two replays of one job apart, so that neither compares rows with a table that the other is changing.
func (w *runner) exclusively(ctx context.Context, s scope, work func() error) error {
	return loads.Exclusively(ctx, w.Store, leasePurpose, s.name(), w.Config.Collect.Lease.Std(), ErrBusy, func(held func() bool) error {
		w.holdsLease = held
		return work()
	})
}

// closeEarlier refuses while a batch of the job is in doubt, and ends the runs whose processes were killed between two.
func (w *runner) closeEarlier(ctx context.Context, s scope) error {
	earlier, err := Unfinished(ctx, w.Store)
	for _, u := range earlier {
		switch {
		case u.Database != s.Database || u.JobName != s.Job, w.run != nil && u.ID == w.run.ID:
		case u.Unsettled:
			return fmt.Errorf("%w in run %s of %s: first run `srdlq runs resume %[2]s --execute`", ErrUnsettled, u.ID, s.name())
		default:
			u.Outcome, u.EndedAt = runs.Interrupted, new(u.UpdatedAt)
			err = errors.Join(err, u.Save(ctx, w.Store))
		}
	}
	return err
}

// work goes through the letters that are left. The end of ctx stops it between two pages, and not within one.
func (w *runner) work(ctx context.Context, routes routes) error {
	whole := context.WithoutCancel(ctx)
	if err := w.save(whole); err != nil {
		return err
	}
	size := batchLetters
	if w.Rate > 0 {
		size = int(max(1, min(w.Rate, batchLetters)))
	}
	began, first, before := time.Now(), w.Done, w.Counts
	for w.report(); w.Done < w.run.Selected; w.report() {
		loaded, failed := w.Counts.Loaded-before.Loaded, w.Counts.Failed-before.Failed
		if !w.KeepGoing && loaded+failed >= firstLetters && failed > loaded {
			return fmt.Errorf("%w (%d of %d): mend the cause, or resume with --keep-going", ErrMostlyFailing, failed, loaded+failed)
		}
		var wait time.Duration
		if w.Rate > 0 {
			wait = time.Duration(float64(w.Done-first)/w.Rate*float64(time.Second)) - time.Since(began)
		}
		if err := poll.Pause(ctx, wait); err != nil {
			return err
		}
		letters := size
		if w.Done == first {
			letters = min(size, firstLetters)
		}
		if err := w.page(whole, routes, letters); err != nil {
			return err
		}
	}
	return nil
}

var errPageRead = errors.New("one page has been read")

func (w *runner) page(ctx context.Context, routes routes, size int) error {
	var letters []store.TriagedLetter
	last := w.run.Selected
	err := w.run.EachPage(ctx, w.Store, w.Done, size, func(page []runs.Letter) error {
		for _, l := range page {
			letters, last = append(letters, l.TriagedLetter), l.Seq
		}
		return errPageRead
	})
	if err != nil && !errors.Is(err, errPageRead) {
		return err
	}
	var decided []*item
	w.halvings = maxHalvings
	err = routes.decide(ctx, letters, func(to route, items []*item) error {
		decided = append(decided, items...)
		return w.deliver(ctx, to, items)
	})
	if err != nil {
		return err
	}
	w.Counts.countLeft(decided)
	w.result.explain(decided)
	w.Done = last
	return w.save(ctx)
}

func (w *runner) report() {
	if w.Progress != nil {
		w.Progress(Progress{RunID: w.run.ID, Done: w.Done, Total: w.run.Selected, Counts: w.Counts})
	}
}

var errLeaseLost = errors.New("the replay's lease has run out, so another may have taken over")

func (w *runner) describe() error {
	w.Step++
	w.run.Succeeded, w.run.Failed = w.Counts.Loaded, w.Counts.Failed
	w.run.Skipped = max(0, w.Done-w.run.Succeeded-w.run.Failed)
	return w.run.SetDetail(w.record)
}

// save returns when the record is readable: whoever resumes the run must not see an earlier batch in it.
func (w *runner) save(ctx context.Context) error {
	if !w.holdsLease() {
		return errLeaseLost
	}
	if err := w.describe(); err != nil {
		return err
	}
	if err := w.run.Save(ctx, w.Store); err != nil {
		return err
	}
	return w.Store.AwaitRows(ctx, "runs", starrocks.SQL("run_id = ? AND detail LIKE ?", w.run.ID, fmt.Sprintf(`%%"step":%d}`, w.Step)))
}

func (w *runner) finish(ctx context.Context, err error) error {
	if _, unknown := errors.AsType[*UnknownError](err); w.Batch != nil && !unknown {
		err = fmt.Errorf("%w; %w: `srdlq runs resume %s --execute` settles it and goes on", err, ErrUnsettled, w.run.ID)
	}
	if w.holdsLease() {
		if err = errors.Join(err, w.describe()); w.Batch != nil {
			ctx = context.WithoutCancel(ctx) // it has failed, even if it was also interrupted
		}
		err = w.run.Finish(ctx, w.Store, err)
	}
	w.summarize()
	return err
}

func (w *runner) summarize() {
	r := w.result
	r.Job, r.Target, r.ToTopic, r.Run = w.name(), w.Target, w.Topic != "", w.run
	r.Selected, r.Counts, r.Untried = w.run.Selected, w.Counts, w.run.Selected-w.Done
}
