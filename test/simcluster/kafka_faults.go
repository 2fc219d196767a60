package simcluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// brokerPort is a broker's port, with a second one behind it that only the cluster's own client knows.
type brokerPort struct {
	*gate
	inner     *gate
	conns     chan net.Conn
	closed    chan struct{}
	closing   sync.Once
	accepting sync.WaitGroup
}

func (c *Cluster) listenAsBroker(string, string) (net.Listener, error) {
	ctx := context.WithoutCancel(c.ctx) // the broker must outlast its client, which says goodbye
	outer, err := openGate(ctx)
	if err != nil {
		return nil, err
	}
	inner, err := openGate(ctx)
	if err != nil {
		outer.Close()
		return nil, err
	}
	p := &brokerPort{gate: outer, inner: inner, conns: make(chan net.Conn), closed: make(chan struct{})}
	p.accepting.Go(func() { p.pipe(outer) })
	p.accepting.Go(func() { p.pipe(inner) })
	c.brokers.Store(outer.Addr().String(), p)
	return p, nil
}

func (p *brokerPort) pipe(g *gate) {
	for conn, err := g.Accept(); err == nil; conn, err = g.Accept() {
		select {
		case p.conns <- conn:
		case <-p.closed:
			conn.Close()
		}
	}
}

func (p *brokerPort) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *brokerPort) Close() error {
	p.closing.Do(func() { close(p.closed) })
	p.inner.Close()
	defer p.accepting.Wait()
	return p.gate.Close()
}

func (c *Cluster) dialBroker(ctx context.Context, network, address string) (net.Conn, error) {
	if p, ok := c.brokers.Load(address); ok {
		address = p.(*brokerPort).inner.Addr().String()
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (c *Cluster) eachBroker(f func(*gate)) {
	for _, p := range c.brokers.Range {
		f(p.(*brokerPort).gate)
	}
}

// IsolateKafka puts the broker out of the clients' reach, until StartKafka: its port resets every connection.
// Jobs still read, and Produce still works, unless [Options.KafkaClient] is set.
func (c *Cluster) IsolateKafka() { c.eachBroker(func(g *gate) { g.setShut(true) }) }

// HangKafka is IsolateKafka with a broker that accepts connections and answers nothing.
func (c *Cluster) HangKafka() { c.eachBroker((*gate).hang) }

// StopKafka is IsolateKafka for the jobs too: in the next round they pause as for BreakTopic.
func (c *Cluster) StopKafka() {
	c.IsolateKafka()
	c.locked(func() { c.faults.kafkaDown = true })
}

// StartKafka undoes StopKafka, IsolateKafka and HangKafka.
func (c *Cluster) StartKafka() {
	c.eachBroker(func(g *gate) { g.setShut(false) })
	c.locked(func() { c.faults.kafkaDown = false })
}

// ProduceTransaction is ProduceRecords in one Kafka transaction, which is then committed or aborted.
// Its marker takes one more offset in each partition that it wrote to.
func (c *Cluster) ProduceTransaction(commit bool, records ...*kgo.Record) error {
	end, err := c.BeginTransaction(records...)
	if err != nil {
		return err
	}
	return end(commit)
}

// BeginTransaction produces records in a transaction that stays open until end is called, which it must be.
// Until then a read_committed reader gets no further than its first record.
func (c *Cluster) BeginTransaction(records ...*kgo.Record) (end func(commit bool) error, err error) {
	client, err := kgo.NewClient(slices.Concat(c.clientOptions(),
		[]kgo.Opt{kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(10 * time.Minute)})...)
	if err != nil {
		return nil, err
	}
	if err = client.BeginTransaction(); err == nil {
		err = c.produce(client, records)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return func(commit bool) error {
		defer client.Close()
		ctx, cancel := context.WithTimeout(c.ctx, time.Minute)
		defer cancel()
		return client.EndTransaction(ctx, kgo.TransactionEndTry(commit))
	}, nil
}

// DeleteRecords removes the messages of a partition below an offset, as retention does.
func (c *Cluster) DeleteRecords(topic string, partition int32, below int64) error {
	return c.kafka.DeleteRecords(topic, partition, below)
}

// Compact makes a topic a compacted one, and compacts it now: of the messages with one key, only the last is left.
// As Kafka spares its active segment, each partition's last batch is spared. Messages without a key are removed.
func (c *Cluster) Compact(topic string) error {
	ctx, cancel := context.WithTimeout(c.ctx, kafkaTimeout)
	defer cancel()
	responses, err := kadm.NewClient(c.client).AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, topic)
	if err == nil {
		_, err = responses.On(topic, func(r *kadm.AlterConfigsResponse) error { return r.Err })
	}
	if err != nil {
		return fmt.Errorf("compact topic %s: %w", topic, err)
	}
	c.kafka.Compact()
	return nil
}
