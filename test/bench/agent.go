package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
)

// interval is srdlq's default schedule, and StarRocks' default time between a job's tasks.
const interval = 10 * time.Second

// The agent is always ready for a cycle, and waits patiently when it is held.
const agentConfig = `starrocks: {addresses: [%q], http_addresses: [%q], user: root, timeout: 10m}
schedule: "@every 10ms"
state_dir: %q
metrics: {listen: "off"}
log: {level: warn}
`

// agent is `srdlq run` as a process of its own, in lockstep with the benchmark. A cycle opens by reading the
// cluster's clock and then its databases. The cluster's clock moves on by one interval just before the first, and the
// second is not answered until [agent.cycle]. So minutes of traffic take no waiting, and the agent gets exactly one
// cycle in each interval.
type agent struct {
	cluster *simcluster.Cluster
	cmd     *exec.Cmd
	log     bytes.Buffer

	opening  atomic.Bool // it has read the clock, and not yet the databases
	held     chan struct{}
	released chan struct{}
	stopping chan struct{}
	exited   chan struct{}
	exitErr  error
}

// logsOnly is the setting that keeps an agent to what StarRocks logs.
const logsOnly = "kafka: {recover: false}\n"

// startAgent returns an agent that is held before its first cycle, with more YAML in its config. It takes the cluster's
// hook until it is stopped.
func (b *bench) startAgent(ctx context.Context, cluster *simcluster.Cluster, dir, settings string) (*agent, error) {
	config := filepath.Join(dir, "srdlq.yaml")
	if err := os.WriteFile(config, fmt.Appendf([]byte(settings), agentConfig, cluster.SQLAddr(), cluster.HTTPAddr(), filepath.Join(dir, "state")), 0o600); err != nil {
		return nil, err
	}
	a := &agent{
		cluster: cluster, cmd: exec.CommandContext(ctx, b.binary, "run", "--config", config),
		held: make(chan struct{}), released: make(chan struct{}), stopping: make(chan struct{}), exited: make(chan struct{}),
	}
	a.cmd.Env, a.cmd.Stderr = []string{}, &a.log // the user's settings for a real cluster play no part
	cluster.SetHook(a.hold)
	if err := a.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start srdlq: %w", err)
	}
	go func() {
		a.exitErr = a.cmd.Wait()
		close(a.exited)
	}()
	if err := a.awaitHeld(); err != nil {
		return nil, errors.Join(err, a.stop())
	}
	return a, nil
}

func (a *agent) hold(e simcluster.Event) {
	switch {
	case e.Done:
	case strings.Contains(e.SQL, "AS cluster_time") && !a.opening.Swap(true):
		a.cluster.Advance(interval)
	case e.SQL == "SHOW DATABASES" && a.opening.Swap(false):
		select {
		case a.held <- struct{}{}:
		case <-a.stopping:
		}
		select {
		case <-a.released:
		case <-a.stopping:
		}
	}
}

// cycle lets the agent run one cycle, and returns when it has opened the next.
func (a *agent) cycle() error {
	a.released <- struct{}{}
	return a.awaitHeld()
}

func (a *agent) awaitHeld() error {
	const patience = 2 * time.Minute
	select {
	case <-a.held:
		return nil
	case <-a.exited:
		return errors.New("srdlq has exited")
	case <-time.After(patience):
		return fmt.Errorf("srdlq has opened no cycle in %v: if its first two statements have changed, change agent.hold", patience)
	}
}

// stop ends the agent as an operator would. It finishes the cycle that it has opened.
func (a *agent) stop() error {
	a.cluster.SetHook(nil)
	_ = a.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	close(a.stopping)
	if <-a.exited; a.exitErr != nil {
		return fmt.Errorf("srdlq: %w: %s", a.exitErr, bytes.TrimSpace(a.log.Bytes()))
	}
	return nil
}
