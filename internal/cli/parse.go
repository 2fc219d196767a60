package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

func parseCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "parse [FILE...]",
		GroupID: groupRead,
		Short:   "Read saved error logs, or standard input; needs no cluster",
		Example: "  srdlq parse error_log_1a2b_3c4d\n  curl -s \"$ERROR_URL\" | srdlq parse --json",
		RunE:    s.action(s.parse),
	}
	s.addJSONFlag(cmd)
	return cmd
}

type parsedEntry struct {
	Code      deadletter.Code        `json:"error_code"`
	Column    *string                `json:"error_column"`
	Message   string                 `json:"error_message"`
	Payload   string                 `json:"payload"`
	Encoding  deadletter.Encoding    `json:"payload_encoding"`
	Kind      deadletter.PayloadKind `json:"payload_kind"`
	Topic     *string                `json:"kafka_topic"`
	Partition *int32                 `json:"kafka_partition"`
	Offset    *int64                 `json:"kafka_offset"`
	Fatal     bool                   `json:"fatal"`
}

// parse goes on after a file that is no log, so that one expired download does not hide the rest.
func (s *session) parse(ctx context.Context, files []string) error {
	if len(files) == 0 {
		if display.IsTerminal(s.Stdin) {
			return usagef("name a file that holds an error log, or pipe one in")
		}
		files = []string{"-"}
	}
	cfg := config.Default()
	if s.sources.File != "" { // not $SRDLQ_CONFIG, whose secrets parse has no use for
		var err error
		if cfg, err = config.Load(s.sources); err != nil {
			return err
		}
	}
	var failed error
	for _, file := range files {
		entries, err := s.readLog(file, cfg.Limits.LogSize)
		if len(files) > 1 && len(entries) > 0 && !s.json {
			s.linef("==> %s", file)
		}
		if err := s.printEntries(entries); err != nil {
			return err
		}
		if err != nil {
			s.complain(err)
			failed = exitStatus(exitFailed)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return failed
}

func (s *session) readLog(file string, limit config.Size) ([]errorlog.Entry, error) {
	name, in := "standard input", s.Stdin
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		name, in = file, opened
	}
	log, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(log) > int(limit) {
		return nil, fmt.Errorf("%s is larger than %v: raise limits.log_size in a file given by --config", name, limit)
	}
	if !bytes.Contains(log, []byte("\n")) && bytes.Contains(log, []byte("\rError: ")) {
		return nil, fmt.Errorf("%s ends its lines with CR alone, which StarRocks does not: save it with LF", name)
	}
	entries, err := errorlog.Parse(log, errorlog.Options{})
	if err != nil {
		return entries, fmt.Errorf("%s: %w", name, err)
	}
	if slices.ContainsFunc(entries, endsInBlank) {
		s.notef("%s: some rows end in a space or a CR. That is kept as data; if an editor added it, download the log again.", name)
	}
	return entries, nil
}

// endsInBlank reports what may be a row's own bytes, or an editor's: nothing in a log tells them apart.
func endsInBlank(e errorlog.Entry) bool {
	return len(bytes.TrimRight(e.Payload, " \r")) < len(e.Payload) || strings.TrimRight(e.Column, " \r") != e.Column
}

func (s *session) printEntries(entries []errorlog.Entry) error {
	table := display.NewTable(s.out, display.Column{Title: "CODE"}, display.Column{Title: "COLUMN", Width: 24},
		display.Column{Title: "POSITION"}, display.Column{Title: "FATAL"}, display.Column{Title: "KIND"},
		display.Column{Title: "PAYLOAD", Width: 48}, display.Column{Title: "MESSAGE", Width: 100})
	defer table.Flush()
	for _, e := range entries {
		if !s.json {
			fatal := ""
			if e.Fatal {
				fatal = "yes"
			}
			table.Row(string(e.Code), e.Column, position(e.Partition, e.Offset), fatal, string(e.PayloadKind), string(e.Payload), e.Message)
			continue
		}
		line := parsedEntry{
			Code: e.Code, Column: orNull(e.Column), Message: e.Message, Kind: e.PayloadKind,
			Topic: orNull(e.Topic), Partition: e.Partition, Offset: e.Offset, Fatal: e.Fatal,
		}
		line.Payload, line.Encoding = deadletter.Encode(e.Payload)
		if err := jsonLines(s, line); err != nil {
			return err
		}
	}
	return nil
}

// position writes partition:offset, and nothing if neither is known.
func position(partition *int32, offset *int64) string {
	if partition == nil && offset == nil {
		return ""
	}
	return orText(partition, "?") + ":" + orText(offset, "?")
}

func orText[T any](value *T, otherwise string) string {
	if value == nil {
		return otherwise
	}
	return fmt.Sprint(*value)
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
