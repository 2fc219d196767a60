package kafka

import (
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// Registry is how to reach a schema registry.
type Registry struct {
	URL            string
	User, Password string
	TLS            *tls.Config
}

// Client returns a client of the registry. It does not connect.
func (r Registry) Client() (*sr.Client, error) {
	if r.URL == "" {
		return nil, errors.New("the job's schema registry is not known: set registry.url in kafka.clusters")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = r.TLS
	opts := []sr.ClientOpt{sr.URLs(r.URL), sr.HTTPClient(&http.Client{Transport: transport, Timeout: 30 * time.Second})}
	if r.User != "" {
		opts = append(opts, sr.BasicAuth(r.User, r.Password))
	}
	return sr.NewClient(opts...)
}
