package collector_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// before has something happen once, just before the cluster next runs a statement that holds some text.
func (f *fixture) before(text string, happen func()) {
	var once sync.Once
	f.SetHook(func(e simcluster.Event) {
		if !e.Done && strings.Contains(e.SQL, text) {
			once.Do(happen)
		}
	})
}

// mixedRound runs five tasks that each reject up to three rows. About half have no good row.
func (f *fixture) mixedRound(rng *rand.Rand) {
	for partition := range int32(5) {
		f.send(partition, rng.IntN(2), 1+rng.IntN(3))
	}
	f.Round()
}

func TestTasksThatLoadedNothingCountWhenTheClockJumpsDuringAPoll(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 5, ShuffleEnds: true})
		f.watch(5, tolerant)
		f.before("ROUTINE LOAD", func() {
			f.Advance(20 * time.Second)
			f.round(5, 0, 2) // two of these are in no window's ErrorLogUrls
		})
		f.collect()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(10, 10)
	})
}

func TestATaskThatLeftErrorLogUrlsGoesToTheWindowThatCountedIt(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		for seed := range uint64(4) {
			rng := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t, simcluster.Options{Version: version, BEs: 5, Seed: seed + 1, ShuffleEnds: true})
			f.watch(5, tolerant)
			f.RefuseWrites("dlq")      // so that all the windows have room at once
			totals := map[string]int{} // by task, the job's rejected rows at the end of its window
			for range 5 {
				// The tasks end just before a poll, or just after the one before.
				wait := time.Duration(rng.IntN(2)) * 10 * time.Second
				f.Advance(wait)
				f.mixedRound(rng)
				f.Advance(10*time.Second - wait)
				f.cycle()
				for _, task := range f.truth().Tasks {
					totals[task.UUID] = cmp.Or(totals[task.UUID], len(f.truth().Rejected()))
				}
			}
			f.Heal()
			f.restart()
			f.collect()
			var want []string
			for id, total := range totals {
				want = append(want, fmt.Sprint(id, " ", total))
			}
			f.want("SELECT concat(t.task_id, ' ', w.rejected_total) FROM dlq.load_tasks t JOIN dlq.job_windows w ON w.seq = t.window_seq", want...)
			f.wantLetters(f.truth().Rejected())
		}
	})
}

// slowPoll runs a cycle in which a round of tasks ends while the list of jobs is on its way.
func (f *fixture) slowPoll() {
	f.SetHook(func(e simcluster.Event) {
		if e.Done && strings.Contains(e.SQL, "ROUTINE LOAD FROM `shop`") {
			f.round(5, 0, 2)            // two of these will be in no window's ErrorLogUrls
			time.Sleep(5 * time.Second) // longer than the clocks can be off by
		}
	})
	f.cycle()
	f.SetHook(nil)
}

func TestTasksThatEndWhileAPollsAnswerIsOnItsWayCount(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 5, ShuffleEnds: true})
		f.watch(5, tolerant)
		f.round(1, 1, 1)
		f.slowPoll()
		f.restart() // the store must say when that poll was sent
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(11, 11)
	})
}

func TestTasksThatEndDuringASlowPollOfAnIdleJobCount(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5, ShuffleEnds: true})
	f.watch(5, tolerant)
	f.slowPoll() // which makes no window
	f.collect()
	f.wantCoverage(10, 10)
}

func TestATaskStaysOutOfAWindowWhoseQueuedTasksEndedBeforeIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5})
	f.watch(5, tolerant)
	f.round(3, 1, 1)
	f.ExpireLogs() // so this window's room is never taken
	f.Advance(10 * time.Second)
	f.collect()
	f.round(5, 1, 1)
	f.Advance(10 * time.Second)
	f.collect()
	f.wantCoverage(8, 5, "log_expired=3")
}

func TestATaskStaysInACappedWindowWhoseQueuedTasksFollowIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31})
	f.watch(1, tolerant)
	f.RefuseWrites("dlq")
	for _, window := range [][]int{{2, 2, 60, 2, 2}, {3, 3, 3, 3, 3}} {
		for _, bad := range window {
			f.round(1, 1, bad)
		}
		f.cycle()
	}
	f.Heal()
	f.restart()
	f.collect()
	f.want("SELECT DISTINCT concat(t.log_entries, ' of ', w.rejected_rows) FROM dlq.load_tasks t JOIN dlq.job_windows w ON w.seq = t.window_seq",
		"2 of 68", "50 of 68", "3 of 15")
}

func TestListedTasksFindTheirWindowsLongAfterThePolls(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V35})
	f.watch(1, tolerant)
	for bad := range 3 {
		for range 5 {
			f.round(1, 1, bad+1)
		}
		f.collect()
		f.Advance(3 * time.Second) // as far as the clocks can be off, so the next window suits these tasks too
	}
	f.exec("DELETE FROM dlq.load_tasks WHERE rejected_rows > 0", "DELETE FROM dlq.dead_letters WHERE outcome = 'rejected'")
	f.restart()
	f.collect()
	f.want("SELECT DISTINCT concat(t.rejected_rows, ' of ', w.rejected_rows) FROM dlq.load_tasks t JOIN dlq.job_windows w ON w.seq = t.window_seq",
		"1 of 5", "2 of 10", "3 of 15")
}

func TestPollsCountWhenTheCheckpointIsDatedALittleAfterThem(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 5})
		f.watch(5, tolerant)
		// As an agent would have dated it whose reading of the cluster's clock is ahead.
		ahead := f.Now().UTC().Add(2500 * time.Millisecond).Format(time.DateTime)
		f.exec("UPDATE dlq.job_windows SET asked_at = '" + ahead + "', ended_at = '" + ahead + "' WHERE seq > 0")
		f.RefuseWrites("dlq")
		f.restart()
		for range 3 {
			f.round(5, 0, 1)
			f.cycle()
		}
		f.Heal()
		f.restart()
		f.collect()
		f.wantCoverage(15, 15)
	})
}

func TestATaskThatEndsBetweenTheListAndTheCountersIsInThatPollsWindow(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		for seed := range uint64(6) {
			rng := rand.New(rand.NewPCG(seed, 7))
			f := newFixture(t, simcluster.Options{Version: version, BEs: 5, Seed: seed + 1, ShuffleEnds: true})
			f.watch(5, tolerant)
			round := func() { f.mixedRound(rng) }
			f.RefuseWrites("dlq") // so that no cycle follows at once
			for range 3 {
				f.Advance(10 * time.Second)
				f.before("ROUTINE LOAD FROM `shop`", round)
				f.cycle()
				f.Advance(10 * time.Second)
				round()
				f.Advance(5 * time.Second)
				f.cycle()
			}
			f.Heal()
			f.restart()
			f.collect()
			f.collect() // reads again the logs of tasks that the search decided
			f.wantLetters(f.truth().Rejected())
		}
	})
}

func TestAListedTaskStaysOutOfAnEarlierWindowThatLostItsOwn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V35})
	f.withoutOperate()
	f.watch(1, tolerant)
	f.round(1, 1, 3)
	f.Failover() // so this window queues nothing, and its room is never taken
	f.collect()
	for range 4 {
		f.round(1, 1, 2)
	}
	f.collect()
	f.want("SELECT DISTINCT concat(t.rejected_rows, ' of ', w.rejected_rows) FROM dlq.load_tasks t JOIN dlq.job_windows w ON w.seq = t.window_seq", "2 of 8")
}
