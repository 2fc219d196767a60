package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// State is where an alert is in its life.
type State string

// The states.
const (
	Pending  State = "pending" // within its hold time
	Firing   State = "firing"
	Resolved State = "resolved"
)

// Alert is a rule's condition holding for one job, or for the agent. It holds no row data.
type Alert struct {
	ID       string          `json:"id"`
	Rule     string          `json:"rule"`
	Severity config.Severity `json:"severity"`
	Database string          `json:"db_name,omitempty"  db:"null"`
	Job      string          `json:"job_name,omitempty" db:"null"`
	Group    string          `json:"group_id,omitempty" db:"null"`
	Cause    string          `json:"cause,omitempty"    db:"null"`

	State   State         `json:"state"`
	Muted   bool          `json:"muted"`
	Summary string        `json:"summary"`                    // starts with the job's name
	Reason  string        `json:"reason,omitempty" db:"null"` // the job's commonest error of late
	Next    []status.Step `json:"next_steps"`

	Since      time.Time `json:"since"` // when the condition began, or was first seen
	FiredAt    time.Time `json:"fired_at,omitzero"`
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
}

func (a Alert) job() jobName { return jobName{a.Database, a.Job} }

// record is a row of alerts.
type record struct {
	Alert
	Duty string `json:"duty"`
	// Told holds the receivers that last heard that it fires, and when.
	Told      map[string]time.Time `json:"told" db:"null"`
	UpdatedAt time.Time            `json:"updated_at"`
}

// Duty names the work of alerting on the jobs that a config selects. It is a resource of the collector's lease, so of
// the agents that watch the same jobs one alerts, at no cost in writes.
func Duty(cfg *config.Config) string {
	list := func(patterns []starrocks.JobPattern) string {
		texts := make([]string, len(patterns))
		for i, p := range patterns {
			texts[i] = p.String()
		}
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(texts))), "\n")
	}
	return "alerts:" + deadletter.NewID(cmp.Or(list(cfg.Jobs.Include), "*.*"), list(cfg.Jobs.Exclude))[:12]
}

// concerns is the SQL condition for the rows of alerts that a config's agent answers for.
func concerns(cfg *config.Config) starrocks.Raw {
	return starrocks.SQL("(db_name IS NULL AND duty = ? OR db_name IS NOT NULL AND ?)", Duty(cfg), cfg.Jobs.Filter().Condition())
}

// Current returns the alerts that fire, muted ones too, as an agent last stored them, worst first. Where no agent
// runs they may be out of date, and [Check] gives the present.
func Current(ctx context.Context, cfg *config.Config, st *store.Store) ([]Alert, error) {
	alerts, err := starrocks.Select[Alert](ctx, st.Client(), "SELECT ? FROM ? WHERE `state` = ? AND ?",
		starrocks.Columns[Alert](), st.Table("alerts"), Firing, concerns(cfg))
	if err != nil {
		return nil, fmt.Errorf("read alerts: %w", err)
	}
	slices.SortFunc(alerts, worstFirst)
	return alerts, nil
}

func worstFirst(a, b Alert) int {
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), // critical sorts before warning
		cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Database, b.Database), cmp.Compare(a.Job, b.Job), cmp.Compare(a.ID, b.ID))
}
