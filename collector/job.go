package collector

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/store"
)

// job is what the collector holds for one job. The exported fields are kept in the spool.
type job struct {
	ID         int64               `json:"id"` // negative for loads that are not Routine Load
	Database   string              `json:"database"`
	Name       string              `json:"name"`
	Table      string              `json:"table"`
	Definition store.JobDefinition `json:"definition"`
	// BornAt is when the job was created, if that was while the agent watched: then no row counts as earlier.
	BornAt time.Time `json:"born_at,omitzero"`
	// Snapshots are the polls that no stored window covers yet, oldest first.
	Snapshots []snapshot `json:"snapshots,omitempty"`
	// Settings holds the definitions that the snapshots name.
	Settings map[string]store.Definition `json:"settings,omitempty"`

	listed     bool // StarRocks still shows it
	live       starrocks.Job
	settingsID string
	last       *snapshot     // the latest poll, settled or not
	setBack    time.Duration // of the cluster's clock, since then
	status     store.Job
	informed   bool    // status takes the stored one into account
	ledger     *ledger // nil unless this agent holds the lease and has read the store

	schema      store.Definition
	describedAt time.Time
}

// snapshot is one poll of a job.
type snapshot struct {
	At         time.Time          `json:"at"`
	AskedAt    time.Time          `json:"asked_at,omitzero"`
	Since      time.Time          `json:"since,omitzero"` // when the same process asked before, or first looked
	Counters   starrocks.Counters `json:"counters"`
	Offsets    starrocks.Offsets  `json:"offsets,omitempty"`
	Logs       []string           `json:"logs,omitempty"` // task ids
	Paused     bool               `json:"paused,omitempty"`
	Rollback   store.RollbackSign `json:"rollback,omitempty"`
	SettingsID string             `json:"settings_id,omitempty"`
	// SetBack is how far the cluster's clock was set back since the poll before.
	SetBack time.Duration `json:"set_back,omitempty"`
	// Quiet is true if nothing was rejected, moved or altered since the poll before. Such polls can be merged or lost.
	Quiet bool `json:"quiet,omitempty"`
	// Overflow is true if tasks since the poll before were turned away for want of room.
	Overflow bool `json:"overflow,omitempty"`
}

func (j *job) isLoad() bool { return j.ID < 0 }

// eventful reports whether the job has snapshots that must not be lost.
func (j *job) eventful() bool {
	return slices.ContainsFunc(j.Snapshots, func(s snapshot) bool { return !s.Quiet })
}

// observe records a poll. When the queue is full, it is merged with the poll before, which loses only detail.
func (j *job) observe(live starrocks.Job, since, askedAt, now time.Time, full bool) {
	j.define(store.JobDefinition{Source: live.Source, Settings: live.Settings})
	s := snapshot{
		At: now, AskedAt: askedAt, Since: since, Counters: live.Counters, Offsets: live.Offsets, Paused: live.State == starrocks.Paused,
		SettingsID: j.settingsID, Overflow: full,
	}
	for _, log := range live.Logs {
		s.Logs = append(s.Logs, log.TaskID())
	}
	j.status = Assess(j.status, live, now)
	s.Rollback = j.rollbackSign(live)
	if prev := j.last; prev != nil {
		s.Since, s.SetBack = prev.AskedAt, j.setBack
		s.Quiet = s.Counters.ErrorRows == prev.Counters.ErrorRows && s.SettingsID == prev.SettingsID && s.SetBack == 0 &&
			kindOf(*prev, s) == store.WindowNormal
	}
	j.last, j.setBack = &s, 0
	if n := len(j.Snapshots); n > 0 && (s.Quiet && j.Snapshots[n-1].Quiet || full && j.Snapshots[n-1].Overflow) {
		merged := s
		merged.Quiet, merged.SetBack = s.Quiet && j.Snapshots[n-1].Quiet, s.SetBack+j.Snapshots[n-1].SetBack
		j.Snapshots[n-1] = merged
		return
	}
	j.Snapshots = append(j.Snapshots, s)
}

func (j *job) define(definition store.JobDefinition) {
	if j.settingsID != "" && reflect.DeepEqual(definition, j.Definition) {
		return
	}
	j.Definition, j.settingsID = definition, ""
	if encoded, err := store.NewDefinition(definition); err == nil { // one too large to store leaves windows without
		if j.Settings == nil {
			j.Settings = map[string]store.Definition{}
		}
		j.Settings[encoded.ID], j.settingsID = encoded, encoded.ID
	}
}

// rollbackSign reads what the job's messages say of rollbacks since j.live. OtherMsg has one slot, which harmless
// messages overwrite, so no sign does not mean no rollback.
func (j *job) rollbackSign(live starrocks.Job) store.RollbackSign {
	_, fatal := errorlog.Reason(live.Note)
	harmless := live.Note == "" || strings.Contains(live.Note, "no new data") || starrocks.LoadedNothing(live.Note)
	switch {
	case j.status.Health == store.PausedByFilterRatio:
		return store.RollbackRatio
	case fatal:
		return store.RollbackFatal
	case !harmless && (j.last == nil || live.Note != j.live.Note):
		return store.RollbackOther
	case live.State == starrocks.Paused || live.State.Ended() || j.last != nil && j.last.Paused:
		return store.RollbackPaused
	}
	return ""
}

// logOptions tells the parser what is known of a task's log.
func (j *job) logOptions(t store.Task) errorlog.Options {
	settings := j.Definition.Settings
	opts := errorlog.Options{
		Format: settings.Format, RowDelimiter: starrocks.DecodeDelimiter(settings.RowDelimiter),
		Quoted: settings.Enclose != 0 || settings.Escape != 0, Committed: t.Outcome == store.TaskCounted,
	}
	if t.Rejected != nil {
		opts.MaxEntries = int(*t.Rejected)
	}
	return opts
}
