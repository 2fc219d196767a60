package fault

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

type unstickBench struct {
	*replayBench
	job      *harness.Job
	settings string
	want     []string // each row that is to be in the table, as id:cents
	letters  []string // and each letter, as outcome:payload
}

const (
	safeClauses  = "COLUMNS (id, qty, cents = qty * 100)"
	riskyClauses = "COLUMNS (id, qty, cents = (qty + 0) * 100)"
	jsonJob      = `"format" = "json", "strict_mode" = "true", "max_error_number" = "1000"`
)

var unstickNow = []string{"unstick", "--job", "shop.orders", "--execute", "--wait", "0"}

func newUnstickBench(t *testing.T, v schema.Version, clauses string) *unstickBench {
	t.Helper()
	c := harness.Simulate(t, simcluster.Options{Version: v})
	b := &unstickBench{replayBench: &replayBench{Cluster: c, t: t, config: filepath.Join(t.TempDir(), "srdlq.yaml"), ended: make(chan struct{})}}
	b.settings = fmt.Sprintf("state_dir: %q\nstore: {database: %s}\n", t.TempDir(), c.Store)
	b.configure("")
	b.job = c.CreateJob(harness.JobSpec{Name: "orders", Columns: "id BIGINT NOT NULL, qty INT NULL, cents BIGINT NULL", Clauses: clauses, Properties: jsonJob, Partitions: 2})
	b.do("collect")
	c.Sim.SetHook(b.hook)
	t.Cleanup(func() { c.Sim.StopFE(0); close(b.ended); b.dead.Wait() })
	return b
}

func (b *unstickBench) configure(yaml string) {
	b.Must(os.WriteFile(b.config, []byte(b.settings+yaml), 0o600))
}

func (b *unstickBench) giveStatement(clauses string) {
	b.configure(fmt.Sprintf("statements: [{job: shop.orders, create: %q}]\n", fmt.Sprintf(
		`CREATE ROUTINE LOAD orders ON orders %s PROPERTIES (%s) FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %q);`,
		clauses, jsonJob, b.KafkaAddrs[0], b.job.Topic)))
}

func (b *unstickBench) good() string {
	id := len(b.want) + 1
	b.want = append(b.want, fmt.Sprintf("%d:%d", id, id*100))
	return fmt.Sprintf(`{"id":%d,"qty":%[1]d}`, id)
}

func (b *unstickBench) bad(outcome, format string) string {
	text := fmt.Sprintf(format, len(b.letters))
	b.letters = append(b.letters, outcome+":"+text)
	return text
}

func (b *unstickBench) stall() {
	b.job.Produce(0, b.good(), b.bad("skipped", `{"id":%d,"qty":"many"}`), b.bad("skipped", "oops %d"), b.good(), b.bad("skipped", "oops %d"), b.good())
	b.job.Produce(1, b.bad("skipped", "oops %d"), b.good())
	b.Sim.Drain()
	b.Sim.Round()
}

func (b *unstickBench) verify(when string) {
	b.t.Helper()
	b.Sim.Round()
	b.Sim.Drain()
	var rows, letters []string
	for _, r := range b.Query("SELECT id, cents FROM {db}.orders ORDER BY id") {
		rows = append(rows, r["id"]+":"+r["cents"])
	}
	for _, r := range b.Query("SELECT outcome, payload FROM {store}.letters WHERE status = 'open'") {
		letters = append(letters, r["outcome"]+":"+r["payload"])
	}
	if slices.Sort(letters); !slices.Equal(rows, b.want) || !slices.Equal(letters, slices.Sorted(slices.Values(b.letters))) {
		b.t.Fatalf("%s: the table has %v, want %v; the letters are %v, want %v", when, rows, b.want, letters, b.letters)
	}
}

