package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func isWrite(e simcluster.Event) bool {
	if e.Request != nil {
		return strings.HasPrefix(e.Node, "be") && !strings.Contains(e.Request.URL.Path, "leases")
	}
	return strings.HasPrefix(e.SQL, "INSERT") || strings.HasPrefix(e.SQL, "DELETE")
}

func isLoad(e simcluster.Event) bool { return strings.Contains(e.SQL, "INTO `shop`.`orders` ") }

func before(match func(simcluster.Event) bool) func(simcluster.Event) bool {
	return func(e simcluster.Event) bool { return !e.Done && match(e) }
}

func after(match func(simcluster.Event) bool) func(simcluster.Event) bool {
	return func(e simcluster.Event) bool { return e.Done && match(e) }
}

// once has do called at the first event that matches.
func (s *shop) once(match func(simcluster.Event) bool, do func()) {
	var done atomic.Bool
	s.SetHook(func(e simcluster.Event) {
		if match(e) && done.CompareAndSwap(false, true) {
			do()
		}
	})
}

// crash promotes until an event matches, and reports whether one did. The cluster goes on with that event at resume.
func (s *shop) crash(match func(simcluster.Event) bool) (resume func(), crashed bool) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	held, over := make(chan struct{}), make(chan struct{})
	var at atomic.Pointer[simcluster.Event]
	s.SetHook(func(e simcluster.Event) {
		switch first := at.Load(); {
		case first == nil && match(e) && at.CompareAndSwap(nil, &e):
			cancel()
			<-held
			if e.Done {
				close(over)
			}
		case first != nil && !first.Done && e.Done && e.SQL == first.SQL && e.Request == first.Request:
			select {
			case <-held:
				at.Store(&simcluster.Event{Done: true})
				close(over)
			default:
			}
		}
	})
	if _, _ = s.try(ctx); at.Load() == nil {
		s.SetHook(nil)
		return func() {}, false
	}
	resume = sync.OnceFunc(func() {
		close(held)
		<-over
	})
	s.t.Cleanup(resume)
	return resume, true
}

func nth(n int, match func(simcluster.Event) bool) func(simcluster.Event) bool {
	var seen atomic.Int32
	return func(e simcluster.Event) bool { return match(e) && int(seen.Add(1)) == n }
}

// A crash at a read leaves the same state as one after the write before it.
func TestACrashAtAnyWriteLosesAndDoublesNothing(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		l := &ledger{shop: stagedShop(t, v)}
		crashes := 0
		for _, when := range share(v, before, after) {
			for n, crashed := 1, true; crashed; n++ {
				l.sendSome()
				var resume func()
				resume, crashed = l.crash(nth(n, when(isWrite)))
				l.sendSome() // these arrive while a batch is half done
				l.promote()
				l.sendSome()
				resume() // a statement that the FE takes up long after its sender has died
				crashes++
			}
		}
		l.promote()
		if l.balance(); crashes < 8 {
			t.Errorf("only %d crashes", crashes)
		}
	})
}

func TestAClaimThatOutlivesItsLabelTakesNoRowOfALaterBatch(t *testing.T) {
	t.Parallel()
	l := &ledger{shop: stagedShop(t, schema.V33)}
	var stale string
	l.sendSome()
	l.SetHook(func(e simcluster.Event) {
		if !e.Done && strings.Contains(e.SQL, "WITH LABEL `srdlq_claim_") {
			stale = e.SQL
		}
	})
	l.promote()
	l.Advance(80 * time.Hour)
	l.sendSome()
	l.once(after(isLoad), func() {
		l.sendSome()
		l.exec(stale)
	})
	l.promote()
	l.promote()
	l.balance()
}

func TestALostReplyToAnyWriteLosesAndDoublesNothing(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		l := &ledger{shop: stagedShop(t, v)}
		for _, n := range share(v, 1, 2, 3, 4, 5, 6, 7, 8) {
			l.sendSome()
			l.once(nth(n, before(isWrite)), func() {
				l.LoseReplies("shop", 1)
				l.LoseReplies("dlq", 1)
			})
			_, _ = l.try(t.Context())
			l.Heal()
			l.promote()
		}
		l.balance()
	})
}

