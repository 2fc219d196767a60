package simcluster_test

import (
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it fails only for nil
	goleak.VerifyTestMain(m)
}

const (
	tolerant = `"max_error_number" = "1000000"`
	asJSON   = `"format" = "json", ` + tolerant
	commas   = `COLUMNS TERMINATED BY ","`
)

// fixture is a cluster with the table app.orders, and a root connection to it.
type fixture struct {
	*simcluster.Cluster
	t  *testing.T
	db *sql.DB
}

func setup(t *testing.T, opts simcluster.Options) *fixture {
	t.Helper()
	c, err := simcluster.Start(opts)
	must(t, err)
	t.Cleanup(c.Close)
	f := &fixture{Cluster: c, t: t}
	f.db = f.open(c.DSN())
	f.exec("CREATE DATABASE app", `CREATE TABLE app.orders (id INT NOT NULL, name VARCHAR(8) NULL)
		PRIMARY KEY (id) DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")`)
	return f
}

func eachVersion(t *testing.T, opts simcluster.Options, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, v := range schema.Versions() {
		t.Run(v.String(), func(t *testing.T) {
			t.Parallel()
			opts := opts
			opts.Version = v
			test(t, setup(t, opts))
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s is %q, which lacks %q", what, got, want)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error is %v, want one with %q", err, want)
	}
}

func (f *fixture) open(dsn string) *sql.DB {
	db, err := sql.Open("mysql", dsn)
	must(f.t, err)
	f.t.Cleanup(func() { db.Close() })
	return db
}

// as returns the fixture with another user's connection.
func (f *fixture) as(user string) *fixture {
	return &fixture{f.Cluster, f.t, f.open(user + "@tcp(" + f.SQLAddr() + ")/")}
}

func (f *fixture) try(statement string) error {
	_, err := f.db.ExecContext(f.t.Context(), statement)
	return err
}

func (f *fixture) exec(statements ...string) {
	f.t.Helper()
	for _, s := range statements {
		if err := f.try(s); err != nil {
			f.t.Fatalf("%s: %v", s, err)
		}
	}
}

func (f *fixture) result(query string) (names []string, all []simcluster.Row) {
	f.t.Helper()
	rows, err := f.db.QueryContext(f.t.Context(), query)
	must(f.t, err)
	defer rows.Close()
	names, err = rows.Columns()
	must(f.t, err)
	for rows.Next() {
		cells := make([]any, len(names))
		for i := range cells {
			cells[i] = new(sql.NullString)
		}
		must(f.t, rows.Scan(cells...))
		row := simcluster.Row{}
		for i, cell := range cells {
			if s := cell.(*sql.NullString); s.Valid {
				row[names[i]] = s.String
			}
		}
		all = append(all, row)
	}
	must(f.t, rows.Err())
	return names, all
}

func (f *fixture) rows(query string) []simcluster.Row {
	f.t.Helper()
	_, rows := f.result(query)
	return rows
}

// table returns a result as text: cells joined by commas, rows by spaces.
func (f *fixture) table(query string) string {
	f.t.Helper()
	names, rows := f.result(query)
	lines := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(names))
		for k, name := range names {
			if text, ok := row[name]; ok {
				cells[k] = text
			} else {
				cells[k] = "NULL"
			}
		}
		lines[i] = strings.Join(cells, ",")
	}
	return strings.Join(lines, " ")
}

func (f *fixture) orders() string {
	f.t.Helper()
	return f.table("SELECT id, name FROM app.orders ORDER BY id")
}

// createJob creates app.j, which loads the topic orders into app.orders.
func (f *fixture) createJob(clauses, properties string) {
	f.t.Helper()
	f.exec(f.jobSQL("orders", clauses, properties, ""))
}

func (f *fixture) jobSQL(table, clauses, properties, kafka string) string {
	return "CREATE ROUTINE LOAD app.j ON " + table + " " + clauses + " PROPERTIES (" + properties +
		`) FROM KAFKA ("kafka_broker_list" = "` + f.KafkaAddr() + `", "kafka_topic" = "orders"` + kafka + ")"
}

func (f *fixture) produce(partition int32, values ...string) {
	f.t.Helper()
	must(f.t, f.Produce("orders", partition, values...))
}

// load produces to partition 0, runs a round, and returns the job's last task.
func (f *fixture) load(values ...string) simcluster.Task {
	f.t.Helper()
	f.produce(0, values...)
	if f.Round() == 0 {
		f.t.Fatalf("no task ran: %v", f.job())
	}
	tasks := f.Job("app", "j").Tasks
	return tasks[len(tasks)-1]
}

func (f *fixture) job() simcluster.Row {
	f.t.Helper()
	return f.rows("SHOW ALL ROUTINE LOAD FOR app.j")[0]
}

type statistic struct{ TotalRows, LoadedRows, ErrorRows, UnselectedRows, CommittedTaskNum, AbortedTaskNum int }

func (f *fixture) statistic() (s statistic) {
	f.t.Helper()
	must(f.t, json.Unmarshal([]byte(f.job()["Statistic"]), &s))
	return s
}

func (f *fixture) urls() []string {
	f.t.Helper()
	return strings.Fields(strings.ReplaceAll(f.job()["ErrorLogUrls"], ", ", " "))
}

func (f *fixture) trackingLog(predicate string) string {
	f.t.Helper()
	return f.table("SELECT tracking_log FROM information_schema.load_tracking_logs WHERE " + predicate)
}

type response struct {
	status         int
	location, body string
}

// request follows no redirect. The header "user" holds Basic credentials.
func (f *fixture) request(method, url, body string, header map[string]string) (response, error) {
	req, err := http.NewRequestWithContext(f.t.Context(), method, url, strings.NewReader(body))
	must(f.t, err)
	for name, value := range header {
		if user, password, _ := strings.Cut(value, ":"); name == "user" {
			req.SetBasicAuth(user, password)
		} else {
			req.Header.Set(name, value)
		}
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header.Get("Location"), string(text)}, err
}

func (f *fixture) get(url string) string {
	f.t.Helper()
	resp, err := f.request(http.MethodGet, url, "", nil)
	must(f.t, err)
	equal(f.t, "status", resp.status, http.StatusOK)
	return resp.body
}

type loadReply struct {
	Status, ExistingJobStatus, Message, ErrorURL string
	NumberLoadedRows, NumberFilteredRows         int
}

// tryStreamLoad sends a load to the first BE. Headers come as names and values in turn.
func (f *fixture) tryStreamLoad(table, body string, headers ...string) (reply loadReply, err error) {
	header := map[string]string{"user": "root:"}
	for i := 0; i < len(headers); i += 2 {
		header[headers[i]] = headers[i+1]
	}
	resp, err := f.request(http.MethodPut, "http://"+f.BEs()[0].HTTP+"/api/app/"+table+"/_stream_load", body, header)
	if err != nil {
		return reply, err
	}
	return reply, json.Unmarshal([]byte(resp.body), &reply)
}

func (f *fixture) streamLoad(body string, headers ...string) loadReply {
	f.t.Helper()
	reply, err := f.tryStreamLoad("orders", body, headers...)
	must(f.t, err)
	return reply
}
