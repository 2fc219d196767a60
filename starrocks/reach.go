package starrocks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// ReachHTTP returns nil if some FE answers on the HTTP port that Stream Load uses. It loads nothing.
func (c *Client) ReachHTTP(ctx context.Context) error {
	var errs []error
	for _, base := range c.loader.urls {
		err := c.get(ctx, base+"/api/health")
		if err == nil {
			return nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", base, plainCause(err)))
	}
	return errors.Join(errs...)
}

// get takes any status for an answer, since a cluster may ask for a password on every path.
func (c *Client) get(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout, connectTimeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := c.web.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
