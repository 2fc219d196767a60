package agent

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/erase"
	"github.com/srdlq/srdlq/store"
)

// newEraser applies tombstones again, after the writes that may have crossed them.
func newEraser(p Parts) (Worker, error) {
	return AfterEachCycle(p.Log, "erase", func(ctx context.Context, report collector.Report) error {
		if report.StoreErr != nil || len(report.Held) == 0 && report.PollErr != nil {
			return nil //nolint:nilerr // the store is out of reach, which is already reported
		}
		letters, err := erase.Reapply(ctx, p.Store, p.Config)
		if letters > 0 && err == nil {
			p.Log.Info().Int64("letters", letters).Msg("removed the data of erased letters")
		}
		return err
	}), nil
}

// EmptySpool collects once, so that the logs which a stopped agent left in the spool are stored and deleted.
// It runs no worker: what is about to be erased must not be republished first.
func EmptySpool(ctx context.Context, cfg *config.Config, st *store.Store) error {
	dir, err := cfg.StateDirectory()
	if err != nil {
		return err
	}
	if info, err := os.Stat(dir); err != nil {
		return err
	} else if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Getuid() {
		return errors.New("the state directory is another user's, whose agent could not read what this one would write there")
	}
	a, err := open(cfg, st, zerolog.Nop(), nil, nil)
	if err != nil {
		return err
	}
	_, err = a.Collect(ctx)
	return err
}
