package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/internal/runs"
)

const pageRuns = 100

type runsView struct {
	Runs  []runs.Run
	Kinds []runs.Kind
	Kind  string
	Full  bool
}

type runView struct {
	*runs.Run
	Live string // the page of its replay, while this agent is at it
}

// hideText removes what people typed and StarRocks said, which may quote a row, unless the run is of a job with no rules.
func (s *Server) hideText(r *runs.Run) {
	if len(s.rules) == 0 || r.JobName != "" && !s.rules.Cover(r.Database, r.JobName) {
		return
	}
	for _, text := range []*string{&r.Filter, &r.Note, &r.Error} {
		if *text != "" {
			*text = redact.Mask
		}
	}
}

func (s *Server) listRuns(ctx context.Context, q runs.Query) ([]runs.Run, error) {
	found, err := runs.List(ctx, s.store, q)
	for i := range found {
		s.hideText(&found[i])
	}
	return found, err
}

func (s *Server) runs(w http.ResponseWriter, r *http.Request) (err error) {
	v, q := runsView{Kinds: runs.Kinds(), Kind: r.URL.Query().Get("kind")}, runs.Query{Limit: pageRuns}
	if q.Kinds, err = filter.Words("kind", r.URL.Query()["kind"], v.Kinds); err != nil {
		return badRequest(err)
	}
	if v.Runs, err = s.listRuns(r.Context(), q); err != nil {
		return err
	}
	v.Full = len(v.Runs) == pageRuns
	return s.render(w, r, http.StatusOK, "runs", "Runs", v)
}

func (s *Server) run(w http.ResponseWriter, r *http.Request) error {
	id, err := filter.ID(r.PathValue("id"))
	if err != nil {
		return badRequest(err)
	}
	run, err := runs.Find(r.Context(), s.store, id)
	if err != nil {
		return err
	}
	return s.showRun(w, r, run)
}

func (s *Server) showRun(w http.ResponseWriter, r *http.Request, run *runs.Run) error {
	s.hideText(run)
	return s.render(w, r, http.StatusOK, "run", fmt.Sprintf("Run %.12s", run.ID), runView{run, s.replays.pageOf(run.ID)})
}
