package warehouse

import (
	"slices"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

type view struct {
	*sqlparse.CreateView
	defaultDB string // of the session that defined it
	columns   []schema.Column
	sources   []string // the query's own names for them
}

const maxViewDepth = 32

func (a *analyzer) createView(stmt *sqlparse.CreateView) {
	db, name := a.database(stmt.View.DB), stmt.View.Name
	checkName("table", name)
	if stmt.Alter {
		a.object(stmt.View, "ALTER")
	} else {
		a.w.require(a.user, databaseTarget(db), db.Name, "CREATE VIEW")
	}
	p := a.query(stmt.Query, nil, false)
	v := &view{CreateView: stmt, defaultDB: a.db, columns: renamed(p, stmt.Columns).resultColumns(), sources: columnNames(p.columns)}
	checkDistinctNames(v.columns)
	o, exists := db.objects[name]
	switch {
	case !exists:
		o = object{id: a.w.newID(), created: a.now}
	case stmt.IfNotExists:
		return
	case !stmt.Alter && !stmt.OrReplace:
		panic(tableExists(name))
	case o.view == nil:
		panic(semantic("The specified table [%s] is not a view", name))
	}
	o.view = v
	db.objects[name] = o
}

func (a *analyzer) viewPlan(v *view) plan {
	db, ctes := a.db, a.ctes
	a.db, a.ctes = v.defaultDB, nil
	a.viewDepth++
	defer func() { a.db, a.ctes, a.viewDepth = db, ctes, a.viewDepth-1 }()
	if a.viewDepth > maxViewDepth {
		panic(semantic("View %s refers to itself", v.View.Name))
	}
	p := a.query(v.Query, nil, false)
	if !slices.Equal(columnNames(p.columns), v.sources) {
		// StarRocks expands a star when the view is defined, so columns added since stay out.
		s := &scope{analyzer: a}
		var from string
		from, s.fields = a.bind(p, "", "")
		p, _ = s.block(&sqlparse.Select{Items: mapped(v.sources, func(name string) sqlparse.SelectItem {
			return sqlparse.SelectItem{Expr: &sqlparse.ColumnRef{Name: name}}
		})}, from, nil)
	}
	return renamed(p, columnNames(v.columns))
}
