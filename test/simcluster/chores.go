package simcluster

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// chores holds when each periodic duty was last done.
type chores struct{ logs, labels, history time.Time }

func newChores(now time.Time) chores { return chores{now, now, now} }

func (c *Cluster) doChores() {
	now := c.Now()
	due := func(last *time.Time, interval time.Duration) bool {
		if now.Sub(*last) < interval {
			return false
		}
		*last = now
		return true
	}
	// History comes first: had the clock not jumped, it would have been copied long before the records expired.
	if c.hasHistory() && due(&c.chores.history, c.seconds("loads_history_sync_interval_second")) {
		c.syncHistory(now)
	}
	if due(&c.chores.labels, c.seconds("label_clean_interval_second")) {
		c.cleanLabels(now)
	}
	sweep := due(&c.chores.logs, time.Hour)
	for _, be := range c.bes {
		if sweep {
			maps.DeleteFunc(be.logs, func(_ string, l *errorLog) bool { return now.Sub(l.written) > logRetention })
		}
		if !now.Before(be.recordSync) {
			be.recordSync = be.recordSync.Add(now.Sub(be.recordSync).Truncate(recordSyncInterval) + recordSyncInterval)
			c.shipRecords(be)
		}
	}
}

func (c *Cluster) cleanLabels(now time.Time) {
	keep, most := c.seconds("label_keep_max_second"), c.setting("label_keep_max_num")
	for _, d := range c.dbs {
		d.loads = evict(d.loads, now.Add(-keep), most, func(l *load) time.Time { return l.finished })
		clear(d.labels)
		for _, l := range d.loads {
			d.labels[l.label] = l
		}
		d.jobs = slices.DeleteFunc(d.jobs, func(j *job) bool {
			j.forgotten = j.isFinal() && now.Sub(j.finished) > keep
			return j.forgotten
		})
	}
	c.inserts = evict(c.inserts, now.Add(-keep), most, (*load).ended)
	keep = cmp.Or(c.seconds("stream_load_task_keep_max_second"), keep)
	c.taskList = evict(c.taskList, now.Add(-keep), len(c.taskList), (*load).ended)
}

// evict drops the loads that ended before a time, and the oldest of those that have ended beyond a number.
func evict(loads []*load, before time.Time, most int, ended func(*load) time.Time) []*load {
	excess := len(loads) - most
	return slices.DeleteFunc(loads, func(l *load) bool {
		if end := ended(l); end.IsZero() || excess <= 0 && !end.Before(before) {
			return false
		}
		excess--
		return true
	})
}
