package fault

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
)

// wire watches what the agents send to the cluster.
type wire struct {
	mu     sync.Mutex
	cycles map[string]int // begun, by user
	begun  chan struct{}  // closed when the next begins
	trap   *trap
}

// trap holds up the nth statement or request that matches.
type trap struct {
	matches func(simcluster.Event) bool
	n       int
	sprung  chan simcluster.Event
	release chan struct{}
}

func tap(sim *simcluster.Cluster) *wire {
	w := &wire{cycles: map[string]int{}, begun: make(chan struct{})}
	sim.SetHook(w.see)
	return w
}

func (w *wire) see(e simcluster.Event) {
	w.mu.Lock()
	if !e.Done && strings.Contains(e.SQL, "AS cluster_time") { // a cycle starts by reading the clock
		w.cycles[e.User]++
		close(w.begun)
		w.begun = make(chan struct{})
	}
	t := w.trap
	if t != nil && t.matches(e) {
		t.n--
	}
	if t == nil || t.n > 0 {
		w.mu.Unlock()
		return
	}
	w.trap = nil
	w.mu.Unlock()
	t.sprung <- e
	<-t.release
}

// awaitCycles waits until some agent has begun n more cycles, or for the limit: in an outage none may.
func (w *wire) awaitCycles(n int, limit time.Duration) {
	start := map[string]int{}
	expired := time.After(limit)
	for first := true; n > 0; first = false {
		w.mu.Lock()
		begun, most := w.begun, 0
		for user, cycles := range w.cycles {
			if first {
				start[user] = cycles
			}
			most = max(most, cycles-start[user])
		}
		w.mu.Unlock()
		if most >= n {
			break
		}
		select {
		case <-begun:
		case <-expired:
			return
		}
	}
}

// point is a kind of place in a cycle.
type point struct {
	name    string
	most    int // about how many a busy cycle has
	matches func(simcluster.Event) bool
}

var listOfJobs = point{"list of jobs", 2, func(e simcluster.Event) bool { return strings.Contains(e.SQL, "ROUTINE LOAD") }}

var points = []point{
	{"statement or request", 20, func(simcluster.Event) bool { return true }},
	{"write", 4, func(e simcluster.Event) bool { return writes(e, "") }},
	{"write of letters", 1, func(e simcluster.Event) bool { return writes(e, "dead_letters") }},
	{"write of windows", 1, func(e simcluster.Event) bool { return writes(e, "job_windows") }},
	{"write of tasks", 1, func(e simcluster.Event) bool { return writes(e, "load_tasks") }},
	{"log download", 2, func(e simcluster.Event) bool { return e.Request != nil && e.Request.Method == http.MethodGet }},
	listOfJobs,
}

// writes reports whether an event is a write to a table, or to any for "".
func writes(e simcluster.Event, table string) bool {
	if e.Request != nil {
		return e.Request.Method == http.MethodPut && strings.HasPrefix(e.Node, "be") && strings.Contains(e.Request.URL.Path, table)
	}
	verb, _, _ := strings.Cut(e.SQL, " ")
	head, _, _ := strings.Cut(e.SQL, "(")
	return (verb == "INSERT" || verb == "UPDATE" || verb == "DELETE") && strings.Contains(head, table)
}

// midCycle gives the agents work, and calls strike while one of them waits at a random point of it, with that agent.
// If none gets there, as during an outage, it strikes the first agent wherever that is.
func (r *run) midCycle(strike func(*agent)) { r.midCycleAt(pick(r, points...), strike) }

func (r *run) midCycleAt(p point, strike func(*agent)) {
	done := r.chance(50)
	t := &trap{
		matches: func(e simcluster.Event) bool { return e.Done == done && p.matches(e) },
		n:       1 + r.rng.IntN(p.most), sprung: make(chan simcluster.Event, 1), release: make(chan struct{}),
	}
	defer close(t.release)
	r.note("at %s %d (done: %t)", p.name, t.n, done)
	r.send()
	r.wire.setTrap(t)
	r.Sim.Round()
	victim := r.agents[0]
	for try := 0; try < 4 && len(t.sprung) == 0; try++ {
		r.wire.awaitCycles(1, 2*interval)
	}
	if r.wire.setTrap(nil); len(t.sprung) > 0 {
		if e := <-t.sprung; e.User == r.agents[1].user {
			victim = r.agents[1]
		}
		r.note("which %s reached", victim.user)
		r.tally["struck at a "+p.name]++
	}
	strike(victim)
}

func (w *wire) setTrap(t *trap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trap = t
}
