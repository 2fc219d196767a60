// Package web serves the page for triage, a thin face on the same operations as the CLI. Start with [New].
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/store"
)

const (
	pageTimeout = time.Minute
	// workTimeout bounds an export, or a change to very many letters.
	workTimeout = 30 * time.Minute
	// However many people look, the cluster sees the queries of only so many pages, and so many exports or changes.
	pagesAtOnce = 4
	workAtOnce  = 2
)

// Server is the page.
type Server struct {
	config *config.Config
	store  *store.Store
	log    zerolog.Logger
	rules  redact.Rules
	views  views

	loopback   bool
	sessionKey []byte
	guesses    *rate.Limiter
	replays    replays
	serving    context.Context // ends when the agent stops
	changing   sync.Mutex      // held while letters are assigned, discarded or reopened
}

// New returns a server that does not listen yet.
func New(cfg *config.Config, st *store.Store, log zerolog.Logger) *Server {
	return &Server{
		config: cfg, store: st, log: log, rules: cfg.Redact.Rules(), views: parseViews(),
		sessionKey: []byte(rand.Text()), guesses: rate.NewLimiter(1, 10),
	}
}

// Serve serves on web.listen until ctx ends, and then waits for its replays to finish the batch that is under way.
func (s *Server) Serve(ctx context.Context) error {
	cfg := s.config.Web
	if err := toolkit.Validate(string(cfg.WebConfig)); err != nil {
		return fmt.Errorf("read web.web_config: %w", err)
	}
	address, err := net.ResolveTCPAddr("tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("read web.listen: %w", err)
	}
	s.serving, s.loopback = ctx, address.IP.IsLoopback()
	if _, err := s.readAccess(); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("serve the web page: %w: set web.listen to another address", err)
	}
	defer listener.Close()
	s.log.Info().Stringer("address", listener.Addr()).Msg("serving the web page")

	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: pageTimeout,
		IdleTimeout: 5 * time.Minute, ErrorLog: log.New(io.Discard, "", 0), // one line for each port scan
	}
	defer func() {
		s.replays.close()
		s.changing.Lock() // once a change that was cut short has recorded that
		defer s.changing.Unlock()
	}()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	toolkitLog := slog.New(zerolog.NewSlogHandler(s.log.Level(zerolog.WarnLevel)))
	if err := toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: new(string(cfg.WebConfig))}, toolkitLog); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the web page: %w", err)
	}
	return nil
}

type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) handler() http.Handler {
	page, work := limited(pagesAtOnce, pageTimeout), limited(workAtOnce, workTimeout)
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	for pattern, h := range map[string]handler{
		"GET /{$}":                page(s.overview),
		"GET /groups":             page(s.groups),
		"GET /letters":            page(s.letters),
		"GET /letters/{id}":       page(s.letter),
		"GET /runs":               page(s.runs),
		"GET /runs/{id}":          page(s.run),
		"GET /export":             work(s.export),
		"GET /unstick":            work(s.unstick),
		"POST /review":            s.unlocked(page(s.review)),
		"POST /apply":             s.unlocked(work(s.apply)),
		"POST /replays":           s.unlocked(page(s.startTrial)),
		"GET /replays/{id}":       s.showReplay,
		"POST /replays/{id}/run":  s.unlocked(s.startReplay),
		"POST /replays/{id}/stop": s.unlocked(s.stopReplay),
		"POST /lock":              s.lock,
		"/": func(http.ResponseWriter, *http.Request) error {
			return refusal{http.StatusNotFound, errors.New("there is no page at this address")}
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := h(w, r); err != nil {
				s.showError(w, r, err)
			}
		})
	}
	return s.guard(http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, 1<<20)))
}

// limited makes the handlers that it wraps share some slots, and gives each request a deadline.
func limited(atOnce int, timeout time.Duration) func(handler) handler {
	slots := make(chan struct{}, atOnce)
	return func(next handler) handler {
		return func(w http.ResponseWriter, r *http.Request) error {
			ctx, cancel := context.WithTimeout(r.Context(), timeout)
			defer cancel()
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout + pageTimeout)) // or a slow reader keeps the slot
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				return next(w, r.WithContext(ctx))
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}
