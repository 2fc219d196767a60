package staging

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var (
	ordersJob   = config.QualifiedName{Database: "shop", Name: "orders"}
	ordersStage = config.QualifiedName{Database: "shop", Name: "orders_staging"}
)

// shop is a cluster in which job orders loads topic orders into table orders.
type shop struct {
	*simcluster.Cluster
	t      *testing.T
	config *config.Config
	store  *store.Store
	extra  string // YAML beside the staging section
}

func eachVersion(t *testing.T, test func(*testing.T, schema.Version)) {
	t.Parallel()
	for _, v := range schema.Versions() {
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

var exhaustive = flag.Bool("exhaustive", false, "run every case on every release, not half of them on each")

// share returns every other case, so that each runs on two of the four releases.
func share[T any](v schema.Version, cases ...T) (own []T) {
	for i, c := range cases {
		if *exhaustive || (i+slices.Index(schema.Versions(), v))%2 == 0 {
			own = append(own, c)
		}
	}
	return own
}

// newShop takes what follows the table's name, and what lies between the job's table and FROM KAFKA.
func newShop(t *testing.T, v schema.Version, table, job string) *shop {
	t.Helper()
	c, err := simcluster.Start(simcluster.Options{Version: v, Partitions: 2})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	s := &shop{Cluster: c, t: t}
	s.exec("CREATE DATABASE shop", "CREATE TABLE shop.orders "+table)
	if job != "" {
		s.createJob(job, "")
	}
	s.configure("")
	_, err = s.store.Migrate(t.Context())
	s.must(err)
	return s
}

func (s *shop) createJob(job, properties string) {
	s.t.Helper()
	s.exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.orders ON orders %s FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "orders",
		"property.kafka_default_offsets" = "OFFSET_BEGINNING"%s)`, job, s.KafkaAddr(), properties))
	s.Round()
}

const (
	plainTable = "(id BIGINT NOT NULL, mark VARCHAR(16) NULL, amount INT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)"
	asJSON     = `PROPERTIES ("format" = "json", "max_error_number" = "1000")`
	plainJob   = "WHERE id > 0 " + asJSON
)

// stagedShop has plainTable in staging mode.
func stagedShop(t *testing.T, v schema.Version) *shop {
	t.Helper()
	s := newShop(t, v, plainTable, plainJob)
	s.stage(PlanOptions{}, "")
	return s
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) exec(statements ...string) {
	s.t.Helper()
	s.must(s.Exec(statements...))
}

// configure reads a config as a user's would be, so that what a plan prints is tested too.
func (s *shop) configure(yaml string) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "srdlq.yaml")
	s.must(os.WriteFile(file, []byte(s.extra+yaml), 0o600))
	var err error
	s.config, err = config.Load(config.Sources{File: file, StarRocks: "root@" + s.SQLAddr(), StarRocksHTTP: s.HTTPAddr()})
	s.must(err)
	st, err := s.config.OpenStore()
	s.must(err)
	s.store = st
	s.t.Cleanup(func() { st.Client().Close() })
}

func (s *shop) plan(opts PlanOptions) (*Plan, error) {
	if opts.Config, opts.Store = s.config, s.store; opts.Table.Name == "" && opts.Job.Name == "" {
		opts.Job = ordersJob
	}
	return NewPlan(s.t.Context(), opts)
}

// stage executes a plan, and adopts its config with some more keys in the job's entry.
func (s *shop) stage(opts PlanOptions, keys string) *Plan {
	s.t.Helper()
	p, err := s.plan(opts)
	s.must(err)
	s.must(p.Execute(s.t.Context()))
	s.configure(p.Config + regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(keys, "      $1"))
	return p
}

// send has the messages staged.
func (s *shop) send(messages ...string) {
	s.t.Helper()
	s.must(s.Produce("orders", 0, messages...))
	s.Drain()
}

// promoter gives up at once on what it must wait for.
func (s *shop) promoter(holder string) *Promoter {
	p := NewPromoter(Options{Store: s.store, Staging: s.config.Staging, Holder: holder, LeaseTTL: time.Hour})
	p.patience = 0
	s.t.Cleanup(p.stop)
	return p
}

// try promotes as a process that has just been restarted.
func (s *shop) try(ctx context.Context) (Result, error) {
	p := s.promoter("agent")
	defer p.stop()
	results, err := p.Promote(ctx)
	if len(results) == 0 {
		return Result{}, err
	}
	return results[0], errors.Join(err, results[0].Err)
}

func (s *shop) promote() Result {
	s.t.Helper()
	r, err := s.try(s.t.Context())
	s.must(err)
	return r
}

// column returns the rows of a query, sorted, with their columns a, b, c and so on joined by blanks.
func (s *shop) column(query string) (lines []string) {
	s.t.Helper()
	rows, err := s.Query(query)
	s.must(err)
	for _, row := range rows {
		var cells []string
		for _, name := range "abcdefgh" {
			if cell, ok := row[string(name)]; ok {
				cells = append(cells, cell)
			}
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	slices.Sort(lines)
	return lines
}

func (s *shop) want(query string, want ...string) {
	s.t.Helper()
	slices.Sort(want)
	if got := s.column(query); !slices.Equal(got, want) {
		s.t.Errorf("%s\ngot  %.2000q\nwant %.2000q", query, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// ledger sends marked rows to plainTable, and knows where each must end.
type ledger struct {
	*shop
	good, bad []string
	filtered  int64
}

func (l *ledger) sendSome() {
	l.t.Helper()
	var messages []string
	for range 2 {
		n := len(l.good) + 1
		good, bad := fmt.Sprintf("good%d", n), fmt.Sprintf("bad%d", n)
		l.good, l.bad, l.filtered = append(l.good, good), append(l.bad, bad), l.filtered+1
		messages = append(messages, fmt.Sprintf(`{"id":%d,"mark":%q,"amount":1}`, n, good),
			fmt.Sprintf(`{"id":%d,"mark":%q,"amount":"x"}`, n, bad), `{"id":0,"mark":"filtered"}`)
	}
	l.send(messages...)
}

// balance checks that staged = promoted + letters + filtered, row for row, and that the counts and runs agree.
func (l *ledger) balance() {
	l.t.Helper()
	l.want("SELECT mark AS a FROM shop.orders", l.good...)
	l.want("SELECT get_json_string(payload, '$.mark') AS a FROM dlq.letters", l.bad...)
	totals := fmt.Sprint(len(l.good), len(l.bad), l.filtered)
	l.want("SELECT sum(succeeded) AS a, sum(failed) AS b, sum(skipped) AS c FROM dlq.runs WHERE kind = 'promote' AND outcome = 'done'", totals)
	l.want("SELECT count(*) AS a FROM dlq.run_letters", fmt.Sprint(len(l.bad)))
	b, err := ReadBacklog(l.t.Context(), l.store, l.config.Staging.Jobs[0])
	l.must(err)
	if staged := l.Job("shop", "orders_staging").Counts.Loaded; b.Rows != 0 || b.Counts.Rows() != staged || fmt.Sprint(b.Promoted, b.Withheld, b.Filtered) != totals {
		l.t.Errorf("%d rows were staged, of them %s promoted, withheld and filtered; the backlog is %+v", staged, totals, b)
	}
}
