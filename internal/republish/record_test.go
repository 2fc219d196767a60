package republish_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/internal/republish"
	"github.com/srdlq/srdlq/starrocks"
)

func sample() deadletter.Letter {
	at := time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)
	return deadletter.Letter{
		ID: "a1", GroupID: "g1", Database: "shop", JobName: "orders", Table: "sales", RejectedAt: at.Add(5 * time.Second),
		Outcome: deadletter.OutcomeRejected, Code: deadletter.TypeMismatch, Column: "qty", Message: "not a number",
		Payload: []byte("7,many"), PayloadKind: deadletter.PayloadMessage,
		Origin: deadletter.Origin{
			Topic: "in", Partition: new(int32(3)), Offset: new(int64(258)), RowIndex: new(int32(0)), Timestamp: at,
			Key: []byte{0xff}, Headers: []deadletter.Header{{Key: "trace", Value: []byte("t1")}},
		},
	}
}

func headersOf(r *kafka.Record) (lines []string) {
	for _, h := range r.Headers {
		lines = append(lines, h.Key+"="+string(h.Value))
	}
	return lines
}

func header(r *kafka.Record, key string) string {
	for _, h := range r.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

// manual returns the page, and its blocks of code in a language.
func manual(t *testing.T, language string) (page string, blocks []string) {
	text, err := os.ReadFile("../../docs/republish.md")
	must(t, err)
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(block[1]))
	}
	return string(text), blocks
}

func TestEachStyleHasItsOwnNamesAndEncodings(t *testing.T) {
	t.Parallel()
	page, _ := manual(t, "")
	own := []string{
		"srdlq.id=a1", "srdlq.job=shop.orders", "srdlq.table=sales", "srdlq.column=qty", "srdlq.outcome=rejected",
		"srdlq.payload.kind=message", "srdlq.row.index=0", "srdlq.timestamp=1767323040000",
	}
	for style, c := range map[republish.Style]struct {
		prefix  string
		headers []string
	}{
		republish.None: {},
		republish.Connect: {"__connect.errors.", []string{
			"topic=in", "partition=3", "offset=258", "connector.name=shop.orders", "stage=TASK_PUT",
			"exception.class.name=TYPE_MISMATCH", "exception.message=not a number",
		}},
		republish.Streams: {"__streams.errors.", []string{"topic=in", "partition=3", "offset=258", "exception=TYPE_MISMATCH", "message=not a number"}},
		republish.Spring: {"kafka_dlt-", []string{
			"original-topic=in", "original-partition=\x00\x00\x00\x03", "original-offset=\x00\x00\x00\x00\x00\x00\x01\x02",
			"original-timestamp=\x00\x00\x01\x9b\x7c\xa9\x79\x00", "exception-fqcn=TYPE_MISMATCH", "exception-message=not a number",
		}},
	} {
		want := []string{"trace=t1"}
		for _, h := range c.headers {
			want = append(want, c.prefix+h)
		}
		got := republish.Format{Headers: style}.Record(sample())
		if diff := cmp.Diff(append(want, own...), headersOf(got)); diff != "" || string(got.Value) != "7,many" || string(got.Key) != "\xff" {
			t.Errorf("%s: %q, %q\n%s", style, got.Key, got.Value, diff)
		}
		for _, h := range got.Headers[1:] {
			if !strings.Contains(page, "`"+strings.TrimPrefix(h.Key, c.prefix)+"`") {
				t.Errorf("the manual lacks %s", h.Key)
			}
		}
	}
}

func TestWhatIsUnknownIsLeftOut(t *testing.T) {
	t.Parallel()
	for _, style := range []republish.Style{republish.Connect, republish.Streams, republish.Spring} {
		l := sample()
		l.Origin, l.Column, l.Payload = deadletter.Origin{}, "", nil
		got := republish.Format{Headers: style}.Record(l)
		if found := regexp.MustCompile(`(topic|partition|offset|timestamp|index|column)=`).FindString(strings.Join(headersOf(got), " ")); found != "" {
			t.Errorf("%s has %s", style, found)
		}
		if got.Key != nil || got.Value == nil {
			t.Errorf("%s has the key %q, or is a tombstone", style, got.Key)
		}
	}
}

func TestErrorHeadersNeverPileUp(t *testing.T) {
	t.Parallel()
	l := sample()
	l.Message = strings.Repeat("値", 20_000)
	first := republish.Format{Headers: republish.Connect}.Record(l)
	var last *kafka.Record
	for _, style := range []republish.Style{republish.Connect, republish.Spring, republish.Streams, republish.Connect} {
		last, l.Origin.Headers = republish.Format{Headers: style}.Record(l), nil
		for _, h := range last.Headers {
			l.Origin.Headers = append(l.Origin.Headers, deadletter.Header(h))
		}
	}
	if diff := cmp.Diff(headersOf(first), headersOf(last)); diff != "" {
		t.Error(diff)
	}
	if message := header(last, "__connect.errors.exception.message"); len(message) > 4096 || len(message) < 4090 || !utf8.ValidString(message) {
		t.Errorf("the message has %d bytes, or is cut inside a character", len(message))
	}
}

func TestTheEnvelopeIsAsInTheManual(t *testing.T) {
	t.Parallel()
	_, want := manual(t, "json")
	format := republish.Format{Headers: republish.Connect, Envelope: true}
	if got := format.Record(sample()); string(got.Value) != want[0] || header(got, "srdlq.id") != "a1" {
		t.Errorf("got %s", got.Value)
	}
	l := sample()
	l.Payload = []byte{0, 0xfe}
	if got := string(format.Record(l).Value); !strings.Contains(got, `"payload":"AP4=","payload_encoding":"base64"`) {
		t.Errorf("got %s", got)
	}
}

func TestAnyJobsNamesMakeAValidTopic(t *testing.T) {
	t.Parallel()
	job := starrocks.Job{Database: "商店", Name: "a {job}%", Table: "t-1", Source: starrocks.Source{Type: "KAFKA", Topic: "in.v1", Brokers: []string{"k:1"}}}
	if to, ok := (republish.Target{Topic: "{topic}-{db}.{table}.{job}"}).For(job); !ok || to.Topic != "in.v1-__.t-1.a__job__" || to.Brokers[0] != "k:1" {
		t.Errorf("got %+v", to)
	}
}

func TestTheConfigIsChecked(t *testing.T) {
	t.Parallel()
	_, examples := manual(t, "yaml")
	for yaml, want := range map[string]string{
		examples[0]: "",
		`republish: {topic: "{topic}", brokers: "k1,k2", headers: Spring}`: "",
		`republish: {topic: "{topic}"}`:                                    "is the topic that each job consumes",
		`republish: {topic: "{database}.dlq"}`:                             "only {topic}, {db}, {table} and {job}",
		`republish: {topic: "dead letters"}`:                               "ASCII letters",
		`republish: {brokers: k1}`:                                         "republish.topic must be set too",
		`republish: {topic: x, headers: flink}`:                            "must be one of connect, streams, spring, none",
		"republish:\n  topic: {topic}.dlq":                                 "quotes around a value that starts with",
		"republish:\n  topic: {job}":                                       "put it in quotes",
	} {
		file := filepath.Join(t.TempDir(), "srdlq.yaml")
		must(t, os.WriteFile(file, []byte(yaml), 0o600))
		if _, err := config.Load(config.Sources{File: file}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", yaml, err)
		}
	}
}
