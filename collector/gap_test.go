package collector_test

import (
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestEachGapNamesItsCause(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 3})
		f.watch(1, tolerant)
		f.round(1, 1, 80)
		f.collect()
		f.wantCoverage(80, 50, "log_capped=30")

		f.round(1, 1, 4)
		f.ExpireLogs()
		f.collect()
		f.wantCoverage(84, 50, "log_capped=30", "log_expired=4")

		f.round(1, 1, 5)
		tasks := f.truth().Tasks
		down := tasks[len(tasks)-1].BE
		f.StopBE(down)
		if r := f.collect(); r.Jobs[0].UnreadLogs != 1 || time.Until(r.Jobs[0].LogExpiresAt).Round(time.Hour) != 48*time.Hour {
			t.Errorf("the report has %d unread logs that expire at %s", r.Jobs[0].UnreadLogs, r.Jobs[0].LogExpiresAt)
		}
		f.wantCoverage(89, 50, "log_capped=30", "log_expired=4", "be_unreachable=5")

		f.StartBE(down)
		f.opts.StateDir = t.TempDir() // the store alone must remember the task
		f.Failover()
		f.restart()
		f.collect()
		f.wantCoverage(89, 55, "log_capped=30", "log_expired=4")
	})
}

func TestTasksBeyondTheThreeURLsAreFoundOrCountedAsNeverSeen(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 5})
		f.exec("CREATE DATABASE dlq", "CREATE USER agent", "GRANT ALL ON DATABASE dlq TO USER agent", "GRANT SELECT ON TABLE shop.orders TO USER agent",
			"GRANT ALL ON ALL TABLES IN DATABASE dlq TO USER agent", "GRANT ALL ON ALL VIEWS IN DATABASE dlq TO USER agent")
		f.client.User = "agent"
		f.watch(5, tolerant)
		f.round(5, 1, 2)
		f.collect()
		if version == schema.Versions()[0] {
			f.wantCoverage(10, 6, "task_never_seen=4")
			f.exec("GRANT OPERATE ON SYSTEM TO USER agent") // opens the transaction list
			f.restart()
			f.collect()
		}
		f.wantCoverage(10, 10)
		f.wantLetters(f.truth().Rejected())
	})
}

func TestTasksLostInAFailoverAreFoundAgain(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(3, tolerant)
		f.round(3, 1, 2)
		f.round(3, 0, 1)
		f.round(3, 2, 0)
		f.Failover()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(9, 9)
		f.want("SELECT count(*) FROM dlq.load_tasks", "6")
	})
}

func TestTheHistoryTableNeedsNoOperateGrant(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{BEs: 1})
	f.opts.LeaseTTL = time.Hour
	f.watch(1, tolerant)
	f.exec("CREATE USER agent", "GRANT SELECT ON TABLE shop.orders TO USER agent", "GRANT SELECT ON TABLE _statistics_.loads_history TO USER agent",
		"GRANT ALL ON ALL TABLES IN DATABASE dlq TO USER agent", "GRANT ALL ON ALL VIEWS IN DATABASE dlq TO USER agent")
	f.round(1, 1, 3)
	f.Advance(3 * time.Minute)
	f.Failover()
	f.client.User = "agent"
	f.restart()
	f.collect()
	f.wantLetters(f.truth().Rejected())
	f.wantCoverage(3, 3)
}

func TestALogOutOfReachIsReadBySQL(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{BEs: 1})
	f.watch(1, tolerant)
	f.IsolateBE(0)
	f.round(1, 1, 3)
	f.collect()
	f.wantLetters(f.truth().Rejected())
}

func TestCountsAndURLsThatComeLateOrNeverLoseNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{BEs: 5})
	f.watch(5, tolerant)
	for _, fault := range []func(int){f.WithholdCounts, f.LoseCounts, f.LoseURLs} {
		fault(5)
		f.round(5, 1, 2)
		f.collect()
		f.wantLetters(f.truth().Rejected())
	}
	f.ReleaseCounts()
	f.collect()
	f.wantCoverage(30, 30)
}

func TestNativeRecordsFillACappedLogWithoutDoubling(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.Versions()[3], RejectedRecordSync: true, RandomLogSuffix: true})
	f.watch(1, tolerant+`, "log_rejected_record_num" = "-1"`)
	f.FailTasks(1, "Memory limit exceeded") // its records reach the table too
	f.round(1, 1, 120)
	f.Round()
	f.collect()
	f.wantCoverage(120, 50, "log_capped=70")

	f.round(1, 1, 7)
	f.Failover() // with a random suffix, this task's log cannot be found
	f.FlushRejectedRecords()
	f.restart()
	f.collect()
	f.wantLetters(f.truth().Rejected())
	f.wantCoverage(127, 127)
	f.want("SELECT concat(evidence, ' ', count(*)) FROM dlq.letters WHERE status = 'open' GROUP BY evidence", "log 50", "native 77")
}

func TestPastALimitRowsAreAGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.client.MaxLogBytes, f.opts.MaxEntryBytes = 8000, 1000
	f.watch(1, tolerant)
	f.must(f.Produce("orders", 0, `{"id":1,"amount":"x","pad":"`+strings.Repeat("a", 2000)+`"}`))
	f.round(1, 1, 1)
	f.must(f.Produce("orders", 0, `{"id":1,"amount":"x","pad":"`+strings.Repeat("a", 9000)+`"}`))
	f.round(1, 1, 2)
	f.collect()
	f.wantCoverage(5, 1, "entry_too_large=1", "log_too_large=3")
}

func TestAFullLogThatWasStoredBeforeACrashStaysCapped(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(1, tolerant)
		f.round(1, 1, 60)
		f.collect()
		f.exec("DELETE FROM dlq.load_tasks WHERE job_id > 0")
		f.ExpireLogs()
		f.restart()
		f.collect()
		f.wantCoverage(60, 50, "log_capped=10")
	})
}
