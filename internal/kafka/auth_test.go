package kafka_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// certificate writes cert.pem and key.pem, which serve as the authority, the broker and the client alike.
func certificate(t *testing.T, dir string) (tls.Certificate, *x509.CertPool) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	must(t, os.WriteFile(filepath.Join(dir, "cert.pem"), text, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, roots
}

func load(t *testing.T, dir, yaml string) (*config.Config, error) {
	file, err := os.CreateTemp(dir, "*.yaml")
	must(t, err)
	_, err = file.WriteString(yaml)
	must(t, errors.Join(err, file.Close()))
	return config.Load(config.Sources{File: file.Name(), LookupEnv: func(string) (string, bool) { return "from-env", true }})
}

func configured(t *testing.T, dir, yaml string) *kafka.Pool {
	t.Helper()
	cfg, err := load(t, dir, yaml)
	must(t, err)
	pool := cfg.OpenKafka()
	t.Cleanup(pool.Close)
	return pool
}

// roundTrip writes a record and reads it back.
func roundTrip(t *testing.T, pool *kafka.Pool, source starrocks.Source) error {
	topic, err := pool.Topic(source)
	must(t, err)
	sent := one("hello")
	if err := topic.Produce(t.Context(), sent)[0]; err != nil {
		return err
	}
	got, _, err := values(t.Context(), topic, span(sent[0].Partition, sent[0].Offset, sent[0].Offset+1))
	if err == nil && got[0] != "hello" {
		t.Errorf("read %q", got)
	}
	return err
}

// acceptBearer adds OAUTHBEARER, which kfake lacks, and counts the logins that it accepts.
func acceptBearer(b broker, message string) *atomic.Int64 {
	var logins atomic.Int64
	b.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		switch resp := req.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			b.KeepControl()
			return resp, nil, req.(*kmsg.SASLHandshakeRequest).Mechanism == "OAUTHBEARER"
		case *kmsg.SASLAuthenticateResponse:
			if b.KeepControl(); string(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) == message {
				logins.Add(1)
			} else {
				resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			return resp, nil, true
		}
		return nil, nil, false
	})
	return &logins
}

