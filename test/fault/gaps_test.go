package fault

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// harm is the set of things that faults may have done to the evidence of a task.
type harm uint

const (
	forgotten harm = 1 << iota // the FE no longer lists it
	uncounted                  // the list lacks its counts
	noURL
	expired // its log is gone
	overdue // the time to try for its log is up
)

func (h harm) String() string {
	var names []string
	for i, name := range []string{"forgotten", "uncounted", "noURL", "expired", "overdue"} {
		if h&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

// harmAll harms every task so far. That excuses nothing for those already collected, as no letter may vanish.
func (r *run) harmAll(h harm) {
	for _, task := range r.tasks() {
		r.harms[task.UUID] |= h
	}
}

func init() { addChecks(check{onceSettled, checkGaps}) }

// causes is a set of gap causes.
type causes map[string]bool

func (c causes) String() string { return fmt.Sprint(slices.Sorted(maps.Keys(c))) }

// harmOf adds to the faults what the release itself loses: the FE forgets a task after three days, and 3.1 lists no
// tasks, only the last three URLs.
func (r *run) harmOf(j jobState, task *simcluster.Task) harm {
	h := r.harms[task.UUID]
	if r.Sim.Now().Sub(task.Ended) > 3*day {
		h |= forgotten
	}
	if r.Version != schema.V31 {
		return h
	}
	later := 0
	for _, other := range j.truth.Tasks {
		if other.LogURL != "" && other.Ended.After(task.Ended) {
			later++
		}
	}
	if later >= 3 || h&(noURL|overdue) != 0 { // a URL has no time, so one seen that late finds no window
		h |= forgotten
	}
	return h | uncounted
}

// whyUnread returns the reasons for which an agent might not have made letters of a task's log. There are none unless
// evidence was destroyed.
func (r *run) whyUnread(j jobState, task *simcluster.Task) causes {
	h := r.harmOf(j, task)
	urlLost := h&(forgotten|noURL) != 0
	logLost := h&expired != 0 || urlLost && r.RandomLogSuffix
	aborts := slices.ContainsFunc(j.truth.Tasks, func(t simcluster.Task) bool { return t.Outcome != simcluster.Committed })
	fateLost := h&forgotten != 0 || r.Version == schema.V31
	c := causes{
		"log_expired":    h&expired != 0,
		"be_unreachable": h&overdue != 0,
		// Without OPERATE an agent knows only the BEs that it has met.
		"log_not_found": urlLost && (logLost || !r.Operate),
		// Nothing shows that a task without counts rejected a row, unless its log turns up.
		"task_never_seen": h&forgotten != 0 && !r.Operate || h&(forgotten|uncounted) != 0 && urlLost && (logLost || !r.Operate),
		"fate_unknown":    fateLost && aborts && (!r.Operate || task.Outcome == simcluster.NothingLoaded),
	}
	// StarRocks has kept the rows themselves, but those alone do not show that a task which loaded nothing counted.
	if r.RejectedRecordSync && h&overdue == 0 && (task.Outcome != simcluster.NothingLoaded || !logLost) {
		c = causes{"fate_unknown": c["fate_unknown"]}
	}
	maps.DeleteFunc(c, func(_ string, justified bool) bool { return !justified })
	return c
}

// excuses returns, for each row of a job that has no letter, the causes that would be true of it.
func (r *run) excuses(j jobState) []causes {
	unread := map[string]bool{}
	for _, row := range j.missing {
		unread[row.Task.UUID] = unread[row.Task.UUID] || row.Logged()
	}
	// The counters tell only how many rows the tasks of unknown size lack together, so one of their causes stands for all.
	pool := causes{}
	unsized := func(task *simcluster.Task) bool { return r.harmOf(j, task)&(forgotten|uncounted) != 0 }
	for i := range j.truth.Tasks {
		if task := &j.truth.Tasks[i]; unsized(task) {
			if len(task.Rejected) >= 50 {
				pool["log_capped"] = true
			}
			if unread[task.UUID] || !task.Counted() {
				maps.Copy(pool, r.whyUnread(j, task))
			}
		}
	}
	all := make([]causes, len(j.missing))
	for i, row := range j.missing {
		switch {
		case unread[row.Task.UUID]:
			all[i] = r.whyUnread(j, row.Task)
		case r.RejectedRecordSync && r.harms[row.Task.UUID]&overdue == 0:
			all[i] = causes{}
		default:
			all[i] = causes{"log_capped": true}
		}
		if len(all[i]) > 0 && unsized(row.Task) {
			maps.Copy(all[i], pool)
		}
	}
	return all
}

// checkGaps wants the missing rows shared out among the gaps so that each gap's cause is true of its rows.
func checkGaps(r *run, s *state, report report) {
	stored := r.Query("SELECT job_name, cause, missing FROM {store}.gaps")
	for _, j := range s.jobs {
		gaps, total := map[string]int64{}, int64(0)
		for _, gap := range stored {
			if gap["job_name"] == j.Name {
				gaps[gap["cause"]] += harness.Int(gap, "missing")
				total += harness.Int(gap, "missing")
			}
		}
		if total != int64(len(j.missing)) {
			report(4, "%s lacks %d rows, and its gaps are %v", j.Name, len(j.missing), gaps)
		}
		if r.Recover {
			continue // checkRecovered asks for more
		}
		excuses := r.excuses(j)
		if i := slices.IndexFunc(excuses, func(c causes) bool { return len(c) == 0 }); i >= 0 {
			report(4, "%s lacks the row %q of task %.8s, whose evidence is there; its gaps are %v",
				j.Name, j.missing[i].Source, j.missing[i].Task.UUID, gaps)
		} else if named, rows := overclaimed(gaps, excuses); named != nil {
			report(4, "%s has the gaps %v, but %v is true of only %d rows", j.Name, gaps, named, rows)
		}
	}
}

// overclaimed finds causes whose gaps hold more rows than those causes are true of. By Hall's theorem, the rows can be
// shared out exactly if there are none.
func overclaimed(gaps map[string]int64, excuses []causes) (named []string, rows int64) {
	all := slices.Sorted(maps.Keys(gaps))
	for set := 1; set < 1<<len(all); set++ {
		var claimed int64
		named, rows = nil, 0
		for i, cause := range all {
			if set&(1<<i) != 0 {
				named, claimed = append(named, cause), claimed+gaps[cause]
			}
		}
		for _, excuse := range excuses {
			if slices.ContainsFunc(named, func(cause string) bool { return excuse[cause] }) {
				rows++
			}
		}
		if claimed > rows {
			return named, rows
		}
	}
	return nil, 0
}
