package simcluster

import (
	"fmt"
	"maps"
)

// faults holds the faults in force, other than those of a port.
type faults struct {
	refusedWrites map[string]bool // by database name, as are the next three
	failedShow    map[string]bool
	heldPublish   map[string]bool
	lostReplies   map[string]int
	brokenTopics  map[string]bool
	kafkaDown     bool

	cutLogs, lateCounts, lostCounts, lostURLs, timeouts, failures countdown
	failure                                                       string
	withheld                                                      []func() // each records a task's result
}

func noFaults() faults {
	return faults{
		refusedWrites: map[string]bool{}, failedShow: map[string]bool{}, heldPublish: map[string]bool{},
		lostReplies: map[string]int{}, brokenTopics: map[string]bool{},
	}
}

// countdown is the number of times that a fault is still to strike.
type countdown int

func (n *countdown) strikes() bool {
	if *n <= 0 {
		return false
	}
	*n--
	return true
}

// Heal ends every fault: nodes start and answer, held commits become visible, late counts arrive. What was lost
// stays lost, hooks and canned rows stay, and a paused job resumes only if StarRocks would resume it.
func (c *Cluster) Heal() {
	for i := range c.bes {
		c.StartBE(i)
	}
	for i := range c.fes {
		c.StartFE(i)
	}
	c.StartKafka()
	c.StartRegistry()
	c.Publish()
	c.ReleaseCounts()
	c.locked(func() { c.faults = noFaults() })
}

// Failover restarts the leader, whose connections drop, and lets the next live FE lead, or the same if it is alone.
// What was in its memory is lost: URL queues, the task list, tasks in flight, pause reasons, OtherMsg and
// TimestampProgress. Counters, offsets and labels survive.
func (c *Cluster) Failover() {
	if leader := c.Leader(); !c.fes[leader].sql.isShut() {
		c.StopFE(leader)
		c.StartFE(leader)
	}
}

// FailoverFromImage is a Failover to an FE that has started from a recent metadata image. Each job that was ever
// altered gets the clauses that its lossy text parses to, and before 4.2 max_filter_ratio goes back to 1.
func (c *Cluster) FailoverFromImage() {
	c.Failover()
	c.locked(func() {
		for _, j := range c.jobs {
			j.reloadFromImage(c.opts.Version)
		}
	})
}

// StopFE stops an FE: its ports reset every connection. Stopping the leader causes a Failover, and no task runs
// while every FE is down.
func (c *Cluster) StopFE(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fes[i].sql.setShut(true)
	c.fes[i].http.setShut(true)
	if i == c.leader {
		c.loseLeaderMemory()
		c.elect()
	}
}

// StartFE starts an FE that was stopped, or wakes one that hangs.
func (c *Cluster) StartFE(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fes[i].sql.setShut(false)
	c.fes[i].http.setShut(false)
	c.elect()
}

func (c *Cluster) elect() {
	for step := range c.fes {
		if i := (c.leader + step) % len(c.fes); !c.fes[i].sql.isShut() {
			c.leader = i
			return
		}
	}
}

func (c *Cluster) loseLeaderMemory() {
	c.taskList = nil
	for _, j := range c.jobs {
		j.volatile = volatile{}
		if j.state == running {
			j.state = needSchedule
		}
	}
}

// HangFE makes an FE accept connections and requests but answer none, until StartFE. It then acts on the requests,
// even on those whose client has given up. The other FEs and the jobs carry on.
func (c *Cluster) HangFE(i int) {
	c.fes[i].sql.hang()
	c.fes[i].http.hang()
}

// StopBE stops a BE. It gets no tasks, and its logs are out of reach, also for load_tracking_logs, until StartBE.
// With half the BEs or more down (in shared-data, all), writes fail and jobs that have new messages pause for too
// few replicas. Those resume by themselves once every BE is up.
func (c *Cluster) StopBE(i int) {
	c.bes[i].down.Store(true)
	c.bes[i].http.setShut(true)
}

// StartBE undoes StopBE, IsolateBE and HangBE.
func (c *Cluster) StartBE(i int) {
	c.bes[i].down.Store(false)
	c.bes[i].http.setShut(false)
}

// IsolateBE puts a BE out of the clients' reach. It still runs tasks, and load_tracking_logs still reads its logs.
func (c *Cluster) IsolateBE(i int) { c.bes[i].http.setShut(true) }

// HangBE makes a BE accept HTTP requests but answer none, until StartBE. Within the cluster it still works.
func (c *Cluster) HangBE(i int) { c.bes[i].http.hang() }

