package cli

import (
	"context"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/agent"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/release"
)

func runCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "run",
		GroupID: groupAgent,
		Short:   "Collect rejected rows on a schedule, until stopped",
		Example: "  SRDLQ_PASSWORD=... srdlq run --starrocks srdlq@fe1:9030\n  srdlq run --config /etc/srdlq/srdlq.yaml",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			a, log, err := s.openAgent(nil)
			if err != nil {
				return err
			}
			log.Info().Str("version", release.Current().Version).Strs("starrocks", s.config.StarRocks.Addresses).
				Str("store", s.store.Database()).Stringer("schedule", s.config.Schedule).Msg("started")
			if err := a.Run(ctx); err != nil {
				return err
			}
			log.Info().Msg("stopped")
			return nil
		}),
	}
}

func collectCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "collect",
		GroupID: groupAgent,
		Short:   "Collect once and exit, as from a crontab",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			bar := s.byteBar("Recovering")
			defer bar.clear()
			a, log, err := s.openAgent(bar.set)
			if err != nil {
				return err
			}
			report, err := a.Collect(ctx)
			if err == nil {
				log.Info().Int("jobs", len(report.Jobs)).Int("letters", report.Letters).Int("pending", report.Pending).Msg("collected")
			}
			return err
		}),
	}
}

func (s *session) openAgent(progress func(done, total int64)) (*agent.Agent, zerolog.Logger, error) {
	if err := s.open(); err != nil {
		return nil, zerolog.Nop(), err
	}
	log := s.config.Log.Logger(s.Stderr, display.IsTerminal(s.Stderr))
	a, err := agent.Open(s.config, s.store, log, progress)
	return a, log, err
}
