package collector

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/store"
)

// resetAfter is how much newer than the checkpoint a poll with lower counters must be for them to have really gone down.
// Otherwise it is a poll that another agent's has overtaken.
const resetAfter = 5 * time.Minute

// kindOf says what happened to a job between two polls.
func kindOf(prev, next snapshot) store.WindowKind {
	a, b := prev.Counters, next.Counters
	if b.TotalRows < a.TotalRows || b.ErrorRows < a.ErrorRows || b.ReceivedBytes < a.ReceivedBytes {
		return store.WindowReset
	}
	for partition, offset := range next.Offsets {
		if before, ok := prev.Offsets[partition]; ok && offset < before {
			return store.WindowRewound
		}
	}
	// A task that reads only tombstones also moves offsets without a byte, but it aborts, in a job that is running.
	idle := b.ReceivedBytes == a.ReceivedBytes && b.TotalRows == a.TotalRows && b.CommittedTasks == a.CommittedTasks
	byHand := b.AbortedTasks == a.AbortedTasks || prev.Paused || next.Paused
	if idle && byHand && prev.Offsets.Until(next.Offsets) > 0 {
		return store.WindowSkipped
	}
	return store.WindowNormal
}

// closeWindows turns a job's snapshots into windows, and returns those that stay: at most the last, if it is quiet.
func (p *pass) closeWindows(ctx context.Context, j *job) ([]snapshot, error) {
	l := j.ledger
	snapshots := j.unsettled()
	var before *snapshot // the poll before s, if it made no window
	for i, s := range snapshots {
		last := i == len(snapshots)-1
		w, changed := j.nextWindow(s, before)
		due := l.head == nil || s.At.Truncate(time.Minute).After(l.head.EndedAt)
		if !changed || last && s.Quiet && w.RejectedRows == 0 && !due {
			if before = &snapshots[i]; last {
				s.Quiet = true
				return []snapshot{s}, nil
			}
			continue
		}
		if err := p.followRewind(ctx, j, w); err != nil {
			return nil, err
		}
		if err := p.excuseUnstuck(ctx, &w); err != nil {
			return nil, err
		}
		w.TableSchemaID = j.schema.ID
		p.saveDefinitions(j, w)
		p.addWindow(j, w)
		l.head, before = &w, &snapshots[i]
	}
	return nil, nil
}

// excuseUnstuck takes from a window's skipped offsets those whose messages srdlq has loaded or stored as letters.
func (p *pass) excuseUnstuck(ctx context.Context, w *store.Window) error {
	if w.SkippedOffsets == 0 {
		return nil
	}
	skips, err := p.store.Skips(ctx, w.JobID)
	for _, skip := range skips {
		shared := min(skip.To, w.To[skip.Partition]) - max(skip.From, w.From[skip.Partition])
		w.SkippedOffsets = max(w.SkippedOffsets-max(shared, 0), 0)
	}
	return err
}

// unsettled leaves out the snapshots that the checkpoint already covers, as after a crash or another agent's turn.
func (j *job) unsettled() []snapshot {
	head, snapshots := j.ledger.head, j.Snapshots
	if head == nil {
		return snapshots
	}
	for i, s := range slices.Backward(snapshots) {
		if s.Counters == head.Counters && maps.Equal(s.Offsets, head.To) {
			snapshots = snapshots[i:]
			break
		}
	}
	for len(snapshots) > 1 && snapshots[0].predates(head) {
		snapshots = snapshots[1:]
	}
	return snapshots
}

// predates goes by the counters, unless they can have been reset since: the cluster's clock may be set back, and two
// processes read it a little apart.
func (s snapshot) predates(w *store.Window) bool {
	behind := w.EndedAt.Sub(s.At)
	return behind > resetAfter || behind > 0 && s.Counters.TotalRows <= w.Counters.TotalRows
}

// nextWindow returns the window from the job's checkpoint to s, and whether there is anything in it.
func (j *job) nextWindow(s snapshot, before *snapshot) (store.Window, bool) {
	w := store.Window{
		JobID: j.ID, Database: j.Database, JobName: j.Name, Table: j.Table, Kind: store.WindowNormal, EndedAt: s.At,
		AskedAt: s.AskedAt, To: s.Offsets, GapCause: deadletter.GapNeverSeen, Rollback: s.Rollback,
		Logs: s.Logs, Counters: s.Counters, SettingsID: s.SettingsID,
	}
	if s.Overflow {
		w.GapCause = deadletter.GapSpoolFull
	}
	prev := store.Window{EndedAt: j.BornAt}
	switch {
	case j.ledger.head != nil:
		prev = *j.ledger.head
		at := snapshot{Counters: prev.Counters, Offsets: prev.To, Paused: prev.Rollback != "" || before != nil && before.Paused}
		w.Kind = kindOf(at, s)
	case j.BornAt.IsZero():
		w.Kind, prev.EndedAt = store.WindowEarlier, j.createdAt(s)
	}
	w.Seq, w.Epoch, w.RejectedTotal = prev.Seq+1, prev.Epoch, prev.RejectedTotal+max(s.Counters.ErrorRows-prev.Counters.ErrorRows, 0)
	w.Span(prev)
	if before != nil && before.AskedAt.After(w.StartedAt) {
		w.StartedAt = before.AskedAt
	}
	if ahead := w.StartedAt.Sub(s.Since); ahead > 0 && ahead < clockSlack {
		w.StartedAt = s.Since // the process that made the poll before read the cluster's clock a little ahead
	}
	w.StartedAt, w.EndedAt = w.StartedAt.Add(-s.SetBack), w.EndedAt.Add(s.SetBack) // tasks are dated by either clock
	w.NewLogs = slices.DeleteFunc(slices.Clone(s.Logs), func(id string) bool { return slices.Contains(prev.Logs, id) })
	switch w.Kind {
	case store.WindowReset:
		w.Epoch++
		return w, s.At.Sub(prev.EndedAt) > resetAfter
	case store.WindowRewound:
		w.Epoch++
	case store.WindowSkipped:
		w.SkippedOffsets = w.ReadOffsets
	}
	same := prev.Seq != 0 && s.Counters == prev.Counters && maps.Equal(s.Offsets, prev.To) && s.SettingsID == prev.SettingsID
	return w, !same || s.SetBack > 0 // the next window must start by the new clock
}

func (j *job) createdAt(first snapshot) time.Time {
	if j.live.CreatedAt.IsZero() {
		return first.At
	}
	return j.live.CreatedAt
}

func (p *pass) addWindow(j *job, stored store.Window) {
	w := &window{Window: stored, room: stored.RejectedRows, cycle: p.cycle}
	p.touch(w)
	if w.room > 0 {
		j.ledger.add(w)
	}
}

// saveDefinitions has those that w names stored, unless the window before it named them too.
func (p *pass) saveDefinitions(j *job, w store.Window) {
	head := j.ledger.head
	if settings, ok := j.Settings[w.SettingsID]; ok && (head == nil || head.SettingsID != w.SettingsID) {
		p.definitions[settings.ID] = settings
	}
	if j.schema.Body != "" && (head == nil || head.TableSchemaID != w.TableSchemaID) {
		p.definitions[j.schema.ID] = j.schema
	}
}
