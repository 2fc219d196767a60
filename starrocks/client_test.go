package starrocks_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestQueriesAndLoadsMoveOnToAnFEThatAnswers(t *testing.T) {
	t.Parallel()
	for _, method := range []starrocks.WriteMethod{starrocks.WriteStreamLoad, starrocks.WriteInsert} {
		cluster := startCluster(t, simcluster.Options{FEs: 3})
		client := connect(t, cluster, starrocks.Options{WriteBy: method})
		for fe := range 3 {
			must(t, client.SyncClock(t.Context())) // it now has a connection to lose
			cluster.StopFE(fe)
			must(t, client.SyncClock(t.Context()))
			must(t, starrocks.Write(t.Context(), client, "shop", "notes", []note{{ID: int64(fe)}}))
			cluster.StartFE(fe)
		}
		if n := countNotes(t, cluster); n != 3 {
			t.Errorf("by %s, %d rows were stored, want 3", method, n)
		}
	}
}

func TestAHungFECostsOneDeadline(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{FEs: 2})
	first := cluster.FEs()[0]
	alone := connect(t, cluster, starrocks.Options{Addresses: []string{first.SQL}, HTTPAddresses: []string{first.HTTP}})
	must(t, alone.SyncClock(t.Context()))
	cluster.HangFE(0)
	hasty := alone.WithTimeout(50 * time.Millisecond)
	for range 2 { // in a query, and then in the handshake
		wantError(t, hasty.SyncClock(t.Context()), starrocks.ErrUnreachable, first.SQL, "no answer in time")
	}
	_, err := hasty.StreamLoad(t.Context(), starrocks.Load{Database: "shop", Table: "notes"})
	wantError(t, err, starrocks.ErrNoStreamLoad, first.HTTP, "no answer in time")

	both := connect(t, cluster, starrocks.Options{})
	must(t, both.WithTimeout(2*time.Second).SyncClock(t.Context()))
	cluster.StartFE(0)
	var stayed atomic.Bool
	cluster.SetHook(func(e simcluster.Event) {
		if e.SQL == "SHOW DATABASES" {
			stayed.Store(e.Node == "fe1")
		}
	})
	_, err = both.Databases(t.Context())
	if must(t, err); !stayed.Load() {
		t.Error("the next query went back to the FE that had hung")
	}
}

func TestAStatementThatWasSentIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{FEs: 2})
	client := connect(t, cluster, starrocks.Options{})
	cluster.LoseReplies("shop", 1)
	_, err := client.Exec(t.Context(), "INSERT INTO shop.notes VALUES (1, '')")
	wantError(t, err, starrocks.ErrUnreachable)
	if writes := cluster.Traffic().Writes; writes != 1 || countNotes(t, cluster) != 1 {
		t.Errorf("it was sent %d times", writes)
	}
}

func TestTheCallersOwnErrorsAreNotTakenForAnOutage(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{FEs: 2})
	must(t, cluster.Exec("INSERT INTO shop.notes VALUES (1, ''), (2, '')"))
	client := connect(t, cluster, starrocks.Options{})
	calls := 0
	err := starrocks.Scan(t.Context(), client, "SELECT * FROM shop.notes", func(note) error {
		calls++
		return context.DeadlineExceeded
	})
	if !errors.Is(err, context.DeadlineExceeded) || calls != 1 {
		t.Errorf("got %v after %d rows", err, calls)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, client.SyncClock(ctx), context.Canceled)
}

