package starrocks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// LoadState is where the newest transaction with some label stands. In a state not named here it is still running.
type LoadState string

// The states in which a transaction is not running.
const (
	LoadUnknown   LoadState = "UNKNOWN" // it never began, or the FE has forgotten it
	LoadAborted   LoadState = "ABORTED"
	LoadCommitted LoadState = "COMMITTED" // safe, and not yet readable
	LoadVisible   LoadState = "VISIBLE"
)

// LoadState asks the leader about a load or an INSERT. The FE forgets a database's transactions in the order in which
// they became visible or were aborted.
func (c *Client) LoadState(ctx context.Context, database, label string) (LoadState, error) {
	reply, err := c.lookUpLabel(ctx, database, label)
	return reply.State, err
}

// TaskFate asks the leader about one task, which takes no grant. Before 3.5 it does not say why a task was aborted, so
// the fate of such a task is unknown. So is every fate if the password may not go over HTTP.
func (c *Client) TaskFate(ctx context.Context, database, label string) (Fate, error) {
	if c.KeepsPasswordOffHTTP() {
		return FateUnknown, nil
	}
	reply, err := c.lookUpLabel(ctx, database, label)
	if reply.State == LoadAborted && reply.Reason == "" {
		return FateUnknown, err
	}
	return fateOf(string(reply.State), reply.Reason), err
}

type labelReply struct {
	State  LoadState `json:"state"`
	Reason string    `json:"reason"`
	Msg    string    `json:"msg"`
}

func (c *Client) lookUpLabel(ctx context.Context, database, label string) (reply labelReply, err error) {
	path := "/api/" + url.PathEscape(database) + "/get_load_state?label=" + url.QueryEscape(label)
	for i := range c.loader.urls {
		var leader *url.URL
		leader, reply, err = c.askLoadState(ctx, c.loader.urls[(int(c.loader.current.Load())+i)%len(c.loader.urls)]+path)
		if leader != nil {
			leader.Host, leader.User = rewriteHost(c.opts.HostRewrites, leader.Host), nil
			if leader, reply, err = c.askLoadState(ctx, leader.String()); leader != nil {
				err = errors.New("the FEs do not agree on their leader")
			}
		}
		if err == nil {
			return reply, nil
		}
	}
	return labelReply{}, fmt.Errorf("look up load %s: %w", label, err)
}

func (c *Client) askLoadState(ctx context.Context, address string) (leader *url.URL, reply labelReply, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, reply, err
	}
	req.SetBasicAuth(c.opts.User, c.opts.Password)
	resp, err := c.web.Do(req)
	if err != nil {
		return nil, reply, fmt.Errorf("%w at %s: %w", ErrUnreachable, req.URL.Host, plainCause(err))
	}
	defer resp.Body.Close()
	if leader, err := resp.Location(); err == nil && resp.StatusCode == http.StatusTemporaryRedirect {
		return leader, reply, nil
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&reply) != nil || reply.State == "" {
		return nil, reply, fmt.Errorf("%s answered HTTP status %d without a state: %s", req.URL.Host, resp.StatusCode, reply.Msg)
	}
	return nil, reply, nil
}
