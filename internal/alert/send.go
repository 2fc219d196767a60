package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/status"
)

// requestTimeout covers a request's retries too, and any wait that the receiver asks for.
const requestTimeout = 15 * time.Second

// endpoint is a URL that may be a secret, and so is in no error.
type endpoint struct {
	url, authorization config.Secret
	http               *retryablehttp.Client
}

func newEndpoint(address, authorization config.Secret, tls config.TLS) endpoint {
	client := retryablehttp.NewClient()
	client.Logger, client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = 2, 200*time.Millisecond, 2*time.Second
	transport := client.HTTPClient.Transport.(*http.Transport)
	transport.TLSClientConfig, transport.DisableKeepAlives = tls.Config(), true
	// A redirect would turn the POST into a GET, such as of a login page, and pass for a delivery.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return endpoint{address, authorization, client}
}

func (e endpoint) request(ctx context.Context, method string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := retryablehttp.NewRequestWithContext(ctx, method, e.url.Reveal(), body)
	if err != nil {
		return errors.New("its url cannot be used")
	}
	req.Header.Set("User-Agent", "srdlq")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if value := e.authorization.Reveal(); value != "" {
		req.Header.Set("Authorization", value)
	}
	resp, err := e.http.Do(req)
	if resp != nil {
		defer resp.Body.Close()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %v", requestTimeout)
	case resp == nil:
		return err
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("HTTP status %d %s: check its url and authorization", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}

// sender speaks one receiver's protocol.
type sender struct {
	config   config.Alerts
	receiver config.Receiver
	endpoint endpoint
}

func newSender(cfg config.Alerts, r config.Receiver) *sender {
	address := r.URL
	if u, err := url.Parse(address.Reveal()); err == nil && r.Type == config.Alertmanager {
		const path = "/api/v2/alerts"
		u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), path)+path, ""
		address = config.NewSecret(u.String())
	}
	return &sender{cfg, r, newEndpoint(address, r.Authorization, r.TLS)}
}

func (s *sender) send(ctx context.Context, m message) error {
	var body []byte
	var err error
	switch s.receiver.Type {
	case config.Alertmanager:
		body, err = json.Marshal(s.forAlertmanager(m, time.Now()))
	case config.Webhook:
		body, err = json.Marshal(s.forWebhook(m))
	case config.Slack:
		body, err = json.Marshal(s.forSlack(m))
	}
	if err == nil {
		err = s.endpoint.request(ctx, http.MethodPost, body)
	}
	if err != nil {
		return fmt.Errorf("send alerts to receiver %s: %w", s.receiver.Name, err)
	}
	return nil
}

// Delivery is what became of a test alert.
type Delivery struct {
	Receiver string
	Err      error
}

// SendTest sends an alert to each receiver, at the lowest severity that it takes. It needs no cluster.
func SendTest(ctx context.Context, cfg config.Alerts) []Delivery {
	deliveries := make([]Delivery, len(cfg.Receivers))
	now := time.Now().UTC().Truncate(time.Second)
	var sending sync.WaitGroup
	for i, r := range cfg.Receivers {
		test := Alert{
			ID: deadletter.NewID("test"), Rule: "test", Severity: r.MinSeverity, State: Firing, Since: now, FiredAt: now,
			Summary: "This is a test of srdlq's alerts. Nothing is wrong.",
			Next:    []status.Step{{Text: "See what fires now:", Commands: []string{"srdlq check"}}},
		}
		sending.Go(func() {
			deliveries[i] = Delivery{r.Name, newSender(cfg, r).send(ctx, message{items: []item{{test, true}}, grace: resendGrace})}
		})
	}
	sending.Wait()
	return deliveries
}

// Heartbeat tells a service that expects it that the agent works.
type Heartbeat struct {
	endpoint endpoint
	every    time.Duration
	sentAt   time.Time
}

// NewHeartbeat returns nil if the config asks for none.
func NewHeartbeat(cfg config.Heartbeat) *Heartbeat {
	if cfg.URL.Reveal() == "" {
		return nil
	}
	return &Heartbeat{endpoint: newEndpoint(cfg.URL, config.Secret{}, config.TLS{}), every: cfg.Interval.Std()}
}

// Beat requests the URL if that is due and the cycle reached both the cluster and the store.
func (h *Heartbeat) Beat(ctx context.Context, report collector.Report) error {
	if !reachedStore(&report) || time.Since(h.sentAt) < h.every*9/10 {
		return nil
	}
	if err := h.endpoint.request(ctx, http.MethodGet, nil); err != nil {
		return fmt.Errorf("send the heartbeat: %w", err)
	}
	h.sentAt = time.Now()
	return nil
}
