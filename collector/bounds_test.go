package collector_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// polls runs cycles ten seconds apart, with a round of tasks halfway between each two. Each task rejects one row.
func (f *fixture) polls(n int, partitions int32) {
	for range n {
		f.Advance(5 * time.Second)
		f.round(partitions, 1, 1)
		f.Advance(5 * time.Second)
		f.cycle()
	}
}

func TestWindowsStayOpenForAsManyLogsAsAreAwaited(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		for _, restart := range []bool{false, true} {
			f := newFixture(t, simcluster.Options{Version: version, BEs: 2})
			f.maxOpen, f.client.WriteBy = 3, "insert"
			f.watch(1, tolerant)
			f.IsolateBE(0)
			f.IsolateBE(1)
			f.polls(12, 1)
			if restart {
				f.restart()
				f.cycle()
			}
			f.Heal()
			f.collectUntil(12)
			f.wantLetters(f.truth().Rejected())
			f.wantCoverage(12, 12)
		}
	})
}

// collectUntil runs cycles until so many rows are captured, or a node that failed must long have had its rest.
func (f *fixture) collectUntil(captured int) {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if f.cycle(); f.number("SELECT sum(captured) FROM dlq.coverage") >= captured {
			return
		}
	}
}

func TestEveryWindowOfAStoreOutageIsSearched(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5})
	f.maxOpen = 3
	f.watch(5, tolerant)
	f.RefuseWrites("dlq")
	f.polls(8, 5) // two tasks of each are in no window's ErrorLogUrls
	f.Heal()
	f.restart()
	f.cycle()
	f.Advance(time.Minute) // an audit is due
	f.collect()
	f.wantCoverage(40, 40)
}

func TestOnlyTheNewestWindowsTakeLateEvidence(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5})
	f.withoutOperate()
	f.maxOpen = 3
	f.watch(5, tolerant)
	f.polls(5, 5)
	f.collect()
	f.wantCoverage(25, 15, "task_never_seen=10")
	f.exec("GRANT OPERATE ON SYSTEM TO USER watcher")
	f.restart()
	f.collect()
	f.wantCoverage(25, 21, "task_never_seen=4")
	f.restart() // like an audit, it finds that the older ones are now the newest
	f.collect()
	f.wantCoverage(25, 25)
}

func TestTheBacklogsOfAllJobsAreReadInOneQuery(t *testing.T) {
	t.Parallel()
	const jobs = 4
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 2})
	f.maxOpen, f.client.WriteBy = 3, "insert"
	f.createJob(1, tolerant)
	for i := range jobs - 1 {
		f.addJob(fmt.Sprint("copy", i), tolerant)
	}
	f.Round()
	f.collect()
	f.IsolateBE(0)
	f.IsolateBE(1)
	f.polls(12, 1)
	var queries atomic.Int64
	f.SetHook(func(e simcluster.Event) {
		if !e.Done && strings.Contains(e.SQL, "window_coverage") {
			queries.Add(1)
		}
	})
	f.restart()
	f.cycle()
	if n := queries.Load(); n != 2 {
		t.Errorf("%d queries for open windows, want one for the newest and one for the backlogs", n)
	}
	f.Heal()
	f.collectUntil(12 * jobs)
	f.wantCoverage(12*jobs, 12*jobs)
}

func TestTasksThatAFullQueueTurnsAwayAreAGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31})
	f.withoutOperate()
	f.maxQueued = 4
	f.watch(1, tolerant)
	f.RefuseWrites("dlq")
	f.polls(10, 1)
	if !f.cycle().SpoolFull {
		t.Error("the report does not say that the spool is full")
	}
	f.Heal()
	f.Failover()
	f.restart()
	f.collect()
	f.wantCoverage(10, 3, "spool_full=7")
	f.want("SELECT task_id FROM dlq.load_tasks WHERE outcome <> 'counted'")
}
