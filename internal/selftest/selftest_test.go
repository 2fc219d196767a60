package selftest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/selftest"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a cluster that has a user's own job and store, which no test may touch.
type site struct {
	*simcluster.Cluster
	t       *testing.T
	user    string
	writeBy starrocks.WriteMethod
	onEvent func(simcluster.Event)
	results map[string]selftest.Result
}

func start(t *testing.T, opts simcluster.Options) *site {
	t.Helper()
	opts.Tick = 200 * time.Millisecond
	c, err := simcluster.Start(opts)
	must(t, err)
	t.Cleanup(c.Close)
	must(t, c.Exec("CREATE DATABASE shop", "CREATE DATABASE dlq", "CREATE TABLE shop.orders (id INT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1",
		fmt.Sprintf(`CREATE ROUTINE LOAD shop.orders ON orders FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "orders")`, c.KafkaAddr())))
	must(t, c.CreateTopic("orders", 3))
	s := &site{Cluster: c, t: t, user: "root", writeBy: starrocks.WriteAuto, onEvent: func(simcluster.Event) {}, results: map[string]selftest.Result{}}
	c.SetHook(func(e simcluster.Event) {
		if text := e.SQL; strings.Contains(text, "`shop`") || strings.Contains(text, "`dlq`") || e.Request != nil && strings.Contains(e.Request.URL.Path, "/dlq/") {
			t.Errorf("it touched what is the user's: %s", text)
		}
		if e.SQL == "SELECT 1 FROM _statistics_.loads_history LIMIT 1" && !e.Done {
			c.Advance(5 * time.Minute) // in place of the wait for StarRocks to fill it
		}
		s.onEvent(e)
	})
	return s
}

// run runs a self-test, and interrupts it after the check named last, if any.
func (s *site) run(last string, each func(selftest.Result)) error {
	s.t.Helper()
	cfg, err := config.Load(config.Sources{StarRocks: s.user + "@" + s.SQLAddr(), StarRocksHTTP: s.HTTPAddr()})
	must(s.t, err)
	cfg.Store.WriteBy = s.writeBy
	test, err := selftest.New(selftest.Options{Config: cfg, Brokers: []string{s.KafkaAddr()}, Poll: 50 * time.Millisecond, Patience: 40 * time.Second})
	must(s.t, err)
	ctx, interrupt := context.WithCancel(s.t.Context())
	defer interrupt()
	err = test.Run(ctx, func(r selftest.Result) {
		if s.results[r.Check] = r; each != nil {
			each(r)
		}
		if r.Check == last {
			interrupt()
		}
	})
	if left, _ := filepath.Glob(filepath.Join(os.TempDir(), test.Plan().Databases[0]+"*")); left != nil {
		s.t.Errorf("left behind: %v", left)
	}
	s.wantNothingLeft()
	return err
}

func (s *site) wantNothingLeft() {
	s.t.Helper()
	databases, err := s.Query("SHOW DATABASES")
	must(s.t, err)
	client, err := kgo.NewClient(kgo.SeedBrokers(s.KafkaAddr()))
	must(s.t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(s.t.Context())
	must(s.t, err)
	if text := fmt.Sprint(databases, topics.Names()); strings.Contains(text, "selftest") || !strings.Contains(text, "shop") || !topics.Has("orders") {
		s.t.Errorf("the databases and topics are %s", text)
	}
	for _, job := range s.Jobs() {
		if ended := job.State == "STOPPED"; ended == (job.DB == "shop") {
			s.t.Errorf("job %s.%s is %s", job.DB, job.Name, job.State)
		}
	}
}

func (s *site) want(status selftest.Status, checks ...string) {
	s.t.Helper()
	for name, r := range s.results {
		if (r.Status == status) != slices.Contains(checks, name) || r.Seen == "" {
			s.t.Errorf("%s %s: %s; seen: %s", r.Status, name, r.Expected, r.Seen)
		}
	}
	for _, name := range checks {
		if _, ok := s.results[name]; !ok {
			s.t.Errorf("%s was not reported", name)
		}
	}
}

func TestPassesOnEveryRelease(t *testing.T) {
	t.Parallel()
	skipped := map[string][]string{
		"3.1": {"task_list", "log_by_sql", "loads_history", "rejected_records"},
		"3.3": {"rejected_records"},
		"3.5": {"rejected_records"},
	}
	for _, version := range schema.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			s := start(t, simcluster.Options{Version: version, RejectedRecordSync: version.String() == "4.2"})
			must(t, s.run("", nil))
			s.want(selftest.Failed)
			s.want(selftest.Skipped, skipped[version.String()]...)
		})
	}
}

