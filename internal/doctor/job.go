package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// eachJob makes a check of a function that returns the zero Finding for a job that is fine.
func eachJob(name string, look func(*scope, starrocks.Job) Finding) check {
	return check{name: name, run: func(_ context.Context, s *scope) (findings []Finding) {
		for _, job := range s.jobs {
			if slices.Contains(job.Unread, "JobProperties") { // its settings are zero, not what it has
				continue
			}
			if f := look(s, job); f.Level != "" {
				findings = append(findings, f.about(job))
			}
		}
		return findings
	}}
}

const roomyErrorNumber = `"max_error_number" = "1000000"`

func strictMode(_ *scope, job starrocks.Job) Finding {
	if job.Settings.Strict {
		return Finding{}
	}
	properties := `"strict_mode" = "true"`
	if job.Settings.MaxErrorNumber == 0 { // else the first such value would pause the job
		properties += ", " + roomyErrorNumber
	}
	return alter(job, "Strict mode is off, so a value that does not convert loads as NULL, and nothing records it. With it on, such a row is rejected and gets a letter.", properties)
}

func maxErrorNumber(_ *scope, job starrocks.Job) Finding {
	if job.Settings.MaxErrorNumber > 0 {
		return Finding{}
	}
	return alter(job, "max_error_number is 0, so one rejected row pauses the job until someone resumes it, while Kafka's retention runs.", roomyErrorNumber)
}

func maxFilterRatio(_ *scope, job starrocks.Job) Finding {
	if job.Settings.MaxFilterRatio >= 1 {
		return Finding{}
	}
	return alter(job, fmt.Sprintf("max_filter_ratio is %v, so a batch with a higher share of bad rows is rolled back and pauses the job, again on each resume.",
		job.Settings.MaxFilterRatio), `"max_filter_ratio" = "1"`)
}

func parseErrors(_ *scope, job starrocks.Job) Finding {
	const stalls = "One malformed JSON message stalls the job for ever while it shows RUNNING."
	switch pauses := job.Settings.PauseOnParseError; {
	case job.Settings.Format != "json" || pauses != nil && *pauses:
		return Finding{}
	case pauses == nil:
		return found(Risk, stalls+" This release has no setting for that; the rule job_stalled reports it.",
			`Upgrade to StarRocks 3.3.12, 3.4.2 or later, and set "pause_on_fatal_parse_error" = "true".`)
	}
	return alter(job, stalls+" It can pause instead, which shows the cause and spares the BEs the retries.", `"pause_on_fatal_parse_error" = "true"`)
}

func rejectedRecordSetting(s *scope, job starrocks.Job) Finding {
	const off = `"log_rejected_record_num" = "0"`
	n, hasTable := job.Settings.LogRejectedRecords, !errors.Is(s.nativeErr, starrocks.ErrNotFound)
	var f Finding
	switch avro := job.Settings.Format == "avro"; {
	case avro && n != 0:
		f = found(Risk, fmt.Sprintf("log_rejected_record_num is %d, which fails every task of an Avro job.", n), recreate(job, off)...)
	case !hasTable && n != 0:
		f = found(Risk, fmt.Sprintf("log_rejected_record_num is %d. Before 4.2 that only writes files under rejected_record on the BEs' disks, "+
			"which nothing reads and nothing deletes.", n), recreate(job, off)...)
	case s.nativeErr == nil && n == 0 && !avro:
		f = found(Unavailable, "log_rejected_record_num is 0, so _statistics_.rejected_records gets none of its rows, and those beyond a log's 50 can only come from Kafka.",
			recreate(job, `"log_rejected_record_num" = "-1"`)...)
	default:
		return f
	}
	f.Warning = "ALTER cannot change this property."
	return f
}

func statement(verb string, job starrocks.Job) string {
	return fmt.Sprintf("%s ROUTINE LOAD FOR %s;", verb, starrocks.Name(job.Database, job.Name))
}

// alter is a risk that some properties would end. It offers no ALTER that could damage the job.
func alter(job starrocks.Job, text, properties string) Finding {
	if risks := clauses.AlterRisks(job); len(risks) > 0 {
		f := found(Risk, text, recreate(job, properties)...)
		f.Warning = "Do not ALTER this job. At a later FE restart, " + strings.Join(risks, "; and ") + "."
		return f
	}
	change := fmt.Sprintf("ALTER ROUTINE LOAD FOR %s PROPERTIES (%s);", starrocks.Name(job.Database, job.Name), properties)
	if job.State == starrocks.Paused { // and perhaps on purpose
		return found(Risk, text, change)
	}
	return found(Risk, text, statement("PAUSE", job), change, statement("RESUME", job))
}

// recreate has STOP as a comment: it cannot be undone, so it must not run with the rest when lines are pasted.
func recreate(job starrocks.Job, properties string) []string {
	return []string{
		"-- Have the job's original CREATE statement at hand, and set in it: " + properties,
		"-- Then: " + statement("STOP", job),
		`-- Then run it, with "kafka_offsets" one past each partition's Progress in: ` + statement("SHOW ALL", job),
		`-- That takes "kafka_partitions", and a job that lists its partitions reads none that the topic gains later.`,
	}
}
