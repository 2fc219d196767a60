package simcluster_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func TestTheFERedirectsOnlyAnAuthorisedLoadThatExpects100(t *testing.T) {
	t.Parallel()
	f := setup(t, simcluster.Options{BEs: 1})
	const path = "/api/app/orders/_stream_load"
	put := func(user, expect string) response {
		resp, err := f.request(http.MethodPut, "http://"+f.HTTPAddr()+path, "1\ta", map[string]string{"user": user, "Expect": expect})
		must(t, err)
		return resp
	}
	f.exec("CREATE USER u")
	equal(t, "location", put("root:", "100-continue").location, "http://"+f.BEs()[0].HTTP+path)
	contains(t, "without Expect", put("root:", "").body, "There is no 100-continue header")
	equal(t, "wrong password", put("root:x", "100-continue").status, http.StatusUnauthorized)
	equal(t, "no grant", put("u:", "100-continue").status, http.StatusUnauthorized)
	contains(t, "no grant on the BE", f.streamLoad("1\ta", "user", "u:").Message, "Access denied")
	equal(t, "rows", f.orders(), "")
}

func TestALabelLoadsOnceUnlessItWasAborted(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		state := func() string {
			resp, err := f.request(http.MethodGet, "http://"+f.HTTPAddr()+"/api/app/get_load_state?label=l", "", map[string]string{"user": "root:"})
			must(t, err)
			return resp.body
		}
		contains(t, "state", state(), `"state":"UNKNOWN"`)
		failed := f.streamLoad("1\ta\nbad", "label", "l")
		equal(t, "message", failed.Status+": "+failed.Message, "Fail: too many filtered rows")
		contains(t, "log", f.get(failed.ErrorURL), "Row: bad\n")
		contains(t, "state", state(), `"state":"ABORTED"`)
		equal(t, "retry", f.streamLoad("2\tb", "label", "l"), loadReply{Status: "Success", Message: "OK", NumberLoadedRows: 1})
		again := f.streamLoad("3\tc", "label", "l")
		equal(t, "again", again.Status+": "+again.ExistingJobStatus, "Label Already Exists: FINISHED")
		contains(t, "state", state(), `"state":"VISIBLE"`)
		equal(t, "rows", f.orders(), "2,b")

		contains(t, "bad label", f.streamLoad("1\ta", "label", "a.b").Message, "Label format error")
		contains(t, "Avro", f.streamLoad("", "format", "avro").Message, "unknown data format")
		equal(t, "no good row", f.streamLoad("bad", "max_filter_ratio", "1").Status, "Fail")
	})
}

func TestStreamLoadObeysItsHeaders(t *testing.T) {
	eachVersion(t, simcluster.Options{}, func(t *testing.T, f *fixture) {
		f.exec("CREATE TABLE app.kv (k INT NOT NULL, v STRING, version INT) PRIMARY KEY (k) DISTRIBUTED BY HASH (k)")
		load := func(want, body string, headers ...string) {
			t.Helper()
			reply, err := f.tryStreamLoad("kv", body, headers...)
			must(t, err)
			equal(t, "message", reply.Message, "OK")
			equal(t, "rows", f.table("SELECT * FROM app.kv ORDER BY k"), want)
		}
		load("1,a,b,5 2,c,5", `1,"a,b",5|2,c,5|3,d,5`, "column_separator", `\x2c`, "row_delimiter", "|", "enclose", `"`, "where", "k < 3")
		load("1,a,b,5 2,new,6", "1\told\t4\n2\tnew\t6", "merge_condition", "version")
		load("1,part,5 2,new,6", "1\tpart", "partial_update", "true", "columns", "k,v")
		load("2,new,6", `{"k":1,"__op":1}`, "format", "json")
		load("", "2\tx\t0", "columns", "k,v,version,__op='delete'")

		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(`{"id":1}`))
		must(t, err)
		must(t, w.Close())
		reply := f.streamLoad(packed.String(), "format", "json", "Content-Encoding", "gzip")
		equal(t, "gzip loads", reply.Status == "Success", f.Version() > schema.V31)
	})
}
