package recovery_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

// burst has the job reject so many rows in one task, of which it logs 50.
func (f *fixture) burst(rejected int) {
	f.t.Helper()
	f.send(0, f.rows(slices.Repeat([]string{"many"}, rejected)...)...)
	f.Round()
}

func (f *fixture) fill(selection recovery.Selection) []recovery.Window {
	f.t.Helper()
	plan, err := recovery.Plan(f.t.Context(), f.store, selection)
	f.must(err)
	windows, err := recovery.New(f.opts).Fill(f.t.Context(), plan)
	f.must(err)
	return windows
}

func TestKafkaOutageIsANamedGapAndIsCaughtUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	f.burst(70)
	f.IsolateKafka()
	if result := f.recover(); result.Obstacle == nil {
		t.Error("no obstacle is reported")
	}
	f.wantGaps("kafka_unreachable=20")
	f.want("SELECT cause FROM dlq.gaps", "log_capped")
	f.StartKafka()
	f.recover()
	f.wantAll(70)
}

func TestWindowThatKafkaNoLongerHolds(t *testing.T) {
	t.Parallel()
	for state, change := range map[deadletter.Recovery]func(*fixture) error{
		deadletter.RecoveryExpired:     func(f *fixture) error { return f.DeleteRecords("orders", 0, 3) },
		deadletter.RecoveryBytesDiffer: func(f *fixture) error { return f.Compact("orders") },
	} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, spec{})
			for i, value := range f.rows(slices.Repeat([]string{"many"}, 70)...) {
				f.must(f.ProduceRecords(&kgo.Record{Topic: "orders", Key: fmt.Append(nil, min(i, 1)), Value: []byte(value)}))
			}
			f.Round()
			f.must(change(f))
			f.recover()
			f.wantGaps(string(state) + "=20")
			f.want("SELECT count(*) FROM dlq.dead_letters WHERE window_seq IS NULL", "50")
		})
	}
}

