package web_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const letterIDs = `name="pick" value="(\w+)"`

func TestFiltersPagesAndFiguresAgreeWithTheStore(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{Version: schema.V31})
	s.reject(slices.Concat(orders(1, 39, "ok"), orders(100, 60, "walk-in customer"), []string{`{"id":"x","customer":"eve","amount":1}`})...)
	s.serve(readOnly)

	if p := s.get("/").want(200, `id="open">61<`, "61 of 100 rows<", "61 of 100 rows rejected (61.0%)", ": 61 open"); strings.Contains(p.body, "incomplete") {
		t.Error(p.body)
	}
	first := s.get("/letters?status=open").want(200, "61 letters")
	second := s.get(first.all(`rel="next" href="([^"]+)"`)[0]).want(200, "Newest")
	ids := append(first.all(letterIDs), second.all(letterIDs)...)
	if slices.Sort(ids); len(ids) != 61 || len(slices.Compact(ids)) != 61 || strings.Contains(second.body, `rel="next"`) {
		t.Errorf("the pages hold %d letters, want each of 61 once", len(ids))
	}
	for query, want := range map[string]string{
		"column=ID&job=&grep=": "1 letter<", "grep=WALK-IN&job=shop.*&since=1h": "60 letters", "status=discarded": "No letter matches",
		"owner=%27+OR+1%3D1": "No letter matches", "until=2001-01-01": "No letter matches", "code=no_partition": "No letter matches",
	} {
		s.get("/letters?"+query).want(200, want)
	}
	for path, want := range map[string]string{
		"/letters?since=soon": `"soon" is not a time`, "/groups?code=nope": "nope", "/letters?after=12": "cut short",
		"/?period=3y": "must be one of", "/letters/xyz": "not an id", "/runs?kind=x": "replay", "/export?format=xlsx": "csv or jsonl",
	} {
		s.get(path).want(400, want)
	}
	s.get("/nowhere").want(404, "no page at this address")
	if file := s.get("/export?format=jsonl&pick="+ids[0]+"&pick="+ids[1]).want(200, ids[0], ids[1]); strings.Count(file.body, "\n") != 2 ||
		!strings.HasPrefix(file.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("the export is %v %s", file.header, file.body)
	}

	s.send("/review", url.Values{"do": {"discard"}, "job": {"*.*"}, "password": {""}}).want(403, "only reads")
	s.Sim.StopFE(0)
	for _, path := range []string{"/", "/groups", "/letters", "/runs", "/export", "/letters/" + ids[0]} {
		s.get(path).want(503, "StarRocks is not answering")
	}
	s.Sim.StartFE(0)
	s.await("/letters", "61 letters")
}

func TestWhatIsMissingIsSaid(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	s.collect()
	s.Must(s.Sim.ProduceRecords(&kgo.Record{
		Topic: s.orders.Topic, Key: []byte("k\xff"), Value: []byte(orders(1, 1, "walk-in customer")[0]),
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("<b>7")}},
	}))
	s.collect()
	s.orders.Produce(0, orders(100, 3, "walk-in customer")...)
	s.Sim.Round()
	s.Sim.ExpireLogs()
	s.serve(readOnly + "kafka: {recover: false}\n")

	s.await("/?job=shop.orders", "3 missing").want(200, "25.0%", "3 rejected rows have no letter")
	if p := s.get(s.letter("true")).want(200, `k\xff`, "trace: <b>7"); strings.Contains(p.body, "<b>7") {
		t.Error("a header is not escaped")
	}
	for _, view := range []string{"rejection_rates", "letters"} {
		s.Exec("DROP VIEW {store}." + view)
		if p := s.get("/").want(200, "This page is incomplete", "shop.orders"); strings.Contains(p.body, `class="figures"`) {
			t.Errorf("figures are shown without %s", view)
		}
	}
}

