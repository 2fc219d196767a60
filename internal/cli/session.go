package cli

import (
	"bufio"
	"context"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/store"
)

// session is one run of one command.
type session struct {
	Process
	out     *bufio.Writer // for data; Run flushes it and reports its first error
	sources config.Sources
	json    bool
	started bool // the arguments were accepted

	config *config.Config // set by open
	store  *store.Store
}

// action makes the RunE of a command.
func (s *session) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s.started = true
		return run(cmd.Context(), args)
	}
}

func (s *session) addJSONFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON Lines")
}

// open reads the config and sets up the store, without connecting.
func (s *session) open() (err error) {
	if s.config, err = config.Load(s.sources); err == nil {
		s.store, err = s.config.OpenStore()
	}
	return err
}

// connect is open for a command that needs the cluster. After it the client's Now is the cluster's.
func (s *session) connect(ctx context.Context) error {
	if err := s.open(); err != nil {
		return err
	}
	return s.store.Client().SyncClock(ctx)
}

// connectStore is connect for a command that needs the store's tables. It never creates them.
func (s *session) connectStore(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	return s.store.Check(ctx)
}

func (s *session) close() {
	if s.store != nil {
		_ = s.store.Client().Close() // every write has been answered by now
	}
}

// linef prints a line of data that is safe for a terminal.
func (s *session) linef(format string, args ...any) { display.Linef(s.out, format, args...) }

// jsonLines prints each of rows as a line of JSON.
func jsonLines[T any](s *session, rows ...T) error {
	for _, row := range rows {
		if err := display.JSONLine(s.out, row); err != nil {
			return err
		}
	}
	return nil
}