func TestEachKindOfAuthentication(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, roots := certificate(t, dir)
	encrypted := kfake.TLS(&tls.Config{Certificates: []tls.Certificate{cert}})
	mutual := kfake.TLS(&tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots})
	login := func(mechanism string) []kfake.Opt {
		return []kfake.Opt{kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", "right")}
	}
	const trust = "tls: {ca_file: cert.pem}"
	for name, c := range map[string]struct {
		broker            []kfake.Opt
		right, wrong, fix string
	}{
		"TLS":          {[]kfake.Opt{encrypted}, trust, "tls: {enabled: true}", "check tls in"},
		"TLS left off": {[]kfake.Opt{encrypted}, trust, "", "tls"},
		"mTLS":         {[]kfake.Opt{mutual}, "tls: {ca_file: cert.pem, cert_file: cert.pem, key_file: key.pem}", trust, "kafka.clusters[0]"},
		"PLAIN":        {login("PLAIN"), "sasl: {mechanism: plain, user: ann, password: right}", "sasl: {mechanism: PLAIN, user: ann, password: s3cret}", "sasl"},
		"SCRAM-256":    {login("SCRAM-SHA-256"), "sasl: {mechanism: SCRAM_SHA_256, user: ann, password: right}", "", "sasl"},
		"SCRAM-512 in TLS": {
			append(login("SCRAM-SHA-512"), encrypted), trust + ", sasl: {mechanism: SCRAM-SHA-512, user: ann, password: right}",
			trust + ", sasl: {mechanism: SCRAM-SHA-512, user: ann, password: s3cret}", "sasl",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := start(t, c.broker...).source("orders")
			const yaml = "kafka: {clusters: {brokers: '127.0.0.1:*', %s}}"
			must(t, roundTrip(t, configured(t, dir, fmt.Sprintf(yaml, c.right)), source))
			err := roundTrip(t, configured(t, dir, fmt.Sprintf(yaml, c.wrong)), source)
			if !errors.Is(err, kafka.ErrLogin) && !errors.Is(err, kafka.ErrUnreachable) || !strings.Contains(err.Error(), c.fix) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOAuthTokensAreFixedOrFetchedOnce(t *testing.T) {
	t.Parallel()
	b := start(t)
	logins := acceptBearer(b, "n,,\x01auth=Bearer good\x01pool=p1\x01\x01")
	var issued, elsewhere atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case r.URL.Path == "/elsewhere":
			elsewhere.Add(1)
		case user == "app" && password == "right" && r.FormValue("scope") == "kafka":
			issued.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "good", "expires_in": 3600}`)
		default:
			http.Error(w, "no client has the secret "+r.FormValue("client_secret"), http.StatusUnauthorized)
		}
	}))
	defer issuer.Close()
	for keys, want := range map[string]error{
		"token: good": nil, "token: s3cret": kafka.ErrLogin,
		"token_url: 'URL', user: app, password: right, scopes: kafka": nil,
		"token_url: 'URL', user: app, password: s3cret":               kafka.ErrLogin,
		"token_url: 'URL/moved', user: app, password: right":          kafka.ErrLogin,
	} {
		before := logins.Load()
		err := roundTrip(t, configured(t, t.TempDir(), "kafka: {clusters: {brokers: '127.0.0.1:*', sasl: {mechanism: OAUTHBEARER, extensions: {pool: p1}, "+
			strings.ReplaceAll(keys, "URL", issuer.URL)+"}}}"), b.source("orders"))
		if !errors.Is(err, want) || (logins.Load() > before) != (want == nil) || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%s: got %v", keys, err)
		}
	}
	if issued.Load() != 1 || elsewhere.Load() != 0 {
		t.Errorf("%d tokens were issued and %d redirects followed", issued.Load(), elsewhere.Load())
	}
}

func TestCredentialsGoOnlyToTheBrokersTheyAreFor(t *testing.T) {
	t.Parallel()
	ours, other := start(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "right")), start(t)
	var requests, logins atomic.Int64
	other.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if requests.Add(1); req.Key() == kmsg.SASLHandshake.Int16() {
			logins.Add(1)
		}
		return nil, nil, false
	})
	pool := configured(t, t.TempDir(), fmt.Sprintf(`kafka: {clusters: [{brokers: %q, sasl: {mechanism: PLAIN, user: ann, password: right},
 registry: {url: "https://registry.test", user: ann, password: right}, job_secrets: {name: sasl.password, value: right}}]}`, strings.Join(ours.ListenAddrs(), ", ")))

	mixed := ours.source("orders")
	mixed.Brokers, mixed.RegistryURL = append(other.ListenAddrs(), "SASL_PLAINTEXT://"+mixed.Brokers[0]), "https://other.test"
	if must(t, roundTrip(t, pool, mixed)); requests.Load() != 0 {
		t.Error("a broker that the job names beside the configured ones was dialed")
	}
	if secrets, err := pool.JobSecrets(mixed); secrets != nil || err == nil || !strings.Contains(err.Error(), other.ListenAddrs()[0]) {
		t.Errorf("a job with other brokers gets %v, %v", secrets, err)
	}
	if r := pool.Registry(mixed); r.URL != "https://registry.test" || r.Password != "right" {
		t.Errorf("the registry is %+v", r)
	}
	if secrets, err := pool.JobSecrets(ours.source("orders")); err != nil || secrets["property.sasl.password"] != "right" {
		t.Errorf("its own job gets %v, %v", secrets, err)
	}

	foreign := other.source("orders")
	foreign.RegistryURL = "https://other.test"
	must(t, roundTrip(t, pool, foreign))
	if secrets, err := pool.JobSecrets(foreign); logins.Load() != 0 || len(secrets) != 0 || err != nil || pool.Registry(foreign) != (kafka.Registry{URL: "https://other.test"}) {
		t.Errorf("another cluster got %d logins, %v, %v", logins.Load(), secrets, err)
	}
}

func TestAddressesReplaceAJobsBrokers(t *testing.T) {
	t.Parallel()
	named, dialed := start(t, kfake.ClusterID("named")), start(t, kfake.ClusterID("dialed"))
	pool := configured(t, t.TempDir(), fmt.Sprintf("kafka: {clusters: {brokers: '*', addresses: %q}}", dialed.ListenAddrs()[0]))
	topic, err := pool.Topic(named.source("orders"))
	must(t, err)
	if id, err := topic.ClusterID(t.Context()); id != "dialed" {
		t.Errorf("reached %q, %v", id, err)
	}
	if _, err := pool.Topic(starrocks.Source{Type: "PULSAR", Topic: "orders"}); !errors.Is(err, kafka.ErrNotKafka) {
		t.Errorf("Pulsar gives %v", err)
	}
}

func TestAMissingACLIsNamed(t *testing.T) {
	t.Parallel()
	describe := kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "orders", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}
	b := start(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "ann", "right", describe))
	opts := kafka.Options{Clusters: []kafka.Cluster{{Brokers: b.ListenAddrs(), SASL: kafka.SASL{Mechanism: kafka.Plain, User: "ann", Password: "right"}}}}
	topic, hidden := open(t, b.source("orders"), opts), open(t, b.source("hidden"), opts)
	_, _, readErr := values(t.Context(), topic, span(0, 0, 1))
	if err := topic.Writable(t.Context()); !errors.Is(err, kafka.ErrDenied) {
		t.Errorf("Writable gives %v", err)
	}
	_, policyErr := topic.Policy(t.Context())
	_, offsetsErr := hidden.Offsets(t.Context())
	for operation, err := range map[string]error{
		"Read": readErr, "DescribeConfigs": policyErr, "Write": topic.Produce(t.Context(), one("a"))[0],
		"Describe": offsetsErr, "Create": hidden.Create(t.Context(), kafka.Layout{}),
	} {
		if !errors.Is(err, kafka.ErrDenied) || !strings.Contains(err.Error(), " "+operation+" ") {
			t.Errorf("%s: got %v", operation, err)
		}
	}
}

func TestEachMistakeInTheConfigIsNamed(t *testing.T) {
	t.Parallel()
	for clusters, want := range map[string]string{
		"{tls: {enabled: true}}":                                           "kafka.clusters[0].brokers must name",
		"{brokers: 'ann:s3cret@k1'}":                                       "brokers must hold only host or host:port",
		"{brokers: k1, addresses: '*.k'}":                                  "addresses must hold only",
		"[{brokers: k1}, {brokers: 'K1:9092'}]":                            "names k1:9092, as clusters[0] does",
		"{brokers: k1, sasl: {user: a, password: s3cret}}":                 "must be one of PLAIN",
		"{brokers: k1, sasl: {mechanism: GSSAPI}}":                         "must be one of PLAIN",
		"{brokers: k1, sasl: {mechanism: PLAIN, user: a}}":                 "needs user and password",
		"{brokers: k1, sasl: {mechanism: PLAIN, token: s3cret}}":           "are for OAUTHBEARER",
		"{brokers: k1, sasl: {mechanism: OAUTHBEARER}}":                    "needs either token",
		"{brokers: k1, registry: {user: a, password: s3cret}}":             "registry.url must be set too",
		"{brokers: k1, registry: {url: 'https://a:s3cret@registry.test'}}": "hold no user or password",
		"{brokers: k1, job_secrets: {value: s3cret}}":                      "needs a name",
	} {
		_, err := load(t, t.TempDir(), "kafka: {clusters: "+clusters+"}")
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s gives %s", clusters, got)
		}
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certificate(t, dir)
	manual, err := os.ReadFile("../../docs/kafka.md")
	must(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("there are none")
	}
	for _, example := range examples {
		configured(t, dir, string(example[1]))
	}
}
