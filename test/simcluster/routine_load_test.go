package simcluster_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var onePartition = simcluster.Options{Partitions: 1}

func TestEachOutcomeMovesOffsetsCountersAndURLsAsStarRocksDoes(t *testing.T) {
	t.Parallel()
	const good, bad, poison = `{"id":1,"name":"a"}`, `{"name":"b"}`, "oops"
	for name, test := range map[string]struct {
		properties string
		messages   []string
		fault      func(*fixture)
		outcome    simcluster.Outcome
		state      string
		reason     string
		want       statistic
		urls       int
	}{
		"within limits": {asJSON, []string{good, bad}, nil, simcluster.Committed, "RUNNING", "", statistic{2, 1, 1, 0, 1, 0}, 1},
		"max_error_number": {`"format" = "json"`, []string{good, bad}, nil, simcluster.Committed, "PAUSED",
			"errCode = 102, msg='Current error rows: 1 is more than max error num: 0.", statistic{2, 1, 1, 0, 1, 0}, 1},
		"all bad": {asJSON, []string{bad, bad}, nil, simcluster.NothingLoaded, "RUNNING", "", statistic{2, 0, 2, 0, 0, 1}, 1},
		"max_filter_ratio": {asJSON + `, "max_filter_ratio" = "0.4"`, []string{good, bad}, nil, simcluster.RolledBack, "PAUSED",
			"errCode = 102, msg='too many filtered rows.", statistic{AbortedTaskNum: 1}, 1},
		"poison": {asJSON, []string{good, poison}, nil, simcluster.RolledBack, "RUNNING", "", statistic{AbortedTaskNum: 1}, 1},
		"BE error": {asJSON, []string{good, bad}, func(f *fixture) { f.FailTasks(1, "Memory limit exceeded") },
			simcluster.RolledBack, "RUNNING", "", statistic{AbortedTaskNum: 1}, 1},
		"lost URL": {asJSON, []string{good, bad}, func(f *fixture) { f.LoseURLs(1) },
			simcluster.Committed, "RUNNING", "", statistic{2, 1, 1, 0, 1, 0}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, onePartition, func(t *testing.T, f *fixture) {
				f.createJob("", test.properties)
				if test.fault != nil {
					test.fault(f)
				}
				task := f.load(test.messages...)
				row := f.job()
				equal(t, "outcome", task.Outcome, test.outcome)
				equal(t, "state", row["State"], test.state)
				contains(t, "reason", row["ReasonOfStateChanged"], test.reason)
				equal(t, "statistic", f.statistic(), test.want)
				equal(t, "URLs", len(f.urls()), test.urls)
				equal(t, "progress", row["Progress"], map[bool]string{true: `{"0":"1"}`, false: `{"0":"OFFSET_ZERO"}`}[task.Counted()])
				equal(t, "rows", f.orders(), strings.Repeat("1,a", test.want.LoadedRows))
				equal(t, "truth", len(f.Job("app", "j").Rejected()), test.want.ErrorRows)
				contains(t, "log", f.get(task.LogURL), "Error: ")
			})
		})
	}
}

func TestPoisonIsRetriedUnderNewNamesUntilItsOffsetIsSkipped(t *testing.T) {
	eachVersion(t, onePartition, func(t *testing.T, f *fixture) {
		f.createJob("", asJSON)
		f.produce(0, `{"id":1}`, "oops", `{"id":2}`)
		for range 5 {
			f.Round()
		}
		tasks := f.Job("app", "j").Tasks
		equal(t, "URLs", f.urls(), []string{tasks[2].LogURL, tasks[3].LogURL, tasks[4].LogURL})
		equal(t, "distinct URLs", len(slices.Compact(f.urls())), 3)
		equal(t, "poison's offset", tasks[4].Fatal.Offset, 1)
		contains(t, "OtherMsg", f.job()["OtherMsg"], "previous task aborted because of ")

		const alter = `ALTER ROUTINE LOAD FOR app.j FROM KAFKA ("kafka_partitions" = "0", "kafka_offsets" = "2")`
		fails(t, f.try(alter), "Only supports modification of PAUSED jobs")
		f.exec("PAUSE ROUTINE LOAD FOR app.j", alter)
		fails(t, f.try("PAUSE ROUTINE LOAD FOR app.j"), "Could not transform PAUSED to PAUSED")
		equal(t, "progress", f.job()["Progress"], `{"0":"1"}`)
		f.exec("RESUME ROUTINE LOAD FOR app.j")
		f.Drain()
		equal(t, "rows", f.orders(), "2,NULL")
	})
}

