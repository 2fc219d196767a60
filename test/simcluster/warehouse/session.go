package warehouse

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Result is what a statement returns. Columns is nil when there is no result set.
type Result struct {
	Columns  []schema.Column
	Rows     [][]schema.Value
	Affected int64
	Warnings int
	Info     string
}

// Session is one client connection.
type Session struct {
	w        *Warehouse
	id       int64
	user, db string
	settings settings
}

// Session opens a session for a user who has been authenticated.
func (w *Warehouse) Session(user string) *Session {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastSession++
	return &Session{w: w, id: w.lastSession, user: user, settings: w.globals}
}

// User returns the session's user name.
func (s *Session) User() string { return s.user }

// Database returns the current database, or "".
func (s *Session) Database() string { return s.db }

// Location returns the session's time_zone.
func (s *Session) Location() *time.Location { return s.settings.zone }

// Use selects a database, as USE or a name in the DSN does.
func (s *Session) Use(db string) error {
	a := s.analyzer()
	return s.w.locked(func() { s.db = a.usableDatabase(db).Name })
}

// analyzer calls Options' functions, so the lock must not be held.
func (s *Session) analyzer() *analyzer {
	return &analyzer{
		w: s.w, session: s.id, user: s.user, db: s.db, settings: s.settings,
		now: s.w.opts.Now(), backends: s.w.opts.LiveBackends(),
	}
}

// Exec executes a statement. It refuses those about loads, transactions' states, nodes and FE configuration, which
// are the cluster's. Errors are of type *Error, except those that a callback returned.
func (s *Session) Exec(ctx context.Context, stmt sqlparse.Statement) (result *Result, err error) {
	defer catch(&err)
	a := s.analyzer()
	switch stmt := stmt.(type) {
	case *sqlparse.Query:
		a.hint(queryHints(stmt))
		err = a.withSystemTables(ctx, func() { result = a.run(ctx, a.query(a.limited(stmt), nil, true)) })
	case *sqlparse.Insert:
		a.hint(stmt.Hints)
		a.hint(queryHints(stmt.Query))
		return a.write(ctx, func() change { return a.insert(ctx, stmt) })
	case *sqlparse.Update:
		a.hint(stmt.Hints)
		return a.write(ctx, func() change { return a.update(ctx, stmt) })
	case *sqlparse.Delete:
		a.hint(stmt.Hints)
		return a.write(ctx, func() change { return a.delete(ctx, stmt) })
	default:
		err = s.w.locked(func() {
			if result = a.show(stmt); result == nil {
				s.command(a, stmt)
				result = &Result{}
			}
		})
	}
	return result, err
}

// command executes a statement that returns nothing.
func (s *Session) command(a *analyzer, stmt sqlparse.Statement) {
	switch stmt := stmt.(type) {
	case *sqlparse.Sync: // There is one copy of the catalog, so nothing to wait for.
	case *sqlparse.Transaction:
		if stmt.Verb == "BEGIN" && s.w.opts.Version >= schema.V35 {
			panic(unsupported("explicit transactions"))
		}
	case *sqlparse.Use:
		s.db = a.usableDatabase(stmt.DB).Name
	case *sqlparse.Set:
		s.settings = a.set(stmt)
	case *sqlparse.CreateDatabase:
		a.createDatabase(stmt)
	case *sqlparse.DropDatabase:
		a.dropDatabase(stmt)
	case *sqlparse.CreateTable:
		a.createTable(stmt)
	case *sqlparse.AlterTable:
		a.alterTable(stmt)
	case *sqlparse.DropTable:
		a.dropTable(stmt)
	case *sqlparse.Truncate:
		a.truncate(stmt)
	case *sqlparse.CreateView:
		a.createView(stmt)
	case *sqlparse.CreateUser:
		a.createUser(stmt)
	case *sqlparse.DropUser:
		a.dropUser(stmt)
	case *sqlparse.Grant:
		a.grant(stmt)
	default:
		panic(unsupported(fmt.Sprintf("%T without a cluster", stmt)))
	}
}
