package retention

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func isWrite(e simcluster.Event) bool {
	if e.Request != nil {
		return e.Request.Method == http.MethodPut && strings.HasPrefix(e.Node, "be")
	}
	return strings.HasPrefix(e.SQL, "DELETE") || strings.HasPrefix(e.SQL, "INSERT")
}

func TestCoverageIsTheSameAfterEveryWriteAndASweepCanStopAtAny(t *testing.T) {
	t.Parallel()
	for version, method := range map[schema.Version]starrocks.WriteMethod{schema.V31: starrocks.WriteInsert, schema.V35: starrocks.WriteStreamLoad} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, version, method)
			f.createJob()
			f.reject(70) // before srdlq
			f.collect()
			for i, n := range []int{2, 60, 3, 1, 55, 4, 1, 1, 1} {
				if f.reject(n); i == 2 {
					f.ExpireLogs()
				}
				f.collect()
			}
			f.exec("INSERT INTO dlq.triage (id, status, attempts, updated_at) SELECT id, 'replayed', 0, utc_timestamp() FROM dlq.dead_letters")
			f.exec("DELETE FROM dlq.triage WHERE id IN (SELECT id FROM dlq.dead_letters ORDER BY id LIMIT 150)")
			f.advance(32 * day)
			f.want("SELECT DISTINCT cause FROM dlq.gaps", "log_capped", "log_expired")
			before := f.accounts()

			f.opts.batchRows = 4
			writes := 0
			for done := false; !done; writes++ {
				ctx, stop := context.WithCancel(t.Context())
				f.SetHook(func(e simcluster.Event) {
					if e.Done && isWrite(e) {
						stop()
					}
				})
				_, err := Sweep(ctx, f.store, f.opts)
				if done = ctx.Err() == nil; done {
					f.must(err)
				}
				stop()
				if diff := cmp.Diff(before, f.accounts()); diff != "" || writes > 50 {
					t.Fatalf("after %d writes (-before +now):\n%s", writes+1, diff)
				}
				f.want("SELECT count(*) FROM dlq.letters WHERE status = 'open'", "150")
			}
			f.want("SELECT count(*) FROM dlq.letters", "150")
			f.want("SELECT kind AS a, gap_cause AS b FROM dlq.job_windows WHERE seq < 0",
				"earlier ", "earlier log_capped", "archive ", "archive log_capped", "archive log_expired")
			f.want("SELECT seq FROM dlq.job_windows WHERE seq > 0", "10")
			f.want("SELECT count(*) FROM dlq.load_tasks", "3")
			f.want("SELECT rejected FROM dlq.rejection_rates", "1")
		})
	}
}

func TestAFoldCountsOnceWhateverBecomesOfItsLoad(t *testing.T) {
	t.Parallel()
	faults := map[string]func(*fixture){
		"its reply is lost": func(f *fixture) {
			f.LoseReplies("dlq", 1)
			if _, err := Sweep(f.t.Context(), f.store, f.opts); err == nil {
				f.t.Error("the lost reply was not reported")
			}
		},
		"it is not yet visible": func(f *fixture) {
			f.HoldPublish("dlq")
			f.sweep()
			f.opts.batchRows = 1 // the next fold would take fewer windows from the same sums
			if !f.sweep().More {
				f.t.Error("a sweep that could not fold reports no work left")
			}
			f.Publish()
		},
		"it arrives after the folds that replaced it": func(f *fixture) {
			arrived, proceed, ended := make(chan struct{}), make(chan struct{}), make(chan error)
			var once sync.Once
			f.SetHook(func(e simcluster.Event) {
				first := false
				if isWrite(e) {
					once.Do(func() { first = true })
				}
				if first {
					close(arrived)
					<-proceed
				}
			})
			go func() {
				_, err := Sweep(f.t.Context(), f.store, f.opts)
				ended <- err
			}()
			<-arrived
			f.sweep()
			close(proceed)
			f.must(<-ended)
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, schema.V35, starrocks.WriteInsert)
			f.addWindows(1, 40, 39, 38, 37, 36, 2, 1)
			f.opts.batchRows = 2
			fault(f)
			f.sweep()
			f.want("SELECT rejected AS a, missing AS b FROM dlq.coverage", "7 7")
			f.want("SELECT seq FROM dlq.job_windows", "-2", "-1", "6", "7")
		})
	}
}

func TestTheLargestFoldFitsOneLoad(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it stores thousands of windows")
	}
	f := newFixture(t, schema.V35, "")
	days := make([]int, foldRows+1)
	for i := range days {
		days[i] = 40
	}
	f.addWindows(1, days...)
	before := f.writes()
	if removed := f.sweep().Removed["job_windows"]; removed != foldRows || f.writes()-before != 2 {
		t.Errorf("removed %d windows in %d writes, want %d in a load and a DELETE", removed, f.writes()-before, foldRows)
	}
}

func TestAPendingTaskKeepsTheWindowsAroundIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35, "")
	f.addWindows(1, 50, 41, 40, 39, 1)
	f.addTask("finished", 1, 1, store.FetchDone, 50)
	f.addTask("finished later", 1, 4, store.FetchFailed, 39)
	f.addTask("pending", 1, 3, store.FetchPending, 40)
	f.addTask("rolled back", 1, 0, store.FetchDone, 40)
	f.addTask("rolled back lately", 1, 0, store.FetchDone, 29)
	f.sweep()
	f.want("SELECT seq FROM dlq.job_windows WHERE seq > 0", "2", "3", "4", "5")
	f.want("SELECT task_id FROM dlq.load_tasks", "finished later", "pending", "rolled back lately")
	if mended, err := f.store.RepairWindows(t.Context(), []int64{1}, f.ago(60)); err != nil || len(mended) > 0 {
		t.Errorf("the collector takes the archive for damage: %v, %v", mended, err)
	}
}
