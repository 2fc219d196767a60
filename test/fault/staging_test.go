package fault

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var stagingSeeds = flag.Uint64("staging-seeds", 4, "the number of seeds to run with a staged job; the releases take turns")

// stagedRun is a run that also has a job in staging mode. Every action of the other runs strikes it too.
type stagedRun struct {
	*run
	job      *harness.Job
	operator *harness.Agent
	fates    map[string]string // by mark: target, letter, or filtered
	added    int               // columns
}

func TestStagedRowsEndOnce(t *testing.T) {
	t.Parallel()
	harness.Binary(t)
	var group errgroup.Group
	group.SetLimit(*workers)
	for seed := *firstSeed; seed < *firstSeed+*stagingSeeds; seed++ {
		group.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				r := newRun(t, seed, func(r *run) setup {
					s := drawSetup(r)
					return setup{
						Options: simcluster.Options{Version: schema.Versions()[seed%4], FEs: s.FEs, BEs: s.BEs, SharedData: s.SharedData, TimeZone: s.TimeZone},
						Jobs:    1, Operate: s.Operate, WriteBy: s.WriteBy,
					}
				})
				stage(r).play()
			})
			return nil
		})
	}
	_ = group.Wait() // failures are the subtests'
}

func stage(r *run) *stagedRun {
	s := &stagedRun{run: r, fates: map[string]string{}}
	s.job = r.CreateJob(harness.JobSpec{
		Name: "ledger", Columns: "mark VARCHAR(16) NOT NULL, amount INT NULL, kind VARCHAR(8) NULL",
		Clauses: "COLUMNS (mark, amount, kind), WHERE kind <> 'test'", Properties: `"format" = "json"`, Partitions: 2,
	})
	shape, line := "columns", ""
	if r.chance(50) {
		shape, line = "line", "line: {format: json}, columns: 'mark, amount, kind', "
	}
	settings := harness.Settings{
		"staging.jobs":     fmt.Sprintf(`[{job: %s.ledger_staging, target: ledger, %swhere: "kind <> 'test'", contracts: [{name: positive, check: amount > 0}]}]`, r.DB, line),
		"staging.schedule": (2 * interval).String(), "staging.timeout": "5s", "staging.batch_rows": fmt.Sprint(pick(r, 5, 1000)),
	}
	s.operator = r.Agent(settings)
	var plan struct{ Grants []string }
	r.Must(json.Unmarshal([]byte(s.operator.Do("staging", "plan", "--job", r.DB+".ledger", "--shape", shape, "--execute", "--json")), &plan))
	for _, a := range r.agents {
		for _, grant := range plan.Grants {
			r.Exec(strings.NewReplacer("'srdlq'", "'"+a.user+"'", ";", "").Replace(grant))
		}
		maps.Copy(a.Settings, settings)
		a.Kill()
	}
	r.supervise()
	return s
}

func (s *stagedRun) play() {
	for range 2 {
		for range 2 + s.rng.IntN(3) {
			s.strike()
			s.supervise()
			if s.stageRows(); s.chance(60) {
				s.act(s.drawAction())
				s.supervise()
			}
			s.Must(s.audit(false))
		}
		s.settle()
		s.drain()
	}
	s.t.Logf("%v: %d rows staged, %v", s.Version, len(s.fates), s.tally)
}

func (s *stagedRun) stageRows() {
	rows := [][2]string{{`1,"kind":"sale"`, "target"}, {`"x","kind":"sale"`, "letter"}, {`1,"kind":"test"`, "filtered"}, {`-1,"kind":"sale"`, "letter"}}
	for i := range 2 + s.rng.IntN(7) {
		s.lastRow++
		mark, row := fmt.Sprintf("mk%05d", s.lastRow), rows[i%len(rows)]
		s.fates[mark] = row[1]
		s.job.Produce(s.rng.IntN(2), fmt.Sprintf(`{"mark":%q,"amount":%s}`, mark, row[0]))
	}
	s.Sim.Round()
}

