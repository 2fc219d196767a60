package collector_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const failure = "Memory of process exceed limit"

func TestOnThreeOneASumThatUnseenTasksCouldMakeProvesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31})
	f.withoutOperate()
	f.watch(3, tolerant)
	f.round(3, 1, 1)
	f.FailTasks(3, failure)
	f.round(3, 1, 1) // pushes the first three out of ErrorLogUrls, with as many rows
	f.collect()
	f.wantLetters(nil)
	f.Round()
	f.collect()
	f.wantLetters(f.truth().Rejected()[3:])
	f.wantCoverage(6, 3, "fate_unknown=3")
}

func TestOnThreeOneARollbackThatLeftNoSignIsNotCounted(t *testing.T) {
	t.Parallel()
	for name, hide := range map[string]func(*fixture){
		"pushed out of the queue": func(f *fixture) { f.round(2, 1, 1) },
		"lost in a failover":      func(f *fixture) { f.round(1, 1, 1); f.Failover(); f.Round() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, simcluster.Options{Version: schema.V31})
			f.withoutOperate()
			f.watch(2, tolerant)
			hide(f)
			f.FailTasks(1, failure)
			f.send(1, 0, 1) // its harmless abort overwrites the job's message
			f.round(1, 1, 1)
			f.collect()
			f.Round()
			f.collect()
			f.want("SELECT payload FROM dlq.letters WHERE status = 'open' GROUP BY payload HAVING count(*) > 1")
			f.want("SELECT DISTINCT cause FROM dlq.gaps", "fate_unknown")
		})
	}
}

func TestARollbackDoesNotTakeTheRowsOfALogThatIsUnread(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, BEs: 5, Seed: 1})
		f.withoutOperate()
		f.watch(2, tolerant)
		f.FailTasks(1, failure)
		f.round(2, 1, 1)
		f.WipeTasks()
		tasks := f.truth().Tasks
		if tasks[0].BE == tasks[1].BE {
			t.Fatal("the seed must put the tasks on different BEs")
		}
		f.StopBE(tasks[1].BE)
		f.collect()
		f.wantLetters(nil)
		f.StartBE(tasks[1].BE)
		f.Round()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(2, 2)
	})
}

func TestACappedLogMakesNoSumWithARollback(t *testing.T) {
	t.Parallel()
	for _, rolledBack := range [][]int{{10}, {10, 20}} {
		t.Run(fmt.Sprint(rolledBack), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5})
			f.withoutOperate()
			f.watch(3, tolerant)
			f.round(1, 1, 1) // so that the queue shows that nothing has left it
			f.collect()
			f.FailTasks(len(rolledBack), failure)
			rejected := 61
			for partition, bad := range rolledBack {
				f.send(int32(partition), 1, bad)
				rejected += bad
			}
			f.send(2, 1, 60)
			f.Round()
			f.collect()
			f.Round()
			f.collect()
			f.Advance(2 * time.Minute)
			f.collect()
			f.wantLetters(f.truth().Logged())
			f.want("SELECT concat(rejected, ' ', missing) FROM dlq.coverage", fmt.Sprint(rejected, 10))
		})
	}
}

func TestOnThreeOneOnlyAnAbortedTaskStaysInDoubt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31, BEs: 5})
	f.withoutOperate()
	f.watch(4, tolerant)
	f.send(2, 0, 1)
	f.send(3, 1, 0)
	f.round(2, 1, 2)
	f.collect()
	f.wantCoverage(5, 4, "fate_unknown=1")

	f.Advance(2 * time.Minute)
	f.restart() // as under cron, where every run asks anew
	f.collect()
	f.want("SELECT task_id FROM dlq.load_tasks WHERE fetch_state = 'pending'")
}

func TestNativeRecordsServeATaskWhoseLogAndFateWereLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V42, RejectedRecordSync: true})
	f.withoutOperate()
	f.exec("GRANT SELECT ON TABLE _statistics_.rejected_records TO USER watcher")
	f.watch(1, tolerant+`, "log_rejected_record_num" = "-1"`)
	f.round(1, 1, 2)
	f.WipeTasks()
	f.ExpireLogs()
	f.collect()
	f.wantCoverage(2, 0, "log_expired=2")
	f.FlushRejectedRecords()
	f.restart()
	f.collect()
	f.wantLetters(f.truth().Rejected())
	f.wantCoverage(2, 2)
}

func TestOnThreeOneTasksThatLoadNothingCountUnlessAPartitionStoodStill(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31})
	f.withoutOperate()
	f.watch(2, tolerant)
	f.round(2, 0, 60) // every partition moves
	f.collect()
	f.round(1, 0, 60) // no other task can have these rows
	f.collect()
	f.wantCoverage(180, 150, "log_capped=30")

	f.FailTasks(1, failure)
	f.send(1, 0, 60)
	f.round(1, 1, 2)
	f.collect()
	f.wantCoverage(240, 150, "log_capped=30", "fate_unknown=60")
}
