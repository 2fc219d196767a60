package config

import (
	"time"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/republish"
)

// Republish copies letters to Kafka, if Topic is set.
type Republish struct {
	Topic       string          `yaml:"topic"`
	Brokers     []string        `yaml:"brokers"`
	Headers     republish.Style `yaml:"headers"`
	Value       string          `yaml:"value"`
	CreateTopic bool            `yaml:"create_topic"`
	Partitions  int32           `yaml:"partitions"`
	Replication int16           `yaml:"replication"`
	Retention   Duration        `yaml:"retention"`
	RetryAfter  Duration        `yaml:"retry_after"`
}

func (r *Republish) defaults() {
	r.Headers, r.Value, r.CreateTopic = republish.Connect, "payload", true
	r.Retention, r.RetryAfter = 30*Day, Duration(30*time.Second)
}

func (r *Republish) validate(c *checker) {
	r.Brokers = brokerList(c, "brokers", r.Brokers, false)
	switch err := republish.CheckTopic(r.Topic); {
	case err != nil:
		c.fail("topic", "%v", err)
	case r.Topic == "{topic}" && len(r.Brokers) == 0:
		c.fail("topic", `is the topic that each job consumes: write "{topic}.dlq", for example`)
	case r.Topic == "" && len(r.Brokers) > 0:
		c.fail("topic", `must be set too, such as "{topic}.dlq", or nothing is republished`)
	}
	oneOf(c, "headers", &r.Headers, republish.Connect, republish.Streams, republish.Spring, republish.None)
	oneOf(c, "value", &r.Value, "payload", "envelope")
	atLeast(c, "partitions", r.Partitions, 0)
	atLeast(c, "replication", r.Replication, 0)
	atLeast(c, "retry_after", r.RetryAfter, Duration(time.Millisecond))
}

// Enabled reports whether letters are republished.
func (r Republish) Enabled() bool { return r.Topic != "" }

// Target returns where letters go.
func (r Republish) Target() republish.Target {
	return republish.Target{
		Topic: r.Topic, Brokers: r.Brokers, Create: r.CreateTopic,
		Layout: kafka.Layout{Partitions: r.Partitions, Replication: r.Replication, Retention: r.Retention.Std()},
	}
}

// Format returns how letters become records.
func (r Republish) Format() republish.Format {
	return republish.Format{Headers: r.Headers, Envelope: r.Value == "envelope"}
}
