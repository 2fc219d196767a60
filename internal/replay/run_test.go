package replay_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func mended(t *testing.T, v schema.Version, letters int) *shop {
	t.Helper()
	s := newShop(t, v, plainTable, "", strictJSON)
	s.feed(tooLong(letters)...)
	s.must(s.Exec(widen))
	return s
}

// onBatch calls do once, when a BE has received rows for the target, or has loaded them.
func (s *shop) onBatch(loaded bool, do func()) {
	var once sync.Once
	s.SetHook(func(e simcluster.Event) {
		if r := e.Request; r != nil && e.Done == loaded && e.Node[:2] == "be" && r.URL.Path == "/api/shop/orders/_stream_load" && r.ContentLength > 0 {
			once.Do(do)
		}
	})
}

func (s *shop) resume(id string) (replay.Result, error) {
	return s.replayer().Resume(s.t.Context(), replay.Resumption{RunID: id, Execute: true})
}

func (s *shop) expectRows(rows string) {
	s.t.Helper()
	s.expect("count(*) AS n, count(DISTINCT id) AS ids", "shop.orders", rows+" "+rows)
}

func TestASecondReplayIsRefusedWhileOneIsAtWork(t *testing.T) {
	s := mended(t, schema.V31, 3)
	second := make(chan error, 1)
	s.onBatch(false, func() { _, err := s.tryExecute(t.Context(), replay.Options{}); second <- err })
	s.execute(replay.Options{Limit: 2}, replay.Counts{Loaded: 2})
	if err := <-second; !errors.Is(err, replay.ErrBusy) {
		t.Errorf("got %v", err)
	}
	s.refused(replay.Options{Expect: 2}, "selects 1 letters and not 2")
	s.execute(replay.Options{}, replay.Counts{Loaded: 1})
	s.execute(replay.Options{}, replay.Counts{})
	s.expectRows("3")
}

func TestAnInterruptEndsTheBatchAndALostReplyIsSettledByTheLabel(t *testing.T) {
	s := mended(t, schema.V33, 130)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.onBatch(false, func() { cancel(); s.LoseReplies("shop", 1) })
	r, err := s.tryExecute(ctx, replay.Options{})
	if !errors.Is(err, context.Canceled) || r.Loaded != 100 || r.Untried != 30 || r.Run.Outcome != "interrupted" {
		t.Fatalf("got %+v, %v", r, err)
	}
	s.expectStatuses("replayed 100", "open 30")
	r, err = s.resume(r.Run.ID)
	if s.must(err); r.Loaded != 130 || r.Run.Outcome != "done" {
		t.Errorf("got %+v", r)
	}
	s.expectRows("130")
}

func TestARunStopsWhenMostRowsFailAgain(t *testing.T) {
	s := newShop(t, schema.V35, plainTable, "", strictJSON)
	s.feed(tooLong(110)...)
	r, err := s.tryExecute(t.Context(), replay.Options{})
	if !errors.Is(err, replay.ErrMostlyFailing) || r.Failed != 100 {
		t.Fatalf("got %+v, %v", r, err)
	}
	s.expect("attempts, count(*) AS n", "dlq.letters GROUP BY attempts", "0 10", "1 100")
}

func TestARowThatOnlyTheLoadRefusesDoesNotFailTheOthers(t *testing.T) {
	s := mended(t, schema.V42, 4)
	s.onBatch(false, func() { s.RejectValue("id", "3") })
	s.execute(replay.Options{}, replay.Counts{Loaded: 3, Failed: 1})
	s.expect("id", "shop.orders", "1", "2", "4")
}

func TestAnOutageCostsNoAttempt(t *testing.T) {
	s := mended(t, schema.V33, 2)
	s.onBatch(false, func() { s.RefuseWrites("shop") })
	r, err := s.tryExecute(t.Context(), replay.Options{})
	if err == nil {
		t.Fatal("no error")
	}
	s.expect("status, attempts", "dlq.letters", "open 0", "open 0")
	s.Heal()
	_, err = s.resume(r.Run.ID)
	s.must(err)
	s.expectRows("2")
}

func TestABatchWhoseLabelIsForgottenWaitsForAPerson(t *testing.T) {
	t.Parallel()
	for name, arrived := range map[string]bool{"arrived": true, "lost": false} {
		t.Run(name, func(t *testing.T) {
			s := mended(t, schema.V35, 2)
			s.onBatch(arrived, func() { s.RefuseWrites("shop"); s.RefuseWrites("dlq") })
			r, err := s.tryExecute(t.Context(), replay.Options{})
			if !errors.Is(err, replay.ErrUnsettled) {
				t.Fatalf("got %v", err)
			}
			s.Heal()
			s.Advance(4 * 24 * time.Hour)
			s.feed(`{"id":3,"amount":"x"}`)
			s.refused(replay.Options{}, "srdlq runs resume "+r.Run.ID)
			_, err = s.resume(r.Run.ID)
			if unknown, ok := errors.AsType[*replay.UnknownError](err); !ok || unknown.Letters != 2 {
				t.Fatalf("got %v", err)
			}
			s.expectStatuses("replaying 2", "open 1")
			if _, out := s.try("check"); !strings.Contains(out, "srdlq runs resume "+r.Run.ID) {
				t.Errorf("no alert in:\n%s", out)
			}
			s.Advance(200 * 24 * time.Hour) // retention must spare the run
			s.srdlq("collect")
			s.srdlq("runs", "resume", r.Run.ID, "--batch", name, "--execute")
			s.expect("status", "dlq.letters WHERE status <> 'open'", "replayed", "replayed")
			s.expectRows("2")
		})
	}
}

func TestAJobThatHasEndedOrWasCreatedAgain(t *testing.T) {
	s := mended(t, schema.V33, 3)
	s.must(s.Exec("STOP ROUTINE LOAD FOR shop.orders"))
	s.execute(replay.Options{Limit: 1}, replay.Counts{Loaded: 1})
	s.Advance(4 * 24 * time.Hour) // StarRocks forgets it
	s.createJob("COLUMNS (id, note, amount = 7)", strictJSON, "OFFSET_END")
	s.refused(replay.Options{}, "--settings old or --settings new. Its settings differ")
	s.execute(replay.Options{Limit: 1, Method: replay.Method{Settings: replay.OldSettings}}, replay.Counts{Loaded: 1})
	s.execute(by(replay.Method{Settings: replay.NewSettings}), replay.Counts{Loaded: 1})
	s.expect("id, amount", "shop.orders", "1 NULL", "2 NULL", "3 7")
}

func TestARateSetsTheSizeOfBatchesAndTheWaitBetweenThem(t *testing.T) {
	s := mended(t, schema.V31, 3)
	var done []int64
	began := time.Now()
	s.execute(replay.Options{Pace: replay.Pace{Rate: 2, Progress: func(p replay.Progress) { done = append(done, p.Done) }}}, replay.Counts{Loaded: 3})
	if took := time.Since(began); !slices.Equal(done, []int64{0, 2, 3}) || took < time.Second {
		t.Errorf("progress was %v, in %s", done, took)
	}
}
