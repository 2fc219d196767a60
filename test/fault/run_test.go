package fault

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	interval = 25 * time.Millisecond
	timeout  = 400 * time.Millisecond
	// The lease is never waited for: the cluster's clock is moved past it.
	lease = 20 * time.Second
)

// setup is what stays the same throughout a run.
type setup struct {
	simcluster.Options
	Jobs    int
	Operate bool // the agents may list transactions and nodes, and run trials
	Earlier bool // the jobs reject rows before the first agent starts
	Gentle  bool // no fault destroys evidence
	Recover bool // kafka.recover
	Even    bool // most tasks reject one row, so that the wrong logs often add up
	WriteBy string
}

// String leaves out what is not set.
func (s setup) String() string {
	type plain setup
	return strings.Join(slices.DeleteFunc(strings.FieldsFunc(fmt.Sprintf("%+v", plain(s)), func(r rune) bool { return strings.ContainsRune(" {}", r) }),
		func(field string) bool {
			_, value, _ := strings.Cut(field, ":")
			return slices.Contains([]string{"", "0", "0s", "false", "<nil>", "[]"}, value)
		}), " ")
}

func drawSetup(r *run) setup {
	s := setup{
		Options: simcluster.Options{
			Version: pick(r, schema.Versions()...), FEs: pick(r, 1, 2, 3), BEs: pick(r, 1, 3, 3, 3), SharedData: r.chance(15),
			MaxTaskMessages: pick(r, 0, 0, 0, 8), TimeZone: pick(r, "", "", "Asia/Shanghai", "America/Los_Angeles"),
		},
		Jobs: pick(r, 1, 2, 2, 3), Operate: r.chance(50), Earlier: r.chance(25), Gentle: r.chance(30),
		WriteBy: pick(r, "auto", "auto", "stream_load", "insert"),
	}
	if s.Version == schema.V42 {
		s.RejectedRecordSync, s.RandomLogSuffix, s.BEAuth = r.chance(60), r.chance(30), r.chance(30)
	}
	s.Recover, s.Even, s.ShuffleEnds = r.chance(50), r.chance(30), r.chance(80)
	return s
}

// run is one seed. Only the test's goroutine uses it, and what that draws never depends on timing.
type run struct {
	*harness.Cluster
	setup
	t      *testing.T
	rng    *rand.Rand
	wire   *wire
	jobs   []*job
	agents []*agent

	harms   map[string]harm // by task UUID
	history history
	lastRow int
	story   []string
	tally   map[string]int
}

// agent has a user of its own, by which the cluster's hook knows it.
type agent struct {
	*harness.Agent
	user   string
	wanted bool // it is started again whenever it is not running
}

// action is something that can happen in a run.
type action struct {
	name     string
	weight   int
	destroys bool // it can destroy evidence
	do       func(*run)
}

func (a action) String() string { return strconv.Quote(a.name) }

var actions []action

func addActions(more ...action) { actions = append(actions, more...) }

func newRun(t *testing.T, seed uint64, draw func(*run) setup) *run {
	r := &run{t: t, rng: rand.New(rand.NewPCG(seed, 0)), harms: map[string]harm{}, history: newHistory(), tally: map[string]int{}}
	r.setup = draw(r)
	r.Seed = seed
	r.Cluster = harness.Simulate(t, r.Options)
	r.wire = tap(r.Sim)
	r.note("%s", r.setup)
	for i := range r.Jobs {
		r.addJob(fmt.Sprint("job", i))
	}
	r.Exec("CREATE DATABASE {store}")
	r.agents = []*agent{r.newAgent("first"), r.newAgent("second")}
	t.Cleanup(func() {
		if t.Failed() || testing.Verbose() && *seeds == 1 {
			t.Logf("the story of seed %d:\n%s\n%s", seed, strings.Join(r.story, "\n"), r.dump())
		}
	})
	if r.Earlier {
		r.traffic()
	}
	for _, j := range r.jobs {
		j.earlier = r.truth(j).Counts.Filtered
	}
	r.agents[0].wanted = true
	r.supervise()
	for _, j := range r.jobs {
		r.AwaitWatched(j.Job)
	}
	return r
}

