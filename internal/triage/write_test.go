package triage_test

import (
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/test/simcluster"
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
