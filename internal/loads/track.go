// Package loads puts rows into a job's table as the job would, and learns what became of a load whose answer was lost.
// Start with [Exclusively], [Prepare] and [Tracker].
package loads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/starrocks"
)

// ErrUnsettled means that it is not known yet whether a batch has arrived.
var ErrUnsettled = errors.New("a batch is not settled")

// Flight is a load that may have been sent. Store it first, and send it within one timeout of At.
type Flight struct {
	Label string    `json:"label,omitempty"`
	At    time.Time `json:"at"`
	// Witness labels a transaction of the same database that had ended before At. The FE forgets the oldest first, so
	// while it knows the witness, a label that it does not know was never used.
	Witness string `json:"witness,omitempty"`
}

// Tracker follows the loads of one database by their labels.
type Tracker struct {
	Client   *starrocks.Client
	Database string
	Patience time.Duration // with a load that is still running
}

// Witness makes a first witness: a load of nothing, which ends at once whether StarRocks takes it or not. It also shows
// that the user may load, and that labels can be looked up, before any row depends on that. It returns label, or "".
func (t Tracker) Witness(ctx context.Context, table, label string) (string, error) {
	if _, err := t.Client.StreamLoad(ctx, starrocks.Load{Database: t.Database, Table: table, Label: label}); err != nil {
		return "", err
	}
	state, err := t.Client.LoadState(ctx, t.Database, label)
	if state != starrocks.LoadVisible && state != starrocks.LoadAborted {
		return "", err
	}
	return label, err
}

// Await waits until a load is visible, or in one of some other states.
func (t Tracker) Await(ctx context.Context, label string, others ...starrocks.LoadState) (state starrocks.LoadState, err error) {
	for waited := range poll.Tries(ctx) {
		state, err = t.Client.LoadState(ctx, t.Database, label)
		if err != nil || state == starrocks.LoadVisible || slices.Contains(others, state) {
			return state, err
		}
		if waited > t.Patience {
			return state, fmt.Errorf("load %s is still in the state %s", label, state)
		}
	}
	return state, ctx.Err()
}

// Confirm checks any answer but success against the label, since a load can be reported failed after it has committed.
// With an error the load stays unsettled.
func (t Tracker) Confirm(ctx context.Context, label string, got Answer) (Answer, error) {
	if got.Arrived {
		return got, nil
	}
	state, err := t.Await(ctx, label, starrocks.LoadCommitted, starrocks.LoadAborted, starrocks.LoadUnknown)
	switch {
	case err != nil:
		return got, errors.Join(got.Err, err)
	case state == starrocks.LoadVisible, state == starrocks.LoadCommitted:
		return Answer{Arrived: true}, nil
	case state == starrocks.LoadUnknown && !got.Ended:
		return got, got.Err // the request may still be on its way
	}
	return got, nil
}

// LookUp learns what became of a load that an earlier process may have sent, given the longest that a request can take.
func (t Tracker) LookUp(ctx context.Context, f Flight, timeout time.Duration) (known, arrived bool, err error) {
	// A load is sent within one timeout of At, and takes at most one each to reach the FE and the BE.
	wait := f.At.Add(3 * timeout).Sub(t.Client.Now())
	state, err := t.Await(ctx, f.Label, starrocks.LoadCommitted, starrocks.LoadAborted, starrocks.LoadUnknown)
	switch {
	case err != nil:
		return false, false, err
	case state != starrocks.LoadUnknown:
		return true, state != starrocks.LoadAborted, nil
	case wait > 0:
		return false, false, fmt.Errorf("%w: load %s has not reached StarRocks, but still could. Try again in %s", ErrUnsettled, f.Label, wait.Truncate(time.Second)+time.Second)
	case f.Witness == "":
		return false, false, nil
	}
	state, err = t.Client.LoadState(ctx, t.Database, f.Witness) // second, since the FE may forget both in between
	return state != starrocks.LoadUnknown, false, err
}
