package staging

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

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
