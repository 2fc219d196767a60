package demo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const configText = `starrocks:
  addresses: [%q]
  http_addresses: [%q]
  user: root
schedule: "@every 500ms"
state_dir: %q
metrics: {listen: "off"}
web: {listen: %q, actions_password: %q}
log: {level: warn, format: console}
`

var errAgentEnded = errors.New("the agent has stopped: its own message is above")

// scene is a cluster that runs the samples, and an agent that watches it. Tasks run only when the scene calls for a
// round, so that the scenario comes out the same on a machine of any speed.
type scene struct {
	cluster *simcluster.Cluster
	samples []sample
	sent    map[string]batch // all that the opening sent to each job, by its full name
	dir     string           // holds the config file and the spool

	webAddr, webPassword string

	stopAgent  context.CancelFunc
	agentEnded chan struct{}
}

// openScene returns a scene that must be closed. The agent's warnings go to log.
func openScene(ctx context.Context, samples []sample, log io.Writer) (_ *scene, err error) {
	s := &scene{samples: samples, sent: map[string]batch{}, webPassword: rand.Text()[:16]}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if s.dir, err = os.MkdirTemp("", "srdlq-demo-"); err != nil {
		return nil, fmt.Errorf("make a directory for the config file: %w: check TMPDIR", err)
	}
	if s.cluster, err = simcluster.Start(simcluster.Options{Version: schema.V35, Partitions: 1, ForgetTasks: true}); err != nil {
		return nil, err
	}
	for _, sample := range samples {
		if err := s.create(sample); err != nil {
			return nil, err
		}
	}
	s.cluster.Round() // schedules the jobs
	if s.webAddr, err = freeAddress(ctx); err != nil {
		return nil, err
	}
	config := fmt.Appendf(nil, configText, s.cluster.SQLAddr(), s.cluster.HTTPAddr(), filepath.Join(s.dir, "state"), s.webAddr, s.webPassword)
	if err := os.WriteFile(s.configFile(), config, 0o600); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(samples, sample.staged); i >= 0 {
		if err := s.stage(ctx, samples[i], config, log); err != nil {
			return nil, err
		}
	}
	ctx, s.stopAgent = context.WithCancel(ctx)
	s.agentEnded = make(chan struct{})
	go func() {
		defer close(s.agentEnded)
		s.srdlq(ctx, io.Discard, log, "run")
	}()
	return s, nil
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("find a port for the web page: %w", err)
	}
	return listener.Addr().String(), listener.Close()
}

// close stops the agent first, since it gives up its lease in the cluster.
func (s *scene) close() error {
	if s.stopAgent != nil {
		s.stopAgent()
		<-s.agentEnded
	}
	if s.cluster != nil {
		s.cluster.Close()
	}
	return os.RemoveAll(s.dir)
}

func (s *scene) configFile() string { return filepath.Join(s.dir, "srdlq.yaml") }

// srdlq runs a command in an empty environment, so that the user's settings for a real cluster play no part.
func (s *scene) srdlq(ctx context.Context, stdout, stderr io.Writer, args ...string) (exitCode int) {
	return cli.Process{Stdout: stdout, Stderr: stderr}.Run(ctx, slices.Concat(args, []string{"--config", s.configFile()}))
}

// stage sets a job up as a user would: by srdlq's own plan, whose entry goes into the config.
func (s *scene) stage(ctx context.Context, job sample, config []byte, log io.Writer) error {
	var out, notes bytes.Buffer
	if s.srdlq(ctx, &out, &notes, "staging", "plan", "--table", job.fullName(), "--topic", job.name, "--brokers", s.cluster.KafkaAddr(),
		"--from", "beginning", "--shape", "line", "--execute", "--json") != 0 {
		_, _ = notes.WriteTo(log)
		return cmp.Or(ctx.Err(), errors.New("`srdlq staging plan` has failed: its own message is above"))
	}
	var plan struct{ Config string }
	if err := json.Unmarshal(out.Bytes(), &plan); err != nil {
		return err
	}
	s.cluster.Round()
	return os.WriteFile(s.configFile(), fmt.Appendf(config, "%s      contracts: %s\n  schedule: 500ms\n", plan.Config, job.contracts), 0o600)
}

func (s *scene) create(job sample) error {
	if err := s.cluster.Exec("CREATE DATABASE IF NOT EXISTS "+job.db, "CREATE TABLE "+job.fullName()+" "+job.table); err != nil || job.staged() {
		return err
	}
	return s.cluster.Exec(
		fmt.Sprintf(`CREATE ROUTINE LOAD %s ON %s %s FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %[2]q, `+
			`"property.kafka_default_offsets" = "OFFSET_BEGINNING")`, job.fullName(), job.name, job.load, s.cluster.KafkaAddr()))
}

func (s *scene) send(job sample, b batch) error {
	return s.cluster.Produce(job.name, 0, slices.Concat(b.good, b.bad, b.poison)...)
}

// playOpening sends the fixed scenario, once the agent has seen the jobs: rows rejected earlier are counted apart.
func (s *scene) playOpening(ctx context.Context) error {
	err := s.await(ctx, func() error {
		jobs, err := s.count("SELECT count(*) AS n FROM dlq.coverage")
		if err == nil && jobs < len(s.samples) {
			err = fmt.Errorf("the agent has recorded %d of %d jobs", jobs, len(s.samples))
		}
		return err
	})
	if err != nil {
		return err
	}
	for round, more := 0, true; more; round++ {
		more = false
		for _, job := range s.samples {
			if round >= len(job.opening) {
				continue
			}
			b, sent := job.opening[round], s.sent[job.fullName()]
			if err := s.send(job, b); err != nil {
				return err
			}
			s.sent[job.fullName()] = batch{append(sent.good, b.good...), append(sent.bad, b.bad...), append(sent.poison, b.poison...)}
			more = true
		}
		s.cluster.Round()
	}
	return nil
}

// playOn runs a round of tasks each second, with new messages before every fifth, until ctx ends.
func (s *scene) playOn(ctx context.Context) error {
	for second := 1; ; second++ {
		if err := s.sleep(ctx, time.Second); err != nil {
			return err
		}
		for _, job := range s.samples {
			if job.later != nil && second%5 == 0 {
				if err := s.send(job, job.later(second/5)); err != nil {
					return err
				}
			}
		}
		s.cluster.Round()
	}
}

// patience is far more than the agent needs, so that a slow machine does not fail the demo.
const patience = 30 * time.Second

// await runs rounds of tasks until check passes, and returns its last error if it never does.
func (s *scene) await(ctx context.Context, check func() error) error {
	for deadline := time.Now().Add(patience); ; s.cluster.Round() {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		if err := s.sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *scene) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
	case <-s.agentEnded:
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errAgentEnded
}
