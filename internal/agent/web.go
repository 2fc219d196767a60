package agent

import (
	"context"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/web"
)

type webServer struct{ server *web.Server }

func newWeb(p Parts) (Worker, error) {
	if p.Config.Web.Listen == "" {
		return nil, nil
	}
	return webServer{web.New(p.Config, p.Store, p.Log)}, nil
}

func (w webServer) Run(ctx context.Context, _ *Feed) error { return w.server.Serve(ctx) }

// Once serves nothing: the process exits after one cycle.
func (webServer) Once(context.Context, collector.Report) error { return nil }
