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
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var (
	seeds     = flag.Uint64("seeds", 8, "the number of seeds to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed to start from")
	workers   = flag.Int("workers", 6, "the seeds to run at a time; each mostly waits")
	settleFor = flag.Duration("settle", time.Minute, "how long the agents may take to bring the store right; only a failing seed waits so long")
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestEveryFault deals all the actions out among the releases, as a few seeds draw only some.
func TestEveryFault(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, version schema.Version) {
		turn := slices.Index(schema.Versions(), version)
		r := newRun(t, *firstSeed, func(*run) setup {
			return setup{Options: simcluster.Options{Version: version, FEs: 2, BEs: 3}, Jobs: 2, Operate: turn%2 == 0, Recover: turn%3 == 0, WriteBy: "auto"}
		})
		var share []action
		for i := turn; i < len(actions); i += len(schema.Versions()) {
			share = append(share, actions[i])
		}
		r.play(slices.Collect(slices.Chunk(share, 4)))
	})
}

func TestSeedsHoldTheInvariants(t *testing.T) {
	t.Parallel()
	harness.Binary(t)
	var mu sync.Mutex
	totals := map[string]int{}
	var group errgroup.Group
	group.SetLimit(*workers)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		group.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				r := newRun(t, seed, drawSetup)
				t.Cleanup(func() {
					if t.Failed() {
						t.Logf("to repeat: go test ./test/fault -run Seeds -first-seed %d -seeds 1 -count 20", seed)
					}
				})
				r.play(r.drawPlan())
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
