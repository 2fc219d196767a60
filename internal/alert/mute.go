package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Mute silences the alerts that match all of Jobs, Group, Gap and Rule that are set. It is a row of mutes.
type Mute struct {
	ID    string              `json:"id"`
	Jobs  string              `json:"job_pattern,omitempty" db:"null"`
	Group string              `json:"group_id,omitempty"    db:"null"`
	Gap   deadletter.GapCause `json:"gap_cause,omitempty"   db:"null"`
	Rule  string              `json:"rule,omitempty"        db:"null"`
	// PeakRows is the group's letters in its worst minute of the day before it was muted.
	PeakRows  int64     `json:"peak_rows"`
	Until     time.Time `json:"until_at"`
	Note      string    `json:"note,omitempty" db:"null"`
	Actor     string    `json:"actor"`
	CreatedAt time.Time `json:"created_at"`
}

// Covers reports whether the mute silences every alert of a job.
func (m Mute) Covers(database, job string) bool {
	return m.Group == "" && m.Gap == "" && m.Rule == "" && m.matchesJob(jobName{database, job})
}

func (m Mute) matchesJob(job jobName) bool {
	pattern, err := starrocks.ParseJobPattern(m.Jobs)
	return m.Jobs == "" || err == nil && job != jobName{} && pattern.Match(job.Database, job.Job)
}

func (m Mute) silences(a Alert, now time.Time) bool {
	return now.Before(m.Until) && cmp.Or(m.Group, a.Group) == a.Group && cmp.Or(string(m.Gap), a.Cause) == a.Cause &&
		cmp.Or(m.Rule, a.Rule) == a.Rule && m.matchesJob(a.job())
}

// mutedGroups returns the PeakRows of each group that is muted for the rule.
func (s *scope) mutedGroups() map[string]int64 {
	peaks := map[string]int64{}
	for _, m := range s.mutes {
		if m.Group != "" && cmp.Or(m.Rule, s.rule.name) == s.rule.name {
			peaks[m.Group] = max(peaks[m.Group], m.PeakRows, 1)
		}
	}
	return peaks
}

// notMuted is the SQL condition, on group_id, that leaves out the groups which are muted for the rule.
func (s *scope) notMuted() starrocks.Raw {
	if groups := sortedKeys(s.mutedGroups()); len(groups) > 0 {
		return starrocks.SQL("group_id NOT IN (?)", groups)
	}
	return "true"
}

// Mutes returns the mutes in force, those that end soonest first.
func Mutes(ctx context.Context, st *store.Store) ([]Mute, error) {
	mutes, err := starrocks.Select[Mute](ctx, st.Client(), "SELECT ? FROM ? WHERE until_at > ? ORDER BY until_at, `id`",
		starrocks.Columns[Mute](), st.Table("mutes"), st.Client().Now())
	if err != nil {
		return nil, fmt.Errorf("read mutes: %w", err)
	}
	return mutes, nil
}

// ErrBadMute means that a mute was asked for which could silence nothing, or everything.
var ErrBadMute = errors.New("nothing was muted")

func badMute(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadMute, fmt.Sprintf(format, args...))
}

// Silence stores a mute, in place of any of the same alerts, and returns it whole. Its Group may be the beginning of
// an id. Its ID, PeakRows and CreatedAt are ignored.
func Silence(ctx context.Context, st *store.Store, m Mute) (Mute, error) {
	m.CreatedAt, m.Until, m.PeakRows = st.Client().Now().Truncate(time.Second), m.Until.UTC().Truncate(time.Second), 0
	if err := m.validate(); err != nil {
		return Mute{}, err
	}
	if err := m.findJobs(ctx, st); err != nil {
		return Mute{}, err
	}
	if err := m.findGroup(ctx, st); err != nil {
		return Mute{}, err
	}
	m.ID = deadletter.NewID(m.Jobs, m.Group, string(m.Gap), m.Rule)[:12]
	if err := store.Save(ctx, st, "mutes", []Mute{m}); err != nil {
		return Mute{}, fmt.Errorf("store the mute: %w", err)
	}
	return m, nil
}

