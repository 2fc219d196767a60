package contract_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/test/simcluster"
)

// broker is what the jobs name. Like the BEs' names it is of no machine, and the config maps it to the simulator.
const broker = "kafka:9092"

// site is a simulated cluster and an installation of srdlq.
type site struct {
	*simcluster.Cluster
	t             *testing.T
	dir, stateDir string
	settings      string              // more lines of the config
	printed       map[string][]object // by command, all that it has printed as JSON
}

type object = map[string]any

// newSite sets the cluster's clock, which is the one that srdlq goes by, so that today's date plays no part.
func newSite(t *testing.T, now time.Time) *site {
	t.Helper()
	c, err := simcluster.Start(simcluster.Options{BEs: 1, InternalHosts: true, Partitions: 1})
	must(t, err)
	t.Cleanup(c.Close)
	c.Advance(now.Sub(c.Now()))
	dir := t.TempDir()
	return &site{Cluster: c, t: t, dir: dir, stateDir: filepath.Join(dir, "state"), printed: map[string][]object{}}
}

// srdlq runs a command, which must exit with a code, and returns its output.
func (s *site) srdlq(code int, args ...string) string {
	s.t.Helper()
	host, port, err := net.SplitHostPort(s.BEs()[0].HTTP)
	must(s.t, err)
	file := filepath.Join(s.dir, "srdlq.yaml")
	must(s.t, os.WriteFile(file, fmt.Appendf(nil, `state_dir: %q
starrocks: {addresses: [%q], http_addresses: [%q], host_rewrites: [{from: "*", to: "%s:%s"}]}
kafka:
  clusters: [{brokers: ["*"], addresses: [%q]}]
%s`, s.stateDir, s.SQLAddr(), s.HTTPAddr(), host, port, s.KafkaAddr(), s.settings), 0o600))
	var stdout, stderr bytes.Buffer
	if got := (cli.Process{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr}).Run(s.t.Context(), append(args, "--config", file)); got != code {
		s.t.Fatalf("srdlq %v: exit code %d\n%.2000s%.2000s", args, got, &stdout, &stderr)
	}
	return stdout.String()
}

// json runs a command, such as "staging plan", with --json.
func (s *site) json(code int, command string, args ...string) []object {
	s.t.Helper()
	lines := decode(s.t, s.srdlq(code, slices.Concat(strings.Fields(command), args, []string{"--json"})...))
	s.printed[command] = append(s.printed[command], lines...)
	return lines
}

func decode(t *testing.T, jsonLines string) (objects []object) {
	t.Helper()
	for line := range strings.Lines(jsonLines) {
		var o object
		must(t, json.Unmarshal([]byte(line), &o))
		objects = append(objects, o)
	}
	return objects
}

func (s *site) query(sql string) []simcluster.Row {
	s.t.Helper()
	rows, err := s.Query(sql)
	must(s.t, err)
	return rows
}

// tables names the store's tables or its views, by their table_type.
func (s *site) tables(kind string) (names []string) {
	s.t.Helper()
	for _, row := range s.query("SELECT table_name AS n FROM information_schema.tables WHERE table_schema = 'dlq' AND table_type = '" + kind + "' ORDER BY table_name") {
		names = append(names, row["n"])
	}
	return names
}
