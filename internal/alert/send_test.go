package alert

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// desk is a courier with a ledger that the test writes.
type desk struct {
	*Courier
	t     *testing.T
	inbox *inbox
}

func newDesk(t *testing.T, receiver, more string) desk {
	t.Helper()
	in := newInbox(t)
	cfg := loadConfig(t, fmt.Sprintf("alerts: {receivers: {url: %q, %s}, %s}", in.URL+"/t0ken", receiver, more), config.Sources{}).Alerts
	return desk{&Courier{sender: newSender(cfg, cfg.Receivers[0]), ledger: openLedger(t.TempDir()+"/alerts.json", zerolog.Nop()), now: time.Now}, t, in}
}

// paused makes exactly some jobs' alerts fire.
func (d desk) paused(jobs ...string) {
	s := &scope{config: config.Default(), rule: jobPaused(), now: time.Now()}
	var result evaluation
	for _, name := range jobs {
		job := jobName{"shop", name}
		c, _ := s.condition(finding{job: job, summary: "paused.", next: next("See:", job, "status", "")})
		c.hold = 0
		result.conditions = append(result.conditions, c)
	}
	d.ledger.change(func() { d.ledger.apply(result, "duty", s.now) })
}

// deliver decodes the one message that is due into a value, or with nil wants none.
func (d desk) deliver(into any) {
	d.t.Helper()
	if err := d.Deliver(d.t.Context()); err != nil {
		d.t.Fatal(err)
	}
	bodies := d.inbox.take()
	if into == nil && len(bodies) == 0 {
		return
	}
	if len(bodies) != 1 || json.Unmarshal(bodies[0], into) != nil {
		d.t.Fatalf("got %s", bodies)
	}
}

const markup = "a\"b'c <!channel> <http://x|y> *z* `q` &amp; {{.}}\n\x1b[2J"

func TestNamesStayTextInEveryReceiver(t *testing.T) {
	t.Parallel()
	const shown = "a\"b'c <!channel> <http://x|y> *z* `q` &amp; {{.}}\\n\\x1b[2J"
	type posted struct{ Labels, Annotations map[string]string }
	var direct []posted
	var hook struct{ Alerts []posted }
	var slack struct {
		Text   string
		Mrkdwn *bool
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	for kind, into := range map[string]any{"alertmanager": &direct, "webhook": &hook, "slack": &slack} {
		d := newDesk(t, "type: "+kind, "group_wait: 0s, labels: {cluster: '<!here>'}")
		d.paused(markup)
		d.deliver(into)
	}
	for _, a := range []posted{direct[0], hook.Alerts[0]} {
		if a.Labels["load_job"] != markup || a.Annotations["summary"] != "shop."+shown+": paused." || !strings.HasPrefix(a.Annotations["command"], `srdlq status --job 'shop.a"b'\''c `) {
			t.Errorf("got %q", a)
		}
	}
	if slack.Mrkdwn == nil || *slack.Mrkdwn || slack.Text != "[srdlq &lt;!here&gt; critical] A job is paused" {
		t.Errorf("got %+v", slack)
	}
	for _, b := range slack.Blocks {
		if b.Text.Type != "plain_text" || strings.ContainsAny(b.Text.Text, "<>\x1b") {
			t.Errorf("got %+v", b)
		}
	}
	if got := strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(slack.Blocks[1].Text.Text); !strings.HasPrefix(got, "shop."+shown+": paused.\n") {
		t.Errorf("Slack would show %q", got)
	}
}

func TestAlertsWithinTheWaitShareAMessageThatFitsSlack(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "type: slack", "group_wait: 1h")
	jobs := []string{strings.Repeat("<", 4000)}
	d.paused(jobs...)
	d.deliver(nil)
	for i := range 99 {
		jobs = append(jobs, fmt.Sprint("j", i))
	}
	d.paused(jobs...)
	d.deliver(nil)
	d.waiting[config.Critical] = time.Now().Add(-time.Hour)
	var m slackMessage
	if d.deliver(&m); len(m.Blocks) > 50 || !strings.HasSuffix(m.Text, "(100)") || len([]rune(m.Blocks[1].Text.Text)) != 3000 ||
		!strings.Contains(m.Blocks[len(m.Blocks)-1].Text.Text, "60 other alerts") {
		t.Errorf("got %+v", m)
	}
	d.deliver(nil)
}

