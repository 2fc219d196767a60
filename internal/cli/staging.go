package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
)

func stagingCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "staging",
		GroupID: groupSetup,
		Short:   "Load everything as text, and promote the valid rows",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say staging plan or staging promote") },
	}
	cmd.AddCommand(stagingPlanCommand(s), stagingPromoteCommand(s))
	return cmd
}

// planFlags are those of staging plan that need reading.
type planFlags struct {
	staging.PlanOptions
	job, table, shape, brokers, from string
	properties                       []string
}

var newJobFlags = []string{"topic", "brokers", "format", "separator", "jsonpaths", "from", "property"}

func stagingPlanCommand(s *session) *cobra.Command {
	var f planFlags
	var execute bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print or apply what it takes to put a table into staging mode",
		Example: "  srdlq staging plan --job shop.orders\n  srdlq staging plan --job shop.orders --shape line --execute\n" +
			"  srdlq staging plan --table shop.clicks --topic clicks --brokers kafka1:9092",
		Args: cobra.NoArgs,
	}
	cmd.RunE = s.action(func(ctx context.Context, _ []string) error {
		if err := f.read(cmd); err != nil {
			return err
		}
		if err := s.connect(ctx); err != nil {
			return err
		}
		f.Config, f.Store = s.config, s.store
		plan, err := staging.NewPlan(ctx, f.PlanOptions)
		if err != nil {
			return err
		}
		return s.applyStagingPlan(ctx, plan, execute)
	})
	flags := cmd.Flags()
	flags.StringVar(&f.job, "job", "", "take over from the job `db.name`")
	flags.StringVar(&f.table, "table", "", "create a new job for the table `db.name`")
	flags.StringVar(&f.shape, "shape", "columns", "`columns` stages a VARCHAR for each field; line stages each line whole")
	flags.StringVar(&f.Name, "name", "", "the `NAME` of the staging job and table (default: the job's or table's, and _staging)")
	flags.StringVar(&f.Columns, "columns", "", "the job's `COLUMNS`, or those of its expressions that StarRocks prints ambiguously")
	flags.StringVar(&f.Where, "where", "", "the job's `WHERE`")
	flags.StringVar(&f.OrderBy, "order-by", "", "the `COLUMN` that tells the newer of two rows with one key")
	flags.StringVar(&f.Source.Topic, "topic", "", "a new job's `TOPIC`")
	flags.StringVar(&f.brokers, "brokers", "", "a new job's brokers, as `host:port` with commas between")
	flags.StringVar(&f.Settings.Format, "format", "json", "a new job's `FORMAT`: json or csv")
	flags.StringVar(&f.Settings.ColumnSeparator, "separator", "", "the `TEXT` between a new CSV job's fields (default: a comma)")
	flags.StringVar(&f.Settings.JSONPaths, "jsonpaths", "", "a new JSON job's `PATHS`, one for each field in --columns")
	flags.StringVar(&f.from, "from", "end", "where a new job starts: `end` or beginning")
	flags.StringArrayVar(&f.properties, "property", nil, "a new job's Kafka property, as `KEY=VALUE`; secrets come from the config; repeatable")
	flags.BoolVar(&execute, "execute", false, "create the table and the job, and stop the job that it replaces")
	s.addJSONFlag(cmd)
	return cmd
}

func (f *planFlags) read(cmd *cobra.Command) error {
	shape := strings.ToLower(f.shape)
	switch f.Line = shape == "line"; {
	case !f.Line && shape != "columns":
		return usagef("--shape is %q, must be columns or line", f.shape)
	case (f.job == "") == (f.table == ""):
		return usagef("give either --job, or --table with --topic and --brokers")
	case f.table != "":
		return f.readNewJob()
	}
	if i := slices.IndexFunc(newJobFlags, cmd.Flags().Changed); i >= 0 {
		return usagef("--%s goes with --table: a job that is taken over keeps its own", newJobFlags[i])
	}
	if err := f.Job.UnmarshalText([]byte(f.job)); err != nil {
		return usagef("--job %v", err)
	}
	return nil
}

