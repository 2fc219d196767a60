package store_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

var leaseSeeds = flag.Int("lease-seeds", 6, "the number of seeds for the lease's property test")

// ttl is long enough for the time that a test really takes not to count.
const ttl = 2 * time.Hour

func newLeaseBench(t *testing.T) *bench {
	b := newBench(t, simcluster.Options{}, starrocks.WriteStreamLoad)
	b.migrate()
	return b
}

func (b *bench) lease(holder string) *store.Lease {
	return b.store.Lease(store.LeaseOptions{Holder: holder, Purpose: "collect", TTL: ttl})
}

// claim checks which of some one-letter resources a claim of them gets.
func (b *bench) claim(l *store.Lease, resources, want string) {
	b.t.Helper()
	b.must(l.Claim(b.t.Context(), strings.Split(resources, "")))
	if got := held(l); got != want {
		b.t.Errorf("a claim of %q holds %q, want %q", resources, got, want)
	}
}

const allResources = "abc"

func held(l *store.Lease) (resources string) {
	for r := range strings.SplitSeq(allResources, "") {
		if l.Term(r) != 0 {
			resources += r
		}
	}
	return resources
}

func TestAStandbyTakesOverWhenTheHolderStopsOrDies(t *testing.T) {
	t.Parallel()
	b := newLeaseBench(t)
	first, second := b.lease("first"), b.lease("second")
	b.claim(first, "ab", "ab")
	term := first.Term("a")
	b.claim(second, "abc", "c")
	if holder, _ := second.Rival("a"); holder != "first" {
		t.Errorf("the rival is %q", holder)
	}
	b.claim(b.store.Lease(store.LeaseOptions{Holder: "third", Purpose: "replay"}), "abc", "abc")

	b.advance(ttl * 9 / 10)
	b.claim(second, "abc", "c")
	if held(first) != "" {
		t.Error("the holder may still write when its lease is about to end")
	}
	b.advance(ttl / 5)
	b.claim(second, "abc", "abc")
	b.claim(first, "ab", "")

	b.must(second.Release(t.Context()))
	b.claim(first, "ab", "ab")
	if held(second) != "" || first.Term("a") == term {
		t.Errorf("after a release %q is held, and the term went from %d to %d", held(second), term, first.Term("a"))
	}
}

func TestAHolderRestartedUnderItsNameDoesNotWait(t *testing.T) {
	t.Parallel()
	b := newLeaseBench(t)
	before := b.lease("agent")
	b.claim(before, "ab", "ab")
	b.claim(b.lease("agent"), "ab", "ab")
	b.claim(b.lease("standby"), "ab", "")
	if err := before.Claim(t.Context(), []string{"a"}); err == nil || !strings.Contains(err.Error(), "state directory of its own") || held(before) != "" {
		t.Errorf("a twin that is still running holds %q, and is told %v", held(before), err)
	}
}

func TestALeaseCostsTheSameLoadsHoweverMuchItCovers(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 1000} {
		b := newLeaseBench(t)
		resources := make([]string, n)
		for i := range resources {
			resources[i] = fmt.Sprint(i)
		}
		holder, standby := b.lease("holder"), b.lease("standby")
		b.must(holder.Claim(t.Context(), resources))
		before, term := b.loads(), holder.Term("0")
		for range 30 { // five turns make more than half the TTL
			b.advance(ttl * 11 / 100)
			b.must(holder.Claim(t.Context(), resources))
			b.must(standby.Claim(t.Context(), resources))
		}
		if loads := b.loads() - before; loads != 6 || holder.Term("0") != term || standby.Term("0") != 0 {
			t.Errorf("%d resources took %d loads, want 6; the term went from %d to %d", n, loads, term, holder.Term("0"))
		}
	}
}

func TestWhatIsReadBackDecidesAndNotWhatALoadAnswered(t *testing.T) {
	t.Parallel()
	b := newLeaseBench(t)
	first, second := b.lease("first"), b.lease("second")
	b.LoseReplies("dlq", 1)
	b.claim(first, "a", "a")

	b.HoldPublish("dlq")
	for _, l := range []*store.Lease{first, second} {
		if err := l.Claim(t.Context(), []string{"a", "b"}); err == nil || l.Term("b") != 0 {
			t.Errorf("a claim that is not visible gives %v, and holds %q", err, held(l))
		}
	}
	b.Publish()
	b.claim(second, "ab", "")
	b.claim(first, "ab", "ab")
}

func TestALateClaimGetsNothingEvenIfItsLabelHasBeenForgotten(t *testing.T) {
	t.Parallel()
	b := newLeaseBench(t)
	const month = 30 * 24 * time.Hour
	long := func(holder string) *store.Lease {
		return b.store.Lease(store.LeaseOptions{Holder: holder, Purpose: "collect", TTL: month})
	}
	b.claim(long("earlier"), "c", "c")
	late, prompt := long("late"), long("prompt")
	var overtaken atomic.Bool
	b.SetHook(func(e simcluster.Event) {
		if isLoad(e) && !overtaken.Swap(true) {
			if err := prompt.Claim(t.Context(), []string{"a"}); err != nil {
				t.Error(err)
			}
			b.advance(4 * 24 * time.Hour)
		}
	})
	b.claim(late, "a", "")
	b.claim(prompt, "a", "a")
	if rows := b.rows("SELECT holder FROM dlq.leases"); len(rows) != 3 {
		t.Errorf("the late write did not land, so the label was not forgotten: %v", rows)
	}
}

