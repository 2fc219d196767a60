// Package grants writes the GRANT statements that srdlq's user needs.
package grants

import (
	"fmt"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Tier is a set of grants, which adds to those before it.
type Tier string

// The tiers.
const (
	Collect Tier = "collect"
	Trial   Tier = "trial"
	Act     Tier = "act"
)

// Tiers lists the tiers in order.
func Tiers() []Tier { return []Tier{Collect, Trial, Act} }

// suggestedUser stands in for root, who needs no grants.
const suggestedUser = "srdlq"

// Script returns the statements of each tier up to last, with comments, for an administrator to run.
func Script(user, storeDatabase string, jobs starrocks.JobFilter, last Tier) string {
	if user == "root" {
		user = suggestedUser
	}
	var b strings.Builder
	who, db := starrocks.SQL("?@'%'", user), starrocks.Name(storeDatabase)
	line := func(template string, args ...any) { fmt.Fprintln(&b, starrocks.SQL(template, args...)) }
	grant := func(what starrocks.Raw) { line("GRANT ? TO USER ?;", what, who) }

	line("-- The grants for srdlq, as printed by `srdlq schema --grants`. Each tier adds to those before it.")
	line("-- First create the user, if there is none:")
	line("-- CREATE USER ? IDENTIFIED BY '...';", who)
	line("\n-- Tier collect: watch jobs and keep the store. It can write to no other table.")
	line("CREATE DATABASE IF NOT EXISTS ?;", db)
	grant("CREATE TABLE, CREATE VIEW ON DATABASE " + db)
	grant("SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN DATABASE " + db)
	grant("SELECT ON ALL VIEWS IN DATABASE " + db)
	line("-- StarRocks shows a job only to users with a grant on its table. You can narrow this to ON TABLE db.name.")
	for _, scope := range watched(jobs) {
		grant("SELECT ON ALL TABLES IN " + scope)
	}
	line("-- Optional, to find tasks that the FE has forgotten. The first needs 3.3; the second also allows changing settings.")
	line("-- GRANT SELECT ON TABLE _statistics_.loads_history TO USER ?;", who)
	line("-- GRANT OPERATE ON SYSTEM TO USER ?;", who)
	line("-- Optional, on 4.2, to read the rejected rows that StarRocks keeps itself.")
	line("-- GRANT SELECT ON TABLE _statistics_.rejected_records TO USER ?;", who)
	if last == Collect {
		return b.String()
	}
	line("\n-- Tier trial: alter and drop tables and views in the store's database, such as scratch tables.")
	grant("ALTER, DROP ON ALL TABLES IN DATABASE " + db)
	grant("ALTER, DROP ON ALL VIEWS IN DATABASE " + db)
	if last == Trial {
		return b.String()
	}
	line("\n-- Tier act: load rows into the jobs' tables, and pause, alter and resume the jobs.")
	for _, scope := range watched(jobs) {
		grant("INSERT ON ALL TABLES IN " + scope)
	}
	return b.String()
}

// watched names the databases of a filter. GRANT knows no wildcards but "all".
func watched(jobs starrocks.JobFilter) []starrocks.Raw {
	all := []starrocks.Raw{"ALL DATABASES"}
	var scopes []starrocks.Raw
	for _, pattern := range jobs.Include {
		database, _, _ := strings.Cut(pattern.String(), ".")
		if strings.ContainsAny(database, "*?") {
			return all
		}
		if scope := "DATABASE " + starrocks.Name(database); !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	if len(scopes) == 0 {
		return all
	}
	return scopes
}
