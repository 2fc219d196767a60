package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/grants"
)

func schemaCommand(s *session) *cobra.Command {
	var execute, printGrants bool
	var tier string
	cmd := &cobra.Command{
		Use:     "schema",
		GroupID: groupSetup,
		Short:   "Print or apply the store's DDL, or print the grants that srdlq needs",
		Example: "  srdlq schema > dlq.sql\n  srdlq schema --execute\n  srdlq schema --grants --tier collect",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = s.action(func(ctx context.Context, _ []string) error {
		switch {
		case execute && printGrants:
			return usagef("--grants cannot be executed by srdlq: give its output to an administrator")
		case cmd.Flags().Changed("tier") && !printGrants:
			return usagef("--tier goes with --grants")
		case execute:
			return s.migrate(ctx)
		case printGrants:
			return s.printGrants(grants.Tier(strings.ToLower(tier)))
		}
		if err := s.open(); err != nil {
			return err
		}
		fmt.Fprintln(s.out, strings.Join(s.store.Statements(), ";\n\n")+";")
		return nil
	})
	cmd.Flags().BoolVar(&execute, "execute", false, "create whatever the store lacks")
	cmd.Flags().BoolVar(&printGrants, "grants", false, "print the GRANT statements for the configured user, store and jobs")
	cmd.Flags().StringVar(&tier, "tier", string(grants.Act), "the last `TIER` of grants to print: collect, trial or act")
	return cmd
}

func (s *session) printGrants(tier grants.Tier) error {
	if !slices.Contains(grants.Tiers(), tier) {
		return usagef("--tier is %q, must be one of %v", tier, grants.Tiers())
	}
	if err := s.open(); err != nil {
		return err
	}
	fmt.Fprint(s.out, grants.Script(s.config.StarRocks.User, s.store.Database(), s.config.Jobs.Filter(), tier))
	for _, j := range s.config.Staging.Jobs {
		if tier == grants.Act {
			fmt.Fprintln(s.out, strings.Join(grants.ForStaging(s.config.StarRocks.User, j.Job.Database, j.Job.Name, j.Target), "\n"))
		}
	}
	return nil
}

func (s *session) migrate(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	done, err := s.store.Migrate(ctx)
	for _, name := range done.Created {
		s.linef("created %s.%s", s.store.Database(), name)
	}
	if done.SingleReplica {
		s.notef("The cluster has too few BEs for its default number of replicas, so the new tables have one.")
	}
	if err == nil {
		s.linef("The store in database %s is up to date.", s.store.Database())
	}
	return err
}
