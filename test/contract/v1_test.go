package contract_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

const (
	v1           = "testdata/v1"
	statementEnd = ";\n\n"
)

// readings are the commands that between them print every letter, decision, run, gap and mute.
var readings = []string{"export", "groups", "runs", "coverage", "mute"}

// dump is store.json.gz.
type dump struct {
	At      time.Time                      `json:"at"`      // when the agent stopped, by the cluster's clock
	Tables  map[string][]map[string]string `json:"tables"`  // rows without their NULLs
	Printed map[string][]object            `json:"printed"` // what the release that wrote them printed, by command
	Spooled []string                       `json:"spooled"` // the rejected rows of shop.orders that only the spool has
}

// openV1 returns a cluster with the store, an hour after its agent stopped, and upgrades it as a user would.
// The jobs, their logs and their topics are gone.
func openV1(t *testing.T) (*site, dump) {
	t.Helper()
	file, err := os.Open(v1 + "/store.json.gz")
	must(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	must(t, err)
	var d dump
	must(t, json.NewDecoder(unpacked).Decode(&d))
	ddl, err := os.ReadFile(v1 + "/schema.sql")
	must(t, err)

	s := newSite(t, d.At.Add(time.Hour))
	must(t, s.Exec(strings.Split(strings.TrimSuffix(string(ddl), statementEnd), statementEnd)...))
	for table, rows := range d.Tables {
		for _, row := range rows {
			var names []starrocks.Raw
			var values []string
			for name, value := range row {
				names, values = append(names, starrocks.Name(name)), append(values, value)
			}
			must(t, s.Exec(string(starrocks.SQL("INSERT INTO ? (?) VALUES (?)", starrocks.Name("dlq", table), names, values))))
		}
	}
	s.srdlq(0, "schema", "--execute")
	return s, d
}

// differs says where a value no longer holds what an old one did. It may have gained keys.
func differs(path string, old, now any) string {
	switch old := old.(type) {
	case object:
		now, _ := now.(object)
		for _, key := range slices.Sorted(maps.Keys(old)) {
			if d := differs(path+"."+key, old[key], now[key]); d != "" {
				return d
			}
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(old) {
			return fmt.Sprintf("%s has %d items, and had %d", path, len(now), len(old))
		}
		for i := range old {
			if d := differs(fmt.Sprintf("%s[%d]", path, i), old[i], now[i]); d != "" {
				return d
			}
		}
	default:
		if old != now {
			return fmt.Sprintf("%s is %.200q, and was %.200q", path, fmt.Sprint(now), fmt.Sprint(old))
		}
	}
	return ""
}

// wantKept fails unless each old line is among those of now, which has so many more.
func wantKept(t *testing.T, command string, old, now []object, more int) {
	t.Helper()
	if len(old) == 0 || len(now) != len(old)+more {
		t.Fatalf("%s prints %d lines, and printed %d", command, len(now), len(old))
	}
	for i, line := range old {
		if !slices.ContainsFunc(now, func(o object) bool { return differs("", line, o) == "" }) {
			if same := slices.IndexFunc(now, func(o object) bool { return o["id"] != nil && o["id"] == line["id"] }); same >= 0 {
				i = same
			}
			t.Errorf("a store of version 1 no longer reads the same: %s", differs(fmt.Sprintf("%s[%d]", command, i), line, now[i]))
		}
	}
}

func TestAStoreOfVersion1ReadsAsItDid(t *testing.T) {
	t.Parallel()
	s, d := openV1(t)
	for command, old := range d.Printed {
		wantKept(t, command, old, s.json(0, command), 0)
	}
	if letters, all := len(d.Printed["export"]), len(d.Printed["runs"]); letters != len(d.Tables["dead_letters"]) || all != len(d.Tables["runs"]) {
		t.Errorf("only %d letters and %d runs were compared", letters, all)
	}
	for _, run := range d.Tables["runs"] {
		s.srdlq(0, "runs", run["run_id"])
	}
	for _, decision := range d.Tables["triage"] {
		s.srdlq(0, "show", decision["id"])
	}
	for _, view := range s.tables("VIEW") {
		if len(s.query("SELECT * FROM dlq.`"+view+"`")) == 0 {
			t.Errorf("view %s is empty", view)
		}
	}
}

func TestASpoolOfVersion1ReachesTheStore(t *testing.T) {
	t.Parallel()
	s, d := openV1(t)
	must(t, os.CopyFS(s.stateDir, os.DirFS(v1+"/spool")))
	s.settings = "  recover: false\n" // the spool is the only evidence
	s.srdlq(0, "collect")

	letters := s.json(0, "export")
	// The spool also has logs that were stored before, one with a row that has been erased since.
	old := d.Printed["export"]
	for i, l := range old {
		if l["status"] == "blocking" {
			old[i] = object{"id": l["id"], "status": "cleared"} // its job is gone
		}
	}
	wantKept(t, "export", old, letters, len(d.Spooled))
	for _, row := range d.Spooled {
		if !slices.ContainsFunc(letters, func(l object) bool { return l["payload"] == row && l["status"] == "open" }) {
			t.Errorf("no open letter has %q", row)
		}
	}
	var want []object
	for _, job := range d.Printed["coverage"] {
		account := object{"job_name": job["job_name"], "rejected": job["rejected"], "captured": job["captured"], "missing": job["missing"]}
		if want = append(want, account); job["job_name"] == "orders" {
			account["rejected"], account["captured"] = job["rejected"].(float64)+float64(len(d.Spooled)), job["captured"].(float64)+float64(len(d.Spooled))
		}
	}
	wantKept(t, "coverage", want, s.json(0, "coverage"), 0)
	if logs, _ := filepath.Glob(filepath.Join(s.stateDir, "logs", "*")); logs != nil {
		t.Errorf("still in the spool: %v", logs)
	}
}
