package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/loads"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/starrocks"
)

// batch is letters that may be replaying, and whose rows may have been sent.
type batch struct {
	loads.Flight       // without a label for a topic
	Letters      int64 `json:"letters"` // to be sent
}

// maxHalvings bounds the loads that a page spends on finding rows which pass a trial and fail a load.
const maxHalvings = 64

// deliver sends the items that load, and counts an attempt for those that fail.
func (w *runner) deliver(ctx context.Context, to route, items []*item) error {
	failed := with(items, Fails)
	for _, loading := range to.batches(with(items, Loads)) {
		if len(loading) > 0 {
			if err := w.attempt(ctx, to, loading, failed); err != nil {
				return err
			}
			failed = nil
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return w.attempt(ctx, to, nil, failed)
}

// attempt takes some items from open to settled, in one batch unless that is refused.
func (w *runner) attempt(ctx context.Context, to route, items, failed []*item) (err error) {
	release := func() {}
	if staged, ok := to.(*stagedRoute); ok && len(items) > 0 {
		if release, err = staging.Hold(ctx, w.Store, staged.settings, staged.job); err != nil {
			return err
		}
	}
	left, got, err := w.sendBatch(ctx, to, items, failed)
	if err == nil || w.Batch == nil && !got.Arrived { // otherwise its rows may yet appear
		release()
	}
	switch {
	case err != nil || got.Arrived || len(left) == 0:
		return err
	case len(left) < len(items): // as when some verdicts have changed since the check
		return w.attempt(ctx, to, left, nil)
	}
	return w.halve(ctx, to, left, got.RowFault)
}

// sendBatch returns the items that were to load. Letters that have failed share its claim, and are let go before it is sent.
func (w *runner) sendBatch(ctx context.Context, to route, items, failed []*item) (_ []*item, got loads.Answer, err error) {
	if err := w.begin(ctx, len(items)); err != nil {
		return nil, got, err
	}
	if items, err = w.claim(ctx, items, failed); err != nil {
		return nil, got, err
	}
	if len(items) == 0 {
		return nil, got, w.settle(ctx, nil, false)
	}
	if late := w.client().Now().Sub(w.Batch.At); late > w.timeout() { // whoever resumes the run counts on this
		return nil, got, errors.Join(fmt.Errorf("claiming a batch took %s, so it was not sent", late.Round(time.Second)), w.settle(ctx, idsOf(items), false))
	}
	if !w.holdsLease() {
		return nil, got, errLeaseLost
	}
	label := w.Batch.Label
	if got, err = w.confirm(ctx, to.send(ctx, label, items)); err != nil {
		return nil, got, err
	}
	if err := w.letGo(ctx, items); err != nil {
		return nil, got, err
	}
	items = with(items, Loads)
	w.Batch.Letters = int64(len(items))
	if err = errors.Join(got.Err, w.settle(ctx, idsOf(items), got.Arrived)); err == nil && got.Arrived {
		err = w.follow(ctx, label)
	}
	return items, got, err
}

// halve finds the rows for which StarRocks refused a batch.
func (w *runner) halve(ctx context.Context, to route, items []*item, fault string) error {
	if len(items) == 1 {
		items[0].end(Fails, deadletter.Unknown, "", "It passed the trial, and StarRocks refused its load: "+fault)
		return w.attempt(ctx, to, nil, items)
	}
	if w.halvings--; w.halvings < 0 {
		return fmt.Errorf("%w: they pass the trial, and StarRocks refuses their loads", ErrMostlyFailing)
	}
	if err := w.attempt(ctx, to, items[:len(items)/2], nil); err != nil {
		return err
	}
	return w.attempt(ctx, to, items[len(items)/2:], nil)
}

func (w *runner) newLabel() string {
	return starrocks.LabelPrefix + "replay_" + w.run.ID + "_" + rand.Text()[:10]
}

func (w *runner) begin(ctx context.Context, letters int) error {
	b := &batch{Letters: int64(letters)}
	if w.Topic == "" && letters > 0 {
		if err := w.findWitness(ctx); err != nil {
			return err
		}
		b.Label, b.Witness = w.newLabel(), w.witness
	}
	b.At, w.Batch = w.client().Now(), b
	return w.save(ctx)
}

func (w *runner) findWitness(ctx context.Context) (err error) {
	if w.witness != "" {
		return nil
	}
	if err := w.client().MayStreamLoad(); err != nil {
		return fmt.Errorf("cannot replay: %w", err)
	}
	w.witness, err = w.tracker().Witness(ctx, w.Target[len(w.Database)+1:], w.newLabel())
	return err
}

// claim returns the items that are now replaying. A person may have discarded or erased others since they were read.
func (w *runner) claim(ctx context.Context, items, failed []*item) ([]*item, error) {
	ids := idsOf(slices.Concat(items, failed))
	n, err := triage.ApplyTo(ctx, w.Store, w.run, ids, triage.Change{Status: deadletter.StatusReplaying})
	if err != nil {
		return nil, err
	}
	if n != int64(len(ids)) {
		held, err := w.held(ctx)
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !slices.Contains(held, it.ID) })
	}
	return items, w.letGo(ctx, failed)
}

