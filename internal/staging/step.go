package staging

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const stepsTable = "staging_steps"

type state string

const (
	stateReady   state = "ready"   // the batch is not in the target
	stateLoading state = "loading" // its load may have been sent
	stateStuck   state = "stuck"   // StarRocks has forgotten whether that load committed
)

// step is a row of staging_steps. It names every label that may be used while it is the newest, so that two promoters,
// or one and its own delayed statements, can only repeat each other.
type step struct {
	StageID  string    `json:"stage_id"`
	Step     int64     `json:"step"`
	Database string    `json:"db_name"`
	Job      string    `json:"job_name"`
	JobID    int64     `json:"job_id"`
	Topic    string    `json:"kafka_topic"`
	Nonce    string    `json:"nonce"`
	At       time.Time `json:"taken_at"`

	State      state  `json:"state"`
	Batch      string `json:"batch"`
	ClaimLabel string `json:"claim_label"`
	LoadLabel  string `json:"load_label"`

	// Loaded is the batch before, whose rows may still have to be made letters and deleted.
	Loaded      string    `json:"loaded_batch"`
	LoadedSince time.Time `json:"loaded_since"`
	Counts                // of all loaded batches
}

// Counts say what became of staged rows.
type Counts struct {
	// Promoted includes the rows that gave way to a newer one with their key.
	Promoted int64 `json:"promoted_rows"`
	Withheld int64 `json:"withheld_rows"`
	Filtered int64 `json:"filtered_rows"`
	// Warnings counts, by name, the promoted rows that broke a contract.
	Warnings map[string]int64 `json:"warnings,omitempty" db:"null"`
}

// Rows returns the number of staged rows.
func (c Counts) Rows() int64 { return c.Promoted + c.Withheld + c.Filtered }

// plus returns the sum.
func (c Counts) plus(more Counts) Counts {
	sum := Counts{c.Promoted + more.Promoted, c.Withheld + more.Withheld, c.Filtered + more.Filtered, maps.Clone(c.Warnings)}
	for name, n := range more.Warnings {
		if sum.Warnings == nil {
			sum.Warnings = map[string]int64{}
		}
		sum.Warnings[name] += n
	}
	return sum
}

func stageID(job config.QualifiedName) string { return deadletter.NewID(job.Database, job.Name) }

func shortID(parts ...string) string { return deadletter.NewID(parts...)[:12] }

func label(purpose, id string) string { return starrocks.LabelPrefix + purpose + "_" + id }

// open names a new batch.
func (s step) open(batch string) step {
	s.State, s.Batch, s.ClaimLabel, s.LoadLabel = stateReady, batch, label("claim", batch), label("promote", batch)
	return s
}

func (s step) next() step { return s.open(shortID(rand.Text())) }

func (s step) in(state state) step {
	s.State = state
	return s
}

// rejudged has the batch claimed anew. The load keeps its label, in case an earlier try is still on its way.
func (s step) rejudged() step {
	s.State, s.ClaimLabel = stateReady, label("claim", s.Batch+"_"+shortID(rand.Text()))
	return s
}

// reloaded has the batch loaded under a new label. That is harmless only in a target with an ordering column.
func (s step) reloaded() step {
	s.LoadLabel = label("promote", s.Batch+"_"+shortID(rand.Text()))
	return s.rejudged()
}

// readStep returns a step numbered 0 if there is none.
func readStep(ctx context.Context, st *store.Store, job config.QualifiedName) (step, error) {
	rows, err := starrocks.Select[step](ctx, st.Client(), "SELECT ? FROM ? WHERE stage_id = ? ORDER BY `step` DESC LIMIT 1",
		starrocks.Columns[step](), st.Table(stepsTable), stageID(job))
	if err != nil {
		return step{}, fmt.Errorf("read the state of promotion: %w", err)
	}
	if len(rows) == 0 {
		return step{StageID: stageID(job), Database: job.Database, Job: job.Name}, nil
	}
	return rows[0], nil
}

// take writes the step that follows the one it was made from. That one's nonce is the label, so there is only one.
func take(ctx context.Context, st *store.Store, s *step) error {
	after := label("step", s.Nonce)
	s.Step, s.Nonce, s.At = s.Step+1, deadletter.NewID(rand.Text()), st.Client().Now()
	err := starrocks.WriteOnce(ctx, st.Client(), st.Database(), stepsTable, after, *s)
	if errors.Is(err, starrocks.ErrLabelUsed) {
		return waiting("an earlier write to " + stepsTable + " is still running, or not yet visible")
	}
	return err
}

// first returns what the first step is made from. Labels outlive a dropped store, so its own holds the time.
func (s step) first(now time.Time) step {
	s.Nonce = deadletter.NewID(s.StageID, now.Truncate(time.Minute).String())
	return s.next()
}

// pruneEvery spreads the cost of deleting old steps.
const pruneEvery = 200

func prune(ctx context.Context, st *store.Store, s step) error {
	if s.Step%pruneEvery != 0 {
		return nil
	}
	_, err := st.Client().Exec(ctx, "DELETE FROM ? WHERE stage_id = ? AND `step` < ?", st.Table(stepsTable), s.StageID, s.Step-1)
	return err
}