func TestPauseOnFatalParseErrorExistsFrom33(t *testing.T) {
	eachVersion(t, onePartition, func(t *testing.T, f *fixture) {
		err := f.try(f.jobSQL("orders", "", asJSON+`, "pause_on_fatal_parse_error" = "true"`, ""))
		if f.Version() == schema.V31 {
			fails(t, err, "pause_on_fatal_parse_error is invalid property")
			return
		}
		must(t, err)
		f.load("oops")
		contains(t, "reason", f.job()["ReasonOfStateChanged"], "errCode = 5611")
	})
}

func TestSiblingsOfAPausingTaskRollBackWithoutAURL(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		f.createJob(commas, `"max_error_number" = "0"`)
		for p := range int32(3) {
			f.produce(p, fmt.Sprint(p, ",a"), "bad")
		}
		equal(t, "tasks", f.Round(), 3)
		tasks := f.Job("app", "j").Tasks
		equal(t, "URLs", f.urls(), []string{tasks[0].LogURL})
		equal(t, "progress", f.job()["Progress"], `{"0":"1","1":"OFFSET_ZERO","2":"OFFSET_ZERO"}`)
		contains(t, "sibling's log", f.get(tasks[2].LogURL), "Row: bad\n")
		if f.Version() == schema.V31 {
			equal(t, "aborted", f.statistic().AbortedTaskNum, 0)
			return
		}
		equal(t, "aborted", f.statistic().AbortedTaskNum, 2)
		equal(t, "loads", f.table("SELECT state, filtered_rows, load_finish_time IS NULL FROM information_schema.loads ORDER BY id"),
			"COMMITED,1,1 CANCELLED,1,0 CANCELLED,1,0") //nolint:misspell // StarRocks spells it so
	})
}

func TestErrorsAddUpAcrossTasksAndThePauseResetsThem(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, `"max_error_number" = "1"`)
	var states []string
	for range 4 {
		f.load("1,a", "bad")
		if states = append(states, f.job()["State"]); f.job()["State"] == "PAUSED" {
			f.exec("RESUME ROUTINE LOAD FOR app.j")
		}
	}
	equal(t, "states", states, []string{"RUNNING", "PAUSED", "RUNNING", "PAUSED"})
}

func TestShowRoutineLoadHasEachReleasesColumns(t *testing.T) {
	eachVersion(t, simcluster.Options{SharedData: true}, func(t *testing.T, f *fixture) {
		names, _ := f.result("SHOW ROUTINE LOAD FROM app")
		want := "ErrorLogUrls TrackingSQL OtherMsg Warehouse LatestSourcePosition OffsetLag"
		if f.Version() == schema.V31 {
			want = "ErrorLogUrls OtherMsg LatestSourcePosition"
		}
		equal(t, "columns", strings.Join(names[17:], " "), want)
		equal(t, "BEs", len(f.rows("SHOW BACKENDS")), 0)
		equal(t, "compute nodes", len(f.rows("SHOW COMPUTE NODES")), 3)
		fails(t, f.try("SHOW ROUTINE LOAD"), "No database selected")
		fails(t, f.try("SHOW ROUTINE LOAD FROM nope"), "failed to find database by dbFullName nope")
		fails(t, f.try("SHOW ROUTINE LOAD FOR app.j"), "There is no running job named j in db app")
	})
}

func TestExpressionsRunAsTypedButPrintLossilyAndAnAlterMakesThatLast(t *testing.T) {
	eachVersion(t, onePartition, func(t *testing.T, f *fixture) {
		f.createJob(commas+", COLUMNS (a, id = (a + 1) * 10, name), WHERE id > 20", tolerant)
		f.load("1,x", "2,y")
		equal(t, "rows", f.orders(), "30,y")
		equal(t, "unselected", f.Job("app", "j").Unselected()[0].Source, "1,x")
		var properties map[string]string
		must(t, json.Unmarshal([]byte(f.job()["JobProperties"]), &properties))
		want := "a,name,id=a + 1 * 10"
		if f.Version() == schema.V42 {
			want = "`a`,`name`,`id`=a + 1 * 10"
		}
		equal(t, "columns", properties["columnToColumnExpr"], want)
		contains(t, "statement", f.rows("SHOW CREATE ROUTINE LOAD app.j")[0]["Create Job"], "\nWHERE id > 20\nPROPERTIES")

		f.FailoverFromImage()
		f.load("4,p")
		f.exec("PAUSE ROUTINE LOAD FOR app.j", `ALTER ROUTINE LOAD FOR app.j PROPERTIES ("max_error_number" = "9")`, "RESUME ROUTINE LOAD FOR app.j")
		f.FailoverFromImage()
		f.load("90,q")
		equal(t, "rows", f.orders(), "30,y 50,p 100,q")
	})
}

