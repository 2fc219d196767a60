package poll_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/srdlq/srdlq/internal/poll"
)

func TestPausesDoubleUpToASecondUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		var got []int64
		for waited := range poll.Tries(ctx) {
			got = append(got, waited.Milliseconds())
		}
		if want := []int64{0, 20, 60, 140, 300, 620, 1260, 2260, 3260}; !slices.Equal(got, want) {
			t.Errorf("tried at %v ms, want %v", got, want)
		}
	})
}
