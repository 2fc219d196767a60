package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// StarRocks is how to reach the cluster.
type StarRocks struct {
	Addresses     []string      `yaml:"addresses"`
	HTTPAddresses []string      `yaml:"http_addresses"`
	User          string        `yaml:"user"`
	Password      Secret        `yaml:"password"`
	LDAP          bool          `yaml:"ldap"`
	TLS           TLS           `yaml:"tls"`
	Timeout       Duration      `yaml:"timeout"`
	HostRewrites  []HostRewrite `yaml:"host_rewrites"`
}

// HostRewrite is a [starrocks.HostRewrite].
type HostRewrite struct {
	From string `yaml:"from"`
	To   string `yaml:"to"`
}

const (
	sqlPort  = "9030"
	httpPort = "8030"
)

func (s *StarRocks) defaults() {
	s.Addresses, s.User, s.Timeout = []string{"127.0.0.1:" + sqlPort}, "root", Duration(30*time.Second)
}

func (s *StarRocks) validate(c *checker) {
	if len(s.Addresses) == 0 {
		c.fail("addresses", "is empty, must name an FE as host:port")
	}
	for i, typed := range s.Addresses {
		var err error
		if s.Addresses[i], err = hostPort(typed, sqlPort); err != nil {
			c.fail(fmt.Sprintf("addresses[%d]", i), "%v", err)
		}
	}
	for i, typed := range s.HTTPAddresses {
		var err error
		if s.HTTPAddresses[i], err = httpAddress(typed); err != nil {
			c.fail(fmt.Sprintf("http_addresses[%d]", i), "%v", err)
		}
	}
	if s.User == "" {
		c.fail("user", "is empty")
	}
	atLeast(c, "timeout", s.Timeout, Duration(100*time.Millisecond))
}

func (r *HostRewrite) validate(c *checker) {
	if r.From == "" || r.To == "" || strings.Contains(r.From+r.To, "/") {
		c.fail("", "needs from and to, each a host or host:port")
	}
}

// override applies the flags. lines has the keys that the file sets.
func (s *StarRocks) override(src Sources, lines map[string]int) (problems Problems) {
	if src.StarRocksHTTP != "" {
		address, err := httpAddress(src.StarRocksHTTP)
		if err != nil {
			return Problems{"--starrocks-http " + err.Error()}
		}
		s.HTTPAddresses = []string{address}
	}
	if src.StarRocks == "" {
		return nil
	}
	typed := strings.TrimPrefix(strings.TrimSpace(src.StarRocks), "mysql://")
	if at := strings.LastIndex(typed, "@"); at >= 0 { // an LDAP user's name can hold one
		if s.User, typed = typed[:at], typed[at+1:]; strings.Contains(s.User, ":") {
			return Problems{"--starrocks must not hold a password, which other users of this machine could see: set SRDLQ_PASSWORD"}
		}
	}
	address, err := hostPort(typed, sqlPort)
	if err != nil {
		return Problems{"--starrocks " + err.Error()}
	}
	listed := slices.ContainsFunc(s.Addresses, func(a string) bool { a, _ = hostPort(a, sqlPort); return a == address })
	if lines["starrocks.addresses"] > 0 && len(s.HTTPAddresses) > 0 && src.StarRocksHTTP == "" && !listed {
		// Otherwise one cluster's rows could be loaded into another.
		problems = Problems{"--starrocks names an FE that the config file does not, so its starrocks.http_addresses may be another cluster's: also pass --starrocks-http"}
	}
	s.Addresses = []string{address}
	return problems
}

// hostPort gives an address its default port. Its errors continue a sentence that a key begins.
func hostPort(typed, defaultPort string) (string, error) {
	if strings.ContainsAny(typed, "@?") {
		return "", errors.New("must be host:port, with no user, password or parameters")
	}
	host, port, err := net.SplitHostPort(typed)
	if err != nil {
		host, port = strings.Trim(typed, "[]"), defaultPort
	}
	n, err := strconv.ParseUint(port, 10, 16)
	ip, _, _ := strings.Cut(host, "%")
	switch {
	case strings.ContainsAny(typed, ",; "):
		return "", fmt.Errorf("is %q, must be one host:port: write several as a list, such as [fe1, fe2]", typed)
	case host == "" || strings.Contains(typed, "/") || strings.Contains(host, ":") && net.ParseIP(ip) == nil || err != nil || n == 0:
		return "", fmt.Errorf("is %q, must be host or host:port, such as fe1:%s", typed, defaultPort)
	}
	return net.JoinHostPort(host, port), nil
}

func httpAddress(typed string) (string, error) {
	rest, secure := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(typed), "/"), "https://")
	if secure {
		address, err := hostPort(rest, "443")
		return "https://" + address, err
	}
	return hostPort(strings.TrimPrefix(rest, "http://"), httpPort)
}

// OpenStore returns the store, whose Client the caller must close. It does not connect.
func (c *Config) OpenStore() (*store.Store, error) {
	s := c.StarRocks
	opts := starrocks.Options{
		Addresses: s.Addresses, HTTPAddresses: s.HTTPAddresses, User: s.User, Password: s.Password.Reveal(),
		TLS: s.TLS.Config(), LDAP: s.LDAP, Timeout: s.Timeout.Std(),
		WriteBy: c.Store.WriteBy, MaxLogBytes: int64(c.Limits.LogSize),
	}
	for _, rule := range s.HostRewrites {
		opts.HostRewrites = append(opts.HostRewrites, starrocks.HostRewrite(rule))
	}
	client, err := starrocks.Open(opts)
	if err != nil {
		return nil, err
	}
	return store.New(client, store.Options{Database: c.Store.Database, ReplicationNum: c.Store.ReplicationNum, Redactor: c.Redact.Rules().Gate()}), nil
}
