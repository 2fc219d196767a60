package starrocks_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/srdlq/srdlq/starrocks"
)

func TestALabelIsLookedUpAtTheLeaderAndAFailureIsNotAState(t *testing.T) {
	t.Parallel()
	leader := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user == "ops" && r.URL.Path == "/api/shop/get_load_state" && r.FormValue("label") == "a" {
			fmt.Fprint(w, `{"state":"VISIBLE","status":"OK"}`)
		} else {
			fmt.Fprint(w, `{"status":"FAILED","msg":"unknown database"}`)
		}
	}))
	defer leader.Close()
	follower := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, leader.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}))
	defer follower.Close()
	client, err := starrocks.Open(starrocks.Options{Addresses: []string{follower.Listener.Addr().String()}, HTTPAddresses: []string{follower.URL}, User: "ops"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if state, err := client.LoadState(t.Context(), "shop", "a"); state != starrocks.LoadVisible || err != nil {
		t.Errorf("got %q, %v", state, err)
	}
	if state, err := client.LoadState(t.Context(), "gone", "a"); err == nil {
		t.Errorf("got %q", state)
	}
}

func TestAFateIsAskedForOnlyIfThePasswordMayGoOverHTTP(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		tls   *tls.Config
		write starrocks.WriteMethod
		reply string
		want  starrocks.Fate
	}{
		{nil, starrocks.WriteInsert, `{"state":"VISIBLE"}`, starrocks.Committed},
		{nil, starrocks.WriteAuto, `{"state":"ABORTED"}`, starrocks.FateUnknown},
		{nil, starrocks.WriteAuto, `{"state":"ABORTED","reason":"timeout"}`, starrocks.RolledBack},
		{nil, starrocks.WriteAuto, `{"state":"ABORTED","reason":"No rows were imported from upstream"}`, starrocks.NothingLoaded},
		{&tls.Config{}, starrocks.WriteStreamLoad, `{"state":"COMMITTED"}`, starrocks.Committed},
		{&tls.Config{}, starrocks.WriteAuto, `{"state":"VISIBLE"}`, starrocks.FateUnknown},
	} {
		fe := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, test.reply) }))
		t.Cleanup(fe.Close)
		client, err := starrocks.Open(starrocks.Options{
			Addresses: []string{fe.Listener.Addr().String()}, HTTPAddresses: []string{fe.URL}, User: "ops", TLS: test.tls, WriteBy: test.write,
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { client.Close() })
		if fate, err := client.TaskFate(t.Context(), "shop", "a"); fate != test.want || err != nil {
			t.Errorf("%+v: got %q, %v", test, fate, err)
		}
	}
}
