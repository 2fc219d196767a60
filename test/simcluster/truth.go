package simcluster

import (
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
)

// Job is the truth about a Routine Load job at one moment, whatever the cluster has forgotten or hides.
type Job struct {
	ID              int64
	DB, Name, Table string
	Topic           string
	State           string
	// Next holds, by partition, the next offset to read.
	Next map[int32]int64
	// Counts are the job's counters: the sums over its counted tasks.
	Counts ingest.Counts
	// Tasks are those that have ended, oldest first. A round without new messages runs none.
	Tasks []Task
}

// Outcome is what became of a task.
type Outcome string

// The outcomes.
const (
	// Committed means that the good rows were loaded and the offsets advanced.
	Committed Outcome = "committed"
	// NothingLoaded means that the task was aborted for having no good row, yet counted, and the offsets advanced.
	NothingLoaded Outcome = "nothing loaded"
	// RolledBack means that nothing was counted, and the messages will be read again.
	RolledBack Outcome = "rolled back"
)

// Range is the offsets of a partition from From up to, but without, To.
type Range struct {
	Partition int32
	From, To  int64
}

// Task is the truth about one task.
type Task struct {
	ID, TxnID   int64
	UUID, Label string
	BE          int // its number
	Ended       time.Time
	Outcome     Outcome
	Reason      string  // why it was aborted
	Ranges      []Range // what it read
	Counts      ingest.Counts
	// Truth holds its rejected, unselected and dropped rows.
	ingest.Truth
	// Fatal is the message or row that failed the task, if one did.
	Fatal *ingest.Rejection
	// LogURL is empty if it wrote no log. It is set even if the FE never learnt it.
	LogURL    string
	LogExists bool // its BE still has the file

	log *errorLog
}

// Counted reports whether the task's rows are in the job's counters, and will not be read again.
func (t Task) Counted() bool { return t.Outcome != RolledBack }

// Rejection is a rejected row, with the task that rejected it.
type Rejection struct {
	ingest.Rejection
	Task *Task
}

// Rejected returns the rows that the job has rejected for good: one for each of errorRows.
func (j Job) Rejected() []Rejection {
	var rows []Rejection
	for i, t := range j.Tasks {
		if t.Counted() {
			for _, r := range t.Rejected {
				rows = append(rows, Rejection{r, &j.Tasks[i]})
			}
		}
	}
	return rows
}

// Logged returns those of Rejected that have, or had, an entry in a log.
func (j Job) Logged() []Rejection {
	return slices.DeleteFunc(j.Rejected(), func(r Rejection) bool { return !r.Logged() })
}

// Dropped returns the input that the job has lost for good with no entry and no count.
func (j Job) Dropped() []ingest.Origin {
	return j.origins(func(t Task) []ingest.Origin { return t.Dropped })
}

// Unselected returns the rows that the job's WHERE has dropped for good.
func (j Job) Unselected() []ingest.Origin {
	return j.origins(func(t Task) []ingest.Origin { return t.Unselected })
}

func (j Job) origins(of func(Task) []ingest.Origin) []ingest.Origin {
	var all []ingest.Origin
	for _, t := range j.Tasks {
		if t.Counted() {
			all = append(all, of(t)...)
		}
	}
	return all
}

// Jobs returns the truth about every job there has been, oldest first.
func (c *Cluster) Jobs() []Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return mapSlice(c.jobs, (*job).truth)
}

// Job returns the truth about the newest job of a name. If there is none it panics, as the test is at fault.
func (c *Cluster) Job(db, name string) Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range slices.Backward(c.jobs) {
		if j.db.name == db && j.name == name {
			return j.truth()
		}
	}
	panic("simcluster: there has been no job " + db + "." + name)
}

func (j *job) truth() Job {
	tasks := slices.Clone(j.ended)
	for i, t := range tasks {
		tasks[i].LogExists = t.log != nil && t.log.exists()
	}
	return Job{
		ID: j.id, DB: j.db.name, Name: j.name, Table: j.tableName, Topic: j.kafka.topic, State: string(j.state),
		Next: maps.Clone(j.next), Counts: j.counts, Tasks: tasks,
	}
}
