package errorlog_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	dl "github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks/errorlog"
)

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed later, and wins.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func awkwardText(extra ...string) *rapid.Generator[string] {
	pieces := append([]string{
		"a", "7", " ", ",", ", ", "'", `"`, `\`, "{", "}", "[", "\r", "\x00", "\xff", "六角", "Error: ", ". Row: ",
		" [meta: kafka partition: 1, offset: 2", "Error: " + badUTF8 + ". Row: x",
	}, extra...)
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8), func(p []string) string { return strings.Join(p, "") })
}

// drawRejection returns an entry as StarRocks would write it for such a job, and what it means.
func drawRejection(t *rapid.T, opts errorlog.Options) (string, errorlog.Entry) {
	value := awkwardText("\n", "\nError: ", "\n\n").Draw(t, "value")
	want := errorlog.Entry{Code: dl.TypeMismatch, Column: "c", PayloadKind: dl.PayloadRow}
	var row, end, lines string
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case kind == 0:
		want.Code, want.Message, want.PayloadKind, row = dl.NullViolation, notNull, dl.PayloadRendered, "[NULL, '"+value+"']"
	case kind == 1:
		want.Code, want.Message, want.PayloadKind = dl.TooLong, tooLong(value), dl.PayloadNone
	case opts.Format == "csv":
		field := `"` + strings.NewReplacer(`"`, `""`, `\`, `\\`).Replace(value) + `"`
		if end = "\n"; !opts.Quoted {
			value = awkwardText("]").Draw(t, "field")
			field, end = value, ""
		}
		if want.Message, row = badField(value), "1,"+field; kind == 2 {
			want.Code, want.Column, want.Message = dl.InvalidUTF8, "", badUTF8
		}
	case kind == 2:
		want.Message, want.PayloadKind, row = badCast(value), dl.PayloadRendered, "[1, '"+value+"']"
	default:
		object, _ := json.MarshalIndent(map[string]string{"c": value}, "", " ")
		want.Message, lines, row = ia+"Unable to cast string value to BIGINT. value="+value+", column=c", context, string(object)
		if rapid.Bool().Draw(t, "meta") {
			want.Partition, want.Offset = new(rapid.Int32Min(0).Draw(t, "partition")), new(rapid.Int64Min(0).Draw(t, "offset"))
			end = fmt.Sprintf(" [meta: kafka partition: %d, offset: %d]", *want.Partition, *want.Offset)
		}
	}
	if row != "" {
		want.Payload = []byte(row)
	}
	return entry(want.Message+lines, row+end), want
}

func TestWhatStarRocksWritesIsReadBack(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		opts := rapid.SampledFrom([]errorlog.Options{{Format: "csv"}, {Format: "csv", Quoted: true}, {Format: "json"}}).Draw(t, "job")
		var log strings.Builder
		var want []errorlog.Entry
		for range rapid.IntRange(1, 6).Draw(t, "entries") {
			text, e := drawRejection(t, opts)
			log.WriteString(text)
			want = append(want, e)
		}
		got, err := errorlog.Parse([]byte(log.String()), opts)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%q: %v (-want +got):\n%s", log.String(), err, diff)
		}
	})
}

func TestBothFormsOfAnyTupleShareAFingerprint(t *testing.T) {
	t.Parallel()
	item := rapid.OneOf(
		rapid.Map(awkwardText("\n", "]", "', '"), func(s string) string { return "'" + s + "'" }),
		rapid.SampledFrom([]string{"NULL", "-1.5", "inf", "2026-03-01 10:00:00", "[]", "['a',NULL]", "{k:'a, b'}", `{"a": "it's, so"}`, "true"}),
	)
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOfN(item, 1, 5).Draw(t, "items")
		logged, err := errorlog.Parse([]byte(entry(notNull, "["+strings.Join(items, ", ")+"]")), errorlog.Options{MaxEntries: 1})
		if err != nil || logged[0].Fingerprint() != errorlog.Record(notNull, []byte(strings.Join(items, ","))).Fingerprint() {
			t.Fatalf("fingerprints differ: %v", err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for i, path := range sampleLogs(f) {
		f.Add(read(f, path), uint8(i), uint8(i%3))
	}
	f.Fuzz(func(t *testing.T, log []byte, job, most uint8) {
		opts := errorlog.Options{
			Format:       []string{"", "csv", "json", "avro"}[job&3],
			RowDelimiter: []string{"", "\n", "\r\n", "|"}[job>>2&3],
			Quoted:       job&16 != 0, Committed: job&32 != 0, MaxEntries: int(most),
		}
		entries, err := errorlog.Parse(log, opts)
		if most > 0 && len(entries) > int(most) {
			t.Fatalf("%d entries, at most %d allowed", len(entries), most)
		}
		if errorlog.Check(log) == nil && opts == (errorlog.Options{}) && err != nil && !bytes.Contains(log, []byte("\r\n")) {
			t.Fatalf("Check passes what Parse refuses: %v", err)
		}
		unixLog := bytes.ReplaceAll(log, []byte("\r\n"), []byte("\n"))
		for _, e := range entries {
			if !bytes.Contains(log, e.Payload) && !bytes.Contains(unixLog, e.Payload) {
				t.Fatalf("payload %q is not in the log", e.Payload)
			}
			if !slices.Contains(dl.Codes(), e.Code) || (len(e.Payload) == 0) != (e.PayloadKind == dl.PayloadNone) || e.Fatal && opts.Committed {
				t.Fatalf("inconsistent entry %+v", e)
			}
		}
	})
}

// BenchmarkLinearTime reports the time per byte of a log against that of one an eighth its size.
// The ratio is near 1 for linear time, and would be near 8 for quadratic.
func BenchmarkLinearTime(b *testing.B) {
	for _, c := range []struct{ name, first, repeated string }{
		{"ordinary", "", entry(overflow+context, `{"c":300} [meta: kafka partition: 0, offset: 1]`)},
		{"open quotes", "", entry(badUTF8, `1,"a`)},
		{"open braces", "", entry(overflow, `{"a":{`)},
		{"open tuples", "", entry(notNull, "['a")},
		{"open values", "", entry("Value 'a", "b")},
		{"false lengths", "", entry(strings.Replace(badField("a"), "length: 1", "length: 9999", 1), "a")},
		{"row marks", "Error: Value 'a", ". Row: "},
		{"error lines", entry(notJSON, "{"), "Error: Value '\n"},
		{"context lines", entry(overflow, "{}") + "Error: " + overflow, context},
	} {
		b.Run(c.name, func(b *testing.B) {
			var logs [2][]byte
			for i, size := range []int{64 << 10, 512 << 10} {
				logs[i] = []byte(c.first + strings.Repeat(c.repeated, size/len(c.repeated)))
			}
			var perByte [2]float64
			for b.Loop() {
				for i, log := range logs {
					start := time.Now()
					if _, err := errorlog.Parse(log, errorlog.Options{MaxEntries: 51}); err != nil {
						b.Fatal(err)
					}
					perByte[i] += float64(time.Since(start)) / float64(len(log))
				}
			}
			b.ReportMetric(perByte[1]/perByte[0], "ratio")
			b.ReportMetric(perByte[1]/float64(b.N), "ns/byte")
		})
	}
}
