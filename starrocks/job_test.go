package starrocks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// rejectOneRow creates the job shop.feed, and returns its one task.
func rejectOneRow(t *testing.T, cluster *simcluster.Cluster) simcluster.Task {
	t.Helper()
	must(t, cluster.CreateTopic("feed", 1))
	must(t, cluster.Exec(`CREATE ROUTINE LOAD shop.feed ON notes COLUMNS TERMINATED BY "," PROPERTIES ("strict_mode" = "true", "max_error_number" = "9")
		FROM KAFKA ("kafka_broker_list" = "`+cluster.KafkaAddr()+`", "kafka_topic" = "feed", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`))
	must(t, cluster.Produce("feed", 0, "1,fine", "not a number,x"))
	cluster.Round()
	cluster.Drain()
	return cluster.Job("shop", "feed").Tasks[0]
}

func TestEveryRouteNamesTheSameTaskAtTheSameTime(t *testing.T) {
	t.Parallel()
	for _, version := range schema.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			cluster := startCluster(t, simcluster.Options{Version: version, TimeZone: "Asia/Shanghai"})
			must(t, cluster.Exec("SET GLOBAL enable_load_profile = true")) // without which 3.1 lists no tasks
			truth := rejectOneRow(t, cluster)
			cluster.Advance(5 * time.Minute)
			client := connect(t, cluster, starrocks.Options{})
			must(t, client.SyncClock(t.Context()))

			jobs, err := client.Jobs(t.Context(), "shop")
			must(t, err)
			if j := jobs[0]; len(j.Unread) > 0 || j.Counters.ErrorRows != 1 || j.Offsets[0] != 2 || len(j.Logs) != 1 || j.Logs[0].TaskID() != truth.UUID {
				t.Errorf("the job is %+v", j)
			}
			listed, err := client.Tasks(t.Context(), []string{"shop"})
			must(t, err)
			transactions, err := client.Transactions(t.Context(), map[string]bool{"shop": true})
			must(t, err)
			one, err := client.Transaction(t.Context(), "shop", truth.TxnID)
			must(t, err)
			routes := map[string][]starrocks.Task{"list": listed, "transactions": transactions, "transaction": {one}}
			history, err := client.TaskHistory(t.Context(), truth.Ended.Add(-time.Minute), truth.Ended.Add(time.Minute))
			if must(t, err); version != schema.V31 {
				routes["history"] = history
			}
			for route, tasks := range routes {
				if len(tasks) != 1 || tasks[0].Label.String() != truth.Label || tasks[0].Fate != starrocks.Committed ||
					route != "history" && tasks[0].TxnID != truth.TxnID || tasks[0].EndedAt.Sub(truth.Ended).Abs() > time.Minute {
					t.Errorf("the %s gives %+v, want %s at %v", route, tasks, truth.Label, truth.Ended)
				}
			}
		})
	}
}

