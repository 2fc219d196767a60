// Package config reads srdlq's settings from a YAML file, the environment and flags. Start with [Load].
//
// A capability adds a section as one field of [Config] and a file with its type. The type may have the methods
// defaults() and validate(*checker), at any depth and also as the item of a list or map.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Config is every setting.
type Config struct {
	StarRocks  StarRocks  `yaml:"starrocks"`
	Schedule   Schedule   `yaml:"schedule"`
	StateDir   Path       `yaml:"state_dir"` // see [Config.StateDirectory]
	Jobs       Jobs       `yaml:"jobs"`
	Store      Store      `yaml:"store"`
	Collect    Collect    `yaml:"collect"`
	Limits     Limits     `yaml:"limits"`
	Kafka      Kafka      `yaml:"kafka"`
	Statements Statements `yaml:"statements"`
	Repair     Repair     `yaml:"repair"`
	Republish  Republish  `yaml:"republish"`
	Retention  Retention  `yaml:"retention"`
	Redact     Redact     `yaml:"redact"`
	Staging    Staging    `yaml:"staging"`
	Alerts     Alerts     `yaml:"alerts"`
	Metrics    Metrics    `yaml:"metrics"`
	Web        Web        `yaml:"web"`
	Log        Log        `yaml:"log"`

	userStateDir string
}

// Sources are where settings come from. Flags win over the environment, and that over the file.
type Sources struct {
	File          string // default $SRDLQ_CONFIG, or no file
	StarRocks     string // user@host:port
	StarRocksHTTP string // host:port
	StateDir      string
	LookupEnv     func(string) (string, bool) // nil is an empty environment
}

// Problems is all that is wrong with a configuration, one line each.
type Problems []string

func (p Problems) Error() string { return strings.Join(p, "\n") }

// Default returns the settings that apply with no file.
func Default() *Config {
	c := &Config{}
	applyDefaults(reflect.ValueOf(c).Elem())
	return c
}

// Load returns valid settings, or [Problems].
func Load(src Sources) (*Config, error) {
	if src.LookupEnv == nil {
		src.LookupEnv = func(string) (string, bool) { return "", false }
	}
	getenv := func(name string) string { value, _ := src.LookupEnv(name); return value }
	c := Default()
	d := &decoder{file: cmp.Or(src.File, getenv("SRDLQ_CONFIG")), lookupEnv: src.LookupEnv, lines: map[string]int{}}
	if d.file != "" {
		text, err := os.ReadFile(d.file)
		if err != nil {
			return nil, Problems{fmt.Sprintf("read the config file: %v: check --config and SRDLQ_CONFIG", err)}
		}
		d.document(text, reflect.ValueOf(c).Elem())
	}
	if password := getenv("SRDLQ_PASSWORD"); password != "" {
		c.StarRocks.Password = NewSecret(password)
	}
	d.problems = append(d.problems, c.StarRocks.override(src, d.lines)...)
	c.StateDir = cmp.Or(Path(src.StateDir), c.StateDir)
	if c.userStateDir = getenv("XDG_STATE_HOME"); c.userStateDir == "" {
		if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); home != "" {
			c.userStateDir = filepath.Join(home, ".local", "state")
		}
	}
	d.validate(reflect.ValueOf(c).Elem(), "")
	if len(d.problems) > 0 {
		return nil, d.problems
	}
	c.watchStagingJobs()
	return c, nil
}

// StateDirectory returns state_dir, or else a directory of the user's that is particular to the cluster and the
// store: a spool must never be emptied into another.
func (c *Config) StateDirectory() (string, error) {
	if c.StateDir != "" {
		return string(c.StateDir), nil
	}
	if c.userStateDir == "" {
		return "", errors.New("this user has no home directory to keep the spool in: set state_dir or --state-dir")
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", slices.Sorted(slices.Values(c.StarRocks.Addresses)), c.Store.Database))
	return filepath.Join(c.userStateDir, "srdlq", fmt.Sprintf("%x", sum[:6])), nil
}
