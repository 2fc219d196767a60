package fault

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

// job is a job with what the run has done to it.
type job struct {
	*harness.Job
	json     bool
	ratio    bool           // max_filter_ratio is below 1
	ends     []int64        // the next offset of each partition
	poisoned map[int]int64  // by partition, the offset of a message that stalls it
	skipped  bool           // it has been moved past such a message
	sent     map[string]int // how many messages had each mark
	earlier  int64          // the rows it rejected before an agent saw it
}

// Every message has a mark, by which its row is known however StarRocks renders it. Only identical messages share one.
var markSyntax = regexp.MustCompile(`mk\d{5}`)

func (r *run) addJob(name string) {
	j := &job{json: r.chance(60), ratio: r.chance(20), poisoned: map[int]int64{}, sent: map[string]int{}}
	spec := harness.JobSpec{
		Name: name, Columns: "mark VARCHAR(16) NOT NULL, amount INT NOT NULL, note VARCHAR(12)", Partitions: pick(r, 1, 1, 2, 3, 5),
		Properties: fmt.Sprintf(`"strict_mode" = "%t", "max_error_number" = "%d"`, r.chance(70), pick[int](r, 0, 10, 1e6, 1e6, 1e6)),
	}
	if j.json {
		spec.Properties += `, "format" = "json"`
	} else {
		spec.Clauses = `COLUMNS TERMINATED BY ","`
	}
	if j.ratio {
		spec.Properties += `, "max_filter_ratio" = "0.5"`
	}
	if r.RejectedRecordSync {
		spec.Properties += `, "log_rejected_record_num" = "-1"`
	}
	r.note("%+v", spec)
	j.Job, j.ends = r.CreateJob(spec), make([]int64, spec.Partitions)
	r.jobs = append(r.jobs, j)
}

func (r *run) truth(j *job) simcluster.Job { return r.Sim.Job(r.DB, j.Name) }

func (r *run) newMark() string {
	r.lastRow++
	return fmt.Sprintf("mk%05d", r.lastRow)
}

func (r *run) message(j *job, bad bool) string {
	good, flawed := `%s,1,fine`, []string{`%s,many,`, `%s,1`, `%s,\N,null`, `%s,死信,x`, "%s,1,\xff\xfe,", "%s,\x00,", `%s,99999999999,`}
	if j.json {
		good, flawed = `{"mark":"%s","amount":1}`, []string{
			`{"mark":"%s","amount":"many"}`, `{"mark":"%s"}`, "{\n \"mark\": \"%s\",\n \"amount\": \"死信\"\n}", `{"mark":"%s","amount":99999999999}`,
		}
	}
	if bad {
		return fmt.Sprintf(pick(r, flawed...), r.newMark())
	}
	return fmt.Sprintf(good, r.newMark())
}

func (r *run) produce(j *job, partition int, messages ...string) {
	for _, message := range messages {
		j.sent[markSyntax.FindString(message)]++
	}
	j.Produce(partition, messages...)
	j.ends[partition] += int64(len(messages))
}

// send produces good and bad messages for a job: mostly a few, at times only bad ones, or more than a log holds.
func (r *run) send() {
	j := pick(r, r.jobs...)
	first, partitions := r.rng.IntN(j.Partitions), 1+r.rng.IntN(j.Partitions)
	for i := range partitions {
		good, bad := pick(r, 0, 1, 3, 6), pick(r, 0, 1, 1, 1, 2, 2, 3, 5)
		if r.Even {
			bad = 1
		}
		if r.chance(4) {
			bad = 48 + r.rng.IntN(12)
		}
		var messages []string
		for n := range good + bad {
			if messages = append(messages, r.message(j, n < bad)); n < bad && r.chance(10) {
				messages = append(messages, messages[len(messages)-1])
			}
		}
		r.rng.Shuffle(len(messages), func(a, b int) { messages[a], messages[b] = messages[b], messages[a] })
		partition := (first + i) % j.Partitions
		r.note("  %s/%d gets %d good and %d bad", j.Name, partition, good, len(messages)-good)
		r.produce(j, partition, messages...)
	}
}

// traffic sends messages and runs a round of tasks, which it returns.
func (r *run) traffic() []simcluster.Task {
	before := len(r.tasks())
	r.send()
	r.Sim.Round()
	return r.tasks()[before:]
}

