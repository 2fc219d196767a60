package staging

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestPayloadsGoThroughTodaysChecksAndLoadOnceIfAllPass(t *testing.T) {
	eachVersion(t, func(t *testing.T, v schema.Version) {
		for _, line := range share(v, false, true) {
			s := newShop(t, v, "(id BIGINT NOT NULL, mark VARCHAR(2) NULL, amount INT NULL, doc JSON NULL) DISTRIBUTED BY HASH (id)", plainJob)
			p := s.stage(PlanOptions{Line: line}, "")
			s.send(`{"id":1,"mark":"it's","doc":5}`, `{"id":2,"amount":"ten"}`)
			s.promote()
			s.exec("ALTER TABLE shop.orders MODIFY COLUMN mark VARCHAR(4) NULL")
			s.configure(p.Config + "      contracts: [{name: small, check: amount < 100}]\n")
			letters := s.column("SELECT payload AS a FROM dlq.letters")
			var payloads [][]byte
			for _, text := range append(letters, strings.Replace(letters[1], `"ten"`, "10", 1), `{"id":3,"amount":100}`, `{"id":0}`, `{"id":`, "\xff") {
				payloads = append(payloads, []byte(text))
			}
			want := []string{"pass", "TYPE_MISMATCH amount", "pass", "CONTRACT_VIOLATION amount", "filtered", "MALFORMED_JSON", "INVALID_UTF8"}
			check := func(verdicts []Verdict, err error) {
				t.Helper()
				if got := summarize(verdicts); err != nil || !slices.Equal(got, want) {
					t.Errorf("got %q, %v\nwant %q", got, err, want)
				}
			}
			check(Check(t.Context(), s.store.Client(), s.config.Staging, ordersStage, payloads))
			check(Load(t.Context(), s.store.Client(), s.config.Staging, ordersStage, "replay_1", payloads))
			s.want("SELECT id AS a FROM shop.orders")
			payloads, want = [][]byte{payloads[0], payloads[2]}, []string{"pass", "pass"}
			check(Load(t.Context(), s.store.Client(), s.config.Staging, ordersStage, "replay_1", payloads))
			if _, err := Load(t.Context(), s.store.Client(), s.config.Staging, ordersStage, "replay_1", payloads); !errors.Is(err, starrocks.ErrLabelUsed) {
				t.Errorf("a second load gave %v", err)
			}
			s.want("SELECT id AS a, mark AS b, amount AS c, doc AS d FROM shop.orders", "1 it's 5", "2 10")
		}
	})
}

func summarize(verdicts []Verdict) (words []string) {
	for _, v := range verdicts {
		switch {
		case v.Passes():
			words = append(words, "pass")
		case v.Filtered:
			words = append(words, "filtered")
		default:
			words = append(words, strings.TrimSpace(fmt.Sprint(v.Code, " ", v.Column)))
		}
	}
	return words
}

func TestAReplayNeitherOverwritesANewerRowNorDropsAMisspeltField(t *testing.T) {
	t.Parallel()
	s := newShop(t, schema.V31, "(id INT NOT NULL, version INT NULL, n INT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", asJSON)
	s.stage(PlanOptions{OrderBy: "version"}, "")
	s.exec("INSERT INTO shop.orders VALUES (1, 5, 0), (2, 5, 0)")
	payloads := [][]byte{[]byte(`{"id":1,"version":4,"n":1}`), []byte(`{"id":2,"version":6,"n":true}`), []byte(`{"id":3,"version":1,"m":1}`)}
	verdicts, err := Load(t.Context(), s.store.Client(), s.config.Staging, ordersStage, "replay_1", payloads)
	if got := summarize(verdicts); err != nil || !slices.Equal(got, []string{"pass", "pass", "JSON_SHAPE"}) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = Load(t.Context(), s.store.Client(), s.config.Staging, ordersStage, "replay_1", payloads[:2])
	s.must(err)
	s.want("SELECT id AS a, version AS b, n AS c FROM shop.orders", "1 5 0", "2 6 1")

	_, err = Check(t.Context(), s.store.Client(), s.config.Staging, ordersJob, payloads)
	wantError(t, err, "no entry for shop.orders")
	_, err = Check(t.Context(), s.store.Client(), s.config.Staging, ordersStage, make([][]byte, MaxRows+1))
	wantError(t, err, "too many")
}

func TestAHoldAndTheLoadOfABatchExcludeEachOther(t *testing.T) {
	t.Parallel()
	s := newShop(t, schema.V31, "(id INT NOT NULL, version INT NULL) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)", asJSON)
	s.stage(PlanOptions{OrderBy: "version"}, "")
	s.send(`{"id":1,"version":2}`)
	settings, job, promoter := s.config.Staging, s.config.Staging.Jobs[0], s.promoter("agent").stages[0]
	advance := func() (err error) {
		for err == nil {
			_, err = promoter.advance(t.Context())
		}
		return err
	}
	release, err := Hold(t.Context(), s.store, settings, job)
	s.must(err)
	wantError(t, advance(), "a replay is loading orders")
	release()

	// This hold comes after the promoter's first look, and is never released.
	s.once(func(e simcluster.Event) bool { return e.Done && strings.Contains(e.SQL, holdPurpose) }, func() {
		if _, err := Hold(t.Context(), s.store, settings, job); err != nil {
			t.Error(err)
		}
	})
	wantError(t, advance(), "a replay is loading orders")
	s.want("SELECT version AS a FROM shop.orders")

	settings.Timeout = config.Duration(time.Millisecond)
	_, err = Hold(t.Context(), s.store, settings, job)
	wantError(t, err, "promotion has not let go of shop.orders")
	s.Advance(10 * time.Minute)
	s.promote()
	s.want("SELECT version AS a FROM shop.orders", "2")
}
