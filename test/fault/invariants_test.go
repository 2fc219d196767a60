package fault

import (
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/harness"
)

// The invariants:
//
//  1. One rejected row is one letter.
//  2. Nothing undoes triage or an erasure, or revives a letter that retention removed.
//  3. Letters are stored before their task is marked done.
//  4. Once a job is quiet, rejected = captured + missing, and each gap has its true cause.
//  5. No row that StarRocks loaded, or has yet to read for good, is an open letter.
//  6. An outage is an error, never a letter.
type violation struct {
	invariant int
	text      string
}

// moment says when a check must hold.
type moment int

const (
	always      moment = iota
	onceSettled        // when the faults have ended and the agents have had time
)

type report func(invariant int, format string, args ...any)

type check struct {
	when moment
	run  func(*run, *state, report)
}

var checks []check

func addChecks(more ...check) { checks = append(checks, more...) }

func init() {
	addChecks(
		check{always, checkEachRowOnce}, check{always, checkBlockingOnce}, check{always, checkNothingUndone},
		check{always, checkLettersFirst}, check{always, checkLogs},
		check{onceSettled, checkCoverage}, check{onceSettled, checkBlocking},
	)
}

func (r *run) violations(s *state, when moment) (found []violation) {
	for _, c := range checks {
		if c.when == when && s != nil {
			c.run(r, s, func(invariant int, format string, args ...any) {
				found = append(found, violation{invariant, fmt.Sprintf(format, args...)})
			})
		}
	}
	return found
}

func brief(letter harness.Row) string {
	return fmt.Sprintf("%s letter %s of %s, task %.8s, by %s (%s %q)", letter["outcome"], letter["id"], letter["job_name"],
		letter["task_id"], letter["evidence"], letter["payload_kind"], letter["payload"])
}

func checkEachRowOnce(r *run, s *state, report report) {
	for _, j := range s.jobs {
		for _, letter := range j.doubled {
			report(1, "%s doubles another", brief(letter))
		}
		for _, letter := range j.baseless {
			mark := markOf(letter)
			switch {
			case mark == "":
				report(6, "%s is no message at all", brief(letter))
			case len(r.Query(fmt.Sprintf("SELECT mark FROM {db}.%s WHERE mark = '%s'", j.Name, mark))) > 0:
				report(5, "%s is a row that was loaded", brief(letter))
			default:
				report(5, "%s is no row that was rejected for good", brief(letter))
			}
		}
	}
}

// checkBlockingOnce holds retries to one letter for each message.
func checkBlockingOnce(_ *run, s *state, report report) {
	for _, j := range s.jobs {
		letters := map[string]int{}
		for _, letter := range s.letters {
			if mark := markOf(letter); letter["job_name"] == j.Name && letter["outcome"] == "blocking" && mark != "" {
				if letters[mark]++; letters[mark] > j.sent[mark] {
					report(1, "%s doubles another", brief(letter))
				}
			}
		}
	}
}

func checkNothingUndone(r *run, s *state, report report) {
	now := map[string]harness.Row{}
	for _, letter := range s.letters {
		now[letter["id"]] = letter
	}
	for id, was := range r.history.letters {
		letter, decided := now[id], r.history.triage[id]
		switch {
		case letter == nil && r.due(id):
			r.history.gone[id] = true
		case letter == nil:
			report(2, "%s has vanished", brief(was))
		case r.history.gone[id]:
			report(2, "%s is back after retention removed it", brief(letter))
		case decided != "" && decided != erased && letter["outcome"] == "rejected" && (letter["status"] != decided || letter["owner"] != owner):
			report(2, "%s was %s for %s, and is %s for %q", brief(letter), decided, owner, letter["status"], letter["owner"])
		}
	}
}

func checkLettersFirst(r *run, s *state, report report) {
	letters := map[string]int64{}
	for _, letter := range r.history.letters {
		letters[letter["task_id"]]++
	}
	for _, letter := range s.letters {
		if letter["outcome"] == "cleared" && r.Recover && r.history.letters[letter["id"]] == nil { // by a rewind, before it was seen
			letters[letter["task_id"]]++
		}
	}
	for _, task := range s.tasks {
		if id, claimed := task["task_id"], harness.Int(task, "captured_rows"); claimed > letters[id] {
			report(3, "task %.8s counts %d letters, and has %d", id, claimed, letters[id])
		}
	}
}

func checkLogs(r *run, _ *state, report report) {
	for _, a := range r.agents {
		for line := range strings.Lines(a.Log()) {
			if markSyntax.MatchString(line) || strings.HasPrefix(line, "panic") {
				report(6, "agent %s logged a payload or a panic: %s", a.user, line)
			}
		}
	}
}

func checkCoverage(r *run, s *state, report report) {
	coverage := r.Query("SELECT * FROM {store}.coverage")
	for _, j := range s.jobs {
		i := slices.IndexFunc(coverage, func(row harness.Row) bool { return row["job_name"] == j.Name })
		if i < 0 {
			report(4, "%s has no coverage", j.Name)
			continue
		}
		n := func(column string) int64 { return harness.Int(coverage[i], column) }
		if n("earlier_rejected") != j.earlier || n("rejected") != j.truth.Counts.Filtered-j.earlier ||
			n("captured")+n("earlier_captured") != j.captured || n("rejected") != n("captured")+n("missing") {
			report(4, "%s rejected %d rows, %d of them earlier, and has %d letters; its coverage is %v",
				j.Name, j.truth.Counts.Filtered, j.earlier, j.captured, coverage[i])
		}
	}
}

// checkBlocking wants a letter for each poison message that is being retried, and none for a job that nothing holds up.
func checkBlocking(_ *run, s *state, report report) {
	for _, j := range s.jobs {
		poisons := 0
		for _, letter := range s.letters {
			if letter["job_name"] != j.Name || letter["outcome"] != "blocking" {
				continue
			}
			if len(j.poisoned) == 0 {
				report(5, "%s holds nothing up", brief(letter))
			} else if code := letter["error_code"]; code == "MALFORMED_JSON" || code == "JSON_SHAPE" {
				poisons++
			}
		}
		if len(j.poisoned) == 0 {
			continue
		}
		last := j.truth.Tasks[len(j.truth.Tasks)-1]
		if poisons == 0 && last.Fatal != nil && last.Fatal.Logged() {
			report(1, "the poison message of %s has no blocking letter", j.Name)
		}
	}
}
