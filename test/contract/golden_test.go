package contract_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pin compares a set of names with a golden file, which has one on each line.
func pin(t *testing.T, file string, names []string) {
	t.Helper()
	path := filepath.Join("testdata", file)
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) == 0 || t.Failed() {
		t.Fatalf("found %d names for %s", len(names), path)
	}
	if *update {
		must(t, os.WriteFile(path, []byte(strings.Join(names, "\n")+"\n"), 0o644))
	}
	text, err := os.ReadFile(path)
	must(t, err)
	pinned := strings.Split(strings.TrimSpace(string(text)), "\n")
	if gone := without(pinned, names); len(gone) > 0 {
		t.Errorf("%s has these, and srdlq no longer does. A removal or a rename breaks users: keep the old name working.\n\t%s", path, strings.Join(gone, "\n\t"))
	}
	if added := without(names, pinned); len(added) > 0 {
		t.Errorf("%s lacks these. They become a promise, since a removal or a rename breaks users: if they are to stay, run go test ./test/contract -update\n\t%s",
			path, strings.Join(added, "\n\t"))
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}