func TestUnclosedQuoteStaysAGap(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv", properties: `, "enclose" = "\""`})
	f.send(0, "1,1,a", `2,"1,b`, "3,1,c", `4,1",d,e`, "5,1,f")
	f.Round()
	f.ExpireLogs()
	f.recover()
	f.wantGaps("rows_merged=1")
	f.want("SELECT concat(from_offsets, to_offsets) FROM dlq.gaps", `{"0":0,"1":0}{"0":5,"1":0}`)
	f.want("SELECT id FROM dlq.dead_letters")
}

func TestOverflowOfABudgetWaitsForARequest(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*recovery.Budget){
		"letters": func(b *recovery.Budget) { b.Letters = 30 },
		"read":    func(b *recovery.Budget) { b.ReadBytes = 4000 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, spec{})
			limit(&f.opts.Budget)
			for range 2 {
				f.burst(70)
				f.recover()
			}
			f.wantGaps("over_budget=20")
			f.Advance(61 * time.Minute)
			f.collect()
			f.burst(70)
			f.recover()
			f.wantGaps("over_budget=20")
			if windows := f.fill(recovery.Selection{}); len(windows) != 1 || windows[0].Recovery != deadletter.RecoveryDone {
				t.Errorf("filled %+v", windows)
			}
			f.wantAll(210)
		})
	}
}

func TestEarlierRowsAreRecoveredOnlyOnRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{unwatched: true})
	f.burst(70)
	f.recover()
	if windows := f.fill(recovery.Selection{}); len(windows) > 0 {
		t.Errorf("filled %+v", windows)
	}
	f.want("SELECT earlier_captured FROM dlq.coverage", "50")
	f.collect()
	f.fill(recovery.Selection{Earlier: true})
	f.want("SELECT earlier_captured FROM dlq.coverage", "70")
	f.want("SELECT count(DISTINCT kafka_offset) = 70 AND count(*) = 70 FROM dlq.dead_letters", "1")
}

// hideAll is redaction down to no payload.
type hideAll struct{}

func (hideAll) Covers(string, string) bool { return true }

func (hideAll) Redact(_ context.Context, _ *store.Store, letters []*deadletter.Letter) error {
	for _, l := range letters {
		l.Payload, l.Message = nil, ""
	}
	return nil
}

func TestJobThatIsRedactedInStorageHasNoTrial(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{redactor: hideAll{}, columns: ", share INT NOT NULL", clauses: "COLUMNS (id, note, amount, share = nullif(id, 0))"})
	var scratch atomic.Bool
	f.SetHook(func(e simcluster.Event) {
		scratch.CompareAndSwap(false, strings.Contains(e.SQL, "CREATE TABLE") && strings.Contains(e.SQL, "trial"))
	})
	f.burst(70)
	f.recover()
	f.burst(5)
	f.ExpireLogs()
	f.recover()
	f.want("SELECT concat_ws(' ', count(*), count(DISTINCT kafka_offset), max(payload)) FROM dlq.dead_letters", "75 75 ")
	f.want("SELECT concat_ws(' ', captured, replayable) FROM dlq.coverage", "75 0")
	f.send(0, slices.Repeat([]string{f.row(0, "1")}, 60)...)
	f.Round()
	f.recover()
	f.wantGaps("needs_trial=9")
	if scratch.Load() {
		t.Error("a scratch table was created")
	}
}

func TestExpressionThatMayHaveLostParenthesesIsNotTried(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{columns: ", share INT NOT NULL", clauses: "COLUMNS (id, note, amount, share = nullif((amount - 1) * 2, 0))"})
	f.send(0, f.rows(slices.Repeat([]string{"1", "2"}, 60)...)...)
	f.Round()
	f.recover()
	f.wantGaps("needs_trial=9")
}

func TestRowBeyondTheEntryLimitIsMissing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	f.opts.MaxEntryBytes = 100
	f.send(0, f.row(1, "many"), f.row(2, strings.Repeat("x", 200)))
	f.Round()
	f.ExpireLogs()
	f.recover()
	f.want("SELECT concat(cause, '=', missing) FROM dlq.gaps", "entry_too_large=1")
	f.want("SELECT kafka_offset FROM dlq.dead_letters", "0")
}

func TestStopAtAnyRequestLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	rejected := 0
	for step, stopped := int64(1), true; stopped; step++ {
		f.send(0, f.mixed(54)...)
		f.Round()
		f.collect()
		rejected += 54
		ctx, stop := context.WithCancel(t.Context())
		var writes atomic.Int64
		f.SetHook(func(e simcluster.Event) {
			if e.Request != nil && e.Request.Method == http.MethodPut && strings.HasPrefix(e.Node, "be") && writes.Add(1) == step {
				stop()
			}
		})
		f.recoverer = nil
		_, _ = f.work(ctx) // stopping is the point
		stopped = ctx.Err() != nil
		stop()
		f.SetHook(nil)
		f.recover()
		f.wantAll(rejected)
	}
	if rejected < 5*54 {
		t.Errorf("only %d steps were tried", rejected/54)
	}
}

func TestLetterThatLandsAfterRecoveryIsMergedWithItsTriage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	f.burst(70)
	f.recover()
	twin := f.query("SELECT id, payload FROM dlq.dead_letters WHERE kafka_offset = 60")[0]
	task := f.column("SELECT task_id FROM dlq.load_tasks")[0]
	id := f.Job("shop", "orders").ID
	f.must(f.store.SaveLetters(t.Context(), []deadletter.Letter{{
		ID: "late", GroupID: deadletter.GroupID(id, deadletter.TypeMismatch, "amount"), JobID: id, TaskID: task, RejectedAt: f.Now(), CollectedAt: f.Now(),
		Outcome: deadletter.OutcomeRejected, Evidence: deadletter.EvidenceLog, Payload: []byte(twin["payload"]), PayloadKind: deadletter.PayloadRow,
	}}))
	f.must(f.Exec("INSERT INTO dlq.triage (id, status, attempts, updated_at) VALUES ('late', 'replayed', 1, now())"))
	f.recover()
	f.wantAll(70)
	f.want("SELECT id FROM dlq.letters WHERE status = 'replayed'", twin["id"])
}

func TestRowsReadAgainAfterARewindAreNotOpenTwice(t *testing.T) {
	t.Parallel()
	for _, recoverFirst := range []bool{true, false} {
		t.Run(fmt.Sprint(recoverFirst), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, spec{format: "csv"})
			f.burst(70)
			if f.collect(); recoverFirst {
				f.recover()
			}
			f.seek(30)
			f.collect()
			f.Drain()
			f.collect()
			f.recover()
			f.want("SELECT concat_ws(' ', count(*), count(DISTINCT kafka_offset)) FROM dlq.letters WHERE status = 'open'", "70 70")
			f.want("SELECT concat_ws(' ', count(*), min(kafka_offset)) FROM dlq.letters WHERE status = 'cleared'", "40 30")
			f.wantGaps()
		})
	}
}

func TestOffsetsMovedBetweenTwoPolls(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	f.burst(70)
	f.send(0, f.mixed(10)...)
	f.seek(81)
	f.burst(5)
	f.recover()
	f.wantGaps("bytes_differ=20")
	f.must(f.store.SaveSkips(t.Context(), []store.Skip{{JobID: f.Job("shop", "orders").ID, From: 70, To: 81, At: f.Now()}}))
	f.fill(recovery.Selection{})
	f.wantAll(75)
}

func TestLetterThatRetentionRemovedDoesNotComeBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	f.burst(70)
	f.collect()
	f.must(f.Exec("DELETE FROM dlq.dead_letters WHERE kafka_offset = 3"))
	f.Advance(2 * time.Hour)
	f.recover()
	f.wantGaps("letters_removed=20")
}

func TestASpentTrialBudgetIsAGapAndNoGuess(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	f.opts.Budget.TrialBytes = 10
	f.AcceptValue("amount", "twelve", "12")
	f.RejectValue("amount", "13")
	f.send(0, f.rows("1", "twelve", "13", "many")...)
	f.Round()
	f.ExpireLogs()
	f.recover()
	f.wantGaps("over_budget=2")
	f.fill(recovery.Selection{})
	f.wantAll(2)
}
