package trial_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/grants"
	"github.com/srdlq/srdlq/internal/trial"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

var (
	plain      = spec{columns: orders, clauses: commas, properties: asCSV + strict}
	goodAndBad = []string{"1,a,1,2024-01-01", "x,a,1,2024-01-01"}
)

func TestRowsThatAreNotVisibleYetAreWaitedFor(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		_, o := f.create(t, plain)
		s := f.open(t, o)
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		var reads atomic.Int32
		f.HoldPublish("dlq")
		f.SetHook(func(e simcluster.Event) {
			if e.Done && strings.Contains(e.SQL, "BETWEEN") {
				switch reads.Add(1) {
				case 2:
					giveUp()
				case 4:
					f.Publish()
				}
			}
		})
		if results, err := s.Try(ctx, rowsOf(false, goodAndBad...)); !errors.Is(err, context.Canceled) {
			t.Errorf("while the rows are held back the results are %v, and the error %v", results, err)
		}
		if got := initials(try(t, s, false, goodAndBad...)); got != "LR" || reads.Load() != 5 {
			t.Errorf("verdicts are %s after %d reads, want LR after 5", got, reads.Load())
		}
	})
}

func TestAnOutageIsAnErrorAndTheBatchCanBeTriedAgain(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		_, o := f.create(t, plain)
		s := f.open(t, o)
		for name, fault := range map[string]func(){
			"refused writes": func() { f.RefuseWrites("dlq") },
			"a lost reply":   func() { f.LoseReplies("dlq", 100) },
			"no BE":          func() { f.StopBE(0); f.StopBE(1); f.StopBE(2) },
			"a table gone":   func() { must(t, f.Exec("DROP TABLE dlq."+f.scratchTables()[0])) },
		} {
			fault()
			if results, err := s.Try(t.Context(), rowsOf(false, goodAndBad...)); err == nil || results != nil {
				t.Errorf("with %s the results are %v, and the error %v", name, results, err)
			}
			f.Heal()
			if got := initials(try(t, s, false, goodAndBad...)); got != "LR" || len(f.scratchTables()) != 1 {
				t.Errorf("after %s the verdicts are %s, and the tables %v", name, got, f.scratchTables())
			}
		}
	})
}

func TestARowWhoseLogIsGoneIsStillRejected(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V35)
	_, o := f.create(t, plain)
	var labels sync.Map
	f.SetHook(func(e simcluster.Event) {
		if e.Request != nil && e.Request.Method == http.MethodPut {
			labels.Store(e.Request.Header.Get("label"), true)
			f.ExpireLogs()
		}
	})
	if got := try(t, f.open(t, o), false, goodAndBad...); initials(got) != "LR" || got[1].Code != deadletter.Unknown {
		t.Errorf("results are %+v", got)
	}
	for label := range labels.Range {
		if !strings.HasPrefix(label.(string), starrocks.LabelPrefix) {
			t.Errorf("a load has the label %s", label)
		}
	}
}

func TestSweepDropsOnlyWhatIsAbandoned(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		_, o := f.create(t, plain)
		const bystander = "trial_notes"
		must(t, f.Exec("CREATE TABLE dlq."+bystander+" (id INT) DISTRIBUTED BY HASH (id)"))
		// begin leaves a session open, and returns its table.
		begin := func(owner string) (*trial.Runner, *trial.Session, string) {
			before, runner := f.scratchTables(), newRunner(f.connect(starrocks.Options{User: "root"}), owner)
			s, err := runner.Open(t.Context(), o)
			must(t, err)
			try(t, s, false, goodAndBad...)
			return runner, s, slices.DeleteFunc(f.scratchTables(), func(name string) bool { return slices.Contains(before, name) })[0]
		}
		sweep := func(r *trial.Runner, want ...string) {
			t.Helper()
			dropped, err := r.Sweep(t.Context())
			must(t, err)
			if !slices.Equal(dropped, want) || slices.ContainsFunc(f.scratchTables(), func(name string) bool { return slices.Contains(want, name) }) {
				t.Errorf("Sweep dropped %v and left %v, want it to drop %v", dropped, f.scratchTables(), want)
			}
		}
		_, _, crashed := begin("agent")
		_, idle, others := begin("replay")
		restarted, running, _ := begin("agent")
		f.SetHook(func(e simcluster.Event) {
			if e.Done && strings.HasPrefix(e.SQL, "DROP") && !strings.HasSuffix(e.SQL, " FORCE") {
				t.Errorf("%s keeps the rows in the recycle bin", e.SQL)
			}
		})

		sweep(restarted, crashed)
		f.Advance(50 * time.Minute)
		sweep(restarted)
		f.Advance(20 * time.Minute)
		sweep(restarted, others)

		// A session moves on to a new table before its own can be taken for abandoned.
		if got := initials(try(t, running, false, goodAndBad...)); got != "LR" {
			t.Errorf("verdicts are %s", got)
		}
		sweep(newRunner(f.client, "standby"))

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		must(t, errors.Join(running.Close(ended), idle.Close(ended)))
		if left := f.scratchTables(); !slices.Equal(left, []string{bystander}) {
			t.Errorf("tables left are %v", left)
		}
	})
}

