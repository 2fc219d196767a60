package simcluster

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

type jobState string

const (
	needSchedule jobState = "NEED_SCHEDULE"
	running      jobState = "RUNNING"
	paused       jobState = "PAUSED"
	stopped      jobState = "STOPPED"
	cancelled    jobState = "CANCELLED"
)

// The codes of ReasonOfStateChanged.
const (
	codeInternal    = 2
	codeFewReplicas = 3
	codePartitions  = 4
	codeNoDatabase  = 5
	codeNoTable     = 6
	codeManualPause = 100
	codeTooManyRows = 102
	codeTaskAborted = 104
	codeSlow        = 105
	codeParseError  = 5611
)

const urlQueueLength = 3

// job is a Routine Load job.
type job struct {
	id        int64
	db        *database
	name      string
	tableID   int64
	tableName string
	user      string
	clauses   sqlparse.LoadClauses
	props     jobProperties
	kafka     kafkaProperties
	altered   bool
	printed   string // JobProperties, kept until the job changes
	forgotten bool   // it ended too long ago to be shown

	state                       jobState
	created, pausedAt, finished time.Time
	partitions                  []int32          // those being consumed
	next                        map[int32]int64  // the next offset to read
	unresolved                  map[int32]string // what Progress shows until the job is scheduled
	sought                      bool             // an offset was set since the round began
	concurrency                 int

	counts                       ingest.Counts
	committedTasks, abortedTasks int64
	taskTime                     time.Duration
	windowRows, windowErrors     int64

	volatile
	ended []Task
}

// volatile is the part of a job that is not journaled, and is lost with the leader.
type volatile struct {
	slots      []*slot
	logs       []*errorLog // the URL queue
	reason     reason
	unstable   bool
	otherMsg   message
	timestamps map[int32]int64
	latest     map[int32]int64
}

// slot is a task as the FE lists it: waiting for messages, or in flight.
type slot struct {
	id                 uuid.UUID
	partitions         []int32
	created, scheduled time.Time
	message            string
	load               *load // nil while it waits
}

type reason struct {
	code int
	text string
}

func (r reason) String() string {
	if r.code == 0 {
		return ""
	}
	return fmt.Sprintf("ErrorReason{errCode = %d, msg='%s'}", r.code, r.text)
}

// message is a job's OtherMsg. It is put into words only when shown, so that an idle job costs no formatting.
type message struct {
	at   time.Time
	task uuid.UUID // zero if the message is the job's own
	text string
}

func (j *job) isFinal() bool { return j.state == stopped || j.state == cancelled }

// pause drops the job's tasks, so those in flight can no longer commit.
func (j *job) pause(now time.Time, code int, text string) {
	j.state, j.pausedAt, j.reason, j.slots, j.unstable = paused, now, reason{code, text}, nil, false
}

func (j *job) resume() {
	j.state, j.pausedAt, j.reason, j.otherMsg = needSchedule, time.Time{}, reason{}, message{}
}

func (j *job) end(now time.Time, state jobState, why reason) {
	j.state, j.finished, j.reason, j.slots, j.unstable = state, now, why, nil, false
}

func (j *job) queueLog(log *errorLog) {
	if log != nil {
		j.logs = append(j.logs, log)
		j.logs = j.logs[max(0, len(j.logs)-urlQueueLength):]
	}
}
