package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// logsOnly keeps an agent to what StarRocks logs.
var logsOnly = harness.Settings{"kafka.recover": "false"}

const neverPause = `"strict_mode" = "true", "max_error_number" = "1000000"`

func strictJSONJob(name string, partitions int) harness.JobSpec {
	return harness.JobSpec{
		Name: name, Columns: "id BIGINT NOT NULL, amount INT NOT NULL", Properties: neverPause + `, "format" = "json"`, Partitions: partitions,
	}
}

func strictCSVJob(name string) harness.JobSpec {
	return harness.JobSpec{
		Name: name, Columns: "id BIGINT NOT NULL, amount INT NOT NULL", Clauses: `COLUMNS TERMINATED BY ","`, Properties: neverPause,
	}
}

// awaitOpenLetters waits until a job's open letters are exactly some, each given as its code, column and payload,
// and its coverage counts them all with none missing.
func awaitOpenLetters(c *harness.Cluster, j *harness.Job, want ...string) {
	c.Eventually(func() error {
		letters, err := c.Letters("status = 'open' AND job_name = '" + j.Name + "'")
		if err != nil {
			return err
		}
		var got []string
		for _, letter := range letters {
			got = append(got, letter["error_code"]+" "+letter["error_column"]+" "+letter["payload"])
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
			return fmt.Errorf("the open letters of %s (-want +got):\n%s", j.Name, diff)
		}
		coverage := c.Query("SELECT rejected, captured, missing FROM {store}.coverage WHERE job_name = '" + j.Name + "'")
		n := fmt.Sprint(len(want))
		if diff := cmp.Diff([]harness.Row{{"rejected": n, "captured": n, "missing": "0"}}, coverage); diff != "" {
			return fmt.Errorf("the coverage of %s (-want +got):\n%s", j.Name, diff)
		}
		return nil
	})
}

func TestRejectedRowsBecomeLettersOnceEach(t *testing.T) {
	harness.AnyCluster(t, func(t *testing.T, c *harness.Cluster) {
		orders, parcels := c.CreateJob(strictJSONJob("orders", 1)), c.CreateJob(strictCSVJob("parcels"))
		agent := c.Agent(logsOnly)
		agent.Start()
		c.AwaitWatched(orders, parcels)

		const word, pretty = `{"id":2,"amount":"many"}`, "{\n  \"id\": 3,\n  \"amount\": \"死信\"\n}"
		orders.Produce(0, `{"id":1,"amount":1}`, word, word, pretty)
		parcels.Produce(0, "1,1", "2,heavy", "3,1,Error: x. Row: y", "4,\xff\xfe", "5,it's \\ \x00")
		wantOrders := []string{"TYPE_MISMATCH amount " + word, "TYPE_MISMATCH amount " + word, "TYPE_MISMATCH amount " + pretty}
		wantParcels := []string{
			"TYPE_MISMATCH amount 2,heavy", "COLUMN_COUNT  3,1,Error: x. Row: y", "INVALID_UTF8  4,\xff\xfe", "TYPE_MISMATCH amount 5,it's \\ \x00",
		}
		awaitOpenLetters(c, orders, wantOrders...)
		awaitOpenLetters(c, parcels, wantParcels...)
		if code := agent.Stop(); code != 0 {
			t.Errorf("after SIGTERM the exit code is %d", code)
		}

		// StarRocks still lists every log, and an agent that remembers nothing reads the store to know them.
		before := c.Query("SELECT * FROM {store}.dead_letters ORDER BY id")
		agent.DeleteState()
		agent.Do("collect")
		if diff := cmp.Diff(before, c.Query("SELECT * FROM {store}.dead_letters ORDER BY id")); diff != "" {
			t.Errorf("collecting again changed the letters (-before +after):\n%s", diff)
		}

		agent.DeleteState()
		orders.Produce(0, word, `{"id":4,"amount":1}`)
		orders.AwaitRows(6)
		agent.Start()
		awaitOpenLetters(c, orders, append(wantOrders, "TYPE_MISMATCH amount "+word)...)
		awaitOpenLetters(c, parcels, wantParcels...)
	})
}

