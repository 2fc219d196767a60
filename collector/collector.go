// Package collector finds the rows that Routine Load rejected, stores them, and accounts for those it cannot get.
// Start with [Open] and [Collector.Cycle].
//
// A cycle polls StarRocks, writes what it saw to the spool, fetches logs into the spool, and then settles: it stores
// letters, windows and tasks, in that order. Every step can be repeated, so a crash anywhere loses and doubles nothing.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options configure a Collector. Only Store and StateDir are required.
type Options struct {
	Store    *store.Store
	StateDir string // holds the spool; one agent at a time
	Jobs     starrocks.JobFilter
	// OtherLoads also collects from Stream Load, Broker Load and INSERT.
	OtherLoads bool
	// Duties are further resources for the lease to claim, for work that one of several agents must do.
	Duties []string

	LogRetention time.Duration // how long the BEs keep error logs; default 48 hours
	History      time.Duration // how long the store keeps tasks, beyond which one is not news; default 30 days
	LeaseTTL     time.Duration // default 2 minutes

	Concurrency   int   // logs fetched at a time; default 8
	MaxEntryBytes int64 // the largest payload to store; default 16 MiB
	MaxSpoolBytes int64 // default 1 GiB

	Logger zerolog.Logger
}

// Collector collects from one cluster. Only one of its methods may run at a time, Lease and Between aside.
type Collector struct {
	opts   Options
	bounds bounds
	client *starrocks.Client
	store  *store.Store
	lease  *store.Lease
	spool  *spool
	log    zerolog.Logger
	busy   sync.Mutex // held by a cycle

	jobs   map[int64]*job
	queue  map[string]*task // tasks with work left
	recent map[string]*task // finished tasks that StarRocks still lists

	cycle     int
	firstPoll time.Time
	listedAt  time.Time // when the latest listing of tasks began
	clock     clockReading
	hasList   bool // the cluster has been seen to list tasks
	databases int
	hidden    []starrocks.JobRef
	hiddenAt  time.Time

	migrated   bool
	auditAt    time.Time
	auditEvery time.Duration

	hosts                                       hostPaces
	storePace, searchPace, nativePace, fatePace pace
	storeErr                                    error // why storePace is resting
}

// bounds limit the collector's memory.
type bounds struct {
	queued      int // tasks and snapshots that wait for the store
	openWindows int // of a job, beside those that waiting tasks need; an older one keeps its gap and takes no more tasks
}

// Open locks the state directory and reads its spool. It does not connect to StarRocks.
func Open(opts Options) (*Collector, error) {
	opts.LogRetention = cmp.Or(opts.LogRetention, 48*time.Hour)
	opts.History = cmp.Or(opts.History, 30*24*time.Hour)
	opts.Concurrency = cmp.Or(opts.Concurrency, 8)
	opts.MaxEntryBytes = cmp.Or(opts.MaxEntryBytes, 16<<20)
	opts.MaxSpoolBytes = cmp.Or(opts.MaxSpoolBytes, 1<<30)
	spool, err := openSpool(opts.StateDir, opts.MaxSpoolBytes)
	if err != nil {
		return nil, err
	}
	c := &Collector{
		opts: opts, client: opts.Store.Client(), store: opts.Store, spool: spool, log: opts.Logger,
		lease:  opts.Store.Lease(store.LeaseOptions{Holder: spool.holder, Purpose: store.CollectPurpose, TTL: opts.LeaseTTL}),
		bounds: bounds{queued: 50_000, openWindows: 256},
		jobs:   map[int64]*job{}, queue: map[string]*task{}, recent: map[string]*task{},
	}
	if err := c.restore(); err != nil {
		return nil, errors.Join(err, spool.close())
	}
	return c, nil
}

// Lease returns the collector's lease on its jobs. A daemon has it kept between the cycles: see [store.Lease.Keep].
func (c *Collector) Lease() *store.Lease { return c.lease }

