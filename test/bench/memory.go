package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const memoryTarget = 200_000_000 // bytes

// measureMemory shows that recovery's memory does not grow with the messages that it reads.
func measureMemory(ctx context.Context, b *bench) error {
	t := newTable(0, "Messages", "Rejected rows", "Peak memory (MB)")
	var peaks []int64
	for _, w := range []wide{{"json", 1_000_000, 1}, {"json", 10_000_000, 10}} {
		peak, err := b.peakOfRecovery(ctx, w)
		if err != nil {
			return err
		}
		if peaks = append(peaks, peak); peak >= memoryTarget {
			b.missf("recovering %d rows of %d took %d MB", w.rejected(), w.messages, peak/1e6)
		}
		t.add(count(w.messages), count(w.rejected()), count(int(peak/1e6)))
	}
	t.print(b.out, "Memory of recovery")
	// When the garbage collector happens to run moves a peak by about this much.
	if peaks[1] > peaks[0]*115/100 {
		b.missf("ten times the messages took %d MB, against %d", peaks[1]/1e6, peaks[0]/1e6)
	}
	return nil
}

func (b *bench) peakOfRecovery(ctx context.Context, w wide) (peak int64, err error) {
	dir, err := os.MkdirTemp(b.dir, "memory-")
	if err != nil {
		return 0, err
	}
	s, err := w.stage(ctx, dir)
	if err != nil {
		return 0, err
	}
	defer s.close()
	config := filepath.Join(dir, "srdlq.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, agentConfig, s.SQLAddr(), s.HTTPAddr(), dir), 0o600); err != nil {
		return 0, err
	}
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, b.binary, "recover", "--config", config, "--job", "shop.events", "--execute")
	cmd.Env, cmd.Stderr = []string{}, &log
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start srdlq: %w", err)
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			if err != nil || peak == 0 {
				return 0, fmt.Errorf("srdlq recover, with a peak of %d bytes in /proc: %w: %s", peak, err, bytes.TrimSpace(log.Bytes()))
			}
			return peak, s.check(w)
		case <-time.After(10 * time.Millisecond):
			if now, err := peakMemory(cmd.Process.Pid); err == nil {
				peak = now
			}
		}
	}
}