func TestATableThatCouldNotBeDroppedIsSweptLater(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V33)
	_, o := f.create(t, plain)
	s := f.open(t, o)
	f.StopFE(0)
	if err := s.Close(t.Context()); !errors.Is(err, starrocks.ErrUnreachable) {
		t.Errorf("Close returned %v", err)
	}
	f.Heal()
	if dropped, err := f.runner.Sweep(t.Context()); err != nil || len(dropped) != 1 || len(f.scratchTables()) > 0 {
		t.Errorf("Sweep dropped %v and left %v, error %v", dropped, f.scratchTables(), err)
	}
}

func TestEachMissingGrantIsNamed(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		_, o := f.create(t, plain)
		must(t, f.Exec("CREATE USER 'new'@'%'"))
		runner := newRunner(f.connect(starrocks.Options{User: "new"}), "agent")
		attempt := func() error {
			s, err := runner.Open(t.Context(), o)
			if err == nil {
				_, err = s.Try(t.Context(), rowsOf(false, goodAndBad...))
				must(t, s.Close(t.Context()))
			}
			return err
		}
		for _, want := range []string{"CREATE TABLE", "ALTER, DROP", "INSERT", "SELECT"} {
			err := attempt()
			missing, ok := errors.AsType[*trial.GrantError](err)
			if !ok || !errors.Is(err, starrocks.ErrDenied) || !strings.HasPrefix(missing.Grant, "GRANT "+want+" ON") {
				t.Fatalf("error is %v, want one that names %s", err, want)
			}
			if _, err := runner.Sweep(t.Context()); err != nil || len(f.scratchTables()) > 1 {
				t.Errorf("without %s, Sweep returned %v and left %v", want, err, f.scratchTables())
			}
			must(t, f.Exec(missing.Grant))
		}
		must(t, attempt())
	})
}

func TestTheTrialTierIsNeededAndEnough(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, f *fixture) {
		_, o := f.create(t, plain)
		must(t, f.Exec("CREATE USER 'srdlq'@'%'"))
		runner := newRunner(f.connect(starrocks.Options{User: "srdlq"}), "agent")
		grant := func(tier grants.Tier) {
			for line := range strings.Lines(grants.Script("srdlq", "dlq", starrocks.JobFilter{}, tier)) {
				if strings.HasPrefix(line, "GRANT") {
					must(t, f.Exec(line))
				}
			}
		}
		grant(grants.Collect)
		if _, err := runner.Open(t.Context(), o); !errors.Is(err, starrocks.ErrDenied) || f.Traffic().StreamLoads > 0 {
			t.Errorf("error is %v", err)
		}
		if _, err := runner.Sweep(t.Context()); err != nil {
			t.Errorf("a user without trials cannot sweep: %v", err)
		}
		grant(grants.Trial)
		s, err := runner.Open(t.Context(), o)
		must(t, err)
		got := initials(try(t, s, false, goodAndBad...))
		must(t, s.Close(t.Context()))
		if got != "LR" || len(f.scratchTables()) > 0 {
			t.Errorf("verdicts are %s, and tables left %v", got, f.scratchTables())
		}
	})
}

func TestWhatNoTrialCanStandInFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, schema.V31)
	options := func(s spec) trial.Options {
		_, o := f.create(t, s)
		return o
	}
	metadata := options(spec{columns: orders, properties: asJSON})
	metadata.Clauses = clauses.Clauses{Columns: []clauses.Item{{Name: "day"}, {Name: "id", Expr: "kafka_offset"}}}
	gone := options(spec{columns: orders, layout: months, properties: asJSON})
	gone.Settings.Partitions = []string{"p9"}
	for want, o := range map[string]trial.Options{
		"columns are not known": {},
		"Kafka's metadata":      metadata,
		"bounds of p9":          gone,
		"is a digit":            options(spec{columns: orders, clauses: `COLUMNS TERMINATED BY "1"`, properties: asCSV}),
		"HTTP header":           options(spec{columns: orders, properties: asCSV + `, "enclose" = " "`}),
		"generated column g":    options(spec{columns: "id INT, g BIGINT AS (id + 1) * 2", clauses: "WHERE g > 1", properties: asCSV}),
	} {
		if _, err := f.runner.Open(t.Context(), o); !errors.Is(err, trial.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want ErrUnsupported with %q", err, want)
		}
	}
	for want, opts := range map[string]starrocks.Options{
		"without TLS":        {User: "root", TLS: &tls.Config{MinVersion: tls.VersionTLS12}},
		"write_by is insert": {User: "root", WriteBy: starrocks.WriteInsert},
	} {
		_, err := newRunner(f.connect(opts), "agent").Open(t.Context(), options(plain))
		if !errors.Is(err, trial.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want ErrUnsupported with %q", err, want)
		}
	}
	if tables := f.scratchTables(); len(tables) > 0 {
		t.Errorf("tables were created: %v", tables)
	}
}
