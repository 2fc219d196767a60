package warehouse

import (
	"cmp"

	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// Account is how a user logs in.
type Account struct {
	Password string
	LDAP     bool // the client must send the password in clear, and Password is the directory's
}

// user is known by name alone: the host is kept only to be printed.
type user struct {
	Account
	host   string
	grants grants
	roles  []string // granted but inactive, as none is a default role
}

const rootUser = "root"

// Account finds a user by name.
func (w *Warehouse) Account(user string) (Account, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if u, ok := w.users[user]; ok {
		return u.Account, true
	}
	return Account{}, false
}

// SetPassword changes a user's password. For an LDAP user it stands in for the directory.
func (w *Warehouse) SetPassword(user, password string) error {
	return w.locked(func() { w.mustUser(user).Password = password })
}

// Authenticate checks a password sent in clear.
func (w *Warehouse) Authenticate(user, password string) error {
	if account, ok := w.Account(user); ok && account.Password == password && (password != "" || !account.LDAP) {
		return nil
	}
	return coded(1045, "28000", "Access denied for user '%s' (using password: %s)", user, yesNo(password != ""))
}

func (w *Warehouse) mustUser(name string) *user {
	u, ok := w.users[name]
	if !ok {
		panic(semantic("cannot find user %s!", w.identity(name)))
	}
	return u
}

func (w *Warehouse) identity(name string) string {
	return "'" + name + "'@'" + cmp.Or(w.users[name], &user{host: "%"}).host + "'"
}

func (a *analyzer) createUser(stmt *sqlparse.CreateUser) {
	name := stmt.User.Name
	a.w.require(a.user, systemTarget, "", "GRANT")
	account := Account{Password: stmt.Password, LDAP: stmt.Plugin == "authentication_ldap_simple"}
	if !account.LDAP && (stmt.AuthString != "" || stmt.Plugin != "" && stmt.Plugin != "mysql_native_password") {
		panic(unsupported("this kind of authentication"))
	}
	switch {
	case stmt.Alter:
		a.w.mustUser(name).Account = account
	case a.w.users[name] == nil:
		a.w.users[name] = &user{Account: account, host: stmt.User.Host, grants: grants{}}
	case !stmt.IfNotExists:
		panic(semantic("Operation CREATE USER failed for %s : user already exists", a.w.identity(name)))
	}
}

func (a *analyzer) dropUser(stmt *sqlparse.DropUser) {
	a.w.require(a.user, systemTarget, "", "GRANT")
	if stmt.User.Name == rootUser {
		panic(semantic("Operation DROP USER failed for 'root'@'%%' : cannot drop user 'root'@'%%'"))
	}
	if !stmt.IfExists {
		a.w.mustUser(stmt.User.Name)
	}
	delete(a.w.users, stmt.User.Name)
}
