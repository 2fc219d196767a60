package web_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
)

type browser struct {
	*site
	ctx context.Context
}

func needChromium(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

// openBrowser starts a browser that can resolve no name. It has no sandbox, which a container does not allow.
func openBrowser(s *site) browser {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 4*time.Minute)
	s.t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needChromium(s.t)),
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	s.t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	s.t.Cleanup(cancel)
	return browser{s, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.Must(chromedp.Do(b.ctx, steps...))
}

func (b browser) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + path))
}

// see waits until the first element that a selector finds holds some text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	b.Eventually(func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(
			`document.readyState == "complete" && document.querySelector(%q)?.textContent || "\0" + document.body.innerText`, selector)))
		if err == nil && (strings.HasPrefix(got, "\x00") || !strings.Contains(got, text)) {
			err = fmt.Errorf("%s lacks %q: %s", selector, text, got)
		}
		return err
	})
}

// press uses the keyboard on a link or a button.
func (b browser) press(selector, text string) {
	b.t.Helper()
	b.see(selector, text)
	b.run(fmt.Sprintf(`document.querySelector(%q).focus()`, selector))
	b.do(chromedp.KeyEvent("\r"))
}

func (b browser) run(code string) {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](code+"; true"))
	b.Must(err)
}

func (b browser) unlock() {
	b.t.Helper()
	b.see("h1", "Unlock actions")
	b.run(fmt.Sprintf(`document.querySelector("[name=password]").value = %q`, password))
	b.press("#unlock", "Unlock")
}

func TestFromTheOverviewToAGroupAndItsReplayTheDepthFalls(t *testing.T) {
	t.Parallel()
	needChromium(t)
	s := newSite(t, simcluster.Options{})
	s.reject(append(orders(1, 12, "walk-in customer"), fmt.Sprintf(`{"id":"%s","customer":"eve","amount":1}`, script))...)
	s.Exec("ALTER TABLE {db}.orders MODIFY COLUMN customer VARCHAR(64) NOT NULL")
	s.serve(withActions)
	b := openBrowser(s)

	b.open(s.letter("error_column = 'id'"))
	b.see("#payload mark", `"id": "`+script+`"`)
	for _, path := range []string{s.letter("error_column = 'id'"), "/letters", "/groups"} {
		b.open(path)
		b.see("main", script)
		b.see("title", "srdlq")
		if n, err := chromedp.Run(b.ctx, chromedp.Evaluate[int](`document.scripts.length`)); err != nil || n != 1 {
			t.Errorf("%s has %d scripts, want the page's own: %v", path, n, err)
		}
	}

	b.open("/")
	b.see("#open", "13")
	b.press("a:has(#open)", "Open letters")
	b.press("a.group", "customer")
	b.see("#scope", "12 letters")
	b.press("[formaction='/replays']", "Replay")
	b.unlock()
	b.see("#counts", "12would load")
	if rows := s.Query("SELECT id FROM {db}.orders"); len(rows) != 0 {
		t.Fatalf("the trial loaded %d rows", len(rows))
	}
	b.press("#execute", "Replay 12 letters")
	b.see("#outcome", "finished")
	b.press("#back", "overview")
	b.see("a:has(#open)", "Open letters1waiting")
	b.see("svg:has(.line) .target:last-child", ": 1 open")
	if rows := s.Query("SELECT id FROM {db}.orders WHERE customer = 'walk-in customer'"); len(rows) != 12 {
		t.Errorf("the table has %d of the 12 rows", len(rows))
	}
}

