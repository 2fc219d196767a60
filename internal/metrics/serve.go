package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/exporter-toolkit/web"
	"github.com/rs/zerolog"
)

// retryPortEvery is how often a default port that is taken is tried again.
const retryPortEvery = 30 * time.Second

// Serve serves on metrics.listen until ctx ends.
func (e *Exporter) Serve(ctx context.Context) error {
	cfg := e.opts.Config.Metrics
	if err := web.Validate(string(cfg.WebConfig)); err != nil {
		return fmt.Errorf("read metrics.web_config: %w", err)
	}
	listener, err := e.listen(ctx)
	if listener == nil {
		return err
	}
	defer listener.Close()
	e.opts.Log.Info().Stringer("address", listener.Addr()).Msg("serving metrics")

	server := &http.Server{
		Handler: e.handler(), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: log.New(io.Discard, "", 0), // one line for each port scan
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	helpers.Go(func() { e.refresh(ctx) })
	helpers.Go(func() {
		<-ctx.Done()
		server.Close()
	})
	toolkitLog := slog.New(zerolog.NewSlogHandler(e.opts.Log.Level(zerolog.WarnLevel)))
	if err := web.Serve(listener, server, &web.FlagConfig{WebConfigFile: new(string(cfg.WebConfig))}, toolkitLog); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}

// listen waits for a default port, so that a second agent on one machine needs no config and collection never depends
// on a port that nobody asked for. It returns nil if ctx ends first.
func (e *Exporter) listen(ctx context.Context) (net.Listener, error) {
	cfg := e.opts.Config.Metrics
	for first := true; ; first = false {
		listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", cfg.Listen)
		switch {
		case err == nil:
			return listener, nil
		case cfg.Chosen:
			return nil, fmt.Errorf("serve metrics: %w: set metrics.listen to another address, or to off", err)
		case first:
			e.opts.Log.Warn().Err(err).Msg("serving no metrics until the default port is free; set metrics.listen to another address, or to off")
		}
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(retryPortEvery):
		}
	}
}

// handler has probes that no outage of StarRocks fails: a restart would not cure it, and metrics are wanted most then.
func (e *Exporter) handler() http.Handler {
	mux := http.NewServeMux()
	metrics := promhttp.HandlerFor(e.opts.Registry, promhttp.HandlerOpts{})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		e.awaitFresh(r.Context())
		metrics.ServeHTTP(w, r)
	})
	for _, path := range []string{"/-/healthy", "/healthz"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "healthy") })
	}
	for _, path := range []string{"/-/ready", "/readyz"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			if report, _ := e.cycles.report(); report == nil {
				http.Error(w, "the first cycle has not ended", http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintln(w, "ready")
		})
	}
	return mux
}
