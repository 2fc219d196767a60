package config

import (
	"io"
	"time"

	"github.com/rs/zerolog"
)

// Log is how the agent reports on itself.
type Log struct {
	Level  string `yaml:"level"`
	Format string `yaml:"format"`
}

func (l *Log) defaults() { l.Level, l.Format = "info", "auto" }

func (l *Log) validate(c *checker) {
	oneOf(c, "level", &l.Level, "debug", "info", "warn", "error")
	oneOf(c, "format", &l.Format, "auto", "console", "json")
}

// Logger returns a logger that is safe for concurrent use.
func (l Log) Logger(w io.Writer, terminal bool) zerolog.Logger {
	if l.Format == "console" || l.Format == "auto" && terminal {
		w = zerolog.ConsoleWriter{Out: w, NoColor: !terminal, TimeFormat: time.TimeOnly}
	}
	level, _ := zerolog.ParseLevel(l.Level) // validate has checked it
	return zerolog.New(zerolog.SyncWriter(w)).Level(level).With().Timestamp().Logger()
}