// WipeTasks removes the finished and cancelled tasks from the task list, as the FE does when it holds too many.
func (c *Cluster) WipeTasks() { c.locked(c.wipeTaskList) }

// CutLogs ends the next n downloads of a log halfway through the body that they announce.
func (c *Cluster) CutLogs(n int) { c.locked(func() { c.faults.cutLogs = countdown(n) }) }

// ExpireLogs deletes every error log now.
func (c *Cluster) ExpireLogs() {
	c.locked(func() {
		for _, be := range c.bes {
			clear(be.logs)
		}
	})
}

// ReplaceLog changes the bytes of the log that a URL, such as [Task.LogURL], names.
func (c *Cluster) ReplaceLog(url string, body []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, be := range c.bes {
		for _, log := range be.logs {
			if log.url() == url {
				log.body = body
				return nil
			}
		}
	}
	return fmt.Errorf("no BE has the log %s", url)
}

// AddLog puts a log that belongs to no task on a BE, and returns its URL.
func (c *Cluster) AddLog(be int, body []byte) (url string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writeLog(c.bes[be], c.newUUID(), body).url()
}

// AddJobRow adds a canned row to SHOW ROUTINE LOAD in a database, for every user. Columns that the release lacks
// are ignored. Those that the row lacks are empty, and the text NULL is NULL.
func (c *Cluster) AddJobRow(db string, row Row) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, err := c.database(db)
	if err == nil {
		d.canned = append(d.canned, maps.Clone(row))
	}
	return err
}

// FailShow makes SHOW ROUTINE LOAD and SHOW STREAM LOAD fail in a database, until Heal.
func (c *Cluster) FailShow(db string) { c.locked(func() { c.faults.failedShow[db] = true }) }

// RefuseWrites makes every Stream Load and write into a database fail before it begins, until Heal. Its jobs wait.
func (c *Cluster) RefuseWrites(db string) { c.locked(func() { c.faults.refusedWrites[db] = true }) }

// HoldPublish leaves each commit in a database invisible until Publish. A Stream Load answers Publish Timeout, a
// statement succeeds, and a task's counts stay -1 for good.
func (c *Cluster) HoldPublish(db string) { c.locked(func() { c.faults.heldPublish[db] = true }) }

// Publish ends HoldPublish, and makes the held commits visible in their order.
func (c *Cluster) Publish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.faults.heldPublish)
	for _, d := range c.dbs {
		for _, l := range d.held {
			c.publish(l)
		}
		d.held = nil
	}
}

// LoseReplies drops the connection, in place of the reply, after each of the next n commits that a Stream Load or
// a client's statement makes in a database.
func (c *Cluster) LoseReplies(db string, n int) { c.locked(func() { c.faults.lostReplies[db] = n }) }

// WithholdCounts leaves the next n tasks with counts of -1 and no URL in the task list, until ReleaseCounts.
func (c *Cluster) WithholdCounts(n int) { c.locked(func() { c.faults.lateCounts = countdown(n) }) }

// ReleaseCounts ends WithholdCounts, and records the results that it kept back.
func (c *Cluster) ReleaseCounts() {
	c.locked(func() {
		for _, record := range c.faults.withheld {
			record()
		}
		c.faults.withheld, c.faults.lateCounts = nil, 0
	})
}

// LoseCounts is WithholdCounts for good.
func (c *Cluster) LoseCounts(n int) { c.locked(func() { c.faults.lostCounts = countdown(n) }) }

// LoseURLs makes the next n tasks that write a log report their counts without its URL.
func (c *Cluster) LoseURLs(n int) { c.locked(func() { c.faults.lostURLs = countdown(n) }) }

// TimeOutTasks makes the FE give up on the next n tasks. Their logs exist, but it learns neither URL nor counts.
func (c *Cluster) TimeOutTasks(n int) { c.locked(func() { c.faults.timeouts = countdown(n) }) }

// FailTasks makes the next n tasks fail on their BE, after they have written their logs.
func (c *Cluster) FailTasks(n int, reason string) {
	c.locked(func() { c.faults.failures, c.faults.failure = countdown(n), reason })
}

// BreakTopic makes the FE fail to read a topic's metadata, until Heal. Its jobs pause in the next round, and stay
// paused until someone resumes them. Other clients of the broker notice nothing.
func (c *Cluster) BreakTopic(topic string) { c.locked(func() { c.faults.brokenTopics[topic] = true }) }
