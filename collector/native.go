package collector

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

const (
	// nativeDelay is how late a row can reach _statistics_.rejected_records, plus how far from UTC its BE's clock can be.
	nativeDelay = (24 + 14) * time.Hour

	nativeTasksPerCycle = 200
	nativeRowsPerTask   = 200_000
	nativeBytesPerTask  = 64 << 20
	nativeBudget        = 5 * time.Second // of each cycle
)

// searchNative queues the tasks that have unread rows in _statistics_.rejected_records, and reports whether there were any.
func (c *Collector) searchNative(ctx context.Context) (found bool) {
	var ids []int64
	for id, j := range c.jobs {
		if j.ledger != nil && j.Definition.Settings.LogRejectedRecords != 0 {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 || !c.nativePace.ready() {
		return false
	}
	defer c.nativePace.rest(time.Now(), searchShare)
	unread, err := c.store.UnreadNativeTasks(ctx, ids, c.horizon().Add(-14*time.Hour), nativeTasksPerCycle)
	if starrocks.Unavailable(err) {
		c.nativePace.next = time.Now().Add(longestRest) // before 4.2, or without the grant
	} else if err != nil {
		c.log.Warn().Err(err).Msg("cannot read _statistics_.rejected_records")
	}
	for _, native := range unread {
		label, ok := starrocks.ParseLabel(native.Label)
		j := c.jobs[label.JobID]
		if !ok || j == nil {
			continue
		}
		t := j.newTask(label.TaskID, c.client.Now())
		if !native.Known {
			// The table holds the rows of rolled-back tasks too, and of those that are still running.
			listed, err := c.client.Transaction(ctx, j.Database, native.TxnID)
			if err != nil || listed.Label == label && listed.Fate == starrocks.FateUnknown {
				continue
			}
			if listed.Label == label {
				t.Fate, t.EndedAt = listed.Fate, listed.EndedAt
			}
		}
		t.native, t.TxnID = native.Rows, native.TxnID
		found = c.sight(t) || found
	}
	return found
}

var errEnough = errors.New("enough records")

// captureNative makes letters of the records of a counted task that its log does not hold.
func (p *pass) captureNative(ctx context.Context, j *job, t *task, have letterSet) error {
	if t.native <= t.NativeRows {
		return nil
	}
	if p.nativeSpent > nativeBudget {
		p.more = true
		return nil
	}
	defer func(began time.Time) { p.nativeSpent += time.Since(began) }(time.Now())
	opts := j.logOptions(t.Task)
	var entries []errorlog.Entry
	size := 0
	err := p.client.RejectedRecords(ctx, t.Label, t.time().Add(-nativeDelay-p.opts.LogRetention), nativeRowsPerTask, func(r starrocks.RejectedRecord) error {
		if opts.Quoted && opts.RowDelimiter != "\n" {
			r.Raw = bytes.TrimSuffix(r.Raw, []byte(opts.RowDelimiter))
		}
		entries = append(entries, errorlog.Record(r.Message, r.Raw))
		if size += len(r.Message) + len(r.Raw); size > nativeBytesPerTask {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		// The records stay where they are, and the next search finds them again.
		p.log.Warn().Err(err).Str("task", t.ID).Msg("cannot read _statistics_.rejected_records")
		t.native = t.NativeRows
		return nil
	}
	t.NativeRows = t.native
	return p.capture(ctx, j, t, entries, deadletter.EvidenceNative, have)
}