func TestSkipsWhatNeedsStreamLoadWhereTheConfigRulesItOut(t *testing.T) {
	t.Parallel()
	s := start(t, simcluster.Options{})
	s.writeBy = starrocks.WriteInsert
	must(t, s.run("", nil))
	s.want(selftest.Failed)
	s.want(selftest.Skipped, "stream_load", "stream_load_label", "load_state", "trial", "replay", "rejected_records")
}

func TestFailsWhereAValueLoadsThatShouldNot(t *testing.T) {
	t.Parallel()
	s := start(t, simcluster.Options{})
	s.AcceptValue("amount", "abc", "1")
	if err := s.run("log_cap", nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.want(selftest.Failed, "counters", "csv_type_mismatch")
}

func TestFailsWhereALogHasOtherWordsOrAnotherCap(t *testing.T) {
	t.Parallel()
	s := start(t, simcluster.Options{})
	logs := map[string]string{
		"json": "Error: Value is overflow. column=small, value=999. Row: {\"id\":3,\"small\":999,\"needed\":1}\n" +
			"Error: Value length is beyond the capacity. column=note, capacity=8. Row: {\"id\":4}\n" +
			"Error: NULL value in non-nullable column 'needed'. Row: [5, NULL, NULL, NULL, NULL]\n" +
			"Error: That is no number. Row: {}\n",
		"burst": strings.Repeat("Error: Value is overflow. column=small, value=999. Row: {}\n", 20),
	}
	err := s.run("log_cap", func(r selftest.Result) {
		for _, job := range s.Jobs() {
			for _, task := range job.Tasks {
				if r.Check == "consume" && logs[job.Name] != "" && task.LogURL != "" {
					must(t, s.ReplaceLog(task.LogURL, []byte(logs[job.Name])))
				}
			}
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.want(selftest.Failed, "json_type_mismatch", "json_too_long", "log_cap")
	if seen := s.results["json_type_mismatch"].Seen; !strings.Contains(seen, "That is no number") {
		t.Errorf("the report lacks the new wording: %s", seen)
	}
}

func TestARunThatFailsHalfwayLeavesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, simcluster.Options{})
	must(t, s.run("", func(r selftest.Result) {
		if r.Check == "first_sight" {
			s.BreakTopic(s.Jobs()[1].Topic)
			s.Round()
		}
	}))
	s.want(selftest.Failed, "consume")
	if r := s.results["recovery"]; r.Status != selftest.Skipped || !strings.Contains(s.results["consume"].Seen, "PAUSED") {
		t.Errorf("%+v after %+v", r, s.results["consume"])
	}
}

func TestAMissingGrantSkipsItsCheck(t *testing.T) {
	t.Parallel()
	s := start(t, simcluster.Options{})
	s.user = "admin"
	must(t, s.Exec("CREATE USER admin", "GRANT CREATE DATABASE ON CATALOG default_catalog TO USER admin",
		"GRANT ALL ON ALL DATABASES TO USER admin", "GRANT ALL ON ALL TABLES IN ALL DATABASES TO USER admin", "GRANT ALL ON ALL VIEWS IN ALL DATABASES TO USER admin"))
	if err := s.run("transactions", nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.want(selftest.Failed)
	s.want(selftest.Skipped, "transactions")
}

func TestAUserWhoMayCreateNoDatabaseIsToldSo(t *testing.T) {
	t.Parallel()
	s := start(t, simcluster.Options{})
	s.user = "reader"
	must(t, s.Exec("CREATE USER reader"))
	if err := s.run("", nil); err == nil || !strings.Contains(err.Error(), "db_admin") {
		t.Errorf("the error is %v", err)
	}
	s.want(selftest.Passed, "cleanup")
}

// A log quotes the secrets here, as a server that quotes a statement could.
func TestTheCommandExitsWith3AndPrintsNoSecret(t *testing.T) {
	t.Parallel()
	const password, jobSecret = "s3cret-of-root", "s3cret-of-the-job"
	s := start(t, simcluster.Options{})
	must(t, s.SetPassword("root", password))
	var firstJob, firstLog sync.Once
	s.onEvent = func(e simcluster.Event) {
		switch {
		case strings.HasPrefix(e.SQL, "CREATE ROUTINE LOAD"):
			firstJob.Do(func() {
				if !strings.Contains(e.SQL, jobSecret) || !strings.Contains(e.SQL, "property.client.id") {
					t.Errorf("the job lacks its properties: %s", e.SQL)
				}
			})
		case e.Request != nil && e.Request.URL.Query().Has("file"):
			firstLog.Do(func() {
				if err := s.ReplaceLog("http://"+e.Request.Host+e.Request.RequestURI, []byte("Error: cannot log in with "+jobSecret+" or "+password+". Row: {}\n")); err != nil {
					t.Error(err)
				}
			})
		}
	}
	file := filepath.Join(t.TempDir(), "srdlq.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "starrocks: {password: %s}\nkafka: {clusters: [{brokers: [%q], job_secrets: [{name: sasl.password, value: %s}]}]}\n",
		password, s.KafkaAddr(), jobSecret), 0o600))
	var out bytes.Buffer
	code := cli.Process{Stdout: &out, Stderr: &out}.Run(t.Context(), []string{
		"selftest", "--config", file, "--starrocks", s.SQLAddr(), "--starrocks-http", s.HTTPAddr(), "--brokers", s.KafkaAddr(), "--property", "client.id=x", "--execute",
	})
	text := out.String()
	if code != 3 || strings.Contains(text, "s3cret") || !strings.Contains(text, "cannot log in with [secret] or [secret]") || !strings.Contains(text, " 1 failed") {
		t.Errorf("exit code %d:\n%s", code, text)
	}
	s.wantNothingLeft()
}

func TestTheManualsCommandsRunAndItListsEveryCheck(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/selftest.md")
	must(t, err)
	s := start(t, simcluster.Options{SharedData: true, TimeZone: "Asia/Tokyo"})
	var out bytes.Buffer
	for line := range strings.Lines(strings.ReplaceAll(string(manual), "$KAFKA", s.KafkaAddr())) {
		if args, ok := strings.CutPrefix(line, "srdlq selftest "); ok {
			args = "selftest --starrocks " + s.SQLAddr() + " --starrocks-http " + s.HTTPAddr() + " " + args
			if code := (cli.Process{Stdout: &out, Stderr: &out}).Run(t.Context(), strings.Fields(args)); code != 0 {
				t.Fatalf("exit code %d:\n%s", code, &out)
			}
		}
	}
	checks := regexp.MustCompile(`(?m)^(?:passed|skipped) +(\w+):`).FindAllStringSubmatch(out.String(), -1)
	if !strings.Contains(out.String(), fmt.Sprintf("It makes %d checks", len(checks))) {
		t.Errorf("the plan and the report differ:\n%s", &out)
	}
	for _, check := range checks {
		if !bytes.Contains(manual, []byte("`"+check[1]+"`")) {
			t.Errorf("docs/selftest.md lacks %s", check[1])
		}
	}
}