func TestACommitThatIsNotYetVisibleIsWaitedFor(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		l := &ledger{shop: stagedShop(t, v)}
		p, waits := l.promoter("agent"), 0
		promote := func() error {
			results, err := p.Promote(t.Context())
			l.must(err)
			return results[0].Err
		}
		for _, database := range share(v, "shop", "dlq") {
			for n := 1; n <= 5; n++ { // runs waits by itself for the sixth
				l.sendSome()
				l.once(nth(n, before(isWrite)), func() { l.HoldPublish(database) })
				for range 2 {
					if errors.Is(promote(), ErrWaiting) {
						waits++
					}
				}
				l.Publish()
				l.must(promote())
			}
		}
		if l.balance(); waits < 5 {
			t.Errorf("only %d waits", waits)
		}
	})
}

func TestAnOlderVersionWaitsUntilTheNewerIsVisible(t *testing.T) {
	t.Parallel()
	s := newShop(t, schema.V31, "(id INT NOT NULL, version INT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", asJSON)
	s.stage(PlanOptions{OrderBy: "version"}, "")
	s.send(`{"id":1,"version":2}`)
	s.once(before(isLoad), func() {
		s.send(`{"id":1,"version":1}`)
		s.HoldPublish("shop")
	})
	_, err := s.try(t.Context())
	wantError(t, err, "the load of batch")
	s.Publish()
	s.exec("DELETE FROM shop.orders WHERE id = 1") // which looks the same, and so is not waited for without end
	s.Advance(10 * time.Minute)
	s.promote()
	s.want("SELECT version AS a FROM shop.orders", "2")
	s.want("SELECT count(*) AS a FROM shop.orders_staging", "0")
}

// The promoters ignore the lease, as one that was suspended past its end would.
func TestTwoPromotersAtOnce(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		l := &ledger{shop: stagedShop(t, v)}
		l.config.Staging.BatchRows = 7
		for range 8 {
			l.sendSome()
		}
		var promoters sync.WaitGroup
		for _, name := range []string{"one", "two"} {
			s := l.promoter(name).stages[0]
			promoters.Go(func() {
				for _, err := s.advance(t.Context()); !errors.Is(err, errIdle); _, err = s.advance(t.Context()) {
					if err != nil && !errors.Is(err, ErrWaiting) {
						t.Error(err)
						return
					}
				}
			})
		}
		promoters.Wait()
		l.promote()
		l.balance()
	})
}

func TestASecondPromoterStandsBy(t *testing.T) {
	t.Parallel()
	l := &ledger{shop: stagedShop(t, schema.V35)}
	first := l.promoter("first")
	_, err := first.Promote(t.Context())
	l.must(err)
	l.sendSome()
	if r := l.promote(); r.HeldBy != "first" || r.Batches != 0 {
		t.Errorf("got %+v", r)
	}
	l.must(first.Close(t.Context()))
	l.promote()
	l.balance()
}

func TestABatchOfUnknownFateStopsUntilSomeoneSays(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		l := &ledger{shop: stagedShop(t, v)}
		for _, loaded := range []bool{true, false} {
			l.sendSome()
			at := after(isLoad)
			if !loaded {
				at = before(isLoad)
			}
			l.crash(at)
			l.Advance(80 * time.Hour)
			l.sendSome()
			held := l.column("SELECT mark AS a FROM shop.orders")
			_, err := l.try(t.Context())
			stuck, ok := errors.AsType[*StuckError](err)
			if !ok {
				t.Fatalf("got %v", err)
			}
			r := Resolution{Batch: stuck.Batch, Loaded: loaded}
			_, err = Resolve(t.Context(), l.store, l.config.Staging, r)
			l.must(err)
			b, err := ReadBacklog(t.Context(), l.store, l.config.Staging.Jobs[0])
			if b.Stuck == nil || b.Rows != 12 || b.Age(l.Now()) < 80*time.Hour || len(l.column(stuck.Rows)) != 2 {
				t.Errorf("the backlog is %+v, %v", b, err)
			}
			l.want("SELECT mark AS a FROM shop.orders", held...)
			r.Execute = true
			_, err = Resolve(t.Context(), l.store, l.config.Staging, r)
			l.must(err)
			l.promote()
		}
		l.balance()
	})
}

