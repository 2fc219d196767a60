// Package retention removes what the store no longer needs to keep. Start with [Sweep]; each table has a line in tables.go.
//
// Every statement leaves the store consistent, so a sweep may stop anywhere, and every DELETE states its whole condition,
// so one that is late, or races with a person's decision, removes only what is due.
package retention

import "time"

// Policy is how long things stay.
type Policy struct {
	Settled time.Duration // replayed, sent, discarded, erased and cleared letters, from when they became so
	Open    time.Duration // open and parked letters, from their last change; 0 keeps them
	History time.Duration // windows, tasks, and every table that goes by age; at least a day more than Evidence
	// Evidence is how long after a row was rejected a log or record of it can still be read. No letter goes sooner,
	// since it would come back.
	Evidence time.Duration
}

const day = 24 * time.Hour

// cutoffs are the times before which things are due.
type cutoffs struct {
	settled, open, history, evidence time.Time
}

func (p Policy) at(now time.Time) cutoffs {
	// History goes a whole day at a time, which keeps its loads few.
	c := cutoffs{settled: now.Add(-p.Settled), history: now.Add(-p.History).Truncate(day), evidence: now.Add(-p.Evidence)}
	if p.Open > 0 {
		c.open = now.Add(-p.Open)
	}
	return c
}
