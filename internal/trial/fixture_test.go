package trial_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

type fixture struct {
	*simcluster.Cluster
	t      *testing.T
	client *starrocks.Client
	runner *trial.Runner
	jobs   int
}

func newFixture(t *testing.T, v schema.Version) *fixture {
	t.Helper()
	c, err := simcluster.Start(simcluster.Options{Version: v, Partitions: 1})
	must(t, err)
	t.Cleanup(c.Close)
	f := &fixture{Cluster: c, t: t}
	must(t, c.Exec("CREATE DATABASE shop", "CREATE DATABASE dlq"))
	f.client = f.connect(starrocks.Options{User: "root"})
	f.runner = newRunner(f.client, "agent")
	return f
}

func newRunner(client *starrocks.Client, owner string) *trial.Runner {
	return trial.New(store.New(client, store.Options{}), owner)
}

func onEveryVersion(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, v := range schema.Versions() {
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, v))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) connect(opts starrocks.Options) *starrocks.Client {
	opts.Addresses, opts.HTTPAddresses = []string{f.SQLAddr()}, []string{f.HTTPAddr()}
	client, err := starrocks.Open(opts)
	must(f.t, err)
	f.t.Cleanup(func() { client.Close() })
	return client
}

// spec is a job and its table. A table that names no key is a Duplicate Key table on id.
type spec struct {
	columns, layout     string
	clauses, properties string
	typed               clauses.Override
}

const (
	asJSON = `"format" = "json"`
	asCSV  = `"format" = "csv"`
	strict = `, "strict_mode" = "true"`
	commas = `COLUMNS TERMINATED BY ","`
)

// create starts a job, and returns its name and what srdlq reads of it.
func (f *fixture) create(t *testing.T, s spec) (string, trial.Options) {
	t.Helper()
	f.jobs++
	name := "j" + strings.Repeat("x", f.jobs)
	if !strings.Contains(s.layout, " KEY ") {
		s.layout = "DUPLICATE KEY (id) " + s.layout
	}
	must(t, f.Exec("CREATE TABLE shop."+name+" ("+s.columns+") "+s.layout+" DISTRIBUTED BY HASH (id)",
		"CREATE ROUTINE LOAD shop."+name+" ON "+name+" "+s.clauses+` PROPERTIES ("max_error_number" = "1000000", `+s.properties+
			`) FROM KAFKA ("kafka_broker_list" = "k:9092", "kafka_topic" = "`+name+`", "property.kafka_default_offsets" = "OFFSET_BEGINNING",
			"confluent.schema.registry.url" = "`+f.RegistryURL()+`")`))
	jobs, err := f.client.Jobs(t.Context(), "shop")
	must(t, err)
	job, err := clauses.Complete(t.Context(), f.client, jobs[slices.IndexFunc(jobs, func(j starrocks.Job) bool { return j.Name == name })])
	must(t, err)
	o := trial.Options{Settings: job.Settings}
	o.Table, err = f.client.DescribeTable(t.Context(), "shop", name)
	must(t, err)
	o.Clauses, err = clauses.Resolve(o.Settings, o.Table, s.typed)
	must(t, err)
	return name, o
}

func (f *fixture) open(t *testing.T, o trial.Options) *trial.Session {
	t.Helper()
	s, err := f.runner.Open(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close(t.Context())) })
	return s
}

func rowsOf(explained bool, texts ...string) []trial.Row {
	rows := make([]trial.Row, len(texts))
	for i, text := range texts {
		rows[i] = trial.Row{Text: []byte(text), Explained: explained}
	}
	return rows
}

func try(t *testing.T, s *trial.Session, explained bool, texts ...string) []trial.Result {
	t.Helper()
	results, err := s.Try(t.Context(), rowsOf(explained, texts...))
	must(t, err)
	return results
}

// initials spells verdicts as L, U, R and, for Unknown, a question mark.
func initials(results []trial.Result) string {
	var b strings.Builder
	for _, r := range results {
		b.WriteString(map[trial.Verdict]string{trial.Loaded: "L", trial.Unselected: "U", trial.Rejected: "R", trial.Unknown: "?"}[r.Verdict])
	}
	return b.String()
}

var codes = map[ingest.Kind]deadletter.Code{
	ingest.ColumnCount: deadletter.ColumnCount, ingest.InvalidUTF8: deadletter.InvalidUTF8, ingest.TypeMismatch: deadletter.TypeMismatch,
	ingest.OutOfRange: deadletter.OutOfRange, ingest.TooLong: deadletter.TooLong, ingest.NullViolation: deadletter.NullViolation,
	ingest.NoPartition: deadletter.NoPartition, ingest.MalformedJSON: deadletter.MalformedJSON, ingest.JSONShape: deadletter.JSONShape,
}

// truth has a job consume one message for each text, and returns what really became of each.
func (f *fixture) truth(t *testing.T, name string, texts []string) []trial.Result {
	t.Helper()
	must(t, f.Produce(name, 0, texts...))
	f.Drain()
	job := f.Job("shop", name)
	if job.Counts.Total != int64(len(texts)) {
		t.Fatalf("the job read %d rows of %d: %+v", job.Counts.Total, len(texts), job)
	}
	results := slices.Repeat([]trial.Result{{Verdict: trial.Loaded}}, len(texts))
	for _, origin := range job.Unselected() {
		results[origin.Offset].Verdict = trial.Unselected
	}
	for _, r := range job.Rejected() {
		message, _, _ := strings.Cut(r.Message, "\nbe/src/")
		if r.Kind == ingest.JSONShape {
			r.Column = "" // which StarRocks does not name
		}
		results[r.Offset] = trial.Result{Verdict: trial.Rejected, Code: codes[r.Kind], Column: r.Column, Message: message}
	}
	return results
}

func (f *fixture) scratchTables() (names []string) {
	f.t.Helper()
	rows, err := f.Query("SHOW TABLES FROM dlq")
	must(f.t, err)
	for _, row := range rows {
		names = append(names, row["Tables_in_dlq"])
	}
	return names
}
