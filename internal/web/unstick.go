package web

import (
	"errors"
	"net/http"

	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/unstick"
)

type unstickView struct {
	unstick.Plan
	Command string
}

// unstick only shows the plan. Moving a job's offsets is left to the command, which can ask and be resumed.
func (s *Server) unstick(w http.ResponseWriter, r *http.Request) error {
	o := unstick.Options{Database: r.URL.Query().Get("db"), Job: r.URL.Query().Get("job")}
	if o.Database == "" || o.Job == "" || !s.config.Jobs.Filter().Match(o.Database, o.Job) {
		return refusal{http.StatusNotFound, errors.New("db and job do not name a job that this agent watches")}
	}
	pool := s.config.OpenKafka()
	defer pool.Close()
	plan, err := unstick.Unsticker{Config: s.config, Store: s.store, Kafka: pool}.Plan(r.Context(), o)
	if err != nil {
		return err
	}
	command := "srdlq unstick --job " + display.ShellWord(o.Database+"."+o.Job) + " --execute"
	return s.render(w, r, http.StatusOK, "unstick", "Unstick plan", unstickView{plan, command})
}
