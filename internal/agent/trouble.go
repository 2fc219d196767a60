package agent

import (
	"regexp"
	"time"

	"github.com/rs/zerolog"
)

// Trouble logs the errors of something that is done again and again: when they begin, change and end.
// It is for one goroutine.
type Trouble struct {
	log   zerolog.Logger
	shape string // of the last error; empty while all is well
	since time.Time
}

// newTrouble names the work in each line.
func newTrouble(log zerolog.Logger, work string) *Trouble {
	return &Trouble{log: log.With().Str("work", work).Logger()}
}

// varying matches the counts, labels and ids in which two reports of one fault differ.
var varying = regexp.MustCompile(`[\w-]*\d[\w-]*|srdlq_\w+`)

// Set takes the outcome of one attempt.
func (t *Trouble) Set(err error) {
	if err == nil {
		if t.shape != "" {
			t.log.Info().Stringer("after", time.Since(t.since).Round(time.Second)).Msg("working again")
		}
		t.shape = ""
		return
	}
	if t.shape == "" {
		t.since = time.Now()
	}
	if shape := "error " + varying.ReplaceAllString(err.Error(), "#"); shape != t.shape {
		t.shape = shape
		t.log.Error().Err(err).Msg("failing; will keep trying")
	}
}
