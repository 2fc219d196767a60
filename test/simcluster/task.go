package simcluster

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

const offsetOutOfRange = "Offset out of range"

// task is a Routine Load task in flight.
type task struct {
	load       *load
	plan       *plan
	source     source
	ranges     []Range
	shuffle    *rand.Rand
	timestamps map[int32]int64 // of the last message read from each partition
	execution
	log   *errorLog
	moved bool // it has advanced its job's offsets
}

// startTask returns nil if the task has to wait, or if it has paused its job.
func (c *Cluster) startTask(j *job, s *slot, table *warehouse.Table, ranges []Range) *task {
	if err := c.checkReplicas(table.ID); err != nil {
		j.pause(c.Now(), codeFewReplicas, "failed to create task: "+err.Error())
		return nil
	}
	p, err := c.plan(table, j.clauses, j.props.loadSettings)
	if err != nil {
		j.pause(c.Now(), codeInternal, "failed to create task: "+err.Error())
		return nil
	}
	p.Routine, p.Registry = true, c.schemasFor(j.kafka.registry)
	l := &load{
		typ: routineLoad, uuid: s.id, db: j.db, table: table.Name, user: j.user, job: j, timeout: j.props.timeoutSeconds,
		label: j.name + "-" + itoa(j.id) + "-" + s.id.String(),
	}
	if err := c.begin(l); err != nil {
		s.message = err.Error()
		return nil
	}
	s.load = l
	return &task{load: l, plan: p, source: j.kafka.source(), ranges: ranges, shuffle: rand.New(rand.NewPCG(c.rng.Uint64(), 0))}
}

// runTask does the BE's part of a task, and takes the lock only to write its files.
func (c *Cluster) runTask(t *task) {
	switch messages, err := c.readRanges(t); {
	case errors.Is(err, kerr.OffsetOutOfRange):
		t.fail("fetch failed due to requested offset not available on the broker: Broker: " + offsetOutOfRange)
	case err != nil:
		t.fail("kafka consume failed, err: " + err.Error())
	default:
		t.execution = c.run(t.plan, messages)
	}
	sourceInfo := fmt.Sprintf(`{"format":"kafka","topic":%s,"partitions":%s,"begin_offsets":%s}`, toJSON(t.source.topic),
		toJSON(mapSlice(t.ranges, func(r Range) int32 { return r.Partition })),
		toJSON(mapSlice(t.ranges, func(r Range) int64 { return r.From })))
	c.locked(func() { t.log = c.writeFiles(t.load, t.execution, sourceInfo) })
}

// readRanges consumes the task's ranges, cuts them to what was read, and interleaves the partitions' messages.
func (c *Cluster) readRanges(t *task) ([]ingest.Message, error) {
	budget := math.MaxInt32 / 2
	if c.opts.MaxTaskMessages > 0 {
		budget = c.opts.MaxTaskMessages
	}
	t.timestamps = map[int32]int64{}
	var queues [][]ingest.Message
	var turns []int
	for i := range t.ranges {
		r := &t.ranges[i]
		sharing := len(slices.DeleteFunc(slices.Clone(t.ranges[i+1:]), func(r Range) bool { return r.From == r.To })) + 1
		messages, next, err := c.consume(t.source, *r, (budget+sharing-1)/sharing)
		if err != nil {
			return nil, err
		}
		if r.To, budget = next, budget-len(messages); len(messages) > 0 {
			t.timestamps[r.Partition] = messages[len(messages)-1].TimestampMS
		}
		queues, turns = append(queues, messages), append(turns, slices.Repeat([]int{i}, len(messages))...)
	}
	t.shuffle.Shuffle(len(turns), func(a, b int) { turns[a], turns[b] = turns[b], turns[a] })
	return mapSlice(turns, func(i int) ingest.Message {
		m := queues[i][0]
		queues[i] = queues[i][1:]
		return m
	}), nil
}

// endTask does the FE's part: it commits or aborts the task, and draws the consequences for the job.
func (c *Cluster) endTask(t *task) {
	l, j := t.load, t.load.job
	if c.faults.failures.strikes() {
		t.fail(c.faults.failure)
	}
	told := t.log
	if told != nil && c.faults.lostURLs.strikes() {
		told = nil
	}
	outcome, heard := RolledBack, true
	switch noRows := c.noRows(t.execution); {
	case l.be.down.Load() || c.faults.timeouts.strikes():
		heard = false
		c.abandon(l, "timeout by txn manager")
		c.renewSlot(l, "")
	case j.slotOf(l) < 0:
		c.abandon(l, fmt.Sprintf("txn %d could not be COMMITTED while task %s has been aborted.", l.txnID, l.label))
	case t.failure != "":
		c.rollBack(t, told)
	case noRows != "":
		outcome = NothingLoaded
		c.abort(l, noRows)
		j.abortedTasks++
		j.otherMsg = message{at: c.Now(), text: noRows}
		c.count(t, told)
		c.renewSlot(l, "previous task aborted because of "+noRows)
	default:
		outcome = Committed
		j.committedTasks++
		c.count(t, told)
		c.commit(l, t.apply)
		heard = l.status == txnVisible
	}
	if heard {
		c.reportTask(l, t.Counts, told)
	}
	c.remember(t, outcome)
}

