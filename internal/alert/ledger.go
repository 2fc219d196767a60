package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// ledger is the agent's alerts. The store has the lasting copy, from which a standby takes over. A file has another,
// since the alerts that matter most are raised when the store is out of reach.
type ledger struct {
	path string
	log  zerolog.Logger

	mu sync.Mutex
	memory
	written []byte // what the file holds
}

// memory is what the file keeps.
type memory struct {
	Standby bool              `json:"standby"` // another agent had the duty when that was last known
	Entries map[string]*entry `json:"alerts"`
	Mutes   []Mute            `json:"mutes"`
}

type entry struct {
	record
	Changes int `json:"unsaved_changes,omitempty"` // that the store lacks
}

// owedFor is how long a receiver that is down is owed the news that an alert has resolved.
const owedFor = 24 * time.Hour

func openLedger(path string, log zerolog.Logger) *ledger {
	l := &ledger{path: path, log: log}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &l.memory)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn().Err(err).Str("file", path).Msg("cannot read the saved alerts; the store's copy is used")
		l.memory = memory{}
	}
	if l.Entries == nil {
		l.Entries = map[string]*entry{}
	}
	maps.DeleteFunc(l.Entries, func(_ string, e *entry) bool { return e == nil })
	if l.written = text; text == nil {
		l.written, _ = json.Marshal(l.memory) // an agent with nothing to remember writes no file
	}
	return l
}

// change runs edit under the lock, and then brings the file up to date. Alerts go on without the file, which only
// matters to a restart while the store is down.
func (l *ledger) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	maps.DeleteFunc(l.Entries, func(_ string, e *entry) bool { return e.State == Resolved && len(e.Told) == 0 && e.Changes == 0 })
	text, err := json.Marshal(l.memory)
	if err != nil || bytes.Equal(text, l.written) {
		return
	}
	if err := renameio.WriteFile(l.path, text, 0o600); err != nil {
		l.log.Debug().Err(err).Msg("cannot save the alerts in the state directory")
		return
	}
	l.written = text
}

// records returns a copy of the records, worst first.
func (l *ledger) records() []record {
	l.mu.Lock()
	defer l.mu.Unlock()
	var records []record
	for _, e := range l.Entries {
		records = append(records, e.clone())
	}
	slices.SortFunc(records, func(a, b record) int { return worstFirst(a.Alert, b.Alert) })
	return records
}

func (r record) clone() record {
	r.Told = maps.Clone(r.Told)
	return r
}

func (e *entry) touch(now time.Time) {
	e.Changes++
	e.UpdatedAt = now.Truncate(time.Second)
}

// apply moves the alerts on by one evaluation. The caller holds the lock.
func (l *ledger) apply(result evaluation, duty string, now time.Time) {
	holding := map[string]bool{}
	for _, c := range result.conditions {
		e := l.Entries[c.ID]
		if e == nil || e.State == Resolved {
			fresh := &entry{record: record{Alert: Alert{State: Pending, Since: c.Since}}}
			if e != nil { // a receiver that has yet to hear of the end need not hear of a new beginning
				fresh.Told, fresh.Changes = e.Told, e.Changes
			}
			e, l.Entries[c.ID] = fresh, fresh
		}
		holding[c.ID] = true
		l.update(e, c, duty, now)
	}
	for id, e := range l.Entries {
		switch {
		case e.State != Resolved && !holding[id] && result.settles(e.Alert):
			l.resolve(e, now)
		case e.State == Resolved && len(e.Told) > 0 && now.Sub(e.ResolvedAt) > owedFor:
			e.Told = nil
			e.touch(now)
		}
	}
}

func (l *ledger) update(e *entry, c condition, duty string, now time.Time) {
	next := c.Alert
	next.State, next.Since, next.FiredAt = e.State, e.Since, e.FiredAt
	if e.State == Pending && (c.hold == 0 || now.Sub(next.Since) >= c.hold) {
		next.State, next.FiredAt = Firing, now
		l.log.Warn().Str("rule", next.Rule).Bool("muted", next.Muted).Msg("alert: " + next.Summary)
	}
	if !reflect.DeepEqual(next, e.Alert) {
		e.Alert, e.Duty = next, duty
		e.touch(now)
	}
}

func (l *ledger) resolve(e *entry, now time.Time) {
	if e.State == Firing {
		l.log.Info().Str("rule", e.Rule).Msg("resolved: " + e.Summary)
	}
	e.State, e.ResolvedAt = Resolved, now
	e.touch(now)
}

// standBy leaves the jobs' alerts to the agent that has the duty, and ends those about this agent, of which that one
// knows nothing. The caller holds the lock.
func (l *ledger) standBy(now time.Time) {
	l.Standby = true
	for id, e := range l.Entries {
		switch {
		case e.Job != "" || ruleNamed(e.Rule).needs != needsAgent:
			delete(l.Entries, id)
		case e.State != Resolved:
			l.resolve(e, now)
		}
		e.Changes = 0
	}
}

// load takes over the store's alerts. What this agent changed later and could not store stays.
func (l *ledger) load(ctx context.Context, cfg *config.Config, st *store.Store) error {
	ids := []string{""}
	for _, r := range l.records() {
		ids = append(ids, r.ID)
	}
	stored, err := starrocks.Select[record](ctx, st.Client(), "SELECT ? FROM ? WHERE ? AND (`state` <> ? OR told IS NOT NULL OR `id` IN (?))",
		starrocks.Columns[record](), st.Table("alerts"), concerns(cfg), Resolved, ids[:min(len(ids), starrocks.MaxListItems)])
	if err != nil {
		return fmt.Errorf("read alerts: %w", err)
	}
	l.change(func() {
		unstored := maps.Clone(l.Entries)
		for _, r := range stored {
			if own := l.Entries[r.ID]; own == nil || own.Changes == 0 || own.UpdatedAt.Before(r.UpdatedAt) {
				l.Entries[r.ID] = &entry{record: r}
			}
			delete(unstored, r.ID)
		}
		for _, e := range unstored { // as after the store was dropped
			e.Changes++
		}
	})
	return nil
}

// save stores the alerts that have changed, if any, in one load.
func (l *ledger) save(ctx context.Context, st *store.Store) error {
	var rows []record
	saved := map[string]int{}
	l.change(func() {
		for id, e := range l.Entries {
			if e.Changes > 0 {
				row := e.clone()
				if len(row.Told) == 0 {
					row.Told = nil
				}
				rows, saved[id] = append(rows, row), e.Changes
			}
		}
	})
	if len(rows) == 0 {
		return nil
	}
	if err := store.Save(ctx, st, "alerts", rows); err != nil {
		return fmt.Errorf("store alerts: %w", err)
	}
	l.change(func() {
		for id, changes := range saved {
			if e := l.Entries[id]; e != nil && e.Changes == changes {
				e.Changes = 0
			}
		}
	})
	return nil
}
