package staging

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/grants"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// PlanOptions name either a job to take over from, or a table and a topic.
type PlanOptions struct {
	Config *config.Config
	Store  *store.Store

	Job config.QualifiedName

	Table  config.QualifiedName
	Source starrocks.Source
	// Settings say how to read a new job's messages.
	Settings starrocks.Settings
	// Properties are a new job's Kafka properties, such as property.security.protocol.
	Properties map[string]string

	Name string // of the staging job and table; by default the job's or table's with _staging
	Line bool   // stage each line whole
	// Columns, Where and OrderBy default to those in the config: in its entry for the staging job, or its statements.
	Columns, Where, OrderBy string
}

// Plan is how to put a table into staging mode. Its text holds no secret.
type Plan struct {
	Entry config.StagedJob `json:"-"`
	// Setup is what [Plan.Execute] runs.
	Setup []Statement `json:"setup"`
	// Promotion is what a batch would run today.
	Promotion []Statement `json:"promotion"`
	Grants    []string    `json:"grants"`
	// WayBack creates the job that is taken over from.
	WayBack string   `json:"way_back,omitempty"`
	Config  string   `json:"config"` // YAML
	Notes   []string `json:"notes"`

	client      *starrocks.Client
	old         *starrocks.Job
	layout      layout
	createTable raw
	job         routineLoad
}

// Statement is SQL, and what it is for.
type Statement struct {
	Purpose string `json:"purpose"`
	SQL     string `json:"sql"`
}

// The separators that keep a line, and a JSON message, in one piece. They have no backslash for an ALTER to lose.
const (
	noSeparator = "0x011f02"
	noDelimiter = "0x1e"
)

// tolerated is high so that the few rows that a staging job rejects become letters, and do not pause it.
const tolerated = 1_000_000

var (
	jobName    = regexp.MustCompile(`^(?:[a-zA-Z]\w{0,63}|_[a-zA-Z0-9]\w{0,62})$`)
	replicasOf = regexp.MustCompile(`(?m)^"replication_num" = "(\d+)"`)
)

// NewPlan changes nothing. It has StarRocks check the job's expressions and contracts.
func NewPlan(ctx context.Context, opts PlanOptions) (*Plan, error) {
	subject := cmp.Or(opts.Job, opts.Table)
	p := &Plan{client: opts.Store.Client(), Notes: []string{}}
	name := config.QualifiedName{Database: subject.Database, Name: cmp.Or(opts.Name, subject.Name+"_staging")}
	if !jobName.MatchString(name.Name) {
		return nil, fmt.Errorf("StarRocks allows no job named %s: give --name up to 64 letters, digits and underscores, the first a letter", name.Name)
	}
	p.Entry, _ = opts.Config.Staging.Find(name)
	p.Entry.Job, p.Entry.OrderBy = name, cmp.Or(opts.OrderBy, p.Entry.OrderBy)
	typed := opts.Config.Statements.Clauses(opts.Job.Database, opts.Job.Name)
	p.Entry.Columns, p.Entry.Where = cmp.Or(opts.Columns, p.Entry.Columns, typed.Columns), cmp.Or(opts.Where, p.Entry.Where, typed.Where)
	if err := p.make(ctx, opts); err != nil {
		return nil, fmt.Errorf("cannot stage %s: %w", subject, err)
	}
	return p, nil
}

func (p *Plan) make(ctx context.Context, opts PlanOptions) error {
	read := p.newJob
	if opts.Job.Name != "" {
		read = p.oldJob
	}
	direct, table, err := read(ctx, opts)
	if err != nil {
		return err
	}
	if err := p.shape(direct, table, opts.Line); err != nil {
		return err
	}
	program, err := compile(p.Entry, p.layout, table)
	if err != nil {
		return err
	}
	s := newSession(p.client, opts.Config.Staging, p.Entry)
	if err := s.try(ctx, program); err != nil {
		return err
	}
	if err := p.describeSetup(ctx, direct); err != nil {
		return err
	}
	p.Grants = grants.ForStaging(p.client.User(), p.Entry.Job.Database, p.Entry.Job.Name, p.Entry.Target)
	p.note(program)
	p.Config = entryYAML(p.Entry)
	return p.describePromotion(ctx, s, program, opts)
}

func jobSecrets(opts PlanOptions, source starrocks.Source) (map[string]string, error) {
	pool := opts.Config.OpenKafka()
	defer pool.Close()
	return pool.JobSecrets(source)
}

