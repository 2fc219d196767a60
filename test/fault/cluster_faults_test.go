package fault

import (
	"fmt"
	"slices"
	"time"
)

func init() {
	addActions(
		action{name: "FE failover", weight: 3, destroys: true, do: func(r *run) {
			r.now(func() { r.Sim.Failover(); r.harmAll(forgotten) })
		}},
		action{name: "FE failover with tasks in flight", weight: 1, destroys: true, do: func(r *run) {
			r.inFlight(r.Sim.Failover)
			r.harmAll(forgotten)
		}},
		action{name: "task-list wipe", weight: 3, destroys: true, do: func(r *run) {
			r.now(func() { r.Sim.WipeTasks(); r.harmAll(forgotten) })
		}},
		action{name: "logs expired", weight: 3, destroys: true, do: func(r *run) {
			r.now(func() { r.Sim.ExpireLogs(); r.harmAll(expired) })
		}},
		action{name: "two days pass", weight: 1, destroys: true, do: func(r *run) {
			r.now(func() {
				r.Sim.Advance(pick(r, 48*time.Hour+10*time.Minute, 60*time.Hour))
				r.harmAll(expired | overdue)
			})
		}},
		action{name: "every FE down", weight: 1, destroys: true, do: func(r *run) {
			r.traffic()
			for i := range r.FEs {
				r.Sim.StopFE(i)
			}
			r.harmAll(forgotten)
			r.awaitError("poll")
			r.Sim.StartFE(r.rng.IntN(r.FEs))
		}},

		action{name: "BE down", weight: 3, do: func(r *run) { r.now(func() { r.Sim.StopBE(r.rng.IntN(r.BEs)) }) }},
		action{name: "BE out of reach", weight: 2, do: func(r *run) { r.now(func() { r.Sim.IsolateBE(r.rng.IntN(r.BEs)) }) }},
		action{name: "hung BE", weight: 2, do: func(r *run) { r.now(func() { r.Sim.HangBE(r.rng.IntN(r.BEs)) }); r.outlastTimeout() }},
		action{name: "hung FE", weight: 2, do: func(r *run) { r.now(func() { r.Sim.HangFE(r.rng.IntN(r.FEs)) }); r.outlastTimeout() }},
		action{name: "body cut short", weight: 2, do: func(r *run) { r.Sim.CutLogs(1 + r.rng.IntN(5)); r.traffic() }},
		action{name: "SHOW fails", weight: 1, do: func(r *run) { r.now(func() { r.Sim.FailShow(r.DB) }) }},
		action{name: "store refuses writes", weight: 3, do: func(r *run) { r.now(func() { r.Sim.RefuseWrites(r.Store) }) }},
		action{name: "Publish Timeout in the store", weight: 3, do: func(r *run) { r.now(func() { r.Sim.HoldPublish(r.Store) }) }},
		action{name: "lost reply after a commit", weight: 3, do: func(r *run) {
			r.now(func() { r.Sim.LoseReplies(r.Store, 1+r.rng.IntN(3)) })
		}},
		action{name: "clock jumps during a poll", weight: 2, do: func(r *run) {
			r.midCycleAt(listOfJobs, func(*agent) {
				r.Sim.Advance(pick(r, lease/4, lease/2, lease))
				r.outrunErrorLogUrls()
			})
		}},
		action{name: "bad password", weight: 1, do: badPassword},
		action{name: "missing grant", weight: 1, do: missingGrant},
		action{name: "faults end", weight: 4, do: func(r *run) { r.Sim.Heal() }},

		action{name: "withheld counts", weight: 2, do: func(r *run) { r.strikeTasks(r.Sim.WithholdCounts, uncounted|noURL) }},
		action{name: "lost counts", weight: 1, destroys: true, do: func(r *run) { r.strikeTasks(r.Sim.LoseCounts, uncounted|noURL) }},
		action{name: "lost URLs", weight: 2, destroys: true, do: func(r *run) { r.strikeTasks(r.Sim.LoseURLs, noURL) }},
		action{name: "Publish Timeout in a job", weight: 1, destroys: true, do: func(r *run) {
			r.strikeTasks(func(n int) {
				if r.Sim.Publish(); n > 0 {
					r.Sim.HoldPublish(r.DB)
				}
			}, uncounted|noURL)
		}},
		action{name: "timed-out tasks", weight: 2, do: func(r *run) { r.strikeTasks(r.Sim.TimeOutTasks, 0) }},
		action{name: "failed tasks", weight: 3, do: func(r *run) {
			r.strikeTasks(func(n int) { r.Sim.FailTasks(n, "Memory of process exceed limit") }, 0)
		}},
	)
}

// now strikes at once after some traffic, or in the middle of the cycle that collects it.
func (r *run) now(strike func()) {
	if r.chance(60) {
		r.midCycle(func(*agent) { strike() })
		return
	}
	r.traffic()
	strike()
}

// strikeTasks arms a fault for some of the tasks of one round.
func (r *run) strikeTasks(arm func(n int), done harm) {
	arm(1 + r.rng.IntN(3))
	for _, task := range r.traffic() {
		r.harms[task.UUID] |= done
	}
	r.wire.awaitCycles(r.rng.IntN(4), 4*interval)
	arm(0)
}

// outlastTimeout at times lets a hang go on until the agents have given up waiting.
func (r *run) outlastTimeout() {
	if r.chance(60) {
		time.Sleep(timeout + 2*interval)
	}
}

// awaitError is the first half of invariant 6: an outage is an error. An agent that was just starting exits with it.
func (r *run) awaitError(work string) {
	r.Eventually(func() error {
		if slices.ContainsFunc(r.agents, func(a *agent) bool {
			return a.wanted && (a.Running() && a.Failing(work) || !a.Running() && a.Wait() > 0)
		}) {
			return nil
		}
		r.supervise()
		return fmt.Errorf("invariant 6: no agent reports that its %s fails", work)
	})
}

func badPassword(r *run) {
	r.Sim.Heal()
	for _, a := range r.agents {
		r.Must(r.Sim.SetPassword(a.user, "changed"))
		a.Kill() // connections that are open outlive a password
	}
	r.traffic()
	r.awaitError("poll")
	for _, a := range r.agents {
		r.Must(r.Sim.SetPassword(a.user, ""))
	}
}

func missingGrant(r *run) {
	r.Sim.Heal()
	const grant = " INSERT ON ALL TABLES IN DATABASE {store} "
	for _, a := range r.agents {
		r.Exec(fmt.Sprintf("REVOKE"+grant+"FROM USER '%s'@'%%'", a.user))
	}
	r.traffic()
	r.Sim.Advance(lease) // so that there is a write to refuse
	r.awaitError("store")
	for _, a := range r.agents {
		r.Exec(fmt.Sprintf("GRANT"+grant+"TO USER '%s'@'%%'", a.user))
	}
}
