package replay_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/srdlq/srdlq/internal/replay"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const stagedEntry = "staging: {jobs: [{job: shop.orders_staging, target: orders"

func isStagedLoad(e simcluster.Event) bool {
	return strings.Contains(e.SQL, "INTO `shop`.`orders` WITH LABEL `srdlq_replay_")
}

func stagedShop(t *testing.T) *shop {
	t.Helper()
	s := newShop(t, schema.V31, plainTable, "", strictJSON)
	s.srdlq("staging", "plan", "--job", "shop.orders", "--execute")
	s.configure(stagedEntry + "}]}")
	return s
}

// requireNote replaces the target with one that takes no row without a note. A hook may call it.
func (s *shop) requireNote() {
	err := s.Exec("DROP TABLE shop.orders", "CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NULL, note VARCHAR(4) NOT NULL) DISTRIBUTED BY HASH (id)")
	if err != nil {
		s.t.Error(err)
	}
}

func TestAStagedRowThatFailsAfterItsCheckIsNotTakenForReplayed(t *testing.T) {
	s := stagedShop(t)
	s.feed(`{"id":1,"amount":"x"}`, `{"id":2,"amount":"x","note":"b"}`)
	var alter, die sync.Once
	s.SetHook(func(e simcluster.Event) {
		switch {
		case strings.HasPrefix(e.SQL, "INSERT") && strings.Contains(e.SQL, "SELECT l.`id`, 'replaying'"):
			alter.Do(s.requireNote)
		case e.Done && isStagedLoad(e):
			die.Do(func() { s.RefuseWrites("dlq") })
		}
	})
	r, err := s.tryExecute(t.Context(), jq(".amount = 1"))
	if !errors.Is(err, replay.ErrUnsettled) {
		t.Fatalf("got %v", err)
	}
	s.Heal()
	s.Advance(replay.Silence)
	_, err = s.resume(r.Run.ID)
	s.must(err)
	s.expect("id", "shop.orders", "2")
	s.expectStatuses("replayed 1", "open 1")
}

func TestAStagedRowThatOnlyTheLoadRefusesDoesNotFailTheOthers(t *testing.T) {
	s := stagedShop(t)
	s.feed(`{"id":1,"amount":"x","note":"a"}`, `{"id":2,"amount":"x"}`, `{"id":3,"amount":"x","note":"c"}`)
	var once sync.Once
	s.SetHook(func(e simcluster.Event) {
		if isStagedLoad(e) {
			once.Do(s.requireNote)
		}
	})
	s.execute(jq(".amount = 1"), replay.Counts{Loaded: 2, Failed: 1})
	s.expect("id", "shop.orders", "1", "3")
}

func TestPromotionWaitsWhileAReplayLoadsAKeyedTarget(t *testing.T) {
	s := newShop(t, schema.V33, versioned+"PRIMARY KEY (id)", "", strictJSON)
	s.srdlq("staging", "plan", "--job", "shop.orders", "--order-by", "v", "--execute")
	s.configure(stagedEntry + ", order_by: v}]}")
	s.feed(change(1, 1, "letter", 0))
	s.must(s.Exec(widen))
	var held atomic.Int32
	s.SetHook(func(e simcluster.Event) {
		if isStagedLoad(e) {
			rows, _ := s.Query("SELECT holder FROM dlq.leases WHERE purpose = 'hold_promotion' AND resources LIKE '%shop.orders_staging%'")
			held.Add(int32(len(rows)))
		}
	})
	s.execute(policy(replay.Policy{IfNewer: "v", IfAbsent: true}), replay.Counts{Loaded: 1})
	if held.Load() != 2 {
		t.Errorf("promotion was held at %d of the load's two ends", held.Load())
	}
	s.feed(change(1, 2, "new", 0))
	s.expect("v, note", "shop.orders", "2 new")
}

func TestRowsThatAStagingJobRejectedAndWithheldHaveOneTarget(t *testing.T) {
	s := newShop(t, schema.V35, plainTable, `COLUMNS TERMINATED BY ","`, `"strict_mode" = "true"`)
	s.srdlq("staging", "plan", "--job", "shop.orders", "--execute")
	s.configure(stagedEntry + "}]}")
	s.feed("1,x,a", "2,2,b,extra", "3,3,c")
	if r := s.execute(jq("del(._extra) | .amount = 7"), replay.Counts{Loaded: 2}); r.Target != "shop.orders" {
		t.Errorf("the target is %s", r.Target)
	}
	s.srdlq("staging", "promote")
	s.expect("id, amount", "shop.orders", "1 7", "2 7", "3 3")
}
