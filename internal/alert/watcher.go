package alert

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
)

// Lease is the collector's, which must claim the config's [Duty].
type Lease interface {
	Term(resource string) int64
	Rival(resource string) (holder string, ok bool)
}

// WatcherOptions configure a Watcher. All are required.
type WatcherOptions struct {
	Config   *config.Config
	Store    *store.Store
	Lease    Lease
	StateDir string
	Log      zerolog.Logger
}

// Watcher keeps an agent's alerts. Observe and Save are for one goroutine; each courier may have its own.
type Watcher struct {
	opts     WatcherOptions
	duty     string
	ledger   *ledger
	couriers []*Courier

	term        int64 // under which the store's alerts were read
	evaluatedAt time.Time
}

// NewWatcher reads what the last run left in the state directory. It does not connect.
func NewWatcher(opts WatcherOptions) (*Watcher, error) {
	if err := Validate(opts.Config); err != nil {
		return nil, err
	}
	w := &Watcher{opts: opts, duty: Duty(opts.Config), ledger: openLedger(filepath.Join(opts.StateDir, "alerts.json"), opts.Log)}
	for _, r := range opts.Config.Alerts.Receivers {
		w.couriers = append(w.couriers, &Courier{sender: newSender(opts.Config.Alerts, r), ledger: w.ledger, now: opts.Store.Client().Now})
	}
	return w, nil
}

// Couriers returns one for each receiver. None may deliver before the first Observe has returned, as only then is it
// known whether the alerts of the last run are still this agent's.
func (w *Watcher) Couriers() []*Courier { return w.couriers }

// Observe evaluates the rules, if that is due and this agent's duty, and stores what has changed.
func (w *Watcher) Observe(ctx context.Context, report collector.Report) error {
	term := w.opts.Lease.Term(w.duty)
	if _, rival := w.opts.Lease.Rival(w.duty); term == 0 && (rival || w.ledger.Standby) {
		// While the lease cannot be read or taken, a standby stays one: the other agent is reporting the same outage.
		w.ledger.change(func() { w.ledger.standBy(w.opts.Store.Client().Now().Truncate(time.Second)) })
		return nil
	}
	var err error
	// Cycles that are as far apart as the interval must not miss it by a hair.
	if takeover := term != 0 && term != w.term && report.StoreErr == nil; takeover || time.Since(w.evaluatedAt) >= w.opts.Config.Alerts.Interval.Std()*9/10 {
		err = w.evaluate(ctx, &report, term)
	}
	if !reachedStore(&report) {
		return nil // any error is most likely the same fault, which the agent reports
	}
	return errors.Join(err, w.Save(ctx))
}

func (w *Watcher) evaluate(ctx context.Context, report *collector.Report, term int64) (loadErr error) {
	w.evaluatedAt = time.Now()
	reach := needsStore
	switch {
	case unreachable(report), term == 0 && report.StoreErr == nil: // the second is a lease that is changing hands
		reach = needsAgent
	case term != 0 && term != w.term:
		if loadErr = w.ledger.load(ctx, w.opts.Config, w.opts.Store); loadErr == nil {
			w.term = term
		} else {
			reach = needsAgent
		}
	}
	s := &scope{config: w.opts.Config, store: w.opts.Store, report: report, mutes: w.ledger.Mutes, failed: loadErr != nil}
	result := s.evaluate(ctx, reach)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.ledger.change(func() {
		w.ledger.Standby, w.ledger.Mutes = false, s.mutes
		w.ledger.apply(result, w.duty, s.now)
		w.forgetOldReceivers(s.now)
	})
	if report.PollErr != nil {
		result.err = nil // the jobs that the cycle could not list, nor could the rules
	}
	return cmp.Or(loadErr, result.err)
}

func (w *Watcher) forgetOldReceivers(now time.Time) {
	for _, e := range w.ledger.Entries {
		before := len(e.Told)
		maps.DeleteFunc(e.Told, func(name string, _ time.Time) bool {
			return e.State == Resolved && !slices.ContainsFunc(w.couriers, func(c *Courier) bool { return c.Name() == name })
		})
		if len(e.Told) != before {
			e.touch(now)
		}
	}
}

// Save stores what has changed, such as who has been told, if this agent has the duty.
func (w *Watcher) Save(ctx context.Context) error {
	if term := w.opts.Lease.Term(w.duty); term == 0 || term != w.term {
		return nil
	}
	return w.ledger.save(ctx, w.opts.Store)
}
