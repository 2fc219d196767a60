package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/srdlq/srdlq/test/simcluster"
)

// stuckScene leaves $BATCH loaded and forgotten.
const stuckScene = `produce orders 0 {"id":1,"amount":1}
round
die-after-load
advance 80h
! srdlq staging promote
stderr 'no longer knows whether batch'
! srdlq check
stdout 'may or may not be in orders. 1 row waiting'
srdlq status
stdout 'SELECT \* FROM .shop...orders_staging. WHERE'
capture BATCH '--batch (\w+) --assume not-loaded --execute'
srdlq staging promote --batch $BATCH --assume loaded
stdout 'If they are not in the target, they are lost'
stderr 'Nothing was changed'
`

func TestTheCommandsOfTheStagingPageRun(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/staging.md")
	if err != nil {
		t.Fatal(err)
	}
	script, files := "cluster 3.5\nshop\njob orders json\nround\nenv SRDLQ_CONFIG=$WORK/srdlq.yaml\n", "-- srdlq.yaml --\nkafka: {recover: false}\n"
	for _, m := range regexp.MustCompile("(?s)```(\\w+)\n(.*?) *```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := m[1], m[2]; {
		case language == "yaml":
			files += text
		case language == "sql":
			script += regexp.MustCompile(`(?m)^ *(.*);$`).ReplaceAllString(text, "sql $1")
		case strings.Contains(text, "$BATCH"):
			script += stuckScene + text + "srdlq staging promote\nsql SELECT count(*) AS n FROM shop.orders\nstdout '\"n\":\"1\"'\n"
		default:
			script += text
		}
	}
	if strings.Count(script, "\nsrdlq staging ") < 7 || !strings.Contains(script, "sql DROP TABLE") {
		t.Fatalf("docs/staging.md has lost its examples:\n%s", script)
	}
	dir, commands := t.TempDir(), scriptCommands()
	if err := os.WriteFile(filepath.Join(dir, "staging.txtar"), []byte(script+files), 0o600); err != nil {
		t.Fatal(err)
	}
	commands["die-after-load"] = helper(0, func(ts *testscript.TestScript, w *world, _ []string) {
		ctx, die := context.WithTimeout(context.Background(), patience)
		defer die()
		w.cluster.SetHook(func(e simcluster.Event) {
			if e.Done && strings.Contains(e.SQL, "INTO `shop`.`orders` ") {
				die()
			}
		})
		command(ts, []string{"staging", "promote"})(ctx)
	})
	testscript.Run(t, testscript.Params{Dir: dir, Setup: setUpScript, Cmds: commands})
}
