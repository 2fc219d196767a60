package republish

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// Target is where letters go.
type Target struct {
	Topic   string   // with {topic}, {db}, {table} and {job}
	Brokers []string // default: each job's own
	Create  bool
	Layout  kafka.Layout
}

var notInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// CheckTopic returns an error, which continues a sentence that the key begins, if a template can name no topic.
func CheckTopic(template string) error {
	name := Target{Topic: template}.fill("x", "x", "x", "x")
	switch {
	case strings.ContainsAny(name, "{}"):
		return fmt.Errorf("is %q, but only {topic}, {db}, {table} and {job} can be filled in", template)
	case notInTopic.MatchString(name) || len(name) > 249 || name == "." || name == "..":
		return fmt.Errorf("is %q, but a topic's name is at most 249 ASCII letters, digits, dots, underscores and hyphens", template)
	}
	return nil
}

func (t Target) fill(topic, database, table, job string) string {
	plain := func(name string) string { return notInTopic.ReplaceAllString(name, "_") }
	return strings.NewReplacer("{topic}", plain(topic), "{db}", plain(database), "{table}", plain(table), "{job}", plain(job)).Replace(t.Topic)
}

// needsKafkaSource reports whether only the letters of Kafka jobs have somewhere to go.
func (t Target) needsKafkaSource() bool {
	return len(t.Brokers) == 0 || strings.Contains(t.Topic, "{topic}")
}

// For returns where a job's letters go, or false if nowhere.
func (t Target) For(job starrocks.Job) (starrocks.Source, bool) {
	to := starrocks.Source{Type: "KAFKA", Topic: t.fill(job.Source.Topic, job.Database, job.Table, job.Name), Brokers: t.Brokers}
	if len(to.Brokers) == 0 {
		to.Brokers = job.Source.Brokers
	}
	return to, job.Source.Type == "KAFKA" || !t.needsKafkaSource()
}

// CheckLoop returns an error if one of some jobs consumes a topic, and would reject its letters again and again.
// A topic of the same name passes only if its cluster is known to be another.
func CheckLoop(ctx context.Context, pool *kafka.Pool, to starrocks.Source, jobs []starrocks.Job) error {
	clusterID := func(source starrocks.Source) (string, error) {
		topic, err := pool.Topic(source)
		if err != nil {
			return "", err
		}
		return topic.ClusterID(ctx)
	}
	for _, job := range jobs {
		if job.State.Ended() || job.Source.Type != "KAFKA" || job.Source.Topic != to.Topic {
			continue
		}
		if !slices.Equal(job.Source.Brokers, to.Brokers) {
			ours, err := clusterID(to)
			if err != nil {
				return err
			}
			theirs, err := clusterID(job.Source)
			if err != nil { // not wrapped, since it says nothing about the cluster that is written to
				return fmt.Errorf("cannot tell whether job %s consumes topic %s: %s", job.FullName(), to.Topic, err.Error())
			}
			if ours != "" && theirs != "" && ours != theirs {
				continue
			}
		}
		return fmt.Errorf("job %s consumes topic %s, so letters sent there would be loaded or rejected again: change republish.topic", job.FullName(), to.Topic)
	}
	return nil
}
