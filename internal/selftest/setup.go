package selftest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/release"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/starrocks"
)

// made is what the test has created, or may have when an answer was lost.
type made struct {
	databases []string
	topics    []*kafka.Topic
	stateDir  string
}

// batchInterval is the shortest that StarRocks allows, in seconds.
const batchInterval = 5

func (t *Test) prepare(ctx context.Context) (err error) {
	if t.made.stateDir, err = os.MkdirTemp("", t.name+"-"); err != nil {
		return fmt.Errorf("create a state directory: %w", err)
	}
	t.config.StateDir = config.Path(t.made.stateDir)
	for _, database := range t.Plan().Databases {
		_, err := t.client.Exec(ctx, "CREATE DATABASE ?", starrocks.Name(database))
		if err == nil || errors.Is(err, starrocks.ErrUnreachable) {
			t.made.databases = append(t.made.databases, database)
		}
		if errors.Is(err, starrocks.ErrDenied) {
			return fmt.Errorf("user %s may not create databases: run the self-test as a user with the role db_admin", t.client.User())
		} else if err != nil {
			return fmt.Errorf("create database %s: %w", database, err)
		}
	}
	return nil
}

func (t *Test) readVersion(ctx context.Context) (string, error) {
	versions, err := t.texts(ctx, "SELECT current_version() AS v")
	if err != nil {
		return "", err
	}
	t.version = strings.Join(versions, "")
	return verdict(t.version != "", "StarRocks %s; srdlq %s", t.version, release.Current())
}

func (t *Test) createStore(ctx context.Context) (string, error) {
	m, err := t.store.Migrate(ctx)
	if err != nil {
		return "", err
	}
	t.storeTables = m.Created
	return fmt.Sprintf("%d created", len(m.Created)), t.store.Check(ctx)
}

func (t *Test) source(feed string) starrocks.Source {
	return starrocks.Source{Type: "KAFKA", Topic: t.name + "_" + feed, Brokers: t.opts.Brokers}
}

func (t *Test) table(name string) starrocks.Raw { return starrocks.Name(t.name, name) }

func (t *Test) createTable(ctx context.Context, name string, columns starrocks.Raw) error {
	_, err := t.client.Exec(ctx, `CREATE TABLE ? ? DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")`, t.table(name), columns)
	return err
}

func (t *Test) createTopics(ctx context.Context) (string, error) {
	for _, f := range feeds() {
		topic, err := t.kafka.Topic(t.source(f.name))
		if err == nil {
			err = topic.Create(ctx, kafka.Layout{Partitions: 1, Retention: 24 * time.Hour})
		}
		if topic != nil && !errors.Is(err, kafka.ErrDenied) && !errors.Is(err, kafka.ErrLogin) {
			t.made.topics = append(t.made.topics, topic)
		}
		if err != nil {
			// Not skipped for a missing ACL: without topics the test proves too little to pass.
			return "", errors.New(err.Error())
		}
	}
	return fmt.Sprintf("%d created", len(t.made.topics)), nil
}

func (t *Test) createJobs(ctx context.Context) (string, error) {
	for _, f := range feeds() {
		err := t.createTable(ctx, f.name, tableColumns)
		if err == nil && f.name != stagedFeed().name {
			err = t.createJob(ctx, f)
		} else if err == nil {
			err = t.createStagingJob(ctx, f)
		}
		if err != nil {
			return "", fmt.Errorf("set up %s: %s", f.name, err.Error()) // nor is this skipped for a missing grant
		}
	}
	for _, f := range feeds() {
		job, err := t.awaitJob(ctx, f, func(j starrocks.Job) bool { return j.State == starrocks.Running })
		if err != nil {
			return "", err
		}
		if s := job.Settings; len(job.Unread) > 0 || s.Format != f.format || !s.Strict || s.BatchIntervalSecs != batchInterval || job.Source.Topic != t.source(f.name).Topic {
			return "", fmt.Errorf("job %s shows topic %s and the settings %+v; unreadable columns: %v", f.name, job.Source.Topic, s, job.Unread)
		}
	}
	return fmt.Sprintf("%d running", len(feeds())), nil
}