// newJob returns the job that would load the table directly.
func (p *Plan) newJob(ctx context.Context, opts PlanOptions) (direct routineLoad, table starrocks.Table, err error) {
	direct = routineLoad{table: opts.Table.Name, settings: opts.Settings, source: opts.Source}
	if direct.clauses, err = clauses.Parse(p.Entry.Columns, p.Entry.Where); err != nil {
		return direct, table, err
	}
	secrets, err := jobSecrets(opts, opts.Source)
	if err != nil {
		return direct, table, err
	}
	properties := map[string]string{}
	for key := range secrets {
		properties[key] = masked
	}
	maps.Copy(properties, opts.Properties)
	if err := direct.setCustom(properties, secrets); err != nil {
		return direct, table, err
	}
	table, err = p.client.DescribeTable(ctx, opts.Table.Database, opts.Table.Name)
	return direct, table, err
}

func liveJob(ctx context.Context, client *starrocks.Client, name config.QualifiedName) (*starrocks.Job, error) {
	jobs, err := client.Jobs(ctx, name.Database)
	job, ok := find(jobs, func(j starrocks.Job) bool { return j.Name == name.Name && !j.State.Ended() })
	if !ok {
		return nil, err
	}
	return &job, nil
}

func (p *Plan) oldJob(ctx context.Context, opts PlanOptions) (direct routineLoad, table starrocks.Table, err error) {
	if p.old, err = liveJob(ctx, p.client, opts.Job); err != nil {
		return direct, table, err
	}
	if err := p.refuseOld(ctx, opts); err != nil {
		return direct, table, err
	}
	job, err := clauses.Complete(ctx, p.client, *p.old)
	if err != nil {
		return direct, table, err
	}
	if table, err = p.client.DescribeTable(ctx, job.Database, job.Table); err != nil {
		return direct, table, err
	}
	direct = routineLoad{name: opts.Job, table: job.Table, settings: job.Settings, source: job.Source}
	if direct.clauses, err = clauses.Resolve(job.Settings, table, clauses.Override{Columns: p.Entry.Columns, Where: p.Entry.Where}); err != nil {
		return direct, table, fmt.Errorf("%w; --columns and --where take the job's clauses as they were typed", err)
	}
	detail, err := readDetail(ctx, p.client, job)
	if err != nil {
		return direct, table, err
	}
	secrets, err := jobSecrets(opts, job.Source)
	if err != nil {
		return direct, table, err
	}
	properties := map[string]string{}
	for key, value := range detail.Custom {
		properties["property."+key] = value
	}
	direct.warehouse = strings.TrimSuffix(detail.Properties.Warehouse, "default_warehouse")
	return direct, table, direct.setCustom(properties, secrets)
}

func (p *Plan) refuseOld(ctx context.Context, opts PlanOptions) error {
	name := p.Entry.Job
	switch old := p.old; {
	case old == nil:
		if staged, err := liveJob(ctx, p.client, name); err != nil || staged != nil {
			return cmp.Or(err, fmt.Errorf("it has ended, and %s has taken over", name))
		}
		return fmt.Errorf("user %s sees no such job that is running or paused", p.client.User())
	case len(old.Unread) > 0:
		return fmt.Errorf("its %s cannot be read", strings.Join(old.Unread, " and "))
	case old.Source.Type != "KAFKA":
		return errors.New("it does not read from Kafka")
	case old.Settings.Format == "avro":
		return errors.New("it reads Avro, whose values are typed already, and a message that does not decode fails a task before it is staged")
	case old.Settings.Envelope != "":
		return errors.New("it reads change events, which can delete rows, and promotion can only insert them")
	case old.Settings.PartialUpdate:
		return errors.New("it is a partial update, whose messages add up only in their order, and staged rows have none")
	case opts.Store.Redacts(old.Database, old.Name) && !opts.Store.Redacts(name.Database, name.Name):
		return fmt.Errorf("its letters are redacted in storage, and those of %s would not be: add that job to the rule under redact", name)
	}
	return nil
}

// shape works out the staging table, its job and the config's entry from the job that loads the target directly.
func (p *Plan) shape(direct routineLoad, table starrocks.Table, line bool) error {
	s, c, e := direct.settings, direct.clauses, &p.Entry
	if err := refuseNames(c); err != nil {
		return err
	}
	e.Target, e.Where, e.Partitions, e.Line = direct.table, c.Where, s.Partitions, nil
	e.OrderBy, e.TimeZone, e.Columns = cmp.Or(e.OrderBy, s.MergeCondition), cmp.Or(s.TimeZone, e.TimeZone), columnsText(c.Columns, line)

	p.job = direct
	p.job.name, p.job.table, p.job.clauses = e.Job, e.Job.Name, clauses.Clauses{}
	staged := &p.job.settings
	staged.Partitions, staged.MergeCondition, staged.TimeZone = nil, "", ""
	staged.Strict, staged.MaxFilterRatio, staged.MaxErrorNumber = true, 1, max(s.MaxErrorNumber, tolerated)
	shape := p.shapeColumns
	if line {
		shape = p.shapeLine
	}
	if err := shape(s, c, table); err != nil {
		return err
	}
	for _, column := range p.layout {
		p.job.clauses.Columns = append(p.job.clauses.Columns, clauses.Item{Name: column.Name})
	}
	p.job.clauses.Columns = append(p.job.clauses.Columns, clauses.Item{Name: "srdlq_staged_at", Expr: "utc_timestamp()"})
	return nil
}

