package collector_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestEachRejectedRowIsOneLetter(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version, TimeZone: "Asia/Shanghai"})
		f.watch(3, tolerant)
		f.send(0, 2, 3)
		f.send(1, 0, 2) // a task with no good row aborts, yet counts
		f.must(f.Produce("orders", 2, `{"id":0,"amount":"twin"}`, `{"id":0,"amount":"twin"}`, `{"id":0,"amount":0}`))
		f.Round()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(7, 7)
		f.want("SELECT count(*) FROM dlq.dead_letters WHERE abs(timestampdiff(SECOND, rejected_at, utc_timestamp())) > 60", "0")

		f.opts.StateDir = t.TempDir()
		f.restart()
		if r := f.collect(); r.Letters != 0 {
			t.Errorf("a new agent stored %d letters again", r.Letters)
		}
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(7, 7)
	})
}

func TestAnIdleAgentWritesOnlyItsLease(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	f.round(1, 1, 1)
	f.collect()
	f.Advance(6 * time.Minute)
	f.wantHealth(store.Idle)
	f.SetHook(func(e simcluster.Event) {
		writes := e.Request != nil || !strings.HasPrefix(e.SQL, "SELECT") && !strings.HasPrefix(e.SQL, "SHOW") && !strings.HasPrefix(e.SQL, "SET")
		if writes && (e.Request == nil || !strings.Contains(e.Request.URL.Path, "/leases/")) {
			t.Errorf("an idle agent sent %q %v", e.SQL, e.Request)
		}
	})
	for range 30 {
		f.Advance(10 * time.Second)
		f.collect()
	}
}

func TestAPoisonMessageIsOneBlockingLetterUntilItIsPassed(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(2, tolerant)
		f.send(0, 1, 1)
		f.must(f.Produce("orders", 0, "not JSON"))
		for range 8 {
			f.send(1, 1, 1)
			f.Round()
			f.collect()
		}
		f.want("SELECT error_code FROM dlq.letters WHERE status = 'blocking'", "TYPE_MISMATCH", "MALFORMED_JSON")
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(8, 8)
		f.wantHealth(store.Stalled)

		f.moveOffset(0, 3)
		f.Round()
		f.wantHealth(store.Healthy)
		f.want("SELECT status FROM dlq.letters WHERE status <> 'open'", "cleared", "cleared")
		f.want("SELECT skipped_offsets FROM dlq.coverage", "3")
	})
}

func TestRowsRolledBackByTheFilterRatioCountOnlyWhenReadAgain(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(1, tolerant+`, "max_filter_ratio" = "0.5"`)
		f.round(1, 5, 2)
		f.round(1, 1, 2)
		f.wantHealth(store.PausedByFilterRatio)
		f.wantCoverage(2, 2)
		f.want("SELECT count(*) FROM dlq.letters WHERE status = 'blocking'", "2")

		f.exec("RESUME ROUTINE LOAD FOR shop.orders")
		f.round(1, 10, 0)
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(4, 4)
		f.want("SELECT count(*) FROM dlq.letters WHERE status = 'blocking'", "0")
	})
}

func TestTasksInFlightWhenTheJobPausesAreNotCounted(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(3, `"max_error_number" = "0"`)
		f.round(3, 0, 2)
		for _, rejected := range []int{2, 4, 6} {
			f.wantHealth(store.PausedByErrorNumber)
			f.wantLetters(f.truth().Rejected())
			f.wantCoverage(rejected, rejected)
			f.exec("RESUME ROUTINE LOAD FOR shop.orders")
			f.Round()
		}
	})
}

func TestARetriedTaskDoublesNoLetter(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(1, tolerant)
		f.FailTasks(2, "Memory limit exceeded")
		f.round(1, 1, 3)
		f.Drain()
		f.Drain()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(3, 3)
	})
}

func TestRowsFromBeforeTheFirstPollAreShownApart(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.createJob(1, tolerant)
		f.round(1, 1, 60)
		f.collect()
		f.wantLetters(f.truth().Logged())
		f.wantCoverage(0, 0)
		f.want("SELECT concat(earlier_rejected, ' ', earlier_captured) FROM dlq.coverage", "60 50")
	})
}

func TestAJobCreatedWhileTheAgentWatchesCountsFromZero(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	f.round(1, 1, 2)
	f.exec("STOP ROUTINE LOAD FOR shop.orders")
	f.createJob(1, tolerant) // reads the same messages again, as another job
	f.collect()
	f.want("SELECT concat(rejected, ' ', captured, ' ', earlier_rejected) FROM dlq.coverage", "2 2 0", "2 2 0")
}

func TestOneFailingDatabaseOrOddJobHidesNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.exec("CREATE DATABASE broken")
	f.watch(1, tolerant)
	f.FailShow("broken")
	f.must(f.AddJobRow("shop", simcluster.Row{"Id": "7", "Name": "odd", "DbName": "shop", "State": "RUNNING", "Statistic": "?"}))
	f.round(1, 1, 2)
	r := f.cycle()
	if err := r.PollErr; err == nil || !strings.Contains(err.Error(), "broken") || !strings.Contains(err.Error(), "shop.odd") {
		t.Errorf("the error is %v, and should name the database and the job", err)
	}
	f.wantCoverage(2, 2)
}

func TestAJobHiddenByAMissingGrantIsReported(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	f.exec("CREATE USER agent", "GRANT ALL ON ALL TABLES IN DATABASE dlq TO USER agent", "GRANT ALL ON ALL VIEWS IN DATABASE dlq TO USER agent")
	f.client.User = "agent"
	f.restart()
	if r := f.collect(); len(r.Jobs) != 0 || len(r.Hidden) != 1 || r.Hidden[0].Name != "orders" {
		t.Errorf("jobs are %v and hidden ones %v, want orders hidden", r.Jobs, r.Hidden)
	}
}

func TestAWrongPasswordIsAnErrorAndNoLetter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.client.Password = "wrong"
	if r := f.cycle(); !errors.Is(r.Err(), starrocks.ErrLogin) || r.More {
		t.Errorf("got %v and More=%v, want a refused login", r.Err(), r.More)
	}
}

func TestOtherLoadsAreCollectedOnRequestButNeverOurOwn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	client, err := starrocks.Open(f.client)
	f.must(err)
	defer client.Close()
	for label, ratio := range map[string]string{"committed": "1", "failed": "0", starrocks.LabelPrefix + "replay": "1"} {
		_, err := client.StreamLoad(t.Context(), starrocks.Load{
			Database: "shop", Table: "orders", Label: label, Body: []byte("1\t1\n" + label + "\n"),
			Headers: map[string]string{"max_filter_ratio": ratio},
		})
		f.must(err)
	}
	f.collect()
	f.want("SELECT payload FROM dlq.letters")

	f.opts.OtherLoads = true
	for range 2 {
		f.restart()
		f.collect()
		f.want("SELECT concat_ws(' ', job_name, status, payload) FROM dlq.letters",
			"stream_load:orders open committed", "stream_load:orders cleared failed")
		f.wantCoverage(1, 1)
	}
}