func TestAnActionNeedsThePasswordAndChangesOnlyWhatWasReviewed(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	s.reject(orders(1, 5, "walk-in customer")...)
	s.serve(withActions)
	ids := s.get("/letters").all(letterIDs)

	discard := url.Values{"do": {"discard"}, "job": {"shop.orders"}, "expect": {"5"}}
	for _, path := range []string{"/review", "/apply", "/replays", "/replays/x/run", "/replays/x/stop"} {
		s.send(path, discard, "Cookie", "srdlq_actions=99999999999.00").want(403, "Unlock actions")
	}
	discard.Set("password", "a wrong guess")
	if p := s.send("/apply", discard).want(403, "not the password"); strings.Contains(p.body, "wrong guess") {
		t.Error("the page repeats what was typed as a password")
	}
	discard.Set("password", password)
	s.send("/apply", discard, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").want(403)
	s.send("/apply", discard, "Origin", "http://other.example").want(403)
	s.send("/apply", discard, "Host", "other.example").want(421, "web.hosts")
	s.get("/export", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script").want(403)
	if p := s.get("/", "Host", "LOCALHOST:9765").want(200); !strings.HasPrefix(p.header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the headers are %v", p.header)
	}
	if n := s.count("status = 'open'"); n != 5 {
		t.Fatalf("%d letters are open after refusals", n)
	}

	s.send("/review", url.Values{"do": {"discard"}, "password": {password}}).want(400, "never means all")
	assign := s.send("/review", url.Values{"do": {"assign"}, "job": {"shop.orders"}, "pick": ids[:2]}).want(200, "Assign 2 letters?").form()
	assign.Set("to", "ops")
	run := s.send("/apply", assign).want(200, "web@127.0.0.1").all(`href="(/letters\?run=\w+)"`)[0]
	if got := s.get(run).want(200, "ops").all(letterIDs); !slices.Equal(got, ids[:2]) {
		t.Errorf("the run links to %v, want %v", got, ids[:2])
	}

	stale := s.send("/review", url.Values{"do": {"discard"}, "job": {"shop.orders"}}).want(200, "Discard 5 letters?").form()
	s.send("/apply", s.send("/review", url.Values{"do": {"discard"}, "owner": {"ops"}}).form()).want(200)
	if p := s.send("/apply", stale); !strings.Contains(p.body, "not the 5 expected") || s.count("status = 'discarded'") != 2 {
		t.Errorf("a review that is out of date gave %s", p.body)
	}
	s.send("/apply", s.send("/review", url.Values{"do": {"reopen"}, "id": ids[:1]}).form()).want(200)
	s.get("/letters/"+ids[0]).want(200, "<strong>Assign", "<strong>Discard", "<strong>Reopen")

	trial := s.send("/replays", url.Values{"status": {"open"}, "jq": {`.customer = "c"`}}).path
	s.await(trial, "Replay 4 letters")
	replay := s.send(trial+"/run", url.Values{}).path
	if again := s.send(trial+"/run", url.Values{}).path; again != replay {
		t.Errorf("a second press started %s beside %s", again, replay)
	}
	s.await(replay, "has finished")
	if rows := s.Query("SELECT id FROM {db}.orders"); len(rows) != 4 {
		t.Errorf("the table has %d rows, want 4", len(rows))
	}
	s.send("/lock", url.Values{}).want(200, "Actions are locked")
	s.send("/review", stale).want(403, "Unlock actions")
}

func TestAChangeOutlivesItsRequestAndASecondPressChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	s.reject(orders(1, 5, "walk-in customer")...)
	s.serve(withActions)
	form := s.send("/review", url.Values{"do": {"discard"}, "job": {"shop.orders"}, "password": {password}}).form()

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	left := make(chan struct{})
	var once sync.Once
	s.Sim.SetHook(func(e simcluster.Event) {
		if strings.Contains(e.SQL, "INSERT") && strings.Contains(e.SQL, "run_letters") {
			once.Do(func() { leave(); <-left })
		}
	})
	err := s.try(ctx, "/apply", form)
	if close(left); err == nil {
		t.Fatal("the request was not dropped")
	}
	s.send("/apply", form).want(http.StatusConflict, "sent twice")
	if n, runs := s.count("status = 'discarded'"), s.Query("SELECT outcome FROM {store}.runs"); n != 5 || fmt.Sprint(runs) != "[map[outcome:done]]" {
		t.Errorf("%d letters are discarded, by the runs %v", n, runs)
	}
}

func TestAReplayStopsWhenMostRowsFailUnlessToldToKeepGoing(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	s.reject(orders(1, 103, "walk-in customer")...)
	s.serve(withActions)
	for _, c := range []struct {
		form url.Values
		want string
		rows int
	}{{url.Values{}, "most rows fail again (100 of 100)", 0}, {url.Values{"keep-going": {"on"}}, "has finished", 3}} {
		trial := s.send("/replays", url.Values{"job": {"shop.orders"}, "jq": {`if .id > 100 then .customer = "c" else . end`}, "password": {password}}).path
		s.await(trial, `name="keep-going"`)
		s.await(s.send(trial+"/run", c.form).path, `id="outcome"`).want(200, c.want)
		if rows := s.Query("SELECT id FROM {db}.orders"); len(rows) != c.rows {
			t.Errorf("with %v the table has %d rows, want %d", c.form, len(rows), c.rows)
		}
	}
}

func TestTheTrialForAKeyedTableAsksForAPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	s.Must(s.Sim.CreateTopic("people", 1))
	s.Exec("CREATE TABLE {db}.people (id BIGINT NOT NULL, name VARCHAR(4) NOT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)",
		fmt.Sprintf(`CREATE ROUTINE LOAD {db}.people ON people PROPERTIES ("format" = "json", %s) FROM KAFKA ("kafka_broker_list" = %q,`+
			` "kafka_topic" = "people", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, lenient, s.KafkaAddrs[0]))
	s.collect()
	s.Must(s.Sim.Produce("people", 0, `{"id":1,"name":"Ann"}`, `{"id":1,"name":"Annabel"}`, `{"id":2,"name":"Bernard"}`))
	s.collect()
	s.Exec("ALTER TABLE {db}.people MODIFY COLUMN name VARCHAR(64) NOT NULL")
	s.serve(withActions)

	refused := s.await(s.send("/replays", url.Values{"job": {"shop.people"}, "password": {password}}).path, "Pick a policy")
	s.send(refused.path+"/run", url.Values{}).want(409, "finished trial")
	form := refused.want(200, `name="if-absent"`).form()
	form.Set("if-absent", "on")
	trial := s.await(s.send("/replays", form).path, "1</b>held back by the policy")
	s.await(s.send(trial.path+"/run", url.Values{}).path, "has finished")
	if got := fmt.Sprint(s.Query("SELECT name FROM {db}.people ORDER BY id")); got != "[map[name:Ann] map[name:Bernard]]" {
		t.Errorf("the table has %s", got)
	}
}

func TestRedactRulesApplyToEveryPageAndLeaveOtherJobsAlone(t *testing.T) {
	t.Parallel()
	const secret = "alice@example.com"
	s := newSite(t, simcluster.Options{})
	other := s.CreateJob(harness.JobSpec{
		Name: "parcels", Columns: "id BIGINT NOT NULL, grams INT NOT NULL", Clauses: `COLUMNS TERMINATED BY "|", COLUMNS (grams, id)`, Properties: lenient,
	})
	s.collect()
	other.Produce(0, "heavy|7")
	s.reject(orders(1, 2, secret)...)
	s.serve(withActions + "redact: [{jobs: [shop.orders], columns: [customer]}]\n")

	review := s.send("/review", url.Values{"do": {"assign"}, "job": {"shop.orders"}, "password": {password}}).form()
	review.Set("note", "about "+secret)
	run := s.send("/apply", review).want(200)
	trial := s.await(s.send("/replays", url.Values{"job": {"shop.orders"}}).path, "would fail again")
	letter := s.letter("job_name = 'orders'")
	for _, p := range []page{run, trial, s.get("/letters"), s.get("/groups"), s.get("/runs"), s.get(letter), s.get(letter + "?view=raw"), s.get("/export")} {
		// A letter's own note is hidden by patterns alone, as in `srdlq show --redact`.
		body := strings.NewReplacer("<dd>about "+secret, "", ",about "+secret, "").Replace(p.want(200, "[redacted]").body)
		if strings.Contains(body, "alice") {
			t.Errorf("%s shows what a rule hides:\n%s", p.path, body)
		}
	}
	s.get("/letters?grep=alice").want(403, "cannot be searched")
	s.get("/export?grep=alice").want(403, "cannot be searched")
	s.get("/letters?grep=heavy&job=shop.parcels").want(200, "heavy|7")
	s.get(s.letter("job_name = 'parcels'")).want(200, "<mark>heavy</mark>")
}

// secure writes web.crt and web.key, and has the site's client trust that certificate. It returns the client's settings,
// and the certificate, which a client can show too.
func (s *site) secure() (*tls.Config, tls.Certificate) {
	s.t.Helper()
	server, certificate, err := simcluster.SelfSignedTLS()
	s.Must(err)
	key, err := x509.MarshalPKCS8PrivateKey(server.Certificates[0].PrivateKey)
	s.Must(err)
	s.write("web.crt", string(certificate))
	s.write("web.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	client := &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AppendCertsFromPEM(certificate)
	s.client.Transport = &http.Transport{TLSClientConfig: client, DisableKeepAlives: true}
	return client, server.Certificates[0]
}

func TestAClientCertificateLetsAReaderInAndNamesThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	client, certificate := s.secure()
	s.write("web.yml", "tls_server_config: {cert_file: web.crt, key_file: web.key, client_ca_file: web.crt, client_auth_type: RequireAndVerifyClientCert}\n")
	s.reject(orders(1, 1, "walk-in customer")...)
	s.serve("web: {listen: '127.0.0.1:0', web_config: web.yml, actions_password: " + password + "}\n")
	s.url = strings.Replace(s.url, "http:", "https:", 1)

	if s.try(t.Context(), "/lock", nil) == nil {
		t.Error("a client without a certificate got an answer")
	}
	client = client.Clone()
	client.Certificates = []tls.Certificate{certificate}
	s.client.Transport = &http.Transport{TLSClientConfig: client, DisableKeepAlives: true}
	s.url = strings.Replace(s.url, "//", "//unchecked:name@", 1)
	s.send("/apply", url.Values{"do": {"discard"}, "job": {"*.*"}, "expect": {"1"}, "password": {password}}).want(200, "simcluster@127.0.0.1")
}

// The manual's examples are the config here, except that the test listens on loopback.
func TestTheManualsExamplesAskReadersForAPasswordOverTLS(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/web.md")
	s := newSite(t, simcluster.Options{})
	s.Must(err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(blocks) != 3 {
		t.Fatalf("docs/web.md has %d examples, want 3", len(blocks))
	}
	_, err = config.Load(config.Sources{File: s.config(blocks[0][1])})
	s.Must(err)
	s.write("actions.txt", password+"\n")
	const readerHash = "$2a$04$h4IF2Nk5Lx9SLQR9of2.ZuQad0d4hVzW18jSGjPalzs5.WD2s0zom" // of "reader"
	s.secure()
	s.write("web.yml", strings.Replace(blocks[2][1], "BCRYPT_HASH", readerHash, 1))
	s.reject(orders(1, 1, "walk-in customer")...)
	s.serve(strings.Replace(blocks[1][1], `":9765"`, "127.0.0.1:0", 1))

	address := strings.TrimPrefix(s.url, "http://")
	for _, reader := range []string{"", "oncall:wrong@", "bob:reader@"} {
		s.url = "https://" + reader + address
		for _, path := range []string{"/", "/export", "/static/style.css"} {
			s.get(path).want(http.StatusUnauthorized)
		}
	}
	s.url = "https://oncall:reader@" + address
	s.get("/", "Host", "dlq.example.com").want(200)
	discard := url.Values{"do": {"discard"}, "job": {"*.*"}, "expect": {"1"}, "password": {"reader"}}
	s.send("/apply", discard).want(403, "not the password")
	discard.Set("password", password)
	if cookie := s.send("/apply", discard).want(200, "oncall@127.0.0.1").header.Get("Set-Cookie"); !strings.Contains(cookie, "; HttpOnly; Secure; SameSite=Strict") {
		t.Errorf("the cookie is %q", cookie)
	}
	s.url = "http://oncall:reader@" + address
	if s.try(t.Context(), "/lock", nil) == nil {
		t.Error("the page is also served without TLS")
	}
}

func TestAConfigThatWouldExposeThePageIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, simcluster.Options{})
	s.write("empty.yml", "basic_auth_users: {}\n")
	for settings, want := range map[string]string{
		`listen: ":0"`: "other machines could read", `listen: "0.0.0.0:0", web_config: empty.yml`: "other machines could read",
		`listen: "9765"`: "must be host:port", `actions_password: short`: "at least 12", `hosts: ["https://dlq.example.com"]`: "no scheme",
	} {
		var out output
		code := cli.Process{Stdout: &out, Stderr: &out}.Run(t.Context(), []string{"run", "--config", s.config(fmt.Sprintf("web: {%s}\n", settings))})
		if code == 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit code %d, want %q in %s", settings, code, want, out.String())
		}
	}
}