// newAgent grants what srdlq asks for to collect, and no more.
func (r *run) newAgent(user string) *agent {
	r.Exec(fmt.Sprintf("CREATE USER '%s'@'%%'", user))
	grants := []string{
		"CREATE TABLE, CREATE VIEW ON DATABASE {store}", "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN DATABASE {store}",
		"SELECT ON ALL VIEWS IN DATABASE {store}", "SELECT ON ALL TABLES IN ALL DATABASES",
	}
	if r.Operate {
		grants = append(grants, "OPERATE ON SYSTEM", "DROP ON ALL TABLES IN DATABASE {store}")
	}
	for _, grant := range grants {
		r.Exec(fmt.Sprintf("GRANT %s TO USER '%s'@'%%'", grant, user))
	}
	return &agent{user: user, Agent: r.Agent(harness.Settings{
		"starrocks.user": user, "starrocks.timeout": timeout.String(), "schedule": interval.String(),
		"collect.lease": lease.String(), "store.write_by": r.WriteBy, "kafka.recover": fmt.Sprint(r.Recover),
		"kafka.timeout": timeout.String(),
	})}
}

// drawPlan returns two phases of a few actions each.
func (r *run) drawPlan() [][]action {
	plan := make([][]action, 2)
	for i := range plan {
		for range 3 + r.rng.IntN(4) {
			plan[i] = append(plan[i], r.drawAction())
		}
	}
	return plan
}

// play takes the actions of each phase, and then wants the store brought right.
func (r *run) play(plan [][]action) {
	r.note("the plan: %v", plan)
	for _, phase := range plan {
		for _, a := range phase {
			if r.chance(60) {
				r.traffic()
			}
			r.act(a)
			r.supervise()
			r.wire.awaitCycles(r.rng.IntN(3), 4*interval)
			r.require(always)
		}
		r.settle()
	}
	// An agent that knows nothing must find nothing to change.
	r.note("restart with empty state directories")
	for _, a := range r.agents {
		a.Kill()
		a.DeleteState()
	}
	r.Sim.Advance(lease)
	r.supervise()
	r.wire.awaitCycles(3, 5*timeout)
	r.settle()
	r.countOutcome()
}

func (r *run) drawAction() action {
	var urn []action
	for _, a := range actions {
		if !a.destroys || !r.Gentle {
			urn = append(urn, slices.Repeat([]action{a}, a.weight)...)
		}
	}
	return pick(r, urn...)
}

func (r *run) act(a action) {
	r.note("%s", strings.ToUpper(a.name))
	r.tally["action: "+a.name]++
	a.do(r)
}

// supervise starts the agents that should be running, as systemd would. Only a refused login may have ended one.
func (r *run) supervise() {
	for _, a := range r.agents {
		if a.wanted && !a.Running() {
			if code := a.Wait(); code > 0 && !strings.Contains(lastLine(a.Log()), "password") {
				r.t.Fatalf("agent %s exited with code %d: %s", a.user, code, lastLine(a.Log()))
			}
			a.Start()
		}
	}
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndex(text, "\n")+1:]
}

// heal ends every fault and lets the jobs read all that they can.
func (r *run) heal() {
	r.Sim.Heal()
	for _, a := range r.agents {
		r.Must(r.Sim.SetPassword(a.user, ""))
	}
	for r.Sim.Drain(); r.resumeJobs(); {
		r.Sim.Drain()
	}
	r.Sim.FlushRejectedRecords()
}

// settle heals the cluster, and waits until the store holds every invariant.
func (r *run) settle() {
	r.t.Helper()
	r.note("heal")
	r.heal()
	for try, deadline := 0, time.Now().Add(*settleFor); ; try++ {
		r.supervise()
		r.wire.awaitCycles(min(2+try, 8), 2*timeout)
		s := r.observe()
		r.fail(r.violations(s, always))
		violations := r.violations(s, onceSettled)
		if len(violations) == 0 {
			return
		}
		if time.Now().After(deadline) {
			r.fail(violations)
		}
		r.Sim.Round() // a stalled job tries again
		// Leases of the dead end, and searches and audits come due. That also ends a recovery in progress, so it grows rare.
		if try > 0 && !r.Recover {
			r.Sim.Advance(lease + time.Second)
		} else if bits.OnesCount(uint(try)) == 1 {
			r.Sim.Advance(time.Duration(try) * (lease + time.Second))
		}
	}
}

// require ends the run if the store breaks an invariant now.
func (r *run) require(when moment) {
	r.t.Helper()
	r.fail(r.violations(r.observe(), when))
}

func (r *run) fail(violations []violation) {
	r.t.Helper()
	for _, v := range violations[:min(len(violations), 5)] {
		r.t.Errorf("invariant %d: %s", v.invariant, v.text)
	}
	if len(violations) > 0 {
		r.t.FailNow()
	}
}

func (r *run) note(format string, args ...any) {
	r.story = append(r.story, r.Sim.Now().UTC().Format("Jan 2 15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *run) chance(percent int) bool { return r.rng.IntN(100) < percent }

func pick[T any](r *run, choices ...T) T { return choices[r.rng.IntN(len(choices))] }
