package web

import (
	"strings"
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func TestTheFieldThatAColumnComesFromIsMarked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings              starrocks.Settings
		payload, column, want string
	}{
		"by name, not a namesake": {payload: `{"a":{"id":1},"note":"id","id":1.50}`, column: "id", want: `"id": 1.50`},
		"an object":               {payload: `{"id":{"n":1},"b":2}`, column: "id", want: "\"id\": {\n    \"n\": 1\n  }"},
		"absent":                  {payload: `{"a":1}`, column: "id"},
		"no column":               {payload: `{"":1}`},
		"malformed":               {payload: `{"id":1`, column: "id"},
		"computed":                {starrocks.Settings{Columns: "price,cents=`price` * 100"}, `{"cents":1,"price":"x"}`, "cents", `"price": "x"`},
		"by path": {
			starrocks.Settings{Columns: "a,id", JSONPaths: `["$.id","$.o.ids[1]"]`, JSONRoot: "$.data"}, `{"data":{"id":1,"o":{"ids":[5,"x"]}}}`, "id", `"x"`,
		},
	} {
		v := showPayload(deadletter.Letter{Payload: []byte(c.payload), Column: c.column}, layout{Job: store.JobDefinition{Settings: c.settings}}, "")
		if whole := strings.Join(strings.Fields(v.Before+v.Marked+v.After), ""); v.Marked != c.want || whole != c.payload {
			t.Errorf("%s: marked %q, want %q, in %s", name, v.Marked, c.want, whole)
		}
	}
}

func TestAPayloadOfAnySizeOrShapeMakesABoundedPage(t *testing.T) {
	t.Parallel()
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	if v := showPayload(deadletter.Letter{Payload: []byte(deep)}, layout{}, ""); v.Before != deep {
		t.Errorf("deep JSON grew to %d bytes", len(v.Before))
	}
	if v := showPayload(deadletter.Letter{Payload: []byte(strings.Repeat("x", shownBytes+7))}, layout{}, ""); v.Cut != 7 || len(v.Before) != shownBytes {
		t.Errorf("%d bytes are shown and %d cut", len(v.Before), v.Cut)
	}
	if v := showPayload(deadletter.Letter{Payload: []byte("a\xff")}, layout{}, "raw"); v.View != "hex" || !strings.Contains(v.Before, "61 ff") {
		t.Errorf("bytes that are not text are shown as %+v", v)
	}
}

func TestProseStaysText(t *testing.T) {
	t.Parallel()
	if got, want := prose("run `a <b>` & <i>\u202e"), `run <code>a &lt;b&gt;</code> &amp; &lt;i&gt;\u202e`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPartIsNeverRoundedToNoneOrAll(t *testing.T) {
	t.Parallel()
	for part, want := range map[int64]string{0: "0%", 1: "<0.01%", 5000: "0.50%", 999_999: ">99.9%", 1_000_000: "100%"} {
		if got := percent(part, 1_000_000); got != want {
			t.Errorf("%d in a million is %s, want %s", part, got, want)
		}
	}
}
