//go:build unix

package main

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
)

func TestMain(m *testing.M) {
	if os.Getenv("SRDLQ_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

// startHeld starts `srdlq run`, and returns once its first statement waits for letGo.
func startHeld(t *testing.T) (cmd *exec.Cmd, cluster *simcluster.Cluster, letGo func()) {
	t.Helper()
	cluster, err := simcluster.Start(simcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	asked, arrive := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(arrive)
	held := make(chan struct{})
	letGo = sync.OnceFunc(func() { close(held) })
	t.Cleanup(letGo)
	cluster.SetHook(func(simcluster.Event) {
		arrive()
		<-held
	})
	cmd = exec.CommandContext(t.Context(), os.Args[0], "run",
		"--starrocks", cluster.SQLAddr(), "--starrocks-http", cluster.HTTPAddr(), "--state-dir", t.TempDir())
	cmd.Env = []string{"SRDLQ_TEST_MAIN=1"}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-asked.Done()
	return cmd, cluster, letGo
}

func TestOneSignalLetsTheCycleFinish(t *testing.T) {
	t.Parallel()
	cmd, cluster, letGo := startHeld(t)
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	letGo()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	if rows, err := cluster.Query("SELECT * FROM dlq.schema_version"); len(rows) != 1 {
		t.Errorf("the cycle did not create the store: %v", err)
	}
}

func TestASecondSignalStopsAtOnce(t *testing.T) {
	t.Parallel()
	cmd, _, _ := startHeld(t)
	go func() {
		for cmd.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	_ = cmd.Wait() // the status says how it ended
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); !status.Signaled() || status.Signal() != syscall.SIGTERM {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
}
