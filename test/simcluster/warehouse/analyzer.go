package warehouse

import (
	"context"
	"database/sql/driver"
	"math"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// analyzer checks one statement by StarRocks' rules and translates it for SQLite. Its methods need the warehouse's
// lock, except those that say they take it.
type analyzer struct {
	w        *Warehouse
	session  int64
	user, db string
	settings settings
	now      time.Time
	backends int

	routines     routines
	routineIDs   map[string]int // so that equal expressions have equal text
	relations    int
	ctes         []sqlparse.CTE
	viewDepth    int   // inside a view no privilege is checked
	target       int64 // the table being written, which may be read without SELECT
	needsBackend bool
	scans        []*systemScan
	nextScan     int
}

func (a *analyzer) hint(hints sqlparse.Properties) {
	for _, h := range hints {
		a.settings = a.settings.with(h.Key, h.Value)
	}
}

func queryHints(q *sqlparse.Query) sqlparse.Properties {
	if q == nil {
		return nil
	}
	for body := q.Body; ; {
		switch b := body.(type) {
		case *sqlparse.Select:
			return b.Hints
		case *sqlparse.Union:
			body = b.Left
		case *sqlparse.Query:
			body = b.Body
		}
	}
}

// limited applies sql_select_limit.
func (a *analyzer) limited(q *sqlparse.Query) *sqlparse.Query {
	limit := a.settings.integer("sql_select_limit")
	if q.Limit != nil || limit == math.MaxInt64 {
		return q
	}
	copied := *q
	copied.Limit = &sqlparse.Limit{Count: limit}
	return &copied
}

func (a *analyzer) requireBackend() {
	if a.backends == 0 {
		panic(failure("Backend node not found. Check if any backend node is down."))
	}
}

func (a *analyzer) run(ctx context.Context, p plan) *Result {
	if a.needsBackend || a.w.opts.Version == schema.V31 { // only later FEs answer a query of constants themselves
		a.requireBackend()
	}
	r := &Result{Columns: p.resultColumns()}
	if a.awaitsScans() {
		return r
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(a.settings.integer("query_timeout"))*time.Second)
	defer cancel()
	a.w.storage.query(ctx, p.sql, &a.routines, func(row []driver.Value) {
		values := make([]schema.Value, len(row))
		for i, d := range row {
			values[i] = toValue(d, p.columns[i].Type)
		}
		r.Rows = append(r.Rows, values)
	})
	return r
}

// dbName supplies the current database. Only information_schema may be written in any case.
func (a *analyzer) dbName(name string) string {
	switch {
	case strings.EqualFold(name, informationSchema):
		return informationSchema
	case name != "":
		return name
	case a.db == "":
		panic(coded(1046, "3D000", "%s", semantic("No database selected")))
	}
	return a.db
}

func (a *analyzer) database(name string) *database {
	db, ok := a.w.databases[a.dbName(name)]
	if !ok {
		panic(a.w.unknownDatabase(a.dbName(name)))
	}
	return db
}

func (a *analyzer) usableDatabase(name string) *database {
	db := a.database(name)
	if !a.w.seesDatabase(a.user, db) {
		panic(a.w.denied(a.user, "DATABASE "+db.Name, anyPrivilege))
	}
	return db
}

func (a *analyzer) lookup(name sqlparse.Name) (*database, object) {
	db := a.database(name.DB)
	if db.Name == informationSchema {
		name.Name = strings.ToLower(name.Name)
	}
	o, ok := db.objects[name.Name]
	if !ok {
		panic(a.w.unknownTable(db.Name, name.Name))
	}
	return db, o
}

// object finds a table or view on which the user holds a privilege.
func (a *analyzer) object(name sqlparse.Name, privilege string) object {
	db, o := a.lookup(name)
	if a.viewDepth == 0 && o.id != a.target {
		a.w.require(a.user, objectTarget(db, o), name.Name, privilege)
	}
	return o
}

func (a *analyzer) table(name sqlparse.Name, privilege string) *Table {
	t := a.object(name, privilege).table
	if t == nil {
		panic(semantic("Table '%s' is not a OLAP table", name.Name))
	}
	return t
}

// internalAnalyzer works outside any session, under the global settings.
func (w *Warehouse) internalAnalyzer(now time.Time) *analyzer {
	return &analyzer{w: w, user: rootUser, settings: w.globals, now: now}
}
