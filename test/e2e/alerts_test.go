package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

// monitoringProgram returns the path of one of Debian's Prometheus programs.
func monitoringProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// monitoring starts Prometheus' programs for one test.
type monitoring struct {
	*harness.Cluster
	t   *testing.T
	dir string
}

func (m monitoring) read(path string) string {
	m.t.Helper()
	text, err := os.ReadFile(path)
	m.Must(err)
	return string(text)
}

func (m monitoring) write(name, text string) string {
	m.t.Helper()
	path := filepath.Join(m.dir, name)
	m.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// awaitAddress returns the loopback address that a log gives on a line with some words.
func (m monitoring) awaitAddress(words string, log func() string) (address string) {
	m.t.Helper()
	m.Eventually(func() error {
		for line := range strings.Lines(log()) {
			if address = regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`).FindString(line); address != "" && strings.Contains(line, words) {
				return nil
			}
		}
		return fmt.Errorf("no address in:\n%s", log())
	})
	return address
}

// serve starts a program on a free loopback port, and returns that.
func (m monitoring) serve(program string, args ...string) string {
	m.t.Helper()
	log, err := os.Create(filepath.Join(m.dir, program+".log"))
	m.Must(err)
	defer log.Close()
	cmd := exec.CommandContext(m.t.Context(), monitoringProgram(m.t, program), append(args, "--web.listen-address=127.0.0.1:0")...)
	cmd.Stderr, cmd.Env = log, []string{}
	m.Must(cmd.Start())
	m.t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
	return m.awaitAddress("Listening on", func() string { return m.read(log.Name()) })
}

func fetchPage(ctx context.Context, address string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", address, resp.Status, body)
	}
	return string(body), err
}

// awaitData waits until Prometheus has some result for a query.
func (m monitoring) awaitData(prometheus, query string) {
	m.t.Helper()
	m.Eventually(func() error {
		body, err := fetchPage(m.t.Context(), prometheus+"/api/v1/query?query="+url.QueryEscape(query))
		if err == nil && !strings.Contains(body, `"value":`) {
			return fmt.Errorf("%s gives %s", query, body)
		}
		return err
	})
}

// pager is a webhook. It notes each alert as its path, its name, who raised it and its status.
type pager struct {
	*httptest.Server
	mu    sync.Mutex
	pages []string
}

func newPager(t *testing.T, job string) *pager {
	p := &pager{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var payload struct {
			Alerts []struct {
				Status              string
				Labels, Annotations map[string]string
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&payload); err != nil {
			return // its sender was killed
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, a := range payload.Alerts {
			if a.Labels["load_job"] != "" && (a.Labels["load_job"] != job || !strings.Contains(a.Annotations["summary"], job)) || strings.Contains(fmt.Sprint(a), "s3cret") {
				t.Errorf("%s got %+v", r.URL.Path, a)
			}
			p.pages = append(p.pages, strings.Join([]string{r.URL.Path, a.Labels["alertname"], a.Labels["by"], a.Status}, " "))
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *pager) has(pages ...string) func() error {
	return func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, page := range pages {
			if !slices.Contains(p.pages, page) {
				return fmt.Errorf("no %q among %q", page, p.pages)
			}
		}
		return nil
	}
}

func TestABurstFiresAndResolvesThroughPrometheusAndByPush(t *testing.T) {
	t.Parallel()
	const job = `it's "<b>&{{.}}`
	c := harness.Simulate(t, simcluster.Options{Partitions: 1})
	m, pages := monitoring{c, t, t.TempDir()}, newPager(t, job)
	c.Exec("CREATE TABLE {db}.orders (id BIGINT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1",
		fmt.Sprintf("CREATE ROUTINE LOAD {db}.`%s` ON orders"+` PROPERTIES ("max_error_number" = "1000000") FROM KAFKA ("kafka_broker_list" = %q,`+
			` "kafka_topic" = "orders", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, job, c.KafkaAddrs[0]))
	load := func(rows int, value string) {
		c.Must(c.Sim.Produce("orders", 0, strings.Repeat(value+"\n", rows)))
		c.Sim.Drain()
	}
	load(1, "1")

	alertmanager := m.serve("prometheus-alertmanager", "--cluster.listen-address=", "--storage.path="+m.dir, "--config.file="+m.write("alertmanager.yml",
		fmt.Sprintf("route: {receiver: pager, group_by: ['...'], group_wait: 0s, group_interval: 200ms}\nreceivers: [{name: pager, webhook_configs: [{url: %q}]}]", pages.URL+"/routed")))
	dead := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then is a client that leaves noticed
		<-r.Context().Done()
	}))
	t.Cleanup(dead.Close)
	agent := c.Agent(harness.Settings{
		"schedule": "200ms", "kafka.recover": "false", "metrics.listen": `"127.0.0.1:0"`, "metrics.refresh": "1s",
		"alerts.interval": "500ms", "alerts.group_wait": "0s", "alerts.labels.by": "srdlq",
		"alerts.rules": "{rejection_ratio: {for: 0s}, rows_missing: {for: 0s}}",
		"alerts.receivers": fmt.Sprintf("[{type: slack, url: %q}, {type: alertmanager, url: %q}, {type: webhook, url: %q}]",
			dead.URL, "http://"+alertmanager, pages.URL+"/direct"),
	})
	agent.Start()
	exporter := m.awaitAddress("serving metrics", agent.Log)

	// The rules as shipped, less their hold times. The alert ends when good rows dilute the bad, so no window must pass.
	rules := m.write("rules.yml", regexp.MustCompile(`for: \w+`).ReplaceAllString(m.read("../../configs/prometheus/rules.yml"), "for: 0s"))
	prometheus := m.serve("prometheus", "--storage.tsdb.path="+filepath.Join(m.dir, "tsdb"), "--web.external-url=http://127.0.0.1", "--config.file="+m.write("prometheus.yml",
		strings.NewReplacer("rules.yml", rules, "127.0.0.1:9764", exporter).Replace(m.read("../../configs/prometheus/prometheus.yml"))+
			"global: {scrape_interval: 1s, evaluation_interval: 500ms, external_labels: {by: prometheus}}\n"+
			fmt.Sprintf("alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}\n", alertmanager)))
	m.awaitData(prometheus, "srdlq_rows_captured")

	load(150, "s3cret")
	c.Eventually(pages.has("/routed SrdlqRejectionRatio prometheus firing", "/routed SrdlqRejectionRatio srdlq firing", "/direct SrdlqRejectionRatio srdlq firing",
		"/routed SrdlqRowsMissing prometheus firing"))
	if result := agent.Try("check"); result.ExitCode != 3 {
		t.Errorf("check gives %+v", result)
	}
	m.checkExposition(exporter)
	m.checkDashboard(prometheus)

	load(4000, "1")
	c.Eventually(pages.has("/routed SrdlqRejectionRatio prometheus resolved", "/routed SrdlqRejectionRatio srdlq resolved", "/direct SrdlqRejectionRatio srdlq resolved"))
	if code := agent.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

// checkExposition wants promtool to find nothing, the manual to list each metric, and the rules to name no other.
func (m monitoring) checkExposition(exporter string) {
	m.t.Helper()
	text, err := fetchPage(m.t.Context(), exporter+"/metrics")
	m.Must(err)
	lint := exec.CommandContext(m.t.Context(), monitoringProgram(m.t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(text)
	if out, err := lint.CombinedOutput(); err != nil || len(out) > 0 {
		m.t.Errorf("promtool check metrics: %v\n%s", err, out)
	}
	manual := m.read("../../docs/metrics.md")
	for _, family := range regexp.MustCompile(`# TYPE (srdlq_\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, "| `"+family[1]+"` |") {
			m.t.Errorf("docs/metrics.md has no row for %s", family[1])
		}
	}
	for _, name := range regexp.MustCompile(`srdlq_\w+`).FindAllString(m.read("../../configs/prometheus/rules.yml"), -1) {
		if !regexp.MustCompile(`(?m)^` + name + `[{ ]`).MatchString(text) {
			m.t.Errorf("the rules use %s, which the agent does not serve", name)
		}
	}
}

// checkDashboard wants data from every query, with the variables as Grafana fills them for All.
func (m monitoring) checkDashboard(prometheus string) {
	m.t.Helper()
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	m.Must(json.Unmarshal([]byte(m.read("../../configs/grafana/dashboard.json")), &dashboard))
	var queries []string
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, `count by ($2) ($1)`))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) <= len(dashboard.Panels) {
		m.t.Fatalf("found only %q", queries)
	}
	fill := strings.NewReplacer("$job", ".+", "$db_name", ".+", "$load_job", ".+", "$__rate_interval", "5m", "$__range", "6h")
	for _, query := range queries {
		m.awaitData(prometheus, fill.Replace(query))
	}
}

func TestThePrometheusRulesPassTheirTestsAndAreInTheManual(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "rules_test.yml"}} {
		cmd := exec.CommandContext(t.Context(), monitoringProgram(t, "promtool"), args...)
		cmd.Dir = "../../configs/prometheus"
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
	var files [3][]byte
	for i, path := range []string{"configs/prometheus/rules.yml", "configs/prometheus/rules_test.yml", "docs/metrics.md"} {
		var err error
		if files[i], err = os.ReadFile("../../" + path); err != nil {
			t.Fatal(err)
		}
	}
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(files[0]), -1) {
		if !strings.Contains(string(files[1]), "alertname: "+rule[1]+"\n") || !strings.Contains(string(files[2]), "`"+rule[1]+"`") {
			t.Errorf("%s lacks a test, or a place in docs/metrics.md", rule[1])
		}
	}
}

