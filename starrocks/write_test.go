package starrocks_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func byBothMethods(t *testing.T, test func(*testing.T, *simcluster.Cluster, *starrocks.Client)) {
	t.Parallel()
	for _, method := range []starrocks.WriteMethod{starrocks.WriteStreamLoad, starrocks.WriteInsert} {
		for _, version := range []schema.Version{schema.V31, schema.V42} {
			t.Run(fmt.Sprint(method, " on ", version), func(t *testing.T) {
				t.Parallel()
				cluster := startCluster(t, simcluster.Options{Version: version, TimeZone: "Asia/Shanghai"})
				test(t, cluster, connect(t, cluster, starrocks.Options{WriteBy: method}))
			})
		}
	}
}

// awkwardTexts returns texts that quoting could get wrong, alone and in seeded mixtures.
func awkwardTexts() []string {
	pieces := []string{
		"", "'", "''", `"`, `""`, `\`, `\\`, `\'`, `\N`, `\n`, `\%`, `\_`, "%", "_", "?", "`", "\x00", "\n", "\r", "\t", "\x1a", "\b",
		"NULL", "null", " ", "订单", "😀", "\u2028", "\ufeff", "<&>", `\u0041`, "-- ", "/*", ";", `{"a":1}`,
	}
	texts, random := pieces, rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var text strings.Builder
		for range 2 + random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts = append(texts, text.String())
	}
	return texts
}

func TestTextComesBackAsItWasWrittenAndCanBeLookedUp(t *testing.T) {
	byBothMethods(t, func(t *testing.T, _ *simcluster.Cluster, client *starrocks.Client) {
		var notes []note
		for i, text := range awkwardTexts() {
			notes = append(notes, note{int64(i), text})
		}
		must(t, starrocks.Write(t.Context(), client, "shop", "notes", notes))
		got, err := starrocks.Select[note](t.Context(), client, "SELECT ? FROM ? WHERE `text` IN (?) ORDER BY id",
			starrocks.Columns[note](), starrocks.Name("shop", "notes"), awkwardTexts())
		must(t, err)
		if diff := cmp.Diff(notes, got); diff != "" {
			t.Errorf("(-written +read):\n%s", diff)
		}
		for _, text := range []string{"%", "_", `\`, `\%`, `\_`} {
			got, err := starrocks.Select[note](t.Context(), client, "SELECT * FROM shop.notes WHERE id < 30 AND `text` LIKE ?", starrocks.EscapeLike(text))
			if must(t, err); len(got) != 1 || got[0].Text != text {
				t.Errorf("LIKE %q finds %+v", text, got)
			}
		}
	})
}

func TestEachKindOfFieldComesBackAsItWasWritten(t *testing.T) {
	type record struct {
		ID      int64            `json:"id"`
		Flag    bool             `json:"flag"`
		Ratio   float64          `json:"ratio"`
		At      time.Time        `json:"seen_at"`
		Count   *int32           `json:"tally"`
		Word    string           `json:"word"    db:"null"`
		Offsets map[int32]string `json:"offsets" db:"null"`
		Local   string           `json:"local"   db:"-"`
	}
	byBothMethods(t, func(t *testing.T, cluster *simcluster.Cluster, client *starrocks.Client) {
		must(t, cluster.Exec("CREATE TABLE shop.records (id BIGINT NOT NULL, flag BOOLEAN, ratio DOUBLE, seen_at DATETIME, tally INT,"+
			" word VARCHAR(9), offsets VARCHAR(99)) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)"))
		records := []record{
			{ID: math.MinInt64},
			{ID: 0, Count: new(int32(0)), Offsets: map[int32]string{}},
			{math.MaxInt64, true, 0.25, time.Date(2026, 3, 1, 2, 3, 4, 0, time.FixedZone("", 3600)), new(int32(-7)), "w", map[int32]string{1: `"'\`}, ""},
		}
		must(t, starrocks.Write(t.Context(), client, "shop", "records", records))
		got, err := starrocks.Select[record](t.Context(), client, "SELECT * FROM shop.records ORDER BY id")
		must(t, err)
		if diff := cmp.Diff(records, got); diff != "" {
			t.Errorf("(-written +read):\n%s", diff)
		}
		nulls, err := cluster.Query("SELECT id FROM shop.records WHERE seen_at IS NULL AND tally IS NULL AND word IS NULL AND offsets IS NULL")
		if must(t, err); len(nulls) != 1 {
			t.Errorf("%d rows are all NULL, want 1", len(nulls))
		}
	})
}

func TestAValueThatDoesNotFitFailsItsLoadAndIsNotQuoted(t *testing.T) {
	byBothMethods(t, func(t *testing.T, cluster *simcluster.Cluster, client *starrocks.Client) {
		err := starrocks.Write(t.Context(), client, "shop", "notes", []note{{1, "fine"}, {2, strings.Repeat("secret", 11_000)}})
		if wantError(t, err, nil, "shop.notes"); strings.Contains(err.Error(), "secret") || countNotes(t, cluster) != 0 {
			t.Errorf("got %.200q, and %d rows were stored", err, countNotes(t, cluster))
		}
		_, err = starrocks.Select[note](t.Context(), client, "SELECT 'secret' AS id, '' AS `text`")
		if wantError(t, err, nil, "column id"); strings.Contains(err.Error(), "secret") {
			t.Errorf("%q quotes the cell", err)
		}
	})
}

