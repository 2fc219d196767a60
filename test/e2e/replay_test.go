package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestAfterAColumnIsWidenedAndAPartitionAddedAReplayLoadsEachRowOnce(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v schema.Version) {
		c := harness.Simulate(t, simcluster.Options{Version: v})
		c.Must(c.Sim.CreateTopic("sales", 1))
		c.Exec(`CREATE TABLE {db}.sales (id BIGINT NOT NULL, day DATE NOT NULL, cents BIGINT NULL, note VARCHAR(4) NULL) DUPLICATE KEY (id)
				PARTITION BY RANGE (day) (PARTITION p1 VALUES [("2026-01-01"), ("2026-02-01"))) DISTRIBUTED BY HASH (id) BUCKETS 1`,
			fmt.Sprintf(`CREATE ROUTINE LOAD {db}.sales ON sales COLUMNS TERMINATED BY "|", COLUMNS (id, day, price, note, cents = price * 100), WHERE id > 0
				PROPERTIES ("strict_mode" = "true", "max_error_number" = "1000")
				FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "sales", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, c.KafkaAddrs[0]))
		c.Sim.Round()
		agent := c.Agent()
		agent.Do("collect")

		// More are rejected than a log holds, and each message also has a row that WHERE drops.
		var want []string
		for id := 1; id <= 180; id++ {
			day, note := []string{"2026-01-15", "2026-01-16", "2026-02-15"}[id%3], []string{"ok", "too long", "late"}[id%3]
			c.Must(c.Sim.Produce("sales", 0, fmt.Sprintf("0|2026-01-01|1|x\n%d|%s|%[1]d|%[3]s", id, day, note)))
			want = append(want, fmt.Sprint(id, " ", day, " ", id*100, " ", note))
		}
		table := func() (rows []string) {
			for _, r := range c.Query("SELECT id, day, cents, note FROM {db}.sales ORDER BY id") {
				rows = append(rows, r["id"]+" "+r["day"]+" "+r["cents"]+" "+r["note"])
			}
			return rows
		}
		c.Sim.Drain()
		agent.Do("collect")
		replay := func(rows int, counts string, args ...string) {
			t.Helper()
			out := agent.Do(append([]string{"replay", "--job", c.DB + ".sales", "--json"}, args...)...)
			if got := len(table()); !strings.Contains(out, counts) || got != rows {
				t.Fatalf("the table has %d rows, want %d and %s in %s", got, rows, counts, out)
			}
		}
		replay(60, `"loaded":0,"failed":120,`)
		c.Exec("ALTER TABLE {db}.sales MODIFY COLUMN note VARCHAR(64) NULL")
		replay(60, `"loaded":60,"failed":60,`)
		c.Exec(`ALTER TABLE {db}.sales ADD PARTITION p2 VALUES [("2026-02-01"), ("2026-03-01"))`)
		replay(180, `"loaded":120,"failed":0,`, "--execute")
		replay(180, `"not_open":{"replayed":120}`, "--execute")
		if got := table(); strings.Join(got, "\n") != strings.Join(want, "\n") {
			t.Errorf("the table has %q", got)
		}
	})
}
