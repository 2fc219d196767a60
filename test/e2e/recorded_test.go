package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// recordedFiles returns the output of real servers whose names match a pattern, by name.
func recordedFiles(t *testing.T, c *harness.Cluster, pattern string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(harness.Shared(t, "recorded"), pattern))
	if len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		c.Must(err)
		files[filepath.Base(path)] = string(text)
	}
	return files
}

func TestLogsOfRealServersBecomeLetters(t *testing.T) {
	want := map[string][]string{ // code, column and payload kind
		"faq-csv.log":               {"COLUMN_COUNT  row", "COLUMN_COUNT  row", "COLUMN_COUNT  row"},
		"quick-start-multiline.log": {"COLUMN_COUNT  row"},
		"sql-test-avro.log":         {"OUT_OF_RANGE id row", "TOO_LONG name row"},
		"sql-test-loads.log":        {"NO_PARTITION  rendered", "NULL_VIOLATION k1 rendered"},
	}
	harness.EachVersion(t, func(t *testing.T, version schema.Version) {
		c := harness.Simulate(t, simcluster.Options{Version: version})
		logs := recordedFiles(t, c, "*.log")
		jobs := map[string]*harness.Job{}
		for file := range logs {
			spec := strictCSVJob(strings.NewReplacer("-", "_", ".", "_").Replace(file))
			if strings.Contains(file, "avro") { // its rows are logged as JSON
				spec = strictJSONJob(spec.Name, 1)
			}
			jobs[file] = c.CreateJob(spec)
		}
		agent := c.Agent(logsOnly)
		agent.Do("collect")

		// Each job rejects as many rows as its recording has, and then the BE serves the recording for the task's log.
		for file, j := range jobs {
			j.Produce(0, slices.Repeat([]string{`{"id":"bad"}`}, max(len(want[file]), 1))...)
			c.Sim.Round()
			c.Must(c.Sim.ReplaceLog(c.Sim.Job(c.DB, j.Name).Tasks[0].LogURL, []byte(logs[file])))
		}
		agent.Do("collect")

		for file, j := range jobs {
			letters, err := c.Letters("status = 'open' AND job_name = '" + j.Name + "'")
			c.Must(err)
			var got []string
			rest := logs[file]
			for _, letter := range letters {
				got = append(got, letter["error_code"]+" "+letter["error_column"]+" "+letter["payload_kind"])
				before, after, found := strings.Cut(rest, "Error: "+letter["error_message"]+". Row: "+letter["payload"]+"\n")
				if rest = before + after; !found {
					t.Errorf("%s has no entry with the message %q and the row %q", file, letter["error_message"], letter["payload"])
				}
			}
			if diff := cmp.Diff(want[file], slices.Sorted(slices.Values(got))); diff != "" || rest != "" {
				t.Errorf("%s: no letter holds %q; the letters (-want +got):\n%s", file, rest, diff)
			}
		}
	})
}

var brokerList, logHost = regexp.MustCompile(`"brokerList":"[^"]*"`), regexp.MustCompile(`http://[^/]+`)

// verticalRow reads a row as the mysql client prints it with \G.
func verticalRow(text string) simcluster.Row {
	row := simcluster.Row{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		row[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return row
}

func TestJobsOfRealServersAreRead(t *testing.T) {
	t.Parallel()
	want := map[string]string{ // job, table, state, rows loaded and rejected, next offsets
		"show-routine-load-1.txt": `example_db.example_tbl2_ordertest2 example_tbl2 RUNNING 2 0 {"0":2,"1":0,"2":0,"3":0,"4":0}`,
		"show-routine-load-2.txt": `quickstart.clicks site_clicks RUNNING 0 0 {"0":0}`,
		"show-routine-load-3.txt": `quickstart.clicks site_clicks RUNNING 5 0 {"0":5}`,
		"show-routine-load-4.txt": `example_db.example_tbl_ordertest1 example_tbl RUNNING 6 0 {"0":6}`,
		"show-routine-load-5.txt": `example_db.example_tbl_ordertest2 example_tbl PAUSED 6 10 {"0":20}`,
		"show-routine-load-6.txt": `test_pulsar.routine_wiki_edit_1 test1 PAUSED 66243440 0 `,
	}
	for file := range want {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			c := harness.Simulate(t, simcluster.Options{})
			files := recordedFiles(t, c, "show-routine-load-*.txt")
			if len(files) != len(want) {
				t.Fatalf("there are %d recordings, and expectations for %d", len(files), len(want))
			}
			// The hosts that a recording names give way to the test's own.
			text := brokerList.ReplaceAllString(files[file], `"brokerList":"`+c.Sim.KafkaAddr()+`"`)
			row := verticalRow(logHost.ReplaceAllString(text, "http://"+c.Sim.BEs()[0].HTTP))
			db := strings.TrimPrefix(row["DbName"], "default_cluster:")
			c.Exec("CREATE DATABASE " + db)
			c.Must(c.Sim.AddJobRow(db, row))
			agent := c.Agent(logsOnly, harness.Settings{"jobs.include": harness.List(db + ".*")})
			if result := agent.Try("collect"); result.ExitCode != 0 || strings.Contains(result.Stderr, "srdlq cannot read") {
				t.Fatalf("collect: %+v", result)
			}
			stored := c.Query("SELECT w.*, j.state FROM {store}.job_windows w JOIN {store}.jobs j ON j.job_id = w.job_id")
			if len(stored) != 1 {
				t.Fatalf("got the windows %v, want one", stored)
			}
			w := stored[0]
			got := fmt.Sprintf("%s.%s %s %s %s %s %s", w["db_name"], w["job_name"], w["table_name"], w["state"], w["loaded_rows"], w["rejected_rows"], w["to_offsets"])
			if got != want[file] || w["job_id"] != row["Id"] {
				t.Errorf("job %s is stored as\n%s, want job %s as\n%s", w["job_id"], got, row["Id"], want[file])
			}

			status := agent.Do("status", "--json")
			var shown struct{ Health string }
			c.Must(json.Unmarshal([]byte(status), &shown))
			if paused := strings.HasPrefix(shown.Health, "paused"); paused != (row["State"] == "PAUSED") ||
				strings.Contains(row["ReasonOfStateChanged"], "max error num") && shown.Health != "paused_error_number" {
				t.Errorf("the health is %s", shown.Health)
			}
			if all := fmt.Sprint(status, c.Query("SELECT body FROM {store}.definitions")); strings.Contains(all, "eyJ0eXAi") {
				t.Errorf("the job's token is in its status or the store: %s", all)
			}
		})
	}
}
