package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/export"
	"github.com/srdlq/srdlq/starrocks"
)

type exportFlags struct {
	filters                 filterFlags
	hide                    redactFlag
	format, path, delimiter string
	limit                   uint32
	bom, progress           bool
}

func exportCommand(s *session) *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:     "export [ID...]",
		GroupID: groupRead,
		Short:   "Write letters as CSV, JSON Lines or bare payloads",
		Example: "  srdlq export --group 5be1c2 --redact -o evidence.csv\n  srdlq export --job shop.orders --format payloads > rows.txt",
		RunE:    s.action(func(ctx context.Context, ids []string) error { return s.export(ctx, &f, ids) }),
	}
	f.filters.addAll(cmd)
	f.hide.add(cmd)
	s.addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.Var(nonEmpty{&f.format}, "format", "write `FORMAT`: csv, jsonl or payloads (default: by the output's name, or else csv)")
	flags.VarP(nonEmpty{&f.path}, "output", "o", "write to `FILE`, which appears only when it is complete")
	flags.Var(nonEmpty{&f.delimiter}, "delimiter", `end each bare payload with `+"`TEXT`"+`, such as \x00 (default \n)`)
	flags.Uint32Var(&f.limit, "limit", 0, "write only the newest `N` letters")
	flags.BoolVar(&f.bom, "bom", false, "start CSV with a byte order mark, by which Excel knows UTF-8")
	flags.BoolVar(&f.progress, "progress", display.IsTerminal(s.Stderr), "draw a progress bar (default: if standard error is a terminal)")
	flags.Lookup("progress").DefValue = "false"
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	return cmd
}

func (f *exportFlags) options(s *session) (export.Options, error) {
	names := map[string]export.Format{"csv": export.CSV, "jsonl": export.JSONL, "ndjson": export.JSONL, "json": export.JSONL, "payloads": export.Payloads}
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(f.path), "."))
	format := cmp.Or(names[extension], export.CSV)
	if s.json {
		format = export.JSONL
	} else if f.format != "" {
		format = names[strings.ToLower(f.format)]
	}
	switch {
	case format == "":
		return export.Options{}, usagef("--format is %q, must be csv, jsonl or payloads", f.format)
	case extension == "xlsx" || extension == "xls":
		return export.Options{}, usagef("srdlq writes no workbooks: name a .csv file, and add --bom for Excel")
	case f.bom && format != export.CSV:
		return export.Options{}, usagef("--bom goes only with CSV")
	case f.delimiter != "" && format != export.Payloads:
		return export.Options{}, usagef("--delimiter goes only with --format payloads")
	case format == export.Payloads && f.toStdout() && display.IsTerminal(s.Stdout):
		return export.Options{}, usagef("bare payloads could act on this terminal: send them to a file or a pipe")
	}
	return export.Options{Format: format, Limit: int(f.limit), BOM: f.bom, Delimiter: starrocks.DecodeDelimiter(cmp.Or(f.delimiter, "\n"))}, nil
}

func (f *exportFlags) toStdout() bool { return f.path == "" || f.path == "-" }

func (s *session) export(ctx context.Context, f *exportFlags, ids []string) error {
	opts, err := f.options(s)
	if err != nil {
		return err
	}
	if opts.Filter, err = s.selectLetters(ctx, &f.filters, ids); err != nil {
		return err
	}
	opts.Redact = f.hide.reader(s)
	var done export.Summary
	write := func(w io.Writer) error {
		if f.progress && (!f.toStdout() || !display.IsTerminal(s.Stdout)) {
			total, err := s.store.Count(ctx, "letters", s.store.Condition(opts.Filter))
			if err != nil {
				return err
			}
			bar := s.countBar("Exporting")
			defer bar.clear()
			bar.visible, total = true, min(total, cmp.Or(int64(opts.Limit), total))
			opts.Progress = func(letters int64) { bar.set(letters, total) }
		}
		done, err = export.Write(ctx, s.store, w, opts)
		return err
	}
	if f.toStdout() {
		err = write(s.out)
	} else {
		err = replaceFile(f.path, write)
	}
	if err == nil {
		s.summarizeExport(done)
	}
	return err
}

// replaceFile leaves what was at path unless write succeeds. Only its owner can read a new file, since it holds rows.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: name one, or redirect the standard output", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	defer file.Cleanup() //nolint:errcheck // the error that matters is write's
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func (s *session) summarizeExport(done export.Summary) {
	s.notef("Exported %s.", letterCount(done.Written))
	if done.NoSource > 0 {
		s.notef("Left out %s with no source text, which csv and jsonl include.", letterCount(done.NoSource))
	}
	if done.Split > 0 {
		s.notef("The delimiter is also inside the payload of %s: choose another with --delimiter, or use jsonl.", letterCount(done.Split))
	}
	if done.LongCells > 0 {
		s.notef("Excel would cut short the payload of %s: use jsonl to edit those.", letterCount(done.LongCells))
	}
}
