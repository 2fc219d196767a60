// Package kafka reads ranges of a job's topic and writes to topics. It joins no consumer group and commits nothing.
// Start with [NewPool] and [Pool.Topic].
package kafka

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/starrocks"
)

// Options configure a [Pool].
type Options struct {
	// Clusters are tried in order. Brokers that none of them names are dialed with no TLS and no login.
	Clusters []Cluster
	// Timeout is how long a call may go without progress. The default is 30 s.
	Timeout time.Duration
}

// Cluster is how to reach one Kafka cluster.
type Cluster struct {
	Brokers   []string // as jobs name them, in the form of [Address]; * is any text
	Addresses []string // dialed in their place, if set
	TLS       *tls.Config
	SASL      SASL
	Registry  Registry
	// JobSecrets are the values that SHOW masks, by their names in CREATE ROUTINE LOAD, such as property.sasl.password.
	JobSecrets map[string]string
}

// Pool holds one client for each set of brokers. It is safe for concurrent use.
type Pool struct {
	opts Options

	mu      sync.Mutex
	clients map[string]*client // nil once closed
}

// NewPool does not connect.
func NewPool(opts Options) *Pool {
	opts.Timeout = cmp.Or(opts.Timeout, 30*time.Second)
	return &Pool{opts: opts, clients: map[string]*client{}}
}

// Close ends every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.clients {
		c.Close()
	}
	p.clients = nil
}

// Address returns a broker as host:port in lower case, without the protocol that librdkafka allows before it.
func Address(broker string) string {
	broker = strings.ToLower(strings.TrimSpace(broker))
	if _, rest, ok := strings.Cut(broker, "://"); ok {
		broker = rest
	}
	if _, _, err := net.SplitHostPort(broker); err != nil {
		return net.JoinHostPort(strings.Trim(broker, "[]"), "9092")
	}
	return broker
}

func (c Cluster) names(broker string) bool {
	return slices.ContainsFunc(c.Brokers, func(pattern string) bool {
		matched, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), broker) // a bad pattern matches nothing
		return matched
	})
}

// route is the cluster that a job belongs to, and the job's brokers that it does and does not name.
type route struct {
	index int // in Options.Clusters, or -1
	Cluster
	named, others []string
}

func (p *Pool) route(source starrocks.Source) route {
	var brokers []string
	for _, broker := range source.Brokers {
		brokers = append(brokers, Address(broker))
	}
	brokers = slices.Compact(slices.Sorted(slices.Values(brokers)))
	for i, c := range p.opts.Clusters {
		if named := slices.DeleteFunc(slices.Clone(brokers), func(b string) bool { return !c.names(b) }); len(named) > 0 {
			return route{i, c, named, slices.DeleteFunc(brokers, c.names)}
		}
	}
	return route{index: -1, named: brokers}
}

// Topic returns a source's topic, at its isolation level. It is cheap and does not connect. For another topic of the
// same cluster, pass a copy of the source with that name.
func (p *Pool) Topic(source starrocks.Source) (*Topic, error) {
	if source.Type != "KAFKA" || len(source.Brokers) == 0 || source.Topic == "" {
		return nil, ErrNotKafka
	}
	r := p.route(source)
	// Anyone who can create a job can list a host beside the real brokers, so the others are never dialed.
	seeds := r.named
	if len(r.Addresses) > 0 {
		seeds = r.Addresses
	}
	key := fmt.Sprint(r.index, seeds)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients == nil {
		return nil, errors.New("the Kafka clients are closed")
	}
	if p.clients[key] == nil {
		c, err := newClient(r, seeds, p.opts.Timeout)
		if err != nil {
			return nil, fmt.Errorf("use the brokers %s: %w", strings.Join(seeds, ","), err)
		}
		p.clients[key] = c
	}
	return &Topic{p.clients[key], source.Topic, !strings.EqualFold(source.IsolationLevel, "read_uncommitted")}, nil
}

// Registry returns a job's schema registry. Credentials come only with the URL that they were configured beside.
func (p *Pool) Registry(source starrocks.Source) Registry {
	if r := p.route(source).Registry; r.URL != "" {
		return r
	}
	return Registry{URL: source.RegistryURL}
}

// JobSecrets returns the configured secrets for a CREATE ROUTINE LOAD on a source, if any. StarRocks would send them
// to all of its brokers, so it is an error if the cluster names only some.
func (p *Pool) JobSecrets(source starrocks.Source) (map[string]string, error) {
	r := p.route(source)
	if len(r.JobSecrets) > 0 && len(r.others) > 0 {
		return nil, fmt.Errorf("the job would send the secrets of kafka.clusters[%d] to %s: if it should, add that to kafka.clusters[%[1]d].brokers",
			r.index, strings.Join(r.others, ","))
	}
	return maps.Clone(r.JobSecrets), nil
}

var secretProperty = regexp.MustCompile(`(?i)password|secret|jaas|key\.pem|ssl_key|token|oauthbearer\.config`)

// IsSecret reports whether a job's Kafka property may hold a secret. StarRocks masks only some of those.
func IsSecret(property string) bool { return secretProperty.MatchString(property) }

type client struct {
	*kgo.Client
	seeds   string
	section string // of the config, for messages; empty if none applies
	timeout time.Duration

	topicIDs sync.Map // by name, of the topics produced to
}

func newClient(r route, seeds []string, timeout time.Duration) (*client, error) {
	c := &client{seeds: strings.Join(seeds, ","), timeout: timeout}
	if r.index >= 0 {
		c.section = fmt.Sprintf("kafka.clusters[%d]", r.index)
	}
	opts := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID("srdlq"), kgo.DisableClientMetrics(), kgo.DialTimeout(timeout / 3),
		// Few and quick, so that a cluster that is down is reported at once and with its cause.
		kgo.RequestRetries(len(seeds) + 2), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
		kgo.MetadataMinAge(5 * retryPause),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(5 * time.Millisecond), kgo.ProducerBatchMaxBytes(maxRecordBytes),
		// Otherwise a record that was sent and not answered would outlive its context.
		kgo.AllowIdempotentProduceCancellation(),
	}
	if r.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(r.TLS))
	}
	if r.SASL.Mechanism != "" {
		mechanism, err := r.SASL.mechanism(timeout)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	var err error
	c.Client, err = kgo.NewClient(opts...)
	return c, err
}
