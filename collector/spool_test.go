package collector_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestAStoreOutageLosesNothing(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(3, tolerant)
		f.RefuseWrites("dlq")
		for range 4 {
			f.round(3, 1, 2)
			if r := f.cycle(); r.StoreErr == nil || r.SpoolBytes == 0 {
				t.Fatalf("the store's error is %v and the spool has %d bytes", r.StoreErr, r.SpoolBytes)
			}
			f.ExpireLogs()
			f.Failover()
		}
		f.restart()
		f.Heal()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(24, 24)
		f.want("SELECT rejected_rows FROM dlq.job_windows WHERE rejected_rows > 0", "6", "6", "6", "6")
		if left, _ := filepath.Glob(filepath.Join(f.opts.StateDir, "logs", "*")); len(left) > 0 {
			t.Errorf("the spool still holds %v", left)
		}
	})
}

func TestAFullSpoolSaysSoAndCollectionGoesOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.opts.MaxSpoolBytes = 100
	f.watch(1, tolerant)
	f.RefuseWrites("dlq")
	f.round(1, 1, 5)
	if r := f.cycle(); !r.SpoolFull {
		t.Error("the report does not say that the spool is full")
	}
	f.Heal()
	if r := f.collect(); r.SpoolFull {
		t.Error("the spool is still full")
	}
	f.wantCoverage(5, 5)
}

func TestLettersStoredJustBeforeACrashAreCounted(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, version schema.Version) {
		f := newFixture(t, simcluster.Options{Version: version})
		f.watch(1, tolerant)
		f.round(1, 1, 3)
		f.SetHook(func(e simcluster.Event) {
			if e.Done && e.Request != nil && strings.HasPrefix(e.Node, "be") && strings.Contains(e.Request.URL.Path, "dead_letters") {
				f.RefuseWrites("dlq")
			}
		})
		if f.cycle().StoreErr == nil {
			t.Fatal("the store took the windows")
		}
		f.SetHook(nil)
		f.Heal()
		f.ExpireLogs()
		f.Failover()
		f.opts.StateDir = t.TempDir()
		f.restart()
		f.collect()
		f.wantLetters(f.truth().Rejected())
		f.wantCoverage(3, 3)
	})
}

func TestAFullLogStoredJustBeforeACrashStillCountsAsCapped(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	f.round(1, 1, 58)
	f.SetHook(func(e simcluster.Event) {
		if e.Done && e.Request != nil && strings.HasPrefix(e.Node, "be") && strings.Contains(e.Request.URL.Path, "dead_letters") {
			f.RefuseWrites("dlq")
		}
	})
	f.cycle()
	f.SetHook(nil)
	f.Heal()
	f.ExpireLogs()
	f.opts.StateDir = t.TempDir()
	f.restart()
	f.collect()
	f.wantCoverage(58, 50, "log_capped=8")
}

func TestAStandbyWritesNothingUntilTheFirstAgentStops(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.watch(1, tolerant)
	opts := f.opts
	opts.StateDir = t.TempDir()
	second := f.open(opts)
	f.round(1, 1, 2)
	if r := second.Cycle(t.Context()); r.Err() != nil || r.Jobs[0].Standby == "" || len(r.Held) > 0 {
		t.Fatalf("the second agent's report is %+v", r)
	}
	f.wantCoverage(0, 0)

	f.must(f.collector.Close(t.Context()))
	f.collector = second
	f.collect()
	f.wantCoverage(2, 2)
}

func TestAStateDirectoryThatCannotBeUsedIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.collect()
	opts := f.opts
	opts.Store = store.New(nil, store.Options{})
	if _, err := collector.Open(opts); err == nil || !strings.Contains(err.Error(), "another srdlq") {
		t.Errorf("opening a directory in use gave %v", err)
	}
	opts.StateDir = t.TempDir()
	f.must(os.WriteFile(filepath.Join(opts.StateDir, "queue.json"), []byte(`{"format":2}`), 0o600))
	if _, err := collector.Open(opts); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("opening a newer spool gave %v", err)
	}
}

func TestAgentsWithDisjointJobsShareAStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{})
	f.createJob(1, tolerant)
	f.addJob("copy", tolerant)
	f.Round()
	var agents []*collector.Collector
	for _, job := range []string{"shop.orders", "shop.copy"} {
		pattern, err := starrocks.ParseJobPattern(job)
		f.must(err)
		opts := f.opts
		opts.StateDir, opts.Jobs = t.TempDir(), starrocks.JobFilter{Include: []starrocks.JobPattern{pattern}}
		agents = append(agents, f.open(opts))
	}
	for range 3 {
		for _, agent := range agents {
			if r := agent.Cycle(t.Context()); r.Err() != nil || len(r.Jobs) != 1 || r.Jobs[0].Standby != "" {
				t.Fatalf("the report is %+v", r)
			}
		}
		f.round(1, 1, 2)
	}
	f.want("SELECT concat(job_name, '=', count(*)) FROM dlq.letters GROUP BY job_name", "orders=4", "copy=4")
	f.wantCoverage(8, 8)
}
