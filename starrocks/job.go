package starrocks

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Job is a Routine Load job at one moment. Its counters, offsets and logs were read together.
type Job struct {
	ID                    int64
	Database, Name, Table string
	State                 JobState
	CreatedAt, PausedAt   time.Time
	Source                Source
	Settings              Settings
	Counters              Counters
	Offsets               Offsets  // the next to read in each partition whose position is known
	Latest                Offsets  // one past the newest message, as far as the FE knows; may be stale or empty
	Logs                  []LogURL // the last three, oldest first

	LastMessageAt time.Time // the Kafka timestamp of the newest message read; zero after a failover

	// Reason says why the job is paused or cancelled, and Note is its OtherMsg. Both may quote row data.
	Reason, Note string
	// Unread names the columns whose values made no sense, and whose fields are therefore zero.
	Unread []string
}

// JobState is a job's state as StarRocks names it.
type JobState string

// The states.
const (
	NeedSchedule JobState = "NEED_SCHEDULE"
	Running      JobState = "RUNNING"
	Unstable     JobState = "UNSTABLE" // running, and over an hour behind
	Paused       JobState = "PAUSED"
	Stopped      JobState = "STOPPED"
	Cancelled    JobState = "CANCELLED"
)

// Ended reports whether a job in this state can never run again.
func (s JobState) Ended() bool { return s == Stopped || s == Cancelled }

// Source is where a job reads from. It leaves out the custom properties that could hold a secret.
type Source struct {
	Type           string   `json:"type"` // KAFKA or PULSAR
	Topic          string   `json:"topic"`
	Brokers        []string `json:"brokers,omitempty"`
	RegistryURL    string   `json:"registry_url,omitempty"`
	IsolationLevel string   `json:"isolation_level,omitempty"`
}

// Counters are a job's totals since it was created. Rolled-back tasks add only to AbortedTasks.
type Counters struct {
	TotalRows      int64 `json:"totalRows"`
	LoadedRows     int64 `json:"loadedRows"`
	UnselectedRows int64 `json:"unselectedRows"`
	ErrorRows      int64 `json:"errorRows"`
	ReceivedBytes  int64 `json:"receivedBytes"`
	CommittedTasks int64 `json:"committedTaskNum"`
	AbortedTasks   int64 `json:"abortedTaskNum"`
}

// Offsets holds a Kafka offset for each partition.
type Offsets map[int32]int64

// Until returns how many offsets lie from o to a later position, in the partitions that both know.
func (o Offsets) Until(later Offsets) int64 {
	var n int64
	for partition, offset := range later {
		if before, ok := o[partition]; ok {
			n += max(offset-before, 0)
		}
	}
	return n
}

// FullName returns "database.job".
func (j Job) FullName() string { return j.Database + "." + j.Name }

// HasCounters reports whether the job's counters could be read.
func (j Job) HasCounters() bool { return !slices.Contains(j.Unread, "Statistic") }

// Lag returns how many offsets of a partition are still to read, and whether that is known.
func (j Job) Lag(partition int32) (int64, bool) {
	next, placed := j.Offsets[partition]
	latest, known := j.Latest[partition]
	return max(latest-next, 0), placed && known
}

type jobRow struct {
	ID               int64  `json:"Id"`
	Name             string `json:"Name"`
	CreateTime       string `json:"CreateTime"`
	PauseTime        string `json:"PauseTime"`
	Database         string `json:"DbName"`
	Table            string `json:"TableName"`
	State            string `json:"State"`
	SourceType       string `json:"DataSourceType"`
	Properties       string `json:"JobProperties"`
	SourceProperties string `json:"DataSourceProperties"`
	CustomProperties string `json:"CustomProperties"`
	Statistic        string `json:"Statistic"`
	Progress         string `json:"Progress"`
	Reason           string `json:"ReasonOfStateChanged"`
	LogURLs          string `json:"ErrorLogUrls"`
	Note             string `json:"OtherMsg"             db:"optional"`
	Timestamps       string `json:"TimestampProgress"    db:"optional"`
	Latest           string `json:"LatestSourcePosition" db:"optional"`
}

// Databases lists the databases that the user can see, less StarRocks' own.
func (c *Client) Databases(ctx context.Context) ([]string, error) {
	type row struct {
		Name string `json:"Database"`
	}
	rows, err := Select[row](ctx, c, "SHOW DATABASES")
	var names []string
	for _, r := range rows {
		if !slices.Contains([]string{"information_schema", "_statistics_", "sys"}, r.Name) {
			names = append(names, withoutCluster(r.Name))
		}
	}
	return names, err
}

