package grants

import (
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

type tableGrant struct {
	table      string
	privileges []string
}

func stagingGrants(stage, target string) []tableGrant {
	return []tableGrant{{stage, []string{"SELECT", "INSERT", "DELETE"}}, {target, []string{"SELECT", "INSERT"}}}
}

// ForStaging returns the statements that let a user promote from a staging table to a target in its database.
func ForStaging(user, database, stage, target string) (statements []string) {
	if user == "root" {
		user = suggestedUser
	}
	for _, g := range stagingGrants(stage, target) {
		statements = append(statements, string(starrocks.SQL("GRANT ? ON TABLE ? TO USER ?@'%';",
			starrocks.Raw(strings.Join(g.privileges, ", ")), starrocks.Name(database, g.table), user)))
	}
	return statements
}

// MissingForStaging returns what the user lacks of [ForStaging].
func (h *Held) MissingForStaging(database, stage, target string) (missing []string) {
	for _, g := range stagingGrants(stage, target) {
		lacking := h.lacking(g.privileges, "TABLE "+database+"."+g.table, "ALL TABLES IN DATABASE "+database, "ALL TABLES IN ALL DATABASES")
		if len(lacking) > 0 {
			missing = append(missing, h.Grant(starrocks.Raw(strings.Join(lacking, ", ")+" ON TABLE ")+starrocks.Name(database, g.table)))
		}
	}
	return missing
}
