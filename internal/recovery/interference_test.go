package recovery_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/erase"
	"github.com/srdlq/srdlq/store"
)

func TestRowErasedBeforeItsOffsetWasKnownDoesNotComeBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	f.send(0, "999,alice@example.org,n")
	f.burst(70)
	f.collect()
	const hers = "SELECT id FROM dlq.dead_letters WHERE payload LIKE '%alice%'"
	_, err := erase.Run(t.Context(), f.store, erase.Options{Config: config.Default(), Execute: true, Filter: store.Filter{IDs: f.column(hers)}})
	f.must(err)
	f.recover()
	f.want(hers)
	f.want("SELECT count(*) FROM dlq.letters WHERE status = 'erased'", "1")
	f.wantGaps("holds_erased=21")
}

func TestRequestThatOverwritesASealDoublesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	f.burst(70)
	f.recover()
	f.must(f.Exec("UPDATE dlq.recoveries SET sealed = false, requested = true, state = 'requested' WHERE seq > 0"))
	f.recover()
	f.wantAll(70)
}

func TestLogStillCountsWhenRecoveryFailsAfterItsSeal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	f.burst(30)
	be := f.Job("shop", "orders").Tasks[0].BE
	f.StopBE(be)
	stopped := errors.New("stopped")
	f.opts.Between = func(change func() error, ids ...int64) error {
		if len(f.query("SELECT seq FROM dlq.recoveries WHERE sealed")) > 0 {
			return stopped
		}
		return f.collector.Between(change, ids...)
	}
	if _, err := f.work(t.Context()); !errors.Is(err, stopped) {
		t.Fatalf("got %v, want a stop after the seal", err)
	}
	f.opts.Between = f.collector.Between
	f.StartBE(be)
	f.collect()
	f.must(f.DeleteRecords("orders", 0, 3))
	f.recover()
	f.eventually("SELECT count(*) FROM dlq.dead_letters", "30")
	f.wantGaps()
}

func TestWindowThatKeepsFailingHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	f.burst(70)
	f.collect()
	f.Advance(time.Minute)
	f.burst(80)
	f.collect()
	f.must(f.Exec("UPDATE dlq.job_windows SET table_schema_id = 'absent' WHERE rejected_rows = 70"))
	if f.recover().Obstacle == nil {
		t.Error("no obstacle is reported")
	}
	f.wantGaps("failing=20")
}

func TestRecoveredWindowDoesNotClaimRowsBorrowedFromALostOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	for _, rejected := range []int{7, 5} {
		f.burst(rejected)
		f.ExpireLogs()
		f.WipeTasks()
		f.Failover()
		f.collect()
	}
	f.must(f.Exec("UPDATE dlq.job_windows SET borrowed_rows = -2 WHERE rejected_rows = 7", "UPDATE dlq.job_windows SET borrowed_rows = 2 WHERE rejected_rows = 5"))
	f.must(f.DeleteRecords("orders", 0, 3))
	for range 2 {
		f.recover()
		f.want("SELECT concat_ws(' ', rejected, captured, missing) FROM dlq.coverage", "12 5 7")
		f.wantGaps("offsets_expired=7")
	}
}

func TestLettersOfTasksInEachOthersWindowsKeepTheirOwnRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	for range 2 {
		f.burst(3) // all quote the same value
		f.collect()
	}
	f.must(f.Exec("UPDATE dlq.job_windows SET new_logs = NULL WHERE seq > 0", "UPDATE dlq.load_tasks SET window_seq = 5 - window_seq WHERE window_seq IN (2, 3)"))
	f.want("SELECT window_seq FROM dlq.load_tasks", "2", "3")
	const rows = "SELECT concat(id, ' ', payload) FROM dlq.dead_letters"
	before := f.column(rows)
	f.recover()
	f.wantAll(6)
	f.want(rows, before...)
}

