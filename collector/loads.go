package collector

import (
	"context"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// observeLoads finds the Stream Loads, Broker Loads and INSERTs that rejected rows. The loads of one type into one
// table stand as a job, named like "stream_load:orders", with a negative id; each load is a task with its own window.
func (c *Collector) observeLoads(ctx context.Context) error {
	loads, err := c.client.OtherLoads(ctx)
	if err != nil {
		return fmt.Errorf("list other loads: %w", err)
	}
	for _, j := range c.jobs {
		j.listed = j.listed && !j.isLoad()
	}
	for _, load := range loads {
		name := strings.TrimSuffix(strings.ToLower(load.Type)+":"+load.Table, ":")
		ours := load.Database == c.store.Database() || strings.HasPrefix(load.Label, starrocks.LabelPrefix)
		if ours || load.Database == "_statistics_" || !c.opts.Jobs.Match(load.Database, name) {
			continue
		}
		id := loadJobID(load.Database, name)
		if c.jobs[id] == nil {
			c.jobs[id] = &job{ID: id, Database: load.Database, Name: name, Table: load.Table}
		}
		j := c.jobs[id]
		if j.listed = true; c.standingBy(id) {
			continue
		}
		t := j.newTask("load-"+strconv.FormatInt(load.ID, 10), c.client.Now())
		t.Label, t.Fate, t.Rejected, t.LoadID, t.EndedAt = load.Label, load.Fate, &load.Rejected, load.ID, load.EndedAt
		t.Loaded = load.Loaded
		c.sight(t)
	}
	return nil
}

// loadJobID fits the integers that JSON readers keep exact.
func loadJobID(database, name string) int64 {
	h := fnv.New64a()
	h.Write([]byte(database + "." + name))
	return -1 - int64(h.Sum64()>>12)
}

// openLoadWindow gives a committed load the window that counts its rows. The load's id keys it, so it is made only once.
func (p *pass) openLoadWindow(j *job, t *task) {
	if t.WindowSeq != 0 || t.Rejected == nil || t.Fate != starrocks.Committed || j.ledger.window(t.LoadID) != nil {
		return
	}
	p.addWindow(j, store.Window{
		JobID: j.ID, Seq: t.LoadID, Database: j.Database, JobName: j.Name, Table: j.Table, Kind: store.WindowLoad,
		StartedAt: t.time(), EndedAt: t.time(), TotalRows: t.Loaded + *t.Rejected, LoadedRows: t.Loaded, RejectedRows: *t.Rejected,
		GapCause: deadletter.GapPending, NewLogs: []string{t.ID},
	})
}
