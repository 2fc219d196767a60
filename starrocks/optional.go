package starrocks

import (
	"errors"
	"sync"
	"time"
)

// absences remembers which optional features the cluster lacks, and forgets in time to notice an upgrade or a grant.
type absences struct{ until sync.Map }

const recheckAfter = 10 * time.Minute

func (a *absences) has(feature string) bool {
	until, ok := a.until.Load(feature)
	return ok && time.Now().Before(until.(time.Time))
}

func (a *absences) add(feature string) { a.until.Store(feature, time.Now().Add(recheckAfter)) }

// Unavailable reports whether err means that this cluster lacks a feature, or this user the grant for it.
func Unavailable(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrDenied) }

// optional calls use unless the feature was found missing a short while ago. A missing feature is not an error.
func (c *Client) optional(feature string, use func() error) (available bool, err error) {
	if c.absent.has(feature) {
		return false, nil
	}
	if err = use(); Unavailable(err) {
		c.absent.add(feature)
		return false, nil
	}
	return true, err
}
