package doctor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// patient is a cluster with the table shop.orders.
type patient struct {
	*simcluster.Cluster
	t    *testing.T
	user string
	tune func(*config.Config)
}

func newPatient(t *testing.T, opts simcluster.Options) *patient {
	t.Helper()
	c, err := simcluster.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	p := &patient{Cluster: c, t: t, user: "root", tune: func(*config.Config) {}}
	p.exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1")
	return p
}

func (p *patient) exec(statements ...string) {
	p.t.Helper()
	if err := p.Exec(statements...); err != nil {
		p.t.Fatal(err)
	}
}

const soundProperties = `"strict_mode" = "true", "max_error_number" = "100"`

func (p *patient) job(name, clauses, properties string) {
	p.t.Helper()
	p.exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.%s ON orders %s PROPERTIES (%s) FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %[1]q,`+
		` "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, name, clauses, properties, p.KafkaAddr()))
}

// examine also checks what holds of every run: nothing is changed, and each problem comes with its fix.
func (p *patient) examine() []Finding {
	p.t.Helper()
	cfg, err := config.Load(config.Sources{StarRocks: p.user + "@" + p.SQLAddr(), StarRocksHTTP: p.HTTPAddr()})
	if err != nil {
		p.t.Fatal(err)
	}
	p.tune(cfg)
	st, err := cfg.OpenStore()
	if err != nil {
		p.t.Fatal(err)
	}
	defer st.Client().Close()
	var mu sync.Mutex
	var changes []string
	p.SetHook(func(e simcluster.Event) {
		verb, _, _ := strings.Cut(e.SQL, " ")
		if e.Request != nil {
			verb = e.Request.Method
		}
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains([]string{"SELECT", "SHOW", "GET"}, verb) && (verb != "SET" || strings.Contains(e.SQL, "GLOBAL")) {
			changes = append(changes, cmp.Or(e.SQL, verb))
		}
	})
	findings := Examine(p.t.Context(), Options{Config: cfg, Store: st})
	mu.Lock()
	defer mu.Unlock()
	if len(changes) > 0 {
		p.t.Errorf("the doctor ran %q", changes)
	}
	for _, f := range findings {
		if f.Level != OK && len(f.Fix) == 0 {
			p.t.Errorf("no fix for %+v", f)
		}
	}
	return findings
}

// want compares the levels of a check's findings, given as "check level level".
func (p *patient) want(findings []Finding, wants ...string) {
	p.t.Helper()
	for _, want := range wants {
		got := strings.Fields(want)[:1]
		var texts []string
		for _, f := range findings {
			if f.Check == got[0] {
				got, texts = append(got, string(f.Level)), append(texts, f.Text)
			}
		}
		if strings.Join(got, " ") != want {
			p.t.Errorf("got %s, want %s: %q", got, want, texts)
		}
	}
}

// applySQL runs every fix that is a statement.
func (p *patient) applySQL(findings []Finding) {
	p.t.Helper()
	for _, f := range findings {
		for _, line := range f.Fix {
			if strings.HasSuffix(line, ";") && !strings.HasPrefix(line, "--") {
				p.exec(strings.TrimSuffix(line, ";"))
			}
		}
	}
}

func TestEachReleaseIsToldItsRoutesAndTheFixesWork(t *testing.T) {
	t.Parallel()
	for version, want := range map[schema.Version][]string{
		schema.V31: {"task_list unavailable", "logs_by_sql unavailable", "task_history unavailable", "rejected_records unavailable", "log_rejected_record_num"},
		schema.V33: {"task_list ok", "logs_by_sql ok", "task_history ok", "rejected_records unavailable"},
		schema.V35: {"task_list ok", "logs_by_sql ok", "task_history ok", "rejected_records unavailable"},
		schema.V42: {"task_list ok", "logs_by_sql ok", "task_history ok", "rejected_records ok", "log_rejected_record_num unavailable"},
	} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			p := newPatient(t, simcluster.Options{Version: version})
			p.job("risky", "", `"format" = "json", "max_filter_ratio" = "0.5"`)
			findings := p.examine()
			p.want(findings, append(want, "connection ok", "stream_load ok", "backends ok", "transactions ok", "grants ok ok ok",
				"strict_mode risk", "max_error_number risk", "max_filter_ratio risk", "parse_errors risk")...)
			p.applySQL(findings)
			parse := map[bool]string{true: "parse_errors risk", false: "parse_errors"}[version == schema.V31]
			p.want(p.examine(), "task_list ok", "strict_mode", "max_error_number", "max_filter_ratio", parse)
			if state := p.Job("shop", "risky").State; state == "PAUSED" {
				t.Error("the fixes left the job paused")
			}
		})
	}
}

