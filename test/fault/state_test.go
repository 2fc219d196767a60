package fault

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

// state is the store and the truth at about one moment.
type state struct {
	tasks   []harness.Row // read before letters, so that each had its letters by then
	letters []harness.Row
	jobs    []jobState
}

// jobState pairs the letters of a job with the rows that it rejected.
type jobState struct {
	*job
	truth    simcluster.Job
	captured int64
	missing  []simcluster.Rejection
	doubled  []harness.Row // letters of a row that another letter has
	baseless []harness.Row // letters of no row that was rejected for good
}

// history is what earlier looks at the store have found, and what was decided since.
type history struct {
	letters map[string]harness.Row // by id, each rejected row's as first seen, or as recovered
	gone    map[string]bool
	triage  map[string]string    // by id, the status given
	settled map[string]time.Time // by id, when it got a status that retention removes
}

func newHistory() history {
	return history{letters: map[string]harness.Row{}, gone: map[string]bool{}, triage: map[string]string{}, settled: map[string]time.Time{}}
}

var noBackend = regexp.MustCompile(`(?i)alive|backend node not found`)

// observe reads the store. While too many BEs are down for that, the state is nil.
func (r *run) observe() *state {
	tasks, err := r.TryQuery("SELECT task_id, captured_rows FROM {store}.load_tasks")
	if err != nil && noBackend.MatchString(err.Error()) {
		return nil
	}
	r.Must(err)
	s := &state{tasks: tasks}
	s.letters, err = r.Letters("true")
	r.Must(err)
	var rejected []harness.Row
	present := map[string]bool{}
	for _, letter := range s.letters {
		if present[letter["id"]] = true; letter["outcome"] == "rejected" || letter["window_seq"] != "" { // cleared by a rewind
			if r.history.letters[letter["id"]] == nil || letter["window_seq"] != "" && markOf(letter) != "" {
				r.history.letters[letter["id"]] = letter
			}
			if r.history.triage[letter["id"]] == erased {
				letter = r.history.letters[letter["id"]] // which row it was
			}
			rejected = append(rejected, letter)
		}
	}
	for id := range r.history.letters {
		if !present[id] && r.due(id) {
			rejected = append(rejected, r.history.letters[id]) // it still counts as captured
		}
	}
	for _, j := range r.jobs {
		s.jobs = append(s.jobs, pair(j, r.truth(j), rejected))
	}
	return s
}

func markOf(letter harness.Row) string { return markSyntax.FindString(letter["payload"]) }

// pair matches letters to rows as multisets. A letter goes first to a row of its own task. Failing that, it may come
// from the log of an attempt that was rolled back, when nothing tells that from the retry which counted.
func pair(j *job, truth simcluster.Job, letters []harness.Row) jobState {
	s := jobState{job: j, truth: truth}
	rows := map[string][]simcluster.Rejection{}
	rejected := truth.Rejected()
	for _, row := range rejected {
		mark := markSyntax.FindString(row.Source)
		rows[mark] = append(rows[mark], row)
	}
	take := func(letter harness.Row, suits func(simcluster.Rejection) bool) bool {
		same := rows[markOf(letter)]
		for i, row := range same {
			if suits(row) && describes(letter, row) {
				rows[markOf(letter)] = append(same[:i], same[i+1:]...)
				s.captured++
				return true
			}
		}
		return false
	}
	// A letter with an offset suits only one of two identical rows, so it chooses first, whichever task it names.
	slices.SortStableFunc(letters, func(a, b harness.Row) int { return len(b["kafka_offset"]) - len(a["kafka_offset"]) })
	var strays []harness.Row
	for _, letter := range letters {
		own := func(row simcluster.Rejection) bool { return row.Task.UUID == letter["task_id"] }
		if letter["job_name"] == j.Name && !take(letter, own) && (letter["kafka_offset"] == "" || !take(letter, anyRow)) {
			strays = append(strays, letter)
		}
	}
	for _, letter := range strays {
		switch same, known := rows[markOf(letter)]; {
		case take(letter, anyRow):
		case known && len(same) == 0:
			s.doubled = append(s.doubled, letter)
		default:
			s.baseless = append(s.baseless, letter)
		}
	}
	for _, row := range rejected {
		mark := markSyntax.FindString(row.Source)
		s.missing = append(s.missing, rows[mark]...)
		delete(rows, mark)
	}
	return s
}

func anyRow(simcluster.Rejection) bool { return true }

