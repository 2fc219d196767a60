package fault

import (
	"fmt"
	"maps"
	"slices"

	"github.com/srdlq/srdlq/test/harness"
)

func init() {
	addActions(
		action{name: "Kafka out of reach", weight: 3, do: func(r *run) { r.now(r.Sim.IsolateKafka) }},
		action{name: "hung Kafka", weight: 1, do: func(r *run) { r.now(r.Sim.HangKafka); r.outlastTimeout() }},
		action{name: "rewind", weight: 2, do: rewind},
	)
	addChecks(check{onceSettled, checkRecovered})
}

// rewind has a job read part of a partition again, at times before its first reading could be recovered.
func rewind(r *run) {
	j := pick(r, r.jobs...)
	partition, back, outage := r.rng.IntN(j.Partitions), 1+r.rng.Int64N(12), r.chance(50)
	if !r.Recover || r.Earlier || j.skipped || len(j.poisoned) > 0 {
		return
	}
	if r.heal(); outage {
		r.Sim.IsolateKafka()
	}
	r.traffic()
	for r.Sim.Drain(); r.resumeJobs(); {
		r.Sim.Drain()
	}
	offset := max(j.ends[partition]-back, 0)
	r.note("  %s/%d goes back to %d", j.Name, partition, offset)
	r.Exec("PAUSE ROUTINE LOAD FOR {db}." + j.Name)
	r.awaitPosition(j, partition, j.ends[partition])
	r.Exec(fmt.Sprintf(`ALTER ROUTINE LOAD FOR {db}.%s FROM KAFKA ("kafka_partitions" = "%d", "kafka_offsets" = "%d")`, j.Name, partition, offset))
	r.awaitPosition(j, partition, offset)
	r.Exec("RESUME ROUTINE LOAD FOR {db}." + j.Name)
	r.Sim.Round()
}

// awaitPosition waits until a job's last window ends at an offset, with all that the job has counted.
func (r *run) awaitPosition(j *job, partition int, offset int64) {
	r.Eventually(func() error {
		r.supervise()
		r.wire.awaitCycles(2, timeout)
		last := r.Query(fmt.Sprintf(`SELECT get_json_int(to_offsets, '$."%d"') AS next_offset, rejected_total FROM {store}.job_windows`+
			" WHERE job_name = '%s' ORDER BY seq DESC LIMIT 1", partition, j.Name))[0]
		if harness.Int(last, "next_offset") == offset && harness.Int(last, "rejected_total") == r.truth(j).Counts.Filtered {
			return nil
		}
		// A window without rejected rows is stored once a minute. Small steps keep the lease where it is: a new holder
		// may replace the window that shows the move, which is then one that no poll saw.
		r.Sim.Advance(lease / 8)
		return fmt.Errorf("the last window of %s is %v", j.Name, last)
	})
}

// checkRecovered wants every window recovered, unless its state names an obstacle that is really there.
func checkRecovered(r *run, s *state, report report) {
	if !r.Recover {
		return
	}
	windows := r.Query("SELECT c.job_name, c.seq, c.recovery FROM {store}.window_coverage c JOIN {store}.job_windows w" +
		" ON w.job_id = c.job_id AND w.seq = c.seq WHERE w.rejected_rows > 0 AND c.seq > 0 AND c.kind <> 'earlier' AND coalesce(c.recovery, '') <> 'done'")
	for _, j := range s.jobs {
		obstacles := map[string]bool{
			"bytes_differ": j.skipped, "needs_trial": !r.Operate || r.WriteBy == "insert",
			"holds_erased": slices.Contains(slices.Collect(maps.Values(r.history.triage)), erased),
		}
		whole := j.earlier == 0
		for _, w := range windows {
			if w["job_name"] != j.Name {
				continue
			}
			if whole = false; !obstacles[w["recovery"]] {
				report(4, "window %s of %s is not recovered, but %q", w["seq"], j.Name, w["recovery"])
			}
		}
		if whole && len(j.missing) > 0 && len(r.Query("SELECT seq FROM {store}.gaps WHERE seq < 0")) == 0 {
			report(4, "%s lacks the row %q, although every window is recovered", j.Name, j.missing[0].Source)
		}
		open := map[string]bool{}
		for _, letter := range s.letters {
			at := letter["kafka_partition"] + "@" + letter["kafka_offset"]
			switch {
			case letter["job_name"] != j.Name || letter["status"] != "open" || !whole || r.history.triage[letter["id"]] != "":
			case letter["window_seq"] == "" && len(r.history.gone) == 0:
				report(1, "%s has not got its message", brief(letter))
			case letter["window_seq"] != "" && open[at]:
				report(1, "%s is open twice", brief(letter))
			default:
				open[at] = true
			}
		}
	}
}
