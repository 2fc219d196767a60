package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/store"
)

func listCommand(s *session) *cobra.Command {
	var filters filterFlags
	var hide redactFlag
	cmd := &cobra.Command{
		Use:     "list [ID...]",
		GroupID: groupRead,
		Short:   "List letters, newest first",
		Example: "  srdlq list --job shop.orders --since 12h\n  srdlq list --code type_mismatch --status open --json",
	}
	limit := s.addLimit(cmd, "letters")
	cmd.RunE = s.action(func(ctx context.Context, ids []string) error {
		selected, err := s.selectLetters(ctx, &filters, ids)
		if err != nil {
			return err
		}
		reader := hide.reader(s)
		if !s.json {
			return s.listTable(ctx, selected, limit(), reader)
		}
		return s.store.EachLetter(ctx, selected, limit(), func(l store.TriagedLetter) error {
			if err := reader.Letter(ctx, &l); err != nil {
				return err
			}
			return jsonLines(s, l)
		})
	})
	filters.addAll(cmd)
	hide.add(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) listTable(ctx context.Context, selected store.Filter, limit int, reader *redact.Reader) error {
	table := display.NewTable(s.out, display.Column{Title: "ID"}, display.Column{Title: "REJECTED (UTC)"},
		display.Column{Title: "JOB", Width: 40}, display.Column{Title: "STATUS"}, display.Column{Title: "CODE"},
		display.Column{Title: "COLUMN", Width: 24}, display.Column{Title: "POSITION"}, display.Column{Title: "KIND"},
		display.Column{Title: "PAYLOAD", Width: 60})
	fetch, found := 0, 0
	if limit > 0 {
		fetch = limit + 1 // to learn whether there are more
	}
	err := s.store.EachLetter(ctx, selected, fetch, func(row store.TriagedLetter) error {
		if found++; found == fetch {
			return nil
		}
		if err := reader.Letter(ctx, &row); err != nil {
			return err
		}
		l, err := row.Letter()
		if err == nil {
			table.Row(shortID(l.ID), display.Time(l.RejectedAt), l.Database+"."+l.JobName, string(row.Status), string(l.Code),
				l.Column, position(l.Origin.Partition, l.Origin.Offset), string(l.PayloadKind), string(l.Payload))
		}
		return err
	})
	table.Flush()
	switch {
	case err != nil:
		return err
	case found == 0 && selected.IsEmpty():
		s.notef("There are no letters. `srdlq status` shows whether an agent is collecting.")
	case found == 0:
		s.notef("No letter matches.")
	case found == fetch:
		s.notef("These are the newest %d. There are more: add a filter, or --limit 0 for all.", limit)
	}
	return nil
}

// shortID is enough to tell one letter from a billion others.
func shortID(id string) string { return fmt.Sprintf("%.12s", id) }