// held returns the ids of the letters that are replaying for the run.
func (w *runner) held(ctx context.Context) (ids []string, err error) {
	type letter struct {
		ID string `json:"id"`
	}
	query := starrocks.SQL("SELECT `id` FROM ? WHERE run_id = ? AND `status` = ?", w.Store.Table("triage"), w.run.ID, deadletter.StatusReplaying)
	if err := starrocks.Scan(ctx, w.client(), query, func(l letter) error { ids = append(ids, l.ID); return nil }); err != nil {
		return nil, fmt.Errorf("read the letters of run %s: %w", w.run.ID, err)
	}
	return ids, nil
}

var replaying = []deadletter.Status{deadletter.StatusReplaying}

// letGo gives back those of some claimed items that do not load.
func (w *runner) letGo(ctx context.Context, items []*item) error {
	failed := with(items, Fails)
	for _, step := range []struct {
		items   []*item
		status  deadletter.Status
		attempt bool
	}{
		{slices.DeleteFunc(slices.Clone(failed), (*item).spent), deadletter.StatusOpen, true},
		{slices.DeleteFunc(failed, func(it *item) bool { return !it.spent() }), deadletter.StatusParked, true},
		{with(items, Filtered), deadletter.StatusOpen, false},
	} {
		change := triage.Change{Status: step.status, From: replaying, AddAttempt: step.attempt}
		if _, err := triage.ApplyTo(ctx, w.Store, w.run, idsOf(step.items), change); err != nil {
			return err
		}
	}
	return nil
}

// confirm returns an error if the batch stays unsettled.
func (w *runner) confirm(ctx context.Context, got loads.Answer) (loads.Answer, error) {
	switch {
	case w.Batch.Label != "":
		return w.tracker().Confirm(ctx, w.Batch.Label, got)
	case got.Arrived, got.Ended:
		return got, nil
	}
	return got, got.Err
}

func (w *runner) tracker() loads.Tracker {
	return loads.Tracker{Client: w.client(), Database: w.Database, Patience: w.Config.StarRocks.Timeout.Std()}
}

// follow makes a batch that has arrived the next one's witness. A policy must see its rows before it compares others.
func (w *runner) follow(ctx context.Context, label string) error {
	if label == "" {
		return nil
	}
	enough := []starrocks.LoadState{starrocks.LoadUnknown}
	if !w.compares() {
		enough = append(enough, starrocks.LoadCommitted)
	}
	state, err := w.tracker().Await(ctx, label, enough...)
	if state == starrocks.LoadVisible {
		w.witness = label
	}
	return err
}

// settle ends the batch, given its letters that are still replaying. It can be repeated.
func (w *runner) settle(ctx context.Context, ids []string, arrived bool) error {
	change := triage.Change{Status: deadletter.StatusOpen, From: replaying}
	if arrived {
		if change.Status, change.AddAttempt = deadletter.StatusReplayed, true; w.Topic != "" {
			change.Status = deadletter.StatusSent
		}
	}
	if _, err := triage.ApplyTo(ctx, w.Store, w.run, ids, change); err != nil {
		return err
	}
	if arrived {
		w.Counts.Loaded += w.Batch.Letters
	}
	w.Batch = nil // stored with the next step
	return nil
}

// timeout is the longest that one request to StarRocks can take.
func (w *runner) timeout() time.Duration {
	if slices.ContainsFunc(w.Origins, func(o origin) bool { return o.Staged }) {
		return max(w.Config.StarRocks.Timeout, w.Config.Staging.Timeout).Std()
	}
	return w.Config.StarRocks.Timeout.Std()
}
