// Package starrocks speaks StarRocks' dialect: jobs, tasks, table schemas, error logs and loads.
// Start with [Open], [Select] and [Write].
package starrocks

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Options say how to reach a cluster. Only Addresses and User are required.
type Options struct {
	Addresses []string // FEs as host:port, MySQL protocol; tried in turn
	// HTTPAddresses are the FEs' HTTP ports, as host:port or https://host:port. The default is port 8030 of each of Addresses.
	HTTPAddresses  []string
	User, Password string
	TLS            *tls.Config // for SQL, and for HTTPAddresses that start with https; nil leaves SQL unencrypted
	LDAP           bool        // lets the server ask for the password in clear, as it does for LDAP users
	HostRewrites   []HostRewrite
	WriteBy        WriteMethod   // default WriteAuto
	Timeout        time.Duration // for each query, load and log; default 30 s
	MaxLogBytes    int64         // the largest error log to read; default 128 MiB
}

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	timeout time.Duration
	*shared
}

// shared is what the copies made by WithTimeout have in common.
type shared struct {
	opts      Options
	frontends []frontend
	current   atomic.Int32 // the frontend that last answered
	web       *http.Client
	logs      *logFetcher
	loader    loader
	skew      atomic.Int64
	zone      atomic.Pointer[time.Location]
	backends  hostSet
	absent    absences
}

type frontend struct {
	address string
	db      *sql.DB
}

// connectTimeout is short so that a hung node costs little of the time between polls.
const connectTimeout = 5 * time.Second

// Open returns a client. It connects on first use.
func Open(opts Options) (*Client, error) {
	if len(opts.Addresses) == 0 {
		return nil, errors.New("no StarRocks address is set")
	}
	opts.Timeout = cmp.Or(opts.Timeout, 30*time.Second)
	opts.MaxLogBytes = cmp.Or(opts.MaxLogBytes, 128<<20)
	opts.WriteBy = cmp.Or(opts.WriteBy, WriteAuto)
	c := &Client{timeout: opts.Timeout, shared: &shared{opts: opts, web: newWebClient(opts)}}
	c.logs = newLogFetcher(opts)
	c.loader.urls = loadURLs(opts)
	for _, address := range opts.Addresses {
		connector, err := mysql.NewConnector(driverConfig(opts, address))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("set up the connection to %s: %w", address, err), c.Close())
		}
		db := sql.OpenDB(connector)
		db.SetMaxOpenConns(8)
		db.SetMaxIdleConns(4)
		db.SetConnMaxLifetime(30 * time.Minute)
		c.frontends = append(c.frontends, frontend{address, db})
	}
	return c, nil
}

func driverConfig(opts Options, address string) *mysql.Config {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr = "tcp", address
	cfg.User, cfg.Passwd = opts.User, opts.Password
	cfg.AllowCleartextPasswords = opts.LDAP
	cfg.InterpolateParams = true // StarRocks cannot prepare most statements
	cfg.Logger = &mysql.NopLogger{}
	cfg.Params = map[string]string{
		"time_zone":     "'+00:00'",
		"query_timeout": seconds(opts.Timeout), // so that the cluster gives up when we do
		// A DBA's global limit would cut results short without a word.
		"sql_select_limit": strconv.FormatInt(math.MaxInt64, 10),
	}
	if opts.TLS != nil {
		cfg.TLS = opts.TLS.Clone() // the driver fills in each address's server name
	}
	return cfg
}

func seconds(d time.Duration) string {
	return strconv.Itoa(int((d + time.Second - 1) / time.Second))
}

func newTransport(opts Options) *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: min(connectTimeout, opts.Timeout)}).DialContext,
		TLSClientConfig:       opts.TLS,
		MaxIdleConnsPerHost:   8,
		IdleConnTimeout:       30 * time.Second,
		ExpectContinueTimeout: time.Second,
	}
}

func newWebClient(opts Options) *http.Client {
	return &http.Client{
		Transport:     newTransport(opts),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close closes every connection.
func (c *Client) Close() error {
	c.web.CloseIdleConnections()
	c.logs.http.HTTPClient.CloseIdleConnections()
	var errs []error
	for _, fe := range c.frontends {
		errs = append(errs, fe.db.Close())
	}
	return errors.Join(errs...)
}

// User returns the name that the client logs in with.
func (c *Client) User() string { return c.opts.User }

// WithTimeout returns a client on the same connections whose calls each have d to finish. The session's query_timeout
// stays as it was, so a statement that needs longer also needs a SET_VAR hint.
func (c *Client) WithTimeout(d time.Duration) *Client { return &Client{timeout: d, shared: c.shared} }

// Exec runs a statement, formatted as by [SQL], and returns the number of rows affected. A statement that was sent is
// never sent again: if the error is [ErrUnreachable], it may or may not have taken effect.
func (c *Client) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	text := SQL(statement, args...)
	var affected int64
	err := c.onFrontend(ctx, func(ctx context.Context, conn *sql.Conn) (bool, error) {
		result, err := conn.ExecContext(ctx, string(text))
		if err == nil {
			affected, err = result.RowsAffected()
		}
		return false, err
	})
	return affected, err
}

// onFrontend calls use with a connection to the first FE that answers. If use loses the connection and reports that
// it can be repeated, the next FE gets a turn.
func (c *Client) onFrontend(ctx context.Context, use func(context.Context, *sql.Conn) (repeatable bool, err error)) error {
	first := int(c.current.Load())
	var down unreachable
	for i := range c.frontends {
		n := (first + i) % len(c.frontends)
		fe := c.frontends[n]
		repeatable, err := c.try(ctx, fe, use)
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		}
		if !lostConnection(err) {
			c.current.Store(int32(n))
			return c.explain(fe.address, err)
		}
		down = append(down, fmt.Errorf("%s: %w", fe.address, plainCause(err)))
		c.current.Store(int32((n + 1) % len(c.frontends)))
		if !repeatable {
			break
		}
	}
	return down
}

func (c *Client) try(ctx context.Context, fe frontend, use func(context.Context, *sql.Conn) (bool, error)) (bool, error) {
	connecting, cancel := context.WithTimeout(ctx, min(connectTimeout, c.timeout))
	defer cancel()
	conn, err := fe.db.Conn(connecting)
	if err != nil {
		return true, err
	}
	defer conn.Close()
	ctx, cancel = context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return use(ctx, conn)
}
