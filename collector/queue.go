package collector

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// spoolFormat is the version of the queue's file.
const spoolFormat = 1

// savedQueue is the queue's file: all that has been seen and is not yet safe in the store, logs aside.
type savedQueue struct {
	Format int     `json:"format"`
	Jobs   []*job  `json:"jobs"`
	Tasks  []*task `json:"tasks"`
}

// persist writes the queue to the spool. If the disk refuses, the queue lives on in memory.
func (c *Collector) persist() {
	saved := savedQueue{Format: spoolFormat, Tasks: slices.Collect(maps.Values(c.queue))}
	busy := map[int64]bool{}
	for _, t := range saved.Tasks {
		busy[t.JobID] = true
	}
	for id, j := range c.jobs {
		if busy[id] || j.eventful() {
			saved.Jobs = append(saved.Jobs, j)
		}
	}
	slices.SortFunc(saved.Jobs, func(a, b *job) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(saved.Tasks, func(a, b *task) int { return cmp.Compare(a.ID, b.ID) })
	failing := c.spool.queueErr != nil
	data, err := json.Marshal(saved)
	if err == nil {
		c.spool.writeQueue(data)
		err = c.spool.queueErr
	}
	if err != nil && !failing {
		c.log.Error().Err(err).Msg("cannot write the spool: collection goes on, but a crash during a store outage would leave gaps")
	}
}

// restore reads what an earlier run left in the spool.
func (c *Collector) restore() error {
	data, err := c.spool.readQueue()
	if err != nil {
		return fmt.Errorf("read the spool: %w", err)
	}
	var saved savedQueue
	if data != nil {
		err = json.Unmarshal(data, &saved)
	}
	if saved.Format > spoolFormat {
		return fmt.Errorf("the spool in %s has format %d, and this srdlq knows only format %d: run the newer srdlq until it is empty",
			c.spool.dir, saved.Format, spoolFormat)
	}
	if err != nil {
		// Refusing to start would lose more. The counters in the store still account for every row.
		c.log.Error().Err(err).Msg("the spool is damaged: rows that only it knew of will be counted as missing")
		saved = savedQueue{}
	}
	for _, j := range saved.Jobs {
		if j != nil {
			c.jobs[j.ID] = j
		}
	}
	for _, t := range saved.Tasks {
		if t != nil && c.jobs[t.JobID] != nil {
			c.queue[t.ID] = t
		}
	}
	err = c.spool.adoptLogs(func(id string) bool { return c.queue[id] != nil })
	for id, t := range c.queue {
		t.Guess = t.Guess && !c.spool.has(id) // its log turned up after the queue was last written
	}
	return err
}
