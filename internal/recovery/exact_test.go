package recovery_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/recovery"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var burst = flag.Bool("burst", false, "reject 30,000 rows on every version in every format")

func TestBurstInOneTask(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		// Each version and each format has the full size once; -burst gives it to all.
		size := 300
		full := map[schema.Version]string{schema.V31: "csv", schema.V33: "avro", schema.V35: "json", schema.V42: "json"}
		if *burst || full[s.cluster.Version] == s.format && !raceDetector {
			size = 30_000
		}
		f := newFixture(t, s)
		f.send(0, f.mixed(size)...)
		f.Round()
		f.collect()
		logged := f.column("SELECT id FROM dlq.dead_letters")
		if result := f.recover(); result.Windows != 1 || result.Letters != int64(size-len(logged)) {
			t.Errorf("recovered %+v, want one window and %d letters", result, size-len(logged))
		}
		f.wantAll(size)
		f.want("SELECT id FROM dlq.dead_letters WHERE evidence = 'log'", logged...)
	})
}

func TestLoggedLetterKeepsItsWordsAndGainsItsMessage(t *testing.T) {
	everywhere(t, []string{"json", "csv"}, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		f.must(f.ProduceRecords(&kgo.Record{
			Topic: "orders", Partition: 1, Key: []byte("k\xff"), Value: []byte(f.row(1, "")), Timestamp: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC),
			Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("abc")}},
		}))
		f.send(1, f.row(2, "many"))
		f.Round()
		f.collect()
		const kept = "SELECT concat_ws('|', id, group_id, task_label, rejected_at, evidence, error_message) FROM dlq.dead_letters"
		before := f.column(kept)
		f.recover()
		f.wantAll(2)
		f.want(kept, before...)
		f.want("SELECT concat_ws('|', payload_kind, kafka_topic, kafka_timestamp, kafka_key, kafka_key_encoding, kafka_headers) FROM dlq.dead_letters WHERE kafka_offset = 0",
			`message|orders|2026-03-04 05:06:07|a/8=|base64|[{"key":"trace","value":"YWJj"}]`)
		if n := f.trialBytes(); n != 0 {
			t.Errorf("%d bytes were tried, although every row was logged", n)
		}
	})
}

func TestEveryLogExpiredWhileTheAgentWasDown(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		for range 3 {
			f.send(0, f.mixed(70)...)
			f.send(1, f.mixed(5)...)
			f.Round()
		}
		f.Advance(50 * time.Hour)
		f.recover()
		f.wantAll(225)
	})
}

func TestLogThatArrivesAfterItsWindowAddsNoLetter(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		f.send(0, f.mixed(60)...)
		f.Round()
		be := f.Job("shop", "orders").Tasks[0].BE
		f.StopBE(be)
		f.recover()
		f.want("SELECT fetch_state FROM dlq.load_tasks", "pending")
		f.StartBE(be)
		f.eventually("SELECT fetch_state FROM dlq.load_tasks", "done")
		f.wantAll(60)
	})
}

func TestNativeRecordsBeforeAndAfterRecovery(t *testing.T) {
	t.Parallel()
	s := spec{properties: `, "log_rejected_record_num" = "-1"`}
	s.cluster.Version, s.cluster.RejectedRecordSync = schema.V42, true
	f := newFixture(t, s)
	f.send(0, f.mixed(120)...)
	f.Round()
	f.FlushRejectedRecords()
	f.eventually("SELECT count(*) FROM dlq.dead_letters", "120")
	f.want("SELECT count(*) FROM dlq.dead_letters WHERE evidence IN ('log', 'native')", "120")
	f.send(0, f.mixed(120)...)
	f.Round()
	f.recover()
	f.FlushRejectedRecords()
	f.eventually("SELECT sum(native_rows) FROM dlq.load_tasks", "240")
	f.wantAll(240)
}

func TestIdenticalMessagesAreALetterEach(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		for _, n := range []int{80, 3} {
			f.send(0, slices.Repeat([]string{f.row(1, "")}, n)...)
			f.send(1, slices.Repeat([]string{f.row(1, "")}, n)...)
			f.Round()
			f.collect()
		}
		f.recover()
		f.wantAll(166)
	})
}

func TestMessagesOfSeveralRows(t *testing.T) {
	everywhere(t, []string{"json", "csv"}, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		for rows := range slices.Chunk(f.mixed(90), 4) {
			f.send(0, strings.Join(rows, "\n"))
		}
		f.Round()
		f.recover()
		f.wantAll(90)
		f.want("SELECT DISTINCT payload_kind FROM dlq.dead_letters", "row")
	})
}

func TestAbortedTransactionsAndTombstonesAreNotRead(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		for _, commit := range []bool{false, true, false} {
			records := []*kgo.Record{{Topic: "orders", Key: []byte("gone")}}
			for _, value := range f.mixed(60) {
				records = append(records, &kgo.Record{Topic: "orders", Value: []byte(value)})
			}
			f.must(f.ProduceTransaction(commit, records...))
		}
		f.Round()
		f.recover()
		f.wantAll(60)
	})
}

func TestNotNullColumnComputedByAnExpression(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		s.columns, s.clauses = ", share INT NOT NULL", "COLUMNS (id, amount, note, share = nullif(amount, 0))"
		f := newFixture(t, s)
		f.send(0, f.rows(slices.Repeat([]string{"0", "4"}, 70)...)...)
		f.Round()
		f.recover()
		f.wantAll(70)
		f.want("SELECT DISTINCT concat(error_code, ' ', error_column) FROM dlq.dead_letters", "NULL_VIOLATION share")
		f.want("SELECT DISTINCT evidence FROM dlq.dead_letters", "log", "trial")

		tried := f.trialBytes()
		f.send(1, f.rows("4", "0", "4")...)
		f.Round()
		f.recover()
		f.wantAll(71)
		if f.trialBytes() != tried {
			t.Error("a window was tried although all its rejected rows were logged")
		}
	})
}

