package alert

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	noGroups    = "rules: {new_error_group: {enabled: false}}"
	noAgentHold = "rules: {starrocks_unreachable: {for: 0s}, store_unwritable: {for: 0s}, job_paused: {for: 0s}}"
)

func TestAnAlertHoldsFiresRepeatsAndResolves(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent("repeat: 4m\n  " + noGroups)
	s.load("orders", 80, 20)
	a.step()
	a.after(4 * time.Minute)
	s.wantMessages()
	a.after(time.Minute + 5*time.Second)
	s.wantMessages("+RejectionRatio orders")
	if current, err := Current(t.Context(), a.cfg, a.store); err != nil || len(current) != 1 || current[0].Reason != "TYPE_MISMATCH in column amount" {
		t.Errorf("the store has %+v, %v", current, err)
	}
	a.after(2 * time.Minute)
	s.wantMessages()
	a.after(2*time.Minute + 5*time.Second)
	s.wantMessages("+RejectionRatio orders")
	a.after(7 * time.Minute)
	a.after(time.Hour)
	s.wantMessages("-RejectionRatio orders")
	if current, err := Current(t.Context(), a.cfg, a.store); err != nil || len(current) != 0 {
		t.Errorf("the store has %+v, %v", current, err)
	}

	// What ends within its hold time starts that anew.
	s.load("orders", 80, 20)
	a.after(time.Second)
	s.load("orders", 1000, 0)
	a.after(4 * time.Minute)
	s.load("orders", 0, 50)
	a.after(2 * time.Minute)
	s.wantMessages()
}

func TestABERestartIsOneMessageThoughTheStoreIsDownToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	for _, job := range []string{"a", "b", "c", "manual"} {
		s.job(job)
	}
	s.must(s.Exec("PAUSE ROUTINE LOAD FOR shop.manual"))
	a := s.agent("")
	s.StopBE(0)
	s.StopBE(1)
	for _, job := range []string{"a", "b", "c"} {
		s.load(job, 1, 0)
	}
	a.step()
	s.wantMessages()
	a.after(3 * time.Minute)
	s.wantMessages("+JobPaused a, +JobPaused b, +JobPaused c, +StoreUnwritable")

	s.Heal()
	s.Advance(10 * time.Minute)
	s.Round()
	s.Round()
	a.restart()
	a.recover()
	s.wantMessages("-JobPaused a, -JobPaused b, -JobPaused c, -StoreUnwritable")
}

func TestNeitherARestartNorANewStateDirectoryFiresAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent(noAgentHold)
	s.BreakTopic("orders")
	s.Round()
	a.step()
	s.wantMessages("+JobPaused orders")
	for _, damage := range []func(){
		func() {},
		func() { a.dir = t.TempDir() },
		func() { s.must(os.WriteFile(filepath.Join(a.dir, "alerts.json"), []byte(`{"alerts": {"x`), 0o600)) },
	} {
		a.stop()
		damage()
		a.start()
		a.step()
		s.wantMessages()
	}
	s.Heal()
	s.must(s.Exec("RESUME ROUTINE LOAD FOR shop.orders"))
	a.step()
	s.wantMessages("-JobPaused orders")
}

func TestAnOutageFiresOnceAcrossRestartsAndResolvesNothingElse(t *testing.T) {
	t.Parallel()
	for alert, fail := range map[string]func(*site){
		"StarrocksUnreachable": func(s *site) { s.StopFE(0) },
		"StoreUnwritable":      func(s *site) { s.RefuseWrites("dlq"); s.Advance(2 * time.Minute) },
	} {
		t.Run(alert, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, schema.V35)
			s.job("orders")
			a := s.agent("rules: {starrocks_unreachable: {for: 0s}, store_unwritable: {for: 0s}, rejection_ratio: {for: 0s}, new_error_group: {enabled: false}}")
			standby := s.agent("rules: {starrocks_unreachable: {for: 0s}, store_unwritable: {for: 0s}, rejection_ratio: {for: 0s}}")
			s.load("orders", 80, 20)
			a.step()
			standby.step()
			s.wantMessages("+RejectionRatio orders")

			fail(s)
			for range 2 {
				a.step()
				standby.step()
				a.restart()
				standby.restart()
			}
			s.wantMessages("+RejectionRatio orders, +" + alert)
			s.Heal()
			a.recover()
			standby.recover()
			a.step()
			s.wantMessages("+RejectionRatio orders, -" + alert)
		})
	}
}

