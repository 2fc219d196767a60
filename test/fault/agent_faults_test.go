package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func init() {
	addActions(
		action{name: "SIGKILL", weight: 6, do: func(r *run) { r.midCycle(r.kill) }},
		action{name: "SIGKILL and state deleted", weight: 4, do: func(r *run) {
			r.midCycle(func(a *agent) { r.kill(a); a.DeleteState() })
			if r.chance(50) {
				r.Sim.Advance(lease)
			}
		}},
		action{name: "state deleted under a running agent", weight: 1, do: func(r *run) {
			r.midCycle(func(a *agent) { _ = os.RemoveAll(a.StateDir) }) // it fails if the agent is writing there
		}},
		action{name: "SIGTERM", weight: 1, do: func(r *run) { r.midCycle(func(a *agent) { a.Signal(syscall.SIGTERM) }) }},
		action{name: "downtime", weight: 2, do: func(r *run) {
			for _, a := range r.agents {
				a.Kill()
			}
			r.traffic()
			r.Sim.Advance(pick(r, 0, 3*time.Minute, 5*time.Hour))
			r.traffic()
		}},
		action{name: "two agents", weight: 4, do: func(r *run) { r.agents[0].wanted, r.agents[1].wanted = true, true }},
		action{name: "one of two agents dies", weight: 2, do: func(r *run) {
			r.agents[0].wanted, r.agents[1].wanted = true, true
			r.supervise()
			r.midCycle(func(a *agent) { r.kill(a); a.wanted = false })
			r.Sim.Advance(lease)
		}},
		action{name: "full disk", weight: 2, do: func(r *run) {
			r.midCycle(func(a *agent) { r.kill(a); a.DiskFull = !a.DiskFull })
		}},
		action{name: "evidence only in the spool", weight: 2, destroys: true, do: onlyInSpool},
	)
}

// kill also checks the store as the crash has left it.
func (r *run) kill(a *agent) {
	a.Kill()
	r.require(always)
}

// onlyInSpool has StarRocks lose all that an agent fetched during a store outage, and then kills that agent.
// No gap is excused for those tasks.
func onlyInSpool(r *run) {
	a := r.agents[0]
	r.agents[1].Kill()
	a.Kill()
	a.DiskFull, a.wanted, r.agents[1].wanted = false, true, false
	r.Sim.Advance(lease)
	r.settle()
	r.Sim.RefuseWrites(r.Store)
	r.harmAll(expired | forgotten)
	for _, task := range r.traffic() {
		if r.Version == schema.V31 || task.LogURL == "" || !task.Counted() {
			r.harms[task.UUID] |= expired | forgotten
			continue
		}
		r.Eventually(func() error {
			if _, err := os.Stat(filepath.Join(a.StateDir, "logs", task.UUID)); err != nil {
				return fmt.Errorf("a log is not in the spool: %w", err)
			}
			return nil
		})
	}
	r.wire.awaitCycles(2, *settleFor)
	a.Kill()
	r.Sim.ExpireLogs()
	r.Sim.Failover()
	r.settle()
}
