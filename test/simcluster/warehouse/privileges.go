package warehouse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// target is what a privilege is held on. Objects are known by id, so a grant dies with its table; 0 stands for all.
type target struct {
	kind       string
	db, object int64
	open       bool // in information_schema, which everyone may read
}

type grants map[target][]string

const anyPrivilege = "ANY"

var (
	systemTarget  = target{kind: "SYSTEM"}
	catalogTarget = target{kind: "CATALOG"}

	privilegesOn = map[string][]string{
		"SYSTEM":   {"GRANT", "NODE", "CREATE RESOURCE", "PLUGIN", "FILE", "BLACKLIST", "OPERATE", "REPOSITORY"},
		"CATALOG":  {"USAGE", "CREATE DATABASE", "DROP", "ALTER"},
		"DATABASE": {"CREATE TABLE", "DROP", "ALTER", "CREATE VIEW", "CREATE FUNCTION", "CREATE MATERIALIZED VIEW"},
		"TABLE":    {"DELETE", "DROP", "INSERT", "SELECT", "ALTER", "EXPORT", "UPDATE"},
		"VIEW":     {"SELECT", "ALTER", "DROP"},
	}
	builtinRoles = []string{"root", "db_admin", "cluster_admin", "user_admin", "public"}
)

func databaseTarget(db *database) target { return target{kind: "DATABASE", db: db.ID} }

func objectTarget(db *database, o object) target {
	t := target{kind: "TABLE", db: db.ID, object: o.id, open: db.Name == informationSchema}
	if o.view != nil {
		t.kind = "VIEW"
	}
	return t
}

func (w *Warehouse) grantsOf(user string) []grants {
	if u, ok := w.users[user]; ok {
		return []grants{u.grants, w.public}
	}
	return nil
}

func (w *Warehouse) holds(user string, t target, privilege string) bool {
	if user == rootUser || t.open && (privilege == "SELECT" || privilege == anyPrivilege) {
		return true
	}
	for _, g := range w.grantsOf(user) {
		for _, wider := range []target{t, {kind: t.kind, db: t.db}, {kind: t.kind}} {
			if held := g[wider]; slices.Contains(held, privilege) || privilege == anyPrivilege && len(held) > 0 {
				return true
			}
		}
	}
	return false
}

// seesDatabase reports whether user holds any privilege on or in db.
func (w *Warehouse) seesDatabase(user string, db *database) bool {
	if db.Name == informationSchema {
		return true
	}
	for _, kind := range []string{"DATABASE", "TABLE", "VIEW"} {
		if w.holds(user, target{kind: kind, db: db.ID}, anyPrivilege) {
			return true
		}
	}
	return len(w.visibleObjects(user, db)) > 0
}

// require demands one of the privileges on the target, which has the given name.
func (w *Warehouse) require(user string, t target, name string, privileges ...string) {
	if !slices.ContainsFunc(privileges, func(p string) bool { return w.holds(user, t, p) }) {
		panic(w.denied(user, strings.TrimSpace(t.kind+" "+name), strings.Join(privileges, " or ")))
	}
}

func activeRole(user string) string {
	if user == rootUser {
		return "root"
	}
	return "NONE"
}

func (w *Warehouse) denied(user, what, privilege string) *Error {
	message := fmt.Sprintf("Access denied; you need (at least one of) the %s privilege(s) on %s for this operation", privilege, what)
	if w.opts.Version == schema.V31 {
		return coded(1252, "42000", "%s", message)
	}
	inactive := "NONE"
	if u := w.users[user]; u != nil && len(u.roles) > 0 {
		inactive = "[" + strings.Join(u.roles, ", ") + "]"
	}
	return coded(5203, "42000", "%s. Please ask the admin to grant permission(s) or try activating existing roles using "+
		"<set [default] role>. Current role(s): %s. Inactivated role(s): %s.", message, activeRole(user), inactive)
}

// CheckTable returns StarRocks' "Access denied" error unless user holds privilege, such as "INSERT", on a table.
// The privilege "ANY" is met by any.
func (w *Warehouse) CheckTable(user, privilege, db, table string) error {
	return w.locked(func() {
		t := target{kind: "TABLE"}
		if d, ok := w.databases[db]; ok {
			t = objectTarget(d, d.objects[table])
		}
		w.require(user, t, table, privilege)
	})
}

// CheckSystem does the same for a privilege on SYSTEM, such as "OPERATE". One of those named is enough.
func (w *Warehouse) CheckSystem(user string, privileges ...string) error {
	return w.locked(func() { w.require(user, systemTarget, "", privileges...) })
}

