package fault

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

const owner = "data-team"

func init() {
	addActions(action{name: "triage", weight: 3, do: triage})
}

// triage decides on about half the letters, as the command line does: by rows in the table triage.
func triage(r *run) {
	r.traffic()
	r.settle()
	var values []string
	for id := range r.history.letters {
		status := []string{"discarded", "replayed", "parked", "replaying", "open", "", "", ""}[crc32.ChecksumIEEE([]byte(id))%8]
		if status != "" && r.history.triage[id] == "" {
			r.history.triage[id] = status
			values = append(values, fmt.Sprintf("('%s', '%s', '%s', 0, '%s')", id, status, owner, r.Sim.Now().UTC().Format(time.DateTime)))
		}
	}
	if len(values) > 0 {
		r.Exec("INSERT INTO {store}.triage (id, status, owner, attempts, updated_at) VALUES " + strings.Join(values, ", "))
	}
}
