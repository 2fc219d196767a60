package simcluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// Round runs one round: each task of each job that has new messages consumes them, and commits or aborts.
// The tasks of a job are in flight together. It returns the number of tasks that ran.
func (c *Cluster) Round() int { return len(c.round()) }

// Drain runs rounds until one moves no job's offsets. A stalled job is retried once in each.
func (c *Cluster) Drain() {
	for moved := true; moved; {
		moved = slices.ContainsFunc(c.round(), func(t *task) bool { return t.moved })
	}
}

func (c *Cluster) round() []*task {
	c.roundMu.Lock()
	defer c.roundMu.Unlock()
	if c.ctx.Err() != nil {
		return nil
	}
	tasks := c.startTasks(c.readTopics())
	if len(tasks) == 0 {
		return nil
	}
	for _, t := range tasks {
		c.runTask(t)
	}
	c.notifyTasksInFlight()
	if c.opts.ShuffleEnds {
		c.locked(func() { c.rng.Shuffle(len(tasks), func(a, b int) { tasks[a], tasks[b] = tasks[b], tasks[a] }) })
	}
	for _, t := range tasks {
		c.locked(func() { c.endTask(t) })
	}
	return tasks
}

// readTopics returns the jobs that may run, and the partitions of their topics. A job that is created or altered
// meanwhile waits for the next round, as its offsets may be newer than these.
func (c *Cluster) readTopics() ([]*job, map[string][]*kfake.PartitionInfo) {
	var jobs []*job
	topics := map[string][]*kfake.PartitionInfo{}
	c.locked(func() {
		for _, j := range c.jobs {
			if j.sought = false; !j.isFinal() {
				jobs, topics[j.kafka.topic] = append(jobs, j), nil
			}
		}
	})
	for name := range topics {
		topics[name] = c.kafka.PartitionInfos(name)
	}
	return jobs, topics
}

func (c *Cluster) startTasks(jobs []*job, topics map[string][]*kfake.PartitionInfo) []*task {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fes[c.leader].sql.isShut() {
		return nil
	}
	c.doChores()
	var tasks []*task
	now := c.Now()
	for _, j := range jobs {
		if j.isFinal() || j.sought {
			continue
		}
		topic := topics[j.kafka.topic]
		if table := c.schedule(j, topic, now); j.state == running {
			tasks = append(tasks, c.startJobTasks(j, table, topic, now)...)
		}
	}
	return tasks
}

// schedule brings a job's state and its division into tasks up to date, and returns its table.
func (c *Cluster) schedule(j *job, topic []*kfake.PartitionInfo, now time.Time) *warehouse.Table {
	table, ok := c.wh.TableByID(j.tableID)
	switch {
	case !ok && c.isDropped(j.db):
		j.end(now, cancelled, reason{codeNoDatabase, "db " + itoa(j.db.id) + "not exist"})
		return nil
	case !ok:
		j.end(now, cancelled, reason{codeNoTable, "table not exist"})
		return nil
	case j.state == paused && j.reason.code == codeFewReplicas && len(c.liveBackends()) == len(c.bes):
		j.resume()
	case j.state == paused:
		return table
	}
	j.tableName = table.Name
	if c.faults.kafkaDown || c.faults.brokenTopics[j.kafka.topic] || len(topic) == 0 {
		j.pause(now, codePartitions, "Job failed to fetch all current partition with error [Failed to get all partitions of "+
			"kafka topic: "+j.kafka.topic+". error: Local: Broker transport failure]")
	} else if grown := j.discover(topic); grown || j.state == needSchedule {
		c.divide(j, now)
	}
	return table
}

func (c *Cluster) isDropped(d *database) bool {
	present, ok := c.wh.Database(d.name)
	return !ok || present.ID != d.id
}

// divide deals the job's partitions out to new tasks.
func (c *Cluster) divide(j *job, now time.Time) {
	j.partitions = slices.Sorted(maps.Keys(j.next))
	j.concurrency = max(1, min(len(j.partitions), int(j.props.concurrency), len(c.liveBackends()),
		c.setting("max_routine_load_task_concurrent_num")))
	j.slots = make([]*slot, j.concurrency)
	for i := range j.slots {
		j.slots[i] = &slot{id: c.newUUID(), created: now}
	}
	for i, p := range j.partitions {
		s := j.slots[i%len(j.slots)]
		s.partitions = append(s.partitions, p)
	}
	clear(j.unresolved)
	j.state, j.printed = running, ""
	if j.latest == nil {
		j.latest, j.timestamps = map[int32]int64{}, map[int32]int64{}
	}
}

func (c *Cluster) startJobTasks(j *job, table *warehouse.Table, topic []*kfake.PartitionInfo, now time.Time) []*task {
	var tasks []*task
	for _, s := range j.slots {
		if j.state != running {
			break
		}
		if s.load != nil { // committed, and not yet visible
			continue
		}
		s.scheduled = now
		if ranges := j.backlog(s, topic, now); ranges != nil {
			if t := c.startTask(j, s, table, ranges); t != nil {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}

// backlog returns what a task has to read, or nil if that is nothing. It pauses a job that is past a partition's end.
func (j *job) backlog(s *slot, topic []*kfake.PartitionInfo, now time.Time) []Range {
	waiting := false
	for _, p := range s.partitions {
		var end int64
		if int(p) < len(topic) {
			end = j.kafka.source().end(topic[p])
		}
		if j.latest[p] = end; j.next[p] > end && (int(p) >= len(topic) || j.next[p] > topic[p].HighWatermark) {
			j.pause(now, codeTaskAborted, fmt.Sprintf("FE aborts the task with reason: failed to check task ready to execute, err: "+
				"Consume offset: %d is greater than the latest offset: %d in kafka partition: %d. You can modify "+
				"'kafka_offsets' property through ALTER ROUTINE LOAD and RESUME the job", j.next[p], end, p))
			return nil
		}
		waiting = waiting || j.next[p] < end
	}
	if !waiting {
		s.message = noNewData
		j.otherMsg = message{now, s.id, noNewData}
		return nil
	}
	return mapSlice(s.partitions, func(p int32) Range { return Range{p, j.next[p], max(j.next[p], j.latest[p])} })
}

const noNewData = "there is no new data in kafka, wait for 10 seconds to schedule again"

// renewSlot replaces a task that has ended with a waiting one, if the task is still its job's.
func (c *Cluster) renewSlot(l *load, why string) {
	j := l.job
	if i := j.slotOf(l); i >= 0 {
		j.slots[i] = &slot{id: c.newUUID(), partitions: j.slots[i].partitions, created: c.Now(), message: why}
		if why != "" {
			j.otherMsg = message{c.Now(), j.slots[i].id, why}
		}
	}
}

// slotOf returns -1 for a task that the job has given up.
func (j *job) slotOf(l *load) int {
	return slices.IndexFunc(j.slots, func(s *slot) bool { return s.load == l })
}