// The simulator ends each INSERT at once, so it never lists one as running or as lost in a change of leader.
func TestTheFateOfALabelIsThatOfItsFurthestLoad(t *testing.T) {
	t.Parallel()
	s := session{client: newShop(t, schema.V31, plainTable, "").store.Client(), timeout: time.Minute}
	young, old := load{State: "LOADING", Began: s.client.Now()}, load{State: "LOADING", Began: s.client.Now().Add(-time.Hour)}
	aborted, lost := load{State: loadAborted}, load{State: loadAborted, Error: "type:LOAD_RUN_FAIL; msg:Cancelled since transaction status unknown"}
	for want, loads := range map[fate][]load{
		fateAbsent: nil, fateAborted: {aborted}, fateOverdue: {aborted, old}, fateRunning: {old, young, aborted},
		fateForgotten: {lost, aborted}, fateCommitted: {lost, {State: loadFinished}, young},
	} {
		if got := s.weigh(loads); got != want {
			t.Errorf("%+v have the fate %d, want %d", loads, got, want)
		}
	}
}

func TestALetterThatWasErasedIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	s := stagedShop(t, schema.V35)
	s.send(`{"id":1,"amount":"ann"}`)
	s.crash(before(func(e simcluster.Event) bool { return strings.HasPrefix(e.SQL, "DELETE") }))
	s.exec("UPDATE dlq.dead_letters SET payload = '', payload_kind = 'erased' WHERE evidence = 'staging'")
	s.Advance(80 * time.Hour) // the label of the letters is free again
	s.promote()
	s.want("SELECT payload_kind AS a FROM dlq.letters", "erased")
	s.want("SELECT count(*) AS a FROM shop.orders_staging", "0")
}

func TestNeitherALongRefusalNorAKeyedTargetGetsStuck(t *testing.T) {
	t.Parallel()
	l := &ledger{shop: stagedShop(t, schema.V33)}
	l.sendSome()
	l.once(before(isLoad), func() { l.RefuseWrites("shop") })
	for range 2 {
		_, err := l.try(t.Context())
		wantError(t, err, "running txns")
		l.Advance(80 * time.Hour)
	}
	l.Heal()
	l.promote()
	l.balance()

	s := newShop(t, schema.V33, "(id INT NOT NULL, version INT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", asJSON)
	s.stage(PlanOptions{OrderBy: "version"}, "")
	s.send(`{"id":1,"version":2}`)
	s.crash(before(isLoad))
	s.Advance(80 * time.Hour)
	s.promote()
	s.want("SELECT version AS a FROM shop.orders", "2")
}

func TestATargetAlteredInMidRunIsPickedUp(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		s := newShop(t, v, `(id INT NOT NULL, code VARCHAR(4) NULL, note VARCHAR(2) NULL, old INT NULL) DUPLICATE KEY (id)
			PARTITION BY RANGE (id) (PARTITION low VALUES [("0"), ("10")), PARTITION high VALUES [("10"), ("20"))) DISTRIBUTED BY HASH (id)`, asJSON)
		s.stage(PlanOptions{Line: true}, "")
		p := s.promoter("agent")
		promote := func() error {
			results, err := p.Promote(t.Context())
			s.must(err)
			return results[0].Err
		}
		s.send(`{"id":1,"note":"abc"}`, `{"id":20}`)
		s.must(promote())
		s.exec("ALTER TABLE shop.orders MODIFY COLUMN note VARCHAR(3) NULL", `ALTER TABLE shop.orders ADD PARTITION top VALUES [("20"), ("30"))`,
			"ALTER TABLE shop.orders ADD COLUMN extra INT NULL", "ALTER TABLE shop.orders DROP COLUMN old")
		s.send(`{"id":2,"note":"abc","extra":5,"old":"x"}`, `{"id":21}`, `{"id":3,"extra":"x"}`)
		s.must(promote())

		// Between the claim and the load, where the old verdict would let a value become NULL.
		s.send(`{"id":4,"code":"x"}`, `{"id":5,"code":"7"}`)
		s.once(after(isWrite), func() { s.exec("ALTER TABLE shop.orders MODIFY COLUMN code INT NULL") })
		s.must(promote())

		// As the load runs.
		s.send(`{"id":11}`, `{"id":6}`)
		s.once(before(isLoad), func() { s.exec("ALTER TABLE shop.orders DROP PARTITION high") })
		wantError(t, promote(), "filtered data")
		s.must(promote())

		s.want("SELECT id AS a, code AS b, note AS c, extra AS d FROM shop.orders", "2 abc 5", "21", "5 7", "6")
		s.want("SELECT get_json_string(payload, '$.id') AS a, error_code AS b FROM dlq.letters",
			"1 TOO_LONG", "20 NO_PARTITION", "3 TYPE_MISMATCH", "4 TYPE_MISMATCH", "11 NO_PARTITION")
	})
}

