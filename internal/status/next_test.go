package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func TestEveryHealthThatNeedsSomeoneHasANextStep(t *testing.T) {
	t.Parallel()
	for _, health := range store.Healths() {
		fine := slices.Contains([]store.Health{store.Healthy, store.Idle, store.Stopped}, health)
		if steps := nextSteps(Job{Health: health}, starrocks.Job{}); (len(steps) == 0) != fine {
			t.Errorf("%s gives %v", health, steps)
		}
	}
}

func TestSkippingAMessageNamesWhatItLosesAndNeverRewindsOrDamagesTheJob(t *testing.T) {
	t.Parallel()
	job := Job{
		Database: "shop", Name: "orders", Table: "orders", State: starrocks.Running, Health: store.Stalled,
		Blocking: []store.Blocker{{ID: "ab", Partition: new(int32(3)), Offset: new(int64(100))}},
	}
	const alter = "PAUSE ROUTINE LOAD FOR `shop`.`orders`; ALTER ROUTINE LOAD FOR `shop`.`orders` " +
		`FROM KAFKA ("kafka_partitions" = "3", "kafka_offsets" = "101"); RESUME`
	for _, c := range []struct {
		next          int64
		settings      starrocks.Settings
		want, wantNot string
	}{
		{100, starrocks.Settings{Columns: "id,amount"}, alter, "drops"},
		{90, starrocks.Settings{}, "good messages at offsets 90 to 99", "STOP"},
		{101, starrocks.Settings{}, "offset is not known", `"101"`},
		{100, starrocks.Settings{Columns: "a,b=a + 1 * 2"}, "Do not ALTER", "ALTER ROUTINE"},
		{100, starrocks.Settings{Where: "a + 1 * 2 > 1"}, "Do not ALTER", "ALTER ROUTINE"},
		{100, starrocks.Settings{Columns: "a,b=abs(a)", Where: "a > 1"}, alter, "STOP"},
		{100, starrocks.Settings{Columns: "com.starrocks.sql.ast.ImportColumnDesc@1b2c3d"}, "Do not ALTER", "ALTER ROUTINE"},
		// In a CREATE, the clause of the ALTER would drop the other partitions.
		{100, starrocks.Settings{ColumnSeparator: "'"}, "start partition 3 at 101", `"kafka_partitions" = "3"`},
		{100, starrocks.Settings{ColumnSeparator: `\x01`}, "Do not ALTER", "ALTER ROUTINE"},
	} {
		got := fmt.Sprint(SkipByHand(job, starrocks.Job{Name: job.Name, Table: job.Table, Offsets: starrocks.Offsets{3: c.next}, Settings: c.settings}))
		if !strings.Contains(got, c.want) || strings.Contains(got, c.wantNot) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestNoAlterIsOfferedForATableNamedByAReservedWord(t *testing.T) {
	t.Parallel()
	job := Job{Database: "shop", Name: "orders", Table: "order", State: starrocks.Paused, Health: store.PausedByFilterRatio}
	got := fmt.Sprint(nextSteps(job, starrocks.Job{Name: job.Name, Table: job.Table}))
	if strings.Contains(got, "ALTER ROUTINE") || !strings.Contains(got, `set "max_filter_ratio" = "1"`) {
		t.Error(got)
	}
}
