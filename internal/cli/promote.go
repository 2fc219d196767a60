package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/starrocks"
)

func stagingPromoteCommand(s *session) *cobra.Command {
	var filters filterFlags
	var batch, assume string
	var execute bool
	cmd := &cobra.Command{
		Use:     "promote",
		Short:   "Promote the staged rows once, or get past a stuck batch",
		Example: "  srdlq staging promote\n  srdlq staging promote --batch 3f9a61c07b2e --assume loaded --execute",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			switch assume = strings.ToLower(assume); {
			case (batch == "") != (assume == ""), assume != "" && assume != "loaded" && assume != "not-loaded":
				return usagef("--batch goes with --assume loaded or --assume not-loaded")
			case execute && batch == "":
				return usagef("--execute goes with --batch: promotion itself needs no such flag")
			}
			f, err := filters.resolve(ctx, s, s.connectStore)
			if err != nil {
				return err
			}
			settings := s.config.Staging
			settings.Jobs = slices.DeleteFunc(slices.Clone(settings.Jobs), func(j config.StagedJob) bool {
				return !starrocks.JobFilter{Include: f.Jobs}.Match(j.Job.Database, j.Job.Name)
			})
			switch {
			case len(settings.Jobs) == 0:
				return usagef("the config has no such job under staging.jobs: `srdlq staging plan` prints the entry")
			case batch != "":
				return s.resolveBatch(ctx, settings, batch, assume == "loaded", execute)
			}
			return s.promote(ctx, settings)
		}),
	}
	filters.addJob(cmd)
	cmd.Flags().StringVar(&batch, "batch", "", "the `ID` of a batch that is stuck")
	cmd.Flags().StringVar(&assume, "assume", "", "whether its rows are in the target: `loaded` or not-loaded")
	cmd.Flags().BoolVar(&execute, "execute", false, "act on --assume")
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) resolveBatch(ctx context.Context, settings config.Staging, batch string, loaded, execute bool) error {
	r, err := staging.Resolve(ctx, s.store, settings, staging.Resolution{Batch: batch, Loaded: loaded, Execute: execute})
	if err != nil {
		return err
	}
	if s.json {
		return jsonLines(s, r)
	}
	what := "loaded. If they are in the target already, it will have them twice"
	if loaded {
		what = "deleted from the staging table. If they are not in the target, they are lost"
	}
	s.linef("Valid rows of batch %s in %s.%s: %s. The next promotion has them %s.", batch, r.Database, r.Job, display.Count(r.Promoted), what)
	if !execute {
		s.notef("Nothing was changed. Add --execute to go on.")
	}
	return nil
}

func (s *session) promote(ctx context.Context, settings config.Staging) error {
	promoter := staging.NewPromoter(staging.Options{
		Store: s.store, Staging: settings, Holder: runs.LocalActor() + ":" + rand.Text()[:6], LeaseTTL: s.config.Collect.Lease.Std(),
	})
	results, err := promoter.Promote(ctx)
	err = errors.Join(err, promoter.Close(ctx))
	for _, r := range results {
		if err = errors.Join(err, r.Err); r.HeldBy != "" {
			s.notef("%s promotes %s.%s, on its own schedule.", r.HeldBy, r.Database, r.Job)
		}
	}
	if s.json {
		return errors.Join(err, jsonLines(s, results...))
	}
	if len(results) > 0 {
		table := display.NewTable(s.out, display.Column{Title: "JOB"}, number("BATCHES"), number("PROMOTED"), number("WITHHELD"), number("FILTERED"), display.Column{Title: "WARNINGS"})
		for _, r := range results {
			table.Row(r.Database+"."+r.Job, display.Count(int64(r.Batches)), display.Count(r.Promoted), display.Count(r.Withheld), display.Count(r.Filtered), warned(r.Counts))
		}
		table.Flush()
	}
	return err
}

func warned(c staging.Counts) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c.Warnings)) {
		parts = append(parts, name+" "+display.Count(c.Warnings[name]))
	}
	return strings.Join(parts, ", ")
}
