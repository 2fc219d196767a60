package config

import (
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/starrocks"
)

// Redact is the list of redaction rules.
type Redact []RedactRule

// RedactRule is a [redact.Rule].
type RedactRule struct {
	Jobs      []starrocks.JobPattern `yaml:"jobs"`
	Paths     []redact.Path          `yaml:"paths"`
	Columns   []string               `yaml:"columns"`
	Patterns  []redact.Pattern       `yaml:"patterns"`
	All       bool                   `yaml:"all"`
	InStorage bool                   `yaml:"in_storage"`
}

// A rule that cannot match hides nothing and says nothing, so each likely slip is an error.
func (r *RedactRule) validate(c *checker) {
	if len(r.Paths)+len(r.Columns)+len(r.Patterns) == 0 && !r.All {
		c.fail("", "hides nothing: give it paths, columns, patterns or all: true")
	}
	if c.isSet("jobs") && len(r.Jobs) == 0 {
		c.fail("jobs", "is empty: name some jobs, or leave it out for all")
	}
	for i, column := range r.Columns {
		key := fmt.Sprintf("columns[%d]", i)
		switch r.Columns[i] = strings.Trim(column, "`"); {
		case r.Columns[i] == "":
			c.fail(key, "is empty")
		case strings.HasPrefix(column, "$."):
			c.fail(key, "is %q, which belongs under paths", column)
		case strings.ContainsAny(column, ",;*"):
			c.fail(key, "is %q, must be one whole name: write several as a list, such as [email, phone]", column)
		}
	}
}

// Rules returns the section as rules.
func (r Redact) Rules() redact.Rules {
	rules := make(redact.Rules, len(r))
	for i, rule := range r {
		rules[i] = redact.Rule(rule)
	}
	return rules
}
