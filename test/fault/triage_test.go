package fault

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

const (
	owner = "data-team"
	day   = 24 * time.Hour
	// keepSettled is the default of retention.settled.
	keepSettled = 7 * day
	// clockError is how far off srdlq can be in reading the cluster's clock.
	clockError = 3 * time.Second
)

func init() {
	addActions(action{name: "triage", weight: 3, do: triage}, action{name: "retention", weight: 2, destroys: true, do: outlastRetention})
}

// triage decides on about half the letters, as the command line does: by rows in the table triage.
func triage(r *run) {
	r.traffic()
	r.settle()
	var values []string
	now := r.Sim.Now().UTC().Truncate(time.Second)
	for id := range r.history.letters {
		status := []string{"discarded", "replayed", "parked", "replaying", "open", "", "", ""}[crc32.ChecksumIEEE([]byte(id))%8]
		if status == "" || r.history.triage[id] != "" {
			continue
		}
		if r.history.triage[id] = status; status == "discarded" || status == "replayed" {
			r.history.settled[id] = now.Add(-clockError)
		}
		values = append(values, fmt.Sprintf("('%s', '%s', '%s', 0, '%s')", id, status, owner, now.Format(time.DateTime)))
	}
	if len(values) > 0 {
		r.Exec("INSERT INTO {store}.triage (id, status, owner, attempts, updated_at) VALUES " + strings.Join(values, ", "))
	}
}

// due reports whether retention may have removed a letter.
func (r *run) due(id string) bool {
	settled, ok := r.history.settled[id]
	if cleared, err := time.Parse(time.DateTime, r.history.letters[id]["cleared_at"]); !ok && err == nil { // by a rewind
		settled, ok = cleared.Add(-clockError), r.history.triage[id] != "replaying"
	}
	return ok && r.Sim.Now().Sub(settled) > keepSettled
}

// outlastRetention lets settled letters, and at times the whole history, grow old, and waits until those letters are gone.
func outlastRetention(r *run) {
	triage(r)
	r.Sim.Advance(pick(r, keepSettled+day, 40*day))
	r.harmAll(expired | overdue)
	r.Eventually(func() error {
		r.supervise()
		r.wire.awaitCycles(2, timeout)
		r.require(always)
		for id := range r.history.settled {
			if !r.history.gone[id] {
				r.Sim.Advance(20 * time.Minute) // a sweep that lost its lease is not tried again for an hour
				return fmt.Errorf("retention has not removed the %s letter %s", r.history.triage[id], id)
			}
		}
		return nil
	})
}
