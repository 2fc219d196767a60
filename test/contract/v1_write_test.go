package contract_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/store"
)

var rewriteV1 = flag.Bool("rewrite-v1", false, "make testdata/v1 anew; never once version 1 has been released")

// TestRewriteV1 is not parallel, so it ends before the files are read.
func TestRewriteV1(t *testing.T) {
	if !*rewriteV1 {
		t.Skip("needs -rewrite-v1")
	}
	if store.SchemaVersion != 1 {
		t.Fatal("this release does not write version 1")
	}
	s := play(t)
	d := dump{Tables: map[string][]map[string]string{}, Printed: map[string][]object{}}
	for _, table := range s.tables("BASE TABLE") {
		for _, row := range s.query("SELECT * FROM dlq.`" + table + "`") {
			d.Tables[table] = append(d.Tables[table], row)
		}
		if d.Tables[table] == nil {
			t.Errorf("table %s has no rows: give it some in play", table)
		}
	}
	for _, command := range readings {
		d.Printed[command] = s.json(0, command)
	}

	// The store then goes down, so that what is rejected next gets no further than the spool.
	d.Spooled = []string{"7,seven,spooled", "8,spooled"}
	s.RefuseWrites("dlq")
	s.produce("orders", append(d.Spooled, "9,9,fine")...)
	s.Advance(time.Minute)
	s.Round()
	s.srdlq(1, "collect")
	d.At = s.Now()

	data, err := json.Marshal(d)
	must(t, err)
	data = s.anonymous(data)
	spool := fstest.MapFS{}
	must(t, fs.WalkDir(os.DirFS(s.stateDir), ".", func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || path == "lock" {
			return err
		}
		text, err := os.ReadFile(filepath.Join(s.stateDir, path))
		spool[path] = &fstest.MapFile{Data: s.anonymous(text)}
		return err
	}))
	if t.Failed() {
		return
	}

	var packed bytes.Buffer // one payload is over a megabyte
	w := gzip.NewWriter(&packed)
	_, err = w.Write(data)
	must(t, err)
	must(t, w.Close())
	must(t, os.RemoveAll(v1))
	must(t, os.CopyFS(v1+"/spool", spool))
	must(t, os.WriteFile(v1+"/store.json.gz", packed.Bytes(), 0o644))
	must(t, os.WriteFile(v1+"/schema.sql", []byte(strings.Join(store.New(nil, store.Options{ReplicationNum: 1}).Statements(), statementEnd)+statementEnd), 0o644))
}

// anonymous replaces the names of this machine and its user, and fails the test if one is left.
func (s *site) anonymous(data []byte) []byte {
	s.t.Helper()
	host, err := os.Hostname()
	must(s.t, err)
	text := strings.NewReplacer(host+":"+s.stateDir, "agent-1:/var/lib/srdlq", runs.LocalActor(), "oncall@ops", host+":recover:", "ops:recover:").Replace(string(data))
	if at := regexp.MustCompile(`\b` + regexp.QuoteMeta(host) + `\b|127\.0\.0\.1|` + regexp.QuoteMeta(s.dir)).FindStringIndex(text); at != nil {
		s.t.Errorf("the files would name this machine: %.160s", text[max(at[0]-80, 0):])
	}
	return []byte(text)
}
