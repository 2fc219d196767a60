package contract_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// play runs every command that prints JSON, on a day that leaves rows in every table of the store.
func play(t *testing.T) *site {
	t.Helper()
	s := newSite(t, time.Date(2025, 3, 4, 10, 0, 0, 0, time.UTC))
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	t.Cleanup(receiver.Close)
	must(t, os.MkdirAll(s.stateDir, 0o700))
	must(t, os.WriteFile(filepath.Join(s.stateDir, "holder"), []byte("agent-1"), 0o600))
	must(t, s.Exec("CREATE DATABASE shop", "CREATE USER reader",
		`CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NULL, note VARCHAR(16) NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")`))
	s.createJob("orders", `COLUMNS TERMINATED BY ","`, "csv")
	for _, name := range []string{"events", "clicks", "stalled", "skipped", "returns"} {
		s.createJob(name, "", "json")
	}
	s.Round()
	s.json(0, "version")
	s.json(0, "staging plan", "--job", "shop.returns", "--execute")
	s.json(0, "selftest", "--brokers", broker)
	s.json(1, "selftest", "--brokers", broker, "--starrocks", "reader@"+s.SQLAddr(), "--execute") // which ends at once, with one result

	settings := fmt.Sprintf(`republish: {topic: "{topic}.dlq"}
alerts: {receivers: [{name: oncall, type: webhook, url: %q}]}
staging: {jobs: [{job: shop.returns_staging, target: orders, contracts: [{name: has_note, check: "note IS NOT NULL", action: warn}]}]}
`, receiver.URL)
	s.settings = "  recover: false\n" + settings
	s.srdlq(0, "collect")
	s.reject()
	s.json(0, "staging promote")
	s.srdlq(0, "collect")
	must(t, s.DeleteRecords("clicks", 0, 60)) // its gap stays
	s.settings = settings
	s.json(0, "recover", "--job", "shop.events", "--execute")
	s.srdlq(0, "collect")
	s.triage()
	s.repairJobs()
	s.read()
	return s
}

func (s *site) createJob(name, clauses, format string) {
	s.t.Helper()
	must(s.t, s.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.%s ON orders %s PROPERTIES ("format" = %q, "strict_mode" = "true", "max_error_number" = "1000")
		FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %[1]q, "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, name, clauses, format, broker)))
}

func (s *site) produce(topic string, values ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}}})
	}
	must(s.t, s.ProduceRecords(records...))
}

func (s *site) reject() {
	s.t.Helper()
	const good = `{"id":1,"amount":1}`
	burst := append(slices.Repeat([]string{`{"id":2,"amount":"$5"}`}, 60), good)
	s.produce("orders", "1,1,fine", "2,abc,it's 日本\\", "3,xyz,alice@x.example", "4,1,\xff", "5,1", `\N,1,no id`)
	s.produce("events", append(burst, `{"id":3,"amount":`)...)
	s.produce("clicks", burst...)
	s.produce("stalled", "not json")
	s.produce("skipped", "not json", good)
	s.produce("returns", good, `{"id":4,"amount":"many"}`)
	s.Advance(time.Minute)
	s.Round()
	s.Round()
	long := "6," + strings.Repeat("0123456789", 80_000) + ",long\xff"        // in base64, more than one column holds
	s.produce("orders", append(slices.Repeat([]string{"6,1"}, 51), long)...) // beyond the log's end, which keeps the spool small
	s.Round()
	s.Advance(time.Minute)
}

func (s *site) triage() {
	s.t.Helper()
	s.json(0, "assign", "--job", "shop.orders", "--to", "payments", "--note", "TICKET-1")
	s.json(0, "discard", "--job", "shop.orders", "--code", "COLUMN_COUNT,NULL_VIOLATION", "--execute")
	s.json(0, "reopen", "--job", "shop.orders", "--code", "NULL_VIOLATION")
	s.json(0, "erase", "--grep", "alice@x.example")
	s.json(0, "erase", "--grep", "alice@x.example", "--execute")
	s.json(0, "mute", "--job", "shop.clicks", "--gap", "log_capped", "--until", "7d", "--note", "known")
	s.json(0, "mute")
	s.json(3, "replay", "--job", "shop.events", "--limit", "2", "--execute")
	must(s.t, s.CreateTopic("repaired", 1))
	s.json(0, "replay", "--job", "shop.events", "--limit", "2", "--jq", ".amount = 5", "--to-topic", "repaired", "--execute")
	s.RefuseWrites("shop")
	s.srdlq(1, "replay", "--job", "shop.events", "--limit", "5", "--jq", ".amount = 5", "--execute")
	s.Heal()
	s.Advance(20 * time.Minute) // by when the load that was refused can no longer arrive
	run := s.json(0, "runs")[0]["run_id"].(string)
	s.json(0, "runs resume", run, "--execute")
	s.json(0, "runs", run)
}

func (s *site) repairJobs() {
	s.t.Helper()
	s.Round()
	s.json(0, "unstick", "--job", "shop.skipped")
	s.json(0, "unstick", "--job", "shop.skipped", "--wait", "0s", "--execute")
	must(s.t, s.Exec("PAUSE ROUTINE LOAD FOR shop.clicks"))
	s.BreakTopic("orders")
	s.Round()
	s.Heal()
	s.json(0, "resume", "--execute")
	s.Round()
}

func (s *site) read() {
	s.t.Helper()
	s.Advance(20 * time.Minute)
	s.Round()
	s.srdlq(0, "collect")
	log := filepath.Join(s.dir, "error.log")
	must(s.t, os.WriteFile(log, []byte("Error: NULL value in non-nullable column 'id'. Row: [NULL]\n"), 0o600))
	s.json(0, "parse", log)
	for _, command := range []string{"status", "coverage", "groups", "list", "export", "runs"} {
		s.json(0, command)
	}
	s.json(0, "show", s.json(0, "list", "--job", "shop.events")[0]["id"].(string))
	s.json(3, "check")
	s.json(3, "doctor")
}
