// Package cli is srdlq's command line. Start with [Run].
//
// A command is a file with one constructor, named in [commands]. It parses flags and prints; the operation itself
// belongs in a package that the web page could call too.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/release"
)

// commands are listed in the help by their GroupID.
func commands(s *session) []*cobra.Command {
	return []*cobra.Command{
		runCommand(s),
		collectCommand(s),
		statusCommand(s),
		coverageCommand(s),
		checkCommand(s),
		groupsCommand(s),
		listCommand(s),
		showCommand(s),
		exportCommand(s),
		runsCommand(s),
		assignCommand(s),
		discardCommand(s),
		reopenCommand(s),
		eraseCommand(s),
		recoverCommand(s),
		replayCommand(s),
		unstickCommand(s),
		resumeCommand(s),
		parseCommand(s),
		muteCommand(s),
		doctorCommand(s),
		selftestCommand(s),
		stagingCommand(s),
		schemaCommand(s),
		versionCommand(s),
	}
}

const (
	groupAgent  = "agent"
	groupRead   = "read"
	groupTriage = "triage"
	groupRepair = "repair"
	groupSetup  = "setup"
)

// The exit codes. A command that is done but has findings returns exitStatus(3).
const (
	exitFailed = 1
	exitUsage  = 2
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// usageError is a mistake in the arguments.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Process is all that a command sees of the outside.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	LookupEnv      func(string) (string, bool) // nil is an empty environment
}

// Run runs the command that args name, in this process's environment, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return Process{Stdin: stdin, Stdout: stdout, Stderr: stderr, LookupEnv: os.LookupEnv}.Run(ctx, args)
}

// Run runs the command that args name and returns its exit code. Several may run at once.
func (p Process) Run(ctx context.Context, args []string) int {
	s := &session{Process: p, out: bufio.NewWriterSize(p.Stdout, 64<<10), sources: config.Sources{LookupEnv: p.LookupEnv}}
	defer s.close()
	root := rootCommand(s)
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if flushErr := s.out.Flush(); flushErr != nil && err == nil {
		s.complain(fmt.Errorf("write the output: %w", flushErr))
		return exitFailed
	}
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		for _, problem := range problems {
			s.notef("srdlq: %s", problem)
		}
		return exitUsage
	}
	if _, ok := errors.AsType[usageError](err); ok || !s.started {
		s.notef("srdlq: %s (see `%s --help`)", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath())
		return exitUsage
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = errors.New("interrupted")
	}
	s.complain(err)
	return exitFailed
}

func rootCommand(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:   "srdlq",
		Short: "A dead-letter queue for StarRocks Routine Load",
		Long: "srdlq keeps the rows that StarRocks Routine Load rejects in a table, and counts those it cannot get.\n" +
			"A row that it keeps is a letter. The letters of one job, error code and column are a group.\n\n" +
			"Start with: SRDLQ_PASSWORD=... srdlq run --starrocks user@host:9030",
		Version:       release.Current().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(s.out)
	root.SetErr(s.Stderr)
	flags := root.PersistentFlags()
	flags.StringVarP(&s.sources.File, "config", "c", "", "read settings from `FILE` (default $SRDLQ_CONFIG)")
	flags.StringVar(&s.sources.StarRocks, "starrocks", "", "connect as `user@host:port`; the password is $SRDLQ_PASSWORD")
	flags.StringVar(&s.sources.StarRocksHTTP, "starrocks-http", "", "the FE's HTTP `host:port`, if that is not port 8030")
	flags.StringVar(&s.sources.StateDir, "state-dir", "", "keep the agent's spool in `DIR`")
	root.AddGroup(
		&cobra.Group{ID: groupAgent, Title: "Collect:"},
		&cobra.Group{ID: groupRead, Title: "Read:"},
		&cobra.Group{ID: groupTriage, Title: "Triage:"},
		&cobra.Group{ID: groupRepair, Title: "Repair:"},
		&cobra.Group{ID: groupSetup, Title: "Set up:"},
	)
	root.AddCommand(commands(s)...)
	return root
}

// complain prints an error on one line, also one that joins several.
func (s *session) complain(err error) {
	s.notef("srdlq: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
}

// notef prints a line on standard error, after the data so far.
func (s *session) notef(format string, args ...any) {
	_ = s.out.Flush() // the writer keeps its error for Run
	display.Linef(s.Stderr, format, args...)
}
