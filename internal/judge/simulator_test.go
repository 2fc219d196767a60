package judge_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var (
	seed = flag.Uint64("seed", 1, "seed of the comparison with the simulator")
	jobs = flag.Int("jobs", 10, "how many random jobs to compare on each release")
)

const messagesPerJob = 80

func TestTheJudgeAgreesWithTheSimulator(t *testing.T) {
	t.Parallel()
	for _, version := range schema.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			b := newBench(t, version)
			for i := range *jobs {
				r := rand.New(rand.NewPCG(*seed, uint64(version)<<32|uint64(i)))
				s := newScenario(r, fmt.Sprint("j", i), []string{"csv", "json", "avro", "csv", "json"}[i%5], version)
				t.Run(s.name, func(t *testing.T) { b.start(t, s).compare() })
			}
			t.Log(b.seen)
			// The properties would hold for a judge that is always unsure, and for keys that say nothing.
			for _, what := range []string{"loads", "rejected", "fatal", "truncated", "runs on", "transcoded", "key by text", "key by values"} {
				if b.seen[what] == 0 {
					t.Errorf("no case of %s", what)
				}
			}
			if sure := b.seen["loads"] + b.seen["rejected"]; b.seen["unsure"]*3 > sure {
				t.Errorf("unsure of %d rows, and sure of only %d", b.seen["unsure"], sure)
			}
			if weak, strong := b.seen["key by kind"], b.seen["key by text"]+b.seen["key by values"]; weak*50 > strong {
				t.Errorf("%d letters share only their kind with their row, against %d that share its content", weak, strong)
			}
		})
	}
}

// bench is a simulated cluster, with a tally of the cases that have come up.
type bench struct {
	*simcluster.Cluster
	client *starrocks.Client
	seen   map[string]int
}

func newBench(t *testing.T, version schema.Version) *bench {
	c, err := simcluster.Start(simcluster.Options{Version: version, Partitions: 1, RejectedRecordSync: version >= schema.V42})
	must(t, err)
	t.Cleanup(c.Close)
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{c.SQLAddr()}, HTTPAddresses: []string{c.HTTPAddr()}, User: "root"})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return &bench{Cluster: c, client: client, seen: map[string]int{}}
}

// run is one job, whose messages go to both the simulator and the judge.
type run struct {
	*bench
	t        *testing.T
	s        *scenario
	judge    *judge.Judge
	settings starrocks.Settings
	offset   int64
}

type place struct {
	offset int64
	index  int
}

// batch is the messages of one task, with the judge's rows.
type batch struct {
	messages  []string
	rows      map[place]judge.Row
	truncated []int64
}

func (b *bench) start(t *testing.T, s *scenario) *run {
	name := s.name + "." + s.name
	var registry string
	if s.format == "avro" {
		registry = fmt.Sprintf(`, "confluent.schema.registry.url" = %q`, b.RegistryURL())
		var err error
		s.schemaID, err = b.RegisterSchema(s.name, s.avroSchema())
		must(t, err)
	}
	create := fmt.Sprintf(`CREATE ROUTINE LOAD %s ON %s %s PROPERTIES (%s) FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %[2]q,
		"property.kafka_default_offsets" = "OFFSET_BEGINNING"%[6]s)`,
		name, s.name, strings.Join(s.clauses, ", "), strings.Join(s.properties, ", "), b.KafkaAddr(), registry)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.table, "\n", create)
		}
		must(t, b.Exec("STOP ROUTINE LOAD FOR "+name))
	})
	must(t, b.Exec("CREATE DATABASE "+s.name, "CREATE TABLE "+name+" "+s.table, create))

	found, err := b.client.Jobs(t.Context(), s.name)
	must(t, err)
	job, err := clauses.Complete(t.Context(), b.client, found[0])
	must(t, err)
	table, err := b.client.DescribeTable(t.Context(), s.name, s.name)
	must(t, err)
	j, err := judge.New(judge.Options{Settings: job.Settings, Table: table, Schemas: registryAt(t, b.RegistryURL())})
	must(t, err)
	return &run{bench: b, t: t, s: s, judge: j, settings: job.Settings}
}

// compare sends sound messages in batches, and gives each that could disturb its neighbours a task of its own.
func (r *run) compare() {
	var pending batch
	for range messagesPerJob {
		message := r.s.message()
		result, rows := rowsOf(r.t, r.judge, message)
		r.seen[result.Fate.String()]++
		switch result.Fate {
		case judge.Read, judge.Empty, judge.Truncated:
			pending.add(r.offset, message, rows, result)
			// In strict mode a doubtful Avro value may abort the task.
			if len(pending.messages) == 20 || r.s.format == "avro" && r.settings.Strict && len(rows) > 0 && rows[0].Verdict != judge.Loads {
				r.check(&pending)
			}
		case judge.Unclear: // about which the judge promises nothing
		default:
			r.check(&pending)
			r.checkAlone(message, rows, result)
		}
	}
	r.check(&pending)
}

