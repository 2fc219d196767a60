package config

import (
	"cmp"
	"slices"

	"github.com/srdlq/srdlq/internal/clauses"
)

// Statements hold what was typed to create jobs, which StarRocks prints only lossily.
type Statements []Statement

// Statement is parts, or all, of one job's CREATE ROUTINE LOAD.
type Statement struct {
	Job     QualifiedName `yaml:"job"`
	Columns string        `yaml:"columns"`
	Where   string        `yaml:"where"`
	Create  Secret        `yaml:"create"`
}

func (s *Statement) validate(c *checker) {
	if text := s.Create.Reveal(); text != "" {
		if _, err := clauses.ParseCreate(text); err != nil {
			c.fail("create", "cannot be read: %v", err)
		}
	}
	if !c.isSet("job") {
		c.fail("job", "is missing: name the job as database.name")
	}
	if _, err := clauses.Parse(s.Columns, ""); err != nil {
		c.fail("columns", "cannot be read: %v", err)
	}
	if _, err := clauses.Parse("", s.Where); err != nil {
		c.fail("where", "cannot be read: %v", err)
	}
}

func (s *Statements) validate(c *checker) {
	for i, statement := range *s {
		if first := s.index(statement.Job); first < i && statement.Job.Name != "" {
			c.fail("", "names %s twice, in items %d and %d: keep one", statement.Job, first, i)
		}
	}
}

func (s Statements) index(job QualifiedName) int {
	return slices.IndexFunc(s, func(o Statement) bool { return o.Job == job })
}

// Clauses returns the COLUMNS and WHERE given for a job, if any.
func (s Statements) Clauses(database, job string) clauses.Override {
	if i := s.index(QualifiedName{database, job}); i >= 0 {
		whole, _ := s.Create(database, job)
		return clauses.Override{Columns: cmp.Or(s[i].Columns, whole.Columns), Where: cmp.Or(s[i].Where, whole.Where)}
	}
	return clauses.Override{}
}

// Create returns the whole statement of a job, if it is given.
func (s Statements) Create(database, job string) (clauses.Create, bool) {
	i := s.index(QualifiedName{database, job})
	if i < 0 {
		return clauses.Create{}, false
	}
	create, err := clauses.ParseCreate(s[i].Create.Reveal())
	return create, err == nil
}