// Close gives up the lease, so that a standby takes over at once, and unlocks the state directory.
func (c *Collector) Close(ctx context.Context) error {
	return errors.Join(c.lease.Release(ctx), c.spool.close())
}

// Cycle polls once and stores all that it can. It creates the store if need be. Whatever fails is in the report, and
// is tried again by the next cycle.
func (c *Collector) Cycle(ctx context.Context) Report {
	c.busy.Lock()
	defer c.busy.Unlock()
	c.cycle++
	r := Report{StartedAt: time.Now()}
	r.PollErr = c.poll(ctx)
	c.persist()
	reachable := !errors.Is(r.PollErr, errNoPoll)
	if reachable {
		r.StoreErr = c.withStore(func() error { return c.prepare(ctx) })
	}
	if !errors.Is(r.StoreErr, store.ErrIncompatible) {
		r.More = c.fetchLogs(ctx, reachable)
	}
	if reachable && r.StoreErr == nil {
		r.StoreErr = c.withStore(func() error { return c.settle(ctx, &r) })
	}
	if reachable && r.StoreErr == nil {
		r.More = c.search(ctx) || r.More
	}
	c.forget()
	c.persist()
	c.describeState(&r)
	return r
}

// withStore runs a step that uses the store. After a failure it lets the store rest in proportion to the time lost,
// so that a store which hangs does not keep the collector from polling.
func (c *Collector) withStore(step func() error) error {
	if !c.storePace.ready() {
		return c.storeErr
	}
	began := time.Now()
	err := step()
	if err != nil {
		c.storePace.rest(began, 3)
		c.storeErr, c.migrated = err, false
		for _, j := range c.jobs {
			j.ledger = nil // some writes may have landed: only the store knows
		}
	}
	return err
}

// prepare makes sure of the store and the lease, and reads what the store knows of the work in hand.
func (c *Collector) prepare(ctx context.Context) error {
	if !c.migrated {
		done, err := c.store.Migrate(ctx)
		if err != nil {
			return err
		}
		if len(done.Created) > 0 {
			c.log.Info().Str("database", c.store.Database()).Msg("created the store")
		}
		if done.SingleReplica {
			c.log.Warn().Msg("the cluster has too few BEs for its default replication, so the store's tables have one replica")
		}
		c.migrated = true
	}
	resources := append(make([]string, 0, len(c.jobs)), c.opts.Duties...)
	for id := range c.jobs {
		resources = append(resources, store.JobResource(id))
	}
	if err := c.lease.Claim(ctx, resources); err != nil {
		return err
	}
	if err := c.loadLedgers(ctx); err != nil {
		return fmt.Errorf("read the jobs' checkpoints: %w", err)
	}
	return c.lookUpTasks(ctx)
}

// standingBy reports whether another agent collects a job.
func (c *Collector) standingBy(jobID int64) bool {
	_, ok := c.lease.Rival(store.JobResource(jobID))
	return ok && c.lease.Term(store.JobResource(jobID)) == 0
}

// keepRecentFor is the number of cycles for which a finished task is remembered after StarRocks last listed it.
const keepRecentFor = 6

// forget drops what no later cycle needs.
func (c *Collector) forget() {
	for id, t := range c.recent {
		if c.cycle-t.sighted > keepRecentFor {
			delete(c.recent, id)
		}
	}
	busy := map[int64]bool{}
	for id, t := range c.queue {
		if c.standingBy(t.JobID) && c.client.Now().Sub(t.SeenAt) > c.opts.History/2 {
			delete(c.queue, id)
			c.spool.drop(id)
			continue
		}
		busy[t.JobID] = true
	}
	for id, j := range c.jobs {
		if !busy[id] && c.standingBy(id) {
			j.Snapshots = nil
		}
		if !j.listed && !busy[id] && !j.eventful() && (j.ledger == nil || len(j.ledger.blocking) == 0) {
			delete(c.jobs, id)
		}
	}
}
