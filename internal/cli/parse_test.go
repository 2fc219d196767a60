package cli_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/internal/cli"
)

func TestParseNamesLineEndsThatCouldBeAnEditors(t *testing.T) {
	t.Parallel()
	const entry = "Error: The field (name = id, pos = 0) is out of range. Type: INT, Value length: 1, Value: x. Row: x,1"
	for _, c := range []struct {
		log           string
		code, entries int
		note          string
	}{
		{"\uFEFF" + entry + "\r\n" + entry + "\r\n", 0, 2, ""},
		{entry + "\r" + entry + "\r", 1, 0, "CR alone"},
		{entry + "\r\n" + entry + "\n", 0, 2, "kept as data"},
		{entry + "\n   \n", 0, 1, "kept as data"},
	} {
		var stdout, stderr strings.Builder
		code := cli.Run(t.Context(), []string{"parse", "--json"}, strings.NewReader(c.log), &stdout, &stderr)
		if code != c.code || strings.Count(stdout.String(), "\n") != c.entries || !strings.Contains(stderr.String(), c.note) || (stderr.Len() == 0) != (c.note == "") {
			t.Errorf("%q gives exit %d, %s%s", c.log, code, &stdout, &stderr)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	if code := cli.Run(t.Context(), []string{"version"}, nil, fullDisk{}, &stderr); code != 1 || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("exit %d, %s", code, &stderr)
	}
}