// Jobs lists the jobs of a database, ended ones included. Jobs on tables that the user has no grant on are left out.
func (c *Client) Jobs(ctx context.Context, database string) ([]Job, error) {
	var jobs []Job
	err := Scan(ctx, c, SQL("SHOW ALL ROUTINE LOAD FROM ?", Name(database)), func(row jobRow) error {
		job := row.job()
		for _, log := range job.Logs {
			c.backends.add(log.Host)
		}
		jobs = append(jobs, job)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the jobs of database %s: %w", database, err)
	}
	return jobs, nil
}

// JobRef names a job.
type JobRef struct {
	ID       int64  `json:"id"`
	Database string `json:"db_name"`
	Name     string `json:"name"`
	Table    string `json:"table_name"`
}

// LiveJobs names every job that has not ended, also those that [Client.Jobs] hides for want of a grant.
// On 3.1 it finds none.
func (c *Client) LiveJobs(ctx context.Context) ([]JobRef, error) {
	var jobs []JobRef
	_, err := c.optional("routine_load_jobs", func() (err error) {
		jobs, err = Select[JobRef](ctx, c,
			"SELECT id, db_name, name, table_name FROM information_schema.routine_load_jobs WHERE state NOT IN (?)",
			[]JobState{Stopped, Cancelled})
		return err
	})
	return jobs, err
}

func withoutCluster(database string) string { return strings.TrimPrefix(database, "default_cluster:") }

func (r jobRow) job() Job {
	job := Job{
		ID: r.ID, Database: withoutCluster(r.Database), Name: r.Name, Table: r.Table, State: JobState(r.State),
		CreatedAt: showTime(r.CreateTime), PausedAt: showTime(r.PauseTime), Reason: r.Reason, Note: r.Note,
	}
	read := func(column string, err error) {
		if err != nil {
			job.Unread = append(job.Unread, column)
		}
	}
	var err error
	job.Settings, err = parseSettings(r.Properties)
	read("JobProperties", err)
	job.Source, err = parseSource(r.SourceType, r.SourceProperties, r.CustomProperties)
	read("DataSourceProperties", err)
	job.Counters, err = parseCounters(r.Statistic)
	read("Statistic", err)
	job.Logs, err = parseLogURLs(r.LogURLs)
	read("ErrorLogUrls", err)
	if job.Source.Type == "KAFKA" { // Pulsar prints backlogs, and not as JSON
		job.Offsets, err = parseOffsets(r.Progress, 1)
		read("Progress", err)
		job.Latest, err = parseOffsets(r.Latest, 0)
		read("LatestSourcePosition", err)
		timestamps, _ := parseOffsets(r.Timestamps, 0) // only a hint
		for _, ms := range timestamps {
			if at := time.UnixMilli(ms).UTC(); ms > 0 && at.After(job.LastMessageAt) {
				job.LastMessageAt = at
			}
		}
	}
	return job
}

// showTime reads a time of a SHOW statement, which has several ways to say that there is none.
func showTime(text string) time.Time {
	t, _ := time.Parse(time.DateTime, text)
	return t
}

func parseCounters(text string) (Counters, error) {
	counters := Counters{ErrorRows: -1}
	if err := json.Unmarshal([]byte(text), &counters); err != nil {
		return Counters{}, err
	}
	if counters.ErrorRows < 0 {
		return Counters{}, fmt.Errorf("errorRows is missing from %q", text)
	}
	return counters, nil
}

func parseSource(kind, properties, custom string) (Source, error) {
	var printed struct {
		Topic     string `json:"topic"`
		Brokers   string `json:"brokerList"`
		Registry  string `json:"confluent.schema.registry.url"`
		Isolation string `json:"isolation.level"`
	}
	_ = json.Unmarshal([]byte(custom), &printed) // it holds at most the isolation level, which has a default
	err := json.Unmarshal([]byte(properties), &printed)
	return Source{
		Type: kind, Topic: printed.Topic, Brokers: splitList(printed.Brokers),
		RegistryURL: printed.Registry, IsolationLevel: printed.Isolation,
	}, err
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

// parseOffsets adds shift to each number, since Progress prints the last offset read and not the next.
func parseOffsets(text string, shift int64) (Offsets, error) {
	offsets := Offsets{}
	if text == "" {
		return offsets, nil
	}
	var printed map[int32]string
	if err := json.Unmarshal([]byte(text), &printed); err != nil {
		return nil, err
	}
	for partition, value := range printed {
		switch value {
		case "OFFSET_ZERO":
			offsets[partition] = 0
		case "OFFSET_BEGINNING", "OFFSET_END": // not resolved until the job is scheduled
		default:
			n, err := strconv.ParseInt(value, 10, 64)
			if err != nil {
				return nil, err
			}
			if n+shift >= 0 { // anything less is no position
				offsets[partition] = n + shift
			}
		}
	}
	return offsets, nil
}