func (p *Plan) shapeColumns(s starrocks.Settings, c clauses.Clauses, table starrocks.Table) error {
	names := sourceFields(c, table)
	for _, name := range names {
		column := starrocks.Column{Name: name, Type: textType}
		target, _ := find(table.Columns, func(c starrocks.Column) bool { return strings.EqualFold(c.Name, name) })
		if s.Format == "json" && (target.Type == "json" || parseType(parseType(target.Type).element).isText()) {
			column.Type = "json" // text would lose the difference between 1 and "1"
		}
		p.layout = append(p.layout, column)
	}
	if s.Format != "json" {
		return nil
	}
	// With jsonpaths, a key __op cannot make the staging table delete.
	paths, err := pathsOf(names, s.JSONPaths)
	if obeysOp(table, s.JSONPaths) {
		p.layout, paths = append(p.layout, starrocks.Column{Name: opName, Type: textType}), append(paths, "$."+opKey)
	}
	list, _ := json.Marshal(paths) // strings always encode
	p.job.settings.JSONPaths = string(list)
	return err
}

func (p *Plan) shapeLine(s starrocks.Settings, c clauses.Clauses, table starrocks.Table) error {
	switch {
	case s.StripOuterArray:
		return errors.New("with strip_outer_array a message holds many rows, and a staged line is one: use the shape columns")
	case s.Enclose != 0 || s.Escape != 0:
		return errors.New("SQL cannot split a line that uses enclose or escape: use the shape columns")
	}
	p.layout = layout{{Name: lineName, Type: textType}}
	staged := &p.job.settings
	staged.Format, staged.ColumnSeparator, staged.JSONPaths, staged.JSONRoot, staged.TrimSpace = "csv", noSeparator, "", "", false
	if s.Format == "json" {
		staged.RowDelimiter = noDelimiter
		p.Entry.Line = &config.StagedLine{Format: "json", JSONPaths: s.JSONPaths, JSONRoot: s.JSONRoot}
	} else {
		p.Entry.Line = &config.StagedLine{Format: "csv", Separator: s.ColumnSeparator, TrimSpace: s.TrimSpace}
	}
	if len(c.Fields()) == 0 && (s.Format == "csv" || s.JSONPaths != "") { // fields that go by position must not shift with the table
		var items []clauses.Item
		for _, name := range sourceFields(c, table) {
			items = append(items, clauses.Item{Name: name})
		}
		p.Entry.Columns = columnsText(append(items, c.Columns...), true)
	}
	return nil
}

func (p *Plan) stagingTable(ctx context.Context) (raw, error) {
	type row struct {
		Statement string `json:"Create Table"`
	}
	name := p.Entry.Job
	columns := []raw{"srdlq_id BIGINT NOT NULL AUTO_INCREMENT"}
	for _, c := range p.layout {
		columns = append(columns, starrocks.SQL("? ? NULL", starrocks.Name(c.Name), raw(strings.ToUpper(c.Type))))
	}
	columns = append(columns, "srdlq_staged_at DATETIME NULL", "srdlq_batch VARCHAR(64) NULL", "srdlq_claim VARCHAR(128) NULL",
		"srdlq_checks VARCHAR(64) NULL", "srdlq_verdict VARCHAR(8192) NULL", "srdlq_reason VARCHAR(65533) NULL")
	ddl := starrocks.SQL("CREATE TABLE IF NOT EXISTS ? (?) PRIMARY KEY (srdlq_id)\nDISTRIBUTED BY HASH (srdlq_id)",
		starrocks.Name(name.Database, name.Name), lines(columns, ","))
	err := starrocks.Scan(ctx, p.client, "SHOW CREATE TABLE "+starrocks.Name(name.Database, p.Entry.Target), func(r row) error {
		if m := replicasOf.FindStringSubmatch(r.Statement); m != nil { // staged rows are as safe as loaded ones
			ddl += starrocks.SQL("\nPROPERTIES ('replication_num' = ?)", m[1])
		}
		return nil
	})
	return ddl, err
}

func (p *Plan) control(verb raw) raw {
	return starrocks.SQL("? ROUTINE LOAD FOR ?", verb, starrocks.Name(p.old.Database, p.old.Name))
}

