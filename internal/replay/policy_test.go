package replay_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const versioned = "(id BIGINT NOT NULL, v INT NULL, note VARCHAR(4) NULL) "

func change(id, version int, note string, op int) string {
	return fmt.Sprintf(`{"id":%d,"v":%d,"note":%q,"__op":%d}`, id, version, note, op)
}

func TestEachPolicyLetsInOnlyWhatItSays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		version schema.Version
		policy  replay.Policy
		counts  replay.Counts
		want    []string
	}{
		"if-newer":  {schema.V31, replay.Policy{IfNewer: "V"}, replay.Counts{Loaded: 2, Stale: 5}, []string{"1 10 new", "2 10 letter", "6 3 new"}},
		"if-absent": {schema.V33, replay.Policy{IfAbsent: true}, replay.Counts{Loaded: 2, Stale: 5}, []string{"1 10 new", "2 2 old", "3 1 letter", "4 1 letter", "5 1 old", "6 3 new"}},
		"both":      {schema.V35, replay.Policy{IfNewer: "v", IfAbsent: true}, replay.Counts{Loaded: 4, Stale: 3}, []string{"1 10 new", "2 10 letter", "3 1 letter", "4 1 letter", "6 3 new"}},
		"overwrite": {schema.V42, replay.Policy{Overwrite: true}, replay.Counts{Loaded: 7}, []string{"1 9 letter", "2 9 letter", "3 1 letter", "4 1 letter"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, c.version, versioned+"PRIMARY KEY (id)", "", strictJSON)
			s.feed(
				change(1, 9, "letter", 0), change(1, 10, "new", 0), // stale
				change(2, 2, "old", 0), change(2, 10, "letter", 0), change(2, 9, "letter", 0), // two newer ones
				change(3, 1, "letter", 0), change(3, 2, "", 1), // deleted since
				change(4, 1, "letter", 0),                         // never loaded
				change(5, 1, "old", 0), change(5, 1, "letter", 1), // a delete that is due
				change(6, 1, "letter", 1), change(6, 3, "new", 0), // a delete that is stale
			)
			s.must(s.Exec(widen))
			s.refused(replay.Options{}, "Pick a policy")
			s.execute(policy(c.policy), c.counts)
			s.expect("id, v, note", "shop.orders", c.want...)
		})
	}
}

func TestARowThatTheJobLoadsAfterTheCheckStillWins(t *testing.T) {
	s := newShop(t, schema.V33, versioned+"PRIMARY KEY (id)", "", strictJSON)
	s.feed(change(1, 1, "old", 0), change(1, 2, "letter", 0))
	s.must(s.Exec(widen))
	var once sync.Once
	s.SetHook(func(e simcluster.Event) {
		if e.Request != nil && strings.HasPrefix(e.Request.URL.Path, "/api/shop/orders/") {
			once.Do(func() { _ = s.Exec("INSERT INTO shop.orders VALUES (1, 3, 'new')") })
		}
	})
	s.execute(policy(replay.Policy{IfNewer: "v"}), replay.Counts{Loaded: 1})
	s.expect("id, v, note", "shop.orders", "1 3 new")
}

func TestAUniqueKeyOfSeveralColumnsIsComparedAsAWhole(t *testing.T) {
	s := newShop(t, schema.V31, "(id BIGINT NOT NULL, area VARCHAR(8) NULL, at DATETIME NULL, seen DATETIME NULL, note VARCHAR(4) NULL) UNIQUE KEY (id, area)",
		`COLUMNS TERMINATED BY ",", COLUMNS (id, area, at, note, seen = now())`, `"strict_mode" = "true"`)
	s.feed("1,o'x,2026-01-02,new", "2,eu,2026-01-01,old", `3,\N,2026-01-01,old`,
		"01,o'x,2026-01-01 23:00:00,letter", "2,eu,2026-01-01 00:00:01,letter", `3,\N,2026-01-02,letter`, "1,eu,2026-01-05,letter")
	s.must(s.Exec(widen))
	s.refused(policy(replay.Policy{IfNewer: "seen"}), "does not take seen from the row")
	s.refused(policy(replay.Policy{IfNewer: "note"}), "must be an integer")
	s.execute(policy(replay.Policy{IfNewer: "at"}), replay.Counts{Loaded: 2, Stale: 2})
	s.expect("id, area, note", "shop.orders", "1 o'x new", "2 eu letter", "3 NULL letter")
}

func TestADebeziumDeleteStaysADelete(t *testing.T) {
	t.Parallel()
	for name, paths := range map[string]string{"names": "", "paths": `, "jsonpaths" = "[\"$.id\",\"$.v\",\"$.note\"]"`} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, schema.V42, versioned+"PRIMARY KEY (id)", "", strictJSON+`, "envelope" = "debezium"`+paths)
			s.feed(`{"op":"c","after":{"id":1,"v":1,"note":"old"}}`, `{"op":"d","before":{"id":1,"v":1,"note":"letter"}}`,
				`{"payload":{"op":"c","after":{"id":2,"v":1,"note":"letter"}}}`)
			s.must(s.Exec(widen))
			s.execute(policy(replay.Policy{IfNewer: "v", IfAbsent: true}), replay.Counts{Loaded: 2})
			s.expect("id, note", "shop.orders", "2 letter")
		})
	}
}

func TestAPartialUpdateKeepsTheOtherColumns(t *testing.T) {
	s := newShop(t, schema.V35, versioned+"PRIMARY KEY (id)", `COLUMNS TERMINATED BY ",", COLUMNS (id, note, __op)`, `"strict_mode" = "true", "partial_update" = "true"`)
	s.must(s.Exec("INSERT INTO shop.orders VALUES (1, 7, 'old')"))
	s.feed("1,letter,0", "2,letter,0")
	s.must(s.Exec(widen))
	s.execute(policy(replay.Policy{IfAbsent: true}), replay.Counts{Loaded: 1, Stale: 1})
	s.execute(policy(replay.Policy{Overwrite: true}), replay.Counts{Loaded: 1})
	s.expect("id, v, note", "shop.orders", "1 7 letter", "2 NULL letter")
}
