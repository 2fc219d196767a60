package selftest

import (
	"fmt"
	"slices"
)

// checks run in this order. Every job is given its messages at "produce", so that the waits after it overlap.
func (t *Test) checks() []check {
	return slices.Concat([]check{
		{"version", "", "StarRocks names its release", t.readVersion},
		{"store", "", "the store's tables and views can be created", t.createStore},
		{"topics", "", "topics can be created", t.createTopics},
		{"jobs", "topics", "new jobs run, and SHOW ROUTINE LOAD gives their settings and offsets", t.createJobs},
		{"first_sight", "jobs", "the collector stores a checkpoint for each job", t.firstSight},
		{"produce", "jobs", "Kafka takes the messages", t.produce},

		{"stream_load", "", "a Stream Load counts and logs its bad row, and loads the other", t.streamLoad},
		{"stream_load_label", "", "a Stream Load's label is refused the second time", t.streamLoadLabel},
		{"insert_label", "", "an INSERT's label is refused the second time", t.insertLabel},
		{"load_state", "", "get_load_state knows an empty Stream Load, and no label that was never used", t.loadState},
		{"insert_hint", "", "INSERT obeys a SET_VAR hint", t.insertHint},
		{"delete_not_exists", "", "DELETE takes a correlated NOT EXISTS", t.deleteNotExists},
		{"delete_subquery", "", "DELETE takes IN with a subquery", t.deleteSubquery},
		{"update_subquery", "", "UPDATE takes IN with a subquery", t.updateSubquery},

		{"consume", "produce", "a job reads on past bad rows, to the end of its topic", t.consume},
		{"counters", "consume", "errorRows and loadedRows are the numbers of bad and good rows", t.counters},
		{"received_bytes", "consume", "receivedBytes is the sum of the messages' lengths", t.receivedBytes},
		{"all_bad_task", "consume", "a task without a good row is counted, and its offsets advance", t.allBad},
		{"log_url", "consume", "a job lists its error logs, and their nodes serve them", t.logURL},
		{"task_list", "consume", "the FE lists a task with its log, under a label that gives its job and its log's name", t.taskList},
		{"log_by_sql", "task_list", "load_tracking_logs gives a task's log", t.logBySQL},
		{"task_fate", "log_url", "get_load_state knows a committed task by the label that its log's name gives", t.taskFate},
		{"transactions", "consume", "the list of transactions has the job's committed task", t.transactions},
	}, t.wordings(), []check{
		{"log_cap", "log_url", fmt.Sprintf("the log of %d rejected rows ends after 50 or 51", burstRows), t.logCap},
		{"malformed_json", "consume", "malformed JSON aborts its task with a known message, and the job neither moves nor pauses", t.malformedJSON},

		{"collect", "consume", "the collector accounts for every rejected row, and counts what a capped log lacks as missing", t.collectLogs},
		{"recovery", "collect", "each rejected row gets one letter with its source text, from Kafka if no log has it", t.recovery},
		{"truncated_json", "recovery", "a truncated JSON message gets a letter, whether or not StarRocks counts it", t.truncatedJSON},
		{"blocking_letter", "recovery", "the message that holds up a job gets one blocking letter, with its offset", t.blockingLetter},
		{"move_offset", "malformed_json", "PAUSE, ALTER and RESUME get a job past a message", t.moveOffset},
		{"trial", "consume", "a trial rejects the rows that the job rejected, and no others", t.trial},
		{"replay", "recovery", "repaired letters reach the table once, however often they are replayed", t.replay},
		{"staging", "produce", "promotion loads the valid staged row, and makes a letter of the other", t.staging},
		{"views", "store", "every table and view of the store can be queried", t.views},

		{"loads_history", "consume", "_statistics_.loads_history gets the job's task", t.history},
		{"rejected_records", "task_list", "_statistics_.rejected_records gets the task's rows, in known wordings", t.rejectedRecords},
	})
}

// wordings has a check for each kind of bad message.
func (t *Test) wordings() (checks []check) {
	for _, f := range []feed{csvFeed(), jsonFeed()} {
		for _, m := range f.bad() {
			expected := fmt.Sprintf("the log's entry for %#q reads as %s", m.value, reason(m.code, m.column))
			checks = append(checks, check{f.name + "_" + m.kind, "log_url", expected, t.wording(f, m)})
		}
	}
	return checks
}
