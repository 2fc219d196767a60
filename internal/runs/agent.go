package runs

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Agent is the actor of the repairs that an agent makes by itself.
const Agent = "agent"

// Repairs returns how much of an hourly cap the agents have used for each job, by database.name. A run counts once for
// each message that it set out to skip, and at least once.
func Repairs(ctx context.Context, s *store.Store, kind Kind) (map[string]int64, error) {
	found, err := List(ctx, s, Query{Kinds: []Kind{kind}, Since: s.Client().Now().Add(-time.Hour)})
	used := map[string]int64{}
	for _, r := range found {
		if r.Actor == Agent {
			used[r.Database+"."+r.JobName] += max(r.Skipped, 1)
		}
	}
	return used, err
}

// Unsticking returns the runs that hold a job halfway past a message, oldest first. Such a job must not be resumed.
func Unsticking(ctx context.Context, s *store.Store) ([]Run, error) {
	found, err := starrocks.Select[Run](ctx, s.Client(), "SELECT ? FROM ? WHERE `kind` = ? AND detail LIKE ? ORDER BY started_us",
		starrocks.Columns[Run](), s.Table("runs"), Unstick, `%"open":true%`)
	if err != nil {
		return nil, fmt.Errorf("read runs: %w", err)
	}
	return found, nil
}