func TestAlertmanagerIsKeptRemindedAndToldOfMutes(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "type: alertmanager, authorization: Bearer x", "")
	var got []postedAlert
	d.paused("orders")
	for range 2 {
		if d.deliver(&got); !got[0].EndsAt.After(time.Now().Add(resendEvery)) {
			t.Errorf("got %+v", got)
		}
		d.resentAt = time.Now().Add(-resendEvery)
	}
	if r := d.inbox.last; r.URL.Path != "/t0ken/api/v2/alerts" || r.Header.Get("Authorization") != "Bearer x" {
		t.Errorf("got %+v", r)
	}
	d.ledger.change(func() { d.ledger.Entries[d.ledger.anyID()].Muted = true })
	if d.deliver(&got); got[0].EndsAt.After(time.Now()) {
		t.Errorf("got %+v", got)
	}
	d.deliver(nil)
}

func (l *ledger) anyID() string { return sortedKeys(l.Entries)[0] }

func TestAReceiverThatWasDownHearsHowThingsStand(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "type: webhook", "group_wait: 0s")
	var got webhookPayload
	d.paused("known")
	d.inbox.refuse.Store(1) // within the retries of one request
	d.deliver(&webhookPayload{})

	d.inbox.refuse.Store(1000)
	d.paused("brief")
	if err := d.Deliver(t.Context()); err == nil || !strings.Contains(err.Error(), "receiver webhook: HTTP status 503") || d.Failed() != 1 {
		t.Fatalf("got %v", err)
	}
	d.paused("lasting")
	d.inbox.refuse.Store(0)
	d.retryAt = time.Time{}
	d.deliver(&got)
	if a := got.Alerts; len(a) != 2 || a[0].Labels["load_job"] != "known" || a[0].Status != Resolved || a[1].Labels["load_job"] != "lasting" ||
		got.Status != Firing || got.Version != "4" || got.CommonLabels["db_name"] != "shop" || got.CommonLabels["load_job"] != "" {
		t.Errorf("got %+v", got)
	}
}

func TestAReceiverForCriticalAlertsGetsNoWarning(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "type: webhook, min_severity: critical", "group_wait: 0s")
	d.paused("orders")
	d.ledger.change(func() { d.ledger.Entries[d.ledger.anyID()].Severity = config.Warning })
	d.deliver(nil)
	d.paused("orders")
	d.deliver(&webhookPayload{})
}

func TestAFailedTestAlertNamesItsCauseButNotItsURL(t *testing.T) {
	t.Parallel()
	good := newInbox(t)
	moved := httptest.NewServer(http.RedirectHandler(good.URL+"/t0ken", http.StatusFound))
	defer moved.Close()
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	cfg := loadConfig(t, fmt.Sprintf("alerts: {receivers: [{type: slack, url: %q}, {type: slack, url: %q}, {type: slack, url: %q}]}",
		good.URL, moved.URL+"/t0ken", rude.URL+"/t0ken"), config.Sources{})
	got := fmt.Sprint(SendTest(t.Context(), cfg.Alerts))
	if !strings.HasPrefix(got, "[{slack <nil>} {slack-2 send alerts to receiver slack-2: HTTP status 302") || !strings.Contains(got, "slack-3: ") ||
		strings.Contains(got, "t0ken") || len(good.take()) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestTheHeartbeatStopsWhenTheAgentCannotWork(t *testing.T) {
	t.Parallel()
	in := newInbox(t)
	h := NewHeartbeat(config.Heartbeat{URL: config.NewSecret(in.URL), Interval: config.Day})
	for i, report := range []collector.Report{{PollErr: starrocks.ErrUnreachable}, {StoreErr: errors.New("full")}, {}, {}} {
		if err := h.Beat(t.Context(), report); err != nil || (len(in.take()) == 1) != (i == 2) {
			t.Errorf("report %d: %v", i, err)
		}
	}
}
