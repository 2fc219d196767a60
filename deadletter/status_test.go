package deadletter

import (
	"slices"
	"testing"
)

// reachable lists the statuses that any number of steps lead to, in the order of [Statuses].
func reachable(from Status) []Status {
	found := []Status{from}
	for i := 0; i < len(found); i++ {
		for _, next := range Statuses() {
			if found[i].CanBecome(next) && !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return slices.DeleteFunc(Statuses(), func(s Status) bool { return !slices.Contains(found, s) })
}

func TestNoPathLoadsARowTwiceOrUndoesAnErasure(t *testing.T) {
	t.Parallel()
	triage := []Status{StatusOpen, StatusReplaying, StatusReplayed, StatusSent, StatusParked, StatusDiscarded, StatusErased}
	inKafka := []Status{StatusErased, StatusBlocking, StatusCleared}
	want := map[Status][]Status{
		StatusOpen: triage, StatusReplaying: triage, StatusSent: triage, StatusParked: triage, StatusDiscarded: triage,
		StatusReplayed: {StatusReplayed, StatusErased},
		StatusErased:   {StatusErased},
		StatusBlocking: inKafka, StatusCleared: inKafka,
	}
	for _, from := range Statuses() {
		if got := reachable(from); !slices.Equal(got, want[from]) {
			t.Errorf("%s leads to %v, want %v", from, got, want[from])
		}
	}
}

func TestAnyLetterCanBeErasedAtOnce(t *testing.T) {
	t.Parallel()
	for _, from := range Statuses() {
		if from != StatusErased && !from.CanBecome(StatusErased) {
			t.Errorf("%s cannot be erased", from)
		}
	}
}

func TestAReplayStartsFromOpenAndAloneGivesItsResults(t *testing.T) {
	t.Parallel()
	for next, only := range map[Status]Status{
		StatusReplaying: StatusOpen, StatusReplayed: StatusReplaying, StatusSent: StatusReplaying, StatusParked: StatusReplaying,
	} {
		for _, from := range append(Statuses(), "misspelt") {
			if got := from.CanBecome(next); got != (from == only) {
				t.Errorf("%s can become %s: %t", from, next, got)
			}
		}
	}
}
