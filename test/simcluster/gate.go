package simcluster

import (
	"context"
	"net"
	"sync"
)

// gate is a node's port. A gate that is shut resets connections instead of refusing them: were the port given up,
// another process could take it, and get the requests meant for this node.
type gate struct {
	net.Listener
	ctx context.Context

	mu    sync.Mutex
	shut  bool
	thaw  chan struct{} // not nil while the node hangs
	conns map[*gateConn]struct{}
}

type gateConn struct {
	net.Conn
	gate *gate
}

func openGate(ctx context.Context) (*gate, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	return &gate{Listener: l, ctx: ctx, conns: map[*gateConn]struct{}{}}, nil
}

func (g *gate) Accept() (net.Conn, error) {
	for {
		raw, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn := g.admit(raw); conn != nil {
			return conn, nil
		}
		_ = raw.(*net.TCPConn).SetLinger(0) // at worst the client sees an end of file instead of a reset
		raw.Close()
	}
}

func (g *gate) admit(raw net.Conn) *gateConn {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut {
		return nil
	}
	conn := &gateConn{raw, g}
	g.conns[conn] = struct{}{}
	return conn
}

func (g *gate) Close() error {
	g.setShut(true)
	return g.Listener.Close()
}

func (c *gateConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.gate.pass() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *gateConn) Write(p []byte) (int, error) {
	if !c.gate.pass() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *gateConn) Close() error {
	c.gate.mu.Lock()
	delete(c.gate.conns, c)
	c.gate.mu.Unlock()
	return c.Conn.Close()
}

// setShut ends a hang too. Shutting drops the open connections.
func (g *gate) setShut(shut bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut = shut; shut {
		for conn := range g.conns {
			conn.Conn.Close()
		}
		clear(g.conns)
	}
	if g.thaw != nil {
		close(g.thaw)
		g.thaw = nil
	}
}

func (g *gate) isShut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shut
}

func (g *gate) hang() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.thaw == nil {
		g.thaw = make(chan struct{})
	}
}

// pass waits while the node hangs, and reports whether it is then there to answer.
func (g *gate) pass() bool {
	g.mu.Lock()
	thaw := g.thaw
	g.mu.Unlock()
	if thaw != nil {
		select {
		case <-thaw:
		case <-g.ctx.Done():
		}
	}
	return g.ctx.Err() == nil && !g.isShut()
}
