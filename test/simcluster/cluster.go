// Package simcluster is a simulated StarRocks cluster with a Kafka broker and a schema registry beside it, all on loopback ports.
//
// It is driven as a real cluster is, over MySQL, HTTP and Kafka's protocol, and has the caps, losses and wording of
// the release it imitates. Begin with [Start]. Tests can also run one [Cluster.Round] of tasks at a time, move the
// clock, inject faults (undone by [Cluster.Heal]), and ask what really happened with [Cluster.Job].
package simcluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// Options configure a cluster. The zero value is a 3.5 cluster of one FE and three BEs whose rounds are manual.
type Options struct {
	Version  schema.Version
	FEs, BEs int
	// Tick is the time between rounds of tasks. With zero, tasks run only in [Cluster.Round].
	Tick time.Duration
	// Seed decides the tasks' UUIDs, their BEs, and how partitions interleave.
	Seed uint64
	// MaxTaskMessages is the most messages that one task consumes. Zero means all there are.
	MaxTaskMessages int
	// ShuffleEnds has the tasks of a round end in a random order, and not in the order they began.
	ShuffleEnds bool
	// SharedData makes the BEs compute nodes, and adds the Warehouse columns.
	SharedData bool
	// TimeZone is the global time_zone and the hosts' own. The default is Etc/UTC.
	TimeZone string

	// TLS is offered on the MySQL ports. See [SelfSignedTLS].
	TLS *tls.Config
	// InternalHosts makes each BE advertise a Kubernetes-style name, which does not resolve, with its real port.
	InternalHosts bool
	// BEAuth is enable_http_auth: error logs need Basic credentials. It needs 4.2.
	BEAuth bool
	// RandomLogSuffix ends each error log's name with 32 random digits. It needs 4.2.
	RandomLogSuffix bool
	// RejectedRecordSync is enable_rejected_record_sync. It needs 4.2.
	RejectedRecordSync bool

	// Partitions is the number of partitions of a topic that appears on first use. The default is 3.
	Partitions int
	// Kafka holds further options of the broker, such as TLS and SASL. Give thousands of topics here, with
	// kfake.SeedTopics: creating one takes time in proportion to those there are.
	Kafka []kfake.Opt
	// KafkaClient holds what the cluster's own client needs to be let in by such a broker.
	KafkaClient []kgo.Opt
	// RegistryAuth, as user:password, makes the schema registry ask for it. A job must then have it in its URL.
	RegistryAuth string

	// SQLLog gets one line for each statement received over MySQL's protocol: its text as a JSON string.
	SQLLog io.Writer
	// ForgetTasks leaves [Job.Tasks] empty, which saves memory in a long run.
	ForgetTasks bool
}

// Cluster is a running cluster. Its methods are safe for concurrent use. Nodes are numbered from 0.
type Cluster struct {
	opts     Options
	wh       *warehouse.Warehouse
	kafka    *kfake.Cluster
	client   *kgo.Client
	brokers  sync.Map // a *brokerPort by its address
	registry registry
	fes      []*frontend
	bes      []*backend
	hostZone *time.Location
	started  time.Time

	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	closing   sync.Once
	skew      atomic.Int64 // the cluster's clock less the real one
	redirects atomic.Int64
	traffic   traffic
	roundMu   sync.Mutex // one round at a time; taken before mu

	// mu guards what follows, and the jobs, transactions and logs reached from it. Session.Exec calls back into
	// the cluster, so it is the one part of the warehouse that must not be entered with mu held.
	mu          sync.Mutex
	rng         *rand.Rand
	lastID      int64
	lastTxnID   int64
	leader      int
	config      map[string]string
	loadProfile bool // the global enable_load_profile
	recordSync  bool // the BEs' enable_rejected_record_sync
	dbs         map[int64]*database
	jobs        []*job  // every job there has been, oldest first
	taskList    []*load // tasks and Stream Loads; in the leader's memory only
	inserts     []*load // journaled
	history     []historyRow
	records     []rejectedRecord
	chores      chores
	faults      faults
	rules       ingest.Rules
}

// Start starts an empty cluster whose user root has no password.
func Start(opts Options) (*Cluster, error) {
	opts.Version = cmp.Or(opts.Version, schema.V35)
	opts.FEs, opts.BEs, opts.Partitions = cmp.Or(opts.FEs, 1), cmp.Or(opts.BEs, 3), cmp.Or(opts.Partitions, 3)
	opts.TimeZone = cmp.Or(opts.TimeZone, "Etc/UTC")
	if err := opts.validate(); err != nil {
		return nil, err
	}
	c := &Cluster{
		opts: opts, started: time.Now(), rng: rand.New(rand.NewPCG(opts.Seed, 1)), lastID: 50000, lastTxnID: 1000,
		config: defaultConfig(opts.Version), recordSync: opts.RejectedRecordSync, dbs: map[int64]*database{}, faults: noFaults(),
	}
	c.chores = newChores(c.started)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.start(); err != nil {
		c.Close()
		return nil, fmt.Errorf("start simulated cluster: %w", err)
	}
	return c, nil
}

