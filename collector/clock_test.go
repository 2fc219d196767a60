package collector_test

import (
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestTasksCountWhenTheClockIsSetBack(t *testing.T) {
	// Two tasks of such a round are in no window's ErrorLogUrls, and only their times place them.
	round := func(f *fixture) { f.round(5, 0, 2) }
	setBack := func(f *fixture) { f.Advance(-time.Minute) }
	for name, steps := range map[string][]func(*fixture){
		"before the tasks":          {setBack, round},
		"after the tasks":           {round, setBack},
		"a quiet poll before tasks": {setBack, func(f *fixture) { f.collect() }, round},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryVersion(t, func(t *testing.T, version schema.Version) {
				f := newFixture(t, simcluster.Options{Version: version, BEs: 5})
				f.watch(5, tolerant)
				for _, step := range steps {
					step(f)
				}
				f.collect()
				f.wantLetters(f.truth().Rejected())
				f.wantCoverage(10, 10)
			})
		})
	}
}

func TestPollsCountWhenTheClockIsSetBackInAStoreOutage(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.withoutOperate()
		f.watch(1, tolerant)
		f.RefuseWrites("dlq")
		f.Advance(-time.Minute)
		f.polls(8, 1)
		f.Heal()
		f.restart()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(8, 8)
	})
}
