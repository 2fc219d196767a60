package filter

import (
	"testing"
	"time"
)

var now = time.Date(2026, 2, 7, 9, 30, 0, 0, time.UTC)

func TestTimeTakesEverySpellingThatIsNotAmbiguous(t *testing.T) {
	t.Parallel()
	want := time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)
	for _, text := range []string{
		"7d", "1w", "168h", "-7d", "7d ago", "6d 24h", "2026-01-31 09:30", "2026/1/31 9:30:00", "2026-01-31t09:30:00z",
		"2026-01-31T17:30:00+08:00", "2026-01-31 17:30 +0800", " 2026-01-31 09:30:00 UTC", "2026-01-31T09:30:00.000Z",
	} {
		if got, err := Time(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if got, err := Time("2026-01-31", now); err != nil || !got.Equal(want.Truncate(24*time.Hour)) {
		t.Errorf("a date gives %v, %v", got, err)
	}
	for _, text := range []string{"01/02/2026", "01-02-26", "12", "1M", "2026-02-30", "2026-01-31 09:30 CST", "soon"} {
		if got, err := Time(text, now); err == nil {
			t.Errorf("%q gives %v, want an error", text, got)
		}
	}
}

func TestAnEmptyItemOrPeriodIsRefused(t *testing.T) {
	t.Parallel()
	empty := []string{""}
	for _, text := range []Text{
		{IDs: empty}, {IDs: []string{"ab,"}}, {IDs: []string{"%"}}, {Jobs: empty}, {Codes: empty}, {Columns: empty},
		{Groups: empty}, {Statuses: empty}, {Owners: empty}, {Since: "1h", Until: "2h"},
	} {
		if _, err := text.Parse(now); err == nil {
			t.Errorf("%+v was accepted", text)
		}
	}
	if f, err := (Text{}).Parse(now); err != nil || !f.IsEmpty() {
		t.Errorf("no filter gives %+v, %v", f, err)
	}
}
