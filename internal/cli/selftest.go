package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/selftest"
)

func selftestCommand(s *session) *cobra.Command {
	var brokers string
	var properties []string
	var execute bool
	cmd := &cobra.Command{
		Use:     "selftest",
		GroupID: groupSetup,
		Short:   "Prove on your cluster what srdlq assumes about StarRocks",
		Long: "Creates databases, jobs and topics of its own, sends a bad message of each kind, checks what StarRocks and srdlq make of them,\n" +
			"and removes what it made. It waits for real tasks, so takes some minutes, and exits with 3 if a check has failed. The report holds no secret.",
		Example: "  srdlq selftest --brokers kafka1:9092\n  srdlq selftest --brokers kafka1:9092 --starrocks admin@fe1:9030 --execute",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			o := selftest.Options{Brokers: splitBrokers(brokers), Properties: map[string]string{}}
			if len(o.Brokers) == 0 {
				return usagef("--brokers must name the Kafka brokers as StarRocks reaches them, such as kafka1:9092")
			}
			if err := readProperties(o.Properties, properties); err != nil {
				return err
			}
			if err := s.open(); err != nil {
				return err
			}
			o.Config = s.config
			test, err := selftest.New(o)
			if err != nil {
				return usageError{err}
			}
			if execute {
				return s.runSelftest(ctx, test)
			}
			return s.printSelftestPlan(test.Plan())
		}),
	}
	cmd.Flags().StringVar(&brokers, "brokers", "", "the Kafka brokers as StarRocks reaches them, as `host:port` with commas between")
	cmd.Flags().StringArrayVar(&properties, "property", nil, "a Kafka property of the jobs, as `KEY=VALUE`; secrets come from the config; repeatable")
	cmd.Flags().BoolVar(&execute, "execute", false, "run the test; without this, only show the plan")
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) printSelftestPlan(plan selftest.Plan) error {
	defer s.notef("Nothing was changed. Add --execute to run the test, under new random names.")
	if s.json {
		return jsonLines(s, plan)
	}
	s.linef("It creates, and then removes:")
	for _, database := range plan.Databases {
		s.linef("  database %s", database)
	}
	for _, topic := range plan.Topics {
		s.linef("  topic %s, with a table and a job", topic)
	}
	s.linef("It makes %d checks: %s.", len(plan.Checks), strings.Join(plan.Checks, ", "))
	return nil
}

func (s *session) runSelftest(ctx context.Context, test *selftest.Test) error {
	s.notef("The names of all that this test makes start with %s. Ctrl-C stops it, and removes them.", test.Plan().Databases[0])
	counts := map[selftest.Status]int{}
	err := test.Run(ctx, func(r selftest.Result) {
		switch counts[r.Status]++; {
		case s.json:
			_ = display.JSONLine(s.out, r) // the writer keeps its error for Run
		case r.Status == selftest.Skipped:
			s.linef("%-8s %s: %s", r.Status, r.Check, r.Seen)
		default:
			s.linef("%-8s %s: %s", r.Status, r.Check, r.Expected)
			s.linef("%-8s   seen: %s", "", r.Seen)
		}
		_ = s.out.Flush()
	})
	if err != nil {
		return err
	}
	if !s.json {
		s.linef("")
		s.linef("%d passed, %d failed, %d skipped.", counts[selftest.Passed], counts[selftest.Failed], counts[selftest.Skipped])
	}
	if counts[selftest.Failed] > 0 {
		return exitStatus(3)
	}
	return nil
}
