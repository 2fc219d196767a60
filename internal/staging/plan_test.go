package staging

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// documented are the functions that promotion may use. Each has a page in the manual of StarRocks 3.1.
const documented = `abs array_length array_remove cast coalesce concat concat_ws count if json_keys json_query json_string length lower md5
	nullif parse_json regexp_replace replace row_number split_part substring trim utc_timestamp`

func TestTheSQLIsPinnedAndUsesOnlyFunctionsOf31(t *testing.T) {
	t.Parallel()
	const keyed = `(shop VARCHAR(200) NOT NULL, id BIGINT NOT NULL, version DATETIME NOT NULL, doc JSON NULL, sizes ARRAY<INT> NULL)
		PRIMARY KEY (shop, id) DISTRIBUTED BY HASH (id)`
	wide := PlanOptions{Columns: "cents = (euros + 1) * 100"}
	for name, c := range map[string]struct {
		version           schema.Version
		table, job, entry string
		opts              PlanOptions
	}{
		"columns_csv":   {schema.V31, wideTable, `COLUMNS TERMINATED BY "|", ` + wideClauses, contracts, wide},
		"columns_keyed": {schema.V35, keyed, asJSON, "", PlanOptions{OrderBy: "version"}},
		"line_json":     {schema.V31, plainTable, plainJob, "", PlanOptions{Line: true}},
		"line_csv":      {schema.V42, plainTable, `PROPERTIES ("trim_space" = "true")`, "", PlanOptions{Line: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, c.version, c.table, c.job)
			s.configure("staging:\n  jobs:\n    - job: shop.orders_staging\n      target: orders\n" + regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(c.entry, "      $1"))
			p, err := s.plan(c.opts)
			s.must(err)
			var got string
			for _, statement := range slices.Concat(p.Setup, p.Promotion, []Statement{{"The way back.", p.WayBack}}) {
				got += "-- " + statement.Purpose + "\n" + statement.SQL + ";\n\n"
			}
			checkFunctions(t, got)
			got = strings.ReplaceAll(got+p.Config, s.KafkaAddr(), "kafka:9092")
			file := filepath.Join("testdata", name+".golden")
			if *update {
				s.must(os.WriteFile(file, []byte(got), 0o644))
			}
			want, err := os.ReadFile(file)
			s.must(err)
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("-want +got; review it and run with -update:\n%s", diff)
			}
		})
	}
}

func checkFunctions(t *testing.T, sql string) {
	sql = regexp.MustCompile("(?m)^--.*|`[^`]*`|'(?:[^'\\\\]|\\\\.)*'").ReplaceAllString(sql, " ")
	for _, m := range regexp.MustCompile(`(\w+)\(`).FindAllStringSubmatch(sql, -1) {
		if !slices.Contains(strings.Fields(documented+" set_var varchar decimal"), strings.ToLower(m[1])) {
			t.Errorf("%s is not known to be in 3.1", m[1])
		}
	}
}

func TestATakeoverAndTheWayBackReadEachMessageOnce(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		s := newShop(t, v, plainTable, `COLUMNS TERMINATED BY "\\x01", COLUMNS (id, mark, n, amount = n * 2), WHERE id > 0`)
		var want []string
		produce := func() {
			for partition := range int32(2) {
				want = append(want, fmt.Sprint(len(want)+1, " 6"))
				s.must(s.Produce("orders", partition, fmt.Sprint(len(want), "\x01m\x013"), "0\x01m\x013"))
			}
		}
		produce()
		s.Drain()
		p, err := s.plan(PlanOptions{})
		s.must(err)
		s.want("SELECT table_name AS a FROM information_schema.tables WHERE table_schema = 'shop'", "orders")

		produce() // the job moves on after the plan
		s.Drain()
		produce() // and has tasks in flight as it is paused
		s.SetTaskHook(func() {
			s.SetTaskHook(nil)
			s.must(p.Execute(t.Context()))
		})
		s.Round()
		s.configure(p.Config)
		produce()
		s.Drain()
		if r := s.promote(); r.Promoted != 4 || r.Filtered != 4 || s.Job("shop", "orders").State != "STOPPED" {
			t.Errorf("got %+v, and the old job is %s", r, s.Job("shop", "orders").State)
		}

		s.exec("PAUSE ROUTINE LOAD FOR shop.orders_staging")
		produce()
		next := s.Job("shop", "orders_staging").Next
		s.exec(strings.Replace(p.WayBack, "NEXT_OFFSETS", fmt.Sprint(next[0], ",", next[1]), 1), "STOP ROUTINE LOAD FOR shop.orders_staging")
		s.Drain()
		s.want("SELECT id AS a, amount AS b FROM shop.orders", want...)
	})
}

