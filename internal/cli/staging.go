package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/internal/staging"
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
	f.Source.Type, f.Source.Brokers = "KAFKA", splitBrokers(f.brokers)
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
	return readProperties(f.Properties, f.properties)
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
