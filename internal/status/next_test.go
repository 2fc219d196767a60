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
		{90, starrocks.Settings{}, "good messages at offsets 90 to 99", "STOP the job and CREATE it again from"},
		{101, starrocks.Settings{}, "offset is not known", `"101"`},
		{100, starrocks.Settings{Columns: "a,b=a + 1 * 2"}, "Do not ALTER", "ALTER ROUTINE"},
		{100, starrocks.Settings{Where: "a > 1"}, "Do not ALTER", "ALTER ROUTINE"},
		{100, starrocks.Settings{ColumnSeparator: `\x01`}, "Do not ALTER", "ALTER ROUTINE"},
	} {
		got := fmt.Sprint(nextSteps(job, starrocks.Job{Offsets: starrocks.Offsets{3: c.next}, Settings: c.settings}))
		if !strings.Contains(got, c.want) || strings.Contains(got, c.wantNot) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
