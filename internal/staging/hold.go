package staging

import (
	"context"
	"errors"
	"fmt"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/poll"
	"github.com/srdlq/srdlq/store"
)

// A load into a target with an ordering column compares its rows with a snapshot, so of two at once the older row could
// land last. A promoter keeps its own lease for good, and so the two take turns otherwise: a promoter reads back the
// step loading and then looks for a hold, and a replay reads back its hold and then looks for that step.
const holdPurpose = "hold_promotion"

// Hold keeps promotion from loading a job's target, where that has an ordering column, for the time of one [Load].
// Call release once that load is visible or has failed. If that is not known, leave the hold to expire.
func Hold(ctx context.Context, st *store.Store, settings config.Staging, job config.StagedJob) (release func(), err error) {
	if job.OrderBy == "" {
		return func() {}, nil
	}
	// Only one replay of a job is at work, so the next may take over from one that was killed.
	name, timeout := job.Job.String(), settings.Timeout.Std()
	lease := st.Lease(store.LeaseOptions{Holder: "a replay of " + name, Purpose: holdPurpose, TTL: 4 * timeout})
	release = func() { _ = lease.Release(ctx) } // at worst promotion waits for it to expire
	for waited := range poll.Tries(ctx) {
		at, err := readStep(ctx, st, job.Job)
		if err == nil && at.State != stateLoading {
			if err = lease.Claim(ctx, []string{name}); lease.Term(name) != 0 {
				if at, err = readStep(ctx, st, job.Job); err == nil && at.State != stateLoading {
					return release, nil
				}
			}
			release()
		}
		if waited > timeout {
			return nil, errors.Join(fmt.Errorf("promotion has not let go of %s.%s within %s: if no agent runs, `srdlq staging promote` finishes its batch",
				job.Job.Database, job.Target, timeout), err)
		}
	}
	return nil, ctx.Err()
}

// giveWay returns [ErrWaiting] while there is a [Hold].
func (s *stage) giveWay(ctx context.Context) error {
	if s.job.OrderBy == "" {
		return nil
	}
	holders, err := s.store.LeaseHolders(ctx, holdPurpose)
	if holders[s.job.Job.String()] != "" {
		return waiting("a replay is loading " + s.job.Target)
	}
	return err
}