func (t *Test) createJob(ctx context.Context, f feed) error {
	source := t.source(f.name)
	secrets, err := t.kafka.JobSecrets(source)
	if err != nil {
		return err
	}
	from := map[string]string{"kafka_broker_list": strings.Join(source.Brokers, ","), "kafka_topic": source.Topic, "kafka_partitions": "0", "kafka_offsets": "0"}
	maps.Copy(from, t.opts.Properties)
	maps.Copy(from, secrets)
	delete(from, "confluent.schema.registry.url") // no job here reads Avro
	settings := map[string]string{"format": f.format, "strict_mode": "true", "max_error_number": "100000", "max_batch_interval": fmt.Sprint(batchInterval)}
	if f.name == csvFeed().name && t.keepsRecords(ctx) == nil {
		settings["log_rejected_record_num"] = "100" // older releases would leave files on their BEs
	}
	var separator starrocks.Raw
	if f.format == "csv" {
		separator = `COLUMNS TERMINATED BY ","`
	}
	_, err = t.client.Exec(ctx, "CREATE ROUTINE LOAD ? ON ? ? PROPERTIES (?) FROM KAFKA (?)",
		t.table(f.name), starrocks.Name(f.name), separator, properties(settings), properties(from))
	return err
}

func properties(values map[string]string) (pairs []starrocks.Raw) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, starrocks.SQL("? = ?", key, values[key]))
	}
	return pairs
}

func (t *Test) createStagingJob(ctx context.Context, f feed) error {
	from := map[string]string{"property.kafka_default_offsets": "OFFSET_BEGINNING"}
	maps.Copy(from, t.opts.Properties)
	plan, err := staging.NewPlan(ctx, staging.PlanOptions{
		Config: t.config, Store: t.store, Table: config.QualifiedName{Database: t.name, Name: f.name}, Source: t.source(f.name),
		Settings: starrocks.Settings{Format: f.format, BatchIntervalSecs: batchInterval}, Properties: from,
	})
	if err != nil {
		return err
	}
	t.staged = plan.Entry
	return plan.Execute(ctx)
}

func (t *Test) produce(ctx context.Context) (string, error) {
	sent := 0
	for i, f := range feeds() {
		var records []*kafka.Record
		for _, m := range f.messages {
			records = append(records, &kafka.Record{Value: []byte(m.value)})
		}
		for _, err := range t.made.topics[i].Produce(ctx, records) {
			if err != nil {
				return "", errors.New(err.Error()) // as for the topics
			}
		}
		sent += len(records)
	}
	return fmt.Sprintf("%d sent", sent), nil
}

func (t *Test) cleanup() check {
	return check{name: "cleanup", expected: "all that the test made is removed", run: t.remove}
}

// remove ends the jobs before their topics, which a job could have the broker create again.
func (t *Test) remove(ctx context.Context) (string, error) {
	var left []string
	try := func(what string, err error) {
		if err != nil {
			left = append(left, fmt.Sprintf("%s (%v)", what, err))
		}
	}
	if len(t.made.databases) > 0 {
		// StarRocks also cancels the jobs of a dropped database, only later. So a failure here leaves nothing.
		jobs, _ := t.client.Jobs(ctx, t.name)
		for _, job := range jobs {
			_, _ = t.client.Exec(ctx, "STOP ROUTINE LOAD FOR ?", t.table(job.Name))
		}
	}
	for _, database := range t.made.databases {
		drop := string(starrocks.SQL("DROP DATABASE IF EXISTS ? FORCE", starrocks.Name(database)))
		_, err := t.client.Exec(ctx, drop)
		try("run "+drop, err)
	}
	for _, topic := range t.made.topics {
		try("delete topic "+topic.Name(), topic.Delete(ctx))
	}
	try("remove "+t.made.stateDir, os.RemoveAll(t.made.stateDir))
	if left != nil {
		return "", fmt.Errorf("some may be left: %s", strings.Join(left, "; "))
	}
	return fmt.Sprintf("%d databases with their jobs, and %d topics", len(t.made.databases), len(t.made.topics)), nil
}
