package config

import (
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// Jobs says which jobs to watch.
type Jobs struct {
	Include []starrocks.JobPattern `yaml:"include"`
	Exclude []starrocks.JobPattern `yaml:"exclude"`
}

func (j *Jobs) validate(c *checker) {
	if c.isSet("include") && len(j.Include) == 0 {
		c.fail("include", `is empty: name some jobs, or write ["*.*"] for all`)
	}
}

// Filter returns the section as a filter.
func (j Jobs) Filter() starrocks.JobFilter { return starrocks.JobFilter(j) }

// Store is where letters are kept.
type Store struct {
	Database       string                `yaml:"database"`
	ReplicationNum int                   `yaml:"replication_num"`
	WriteBy        starrocks.WriteMethod `yaml:"write_by"`
}

func (s *Store) defaults() { s.Database, s.WriteBy = "dlq", starrocks.WriteAuto }

func (s *Store) validate(c *checker) {
	if s.Database == "" {
		c.fail("database", "is empty")
	}
	atLeast(c, "replication_num", s.ReplicationNum, 0)
	oneOf(c, "write_by", &s.WriteBy, starrocks.WriteAuto, starrocks.WriteStreamLoad, starrocks.WriteInsert)
}

// Collect tunes the collector.
type Collect struct {
	LogRetention Duration `yaml:"log_retention"`
	Concurrency  int      `yaml:"concurrency"`
	OtherLoads   bool     `yaml:"other_loads"`
	Lease        Duration `yaml:"lease"`
}

func (s *Collect) defaults() {
	s.LogRetention, s.Concurrency, s.Lease = 2*Day, 8, Duration(2*time.Minute)
}

func (s *Collect) validate(c *checker) {
	atLeast(c, "log_retention", s.LogRetention, Duration(time.Second))
	atLeast(c, "concurrency", s.Concurrency, 1)
	atLeast(c, "lease", s.Lease, Duration(time.Second))
}

// Limits bound memory and disk. What exceeds one becomes a gap.
type Limits struct {
	LogSize   Size `yaml:"log_size"`
	EntrySize Size `yaml:"entry_size"`
	SpoolSize Size `yaml:"spool_size"`
}

func (l *Limits) defaults() { l.LogSize, l.EntrySize, l.SpoolSize = 128*MiB, 16*MiB, GiB }

// The floor catches a number whose unit was forgotten.
func (l *Limits) validate(c *checker) {
	atLeast(c, "log_size", l.LogSize, KiB)
	atLeast(c, "entry_size", l.EntrySize, KiB)
	atLeast(c, "spool_size", l.SpoolSize, KiB)
}
