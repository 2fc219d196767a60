package recovery

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// obstacle is an error that says in which state it leaves a window. Its text quotes no row.
type obstacle struct {
	state deadletter.Recovery
	error
}

func (o obstacle) Unwrap() error { return o.error }

func obstaclef(state deadletter.Recovery, format string, args ...any) error {
	return obstacle{state, fmt.Errorf(format, args...)}
}

// stateOf returns the state in which an error leaves a window.
func stateOf(err error) deadletter.Recovery {
	if o, ok := errors.AsType[obstacle](err); ok {
		return o.state
	}
	_, expired := errors.AsType[*kafka.ExpiredError](err)
	switch {
	case expired, errors.Is(err, kafka.ErrGone):
		return deadletter.RecoveryExpired
	case errors.Is(err, kafka.ErrBeyondEnd):
		return deadletter.RecoveryBytesDiffer
	case errors.Is(err, kafka.ErrUnreachable), errors.Is(err, kafka.ErrStalled):
		return deadletter.RecoveryKafkaUnreachable
	case errors.Is(err, kafka.ErrLogin), errors.Is(err, kafka.ErrDenied):
		return deadletter.RecoveryKafkaDenied
	case errors.Is(err, kafka.ErrNotKafka):
		return deadletter.RecoveryUnsupported
	}
	return deadletter.RecoveryFailing
}

// passing lists the states that are tried again without being asked.
var passing = []deadletter.Recovery{
	deadletter.RecoveryPending, deadletter.RecoveryRequested, deadletter.RecoveryKafkaUnreachable, deadletter.RecoveryKafkaDenied,
	deadletter.RecoveryRegistryUnreachable, deadletter.RecoveryFailing,
}

// backoff spaces out attempts. The zero value is due.
type backoff struct {
	next time.Time
	gap  time.Duration
}

func (b *backoff) due() bool { return !time.Now().Before(b.next) }

func (b *backoff) rest(least, most time.Duration) {
	b.gap = min(max(2*b.gap, least), most)
	b.next = time.Now().Add(b.gap)
}

// outage is a passing obstacle. One of the brokers is shared by their jobs, so that it costs one timeout and not one each.
type outage struct {
	backoff
	err error
}

// The longest waits between attempts. One at a failing window reads all of it and may make a scratch table.
const (
	longestOutageWait  = 2 * time.Minute
	longestFailingWait = time.Hour
)

// prolong returns the outage, a new one if it is nil, after one more failure.
func (o *outage) prolong(err error, longest time.Duration) *outage {
	if o == nil {
		o = &outage{}
	}
	o.err = err
	o.rest(250*time.Millisecond, longest)
	return o
}

// waitedOut returns the outage's error until the next attempt is due.
func (o *outage) waitedOut() error {
	if o == nil || o.due() {
		return nil
	}
	return o.err
}

func brokersOf(source starrocks.Source) string { return strings.Join(source.Brokers, ",") }

// resting returns the obstacle that a job is waiting out, if any.
func (r *Recoverer) resting(j *job, source starrocks.Source) error {
	for _, name := range []string{j.outage, brokersOf(source)} {
		if err := r.outages[name].waitedOut(); err != nil {
			j.outage = name
			return err
		}
	}
	return nil
}

// noteAttempt begins, prolongs or ends an outage.
func (r *Recoverer) noteAttempt(j *job, source starrocks.Source, err error) {
	name := strconv.FormatInt(j.id, 10)
	switch state := stateOf(err); {
	case err == nil || !isPassing(state):
		delete(r.outages, name)
		delete(r.outages, brokersOf(source))
		j.outage = ""
		return
	case state == deadletter.RecoveryKafkaUnreachable:
		name = brokersOf(source)
	}
	j.outage, r.outages[name] = name, r.outages[name].prolong(err, longestOutageWait)
}
