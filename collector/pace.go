package collector

import (
	"sync"
	"time"
)

// pace spaces out a step by what it costs: a quick one runs every cycle, and a slow one takes a fixed share of the time.
type pace struct{ next time.Time }

const longestRest = 5 * time.Minute

func (p *pace) ready() bool { return !time.Now().Before(p.next) }

// rest holds the step back for a multiple of the time since it began. Less than a second is not worth a rest.
func (p *pace) rest(began time.Time, times int) {
	if rest := time.Since(began) * time.Duration(times); rest >= time.Second {
		p.next = time.Now().Add(min(rest, longestRest))
	}
}

// hostPaces holds a pace for each node that has failed, and the nodes that have failed in this cycle.
type hostPaces struct {
	mu     sync.Mutex
	paces  map[string]*pace
	failed map[string]bool
}

func (h *hostPaces) newCycle() {
	h.mu.Lock()
	defer h.mu.Unlock()
	resting := map[string]*pace{}
	for host, p := range h.paces {
		if !p.ready() {
			resting[host] = p
		}
	}
	h.paces, h.failed = resting, map[string]bool{}
}

func (h *hostPaces) ready(host string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.failed[host] && h.paces[host] == nil
}

func (h *hostPaces) fail(host string, began time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failed[host], h.paces[host] = true, &pace{}
	h.paces[host].rest(began, 5)
}
