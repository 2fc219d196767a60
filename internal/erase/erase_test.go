package erase

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	dl "github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setup(t *testing.T, version schema.Version) (*simcluster.Cluster, *store.Store, Options) {
	t.Helper()
	sim, err := simcluster.Start(simcluster.Options{Version: version})
	must(t, err)
	t.Cleanup(sim.Close)
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{sim.SQLAddr()}, HTTPAddresses: []string{sim.HTTPAddr()}, User: "root", Timeout: 2 * time.Minute})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	s := store.New(client, store.Options{})
	_, err = s.Migrate(t.Context())
	must(t, err)
	opts := Options{Config: config.Default(), Execute: true}
	opts.Config.StateDir = config.Path(t.TempDir())
	opts.Identifiers, err = NewIdentifiers([]string{"alice"}, false)
	must(t, err)
	return sim, s, opts
}

func numbered(letters ...dl.Letter) []dl.Letter {
	for i := range letters {
		l := &letters[i]
		l.ID, l.RejectedAt, l.CollectedAt, l.Outcome, l.PayloadKind = fmt.Sprintf("%032x", i), time.Now(), time.Now(), dl.OutcomeRejected, dl.PayloadMessage
	}
	return letters
}

func dump(t *testing.T, sim *simcluster.Cluster, tables ...string) (text string) {
	t.Helper()
	for _, table := range tables {
		rows, err := sim.Query("SELECT * FROM " + table)
		must(t, err)
		text += fmt.Sprintln(rows)
	}
	return text
}

func TestErasureFindsEveryPartOfALetterAndNoWriteBringsItBack(t *testing.T) {
	t.Parallel()
	sim, s, opts := setup(t, schema.V31)
	letters := numbered(
		dl.Letter{Payload: []byte("bob")},
		dl.Letter{Payload: []byte(strings.Repeat("x", 1<<20-2) + "alice")},
		dl.Letter{Payload: []byte("\xff\x0aAlice")},
		dl.Letter{Message: "value=alice"},
		dl.Letter{Origin: dl.Origin{Key: []byte("\xffalice")}},
		dl.Letter{Origin: dl.Origin{Headers: []dl.Header{{Key: "user", Value: []byte("alice")}}}},
	)
	must(t, s.SaveLetters(t.Context(), letters))
	must(t, sim.Exec(fmt.Sprintf("INSERT INTO dlq.republished VALUES ('%s', 'sent', 'orders.dlq', 0, 7, now())", letters[2].ID)))
	var mu sync.Mutex
	var statements []string
	sim.SetHook(func(e simcluster.Event) {
		mu.Lock()
		defer mu.Unlock()
		statements = append(statements, e.SQL)
	})
	report, err := Run(t.Context(), s, opts)
	sim.SetHook(nil)
	if err != nil || report.Run.Succeeded != 5 || !slices.Contains(report.Elsewhere, Copy{RepublishedTopic, "orders.dlq", 1}) {
		t.Fatalf("got %+v, %v", report, err)
	}
	printed, _ := json.Marshal(report)
	mu.Lock()
	seen := fmt.Sprintf("%q %s %+v %#v", statements, printed, opts, opts) + dump(t, sim, "dlq.runs")
	mu.Unlock()
	if strings.Contains(seen, "alice") || !strings.Contains(seen, "UPDATE") {
		t.Errorf("the identifier shows in: %s", seen)
	}
	for _, when := range []string{"after the erasure", "after they were stored again"} {
		must(t, s.EachLetter(t.Context(), store.Filter{}, 0, func(l store.TriagedLetter) error {
			if bare := l.Size() == 0 && l.PayloadKind == dl.PayloadErased && l.Status == dl.StatusErased; bare == (l.ID == letters[0].ID) {
				t.Errorf("%s, letter %s is %s and has %d bytes", when, l.ID, l.Status, l.Size())
			}
			return nil
		}))
		if parts := dump(t, sim, "dlq.payload_parts"); parts != "[]\n" {
			t.Errorf("%s, there are parts: %s", when, parts)
		}
		must(t, s.SaveLetters(t.Context(), letters))
	}
}

