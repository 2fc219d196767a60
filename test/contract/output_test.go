package contract_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/republish"
)

var number = regexp.MustCompile(`^\d+$`)

// jsonKeys returns the path of every key in a value. A key that is a number, such as a partition's, is a star.
func jsonKeys(path string, value any) (keys []string) {
	switch value := value.(type) {
	case object:
		for key, inner := range value {
			key = path + "." + number.ReplaceAllString(key, "*")
			keys = append(append(keys, key), jsonKeys(key, inner)...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, jsonKeys(path+"[]", item)...)
		}
	}
	return keys
}

func TestWhatSrdlqWrites(t *testing.T) {
	t.Parallel()
	s := play(t)
	t.Run("JSON keys", func(t *testing.T) { pin(t, "json.txt", printedKeys(t, s)) })
	t.Run("Kafka headers", func(t *testing.T) { pin(t, "kafka.txt", append(republished(t), replayedHeaders(t, s)...)) })
	t.Run("tables", func(t *testing.T) { pin(t, "tables.txt", columns(s)) })
}

func printedKeys(t *testing.T, s *site) (keys []string) {
	t.Helper()
	for _, name := range commands(t, "srdlq") {
		command, ok := strings.CutSuffix(strings.TrimPrefix(name, "srdlq "), " --json")
		if ok && len(s.printed[command]) == 0 {
			t.Errorf("srdlq %s takes --json, and has printed none: run it in play", command)
		}
	}
	for command, lines := range s.printed {
		for _, line := range lines {
			keys = append(keys, jsonKeys(command+" ", line)...)
		}
	}
	return keys
}

// republished returns the headers of each style and the keys of the envelope, for a letter of which all is known.
func republished(t *testing.T) (names []string) {
	t.Helper()
	l := deadletter.Letter{
		ID: "1", JobName: "orders", Database: "shop", Table: "orders", Outcome: deadletter.OutcomeRejected, Code: deadletter.TooLong,
		Column: "note", Message: "too long", Payload: []byte("x"), PayloadKind: deadletter.PayloadMessage,
		Origin: deadletter.Origin{Topic: "orders", Partition: new(int32), Offset: new(int64), RowIndex: new(int32), Timestamp: time.Unix(1, 0), Key: []byte("k")},
	}
	for _, style := range []republish.Style{republish.Connect, republish.Streams, republish.Spring, republish.None} {
		for _, h := range (republish.Format{Headers: style}).Record(l).Headers {
			names = append(names, fmt.Sprintf("header %s %s", style, h.Key))
		}
	}
	l.Origin.Headers = []deadletter.Header{{Key: "trace"}}
	return append(names, jsonKeys("envelope ", decode(t, string(republish.Format{Envelope: true}.Record(l).Value))[0])...)
}

func replayedHeaders(t *testing.T, s *site) (names []string) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.KafkaAddr()), kgo.ConsumeTopics("repaired"))
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fetches := client.PollRecords(ctx, 1)
	must(t, fetches.Err())
	for _, h := range fetches.Records()[0].Headers {
		if h.Key != "trace" { // the message's own
			names = append(names, "header replay "+h.Key)
		}
	}
	return names
}

// columns leaves out the types of a view, which are the cluster's to infer.
func columns(s *site) (names []string) {
	for _, table := range s.tables("BASE TABLE") {
		for _, c := range s.query("DESC dlq.`" + table + "`") {
			names = append(names, fmt.Sprintf("table %s.%s %s null=%s key=%s", table, c["Field"], strings.ToLower(c["Type"]), strings.ToLower(c["Null"]), c["Key"]))
		}
	}
	for _, view := range s.tables("VIEW") {
		for _, c := range s.query("DESC dlq.`" + view + "`") {
			names = append(names, fmt.Sprintf("view %s.%s", view, c["Field"]))
		}
	}
	return names
}