func TestLaxClusterSettingsDropNoRow(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		s := newShop(t, v, `(id INT NOT NULL) PARTITION BY RANGE (id) (PARTITION low VALUES [("0"), ("10")), PARTITION high VALUES [("10"), ("20")))
			DISTRIBUTED BY HASH (id)`, asJSON)
		if s.exec("SET GLOBAL enable_insert_strict = false"); v >= schema.V35 {
			s.exec("SET GLOBAL insert_max_filter_ratio = 1")
		}
		s.stage(PlanOptions{}, "")
		s.send(`{"id":1}`, `{"id":11}`)
		s.once(before(isLoad), func() { s.exec("ALTER TABLE shop.orders DROP PARTITION high") })
		_, _ = s.try(t.Context())
		s.promote()
		s.want("SELECT payload AS a FROM dlq.letters", `{"id":"11"}`)
	})
}

// tap passes one port on to the FE, and keeps all that goes either way.
func (s *shop) tap() (address string, traffic func() string) {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	s.must(err)
	s.t.Cleanup(func() { listener.Close() })
	seen := &lockedText{}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.SQLAddr())
			if err != nil {
				return
			}
			for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
				go func() {
					_, _ = io.Copy(way[0], io.TeeReader(way[1], seen))
					way[0].Close()
				}()
			}
		}
	}()
	return listener.Addr().String(), seen.take
}

type lockedText struct {
	mu   sync.Mutex
	text []byte
}

func (l *lockedText) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, b...)
	return len(b), nil
}

func (l *lockedText) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := string(l.text)
	l.text = nil
	return text
}

func TestABatchTakesTheSameStatementsAndNoRowThroughTheAgent(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		s := stagedShop(t, v)
		address, traffic := s.tap()
		client, err := starrocks.Open(starrocks.Options{Addresses: []string{address}, User: "root", WriteBy: starrocks.WriteInsert})
		s.must(err)
		defer client.Close()
		s.store = store.New(client, store.Options{})
		p := s.promoter("agent")
		var statements atomic.Int32
		s.SetHook(func(e simcluster.Event) {
			if e.Done && !strings.HasPrefix(e.SQL, "SET ") { // which a new connection sends
				statements.Add(1)
			}
		})
		var counts []int32
		for _, n := range []int{1, 1, 100} { // the first also takes the lease
			s.send(slices.Repeat([]string{`{"id":1,"mark":"valid-row"}`, `{"id":1,"mark":"invalid-row","amount":"x"}`}, n)...)
			statements.Store(0)
			results, err := p.Promote(t.Context())
			if err != nil || results[0].Err != nil || results[0].Promoted != int64(n) || results[0].Withheld != int64(n) {
				t.Fatalf("got %+v, %v", results, err)
			}
			counts = append(counts, statements.Load())
		}
		if t.Logf("statements: %v", counts); counts[2] != counts[1] {
			t.Errorf("a batch of 2 rows takes %d statements, and one of 200 takes %d", counts[1], counts[2])
		}
		if seen := traffic(); strings.Contains(seen, "valid-row") || !strings.Contains(seen, "srdlq_verdict") {
			t.Error("a row passed through the agent, or nothing through the tap")
		}
	})
}

func TestABacklogGoesOldestFirstInBatchesAndStepsArePruned(t *testing.T) {
	t.Parallel()
	s := stagedShop(t, schema.V35)
	s.config.Staging.BatchRows = 2
	s.promote()
	s.exec(fmt.Sprint("INSERT INTO dlq.staging_steps SELECT stage_id, ", pruneEvery-3, `, db_name, job_name, job_id, kafka_topic, 'n', taken_at, state, batch,
		claim_label, load_label, loaded_batch, loaded_since, 0, 0, 0, NULL FROM dlq.staging_steps`),
		`INSERT INTO shop.orders_staging (id, srdlq_staged_at) VALUES ('5', '2026-01-05'), ('1', '2026-01-01'), ('4', '2026-01-04'), ('2', '2026-01-02'), ('3', '2026-01-03')`)
	s.once(after(isLoad), func() { s.want("SELECT id AS a FROM shop.orders", "1", "2") })
	if r := s.promote(); r.Batches != 3 || r.Promoted != 5 {
		t.Errorf("got %+v", r)
	}
	s.want("SELECT min(step) AS a FROM dlq.staging_steps", fmt.Sprint(pruneEvery-1))
}