func TestATakeoverThatFailsLeavesOneJobToLoad(t *testing.T) {
	t.Parallel()
	s := newShop(t, schema.V33, plainTable, plainJob)
	execute := func() error {
		p, err := s.plan(PlanOptions{})
		s.must(err)
		return p.Execute(t.Context())
	}
	starts := func(prefix string) func(simcluster.Event) bool {
		return before(func(e simcluster.Event) bool { return strings.HasPrefix(e.SQL, prefix) })
	}
	s.once(starts("CREATE ROUTINE LOAD"), func() { s.exec("DROP TABLE shop.orders_staging") })
	wantError(t, execute(), "job shop.orders has been resumed")
	s.send(`{"id":1}`)
	s.want("SELECT id AS a FROM shop.orders", "1")

	// As if the command had died before its last statement.
	p, err := s.plan(PlanOptions{})
	s.must(err)
	s.exec(p.Setup[0].SQL, p.Setup[1].SQL, p.Setup[2].SQL)
	s.exec("RESUME ROUTINE LOAD FOR shop.orders")
	wantError(t, execute(), "has run beside")
	s.exec("STOP ROUTINE LOAD FOR shop.orders_staging", p.Setup[1].SQL, p.Setup[2].SQL)
	s.must(execute())
	if old, staged := s.Job("shop", "orders"), s.Job("shop", "orders_staging"); old.State != "STOPPED" || staged.Next[0] != 1 {
		t.Errorf("the old job is %s, and the new at %v", old.State, staged.Next)
	}
	_, err = s.plan(PlanOptions{})
	wantError(t, err, "shop.orders_staging has taken over")
}

func TestKafkaSecretsComeFromTheConfigAndAreNeverPrinted(t *testing.T) {
	t.Parallel()
	s := newShop(t, schema.V35, plainTable, "")
	s.createJob(asJSON, `, "property.sasl.username" = "loader", "property.sasl.password" = "s3cret", "property.ssl.key.pem" = "PEM-TEXT"`)
	_, err := s.plan(PlanOptions{})
	wantError(t, err, "StarRocks masks its property.sasl.password")

	s.extra = fmt.Sprintf("kafka: {clusters: [{brokers: [%q], job_secrets: [{name: property.sasl.password, value: s3cret}]}]}\n", s.KafkaAddr())
	s.configure("")
	var created string
	s.SetHook(func(e simcluster.Event) {
		if !e.Done && strings.HasPrefix(e.SQL, "CREATE ROUTINE LOAD") {
			created = e.SQL
		}
	})
	p := s.stage(PlanOptions{}, "")
	for _, secret := range []string{"s3cret", "PEM-TEXT"} {
		if printed := fmt.Sprint(p.Setup, p.Promotion, p.WayBack, p.Config); strings.Contains(printed, secret) || !strings.Contains(created, secret) {
			t.Errorf("%s is printed, or is not in %s", secret, created)
		}
	}
	if !strings.Contains(created, "'property.sasl.username' = 'loader'") || strings.Contains(created, "group.id") {
		t.Errorf("the job has other properties than the old one was given: %s", created)
	}
}