func (b *batch) add(first int64, message string, rows []judge.Row, result judge.Result) {
	offset := first + int64(len(b.messages))
	if b.messages = append(b.messages, message); b.rows == nil {
		b.rows = map[place]judge.Row{}
	}
	for _, row := range rows {
		b.rows[place{offset, row.Index}] = row
	}
	if result.Fate == judge.Truncated {
		b.truncated = append(b.truncated, offset)
	}
}

// load runs one task. If that is rolled back, it moves the job past the messages.
func (r *run) load(messages ...string) simcluster.Task {
	must(r.t, r.Produce(r.s.name, 0, messages...))
	r.offset += int64(len(messages))
	r.Round()
	job := r.Job(r.s.name, r.s.name)
	if len(job.Tasks) == 0 || job.Tasks[len(job.Tasks)-1].Ranges[0].To != r.offset {
		r.t.Fatalf("no task read %q", messages)
	}
	task := job.Tasks[len(job.Tasks)-1]
	if name := r.s.name + "." + r.s.name; !task.Counted() {
		if job.State != "PAUSED" {
			must(r.t, r.Exec("PAUSE ROUTINE LOAD FOR "+name))
		}
		must(r.t, r.Exec(fmt.Sprintf(`ALTER ROUTINE LOAD FOR %s FROM KAFKA ("kafka_partitions" = "0", "kafka_offsets" = "%d")`, name, r.offset),
			"RESUME ROUTINE LOAD FOR "+name))
	}
	return task
}

func (r *run) checkAlone(message string, rows []judge.Row, result judge.Result) {
	var b batch
	b.add(r.offset, message, rows, result)
	switch result.Fate {
	case judge.Fatal:
		if task := r.load(message); task.Fatal == nil {
			r.t.Errorf("%q is not fatal, though the judge says %s", message, result.Message)
		}
	case judge.RunsOn:
		// Were the last record closed, the next message would be a row of its own.
		task := r.load(message, "next")
		if slices.ContainsFunc(task.Rejected, func(x ingest.Rejection) bool { return x.Source == "next" }) {
			r.t.Errorf("%q does not run on", message)
		}
		r.checkVerdicts(&b, task)
	}
}

func (r *run) check(b *batch) {
	if len(b.messages) == 0 {
		return
	}
	defer func() { *b = batch{} }()
	task := r.load(b.messages...)
	if !task.Counted() && task.Fatal != nil && r.s.format == "avro" && b.rows[place{task.Fatal.Offset, 0}].Verdict != judge.Loads {
		r.seen["doubt was fatal"]++
		return
	}
	if !task.Counted() {
		r.t.Errorf("the task was rolled back (%s) by %+v", task.Reason, task.Fatal)
		return
	}
	var dropped []int64
	for _, origin := range task.Dropped {
		dropped = append(dropped, origin.Offset)
	}
	total := len(b.rows)
	for _, x := range task.Rejected {
		if strings.Contains(x.Message, "Incomplete or malformed json document") { // the newest releases count these
			dropped, total = append(dropped, x.Offset), total+1
		}
	}
	if slices.Sort(dropped); !slices.Equal(dropped, b.truncated) {
		r.t.Errorf("dropped are %v, the judge says %v of %q", task.Dropped, b.truncated, b.messages)
	}
	if int(task.Counts.Total) != total {
		r.t.Errorf("totalRows is %d, the judge has %d in %q", task.Counts.Total, total, b.messages)
	}
	rejected := r.checkVerdicts(b, task)
	r.checkKeys(b, task)
	r.checkReload(b, rejected)
}

func (r *run) checkVerdicts(b *batch, task simcluster.Task) map[place]ingest.Rejection {
	rejected := map[place]ingest.Rejection{}
	for _, x := range task.Rejected {
		rejected[place{x.Offset, x.Index}] = x
	}
	_, delimiter := clauses.Delimiters(r.settings)
	for at, row := range b.rows {
		r.seen[row.Verdict.String()]++
		x, isRejected := rejected[at]
		switch {
		case row.Verdict == judge.Rejected && !isRejected:
			r.t.Errorf("%q is not rejected, though the judge says %s", row.Text, row.Message)
		case row.Verdict == judge.Loads && isRejected && !r.judge.Blind():
			r.t.Errorf("the judge says that %q loads, but: %s", row.Text, x.Message)
		case isRejected && r.s.format != "avro" && strings.Trim(x.Source, " \n"+delimiter) != strings.Trim(string(row.Text), " \n"+delimiter):
			r.t.Errorf("row %v is %q, the judge says %q", at, x.Source, row.Text)
		}
	}
	return rejected
}

