package republish_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/republish"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func (f *fixture) decide(id string, status deadletter.Status) error {
	return f.Exec(string(starrocks.SQL("INSERT INTO dlq.triage (id, `status`, attempts, updated_at) VALUES (?, ?, 0, ?)", id, status, f.Now())))
}

func TestEachLetterIsSentOnceExceptThoseThatMayNotBe(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{Version: schema.V31}, func(o *republish.Options) {
		o.Target.Layout = kafka.Layout{Partitions: 5, Retention: time.Hour}
	})
	blocking, cleared, load := f.letter("a-blocking"), f.letter("a-cleared"), f.letter("a-load")
	blocking.Outcome, cleared.Outcome, load.Origin.Topic = deadletter.OutcomeBlocking, deadletter.OutcomeCleared, ""
	f.save(blocking, cleared, load)
	f.add("a1", "a-erased", "b1", "b-discarded")
	must(t, errors.Join(f.decide("a-erased", deadletter.StatusErased), f.decide("b-discarded", deadletter.StatusDiscarded)))
	if n := f.backlog(); n != 3 {
		t.Errorf("the backlog is %d", n)
	}
	must(t, errors.Join(f.publish(), f.publish()))
	f.expect("a.dlq", "a1")
	f.expect("b.dlq", "b-discarded b1")

	sent := f.records(f.Kafka(), "a.dlq")[0]
	rows, err := f.Query(fmt.Sprintf("SELECT l.`status` FROM dlq.letters l JOIN dlq.republished r ON r.id = l.id"+
		" WHERE r.kafka_topic = 'a.dlq' AND r.kafka_partition = %d AND r.kafka_offset = %d", sent.Partition, sent.Offset))
	if must(t, err); len(rows) != 1 || rows[0]["status"] != "open" || f.backlog() != 0 || len(f.Kafka().PartitionInfos("a.dlq")) != 5 {
		t.Errorf("the receipt is %v, the backlog %d, and the topic %v", rows, f.backlog(), f.Kafka().PartitionInfos("a.dlq"))
	}

	late := f.letter("a0")
	late.CollectedAt, blocking.Outcome = late.CollectedAt.AddDate(0, 0, -1), deadletter.OutcomeSkipped
	f.save(late, blocking, f.letter("a1"))
	must(t, f.publish())
	f.expect("a.dlq", "a-blocking a0 a1")
}

func TestALetterThatNoCycleReportsIsFoundWithinSixCycles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	must(t, f.publish())
	f.add("a1")
	quiet := f.collector.Cycle(t.Context())
	must(t, f.publishAfter(t, quiet))
	f.expect("a.dlq", "")
	for range 5 {
		must(t, f.publishAfter(t, quiet))
	}
	f.expect("a.dlq", "a1")
}

func TestALetterWaitsUntilItIsReadyAndIsSentAsItThenIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, func(o *republish.Options) { o.Ready = "l.kafka_offset IS NOT NULL OR l.job_name = 'b'" })
	f.add("a1", "b1")
	must(t, f.publish())
	f.expect("a.dlq", "")
	f.expect("b.dlq", "b1")
	recovered := f.letter("a1")
	recovered.Origin.Offset, recovered.Origin.Key, recovered.Payload = new(int64(9)), []byte("k"), []byte{0xff, 0}
	recovered.Origin.Headers = []deadletter.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}}
	f.save(recovered)
	must(t, f.publish())
	r := f.records(f.Kafka(), "a.dlq")[0]
	if !bytes.Equal(r.Value, recovered.Payload) || string(r.Key) != "k" || r.Headers[0].Value != nil || r.Headers[1].Value == nil || header(r, "__connect.errors.offset") != "9" {
		t.Errorf("got %+v", r)
	}
}

func TestALetterErasedDuringARoundIsNotSent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	f.add("a1", "a2")
	f.SetHook(func(e simcluster.Event) {
		if e.Done && strings.HasPrefix(e.SQL, "SELECT l.id, l.job_id") {
			if err := f.decide("a1", deadletter.StatusErased); err != nil {
				t.Error(err)
			}
		}
	})
	must(t, f.publish())
	f.expect("a.dlq", "a2")
}

