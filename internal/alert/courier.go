package alert

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/srdlq/srdlq/internal/config"
)

const (
	// Alertmanager ends an alert that is not sent again, so that one does not outlive the agent for long.
	resendEvery = time.Minute
	resendGrace = 5 * resendEvery

	maxBackoff = time.Minute
)

// Courier keeps one receiver up to date. It has no queue: what is due follows from the alerts and from what the
// receiver was last told, so one that is down costs no memory, and on its return hears how things stand.
type Courier struct {
	*sender
	ledger *ledger
	now    func() time.Time // the cluster's

	waiting  map[config.Severity]time.Time // since when each group has had news
	resentAt time.Time

	err     error
	retryAt time.Time
	backoff time.Duration

	sent, failed atomic.Int64
}

// Name returns the receiver's.
func (c *Courier) Name() string { return c.receiver.Name }

// Sent returns how many messages were delivered.
func (c *Courier) Sent() int64 { return c.sent.Load() }

// Failed returns how many attempts failed for all their retries.
func (c *Courier) Failed() int64 { return c.failed.Load() }

// Deliver sends what is due, and is to be called often. After a failure it backs off, and returns that error meanwhile.
func (c *Courier) Deliver(ctx context.Context) error {
	if time.Now().Before(c.retryAt) {
		return c.err
	}
	if c.err = c.deliver(ctx, c.config.GroupWait.Std(), resendGrace); c.err == nil {
		c.backoff = 0
		return nil
	}
	c.backoff = min(max(2*c.backoff, time.Second), maxBackoff)
	c.retryAt = time.Now().Add(c.backoff)
	return c.err
}

// Flush is Deliver for an agent that is about to exit: nothing waits for company, and Alertmanager is asked to keep
// the alerts until a later run.
func (c *Courier) Flush(ctx context.Context) error {
	return c.deliver(ctx, 0, max(c.config.Repeat.Std(), resendGrace))
}

func (c *Courier) deliver(ctx context.Context, wait, grace time.Duration) error {
	records := c.ledger.records()
	if c.receiver.Type == config.Alertmanager { // it does its own grouping and repeating
		m := c.compose(records)
		if len(m.items) == 0 || !m.hasNews() && time.Since(c.resentAt) < resendEvery {
			return nil
		}
		m.grace = grace
		err := c.tell(ctx, m)
		if err == nil {
			c.resentAt = time.Now()
		}
		return err
	}
	if c.waiting == nil {
		c.waiting = map[config.Severity]time.Time{}
	}
	var errs []error
	for _, severity := range []config.Severity{config.Critical, config.Warning} {
		m := c.compose(slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Severity != severity }))
		if !m.hasNews() {
			delete(c.waiting, severity)
		} else if c.waiting[severity].IsZero() {
			c.waiting[severity] = time.Now()
		}
		if m.reminder && !m.hasNews() || m.hasNews() && time.Since(c.waiting[severity]) >= wait {
			err := c.tell(ctx, m)
			if errs = append(errs, err); err == nil {
				delete(c.waiting, severity)
			}
		}
	}
	return errors.Join(errs...)
}

// compose says what the receiver should hear of some alerts.
func (c *Courier) compose(records []record) message {
	var m message
	for _, r := range records {
		toldAt, told := r.Told[c.Name()]
		wanted := r.Severity == config.Critical || c.receiver.MinSeverity != config.Critical
		switch {
		case r.State == Firing && !r.Muted && wanted:
			m.items = append(m.items, item{r.Alert, !told})
			m.reminder = m.reminder || told && c.now().Sub(toldAt) >= c.config.Repeat.Std()
		case told && r.State == Resolved:
			m.items = append(m.items, item{r.Alert, true})
		case told && r.Muted && c.receiver.Type == config.Alertmanager: // else it would go on paging
			r.State, r.ResolvedAt = Resolved, c.now()
			m.items = append(m.items, item{r.Alert, true})
		}
	}
	return m
}

// tell records a message only once it has been delivered. A crash in between repeats it, which is the lesser harm.
func (c *Courier) tell(ctx context.Context, m message) error {
	if err := c.send(ctx, m); err != nil {
		c.failed.Add(1)
		return err
	}
	c.sent.Add(1)
	now := c.now().Truncate(time.Second)
	c.ledger.change(func() {
		for _, it := range m.items {
			if !it.news && (!m.reminder || c.receiver.Type == config.Alertmanager) {
				continue
			}
			e := c.ledger.Entries[it.ID]
			if e == nil && it.State == Firing && !c.ledger.Standby { // it resolved during the request, which is now owed
				it.State, it.ResolvedAt = Resolved, now
				c.ledger.Entries[it.ID] = &entry{record: record{Alert: it.Alert, Told: map[string]time.Time{c.Name(): now}}}
			} else if e != nil {
				e.noteTold(c.Name(), it.State, now)
			}
		}
	})
	return nil
}

func (e *entry) noteTold(receiver string, state State, now time.Time) {
	if e.Told == nil {
		e.Told = map[string]time.Time{}
	}
	if e.Told[receiver] = now; state != Firing {
		delete(e.Told, receiver)
	}
	e.touch(now)
}
