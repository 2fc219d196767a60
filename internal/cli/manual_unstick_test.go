package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// stallScene leaves a job that has rejected row 1, and is stalled with rows 2 and 3 before its poison and row 4 after.
const stallScene = `cluster 3.3
shop
job orders json max_error_number=1
srdlq collect
produce orders 0 {"id":1,"note":"much-longer-than-sixteen"}
round
srdlq collect
produce orders 0 {"id":2} {"id":3,"note":"also-longer-than-sixteen"} oops {"id":4}
round
round
srdlq collect
`

// followPage runs a page's commands in order, each with the lines that go after it.
func followPage(t *testing.T, page, scene string, after map[string]string) {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	var script, files strings.Builder
	script.WriteString(scene)
	for _, block := range regexp.MustCompile("(?s)```(sh|sql|yaml)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		if block[1] == "yaml" {
			name := strings.Split(block[2], ":")[0] + ".yaml"
			script.WriteString("srdlq resume --config $WORK/" + name + "\n")
			files.WriteString("-- " + name + " --\n" + block[2])
			continue
		}
		for line := range strings.Lines(block[2]) {
			line = strings.TrimSpace(line)
			command := line
			if block[1] == "sql" {
				command = "sql " + line
			} else if strings.Contains(line, "unstick") {
				command += " --wait 0" // no task runs between rounds
			}
			script.WriteString(command + "\n" + after[line] + "\n")
			delete(after, line)
		}
	}
	if len(after) > 0 {
		t.Fatalf("the page lacks the commands of %q", after)
	}
	files.WriteString("-- totals.sql --\nCREATE ROUTINE LOAD totals ON totals FROM KAFKA ('kafka_topic' = 'totals');\n")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "page.txtar"), []byte(script.String()+files.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: setUpScript, Cmds: scriptCommands()})
}

func TestFollowingTheRunbookPutsEachRowInTheTableOnce(t *testing.T) {
	t.Parallel()
	followPage(t, "runbook.md", stallScene+"advance 3m\n! srdlq check\nstdout job_stalled\n", map[string]string{
		"srdlq status --job shop.orders":            "stdout 'shop.orders +stalled'\nstdout 'srdlq unstick --job shop.orders'",
		"srdlq unstick --job shop.orders --execute": "produce orders 0 {\"id\":5,\"note\":\"third-longer-than-sixteen\"}\nround\nround\nsrdlq collect",
		"srdlq resume --job shop.orders --execute":  "stdout 'paused_error_number +resumed'\nround\nsrdlq collect",
		"srdlq coverage --job shop.orders":          `stdout 'shop.orders +2 +2 +2 +0'`,
		"srdlq replay --job shop.orders --code TOO_LONG --execute": "sql SELECT count(*) AS n, count(DISTINCT id) AS ids, count(note) AS notes FROM shop.orders\n" +
			`stdout '"ids":"5","n":"5","notes":"3"'`,
		"srdlq discard --job shop.orders --code MALFORMED_JSON --note 'a test message from the producer' --execute": "srdlq list --status open --json\n! stdout .",
	})
}

func TestTheCommandsOfTheUnstickPageRun(t *testing.T) {
	t.Parallel()
	followPage(t, "unstick.md", stallScene, map[string]string{"srdlq unstick --job shop.orders --execute": "stdout 'Messages skipped: 1,'"})
}
