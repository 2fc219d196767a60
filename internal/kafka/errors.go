package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The kinds of failure that callers tell apart, with errors.Is. See also [ExpiredError].
var (
	ErrNotKafka    = errors.New("the job names no Kafka brokers and topic")
	ErrUnreachable = errors.New("cannot reach Kafka")
	ErrLogin       = errors.New("the TLS handshake or the login to Kafka failed")
	ErrDenied      = errors.New("a Kafka ACL is missing")
	ErrGone        = errors.New("no such topic or partition")
	ErrBeyondEnd   = errors.New("the offsets are beyond the end of the partition")
	ErrStalled     = errors.New("the broker answers but makes no progress")
	ErrTooLarge    = errors.New("the record is too large for the topic")
)

// ExpiredError says that Kafka has deleted the start of a range.
type ExpiredError struct {
	Topic     string
	Partition int32
	From      int64 // the first offset that was wanted and is gone
	Start     int64 // the first that remains, which may be past the range
}

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("offsets %d to %d of topic %s, partition %d, have expired: Kafka holds them from %d on",
		e.From, e.Start-1, e.Topic, e.Partition, e.Start)
}

// failure gives an error a kind, and the words that help an operator.
type failure struct {
	kind error
	text string
}

func (f failure) Error() string { return f.text }
func (f failure) Unwrap() error { return f.kind }

func fail(kind error, format string, args ...any) error {
	return failure{kind, fmt.Sprintf(format, args...)}
}

func is(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// explain gives the client's error its kind. The operation is the one that Kafka's ACLs would have to allow.
func (t *Topic) explain(err error, operation string) error {
	c := t.client
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil || has[failure](err) || has[*ExpiredError](err) || errors.Is(err, context.Canceled):
		return err
	case is(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return fail(ErrDenied, "Kafka at %s denies access to topic %s: allow srdlq's principal the operation %s on it", c.seeds, t.name, operation)
	case is(err, kerr.UnknownTopicOrPartition):
		return fail(ErrGone, "Kafka at %s has no topic %s", c.seeds, t.name)
	case is(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return fail(ErrTooLarge, "a record is too large for topic %s: raise the topic's max.message.bytes", t.name)
	case has[tokenError](err):
		return fail(ErrLogin, "get a token for Kafka at %s: %v: %s", c.seeds, err, c.check("sasl"))
	case is(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return fail(ErrLogin, "Kafka at %s refused the login (%v): %s", c.seeds, err, c.check("sasl"))
	case has[*tls.CertificateVerificationError](err) || has[tls.RecordHeaderError](err) || op != nil && op.Op == "remote error":
		return fail(ErrLogin, "TLS with Kafka at %s failed (%v): %s", c.seeds, err, c.check("tls"))
	case has[*kgo.ErrFirstReadEOF](err) || is(err, io.EOF, io.ErrUnexpectedEOF):
		// A broker that is shutting down does the same, so this cannot be called a refusal.
		return fail(ErrUnreachable, "Kafka at %s closed the connection, as it does when TLS or the login is missing or wrong: %s", c.seeds, c.check("tls and sasl"))
	case is(err, context.DeadlineExceeded):
		return fail(ErrUnreachable, "cannot reach Kafka at %s (no answer in %v): check that it is up, or %s", c.seeds, c.timeout, c.check("addresses"))
	case has[net.Error](err):
		return fail(ErrUnreachable, "cannot reach Kafka at %s (%v): check that it is up, or %s", c.seeds, err, c.check("addresses"))
	}
	return fmt.Errorf("topic %s at %s: %w", t.name, c.seeds, err)
}

func (c *client) check(keys string) string {
	if c.section == "" {
		return fmt.Sprintf("add these brokers to kafka.clusters, with %s", keys)
	}
	return fmt.Sprintf("check %s in %s", keys, c.section)
}
