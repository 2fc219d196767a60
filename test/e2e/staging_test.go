package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

// stagedOrders puts a job that has read one message into staging mode, and returns settings that promote it.
func stagedOrders(c *harness.Cluster) (*harness.Job, harness.Settings) {
	job := c.CreateJob(harness.JobSpec{
		Name: "orders", Columns: "id BIGINT NOT NULL, amount DECIMAL(6,2) NULL, note VARCHAR(4) NULL",
		Clauses: "WHERE id > 0", Properties: `"format" = "json"`,
	})
	job.Produce(0, `{"id":1,"amount":1}`)
	job.AwaitRows(1)
	var plan struct{ Config string }
	c.Must(json.Unmarshal([]byte(c.Agent().Do("staging", "plan", "--job", c.DB+".orders", "--shape", "line", "--execute", "--json")), &plan))
	entry := strings.Join(regexp.MustCompile(`\w+: .+`).FindAllString(strings.Replace(plan.Config, "line:\n        format: \"json\"", "line: {format: json}", 1), -1), ", ")
	return job, harness.Settings{
		"kafka.recover": "false", "staging.schedule": "200ms",
		"staging.jobs": "[{" + entry + ", contracts: [{name: no_refunds, check: amount >= 0}, {name: noted, check: note IS NOT NULL, action: warn}]}]",
	}
}

func TestAStagedJobEndsEachRowOnce(t *testing.T) {
	harness.AnyCluster(t, func(_ *testing.T, c *harness.Cluster) {
		job, settings := stagedOrders(c)
		c.Agent(settings).Start()
		c.Agent(settings).Start()
		bad := []string{`<html>`, `{"id":3,"amount":"x"}`, `{"id":4,"amount":10000}`, `{"id":5,"note":"too long"}`, `{"id":6,"amount":-1}`, `{"id":7`}
		job.Produce(0, append(bad, `{"id":2,"amount":"2.5","note":"a\"é"}`, `{"id":0}`)...)
		c.Eventually(func() error {
			waiting := c.Query("SELECT srdlq_id FROM {db}.orders_staging")
			letters, err := c.Letters("outcome = 'withheld'")
			var got []string
			for _, letter := range letters {
				got = append(got, letter["payload"])
			}
			slices.Sort(got)
			rows := fmt.Sprint(c.Query("SELECT id, amount, note FROM {db}.orders ORDER BY id"))
			if !slices.Equal(got, bad) || rows != `[map[amount:1.00 id:1] map[amount:2.50 id:2 note:a"é]]` || len(waiting) > 0 {
				return fmt.Errorf("the letters are %q (%w), the rows %s, and %d wait", got, err, rows, len(waiting))
			}
			return nil
		})
	})
}

func TestStagingShowsInMetricsAndANewPartitionInTheDoctor(t *testing.T) {
	t.Parallel()
	c := harness.Simulate(t, simcluster.Options{Tick: 50 * time.Millisecond})
	job, settings := stagedOrders(c)
	job.Produce(0, `{"id":2}`, `{"id":3,"amount":-1}`, `{"id":0}`)
	agent := c.Agent(settings, harness.Settings{"metrics.listen": `"127.0.0.1:0"`, "metrics.refresh": "1s"})
	agent.Start()
	address := monitoring{Cluster: c, t: t}.awaitAddress("metrics", agent.Log)
	c.Eventually(func() error {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
		c.Must(err)
		resp, err := http.DefaultClient.Do(req)
		c.Must(err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		c.Must(err)
		for _, want := range []string{
			`backlog_rows{%s} 0`, `backlog_age_seconds{%s} 0`, `stuck{%s} 0`, `contract_warnings_total{contract="noted",%s} 1`,
			`rows_total{%s,outcome="promoted"} 1`, `rows_total{%s,outcome="withheld"} 1`, `rows_total{%s,outcome="filtered"} 1`,
		} {
			if line := "srdlq_staging_" + fmt.Sprintf(want, `db_name="shop",load_job="orders_staging"`); !strings.Contains(string(body), line) {
				return fmt.Errorf("no %s in:\n%s", line, body)
			}
		}
		return nil
	})

	c.Must(c.Sim.CreateTopic(job.Topic, 2))
	c.Exec("CREATE USER 'reader'@'%'", "GRANT SELECT ON ALL TABLES IN ALL DATABASES TO USER 'reader'@'%'")
	report := c.Agent(settings, harness.Settings{"kafka.recover": "true", "starrocks.user": "reader"}).Try("doctor", "--json").Stdout
	for _, want := range []string{"does not read the partitions [1]", "GRANT INSERT, DELETE ON TABLE `shop`.`orders_staging`"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in:\n%s", want, report)
		}
	}
}
