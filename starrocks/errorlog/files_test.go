package errorlog_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	dl "github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

func read(t testing.TB, path string) []byte {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func parse(t testing.TB, log string, opts errorlog.Options) []errorlog.Entry {
	t.Helper()
	entries, err := errorlog.Parse([]byte(log), opts)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func sampleLogs(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.log")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no logs in testdata: %v", err)
	}
	return paths
}

type wantLine struct {
	Code      dl.Code        `json:"error_code"`
	Column    string         `json:"error_column"`
	Payload   string         `json:"payload"`
	Encoding  dl.Encoding    `json:"payload_encoding"`
	Kind      dl.PayloadKind `json:"payload_kind"`
	Topic     string         `json:"kafka_topic"`
	Partition *int32         `json:"kafka_partition"`
	Offset    *int64         `json:"kafka_offset"`
	Fatal     bool           `json:"fatal"`
}

func wantLines(t *testing.T, logPath string) (want []wantLine) {
	t.Helper()
	for line := range bytes.Lines(read(t, strings.TrimSuffix(logPath, ".log")+".want.jsonl")) {
		var w wantLine
		if err := json.Unmarshal(line, &w); err != nil {
			t.Fatal(err)
		}
		want = append(want, w)
	}
	return want
}

func expectLines(t *testing.T, log string, want []wantLine) {
	t.Helper()
	var got []wantLine
	for _, e := range parse(t, log, errorlog.Options{}) {
		if e.Message == "" || strings.Contains(e.Message, "be/src/") || strings.Contains(e.Message, "\r") {
			t.Errorf("message is %q", e.Message)
		}
		payload, encoding := dl.Encode(e.Payload)
		got = append(got, wantLine{e.Code, e.Column, payload, encoding, e.PayloadKind, e.Topic, e.Partition, e.Offset, e.Fatal})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSampleLogsParseAlikeHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	saves := map[string]func(string) string{
		"as served":            func(s string) string { return s },
		"no final newline":     func(s string) string { return strings.TrimRight(s, "\n") },
		"no trailing spaces":   strings.NewReplacer(" \n", "\n").Replace,
		"BOM":                  func(s string) string { return "\uFEFF" + s },
		"CRLF":                 crlf,
		"BOM, CRLF, no ending": func(s string) string { return "\uFEFF" + crlf(strings.TrimRight(s, "\n")) },
		"empty lines around":   func(s string) string { return "\n\n" + s + "\n\n" },
	}
	for _, path := range sampleLogs(t) {
		for name, save := range saves {
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				expectLines(t, save(string(read(t, path))), wantLines(t, path))
			})
		}
	}
}

func TestJoinedLogsGiveTheEntriesOfEach(t *testing.T) {
	t.Parallel()
	for _, a := range sampleLogs(t) {
		for _, b := range sampleLogs(t) {
			expectLines(t, string(read(t, a))+"\n"+string(read(t, b)), append(wantLines(t, a), wantLines(t, b)...))
		}
	}
}

func TestOutputOfRealServers(t *testing.T) {
	t.Parallel()
	const dir = "../../../shared/recorded"
	paths, _ := filepath.Glob(dir + "/*.log")
	if len(paths) == 0 {
		if os.Getenv("CI") == "true" {
			t.Fatalf("no logs in %s", dir)
		}
		t.Skipf("no logs in %s", dir)
	}
	want := map[string][]string{
		"faq-csv.log":               {"COLUMN_COUNT  row", "COLUMN_COUNT  row", "COLUMN_COUNT  row"},
		"quick-start-multiline.log": {"COLUMN_COUNT  row"},
		"sql-test-avro.log":         {"OUT_OF_RANGE id row", "TOO_LONG name row"},
		"sql-test-loads.log":        {"NO_PARTITION  rendered", "NULL_VIOLATION k1 rendered"},
	}
	for _, path := range paths {
		log := read(t, path)
		if err := errorlog.Check(log); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		var got []string
		var rebuilt strings.Builder
		for _, e := range parse(t, string(log), errorlog.Options{}) {
			got = append(got, string(e.Code)+" "+e.Column+" "+string(e.PayloadKind))
			rebuilt.WriteString(entry(e.Message, string(e.Payload)))
			if e.Fatal {
				t.Errorf("%s: %s is fatal", path, e.Code)
			}
		}
		if diff := cmp.Diff(want[filepath.Base(path)], got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
		if rebuilt.String() != string(log) {
			t.Errorf("%s: the entries do not add up to the log", path)
		}
	}
}

func TestTextThatIsNoLogIsNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		body string
		want error
		says string
	}{
		{string(read(t, "testdata/expired.notalog")), errorlog.ErrMissing, "expired"},
		{string(read(t, "testdata/unreachable.notalog")), errorlog.ErrUnreachable, "could not download"},
		{"", errorlog.ErrNotALog, "empty"},
		{"\uFEFF\r\n", errorlog.ErrNotALog, "empty"},
		{"<!DOCTYPE html><p>secret", errorlog.ErrNotALog, "HTML"},
		{`{"Status":"secret"}`, errorlog.ErrNotALog, "JSON"},
		{"file path is not allowed: /secret", errorlog.ErrNotALog, "outside"},
		{"error log can only be file.", errorlog.ErrNotALog, "directory"},
		{"parameter file not specified in url.", errorlog.ErrNotALog, "?file="},
		{"Error: secret gateway\n", errorlog.ErrNotALog, "no row"},
		{"\xff\xfeE\x00r\x00", errorlog.ErrNotALog, "UTF-16"},
		{"Error:\u00a0secret. Row: 1\n", errorlog.ErrNotALog, "no-break spaces"},
		{"\x1b[31mError: secret. Row: 1\x1b[0m\n", errorlog.ErrNotALog, "colour codes"},
		{"1,secret\n", errorlog.ErrNotALog, "text/plain"},
	} {
		entries, parseErr := errorlog.Parse([]byte(c.body), errorlog.Options{})
		for _, err := range []error{errorlog.Check([]byte(c.body)), parseErr} {
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "secret") || entries != nil {
				t.Errorf("%q: got %d entries and %v, want %v that says %q", c.body, len(entries), err, c.want, c.says)
			}
		}
	}
}

func TestCheckSeesEveryCutInsideALine(t *testing.T) {
	t.Parallel()
	for _, path := range sampleLogs(t) {
		log := read(t, path)
		if err := errorlog.Check(log); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		for n := len("Error: "); n < len(log); n++ {
			if err := errorlog.Check(log[:n]); log[n-1] != '\n' && !errors.Is(err, errorlog.ErrCutShort) {
				t.Fatalf("%s cut to %d bytes: %v", path, n, err)
			}
		}
	}
}

func TestAFailedDownloadAmongJoinedLogsIsReportedAndIsNoRow(t *testing.T) {
	t.Parallel()
	log := entry(badUTF8, "1,\xff")
	for file, want := range map[string]error{"expired": errorlog.ErrMissing, "unreachable": errorlog.ErrUnreachable} {
		note := string(read(t, "testdata/"+file+".notalog"))
		for _, parts := range [][]string{{note, log, log}, {log, note, note, log}, {log, log, note}} {
			body := []byte(strings.Join(parts, "\n"))
			entries, err := errorlog.Parse(body, errorlog.Options{})
			if !errors.Is(err, want) || !errors.Is(errorlog.Check(body), want) || !cmp.Equal(payloads(entries), []string{"1,\xff", "1,\xff"}) {
				t.Errorf("%q: got %q and %v", body, payloads(entries), err)
			}
		}
	}
}
