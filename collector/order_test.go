package collector_test

import (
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

func TestTasksThatLoadedNothingCountWhenTheClockJumpsDuringAPoll(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 5})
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
		for seed := range uint64(3) {
			f := newFixture(t, simcluster.Options{Version: version, Seed: seed + 1})
			f.watch(1, tolerant)
			f.RefuseWrites("dlq") // so that all three windows have room at once
			for range 3 {
				for range 5 {
					f.round(1, 1, 1)
				}
				f.cycle()
			}
			f.Heal()
			f.restart()
			f.collect()
			f.wantCoverage(15, 15)
			tasks := f.truth().Tasks
			for i, task := range tasks[len(tasks)-15:] {
				f.want("SELECT w.rejected_total FROM dlq.load_tasks t JOIN dlq.job_windows w ON w.seq = t.window_seq"+
					" WHERE t.task_id = '"+task.UUID+"'", []string{"5", "10", "15"}[i/5])
			}
		}
	})
}

func TestASlowDatabaseDoesNotMisdateTheWindowsOfAnother(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31})
	f.exec("CREATE DATABASE slow")
	f.watch(1, tolerant)
	answered := make(chan struct{})
	f.SetHook(func(e simcluster.Event) {
		switch {
		case !strings.Contains(e.SQL, "ROUTINE LOAD") || !e.Done:
		case strings.Contains(e.SQL, "shop"):
			close(answered)
		case strings.Contains(e.SQL, "slow"):
			<-answered
			for range 5 { // two of these will be in no window's ErrorLogUrls
				f.round(1, 1, 1)
			}
			time.Sleep(5 * time.Second) // longer than the clocks can be off by
		}
	})
	f.cycle()
	f.SetHook(nil)
	f.collect()
	f.wantCoverage(5, 5)
}
