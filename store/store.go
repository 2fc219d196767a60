// Package store keeps letters, tasks and windows in StarRocks tables. Start with [New] and [Store.Migrate].
//
// StarRocks has no transaction across tables and no compare-and-set, so every write here is an upsert that can be
// repeated, and callers order their writes so that a crash between two of them loses nothing.
package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/srdlq/srdlq/starrocks"
)

// Options configure a Store.
type Options struct {
	Database string // default "dlq"
	// ReplicationNum is the number of replicas of new tables. The default is the cluster's, or 1 if it has too few BEs.
	ReplicationNum int
	Redactor       Redactor // default none
}

// Store is srdlq's database. It is safe for concurrent use.
type Store struct {
	client *starrocks.Client
	opts   Options
}

// New returns the store in a cluster. It does not connect.
func New(client *starrocks.Client, opts Options) *Store {
	opts.Database = cmp.Or(opts.Database, "dlq")
	return &Store{client: client, opts: opts}
}

// Client returns the connection to the store's cluster.
func (s *Store) Client() *starrocks.Client { return s.client }

// Database returns the name of the store's database.
func (s *Store) Database() string { return s.opts.Database }

// Table returns the quoted, qualified name of one of the store's tables or views.
func (s *Store) Table(name string) starrocks.Raw { return starrocks.Name(s.opts.Database, name) }

// Save upserts rows, of a struct type as described at [starrocks.Select], into one of the store's tables.
func Save[T any](ctx context.Context, s *Store, table string, rows []T) error {
	return starrocks.Write(ctx, s.client, s.opts.Database, table, rows)
}

// selectByKeys runs the query that build makes for each batch of keys, and joins the results.
func selectByKeys[T, K any](ctx context.Context, s *Store, keys []K, build func(batch []K) starrocks.Raw) ([]T, error) {
	var all []T
	for batch := range slices.Chunk(keys, starrocks.MaxListItems) {
		rows, err := starrocks.Select[T](ctx, s.client, string(build(batch)))
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}