func (f *planFlags) readNewJob() error {
	if err := f.Table.UnmarshalText([]byte(f.table)); err != nil {
		return usagef("--table %v", err)
	}
	s := &f.Settings
	f.Source.Type, f.Source.Brokers = "KAFKA", strings.FieldsFunc(f.brokers, func(r rune) bool { return r == ',' || r == ' ' })
	s.Format, f.from = strings.ToLower(s.Format), strings.ToUpper(f.from)
	switch {
	case f.Source.Topic == "" || len(f.Source.Brokers) == 0:
		return usagef("--table needs --topic and --brokers")
	case s.Format != "json" && s.Format != "csv":
		return usagef("--format is %q, must be json or csv", s.Format)
	case f.from != "END" && f.from != "BEGINNING":
		return usagef("--from must be end or beginning")
	case s.Format == "json" && s.ColumnSeparator != "", s.Format == "csv" && s.JSONPaths != "":
		return usagef("--separator goes with --format csv, and --jsonpaths with --format json")
	case s.Format == "csv":
		s.ColumnSeparator = cmp.Or(s.ColumnSeparator, ",")
	}
	f.Properties = map[string]string{"property.kafka_default_offsets": "OFFSET_" + f.from}
	for _, property := range f.properties {
		key, value, ok := strings.Cut(property, "=")
		if !ok {
			return usagef("--property takes KEY=VALUE, such as security.protocol=SSL")
		}
		f.Properties["property."+strings.TrimPrefix(key, "property.")] = value
	}
	return nil
}

// applyStagingPlan prints first: the way back is lost with the job that it creates.
func (s *session) applyStagingPlan(ctx context.Context, plan *staging.Plan, execute bool) error {
	if s.json {
		if err := jsonLines(s, plan); err != nil {
			return err
		}
	} else {
		s.printStagingPlan(plan, !execute)
	}
	for _, note := range plan.Notes {
		s.notef("%s", note)
	}
	if !execute {
		s.notef("Nothing was changed. Add --execute to run the setup.")
		return nil
	}
	if err := s.out.Flush(); err != nil {
		return fmt.Errorf("write the output: %w", err)
	}
	if err := plan.Execute(ctx); err != nil {
		return err
	}
	s.notef("Job %s is staging. Its rows are promoted once the agent runs with the entry above in its config.", plan.Entry.Job)
	return nil
}

func (s *session) printStagingPlan(plan *staging.Plan, withPromotion bool) {
	text := func(text string) {
		for line := range strings.Lines(text) {
			s.linef("%s", strings.TrimSuffix(line, "\n"))
		}
	}
	statements := func(title string, list []staging.Statement) {
		s.linef("-- %s\n", title)
		for _, statement := range list {
			text("-- " + statement.Purpose + "\n" + statement.SQL + ";\n\n")
		}
	}
	statements("SETUP", plan.Setup)
	if withPromotion {
		statements("PROMOTION, which srdlq writes anew for each batch", plan.Promotion)
	}
	text("-- GRANTS, for an administrator\n\n" + strings.Join(plan.Grants, "\n") + "\n\n")
	if plan.WayBack != "" {
		text("-- THE WAY BACK: keep this, and see docs/staging.md\n\n" + plan.WayBack + ";\n\n")
	}
	text("# CONFIG\n\n" + plan.Config)
}