// describes reports whether all that a letter claims to know of a row is so.
func describes(letter harness.Row, row simcluster.Rejection) bool {
	if kind := letter["payload_kind"]; (kind == "row" || kind == "message") && letter["payload"] != row.Source {
		return false
	}
	return letter["kafka_offset"] == "" ||
		harness.Int(letter, "kafka_offset") == row.Offset && harness.Int(letter, "kafka_partition") == int64(row.Partition)
}

// countOutcome adds to the tally what the run came to.
func (r *run) countOutcome() {
	r.tally["seeds on "+r.Version.String()]++
	for _, j := range r.observe().jobs {
		r.tally["rows rejected"] += int(j.truth.Counts.Filtered)
		r.tally["rows captured"] += int(j.captured)
		r.countPlaces(j)
	}
	for _, gap := range r.Query("SELECT cause, missing FROM {store}.gaps") {
		r.tally["rows missing: "+gap["cause"]] += int(harness.Int(gap, "missing"))
	}
	for _, w := range r.Query("SELECT state FROM {store}.recoveries") {
		r.tally["windows in recovery: "+w["state"]]++
	}
	r.tally["letters cleared by a rewind"] += len(r.Query("SELECT id FROM {store}.dead_letters WHERE outcome = 'cleared' AND window_seq IS NOT NULL"))
	r.tally["letters removed by retention"] += len(r.history.gone)
}

// countPlaces tallies the tasks that were in no poll's ErrorLogUrls, and those of them that are in the wrong window.
func (r *run) countPlaces(j jobState) {
	before, total := map[string]int64{}, int64(0)
	for _, task := range j.truth.Tasks {
		if before[task.UUID] = total; task.Counted() {
			total += task.Counts.Filtered
		}
	}
	for _, row := range r.Query("SELECT t.task_id, w.rejected_rows, w.rejected_total FROM {store}.load_tasks t JOIN {store}.job_windows w" +
		" ON w.job_id = t.job_id AND w.seq = t.window_seq WHERE t.accounted_rows > 0 AND coalesce(locate(t.task_id, w.new_logs), 0) = 0" +
		" AND t.job_name = '" + j.Name + "'") {
		r.tally["unqueued tasks"]++
		if rest := harness.Int(row, "rejected_total") - before[row["task_id"]]; rest <= 0 || rest > harness.Int(row, "rejected_rows") {
			r.tally["unqueued tasks in another window"]++
		}
	}
}

var uuidTail = regexp.MustCompile(`(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// dump prints the truth about the tasks beside the store's account of them.
func (r *run) dump() string {
	var b strings.Builder
	retried := map[string]int{}
	for _, t := range r.tasks() {
		if t.Fatal != nil {
			retried[t.Fatal.Source]++
		}
		if len(t.Rejected) > 0 || t.Fatal != nil && retried[t.Fatal.Source] <= 5 {
			fmt.Fprintf(&b, "%s %s %.8s be%d %v rejected=%d harm=%v %s %.50s\n", t.Ended.UTC().Format("15:04:05.000"),
				strings.Split(t.Label, "-")[0], t.UUID, t.BE, t.Ranges, len(t.Rejected), r.harms[t.UUID], t.Outcome, t.Reason)
		}
	}
	for _, table := range []struct{ name, filter, columns, order string }{
		{"load_tasks", "outcome <> 'rolled_back' OR log_entries <> 1 OR rejected_rows > 0 OR fate = 'nothing_loaded'", "job_name task_id fate outcome ended_at seen_at fetch_state window_seq rejected_rows accounted_rows captured_rows gap_cause", "seen_at"},
		{"job_windows", "rejected_rows <> 0 OR borrowed_rows <> 0 OR kind <> 'normal' OR seq < 9", "job_name seq kind started_at ended_at rejected_rows borrowed_rows rejected_total aborted_tasks rollback_sign new_logs", "seq"},
		{"gaps", "true", "job_name seq cause recovery missing", "seq"},
		{"dead_letters", "true", "job_name id outcome evidence task_id window_seq kafka_partition kafka_offset payload", "window_seq"},
	} {
		rows, err := r.TryQuery(fmt.Sprintf("SELECT * FROM {store}.%s WHERE %s ORDER BY job_name, %s", table.name, table.filter, table.order))
		fmt.Fprintf(&b, "%s: %s (error: %v)\n", table.name, table.columns, err)
		for _, row := range rows {
			for column := range strings.FieldsSeq(table.columns) {
				fmt.Fprintf(&b, " %s |", uuidTail.ReplaceAllString(row[column], ""))
			}
			b.WriteString("\n")
		}
	}
	return b.String()
}
