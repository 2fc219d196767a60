package collector

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

const (
	// fetchBudget is how long a cycle goes on starting downloads. A backlog must not hold up the next poll,
	// since StarRocks forgets tasks sooner than it deletes logs.
	fetchBudget = 5 * time.Second
	// probeFor is how long a log is looked for on nodes that become known, when the cluster will not list them.
	probeFor = 10 * time.Minute
)

var errResting = errors.New("the node failed a moment ago")

// needsLog reports whether a task's log is still to be fetched.
func (c *Collector) needsLog(t *task) bool {
	return t.FetchState == store.FetchPending && !t.hopeless && !c.spool.has(t.ID)
}

// fetcher is one cycle's round of downloads.
type fetcher struct {
	*Collector
	bySQL    bool
	backends func() ([]string, bool)
}

// fetchLogs puts the logs of queued tasks in the spool, oldest first, and reports whether it left some for later.
func (c *Collector) fetchLogs(ctx context.Context, feReachable bool) bool {
	var wanted []*task
	for _, t := range c.queue {
		// A task listed without counts usually has them a moment later, and turns out clean.
		if c.needsLog(t) && !c.standingBy(t.JobID) && (!t.Guess || t.suspected) {
			wanted = append(wanted, t)
		}
	}
	slices.SortFunc(wanted, func(a, b *task) int { return a.time().Compare(b.time()) })
	c.hosts.newCycle()
	f := fetcher{Collector: c, bySQL: feReachable, backends: sync.OnceValues(func() ([]string, bool) {
		hosts, complete, _ := c.client.Backends(ctx) // on an error these are the nodes met so far
		return hosts, complete
	})}
	var left atomic.Bool
	var group errgroup.Group
	group.SetLimit(c.opts.Concurrency)
	began := time.Now()
	for _, t := range wanted {
		group.Go(func() error {
			switch {
			case ctx.Err() != nil || time.Since(began) > fetchBudget:
				left.Store(true)
			case !c.spool.hasRoom():
				t.failure = deadletter.GapSpoolFull
				left.Store(true)
			case t.LogURL != "" || feReachable:
				f.fetch(ctx, t)
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is on its task
	return left.Load()
}

func (f fetcher) fetch(ctx context.Context, t *task) {
	var log []byte
	var err error
	if t.LogURL != "" {
		log, err = f.fromURL(ctx, t)
	} else {
		log, err = f.fromAnyNode(ctx, t)
	}
	if err == nil {
		err = f.spool.put(t.ID, log)
	}
	if ctx.Err() != nil && err != nil {
		return
	}
	before, expired := t.failure, f.client.Now().Sub(t.time()) > f.opts.LogRetention
	switch {
	case err == nil:
		t.failure, t.Guess = "", false
	case errors.Is(err, errSpoolFull):
		t.failure = deadletter.GapSpoolFull
	case errors.Is(err, starrocks.ErrLogTooLarge):
		t.failure, t.hopeless, t.Guess = deadletter.GapLogTooLarge, true, false
	case errors.Is(err, errorlog.ErrMissing), errors.Is(err, errNowhere) && expired:
		t.failure, t.hopeless = deadletter.GapLogExpired, true
	case errors.Is(err, errNowhere):
		_, complete := f.backends()
		t.failure, t.hopeless = deadletter.GapLogNotFound, complete || f.client.Now().Sub(t.SeenAt) > probeFor
	default:
		t.failure, t.hopeless = deadletter.GapUnreachable, expired
	}
	if err != nil && t.failure != before && !t.Guess && !errors.Is(err, errResting) {
		f.log.Warn().Err(err).Str("job", t.Database+"."+t.JobName).Str("task", t.ID).Bool("retrying", !t.hopeless).Msg("cannot read an error log")
	}
}

// fromURL asks the node itself, and then has the cluster ask it.
func (f fetcher) fromURL(ctx context.Context, t *task) ([]byte, error) {
	url, err := starrocks.ParseLogURL(t.LogURL)
	if err != nil {
		return nil, err
	}
	log, err := f.overHTTP(ctx, url)
	if err == nil || errors.Is(err, starrocks.ErrLogTooLarge) {
		return log, err
	}
	// Also when the node says that it has no such file: a rewrite rule or a load balancer may have led to another node.
	log, sqlErr := f.overSQL(ctx, url.Host, t.LoadID)
	if sqlErr == nil || errors.Is(sqlErr, errorlog.ErrMissing) || errors.Is(sqlErr, starrocks.ErrLogTooLarge) {
		return log, sqlErr
	}
	return nil, err
}

var errNowhere = errors.New("StarRocks gave no URL for it, and no known node has it")

// fromAnyNode looks for a log whose URL is unknown. Its name follows from the task's id, but its node does not.
func (f fetcher) fromAnyNode(ctx context.Context, t *task) ([]byte, error) {
	log, err := f.overSQL(ctx, t.ID, t.LoadID)
	if err == nil || errors.Is(err, errorlog.ErrMissing) || errors.Is(err, starrocks.ErrLogTooLarge) {
		return log, err
	}
	file, ok := starrocks.LogFile(t.ID)
	if !ok { // another kind of load, whose log only the FE can find
		if starrocks.Unavailable(err) {
			err = errNowhere
		}
		return nil, err
	}
	if t.probed == nil {
		t.probed = map[string]bool{}
	}
	hosts, _ := f.backends()
	outcome := errNowhere
	for _, host := range hosts {
		if t.probed[host] {
			continue
		}
		url := starrocks.LogURL{Host: host, File: file}
		log, err := f.overHTTP(ctx, url)
		switch {
		case err == nil || errors.Is(err, starrocks.ErrLogTooLarge):
			t.LogURL = url.String()
			return log, err
		case errors.Is(err, errorlog.ErrMissing):
			t.probed[host] = true
		default:
			outcome = err
		}
	}
	return nil, outcome
}

func (f fetcher) overHTTP(ctx context.Context, url starrocks.LogURL) ([]byte, error) {
	return f.paced(url.Host, func() ([]byte, error) { return f.client.FetchLog(ctx, url) })
}

func (f fetcher) overSQL(ctx context.Context, host string, loadID int64) ([]byte, error) {
	if loadID == 0 || !f.bySQL {
		return nil, errResting
	}
	return f.paced("sql "+host, func() ([]byte, error) { return f.client.TrackedLog(ctx, loadID) })
}

// paced spares a route that has just failed, so that a dead node costs a few requests and not one for each of its logs.
func (f fetcher) paced(route string, read func() ([]byte, error)) ([]byte, error) {
	if !f.hosts.ready(route) {
		return nil, errResting
	}
	began := time.Now()
	log, err := read()
	for _, answer := range []error{nil, errorlog.ErrMissing, errorlog.ErrCutShort, starrocks.ErrLogTooLarge, starrocks.ErrNotFound} {
		if errors.Is(err, answer) {
			return log, err
		}
	}
	f.hosts.fail(route, began)
	return nil, err
}
