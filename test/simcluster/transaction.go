package simcluster

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// database is what the FE keeps for one database of the warehouse.
type database struct {
	id     int64
	name   string
	jobs   []*job
	canned []Row
	loads  []*load          // those whose transaction is remembered, oldest first
	labels map[string]*load // the last of them to use each label
	held   []*load          // committed, and waiting to be published
}

type loadType string

const (
	routineLoad loadType = "ROUTINE_LOAD"
	streamLoad  loadType = "STREAM_LOAD"
	insertLoad  loadType = "INSERT"
)

type txnStatus string

const (
	txnPrepare   txnStatus = "PREPARE"
	txnCommitted txnStatus = "COMMITTED"
	txnVisible   txnStatus = "VISIBLE"
	txnAborted   txnStatus = "ABORTED"
)

// load is one transaction, together with the FE's record of the task, Stream Load or statement behind it.
type load struct {
	id, txnID int64
	uuid      uuid.UUID
	typ       loadType
	db        *database
	table     string
	label     string
	user      string
	job       *job // of a task
	be        *backend
	timeout   int64 // seconds

	status                     txnStatus
	reason                     string
	begun, committed, finished time.Time
	apply                      func() error
	// stuck is set on a task that turned visible when its job was no longer running. Its record stays committed.
	stuck bool

	// The BE's report reaches the record after the transaction has ended, if at all.
	reported bool
	counts   ingest.Counts
	log      *errorLog
}

// StateCommitted is the state of a load that has committed and is not known to be visible.
const StateCommitted = "COMMITED" //nolint:misspell // StarRocks spells it so

// labelInUse is the refusal of a label whose transaction is running or has committed.
type labelInUse struct{ *load }

func (e labelInUse) Error() string { return "Label [" + e.label + "] has already been used." }

var labelPattern = regexp.MustCompile(`^[-\w]{1,128}$`)

func (c *Cluster) database(name string) (*database, error) {
	found, ok := c.wh.Database(name)
	if !ok {
		return nil, &warehouse.Error{Code: 5501, State: "3F000", Message: "Unknown database '" + name + "'"}
	}
	if c.dbs[found.ID] == nil {
		c.dbs[found.ID] = &database{id: found.ID, name: found.Name, labels: map[string]*load{}}
	}
	return c.dbs[found.ID], nil
}

func (c *Cluster) newID() int64 {
	c.lastID++
	return c.lastID
}

// begin opens the transaction of a load, gives the load a BE, and lists it.
func (c *Cluster) begin(l *load) error {
	if earlier := l.db.labels[l.label]; earlier != nil && earlier.status != txnAborted {
		return labelInUse{earlier}
	}
	if c.faults.refusedWrites[l.db.name] {
		return refuse("current running txns on db %d is 1000, larger than limit 1000", l.db.id)
	}
	if l.be == nil {
		if l.be = c.pickBackend(); l.be == nil {
			return refuse("No backend alive.")
		}
	}
	c.lastTxnID++
	l.id, l.txnID, l.status, l.begun = c.newID(), c.lastTxnID, txnPrepare, c.Now()
	l.db.loads, l.db.labels[l.label] = append(l.db.loads, l), l
	switch {
	case l.typ == insertLoad:
		c.inserts = append(c.inserts, l)
	case c.since(schema.V33):
		if len(c.taskList) > c.setting("stream_load_task_keep_max_num") {
			c.wipeTaskList()
		}
		c.taskList = append(c.taskList, l)
	case c.loadProfile:
		c.taskList = append(c.taskList, l)
	}
	return nil
}

func (c *Cluster) wipeTaskList() { c.taskList = slices.DeleteFunc(c.taskList, (*load).isFinal) }

// commit leaves the load's status at COMMITTED if publishing is held.
func (c *Cluster) commit(l *load, apply func() error) {
	l.status, l.committed, l.apply = txnCommitted, c.Now(), apply
	if c.faults.heldPublish[l.db.name] {
		l.db.held = append(l.db.held, l)
		return
	}
	c.publish(l)
}

func (c *Cluster) publish(l *load) {
	if err := l.apply(); err != nil {
		if l.typ != insertLoad && c.ctx.Err() == nil {
			panic("simcluster: rows that had passed every check could not be stored: " + err.Error())
		}
		c.abort(l, err.Error()) // a DELETE may evaluate its predicate only now
		return
	}
	l.status, l.finished, l.apply = txnVisible, c.Now(), nil
	if l.job != nil {
		l.stuck = l.job.state != running
		c.renewSlot(l, "")
	}
}

func (c *Cluster) abort(l *load, reason string) {
	l.status, l.finished, l.reason = txnAborted, c.Now(), reason
}

func (l *load) report(counts ingest.Counts, log *errorLog) {
	l.reported, l.counts, l.log = true, counts, log
}

// loseReply reports whether the client of a load that has just committed is not to hear of it.
func (c *Cluster) loseReply(l *load) bool {
	if c.faults.lostReplies[l.db.name] <= 0 {
		return false
	}
	c.faults.lostReplies[l.db.name]--
	return true
}

// state is the load's state as the lists of loads spell it.
func (l *load) state() string {
	switch {
	case l.status == txnAborted:
		return "CANCELLED"
	case l.status == txnPrepare:
		return "BEGIN"
	case l.typ != insertLoad && (l.status == txnCommitted || l.stuck):
		return StateCommitted
	}
	return "FINISHED"
}

func (l *load) isFinal() bool { return l.state() == "FINISHED" || l.state() == "CANCELLED" }

// ended returns the finish time of the load's record, which is zero unless its state is final.
func (l *load) ended() time.Time {
	switch {
	case !l.isFinal():
		return time.Time{}
	case l.typ == insertLoad:
		return cmp.Or(l.committed, l.finished)
	}
	return l.finished
}

func trackingSQL(id int64) string {
	return "select tracking_log from information_schema.load_tracking_logs where job_id=" + itoa(id)
}
