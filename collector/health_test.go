package collector_test

import (
	"testing"
	"time"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func TestOnlyAPartitionThatStandsStillIsAStall(t *testing.T) {
	t.Parallel()
	const allBad = "No partitions have data available for loading"
	for name, test := range map[string]struct {
		lag, moves, aborts int64 // the last two at each poll
		note               string
		polls              int
		want               store.Health
	}{
		"nothing to read":                  {polls: 40, want: store.Idle},
		"a transaction marker is left":     {lag: 1, polls: 40, want: store.Healthy},
		"behind but moving":                {lag: 900, moves: 5, polls: 40, want: store.Healthy},
		"every row is bad":                 {lag: 900, moves: 5, aborts: 5, note: allBad, polls: 40, want: store.Healthy},
		"waiting for its next task":        {lag: 900, aborts: 4, note: allBad, polls: 2, want: store.Healthy},
		"not consuming, without a word":    {lag: 900, polls: 40, want: store.Stalled},
		"aborting for an unstated reason":  {lag: 1, aborts: 1, polls: 9, want: store.Stalled},
		"aborting on a malformed message":  {lag: 1, aborts: 1, note: "illegal json started with 72", polls: 2, want: store.Stalled},
		"an old message of a passed fault": {lag: 900, moves: 5, note: "illegal json started with 72", polls: 2, want: store.Healthy},
	} {
		var status store.Job
		now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		for poll := range int64(test.polls) {
			offset := 100 + poll*test.moves
			status = collector.Assess(status, starrocks.Job{
				ID: 1, State: starrocks.Running, Note: test.note,
				Offsets: starrocks.Offsets{0: offset}, Latest: starrocks.Offsets{0: offset + test.lag},
				Counters: starrocks.Counters{TotalRows: offset, AbortedTasks: 7 + poll*test.aborts},
			}, now.Add(time.Duration(poll)*10*time.Second))
		}
		if status.Health != test.want {
			t.Errorf("%s: health is %s, want %s", name, status.Health, test.want)
		}
	}
}
