package config

import (
	"crypto/tls"
	"crypto/x509"
	"os"
)

// TLS is how a client encrypts its connections. Setting any other key turns it on, unless enabled says otherwise.
type TLS struct {
	Enabled            bool   `yaml:"enabled"`
	CAFile             Path   `yaml:"ca_file"`
	CertFile           Path   `yaml:"cert_file"`
	KeyFile            Path   `yaml:"key_file"`
	ServerName         string `yaml:"server_name"`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify"`

	built *tls.Config
}

// Config returns nil if TLS is off.
func (t TLS) Config() *tls.Config { return t.built.Clone() }

func (t *TLS) validate(c *checker) {
	if !c.isSet("enabled") {
		t.Enabled = *t != TLS{}
	}
	if !t.Enabled {
		return
	}
	t.built = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		t.built.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(string(t.CAFile)); err != nil {
			c.fail("ca_file", "cannot be read: %v", err)
		} else if !t.built.RootCAs.AppendCertsFromPEM(pem) {
			c.fail("ca_file", "is %s, which holds no certificate in PEM form", t.CAFile)
		}
	}
	switch {
	case (t.CertFile == "") != (t.KeyFile == ""):
		c.fail("cert_file", "and key_file go together: set both or neither")
	case t.CertFile != "":
		pair, err := tls.LoadX509KeyPair(string(t.CertFile), string(t.KeyFile))
		if err != nil {
			c.fail("cert_file", "and key_file cannot be used: %v", err)
		}
		t.built.Certificates = []tls.Certificate{pair}
	}
}
