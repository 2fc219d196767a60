package starrocks

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

// HostRewrite replaces the address that a BE or CN gives for itself with one that works from where the agent runs.
type HostRewrite struct {
	From string // host or host:port; * is any text
	To   string // host or host:port; {name} is the first label of the original host, and without a port that stays too
}

// rewriteHost applies the first rule that matches host:port.
func rewriteHost(rules []HostRewrite, address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return address
	}
	for _, rule := range rules {
		if from := newGlob(strings.ToLower(rule.From)); !from.match(strings.ToLower(host)) && !from.match(strings.ToLower(address)) {
			continue
		}
		name, _, _ := strings.Cut(host, ".")
		to := strings.ReplaceAll(rule.To, "{name}", name)
		if _, _, err := net.SplitHostPort(to); err == nil {
			return to
		}
		return net.JoinHostPort(strings.Trim(to, "[]"), port)
	}
	return address
}

// hostSet holds the nodes that the cluster has lately named in a URL or a redirect.
type hostSet struct {
	mu   sync.Mutex
	seen map[string]time.Time
}

// forgetHostAfter lets go of the addresses of pods that are gone.
const forgetHostAfter = 48 * time.Hour

func (h *hostSet) add(address string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.seen == nil {
		h.seen = map[string]time.Time{}
	}
	h.seen[address] = time.Now()
}

func (h *hostSet) list() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.seen, func(_ string, seen time.Time) bool { return time.Since(seen) > forgetHostAfter })
	return slices.Sorted(maps.Keys(h.seen))
}

// Backends returns the HTTP addresses of the BEs and CNs, as they name themselves. Without the grant to list them,
// it returns those that the client has met in log URLs and redirects, and complete is false.
func (c *Client) Backends(ctx context.Context) (addresses []string, complete bool, err error) {
	type node struct {
		Host string `json:"IP"`
		Port string `json:"HttpPort"`
	}
	complete, err = c.optional("nodes", func() error {
		for _, statement := range []string{"SHOW BACKENDS", "SHOW COMPUTE NODES"} {
			nodes, err := Select[node](ctx, c, statement)
			if err != nil {
				return err
			}
			for _, n := range nodes {
				addresses = append(addresses, net.JoinHostPort(n.Host, n.Port))
			}
		}
		return nil
	})
	if !complete || err != nil {
		return c.backends.list(), false, err
	}
	return addresses, true, nil
}