func TestAPoisonMessageIsOneLetterHoweverOftenItIsRetried(t *testing.T) {
	harness.AnyCluster(t, func(_ *testing.T, c *harness.Cluster) {
		orders := c.CreateJob(strictJSONJob("orders", 1))
		agent := c.Agent(logsOnly)
		agent.Start()
		c.AwaitWatched(orders)
		const before, after = `{"id":2,"amount":"before"}`, `{"id":4,"amount":"after"}`
		orders.Produce(0, `{"id":1,"amount":1}`, before)
		awaitOpenLetters(c, orders, "TYPE_MISMATCH amount "+before)

		awaitPoison := func(status string) {
			c.Eventually(func() error {
				got := c.Query("SELECT status, error_code FROM {store}.letters WHERE outcome <> 'rejected'")
				if diff := cmp.Diff([]harness.Row{{"status": status, "error_code": "JSON_SHAPE"}}, got); diff != "" {
					return fmt.Errorf("the letters of rolled-back tasks (-want +got):\n%s", diff)
				}
				return nil
			})
		}
		awaitRetriesRead := func() {
			const query = "SELECT count(*) AS n FROM {store}.load_tasks WHERE outcome = 'rolled_back' AND fetch_state = 'done'"
			want := harness.Int(c.Query(query)[0], "n") + 3
			c.Eventually(func() error {
				if got := harness.Int(c.Query(query)[0], "n"); got < want {
					return fmt.Errorf("the logs of %d retries are read, want %d", got, want)
				}
				return nil
			})
		}
		// An array fails the task, and is logged by every release even as the first message.
		orders.Produce(0, `[{"id":9,"amount":1}]`, `{"id":3,"amount":1}`, after)
		awaitRetriesRead()
		awaitPoison("blocking")

		agent.Stop()
		agent.DeleteState()
		agent.Start()
		awaitRetriesRead()
		awaitPoison("blocking")
		awaitOpenLetters(c, orders, "TYPE_MISMATCH amount "+before)

		orders.Seek(0, 3)
		awaitPoison("cleared")
		awaitOpenLetters(c, orders, "TYPE_MISMATCH amount "+before, "TYPE_MISMATCH amount "+after)
	})
}

func TestLettersAreExactlyWhatTheLogsHold(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, version schema.Version) {
		c := harness.Simulate(t, simcluster.Options{Version: version, BEs: 5})
		orders := c.CreateJob(strictJSONJob("orders", 5))
		agent := c.Agent(logsOnly)
		agent.Do("collect")

		// Five tasks are two more than ErrorLogUrls lists, and the last has more bad rows than a log holds.
		for partition, bad := range []int{1, 2, 3, 4, 80} {
			orders.Produce(partition, `{"id":0,"amount":1}`)
			for i := range bad {
				orders.Produce(partition, fmt.Sprintf(`{"id":%d,"amount":"partition %d"}`, i, partition))
			}
		}
		c.Sim.Round()
		var want []string
		for _, row := range c.Sim.Job(c.DB, "orders").Logged() {
			want = append(want, row.Task.UUID+" "+row.Source)
		}
		slices.Sort(want)
		for range 2 {
			agent.Do("collect")
			var got []string
			for _, letter := range c.Query("SELECT task_id, payload FROM {store}.dead_letters") {
				got = append(got, letter["task_id"]+" "+letter["payload"])
			}
			if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" || len(want) != 60 {
				t.Fatalf("the logs hold %d rows; the letters (-want +got):\n%s", len(want), diff)
			}
			gaps := c.Query("SELECT cause, missing FROM {store}.gaps")
			if diff := cmp.Diff([]harness.Row{{"cause": "log_capped", "missing": "30"}}, gaps); diff != "" {
				t.Fatalf("the gaps (-want +got):\n%s", diff)
			}
			agent.DeleteState()
		}
	})
}