// abandon aborts a task that has left its job, which therefore queues no URL.
func (c *Cluster) abandon(l *load, why string) {
	c.abort(l, why)
	if c.since(schema.V33) {
		l.job.abortedTasks++
	}
}

func (c *Cluster) rollBack(t *task, log *errorLog) {
	l, j, now := t.load, t.load.job, c.Now()
	c.abort(l, t.failure)
	j.abortedTasks++
	j.otherMsg = message{at: now, text: t.failure}
	if strings.Contains(t.failure, offsetOutOfRange) || strings.Contains(t.failure, "PAUSE") {
		j.pause(now, codeTaskAborted, fmt.Sprintf("be %d abort task with reason: %s", l.be.ID, t.failure))
		return
	}
	if c.since(schema.V42) && strings.Contains(t.failure, "primary key size exceed the limit") {
		j.pause(now, codeTaskAborted, fmt.Sprintf("be %d abort task with non-retryable reason: %s", l.be.ID, t.failure))
		return
	}
	j.queueLog(log)
	switch {
	case strings.Contains(t.failure, tooManyFiltered):
		j.pause(now, codeTooManyRows, tooManyErrors(t.failure, "max_filter_ratio"))
	case j.props.pauseOnParseError && strings.Contains(t.failure, "parse error"):
		j.pause(now, codeParseError, t.failure)
	default:
		c.renewSlot(l, "previous task aborted because of "+t.failure)
	}
}

func tooManyErrors(finding, property string) string {
	return finding + ". Check the 'TrackingSQL' field for detailed information. If you are sure that the data has many errors, " +
		"you can set '" + property + "' property to a greater value through ALTER ROUTINE LOAD and RESUME the job"
}

// count takes a task into its job's offsets and counters, and pauses the job if it has had too many errors.
func (c *Cluster) count(t *task, log *errorLog) {
	j, now := t.load.job, c.Now()
	for _, r := range t.ranges {
		j.next[r.Partition], t.moved = r.To, t.moved || r.To > r.From
	}
	j.counts.Total += t.Counts.Total
	j.counts.Loaded += t.Counts.Loaded
	j.counts.Filtered += t.Counts.Filtered
	j.counts.Unselected += t.Counts.Unselected
	j.counts.ReceivedBytes += t.Counts.ReceivedBytes
	j.taskTime += now.Sub(t.load.begun)
	j.queueLog(log)
	c.checkLag(t, now)

	j.windowRows += t.Counts.Total
	j.windowErrors += t.Counts.Filtered
	if j.windowErrors > j.props.maxErrors {
		finding := fmt.Sprintf("Current error rows: %d is more than max error num: %d", j.windowErrors, j.props.maxErrors)
		j.pause(now, codeTooManyRows, tooManyErrors(finding, "max_error_number"))
	}
	if j.state == paused || j.windowRows > 10*j.props.maxBatchRows {
		j.windowRows, j.windowErrors = 0, 0
	}
}

// checkLag marks a job UNSTABLE while it has a backlog of old messages.
func (c *Cluster) checkLag(t *task, now time.Time) {
	j, threshold := t.load.job, c.seconds("routine_load_unstable_threshold_second")
	maps.Copy(j.timestamps, t.timestamps)
	j.unstable, j.reason = false, reason{}
	for _, p := range j.partitions {
		timestamp, known := j.timestamps[p]
		if lag := now.Sub(time.UnixMilli(timestamp)); known && lag > threshold && j.next[p] < j.latest[p] {
			j.unstable, j.reason = true, reason{codeSlow, fmt.Sprintf("The lag [%.0f] of partition [%d] exceeds "+
				"Config.routine_load_unstable_threshold_second [%.0f]", lag.Seconds(), p, threshold.Seconds())}
		}
	}
}

func (c *Cluster) reportTask(l *load, counts ingest.Counts, log *errorLog) {
	switch {
	case c.faults.lostCounts.strikes():
	case c.faults.lateCounts.strikes():
		c.faults.withheld = append(c.faults.withheld, func() { l.report(counts, log) })
	default:
		l.report(counts, log)
	}
}

func (c *Cluster) remember(t *task, outcome Outcome) {
	if c.opts.ForgetTasks {
		return
	}
	l := t.load
	truth := Task{
		ID: l.id, TxnID: l.txnID, UUID: l.uuid.String(), Label: l.label, BE: l.be.index, Ended: c.Now(), Outcome: outcome,
		Reason: l.reason, Ranges: t.ranges, Counts: t.Counts, Truth: t.Truth, LogURL: t.log.url(), log: t.log,
	}
	if t.Abort != nil {
		truth.Fatal = &t.Abort.Cause
	}
	l.job.ended = append(l.job.ended, truth)
}
