// Package retention removes what the store no longer needs to keep. Each table has a line in tables.go.
package retention

import "time"

// Policy is how long things stay.
type Policy struct {
	Settled time.Duration // replayed, sent, discarded, erased and cleared letters, from when they became so
	Open    time.Duration // open and parked letters; 0 keeps them
	History time.Duration // windows, tasks, and every table that goes by age
}
