package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// procField returns what follows "name:" in a file of Linux's /proc.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

func hardware() string {
	text := fmt.Sprintf("%d cores, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if model, err := procField("/proc/cpuinfo", "model name"); err == nil {
		return model + ", " + text
	}
	return text
}

// peakMemory returns the most bytes that a process has had resident. The figure from wait4 will not do: it starts at
// the peak of the parent, which holds the simulator.
func peakMemory(pid int) (int64, error) {
	var kibibytes int64
	text, err := procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
	if err == nil {
		_, err = fmt.Sscanf(text, "%d kB", &kibibytes)
	}
	return kibibytes << 10, err
}

// cpuTime returns the user and system time of a process so far. Only its threads have it to better than 10 ms.
func cpuTime(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // the pattern is well-formed
	if len(threads) == 0 {
		return 0, fmt.Errorf("/proc has no scheduler statistics for process %d: this part needs Linux", pid)
	}
	for _, path := range threads {
		var spent time.Duration
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = fmt.Sscan(string(text), &spent)
		}
		if err != nil {
			return 0, err
		}
		total += spent
	}
	return total, nil
}
