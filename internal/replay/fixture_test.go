package replay_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// shop is a cluster in which job orders loads topic orders into table orders.
type shop struct {
	*simcluster.Cluster
	t    *testing.T
	file string
}

const (
	plainTable = "(id BIGINT NOT NULL, amount INT NULL, note VARCHAR(4) NULL) DUPLICATE KEY (id)"
	strictJSON = `"format" = "json", "strict_mode" = "true"`
	widen      = "ALTER TABLE shop.orders MODIFY COLUMN note VARCHAR(64) NULL"
)

func newShop(t *testing.T, v schema.Version, table, clauses, properties string) *shop {
	t.Helper()
	t.Parallel()
	c, err := simcluster.Start(simcluster.Options{Version: v, Partitions: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	s := &shop{Cluster: c, t: t, file: filepath.Join(t.TempDir(), "srdlq.yaml")}
	s.configure("")
	s.must(c.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders "+table+" DISTRIBUTED BY HASH (id) BUCKETS 1"))
	s.createJob(clauses, properties, "OFFSET_BEGINNING")
	s.Round()
	s.srdlq("collect")
	return s
}

func (s *shop) createJob(clauses, properties, from string) {
	registry := ""
	if strings.Contains(properties, "avro") {
		registry = fmt.Sprintf(`, "confluent.schema.registry.url" = %q`, s.RegistryURL())
	}
	s.must(s.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.orders ON orders %s PROPERTIES ("max_error_number" = "100000", %s)
		FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "orders", "property.kafka_default_offsets" = %q%s)`,
		clauses, properties, s.KafkaAddr(), from, registry)))
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) configure(more string) {
	s.must(os.WriteFile(s.file, fmt.Appendf(nil, "starrocks: {addresses: [%q], http_addresses: [%q], timeout: 1m}\ncollect: {lease: 5m}\nstate_dir: %q\n%s",
		s.SQLAddr(), s.HTTPAddr(), filepath.Dir(s.file), more), 0o600))
}

func (s *shop) try(args ...string) (code int, output string) {
	var out, log bytes.Buffer
	code = cli.Process{Stdout: &out, Stderr: &log}.Run(s.t.Context(), append(args, "--config", s.file))
	return code, out.String() + log.String()
}

func (s *shop) srdlq(args ...string) {
	s.t.Helper()
	if code, output := s.try(args...); code != 0 {
		s.t.Fatalf("srdlq %s: exit code %d\n%s", args, code, output)
	}
}

// feed has the job read some messages, and collects what it rejects.
func (s *shop) feed(values ...string) {
	s.t.Helper()
	s.must(s.Produce("orders", 0, values...))
	s.Drain()
	s.srdlq("collect")
}

// tooLong returns messages that load once the table is widened.
func tooLong(n int) (values []string) {
	for i := range n {
		values = append(values, fmt.Sprintf(`{"id":%d,"note":"too long"}`, i+1))
	}
	return values
}

// replayer is a new process's, which knows the cluster's time.
func (s *shop) replayer() replay.Replayer {
	s.t.Helper()
	cfg, err := config.Load(config.Sources{File: s.file})
	s.must(err)
	st, err := cfg.OpenStore()
	s.must(err)
	pool := cfg.OpenKafka()
	s.t.Cleanup(func() { pool.Close(); st.Client().Close() })
	s.must(st.Client().SyncClock(s.t.Context()))
	return replay.Replayer{Config: cfg, Store: st, Kafka: pool}
}

func (s *shop) tryExecute(ctx context.Context, o replay.Options) (replay.Result, error) {
	pattern, err := starrocks.ParseJobPattern("shop.*")
	s.must(err)
	o.Filter = store.Filter{Jobs: []starrocks.JobPattern{pattern}}
	return s.replayer().Execute(ctx, o)
}

func (s *shop) execute(o replay.Options, want replay.Counts) replay.Result {
	s.t.Helper()
	result, err := s.tryExecute(s.t.Context(), o)
	s.must(err)
	if result.Counts != want {
		s.t.Fatalf("got %+v, want %+v; reasons %+v", result.Counts, want, result.Reasons)
	}
	return result
}

func (s *shop) refused(o replay.Options, text string) {
	s.t.Helper()
	if _, err := s.tryExecute(s.t.Context(), o); err == nil || !strings.Contains(err.Error(), text) {
		s.t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// expect compares a query's rows, in any order, with lines of their values.
func (s *shop) expect(columns, from string, want ...string) {
	s.t.Helper()
	rows, err := s.Query("SELECT " + columns + " FROM " + from)
	s.must(err)
	var got []string
	for _, row := range rows {
		var values []string
		for column := range strings.SplitSeq(columns, ", ") {
			value, ok := row[column[strings.LastIndex(column, " ")+1:]]
			if !ok {
				value = "NULL"
			}
			values = append(values, value)
		}
		got = append(got, strings.Join(values, " "))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.t.Fatalf("%s has\n%q, want\n%q", from, got, want)
	}
}

func (s *shop) expectStatuses(want ...string) {
	s.t.Helper()
	s.expect("status, count(*) AS n", "dlq.letters GROUP BY status", want...)
}

func jq(expression string) replay.Options {
	return replay.Options{Repair: replay.Repair{JQ: expression}}
}
func by(m replay.Method) replay.Options { return replay.Options{Method: m} }
func policy(p replay.Policy) replay.Options {
	return by(replay.Method{Policy: p})
}