func stagingPromoteCommand(s *session) *cobra.Command {
	var filters filterFlags
	var batch, assume string
	var execute bool
	cmd := &cobra.Command{
		Use:     "promote",
		Short:   "Promote the staged rows once, or get past a stuck batch",
		Example: "  srdlq staging promote\n  srdlq staging promote --batch 3f9a61c07b2e --assume loaded --execute",
		Args:    cobra.NoArgs,
		RunE: s.action(func(ctx context.Context, _ []string) error {
			switch assume = strings.ToLower(assume); {
			case (batch == "") != (assume == ""), assume != "" && assume != "loaded" && assume != "not-loaded":
				return usagef("--batch goes with --assume loaded or --assume not-loaded")
			case execute && batch == "":
				return usagef("--execute goes with --batch: promotion itself needs no such flag")
			}
			f, err := filters.resolve(ctx, s, s.connectStore)
			if err != nil {
				return err
			}
			settings := s.config.Staging
			settings.Jobs = slices.DeleteFunc(slices.Clone(settings.Jobs), func(j config.StagedJob) bool {
				return !starrocks.JobFilter{Include: f.Jobs}.Match(j.Job.Database, j.Job.Name)
			})
			switch {
			case len(settings.Jobs) == 0:
				return usagef("the config has no such job under staging.jobs: `srdlq staging plan` prints the entry")
			case batch != "":
				return s.resolveBatch(ctx, settings, batch, assume == "loaded", execute)
			}
			return s.promote(ctx, settings)
		}),
	}
	filters.addJob(cmd)
	cmd.Flags().StringVar(&batch, "batch", "", "the `ID` of a batch that is stuck")
	cmd.Flags().StringVar(&assume, "assume", "", "whether its rows are in the target: `loaded` or not-loaded")
	cmd.Flags().BoolVar(&execute, "execute", false, "act on --assume")
	s.addJSONFlag(cmd)
	return cmd
}

func (s *session) resolveBatch(ctx context.Context, settings config.Staging, batch string, loaded, execute bool) error {
	r, err := staging.Resolve(ctx, s.store, settings, staging.Resolution{Batch: batch, Loaded: loaded, Execute: execute})
	if err != nil {
		return err
	}
	if s.json {
		return jsonLines(s, r)
	}
	what := "loaded. If they are in the target already, it will have them twice"
	if loaded {
		what = "deleted from the staging table. If they are not in the target, they are lost"
	}
	s.linef("Valid rows of batch %s in %s.%s: %s. The next promotion has them %s.", batch, r.Database, r.Job, display.Count(r.Promoted), what)
	if !execute {
		s.notef("Nothing was changed. Add --execute to go on.")
	}
	return nil
}

func (s *session) promote(ctx context.Context, settings config.Staging) error {
	promoter := staging.NewPromoter(staging.Options{
		Store: s.store, Staging: settings, Holder: runs.LocalActor() + ":" + rand.Text()[:6], LeaseTTL: s.config.Collect.Lease.Std(),
	})
	results, err := promoter.Promote(ctx)
	err = errors.Join(err, promoter.Close(ctx))
	for _, r := range results {
		if err = errors.Join(err, r.Err); r.HeldBy != "" {
			s.notef("%s promotes %s.%s, on its own schedule.", r.HeldBy, r.Database, r.Job)
		}
	}
	if s.json {
		return errors.Join(err, jsonLines(s, results...))
	}
	if len(results) > 0 {
		table := display.NewTable(s.out, display.Column{Title: "JOB"}, number("BATCHES"), number("PROMOTED"), number("WITHHELD"), number("FILTERED"), display.Column{Title: "WARNINGS"})
		for _, r := range results {
			table.Row(r.Database+"."+r.Job, display.Count(int64(r.Batches)), display.Count(r.Promoted), display.Count(r.Withheld), display.Count(r.Filtered), warned(r.Counts))
		}
		table.Flush()
	}
	return err
}

func warned(c staging.Counts) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c.Warnings)) {
		parts = append(parts, name+" "+display.Count(c.Warnings[name]))
	}
	return strings.Join(parts, ", ")
}

func (s *session) printBacklogs(o status.Overview) {
	if !slices.ContainsFunc(o.Jobs, func(j status.Job) bool { return j.Staging != nil }) {
		return
	}
	table := display.NewTable(s.out, display.Column{Title: "STAGING"}, number("WAITING"), number("OLDEST"),
		number("PROMOTED"), number("WITHHELD"), number("FILTERED"), display.Column{Title: "WARNINGS"})
	for _, j := range o.Jobs {
		if b := j.Staging; b != nil {
			age := ""
			if b.Oldest != nil {
				age = display.Age(b.Age(o.At))
			}
			table.Row(j.FullName(), display.Count(b.Rows), age, display.Count(b.Promoted), display.Count(b.Withheld), display.Count(b.Filtered), warned(b.Counts))
		}
	}
	table.Flush()
	s.linef("")
}
