package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/srdlq/srdlq/internal/kafka"
)

func TestRangesComeInOrderWithTheirKeysAndHeaders(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.fill(0, 10, 0, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	b.fill(1, 10, 0)
	at, headers := time.UnixMilli(1700000000123), []kafka.Header{{Key: "h", Value: []byte("v")}}
	must(t, b.client().ProduceSync(t.Context(), &kgo.Record{Key: []byte("k"), Headers: headers, Timestamp: at}).FirstErr())
	topic := b.topic("orders")

	got, tally, err := values(t.Context(), topic, span(1, 8, 10), span(0, 4, 4), span(0, 3, 5))
	if must(t, err); !slices.Equal(got, []string{"1/8", "1/9", "0/3", "0/4"}) || tally != (kafka.Tally{Records: 4, Bytes: 12}) {
		t.Errorf("got %q, %+v", got, tally)
	}
	var r kafka.Record
	_, err = topic.Read(t.Context(), []kafka.Range{span(0, 10, 11)}, func(record *kafka.Record) error { r = *record; return nil })
	if must(t, err); r.Value != nil || string(r.Key) != "k" || !r.Timestamp.Equal(at) || !reflect.DeepEqual(r.Headers, headers) || r.Offset != 10 {
		t.Errorf("the tombstone is %+v", r)
	}
	held, err := topic.Offsets(t.Context())
	if must(t, err); !slices.Equal(held, []kafka.Range{span(0, 0, 11), span(1, 0, 10)}) {
		t.Errorf("the topic holds %v", held)
	}
}

// interleave writes transactions of three producers among plain records, and returns what became of each offset.
func interleave(t *testing.T, b broker, random *rand.Rand) (fates []string) {
	plain := b.client()
	producers, open := make([]*kgo.Client, 3), make([][]int, 3)
	for i := range producers {
		producers[i] = b.client(kgo.TransactionalID(fmt.Sprint("p", i)))
	}
	write := func(c *kgo.Client) {
		must(t, c.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprintf("%-9000d", len(fates)))).FirstErr())
		fates = append(fates, "record")
	}
	end := func(i int) {
		commit := random.IntN(2) == 0
		must(t, producers[i].EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
		for _, offset := range open[i] {
			if !commit {
				fates[offset] = "aborted"
			}
		}
		fates, open[i] = append(fates, "marker"), nil
	}
	for range 120 {
		switch i := random.IntN(4); {
		case i == 3:
			write(plain)
		case open[i] != nil && random.IntN(3) == 0:
			end(i)
		default:
			if open[i] == nil {
				must(t, producers[i].BeginTransaction())
			}
			open[i] = append(open[i], len(fates))
			write(producers[i])
		}
	}
	for i := range open {
		if open[i] != nil {
			end(i)
		}
	}
	return fates
}

func TestEveryOffsetOfAnyRangeOfTransactionsIsAccountedFor(t *testing.T) {
	t.Parallel()
	b, random := start(t), rand.New(rand.NewPCG(1, 2))
	fates := interleave(t, b, random)
	for _, level := range []string{"", "READ_UNCOMMITTED"} {
		source := b.source("orders")
		source.IsolationLevel = level
		topic := open(t, source, kafka.Options{})
		for from := range fates {
			to := from + 1 + random.IntN(len(fates)-from)
			var want []string
			var wantTally kafka.Tally
			for offset := from; offset < to; offset++ {
				switch {
				case fates[offset] == "marker":
					wantTally.Markers++
				case fates[offset] == "aborted" && level == "":
					wantTally.Aborted++
				default:
					want = append(want, fmt.Sprintf("%-9000d", offset))
					wantTally.Records, wantTally.Bytes = wantTally.Records+1, wantTally.Bytes+9000
				}
			}
			got, tally, err := values(t.Context(), topic, span(0, int64(from), int64(to)))
			if must(t, err); !slices.Equal(got, want) || tally != wantTally {
				t.Fatalf("%q, %d to %d: got %+v, want %+v", level, from, to, tally, wantTally)
			}
		}
	}
}

func TestAnOpenTransactionEndsTheReadWithItsCause(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.fill(0, 2, 0)
	producer := b.client(kgo.TransactionalID("p"))
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("open")).FirstErr())
	topic := b.impatient()
	got, _, err := values(t.Context(), topic, span(0, 0, 3))
	if !errors.Is(err, kafka.ErrStalled) || !strings.Contains(err.Error(), "still open at offset 2") || len(got) != 2 {
		t.Errorf("got %q, %v", got, err)
	}
	if held, err := topic.Offsets(t.Context()); err != nil || held[0].To != 2 {
		t.Errorf("the topic holds %v, %v", held, err)
	}
}

