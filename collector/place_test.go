package collector_test

import (
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// withoutOperate has the collector log in as a user who may not list transactions.
func (f *fixture) withoutOperate() {
	f.exec("CREATE DATABASE dlq", "CREATE USER watcher", "GRANT ALL ON DATABASE dlq TO USER watcher", "GRANT SELECT ON TABLE shop.orders TO USER watcher",
		"GRANT ALL ON ALL TABLES IN DATABASE dlq TO USER watcher", "GRANT ALL ON ALL VIEWS IN DATABASE dlq TO USER watcher")
	f.client.User = "watcher"
}

func TestATaskDoesNotTakeTheRoomThatACappedLogLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V35, BEs: 5})
	f.watch(5, tolerant)
	f.LoseCounts(1)
	f.round(1, 1, 60)
	f.collect()
	f.round(5, 1, 2) // two of these are in no window's ErrorLogUrls
	f.collect()
	f.wantCoverage(70, 60, "log_capped=10")

	// As after a crash between the writes of windows and tasks. The store's times, in whole seconds, suit both windows.
	f.exec("DELETE FROM dlq.load_tasks WHERE rejected_rows = 2")
	f.restart()
	f.collect()
	f.wantCoverage(70, 60, "log_capped=10")
}

func TestATaskSeenWhileItsJobCannotBeListedWaitsForItsWindow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V35})
	f.watch(1, tolerant)
	f.round(1, 1, 3)
	f.FailShow("shop")
	f.cycle()
	f.Advance(time.Minute) // an audit reads the task back from the store
	f.cycle()
	f.restart()
	f.cycle()
	f.Heal()
	f.collect()
	f.wantCoverage(3, 3)
}

func TestTheSpoolOutlastsTheLogs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V35})
	f.watch(1, tolerant)
	f.round(1, 1, 3)
	f.RefuseWrites("dlq")
	f.cycle()
	f.Advance(60 * time.Hour)
	f.Heal()
	f.restart()
	f.FailShow("shop")
	f.cycle()
	f.Heal()
	f.collect()
	f.wantCoverage(3, 3)
}

func TestAFoundTaskLeavesAnotherTheOnlyWindowThatSuitsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5})
	f.watch(5, tolerant)
	f.round(1, 0, 1)
	f.Failover()
	f.Round()
	away := f.truth().Tasks[0].BE
	f.StopBE(away)
	f.collect()
	f.cycle()
	f.round(4, 1, 1) // one of these is in no window's ErrorLogUrls, and would fill the first window
	f.collect()
	f.StartBE(away)
	f.collect()
	f.wantLetters(f.truth().Rejected())
	f.wantCoverage(5, 5)
}

func TestACountThatComesAfterItsWindowHasClosedKeepsTheCause(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V33})
	f.watch(1, tolerant)
	f.WithholdCounts(1)
	f.round(1, 1, 60)
	f.collect()
	f.Advance(60 * time.Hour)
	f.collect()
	f.ReleaseCounts()
	f.collect()
	f.want("SELECT rejected_rows FROM dlq.load_tasks", "60")
	f.wantCoverage(60, 50, "log_capped=10")
}

func TestNoWindowIsDatedByThisMachinesClock(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 1})
	f.watch(1, tolerant)
	f.Advance(time.Hour)
	for range 4 {
		f.round(1, 1, 1)
	}
	f.StopBE(0) // the cluster's clock is read by a SELECT
	f.restart()
	if f.cycle().PollErr == nil {
		t.Error("a poll without the clock is no error")
	}
	f.StartBE(0)
	f.Advance(time.Hour)
	f.collect()
	f.wantCoverage(4, 4)
}

func TestACappedWindowStaysSoWhenAnotherOfItsLogsIsLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5, Seed: 1})
	f.watch(5, tolerant)
	f.send(1, 1, 1)
	f.round(1, 1, 60)
	tasks := f.truth().Tasks
	f.StopBE(tasks[1].BE)
	f.collect()
	f.ExpireLogs()
	f.StartBE(tasks[1].BE)
	f.collect()
	f.wantCoverage(61, 50, "log_expired=11")
	f.restart()
	f.round(5, 1, 2) // two of these are in no window's ErrorLogUrls
	f.collect()
	f.wantCoverage(71, 60, "log_expired=11")
}

