package simcluster_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/test/simcluster"
)

func order(key, value string) *kgo.Record {
	return &kgo.Record{Topic: "orders", Key: []byte(key), Value: []byte(value)}
}

func TestOnlyCommittedTransactionsAreLoaded(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Partitions: 1})
	f.createJob(commas, tolerant)
	f.Round()
	must(t, f.ProduceTransaction(false, order("a", "1,aborted")))
	must(t, f.ProduceTransaction(true, order("b", "2,kept"), &kgo.Record{Topic: "orders", Key: []byte("tombstone")}))
	end, err := f.BeginTransaction(order("c", "3,late"))
	must(t, err)
	f.produce(0, "4,behind")
	f.Drain()
	equal(t, "rows while a transaction is open", f.orders(), "2,kept")
	equal(t, "next offset", f.Job("app", "j").Next[0], 5)

	must(t, end(true))
	f.Drain()
	equal(t, "rows", f.orders(), "2,kept 3,late 4,behind")
	equal(t, "next offset", f.Job("app", "j").Next[0], 8)
}

func TestCompactedAndDeletedMessagesAreGone(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Partitions: 1})
	for i, key := range []string{"a", "b", "c", "b", "d"} {
		must(t, f.ProduceRecords(order(key, strconv.Itoa(i)+","+key)))
	}
	must(t, f.Compact("orders"))
	must(t, f.DeleteRecords("orders", 0, 1))
	f.exec(f.jobSQL("orders", commas, tolerant, `, "property.kafka_default_offsets" = "OFFSET_BEGINNING"`))
	f.Drain()
	equal(t, "rows", f.orders(), "2,c 3,b 4,d")
}

func TestKafkaOutages(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Partitions: 1})
	f.createJob(commas, tolerant)
	f.Round()
	reachable := func(patience time.Duration) bool {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.KafkaAddr()))
		must(t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		return client.Ping(ctx) == nil
	}
	for i, fault := range []func(){f.IsolateKafka, f.HangKafka} {
		fault()
		equal(t, "reachable", reachable(200*time.Millisecond), false)
		equal(t, "outcome", f.load(strconv.Itoa(i)+",a").Outcome, simcluster.Committed)
		f.StartKafka()
		equal(t, "reachable", reachable(time.Minute), true)
	}
	f.StopKafka()
	f.Round()
	contains(t, "reason", f.job()["ReasonOfStateChanged"], "Job failed to fetch all current partition")
	f.Heal()
	equal(t, "reachable", reachable(time.Minute), true)
	f.exec("RESUME ROUTINE LOAD FOR app.j")
	equal(t, "outcome", f.load("3,c").Outcome, simcluster.Committed)
}
