package simcluster_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestEveryRouteNamesTheSameTask(t *testing.T) {
	eachVersion(t, onePartition, func(t *testing.T, f *fixture) {
		f.createJob(commas, tolerant)
		f.exec("SET GLOBAL enable_load_profile = true")
		f.Round()
		waiting := f.rows(`SHOW ROUTINE LOAD TASK FROM app WHERE JobName = "j"`)[0]
		task := f.load("1,a", "bad")
		equal(t, "waiting task", waiting["TaskId"]+waiting["DataSourceProperties"], task.UUID+`Progress:{"0":0},LatestOffset:{"0":0}`)
		equal(t, "label", task.Label, "j-"+f.job()["Id"]+"-"+task.UUID)

		digits := strings.ReplaceAll(task.UUID, "-", "")
		low, err := strconv.ParseUint(digits[16:], 16, 64)
		must(t, err)
		equal(t, "URL", task.LogURL, fmt.Sprintf("http://%s/api/_load_error_log?file=error_log_%s_%x",
			f.BEs()[task.BE].HTTP, strings.TrimLeft(digits[:16], "0"), low+1))

		shown := f.rows("SHOW ALL STREAM LOAD FROM app")[0]
		equal(t, "SHOW STREAM LOAD", []string{shown["Label"], shown["TrackingURL"], shown["NumRowsAbNormal"]}, []string{task.Label, task.LogURL, "1"})
		equal(t, "unfinished loads", len(f.rows("SHOW STREAM LOAD FROM app")), 0)
		txn := f.rows(fmt.Sprint("SHOW TRANSACTION FROM app WHERE ID = ", task.TxnID))[0]
		equal(t, "transaction", []string{txn["Label"], txn["TransactionStatus"], txn["ListenerId"]}, []string{task.Label, "VISIBLE", f.job()["Id"]})
		var finished []simcluster.Row
		for _, db := range f.rows("SHOW PROC '/transactions'") {
			finished = append(finished, f.rows("SHOW PROC '/transactions/"+db["DbId"]+"/finished'")...)
		}
		equal(t, "finished transactions", finished, []simcluster.Row{txn})

		loads := f.table("SELECT label, type, filtered_rows FROM information_schema.loads")
		if f.Version() == schema.V31 {
			equal(t, "loads", loads+f.trackingLog("job_id = "+f.job()["Id"]), "")
			fails(t, f.try("SELECT * FROM information_schema.stream_loads"), "stream_loads")
			return
		}
		equal(t, "loads", loads, task.Label+",ROUTINE_LOAD,1")
		equal(t, "stream_loads", f.table("SELECT load_id, tracking_url FROM information_schema.stream_loads"), task.UUID+","+task.LogURL)
		equal(t, "jobs", f.table("SELECT name, error_log_urls FROM information_schema.routine_load_jobs"), "j,"+task.LogURL)
		equal(t, "tracking log", f.trackingLog(fmt.Sprint("job_id = ", task.ID)), f.get(task.LogURL))
	})
}

func TestVersion31ListsNoTasksWithoutTheLoadProfile(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Version: schema.V31})
	f.createJob(commas, tolerant)
	f.load("bad")
	equal(t, "tasks", len(f.rows("SHOW ALL STREAM LOAD FROM app")), 0)
}

func TestTrackingLogsHaveStarRocksBugs(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	equal(t, "without a log", f.trackingLog("label = 'j'"), "NULL")
	first, second := f.load("x"), f.load("y")
	x, y := f.get(first.LogURL), f.get(second.LogURL)
	equal(t, "by job", f.trackingLog("job_id = "+f.job()["Id"]), x+"\n"+y)
	equal(t, "by task label", f.trackingLog("label = '"+first.Label+"'"), x+" "+x+x)
	fails(t, f.try("SELECT * FROM information_schema.load_tracking_logs"), "must specify label or job_id")
}

func TestStreamLoadsWipeTheTaskListAndHistoryMissesWhatWasWiped(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	f.exec(`ADMIN SET FRONTEND CONFIG ("stream_load_task_keep_max_num" = "2")`)
	const history = "SELECT label FROM _statistics_.loads_history ORDER BY id"
	kept := f.load("1,a")
	f.Advance(time.Minute / 2)
	equal(t, "history at first", f.table(history), "")
	f.Advance(time.Minute)
	f.load("2,a")
	f.streamLoad("3\ta", "label", "third")
	equal(t, "tasks", f.table("SELECT count(*) FROM information_schema.stream_loads"), "3")
	f.streamLoad("4\ta", "label", "fourth")
	equal(t, "tasks", f.table("SELECT label FROM information_schema.stream_loads"), "fourth")
	f.Advance(2 * time.Minute)
	equal(t, "history", f.table(history), kept.Label+" fourth")
}

