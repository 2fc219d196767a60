package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// Cluster is one test's share of a StarRocks cluster and a Kafka broker.
type Cluster struct {
	// Sim is nil for a cluster that the environment names.
	Sim *simcluster.Cluster
	// DB holds the test's tables and jobs. Store is the database for srdlq's tables.
	DB, Store string

	SQLAddrs, HTTPAddrs []string
	KafkaAddrs          []string
	User, Password      string

	t  *testing.T
	db *sql.DB // nil with Sim
}

// Row is a row of a result by column name. A NULL is left out.
type Row = simcluster.Row

// Simulate starts a simulated cluster, with the database shop.
func Simulate(t *testing.T, opts simcluster.Options) *Cluster {
	t.Helper()
	sim, err := simcluster.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	c := &Cluster{Sim: sim, DB: "shop", Store: "dlq", KafkaAddrs: []string{sim.KafkaAddr()}, User: "root", t: t}
	for _, fe := range sim.FEs() {
		c.SQLAddrs, c.HTTPAddrs = append(c.SQLAddrs, fe.SQL), append(c.HTTPAddrs, fe.HTTP)
	}
	c.Exec("CREATE DATABASE {db}")
	return c
}

// EachVersion runs a test for each release that the simulator imitates, all in parallel.
func EachVersion(t *testing.T, test func(*testing.T, schema.Version)) {
	t.Helper()
	t.Parallel()
	for _, version := range schema.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// AnyCluster runs a scenario on each simulated release, and on the cluster that the environment names, if any:
//
//	SRDLQ_TEST_STARROCKS       [user@]host:port of an FE; the user may create databases, and is root by default
//	SRDLQ_TEST_KAFKA           host:port of brokers, with commas between, that StarRocks can reach too
//	SRDLQ_TEST_PASSWORD        optional
//	SRDLQ_TEST_STARROCKS_HTTP  optional host:port; by default the FE's host and the port in SHOW FRONTENDS
//
// So the scenario must not use [Cluster.Sim]. Its databases and topics have random names, and are dropped after it.
func AnyCluster(t *testing.T, scenario func(*testing.T, *Cluster)) {
	t.Helper()
	EachVersion(t, func(t *testing.T, version schema.Version) {
		scenario(t, Simulate(t, simcluster.Options{Version: version, Tick: 50 * time.Millisecond}))
	})
	fe, kafka := os.Getenv("SRDLQ_TEST_STARROCKS"), os.Getenv("SRDLQ_TEST_KAFKA")
	if fe == "" && kafka == "" {
		return
	}
	t.Run("real", func(t *testing.T) {
		if fe == "" || kafka == "" {
			t.Fatal("set both SRDLQ_TEST_STARROCKS and SRDLQ_TEST_KAFKA, or neither")
		}
		t.Parallel()
		scenario(t, connect(t, fe, kafka))
	})
}

func connect(t *testing.T, fe, kafka string) *Cluster {
	t.Helper()
	name := "srdlq_test_" + strings.ToLower(rand.Text()[:10])
	c := &Cluster{
		DB: name, Store: name + "_dlq", KafkaAddrs: strings.Split(kafka, ","),
		User: "root", Password: os.Getenv("SRDLQ_TEST_PASSWORD"), t: t,
	}
	if at := strings.LastIndex(fe, "@"); at >= 0 {
		c.User, fe = fe[:at], fe[at+1:]
	}
	host, _, err := net.SplitHostPort(fe)
	if err != nil {
		t.Fatalf("SRDLQ_TEST_STARROCKS must be [user@]host:port: %v", err)
	}
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.User, cfg.Passwd, cfg.Timeout = "tcp", fe, c.User, c.Password, 10*time.Second
	connector, err := mysql.NewConnector(cfg)
	c.Must(err)
	c.db = sql.OpenDB(connector)
	t.Cleanup(func() { c.db.Close() })

	web := os.Getenv("SRDLQ_TEST_STARROCKS_HTTP")
	if web == "" {
		web = net.JoinHostPort(host, c.Query("SHOW FRONTENDS")[0]["HttpPort"])
	}
	c.SQLAddrs, c.HTTPAddrs = []string{fe}, []string{web}
	c.Exec("CREATE DATABASE {db}")
	t.Cleanup(func() { c.Exec("DROP DATABASE IF EXISTS {store} FORCE", "DROP DATABASE {db} FORCE") })
	return c
}

// Must ends the test if err is not nil.
func (c *Cluster) Must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// TryQuery runs a statement in which {db} and {store} stand for the test's databases.
// A simulated cluster is asked directly, so neither hooks nor faults of the network see the statement.
func (c *Cluster) TryQuery(statement string) ([]Row, error) {
	statement = strings.NewReplacer("{db}", c.DB, "{store}", c.Store).Replace(statement)
	if c.Sim != nil {
		return c.Sim.Query(statement)
	}
	ctx, cancel := c.context()
	defer cancel()
	rows, err := c.db.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var result []Row
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := Row{}
		for i, cell := range cells {
			if cell.Valid {
				row[columns[i]] = cell.String
			}
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// context is good in a cleanup too, when the test's own has ended.
func (c *Cluster) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(c.t.Context()), c.patience())
}

// Query is TryQuery for a statement that must succeed.
func (c *Cluster) Query(statement string) []Row {
	c.t.Helper()
	rows, err := c.TryQuery(statement)
	if err != nil {
		c.t.Fatalf("%s: %v", statement, err)
	}
	return rows
}

// Exec runs statements as Query does.
func (c *Cluster) Exec(statements ...string) {
	c.t.Helper()
	for _, statement := range statements {
		c.Query(statement)
	}
}

// Int reads a column as a number. NULL is 0.
func Int(row Row, column string) int64 {
	n, err := strconv.ParseInt(cmp.Or(row[column], "0"), 10, 64)
	if err != nil {
		panic("harness: column " + column + ": " + err.Error())
	}
	return n
}

// patience is how long a test waits for what must happen. Only a failing test waits that long.
func (c *Cluster) patience() time.Duration {
	if c.Sim == nil {
		return 3 * time.Minute
	}
	return time.Minute
}

// Eventually calls check until it returns nil, and ends the test with its last error if it never does.
func (c *Cluster) Eventually(check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(c.patience())
	for pause := 5 * time.Millisecond; ; pause = min(pause*2, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("after %v: %v", c.patience(), err)
		}
		time.Sleep(pause)
	}
}
