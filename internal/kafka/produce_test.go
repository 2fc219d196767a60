package kafka_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/srdlq/srdlq/internal/kafka"
)

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func one(value string) []*kafka.Record { return []*kafka.Record{{Value: []byte(value)}} }

func TestARecordThatIsTooLargeFailsAlone(t *testing.T) {
	t.Parallel()
	b := start(t)
	must(t, b.CreateTopic("small", 1, map[string]string{"max.message.bytes": "5000"}))
	lazy := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		return r.(*kmsg.ProduceRequest).Acks != -1
	}})
	var records []*kafka.Record
	var want []string
	for i := range 40 {
		records = append(records, one(fmt.Sprint(i))...)
		if size, large := map[int]int{0: 6000, 17: 6000, 18: 2 << 20, 39: 6000}[i]; large {
			records[i].Value = noise(size)
		} else {
			want = append(want, fmt.Sprint(i))
		}
	}
	topic := b.topic("small")
	for i, err := range topic.Produce(t.Context(), records) {
		if at := slices.Index(want, fmt.Sprint(i)); at < 0 && !errors.Is(err, kafka.ErrTooLarge) || at >= 0 && (err != nil || records[i].Offset != int64(at)) {
			t.Errorf("record %d is at %d: %v", i, records[i].Offset, err)
		}
	}
	if got, _, err := values(t.Context(), topic, span(0, 0, b.PartitionInfo("small", 0).HighWatermark)); err != nil || !slices.Equal(got, want) {
		t.Errorf("the topic holds %q, %v", got, err)
	}
	if lazy.Hits() > 0 {
		t.Error("a request did not wait for all replicas")
	}
}

func TestOnlyTheBrokerLimitsARecord(t *testing.T) {
	t.Parallel()
	b := start(t)
	must(t, b.CreateTopic("large", 1, map[string]string{"max.message.bytes": "9000000"}))
	topic, value := b.topic("large"), string(noise(6<<20))
	must(t, topic.Produce(t.Context(), one(value))[0])
	if got, _, err := values(t.Context(), topic, span(0, 0, 1)); err != nil || got[0] != value {
		t.Errorf("it was not read back: %v", err)
	}
}

func TestProducingGivesUpAndThenWorksAgain(t *testing.T) {
	t.Parallel()
	b := start(t)
	topic := b.impatient()
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	if err := topic.Produce(t.Context(), one("a"))[0]; !errors.Is(err, kafka.ErrStalled) {
		t.Errorf("got %v", err)
	}
	fault.Remove()
	must(t, topic.Produce(t.Context(), one("b"))[0])
}

func TestATopicIsCreatedOnlyWhenAskedAndCanBeCreatedAgain(t *testing.T) {
	t.Parallel()
	b := start(t, kfake.AllowAutoTopicCreation())
	topic := b.topic("new")
	for _, partitions := range []int32{3, 1} {
		if err := topic.Produce(t.Context(), one("a"))[0]; !errors.Is(err, kafka.ErrGone) {
			t.Fatalf("got %v", err)
		}
		must(t, topic.Create(t.Context(), kafka.Layout{Partitions: partitions, Replication: 2, Retention: time.Hour}))
		must(t, topic.Create(t.Context(), kafka.Layout{}))
		must(t, topic.Produce(t.Context(), one("a"))[0])
		policy, err := topic.Policy(t.Context())
		if must(t, err); policy.Retention != time.Hour || len(b.PartitionInfos("new")) != int(partitions) || b.TopicInfo("new").NumReplicas != 2 {
			t.Errorf("got %+v, %+v", policy, b.TopicInfo("new"))
		}
		must(t, b.DeleteTopic("new"))
	}
	if err := topic.Create(t.Context(), kafka.Layout{Replication: 9}); !errors.Is(err, kerr.InvalidReplicationFactor) {
		t.Errorf("got %v", err)
	}
}
