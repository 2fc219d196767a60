package collector_test

import (
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

func TestAWindowHoldsOffsetsCountsAndDefinitions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	f.round(1, 3, 0)
	f.collect()
	f.must(f.CreateTopic("orders", 2))
	f.Round()
	f.collect()
	f.exec("ALTER TABLE shop.orders ADD COLUMN note VARCHAR(8)")
	f.round(2, 1, 1)
	f.collect()
	f.want("SELECT concat_ws(' ', from_offsets, to_offsets, total_rows, loaded_rows, rejected_rows, received_bytes)"+
		" FROM dlq.job_windows WHERE rejected_rows > 0", `{"0":3,"1":0} {"0":5,"1":2} 4 2 2 86`)
	for column, want := range map[string]string{"settings_id": `"strict_mode":true`, "table_schema_id": `"type":"varchar(8)"`} {
		body := f.column("SELECT d.body FROM dlq.job_windows w JOIN dlq.definitions d ON d.id = w." + column + " WHERE w.rejected_rows > 0")
		if len(body) != 1 || !strings.Contains(body[0], want) {
			t.Errorf("%s names %q, which should hold %s", column, body, want)
		}
	}
}

func TestCleanWindowsAreMergedToOneAMinute(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.createJob(1, tolerant)
	start := f.Now().Truncate(time.Minute).Add(2*time.Minute + 3*time.Second)
	f.Advance(start.Sub(f.Now()))
	f.collect()
	for poll := range time.Duration(18) {
		f.Advance(start.Add((poll + 1) * 10 * time.Second).Sub(f.Now()))
		f.round(1, 2, 0)
		f.collect()
	}
	f.want("SELECT concat(count(*), ' ', sum(loaded_rows)) FROM dlq.job_windows WHERE kind = 'normal'", "3 36")
}

func TestRowsReadAgainAfterARewindKeepOneOpenLetter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	f.round(1, 1, 1)
	f.collect()
	f.round(1, 1, 2)
	f.collect()
	f.moveOffset(0, 2)
	if open := f.number("SELECT count(*) FROM dlq.letters WHERE status = 'open'"); open != 3 {
		t.Errorf("%d letters are open before the rows are read again, want 3", open)
	}
	f.Round()
	f.collect()
	f.collect()
	f.wantLetters(f.truth().Rejected()[:3])
	f.want("SELECT count(*) FROM dlq.letters WHERE status = 'cleared'", "2")
	f.want("SELECT concat(kind, ' ', epoch) FROM dlq.job_windows WHERE epoch > 0", "rewound 1", "normal 1")
	f.wantCoverage(5, 5)
}

func TestEachPauseIsToldApart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant+`, "pause_on_fatal_parse_error" = "true"`)
	f.round(1, 1, 0)
	f.wantHealth(store.Healthy)

	f.exec("PAUSE ROUTINE LOAD FOR shop.orders")
	f.wantHealth(store.PausedByPerson)
	f.Failover()
	f.restart()
	f.wantHealth(store.PausedByPerson)

	f.Advance(10 * time.Second)
	f.exec("RESUME ROUTINE LOAD FOR shop.orders", "PAUSE ROUTINE LOAD FOR shop.orders")
	f.Failover()
	f.wantHealth(store.PausedUnknown)

	f.exec("RESUME ROUTINE LOAD FOR shop.orders")
	f.BreakTopic("orders")
	f.Round()
	f.wantHealth(store.PausedByOutage)

	f.Heal()
	f.exec("RESUME ROUTINE LOAD FOR shop.orders")
	f.must(f.Produce("orders", 0, "not JSON"))
	f.Round()
	f.wantHealth(store.PausedByBadMessage)

	f.exec("STOP ROUTINE LOAD FOR shop.orders")
	f.wantHealth(store.Stopped)
	f.want("SELECT status FROM dlq.letters", "cleared")
}