// recordedRow reads what the mysql client printed of one job on a real server.
func recordedRow(t *testing.T, path string) simcluster.Row {
	text, err := os.ReadFile(path)
	must(t, err)
	row := simcluster.Row{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		row[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return row
}

func TestJobsAsRealServersPrintedThemAreReadCorrectly(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("../../shared/recorded/show-routine-load-*.txt")
	if len(files) == 0 && os.Getenv("CI") != "true" {
		t.Skip("there is no directory shared beside the checkout")
	}
	cluster := startCluster(t, simcluster.Options{})
	client := connect(t, cluster, starrocks.Options{})
	want := recordedJobs(t)
	if len(files) != len(want) {
		t.Fatalf("there are %d recordings, and %d jobs are expected", len(files), len(want))
	}
	for i, file := range files {
		database := fmt.Sprint("recorded", i)
		must(t, cluster.Exec("CREATE DATABASE "+database))
		must(t, cluster.AddJobRow(database, recordedRow(t, file)))
		got, err := client.Jobs(t.Context(), database)
		must(t, err)
		if diff := cmp.Diff(want[i:i+1], got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", file, diff)
		}
	}
}

func recordedJobs(t *testing.T) []starrocks.Job {
	at := func(text string) time.Time {
		parsed, err := time.Parse(time.DateTime, text)
		must(t, err)
		return parsed
	}
	kafka := func(topic string, brokers ...string) starrocks.Source {
		return starrocks.Source{Type: "KAFKA", Topic: topic, Brokers: brokers}
	}
	clicks := starrocks.Settings{
		Format: "json", TimeZone: "Etc/UTC", JSONPaths: `["$.uid","$.site","$.vtime"]`, MaxFilterRatio: 1,
		MaxBatchRows: 200000, BatchIntervalSecs: 10, TaskConsumeSecs: 15, TaskTimeoutSecs: 60, DesiredConcurrency: 5,
	}
	orders := clicks
	orders.Format, orders.TimeZone, orders.JSONPaths, orders.ColumnSeparator, orders.RowDelimiter = "csv", "Asia/Shanghai", "", ",", "\t"
	orders.Columns = "order_id,pay_dt,customer_name,nationality,temp_gender,price"
	return []starrocks.Job{{
		ID: 63013, Database: "example_db", Name: "example_tbl2_ordertest2", Table: "example_tbl2", State: starrocks.Running,
		CreatedAt: at("2022-08-10 17:09:00"),
		Source:    kafka("ordertest2", "<kafka_broker1_ip>:<kafka_broker1_port>", "<kafka_broker2_ip>:<kafka_broker2_port>"),
		Settings: starrocks.Settings{
			Format: "json", TimeZone: "Asia/Shanghai", MaxFilterRatio: 1, MaxBatchRows: 200000, BatchIntervalSecs: 20, DesiredConcurrency: 3,
			Columns:   "commodity_id,customer_name,country,pay_time,pay_dt=from_unixtime(`pay_time`, '%Y%m%d'),price",
			JSONPaths: `["$.commodity_id","$.customer_name","$.country","$.pay_time","$.price"]`,
		},
		Counters: starrocks.Counters{TotalRows: 2, LoadedRows: 2, ReceivedBytes: 230, CommittedTasks: 1},
		Offsets:  starrocks.Offsets{0: 2, 1: 0, 2: 0, 3: 0, 4: 0},
	}, {
		ID: 10078, Database: "quickstart", Name: "clicks", Table: "site_clicks", State: starrocks.Running, CreatedAt: at("2024-06-12 15:51:12"),
		Source: kafka("test2", "redpanda:29092"), Settings: clicks, Offsets: starrocks.Offsets{0: 0},
	}, {
		ID: 10076, Database: "quickstart", Name: "clicks", Table: "site_clicks", State: starrocks.Running, CreatedAt: at("2024-06-12 18:40:53"),
		Source: kafka("test2", "redpanda:29092"), Settings: clicks, Offsets: starrocks.Offsets{0: 5}, LastMessageAt: time.UnixMilli(1718217035111),
		Counters: starrocks.Counters{TotalRows: 5, LoadedRows: 5, ReceivedBytes: 372, CommittedTasks: 1},
	}, {
		ID: 10204, Database: "example_db", Name: "example_tbl_ordertest1", Table: "example_tbl", State: starrocks.Running,
		CreatedAt: at("2023-12-21 21:01:31"), Source: kafka("lilyliuyitest4csv", "xxx.xx.xx.xxx:9092"), Settings: orders,
		Counters: starrocks.Counters{TotalRows: 6, LoadedRows: 6, ReceivedBytes: 313, CommittedTasks: 1},
		Offsets:  starrocks.Offsets{0: 6}, Latest: starrocks.Offsets{0: 6}, LastMessageAt: time.UnixMilli(1686143856061),
	}, {
		ID: 10204, Database: "example_db", Name: "example_tbl_ordertest2", Table: "example_tbl", State: starrocks.Paused,
		CreatedAt: at("2023-12-22 12:13:18"), PausedAt: at("2023-12-22 12:13:38"), Source: kafka("mytest", "xxx.xx.xx.xxx:9092"), Settings: orders,
		Counters: starrocks.Counters{TotalRows: 16, LoadedRows: 6, ErrorRows: 10, ReceivedBytes: 541, CommittedTasks: 1},
		Offsets:  starrocks.Offsets{0: 20}, Latest: starrocks.Offsets{0: 20}, LastMessageAt: time.UnixMilli(1702623900871),
		Logs:   []starrocks.LogURL{{Host: "xxx.xx.xx.xxx:8040", File: "error_log_b25dcc7e642344b2_b0b342b9de0567db"}},
		Reason: "ErrorReason{errCode = 102, msg='current error rows is more than max error num'}",
	}, { // Pulsar's Progress is not JSON, and is no fault
		ID: 10142, Database: "test_pulsar", Name: "routine_wiki_edit_1", Table: "test1", State: starrocks.Paused,
		CreatedAt: at("2022-06-29 14:52:55"), PausedAt: at("2022-06-29 17:33:53"),
		Source: starrocks.Source{Type: "PULSAR", Topic: "persistent://tenant/namespace/topic-name"},
		Settings: starrocks.Settings{
			Format: "csv", TimeZone: "Asia/Shanghai", ColumnSeparator: ",", RowDelimiter: "\n", MaxErrorNumber: 10, MaxFilterRatio: 1,
			MaxBatchRows: 200000, BatchIntervalSecs: 10, DesiredConcurrency: 3,
		},
		Counters: starrocks.Counters{TotalRows: 66243440, LoadedRows: 66243440, ReceivedBytes: 5480943882, CommittedTasks: 696},
	}}
}

func TestAnOddJobHidesNeitherItselfNorOthers(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{})
	rejectOneRow(t, cluster)
	must(t, cluster.AddJobRow("shop", simcluster.Row{
		"Id": "1", "Name": "pulsar", "DataSourceType": "PULSAR", "JobProperties": "{}", "DataSourceProperties": "{}",
		"Statistic": `{"errorRows":3}`, "Progress": `{"p-0(backlog): 1"}`,
	}))
	must(t, cluster.AddJobRow("shop", simcluster.Row{
		"Id": "2", "Name": "odd", "DataSourceType": "KAFKA", "Statistic": "{}", "Progress": `{"0":"soon"}`, "ErrorLogUrls": "none",
	}))
	jobs, err := connect(t, cluster, starrocks.Options{}).Jobs(t.Context(), "shop")
	must(t, err)
	got := map[string]string{}
	for _, job := range jobs {
		got[job.Name] = fmt.Sprint(job.Counters.ErrorRows, job.HasCounters(), job.Unread)
	}
	want := map[string]string{"feed": "1 true []", "pulsar": "3 true []", "odd": "0 false [JobProperties DataSourceProperties Statistic ErrorLogUrls Progress]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