// outrunErrorLogUrls makes more tasks than that list is likely to hold.
func (r *run) outrunErrorLogUrls() {
	for range 3 + r.rng.IntN(3) {
		r.traffic()
	}
}

// tasks returns those of every job, in the order they ended.
func (r *run) tasks() []simcluster.Task {
	var tasks []simcluster.Task
	for _, j := range r.Sim.Jobs() {
		tasks = append(tasks, j.Tasks...)
	}
	slices.SortStableFunc(tasks, func(a, b simcluster.Task) int { return a.Ended.Compare(b.Ended) })
	return tasks
}

// show returns a job's row of SHOW ROUTINE LOAD, or nil while that fails.
func (r *run) show(j *job) harness.Row {
	if rows, err := r.TryQuery("SHOW ROUTINE LOAD FOR {db}." + j.Name); err == nil {
		return rows[0]
	}
	return nil
}

// resumeJobs resumes the jobs that are paused, and reports whether there were any.
func (r *run) resumeJobs() (resumed bool) {
	for _, j := range r.jobs {
		show := r.show(j)
		if show["State"] != "PAUSED" {
			continue
		}
		r.note("  resume %s", j.Name)
		if resumed = true; j.ratio && strings.Contains(show["ReasonOfStateChanged"], "max_filter_ratio") {
			r.tally["pauses by max_filter_ratio"]++
			j.Alter(`PROPERTIES ("max_filter_ratio" = "1")`)
			continue
		}
		if strings.Contains(show["ReasonOfStateChanged"], "max_error_number") {
			r.tally["pauses by max_error_number"]++
		}
		r.Exec("RESUME ROUTINE LOAD FOR {db}." + j.Name)
	}
	return resumed
}

func init() {
	addActions(
		action{name: "resume jobs", weight: 4, do: func(r *run) { r.resumeJobs(); r.Sim.Round() }},
		action{name: "several rounds at once", weight: 2, do: (*run).outrunErrorLogUrls},
		action{name: "several rounds in each cycle", weight: 2, do: func(r *run) {
			for range 3 {
				r.outrunErrorLogUrls()
				r.wire.awaitCycles(1, 4*interval)
			}
		}},
		action{name: "round within a cycle", weight: 3, do: func(r *run) { r.midCycle(func(*agent) { r.traffic() }) }},
		action{name: "cycle within a round", weight: 2, do: func(r *run) {
			r.inFlight(func() { r.Sim.FlushRejectedRecords(); r.wire.awaitCycles(2, 4*interval) })
		}},
		action{name: "pause with tasks in flight", weight: 1, do: func(r *run) {
			j := pick(r, r.jobs...)
			r.inFlight(func() {
				if r.truth(j).State == "RUNNING" {
					r.Exec("PAUSE ROUTINE LOAD FOR {db}." + j.Name)
				}
			})
		}},
		action{name: "poison message", weight: 3, do: poison},
		action{name: "skip poison messages", weight: 3, do: skipPoison},
		action{name: "native records of one BE", weight: 1, do: func(r *run) { r.Sim.FlushRejectedRecords(r.rng.IntN(r.BEs)) }},
	)
}

// inFlight makes traffic, and calls strike when its tasks have written their logs and have not yet ended.
func (r *run) inFlight(strike func()) {
	r.Sim.SetTaskHook(strike)
	defer r.Sim.SetTaskHook(nil)
	r.traffic()
}

func poison(r *run) {
	j := pick(r, r.jobs...)
	partition := r.rng.IntN(j.Partitions)
	if !j.json || len(j.poisoned) > 0 {
		return
	}
	j.poisoned[partition] = j.ends[partition]
	r.produce(j, partition, r.newMark()+" is not JSON")
	r.note("  %s/%d is poisoned", j.Name, partition)
	for range 1 + r.rng.IntN(4) {
		r.Sim.Round()
	}
}

func skipPoison(r *run) {
	for _, j := range r.jobs {
		if r.show(j) == nil {
			continue
		}
		for partition, offset := range j.poisoned {
			j.Seek(partition, offset+1)
			j.skipped = true
			r.note("  %s/%d goes on from %d", j.Name, partition, offset+1)
		}
		clear(j.poisoned)
	}
	r.Sim.Round()
}