func TestReceiptsThatAreRefusedOrLateCauseNoRepeats(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	f.add("a1")
	report := f.report(t)
	f.RefuseWrites("dlq")
	for range 2 {
		if err := f.publishAfter(t, report); err == nil || !strings.Contains(err.Error(), "record what was sent") {
			t.Fatalf("got %v", err)
		}
	}
	f.Heal()
	f.HoldPublish("dlq")
	for range 3 {
		must(t, f.publishAfter(t, report))
	}
	f.expect("a.dlq", "a1")

	f.Advance(11 * time.Minute)
	must(t, f.store.Client().SyncClock(t.Context()))
	must(t, f.publishAfter(t, report))
	f.expect("a.dlq", "a1 a1") // a receipt that never shows is no proof
}

func TestOnlyTheHolderOfAJobSendsItsLettersAlsoOnceTheJobIsGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	standby := f.newAgent("standby", nil)
	f.add("a1")
	must(t, standby.publishAfter(t, standby.report(t)))
	f.expect("a.dlq", "")

	must(t, f.Exec("DROP DATABASE shop"))
	fault := f.Kafka().Fault(kfake.Fault{Topic: "a.dlq", Err: kerr.TopicAuthorizationFailed, Count: -1})
	for i := 0; len(f.report(t).Held) > 0; i++ {
		if i == 100 {
			t.Fatal("the collector never lets the jobs go")
		}
	}
	f.mustFail("denies access to topic a.dlq")
	fault.Remove()
	standby.report(t)
	must(t, standby.publishAfter(t, standby.report(t)))
	f.expect("a.dlq", "")
	must(t, errors.Join(f.publish(), f.publish()))
	f.expect("a.dlq", "a1")
	if holders, err := f.store.LeaseHolders(t.Context(), "republish"); err != nil || len(holders) > 0 {
		t.Errorf("still leased: %v, %v", holders, err)
	}
}

func TestATopicThatFailsSparesTheOthersAndIsCaughtUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, func(o *republish.Options) { o.Target.Create = false })
	must(t, f.CreateTopic("b.dlq", 1))
	f.add("a1", "b1")
	f.mustFail("has no topic a.dlq: create it, or turn on republish.create_topic")
	f.expect("b.dlq", "b1")
	must(t, f.CreateTopic("a.dlq", 1))
	must(t, f.publish())
	f.expect("a.dlq", "a1")
}

func TestAnOutageOpensOneBreakerForAllOfItsTopics(t *testing.T) {
	t.Parallel()
	broker := otherBroker(t)
	var requests atomic.Int64
	broker.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		m, ok := req.(*kmsg.MetadataRequest)
		if !ok {
			return nil, nil, false
		}
		broker.KeepControl()
		for _, topic := range m.Topics {
			if requests.Add(1); *topic.Topic == "b.dlq" {
				t.Error("the second topic was tried too")
			}
		}
		return nil, errors.New("down"), true
	})
	f := newFixture(t, simcluster.Options{}, func(o *republish.Options) { o.Target.Brokers, o.RetryAfter = broker.ListenAddrs(), time.Hour })
	f.add("a1", "b1")
	err, tried := f.publish(), requests.Load()
	if again := f.publish(); !errors.Is(err, kafka.ErrUnreachable) || fmt.Sprint(again) != err.Error() || tried == 0 || requests.Load() != tried || f.backlog() != 2 {
		t.Errorf("got %v after %d requests, and then %v after %d", err, tried, again, requests.Load())
	}
}

func TestATopicThatAJobConsumesIsRefusedOnItsOwnClusterOnly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	f.createJob("c", "a.dlq")
	f.add("a1", "b1")
	f.mustFail("job shop.c consumes topic a.dlq")
	f.publisher.Target.Brokers = []string{"PLAINTEXT://" + f.KafkaAddr()}
	f.mustFail("job shop.c consumes topic a.dlq")
	f.expect("a.dlq", "")
	f.expect("b.dlq", "b1")

	other := otherBroker(t)
	f.publisher.Target.Brokers = other.ListenAddrs()
	if must(t, f.publish()); ids(f.records(other, "a.dlq")) != "a1" {
		t.Error("the other cluster got nothing")
	}
}