func TestCompactedOffsetsAreHoles(t *testing.T) {
	t.Parallel()
	b := start(t)
	must(t, b.CreateTopic("state", 1, map[string]string{"cleanup.policy": "compact"}))
	producer := b.client()
	for _, batch := range []string{"abb", "b", "b", "cb", "d"} {
		var records []*kgo.Record
		for key := range strings.SplitSeq(batch, "") {
			records = append(records, &kgo.Record{Topic: "state", Key: []byte(key), Value: []byte(key)})
		}
		must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	}
	b.Compact()
	topic := b.topic("state")
	for r, want := range map[kafka.Range]string{span(0, 0, 8): "acbd", span(0, 0, 4): "a", span(0, 2, 5): "", span(0, 3, 6): "c"} {
		got, tally, err := values(t.Context(), topic, r)
		if must(t, err); strings.Join(got, "") != want || tally.Holes != r.To-r.From-int64(len(want)) {
			t.Errorf("%v gives %q, %+v", r, got, tally)
		}
	}
}

// sendNothing makes every fetch come back empty from a partition that ends at offset 5.
func sendNothing(b broker) {
	b.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		asked, resp := req.(*kmsg.FetchRequest).Topics[0], req.ResponseKind().(*kmsg.FetchResponse)
		resp.Topics = []kmsg.FetchResponseTopic{{
			Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 5, LastStableOffset: 5}},
		}}
		return resp, nil, true
	})
}

func TestAnEmptyTailIsAHoleOnlyInACompactedTopic(t *testing.T) {
	t.Parallel()
	b := start(t)
	must(t, b.CreateTopic("state", 1, map[string]string{"cleanup.policy": "compact"}))
	sendNothing(b)
	if _, tally, err := values(t.Context(), b.topic("state"), span(0, 2, 5)); err != nil || tally != (kafka.Tally{Holes: 3}) {
		t.Errorf("compacted: got %+v, %v", tally, err)
	}
	if _, tally, err := values(t.Context(), b.impatient(), span(0, 2, 5)); !errors.Is(err, kafka.ErrStalled) || tally != (kafka.Tally{}) {
		t.Errorf("not compacted: got %+v, %v", tally, err)
	}
}

func TestOffsetsThatAreNotThereAreNeverReplaced(t *testing.T) {
	t.Parallel()
	b := start(t, kfake.AllowAutoTopicCreation())
	b.fill(0, 10, 0)
	must(t, b.DeleteRecords("orders", 0, 6))
	topic := b.topic("orders")
	got, _, err := values(t.Context(), topic, span(0, 8, 9), span(0, 2, 9))
	if expired, ok := errors.AsType[*kafka.ExpiredError](err); !ok || *expired != (kafka.ExpiredError{Topic: "orders", From: 2, Start: 6}) || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
	for r, want := range map[kafka.Range]error{
		span(0, 8, 11): kafka.ErrBeyondEnd, span(0, 10, 11): kafka.ErrBeyondEnd, span(0, 50, 60): kafka.ErrBeyondEnd, span(2, 0, 1): kafka.ErrGone,
	} {
		if got, _, err := values(t.Context(), topic, r); !errors.Is(err, want) || got != nil {
			t.Errorf("%v gives %q, %v", r, got, err)
		}
	}
	if _, _, err := values(t.Context(), topic, span(0, -2, 9)); err == nil {
		t.Error("a negative offset was read")
	}
	must(t, b.DeleteTopic("orders"))
	if _, _, err := values(t.Context(), topic, span(0, 8, 9)); !errors.Is(err, kafka.ErrGone) || b.TopicInfo("orders") != nil {
		t.Errorf("a deleted topic gives %v", err)
	}
}

func TestATopicThatIsReplacedDuringAReadIsGone(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.fill(0, 50, 0)
	topic := b.topic("orders")
	var ranges []kafka.Range
	for i := range int64(50) {
		ranges = append(ranges, span(0, i, i+1))
	}
	_, err := topic.Read(t.Context(), ranges, func(r *kafka.Record) error {
		if r.Offset == 0 {
			must(t, errors.Join(b.DeleteTopic("orders"), b.CreateTopic("orders", 2, nil)))
			b.fill(0, 50, 10)
		}
		if len(r.Value) == 10 {
			t.Errorf("offset %d is from the new topic", r.Offset)
		}
		return nil
	})
	if !errors.Is(err, kafka.ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestAReadRidesOutMovingLeadersAndLostConnections(t *testing.T) {
	t.Parallel()
	const n = 30_000
	b := start(t)
	b.fill(0, n, 1000, kgo.ProducerBatchCompression(kgo.NoCompression()))
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.KafkaStorageError, Count: 2})
	b.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("drop"), true })
	fetches := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	next := int64(0)
	_, err := b.topic("orders").Read(t.Context(), []kafka.Range{span(0, 0, n)}, func(r *kafka.Record) error {
		if r.Offset != next {
			return fmt.Errorf("offset %d came in place of %d", r.Offset, next)
		}
		if next++; next%5000 == 1 {
			return b.MoveTopicPartition("orders", 0, 1-b.LeaderFor("orders", 0))
		}
		return nil
	})
	if must(t, err); next != n || fetches.Hits() < 8 {
		t.Errorf("read %d records in %d fetches", next, fetches.Hits())
	}
}

