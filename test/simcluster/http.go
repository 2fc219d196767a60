package simcluster

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// reply is an HTTP response, held back until the hook has seen the request done.
type reply struct {
	status int // zero means 200
	header map[string]string
	body   string
	cut    bool // the connection drops halfway through the body
	lost   bool // it drops before the first byte
}

// routes holds a node's handlers by their http.ServeMux patterns.
type routes map[string]func(*http.Request) reply

const streamLoadRoute = "PUT /api/{db}/{table}/_stream_load"

func (c *Cluster) serveHTTP(g *gate, node string, handlers routes) {
	handlers["/"] = func(*http.Request) reply { return page(http.StatusNotFound) }
	mux := http.NewServeMux()
	for pattern, handle := range handlers {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			event := Event{Node: node, Request: r}
			event.User, _, _ = r.BasicAuth()
			if c.notify(event); !g.pass() {
				return
			}
			answer := handle(r)
			event.Done = true
			c.notify(event)
			answer.send(w)
		})
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Hour}
	if strings.HasPrefix(node, "fe") {
		server.MaxHeaderBytes = 32768 - 4096 // net/http adds the 4096 again
	}
	c.serve(server, g)
}

func (c *Cluster) serve(server *http.Server, g *gate) {
	c.workers.Go(func() {
		_ = server.Serve(g)                       // it fails when the gate closes, which also drops the connections
		_ = server.Shutdown(context.Background()) // only to wait for the handlers
	})
}

// send ignores failed writes, which mean that the client has gone.
func (r reply) send(w http.ResponseWriter) {
	if r.lost {
		panic(http.ErrAbortHandler)
	}
	for name, value := range r.header {
		w.Header().Set(name, value)
	}
	w.Header().Set("Content-Length", itoa(len(r.body)))
	w.WriteHeader(cmp.Or(r.status, http.StatusOK))
	if r.cut {
		_, _ = w.Write([]byte(r.body[:len(r.body)/2]))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write([]byte(r.body))
}

// untyped is a reply for which the BE names no content type, so that its HTTP library does.
func untyped(body string) reply {
	return reply{header: map[string]string{"Content-Type": "text/html; charset=ISO-8859-1"}, body: body}
}

func page(status int) reply {
	title := itoa(status) + " " + http.StatusText(status)
	r := untyped("<HTML><HEAD>\n<TITLE>" + title + "</TITLE>\n</HEAD><BODY>\n<H1>" + http.StatusText(status) + "</H1>\n</BODY></HTML>\n")
	r.status = status
	return r
}

func jsonReply(status int, fields Row) reply {
	return reply{status: status, header: map[string]string{"Content-Type": "application/json"}, body: toJSON(fields)}
}

func unauthorized(err error) reply {
	r := jsonReply(http.StatusUnauthorized, Row{"status": "FAILED", "code": "1", "msg": err.Error(), "message": err.Error()})
	r.header["WWW-Authenticate"] = `Basic realm=""`
	return r
}

func (c *Cluster) authenticate(r *http.Request) (user string, err error) {
	user, password, ok := r.BasicAuth()
	if !ok {
		return "", refuse("no valid Basic authorization")
	}
	return user, c.wh.Authenticate(user, password)
}

func (c *Cluster) frontendRoutes() routes {
	return routes{streamLoadRoute: c.redirectLoad, "GET /api/{db}/get_load_state": c.loadState}
}

func (c *Cluster) backendRoutes(be *backend) routes {
	return routes{
		streamLoadRoute:       func(r *http.Request) reply { return c.streamLoad(be, r) },
		"GET " + errorLogPath: func(r *http.Request) reply { return c.serveLog(be, r) },
	}
}

func (c *Cluster) redirectLoad(r *http.Request) reply {
	user, err := c.authenticate(r)
	if err != nil {
		return unauthorized(err)
	}
	if r.ProtoAtLeast(1, 1) && !strings.EqualFold(r.Header.Get("Expect"), "100-continue") {
		return jsonReply(http.StatusOK, Row{"Status": "FAILED", "Message": "There is no 100-continue header"})
	}
	if err := c.wh.CheckTable(user, "INSERT", r.PathValue("db"), r.PathValue("table")); err != nil {
		return unauthorized(err)
	}
	live := c.liveBackends()
	if len(live) == 0 {
		return jsonReply(http.StatusOK, Row{"Status": "FAILED", "Message": "No backend alive."})
	}
	be := live[c.redirects.Add(1)%int64(len(live))] // in turn
	return reply{status: http.StatusTemporaryRedirect, header: map[string]string{"Location": "http://" + be.Advertised + r.URL.RequestURI()}}
}

func (c *Cluster) loadState(r *http.Request) reply {
	if _, err := c.authenticate(r); err != nil {
		return unauthorized(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	label := r.URL.Query().Get("label")
	d, err := c.database(r.PathValue("db"))
	if err != nil || label == "" {
		why := cmp.Or(when(label == "", "No label selected."), "unknown database, database="+r.PathValue("db"))
		return jsonReply(http.StatusOK, Row{"status": "FAILED", "code": "1", "msg": why, "message": why})
	}
	fields := Row{"status": "OK", "code": "0", "msg": "Success", "message": "OK", "state": "UNKNOWN"}
	if l := d.labels[label]; l != nil {
		if fields["state"] = string(l.status); c.since(schema.V35) {
			fields["reason"] = l.reason
		}
	}
	return jsonReply(http.StatusOK, fields)
}

// serveLog answers nearly every failure with status 200 and a text in place of the log.
func (c *Cluster) serveLog(be *backend, r *http.Request) reply {
	c.traffic.update(func(t *traffic) { t.LogRequests++ })
	if _, err := c.authenticate(r); c.opts.BEAuth && err != nil {
		return unauthorized(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	name := r.URL.Query().Get("file")
	file := path.Join(errorLogDir, name)
	log := be.logs[strings.TrimPrefix(file, errorLogDir+"/")]
	switch {
	case name == "":
		return untyped("parameter file not specified in url.")
	case file == errorLogDir:
		return untyped("error log can only be file.")
	case !strings.HasPrefix(file, errorLogDir+"/"):
		return untyped("file path is not allowed: " + file)
	case log == nil:
		return untyped(noSuchLog(name))
	case strings.Contains(name, ".."):
		return page(http.StatusForbidden)
	}
	return reply{
		header: map[string]string{"Content-Type": "text/plain; charset=utf-8"}, body: string(log.body),
		cut: r.Method == http.MethodGet && c.faults.cutLogs.strikes(),
	}
}
