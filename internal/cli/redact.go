package cli

import (
	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/redact"
)

// redactFlag is --redact, for each command that prints row data.
type redactFlag bool

func (f *redactFlag) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(f), "redact", false, "hide what the config's redact rules name, and all row data of a job that has none")
}

// reader returns nil, which hides nothing, without the flag. The session must be connected.
func (f *redactFlag) reader(s *session) *redact.Reader {
	if !*f {
		return nil
	}
	return s.config.Redact.Rules().Reader(s.store)
}
