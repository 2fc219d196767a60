package starrocks_test

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCluster returns a cluster with the table shop.notes.
func startCluster(t *testing.T, opts simcluster.Options) *simcluster.Cluster {
	t.Helper()
	cluster, err := simcluster.Start(opts)
	must(t, err)
	t.Cleanup(cluster.Close)
	must(t, cluster.Exec("CREATE DATABASE shop",
		"CREATE TABLE shop.notes (id BIGINT NOT NULL, `text` VARCHAR(65533) NOT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)"))
	return cluster
}

type note struct {
	ID   int64  `json:"id"`
	Text string `json:"text"`
}

// connect fills in the addresses of all the cluster's FEs, where opts has none.
func connect(t *testing.T, cluster *simcluster.Cluster, opts starrocks.Options) *starrocks.Client {
	t.Helper()
	var sql, web []string
	for _, fe := range cluster.FEs() {
		sql, web = append(sql, fe.SQL), append(web, fe.HTTP)
	}
	if opts.Addresses == nil {
		opts.Addresses = sql
	}
	if opts.HTTPAddresses == nil {
		opts.HTTPAddresses = web
	}
	return open(t, opts)
}

func open(t *testing.T, opts starrocks.Options) *starrocks.Client {
	t.Helper()
	opts.User, opts.Timeout = cmp.Or(opts.User, "root"), cmp.Or(opts.Timeout, time.Minute)
	if opts.Addresses == nil {
		opts.Addresses = []string{closedPort(t)}
	}
	client, err := starrocks.Open(opts)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// serve returns the host:port of an HTTP server.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// closedPort returns an address that refuses connections. It is the near end of one, so no other program can take it.
func closedPort(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// wantError checks that err is one line, of some kind unless that is nil, and holds some words.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %q, want one line of the kind %q", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}

func countNotes(t *testing.T, cluster *simcluster.Cluster) int {
	t.Helper()
	rows, err := cluster.Query("SELECT id FROM shop.notes")
	must(t, err)
	return len(rows)
}
