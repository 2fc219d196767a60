package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/alert"
)

func checkCommand(s *session) *cobra.Command {
	var filters filterFlags
	var sendTest bool
	cmd := &cobra.Command{
		Use:     "check",
		GroupID: groupRead,
		Short:   "Evaluate the alert rules once, and exit with 3 if any fires",
		Long: "Evaluates the alert rules once, without hold times. It sends and changes nothing, and prints nothing\n" +
			"if nothing fires, so cron mails only what needs a person.",
		Example: "  srdlq check\n  srdlq check --job 'shop.*' --json\n  srdlq check --send-test",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			if sendTest {
				return s.sendTestAlert(ctx)
			}
			f, err := filters.resolve(ctx, s, func(context.Context) error { return s.openForAlerts() })
			if err != nil {
				return err
			}
			alerts, err := alert.Check(ctx, alert.Options{Config: s.config, Store: s.store, Jobs: f.Jobs})
			if printErr := s.printAlerts(alerts); printErr != nil || !slices.ContainsFunc(alerts, func(a alert.Alert) bool { return !a.Muted }) {
				return errors.Join(printErr, err)
			}
			if err != nil {
				s.complain(err)
			}
			return exitStatus(3)
		}),
	}
	filters.addJob(cmd)
	s.addJSONFlag(cmd)
	cmd.Flags().BoolVar(&sendTest, "send-test", false, "send a test alert to each receiver instead")
	cmd.MarkFlagsMutuallyExclusive("send-test", "job")
	cmd.MarkFlagsMutuallyExclusive("send-test", "json")
	return cmd
}

func (s *session) openForAlerts() error {
	if err := s.open(); err != nil {
		return err
	}
	return alert.Validate(s.config)
}

func (s *session) printAlerts(alerts []alert.Alert) error {
	if s.json {
		return jsonLines(s, alerts...)
	}
	for i, a := range slices.DeleteFunc(slices.Clone(alerts), func(a alert.Alert) bool { return a.Muted }) {
		if i > 0 {
			s.linef("")
		}
		s.linef("%s: %s", a.Severity, a.Rule)
		for _, line := range a.Lines() {
			s.linef("  %s", line)
		}
	}
	return nil
}

func (s *session) sendTestAlert(ctx context.Context) error {
	if err := s.openForAlerts(); err != nil {
		return err
	}
	if len(s.config.Alerts.Receivers) == 0 {
		return usagef("the config has no alerts.receivers to send to")
	}
	var errs []error
	for _, d := range alert.SendTest(ctx, s.config.Alerts) {
		if errs = append(errs, d.Err); d.Err == nil {
			s.linef("Receiver %s took the test alert.", d.Receiver)
		}
	}
	return errors.Join(errs...)
}
