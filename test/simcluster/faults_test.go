package simcluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
)

func TestFailoverKeepsCountersAndLosesWhatWasInMemory(t *testing.T) {
	eachVersion(t, simcluster.Options{FEs: 2, Partitions: 1}, func(t *testing.T, f *fixture) {
		f.createJob(commas, `"max_error_number" = "0"`)
		f.load("1,a", "bad")
		before := f.job()
		f.StopFE(0)
		if f.try("SELECT 1") == nil {
			t.Error("a stopped FE answers")
		}
		f.db = f.open("root@tcp(" + f.FEs()[1].SQL + ")/")
		after := f.job()
		equal(t, "roles", f.rows("SHOW FRONTENDS")[1]["Role"], "LEADER")
		for _, column := range []string{"State", "Progress"} {
			equal(t, column, after[column], before[column])
		}
		equal(t, "errorRows", f.statistic().ErrorRows, 1)
		equal(t, "lost", after["ErrorLogUrls"]+after["ReasonOfStateChanged"]+after["TimestampProgress"], "{}")
		equal(t, "tasks", len(f.rows("SHOW ALL STREAM LOAD FROM app")), 0)
		f.Heal()
		equal(t, "rows by the first FE", f.as("root").orders(), "1,a")
	})
}

func TestATaskInFlightIsRolledBackByAPauseOrAFailover(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	f.SetTaskHook(func() {
		equal(t, "in flight", f.table("SELECT state, filtered_rows FROM information_schema.loads"), "BEGIN,-1")
		f.exec("PAUSE ROUTINE LOAD FOR app.j")
	})
	equal(t, "outcome", f.load("1,a", "bad").Outcome, simcluster.RolledBack)
	f.exec("RESUME ROUTINE LOAD FOR app.j")
	f.SetTaskHook(f.Failover)
	equal(t, "outcome", f.load().Outcome, simcluster.RolledBack)
	f.SetTaskHook(nil)
	equal(t, "outcome", f.load().Outcome, simcluster.Committed)
	equal(t, "statistic", f.statistic(), statistic{2, 1, 1, 0, 1, 2})
}

func TestLogsAreOutOfReachWithTheirBE(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	task := f.load("bad")
	byTask := fmt.Sprint("job_id = ", task.ID)
	f.IsolateBE(task.BE)
	if _, err := f.request(http.MethodGet, task.LogURL, "", nil); err == nil {
		t.Error("an isolated BE answers")
	}
	contains(t, "tracking log", f.trackingLog(byTask), "Row: bad\n")
	f.StopBE(task.BE)
	contains(t, "tracking log", f.trackingLog(byTask), "Failed to access "+task.LogURL)
	for range 10 {
		if f.load("1,a").BE == task.BE {
			t.Error("a stopped BE ran a task")
		}
	}
	f.StopBE((task.BE + 1) % 3)
	f.produce(0, "2,b")
	f.Drain()
	contains(t, "reason", f.job()["ReasonOfStateChanged"], "errCode = 3,")
	f.Heal()
	f.Drain()
	equal(t, "rows", f.orders(), "1,a 2,b")

	f.CutLogs(1)
	if _, err := f.request(http.MethodGet, task.LogURL, "", nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut body gives %v", err)
	}
	must(t, f.ReplaceLog(task.LogURL, []byte("\xffrecorded")))
	equal(t, "replaced log", f.get(task.LogURL), "\xffrecorded")
	f.ExpireLogs()
	contains(t, "expired log", f.get(task.LogURL), "Unable to canonicalize")
}

func TestHungNodesAnswerNothingUntilHealed(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{})
	url := f.AddLog(0, []byte("log"))
	f.HangFE(0)
	f.HangBE(0)
	var fetched sync.WaitGroup
	fetched.Go(func() { equal(t, "log", f.get(url), "log") })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := f.db.PingContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a hung FE gives %v", err)
	}
	equal(t, "requests served", f.Traffic().LogRequests, 0)
	f.Heal()
	fetched.Wait()
	f.exec("SELECT 1")
}

