package starrocks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/srdlq/srdlq/starrocks/errorlog"
)

// ErrLogTooLarge means that a log is longer than Options.MaxLogBytes.
var ErrLogTooLarge = errors.New("the error log is too large")

// smallLog is the size up to which logs are read side by side. Larger ones take turns, which bounds memory.
const smallLog = 1 << 20

type logFetcher struct {
	http  *retryablehttp.Client
	large chan struct{}
}

func newLogFetcher(opts Options) *logFetcher {
	client := retryablehttp.NewClient()
	client.HTTPClient = newWebClient(opts)
	client.HTTPClient.Transport.(*http.Transport).ResponseHeaderTimeout = min(connectTimeout, opts.Timeout)
	client.Logger = nil
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = 1, 50*time.Millisecond, time.Second
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if errors.Is(err, context.DeadlineExceeded) {
			return false, nil // asking a hung node twice only delays the next poll
		}
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
	return &logFetcher{http: client, large: make(chan struct{}, 1)}
}

// FetchLog reads an error log from the node that holds it. The error is [errorlog.ErrMissing] if the node has no such
// file, and [ErrLogTooLarge] past the limit; any other is worth another try later.
func (c *Client) FetchLog(ctx context.Context, log LogURL) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	log.Host = rewriteHost(c.opts.HostRewrites, log.Host)
	body, err := c.fetchLog(ctx, log, false)
	if err == nil {
		err = errorlog.Check(body)
	}
	if err != nil {
		return nil, fmt.Errorf("read an error log from %s: %w", log.Host, plainCause(err))
	}
	return body, nil
}

func (c *Client) fetchLog(ctx context.Context, log LogURL, withPassword bool) ([]byte, error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, log.String(), nil)
	if err != nil {
		return nil, err
	}
	if withPassword {
		req.SetBasicAuth(c.opts.User, c.opts.Password)
	}
	resp, err := c.logs.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusUnauthorized && c.KeepsPasswordOffHTTP():
		return nil, errors.New("it asks for the password, which would go without TLS: to allow that, set store.write_by to stream_load")
	case resp.StatusCode == http.StatusUnauthorized && !withPassword:
		return c.fetchLog(ctx, log, true)
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("HTTP status %d", resp.StatusCode)
	case resp.ContentLength > c.opts.MaxLogBytes:
		return nil, c.tooLarge()
	}
	var body bytes.Buffer
	limited := io.LimitReader(resp.Body, c.opts.MaxLogBytes+1)
	if n, err := body.ReadFrom(io.LimitReader(limited, smallLog)); err != nil {
		return nil, err
	} else if n == smallLog {
		select {
		case c.logs.large <- struct{}{}:
			defer func() { <-c.logs.large }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		body.Grow(int(max(resp.ContentLength-n, 0)) + bytes.MinRead)
		if _, err := body.ReadFrom(limited); err != nil {
			return nil, err
		}
	}
	if int64(body.Len()) > c.opts.MaxLogBytes {
		return nil, c.tooLarge()
	}
	return body.Bytes(), nil
}

func (c *Client) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes (limits.log_size)", ErrLogTooLarge, c.opts.MaxLogBytes)
}

// TrackedLog reads the log of a task or load through information_schema.load_tracking_logs, for which only the MySQL
// port need be reachable. Its errors are those of [Client.FetchLog], or [ErrNotFound] once the FE has forgotten the load.
func (c *Client) TrackedLog(ctx context.Context, loadID int64) ([]byte, error) {
	type row struct {
		Size int64  `json:"log_size"`
		Log  string `json:"log_text"`
	}
	// One id a query: with more, each row also holds the logs of the rows before it.
	rows, err := Select[row](ctx, c, "SELECT length(tracking_log) AS log_size, if(length(tracking_log) > ?, NULL, tracking_log) AS log_text"+
		" FROM information_schema.load_tracking_logs WHERE job_id = ?", c.opts.MaxLogBytes, loadID)
	switch {
	case err != nil:
	case len(rows) == 0 || rows[0].Size == 0:
		err = kindError{ErrNotFound, "the FE knows of no log for it"}
	case rows[0].Size > c.opts.MaxLogBytes:
		err = c.tooLarge()
	default:
		body := []byte(rows[0].Log)
		if err = errorlog.Check(body); err == nil {
			return body, nil
		}
	}
	return nil, fmt.Errorf("read the error log of load %d by SQL: %w", loadID, err)
}
