package config

// Retention is how long the store keeps things.
type Retention struct {
	History Duration `yaml:"history"`
}

func (r *Retention) defaults() { r.History = 30 * Day }
