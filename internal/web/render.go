package web

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/runs"
	"github.com/srdlq/srdlq/internal/status"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

//go:embed templates static
var files embed.FS

// views are the pages by name, each inside the layout.
type views map[string]*template.Template

func parseViews() views {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"count": display.Count, "time": display.Time, "age": display.Age, "safe": safeLines, "clip": display.Clip,
		"payloadMeaning": display.PayloadMeaning, "gapMeaning": status.GapMeaning, "recoveryMeaning": status.RecoveryMeaning,
		"codes": deadletter.Codes, "statuses": deadletter.Statuses,
		"percent": percent, "link": link, "tone": tone, "sparkline": sparkline, "preview": preview, "sentence": sentence, "prose": prose,
		"short": func(id string) string { return fmt.Sprintf("%.12s", id) },
		"words": func(v any) string { return strings.ReplaceAll(fmt.Sprint(v), "_", " ") },
		"letters": func(n int64) string {
			return display.Count(n) + map[bool]string{true: " letter", false: " letters"}[n == 1]
		},
	}).ParseFS(files, "templates/layout.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is sound
	v := views{}
	for _, name := range names {
		v[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return v
}

// frame is what every page is given.
type frame struct {
	Title, Section    string
	Actions, Unlocked bool
	Now               time.Time
	View              any
}

// Ago says how long ago something was.
func (f frame) Ago(t time.Time) string { return display.Age(max(f.Now.Sub(t), 0)) + " ago" }

func (s *Server) render(w http.ResponseWriter, r *http.Request, code int, name, title string, view any) error {
	section, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var page bytes.Buffer
	err := s.views[name].Execute(&page, frame{
		Title: title, Section: section, Actions: s.allowsActions(), Unlocked: s.isUnlocked(r), Now: s.store.Client().Now(), View: view,
	})
	if err != nil {
		return fmt.Errorf("draw the page: %w", err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = page.WriteTo(w) // the reader has gone
	return nil
}

// refusal is an error of the request's, not the cluster's.
type refusal struct {
	code int
	error
}

func (r refusal) Unwrap() error { return r.error }

func badRequest(err error) error { return refusal{http.StatusBadRequest, err} }

type errorView struct{ Detail, Hint string }

func (s *Server) showError(w http.ResponseWriter, r *http.Request, err error) {
	code, title, hint := http.StatusInternalServerError, "That did not work", ""
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case errors.Is(err, starrocks.ErrUnreachable):
		code, title = http.StatusServiceUnavailable, "StarRocks is not answering"
		hint = "The letters are kept in StarRocks, so none can be shown until it is back. The agent keeps trying."
	case errors.Is(err, context.DeadlineExceeded):
		code, title, hint = http.StatusGatewayTimeout, "StarRocks took too long", "Try a shorter period or a narrower filter."
	case errors.Is(err, store.ErrNoLetter), errors.Is(err, runs.ErrNoRun):
		code, title, hint = http.StatusNotFound, "Not found", "Retention may have removed it."
	case errors.Is(err, store.ErrAmbiguousID), errors.Is(err, runs.ErrAmbiguousID):
		code, title, hint = http.StatusBadRequest, "Which one?", "Give more of the id."
	case isRefusal && refused.code == http.StatusNotFound:
		code, title = refused.code, "Not found"
	case isRefusal:
		code, title = refused.code, "That cannot be done"
	case errors.Is(err, starrocks.ErrLogin), errors.Is(err, starrocks.ErrDenied):
		code, title, hint = http.StatusBadGateway, "StarRocks refused", "`srdlq doctor` says which grant is missing."
	case errors.Is(err, starrocks.ErrNotFound) && errors.Is(s.store.Check(r.Context()), store.ErrNoSchema):
		code, title = http.StatusServiceUnavailable, "The store is not there yet"
		hint = "The agent creates its tables in its first cycle. If this lasts, its log says why."
	}
	if err := s.render(w, r, code, "error", title, errorView{sentence(err.Error()), hint}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func sentence(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// safeLines makes invisible characters visible, as on a terminal, but keeps the lines.
func safeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = display.Safe(line)
	}
	return strings.Join(lines, "\n")
}

// prose escapes text, and sets what stands between backquotes as code.
func prose(text string) template.HTML {
	return template.HTML(backquoted.ReplaceAllString(template.HTMLEscapeString(safeLines(text)), "<code>$1</code>"))
}

var backquoted = regexp.MustCompile("`([^`]+)`")

// link adds names and values to a path, leaving out those that are empty.
func link(path string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if value := fmt.Sprint(pairs[i+1]); value != "" {
			query.Add(fmt.Sprint(pairs[i]), value)
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// percent never rounds a part to none or to all.
func percent(part, whole int64) string {
	p := 100 * float64(part) / float64(whole)
	switch {
	case whole == 0:
		return "–"
	case part == 0 || part == whole:
		return fmt.Sprintf("%.0f%%", p)
	case p < 0.01:
		return "<0.01%"
	case p < 1:
		return fmt.Sprintf("%.2f%%", p)
	case p > 99.9 && part < whole:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", p)
}

// tone is the colour of a health, a status, an outcome, a trend or a severity.
func tone(word any) string {
	switch text := fmt.Sprint(word); text {
	case "healthy", "replayed", "sent", "done", "falling":
		return "good"
	case "open", "parked", "warning", "interrupted", "rising", "paused_by_person", "hidden":
		return "warn"
	case "replaying", "running":
		return "info"
	case "stalled", "cancelled", "blocking", "critical", "failed":
		return "bad"
	default:
		if strings.HasPrefix(text, "paused") {
			return "bad"
		}
		return "plain"
	}
}