func TestANewJobForATableAndATopic(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		s := newShop(t, v, plainTable, "")
		s.stage(PlanOptions{
			Table: ordersJob, Source: starrocks.Source{Topic: "orders", Brokers: []string{s.KafkaAddr()}},
			Settings: starrocks.Settings{Format: "json", JSONPaths: `["$.key", "$.sum.net"]`}, Columns: "id, net, amount = (net + 1) * 2",
		}, "")
		s.send(`{"key":1,"sum":{"net":2}}`, `{"key":"x"}`)
		s.promote()
		s.want("SELECT id AS a, amount AS b FROM shop.orders", "1 6")
		s.want("SELECT payload AS a FROM dlq.letters", `{"id":"x","net":null}`)
	})
}

func TestAJobThatCannotBeStagedIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	const keyed = "(id INT NOT NULL, version INT NULL, n INT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)"
	ordered := PlanOptions{OrderBy: "version"}
	s := newShop(t, schema.V42, plainTable, "")
	for _, c := range []struct {
		table, job string
		opts       PlanOptions
		want       string
	}{
		{keyed, "COLUMNS (id, version, n, __op)", ordered, "promotion can only insert"},
		{keyed, "COLUMNS (id, version, n, kind, __op = kind)", ordered, "promotion can only insert"},
		{keyed, `PROPERTIES ("format" = "json", "envelope" = "debezium")`, ordered, "change events"},
		{keyed, `COLUMNS (id, version) PROPERTIES ("partial_update" = "true")`, ordered, "partial update"},
		{keyed, asJSON, PlanOptions{}, "name the column that tells the newer"},
		{keyed, asJSON, PlanOptions{OrderBy: "id"}, "id cannot order the rows"},
		{keyed, "COLUMNS (id, n, version = unix_timestamp())", ordered, "version cannot order the rows"},
		{keyed, "COLUMNS (version, n, id = n + rand())", ordered, "key column id"},
		{plainTable, asJSON, PlanOptions{OrderBy: "amount"}, "needs no ordering column"},
		{"(id INT NOT NULL, n INT REPLACE) AGGREGATE KEY (id) DISTRIBUTED BY HASH (id)", asJSON, PlanOptions{}, "the last row loaded wins"},
		{plainTable, "COLUMNS (id, a, amount = (a + 1) * 2)", PlanOptions{}, "without their parentheses"},
		{plainTable, "WHERE (amount + 1) * 2 > 0", PlanOptions{}, "without their parentheses"},
		{plainTable, "COLUMNS (id, a, amount = (a + 1) * 2)", PlanOptions{Columns: "amount = (a + 2) * 2"}, "does not match the job"},
		{plainTable, `PROPERTIES ("format" = "json", "strip_outer_array" = "true")`, PlanOptions{Line: true}, "use the shape columns"},
		{plainTable, `PROPERTIES ("enclose" = "'")`, PlanOptions{Line: true}, "use the shape columns"},
		{plainTable, "COLUMNS (id, srdlq_batch)", PlanOptions{}, "only srdlq's own columns"},
		{plainTable, asJSON, PlanOptions{Name: "订单"}, "allows no job named"},
		{"(id INT NOT NULL, days ARRAY<DATE> NULL) DISTRIBUTED BY HASH (id)", asJSON, PlanOptions{}, "cannot cast text to"},
	} {
		s.exec("DROP TABLE shop.orders", "CREATE TABLE shop.orders "+c.table)
		s.createJob(c.job, "")
		_, err := s.plan(c.opts)
		wantError(t, err, c.want)
		s.exec("STOP ROUTINE LOAD FOR shop.orders")
	}

	s.exec("DROP TABLE shop.orders", "CREATE TABLE shop.orders "+keyed)
	s.createJob(`PROPERTIES ("merge_condition" = "version")`, "")
	for check, want := range map[string]string{"total > 0": "in contract c, total is neither", "no_such(n) > 0": "No matching function"} {
		s.configure(fmt.Sprintf("staging: {jobs: [{job: shop.orders_staging, target: orders, contracts: [{name: c, check: %q}]}]}", check))
		_, err := s.plan(PlanOptions{})
		wantError(t, err, want)
	}
}