func TestATaskFindsItsWindowWhenTheClockJumpsDuringAPoll(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V33})
	f.opts.LeaseTTL, f.opts.LogRetention = 1000*time.Hour, 100*time.Hour
	f.watch(1, tolerant)
	f.before("ROUTINE LOAD", func() { f.Advance(30 * time.Hour); f.LoseURLs(1); f.round(1, 1, 1) })
	f.collect()
	f.collect()
	f.wantCoverage(1, 1)
}

func TestWhatACappedLogLeavesIsCappedInAnyWindowThatSuitsItsTask(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) { // the tasks end in the same second, so their ids decide their order
		f := newFixture(t, simcluster.Options{Version: schema.V31, Seed: seed + 1})
		f.withoutOperate()
		f.watch(1, tolerant)
		for _, window := range [][]int{{1, 5, 2, 2, 2}, {60, 1, 2, 2, 2}} {
			for _, bad := range window {
				f.round(1, 1, bad)
			}
			f.collect()
		}
		f.exec("GRANT OPERATE ON SYSTEM TO USER watcher")
		f.restart()
		f.collect()
		f.wantCoverage(79, 69, "log_capped=10")
	}
}

func TestAWindowDoesNotLendTheRowsOfItsUndecidedTask(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5, Seed: 1})
	f.watch(1, tolerant)
	f.RefuseWrites("dlq") // so that one search serves two windows
	f.LoseURLs(1)
	f.round(1, 1, 9)
	f.ExpireLogs()
	f.cycle()
	for _, bad := range []int{10, 60, 2, 2} { // the first is put in the lost task's window, and lacks a row there
		f.round(1, 1, bad)
	}
	f.cycle()
	f.Heal()
	f.restart()
	f.cycle()
	f.cycle() // finds it among the transactions, for the next cycle to read its log
	f.round(1, 1, 9)
	away := f.truth().Tasks[5].BE
	f.StopBE(away)
	f.collect()
	f.want("SELECT concat(rejected_rows, ' ', borrowed_rows) FROM dlq.job_windows WHERE rejected_rows > 0", "9 1", "74 -1", "9 0")
	f.StartBE(away)
	f.collect()
	f.wantCoverage(92, 73, "log_capped=19")
}

func TestATaskOfAWindowWithoutAbortsCountsThoughItsRoomIsLent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5, Seed: 1})
	f.withoutOperate()
	f.watch(1, tolerant)
	f.round(1, 1, 60)
	f.collect()
	f.round(1, 1, 9)
	away := f.truth().Tasks[1].BE
	f.StopBE(away)
	f.collect()
	f.exec("UPDATE dlq.job_windows SET borrowed_rows = 1 WHERE rejected_rows = 60", "UPDATE dlq.job_windows SET borrowed_rows = -1 WHERE rejected_rows = 9")
	f.StartBE(away)
	f.restart()
	f.collect()
	f.wantCoverage(69, 59, "log_capped=10")
}

func TestFoundTasksStayOutOfAWindowWhoseCappedTaskIsDecidedWithThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 2})
	f.withoutOperate()
	f.watch(2, tolerant)
	f.send(1, 1, 0)
	f.round(1, 0, 60)
	f.collect()
	for range 5 { // two of these are in no window's ErrorLogUrls
		f.round(1, 1, 1)
	}
	f.collect()
	f.Advance(2 * time.Minute)
	f.collect()
	f.wantCoverage(65, 3, "fate_unknown=60", "task_never_seen=2")
	f.exec("GRANT OPERATE ON SYSTEM TO USER watcher")
	f.restart()
	f.collect()
	f.collect() // reads its log again
	f.wantCoverage(65, 55, "log_capped=10")
}

func TestATaskFollowsTheWindowThatOvertookItsOwn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V35})
	f.watch(1, tolerant)
	for _, bad := range []int{1, 2} {
		f.round(1, 1, bad)
		f.collect()
	}
	// As when an agent that could not yet read these two windows stored one for both, under the first one's number.
	f.exec("UPDATE dlq.job_windows SET rejected_rows = 3, rejected_total = 3, new_logs = '" +
		f.column("SELECT logs FROM dlq.job_windows WHERE rejected_rows = 2")[0] + "' WHERE rejected_rows = 1")
	f.restart()
	f.collect()
	f.want("SELECT concat_ws(' ', t.rejected_rows, w.rejected_rows, w.borrowed_rows) FROM dlq.load_tasks t JOIN dlq.job_windows w ON w.seq = t.window_seq",
		"1 3 0", "2 3 0")
	f.wantCoverage(3, 3)
}