// playIncident gives a site some jobs and a history of so many steps, in which a producer goes wrong and a job stalls.
func playIncident(s *site, steps int) {
	shipments := s.CreateJob(harness.JobSpec{
		Name: "shipments", Columns: "id BIGINT NOT NULL, carrier VARCHAR(32) NOT NULL, grams INT NOT NULL", Clauses: `COLUMNS TERMINATED BY ","`, Properties: lenient,
	})
	payments := s.CreateJob(harness.JobSpec{Name: "payments", Columns: "id BIGINT NOT NULL, cents BIGINT NOT NULL", Properties: `"format" = "json", ` + lenient})
	s.collect()
	shipments.Produce(0, "26,Smith, Jones & Co,800", "27,DHL,heavy", "28,D\xff\xfeL,900")
	for step := range steps {
		s.Sim.Advance(time.Minute)
		s.orders.Produce(0, orders(1000*step, 180+step*37%50, "c-17")...)
		s.orders.Produce(step%3, fmt.Sprintf(`{"id":"A-%d","customer":"c-03","amount":5.00,"items":[{"sku":"B-2210","quantity":2}]}`, step))
		if late := step - steps*2/3; late >= 0 {
			s.orders.Produce(1+step%2, orders(1000*step+500, min(4+5*late, 22)+step*7%9, "walk-in customer")...)
		}
		shipments.Produce(0, fmt.Sprint(100+step, ",DHL,1200"))
		payments.Produce(0, fmt.Sprintf(`{"id":%d,"cents":1990}`, step))
		if step == max(steps-8, 0) {
			s.Sim.Round()
			payments.Produce(0, "<html>502 Bad Gateway</html>")
		}
		s.collect()
	}
}

// With SRDLQ_SCREENSHOTS set to a directory, this also plays a longer history and saves a picture of each page there.
func TestEveryPageFitsAPhoneAndADesk(t *testing.T) {
	t.Parallel()
	needChromium(t)
	s, pictures, steps := newSite(t, simcluster.Options{}), os.Getenv("SRDLQ_SCREENSHOTS"), 3
	if pictures != "" {
		steps = 58
	}
	playIncident(s, steps)
	s.serve(withActions)
	b := openBrowser(s)
	look := func(name, heading string) {
		t.Helper()
		b.see("h1", heading)
		for _, width := range []int64{390, 1280} {
			b.do(chromedp.EmulateViewport(width, 800))
			if over, err := chromedp.Run(b.ctx, chromedp.Evaluate[int](`document.documentElement.scrollWidth - innerWidth`)); err != nil || over > 0 {
				t.Errorf("%s is %d pixels wider than %d: %v", name, over, width, err)
			}
			if pictures != "" {
				b.photograph(filepath.Join(pictures, fmt.Sprint(name, "-", width)))
			}
		}
	}
	for _, p := range [][3]string{
		{"overview", "/?period=1h", "Overview"}, {"job", "/?job=shop.payments", "shop.payments"}, {"unstick", "/unstick?db=shop&job=payments", "Unstick plan"},
		{"groups", "/groups?since=1h", "Groups"}, {"empty", "/letters?owner=nobody", "Letters"}, {"error", "/letters/abcdef012345", "Not found"},
		{"json", s.letter("error_column = 'id'"), "Letter"}, {"csv", s.letter("error_column = 'grams'"), "Letter"},
		{"hex", s.letter("payload_encoding = 'base64'"), "Letter"}, {"letters", "/letters?job=shop.shipments", "Letters"},
	} {
		b.open(p[1])
		look(p[0], p[2])
	}
	s.get("/unstick?db=shop&job=payments").want(200, "MALFORMED_JSON", "srdlq unstick --job shop.payments --execute")
	s.get("/?job=shop.payments").want(200, "See the unstick plan")
	b.run(`document.querySelector("[name=pick]").click()`)
	b.see("#scope", "1 selected")
	b.press("[value=discard]", "Discard")
	look("unlock", "Unlock")
	b.unlock()
	look("review", "Discard 1 letter?")
	b.press("#confirm", "Discard")
	look("run", "done")
	b.open("/runs")
	look("runs", "Runs")
	b.open("/groups?column=id")
	b.press("a.group", "id")
	look("group", "in id")
	b.press("[formaction='/replays']", "Replay")
	b.see("#counts", "0would load")
	look("trial", "Replay trial")
	b.run(`document.querySelector("[name=jq]").value = '.id |= ltrimstr("A-")'; document.querySelector("[name=rate]").value = 0.01`)
	b.press("#retry", "again")
	b.press("#execute", "Replay")
	b.see("#live", fmt.Sprintf("of %d letters", steps))
	look("progress", "Replay")
	b.press("#stop", "Stop")
	b.see("#outcome", "Stopped")
	look("stopped", "Replay")
	if s.count("status = 'replaying'") > 0 || s.count("status = 'open' AND error_column = 'id'") == 0 {
		t.Error("a replay that was stopped must leave the rest of its letters open")
	}
}

func (b browser) photograph(name string) {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		b.Must(err)
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.Must(err)
		b.Must(os.WriteFile(name+"-"+scheme+".png", picture, 0o600))
	}
}