// checkKeys matches each entry of the task's log, and each of its records in StarRocks' own table, with its row.
func (r *run) checkKeys(b *batch, task simcluster.Task) {
	if task.LogURL == "" {
		return
	}
	url, err := starrocks.ParseLogURL(task.LogURL)
	must(r.t, err)
	log, err := r.client.FetchLog(r.t.Context(), url)
	must(r.t, err)
	_, delimiter := clauses.Delimiters(r.settings)
	entries, err := errorlog.Parse(log, errorlog.Options{
		Format: r.s.format, RowDelimiter: delimiter, Quoted: r.s.enclose || r.s.escape, Committed: true, MaxEntries: len(task.Rejected),
	})
	must(r.t, err)
	logged := slices.DeleteFunc(slices.Clone(task.Rejected), func(x ingest.Rejection) bool { return !x.Logged() })
	if len(entries) != len(logged) {
		r.seen["ambiguous log"]++
		return
	}
	var keys [][]judge.Key
	for _, x := range task.Rejected {
		row, ok := b.rows[place{x.Offset, x.Index}]
		if !ok {
			row.Text = []byte(x.Source)
		}
		keys = append(keys, r.judge.RowKeys(row, x.Partition, x.Offset))
		if x.Logged() {
			r.checkLetter(entries[x.Entry-1], row, keys[len(keys)-1:])
		}
	}
	if r.settings.LogRejectedRecords != 0 {
		r.FlushRejectedRecords()
		must(r.t, r.client.RejectedRecords(r.t.Context(), task.Label, time.Time{}, 1000, func(record starrocks.RejectedRecord) error {
			r.checkLetter(errorlog.Record(record.Message, record.Raw), judge.Row{}, keys)
			return nil
		}))
	}
}

func (r *run) checkLetter(e errorlog.Entry, row judge.Row, candidates [][]judge.Key) {
	keys := r.judge.LetterKeys(deadletter.Letter{
		Code: e.Code, Column: e.Column, Message: e.Message, Payload: e.Payload, PayloadKind: e.PayloadKind,
		Origin: deadletter.Origin{Partition: e.Partition, Offset: e.Offset},
	})
	all := slices.Concat(candidates...)
	at := slices.IndexFunc(keys, func(k judge.Key) bool { return slices.Contains(all, k) })
	switch {
	case at < 0:
		r.t.Errorf("%q shares no key with %s: %q", row.Text, e.Message, e.Payload)
	case keys[at].Strength <= judge.BySimilarText:
		r.seen["key by text"]++
	case e.PayloadKind.Replayable():
		r.t.Errorf("%q does not match the logged text %q", row.Text, e.Payload)
	case keys[at].Content():
		r.seen["key by values"]++
	case e.PayloadKind != deadletter.PayloadNone:
		r.seen["key by kind"]++
	}
	// Old releases take an integer beyond 64 bits for no number at all.
	if row.Verdict == judge.Rejected && e.Column == row.Column && e.Code != row.Code && !strings.Contains(e.Message, "as number") {
		r.t.Errorf("%s is %s, the judge says %s: %s", e.Message, e.Code, row.Code, row.Message)
	}
}

// checkReload sends the rows to the table again by Stream Load, which must reject as many.
func (r *run) checkReload(b *batch, rejected map[place]ingest.Rejection) {
	c, err := clauses.Parse(r.settings.Columns, r.settings.Where)
	must(r.t, err)
	headers, err := clauses.TargetHeaders(r.settings, c)
	must(r.t, err)
	headers["max_filter_ratio"] = "1"
	_, delimiter := clauses.Delimiters(r.settings)

	var body []byte
	var sent, bad int64
	for at, row := range b.rows {
		if row.Malformed || r.s.debezium && strings.Contains(string(row.Text), "__op") {
			continue
		}
		if r.s.format == "avro" {
			var faithful bool
			if row.Text, faithful, err = r.judge.Transcode(r.t.Context(), row.Text); !faithful {
				must(r.t, err)
				continue
			}
			r.seen["transcoded"]++
		}
		body, sent = append(append(body, row.Text...), delimiter...), sent+1
		if _, ok := rejected[at]; ok {
			bad++
		}
	}
	if sent == 0 {
		return
	}
	got, _ := r.client.StreamLoad(r.t.Context(), starrocks.Load{ // a load of none but bad rows is an error, with counts
		Database: r.s.name, Table: r.s.name, Label: fmt.Sprint(r.s.name, "_", r.offset), Headers: headers, Body: body,
	})
	if got.TotalRows != sent || got.FilteredRows != bad {
		r.t.Errorf("of %d rows with %d bad, a Stream Load makes %+v: %q", sent, bad, got, body)
	}
}
