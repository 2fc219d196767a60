package runs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setup stores letters whose ids, "a" onwards, are in the reverse of their order in Kafka.
func setup(t *testing.T, letters, payloadBytes int) (*store.Store, *runs.Run) {
	t.Helper()
	sim, err := simcluster.Start(simcluster.Options{Version: schema.V31})
	must(t, err)
	t.Cleanup(sim.Close)
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{sim.SQLAddr()}, HTTPAddresses: []string{sim.HTTPAddr()}, User: "root", Timeout: 2 * time.Minute})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	s := store.New(client, store.Options{})
	_, err = s.Migrate(t.Context())
	must(t, err)
	for i := range letters {
		must(t, s.SaveLetters(t.Context(), []deadletter.Letter{{
			ID: string(rune('a' + i)), RejectedAt: time.Now(), CollectedAt: time.Now(), Payload: []byte(strings.Repeat("x", payloadBytes)),
			Origin: deadletter.Origin{Partition: new(int32(0)), Offset: new(int64(letters - i))},
		}}))
	}
	run, err := runs.Start(t.Context(), s, runs.Run{Kind: runs.Replay})
	must(t, err)
	return s, run
}

func pages(t *testing.T, s *store.Store, run *runs.Run, after int64, size int) (text string) {
	t.Helper()
	must(t, run.EachPage(t.Context(), s, after, size, func(page []runs.Letter) error {
		for _, l := range page {
			if _, err := l.Letter(); err != nil {
				return err
			}
			text += fmt.Sprint(l.ID, l.Seq)
		}
		text += "|"
		return nil
	}))
	return text
}

func TestASelectionIsInKafkasOrderAndGrowsWithoutRepeats(t *testing.T) {
	t.Parallel()
	s, run := setup(t, 5, 1)
	must(t, run.Freeze(t.Context(), s, "`id` <> 'd'", 2))
	resumed, err := runs.Find(t.Context(), s, run.ID[:6]) // as after a crash, before the count was saved
	must(t, err)
	must(t, resumed.Add(t.Context(), s, []string{"a", "c", "gone", "a"}))
	must(t, resumed.Freeze(t.Context(), s, "true", 0))
	if got := pages(t, s, resumed, 0, 2); got != "e1c2|a3|d5b6|" || resumed.Selected != 6 {
		t.Errorf("got %s of %d", got, resumed.Selected)
	}
	if got := pages(t, s, resumed, 3, 1); got != "d5|b6|" {
		t.Errorf("resumed after 3, got %s", got)
	}
}

func TestAPageOfLargeLettersIsShorter(t *testing.T) {
	t.Parallel()
	s, run := setup(t, 3, 8<<20)
	must(t, run.Freeze(t.Context(), s, "true", 0))
	if got := pages(t, s, run, 0, 100); got != "c1b2|a3|" {
		t.Errorf("got %s", got)
	}
}

func TestARunKeepsItsDetailAndItsError(t *testing.T) {
	t.Parallel()
	type step struct {
		Label string
		After int64
	}
	s, run := setup(t, 0, 0)
	want, failure := step{`it's \ "标签"`, 1 << 60}, errors.New("\xff"+strings.Repeat("长", 30_000))
	must(t, run.SetDetail(want))
	if err := run.Finish(t.Context(), s, failure); !errors.Is(err, failure) || len(err.Error()) != len(failure.Error()) {
		t.Fatalf("got %.100v", err)
	}
	found, err := runs.Find(t.Context(), s, run.ID)
	must(t, err)
	if got, err := runs.Detail[step](found); err != nil || got != want || found.Outcome != runs.Failed || !strings.HasSuffix(found.Error, "长…") {
		t.Errorf("got %v, %v of a run that is %s", got, err, found.Outcome)
	}
}
