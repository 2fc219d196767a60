package starrocks_test

import (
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
