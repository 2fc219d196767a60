package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// JobSpec describes a job, whose table has the same name and whose topic is new.
type JobSpec struct {
	Name       string
	Columns    string // of the table; the first is its key
	Clauses    string // between the table's name and PROPERTIES
	Properties string // such as "format" = "json"
	Partitions int    // default 1
}

// Job is a Routine Load job.
type Job struct {
	JobSpec
	Topic string

	c     *Cluster
	kafka *kgo.Client // nil in a simulated cluster
}

// CreateJob creates a topic, a table and a job, and waits until the job runs.
func (c *Cluster) CreateJob(spec JobSpec) *Job {
	c.t.Helper()
	spec.Partitions = cmp.Or(spec.Partitions, 1)
	j := &Job{JobSpec: spec, Topic: c.DB + "_" + spec.Name, c: c}
	j.createTopic()
	key := strings.Fields(spec.Columns)[0]
	c.Exec(
		fmt.Sprintf(`CREATE TABLE {db}.%s (%s) DUPLICATE KEY (%s) DISTRIBUTED BY HASH (%[3]s) BUCKETS 1 PROPERTIES ("replication_num" = "1")`,
			spec.Name, spec.Columns, key),
		fmt.Sprintf(`CREATE ROUTINE LOAD {db}.%s ON %[1]s %s PROPERTIES (%s) FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %q,`+
			` "property.kafka_default_offsets" = "OFFSET_BEGINNING")`,
			spec.Name, spec.Clauses, spec.Properties, strings.Join(c.KafkaAddrs, ","), j.Topic))
	c.Eventually(func() error {
		if c.Sim != nil {
			c.Sim.Round()
		}
		if state := j.Show()["State"]; state != "RUNNING" {
			return fmt.Errorf("job %s is %s", j.Name, state)
		}
		return nil
	})
	return j
}

func (j *Job) createTopic() {
	c := j.c
	c.t.Helper()
	if c.Sim != nil {
		c.Must(c.Sim.CreateTopic(j.Topic, j.Partitions))
		return
	}
	var err error
	j.kafka, err = kgo.NewClient(kgo.SeedBrokers(c.KafkaAddrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	c.Must(err)
	c.t.Cleanup(j.kafka.Close)
	ctx, cancel := c.context()
	defer cancel()
	_, err = kadm.NewClient(j.kafka).CreateTopic(ctx, int32(j.Partitions), -1, nil, j.Topic)
	c.Must(err)
	c.t.Cleanup(func() {
		ctx, cancel := c.context()
		defer cancel()
		_, err := kadm.NewClient(j.kafka).DeleteTopic(ctx, j.Topic)
		c.Must(err)
	})
}

// Produce appends a message for each value to a partition of the job's topic.
func (j *Job) Produce(partition int, values ...string) {
	j.c.t.Helper()
	if j.c.Sim != nil {
		j.c.Must(j.c.Sim.Produce(j.Topic, int32(partition), values...))
		return
	}
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: j.Topic, Partition: int32(partition), Value: []byte(value)}
	}
	ctx, cancel := j.c.context()
	defer cancel()
	j.c.Must(j.kafka.ProduceSync(ctx, records...).FirstErr())
}

// Show returns the job's row of SHOW ROUTINE LOAD.
func (j *Job) Show() Row {
	j.c.t.Helper()
	return j.c.Query("SHOW ROUTINE LOAD FOR {db}." + j.Name)[0]
}

// Statistic is a job's counters.
type Statistic struct {
	TotalRows    int `json:"totalRows"`
	ErrorRows    int `json:"errorRows"`
	AbortedTasks int `json:"abortedTaskNum"`
}

// Await waits until the job's counters satisfy done, and returns them.
func (j *Job) Await(done func(Statistic) bool) (s Statistic) {
	j.c.t.Helper()
	j.c.Eventually(func() error {
		row := j.Show()
		if j.c.Must(json.Unmarshal([]byte(row["Statistic"]), &s)); !done(s) {
			return fmt.Errorf("job %s is %s at %+v: %s%s", j.Name, row["State"], s, row["ReasonOfStateChanged"], row["OtherMsg"])
		}
		return nil
	})
	return s
}

// AwaitRows waits until the job has read so many rows in all.
func (j *Job) AwaitRows(total int) {
	j.c.t.Helper()
	j.Await(func(s Statistic) bool { return s.TotalRows >= total })
}

// Alter pauses the job if need be, runs ALTER ROUTINE LOAD with some clauses, and resumes the job.
func (j *Job) Alter(clauses string) {
	j.c.t.Helper()
	if j.Show()["State"] != "PAUSED" {
		j.c.Exec("PAUSE ROUTINE LOAD FOR {db}." + j.Name)
	}
	j.c.Exec("ALTER ROUTINE LOAD FOR {db}."+j.Name+" "+clauses, "RESUME ROUTINE LOAD FOR {db}."+j.Name)
}

// Seek moves the job to an offset of a partition.
func (j *Job) Seek(partition int, offset int64) {
	j.c.t.Helper()
	j.Alter(fmt.Sprintf(`FROM KAFKA ("kafka_partitions" = "%d", "kafka_offsets" = "%d")`, partition, offset))
}
