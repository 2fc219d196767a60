// Package harness runs the built srdlq binary against a cluster, for tests such as those in test/e2e and test/fault.
//
// A test package calls [Main] from its TestMain. A test starts with [Simulate] or [AnyCluster], creates jobs with
// [Cluster.CreateJob], and runs srdlq through [Cluster.Agent]. Whatever goes wrong in the harness fails the test.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/srdlq/srdlq"

var binary struct {
	once      sync.Once
	dir, path string
	err       error
}

// Main runs a package's tests, and then removes the binary that they built.
func Main(m *testing.M) {
	m.Run()
	if binary.dir != "" {
		_ = os.RemoveAll(binary.dir) // it is in the temporary directory
	}
}

// Binary returns the path of srdlq, which it builds on the first call. SRDLQ_TEST_BINARY names one to test instead.
func Binary(t *testing.T) string {
	t.Helper()
	binary.once.Do(func() {
		if binary.path = os.Getenv("SRDLQ_TEST_BINARY"); binary.path != "" {
			_, binary.err = os.Stat(binary.path)
		} else {
			binary.err = build(t)
		}
	})
	if binary.err != nil {
		t.Fatalf("build srdlq: %v", binary.err)
	}
	return binary.path
}

func build(t *testing.T) (err error) {
	if binary.dir, err = os.MkdirTemp("", "srdlq-test-"); err != nil { //nolint:usetesting // it outlives the test that builds it
		return err
	}
	binary.path = filepath.Join(binary.dir, "srdlq")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary.path, module+"/cmd/srdlq").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	// go test reuses a result until a file that the test looked at changes, so look at the binary's sources.
	const sources = `{{if and .Module .Module.Main}}{{$d := .Dir}}{{$d}}
{{range .EmbedFiles}}{{$d}}/{{.}}
{{end}}{{end}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", sources, module+"/cmd/srdlq").Output()
	for path := range strings.Lines(string(out)) {
		if file, err := os.Open(strings.TrimSpace(path)); err == nil {
			file.Close()
		}
	}
	return err
}

// Shared returns the path of a file in the directory shared, beside the checkout, for a test two levels down in it.
// Without the file it skips the test, or in CI fails it.
func Shared(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "..", "shared", name)
	if _, err := os.Stat(path); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}