func TestJSONPathsDefaultsAndRangePartitionsApply(t *testing.T) {
	eachVersion(t, onePartition, func(t *testing.T, f *fixture) {
		f.exec(`CREATE TABLE app.days (day DATE NOT NULL, n INT, origin VARCHAR(8) DEFAULT "kafka") DUPLICATE KEY (day)
			PARTITION BY RANGE (day) (PARTITION p1 VALUES LESS THAN ("2024-02-01")) DISTRIBUTED BY HASH (day)`,
			f.jobSQL("days", "COLUMNS (ts, n, day = from_unixtime(ts))",
				asJSON+`, "strict_mode" = "true", "json_root" = "$.rows", "strip_outer_array" = "true", "jsonpaths" = "[\"$.t\",\"$.v.n\"]"`, ""))
		task := f.load(`{"rows":[{"t":1704067200,"v":{"n":1}},{"t":1804067200,"v":{"n":2}},{"t":1704067200,"v":{"n":"x"}}]}`)
		equal(t, "rows", f.table("SELECT * FROM app.days"), "2024-01-01,1,kafka")
		var kinds []ingest.Kind
		for _, r := range task.Rejected {
			kinds = append(kinds, r.Kind)
		}
		equal(t, "kinds", kinds, []ingest.Kind{ingest.TypeMismatch, ingest.NoPartition})
	})
}

func TestAJobPrintsItsCSVSettingsAsTypedAndItsTimesInTheSessionsZone(t *testing.T) {
	eachVersion(t, simcluster.Options{Partitions: 1, TimeZone: "+08:00"}, func(t *testing.T, f *fixture) {
		f.createJob(`COLUMNS TERMINATED BY "\\x01"`, tolerant+`, "enclose" = "'", "escape" = "\\", "max_filter_ratio" = "0.0005"`)
		f.load("1\x01'a\x01\\'b'")
		equal(t, "rows", f.orders(), "1,a\x01'b")
		var p map[string]string
		must(t, json.Unmarshal([]byte(f.job()["JobProperties"]), &p))
		equal(t, "properties", []string{p["columnSeparator"], p["rowDelimiter"], p["enclose"], p["escape"], p["maxFilterRatio"], p["timezone"]},
			[]string{`\x01`, "\n", "39", "92", "5.0E-4", "+08:00"})

		utc := &fixture{f.Cluster, t, f.open(f.DSN() + "&time_zone=%27UTC%27")}
		for session, ahead := range map[*fixture]time.Duration{f: 8 * time.Hour, utc: 0} {
			created, err := time.Parse(time.DateTime, session.job()["CreateTime"])
			must(t, err)
			equal(t, "offset", time.Until(created).Round(time.Hour), ahead)
		}
	})
}

func TestJobsStartWhereTheyAreToldAndFindNewPartitions(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Partitions: 2})
	f.produce(0, "1,a", "2,b")
	f.produce(1, "3,c")
	f.exec(f.jobSQL("orders", commas, tolerant, `, "kafka_partitions" = "0,1", "kafka_offsets" = "1,OFFSET_END"`))
	equal(t, "progress", f.job()["Progress"], `{"0":"0","1":"OFFSET_END"}`)
	f.Drain()
	equal(t, "rows", f.orders(), "2,b")

	f.exec("STOP ROUTINE LOAD FOR app.j", f.jobSQL("orders", commas, tolerant,
		`, "property.kafka_default_offsets" = "OFFSET_BEGINNING", "property.sasl.password" = "hunter2"`))
	f.Drain()
	must(t, f.CreateTopic("orders", 3))
	f.produce(2, "4,d")
	f.Drain()
	equal(t, "rows", f.orders(), "1,a 2,b 3,c 4,d")
	equal(t, "all jobs", len(f.rows("SHOW ALL ROUTINE LOAD FROM app")), 2)
	live := f.rows("SHOW ROUTINE LOAD FROM app")
	contains(t, "custom properties", live[0]["CustomProperties"], `"sasl.password":"******"`)
	equal(t, "lag", live[0]["OffsetLag"], `{"0":"1","1":"1","2":"1"}`)

	f.exec("DROP TABLE app.orders")
	f.Round()
	equal(t, "state", f.Job("app", "j").State, "CANCELLED")
}