func (b *unstickBench) fails(want string, args ...string) string {
	b.t.Helper()
	code, stdout, stderr := b.srdlq("root", args...)
	if code != 1 || !strings.Contains(stderr, want) {
		b.t.Fatalf("srdlq %s: exit code %d, want 1 and %q in %s%s", args, code, want, stdout, stderr)
	}
	return stdout
}

// once calls act at the first event that matches.
func (b *unstickBench) once(match func(simcluster.Event) bool, act func()) {
	var once sync.Once
	b.Sim.SetHook(func(e simcluster.Event) {
		if match(e) {
			once.Do(act)
		}
	})
}

func loadsTarget(e simcluster.Event) bool {
	return e.Done && e.Request != nil && lasting(e) && strings.Contains(e.Request.URL.Path, "/shop/orders/") && e.Request.Header.Get("format") != ""
}

func TestAnUnstickKilledAfterAnyWriteLeavesEachRowInTheTableOrALetterOnce(t *testing.T) {
	t.Parallel()
	for v, clauses := range map[schema.Version]string{schema.V31: riskyClauses, schema.V35: safeClauses} {
		t.Run(clauses, func(t *testing.T) {
			t.Parallel()
			b := newUnstickBench(t, v, clauses)
			b.giveStatement(clauses)
			continued := 0
			for step, killed := 1, true; killed; step++ {
				b.stall()
				killed = b.killAfter(step, unstickNow...)
				b.Sim.Advance(3 * time.Minute) // its lease ends
				if strings.Contains(b.do(unstickNow...), "was cut short") {
					continued++
				}
				b.verify(fmt.Sprint("killed after write ", step))
			}
			if continued < 10 {
				t.Errorf("only %d kills fell within a run", continued)
			}
			b.Sim.FailoverFromImage() // which would show what an ALTER has damaged
			b.job.Produce(0, b.good())
			b.verify("after a restart")
		})
	}
}

func TestTheWindowThatSpansAnUnstickIsRecovered(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, v schema.Version) {
		clauses := safeClauses
		if v == schema.V33 || v == schema.V42 {
			clauses = riskyClauses
		}
		b := newUnstickBench(t, v, clauses)
		b.giveStatement(clauses)
		b.job.Produce(0, b.bad("dropped", `{"id":%d,"qty"`))
		b.stall()
		b.do("collect")
		b.do(unstickNow...)
		if clauses == riskyClauses {
			b.Sim.Round()
			b.do("collect") // a new job is accounted for from when it is first seen
		}
		for range 60 { // more than a log holds
			b.job.Produce(0, b.bad("rejected", `{"id":%d,"qty":"many"}`))
		}
		b.Sim.Round()
		b.Sim.Drain()
		b.do("collect")
		b.verify("after the move")
		if out := b.do("coverage", "--json"); !strings.Contains(out, `"rejected":60,"captured":60,`) {
			t.Error(out)
		}
		if out := b.do("list", "--status", "blocking", "--json"); out != "" {
			t.Error(out)
		}
	})
}

func TestUnstickRefusesAndTouchesNothing(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V33, riskyClauses)
	b.stall()
	b.do("collect")
	if out := b.fails("the config lacks its CREATE ROUTINE LOAD", unstickNow...); !strings.Contains(out, "Do not ALTER") {
		t.Error(out)
	}
	b.giveStatement(riskyClauses + ", WHERE id > 0")
	b.fails("does not match the job", unstickNow...)
	b.configure("kafka: {timeout: 300ms}\n")
	b.Sim.IsolateKafka()
	if out := b.fails("Kafka", unstickNow...); !strings.Contains(out, "drops the good messages at offsets 0 to 1") {
		t.Error(out)
	}
	if job := b.Sim.Job("shop", "orders"); job.State != "RUNNING" || job.Next[0] != 0 || b.do("runs", "--json") != "" {
		t.Errorf("the job is %s at %v", job.State, job.Next)
	}
}

