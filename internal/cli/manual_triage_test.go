package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// triageScene gives $GROUP two letters, one of which is $ID and has been in $RUN.
const triageScene = `cluster 3.3
shop
job orders csv
env SRDLQ_CONFIG=$WORK/srdlq.yaml
srdlq collect
produce orders 0 1,1,fine 2,abc,customer@example.com 3,xyz,bob
round
srdlq collect
srdlq groups --json
capture GROUP '"group_id":"(\w+)"'
capture ID '"example_id":"(\w+)"'
srdlq assign $ID --to ops
capture RUN 'in run (\w+)'
`

func TestTheCommandsOfTheTriageAndPrivacyPagesRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, page := range []string{"triage", "privacy"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		blocks := func(language string) (all string) {
			for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
				all += m[1]
			}
			return all
		}
		commands := regexp.MustCompile(`\w+\.(csv|jsonl|txt)\b`).ReplaceAllString(blocks("sh"), "$$WORK/$0")
		if strings.Count(commands, "srdlq ") < 4 {
			t.Fatalf("docs/%s.md has lost its examples", page)
		}
		script := triageScene + commands + "-- srdlq.yaml --\nkafka: {recover: false}\n" + blocks("yaml") + "-- person.txt --\ncustomer@example.com\n"
		if err := os.WriteFile(filepath.Join(dir, page+".txtar"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: setUpScript, Cmds: scriptCommands()})
}