func TestRowsThatWhereDropsAreNoLetters(t *testing.T) {
	everywhere(t, allFormats, func(t *testing.T, s spec) {
		s.clauses = "WHERE id % 3 <> 0"
		f := newFixture(t, s)
		f.opts.Clauses = func(string, string) clauses.Override { return clauses.Override{Where: "id % 3 <> 0"} }
		f.send(0, f.rows(slices.Repeat([]string{"", "4"}, 120)...)...)
		f.Round()
		f.recover()
		f.wantAll(80)
	})
}

func TestRowsWithoutAPartition(t *testing.T) {
	everywhere(t, []string{"csv"}, func(t *testing.T, s spec) {
		s.partitions = `PARTITION BY RANGE (id) (PARTITION p1 VALUES LESS THAN ("10"))`
		f := newFixture(t, s)
		f.send(0, f.rows(slices.Repeat([]string{"1"}, 30)...)...)
		f.Round()
		f.collect()
		f.must(f.Exec(`ALTER TABLE shop.orders ADD PARTITION p2 VALUES LESS THAN ("100")`))
		f.recover()
		f.wantAll(21)
		f.want("SELECT DISTINCT error_code FROM dlq.dead_letters", "NO_PARTITION")
	})
}

func TestTableFixedBeforeThePoll(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{format: "csv"})
	for i := range 60 {
		f.send(0, fmt.Sprintf("%d,1,far too long a note", i))
	}
	f.Round()
	f.must(f.Exec("ALTER TABLE shop.orders MODIFY COLUMN note VARCHAR(100)"))
	f.recover()
	f.wantAll(60)
}

func TestConversionsThatTheJudgeDoesNotKnow(t *testing.T) {
	everywhere(t, []string{"json", "csv"}, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		f.AcceptValue("amount", "twelve", "12")
		f.RejectValue("amount", "13")
		for _, logExpires := range []bool{true, false} {
			f.send(0, f.rows("1", "twelve", "13", "many")...)
			if f.Round(); logExpires {
				f.ExpireLogs()
			}
			f.recover()
		}
		f.wantAll(4)
		f.want("SELECT kafka_offset FROM dlq.dead_letters", "2", "3", "6", "7")
	})
}

func TestNullViolationNamesTheValueThatFailedToConvert(t *testing.T) {
	everywhere(t, []string{"json", "csv"}, func(t *testing.T, s spec) {
		s.lenient = true
		f := newFixture(t, s)
		f.send(0, f.rows(slices.Repeat([]string{"plenty"}, 60)...)...)
		f.Round()
		f.recover()
		f.wantAll(60)
		f.want("SELECT count(*) FROM dlq.dead_letters WHERE error_code = 'NULL_VIOLATION' AND error_message LIKE '%plenty%'", "60")
	})
}

func TestTruncatedMessagesAreFound(t *testing.T) {
	everywhere(t, []string{"json"}, func(t *testing.T, s spec) {
		f := newFixture(t, s)
		f.send(0, f.row(1, "1"), `{"id":2,"amo`, f.row(3, "1"))
		f.Round()
		f.recover()
		f.send(1, `{"id":4,"amo`)
		f.Round()
		f.recover()
		f.send(1, `{"id":5,"amo`, f.row(6, ""))
		f.Round()
		f.recover()
		job := f.Job("shop", "orders")
		f.wantRows(deadletter.OutcomeDropped, job.Dropped())
		f.wantAll(4 - len(job.Dropped()))
	})
}

func TestMismatchThatIsExplainedIsNotReadAgainAndAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	for i := range 12 {
		f.must(f.ProduceTransaction(true, &kgo.Record{Topic: "orders", Value: []byte(f.row(i, "1"))}))
		f.Round()
		f.Advance(time.Minute)
		_, err := f.work(t.Context())
		f.must(err)
	}
	f.want("SELECT count(*) FROM dlq.job_windows WHERE total_rows = 1", "12")
	if read := len(f.column("SELECT seq FROM dlq.recoveries")); read < 4 || read > 7 {
		t.Errorf("%d of 12 windows were read, want the first three and then ever fewer", read)
	}
	f.want("SELECT id FROM dlq.dead_letters")
	f.fill(recovery.Selection{Drops: true})
	f.want("SELECT count(*) FROM dlq.recoveries WHERE state = 'done'", "12")
}

func TestCleanWindowIsNotRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, spec{})
	f.send(0, f.rows("1", "2")...)
	f.Round()
	f.Advance(time.Minute)
	f.IsolateKafka()
	if result := f.recover(); result.Obstacle != nil {
		t.Errorf("Kafka was asked: %v", result.Obstacle)
	}
	f.want("SELECT sum(total_rows) FROM dlq.job_windows", "2")
	f.want("SELECT seq FROM dlq.recoveries")
}

func TestWindowWhoseStartNoPollSaw(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"beginning": "", "end": `, "property.kafka_default_offsets" = "OFFSET_END"`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, spec{})
			f.must(f.Exec("STOP ROUTINE LOAD FOR shop.orders"))
			f.send(0, f.mixed(5)...)
			f.send(1, f.mixed(5)...)
			f.Advance(time.Minute)
			f.collect()
			f.createJob(spec{source: source})
			f.send(0, f.mixed(70)...)
			f.send(1, f.mixed(70)...)
			f.Drain()
			f.recover()
			f.wantAll(map[string]int{"beginning": 150, "end": 140}[name])
		})
	}
}