func (m Mute) validate() error {
	names := ruleNames()
	switch {
	case m.Jobs == "" && m.Group == "" && m.Rule == "" && m.Gap == "":
		return badMute("name a job, a group, a gap or a rule")
	case m.Gap != "" && (m.Jobs == "" || m.Group != ""):
		return badMute("a gap is named by its job and its cause, and belongs to no group")
	case m.Group != "" && m.Jobs != "":
		return badMute("a group belongs to one job, so name only the group")
	case m.Gap != "" && status.GapMeaning(m.Gap) == "":
		return badMute("%q is no cause of a gap: `srdlq coverage` shows each gap's, such as %s", m.Gap, deadletter.GapLogCapped)
	case m.Rule != "" && !slices.Contains(names, m.Rule):
		return badMute("%q is no rule: the rules are %s", m.Rule, strings.Join(names, ", "))
	case m.Jobs+m.Group != "" && ruleNamed(m.Rule).needs == needsAgent:
		return badMute("rule %s is about the agent, so name no job or group", m.Rule)
	case !m.Until.After(m.CreatedAt):
		return badMute("%s UTC has passed; a date alone means its first second", m.Until.Format(time.DateTime))
	}
	if err := runs.CheckText("note", m.Note, 65533); err != nil {
		return badMute("%v", err)
	}
	return nil
}

// findJobs catches a mistyped name, which would leave someone thinking that they will not be paged.
func (m Mute) findJobs(ctx context.Context, st *store.Store) error {
	if m.Jobs == "" {
		return nil
	}
	pattern, err := starrocks.ParseJobPattern(m.Jobs)
	if err != nil {
		return badMute("%v", err)
	}
	if seen, err := hasSeen(ctx, st, pattern); seen || err != nil {
		return err
	}
	return badMute("no job that srdlq has seen matches %s: `srdlq status` lists them", m.Jobs)
}

// hasSeen reports whether the store knows of a job that matches.
func hasSeen(ctx context.Context, st *store.Store, pattern starrocks.JobPattern) (bool, error) {
	for _, table := range []string{"jobs", "alerts", "job_windows"} { // a hidden job is only in the second, other loads in the third
		rows, err := starrocks.Select[jobName](ctx, st.Client(), "SELECT db_name, job_name FROM ? WHERE ? LIMIT 1", st.Table(table), pattern.Condition())
		if err != nil || len(rows) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

func (m *Mute) findGroup(ctx context.Context, st *store.Store) error {
	if m.Group == "" {
		return nil
	}
	type row struct {
		Group string `json:"group_id"`
		Peak  int64  `json:"peak_rows"`
	}
	rows, err := starrocks.Select[row](ctx, st.Client(), "SELECT group_id, max(letters) AS peak_rows FROM ("+
		"SELECT group_id, sum(CASE WHEN rejected_at >= ? THEN 1 ELSE 0 END) AS letters FROM ? WHERE group_id LIKE ?"+
		" GROUP BY group_id, date_trunc('minute', rejected_at)) m GROUP BY group_id ORDER BY group_id LIMIT 2",
		m.CreatedAt.Add(-24*time.Hour), st.Table("dead_letters"), starrocks.EscapeLike(m.Group)+"%")
	switch {
	case err != nil:
		return fmt.Errorf("find group %s: %w", m.Group, err)
	case len(rows) == 0:
		return badMute("no group has an id that starts with %s: `srdlq groups` lists them", m.Group)
	case len(rows) > 1:
		return badMute("groups %s and %s both start with %s: give more of the id", rows[0].Group, rows[1].Group, m.Group)
	}
	m.Group, m.PeakRows = rows[0].Group, rows[0].Peak
	return nil
}

// Lift ends the one mute whose id starts with prefix, and returns it.
func Lift(ctx context.Context, st *store.Store, prefix string) (Mute, error) {
	mutes, err := Mutes(ctx, st)
	if err != nil {
		return Mute{}, err
	}
	mutes = slices.DeleteFunc(mutes, func(m Mute) bool { return prefix == "" || !strings.HasPrefix(m.ID, prefix) })
	if len(mutes) != 1 {
		return Mute{}, fmt.Errorf("%s in force have an id that starts with %q: `srdlq mute` lists them", count(int64(len(mutes)), "mute"), prefix)
	}
	mutes[0].Until = st.Client().Now().Truncate(time.Second).Add(-time.Minute) // clear of any agent's clock
	if err := store.Save(ctx, st, "mutes", mutes); err != nil {
		return Mute{}, fmt.Errorf("store the mute: %w", err)
	}
	return mutes[0], nil
}