func TestAPersonWhoResumesTheJobHalfwayStopsTheRun(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V35, safeClauses)
	b.stall()
	b.once(loadsTarget, func() { b.Exec("RESUME ROUTINE LOAD FOR shop.orders") })
	b.fails("someone has resumed", unstickNow...)
	if out := b.do("runs", "--json"); !strings.Contains(out, `"open":true`) {
		t.Error(out)
	}
	b.Sim.Drain()
	b.do(unstickNow...)
	b.verify("after a resume")

	b.stall()
	b.once(loadsTarget, func() {
		b.Exec(`ALTER ROUTINE LOAD FOR shop.orders FROM KAFKA ("kafka_partitions" = "0", "kafka_offsets" = "7")`)
	})
	b.fails("someone has resumed, moved", unstickNow...)
	b.fails("in partition 0 the job went from offset 6 to 7", unstickNow...)
	b.verify("after a move")
}

func TestAPauseByAPersonWithTheSameLoginIsKept(t *testing.T) {
	t.Parallel()
	for clauses, want := range map[string]int{safeClauses: 3, riskyClauses: 1} {
		b := newUnstickBench(t, schema.V35, clauses)
		b.giveStatement(clauses)
		b.stall()
		recordsRun := func(e simcluster.Event) bool {
			return e.Request != nil && strings.Contains(e.Request.URL.Path, "/runs/")
		}
		b.once(recordsRun, func() { b.Exec("PAUSE ROUTINE LOAD FOR shop.orders") })
		code, stdout, stderr := b.srdlq("root", unstickNow...)
		if state := b.Sim.Job("shop", "orders").State; code != want || state != "PAUSED" {
			t.Fatalf("%s: exit code %d, want %d, and the job is %s: %s%s", clauses, code, want, state, stdout, stderr)
		}
		if rows := b.Query("SELECT id FROM {db}.orders"); clauses == riskyClauses && len(rows) > 0 {
			t.Errorf("%d rows were loaded for a job that was not moved", len(rows))
		}
		b.Exec("RESUME ROUTINE LOAD FOR shop.orders")
		b.Sim.Drain()
		b.Sim.Round()
		b.do(unstickNow...)
		b.verify("after the person has resumed it")
	}
}

func TestARunWhoseMessagesExpireSaysHowToEndIt(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V35, safeClauses)
	b.stall()
	b.once(loadsTarget, func() { b.Must(b.Sim.DeleteRecords(b.job.Topic, 1, 1)) })
	b.fails("Those messages are lost: move partition 1 to offset 1 by hand", unstickNow...)
	b.Exec(`ALTER ROUTINE LOAD FOR shop.orders FROM KAFKA ("kafka_partitions" = "1", "kafka_offsets" = "1")`)
	b.fails("in partition 1 the job is past offsets 0 to 0", unstickNow...)
	b.letters = b.letters[:len(b.letters)-1]
	b.verify("after the move")
}

func TestABatchWhoseLabelIsForgottenWaitsForAPersonsWord(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V35, safeClauses)
	b.stall()
	b.configure("starrocks: {timeout: 3s}\n")
	b.once(loadsTarget, func() { b.Sim.RefuseWrites(b.Store) })
	b.fails("Do not resume", unstickNow...)
	b.Sim.Heal()
	b.Sim.Advance(4 * 24 * time.Hour)
	b.fails("the 2 rows at offsets 0 to 4 of partition 0", unstickNow...)
	if code, out, _ := b.srdlq("root", "check"); code == 0 || !strings.Contains(out, "unstick_unfinished") {
		t.Error(out)
	}
	b.do(append(unstickNow, "--batch", "arrived")...)
	b.verify("after the word")
}

