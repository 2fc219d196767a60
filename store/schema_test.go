package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func (b *bench) objects() (names []string) {
	for _, row := range b.rows("SELECT table_name AS name FROM information_schema.tables WHERE table_schema = 'dlq' ORDER BY 1") {
		names = append(names, row["name"])
	}
	return names
}

// wantWholeStore checks for the version's row, and for one object for each statement between the first and the last.
func (b *bench) wantWholeStore() {
	b.t.Helper()
	b.must(b.store.Check(b.t.Context()))
	if got, want := b.objects(), len(b.store.Statements())-2; len(got) != want || len(b.rows("SELECT version FROM dlq.schema_version")) != 1 {
		b.t.Errorf("the store has %q, want %d objects and one version", got, want)
	}
}

func TestMigrateCreatesTheStoreOnEveryKindOfCluster(t *testing.T) {
	t.Parallel()
	for _, version := range schema.Versions() {
		for _, opts := range []simcluster.Options{{BEs: 1}, {BEs: 3}, {BEs: 1, SharedData: true}} {
			t.Run(fmt.Sprint(version, " ", opts.BEs, " ", opts.SharedData), func(t *testing.T) {
				t.Parallel()
				opts.Version = version
				b := newBench(t, opts, "")
				if err := b.store.Check(t.Context()); !errors.Is(err, store.ErrNoSchema) {
					t.Errorf("before it is created, Check gives %v", err)
				}
				done := b.migrate()
				b.wantWholeStore()
				if done.SingleReplica != (opts.BEs == 1 && !opts.SharedData) || !slices.Equal(slices.Sorted(slices.Values(done.Created)), b.objects()) {
					t.Errorf("Migrate reports %+v", done)
				}
				if ddl := b.rows("SHOW CREATE TABLE dlq.dead_letters")[0]["Create Table"]; !strings.Contains(ddl, fmt.Sprintf(`"replication_num" = "%d"`, opts.BEs)) {
					t.Errorf("with %d BEs, the table is %s", opts.BEs, ddl)
				}
			})
		}
	}
}

func TestAReplicationThatWasAskedForIsNeverLowered(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{BEs: 1}, "")
	_, err := store.New(b.store.Client(), store.Options{ReplicationNum: 2}).Migrate(t.Context())
	if err == nil || !strings.Contains(err.Error(), "replication num") || len(b.objects()) > 0 {
		t.Errorf("got %v, and the tables %q", err, b.objects())
	}
}

func TestAStoreThatADBACreatedNeedsNoGrantToCreate(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{Version: schema.V31}, "")
	b.must(b.Exec(b.store.Statements()...))
	b.must(b.Exec("CREATE USER reader", "GRANT SELECT ON ALL TABLES IN DATABASE dlq TO USER reader", "GRANT SELECT ON ALL VIEWS IN DATABASE dlq TO USER reader"))
	b.store = store.New(b.connect("reader", ""), store.Options{})
	if done := b.migrate(); len(done.Created) > 0 {
		t.Errorf("Migrate reports %+v", done)
	}
	b.wantWholeStore()
}

func TestAnInterruptedMigrationIsNotAStoreAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, "")
	for range len(b.store.Statements()) - 1 {
		ctx, stop := context.WithCancel(t.Context())
		b.SetHook(func(e simcluster.Event) {
			if e.Done && strings.HasPrefix(e.SQL, "CREATE") {
				stop()
			}
		})
		_, err := b.store.Migrate(ctx)
		if stop(); !errors.Is(err, context.Canceled) || !errors.Is(b.store.Check(t.Context()), store.ErrNoSchema) {
			t.Fatalf("with %q created, Migrate gives %v and Check %v", b.objects(), err, b.store.Check(t.Context()))
		}
	}
	if done := b.migrate(); len(done.Created) > 0 {
		t.Errorf("%q were still to create", done.Created)
	}
	b.wantWholeStore()
}

func TestAnotherAgentMayMigrateBetweenAnyTwoStatements(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{BEs: 1}, "")
	// Those that read, and the first few that create: the rest are alike.
	for turn := range int32(9) {
		var seen atomic.Int32
		other := store.New(b.connect("root", ""), store.Options{})
		b.SetHook(func(e simcluster.Event) {
			if !e.Done && !strings.HasPrefix(e.SQL, "SET") && seen.Add(1) == turn+1 {
				if _, err := other.Migrate(t.Context()); err != nil {
					t.Errorf("before %q: %v", e.SQL, err)
				}
			}
		})
		b.migrate()
		b.wantWholeStore()
		b.must(b.Exec("DROP DATABASE dlq"))
	}
}

func TestANewerStoreIsUsedOnlyIfItSaysThatThisReleaseCan(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, "")
	b.migrate()
	record := func(version, readableFrom int) {
		b.must(b.Exec(fmt.Sprintf("INSERT INTO dlq.schema_version VALUES (%d, %d, '9.1.0', now())", version, readableFrom)))
	}
	record(store.SchemaVersion+1, store.SchemaVersion)
	b.migrate()

	record(store.SchemaVersion+2, store.SchemaVersion+1)
	b.must(b.Exec("DROP VIEW dlq.coverage"))
	_, err := b.store.Migrate(t.Context())
	if !errors.Is(err, store.ErrIncompatible) || !strings.Contains(err.Error(), "upgrade to srdlq 9.1.0") || slices.Contains(b.objects(), "coverage") {
		t.Errorf("got %v, and the store has %q", err, b.objects())
	}
}

func TestMigrateKeepsOutOfTablesThatAreNotItsOwn(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, "")
	create := func(name string) {
		b.must(b.Exec("DROP DATABASE IF EXISTS dlq", "CREATE DATABASE dlq", "CREATE TABLE dlq."+name+" (version INT) DISTRIBUTED BY HASH (version)"))
	}
	for _, name := range []string{"dead_letters", "schema_version", "coverage"} {
		create(name)
		_, err := b.store.Migrate(t.Context())
		if !errors.Is(err, store.ErrIncompatible) || !strings.Contains(err.Error(), "dlq."+name) || len(b.objects()) != 1 {
			t.Errorf("beside a table %s: got %v, and the database has %q", name, err, b.objects())
		}
	}
	create("unrelated")
	b.migrate()
}
