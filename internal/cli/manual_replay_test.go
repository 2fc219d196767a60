package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// replayScene leaves letters of $GROUP that now fit, and $RUN, which an outage has stopped.
const replayScene = `cluster 3.3
shop
job orders csv
srdlq collect
produce orders 0 1,1,much-longer-than-sixteen 2,2,much-longer-than-sixteen 3,3,much-longer-than-sixteen
round
srdlq collect
srdlq groups --json
capture GROUP '"group_id":"(\w+)"'
sql ALTER TABLE shop.orders MODIFY COLUMN note VARCHAR(64) NULL
fault refuse-writes shop
! srdlq replay --group $GROUP --limit 1 --execute
fault heal
srdlq runs --json
capture RUN '"run_id":"(\w+)"'
`

func TestTheCommandsOfTheReplayPageRun(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/replay.md")
	if err != nil {
		t.Fatal(err)
	}
	var commands []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		commands = append(commands, strings.ReplaceAll(block[1], "fixed.csv", "$WORK/fixed.csv"))
	}
	script := replayScene + strings.Join(commands, "") + "stdout '^2 +would be sent$'\n" // one of the three has been loaded by then
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "replay.txtar"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: setUpScript, Cmds: scriptCommands()})
}
