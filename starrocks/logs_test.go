package starrocks_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/starrocks/errorlog"
	"github.com/srdlq/srdlq/test/simcluster"
)

const (
	logFile  = "error_log_1_2"
	logEntry = "Error: Value 'x' is out of range. Row: x\n"
)

// logServer serves a log, and keeps each request as its target and its credentials.
func logServer(t *testing.T, handler http.HandlerFunc) (starrocks.LogURL, func() []string) {
	var mu sync.Mutex
	var requests []string
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		mu.Lock()
		requests = append(requests, strings.TrimSpace(fmt.Sprint(r.Method, " ", r.RequestURI, " ", user, " ", password)))
		mu.Unlock()
		handler(w, r)
	})
	return starrocks.LogURL{Host: host, File: logFile}, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func TestALogIsRequestedAloneAndCredentialsGoOnlyAfterA401(t *testing.T) {
	t.Parallel()
	const anonymous = "GET /api/_load_error_log?file=" + logFile
	const named = anonymous + " ana pw"
	for name, test := range map[string]struct {
		statuses []int // of each answer in turn
		want     []string
		problem  string
	}{
		"open":             {[]int{200}, []string{anonymous}, ""},
		"protected":        {[]int{401, 200}, []string{anonymous, named}, ""},
		"wrong password":   {[]int{401, 401}, []string{anonymous, named}, "HTTP status 401"},
		"forbidden":        {[]int{403}, []string{anonymous}, "HTTP status 403"},
		"busy once":        {[]int{503, 200}, []string{anonymous, anonymous}, ""},
		"broken":           {[]int{500, 500}, []string{anonymous, anonymous}, "500"},
		"redirected":       {[]int{302}, []string{anonymous}, "HTTP status 302"},
		"redirected later": {[]int{401, 307}, []string{anonymous, named}, "HTTP status 307"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			statuses := make(chan int, len(test.statuses))
			for _, status := range test.statuses {
				statuses <- status
			}
			log, requests := logServer(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				select {
				case status := <-statuses:
					w.WriteHeader(status)
				default:
				}
				fmt.Fprint(w, logEntry)
			})
			body, err := open(t, starrocks.Options{User: "ana", Password: "pw"}).FetchLog(t.Context(), log)
			if test.problem != "" {
				wantError(t, err, nil, log.Host, test.problem)
			} else if err != nil || string(body) != logEntry {
				t.Errorf("got %q, %v", body, err)
			}
			if !slices.Equal(requests(), test.want) {
				t.Errorf("the requests were %q, want %q", requests(), test.want)
			}
		})
	}
}

func TestAPasswordThatSQLProtectsGoesToNoBEUnasked(t *testing.T) {
	t.Parallel()
	log, requests := logServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	_, err := open(t, starrocks.Options{User: "ana", Password: "pw", TLS: &tls.Config{}}).FetchLog(t.Context(), log)
	if wantError(t, err, nil, "without TLS", "store.write_by"); len(requests()) != 1 {
		t.Errorf("the requests were %q, want only the anonymous one", requests())
	}
}

func TestALogPastTheLimitIsRefusedEvenIfItNeverEnds(t *testing.T) {
	t.Parallel()
	const limit = 3 << 20
	client := open(t, starrocks.Options{MaxLogBytes: limit})
	fetch := func(handler http.HandlerFunc) ([]byte, error) {
		log, _ := logServer(t, handler)
		return client.FetchLog(t.Context(), log)
	}
	largest := logEntry[:len(logEntry)-1] + strings.Repeat("x", limit-len(logEntry)) + "\n"
	if body, err := fetch(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, largest) }); err != nil || string(body) != largest {
		t.Errorf("a log at the limit gave %d bytes, %v", len(body), err)
	}
	for _, handler := range []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", fmt.Sprint(limit+1)) },
		func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, largest)
			}
		},
	} {
		_, err := fetch(handler)
		wantError(t, err, starrocks.ErrLogTooLarge, "limits.log_size")
	}
}

func TestALogThatStallsOrBreaksOffIsAnErrorAndNeverAPart(t *testing.T) {
	t.Parallel()
	client := open(t, starrocks.Options{})
	for _, sent := range []string{"", logEntry} {
		log, _ := logServer(t, func(w http.ResponseWriter, r *http.Request) {
			if sent != "" {
				fmt.Fprint(w, sent)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		_, err := client.WithTimeout(100*time.Millisecond).FetchLog(t.Context(), log)
		wantError(t, err, nil, log.Host, "no answer in time")
	}
	log, _ := logServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(2*len(logEntry)))
		fmt.Fprint(w, logEntry)
	})
	_, err := client.FetchLog(t.Context(), log)
	wantError(t, err, io.ErrUnexpectedEOF)
}

func TestALogIsReadFromAPodByItsRewrittenHostOrBySQL(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, simcluster.Options{InternalHosts: true})
	truth := rejectOneRow(t, cluster)
	opts := starrocks.Options{HostRewrites: []starrocks.HostRewrite{{From: "*.svc.cluster.invalid", To: "127.0.0.1"}}, WriteBy: starrocks.WriteStreamLoad}
	client := connect(t, cluster, opts)
	must(t, starrocks.Write(t.Context(), client, "shop", "notes", []note{{}}))
	tasks, err := client.Tasks(t.Context(), nil)
	if must(t, err); len(tasks) != 1 || tasks[0].Log.String() != truth.LogURL {
		t.Fatalf("got %+v, want the task with the log %s", tasks, truth.LogURL)
	}
	overHTTP, err := client.FetchLog(t.Context(), tasks[0].Log)
	must(t, err)
	overSQL, err := client.TrackedLog(t.Context(), tasks[0].LoadID)
	if must(t, err); !strings.Contains(string(overHTTP), "not a number") || strings.TrimSpace(string(overSQL)) != strings.TrimSpace(string(overHTTP)) {
		t.Errorf("got %q by HTTP and %q by SQL", overHTTP, overSQL)
	}

	opts.MaxLogBytes = 10
	_, err = connect(t, cluster, opts).TrackedLog(t.Context(), tasks[0].LoadID)
	wantError(t, err, starrocks.ErrLogTooLarge)
	cluster.ExpireLogs()
	_, err = client.FetchLog(t.Context(), tasks[0].Log)
	wantError(t, err, errorlog.ErrMissing)
	cluster.WipeTasks()
	_, err = client.TrackedLog(t.Context(), tasks[0].LoadID)
	wantError(t, err, starrocks.ErrNotFound)
}