// changed returns held with the given items added or removed, in the order of all.
func changed(all, held, given []string, remove bool) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool {
		if slices.Contains(given, item) {
			return remove
		}
		return !slices.Contains(held, item)
	})
}

func (a *analyzer) grant(stmt *sqlparse.Grant) {
	a.w.require(a.user, systemTarget, "", "GRANT")
	u := &user{grants: a.w.public}
	if stmt.ToRole == "" {
		u = a.w.mustUser(stmt.User.Name)
	} else if stmt.ToRole != "public" || stmt.Roles != nil {
		panic(unsupported("this grant to a role"))
	}
	for _, role := range stmt.Roles {
		if !slices.Contains(builtinRoles, role) {
			panic(semantic("cannot find role %s!", role))
		}
	}
	u.roles = changed(builtinRoles, u.roles, stmt.Roles, stmt.Revoke)
	all, privileges := privilegesOn[stmt.ObjectType], stmt.Privileges
	if slices.Contains(privileges, "ALL") {
		privileges = all
	}
	for _, p := range privileges {
		if !slices.Contains(all, p) || p == "NODE" || p == "GRANT" {
			panic(semantic("Cannot grant or revoke %s on '%s' type object", p, stmt.ObjectType))
		}
	}
	for _, t := range mapped(stmt.Objects, func(name sqlparse.Name) target { return a.grantTarget(stmt.ObjectType, name) }) {
		u.grants[t] = changed(all, u.grants[t], privileges, stmt.Revoke)
	}
}

func (a *analyzer) grantTarget(kind string, name sqlparse.Name) target {
	switch {
	case kind == "CATALOG" && name.Name != "*" && name.Name != defaultCatalog:
		panic(semantic("cannot find catalog: %s", name.Name))
	case kind == "SYSTEM", kind == "CATALOG", name.DB == "*", kind == "DATABASE" && name.Name == "*":
		return target{kind: kind}
	case kind == "DATABASE":
		return databaseTarget(a.database(name.Name))
	case name.Name == "*":
		return target{kind: kind, db: a.database(name.DB).ID}
	}
	t := objectTarget(a.lookup(name))
	if t.kind != kind {
		panic(semantic("cannot find %s %s in db %s", strings.ToLower(kind), name.Name, a.dbName(name.DB)))
	}
	return t
}

func (a *analyzer) showGrants(stmt *sqlparse.ShowGrants) *Result {
	name := cmp.Or(stmt.User, &sqlparse.User{Name: a.user}).Name
	if name != a.user {
		a.w.require(a.user, systemTarget, "", "GRANT")
	}
	u, who := a.w.mustUser(name), a.w.identity(name)
	r := &Result{Columns: textColumns("UserIdentity", "Catalog", "Grants")}
	add := func(inCatalog bool, text string) {
		row := texts(who, "default_catalog", text)
		if !inCatalog {
			row[1] = schema.Value{}
		}
		r.Rows = append(r.Rows, row)
	}
	if name == rootUser {
		add(false, "GRANT 'root' TO "+who)
	} else if len(u.roles) > 0 {
		add(false, "GRANT '"+strings.Join(u.roles, "', '")+"' TO "+who)
	}
	for _, t := range slices.SortedFunc(maps.Keys(u.grants), func(x, y target) int {
		return cmp.Or(cmp.Compare(x.kind, y.kind), cmp.Compare(x.db, y.db), cmp.Compare(x.object, y.object))
	}) {
		if on := a.w.describeTarget(t); on != "" && len(u.grants[t]) > 0 {
			add(t != systemTarget, "GRANT "+strings.Join(u.grants[t], ", ")+" ON "+on+" TO USER "+who)
		}
	}
	return r
}

// describeTarget returns "" for what has been dropped.
func (w *Warehouse) describeTarget(t target) string {
	switch t {
	case systemTarget:
		return "SYSTEM"
	case catalogTarget:
		return "CATALOG " + defaultCatalog
	case target{kind: "DATABASE"}:
		return "ALL DATABASES"
	case target{kind: t.kind}:
		return "ALL " + t.kind + "S IN ALL DATABASES"
	}
	for _, db := range w.databases {
		switch t {
		case databaseTarget(db):
			return "DATABASE " + db.Name
		case target{kind: t.kind, db: db.ID}:
			return "ALL " + t.kind + "S IN DATABASE " + db.Name
		}
		for name, o := range db.objects {
			if o.id == t.object {
				return t.kind + " " + db.Name + "." + name
			}
		}
	}
	return ""
}
