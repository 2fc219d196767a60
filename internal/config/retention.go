package config

import "time"

// Retention is how long the store keeps things.
type Retention struct {
	Settled Duration `yaml:"settled"`
	Open    Duration `yaml:"open"` // 0 keeps them
	History Duration `yaml:"history"`
}

// A row's evidence can be read for as long as its log lasts, or until its native record is overdue, which is under two
// days. A day more allows for clocks and time zones, and the collector ignores tasks in the history's last day.
const (
	leastEvidence = 2*Day + Day
	leastHistory  = leastEvidence + Day
)

func (r *Retention) defaults() { r.Settled, r.History = 7*Day, 30*Day }

func (r *Retention) validate(c *checker) {
	atLeast(c, "settled", r.Settled, Duration(time.Second))
	atLeast(c, "history", r.History, leastHistory)
}

// Evidence returns how long after a row was rejected a log or record of it can still be read.
func (c *Config) Evidence() time.Duration {
	return max(c.Collect.LogRetention+Day, leastEvidence).Std()
}

// History returns retention.history, or more if collect.log_retention calls for it.
func (c *Config) History() time.Duration {
	return max(c.Retention.History.Std(), c.Evidence()+Day.Std())
}