// From a crontab no process outlives a hold time, and the manual's commands must work with no agent running.
func TestCollectAlertsOnceAndTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	c := harness.Simulate(t, simcluster.Options{})
	m, pages := monitoring{Cluster: c, t: t}, newPager(t, "orders")
	job := c.CreateJob(harness.JobSpec{Name: "orders", Columns: "id BIGINT NOT NULL", Properties: `"strict_mode" = "true", "max_error_number" = "10"`})
	var beats atomic.Int32
	heartbeat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { beats.Add(1) }))
	defer heartbeat.Close()
	agent := c.Agent(harness.Settings{
		"alerts.receivers": fmt.Sprintf("{type: webhook, url: %q}", pages.URL+"/hook"), "alerts.heartbeat.url": heartbeat.URL,
	})
	agent.Do("collect")
	c.Sim.BreakTopic(job.Topic)
	c.Sim.Round()
	for range 3 {
		agent.Do("collect")
		c.Sim.Advance(3 * time.Minute)
	}
	c.Sim.Heal()
	c.Exec("RESUME ROUTINE LOAD FOR {db}.orders")
	agent.Do("collect")

	for _, command := range regexp.MustCompile(`(?m)^srdlq (.*)`).FindAllStringSubmatch(m.read("../../docs/alerts.md")+m.read("../../docs/doctor.md"), -1) {
		args := regexp.MustCompile(`'.*?'|\S+`).FindAllString(command[1], -1)
		for i := range args {
			args[i] = strings.Trim(args[i], "'")
		}
		agent.Do(args...)
	}
	pages.Close()
	if want := []string{"/hook SrdlqJobPaused  firing", "/hook SrdlqJobPaused  resolved", "/hook SrdlqTest  firing"}; !slices.Equal(pages.pages, want) || beats.Load() != 5 {
		t.Errorf("got %q and %d heartbeats", pages.pages, beats.Load())
	}
}
