package retention

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestEveryTableHasARetention(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V31, "")
	var names []string
	for i, listed := range tables() {
		names = append(names, listed.name)
		known := func(p table) bool {
			return p.name == listed.parent && (p.rule == ruleAge || p.name == "job_windows")
		}
		if listed.rule == ruleParent && !slices.ContainsFunc(tables()[:i], known) {
			t.Errorf("%s belongs to %s, which must come before it and go by age", listed.name, listed.parent)
		}
	}
	f.want("SELECT table_name FROM information_schema.tables WHERE table_schema = 'dlq' AND table_type = 'BASE TABLE'", names...)
	f.addWindows(1, 2, 1)
	before := f.writes()
	if result := f.sweep(); len(result.Removed) > 0 || result.More || f.writes() != before {
		t.Errorf("with nothing due, a sweep made %d writes and reports %+v", f.writes()-before, result)
	}
}

func TestOnlyHeldAndGoneJobsAreTouched(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V31, "")
	const held, others, ended, endedWithLetters, justEnded, load = 1, 2, 3, 4, 5, -6
	for _, job := range []int64{held, others, ended, endedWithLetters, justEnded, load} {
		ofJob := func(l *deadletter.Letter) { l.JobID = job }
		f.addWindows(job, 50, 40)
		f.addTask(fmt.Sprint("task ", job), job, 2, store.FetchDone, 40)
		f.addLetter(fmt.Sprint("cleared ", job), deadletter.OutcomeCleared, 40, ofJob)
		updated := f.ago(40)
		if job == justEnded {
			updated = f.ago(5)
		}
		f.must(f.store.SaveJobs(t.Context(), []store.Job{{ID: job, Since: updated, UpdatedAt: updated}}))
		if job == endedWithLetters {
			f.addLetter("open", deadletter.OutcomeRejected, 40, ofJob)
		}
	}
	f.addTask("left by a crash", 7, 2, store.FetchPending, 40)
	f.opts.Held = func(id int64) bool { return id == held }
	f.opts.Gone = func(j starrocks.JobRef) bool { return j.ID != held && j.ID != others }
	f.sweep()
	f.sweep() // a job goes in the sweep after its last letter

	f.want("SELECT id FROM dlq.letters", "cleared 2", "open")
	f.want("SELECT job_id, rejected FROM dlq.coverage", "1 2", "2 2", "4 2", "5 2")
	f.want("SELECT job_id FROM dlq.job_windows WHERE seq = 1", "2")
	f.want("SELECT job_id FROM dlq.jobs", "1", "2", "4", "5")
	f.want("SELECT job_id FROM dlq.load_tasks", "1", "2", "4", "5")
}

func TestABacklogGoesInBoundedBatchesOverSeveralSweeps(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35, "")
	var letters []deadletter.Letter
	for i := range 2*maxWrites + 3 {
		letters = append(letters, deadletter.Letter{ID: fmt.Sprint(i), Outcome: deadletter.OutcomeCleared, RejectedAt: f.ago(9), CollectedAt: f.ago(9)})
	}
	f.must(f.store.SaveLetters(t.Context(), letters))
	f.opts.batchRows = 2
	if result := f.sweep(); !result.More || result.Removed["dead_letters"] != 2*maxWrites {
		t.Errorf("the first sweep reports %+v", result)
	}
	f.HoldPublish("dlq")
	before := f.writes()
	if result := f.sweep(); !result.More || f.writes()-before != 1 {
		t.Errorf("while its DELETE is not visible, a sweep made %d writes and reports %+v", f.writes()-before, result)
	}
	f.Publish()
	if result := f.sweep(); result.More || result.Removed["dead_letters"] != 1 {
		t.Errorf("the last sweep reports %+v", result)
	}
}

func TestDefinitionsAndLeasesGoWhenOldAndUnused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V31, "")
	f.addWindows(1, 50, 40)
	f.exec("UPDATE dlq.job_windows SET table_schema_id = 'schema' WHERE seq = 2")
	for id, days := range map[string]int{"settings1": 50, "settings2": 40, "schema": 40, "just saved": 0} {
		f.exec("INSERT INTO dlq.definitions (id, body, saved_at) VALUES (?, '{}', ?)", id, f.ago(days))
	}
	claim := func(purpose, holder string) {
		f.must(f.store.Lease(store.LeaseOptions{Purpose: purpose, Holder: holder}).Claim(t.Context(), []string{holder}))
	}
	claim("collect", "dead")
	claim("replay", "dead")
	claim("replay", "last")
	f.sweep()
	f.want("SELECT id FROM dlq.definitions", "settings2", "schema", "just saved")
	f.want("SELECT count(*) FROM dlq.leases", "3")

	f.advance(32 * day)
	claim("collect", "alive")
	claim("collect", "also alive")
	f.sweep()
	f.want("SELECT holder FROM dlq.leases", "alive", "also alive", "last")
}

func TestTheRulesForOtherTables(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V31, "")
	f.addLetter("stays", deadletter.OutcomeRejected, 1)
	f.addWindows(1, 1)
	f.addWindows(2, 2, 1)
	for name, rows := range map[string]starrocks.Raw{
		"trips": starrocks.SQL("('old', 1, 1, ?), ('running', 1, 1, ?), ('new', 1, 1, ?), ('undated', 1, 1, NULL)", f.ago(32), f.ago(32), f.ago(29)),
		"stops": "('old', 1, 1, NULL), ('running', 1, 1, NULL), ('new', 1, 1, NULL), ('ahead of its trip', 1, 1, NULL)",
		"notes": "('stays', 1, 1, NULL), ('gone', 1, 1, NULL)",
		"marks": "('stays', 1, 1, NULL), ('gone', 1, 2, NULL), ('of no window', 1, NULL, NULL)",
	} {
		f.exec("CREATE TABLE ? (id VARCHAR(64) NOT NULL, job_id BIGINT, seq BIGINT, ended_at DATETIME) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", f.store.Table(name))
		f.exec("INSERT INTO ? VALUES ?", f.store.Table(name), rows)
	}
	s := &sweep{Options: Options{batchRows: 10}, Result: Result{Removed: map[string]int64{}}, store: f.store, due: f.opts.Policy.at(f.Now())}
	removals := s.sharedRemovals([]table{
		byAge("trips", "ended_at").where("id <> 'running'"), ofRow("stops", "id", "trips", "id"), ofLetter("notes", "id"), ofWindow("marks", "seq"),
	})
	f.must(s.remove(t.Context(), removals[len(removals)-1]))
	f.want("SELECT count(*) FROM dlq.trips", "4") // none goes before its stops
	for _, r := range removals {
		f.must(s.remove(t.Context(), r))
	}
	f.want("SELECT id FROM dlq.trips", "running", "new", "undated")
	f.want("SELECT id FROM dlq.stops", "running", "new", "ahead of its trip")
	f.want("SELECT id FROM dlq.notes", "stays")
	f.want("SELECT id FROM dlq.marks", "stays", "of no window")
}

func TestAFailingTableSparesTheOthers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35, "")
	f.decide("long gone", deadletter.StatusErased, 40)
	f.addWindows(1, 50, 40)
	f.exec("DROP VIEW dlq.gaps")
	if _, err := Sweep(t.Context(), f.store, f.opts); err == nil || !strings.Contains(err.Error(), "gaps") {
		t.Errorf("got %v, want an error that names the view", err)
	}
	f.want("SELECT id FROM dlq.triage")
	f.want("SELECT seq FROM dlq.job_windows", "1", "2")
}
