package fault

import (
	"maps"
	"slices"

	"github.com/srdlq/srdlq/test/harness"
)

const erased = "erased"

func init() {
	addActions(action{name: "erasure", weight: 2, do: erase})
	addChecks(check{always, checkErased})
}

// erase has the command erase a letter on which nobody has decided, while the agents run.
func erase(r *run) {
	r.traffic()
	r.settle()
	for _, id := range slices.Sorted(maps.Keys(r.history.letters)) {
		if r.history.triage[id] == "" {
			r.note("  erase %s", id)
			r.history.settled[id] = r.Sim.Now().Add(-clockError)
			r.Agent(harness.Settings{"kafka.recover": "false"}).Do("erase", id, "--execute")
			r.history.triage[id] = erased
			return
		}
	}
}

func checkErased(r *run, s *state, report report) {
	for _, letter := range s.letters {
		if r.history.triage[letter["id"]] == erased && (letter["status"] != erased || markSyntax.MatchString(letter["payload"]+letter["error_message"])) {
			report(2, "%s was erased, and is %s", brief(letter), letter["status"])
		}
	}
}