func TestEachCommonMistakeGetsOneLineWithTheFix(t *testing.T) {
	t.Parallel()
	for _, version := range schema.Versions() {
		cluster := startCluster(t, simcluster.Options{Version: version})
		must(t, cluster.Exec("CREATE USER agent IDENTIFIED BY 'right'", "GRANT SELECT ON TABLE shop.notes TO USER agent"))

		err := connect(t, cluster, starrocks.Options{User: "agent", Password: "hunter2"}).SyncClock(t.Context())
		wantError(t, err, starrocks.ErrLogin, cluster.SQLAddr(), "user agent", "SRDLQ_PASSWORD")
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}

		agent := starrocks.Options{User: "agent", Password: "right", WriteBy: starrocks.WriteInsert}
		err = starrocks.Write(t.Context(), connect(t, cluster, agent), "shop", "notes", []note{{}})
		wantError(t, err, starrocks.ErrDenied, "user agent lacks", "INSERT", "notes", "srdlq schema --grants")
		agent.WriteBy = starrocks.WriteAuto
		err = starrocks.Write(t.Context(), connect(t, cluster, agent), "shop", "notes", []note{{}})
		wantError(t, err, starrocks.ErrDenied, "GRANT INSERT ON TABLE `shop`.`notes` TO USER 'agent'")

		root := connect(t, cluster, starrocks.Options{})
		for _, query := range []string{"SELECT * FROM nowhere.notes", "SELECT * FROM shop.nothing", "SELECT nothing FROM shop.notes", "SELECT id FROM shop.notes"} {
			_, err = starrocks.Select[note](t.Context(), root, query)
			wantError(t, err, starrocks.ErrNotFound)
		}
	}
	first, second := closedPort(t), closedPort(t)
	err := open(t, starrocks.Options{Addresses: []string{first, second}}).SyncClock(t.Context())
	wantError(t, err, starrocks.ErrUnreachable, first, second, "refused", "starrocks.addresses")
	_, err = starrocks.Open(starrocks.Options{})
	wantError(t, err, nil, "no StarRocks address")
}

func TestTLSIsVerifiedAndKeepsRowsOffPlainHTTP(t *testing.T) {
	t.Parallel()
	server, certificate, err := simcluster.SelfSignedTLS()
	must(t, err)
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AppendCertsFromPEM(certificate)
	cluster := startCluster(t, simcluster.Options{TLS: server})
	cluster.SetHook(func(e simcluster.Event) {
		if e.Request != nil {
			t.Errorf("%s was requested in clear", e.Request.URL)
		}
	})
	must(t, starrocks.Write(t.Context(), connect(t, cluster, starrocks.Options{TLS: trusting}), "shop", "notes", []note{{}}))

	otherName := trusting.Clone()
	otherName.ServerName = "fe.example"
	for _, config := range []*tls.Config{{RootCAs: x509.NewCertPool()}, otherName} {
		wantError(t, connect(t, cluster, starrocks.Options{TLS: config}).SyncClock(t.Context()), nil, "certificate", "starrocks.tls.ca_file")
	}
	plain := startCluster(t, simcluster.Options{})
	wantError(t, connect(t, plain, starrocks.Options{TLS: trusting}).SyncClock(t.Context()), nil, "does not offer TLS")
}

func TestThePasswordGoesInClearOnlyWhenLDAPIsSet(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{})
	must(t, cluster.Exec("CREATE USER ana IDENTIFIED WITH authentication_ldap_simple"))
	must(t, cluster.SetPassword("ana", "directory"))
	login := func(password string, ldap bool) error {
		return connect(t, cluster, starrocks.Options{User: "ana", Password: password, LDAP: ldap}).SyncClock(t.Context())
	}
	must(t, login("directory", true))
	wantError(t, login("directory", false), starrocks.ErrLogin, "set starrocks.ldap to true")
	wantError(t, login("wrong", true), starrocks.ErrLogin, "refused the login")
}

func TestNowIsTheClustersTimeInUTCWhateverItsZone(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{TimeZone: "Asia/Shanghai"})
	cluster.Advance(100 * time.Hour)
	client := connect(t, cluster, starrocks.Options{})
	must(t, client.SyncClock(t.Context()))
	if off := client.Now().Sub(cluster.Now()).Abs(); off > time.Minute || client.Now().Location() != time.UTC {
		t.Errorf("Now is %v, and the cluster's time %v", client.Now(), cluster.Now())
	}
}

func TestTheClustersGlobalSettingsCannotHideRows(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{Version: schema.V31})
	must(t, cluster.Exec("SET GLOBAL sql_select_limit = 1", "SET GLOBAL enable_insert_strict = false"))
	client := connect(t, cluster, starrocks.Options{WriteBy: starrocks.WriteInsert})
	err := starrocks.Write(t.Context(), client, "shop", "notes", []note{{1, ""}, {2, ""}, {3, strings.Repeat("x", 70_000)}})
	wantError(t, err, nil, "2 of 3 rows")
	rows, err := starrocks.Select[note](t.Context(), client, "SELECT * FROM shop.notes")
	if must(t, err); len(rows) != 2 {
		t.Errorf("read %d rows, want 2", len(rows))
	}
}
