// Package warehouse is the simulator's SQL engine: a catalog of databases, tables, views and users, rows kept in
// SQLite, and statements executed by StarRocks' rules.
//
// A Warehouse is safe for concurrent use; a Session belongs to one goroutine. No callback (Options' functions,
// SystemTable.Rows) is ever called with the warehouse's lock held, so a callback may take locks of its own and
// call back into the warehouse.
package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// Options configure a Warehouse. Only Version is required.
type Options struct {
	Version      schema.Version
	Release      string           // what current_version() returns; the default suits Version
	SharedData   bool             // replication_num defaults to 1 and is not checked
	TimeZone     string           // the first global time_zone; default Etc/UTC
	Now          func() time.Time // default time.Now
	LiveBackends func() int       // default 3; with 0, queries that need a BE fail
	// OnWrite sees every INSERT, UPDATE and DELETE that got as far as a transaction. It either returns an error,
	// which becomes the statement's, or sees to it that Write.Apply is called, now or later. The default applies at once.
	OnWrite func(context.Context, *Write) error
}

// Warehouse is one cluster's catalog and data.
type Warehouse struct {
	opts Options

	mu          sync.Mutex
	storage     *storage
	lastID      int64
	lastSession int64
	databases   map[string]*database
	tables      map[int64]*Table
	users       map[string]*user
	public      grants // of the role that every user has
	globals     settings
}

// Database describes a database.
type Database struct {
	ID   int64
	Name string
}

type database struct {
	Database
	objects       map[string]object
	schemaChanges [][]schema.Value // rows of SHOW ALTER TABLE COLUMN
}

// object is what a name in a database stands for. Exactly one of its pointers is set.
type object struct {
	id      int64
	created time.Time
	table   *Table
	view    *view
	system  *SystemTable
}

func (o object) columns() []schema.Column {
	switch {
	case o.table != nil:
		return o.table.Columns
	case o.view != nil:
		return o.view.columns
	}
	return o.system.Columns
}

const (
	informationSchema = "information_schema"
	defaultCatalog    = "default_catalog"
	defaultReplicas   = 3
)

// Open returns an empty warehouse with the user root, who has no password and every privilege.
func Open(opts Options) (*Warehouse, error) {
	if !slices.Contains(schema.Versions(), opts.Version) {
		return nil, fmt.Errorf("warehouse version is %v, must be one of %v", opts.Version, schema.Versions())
	}
	opts.Release = cmp.Or(opts.Release, map[schema.Version]string{
		schema.V31: "3.1.17", schema.V33: "3.3.13", schema.V35: "3.5.0", schema.V42: "4.2.0",
	}[opts.Version]+"-0000000")
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.LiveBackends == nil {
		opts.LiveBackends = func() int { return defaultReplicas }
	}
	opts.TimeZone = cmp.Or(opts.TimeZone, "Etc/UTC")
	if _, err := ParseZone(opts.TimeZone); err != nil {
		return nil, err
	}
	s, err := openStorage()
	if err != nil {
		return nil, fmt.Errorf("open SQLite: %w", err)
	}
	w := &Warehouse{
		opts: opts, storage: s, lastID: 10000, globals: defaultSettings(opts), public: grants{},
		databases: map[string]*database{}, tables: map[int64]*Table{},
		users: map[string]*user{rootUser: {host: "%", grants: grants{}}},
	}
	for _, name := range []string{informationSchema, "_statistics_", "sys"} {
		w.addDatabase(name)
	}
	w.registerCatalogTables()
	return w, nil
}

// Close frees the warehouse's memory.
func (w *Warehouse) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.storage.close()
}

// locked runs f under the lock, and returns the error that it raised.
func (w *Warehouse) locked(f func()) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer catch(&err)
	f()
	return nil
}

func (w *Warehouse) newID() int64 {
	w.lastID++
	return w.lastID
}

func (w *Warehouse) addDatabase(name string) {
	w.databases[name] = &database{Database: Database{ID: w.newID(), Name: name}, objects: map[string]object{}}
}

func (w *Warehouse) sortedDatabases() []*database {
	return slices.SortedFunc(maps.Values(w.databases), func(a, b *database) int { return cmp.Compare(a.Name, b.Name) })
}

// Databases lists the databases by name, the built-in ones included.
func (w *Warehouse) Databases() []Database {
	w.mu.Lock()
	defer w.mu.Unlock()
	return mapped(w.sortedDatabases(), func(db *database) Database { return db.Database })
}

// Database finds a database by name.
func (w *Warehouse) Database(name string) (Database, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if db, ok := w.databases[name]; ok {
		return db.Database, true
	}
	return Database{}, false
}

// Table finds a table by name. Views and system tables are not tables.
func (w *Warehouse) Table(db, name string) (*Table, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var t *Table
	if d, ok := w.databases[db]; ok {
		t = d.objects[name].table
	}
	return t, t != nil
}

// TableByID finds a table's present description.
func (w *Warehouse) TableByID(id int64) (*Table, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t, ok := w.tables[id]
	return t, ok
}

// publish makes t the present description of its table.
func (w *Warehouse) publish(t *Table) {
	w.tables[t.ID] = t
	w.databases[t.DB].objects[t.Name] = object{id: t.ID, created: t.created, table: t}
}

// Location returns the global time_zone.
func (w *Warehouse) Location() *time.Location {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.globals.zone
}
