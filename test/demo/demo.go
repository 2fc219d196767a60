// Package demo is srdlq-demo: a simulated cluster with sample jobs, watched by the real agent. Start with [Run].
//
// A new example is an item of samples, and what the demo prints of it an item of exhibits or suggestions.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// usageError is a flag's value that cannot be used.
type usageError struct{ error }

// Run runs the mode that args name, until it is done or ctx ends, and returns the exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var once, started bool
	root := &cobra.Command{
		Use:   "srdlq-demo",
		Short: "Watch srdlq catch the rows that a simulated StarRocks cluster rejects",
		Long: "srdlq-demo starts a simulated StarRocks cluster and Kafka broker on loopback ports, sends them good and bad\n" +
			"messages, runs srdlq beside them, and shows what it caught. It runs until interrupted, and leaves nothing behind.",
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(*cobra.Command, []string) error {
			started = true
			err := tour(ctx, samples(), once, stdout, stderr)
			if ctx.Err() != nil && once {
				return errors.New("interrupted")
			} else if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
				return nil
			}
			return err
		},
	}
	root.Flags().BoolVar(&once, "once", false, "play the scenario, print the result and exit, with 1 if a row is unaccounted for")

	var flags clusterFlags
	cluster := &cobra.Command{
		Use:     "cluster",
		Short:   "Start an empty simulated cluster alone, for your own jobs and tests",
		Example: "  srdlq-demo cluster --version 3.3 --ready-file ready.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			started = true
			return serveCluster(ctx, flags, stdout)
		},
	}
	flags.addTo(cluster)
	root.AddCommand(cluster)

	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if _, ok := errors.AsType[usageError](err); ok || !started {
		fmt.Fprintf(stderr, "srdlq-demo: %v (see `%s --help`)\n", err, cmd.CommandPath())
		return 2
	}
	fmt.Fprintf(stderr, "srdlq-demo: %v\n", err)
	return 1
}
