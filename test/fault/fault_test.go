package fault

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/srdlq/srdlq/test/harness"
)

var (
	seeds     = flag.Uint64("seeds", 12, "the number of seeds to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed to start from")
	workers   = flag.Int("workers", 6, "the seeds to run at a time; each mostly waits")
	settleFor = flag.Duration("settle", time.Minute, "how long the agents may take to bring the store right; only a failing seed waits so long")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestSeedsHoldTheInvariants(t *testing.T) {
	harness.Binary(t)
	var mu sync.Mutex
	totals := map[string]int{}
	var group errgroup.Group
	group.SetLimit(*workers)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		group.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				r := newRun(t, seed, drawSetup)
				r.play()
				mu.Lock()
				defer mu.Unlock()
				for name, n := range r.tally {
					totals[name] += n
				}
			})
			return nil
		})
	}
	_ = group.Wait() // failures are the subtests'
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		t.Logf("%8d %s", totals[name], name)
	}
}