func TestAvroIsLoadedInOrderAndARegistryOutageSkipsNothing(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V35, safeClauses)
	id, err := b.Sim.RegisterSchema("stock", `{"type":"record","name":"s","fields":[{"name":"id","type":"long"},{"name":"qty","type":"int"}]}`)
	b.Must(cmp.Or(err, b.Sim.CreateTopic("stock", 1)))
	b.Exec("CREATE TABLE shop.stock (id BIGINT NOT NULL, qty INT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1",
		fmt.Sprintf(`CREATE ROUTINE LOAD shop.stock ON stock PROPERTIES ("format" = "avro") FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "stock",
			"confluent.schema.registry.url" = %q, "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, b.KafkaAddrs[0], b.Sim.RegistryURL()))
	for qty := range 5 {
		message, err := b.Sim.EncodeAvro(id, map[string]any{"id": int64(1), "qty": qty})
		b.Must(cmp.Or(err, b.Sim.Produce("stock", 0, message)))
	}
	b.Must(b.Sim.Produce("stock", 0, "not avro"))
	b.Sim.Round()
	b.Sim.Round()
	args := []string{"unstick", "--job", "shop.stock", "--execute", "--wait", "0"}
	b.Sim.StopRegistry()
	b.fails("registry", args...)
	b.Sim.StartRegistry()
	out := b.do(args...)
	if rows := b.Query("SELECT qty FROM shop.stock"); len(rows) != 1 || rows[0]["qty"] != "4" || !strings.Contains(out, "Messages skipped: 1,") {
		t.Errorf("the table has %v after %s", rows, out)
	}
}

func TestARowThatOnlyALoadRefusesBecomesALetter(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V35, safeClauses)
	b.Must(b.Sim.CreateTopic("names", 1))
	b.Exec("CREATE TABLE shop.names (name VARCHAR(500) NOT NULL, n INT NULL) PRIMARY KEY (name) DISTRIBUTED BY HASH (name) BUCKETS 1",
		fmt.Sprintf(`CREATE ROUTINE LOAD shop.names ON names PROPERTIES ("format" = "json") FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = "names",
			"property.kafka_default_offsets" = "OFFSET_BEGINNING")`, b.KafkaAddrs[0]))
	b.Must(b.Sim.Produce("names", 0, "oops", `{"name":"a","n":1}`, `{"name":"`+strings.Repeat("x", 300)+`"}`, `{"name":"a","n":2}`, "oops"))
	b.Sim.Round()
	b.Sim.Round()
	out := b.do("unstick", "--job", "shop.names", "--execute", "--wait", "0")
	if rows := b.Query("SELECT n FROM shop.names"); len(rows) != 1 || rows[0]["n"] != "2" || !strings.Contains(out, "Rows loaded: 2, rejected: 1,") {
		t.Errorf("the table has %v after %s", rows, out)
	}
}

func TestTheAgentRepairsUpToItsCapAndThenAlerts(t *testing.T) {
	t.Parallel()
	b := newUnstickBench(t, schema.V33, safeClauses)
	b.stall()
	b.do("collect")
	b.configure("repair: {after: 0s, unstick: {jobs: [shop.other]}}\n")
	b.do("collect")
	if out := b.do("runs", "--json"); out != "" {
		t.Fatalf("a job that has not opted in was repaired: %s", out)
	}
	b.configure("repair: {after: 0s, unstick: {jobs: [shop.orders], per_hour: 3}, resume: {jobs: [shop.*], per_hour: 1}}\n")
	b.do("collect")
	b.verify("within the cap")
	capped := func(want string) {
		t.Helper()
		b.do("collect")
		b.do("collect")
		if _, out, _ := b.srdlq("root", "check"); !strings.Contains(out, "repair_capped") || !strings.Contains(out, want) {
			t.Fatalf("want %q in %s", want, out)
		}
	}
	b.stall()
	capped("skipped 3 messages")
	b.Sim.Advance(61 * time.Minute)
	b.do("collect")
	b.verify("an hour later")

	b.Sim.BreakTopic(b.job.Topic)
	b.Sim.Round()
	b.do("collect")
	if state := b.job.Show()["State"]; state == "PAUSED" {
		t.Fatal("the job was not resumed")
	}
	b.Sim.Round()
	capped("resumed it 1 time")
}
