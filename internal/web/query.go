package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/srdlq/srdlq/internal/filter"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// query is a filter as it stands in a URL or a form, under the names of the CLI's flags.
type query url.Values

// readQuery leaves out the empty fields that a form sends. Letters that were ticked narrow the filter to them.
func readQuery(form url.Values) query {
	q := query{}
	for _, name := range []string{"id", "job", "code", "column", "group", "status", "owner", "run", "since", "until", "grep"} {
		if values := slices.DeleteFunc(slices.Clone(form[name]), func(v string) bool { return v == "" }); len(values) > 0 {
			q[name] = values
		}
	}
	if picked := form["pick"]; len(picked) > 0 {
		q["id"] = picked
	}
	return q
}

// Get returns the first value of a field.
func (q query) Get(name string) string { return url.Values(q).Get(name) }

// At returns the address of a page with this filter.
func (q query) At(path string) string {
	return (&url.URL{Path: path, RawQuery: url.Values(q).Encode()}).String()
}

// With returns the filter with one field set, or without it if the value is empty.
func (q query) With(name, value string) query {
	changed := maps.Clone(q)
	if changed[name] = []string{value}; value == "" {
		delete(changed, name)
	}
	return changed
}

// chip is a part of a filter that the form has no field for.
type chip struct {
	Name, Value string
	Without     query
}

// Chips returns the ids and the further values of each field, so that the form neither hides nor loses any.
func (q query) Chips() (chips []chip) {
	for _, name := range slices.Sorted(maps.Keys(q)) {
		for i, value := range q[name] {
			if i > 0 || name == "id" || name == "group" || name == "run" {
				without := maps.Clone(q)
				without[name] = slices.Delete(slices.Clone(q[name]), i, i+1)
				chips = append(chips, chip{name, value, without})
			}
		}
	}
	return chips
}

// parse refuses to search the rows of a job that has redact rules: what matches would give away what they hide.
func (s *Server) parse(ctx context.Context, q query) (store.Filter, error) {
	f, err := filter.Text{
		IDs: q["id"], Jobs: q["job"], Codes: q["code"], Columns: q["column"], Groups: q["group"], Statuses: q["status"],
		Owners: q["owner"], Runs: q["run"], Since: q.Get("since"), Until: q.Get("until"), Grep: q.Get("grep"),
	}.Parse(s.store.Client().Now())
	if err != nil {
		return f, badRequest(err)
	}
	if f.Grep == "" || len(s.rules) == 0 {
		return f, nil
	}
	type job struct {
		Database string `json:"db_name"`
		Name     string `json:"job_name"`
	}
	rest := f
	rest.Grep = ""
	jobs, err := starrocks.Select[job](ctx, s.store.Client(), "SELECT DISTINCT db_name, job_name FROM ? WHERE ?", s.store.Table("letters"), s.store.Condition(rest))
	for _, j := range jobs {
		if s.rules.Cover(j.Database, j.Name) {
			return f, refusal{http.StatusForbidden, fmt.Errorf("job %s.%s has redact rules, so its text cannot be searched here: name another job", j.Database, j.Name)}
		}
	}
	return f, err
}
