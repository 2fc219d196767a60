package simcluster

import (
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

const (
	rootUser = "root"
	loopback = "127.0.0.1"
)

// FE holds the addresses of a frontend, each as host:port.
type FE struct{ SQL, HTTP string }

// BE describes a backend.
type BE struct {
	ID int64
	// HTTP is the host:port it listens on.
	HTTP string
	// Advertised is the host:port in its URLs. It differs from HTTP with [Options.InternalHosts].
	Advertised string
}

type frontend struct {
	FE
	index     int
	sql, http *gate
}

type backend struct {
	BE
	index      int
	http       *gate
	down       atomic.Bool
	logs       map[string]*errorLog // by file name
	unsynced   []rejectedRecord
	recordSync time.Time // when unsynced is next shipped
}

// FEs returns the frontends. The first starts as the leader.
func (c *Cluster) FEs() []FE {
	return mapSlice(c.fes, func(fe *frontend) FE { return fe.FE })
}

// BEs returns the backends.
func (c *Cluster) BEs() []BE {
	return mapSlice(c.bes, func(be *backend) BE { return be.BE })
}

// SQLAddr returns the host:port of the first FE's MySQL protocol.
func (c *Cluster) SQLAddr() string { return c.fes[0].SQL }

// HTTPAddr returns the host:port of the first FE's HTTP server.
func (c *Cluster) HTTPAddr() string { return c.fes[0].HTTP }

// DSN returns go-sql-driver's name for a connection to the first FE as root.
func (c *Cluster) DSN() string { return "root@tcp(" + c.SQLAddr() + ")/?interpolateParams=true" }

// Leader returns the number of the FE that leads, or last did.
func (c *Cluster) Leader() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leader
}

// startNodes opens every port before it serves any, so that a request finds the lists of nodes complete.
func (c *Cluster) startNodes() error {
	for i := range c.opts.BEs {
		g, err := openGate(c.ctx)
		if err != nil {
			return err
		}
		be := &backend{index: i, http: g, logs: map[string]*errorLog{}}
		be.BE = BE{ID: int64(10001 + i), HTTP: g.Addr().String(), Advertised: g.Addr().String()}
		if c.opts.InternalHosts {
			_, port := splitAddr(be.HTTP)
			be.Advertised = fmt.Sprintf("starrocks-be-%d.starrocks-be-search.starrocks.svc.cluster.invalid:%s", i, port)
		}
		// The BEs' timers are not in step, which is why their records arrive out of order.
		be.recordSync = c.started.Add(recordSyncInterval - recordSyncInterval*time.Duration(i)/time.Duration(2*c.opts.BEs))
		c.bes = append(c.bes, be)
	}
	for i := range c.opts.FEs {
		sql, err := openGate(c.ctx)
		if err != nil {
			return err
		}
		http, err := openGate(c.ctx)
		if err != nil {
			sql.Close()
			return err
		}
		c.fes = append(c.fes, &frontend{FE{sql.Addr().String(), http.Addr().String()}, i, sql, http})
	}
	for _, be := range c.bes {
		c.serveHTTP(be.http, fmt.Sprint("be", be.index), c.backendRoutes(be))
	}
	for _, fe := range c.fes {
		c.serveHTTP(fe.http, fmt.Sprint("fe", fe.index), c.frontendRoutes())
		c.workers.Go(func() { c.serveMySQL(fe) })
	}
	return nil
}

func (c *Cluster) closeNodes() {
	for _, fe := range c.fes {
		fe.sql.Close()
		fe.http.Close()
	}
	for _, be := range c.bes {
		be.http.Close()
	}
}

func (c *Cluster) liveBackends() []*backend {
	var live []*backend
	for _, be := range c.bes {
		if !be.down.Load() {
			live = append(live, be)
		}
	}
	return live
}

// pickBackend returns a live BE, or nil.
func (c *Cluster) pickBackend() *backend {
	live := c.liveBackends()
	if len(live) == 0 {
		return nil
	}
	return live[c.rng.IntN(len(live))]
}

// checkReplicas stands in for tablet placement: a write needs more than half of the BEs, or one compute node.
func (c *Cluster) checkReplicas(tableID int64) error {
	switch live := len(c.liveBackends()); {
	case c.opts.SharedData && live == 0:
		return refuse("Failed to get primary backend. shard id: %d", tableID+2)
	case !c.opts.SharedData && live <= len(c.bes)/2:
		return refuse("Tablet lost replicas. Check if any backend is down or not. tablet_id: %d", tableID+2)
	}
	return nil
}

// showsWarehouse reports whether SHOW statements have their Warehouse column.
func (c *Cluster) showsWarehouse() bool { return c.opts.SharedData && c.since(schema.V33) }

func splitAddr(addr string) (host, port string) {
	host, port, _ = net.SplitHostPort(addr) // every address here came from a listener
	return host, port
}

func mapSlice[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
