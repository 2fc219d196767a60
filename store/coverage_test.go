package store

import (
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

func TestGapsMergeOnlyWhereOneRangeHoldsBoth(t *testing.T) {
	t.Parallel()
	gap := func(minute int, from, to int64) Gap {
		at := time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC)
		return Gap{StartedAt: at, EndedAt: at.Add(time.Minute), From: starrocks.Offsets{0: from}, To: starrocks.Offsets{0: to}, Missing: 3}
	}
	first := gap(0, 10, 20)
	if !first.absorb(gap(2, 25, 40), time.Minute) || first.From[0] != 10 || first.To[0] != 40 || first.Missing != 6 || first.EndedAt.Minute() != 3 {
		t.Errorf("neighbours give %+v", first)
	}
	for name, next := range map[string]Gap{"much later": gap(9, 40, 50), "after a rewind": gap(3, 0, 50)} {
		if first.absorb(next, time.Minute) {
			t.Errorf("a gap %s was merged", name)
		}
	}
}
