package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/srdlq/srdlq/deadletter"
)

// CollectPurpose is that of the lease under which a job's letters, tasks and windows are written.
const CollectPurpose = "collect"

// JobResource is the name by which a lease lists a job.
func JobResource(jobID int64) string { return strconv.FormatInt(jobID, 10) }

// LeaseOptions configure a [Lease].
type LeaseOptions struct {
	// Holder names this process, and no other that runs at the same time. Restarted under the same name, it does not wait.
	Holder string
	// Purpose is a word such as "collect". Leases of different purposes do not exclude each other.
	Purpose string
	// TTL is how long the lease outlasts its holder; default 2 minutes. It is renewed every TTL/2. It should be four
	// times the client's timeout or more, since [Lease.Term] leaves a write a third of it to finish.
	TTL time.Duration
}

// Lease is one holder's exclusive right to a set of resources, for one purpose. It is safe for concurrent use.
//
// It is one row of the table leases, so it costs the same loads however much it covers. Two rules keep holders apart:
//
//   - Every write, renewals too, goes under a label made from the newest row of the purpose. StarRocks accepts a label
//     once, so a write that rests on a stale read, or arrives late, is refused.
//   - A resource is held only once a read shows the holder's own latest row listing it, and no other live row. Of two
//     rows the later is never visible without the earlier, so this stands even if StarRocks has forgotten the label.
//     It also settles lost replies and publish timeouts: what counts is what is read, not what a load answered.
type Lease struct {
	store    *Store
	opts     LeaseOptions
	holderID string
	process  string // starts each nonce, to tell this process's rows from others under the same name

	busy   chan struct{} // held during I/O; guards the fields down to mu
	wanted []string      // sorted
	rows   []leaseRow    // as last read
	readAt time.Time     // when that read began
	sent   leaseWrite    // the latest write, whatever became of it
	writes int64
	turn   leaseTurn
	// failedAt is when the store last failed, and recoveredAt when the first write after that was seen.
	failedAt, recoveredAt time.Time

	mu       sync.RWMutex // changing what follows takes busy as well
	granted  leaseWrite   // the latest write that was read back
	terms    map[string]int64
	lastTerm int64
	rivals   map[string]string // the holder of each resource that another live lease lists
}

// Lease returns a lease that holds nothing yet. It does not connect.
func (s *Store) Lease(opts LeaseOptions) *Lease {
	opts.TTL = cmp.Or(opts.TTL, 2*time.Minute)
	return &Lease{
		store: s, opts: opts, holderID: deadletter.NewID(opts.Holder), process: rand.Text()[:16],
		busy: make(chan struct{}, 1), terms: map[string]int64{},
	}
}

var purposeSyntax = regexp.MustCompile(`^\w{1,32}$`) // it goes into a load label

func (o LeaseOptions) validate() error {
	switch {
	case o.Holder == "":
		return errors.New("its holder has no name")
	case !purposeSyntax.MatchString(o.Purpose):
		return errors.New("its purpose must be 1 to 32 letters, digits or underscores")
	case o.TTL < 0:
		return fmt.Errorf("its TTL is %s, must be positive", o.TTL)
	}
	return nil
}

// Claim makes resources the whole set that the holder wants. It takes those that no other live lease lists, drops
// those no longer wanted, and renews the lease when due; otherwise it costs one small query. That a rival has a
// resource is no error: [Lease.Term] says what is held, also after an error.
func (l *Lease) Claim(ctx context.Context, resources []string) error {
	return l.exclusively(ctx, "claim", func() error {
		l.want(resources)
		return l.settle(ctx, l.wanted)
	})
}

// Release gives up every resource, so that a rival's next Claim takes them. If it fails, the rival waits for the TTL.
func (l *Lease) Release(ctx context.Context) error {
	return l.exclusively(ctx, "release", func() error {
		l.want(nil)
		if l.writes == 0 {
			return nil
		}
		return l.settle(ctx, nil)
	})
}

// Keep renews the lease in the background until ctx ends or stop has returned, so that it outlasts a long cycle or a
// sparse schedule. It takes nothing new, and does no I/O while Claim is called often enough. A failure is tried again;
// one that lasts, Claim reports.
func (l *Lease) Keep(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { l.renew(ctx) })
	return func() {
		cancel()
		keeper.Wait()
	}
}

func (l *Lease) renew(ctx context.Context) {
	ticker := time.NewTicker(max(l.opts.TTL/24, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = l.exclusively(ctx, "renew", func() error {
				if len(l.terms) == 0 || !l.renewalDue() {
					return nil
				}
				return l.settle(ctx, slices.Sorted(maps.Keys(l.terms)))
			})
		}
	}
}

// Term returns 0 unless a resource is held, with time left for a write to finish. Otherwise its value changes whenever
// another holder may have had the resource in between, so what was cached under another term is stale. It does no I/O.
func (l *Lease) Term(resource string) int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.timeLeft() < l.opts.TTL/3 {
		return 0
	}
	return l.terms[resource]
}

// Rival returns the other holder whose lease, live at the last read, lists a resource. It does no I/O.
func (l *Lease) Rival(resource string) (holder string, ok bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	holder, ok = l.rivals[resource]
	return holder, ok
}

func (l *Lease) exclusively(ctx context.Context, action string, do func() error) error {
	err := l.opts.validate()
	if err == nil {
		select {
		case l.busy <- struct{}{}:
			defer func() { <-l.busy }()
			err = do()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return fmt.Errorf("%s the lease to %s: %w", action, l.opts.Purpose, err)
	}
	return nil
}

func (l *Lease) want(resources []string) {
	l.wanted = slices.Compact(slices.Sorted(slices.Values(resources)))
	l.dropTerms(func(resource string) bool { return !inSorted(l.wanted, resource) })
}

func (l *Lease) dropTerms(lost func(resource string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.terms, func(resource string, _ int64) bool { return lost(resource) })
}

// timeLeft goes by whichever clock is less kind. The cluster's is the one that rivals use, but can be set back; the
// monotonic one cannot, but stands still while the machine sleeps.
func (l *Lease) timeLeft() time.Duration {
	if l.granted.nonce == "" {
		return 0
	}
	return min(l.granted.expires.Sub(l.store.client.Now()), l.opts.TTL-time.Since(l.granted.began))
}

func (l *Lease) renewalDue() bool { return l.timeLeft() <= l.opts.TTL/2 }

func inSorted(sorted []string, s string) bool {
	_, found := slices.BinarySearch(sorted, s)
	return found
}