func TestRejectedRecordsArriveLateWithRolledBackRowsAndOnlyForReaders(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Version: schema.V42, Partitions: 1})
	f.createJob(commas, tolerant+`, "log_rejected_record_num" = "-1"`)
	const query = "SELECT raw_record FROM _statistics_.rejected_records"
	f.TimeOutTasks(1)
	f.load("bad")
	f.Drain()
	f.Advance(time.Minute)
	equal(t, "with the sync off", f.table(query), "")
	f.SetRejectedRecordSync(true)
	equal(t, "before the sync", f.table(query), "")
	f.Advance(time.Minute)
	equal(t, "records", f.table(query), `{"_raw": "bad"} {"_raw": "bad"}`)

	f.exec("CREATE USER u", "GRANT SELECT ON TABLE _statistics_.rejected_records TO USER u")
	equal(t, "without SELECT on the target", f.as("u").table(query), "")
	f.exec("GRANT SELECT ON TABLE app.orders TO USER u")
	f.load("worse")
	f.FlushRejectedRecords()
	equal(t, "with it", len(f.as("u").rows(query)), 3)
}

func TestAMissingGrantHidesAJobFromShowOnly(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	f.exec("CREATE USER u")
	u := f.as("u")
	equal(t, "shown", len(u.rows("SHOW ROUTINE LOAD FROM app")), 0)
	equal(t, "listed", u.table("SELECT name FROM information_schema.routine_load_jobs"), "j")
	f.exec("GRANT SELECT ON TABLE app.orders TO USER u")
	equal(t, "shown", len(u.rows("SHOW ROUTINE LOAD FROM app")), 1)
	for _, statement := range []string{"PAUSE ROUTINE LOAD FOR app.j", "SHOW BACKENDS", "SHOW PROC '/transactions'"} {
		fails(t, u.try(statement), "Access denied")
	}
}

func TestAnInsertIsALoadWithALabelAndALog(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		const insert = "INSERT INTO app.orders WITH LABEL once VALUES (1, 'a')"
		f.exec(insert)
		fails(t, f.try(insert), "Label [once] has already been used.")
		equal(t, "state", f.rows("SHOW LOAD FROM app WHERE Label = 'once'")[0]["State"], "FINISHED")
		fails(t, f.try("INSERT INTO app.orders WITH LABEL wide VALUES (2, 'far too long')"), "Insert has filtered data")
		tracking := f.table("SELECT tracking_sql FROM information_schema.loads WHERE label = 'wide'")
		contains(t, "log", f.table(tracking), "Error: String 'far too long'(length=12) is too long.")
		f.Advance(73 * time.Hour)
		f.exec(insert)
	})
}

func TestABEAnswersMostLogFailuresWithStatus200(t *testing.T) {
	t.Parallel()
	f := setup(t, onePartition)
	f.createJob(commas, tolerant)
	task := f.load("bad")
	endpoint, _, _ := strings.Cut(task.LogURL, "?")
	equal(t, "no file", f.get(endpoint), "parameter file not specified in url.")
	equal(t, "directory", f.get(endpoint+"?file=."), "error log can only be file.")
	contains(t, "outside", f.get(endpoint+"?file=../meta"), "file path is not allowed: ")
	other := strings.Replace(task.LogURL, f.BEs()[task.BE].HTTP, f.BEs()[(task.BE+1)%3].HTTP, 1)
	contains(t, "wrong node", f.get(other), "Unable to canonicalize ")
	f.Advance(47 * time.Hour)
	contains(t, "log", f.get(task.LogURL), "Row: bad\n")
	f.Advance(2 * time.Hour)
	contains(t, "expired log", f.get(task.LogURL), ": No such file or directory")
	equal(t, "still queued", f.urls(), []string{task.LogURL})
	equal(t, "exists", f.Job("app", "j").Tasks[0].LogExists, false)
}

func TestVersion42CanHideItsLogsBehindAuthSuffixesAndInternalHosts(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{Version: schema.V42, BEAuth: true, RandomLogSuffix: true, InternalHosts: true})
	f.createJob(commas, tolerant)
	task := f.load("bad")
	if !regexp.MustCompile(`\.invalid:\d+/.*=error_log_\w+_\w+_\w{32}$`).MatchString(task.LogURL) {
		t.Errorf("URL is %s", task.LogURL)
	}
	be := f.BEs()[task.BE]
	url := strings.Replace(task.LogURL, be.Advertised, be.HTTP, 1)
	resp, err := f.request(http.MethodGet, url, "", nil)
	must(t, err)
	equal(t, "status", resp.status, http.StatusUnauthorized)
	resp, err = f.request(http.MethodGet, url, "", map[string]string{"user": "root:"})
	must(t, err)
	contains(t, "log", resp.body, "Row: bad\n")
	contains(t, "tracking log", f.trackingLog("label = 'j'"), "Failed to access "+task.LogURL)

	_, err = simcluster.Start(simcluster.Options{Version: schema.V35, BEAuth: true})
	fails(t, err, "need 4.2")
}