func TestThePrintedGrantsAreThoseThatAreMissing(t *testing.T) {
	t.Parallel()
	p := newPatient(t, simcluster.Options{})
	p.job("orders", "", soundProperties)
	p.exec("CREATE USER 'ops'@'10.%'", "CREATE DATABASE dlq", "GRANT SELECT, INSERT ON ALL TABLES IN DATABASE dlq TO USER 'ops'@'10.%'")
	p.user = "ops"
	findings := p.examine()
	p.want(findings, "grants failed unavailable unavailable", "jobs unavailable failed", "transactions unavailable", "task_history unavailable", "backends unavailable")
	const want = "GRANT UPDATE, DELETE ON ALL TABLES IN DATABASE `dlq` TO USER 'ops'@'10.%';"
	if !slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(f.Fix, want) }) {
		t.Errorf("no fix is %s in %+v", want, findings)
	}
	p.applySQL(findings)
	p.want(p.examine(), "grants ok ok ok", "jobs ok", "transactions ok", "task_history ok", "backends ok")
}

func TestANodeOutOfReachMattersMoreWithoutLogsBySQL(t *testing.T) {
	t.Parallel()
	for version, want := range map[schema.Version]string{schema.V31: "backends failed ok", schema.V35: "backends risk ok"} {
		p := newPatient(t, simcluster.Options{Version: version})
		p.job("orders", `COLUMNS TERMINATED BY ","`, soundProperties)
		if err := p.Produce("orders", 0, "1,1", "2,s3cret"); err != nil {
			t.Fatal(err)
		}
		p.Drain()
		p.IsolateBE(1)
		findings := p.examine()
		p.want(findings, want)
		if text := fmt.Sprint(findings); !strings.Contains(text, "Node "+p.BEs()[1].Advertised) || strings.Contains(text, "s3cret") {
			t.Errorf("got %s", text)
		}
	}
}

func TestLogsBySQLAreTriedNotAssumed(t *testing.T) {
	t.Parallel()
	p := newPatient(t, simcluster.Options{Version: schema.V42, BEAuth: true})
	p.job("orders", `COLUMNS TERMINATED BY ","`, soundProperties+`, "log_rejected_record_num" = "-1"`)
	if err := p.Produce("orders", 0, "1,1", "2,x"); err != nil {
		t.Fatal(err)
	}
	p.Drain()
	p.want(p.examine(), "logs_by_sql unavailable", "backends ok", "log_rejected_record_num")
}

func TestAClosedHTTPPortFailsOnlyWhereItIsTheOnlyWayToWrite(t *testing.T) {
	t.Parallel()
	p := newPatient(t, simcluster.Options{FEs: 2})
	p.StopFE(1)
	for method, want := range map[starrocks.WriteMethod]string{starrocks.WriteAuto: "stream_load unavailable", starrocks.WriteStreamLoad: "stream_load failed"} {
		p.tune = func(c *config.Config) { c.StarRocks.HTTPAddresses, c.Store.WriteBy = []string{p.FEs()[1].HTTP}, method }
		p.want(p.examine(), want)
	}
}

func TestAJobThatAnAlterWouldDamageIsOfferedNone(t *testing.T) {
	t.Parallel()
	p := newPatient(t, simcluster.Options{})
	p.job("sums", "COLUMNS (id, a, b, amount = (a + b) * 100)", `"strict_mode" = "true"`)
	p.job("resting", "", `"strict_mode" = "true"`)
	p.exec("PAUSE ROUTINE LOAD FOR shop.resting")
	findings := slices.DeleteFunc(p.examine(), func(f Finding) bool { return f.Check != "max_error_number" })
	if len(findings) != 2 || !strings.Contains(findings[1].Warning, "amount = a + b * 100") || strings.Contains(fmt.Sprint(findings[1].Fix), "ALTER") {
		t.Fatalf("got %+v", findings)
	}
	p.applySQL(findings)
	if sums, resting := p.Job("shop", "sums").State, p.Job("shop", "resting").State; sums == "STOPPED" || resting != "PAUSED" {
		t.Errorf("pasting the fixes left the jobs %s and %s", sums, resting)
	}
}

func TestRejectedRecordsAreNeverAdvisedForAvro(t *testing.T) {
	t.Parallel()
	for n, want := range map[int64]Level{0: "", -1: Risk} {
		job := starrocks.Job{Settings: starrocks.Settings{Format: "avro", LogRejectedRecords: n}}
		if got := rejectedRecordSetting(&scope{}, job); got.Level != want {
			t.Errorf("%d gives %+v", n, got)
		}
	}
}

func TestEveryCheckIsInTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/doctor.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks() {
		if !strings.Contains(string(manual), "| `"+c.name+"` |") {
			t.Errorf("docs/doctor.md has no row for %s", c.name)
		}
	}
}