func TestBadJobsAreRefusedOrPaused(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	fails(t, f.try(f.jobSQL("orders", "", `"max_errors" = "1"`, "")), "max_errors is invalid property")
	fails(t, f.try(f.jobSQL("orders", "", `"max_batch_rows" = "10"`, "")), "max_batch_rows should >= 200000")
	fails(t, f.try(f.jobSQL("orders", "", tolerant, `, "topic" = "x"`)), "topic is invalid kafka custom property")
	fails(t, f.try(f.jobSQL("orders", "", tolerant, `, "kafka_partitions" = "7"`)), "invalid custom partition: 7")
	fails(t, f.try(f.jobSQL("orders", "PARTITION (p9)", tolerant, "")), "Unknown partition 'p9'")
	f.createJob("COLUMNS (name)", tolerant)
	fails(t, f.try(f.jobSQL("orders", "", tolerant, "")), "Name j already used in db app")
	f.produce(0, "a")
	f.Round()
	contains(t, "reason", f.job()["ReasonOfStateChanged"], "Column has no default value. column: id")
	fails(t, f.try(`ALTER ROUTINE LOAD FOR app.j PROPERTIES ("log_rejected_record_num" = "-1")`), "is invalid property")
}

func TestOffsetsOutsideTheTopicPauseTheJob(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.produce(0, "1,a", "2,b")
	must(t, f.Kafka().DeleteRecords("orders", 0, 1))
	for offset, want := range map[string]string{"0": "Offset out of range", "9": "Consume offset: 9 is greater than the latest offset: 2"} {
		f.exec(f.jobSQL("orders", commas, tolerant, `, "kafka_partitions" = "0", "kafka_offsets" = "`+offset+`"`))
		f.Round()
		contains(t, "reason", f.rows("SHOW ROUTINE LOAD FOR app.j")[0]["ReasonOfStateChanged"], want)
		f.exec("STOP ROUTINE LOAD FOR app.j")
	}
}

func TestAbortedKafkaTransactionsAreSkipped(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	producer, err := kgo.NewClient(kgo.SeedBrokers(f.KafkaAddr()), kgo.TransactionalID("p"), kgo.DefaultProduceTopic("orders"))
	must(t, err)
	defer producer.Close()
	for i, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprint(i, ",a"))).FirstErr())
		equal(t, "tasks while a transaction is open", f.Round(), 0)
		must(t, producer.EndTransaction(t.Context(), end))
		f.Drain()
	}
	equal(t, "rows", f.orders(), "1,a")
	equal(t, "next offsets", f.Job("app", "j").Next, map[int32]int64{0: 4})
}

func TestABacklogOfOldMessagesIsTakenInPartsWhileUnstable(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Partitions: 2, BEs: 1, MaxTaskMessages: 2})
	f.createJob(commas, tolerant)
	f.produce(0, "1,a", "2,a", "3,a")
	f.produce(1, "4,a")
	f.Advance(2 * time.Hour)
	f.Round()
	equal(t, "rows", f.orders(), "1,a 4,a")
	equal(t, "state", f.job()["State"], "UNSTABLE")
	f.Drain()
	equal(t, "ranges", f.Job("app", "j").Tasks[1].Ranges, []simcluster.Range{{Partition: 0, From: 1, To: 3}, {Partition: 1, From: 1, To: 1}})
	equal(t, "state", f.job()["State"], "RUNNING")
}

func TestTheSeedDecidesTasksAndTheirBEs(t *testing.T) {
	t.Parallel()
	play := func(seed uint64) (tasks []string) {
		f := setup(t, simcluster.Options{Seed: seed})
		f.createJob(commas, tolerant)
		for range 5 {
			task := f.load("1,a")
			tasks = append(tasks, fmt.Sprint(task.UUID, " ", task.BE))
		}
		return tasks
	}
	equal(t, "tasks", play(1), play(1))
	equal(t, "seeds agree", slices.Equal(play(1), play(2)), false)
}

func BenchmarkRoundWithMostJobsIdle(b *testing.B) {
	for _, jobs := range []int{1000, 10000} {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			topics := make([]string, jobs)
			for j := range topics {
				topics[j] = fmt.Sprint("t", j)
			}
			c, err := simcluster.Start(simcluster.Options{ForgetTasks: true, Kafka: []kfake.Opt{kfake.SeedTopics(1, topics...)}})
			must(b, err)
			defer c.Close()
			for d := range 20 {
				must(b, c.Exec(fmt.Sprint("CREATE DATABASE d", d),
					fmt.Sprintf("CREATE TABLE d%d.t (id INT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)", d)))
			}
			for j := range jobs {
				must(b, c.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD d%d.j%d ON t PROPERTIES (%s)
					FROM KAFKA ("kafka_broker_list" = "%s", "kafka_topic" = "t%d")`, j%20, j, tolerant, c.KafkaAddr(), j)))
			}
			for b.Loop() {
				var records []*kgo.Record
				for j := range jobs / 20 {
					records = append(records, &kgo.Record{Topic: topics[j], Value: []byte("1\nbad")})
				}
				must(b, c.ProduceRecords(records...))
				if ran := c.Round(); ran != len(records) {
					b.Fatalf("%d tasks ran, want %d", ran, len(records))
				}
			}
		})
	}
}
