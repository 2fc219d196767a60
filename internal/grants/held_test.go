package grants

import (
	"errors"
	"slices"
	"testing"

	"github.com/srdlq/srdlq/starrocks"
)

func TestOnlyActiveRolesAndTheirParentsInTheInternalCatalogCount(t *testing.T) {
	t.Parallel()
	shown := map[starrocks.Raw][]grantRow{
		"SHOW GRANTS": {
			{"", "GRANT 'loader', 'asleep' TO 'ops'@'%'"},
			{"hive", "GRANT INSERT ON ALL TABLES IN ALL DATABASES TO USER 'ops'@'%'"},
		},
		"SHOW GRANTS FOR ROLE 'loader'": {
			{"", "GRANT 'base', 'secret' TO ROLE loader"},
			{"default_catalog", "GRANT SELECT, INSERT ON TABLE shop.a TO ROLE 'loader' WITH GRANT OPTION"},
		},
		"SHOW GRANTS FOR ROLE 'base'":   {{"default_catalog", "GRANT INSERT ON ALL TABLES IN DATABASE logs TO ROLE 'base'"}},
		"SHOW GRANTS FOR ROLE 'asleep'": {{"default_catalog", "GRANT INSERT ON TABLE shop.b TO ROLE 'asleep'"}},
	}
	h, err := read("'ops'@'%'", "loader", func(query starrocks.Raw) ([]grantRow, error) {
		if rows, ok := shown[query]; ok {
			return rows, nil
		}
		return nil, errors.New("denied")
	})
	if err != nil {
		t.Fatal(err)
	}
	got := h.Missing(Act, "dlq", []starrocks.JobRef{{Database: "shop", Table: "a"}, {Database: "shop", Table: "b"}, {Database: "logs", Table: "c"}})
	if want := []string{"GRANT INSERT ON TABLE `shop`.`b` TO USER 'ops'@'%';"}; !slices.Equal(got, want) || !slices.Equal(h.Unread, []string{"secret"}) {
		t.Errorf("got %q, unread %q", got, h.Unread)
	}
}