func TestLettersWithoutATopicGoToFixedBrokersAndNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	f.publisher.Target.Topic, f.publisher.Target.Brokers = "dlq.{job}", []string{f.KafkaAddr()}
	load := f.letter("a1")
	load.JobID, load.JobName, load.Origin = -7, "stream_load:sales", deadletter.Origin{}
	f.save(load)
	must(t, f.publish())
	f.expect("dlq.stream_load_sales", "a1")
}

func TestALetterThatIsTooLargeOrDamagedDoesNotBlockTheRest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	large := f.letter("a2")
	large.Payload = make([]byte, 1100<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large.Payload)
	must(t, f.Kafka().CreateTopic("b.dlq", 1, map[string]string{"max.message.bytes": "80"}))
	f.save(f.letter("a1"), large, f.letter("a3"), f.letter("a4"), f.letter("b1"))
	must(t, f.Exec("UPDATE dlq.dead_letters SET payload_parts = 1 WHERE id = 'a4'"))
	f.mustFail("letter a4: 0 of its 1 parts")
	f.expect("a.dlq", "a1 a2 a3")
	for _, r := range f.records(f.Kafka(), "a.dlq") {
		if omitted := header(r, "srdlq.payload.kind") == "omitted"; omitted != (header(r, "srdlq.id") == "a2") || omitted != (len(r.Value) == 0) {
			t.Errorf("got %q", headersOf(r))
		}
	}
	if counts, err := republish.CountOversized(t.Context(), f.store, starrocks.JobFilter{}); err != nil || len(counts) != 2 || f.backlog() != 1 {
		t.Errorf("too large: %v, %v; the backlog is %d", counts, err, f.backlog())
	}

	_, resend := manual(t, "sql")
	must(t, errors.Join(f.Kafka().DeleteTopic("a.dlq"), f.Kafka().CreateTopic("a.dlq", 1, map[string]string{"max.message.bytes": "2000000"})))
	f.mustFail("letter a4")
	must(t, f.Exec(resend...))
	f.mustFail("letter a4")
	if got := f.records(f.Kafka(), "a.dlq"); len(got) != 1 || !bytes.Equal(got[0].Value, large.Payload) {
		t.Errorf("sent again: %s", ids(got))
	}
}

func (f *fixture) addMany(n int, adjust func(*deadletter.Letter)) {
	letters := []deadletter.Letter{f.letter("a"), f.letter("b")}
	for i := range n {
		l := letters[i%2]
		l.ID = fmt.Sprint(i)
		adjust(&l)
		letters = append(letters, l)
	}
	f.save(letters[2:]...)
}

func TestABacklogOfSeveralPagesIsSentWholeWithALoadForEach(t *testing.T) {
	t.Parallel()
	f := newFixture(t, simcluster.Options{}, nil)
	f.addMany(5010, func(*deadletter.Letter) {})
	var loads atomic.Int64
	f.SetHook(func(e simcluster.Event) {
		if e.Done && e.Node == "fe0" && e.Request != nil && strings.Contains(e.Request.URL.Path, "/republished/") {
			loads.Add(1)
		}
	})
	must(t, f.publish())
	if n := len(f.records(f.Kafka(), "a.dlq")) + len(f.records(f.Kafka(), "b.dlq")); n != 5010 || f.backlog() != 0 || loads.Load() != 2 {
		t.Errorf("sent %d with %d loads, and %d are left", n, loads.Load(), f.backlog())
	}
}

// BenchmarkCatchUp takes more than one round, and then pages that keys make too large.
func BenchmarkCatchUp(b *testing.B) {
	const n = 110_000
	for b.Loop() {
		b.StopTimer()
		f := newFixture(b, simcluster.Options{}, nil)
		f.addMany(n, func(l *deadletter.Letter) {
			if strings.HasPrefix(l.ID, "777") {
				l.Origin.Key = bytes.Repeat([]byte("k"), 500<<10)
			}
		})
		b.StartTimer()
		must(b, f.publish())
		if sent := len(f.records(f.Kafka(), "a.dlq")) + len(f.records(f.Kafka(), "b.dlq")); sent != n {
			b.Fatalf("sent %d", sent)
		}
	}
	b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds(), "letters/s")
}
