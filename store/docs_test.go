package store_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantListed checks that the first cell of some row of a page's tables holds a name.
func wantListed(t *testing.T, path, name string) {
	t.Helper()
	if !regexp.MustCompile("(?m)^\\|[^|]*`" + name + "`").MatchString(readText(t, path)) {
		t.Errorf("%s has no line for %s", path, name)
	}
}

func TestTheManualListsEveryTableAndEveryColumnOfLetters(t *testing.T) {
	t.Parallel()
	b := newBench(t, simcluster.Options{}, "")
	for _, name := range b.migrate().Created {
		wantListed(t, "../docs/tables.md", name)
	}
	for _, column := range b.rows("SELECT column_name AS name FROM information_schema.columns WHERE table_schema = 'dlq' AND table_name = 'letters'") {
		wantListed(t, "../docs/tables.md", column["name"])
	}
}

func TestTheManualListsEveryGapCauseAndTheDefaultLimits(t *testing.T) {
	t.Parallel()
	causes := regexp.MustCompile(`GapCause = "(\w+)"`).FindAllStringSubmatch(readText(t, "../deadletter/gap.go"), -1)
	if len(causes) == 0 {
		t.Error("no causes were found")
	}
	for _, cause := range causes {
		wantListed(t, "../docs/limits.md", cause[1])
	}
	c := config.Default()
	for key, value := range map[string]any{
		"limits.log_size": c.Limits.LogSize, "limits.entry_size": c.Limits.EntrySize, "limits.spool_size": c.Limits.SpoolSize,
		"starrocks.timeout": c.StarRocks.Timeout, "collect.log_retention": c.Collect.LogRetention, "collect.concurrency": c.Collect.Concurrency,
	} {
		line := fmt.Sprintf("| `%s` | `%s` |", key, strings.NewReplacer(".0 ", "", " ", "").Replace(fmt.Sprint(value)))
		if !strings.Contains(readText(t, "../docs/limits.md"), line) {
			t.Errorf("docs/limits.md has no line %s", line)
		}
	}
}

func TestEachQueryInTheManualFindsRows(t *testing.T) {
	t.Parallel()
	page := readText(t, "../docs/tables.md")
	queries := regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindAllStringSubmatch(page, -1)
	if len(queries) == 0 || len(queries) != strings.Count(page, "```sql") {
		t.Fatalf("%d queries were found", len(queries))
	}
	for _, version := range []schema.Version{schema.V31, schema.V42} {
		b := newBench(t, simcluster.Options{Version: version}, "")
		b.fill()
		for _, query := range queries {
			type row struct{}
			if rows, err := starrocks.Select[row](t.Context(), b.store.Client(), query[1]); err != nil || len(rows) == 0 {
				t.Errorf("on %s, got %d rows and %v from:\n%s", version, len(rows), err, query[1])
			}
		}
	}
}

// fill collects from a job that rejects more rows than a log holds, and then stalls.
func (b *bench) fill() {
	b.must(b.CreateTopic("orders", 1))
	b.must(b.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (id BIGINT, amount INT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)",
		`CREATE ROUTINE LOAD shop.orders ON orders PROPERTIES ("format" = "json", "strict_mode" = "true", "max_error_number" = "1000")
		FROM KAFKA ("kafka_broker_list" = "`+b.KafkaAddr()+`", "kafka_topic" = "orders", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`))
	c, err := collector.Open(collector.Options{Store: b.store, StateDir: b.t.TempDir()})
	b.must(err)
	orders := []string{`{"id":1,"amount":1}`}
	for i := range 60 {
		orders = append(orders, fmt.Sprintf(`{"id":%d,"amount":"many"}`, 1040+i))
	}
	for _, messages := range [][]string{nil, orders, {orders[0], `{"id":2,"amount":1}}`, "not json"}, nil, nil} {
		b.must(b.Produce("orders", 0, messages...))
		b.Round()
		for range 2 {
			b.must(c.Cycle(b.t.Context()).Err())
		}
	}
	b.must(c.Close(b.t.Context()))
}