func TestOtherTablesAreSearchedByTheirRules(t *testing.T) {
	t.Parallel()
	sim, s, opts := setup(t, schema.V35)
	opts.Config.Staging.Jobs = []config.StagedJob{{Job: config.QualifiedName{Database: "shop", Name: "staged"}}, {Job: config.QualifiedName{Database: "shop", Name: "not_yet"}}}
	must(t, sim.Exec("CREATE DATABASE shop"))
	for _, table := range []string{"dlq.trial_1700000000_a_b_1", "dlq.trial_users", "shop.staged"} {
		must(t, sim.Exec("CREATE TABLE "+table+" (n BIGINT NOT NULL, a STRING, b JSON) UNIQUE KEY (n) DISTRIBUTED BY HASH (n) BUCKETS 1",
			"INSERT INTO "+table+` VALUES (9007199254740992, 'bob', NULL), (9007199254740993, 'alice', NULL), (3, NULL, parse_json('{"u":"alice"}'))`))
	}
	must(t, sim.Exec(`INSERT INTO dlq.payload_parts VALUES ('gone', 1, 'alice', '2020-01-01'), ('coming', 1, to_base64('alice'), utc_timestamp()), ('other', 1, 'bob', '2020-01-01')`,
		`INSERT INTO dlq.mutes (id, peak_rows, until_at, note, actor, created_at) VALUES ('m', 0, now(), 'about alice', 'ops', now())`))
	report, err := Run(t.Context(), s, opts)
	must(t, err)
	if got, want := fmt.Sprint(report.Rows, report.Pending), "[{mutes 1} {trial_1700000000_a_b_1 2} {payload_parts 1}] [{staged shop.staged 2} {parts  1}]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if left := dump(t, sim, "dlq.trial_1700000000_a_b_1", "dlq.mutes", "dlq.payload_parts"); strings.Contains(left, "alice") || strings.Count(left, "bob") != 2 {
		t.Errorf("left: %s", left)
	}
	if left := dump(t, sim, "dlq.trial_users", "shop.staged"); strings.Count(left, "alice") != 4 {
		t.Errorf("tables that are not srdlq's to change have: %s", left)
	}
}

func TestAnIdentifierIsFoundHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		identifier, text string
		words, want      bool
	}{
		{"José", "JOSE\u0301", false, true},
		{"张三😀", `"\u5f20\u4E09\ud83d\ude00"`, false, true},
		{"a/b@c", `"{\"u\":\"a\\/b\\u0040c\"}"`, false, true},
		{"a b@c", "?to=a%20b%40c", false, true},
		{`Al "X" Li`, `1,"Al ""X"" Li"`, false, true},
		{`corp\nina`, `1,corp\nina`, false, true},
		{"a%c", "abc", false, false},
		{"1234", "12345,91234", true, false},
		{"1234", "12345,1234", true, true},
		{"1234", `"a\n1234"`, true, true},
		{"张三", "客户张三说", true, true},
		{"alice", "\x00\x01Balice", true, true},
	} {
		ids, err := NewIdentifiers([]string{c.identifier}, c.words)
		if got := ids.in(c.text); err != nil || got != c.want {
			t.Errorf("%q in %q: got %v, %v", c.identifier, c.text, got, err)
		}
	}
}

func TestAFileOfIdentifiersReadsTheSameOrIsRefused(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"a@b\nLi Na":                        "[a@b Li Na] <nil>",
		"\uFEFF\"a@b\"\r\n\r\n Li Na,,\r\n": "[a@b Li Na] <nil>",
		"\xff\xfea\x00@\x00b\x00":           "[a@b] <nil>",
		`"Li, ""Na"""`:                      `[Li, "Na"] <nil>`,
		"a@b\nc@d;Li":                       "[] line 2 has several cells",
		`"a@b","Li"`:                        "[] line 1 has several cells",
		"\n":                                "[] it holds no identifier",
	} {
		if got := fmt.Sprint(ReadIdentifiers(strings.NewReader(file))); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %s, want %s", file, got, want)
		}
	}
}

func TestAReplayedLetterOfAStagingJobIsSaidToBeInItsTarget(t *testing.T) {
	t.Parallel()
	sim, s, opts := setup(t, schema.V31)
	opts.Config.Staging.Jobs = []config.StagedJob{{Job: config.QualifiedName{Database: "shop", Name: "staged"}, Target: "orders"}}
	letters := numbered(dl.Letter{Database: "shop", JobName: "staged", Table: "staged", Payload: []byte("alice")})
	must(t, s.SaveLetters(t.Context(), letters))
	must(t, sim.Exec("INSERT INTO dlq.triage (id, status, attempts, updated_at) VALUES ('"+letters[0].ID+"', 'replayed', 1, now())"))
	report, err := Run(t.Context(), s, opts)
	must(t, err)
	if got := fmt.Sprint(report.Elsewhere); !strings.Contains(got, "{target_table shop.orders 1}") {
		t.Errorf("got %s", got)
	}
}

func TestARunThatCouldPutItsNoteBackIsPending(t *testing.T) {
	t.Parallel()
	sim, s, opts := setup(t, schema.V33)
	run, err := runs.Start(t.Context(), s, runs.Run{Kind: runs.Replay, Note: `select(.user == "alice")`})
	must(t, err)
	report, err := Run(t.Context(), s, opts)
	if must(t, err); len(report.Pending) != 1 || report.Pending[0] != (Pending{PendingRun, run.ID, 1}) {
		t.Errorf("pending: %v", report.Pending)
	}
	must(t, run.Finish(t.Context(), s, nil))
	report, err = Run(t.Context(), s, opts)
	if must(t, err); len(report.Pending) != 0 || strings.Contains(dump(t, sim, "dlq.runs"), "alice") {
		t.Errorf("pending: %v; runs: %s", report.Pending, dump(t, sim, "dlq.runs"))
	}
}