// strike does harm while a promoter waits at one of a batch's writes.
func (s *stagedRun) strike() {
	table, done := pick(s.run, "`ledger_staging` WITH", "`ledger` WITH", "`ledger` WITH", "srdlq_letters_", "`ledger_staging` WHERE", "staging_steps", "runs"), s.chance(50)
	t := &trap{n: 1, sprung: make(chan simcluster.Event, 1), release: make(chan struct{}), matches: func(e simcluster.Event) bool {
		where, _, _ := strings.Cut(e.SQL, "\n")
		if e.Request != nil {
			where = e.Request.URL.Path
		}
		return e.Done == done && writes(e, "") && strings.Contains(where, table)
	}}
	defer close(t.release)
	limit := timeout
	if s.chance(70) { // most faults that last would keep any promoter from getting there
		limit *= 8
		s.heal()
		s.Sim.Advance(lease + time.Second)
	}
	s.wire.setTrap(t)
	s.stageRows()
	victim := s.agents[0]
	select {
	case e := <-t.sprung:
		if s.tally["struck in a batch"]++; e.User == s.agents[1].user {
			victim = s.agents[1]
		}
	case <-time.After(limit):
		s.wire.setTrap(nil)
	}
	harm := pick(s.run, "kill", "kill", "suspend", "suspend", "lost reply", "publish timeout", "failover", "alter", "forget")
	s.note("%s of %s at the write to %s (done: %t)", strings.ToUpper(harm), victim.user, table, done)
	switch s.tally["staging: "+harm]++; harm {
	case "kill":
		victim.Kill()
	case "suspend": // it wakes believing in its lease, beside a promoter that has taken it over
		victim.Signal(syscall.SIGSTOP)
		s.agents[0].wanted, s.agents[1].wanted = true, true
		s.Sim.Advance(lease + time.Second)
		s.supervise()
		s.wire.awaitCycles(2+s.rng.IntN(6), 3*timeout)
		victim.Signal(syscall.SIGCONT)
	case "lost reply":
		s.Sim.LoseReplies(s.DB, 1+s.rng.IntN(2))
	case "publish timeout":
		s.Sim.HoldPublish(s.DB)
		s.harmAll(uncounted | noURL)
	case "failover":
		s.Sim.Failover()
		s.harmAll(forgotten)
	case "alter":
		s.added++
		s.Exec(fmt.Sprintf(`ALTER TABLE {db}.ledger ADD COLUMN extra%d INT NOT NULL DEFAULT "7"`, s.added))
	case "forget":
		for _, a := range s.agents {
			a.Kill()
		}
		s.Sim.Advance(80 * time.Hour)
		s.harmAll(expired | overdue | forgotten)
	}
}

// audit wants no row in the wrong place or in two. Once all is done, it wants each in its place.
func (s *stagedRun) audit(done bool) error {
	found := map[string][]string{}
	for place, query := range map[string]string{
		"target": "SELECT mark AS marked FROM {db}.ledger", "letter": "SELECT payload AS marked FROM {store}.dead_letters WHERE job_name = 'ledger_staging'",
	} {
		rows, err := s.TryQuery(query)
		if err != nil && !done && noBackend.MatchString(err.Error()) {
			return nil
		}
		s.Must(err)
		for _, row := range rows {
			mark := markSyntax.FindString(row["marked"])
			found[mark] = append(found[mark], place)
		}
	}
	var errs []error
	for mark, places := range found {
		if !slices.Equal(places, []string{s.fates[mark]}) {
			errs = append(errs, fmt.Errorf("row %q belongs in %q, and is in %v", mark, s.fates[mark], places))
		}
	}
	for mark, fate := range s.fates {
		if done && fate != "filtered" && found[mark] == nil {
			errs = append(errs, fmt.Errorf("row %s is lost: it belongs in %s", mark, fate))
		}
	}
	return errors.Join(errs...)
}

// drain waits for an empty staging table, and answers for a stuck batch as its operator would: by looking.
func (s *stagedRun) drain() {
	var status struct {
		Staging struct {
			Waiting  int `json:"waiting_rows"`
			Promoted int `json:"promoted_rows"`
			Withheld int `json:"withheld_rows"`
			Filtered int `json:"filtered_rows"`
			Stuck    *struct {
				Batch string
				Query string `json:"rows_query"`
			}
		}
	}
	b := &status.Staging
	for deadline := time.Now().Add(*settleFor); ; s.Sim.Advance(lease + time.Second) {
		s.supervise()
		s.wire.awaitCycles(8, 2*timeout)
		b.Stuck = nil
		s.Must(json.Unmarshal([]byte(s.operator.Do("status", "--job", s.DB+".ledger_staging", "--json")), &status))
		if b.Waiting == 0 {
			break
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("promotion does not get on: %+v", *b)
		}
		if b.Stuck != nil {
			s.tally["stuck batches"]++
			mark, assume := markSyntax.FindString(fmt.Sprint(s.Query(b.Stuck.Query)[0])), "loaded"
			if len(s.Query(fmt.Sprintf("SELECT mark FROM {db}.ledger WHERE mark = '%s'", mark))) == 0 {
				assume = "not-loaded"
			}
			s.note("batch %s is %s", b.Stuck.Batch, assume)
			s.operator.Do("staging", "promote", "--batch", b.Stuck.Batch, "--assume", assume, "--execute")
		}
	}
	s.Must(s.audit(true))
	want := map[string]int{}
	for _, fate := range s.fates {
		want[fate]++
	}
	s.Must(json.Unmarshal([]byte(s.operator.Do("status", "--job", s.DB+".ledger_staging", "--json")), &status))
	if staged := int(s.Sim.Job(s.DB, "ledger_staging").Counts.Loaded); staged != len(s.fates) ||
		b.Promoted != want["target"] || b.Withheld != want["letter"] || b.Filtered != want["filtered"] {
		s.t.Fatalf("%d rows were staged, of them %v; srdlq counts %+v", staged, want, *b)
	}
}
