package cli

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/store"
)

func showCommand(s *session) *cobra.Command {
	var payloadOnly bool
	var hide redactFlag
	cmd := &cobra.Command{
		Use:     "show ID...",
		GroupID: groupRead,
		Short:   "Show all that is known of a letter; the beginning of its id is enough",
		Example: "  srdlq show 3f9a1c\n  srdlq show 3f9a1c --payload > row.bin",
		RunE:    s.action(func(ctx context.Context, ids []string) error { return s.show(ctx, ids, payloadOnly, hide) }),
	}
	s.addJSONFlag(cmd)
	hide.add(cmd)
	cmd.Flags().BoolVar(&payloadOnly, "payload", false, "write only the payload's exact bytes, to a file or a pipe")
	return cmd
}

func (s *session) show(ctx context.Context, ids []string, payloadOnly bool, hide redactFlag) (err error) {
	switch {
	case len(ids) == 0:
		return usagef("name a letter by its id, which `srdlq list` shows")
	case payloadOnly && (s.json || len(ids) > 1):
		return usagef("--payload takes one id, and does not go with --json")
	case payloadOnly && display.IsTerminal(s.Stdout):
		return usagef("--payload writes raw bytes, which could act on this terminal: send them to a file or a pipe")
	}
	for i := range ids {
		if ids[i], err = filter.ID(ids[i]); err != nil {
			return usageError{err}
		}
	}
	if err := s.connectStore(ctx); err != nil {
		return err
	}
	reader := hide.reader(s)
	for i, id := range ids {
		row, err := s.store.FindLetter(ctx, id)
		if err == nil {
			err = reader.Letter(ctx, &row)
		}
		if err != nil {
			return err
		}
		if i > 0 && !s.json {
			s.linef("")
		}
		if err = s.showLetter(row, payloadOnly); err == nil && !s.json && !payloadOnly {
			err = s.showHistory(ctx, row.ID, reader == nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) showLetter(row store.TriagedLetter, payloadOnly bool) error {
	l, err := row.Letter()
	switch {
	case s.json:
		return jsonLines(s, row)
	case err != nil:
		return err
	case payloadOnly && l.PayloadKind == deadletter.PayloadNone:
		return errors.New("this letter has no payload: StarRocks logged only the reason")
	case payloadOnly && l.PayloadKind == deadletter.PayloadErased:
		return errors.New("this letter has no payload: it has been erased")
	case payloadOnly:
		if !l.PayloadKind.Replayable() {
			s.notef("This payload is %s.", display.PayloadMeaning(l.PayloadKind))
		}
		_, err = s.out.Write(l.Payload)
		return err
	}
	s.showFields(row, l)
	s.linef("")
	s.linef("Message:")
	s.showLines(l.Message)
	s.linef("")
	s.linef("Payload (%s, %s bytes): %s", l.PayloadKind, display.Count(row.PayloadBytes), display.PayloadMeaning(l.PayloadKind))
	if text := string(l.Payload); display.IsText(text) {
		s.showLines(text)
	} else {
		s.showLines(hex.Dump(l.Payload))
	}
	return nil
}

func (s *session) showFields(row store.TriagedLetter, l deadletter.Letter) {
	table := display.NewTable(s.out, display.Column{}, display.Column{})
	defer table.Flush()
	known := func(name, value string) {
		if value != "" {
			table.Row(name, value)
		}
	}
	utc := func(name string, t *time.Time) {
		if t != nil {
			table.Row(name, display.Time(*t)+" UTC")
		}
	}
	known("Letter", l.ID)
	known("Status", string(row.Status))
	known("Outcome", string(l.Outcome))
	known("Job", fmt.Sprintf("%s.%s (id %d)", l.Database, l.JobName, l.JobID))
	known("Table", l.Table)
	known("Code", string(l.Code))
	known("Column", l.Column)
	known("Group", l.GroupID)
	utc("Rejected", &l.RejectedAt)
	utc("Collected", &l.CollectedAt)
	utc("Cleared", row.ClearedAt)
	known("Evidence", string(l.Evidence))
	known("Task", cmp.Or(l.TaskLabel, l.TaskID))
	known("Topic", orText(row.Topic, "unknown"))
	known("Partition", orText(row.Partition, "unknown"))
	known("Offset", orText(row.Offset, "unknown"))
	known("Row in message", orText(row.RowIndex, ""))
	utc("Produced", row.Timestamp)
	known("Key", string(l.Origin.Key))
	for _, header := range l.Origin.Headers {
		known("Header", header.Key+": "+string(header.Value))
	}
	known("Owner", orText(row.Owner, ""))
	known("Note", orText(row.Note, ""))
	if row.Attempts > 0 {
		known("Attempts", fmt.Sprint(row.Attempts))
	}
	utc("Triaged", row.UpdatedAt)
}

// showLines indents each line, so that none can pass for a field.
func (s *session) showLines(text string) {
	for line := range strings.Lines(text) {
		s.linef("  %s", strings.TrimSuffix(line, "\n"))
	}
}
