package starrocks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

// Load is one Stream Load.
type Load struct {
	Database, Table string
	Label           string
	Headers         map[string]string // format, columns, strict_mode and the like
	Body            []byte
}

// LoadResult is a BE's answer to a Stream Load.
type LoadResult struct {
	Status         string `json:"Status"`
	ExistingStatus string `json:"ExistingJobStatus"` // FINISHED or RUNNING, when the label was in use
	Message        string `json:"Message"`           // may quote row data
	TotalRows      int64  `json:"NumberTotalRows"`
	LoadedRows     int64  `json:"NumberLoadedRows"`
	FilteredRows   int64  `json:"NumberFilteredRows"`
	UnselectedRows int64  `json:"NumberUnselectedRows"`
	ErrorURL       string `json:"ErrorURL"`
}

// Committed reports whether this request loaded its rows. After a publish timeout they are safe but not yet readable.
func (r LoadResult) Committed() bool { return r.Status == "Success" || r.Status == "Publish Timeout" }

// errNoStreamLoad means that no answer came over HTTP. The load may have committed all the same.
var errNoStreamLoad = errors.New("no answer to a Stream Load")

type loader struct {
	urls    []string
	current atomic.Int32
}

func loadURLs(opts Options) []string {
	var urls []string
	for _, address := range opts.HTTPAddresses {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		urls = append(urls, strings.TrimSuffix(address, "/"))
	}
	if len(urls) == 0 {
		for _, address := range opts.Addresses {
			host, _, _ := net.SplitHostPort(address)
			urls = append(urls, "http://"+net.JoinHostPort(host, "8030"))
		}
	}
	return urls
}

// MayStreamLoad returns an error if the options rule out Stream Load, for work that INSERT cannot do.
func (c *Client) MayStreamLoad() error {
	switch {
	case c.opts.WriteBy == WriteInsert:
		return errors.New("it needs Stream Load, and store.write_by is insert")
	case c.opts.WriteBy == WriteAuto && c.opts.TLS != nil:
		return errors.New("it needs Stream Load, which sends the password and the rows without TLS: to allow that, set store.write_by to stream_load")
	}
	return nil
}

// KeepsPasswordOffHTTP reports whether the user has asked for TLS and not allowed the plain HTTP that Stream Load needs.
func (c *Client) KeepsPasswordOffHTTP() bool {
	return c.opts.TLS != nil && c.opts.WriteBy != WriteStreamLoad
}

// StreamLoad sends a load once. A load that StarRocks turned down is a result, not an error.
func (c *Client) StreamLoad(ctx context.Context, load Load) (LoadResult, error) {
	target, result, err := c.findBackend(ctx, load)
	if err != nil || target == nil {
		return result, err
	}
	c.backends.add(target.Host)
	target.Host, target.User = rewriteHost(c.opts.HostRewrites, target.Host), nil
	again, result, err := c.put(ctx, target.String(), load)
	if again != nil {
		return result, fmt.Errorf("%w: %s redirected it a second time", errNoStreamLoad, target.Host)
	}
	return result, err
}

// findBackend asks each FE in turn where to send a load. A proxy in front of the FE may answer with the result itself.
func (c *Client) findBackend(ctx context.Context, load Load) (target *url.URL, result LoadResult, err error) {
	path := "/api/" + url.PathEscape(load.Database) + "/" + url.PathEscape(load.Table) + "/_stream_load"
	for range c.loader.urls {
		n := int(c.loader.current.Load())
		target, result, err = c.put(ctx, c.loader.urls[n]+path, load)
		if !errors.Is(err, errNoStreamLoad) || ctx.Err() != nil {
			break
		}
		c.loader.current.Store(int32((n + 1) % len(c.loader.urls)))
	}
	return target, result, err
}

// put makes one request. Redirects are followed by hand, since net/http would drop the credentials on the way.
func (c *Client) put(ctx context.Context, address string, load Load) (*url.URL, LoadResult, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, address, bytes.NewReader(load.Body))
	if err != nil {
		return nil, LoadResult{}, err
	}
	req.SetBasicAuth(c.opts.User, c.opts.Password)
	req.Header.Set("Expect", "100-continue")
	req.Header.Set("label", load.Label)
	req.Header.Set("timeout", seconds(c.timeout)) // a load that we gave up on must not commit much later
	for name, value := range load.Headers {
		req.Header.Set(name, value)
	}
	resp, err := c.web.Do(req)
	if err != nil {
		return nil, LoadResult{}, fmt.Errorf("%w at %s: %w", errNoStreamLoad, req.URL.Host, plainCause(err))
	}
	defer resp.Body.Close()
	if target, err := resp.Location(); err == nil && resp.StatusCode == http.StatusTemporaryRedirect {
		return target, LoadResult{}, nil
	}
	result, err := c.readLoadResult(req.URL.Host, load, resp)
	return nil, result, err
}

func (c *Client) readLoadResult(host string, load Load, resp *http.Response) (LoadResult, error) {
	var reply struct {
		LoadResult
		Msg string `json:"msg"`
	}
	err := json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&reply)
	reply.Message = cmp.Or(reply.Message, reply.Msg)
	switch {
	case resp.StatusCode == http.StatusUnauthorized:
		return LoadResult{}, kindError{ErrDenied, fmt.Sprintf(
			"%s refused a load by user %s: check the password, and run GRANT INSERT ON TABLE %s TO USER %s",
			host, c.opts.User, Name(load.Database, load.Table), SQL("?", c.opts.User))}
	case err != nil || reply.Status == "":
		return LoadResult{}, fmt.Errorf("%w at %s: HTTP status %d without a load result; check starrocks.http_addresses",
			errNoStreamLoad, host, resp.StatusCode)
	}
	return reply.LoadResult, nil
}
