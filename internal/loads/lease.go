package loads

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/store"
)

// Exclusively runs work under a lease on a job, or returns an error that wraps busy. held says whether the lease has
// lasted so far, and will for one more write.
func Exclusively(ctx context.Context, s *store.Store, purpose, job string, ttl time.Duration, busy error, work func(held func() bool) error) error {
	lease := s.Lease(store.LeaseOptions{Holder: runs.LocalActor() + " (" + rand.Text()[:6] + ")", Purpose: purpose, TTL: ttl})
	err := lease.Claim(ctx, []string{job})
	rival, taken := lease.Rival(job)
	switch term := lease.Term(job); {
	case term != 0:
		stop := lease.Keep(context.WithoutCancel(ctx))
		err = work(func() bool { return lease.Term(job) == term })
		stop()
	case taken:
		err = fmt.Errorf("%w on %s, by %s. If that was killed, its lease ends within %s", busy, job, rival, ttl)
	case err == nil:
		err = fmt.Errorf("%w on %s, or was a moment ago: try again", busy, job)
	}
	_ = lease.Release(context.WithoutCancel(ctx)) // at worst the next holder waits for it to end
	return err
}