func TestAStandbyTakesOverWithoutRepeating(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("first")
	a, b := s.agent(noAgentHold), s.agent(noAgentHold)
	s.job("second")
	b.step() // and so collects that job, but does not alert
	s.BreakTopic("first")
	s.BreakTopic("second")
	s.Round()
	b.step()
	a.step()
	s.wantMessages("+JobPaused first, +JobPaused second")

	s.Advance(3 * time.Minute) // a says nothing for longer than its lease
	b.step()
	s.wantMessages()
	s.Heal()
	s.must(s.Exec("RESUME ROUTINE LOAD FOR shop.first"))
	b.step()
	a.step()
	s.wantMessages("-JobPaused first, +JobPaused second")

	b.stop()
	a.step() // with its file out of date
	s.wantMessages()
}

func TestAPersonsPauseStaysQuietThroughAFailover(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent("")
	s.must(s.Exec("PAUSE ROUTINE LOAD FOR shop.orders"))
	a.step()
	s.Failover()
	a.recover()
	a.after(time.Hour)
	a.after(time.Hour)
	s.wantMessages()
}

func TestADatabaseThatCannotBeListedResolvesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent("rules: {job_paused: {for: 0s}}")
	s.BreakTopic("orders")
	s.Round()
	a.step()
	s.FailShow("shop")
	a.step()
	s.wantMessages("+JobPaused orders")
}

func TestAMutedAlertIsSentOnlyOnceItsMuteEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent("")
	_, err := Silence(t.Context(), a.store, Mute{Jobs: "shop.*", Until: s.Now().Add(time.Hour)})
	s.must(err)
	s.BreakTopic("orders")
	s.Round()
	a.after(30 * time.Minute)
	s.wantMessages()
	a.after(31 * time.Minute)
	s.wantMessages("+JobPaused orders")
}

func TestQueriesDoNotGrowWithJobsAndAnIdleAgentWritesOnlyItsLease(t *testing.T) {
	t.Parallel()
	queries := map[int]int{}
	for _, jobs := range []int{1, 12} {
		s := newSite(t, schema.V35)
		for i := range jobs {
			s.job(fmt.Sprint("j", i), `"max_error_number" = "0"`)
		}
		a := s.agent("rules: {job_paused: {for: 0s}}\n  overrides: {jobs: j1, rules: {rejection_ratio: {period: 1h}}}")
		for i := range jobs {
			s.load(fmt.Sprint("j", i), 1, 1)
		}
		a.step()
		a.after(2 * time.Minute)
		a.after(time.Minute)
		if n := len(a.watcher.ledger.records()); n != 2*jobs {
			t.Fatalf("%d jobs have %d alerts", jobs, n)
		}
		var writes atomic.Int32
		s.SetHook(func(e simcluster.Event) {
			if e.Request != nil && !strings.Contains(e.Request.URL.Path, "/leases/") || strings.HasPrefix(e.SQL, "INSERT") {
				writes.Add(1)
			}
		})
		for range 3 {
			a.after(time.Minute)
		}
		report, before := a.step(), s.Traffic().Statements
		s.must(a.watcher.Observe(t.Context(), report))
		if queries[jobs] = s.Traffic().Statements - before; writes.Load() > 0 {
			t.Errorf("an idle agent made %d writes", writes.Load())
		}
	}
	if t.Log(queries); queries[1] == 0 || queries[12] != queries[1] {
		t.Errorf("queries by number of jobs: %v", queries)
	}
}

func TestARuleThatCannotRunIsItselfAnAlertAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent("rules: {rules_failing: {for: 0s}, job_paused: {for: 0s}}")
	s.must(s.Exec("DROP VIEW dlq.gaps"))
	s.BreakTopic("orders")
	s.Round()
	if err := a.watcher.Observe(t.Context(), a.collector.Cycle(t.Context())); err == nil || !strings.Contains(err.Error(), "rule rows_missing") {
		t.Errorf("got %v", err)
	}
	s.must(a.watcher.Couriers()[0].Deliver(t.Context()))
	s.wantMessages("+JobPaused orders", "+RulesFailing")
	a.restart() // which creates the view again
	a.step()
	s.wantMessages("-RulesFailing")
}
