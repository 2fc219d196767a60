package simcluster

import (
	"encoding/json"
	"net/http"
	"sync"
)

// Traffic counts what clients have sent since the start.
type Traffic struct {
	Statements  int // over MySQL's protocol
	Writes      int // INSERT, UPDATE and DELETE statements among them
	StreamLoads int // that reached a BE
	LogRequests int
}

// Event is a statement or an HTTP request that a node has received.
type Event struct {
	// Done is false before the node acts, and true after it has acted but before it replies.
	Done bool
	Node string // such as fe0 or be2
	User string // empty for a request without credentials
	SQL  string // empty for a request
	// Request is nil for a statement. Its body is the node's to read.
	Request *http.Request
}

type traffic struct {
	mu sync.Mutex
	Traffic
	hook     func(Event)
	taskHook func()
}

// Traffic returns the counts so far.
func (c *Cluster) Traffic() Traffic {
	c.traffic.mu.Lock()
	defer c.traffic.mu.Unlock()
	return c.traffic.Traffic
}

// SetHook has hook called before and after each statement and HTTP request; nil removes it. It runs on the
// connection's goroutine, so calls overlap. It may block, and may call any method of the cluster but Close.
func (c *Cluster) SetHook(hook func(Event)) {
	c.traffic.update(func(t *traffic) { t.hook = hook })
}

// SetTaskHook has hook called in each round that runs tasks, when they are in flight: they have written their logs
// but not yet ended. Nil removes it. It may call any method of the cluster but Round, Drain and Close.
func (c *Cluster) SetTaskHook(hook func()) {
	c.traffic.update(func(t *traffic) { t.taskHook = hook })
}

func (t *traffic) update(f func(*traffic)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(t)
}

func (c *Cluster) notify(e Event) {
	var hook func(Event)
	c.traffic.update(func(t *traffic) { hook = t.hook })
	if hook != nil {
		hook(e)
	}
}

func (c *Cluster) notifyTasksInFlight() {
	var hook func()
	c.traffic.update(func(t *traffic) { hook = t.taskHook })
	if hook != nil {
		hook()
	}
}

func (c *Cluster) logStatement(sql string) (err error) {
	c.traffic.update(func(t *traffic) {
		t.Statements++
		if c.opts.SQLLog != nil {
			encoder := json.NewEncoder(c.opts.SQLLog)
			encoder.SetEscapeHTML(false)
			err = encoder.Encode(sql)
		}
	})
	return err
}