func TestALabelIsAcceptedOnceAndAPublishTimeoutIsASuccess(t *testing.T) {
	byBothMethods(t, func(t *testing.T, cluster *simcluster.Cluster, client *starrocks.Client) {
		cluster.HoldPublish("shop")
		must(t, starrocks.WriteOnce(t.Context(), client, "shop", "notes", "once", note{ID: 1}, note{ID: 2}))
		wantError(t, starrocks.WriteOnce(t.Context(), client, "shop", "notes", "once", note{ID: 3}), starrocks.ErrLabelUsed)
		cluster.Publish()
		wantError(t, starrocks.WriteOnce(t.Context(), client, "shop", "notes", "once", note{ID: 3}), starrocks.ErrLabelUsed)
		wantError(t, starrocks.WriteOnce(t.Context(), client, "shop", "notes", "many", make([]note, 10_001)...), nil, "fit in one load")
		if n := countNotes(t, cluster); n != 2 {
			t.Errorf("%d rows were stored, want 2", n)
		}
	})
}

func TestMoreRowsThanAStatementTakesGoInSeveral(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{})
	notes := make([]note, 10_001)
	for i := range notes {
		notes[i].ID = int64(i)
	}
	must(t, starrocks.Write(t.Context(), connect(t, cluster, starrocks.Options{WriteBy: starrocks.WriteInsert}), "shop", "notes", notes))
	if n := countNotes(t, cluster); n != len(notes) || cluster.Traffic().Writes != 2 {
		t.Errorf("%d rows were stored by %d statements", n, cluster.Traffic().Writes)
	}
}

func TestAutoWritesByInsertWhileHTTPIsOutOfReach(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{})
	opts := starrocks.Options{HTTPAddresses: []string{closedPort(t)}}
	client := connect(t, cluster, opts)
	must(t, starrocks.Write(t.Context(), client, "shop", "notes", []note{{}}))
	if client.WriteMethod() != starrocks.WriteInsert || countNotes(t, cluster) != 1 {
		t.Errorf("the next write is by %s", client.WriteMethod())
	}
	opts.WriteBy = starrocks.WriteStreamLoad
	err := starrocks.Write(t.Context(), connect(t, cluster, opts), "shop", "notes", []note{{}})
	wantError(t, err, starrocks.ErrNoStreamLoad, opts.HTTPAddresses[0], "refused")
}

func TestStreamLoadFollowsOneRedirectThroughTheRewritesWithItsCredentials(t *testing.T) {
	t.Parallel()
	var loads atomic.Int32
	be := serve(t, func(w http.ResponseWriter, r *http.Request) {
		loads.Add(1)
		body, _ := io.ReadAll(r.Body)
		if user, password, _ := r.BasicAuth(); user != "ana" || password != "pw" || string(body) != "1,a" || r.Header.Get("label") != "l" {
			t.Errorf("the BE got %q from %s:%s with %v", body, user, password, r.Header)
		}
		switch r.URL.Path {
		case "/api/shop/again/_stream_load":
			http.Redirect(w, r, "/api/shop/notes/_stream_load", http.StatusTemporaryRedirect)
		case "/api/shop/page/_stream_load":
			fmt.Fprint(w, "<html>")
		default:
			fmt.Fprint(w, `{"Status":"Success","NumberLoadedRows":1}`)
		}
	})
	fe := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://other:other@be-0.pods.invalid:8040"+r.URL.Path, http.StatusTemporaryRedirect)
	})
	client := open(t, starrocks.Options{
		HTTPAddresses: []string{fe}, User: "ana", Password: "pw", HostRewrites: []starrocks.HostRewrite{{From: "*.invalid", To: be}},
	})
	load := func(table string) (starrocks.LoadResult, error) {
		return client.StreamLoad(t.Context(), starrocks.Load{Database: "shop", Table: table, Label: "l", Body: []byte("1,a")})
	}
	if result, err := load("notes"); err != nil || !result.Committed() || result.LoadedRows != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
	_, err := load("again")
	wantError(t, err, starrocks.ErrNoStreamLoad, "a second time")
	_, err = load("page")
	wantError(t, err, starrocks.ErrNoStreamLoad, "starrocks.http_addresses")
	if loads.Load() != 3 {
		t.Errorf("the BE got %d requests, want 3", loads.Load())
	}
}

func TestSQLQuotesEachKindOfArgument(t *testing.T) {
	t.Parallel()
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))
	got := starrocks.SQL("? ? ? ? ? (?) (?) ? ?", starrocks.Name("a`b", "c?"), "it's ?", at, (*int)(nil), new(-3), []string{"x", "y"}, []int{}, true, 1e21)
	const want = "`a``b`.`c?` 'it\\'s ?' '2026-01-02 02:04:05' NULL -3 ('x', 'y') (NULL) true 1000000000000000000000"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
