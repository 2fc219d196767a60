package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Settings are the keys of a config file, with dots between their levels, and their values as YAML.
type Settings map[string]string

// List returns the YAML for a list of strings.
func List(items ...string) string {
	text, _ := json.Marshal(items) // strings cannot fail
	return string(text)
}

func (s Settings) yaml() string {
	var b strings.Builder
	written := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		levels := strings.Split(key, ".")
		for depth, level := range levels[:len(levels)-1] {
			if section := strings.Join(levels[:depth+1], "."); !written[section] {
				written[section] = true
				fmt.Fprintf(&b, "%s%s:\n", strings.Repeat("  ", depth), level)
			}
		}
		fmt.Fprintf(&b, "%s%s: %s\n", strings.Repeat("  ", len(levels)-1), levels[len(levels)-1], s[key])
	}
	return b.String()
}

// Agent is one installation of srdlq: a config and a state directory, and at times a process of `srdlq run`.
// Changes to its fields apply from the next start.
type Agent struct {
	Settings Settings
	StateDir string
	// DiskFull makes every write to a file fail.
	DiskFull bool

	c      *Cluster
	dir    string
	log    lockedBuffer
	logged int // where in log the latest process began
	daemon *exec.Cmd
	exited chan struct{}
}

// Agent sets up srdlq for the test's database, with a short schedule. Settings replace those defaults.
// If the test fails, the agent's log is printed.
func (c *Cluster) Agent(settings ...Settings) *Agent {
	c.t.Helper()
	Binary(c.t)
	a := &Agent{c: c, dir: c.t.TempDir(), Settings: Settings{
		"starrocks.addresses": List(c.SQLAddrs...), "starrocks.http_addresses": List(c.HTTPAddrs...),
		"starrocks.user": strconv.Quote(c.User), "store.database": c.Store, "jobs.include": List(c.DB + ".*"),
		"schedule": "50ms", "log.format": "json", "metrics.listen": "off",
	}}
	a.StateDir = filepath.Join(a.dir, "state")
	if c.Sim == nil {
		a.Settings["schedule"] = "1s"
	}
	for _, s := range settings {
		maps.Copy(a.Settings, s)
	}
	c.t.Cleanup(func() {
		if a.Kill(); c.t.Failed() {
			c.t.Logf("the log of an agent:\n%s", a.Log())
		}
	})
	return a
}

func (a *Agent) command(ctx context.Context, args ...string) *exec.Cmd {
	a.c.t.Helper()
	config, err := os.CreateTemp(a.dir, "*.yaml") // a new one, as a process that is starting may be reading the last
	a.c.Must(err)
	defer config.Close()
	_, err = fmt.Fprintf(config, "state_dir: %q\n%s", a.StateDir, a.Settings.yaml())
	a.c.Must(err)
	argv := slices.Concat([]string{Binary(a.c.t), "--config", config.Name()}, args)
	if a.DiskFull {
		argv = append([]string{"/bin/sh", "-c", `ulimit -f 0 && exec "$0" "$@"`}, argv...)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = []string{"SRDLQ_PASSWORD=" + a.c.Password} // and nothing of the developer's own setup
	return cmd
}

// Result is what a command came to.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Try runs a command of srdlq to its end.
func (a *Agent) Try(args ...string) Result {
	a.c.t.Helper()
	ctx, cancel := a.c.context()
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := a.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		a.c.t.Fatalf("srdlq %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Do is Try for a command that must succeed. It returns the standard output.
func (a *Agent) Do(args ...string) string {
	a.c.t.Helper()
	result := a.Try(args...)
	if result.ExitCode != 0 {
		a.c.t.Fatalf("srdlq %s: exit code %d\n%s", strings.Join(args, " "), result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

// Start starts `srdlq run`, unless it is running.
func (a *Agent) Start() {
	a.c.t.Helper()
	if a.Running() {
		return
	}
	cmd, exited := a.command(a.c.t.Context(), "run"), make(chan struct{})
	cmd.Stderr, a.logged = &a.log, len(a.Log())
	a.c.Must(cmd.Start())
	a.daemon, a.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(exited)
	}()
}

// Running reports whether `srdlq run` has been started and has not exited.
func (a *Agent) Running() bool {
	select {
	case <-a.exited:
		return false
	default:
		return a.daemon != nil
	}
}

// Signal sends a signal to `srdlq run`, if it is running.
func (a *Agent) Signal(signal syscall.Signal) {
	if a.Running() {
		_ = a.daemon.Process.Signal(signal) // it may have exited since
	}
}

// Wait waits for `srdlq run` to end and returns its exit code, which is -1 if a signal ended it or it never ran.
func (a *Agent) Wait() int {
	a.c.t.Helper()
	if a.daemon == nil {
		return -1
	}
	select {
	case <-a.exited:
	case <-time.After(a.c.patience()):
		a.c.t.Fatalf("srdlq run has not exited after %v", a.c.patience())
	}
	return a.daemon.ProcessState.ExitCode()
}

// Kill ends `srdlq run` with SIGKILL.
func (a *Agent) Kill() {
	a.c.t.Helper()
	a.Signal(syscall.SIGKILL)
	a.Wait()
}

// Stop ends `srdlq run` with SIGTERM, and returns its exit code.
func (a *Agent) Stop() int {
	a.c.t.Helper()
	a.Signal(syscall.SIGTERM)
	return a.Wait()
}

// DeleteState deletes the state directory.
func (a *Agent) DeleteState() {
	a.c.t.Helper()
	a.c.Must(os.RemoveAll(a.StateDir))
}

// Log returns what every `srdlq run` of the agent has written to standard error.
func (a *Agent) Log() string { return a.log.String() }

// Failing reports whether the last that the latest `srdlq run` logged of some work, such as poll or store, is an error.
func (a *Agent) Failing(work string) (failing bool) {
	for line := range strings.Lines(a.Log()[a.logged:]) {
		var entry struct{ Level, Work string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Work == work {
			failing = entry.Level == "error"
		}
	}
	return failing
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
