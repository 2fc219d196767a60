package demo

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/internal/cli"
)

func runDemo(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	code = Run(t.Context(), args, &out, &log)
	return code, out.String(), log.String()
}

func TestOnceShowsWhatWasCaughtAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	code, stdout, stderr := runDemo(t, "--once")
	if code != 0 || stderr != "" {
		t.Fatalf("exit code %d\n%s%s", code, stdout, stderr)
	}
	for _, line := range []string{
		`shop\.shipments +open +COLUMN_COUNT .* 26,Smith, Jones & Co,800`, `shop\.payments +blocking +MALFORMED_JSON`,
		`shop\.orders +40 +40 +3 +3 +0 +0 +0 +yes`, `shop\.payments +stalled`, `Every message is accounted for`,
		`shop\.invoices_staging +open +CONTRACT_VIOLATION +total`, `shop\.invoices +30 +30 +3 +3 +0 +0 +0 +yes`,
	} {
		if !regexp.MustCompile(line).MatchString(stdout) {
			t.Errorf("no line matches %s:\n%s", line, stdout)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestEachCommandThatTheDemoSuggestsWorks(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, pipe := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer pipe.Close()
		exited <- Run(ctx, nil, pipe, t.Output())
	}()
	var config, page string
	tried := 0
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if path, ok := strings.CutPrefix(line, "export SRDLQ_CONFIG="); ok {
			config = strings.Trim(path, "'")
		}
		if command, ok := strings.CutPrefix(line, "go run ./cmd/srdlq "); ok && config != "" {
			var out strings.Builder
			if code := (cli.Process{Stdout: &out, Stderr: &out}).Run(ctx, append(strings.Fields(command), "--config", config)); code != 0 || out.Len() == 0 {
				t.Errorf("srdlq %s: exit code %d\n%s", command, code, out.String())
			}
			tried++
		}
		if strings.HasPrefix(line, "http://") {
			page = fetch(t, line)
		}
		if strings.HasPrefix(line, "Ctrl-C") {
			interrupt()
		}
	}
	if code := <-exited; code != 0 || tried != len(suggestions("")) {
		t.Errorf("exit code %d after %d suggestions", code, tried)
	}
	if !strings.Contains(page, "shop.orders") {
		t.Errorf("the address that it printed shows %q", page)
	}
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return err.Error()
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body) // the caller checks what came
	return string(body)
}

func TestATallyThatDoesNotAddUpFails(t *testing.T) {
	t.Parallel()
	sound := tally{sent: batch{good: []string{"g"}, bad: []string{"b"}, poison: []string{"p"}}, loaded: 1, open: 1, blocking: 1, stalled: true}
	if err := sound.check(); err != nil {
		t.Fatal(err)
	}
	for i, spoil := range []func(*tally){
		func(t *tally) { t.loaded-- }, func(t *tally) { t.open-- }, func(t *tally) { t.unlogged++ },
		func(t *tally) { t.altered++ }, func(t *tally) { t.blocking++ }, func(t *tally) { t.stalled = false },
	} {
		spoilt := sound
		if spoil(&spoilt); spoilt.check() == nil {
			t.Errorf("case %d passes: %+v", i, spoilt)
		}
	}
}

func TestAMistakeInTheArgumentsIsNamed(t *testing.T) {
	t.Parallel()
	for args, says := range map[string]string{
		"--twice": "--twice", "clutser": "clutser", "cluster --version 2.5": "2.5", "cluster --tick 0": "--tick",
	} {
		if code, stdout, stderr := runDemo(t, strings.Fields(args)...); code != 2 || stdout != "" || !strings.Contains(stderr, says) {
			t.Errorf("%s: exit code %d\n%s%s", args, code, stdout, stderr)
		}
	}
}
