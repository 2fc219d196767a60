package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

type letterView struct {
	store.TriagedLetter
	Origin  deadletter.Origin
	Shown   payloadView
	History []runs.Run
}

func (s *Server) letter(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	id, err := filter.ID(r.PathValue("id"))
	if err != nil {
		return badRequest(err)
	}
	row, err := s.store.FindLetter(ctx, id)
	if err != nil {
		return err
	}
	if err := s.rules.CoveredReader(s.store).Letter(ctx, &row); err != nil {
		return err
	}
	l, err := row.Letter()
	if err != nil {
		return err
	}
	job, err := s.layoutOf(ctx, l)
	if err != nil {
		return err
	}
	v := letterView{TriagedLetter: row, Origin: l.Origin, Shown: showPayload(l, job, r.URL.Query().Get("view"))}
	if v.History, err = s.listRuns(ctx, runs.Query{Letter: row.ID, Limit: pageRuns}); err != nil {
		return err
	}
	return s.render(w, r, http.StatusOK, "letter", fmt.Sprintf("Letter %.12s", row.ID), v)
}

// layout is how a job read its rows. It is zero if the store no longer knows.
type layout struct {
	Job   store.JobDefinition `json:"job"`
	Table starrocks.Table     `json:"target"`
}

// layoutOf returns the layout of the last window that began before a letter was rejected.
func (s *Server) layoutOf(ctx context.Context, l deadletter.Letter) (layout, error) {
	if l.Evidence == deadletter.EvidenceStaging { // its payload is not laid out as the staging job's settings say
		return layout{}, nil
	}
	found, err := starrocks.Select[layout](ctx, s.store.Client(), "SELECT j.`body` AS `job`, t.`body` AS `target` FROM (SELECT settings_id, table_schema_id"+
		" FROM ? WHERE job_id = ? AND started_at <= ? AND settings_id IS NOT NULL ORDER BY seq DESC LIMIT 1) w"+
		" JOIN ? j ON j.`id` = w.settings_id LEFT JOIN ? t ON t.`id` = w.table_schema_id",
		s.store.Table("job_windows"), l.JobID, l.RejectedAt, s.store.Table("definitions"), s.store.Table("definitions"))
	if err != nil {
		return layout{}, fmt.Errorf("read the settings of job %s: %w", l.JobName, err)
	}
	if len(found) == 0 {
		return layout{}, nil
	}
	return found[0], nil
}
