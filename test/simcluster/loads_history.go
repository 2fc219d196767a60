package simcluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// historyRow is a row of _statistics_.loads_history.
type historyRow struct {
	ended  time.Time
	values []schema.Value
}

func (c *Cluster) hasHistory() bool { return c.since(schema.V33) }

func (c *Cluster) registerHistory() {
	c.wh.Register(warehouse.SystemTable{
		DB: statisticsDB, Name: "loads_history", Columns: columns(strings.ToLower(loadsColumns)),
		Rows: func(context.Context, warehouse.Scan) ([][]schema.Value, error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return mapSlice(c.history, func(h historyRow) []schema.Value { return slices.Clone(h.values) }), nil
		},
	})
}

// syncHistory copies the loads that ended over a minute ago and after the newest one copied. What was wiped or lost
// before then is never copied, and nor is a task that never leaves StateCommitted.
func (c *Cluster) syncHistory(now time.Time) {
	var newest time.Time
	for _, h := range c.history {
		if h.ended.After(newest) {
			newest = h.ended
		}
	}
	cols, cutoff := columns(loadsColumns), now.Add(-time.Minute).Truncate(time.Second)
	for _, l := range slices.Concat(c.inserts, c.taskList) {
		if ended := l.ended().Truncate(time.Second); ended.After(newest) && ended.Before(cutoff) {
			c.history = append(c.history, historyRow{ended, values(cols, []Row{c.loadsRow(l, c.wh.Location())})[0]})
		}
	}
	c.history = slices.DeleteFunc(c.history, func(h historyRow) bool { return now.Sub(h.ended) > c.days("loads_history_retained_days") })
}
