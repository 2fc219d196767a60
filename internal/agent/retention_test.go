package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
	"github.com/srdlq/srdlq/test/simcluster"
)

func TestRetentionRunsHourlyOnTheAgentsOwnJobs(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := simcluster.Start(simcluster.Options{})
	must(err)
	defer cluster.Close()
	must(cluster.Exec("CREATE DATABASE shop", "CREATE TABLE shop.orders (id BIGINT) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id)",
		`CREATE ROUTINE LOAD shop.orders ON orders FROM KAFKA ("kafka_broker_list" = "`+cluster.KafkaAddr()+`", "kafka_topic" = "orders")`))
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{cluster.SQLAddr()}, User: "root", WriteBy: starrocks.WriteInsert})
	must(err)
	defer client.Close()
	st := store.New(client, store.Options{})
	_, err = st.Migrate(t.Context())
	must(err)
	cfg := config.Default()
	cfg.StateDir, cfg.Collect.Lease = config.Path(t.TempDir()), config.Day
	pattern, err := starrocks.ParseJobPattern("shop.*")
	must(err)
	cfg.Jobs.Include = []starrocks.JobPattern{pattern}
	must(st.Lease(store.LeaseOptions{Holder: "another", Purpose: "collect", TTL: 24 * time.Hour}).Claim(t.Context(), []string{"3"}))

	collectLeaves := func(want string) {
		t.Helper()
		var letters []deadletter.Letter
		for id, job := range map[string]starrocks.JobRef{
			"held": {ID: cluster.Job("shop", "orders").ID, Database: "shop"}, "gone": {ID: 1, Database: "shop"},
			"unwatched": {ID: 2, Database: "bank"}, "leased": {ID: 3, Database: "shop"},
		} {
			old := cluster.Now().AddDate(0, 0, -8)
			letters = append(letters, deadletter.Letter{
				ID: id, JobID: job.ID, Database: job.Database, Outcome: deadletter.OutcomeCleared, RejectedAt: old, CollectedAt: old,
			})
		}
		must(st.SaveLetters(t.Context(), letters))
		a, err := Open(cfg, st, zerolog.Nop(), nil)
		must(err)
		_, _ = a.Collect(t.Context()) // the last poll fails, as it should
		rows, err := cluster.Query("SELECT id FROM dlq.letters ORDER BY id")
		must(err)
		var left []string
		for _, row := range rows {
			left = append(left, row["id"])
		}
		if got := strings.Join(left, " "); got != want {
			t.Errorf("the letters left are %q, want %q", got, want)
		}
	}
	collectLeaves("leased unwatched")
	cluster.Advance(30 * time.Minute)
	collectLeaves("gone held leased unwatched")
	cluster.Advance(31 * time.Minute)
	collectLeaves("leased unwatched")

	cluster.Advance(2 * time.Hour)
	cluster.FailShow("shop") // a job that cannot be listed is not gone
	collectLeaves("gone held leased unwatched")
}
