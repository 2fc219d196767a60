package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

type reviewView struct {
	triage.Plan
	Kind   runs.Kind
	Query  query
	Filter string
}

// pin returns the filter of a request with fixed times, ending after its newest letter. So what a person confirms is
// what they were shown, although letters keep arriving.
func (s *Server) pin(ctx context.Context, r *http.Request) (query, store.Filter, error) {
	q := readQuery(r.PostForm)
	f, err := s.parse(ctx, q)
	if err != nil {
		return nil, f, err
	}
	if f.IsEmpty() {
		return nil, f, badRequest(errors.New("tick some letters, or set a filter: an empty one never means all"))
	}
	if len(f.IDs) == 0 {
		type newest struct {
			At time.Time `json:"newest"`
		}
		found, err := starrocks.Select[newest](ctx, s.store.Client(), "SELECT max(rejected_at) AS newest FROM ? WHERE ?", s.store.Table("letters"), s.store.Condition(f))
		if err != nil {
			return nil, f, fmt.Errorf("read letters: %w", err)
		}
		if len(found) > 0 && !found[0].At.IsZero() {
			f.Until = found[0].At.Add(time.Second)
		}
	}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			q = q.With(name, t.UTC().Format(time.DateTime))
		}
	}
	return q, f, nil
}

// review shows what an action would do.
func (s *Server) review(w http.ResponseWriter, r *http.Request) error {
	q, f, err := s.pin(r.Context(), r)
	if err != nil {
		return err
	}
	action := triage.Action{Kind: runs.Kind(r.PostForm.Get("do")), Filter: f}
	if action.Kind == runs.Assign {
		action.Owner = new("") // the next form asks who
	}
	if err := action.Validate(); err != nil {
		return badRequest(err)
	}
	plan, err := triage.Preview(r.Context(), s.store, action)
	if err != nil {
		return err
	}
	return s.render(w, r, http.StatusOK, "review", sentence(string(action.Kind)), reviewView{plan, action.Kind, q, f.String()})
}

func (s *Server) apply(w http.ResponseWriter, r *http.Request) error {
	form := r.PostForm
	f, err := s.parse(r.Context(), readQuery(form))
	if err != nil {
		return err
	}
	action := triage.Action{Kind: runs.Kind(form.Get("do")), Filter: f, Note: strings.TrimSpace(form.Get("note")), Actor: s.actor(r)}
	if action.Kind == runs.Assign {
		action.Owner = new(strings.TrimSpace(form.Get("to")))
	}
	if action.Expect, err = strconv.ParseInt(form.Get("expect"), 10, 64); err != nil || action.Expect < 1 {
		return badRequest(errors.New("the request does not say how many letters it expects to change: review the action first"))
	}
	if err := action.Validate(); err != nil {
		return badRequest(err)
	}
	run, err := s.change(action)
	if err != nil {
		return err
	}
	return s.showRun(w, r, run) // a redirect could come before StarRocks shows the run's end
}

// change outlives its request, which a browser drops when the page is closed or the button is pressed again. That second
// press waits for the first.
func (s *Server) change(action triage.Action) (*runs.Run, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	ctx, cancel := context.WithTimeout(s.serving, workTimeout)
	defer cancel()
	plan, err := triage.Preview(ctx, s.store, action)
	if err != nil {
		return nil, err
	}
	if plan.Change != action.Expect {
		return nil, refusal{http.StatusConflict, fmt.Errorf("there are now %d letters to change and not the %d expected, so this request changed none. "+
			"If it was sent twice, Runs shows what the first did", plan.Change, action.Expect)}
	}
	result, err := triage.Execute(ctx, s.store, action)
	return result.Run, err
}