func (o Options) validate() error {
	switch {
	case !slices.Contains(schema.Versions(), o.Version):
		return fmt.Errorf("version is %s, must be one of %v", o.Version, schema.Versions())
	case min(o.FEs, o.BEs, o.Partitions, o.MaxTaskMessages) < 0 || o.Tick < 0:
		return fmt.Errorf("none of FEs, BEs, Partitions, MaxTaskMessages and Tick may be negative")
	case o.Version < schema.V42 && (o.BEAuth || o.RandomLogSuffix || o.RejectedRecordSync):
		return fmt.Errorf("version is %s, but BEAuth, RandomLogSuffix and RejectedRecordSync need 4.2", o.Version)
	}
	return nil
}

func (c *Cluster) start() (err error) {
	if c.hostZone, err = warehouse.ParseZone(c.opts.TimeZone); err != nil {
		return err
	}
	c.wh, err = warehouse.Open(warehouse.Options{
		Version: c.opts.Version, Release: c.release(), SharedData: c.opts.SharedData, TimeZone: c.opts.TimeZone,
		Now: c.Now, LiveBackends: func() int { return len(c.liveBackends()) }, OnWrite: c.onWrite,
	})
	if err != nil {
		return err
	}
	c.registerSystemTables()
	if err := c.startKafka(); err != nil {
		return err
	}
	if err := c.startNodes(); err != nil {
		return err
	}
	if err := c.startRegistry(); err != nil {
		return err
	}
	if c.opts.Tick > 0 {
		c.workers.Go(c.tick)
	}
	return nil
}

func (c *Cluster) tick() {
	ticker := time.NewTicker(c.opts.Tick)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			c.Round()
		}
	}
}

// Close stops the cluster, and returns when its goroutines have. It may be called more than once.
func (c *Cluster) Close() {
	c.closing.Do(func() {
		c.cancel()
		c.closeNodes()
		if c.registry.port != nil {
			c.registry.port.Close()
		}
		c.workers.Wait()
		c.roundMu.Lock()
		defer c.roundMu.Unlock()
		if c.client != nil {
			c.client.Close()
		}
		if c.kafka != nil {
			c.kafka.Close()
		}
		if c.wh != nil {
			_ = c.wh.Close() // it only frees memory
		}
	})
}

// Version returns the release line that the cluster imitates.
func (c *Cluster) Version() schema.Version { return c.opts.Version }

func (c *Cluster) since(v schema.Version) bool { return c.opts.Version >= v }

func (c *Cluster) release() string {
	patch := map[schema.Version]int{schema.V31: 17, schema.V33: 13}[c.opts.Version]
	return fmt.Sprintf("%s.%d-5c0ffee", c.opts.Version, patch)
}

// Now returns the cluster's time: the real one, plus what Advance has added.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// Advance moves the cluster's clock forward, and does what has come due: logs and labels expire, and
// loads_history and rejected_records are synced. It runs no tasks.
func (c *Cluster) Advance(d time.Duration) {
	c.skew.Add(int64(d))
	c.locked(c.doChores)
}

func (c *Cluster) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// Row is one row of a result, by column name. A NULL is left out, so it reads as "".
type Row map[string]string

// Exec runs statements as root, one after another in one session, and stops at the first error.
// Like Query it does not use the network, so it is neither logged nor counted and no hook sees it.
// Of the faults, only those of a database affect it.
func (c *Cluster) Exec(statements ...string) error {
	session := c.wh.Session(rootUser)
	for _, sql := range statements {
		if _, err := c.execute(c.ctx, session, sql); err != nil {
			return fmt.Errorf("%.80s: %w", sql, err)
		}
	}
	return nil
}

// Query runs one statement as root, in a session without a current database, and returns its rows.
func (c *Cluster) Query(sql string) ([]Row, error) {
	result, err := c.execute(c.ctx, c.wh.Session(rootUser), sql)
	if err != nil {
		return nil, fmt.Errorf("%.80s: %w", sql, err)
	}
	rows := make([]Row, len(result.Rows))
	for i, values := range result.Rows {
		rows[i] = Row{}
		for k, v := range values {
			if v.Valid {
				rows[i][result.Columns[k].Name] = v.Text
			}
		}
	}
	return rows, nil
}

// SetPassword changes a user's password. For an LDAP user it stands in for the directory.
func (c *Cluster) SetPassword(user, password string) error { return c.wh.SetPassword(user, password) }
