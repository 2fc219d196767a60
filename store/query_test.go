package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

func storeToQuery(t *testing.T, letters []deadletter.Letter) *store.Store {
	t.Helper()
	cluster, err := simcluster.Start(simcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{cluster.SQLAddr()}, HTTPAddresses: []string{cluster.HTTPAddr()}, User: "root", Timeout: 2 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	s := store.New(client, store.Options{})
	if _, err := s.Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := s.SaveLetters(t.Context(), letters); err != nil {
		t.Fatal(err)
	}
	return s
}

// lettersToQuery are in the order of a listing. Many share a second, so that pages end inside one.
func lettersToQuery(n int, payload []byte) []deadletter.Letter {
	letters := make([]deadletter.Letter, n)
	for i := range letters {
		at := time.Date(2026, 1, 1, 0, 0, -(i / 70), 0, time.UTC)
		letters[i] = deadletter.Letter{
			ID: fmt.Sprintf("%04x%028x", 69-i%70, i), RejectedAt: at, CollectedAt: at, Outcome: deadletter.OutcomeRejected,
			Payload: payload, PayloadKind: deadletter.PayloadRow,
		}
	}
	return letters
}

func TestPagingYieldsEachLetterOnceWithItsWholePayload(t *testing.T) {
	t.Parallel()
	for name, letters := range map[string][]deadletter.Letter{
		"many":  lettersToQuery(520, []byte("row")),
		"large": lettersToQuery(18, bytes.Repeat([]byte("x"), 1<<20+5)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := storeToQuery(t, letters)
			for _, limit := range []int{0, len(letters) - 1} {
				var got []deadletter.Letter
				err := s.EachLetter(t.Context(), store.Filter{}, limit, func(row store.TriagedLetter) error {
					letter, err := row.Letter()
					got = append(got, letter)
					return err
				})
				want := letters[:len(letters)-min(limit, 1)]
				if err != nil || !slices.EqualFunc(got, want, func(a, b deadletter.Letter) bool { return a.ID == b.ID && bytes.Equal(a.Payload, b.Payload) }) {
					t.Errorf("limit %d: got %d letters, %v; want the first %d in order", limit, len(got), err, len(want))
				}
			}
		})
	}
}

func TestAPrefixMustNameExactlyOneLetter(t *testing.T) {
	t.Parallel()
	letters := lettersToQuery(2, nil)
	s := storeToQuery(t, letters)
	for prefix, want := range map[string]error{"0045": nil, letters[0].ID: nil, "004": store.ErrAmbiguousID, "1": store.ErrNoLetter, "004_": store.ErrNoLetter} {
		if got, err := s.FindLetter(t.Context(), prefix); !errors.Is(err, want) || err == nil && got.ID != letters[0].ID {
			t.Errorf("%s gives %q, %v; want %v", prefix, got.ID, err, want)
		}
	}
}
