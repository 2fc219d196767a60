package triage_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestAReplayingLetterBelongsToItsRun(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{}, letter(1), letter(2))
	replay, other := f.run(), f.run()
	claim := triage.Change{Status: deadletter.StatusReplaying, AddAttempt: true}
	for i, step := range []struct {
		run    *runs.Run
		change triage.Change
		want   int64
	}{
		{other, triage.Change{Owner: new("ops"), Note: new("seen")}, 1},
		{replay, claim, 1},
		{replay, claim, 0},
		{other, triage.Change{Status: deadletter.StatusOpen}, 0},
		{other, triage.Change{Owner: new("data")}, 0},
		{replay, triage.Change{Status: deadletter.StatusReplayed}, 1},
	} {
		if n, err := triage.ApplyTo(t.Context(), f.store, step.run, []string{id(1)}, step.change); err != nil || n != step.want {
			t.Fatalf("step %d changed %d letters, %v; want %d", i, n, err, step.want)
		}
	}
	if l := f.get(1); l.Status != deadletter.StatusReplayed || l.Attempts != 1 || *l.Owner != "ops" || *l.Note != "seen" {
		t.Errorf("got %+v", l)
	}
	if n, err := triage.Apply(t.Context(), f.store, other, triage.Change{Status: deadletter.StatusDiscarded}); err != nil || n != 1 {
		t.Errorf("discarded %d letters, %v; want the open one", n, err)
	}
	var seen []string
	f.must(other.EachPage(t.Context(), f.store, 0, 1, func(page []runs.Letter) error {
		seen = append(seen, string(page[0].Status))
		return nil
	}))
	if len(seen) != 2 || seen[0] != "replayed" || seen[1] != "discarded" {
		t.Errorf("the run's letters are %v", seen)
	}
}

func TestEveryChangeObeysTheTransitions(t *testing.T) {
	t.Parallel()
	for _, version := range []schema.Version{schema.V31, schema.V42} {
		statuses := deadletter.Statuses()
		letters := make([]deadletter.Letter, len(statuses))
		var rows []string
		for i, status := range statuses {
			letters[i] = letter(i)
			if status == deadletter.StatusBlocking || status == deadletter.StatusCleared {
				letters[i].Outcome, status = deadletter.Outcome(status), deadletter.StatusDiscarded
			}
			rows = append(rows, fmt.Sprintf("('%s', '%s', 'ops', 'why', 2, now(), 'another', '')", id(i), status))
		}
		f := setup(t, simcluster.Options{Version: version}, letters...)
		run := f.run()
		for _, next := range append(slices.Clone(statuses[:7]), "") {
			f.must(f.sim.Exec("INSERT INTO dlq.triage VALUES " + strings.Join(rows, ", ")))
			_, err := triage.Apply(t.Context(), f.store, run, triage.Change{Status: next})
			f.must(err)
			for i, was := range statuses {
				want := was
				if was.CanBecome(next) && (was != deadletter.StatusReplaying || next == deadletter.StatusErased) {
					want = next
				}
				if l := f.get(i); l.Status != want || *l.Owner != "ops" || l.Attempts != 2 || (l.Note == nil) != (want == deadletter.StatusErased && was != want) {
					t.Errorf("%s to %q on %s gives %+v", was, next, version, l)
				}
			}
		}
		if n, err := f.store.Count(t.Context(), "triage", "status = 'discarded'"); err != nil || n != 3 {
			t.Errorf("%d letters are discarded, %v: a blocking or cleared one must keep the decision under its status", n, err)
		}
	}
}

