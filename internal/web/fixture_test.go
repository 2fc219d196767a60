package web_test

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

const (
	password    = "correct horse battery"
	withActions = "web: {listen: '127.0.0.1:0', actions_password: " + password + "}\n"
	readOnly    = "web: {listen: '127.0.0.1:0'}\n"
	script      = `<script>document.title='run'</script>`
	lenient     = `"strict_mode" = "true", "max_error_number" = "1000000"`
)

// site is a simulated cluster with the job shop.orders, and an agent that serves the page.
type site struct {
	*harness.Cluster
	t      *testing.T
	dir    string
	orders *harness.Job
	url    string
	client *http.Client
}

func newSite(t *testing.T, opts simcluster.Options) *site {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	s := &site{Cluster: harness.Simulate(t, opts), t: t, dir: t.TempDir(), client: &http.Client{Jar: jar}}
	s.orders = s.CreateJob(harness.JobSpec{
		Name: "orders", Columns: "id BIGINT NOT NULL, customer VARCHAR(8) NOT NULL, amount DECIMAL(10, 2) NOT NULL",
		Properties: `"format" = "json", ` + lenient, Partitions: 3,
	})
	return s
}

func (s *site) write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	s.Must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) config(more string) string {
	return s.write("srdlq.yaml", fmt.Sprintf("starrocks: {addresses: [%q], http_addresses: [%q], user: root}\nstate_dir: state\n"+
		"store: {database: %s}\nschedule: 1h\nmetrics: {listen: 'off'}\nlog: {format: json}\n%s", s.SQLAddrs[0], s.HTTPAddrs[0], s.Store, more))
}

// collect lets the jobs read what has been produced, and stores what they reject.
func (s *site) collect() {
	s.t.Helper()
	s.Sim.Round()
	var out output
	if code := (cli.Process{Stdout: &out, Stderr: &out}).Run(s.t.Context(), []string{"collect", "--config", s.config("")}); code != 0 && code != 3 {
		s.t.Fatalf("collect: exit code %d\n%s", code, out.String())
	}
}

// reject makes a letter of each message.
func (s *site) reject(messages ...string) {
	s.t.Helper()
	s.collect()
	s.orders.Produce(0, messages...)
	s.collect()
}

func orders(first, n int, customer string) (messages []string) {
	for id := first; id < first+n; id++ {
		messages = append(messages, fmt.Sprintf(`{"id":%d,"customer":%q,"amount":19.90}`, id, customer))
	}
	return messages
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (s *site) serve(config string) {
	s.t.Helper()
	var log output
	var agent sync.WaitGroup
	ctx, stop := context.WithCancel(s.t.Context())
	args := []string{"run", "--config", s.config(config)}
	agent.Go(func() { cli.Process{Stdout: &log, Stderr: &log}.Run(ctx, args) })
	s.t.Cleanup(func() { stop(); agent.Wait() })
	s.Eventually(func() error {
		m := regexp.MustCompile(`"address":"([^"]+)".*serving the web page`).FindStringSubmatch(log.String())
		if m == nil {
			return fmt.Errorf("the page is not served:\n%s", log.String())
		}
		s.url = "http://" + m[1]
		return nil
	})
}

type page struct {
	t      *testing.T
	code   int
	path   string // after redirects
	header http.Header
	body   string
}

// send posts a form, or with none gets a page. Headers are names and values.
func (s *site) send(path string, form url.Values, headers ...string) page {
	s.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(form.Encode()))
	s.Must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := s.client.Do(request)
	s.Must(err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	s.Must(err)
	return page{s.t, reply.StatusCode, reply.Request.URL.Path, reply.Header, string(body)}
}

// try posts a form, and fails unless the answer is 200.
func (s *site) try(ctx context.Context, path string, form url.Values) error {
	s.t.Helper()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, strings.NewReader(form.Encode()))
	s.Must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, reply.Status)
	}
	return nil
}

func (s *site) get(path string, headers ...string) page {
	s.t.Helper()
	return s.send(path, nil, headers...)
}

func (p page) want(code int, texts ...string) page {
	p.t.Helper()
	for _, text := range append(texts, "") {
		if p.code != code || !strings.Contains(html.UnescapeString(p.body), text) {
			p.t.Fatalf("%s: got %d, want %d and %q:\n%s", p.path, p.code, code, text, p.body)
		}
	}
	return p
}

// all returns the first group of each match.
func (p page) all(pattern string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.body, -1) {
		found = append(found, html.UnescapeString(m[1]))
	}
	return found
}

// form returns the page's hidden fields.
func (p page) form() url.Values {
	form, values := url.Values{}, p.all(`type="hidden" name="[^"]+" value="([^"]*)"`)
	for i, name := range p.all(`type="hidden" name="([^"]+)"`) {
		form.Add(name, values[i])
	}
	return form
}

// await gets a page until it holds some text.
func (s *site) await(path, text string) (p page) {
	s.t.Helper()
	s.Eventually(func() error {
		if p = s.get(path); !strings.Contains(p.body, text) {
			return fmt.Errorf("%s lacks %q:\n%s", path, text, p.body)
		}
		return nil
	})
	return p
}

func (s *site) count(condition string) int {
	s.t.Helper()
	letters, err := s.Letters(condition)
	s.Must(err)
	return len(letters)
}

// letter returns the path of a letter that meets a condition.
func (s *site) letter(condition string) string {
	s.t.Helper()
	letters, err := s.Letters(condition)
	if err != nil || len(letters) == 0 {
		s.t.Fatalf("no letter has %s: %v", condition, err)
	}
	return "/letters/" + letters[0]["id"]
}
