package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/starrocks"
)

// Staging lists the jobs that load text into a staging table, whose valid rows srdlq promotes.
type Staging struct {
	Schedule  Schedule    `yaml:"schedule"`
	BatchRows int         `yaml:"batch_rows"`
	Timeout   Duration    `yaml:"timeout"` // for each statement
	Jobs      []StagedJob `yaml:"jobs"`
}

// StagedJob is a staging job, and how its rows become those of the target. Its staging table has the job's name.
type StagedJob struct {
	Job        QualifiedName `yaml:"job"`
	Target     string        `yaml:"target"` // a table in the job's database
	Columns    string        `yaml:"columns"`
	Where      string        `yaml:"where"`
	Partitions []string      `yaml:"partitions"`
	OrderBy    string        `yaml:"order_by"`
	TimeZone   string        `yaml:"timezone"`
	Line       *StagedLine   `yaml:"line"` // nil if the staging table has a column for each field
	Contracts  []Contract    `yaml:"contracts"`
}

// StagedLine says how to read a line that was staged whole.
type StagedLine struct {
	Format    string `yaml:"format"`
	JSONPaths string `yaml:"jsonpaths"`
	JSONRoot  string `yaml:"json_root"`
	Separator string `yaml:"separator"` // as in COLUMNS TERMINATED BY
	TrimSpace bool   `yaml:"trim_space"`
}

// Contract is a named condition on the rows of a target.
type Contract struct {
	Name   string         `yaml:"name"`
	Check  string         `yaml:"check"`
	Action ContractAction `yaml:"action"`
}

// ContractAction is what happens to a row that breaks a contract.
type ContractAction string

// The actions.
const (
	Block ContractAction = "block"
	Warn  ContractAction = "warn"
)

// QualifiedName is "database.name", without wildcards.
type QualifiedName struct{ Database, Name string }

// UnmarshalText cuts at the first dot, and drops backquotes around the parts.
func (n *QualifiedName) UnmarshalText(text []byte) error {
	database, name, _ := strings.Cut(string(text), ".")
	if *n = (QualifiedName{strings.Trim(database, "`"), strings.Trim(name, "`")}); n.Database == "" || n.Name == "" {
		return fmt.Errorf("%q must be a database, a dot and a name, such as shop.orders", text)
	}
	return nil
}

func (n QualifiedName) String() string { return n.Database + "." + n.Name }

func (s *Staging) defaults() {
	s.Schedule, s.BatchRows, s.Timeout = Every(30*time.Second), 100_000, Duration(2*time.Minute)
}

func (s *Staging) validate(c *checker) {
	atLeast(c, "batch_rows", s.BatchRows, 1)
	atLeast(c, "timeout", s.Timeout, Duration(100*time.Millisecond))
	for i, j := range s.Jobs {
		if first := slices.IndexFunc(s.Jobs, func(o StagedJob) bool { return o.Job == j.Job }); first < i && j.Job.Name != "" {
			c.fail(fmt.Sprintf("jobs[%d].job", i), "names %s, as jobs[%d] does: keep one", j.Job, first)
		}
	}
}

// watchStagingJobs includes them, since an include that names the job which one replaced would leave it unwatched.
func (c *Config) watchStagingJobs() {
	for _, j := range c.Staging.Jobs {
		if pattern, err := starrocks.ParseJobPattern(j.Job.String()); err == nil && !c.Jobs.Filter().Match(j.Job.Database, j.Job.Name) && len(c.Jobs.Include) > 0 {
			c.Jobs.Include = append(c.Jobs.Include, pattern)
		}
	}
}

// Find returns the entry of a staging job.
func (s Staging) Find(job QualifiedName) (StagedJob, bool) {
	i := slices.IndexFunc(s.Jobs, func(j StagedJob) bool { return j.Job == job })
	if i < 0 {
		return StagedJob{}, false
	}
	return s.Jobs[i], true
}

func (j *StagedJob) validate(c *checker) {
	if !c.isSet("job") {
		c.fail("job", "is missing: `srdlq staging plan` prints the whole entry")
	}
	if j.Target = strings.Trim(strings.TrimPrefix(j.Target, j.Job.Database+"."), "`"); j.Target == "" {
		c.fail("target", "is missing: name the table that valid rows go to")
	} else if j.Target == j.Job.Name {
		c.fail("target", "is the staging table itself: name the table that valid rows go to")
	}
	j.OrderBy = strings.Trim(j.OrderBy, "`")
	if _, err := clauses.Parse(j.Columns, ""); err != nil {
		c.fail("columns", "cannot be read: %v", err)
	}
	if _, err := clauses.Parse("", j.Where); err != nil {
		c.fail("where", "cannot be read: %v", err)
	}
	for i, contract := range j.Contracts {
		if slices.IndexFunc(j.Contracts, func(o Contract) bool { return o.Name == contract.Name }) < i {
			c.fail(fmt.Sprintf("contracts[%d].name", i), "is %q, as is another contract's: give each its own", contract.Name)
		}
	}
}

func (l *StagedLine) validate(c *checker) {
	oneOf(c, "format", &l.Format, "json", "csv")
	if l.Format == "json" && (l.Separator != "" || l.TrimSpace) {
		c.fail("format", "is json, but separator and trim_space are for csv")
	}
	if l.Format == "csv" && l.JSONPaths+l.JSONRoot != "" {
		c.fail("format", "is csv, but jsonpaths and json_root are for json")
	}
}

func (k *Contract) defaults() { k.Action = Block }

func (k *Contract) validate(c *checker) {
	if k.Name == "" || len(k.Name) > 128 || strings.ContainsFunc(k.Name, unicode.IsControl) {
		c.fail("name", "must be one line of 1 to 128 bytes")
	}
	if parsed, err := clauses.Parse("", k.Check); err != nil {
		c.fail("check", "cannot be read: %v", err)
	} else if k.Check = parsed.Where; k.Check == "" {
		c.fail("check", "is missing: give an SQL condition, such as amount >= 0")
	}
	oneOf(c, "action", &k.Action, Block, Warn)
}
