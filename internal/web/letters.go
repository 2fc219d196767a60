package web

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/srdlq/srdlq/internal/export"
	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/internal/triage"
	"github.com/srdlq/srdlq/store"
)

const (
	pageLetters = 50
	pageGroups  = 100
)

// listView is a page of groups or of letters.
type listView struct {
	Path    string
	Query   query
	Problem error // what is wrong with the filter
	Total   int64

	Groups       []triage.Group // on a page of letters, the one that it is about
	Letters      []letterRow
	Newest, Next string
}

type letterRow struct {
	ID, Job, Status, Code, Message, Payload string
	Column, Owner                           *string
	RejectedAt                              time.Time
	Partition                               *int32
	Offset                                  *int64
}

// list shows a mistake in the filter beside its form, so that it can be mended.
func (s *Server) list(w http.ResponseWriter, r *http.Request, name string, fill func(*listView, store.Filter) error) error {
	v := &listView{Path: r.URL.Path, Query: readQuery(r.URL.Query())}
	f, err := s.parse(r.Context(), v.Query)
	if err == nil {
		err = fill(v, f)
	}
	code := http.StatusOK
	if refused, ok := errors.AsType[refusal](err); ok {
		v.Problem, code = err, refused.code
	} else if err != nil {
		return err
	}
	return s.render(w, r, code, name, sentence(name), v)
}

func (s *Server) groups(w http.ResponseWriter, r *http.Request) error {
	return s.list(w, r, "groups", func(v *listView, f store.Filter) error {
		groups, total, err := triage.Groups(r.Context(), s.store, triage.GroupOptions{Filter: f, Limit: pageGroups, Redact: s.rules.CoveredReader(s.store)})
		v.Groups, v.Total = groups, int64(total)
		return err
	})
}

func (s *Server) letters(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	return s.list(w, r, "letters", func(v *listView, f store.Filter) (err error) {
		var after store.Cursor
		if text := r.URL.Query().Get("after"); text != "" {
			if after, err = parseCursor(text); err != nil {
				return err
			}
			v.Newest = v.Query.At(v.Path)
		}
		if v.Total, err = s.store.Count(ctx, "letters", s.store.Condition(f)); err != nil {
			return err
		}
		if len(f.Groups) == 1 {
			opts := triage.GroupOptions{Filter: store.Filter{Groups: f.Groups}, Limit: 2, Redact: s.rules.CoveredReader(s.store)}
			if v.Groups, _, err = triage.Groups(ctx, s.store, opts); err != nil {
				return err
			}
		}
		return s.addLetters(ctx, v, f, after)
	})
}

func (s *Server) addLetters(ctx context.Context, v *listView, f store.Filter, after store.Cursor) error {
	reader := s.rules.CoveredReader(s.store)
	return s.store.EachLetterAfter(ctx, f, after, pageLetters+1, func(l store.TriagedLetter) error {
		if len(v.Letters) == pageLetters {
			last := v.Letters[pageLetters-1]
			v.Next = v.Query.With("after", fmt.Sprintf("%d-%s", last.RejectedAt.Unix(), last.ID)).At(v.Path)
			return nil
		}
		if err := reader.Letter(ctx, &l); err != nil {
			return err
		}
		v.Letters = append(v.Letters, letterRow{
			ID: l.ID, Job: l.Database + "." + l.JobName, Status: string(l.Status), Code: string(l.Code), Column: l.Column, Owner: l.Owner,
			Message: preview(l.Message, ""), Payload: preview(l.Payload, l.PayloadEncoding), RejectedAt: l.RejectedAt, Partition: l.Partition, Offset: l.Offset,
		})
		return nil
	})
}

func parseCursor(text string) (store.Cursor, error) {
	first, rest, _ := strings.Cut(text, "-")
	seconds, err := strconv.ParseUint(first, 10, 36)
	id, idErr := filter.ID(rest)
	if err != nil || idErr != nil {
		return store.Cursor{}, badRequest(fmt.Errorf("after is %q, which is not a place in the list: the link may have been cut short", text))
	}
	return store.Cursor{RejectedAt: time.Unix(int64(seconds), 0).UTC(), ID: id}, nil
}

// download sets its headers with the first bytes, so that an early error can still be a page.
type download struct {
	w       http.ResponseWriter
	name    string
	started bool
}

func (d *download) Write(b []byte) (int, error) {
	if !d.started {
		d.started = true
		d.w.Header().Set("Content-Type", "application/octet-stream")
		d.w.Header().Set("Content-Disposition", `attachment; filename="`+d.name+`"`)
	}
	return d.w.Write(b)
}

func (s *Server) export(w http.ResponseWriter, r *http.Request) error {
	format := export.Format(cmp.Or(r.URL.Query().Get("format"), string(export.CSV)))
	if format != export.CSV && format != export.JSONL {
		return badRequest(fmt.Errorf("the format is %q, must be csv or jsonl", format))
	}
	f, err := s.parse(r.Context(), readQuery(r.URL.Query()))
	if err != nil {
		return err
	}
	file := &download{w: w, name: "letters." + string(format)}
	// This holds back a CSV's header until letters have been read. Write must not see what it is, or it flushes it on an error.
	buffer := bufio.NewWriterSize(file, 64<<10)
	opts := export.Options{Filter: f, Format: format, BOM: format == export.CSV, Redact: s.rules.CoveredReader(s.store)}
	_, err = export.Write(r.Context(), s.store, struct{ io.Writer }{buffer}, opts)
	if err != nil && file.started {
		panic(http.ErrAbortHandler) // breaks the connection, so that the browser does not keep a part as the whole
	}
	if err == nil {
		_, err = file.Write(nil) // an empty export is a download too
	}
	if err == nil {
		err = buffer.Flush()
	}
	return err
}