func TestAChangeReturnsOnlyOnceItCanBeRead(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{}, letter(1))
	var polls atomic.Int32
	f.sim.SetHook(func(e simcluster.Event) {
		switch {
		case e.Done:
		case strings.HasPrefix(e.SQL, "INSERT INTO `dlq`.`triage`"), strings.HasPrefix(e.SQL, "INSERT INTO `dlq`.`run_letters`"):
			f.sim.HoldPublish("dlq")
		case strings.Contains(e.SQL, "write_id = ") || strings.Contains(e.SQL, "AND seq = "):
			if polls.Add(1)%3 == 0 {
				f.sim.Publish()
			}
		}
	})
	result, err := triage.Execute(t.Context(), f.store, triage.Action{Kind: runs.Discard, Filter: store.Filter{IDs: []string{id(1)}}})
	if err != nil || result.Run.Succeeded != 1 || f.get(1).Status != deadletter.StatusDiscarded || polls.Load() != 6 {
		t.Errorf("got %+v, %v after %d polls", result.Run, err, polls.Load())
	}
}

func TestLettersThatArriveAfterTheFreezeAreLeftAlone(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{}, letter(1))
	f.sim.SetHook(func(e simcluster.Event) {
		if !e.Done && strings.HasPrefix(e.SQL, "INSERT INTO `dlq`.`triage`") {
			if err := f.store.SaveLetters(t.Context(), []deadletter.Letter{letter(2)}); err != nil {
				t.Error(err)
			}
		}
	})
	_, err := triage.Execute(t.Context(), f.store, triage.Action{Kind: runs.Discard, Filter: store.Filter{Statuses: []deadletter.Status{deadletter.StatusOpen}}})
	f.must(err)
	if first, late := f.get(1).Status, f.get(2).Status; first != deadletter.StatusDiscarded || late != deadletter.StatusOpen {
		t.Errorf("the first is %s and the late one %s", first, late)
	}
}

func TestWritersTakeTurns(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{}, letter(1))
	first, second := f.run(), f.run()
	var writes, looks atomic.Int32
	var rival sync.WaitGroup
	waiting := make(chan struct{})
	f.sim.SetHook(func(e simcluster.Event) {
		switch write := strings.HasPrefix(e.SQL, "INSERT INTO `dlq`.`triage`"); {
		case e.Done:
		case write && writes.Add(1) == 1: // held until the rival has looked at the lease again and again, or has not waited
			rival.Go(func() {
				if n, err := triage.Apply(t.Context(), f.store, second, triage.Change{Owner: new("ops")}); n != 0 || err != nil {
					t.Errorf("the rival changed %d letters, %v", n, err)
					close(waiting)
				}
			})
			<-waiting
		case writes.Load() == 1 && strings.Contains(e.SQL, "`leases`") && looks.Add(1) == 5:
			close(waiting)
		}
	})
	_, err := triage.Apply(t.Context(), f.store, first, triage.Change{Status: deadletter.StatusReplaying})
	rival.Wait()
	if l := f.get(1); err != nil || l.Status != deadletter.StatusReplaying {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestAnInterruptedActionSaysSoAndCanBeRepeatedAtOnce(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{}, letter(1))
	ctx, interrupt := context.WithCancel(t.Context())
	returned := make(chan struct{})
	f.sim.SetHook(func(e simcluster.Event) {
		if strings.Contains(e.SQL, "write_id = ") && ctx.Err() == nil {
			interrupt()
			<-returned // or the answer could beat the interruption
		}
	})
	action := triage.Action{Kind: runs.Assign, Owner: new("ops"), Filter: store.Filter{IDs: []string{id(1)}}}
	_, err := triage.Execute(ctx, f.store, action)
	if close(returned); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if holders, err := f.store.LeaseHolders(t.Context(), "triage"); err != nil || len(holders) > 0 {
		t.Fatalf("the lease is held by %v, %v", holders, err)
	}
	_, err = triage.Execute(t.Context(), f.store, action)
	f.must(err)
	history, err := runs.List(t.Context(), f.store, runs.Query{Letter: id(1)})
	if err != nil || len(history) != 2 || history[0].Outcome != runs.Done || history[1].Outcome != runs.Interrupted {
		t.Errorf("got %+v, %v", history, err)
	}
}
