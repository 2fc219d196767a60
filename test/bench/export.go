package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

const (
	exportLetters = 1_000_000
	exportTarget  = 100_000_000 // bytes
)

// measureExport shows that an export's memory does not grow with its length.
func measureExport(ctx context.Context, b *bench) error {
	cluster, err := simcluster.Start(simcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	config := filepath.Join(b.dir, "export.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, agentConfig, cluster.SQLAddr(), cluster.HTTPAddr(), b.dir), 0o600); err != nil {
		return err
	}
	if err := storeLetters(ctx, cluster, exportLetters); err != nil {
		return err
	}
	t := newTable(1, "Format", "Letters", "Output (MB)", "Peak memory (MB)")
	for _, run := range []struct {
		format  string
		letters int
	}{{"jsonl", exportLetters / 10}, {"csv", exportLetters / 10}, {"csv", exportLetters}} {
		got, err := exportOnce(ctx, b.binary, "--config", config, "export", "--format", run.format, "--limit", fmt.Sprint(run.letters))
		if err != nil {
			return err
		}
		if run.format == "csv" {
			got.lines-- // the header
		}
		if got.lines != run.letters || got.peak >= exportTarget {
			b.missf("exporting %d letters as %s gave %d and took %d MB", run.letters, run.format, got.lines, got.peak/1e6)
		}
		t.add(run.format, count(got.lines), count(got.bytes/1e6), count(int(got.peak/1e6)))
	}
	t.print(b.out, "Export")
	return nil
}

func storeLetters(ctx context.Context, cluster *simcluster.Cluster, total int) error {
	client, err := starrocks.Open(starrocks.Options{
		Addresses: []string{cluster.SQLAddr()}, HTTPAddresses: []string{cluster.HTTPAddr()}, User: "root", Timeout: 10 * time.Minute,
	})
	if err != nil {
		return err
	}
	defer client.Close()
	s := store.New(client, store.Options{})
	if _, err := s.Migrate(ctx); err != nil {
		return err
	}
	letters, start := make([]deadletter.Letter, 5000), time.Now().Add(-24*time.Hour)
	for first := 0; first < total; first += len(letters) {
		for i := range letters {
			n := first + i
			at := start.Add(time.Duration(n) * 50 * time.Millisecond)
			letters[i] = deadletter.Letter{
				ID: deadletter.NewID(fmt.Sprint(n)), GroupID: deadletter.GroupID(1, deadletter.TypeMismatch, "amount"),
				JobID: 1, JobName: "orders", Database: "shop", Table: "orders", RejectedAt: at, CollectedAt: at,
				Outcome: deadletter.OutcomeRejected, Evidence: deadletter.EvidenceCount, Code: deadletter.TypeMismatch, Column: "amount",
				Message: "Invalid argument: Unable to cast string value to BIGINT. value=n/a, column=amount", PayloadKind: deadletter.PayloadMessage,
				Payload: fmt.Appendf(nil, `{"id":%d,"amount":"n/a","note":"%0200d"}`, n, n),
				Origin:  deadletter.Origin{Topic: "orders", Partition: new(int32(n % 8)), Offset: new(int64(n / 8)), Timestamp: at, Key: fmt.Append(nil, n)},
			}
		}
		if err := s.SaveLetters(ctx, letters); err != nil {
			return err
		}
	}
	return nil
}

// exported counts a process's output, and reads its peak memory while it still exists.
type exported struct {
	pid, lines, bytes int
	peak              int64
}

func (e *exported) Write(p []byte) (int, error) {
	e.lines, e.bytes = e.lines+bytes.Count(p, []byte("\n")), e.bytes+len(p)
	if peak, err := peakMemory(e.pid); err == nil {
		e.peak = peak
	}
	return len(p), nil
}

func exportOnce(ctx context.Context, binary string, args ...string) (exported, error) {
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Stderr = []string{}, &log
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return exported{}, fmt.Errorf("start srdlq: %w", err)
	}
	got := exported{pid: cmd.Process.Pid}
	_, _ = io.Copy(&got, out) // a pipe that breaks shows in the count
	if err := cmd.Wait(); err != nil {
		return got, fmt.Errorf("srdlq export: %w: %s", err, bytes.TrimSpace(log.Bytes()))
	}
	if got.peak == 0 {
		return got, fmt.Errorf("/proc has no peak memory for process %d: this part needs Linux", got.pid)
	}
	return got, nil
}
