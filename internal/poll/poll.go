// Package poll paces a loop that waits for the cluster.
package poll

import (
	"context"
	"iter"
	"time"
)

// Tries yields how long the loop has run: at once, and then after pauses that double up to a second. It ends with ctx.
func Tries(ctx context.Context) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		began := time.Now()
		for pause := 20 * time.Millisecond; yield(time.Since(began)); pause = min(2*pause, time.Second) {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
	}
}

// Pause waits, unless ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
