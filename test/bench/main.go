// Command bench measures srdlq against the simulated cluster, and prints the tables of docs/performance.md.
// It exits with 1 if a target is missed.
//
// A part is a file with one function, named in [parts].
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// part is one measurement. Its error means that it could not be made; a missed target goes to [bench.missf].
type part struct {
	name string
	run  func(context.Context, *bench) error
}

func parts() []part {
	return []part{
		{"capture", measureCapture},
		{"scale", measureScale},
		{"speed", measureSpeed},
		{"memory", measureMemory},
		{"export", measureExport},
	}
}

// bench is what the parts share.
type bench struct {
	out, log io.Writer // Markdown, and progress
	binary   string    // srdlq
	dir      string    // removed at the end
	misses   []string
}

func (b *bench) missf(format string, args ...any) {
	b.misses = append(b.misses, fmt.Sprintf(format, args...))
}

func main() {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // a second signal then ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var names []string
	for _, p := range parts() {
		names = append(names, p.name)
	}
	b := &bench{out: stdout, log: stderr}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	wanted := flags.String("parts", strings.Join(names, ","), "run these `parts`")
	flags.StringVar(&b.binary, "srdlq", "", "measure this `binary`, and not one built from the checkout")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if flags.NArg() > 0 {
		fmt.Fprintf(stderr, "bench: %q is not a flag: choose parts with -parts\n", flags.Arg(0))
		return 2
	}
	var chosen []part
	for name := range strings.SplitSeq(*wanted, ",") {
		i := slices.Index(names, strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			fmt.Fprintf(stderr, "bench: there is no part %q: choose from %s\n", name, strings.Join(names, ", "))
			return 2
		}
		chosen = append(chosen, parts()[i])
	}
	err := b.run(ctx, chosen)
	for _, miss := range b.misses {
		fmt.Fprintln(stderr, "bench: missed:", miss)
	}
	if err != nil {
		fmt.Fprintln(stderr, "bench:", err)
	}
	if err != nil || len(b.misses) > 0 {
		return 1
	}
	return 0
}

func (b *bench) run(ctx context.Context, chosen []part) (err error) {
	if b.dir, err = os.MkdirTemp("", "srdlq-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary == "" {
		b.binary = filepath.Join(b.dir, "srdlq")
		build := exec.CommandContext(ctx, "go", "build", "-o", b.binary, "github.com/srdlq/srdlq/cmd/srdlq")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build srdlq: %w: %s: run from the checkout, or pass -srdlq", err, output)
		}
	}
	fmt.Fprintf(b.out, "Hardware: %s.\n", hardware())
	for _, p := range chosen {
		began := time.Now()
		if err := p.run(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		fmt.Fprintf(b.log, "bench: %s took %v\n", p.name, time.Since(began).Round(time.Second))
	}
	return nil
}
