package republish

import (
	"errors"
	"strings"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// breaker opens on the first failure: the Kafka client has already tried again by then.
type breaker struct {
	*gobreaker.CircuitBreaker[struct{}]
	cause error
}

// breakers has one for each cluster, so that an outage costs one timeout however many topics wait, and one for each
// topic, so that a fault of one spares the others.
type breakers struct {
	retryAfter time.Duration
	byName     map[string]*breaker
}

func (b breakers) of(to starrocks.Source) (cluster, topic *breaker) {
	name := strings.Join(to.Brokers, ",")
	return b.named(name, isOutage), b.named(name+"/"+to.Topic, func(err error) bool { return err != nil && !isOutage(err) })
}

func isOutage(err error) bool {
	return errors.Is(err, kafka.ErrUnreachable) || errors.Is(err, kafka.ErrLogin)
}

func (b breakers) named(name string, trips func(error) bool) *breaker {
	if b.byName[name] == nil {
		b.byName[name] = &breaker{CircuitBreaker: gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
			Timeout: b.retryAfter, ReadyToTrip: func(gobreaker.Counts) bool { return true }, IsSuccessful: func(err error) bool { return !trips(err) },
		})}
	}
	return b.byName[name]
}

// open returns why a topic is being left alone, or nil.
func (b breakers) open(to starrocks.Source) error {
	cluster, topic := b.of(to)
	for _, one := range []*breaker{cluster, topic} {
		if one.State() == gobreaker.StateOpen {
			return one.cause
		}
	}
	return nil
}

func (b breakers) guard(to starrocks.Source, work func() error) error {
	cluster, topic := b.of(to)
	return cluster.run(func() error { return topic.run(work) })
}

func (b *breaker) run(work func() error) error {
	if _, err := b.Execute(func() (struct{}, error) { return struct{}{}, work() }); !errors.Is(err, gobreaker.ErrOpenState) {
		b.cause = err
	}
	return b.cause
}
