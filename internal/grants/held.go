package grants

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Held is what a user may do, by its own grants and those of its active roles. It leaves out role public, whose
// grants only an administrator can list.
type Held struct {
	// Unread names the active roles whose grants could not be listed, so that a grant which seems missing may not be.
	Unread []string

	identity starrocks.Raw
	all      bool
	on       map[string][]string // privileges by object, as SHOW GRANTS prints it
}

type grantRow struct {
	Catalog string `json:"Catalog"`
	Grant   string `json:"Grants"`
}

// Read asks what the client's user holds.
func Read(ctx context.Context, client *starrocks.Client) (*Held, error) {
	type session struct {
		User  string `json:"who"`
		Roles string `json:"active_roles"`
	}
	rows, err := starrocks.Select[session](ctx, client, "SELECT current_user() AS who, current_role() AS active_roles")
	if err != nil || len(rows) != 1 {
		return nil, fmt.Errorf("read the user's roles: %w", err)
	}
	return read(rows[0].User, rows[0].Roles, func(query starrocks.Raw) ([]grantRow, error) {
		return starrocks.Select[grantRow](ctx, client, string(query))
	})
}

var (
	grantOn    = regexp.MustCompile(`(?s)^GRANT ([A-Z, ]+?) ON (.+?) TO (?:USER|ROLE) `)
	grantRoles = regexp.MustCompile(`^GRANT '(.+?)' TO `)
)

func read(user, activeRoles string, show func(starrocks.Raw) ([]grantRow, error)) (*Held, error) {
	h := &Held{identity: starrocks.SQL("?", user), on: map[string][]string{}}
	if name, host, ok := strings.Cut(strings.Trim(user, "'"), "'@'"); ok {
		h.identity = starrocks.SQL("?@?", name, host)
	}
	own, err := show("SHOW GRANTS")
	if err != nil {
		return nil, fmt.Errorf("read the user's grants: %w", err)
	}
	h.add(own)
	roles := slices.DeleteFunc(strings.Split(activeRoles, ", "), func(role string) bool { return role == "NONE" || role == "public" })
	for i := 0; i < len(roles) && !h.all; i++ {
		if h.all = roles[i] == "root"; h.all {
			break
		}
		rows, err := show(starrocks.SQL("SHOW GRANTS FOR ROLE ?", roles[i]))
		if err != nil {
			h.Unread = append(h.Unread, roles[i])
		}
		for _, parent := range h.add(rows) {
			if !slices.Contains(roles, parent) {
				roles = append(roles, parent)
			}
		}
	}
	return h, nil
}

// add returns the roles that the rows grant.
func (h *Held) add(rows []grantRow) (roles []string) {
	for _, row := range rows {
		if m := grantOn.FindStringSubmatch(row.Grant); m != nil && slices.Contains([]string{"", "default", "default_catalog"}, row.Catalog) {
			h.on[m[2]] = append(h.on[m[2]], strings.Split(m[1], ", ")...)
		} else if m := grantRoles.FindStringSubmatch(row.Grant); m != nil {
			roles = append(roles, strings.Split(m[1], "', '")...)
		}
	}
	return roles
}

// lacking returns those of some privileges that are held on none of the objects.
func (h *Held) lacking(privileges []string, objects ...string) []string {
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		return h.all || slices.ContainsFunc(objects, func(object string) bool { return slices.Contains(h.on[object], privilege) })
	})
}

// Grant returns the statement that gives the user something, such as "OPERATE ON SYSTEM".
func (h *Held) Grant(what starrocks.Raw) string {
	return string(starrocks.SQL("GRANT ? TO USER ?;", what, h.identity))
}

// Missing returns the GRANT statements for what a tier adds and the user lacks. What [Script] grants on all watched
// tables is only needed on those of some jobs.
func (h *Held) Missing(tier Tier, storeDatabase string, jobs []starrocks.JobRef) []string {
	const placeholder = "store"
	script := Script(suggestedUser, placeholder, starrocks.JobFilter{}, tier)
	if i := slices.Index(Tiers(), tier); i > 0 {
		script = strings.TrimPrefix(script, Script(suggestedUser, placeholder, starrocks.JobFilter{}, Tiers()[i-1]))
	}
	var missing []string
	need := func(privileges []string, object starrocks.Raw, heldAs ...string) {
		lacking := h.lacking(privileges, heldAs...)
		if grant := h.Grant(starrocks.Raw(strings.Join(lacking, ", ")+" ON ") + object); len(lacking) > 0 && !slices.Contains(missing, grant) {
			missing = append(missing, grant)
		}
	}
	for line := range strings.Lines(script) {
		m := grantOn.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		privileges := strings.Split(m[1], ", ")
		if kind, ok := strings.CutSuffix(m[2], "DATABASE "+string(starrocks.Name(placeholder))); ok {
			need(privileges, starrocks.Raw(kind+"DATABASE ")+starrocks.Name(storeDatabase), kind+"DATABASE "+storeDatabase, kind+"ALL DATABASES")
			continue
		}
		for _, j := range jobs {
			need(privileges, "TABLE "+starrocks.Name(j.Database, j.Table),
				"TABLE "+j.Database+"."+j.Table, "ALL TABLES IN DATABASE "+j.Database, "ALL TABLES IN ALL DATABASES")
		}
	}
	return missing
}
