// Package export writes letters to a file with [Write], and reads such a file back, edited, with [Read].
package export

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/store"
)

// Format is the layout of an export.
type Format string

// The formats.
const (
	CSV      Format = "csv"
	JSONL    Format = "jsonl"
	Payloads Format = "payloads" // each payload's bytes and a delimiter; it cannot be read back
)

// Options configure [Write].
type Options struct {
	Filter store.Filter
	Format Format
	Limit  int            // the newest so many letters; 0 for all
	Redact *redact.Reader // may be nil

	BOM       bool                // start CSV with the mark by which Excel knows UTF-8
	Delimiter string              // follows each of Payloads
	Progress  func(letters int64) // if set, is told after each letter how many have been read
}

// Summary counts what [Write] did.
type Summary struct {
	Written int64
	// NoSource counts the letters that Payloads left out, since they hold no source text.
	NoSource int64
	// Split counts the payloads that hold the delimiter, and so read as several.
	Split int64
	// LongCells counts the CSV payloads that Excel would cut short.
	LongCells int64
}

// Write streams letters to w, newest first. It holds one page of them at a time.
func Write(ctx context.Context, s *store.Store, w io.Writer, opts Options) (Summary, error) {
	e := &exporter{Options: opts, out: bufio.NewWriterSize(w, 64<<10)}
	write, err := e.begin()
	if err != nil {
		return Summary{}, err
	}
	err = s.EachLetter(ctx, opts.Filter, opts.Limit, func(l store.TriagedLetter) error {
		if opts.Progress != nil {
			defer opts.Progress(e.Written + e.NoSource + 1)
		}
		if opts.Format == Payloads && !hasSource(l) {
			e.NoSource++
			return nil
		}
		if err := opts.Redact.Letter(ctx, &l); err != nil {
			return err
		}
		if err := write(l); err != nil {
			return fmt.Errorf("write the export: %w", err)
		}
		e.Written++
		return nil
	})
	if flushErr := e.out.Flush(); err == nil && flushErr != nil {
		err = fmt.Errorf("write the export: %w", flushErr)
	}
	return e.Summary, err
}

// hasSource keeps a tuple or a fragment from passing for a message in a file that cannot say which it is.
func hasSource(l store.TriagedLetter) bool {
	return l.PayloadKind.Replayable() || l.PayloadKind == deadletter.PayloadRedacted && l.Payload != "" && l.Payload != redact.Mask
}

type exporter struct {
	Options
	Summary
	out *bufio.Writer // keeps its first error
}

func (e *exporter) begin() (func(store.TriagedLetter) error, error) {
	switch e.Format {
	case CSV:
		return e.beginCSV()
	case JSONL:
		return func(l store.TriagedLetter) error { return display.JSONLine(e.out, l) }, nil
	case Payloads:
		return e.payload, nil
	}
	return nil, fmt.Errorf("the format is %q, must be %s, %s or %s", e.Format, CSV, JSONL, Payloads)
}

func (e *exporter) payload(l store.TriagedLetter) error {
	payload, err := deadletter.Decode(l.Payload, l.PayloadEncoding)
	if err != nil {
		return fmt.Errorf("read letter %s: %w", l.ID, err)
	}
	text := string(payload)
	if e.Delimiter != "" && strings.Contains(text, e.Delimiter) {
		e.Split++
	}
	_, err = e.out.WriteString(text + e.Delimiter)
	return err
}