func TestKeepRenewsWithoutAClaim(t *testing.T) {
	t.Parallel()
	b := newLeaseBench(t)
	l := b.store.Lease(store.LeaseOptions{Holder: "holder", Purpose: "collect", TTL: 12 * time.Second})
	b.must(l.Claim(t.Context(), []string{"a"}))
	renewed := make(chan struct{}, 1)
	b.SetHook(func(e simcluster.Event) {
		if isLoad(e) {
			select {
			case renewed <- struct{}{}:
			default:
			}
		}
	})
	b.advance(7 * time.Second)
	defer l.Keep(t.Context())()
	select {
	case <-renewed:
	case <-time.After(time.Minute):
		t.Error("the lease was not renewed")
	}
}

func TestNoResourceEverHasTwoHolders(t *testing.T) {
	t.Parallel()
	var runs sync.WaitGroup
	slots := make(chan struct{}, 8) // not t.Parallel: they mostly wait for writes that are not visible
	for seed := range uint64(*leaseSeeds) {
		runs.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newContest(t, seed).run() })
		})
	}
	runs.Wait()
}

// contest is holders that claim, release and restart at random, also while another's write is on its way.
type contest struct {
	*bench
	mu      sync.Mutex // the turn, which a claim hands to the hook while its load waits
	random  *rand.Rand
	ttl     time.Duration
	holders [3]*store.Lease
	busy    [3]bool
	steps   []string

	spent map[tenure]bool // since followed by another's
	last  map[rune]tenure
}

type tenure struct {
	lease    *store.Lease
	resource rune
	term     int64
}

func newContest(t *testing.T, seed uint64) *contest {
	method := []starrocks.WriteMethod{starrocks.WriteStreamLoad, starrocks.WriteInsert}[seed/2%2]
	c := &contest{
		bench: newBench(t, simcluster.Options{}, method), random: rand.New(rand.NewPCG(seed, 0)),
		ttl:   []time.Duration{ttl, 300 * ttl}[seed%2], // the longer outlasts StarRocks' memory of labels
		spent: map[tenure]bool{}, last: map[rune]tenure{},
	}
	c.migrate()
	for i := range c.holders {
		c.restart(i)
	}
	return c
}

func (c *contest) restart(i int) {
	c.holders[i] = c.store.Lease(store.LeaseOptions{Holder: fmt.Sprint("agent", i), Purpose: "collect", TTL: c.ttl})
}

func (c *contest) run() {
	c.SetHook(func(e simcluster.Event) {
		if isLoad(e) {
			c.mu.Lock()
			defer c.mu.Unlock()
			for c.random.IntN(5) < 2 {
				c.step()
			}
		}
	})
	c.mu.Lock()
	for range 80 {
		c.step()
	}
	c.mu.Unlock()

	c.SetHook(nil)
	c.Heal()
	for range 3 {
		c.advance(c.ttl / 2)
		_ = c.holders[0].Claim(c.t.Context(), strings.Split(allResources, "")) // only where it ends counts
	}
	if c.check(); held(c.holders[0]) != allResources {
		c.t.Errorf("the one holder left has only %q after:\n%s", held(c.holders[0]), strings.Join(c.steps, "\n"))
	}
}

func (c *contest) step() {
	note := func(words ...any) { c.steps = append(c.steps, strings.TrimSpace(fmt.Sprintln(words...))) }
	i := c.random.IntN(len(c.holders))
	call := func(do func(*store.Lease) error) {
		l := c.holders[i]
		c.busy[i] = true
		c.mu.Unlock()
		err := do(l)
		c.mu.Lock()
		c.busy[i] = false
		note(i, "holds", held(l), err)
	}
	switch n := c.random.IntN(40); {
	case n < 7:
		d := time.Duration(c.random.Int64N(int64(c.ttl) * 2 / 3))
		note("advance", d)
		c.advance(d)
	case n < 9:
		note("lose a reply")
		c.LoseReplies("dlq", 1)
	case n < 10:
		note("hold publishing")
		c.HoldPublish("dlq")
	case n < 11:
		note("refuse writes")
		c.RefuseWrites("dlq")
	case n < 18:
		note("heal")
		c.Heal()
	case c.busy[i]:
	case n < 20:
		note(i, "restarts")
		c.restart(i)
	case n < 23:
		note(i, "releases")
		call(func(l *store.Lease) error { return l.Release(c.t.Context()) })
	default:
		resources := []string{"a", "ab", "bc", "abc", "abc"}[c.random.IntN(5)]
		note(i, "claims", resources)
		call(func(l *store.Lease) error { return l.Claim(c.t.Context(), strings.Split(resources, "")) })
	}
	c.check()
}

func (c *contest) check() {
	for _, resource := range allResources {
		holders := 0
		for _, l := range c.holders {
			now := tenure{l, resource, l.Term(string(resource))}
			if now.term == 0 {
				continue
			}
			if last := c.last[resource]; last.lease != l {
				c.spent[last] = true
			}
			c.last[resource] = now
			if holders++; (holders > 1 || c.spent[now]) && !c.t.Failed() {
				c.t.Errorf("%c has %d holders, or is back under a term that another's has followed:\n%s", resource, holders, strings.Join(c.steps, "\n"))
			}
		}
	}
}
