package store_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

// bench is a cluster and a store that has not been created.
type bench struct {
	*simcluster.Cluster
	t     *testing.T
	store *store.Store
}

func newBench(t *testing.T, opts simcluster.Options, method starrocks.WriteMethod) *bench {
	t.Helper()
	b := &bench{t: t}
	var err error
	b.Cluster, err = simcluster.Start(opts)
	b.must(err)
	t.Cleanup(b.Close)
	b.store = store.New(b.connect("root", method), store.Options{})
	return b
}

func (b *bench) connect(user string, method starrocks.WriteMethod) *starrocks.Client {
	b.t.Helper()
	client, err := starrocks.Open(starrocks.Options{
		Addresses: []string{b.SQLAddr()}, HTTPAddresses: []string{b.HTTPAddr()}, User: user, WriteBy: method, Timeout: 2 * time.Minute,
	})
	b.must(err)
	b.t.Cleanup(func() { client.Close() })
	return client
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) migrate() store.Migration {
	b.t.Helper()
	done, err := b.store.Migrate(b.t.Context())
	b.must(err)
	return done
}

func (b *bench) rows(query string) []simcluster.Row {
	b.t.Helper()
	rows, err := b.Query(query)
	b.must(err)
	return rows
}

// advance lets time pass. Hooks may call it.
func (b *bench) advance(d time.Duration) {
	b.Advance(d)
	if err := b.store.Client().SyncClock(b.t.Context()); err != nil {
		b.t.Error(err)
	}
}

func (b *bench) loads() int { return b.Traffic().Writes + b.Traffic().StreamLoads }

// isLoad reports whether rows are about to be written.
func isLoad(e simcluster.Event) bool {
	return !e.Done && (strings.HasPrefix(e.SQL, "INSERT") || e.Request != nil && e.Request.Method == http.MethodPut && strings.HasPrefix(e.Node, "be"))
}
