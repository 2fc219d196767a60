package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/agent"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/erase"
)

type eraseFlags struct {
	filters filterFlags
	erase.Options
	texts []string
	file  string
	words bool
}

func eraseCommand(s *session) *cobra.Command {
	var f eraseFlags
	cmd := &cobra.Command{
		Use:     "erase [ID...]",
		GroupID: groupTriage,
		Short:   "Remove one person's data for good",
		Long: "Remove one person's data for good. The identifiers are never sent to StarRocks, recorded or printed.\n\n" +
			"It exits with 3 while evidence that could hold more is pending: repeat it until it exits with 0.",
		Example: "  srdlq erase --grep user@example.com\n  srdlq erase --grep-file person.txt --word --note DSR-204 --execute",
		RunE:    s.action(func(ctx context.Context, ids []string) error { return s.erase(ctx, &f, ids) }),
	}
	f.filters.addAllButGrep(cmd)
	s.addJSONFlag(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.texts, "grep", nil, "erase the letters whose payload, message, key or headers hold `TEXT`; repeatable")
	flags.Var(nonEmpty{&f.file}, "grep-file", "the same for each line of `FILE`, or - for standard input, which keeps it out of the shell's history")
	flags.BoolVar(&f.words, "word", false, "match whole words only, so that 1234 is not found in 12345")
	flags.Var(nonEmpty{&f.Note}, "note", "record `TEXT`, such as a ticket's number, with the run")
	flags.BoolVar(&f.Execute, "execute", false, "erase, which cannot be undone; without it, only print the plan")
	return cmd
}

func (f *eraseFlags) parse(s *session, ids []string) (err error) {
	if f.file != "" {
		in := s.Stdin
		if f.file != "-" {
			file, err := os.Open(f.file)
			if err != nil {
				return usagef("--grep-file: %w", err)
			}
			defer file.Close()
			in = file
		}
		texts, err := erase.ReadIdentifiers(in)
		if err != nil {
			return usagef("--grep-file: %w", err)
		}
		f.texts = append(f.texts, texts...)
	}
	if f.words && len(f.texts) == 0 {
		return usagef("--word goes only with --grep or --grep-file")
	}
	for _, id := range ids {
		if strings.Trim(strings.ToLower(id), "0123456789abcdef, ") != "" { // not quoted, as it may be the identifier
			return usagef("an argument is not the id of a letter: give a person's identifier with --grep")
		}
	}
	f.filters.IDs = ids
	if f.Filter, err = f.filters.Parse(time.Now()); err == nil {
		f.Identifiers, err = erase.NewIdentifiers(f.texts, f.words)
	}
	if err == nil {
		err = f.Validate()
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

func (s *session) erase(ctx context.Context, f *eraseFlags, ids []string) (err error) {
	if err := f.parse(s, ids); err != nil {
		return err
	}
	if f.Filter, err = s.selectLetters(ctx, &f.filters, ids); err != nil {
		return err
	}
	f.Config = s.config
	f.EmptySpool = func(ctx context.Context) {
		if err := agent.EmptySpool(ctx, s.config, s.store); err != nil {
			s.notef("The spool was not emptied: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
	}
	report, err := erase.Run(ctx, s.store, f.Options)
	switch {
	case err != nil && report.Run != nil:
		s.notef("Run %s did not finish. The command is safe to repeat.", report.Run.ID)
		return err
	case err != nil:
		return err
	case s.json:
		err = jsonLines(s, report)
	default:
		s.showErasure(report, len(f.texts))
	}
	if err == nil && len(report.Pending) > 0 {
		return exitStatus(3)
	}
	return err
}

func (s *session) showErasure(r erase.Report, identifiers int) {
	if r.Run == nil {
		s.linef("Would erase %s.", letterCount(r.Letters))
	} else {
		s.linef("Erased %s in run %s.", letterCount(r.Run.Succeeded), r.Run.ID)
	}
	list := func(title string, rows int, row func(i int) (name string, count int64, meaning string)) {
		if rows > 0 && title != "" {
			s.linef("")
			s.linef("%s:", title)
		}
		table := display.NewTable(s.out, display.Column{}, display.Column{Right: true}, display.Column{})
		for i := range rows {
			name, count, meaning := row(i)
			table.Row("  "+strings.TrimSpace(name), strings.TrimPrefix(display.Count(count), "0"), meaning)
		}
		table.Flush()
	}
	list("", len(r.Jobs), func(i int) (string, int64, string) { return r.Jobs[i].Name, r.Jobs[i].Letters, "letters" })
	list("Also from other tables", len(r.Rows), func(i int) (string, int64, string) { return r.Rows[i].Table, r.Rows[i].Rows, "rows" })
	list("Beyond srdlq's reach", len(r.Elsewhere), func(i int) (string, int64, string) {
		c := r.Elsewhere[i]
		return string(c.Place) + " " + c.Name, c.Letters, c.Place.Meaning()
	})
	list("Pending, and could hold more", len(r.Pending), func(i int) (string, int64, string) {
		p := r.Pending[i]
		return string(p.Kind) + " " + p.Name, p.Count, p.Kind.Meaning()
	})
	if r.Run == nil {
		for i, id := range r.Sample {
			r.Sample[i] = shortID(id)
		}
		if identifiers > 1 {
			s.notef("Looked for %d identifiers.", identifiers)
		}
		if len(r.Sample) > 0 {
			s.notef("To see some: srdlq list %s", strings.Join(r.Sample, " "))
		}
		s.notef("Nothing has changed. To erase for good, add --execute.")
	} else if len(r.Pending) > 0 {
		s.notef("This is not yet complete: repeat the command until it exits with 0.")
	}
}
