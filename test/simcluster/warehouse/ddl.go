package warehouse

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// namePunctuation may follow the first letter of a database's name, after 3.1.
const namePunctuation = "-~!@#$%^&<>=+"

var (
	databaseName = regexp.MustCompile(`^(?:[a-zA-Z]|_[a-zA-Z0-9])[` + namePunctuation + `\w]{0,255}$`)
	labelName    = regexp.MustCompile(`^[-\w]{1,128}$`)
)

// checkName checks the name of a table or a column.
func checkName(what, name string) {
	if name == "" || utf8.RuneCountInString(name) > 1024 || strings.Contains(name, "\x00") {
		panic(semantic("Incorrect %s name '%s'", what, name))
	}
}

func (a *analyzer) createDatabase(stmt *sqlparse.CreateDatabase) {
	if !databaseName.MatchString(stmt.Name) || a.w.opts.Version == schema.V31 && strings.ContainsAny(stmt.Name, namePunctuation) {
		panic(coded(1102, "42000", "%s", semantic("Incorrect database name '%s'", stmt.Name)))
	}
	a.w.require(a.user, catalogTarget, defaultCatalog, "CREATE DATABASE")
	for _, p := range stmt.Properties {
		if p.Key != "storage_volume" {
			panic(failure("Unknown properties: {%s=%s}", p.Key, p.Value))
		}
	}
	if a.w.databases[a.dbName(stmt.Name)] == nil {
		a.w.addDatabase(stmt.Name)
	} else if !stmt.IfNotExists {
		panic(coded(1007, "HY000", "Can't create database '%s'; database exists", stmt.Name))
	}
}

func (a *analyzer) dropDatabase(stmt *sqlparse.DropDatabase) {
	db := a.w.databases[a.dbName(stmt.Name)]
	switch {
	case db == nil && stmt.IfExists:
		return
	case db == nil:
		panic(coded(1008, "HY000", "Can't drop database '%s'; database doesn't exist", stmt.Name))
	case db.Name == informationSchema || db.Name == "sys":
		panic(a.w.denied(a.user, "DATABASE "+db.Name, "DROP"))
	}
	a.w.require(a.user, databaseTarget(db), db.Name, "DROP")
	for name := range db.objects {
		a.w.drop(db, name)
	}
	delete(a.w.databases, db.Name)
}

func (a *analyzer) dropTable(stmt *sqlparse.DropTable) {
	db, name := a.database(stmt.Table.DB), stmt.Table.Name
	if _, exists := db.objects[name]; !exists && stmt.IfExists {
		return
	}
	switch o := a.object(stmt.Table, "DROP"); {
	case stmt.View && o.view == nil:
		panic(coded(1347, "HY000", "'%s'.'%s' is not 'VIEW'", db.Name, name))
	case !stmt.View && o.table == nil:
		panic(coded(1347, "HY000", "'%s'.'%s' is not 'TABLE'", db.Name, name))
	}
	a.w.drop(db, name)
}

func (w *Warehouse) drop(db *database, name string) {
	if t := db.objects[name].table; t != nil {
		w.storage.exec("DROP TABLE "+t.stored(), nil)
		delete(w.tables, t.ID)
	}
	delete(db.objects, name)
}

func (a *analyzer) truncate(stmt *sqlparse.Truncate) {
	a.w.storage.exec("DELETE FROM "+a.table(stmt.Table, "DELETE").stored(), nil)
}
