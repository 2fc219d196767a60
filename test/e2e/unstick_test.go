package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/harness"
)

func TestUnstickSeesTheJobReadOnAndAReplayLoadsTheRepairedMessage(t *testing.T) {
	harness.AnyCluster(t, func(t *testing.T, c *harness.Cluster) {
		// Not strict, so the job loads the quantity of row 2 as NULL.
		job := c.CreateJob(harness.JobSpec{Name: "orders", Columns: "id BIGINT NOT NULL, qty INT NULL", Clauses: "WHERE id > 0", Properties: `"format" = "json"`})
		agent, name := c.Agent(), c.DB+".orders"
		agent.Do("collect")
		c.Exec("PAUSE ROUTINE LOAD FOR {db}.orders") // so that one task meets them all
		job.Produce(0, `{"id":1,"qty":1}`, `{"id":2,"qty":"many"}`, `{"id":0}`, `id=3`, `{"id":4,"qty":4}`)
		c.Exec("RESUME ROUTINE LOAD FOR {db}.orders")
		job.Await(func(s harness.Statistic) bool { return s.AbortedTasks > 1 })
		agent.Do("collect")

		out := agent.Do("unstick", "--job", name, "--execute", "--json")
		if want := `"skipped_messages":1,"loaded_rows":2,"rejected_rows":0,"dropped_messages":0,"filtered_rows":1,"progress":"moving"`; !strings.Contains(out, want) {
			t.Fatalf("want %s in %s", want, out)
		}
		agent.Do("replay", "--job", name, "--jq", `{id: ltrimstr("id=") | tonumber, qty: 3}`, "--execute")
		c.Eventually(func() error {
			if got := fmt.Sprint(c.Query("SELECT id, qty FROM {db}.orders ORDER BY id")); got != "[map[id:1 qty:1] map[id:2] map[id:3 qty:3] map[id:4 qty:4]]" {
				return fmt.Errorf("the table has %s", got)
			}
			return nil
		})
	})
}
