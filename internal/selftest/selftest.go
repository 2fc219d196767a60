// Package selftest checks on a real cluster what srdlq assumes about StarRocks. It works in databases and topics of
// its own, and removes them. Start with [New].
//
// A new check is a method of [Test], a line in [Test.checks], and a row in docs/selftest.md.
package selftest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// Options configure a Test. Config and Brokers are required.
type Options struct {
	// Config says how to reach StarRocks and Kafka. Its store, jobs, state directory and receivers are not used.
	Config  *config.Config
	Brokers []string // as StarRocks reaches them
	// Properties are the jobs' Kafka properties, such as property.security.protocol. Secrets come from the config.
	Properties map[string]string

	Patience time.Duration // how long a check waits for the cluster; default 3 minutes
	Poll     time.Duration // how often it looks; default 1 s
}

// Status is how a check ended.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Result is the outcome of one check. It holds no secret, and no row but the test's own.
type Result struct {
	Check    string `json:"check"`
	Status   Status `json:"status"`
	Expected string `json:"expected"`
	Seen     string `json:"seen"` // for a skipped check, the reason
}

// Plan is what a test creates and checks.
type Plan struct {
	Databases []string `json:"databases"`
	Topics    []string `json:"topics"` // each with a table and a job
	Checks    []string `json:"checks"`
}

// check is one assumption. Its run returns what it saw: as text if that is what was expected, and else as an error.
type check struct {
	name     string
	needs    string // the check that must have passed, if any
	expected string
	run      func(ctx context.Context) (seen string, err error)
}

// skip is the error of a check that does not apply.
type skip struct{ error }

func skipf(format string, args ...any) error { return skip{fmt.Errorf(format, args...)} }

// Test is one self-test. It runs once.
type Test struct {
	opts    Options
	name    string // of the jobs' database, and the start of every other name
	config  *config.Config
	store   *store.Store
	client  *starrocks.Client
	kafka   *kafka.Pool
	secrets []string

	interrupted <-chan struct{}
	made        made
	version     string
	storeTables []string
	task        starrocks.Task // one of the CSV job's, with rejected rows
	staged      config.StagedJob
}

// New chooses the test's names. It does not connect.
func New(opts Options) (*Test, error) {
	if len(opts.Brokers) == 0 {
		return nil, errors.New("name the Kafka brokers, as StarRocks reaches them")
	}
	if slices.ContainsFunc(opts.Brokers, func(b string) bool { return strings.Contains(b, "@") }) {
		return nil, errors.New("a broker must be host:port, with no user or password")
	}
	for _, key := range slices.Sorted(maps.Keys(opts.Properties)) {
		if kafka.IsSecret(key) {
			return nil, fmt.Errorf("%s is a secret: give it in the config, under job_secrets in kafka.clusters", key)
		}
	}
	opts.Patience, opts.Poll = cmp.Or(opts.Patience, 3*time.Minute), cmp.Or(opts.Poll, time.Second)
	t := &Test{opts: opts, name: "srdlq_selftest_" + strings.ToLower(rand.Text()[:12]), config: config.Default(), secrets: secretsOf(opts.Config)}

	// Only the ways in are the user's, so that no setting can lead the test to their data or their on-call.
	c, theirs := t.config, opts.Config
	c.StarRocks, c.Kafka.Clusters, c.Kafka.Timeout = theirs.StarRocks, theirs.Kafka.Clusters, theirs.Kafka.Timeout
	c.Store, c.Kafka.Recover = theirs.Store, false
	c.Store.Database = t.name + "_store"
	own, err := starrocks.ParseJobPattern(t.name + ".*")
	c.Jobs.Include = []starrocks.JobPattern{own}
	return t, err
}

// secretsOf returns the longest first, since one may hold another.
func secretsOf(c *config.Config) []string {
	secrets := []string{c.StarRocks.Password.Reveal()}
	for _, cluster := range c.Kafka.Clusters {
		secrets = append(secrets, cluster.SASL.Password.Reveal(), cluster.SASL.Token.Reveal())
		for _, s := range cluster.JobSecrets {
			secrets = append(secrets, s.Value.Reveal())
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
}

// scrub is for what a server says, which may quote a statement.
func (t *Test) scrub(text string) string {
	for _, secret := range t.secrets {
		text = display.HideSecret(text, secret)
	}
	return strings.Join(strings.Fields(text), " ")
}

// Plan returns what Run would do.
func (t *Test) Plan() Plan {
	p := Plan{Databases: []string{t.name, t.config.Store.Database}}
	for _, f := range feeds() {
		p.Topics = append(p.Topics, t.source(f.name).Topic)
	}
	for _, c := range append(t.checks(), t.cleanup()) {
		p.Checks = append(p.Checks, c.name)
	}
	return p
}

// Run reports each check as it ends, and last of all the removal of what it made, even after an error or when ctx
// has ended. Its error means that the test could not be run to its end; a check that fails is none.
func (t *Test) Run(ctx context.Context, report func(Result)) (err error) {
	if t.store, err = t.config.OpenStore(); err != nil {
		return err
	}
	t.client, t.kafka, t.interrupted = t.store.Client(), t.config.OpenKafka(), ctx.Done()
	defer t.client.Close()
	defer t.kafka.Close()
	if err := t.client.SyncClock(ctx); err != nil {
		return err
	}
	// A statement that is abandoned can still take effect, after the cleanup. So an interruption ends only waits.
	work := context.WithoutCancel(ctx)
	defer func() { report(t.judge(work, t.cleanup())) }()
	if err := t.prepare(work); err != nil {
		return err
	}
	passed := map[string]bool{"": true}
	for _, c := range t.checks() {
		result := Result{Check: c.name, Status: Skipped, Expected: c.expected, Seen: "it needs " + c.needs + " to pass"}
		if passed[c.needs] && ctx.Err() == nil {
			result = t.judge(work, c)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		passed[c.name] = result.Status == Passed
		report(result)
	}
	return nil
}

func (t *Test) judge(ctx context.Context, c check) Result {
	ctx, cancel := context.WithTimeout(ctx, t.opts.Patience+5*time.Minute) // a backstop: each request has its own deadline
	defer cancel()
	seen, err := c.run(ctx)
	status := Passed
	if err != nil {
		status, seen = Failed, err.Error()
	}
	if _, ok := errors.AsType[skip](err); ok || errors.Is(err, starrocks.ErrDenied) || errors.Is(err, kafka.ErrDenied) {
		status = Skipped
	}
	return Result{Check: c.name, Status: status, Expected: c.expected, Seen: t.scrub(seen)}
}

// early is the error of a look that may go better later.
type early struct{ error }

func notYet(format string, args ...any) error { return early{fmt.Errorf(format, args...)} }

// await repeats look for as long as it says [notYet], and patience lasts.
func (t *Test) await(ctx context.Context, look func() error) error {
	for deadline := time.Now().Add(t.opts.Patience); ; {
		err := look()
		if _, ok := errors.AsType[early](err); !ok {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v, %w", t.opts.Patience, err)
		}
		select {
		case <-time.After(t.opts.Poll):
		case <-t.interrupted:
			return context.Canceled
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// verdict returns what was seen, as an error unless it is as expected.
func verdict(expected bool, format string, args ...any) (string, error) {
	if !expected {
		return "", fmt.Errorf(format, args...)
	}
	return fmt.Sprintf(format, args...), nil
}
