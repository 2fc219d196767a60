package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// SchemaVersion is the version of the tables that this release writes.
const SchemaVersion = 1

// readableFrom is the oldest version whose releases can use the tables of SchemaVersion, and oldestRelease its first.
const (
	readableFrom  = 1
	oldestRelease = "0.1.0"
)

var (
	// ErrNoSchema means that the store's tables have not been created.
	ErrNoSchema = errors.New("the store has not been created")
	// ErrIncompatible means that the store's database holds tables that this release must not touch.
	ErrIncompatible = errors.New("cannot use the store")
)

//go:embed schema/*.sql
var schemaFiles embed.FS

// object is a table or view, and the statement that creates it.
type object struct {
	name, ddl string
}

var (
	objectName = regexp.MustCompile("IF NOT EXISTS \\{db\\}\\.`(\\w+)`")
	comment    = regexp.MustCompile(`(?m)^--.*\n`)
)

// objects returns the schema in the order of its files, in which a view follows what it reads.
func (o Options) objects() []object {
	properties := ""
	if o.ReplicationNum > 0 {
		properties = fmt.Sprintf("\nPROPERTIES (\"replication_num\" = \"%d\")", o.ReplicationNum)
	}
	fill := strings.NewReplacer("{db}", string(starrocks.Name(o.Database)), "{properties}", properties)
	var objects []object
	files, _ := fs.Glob(schemaFiles, "schema/*.sql")
	for _, file := range files {
		text, _ := schemaFiles.ReadFile(file)
		for ddl := range strings.SplitSeq(comment.ReplaceAllString(string(text), ""), ";\n") {
			if m := objectName.FindStringSubmatch(ddl); m != nil {
				objects = append(objects, object{m[1], fill.Replace(strings.TrimSpace(ddl))})
			}
		}
	}
	return objects
}

// Statements returns the SQL that creates the store, for a DBA to run in order. It needs no connection.
func (s *Store) Statements() []string {
	statements := []string{s.createDatabase()}
	for _, o := range s.opts.objects() {
		statements = append(statements, o.ddl)
	}
	return append(statements, s.recordVersion())
}

func (s *Store) createDatabase() string {
	return string(starrocks.SQL("CREATE DATABASE IF NOT EXISTS ?", starrocks.Name(s.opts.Database)))
}

func (s *Store) recordVersion() string {
	return string(starrocks.SQL("INSERT INTO ? (?) VALUES (?, ?, ?, utc_timestamp())",
		s.Table("schema_version"), starrocks.Columns[versionRow](), SchemaVersion, readableFrom, oldestRelease))
}

type versionRow struct {
	Version       int       `json:"version"`
	ReadableFrom  int       `json:"readable_from"`
	OldestRelease string    `json:"oldest_release"`
	AppliedAt     time.Time `json:"applied_at"`
}

// Check returns nil if this release can use the store, and [ErrNoSchema] if there is none yet. It changes nothing.
func (s *Store) Check(ctx context.Context) error {
	rows, err := starrocks.Select[versionRow](ctx, s.client, "SELECT ? FROM ? ORDER BY `version` DESC LIMIT 1",
		starrocks.Columns[versionRow](), s.Table("schema_version"))
	switch {
	case errors.Is(err, starrocks.ErrNotFound) || err == nil && len(rows) == 0:
		return fmt.Errorf("%w in database %s: run `srdlq collect` or `srdlq schema --execute`, or check store.database",
			ErrNoSchema, s.opts.Database)
	case err != nil:
		return fmt.Errorf("read the version of the store: %w", err)
	case rows[0].ReadableFrom > SchemaVersion:
		return fmt.Errorf("%w: database %s has schema version %d, and this srdlq knows only version %d: upgrade to srdlq %s or later",
			ErrIncompatible, s.opts.Database, rows[0].Version, SchemaVersion, rows[0].OldestRelease)
	}
	return nil
}

// Migration says what [Store.Migrate] did.
type Migration struct {
	Created []string // tables and views
	// SingleReplica is true if the cluster had too few BEs for its default, so that the new tables have one replica.
	SingleReplica bool
}

// Migrate creates whatever the store lacks. It can be interrupted, and can run in several agents at once.
// If nothing is missing it needs no grant to create anything.
func (s *Store) Migrate(ctx context.Context) (Migration, error) {
	unversioned := s.Check(ctx)
	if unversioned != nil && !errors.Is(unversioned, ErrNoSchema) {
		return Migration{}, unversioned
	}
	existing, err := s.existingTables(ctx)
	if err != nil {
		return Migration{}, err
	}
	if unversioned != nil {
		if err := s.refuseForeignTables(ctx, existing); err != nil {
			return Migration{}, err
		}
	}
	done, err := s.createMissing(ctx, existing)
	if err == nil && unversioned != nil {
		if _, err = s.client.Exec(ctx, s.recordVersion()); err != nil {
			err = fmt.Errorf("record the version of the store: %w", err)
		}
	}
	return done, err
}

// existingTables also creates the database if need be.
func (s *Store) existingTables(ctx context.Context) ([]string, error) {
	databases, err := s.client.Databases(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(databases, s.opts.Database) {
		if _, err := s.client.Exec(ctx, s.createDatabase()); err != nil {
			return nil, fmt.Errorf("create database %s: %w", s.opts.Database, err)
		}
	}
	type row struct {
		Name string `json:"table_name"`
	}
	rows, err := starrocks.Select[row](ctx, s.client, "SELECT table_name FROM information_schema.tables WHERE table_schema = ?", s.opts.Database)
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.Name
	}
	return names, err
}

// refuseForeignTables keeps srdlq out of a table that only shares a name with one of its own, such as a script's
// dead_letters. schema_version is created first, so without it none of the others is srdlq's.
func (s *Store) refuseForeignTables(ctx context.Context, existing []string) error {
	foreign := ""
	if slices.Contains(existing, "schema_version") {
		_, err := starrocks.Select[versionRow](ctx, s.client, "SELECT ? FROM ? LIMIT 1", starrocks.Columns[versionRow](), s.Table("schema_version"))
		if !errors.Is(err, starrocks.ErrNotFound) {
			return err
		}
		foreign = "schema_version"
	}
	for _, o := range s.opts.objects() {
		if foreign == "" && slices.Contains(existing, o.name) {
			foreign = o.name
		}
	}
	if foreign == "" {
		return nil
	}
	return fmt.Errorf("%w: table %s.%s was not created by srdlq: rename it, or set store.database to another database",
		ErrIncompatible, s.opts.Database, foreign)
}

func (s *Store) createMissing(ctx context.Context, existing []string) (Migration, error) {
	var done Migration
	single := Options{Database: s.opts.Database, ReplicationNum: 1}.objects()
	for i, o := range s.opts.objects() {
		if slices.Contains(existing, o.name) {
			continue
		}
		_, err := s.client.Exec(ctx, o.ddl)
		if err != nil && s.opts.ReplicationNum == 0 && strings.Contains(err.Error(), "replication num should be less than") {
			done.SingleReplica = true
			_, err = s.client.Exec(ctx, single[i].ddl)
		}
		if err != nil {
			return done, fmt.Errorf("create %s.%s: %w", s.opts.Database, o.name, err)
		}
		done.Created = append(done.Created, o.name)
	}
	return done, nil
}
