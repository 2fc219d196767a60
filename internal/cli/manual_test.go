package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/srdlq/srdlq/internal/cli"
)

const project = "../../"

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(project + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// blocksOf returns the text of a page's code blocks in one language.
func blocksOf(page, language string) (blocks []string) {
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, m[1])
	}
	return blocks
}

// everydayScene has letters that now fit, among them $ID, and a gap.
const everydayScene = `cluster 3.5
shop
job orders csv
env SRDLQ_CONFIG=$WORK/srdlq.yaml
srdlq collect
produce orders 0 -n 60 1,1,much-longer-than-sixteen
round
srdlq collect
sql ALTER TABLE shop.orders MODIFY COLUMN note VARCHAR(64) NULL
srdlq list
capture ID '^(\w{12}) '
`

const everydayFiles = `-- srdlq.yaml --
kafka: {budget: {letters: 1}}
metrics: {listen: "off"}
-- error_log_1a2b_3c4d --
Error: Invalid UTF-8 row. Row: 1,2
`

func TestTheCommandsOfTheEverydayPagesRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	asScript := strings.NewReplacer(
		"srdlq run\n", "start run\nawait shop.orders status\nfinish\n",
		"srdlq parse --json < error_log", "input error_log_1a2b_3c4d\nsrdlq parse --json # ",
		" error_log", " $WORK/error_log",
	)
	for _, path := range []string{"README.md", "docs/commands.md", "docs/recovery.md"} {
		page, script := readPage(t, path), ""
		for line := range strings.Lines(strings.Join(blocksOf(page, "sh"), "")) {
			if strings.HasPrefix(line, "srdlq ") {
				script += asScript.Replace(line)
			}
		}
		if script == "" {
			t.Fatalf("%s has lost its examples", path)
		}
		for _, query := range blocksOf(page, "sql") {
			script += "sql '" + strings.NewReplacer("'", "''", "\n", " ").Replace(query) + "'\nstdout .\n"
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)+".txtar"), []byte(everydayScene+script+everydayFiles), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: setUpScript, Cmds: scriptCommands()})
}

func TestEveryCommandAndPageIsListed(t *testing.T) {
	t.Parallel()
	var help strings.Builder
	cli.Process{Stdout: &help, Stderr: &help}.Run(t.Context(), []string{"--help"})
	commands, listed := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(help.String(), -1), readPage(t, "docs/commands.md")
	if len(commands) < 20 {
		t.Fatalf("the help names %d commands:\n%s", len(commands), &help)
	}
	for _, command := range commands {
		if name := command[1]; name != "help" && !regexp.MustCompile("(?m)^\\| [^|]*`"+name+"[` ]").MatchString(listed) {
			t.Errorf("docs/commands.md has no row for %s", name)
		}
	}
	pages, _ := filepath.Glob(project + "docs/*.md")
	for _, page := range pages {
		if link := "(docs/" + filepath.Base(page) + ")"; !strings.Contains(readPage(t, "README.md"), link) {
			t.Errorf("README.md has no link to %s", link)
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(project + "docs/*.md")
	for _, page := range append(pages, project+"README.md", project+"CONTRIBUTING.md") {
		page = strings.TrimPrefix(page, project)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(readPage(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(project + target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !hasHeading(readPage(t, target), link[2]) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		if "#"+strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}
