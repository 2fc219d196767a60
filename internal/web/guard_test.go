package web

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/srdlq/srdlq/internal/config"
)

// One server sees each file in turn, as if it were edited while the agent runs. Nothing listens.
func TestBeyondLoopbackThePageIsOpenOnlyWhileItsFileNamesReaders(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "web.yml")
	s := &Server{config: &config.Config{Web: config.Web{Listen: ":9765", WebConfig: config.Path(path)}}}
	page := s.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, c := range []struct {
		file     string
		verified bool
		want     int
	}{
		{"basic_auth_users: {ana: hash}", false, 200},
		{"basic_auth_users: {}", false, 503},
		{"basic_auth_users: [", false, 503},
		{"tls_server_config: {client_auth_type: RequireAndVerifyClientCert, client_ca_file: ca.crt}", true, 200},
		{"tls_server_config: {client_auth_type: RequireAndVerifyClientCert, client_ca: text}", true, 200},
		{"tls_server_config: {client_auth_type: RequireAndVerifyClientCert, client_ca_file: ca.crt}", false, 503},
		{"tls_server_config: {client_auth_type: VerifyClientCertIfGiven, client_ca_file: ca.crt}", true, 503},
		{"tls_server_config: {client_auth_type: RequireAndVerifyClientCert}", true, 503},
	} {
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/", nil), httptest.NewRecorder()
		if c.verified {
			request.TLS = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{}}}}
		}
		if page.ServeHTTP(reply, request); reply.Code != c.want {
			t.Errorf("%s, verified %t: got %d, want %d", c.file, c.verified, reply.Code, c.want)
		}
	}
}
