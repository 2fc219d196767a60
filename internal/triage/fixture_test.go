package triage_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

type fixture struct {
	*testing.T
	sim   *simcluster.Cluster
	store *store.Store
}

func setup(t *testing.T, opts simcluster.Options, letters ...deadletter.Letter) *fixture {
	t.Helper()
	f := &fixture{T: t}
	var err error
	f.sim, err = simcluster.Start(opts)
	f.must(err)
	t.Cleanup(f.sim.Close)
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{f.sim.SQLAddr()}, HTTPAddresses: []string{f.sim.HTTPAddr()}, User: "root", Timeout: 2 * time.Minute})
	f.must(err)
	t.Cleanup(func() { client.Close() })
	f.store = store.New(client, store.Options{})
	_, err = f.store.Migrate(t.Context())
	f.must(err)
	f.must(f.store.SaveLetters(t.Context(), letters))
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func id(n int) string { return fmt.Sprintf("%032x", n) }

func letter(n int) deadletter.Letter {
	now := time.Now()
	return deadletter.Letter{
		ID: id(n), JobID: 1, Database: "shop", JobName: "orders", RejectedAt: now, CollectedAt: now,
		Outcome: deadletter.OutcomeRejected, Payload: []byte("row"), PayloadKind: deadletter.PayloadRow,
	}
}

// run starts a run of all letters.
func (f *fixture) run() *runs.Run {
	f.Helper()
	run, err := runs.Start(f.Context(), f.store, runs.Run{Kind: runs.Replay})
	f.must(err)
	f.must(run.Freeze(f.Context(), f.store, "true", 0))
	return run
}

func (f *fixture) get(n int) store.TriagedLetter {
	f.Helper()
	l, err := f.store.FindLetter(f.Context(), id(n))
	f.must(err)
	return l
}
