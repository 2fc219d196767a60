package simcluster_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestValuesKeepTheirTypesAndPrepareIsRefused(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		_, err := f.db.ExecContext(t.Context(), "INSERT INTO app.orders VALUES (?, ?), (2, NULL), (3, '')", 1, "'\\\x00é")
		must(t, err)
		equal(t, "rows", f.orders(), "1,'\\\x00é 2,NULL 3,")
		f.Advance(24 * time.Hour)
		var id any
		var now time.Time
		must(t, f.open(f.DSN()+"&parseTime=true").QueryRowContext(t.Context(), "SELECT min(id), utc_timestamp() FROM app.orders").Scan(&id, &now))
		equal(t, "id", id, any(int64(1)))
		equal(t, "hours ahead", time.Until(now).Round(time.Hour), 24*time.Hour)

		_, err = f.as("root").db.ExecContext(t.Context(), "INSERT INTO app.orders VALUES (?, 'a')", 9)
		fails(t, err, map[bool]string{true: "Unsupported command(COM_STMT_PREPARE)", false: "Error 1295"}[f.Version() == schema.V31])
	})
}

func TestLoginChecksNativeAndLDAPPasswordsAndTheDatabase(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{})
	f.exec("CREATE USER native IDENTIFIED BY 'pw'", "CREATE USER ldap IDENTIFIED WITH authentication_ldap_simple")
	must(t, f.SetPassword("ldap", "directory"))
	login := func(user, rest string) error {
		return f.open(user + "@tcp(" + f.SQLAddr() + ")/" + rest).PingContext(t.Context())
	}
	must(t, login("native:pw", ""))
	must(t, login("root", "app"))
	must(t, login("ldap:directory", "?allowCleartextPasswords=true"))
	fails(t, login("native:no", ""), "Error 1045 (28000): Access denied for user 'native' (using password: YES)")
	fails(t, login("nobody", ""), "Access denied for user 'nobody' (using password: NO)")
	fails(t, login("ldap:no", "?allowCleartextPasswords=true"), "Error 1045")
	fails(t, login("ldap:directory", ""), "clear text")
	fails(t, login("native:pw", "app"), "denied")
	fails(t, login("root", "?tls=true"), "does not support TLS")
}

func TestMySQLAndKafkaCanBeSecured(t *testing.T) {
	t.Parallel()
	server, certificate, err := simcluster.SelfSignedTLS()
	must(t, err)
	client := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	client.RootCAs.AppendCertsFromPEM(certificate)
	f := setup(t, simcluster.Options{
		TLS:         server,
		Kafka:       []kfake.Opt{kfake.TLS(server), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "u", "p")},
		KafkaClient: []kgo.Opt{kgo.DialTLSConfig(client), kgo.SASL(scram.Auth{User: "u", Pass: "p"}.AsSha256Mechanism())},
	})
	config, err := mysql.ParseDSN(f.DSN())
	must(t, err)
	config.TLS = client
	connector, err := mysql.NewConnector(config)
	must(t, err)
	f.db = sql.OpenDB(connector)
	defer f.db.Close()
	f.createJob(commas, tolerant)
	f.load("1,a")
	equal(t, "rows", f.orders(), "1,a")
}

func TestTrafficIsLoggedCountedAndHooked(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	f := setup(t, simcluster.Options{SQLLog: &log})
	var mu sync.Mutex
	var seen []string
	f.SetHook(func(e simcluster.Event) {
		rows, err := f.Query("SELECT id FROM app.orders")
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, fmt.Sprint(e.Node, " ", e.User, " ", e.Done, " ", len(rows), " ", err))
	})
	f.exec("INSERT INTO app.orders\nVALUES (1, '<')")
	f.streamLoad("2\tb")
	equal(t, "traffic", f.Traffic(), simcluster.Traffic{Statements: 3, Writes: 1, StreamLoads: 1})
	f.Close()
	equal(t, "events", seen, []string{"fe0 root false 0 <nil>", "fe0 root true 1 <nil>", "be0 root false 1 <nil>", "be0 root true 2 <nil>"})
	equal(t, "logged", strings.Split(log.String(), "\n")[2], `"INSERT INTO app.orders\nVALUES (1, '<')"`)
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not installed", program)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestMariadbAndKcatDriveATickingCluster(t *testing.T) {
	eachVersion(t, simcluster.Options{Tick: 10 * time.Millisecond}, func(t *testing.T, f *fixture) {
		host, port, err := net.SplitHostPort(f.SQLAddr())
		must(t, err)
		mariadb := func(script string) string {
			return run(t, script, "mariadb", "--no-defaults", "-h", host, "-P", port, "-u", "root", "app")
		}
		run(t, "1,a\nbad\n", "kcat", "-P", "-b", f.KafkaAddr(), "-t", "orders", "-p", "0")
		mariadb(f.jobSQL("orders", commas, tolerant, `, "property.kafka_default_offsets" = "OFFSET_BEGINNING"`))
		for deadline := time.Now().Add(30 * time.Second); f.statistic().TotalRows < 2 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		contains(t, "job", mariadb(`SHOW ROUTINE LOAD\G`), `"errorRows":1,`)
		mariadb("SELECT @@version_comment LIMIT 1; SELECT database(), user()") // as it does on a terminal
		equal(t, "rows", mariadb("INSERT INTO orders VALUES (2, 'b'); SELECT * FROM orders ORDER BY id;"), "id\tname\n1\ta\n2\tb\n")
	})
}
