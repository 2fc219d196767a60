package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// leaseWrite is what a holder remembers of a row that it sent.
type leaseWrite struct {
	nonce   string
	epoch   int64
	began   time.Time // on the monotonic clock
	expires time.Time // on the cluster's
}

// leaseTurn is the label of the next write, which every holder that has read the same rows arrives at.
type leaseTurn struct {
	base, suffix string
	spentAt      time.Time // when the label was first found taken, or was taken, with no row to show for it
}

const (
	leaseTries = 6 // writes in one call, when other holders keep winning the label
	leaseWaits = 3 // of those, how many may wait for a load to become visible
)

var (
	errLeaseUnseen    = errors.New("a write to the leases table is still running or not yet visible")
	errLeaseContended = errors.New("other holders kept writing first")
)

// settle reads and writes until the holder's row lists all that it can have of some resources.
func (l *Lease) settle(ctx context.Context, resources []string) (err error) {
	defer func() {
		if err != nil && ctx.Err() == nil {
			l.failedAt = l.store.client.Now()
		}
	}()
	if err := l.read(ctx); err != nil {
		return err
	}
	for tries, waits := 0, 0; ; tries++ {
		if own := l.own(); l.isRival(own) && l.isLive(own) && own.Nonce != "" {
			return fmt.Errorf("another process has taken over the name %s: give each agent a state directory of its own", l.opts.Holder)
		}
		list, due := l.plan(resources)
		switch {
		case !due:
			return nil
		case waits > leaseWaits:
			return errLeaseUnseen
		case tries == leaseTries:
			return errLeaseContended
		}
		top := l.top()
		// A process that runs once would never see a spent label out, so it passes one at its last try.
		impatient := waits == leaseWaits && l.granted.nonce == "" && !l.isLive(top)
		refusal := l.write(ctx, list, l.label(top, impatient))
		// Read whatever the answer: a load whose reply was lost may have committed.
		if err := l.read(ctx); err != nil {
			return err
		}
		switch {
		case l.granted.nonce == l.sent.nonce:
		case refusal != nil && !errors.Is(refusal, starrocks.ErrLabelUsed):
			return refusal
		case l.top().Nonce == top.Nonce:
			waits++
			if err := l.awaitTurn(ctx, waits); err != nil {
				return err
			}
		}
	}
}

// awaitTurn gives the load that has the label a moment to become visible, and reads again.
func (l *Lease) awaitTurn(ctx context.Context, waits int) error {
	if l.turn.spentAt.IsZero() {
		l.turn.spentAt = l.store.client.Now()
	}
	select {
	case <-time.After(min(50*time.Millisecond, l.opts.TTL/100) << (waits - 1)):
		return l.read(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// plan returns what the holder's row should list, and whether it must be written.
func (l *Lease) plan(resources []string) (list []string, due bool) {
	own := l.own()
	incumbents := l.incumbents()
	list = []string{}
	for _, resource := range resources {
		_, taken := l.rivals[resource]
		switch {
		case l.terms[resource] != 0:
			list = append(list, resource)
		case taken:
		case !inSorted(own.Resources, resource) &&
			slices.ContainsFunc(incumbents, func(r leaseRow) bool { return inSorted(r.Resources, resource) }):
			// Only a write can show that the store is back, and so start the incumbent's head start.
			due = due || !l.recoveredAt.After(l.failedAt)
		default:
			list, due = append(list, resource), true
		}
	}
	if len(list) == 0 {
		return list, due || len(own.Resources) > 0 && l.isLive(own) && !l.isRival(own)
	}
	return list, due || l.renewalDue() || !slices.Equal(list, own.Resources)
}

// incumbents returns the expired leases whose renewal an outage may have stopped, until a quarter of the TTL after it.
// Their holders get that long to come back, because their spools hold what happened meanwhile.
func (l *Lease) incumbents() []leaseRow {
	if l.recoveredAt.After(l.failedAt) && l.readAt.Sub(l.recoveredAt) >= l.opts.TTL/4 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.rows), func(row leaseRow) bool {
		return !l.isRival(row) || l.isLive(row) || l.failedAt.Before(row.expires().Add(-l.opts.TTL/12))
	})
}

func (l *Lease) top() leaseRow {
	if len(l.rows) == 0 {
		return leaseRow{}
	}
	return l.rows[len(l.rows)-1]
}

// label returns the label of the write that follows top. It gains the time when there is no top, as labels outlive a
// dropped table; and when it has long been spent with no row to show, as after the top row was deleted by hand.
// Otherwise it stays the same from one try to the next, so that an earlier try cannot land after a later one.
func (l *Lease) label(top leaseRow, impatient bool) string {
	now, patience := l.store.client.Now(), l.opts.TTL/4
	bucket := "_" + strconv.FormatInt(now.Truncate(patience).UnixMilli(), 10)
	base := fmt.Sprintf("%slease_%s_%d_%s", starrocks.LabelPrefix, l.opts.Purpose, top.Epoch+1, top.Nonce)
	switch {
	case base != l.turn.base && top.Nonce != "":
		l.turn = leaseTurn{base: base}
	case base != l.turn.base, impatient, !l.turn.spentAt.IsZero() && now.Sub(l.turn.spentAt) > patience:
		l.turn = leaseTurn{base: base, suffix: bucket}
	}
	return l.turn.base + l.turn.suffix
}

func (l *Lease) write(ctx context.Context, list []string, label string) error {
	size := len("[")
	for _, resource := range list {
		size += len(resource) + len(`"",`)
	}
	if size > payloadWidth {
		return fmt.Errorf("%d resources take %d bytes, and the limit is %d: share the jobs among several agents", len(list), size, payloadWidth)
	}
	l.writes++
	l.sent = leaseWrite{nonce: l.process + strconv.FormatInt(l.writes, 10), epoch: l.top().Epoch + 1, began: time.Now()}
	l.sent.expires = l.store.client.Now().Add(l.opts.TTL).Truncate(time.Millisecond)
	row := leaseRow{
		Purpose: l.opts.Purpose, HolderID: l.holderID, Holder: fit(l.opts.Holder, 1024), Epoch: l.sent.epoch, Nonce: l.sent.nonce,
		ListID: l.sent.nonce, Resources: list, ExpiresAt: l.sent.expires, ExpiresMS: l.sent.expires.UnixMilli(),
	}
	if own := l.own(); l.wrote(own) && slices.Equal(list, own.Resources) {
		row.ListID = own.ListID
	}
	return starrocks.WriteOnce(ctx, l.store.client, l.store.opts.Database, "leases", label, row)
}
