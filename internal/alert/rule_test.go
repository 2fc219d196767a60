package alert

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestRowsFromBeforeFirstSightFireNothingAndLaterOnesDo(t *testing.T) {
	t.Parallel()
	for _, version := range schema.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, version)
			s.job("old")
			s.job("fresh")
			s.load("old", 10, 2000)
			a := s.agent("rules: {open_letters: {threshold: 40}}")
			a.step()
			a.wantCheck()
			s.load("fresh", 10, 2000)
			s.load("old", 10, 1)
			a.step()
			a.step()
			alerts := a.wantCheck("rejection_ratio fresh", "rows_missing fresh", "new_error_group fresh", "open_letters fresh", "rejected_rows fresh")
			if want := "shop.fresh: 99.5% of rows were rejected in the last 15m (2,000 of 2,010); the limit is 5%."; alerts[0].Summary != want {
				t.Errorf("got %s", alerts[0].Summary)
			}
		})
	}
}

func TestEachJobHasItsOwnPeriodAndTheLaterOverrideWins(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	jobs := []string{"brief", "long", "off", "small", "usual"}
	for _, job := range jobs {
		s.job(job)
	}
	a := s.agent(noGroups + `
  overrides:
    - {jobs: [brief, long], rules: {rejection_ratio: {period: 2h, severity: warning}}}
    - {jobs: brief, rules: {rejection_ratio: {period: 5m}}}
    - {jobs: off, rules: {rejection_ratio: {enabled: false}}}
    - {jobs: small, rules: {rejection_ratio: {min_rows: 101}, new_error_group: {enabled: true}}}`)
	for _, job := range jobs {
		s.load(job, 95, 5)
	}
	a.step()
	a.wantCheck("rejection_ratio usual", "new_error_group small", "rejection_ratio brief", "rejection_ratio long")
	a.after(10 * time.Minute)
	a.wantCheck("rejection_ratio usual", "new_error_group small", "rejection_ratio long")
	a.after(time.Hour)
	a.wantCheck("rejection_ratio long")
}

func TestAStalledJobNamesItsPartitionAndFault(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders", `"format" = "json"`)
	a := s.agent("")
	s.must(s.Produce("orders", 0, `{"id": 1}`, "s3cret"))
	for range 3 {
		s.Round()
		a.step()
	}
	alert := a.wantCheck("job_stalled orders")[0]
	if alert.Reason != "MALFORMED_JSON" || !strings.Contains(alert.Summary, "partition 0 stands at offset 0 after 3 aborted tasks") {
		t.Errorf("got %+v", alert)
	}
}

func TestACancelledJobFiresUntilItIsCreatedAgainAndAStoppedOneNever(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	s.job("ended")
	a := s.agent("")
	s.must(s.Exec("STOP ROUTINE LOAD FOR shop.ended", "DROP TABLE shop.orders"))
	s.Round()
	a.step()
	a.wantCheck("job_cancelled orders")
	s.must(s.Exec("CREATE TABLE shop.orders (id BIGINT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1"))
	s.job("orders")
	a.wantCheck()
}

func TestAnUnreadLogIsMissingThenExpiringAndAPendingOneNeither(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent(noGroups)
	s.load("orders", 1, 1)
	be := s.Job("shop", "orders").Tasks[0].BE
	s.StopBE(be)
	a.step()
	if alert := a.wantCheck("rows_missing orders")[0]; alert.Cause != "be_unreachable" {
		t.Errorf("got %+v", alert)
	}
	s.must(s.Exec("UPDATE dlq.load_tasks SET gap_cause = 'pending' WHERE job_id > 0"))
	a.wantCheck()
	s.Advance(35 * time.Hour)
	a.wantCheck()
	s.Advance(2 * time.Hour)
	a.wantCheck("log_expiring orders")
	s.StartBE(be)
	a.restart()
	a.step()
	a.wantCheck()
	s.wantMessages() // the gap was never seen to be older than its hold time
}

func TestOpenLettersAreAnnouncedBeforeRetentionTakesThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent(noGroups + "\nretention: {open: 10d}")
	s.load("orders", 1, 3)
	a.step()
	s.must(s.Exec("INSERT INTO dlq.triage (id, status, attempts, updated_at) SELECT min(id), 'discarded', 0, utc_timestamp() FROM dlq.dead_letters"))
	s.Advance(7*24*time.Hour - time.Minute)
	a.wantCheck()
	s.Advance(2 * time.Minute)
	if alert := a.wantCheck("letters_expiring orders")[0]; !strings.Contains(alert.Summary, "2 open or parked letters will be deleted within 3d") {
		t.Errorf("got %+v", alert)
	}
}

func TestCheckNoticesJobsThatNobodyCollects(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	s.job("clean")
	a := s.agent("")
	s.load("orders", 1, 1)
	s.load("clean", 1, 0)
	a.wantCheck()
	s.Advance(2 * time.Hour)
	a.wantCheck("job_unwatched orders")

	s.must(s.Exec("CREATE USER ops", "GRANT SELECT ON ALL TABLES IN DATABASE dlq TO USER ops", "GRANT SELECT ON ALL VIEWS IN DATABASE dlq TO USER ops"))
	a.cfg.StarRocks.User = "ops"
	a.restart()
	if alert := a.wantCheck("job_unwatched clean", "job_unwatched orders")[0]; !strings.HasPrefix(annotations(alert)["command"], "GRANT SELECT") {
		t.Errorf("got %+v", alert)
	}
}

func TestAMutedGroupStaysQuietUntilItsRateJumps(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.V35)
	s.job("orders")
	a := s.agent("rules: {rejection_ratio: {period: 2m, min_rows: 10}, open_letters: {threshold: 5}}")
	s.load("orders", 5, 5)
	a.step()
	group := a.wantCheck("rejection_ratio orders", "new_error_group orders", "open_letters orders")[1].Group
	_, err := Silence(t.Context(), a.store, Mute{Group: group[:4], Until: s.Now().Add(time.Hour)})
	s.must(err)
	s.load("orders", 5, 10)
	a.step()
	a.wantCheck()
	s.load("orders", 5, 40)
	a.step()
	a.wantCheck("rejection_ratio orders")
}

func TestEveryRuleIsInTheManualWithItsDefaults(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/alerts.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules() {
		row := regexp.MustCompile("(?m)^\\| `" + r.name + "` \\|.*\\| (`severity.*`) \\|$").FindSubmatch(manual)
		if row == nil {
			t.Errorf("docs/alerts.md has no row for %s that ends in its defaults", r.name)
			continue
		}
		cfg := loadConfig(t, fmt.Sprintf("alerts: {rules: {%s: {%s}}}", r.name, strings.ReplaceAll(string(row[1]), "`", "")), config.Sources{})
		if got := (settings{}).with(cfg.Alerts.Rules[r.name]); got != r.defaults {
			t.Errorf("docs/alerts.md gives %s %+v, and the code %+v", r.name, got, r.defaults)
		}
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
	for _, example := range examples {
		loadConfig(t, string(example[1]), config.Sources{LookupEnv: func(name string) (string, bool) {
			return "https://example.com/hook", slices.Contains([]string{"SLACK_WEBHOOK", "HEARTBEAT_URL"}, name)
		}})
	}
	if len(examples) == 0 {
		t.Error("docs/alerts.md has no example")
	}
}
