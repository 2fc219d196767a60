package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/kafka"
)

// Kafka is how to reach the jobs' brokers, and whether to recover rows from them.
type Kafka struct {
	Recover  bool           `yaml:"recover"`
	Budget   Budget         `yaml:"budget"`
	Timeout  Duration       `yaml:"timeout"`
	Clusters []KafkaCluster `yaml:"clusters"`
}

// Budget is what recovery may spend for each job and hour.
type Budget struct {
	Letters int64 `yaml:"letters"`
	Read    Size  `yaml:"read"`
	Trial   Size  `yaml:"trial"`
}

func (b *Budget) defaults() { b.Letters, b.Read, b.Trial = 2_000_000, 16*GiB, GiB }

func (b *Budget) validate(c *checker) { atLeast(c, "letters", b.Letters, 0) }

// KafkaCluster is a [kafka.Cluster].
type KafkaCluster struct {
	Brokers    []string       `yaml:"brokers"`
	Addresses  []string       `yaml:"addresses"`
	TLS        TLS            `yaml:"tls"`
	SASL       KafkaSASL      `yaml:"sasl"`
	Registry   SchemaRegistry `yaml:"registry"`
	JobSecrets []JobSecret    `yaml:"job_secrets"`
}

// KafkaSASL is a [kafka.SASL].
type KafkaSASL struct {
	Mechanism  kafka.Mechanism   `yaml:"mechanism"`
	User       string            `yaml:"user"`
	Password   Secret            `yaml:"password"`
	Token      Secret            `yaml:"token"`
	TokenURL   string            `yaml:"token_url"`
	Scopes     []string          `yaml:"scopes"`
	Extensions map[string]string `yaml:"extensions"`
}

// SchemaRegistry is a [kafka.Registry].
type SchemaRegistry struct {
	URL      string `yaml:"url"`
	User     string `yaml:"user"`
	Password Secret `yaml:"password"`
	TLS      TLS    `yaml:"tls"`
}

// JobSecret is a property of CREATE ROUTINE LOAD that SHOW does not give back.
type JobSecret struct {
	Name  string `yaml:"name"`
	Value Secret `yaml:"value"`
}

func (k *Kafka) defaults() { k.Recover, k.Timeout = true, Duration(30*time.Second) }

func (k *Kafka) validate(c *checker) {
	atLeast(c, "timeout", k.Timeout, Duration(100*time.Millisecond))
	first := map[string]int{}
	for i, cluster := range k.Clusters {
		for _, broker := range cluster.Brokers {
			if j, ok := first[broker]; ok && j != i {
				c.fail(fmt.Sprintf("clusters[%d].brokers", i), "names %s, as clusters[%d] does: keep it in one", broker, j)
			}
			first[broker] = i
		}
	}
}

func (k *KafkaCluster) validate(c *checker) {
	if k.Brokers = brokerList(c, "brokers", k.Brokers, true); len(k.Brokers) == 0 {
		c.fail("brokers", "must name the brokers that these settings are for, as in the jobs' kafka_broker_list")
	}
	k.Addresses = brokerList(c, "addresses", k.Addresses, false)
}

// brokerList also takes a job's kafka_broker_list as it is, with commas.
func brokerList(c *checker, key string, typed []string, patterns bool) (brokers []string) {
	for broker := range strings.FieldsFuncSeq(strings.Join(typed, ","), func(r rune) bool { return strings.ContainsRune(",; \n", r) }) {
		if patterns && broker == "*" {
			broker = "*:*"
		}
		address := kafka.Address(broker)
		plain := address
		if patterns {
			plain = strings.ReplaceAll(address, "*", "1")
		}
		if _, err := hostPort(plain, "9092"); err != nil || strings.Contains(plain, "*") {
			c.fail(key, "must hold only host or host:port, such as kafka1:9092, with no user or password")
		}
		brokers = append(brokers, address)
	}
	return brokers
}

func (s *KafkaSASL) validate(c *checker) {
	hasLogin, hasToken := s.User != "" && s.Password.Reveal() != "", s.Token.Reveal() != ""
	forOAuth := hasToken || s.TokenURL != "" || len(s.Scopes)+len(s.Extensions) > 0
	if s.Mechanism == "" && s.User == "" && s.Password.Reveal() == "" && !forOAuth {
		return
	}
	s.Mechanism = kafka.Mechanism(strings.ReplaceAll(string(s.Mechanism), "_", "-"))
	mechanisms := []kafka.Mechanism{kafka.Plain, kafka.Scram256, kafka.Scram512, kafka.OAuthBearer}
	oneOf(c, "mechanism", &s.Mechanism, mechanisms...)
	switch {
	case !slices.Contains(mechanisms, s.Mechanism):
	case s.Mechanism != kafka.OAuthBearer && forOAuth:
		c.fail("mechanism", "is %s, but token, token_url, scopes and extensions are for OAUTHBEARER", s.Mechanism)
	case s.Mechanism != kafka.OAuthBearer && !hasLogin:
		c.fail("mechanism", "is %s, which needs user and password", s.Mechanism)
	case s.Mechanism == kafka.OAuthBearer && (hasToken == (s.TokenURL != "") || !hasToken && !hasLogin):
		c.fail("mechanism", "is OAUTHBEARER, which needs either token, or token_url with the client's id and secret as user and password")
	}
	credentialFreeURL(c, "token_url", s.TokenURL)
}

func (r *SchemaRegistry) validate(c *checker) {
	if r.URL == "" && (r.User != "" || r.Password.Reveal() != "" || r.TLS.Enabled) {
		c.fail("url", "must be set too, so that credentials go to no other registry that a job may name")
	}
	credentialFreeURL(c, "url", r.URL)
}

func credentialFreeURL(c *checker, key, text string) {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
		c.fail(key, "must start with http:// or https:// and hold no user or password, which have keys of their own")
	}
}

func (s *JobSecret) validate(c *checker) {
	if s.Name == "" || s.Value.Reveal() == "" {
		c.fail("", "needs a name, such as property.sasl.password, and a value")
	}
	// SHOW ROUTINE LOAD prints the names without their prefix.
	if s.Name != "confluent.schema.registry.url" && !strings.HasPrefix(s.Name, "property.") {
		s.Name = "property." + s.Name
	}
}

// OpenKafka returns a pool, which the caller must close. It does not connect.
func (c *Config) OpenKafka() *kafka.Pool {
	opts := kafka.Options{Timeout: c.Kafka.Timeout.Std()}
	for _, k := range c.Kafka.Clusters {
		s, r := k.SASL, k.Registry
		cluster := kafka.Cluster{
			Brokers: k.Brokers, Addresses: k.Addresses, TLS: k.TLS.Config(), JobSecrets: map[string]string{},
			Registry: kafka.Registry{URL: r.URL, User: r.User, Password: r.Password.Reveal(), TLS: r.TLS.Config()},
			SASL: kafka.SASL{
				Mechanism: s.Mechanism, User: s.User, Password: s.Password.Reveal(),
				Token: s.Token.Reveal(), TokenURL: s.TokenURL, Scopes: s.Scopes, Extensions: s.Extensions,
			},
		}
		for _, secret := range k.JobSecrets {
			cluster.JobSecrets[secret.Name] = secret.Value.Reveal()
		}
		opts.Clusters = append(opts.Clusters, cluster)
	}
	return kafka.NewPool(opts)
}
