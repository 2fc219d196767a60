package main

import (
	"fmt"

	"github.com/srdlq/srdlq/test/simcluster"
)

func createTable(name string) string {
	return "CREATE TABLE " + name + " (id BIGINT NOT NULL, amount INT NOT NULL, day DATE NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)"
}

// createJob names a job after its table. It never pauses for rejected rows.
func createJob(cluster *simcluster.Cluster, database, table, topic string, tasks int) string {
	return fmt.Sprintf(`CREATE ROUTINE LOAD %s.%s ON %[2]s PROPERTIES ("format" = "json", "strict_mode" = "true", `+
		`"max_error_number" = "1000000", "desired_concurrent_number" = "%d") FROM KAFKA ("kafka_broker_list" = %q, `+
		`"kafka_topic" = %q, "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, database, table, tasks, cluster.KafkaAddr(), topic)
}

// messages makes JSON messages that all differ.
type messages struct{ made, madeBad int }

func (m *messages) next(good, bad int) []string {
	var values []string
	for i := range good + bad {
		format := `{"id":%d,"amount":1,"day":"2026-01-15"}`
		if i >= good {
			format = m.nextMistake()
		}
		m.made++
		values = append(values, fmt.Sprintf(format, m.made))
	}
	return values
}

// nextMistake takes turns between a wrong type, a missing field and a bad date. One message in ten is pretty-printed.
func (m *messages) nextMistake() string {
	if m.madeBad++; m.madeBad%10 == 0 {
		return "{\n  \"id\": %d,\n  \"amount\": \"many\",\n  \"day\": \"2026-01-15\"\n}"
	}
	return []string{
		`{"id":%d,"amount":"many","day":"2026-01-15"}`,
		`{"id":%d,"day":"2026-01-15"}`,
		`{"id":%d,"amount":1,"day":"tomorrow"}`,
	}[m.madeBad%3]
}
