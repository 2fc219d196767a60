package retention

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestEachStatusHasItsOwnRetention(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V31, "")
	for _, status := range deadletter.Statuses() {
		for id, days := range map[string]int{"old " + string(status): 8, "new " + string(status): 6} {
			if status == deadletter.StatusBlocking || status == deadletter.StatusCleared {
				f.addLetter(id, deadletter.Outcome(status), days)
				continue
			}
			f.addLetter(id, deadletter.OutcomeRejected, 20)
			f.decide(id, status, days)
		}
	}
	f.addLetter("old untouched", deadletter.OutcomeRejected, 400)
	f.addLetter("old erased, still blocking", deadletter.OutcomeBlocking, 400)
	f.decide("old erased, still blocking", deadletter.StatusErased, 400)
	f.addLetter("old cleared while replaying", deadletter.OutcomeCleared, 400)
	f.decide("old cleared while replaying", deadletter.StatusReplaying, 400)
	f.addLetter("new cleared, long erased", deadletter.OutcomeBlocking, 400)
	f.decide("new cleared, long erased", deadletter.StatusErased, 400)
	f.must(f.store.ClearLetters(t.Context(), []string{"new cleared, long erased"}))

	always := []string{"old blocking", "old replaying", "old erased, still blocking", "old cleared while replaying"}
	const old, young = "SELECT id FROM dlq.letters WHERE id LIKE 'old%'", "SELECT count(*) FROM dlq.letters WHERE id LIKE 'new%'"
	if got := f.sweep().Removed["dead_letters"]; got != 5 {
		t.Errorf("reported %d letters removed, want 5", got)
	}
	f.want(old, append(always, "old open", "old parked", "old untouched")...)
	f.want(young, "10")

	f.opts.Policy.Open = 7 * day
	f.sweep()
	f.want(old, always...)
	f.want(young, "10")
	f.want("SELECT status FROM dlq.letters WHERE id LIKE '%erased%'", "erased", "erased", "erased")
}

func TestALetterStaysWhileItCouldBeCollectedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35, "")
	f.opts.Policy.Settled = time.Minute
	f.addTask("done", 1, 0, store.FetchDone, 5)
	f.addTask("pending", 1, 0, store.FetchPending, 5)
	for _, l := range []struct {
		id, task string
		days     int
	}{
		{"goes", "done", 5}, {"goes with no task", "", 5}, {"goes after its task's row", "removed", 40},
		{"log still exists", "done", 2}, {"task is pending", "pending", 5}, {"task has no row yet", "unwritten", 5},
	} {
		f.addLetter(l.id, deadletter.OutcomeRejected, l.days, func(letter *deadletter.Letter) { letter.TaskID = l.task })
		f.decide(l.id, deadletter.StatusErased, 1)
	}
	f.sweep()
	f.want("SELECT id FROM dlq.letters", "log still exists", "task is pending", "task has no row yet")
	f.want("SELECT count(*) FROM dlq.triage", "6")

	f.advance(31 * day)
	f.sweep()
	f.want("SELECT id FROM dlq.letters UNION ALL SELECT id FROM dlq.triage")
}

func TestALetterReopenedDuringASweepStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35, "")
	for _, id := range []string{"reopened", "gone"} {
		f.addLetter(id, deadletter.OutcomeRejected, 9)
		f.decide(id, deadletter.StatusDiscarded, 8)
	}
	var once sync.Once
	f.SetHook(func(e simcluster.Event) {
		if strings.HasPrefix(e.SQL, "DELETE") {
			once.Do(func() { f.rows("UPDATE dlq.triage SET status = 'open' WHERE id = 'reopened'") })
		}
	})
	f.sweep()
	f.want("SELECT id, status FROM dlq.letters", "reopened open")
}

func TestPartsGoAfterTheirLetterAndNotWhileItIsOnItsWay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35, "")
	large := func(l *deadletter.Letter) { l.Payload = bytes.Repeat([]byte("x"), 1<<20+1) }
	f.addLetter("open", deadletter.OutcomeRejected, 0, large)
	f.addLetter("cleared", deadletter.OutcomeCleared, 0, large)
	f.advance(8 * day)
	f.exec("INSERT INTO dlq.payload_parts (id, part, payload, saved_at) VALUES ('coming', 1, 'x', ?)", f.Now())
	f.sweep()
	f.want("SELECT id FROM dlq.payload_parts", "open", "coming")
}

func TestTheCollectorRevivesNothingThatWasRemoved(t *testing.T) {
	t.Parallel()
	for _, version := range []schema.Version{schema.V31, schema.V42} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, version, "")
			f.createJob()
			f.collect()
			for range 5 {
				f.reject(2)
				f.collect()
			}
			f.exec("INSERT INTO dlq.triage (id, status, attempts, updated_at) SELECT id, 'discarded', 0, utc_timestamp() FROM dlq.dead_letters")
			unchanged := func(tasks string) {
				t.Helper()
				f.sweep()
				f.collect()
				f.restart()
				f.collect()
				f.want("SELECT id FROM dlq.letters")
				f.want("SELECT count(*) FROM dlq.load_tasks", tasks)
				f.want("SELECT rejected AS a, captured AS b, missing AS c FROM dlq.coverage", "10 10 0")
			}
			// Even with no wait for evidence, while every log can still be read.
			f.opts.Policy.Settled, f.opts.Policy.Evidence = time.Minute, 0
			f.advance(time.Hour)
			unchanged("5")

			f.advance(32 * day)
			unchanged("3") // those that ErrorLogUrls still names
			f.want("SELECT outcome FROM dlq.load_tasks", "counted", "counted", "counted")

			f.reject(3)
			f.collect()
			f.want("SELECT count(*) FROM dlq.letters", "3")
			f.want("SELECT rejected AS a, captured AS b, missing AS c FROM dlq.coverage", "13 13 0")
		})
	}
}
