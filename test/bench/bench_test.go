package main

import (
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestMain(m *testing.M) { harness.Main(m) }

func newBench(t *testing.T) *bench {
	t.Helper()
	return &bench{out: io.Discard, log: io.Discard, binary: harness.Binary(t), dir: t.TempDir()}
}

func TestTheScoreTellsLostDoubledAndGarbledRows(t *testing.T) {
	t.Parallel()
	var rows []badRow
	for _, text := range []string{"one", "two\nlines", "three", "poison"} {
		row := ingest.Rejection{RowText: text, Entry: 1}
		row.Source = text
		rows = append(rows, badRow{row, text == "poison"})
	}
	got := judge(rows, []string{"Error: x. Row: one", "one", "two", "lines", "three", "poison", "poison"})
	if want := (score{rejected: 3, logged: 3, captured: 2, lost: 1, duplicates: 2, garbled: 2}); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	if faults := got.faults(0, true); len(faults) != 4 {
		t.Errorf("got the faults %q, want all four", faults)
	}
}

func TestSrdlqAndTheScriptPlayTheSameTraffic(t *testing.T) {
	t.Parallel()
	o, err := newBench(t).play(t.Context(), scenario{name: "short", intervals: 4, bad: func(int, int) int { return 2 }, downFrom: 2, downTo: 3}, schema.V35, logsOnly)
	if err != nil {
		t.Fatal(err)
	}
	if want := (score{rejected: 40, logged: 40, captured: 40}); o.srdlq != want || o.missing != 0 {
		t.Errorf("srdlq scores %+v with %d missing, want %+v", o.srdlq, o.missing, want)
	}
	// Three polls find three logs each, of two rows.
	if o.script.rejected != 40 || o.script.captured == 0 || o.script.captured > 18 {
		t.Errorf("the script scores %+v", o.script)
	}
}

func TestQueriesGrowWithDatabasesAndNotWithJobs(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("costs are read from /proc")
	}
	b := newBench(t)
	var queries []float64
	for _, s := range []size{{20, 2}, {200, 2}} {
		c, err := b.costOf(t.Context(), s)
		if err != nil {
			t.Fatal(err)
		}
		queries = append(queries, c.queries)
	}
	// The agent describes a few tables in each cycle, and the small cluster has fewer to describe.
	if queries[1] > 2*queries[0] || len(b.misses) > 0 {
		t.Errorf("queries in a cycle: %v; missed: %q", queries, b.misses)
	}
}

func TestATargetCanBeMissed(t *testing.T) {
	t.Parallel()
	base := cost{queries: 50, cycle: time.Second, slowest: 2 * time.Second, cpu: time.Second, memory: 101e6}
	worse := cost{queries: 500, cycle: 13 * time.Second, cpu: 13 * time.Second, memory: 13 * base.memory}
	if targets := scaleTargets(base, worse); slices.ContainsFunc(targets, target.met) {
		t.Errorf("a target is met: %+v", targets)
	}
}

func TestAnUnknownPartIsRefused(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	if code := run(t.Context(), []string{"-parts", "weight"}, io.Discard, &stderr); code != 2 || !strings.Contains(stderr.String(), "capture, scale") {
		t.Errorf("exit code %d: %s", code, stderr.String())
	}
}