func TestWritesCanBeRefusedHeldOrLeftUnanswered(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.RefuseWrites("app")
	equal(t, "refused", f.streamLoad("1\ta").Status, "Fail")
	fails(t, f.try("INSERT INTO app.orders VALUES (1, 'a')"), "larger than limit")
	f.Heal()

	f.HoldPublish("app")
	equal(t, "held", f.streamLoad("1\tfirst").Status, "Publish Timeout")
	f.exec("INSERT INTO app.orders VALUES (1, 'second')")
	equal(t, "rows", f.orders(), "")
	f.Publish()
	equal(t, "rows", f.orders(), "1,second")

	f.LoseReplies("app", 2)
	if _, err := f.tryStreamLoad("orders", "2\tb"); err == nil {
		t.Error("the Stream Load got its reply")
	}
	fails(t, f.try("INSERT INTO app.orders VALUES (3, 'c')"), "invalid connection")
	equal(t, "rows", f.orders(), "1,second 2,b 3,c")
}

func TestCountsCanBeLateOrLost(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	const query = "SELECT state, num_rows_ab_normal FROM information_schema.stream_loads ORDER BY id"
	for _, fault := range []func(){
		func() { f.WithholdCounts(1) }, func() { f.LoseCounts(1) }, func() { f.TimeOutTasks(1) }, func() { f.HoldPublish("app") },
	} {
		fault()
		f.load("1,a", "bad")
	}
	equal(t, "tasks", f.table(query), "FINISHED,-1 FINISHED,-1 CANCELLED,-1 "+simcluster.StateCommitted+",-1")
	f.Heal()
	equal(t, "tasks", f.table(query), "FINISHED,1 FINISHED,-1 CANCELLED,-1 FINISHED,-1")
	equal(t, "outcome afterwards", f.load("1,a").Outcome, simcluster.Committed)
	f.WipeTasks()
	equal(t, "tasks", f.table(query), "")
}

func TestShowCanFailOrHoldCannedRowsAndKafkaCanPauseAJob(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	must(t, f.AddJobRow("app", simcluster.Row{"Name": "pulsar", "DataSourceType": "PULSAR", "EndTime": "NULL"}))
	f.BreakTopic("orders")
	f.FailShow("app")
	f.Round()
	fails(t, f.try("SHOW ROUTINE LOAD FROM app"), "database app")
	f.Heal()
	f.Round()
	rows := f.rows("SHOW ROUTINE LOAD FROM app")
	contains(t, "reason", rows[0]["ReasonOfStateChanged"], "errCode = 4, msg='Job failed to fetch all current partition")
	equal(t, "canned row", rows[1]["DataSourceType"], "PULSAR")
}

func TestCountersMatchTheTruthThroughFaultsInATickingCluster(t *testing.T) {
	eachVersion(t, simcluster.Options{FEs: 2, Tick: time.Millisecond, MaxTaskMessages: 7}, func(t *testing.T, f *fixture) {
		f.createJob(commas, tolerant)
		const batches = 60
		faults := []func(){
			f.Failover, f.WipeTasks, f.Heal, func() { f.StopBE(1) }, func() { f.TimeOutTasks(1) },
			func() { f.HoldPublish("app") }, func() { f.Advance(time.Hour) },
		}
		for i := range batches {
			f.produce(int32(i%3), fmt.Sprint(i, ",a"), fmt.Sprint("bad", i))
			faults[i%len(faults)]()
			_, err := f.Query("SHOW ROUTINE LOAD FROM app")
			must(t, err)
		}
		f.Heal()
		f.Drain()
		sources := map[string]bool{}
		for _, r := range f.Job("app", "j").Rejected() {
			sources[r.Source] = true
		}
		root := f.as("root")
		equal(t, "rejected, by the truth and by the counter", []int{len(sources), root.statistic().ErrorRows}, []int{batches, batches})
		equal(t, "rows", root.table("SELECT count(*) FROM app.orders"), fmt.Sprint(batches))
	})
}