func (p *Plan) describeSetup(ctx context.Context, direct routineLoad) (err error) {
	if p.createTable, err = p.stagingTable(ctx); err != nil {
		return err
	}
	p.Setup = []Statement{{"Create the staging table.", string(p.createTable)}}
	if p.old == nil {
		p.Setup = append(p.Setup, Statement{"Create the staging job.", string(p.job.statement(position{}, false))})
		return nil
	}
	detail, err := readDetail(ctx, p.client, *p.old)
	if err != nil {
		return err
	}
	from, err := positionOf(*p.old, detail)
	p.Setup = append(p.Setup,
		Statement{"Pause the job, so that its offsets stand still.", string(p.control("PAUSE"))},
		Statement{"Create the staging job. These offsets are the job's of this moment: --execute reads them again after the pause.", string(p.job.statement(from, false))},
		Statement{"Stop the job for good, once the staging job exists.", string(p.control("STOP"))})
	p.WayBack = string(direct.statement(position{from.partitions, "NEXT_OFFSETS"}, false))
	return err
}

func (p *Plan) describePromotion(ctx context.Context, s session, program *program, opts PlanOptions) error {
	hint, err := s.writeHint(ctx)
	at := step{Database: p.Entry.Job.Database, Job: p.Entry.Job.Name, Topic: p.job.source.Topic, Loaded: "BATCH", At: time.Unix(0, 0)}.open("BATCH")
	w := withheld{at: at, layout: p.layout, stage: s.stageTable(), stored: opts.Store.Table("dead_letters")}
	for _, c := range program.checks {
		if c.code != "" && !slices.Contains(w.faults, c.verdict()) {
			w.faults = append(w.faults, c.verdict())
		}
	}
	p.Promotion = []Statement{
		{"Claim the oldest rows, each with its verdict.", string(program.claim(hint, at, program.oldest(opts.Config.Staging.BatchRows, nil)))},
		{"Load the valid rows.", string(program.load(hint, at.LoadLabel, program.source(passing(at.Batch))))},
	}
	if w.faults != nil && !opts.Store.Redacts(at.Database, at.Job) {
		p.Promotion = append(p.Promotion, Statement{"Make letters of the others. The time and the ids of the job and the groups are stand-ins.", string(w.insert(hint))})
	}
	p.Promotion = append(p.Promotion, Statement{"Delete the batch.", string(deletion(hint, s.stageTable(), at.Batch))})
	return err
}

func (p *Plan) note(program *program) {
	if p.old != nil {
		p.Notes = append(p.Notes, "A job that starts from given offsets reads only the partitions that it names. `srdlq doctor` says when the topic has gained one.")
	}
	for _, v := range program.values {
		if t := parseType(v.Type); p.layout.isLine() && p.Entry.Line.Format == "json" && len(v.reads) > 0 && (t.is("largeint") || t.is("decimal") && t.size > 15) {
			p.Notes = append(p.Notes, fmt.Sprintf("Column %s is %s, and SQL keeps only 15 digits of a JSON number that is no 64-bit integer. "+
				"Send such numbers as strings, or use the shape columns.", v.Name, v.Type))
		}
	}
}

// entryYAML writes each string as JSON, which YAML reads too.
func entryYAML(e config.StagedJob) string {
	var b strings.Builder
	fmt.Fprintf(&b, "staging:\n  jobs:\n    - job: %s\n", quoteJSON(e.Job.String()))
	put := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&b, "      %s: %s\n", key, quoteJSON(value))
		}
	}
	put("target", e.Target)
	put("columns", e.Columns)
	put("where", e.Where)
	if len(e.Partitions) > 0 {
		list, _ := json.Marshal(e.Partitions) // strings always encode
		fmt.Fprintf(&b, "      partitions: %s\n", list)
	}
	put("order_by", e.OrderBy)
	put("timezone", e.TimeZone)
	if l := e.Line; l != nil {
		b.WriteString("      line:\n")
		put("  format", l.Format)
		put("  jsonpaths", l.JSONPaths)
		put("  json_root", l.JSONRoot)
		put("  separator", exactly(l.Separator))
		if l.TrimSpace {
			b.WriteString("        trim_space: true\n")
		}
	}
	if len(e.Contracts) > 0 {
		b.WriteString("      contracts:\n")
	}
	for _, c := range e.Contracts {
		fmt.Fprintf(&b, "        - {name: %s, check: %s, action: %s}\n", quoteJSON(c.Name), quoteJSON(c.Check), c.Action)
	}
	return b.String()
}

// exactly spells a separator in hex if it has a blank at either end, which the config would drop.
func exactly(separator string) string {
	if strings.TrimSpace(separator) == separator {
		return separator
	}
	return fmt.Sprintf("0x%x", starrocks.DecodeDelimiter(separator))
}