func TestTheCallerCanStopARead(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.fill(0, 20_000, 1000)
	topic, all, enough := b.topic("orders"), []kafka.Range{span(0, 0, 20_000)}, errors.New("enough")
	if tally, err := topic.Read(t.Context(), all, func(*kafka.Record) error { return enough }); !errors.Is(err, enough) || tally.Records != 1 {
		t.Errorf("got %+v, %v", tally, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := topic.Read(ctx, all, func(*kafka.Record) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestABrokerThatNeverAnswersIsUnreachable(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { b.KeepControl(); return nil, nil, true })
	if _, _, err := values(t.Context(), b.impatient(), span(0, 0, 1)); !errors.Is(err, kafka.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestASmallRangeCostsOneSmallFetchAndNothingElse(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.fill(0, 100, 0)
	topic := b.topic("orders")
	_, _, err := values(t.Context(), topic, span(0, 0, 1))
	must(t, err)
	var small, others atomic.Int64
	b.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if fetch, ok := req.(*kmsg.FetchRequest); ok && fetch.Topics[0].Partitions[0].PartitionMaxBytes < 64<<10 {
			small.Add(1)
		} else if req.Key() != kmsg.Metadata.Int16() { // the clients refresh it by themselves
			others.Add(1)
		}
		return nil, nil, false
	})
	for i := range int64(100) {
		_, _, err := values(t.Context(), topic, span(0, i, i+1))
		must(t, err)
	}
	if small.Load() != 100 || others.Load() != 0 {
		t.Errorf("%d small fetches and %d other requests", small.Load(), others.Load())
	}
}

func TestPolicyFollowsTheCleanupPolicy(t *testing.T) {
	t.Parallel()
	b := start(t)
	for i, c := range []struct {
		cleanup, ms string
		want        kafka.Policy
	}{
		{"delete", "3600000", kafka.Policy{Retention: time.Hour, RetentionBytes: 5000}},
		{"delete", "-1", kafka.Policy{Retention: -1, RetentionBytes: 5000}},
		{"delete", "9223372036854775807", kafka.Policy{Retention: -1, RetentionBytes: 5000}},
		{"compact", "3600000", kafka.Policy{Compacted: true, Retention: -1, RetentionBytes: -1}},
		{"compact,delete", "3600000", kafka.Policy{Compacted: true, Retention: time.Hour, RetentionBytes: 5000}},
	} {
		name := fmt.Sprint("t", i)
		must(t, b.CreateTopic(name, 1, map[string]string{"cleanup.policy": c.cleanup, "retention.ms": c.ms, "retention.bytes": "5000"}))
		if got, err := b.topic(name).Policy(t.Context()); err != nil || got != c.want {
			t.Errorf("%s, %s: got %+v, %v", c.cleanup, c.ms, got, err)
		}
	}
}

// BenchmarkRead reports the reader's rate as a share of a plain consumer's, over the same records.
func BenchmarkRead(b *testing.B) {
	const n = 500_000
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "snappy": kgo.SnappyCompression()} {
		b.Run(name, func(b *testing.B) {
			c := start(b)
			c.fill(0, n, 240, kgo.ProducerBatchCompression(codec))
			c.fill(1, n, 240, kgo.ProducerBatchCompression(codec))
			var ours, bare time.Duration
			for b.Loop() {
				began := time.Now()
				tally, err := c.topic("orders").Read(b.Context(), []kafka.Range{span(0, 0, n), span(1, 0, n)}, func(*kafka.Record) error { return nil })
				if err != nil || tally.Records != 2*n {
					b.Fatal(tally, err)
				}
				ours, began = ours+time.Since(began), time.Now()
				consumer := c.client(kgo.ConsumeTopics("orders"))
				for seen := 0; seen < 2*n; {
					consumer.PollFetches(b.Context()).EachRecord(func(*kgo.Record) { seen++ })
				}
				bare += time.Since(began)
			}
			b.ReportMetric(2*n*float64(b.N)/ours.Seconds(), "records/s")
			b.ReportMetric(bare.Seconds()/ours.Seconds(), "x-consumer")
		})
	}
}