func TestWindowThatALateWriteWidenedDoublesNothing(t *testing.T) {
	t.Parallel()
	for _, secondRecovered := range []bool{false, true} {
		f := newFixture(t, spec{format: "csv"})
		for range 2 {
			f.burst(3)
			f.collect()
		}
		if secondRecovered {
			f.must(f.Exec("UPDATE dlq.job_windows SET kind = 'earlier' WHERE seq = 2"))
			f.recover()
		}
		last := f.query("SELECT to_offsets, counters, received_bytes FROM dlq.job_windows WHERE seq = 3")[0]
		f.must(f.Exec("UPDATE dlq.job_windows SET kind = 'normal', rejected_rows = 6, rejected_total = 6, total_rows = 6, to_offsets = '" + last["to_offsets"] +
			"', counters = '" + last["counters"] + "', received_bytes = received_bytes + " + last["received_bytes"] + " WHERE seq = 2"))
		for range 2 {
			f.recover()
			f.want("SELECT count(*) FROM dlq.dead_letters", "6")
			f.Advance(time.Minute) // an audit mends the windows
		}
		f.wantAll(6)
	}
}

func TestHalfOfALoanIsUndone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	f.burst(3)
	f.collect()
	f.must(f.Exec("UPDATE dlq.job_windows SET borrowed_rows = 7 WHERE rejected_rows = 3"))
	f.Advance(time.Minute)
	f.recover()
	f.wantAll(3)
}

func TestLettersThatARewindClearedStillGetTheirRows(t *testing.T) {
	everywhere(t, []string{"json", "csv"}, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		f.burst(70)
		f.collect()
		f.seek(0)
		f.collect()
		f.Drain()
		f.collect()
		f.collect()
		f.want("SELECT count(*) FROM dlq.letters WHERE status = 'cleared'", "50")
		f.recover()
		f.want("SELECT concat(status, ' ', count(*), ' ', count(DISTINCT kafka_offset)) FROM dlq.letters GROUP BY status", "open 70 70", "cleared 70 70")
	})
}

func TestTasksInEachOthersWindowsCountWhenOneWindowIsLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	for range 2 {
		f.burst(3)
		f.collect()
	}
	f.must(f.Exec("UPDATE dlq.job_windows SET new_logs = NULL WHERE seq > 0", "UPDATE dlq.load_tasks SET window_seq = 5 - window_seq WHERE window_seq IN (2, 3)"))
	f.must(f.DeleteRecords("orders", 0, 1))
	for range 3 {
		f.recover()
	}
	f.want("SELECT state FROM dlq.recoveries", "offsets_expired", "done")
	f.want("SELECT count(*) FROM dlq.dead_letters", "6")
	f.want("SELECT concat_ws(' ', rejected, captured, missing) FROM dlq.coverage", "6 6 0")
	f.wantGaps()
}

func TestALetterThatOnlyOneWindowCanHoldChoosesFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	for range 2 {
		f.send(0, "1,1,n", "2,twin,n")
		f.Round()
		f.collect()
	}
	// Ids are random, and the letter with the lower one is read first.
	first := f.query("SELECT task_id FROM dlq.dead_letters ORDER BY id")[0]["task_id"]
	f.must(f.Exec(fmt.Sprintf("UPDATE dlq.job_windows SET new_logs = NULL WHERE locate('%s', new_logs) > 0", first),
		fmt.Sprintf("UPDATE dlq.load_tasks SET window_seq = 5 - window_seq WHERE task_id = '%s'", first)))
	ids := f.column("SELECT id FROM dlq.dead_letters")
	f.recover()
	f.want("SELECT id FROM dlq.dead_letters", ids...)
	f.wantAll(2)
}

func TestALostWindowDoesNotMissTheRowsOfARecoveredOnesTask(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	for _, rejected := range []int{7, 5} {
		f.burst(rejected)
		f.ExpireLogs()
		f.collect()
	}
	f.must(f.Exec("UPDATE dlq.load_tasks SET window_seq = 2 WHERE window_seq = 3",
		"UPDATE dlq.job_windows SET borrowed_rows = 5 WHERE seq = 2", "UPDATE dlq.job_windows SET borrowed_rows = -5 WHERE seq = 3"))
	f.must(f.DeleteRecords("orders", 0, 3))
	for range 3 {
		f.recover()
	}
	f.want("SELECT concat_ws(' ', rejected, captured, missing) FROM dlq.coverage", "12 5 7")
	f.wantGaps("offsets_expired=7")
}
